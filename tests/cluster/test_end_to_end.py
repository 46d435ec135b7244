"""From one annotation to true profiles, on a real cluster, under Pod Security `restricted`."""

import base64
import contextlib
import os
import signal
import subprocess
import time

from support.cluster import is_injected, is_ready, name_of, restarts
from support.pprof import go_pprof
from support.tools import tool
from support.workloads import ENABLED, container, deployment, job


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
        store = podprof.await_profile(namespace, "redis", where=lambda p: p.total("processCommand"))
        cache = podprof.await_profile(namespace, "memcached", where=lambda p: p.total() > 1e8)
    assert (store.labels["version"], store.labels["container"]) == ("7.0.15", "store")
    assert (cache.labels["version"], cache.labels["container"]) == ("1.6.18", "cache")
    assert store.share("main", "aeMain") > 90 and cache.share("event_base_loop") > 80
    assert store.total("event_base_loop") == cache.total("aeMain") == 0
    assert "processCommand" in top_by_go(store, tmp_path)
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


def test_a_five_second_job_completes_and_delivers(cluster, podprof, namespace, shop):
    # At the real pace of one window a minute, only a profile sent at the Job's end can arrive.
    with podprof.configured({"schedule": {"intervalSeconds": 60, "windowSeconds": 10}}):
        cluster.apply(namespace, job("brief", container("app", shop, "slow-shop", "5"), annotations=ENABLED))
        cluster.wait(
            lambda: [p for p in cluster.pods(namespace) if p["status"]["phase"] == "Succeeded"], "its end", namespace
        )
        profiles = podprof.profiles("shop", namespace=namespace)
    assert sum(profile.total("find_discount") for profile in profiles) > 0


def test_killing_the_worker_leaves_the_pod_ready_and_profiles_resume(cluster, podprof, namespace, shop):
    cluster.apply(namespace, deployment("shop", container("app", shop, "slow-shop"), annotations=ENABLED))
    [pod] = cluster.rolled_out(namespace, "shop")
    podprof.await_profile(namespace, "shop")
    app = cluster.processes(pod, "app")
    _, worker = cluster.processes(pod, "podprof")

    os.kill(worker, signal.SIGKILL)
    killed = time.time_ns()
    podprof.await_profile(namespace, "shop", where=lambda p: p.time > killed and p.total("handle_order"))
    [after] = cluster.pods(namespace)
    assert name_of(after) == name_of(pod) and is_ready(after) and restarts(after) == 0
    assert after["status"]["conditions"] == pod["status"]["conditions"], "it was unready for a moment"
    assert cluster.processes(after, "app") == app
