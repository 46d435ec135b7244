"""The native agent in a pod that has no privileges and the default seccomp profile."""

import json

from pytest import approx

from support.cluster import container_statuses
from support.native import SYSROOT, program
from support.workloads import ENABLED, container, pod

MIB = 1 << 20
OLD_LIBC = ["ld-2.17.so", "libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0", "librt.so.1"]
EXPECTED = {
    "CPU": "sixty",
    "WALL": "in_poll",
    "HEAP": "leak",
    "HEAP_ALLOC": "churn",
    "CONTENTION": "for_mutex",
    "THREADS": "in_poll",
}


def test_all_six_types_and_the_last_heap_of_a_process_killed_for_memory(cluster, podprof, namespace):
    musl = program("known.c", "musl", "-Wl,--eh-frame-hdr")  # as Alpine links programs, and Debian's musl-gcc does not
    items = [f"{program('known.c')}:/bin/known", f"{musl}:/bin/known-musl"]
    old_libc = [SYSROOT / "lib64" / name for name in OLD_LIBC]
    items += [f"{program('known.c', 'glibc-2.17')}:/bin/known-old", *map(str, old_libc)]
    image = cluster.image("known:1.0.0", *items, "/lib/ld-musl-x86_64.so.1")
    services = {f"podprof.dev/service.{name}": name for name in ("glibc", "old-glibc", "musl")}
    each_libc = [
        container("old-glibc", image, "/bin/known-old", "everything"),
        container("glibc", image, "/bin/known", "everything"),
        container("musl", image, "/bin/known-musl", "everything", uid=1001),
    ]
    greedy = container("greedy", image, "/bin/known", "outgrows_limit", resources={"limits": {"memory": "100Mi"}})
    cluster.apply(
        namespace,
        pod("known", *each_libc, annotations={**ENABLED, **services}),
        pod("greedy", greedy, annotations={**ENABLED, "podprof.dev/types": "heap"}, restartPolicy="Never"),
    )
    for service in services.values():
        for kind, function in EXPECTED.items():
            found = podprof.await_profile(namespace, service, kind, lambda each, name=function: each.total(name))
            assert found.share("[truncated]") < 5, found
        podprof.await_profile(namespace, service, "HEAP", lambda heap: heap.total("leak") == 200 << 20)

    podprof.await_profile(
        namespace, "known", "HEAP", lambda heap: heap.total("outgrows_limit") > 85 << 20, ended="oom-kill"
    )
    cluster.wait(
        lambda: "OOMKilled" in str(container_statuses(cluster.pods(namespace, "greedy")[0])), "the kill", namespace
    )


def working_set(cluster, namespace, name):
    """What `kubectl top` shows."""
    node = cluster.pods(namespace, name)[0]["spec"]["nodeName"]
    summary = json.loads(cluster.kubectl("get", "--raw", f"/api/v1/nodes/{node}/proxy/stats/summary"))
    pods = [each for each in summary["pods"] if each["podRef"]["namespace"] == namespace]
    found = [each for one in pods for each in one.get("containers") or [] if each["name"] == name]
    return found[0].get("memory", {}).get("workingSetBytes", 0) if found else 0


def test_the_heap_profile_adds_up_to_what_the_container_uses(cluster, podprof, namespace):
    image = cluster.image("mapped:1.0.0", f"{program('mapped.c')}:/bin/mapped")
    annotations = {**ENABLED, "podprof.dev/types": "heap"}
    cluster.apply(namespace, pod("mapped", container("mapped", image, "/bin/mapped", "hides"), annotations=annotations))
    podprof.await_profile(namespace, "mapped", "HEAP", lambda each: each.total("holds"))
    taken = len(podprof.profiles("mapped", "HEAP", namespace=namespace))  # the last may have caught it filling that
    heap = cluster.wait(lambda: podprof.profiles("mapped", "HEAP", namespace=namespace)[taken:], "the next", namespace)[
        0
    ]
    assert heap.total("holds") == 64 * MIB
    assert heap.total("[other anonymous memory]", "[beyond the heap]") == approx(50 * MIB, abs=8 * MIB), heap
    assert heap.total("[shared memory]", "[beyond the heap]") == approx(30 * MIB, abs=2 * MIB), heap
    cluster.wait(
        lambda: working_set(cluster, namespace, "mapped") == approx(heap.total(), rel=0.03), "kubelet", namespace
    )
