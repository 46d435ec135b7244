"""`podprof capture`, through the real API server and kubelet."""

from support.cluster import name_of, restarts
from support.pprof import Profile
from support.workloads import ENABLED, container, deployment


def test_one_pod_is_captured_now_and_another_says_why_it_cannot_be(cluster, podprof, namespace, shop, tmp_path):
    app = container("app", shop, "slow-shop")
    cluster.apply(namespace, deployment("shop", app, annotations=ENABLED), deployment("plain", app))
    injected, plain = (name_of(cluster.rolled_out(namespace, name)[0]) for name in ("shop", "plain"))

    done = podprof.cli("capture", "-n", namespace, injected, "--types=cpu,heap", "--seconds=3", "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    cpu = Profile((tmp_path / "cpu.pb.gz").read_bytes())
    assert cpu.total("handle_order") and cpu.duration >= 3e9 and (tmp_path / "heap.pb.gz").exists()
    podprof.await_profile(namespace, "shop", where=lambda sent: sent.time == cpu.time)
    podprof.await_profile(namespace, "shop", where=lambda scheduled: scheduled.time > cpu.time)

    podprof.cli("pause", "-n", namespace)
    for pod, status, words in ((injected, 1, "is paused"), (plain, 1, "not injected"), ("absent", 2, "not found")):
        done = podprof.cli("capture", "-n", namespace, pod)
        assert done.returncode == status and words in done.stderr
    assert not any(map(restarts, cluster.pods(namespace)))
