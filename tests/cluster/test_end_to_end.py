"""From one annotation to true profiles, on a real cluster, under Pod Security `restricted`."""

import base64
import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

from support.cluster import is_injected, is_ready, name_of, restarts
from support.pprof import go_pprof
from support.sidecar import ticker
from support.tools import tool
from support.workloads import ENABLED, container, deployment, job

AGENT = "/podprof/libpodprof.so"


@contextlib.contextmanager
def load(cluster, address):
    """Keeps redis and memcached busy."""
    sets = "yes $'set key 0 0 5 noreply\\r\\nvalue\\r' | socat -u - TCP:$0:11211"
    commands = [
        [tool("redis-benchmark"), "-h", address, "-l", "-q", "-P", "8", "-t", "set,get"],
        ["bash", "-c", sets, address],
    ]
    quietly = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "start_new_session": True}
    clients = [cluster.popen(*command, **quietly) for command in commands]
    try:
        yield
    finally:
        for client in clients:
            os.killpg(client.pid, signal.SIGKILL)
            client.wait()


def total(profiles, *names):
    return sum(profile.total(*names) for profile in profiles)


def await_work(podprof, namespace, service, since):
    """The CPU profiles that began after `since`, once they hold 50 samples, however little CPU the pod is given."""

    def enough():
        profiles = [profile for profile in podprof.profiles(service, namespace=namespace) if profile.time > since]
        return total(profiles) >= 5e8 and profiles

    return podprof.cluster.wait(enough, f"half a second of {service}'s work", namespace, timeout=600)


def top_by_go(profile, folder):
    (folder / "cpu.pb.gz").write_bytes(base64.b64decode(profile.record["profileBytes"]))
    return go_pprof("-top", "-cum", folder / "cpu.pb.gz")


def test_one_annotation_profiles_two_stock_programs(cluster, podprof, namespace, tmp_path):
    redis = cluster.image("debian/redis:7.0.15", tool("redis-server"))
    memcached = cluster.image("debian/memcached:1.6.18", tool("memcached"))
    containers = [
        container("store", redis, "redis-server", "--save", "", "--protected-mode", "no", uid=1001),
        container("cache", memcached, "memcached", uid=2002),
    ]
    for each, port in zip(containers, (6379, 11211)):
        each["readinessProbe"] = {"tcpSocket": {"port": port}, "periodSeconds": 1}
    cluster.apply(namespace, deployment("stock", *containers))
    [plain] = cluster.rolled_out(namespace, "stock")
    assert not is_injected(plain)

    cluster.kubectl("annotate", "-n", namespace, "deployment", "stock", "podprof.dev/enabled=true")
    [pod] = cluster.rolled_out(namespace, "stock")
    with load(cluster, pod["status"]["podIP"]):
        since = time.time_ns()
        stores, caches = (await_work(podprof, namespace, service, since) for service in ("redis", "memcached"))
    store, cache = (max(profiles, key=lambda profile: profile.total()) for profiles in (stores, caches))
    assert (store.labels["version"], store.labels["container"]) == ("7.0.15", "store")
    assert (cache.labels["version"], cache.labels["container"]) == ("1.6.18", "cache")
    assert total(stores, "main", "aeMain") > 0.9 * total(stores) and total(stores, "processCommand") > 0
    assert total(caches, "event_base_loop") > 0.8 * total(caches)
    assert total(stores, "event_base_loop") == total(caches, "aeMain") == 0
    assert "aeMain" in top_by_go(store, tmp_path)
    assert "event_base_loop" in top_by_go(cache, tmp_path)

    cluster.kubectl("annotate", "-n", namespace, "deployment", "stock", "podprof.dev/enabled-")
    [after] = cluster.rolled_out(namespace, "stock")
    assert "podprof" not in str([after["spec"], after["metadata"]["labels"], after["metadata"].get("annotations")])


def test_two_containers_of_one_image_and_uid_are_told_apart(cluster, podprof, namespace, shop):
    twins = [container("quick", shop, "shop"), container("slow", shop, "slow-shop")]
    names = {"podprof.dev/service.quick": "quick", "podprof.dev/service.slow": "slow"}
    cluster.apply(namespace, deployment("twins", *twins, annotations={**ENABLED, **names}))
    for name, own, other in (("quick", "/bin/shop", "/bin/slow-shop"), ("slow", "/bin/slow-shop", "/bin/shop")):
        profile = podprof.await_profile(namespace, name, where=lambda p: p.total("handle_order"))
        assert profile.labels["container"] == name
        assert own in profile.mappings and other not in profile.mappings


