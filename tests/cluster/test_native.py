"""The native agent in a pod that has no privileges and the default seccomp profile."""

from support.cluster import container_statuses
from support.native import SYSROOT, program
from support.workloads import ENABLED, container, pod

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

    podprof.await_profile(namespace, "known", "HEAP", lambda heap: heap.total("outgrows_limit") > 85 << 20)
    cluster.wait(
        lambda: "OOMKilled" in str(container_statuses(cluster.pods(namespace, "greedy")[0])), "the kill", namespace
    )