def test_a_pod_with_all_that_broke_other_injectors_is_profiled_and_keeps_its_preloads(cluster, podprof, namespace):
    """OpenShift's uids, no token of its own, the smallest sidecar, and each LD_PRELOAD that admission cannot see."""
    own = "/lib/x86_64-linux-gnu/libm.so.6"
    image = cluster.image("preloading:1.0.0", f"{ticker()}:/bin/ticker", own, env=[f"LD_PRELOAD={own}"])

    def preload_from(key):
        return [{"name": "LD_PRELOAD", "valueFrom": {"configMapKeyRef": {"name": "env", "key": key, "optional": True}}}]

    sized = {"resources": {"requests": {"cpu": "100m"}}}
    members = [
        container("image", image, "ticker", **sized),
        container("chained", image, "ticker", env=preload_from("present"), **sized),
        container("absent", image, "ticker", env=preload_from("absent"), **sized),
    ]
    for member in members:
        del member["securityContext"]["runAsUser"]
    annotations = {**ENABLED, "podprof.dev/preload.image": "file", "podprof.dev/sidecar-memory": "32Mi"}
    annotations |= {"podprof.dev/types": "cpu", **{f"podprof.dev/service.{m['name']}": m["name"] for m in members}}
    options = {
        "securityContext": {"runAsUser": 1000250000, "fsGroup": 1000250000},
        "automountServiceAccountToken": False,
    }
    cluster.apply(
        namespace,
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "env"}, "data": {"present": own}},
        deployment("awkward", *members, annotations=annotations, **options),
    )
    [pod] = cluster.rolled_out(namespace, "awkward")

    for name, preload in (("image", own), ("chained", f"{AGENT}:{own}"), ("absent", f"{AGENT}:")):
        podprof.await_profile(namespace, name, where=lambda profile: profile.total("tick"))
        environment = Path(f"/proc/{cluster.processes(pod, name)[0]}/environ").read_text().split("\0")
        assert f"LD_PRELOAD={preload}" in environment
        assert "ld.so" not in cluster.kubectl("logs", "-n", namespace, name_of(pod), "-c", name)
    assert "Uid:\t1000250000" in Path(f"/proc/{cluster.processes(pod, 'podprof')[0]}/status").read_text()
    assert podprof.status(pod)["workerRestarts"] == restarts(cluster.pods(namespace)[0]) == 0


def test_a_five_second_job_completes_and_delivers(cluster, podprof, namespace, shop):
    # At the real pace of one window a minute, only a profile sent at the Job's end can arrive.
    with podprof.configured({"schedule": {"intervalSeconds": 60, "windowSeconds": 10}}):
        cluster.apply(namespace, job("brief", container("app", shop, "slow-shop", "5"), annotations=ENABLED))
        cluster.wait(
            lambda: [p for p in cluster.pods(namespace) if p["status"]["phase"] == "Succeeded"], "its end", namespace
        )
        profiles = podprof.profiles("shop", namespace=namespace)
    assert total(profiles, "find_discount") > 0


def test_killing_the_worker_leaves_the_pod_ready_and_profiles_resume(cluster, podprof, namespace, shop):
    cluster.apply(namespace, deployment("shop", container("app", shop, "slow-shop"), annotations=ENABLED))
    [pod] = cluster.rolled_out(namespace, "shop")
    podprof.await_profile(namespace, "shop")
    app = cluster.processes(pod, "app")
    worker = cluster.processes(pod, "podprof")[1]

    os.kill(worker, signal.SIGKILL)
    killed = time.time_ns()
    podprof.await_profile(namespace, "shop", where=lambda p: p.time > killed and p.total("handle_order"))
    [after] = cluster.pods(namespace)
    assert name_of(after) == name_of(pod) and is_ready(after) and restarts(after) == 0
    assert after["status"]["conditions"] == pod["status"]["conditions"], "it was unready for a moment"
    assert cluster.processes(after, "app") == app


def test_a_supervisor_that_keeps_dying_makes_the_pod_unready_but_spares_the_app(cluster, podprof, namespace, shop):
    cluster.apply(namespace, deployment("shop", container("app", shop, "slow-shop"), annotations=ENABLED))
    [pod] = cluster.rolled_out(namespace, "shop")
    app = cluster.processes(pod, "app")

    def kill_supervisor():
        os.kill(cluster.processes(cluster.pods(namespace)[0], "podprof")[0], signal.SIGKILL)

    def is_back_after(deaths):
        [now] = cluster.pods(namespace)
        return restarts(now) == deaths and is_ready(now)

    kill_supervisor()
    cluster.wait(lambda: is_back_after(1), "the first restart, which comes at once", namespace)
    kill_supervisor()
    cluster.wait(lambda: not is_ready(cluster.pods(namespace)[0]), "the pod to be unready in the back-off", namespace)
    cluster.wait(lambda: is_back_after(2), "the second restart", namespace)
    restarted = time.time_ns()
    podprof.await_profile(namespace, "shop", where=lambda p: p.time > restarted and p.total("handle_order"))
    assert cluster.processes(cluster.pods(namespace)[0], "app") == app
