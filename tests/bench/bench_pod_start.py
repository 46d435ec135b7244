"""How much later an app's main() runs in an injected pod, beside an empty native sidecar whose hook does nothing."""

import statistics
import subprocess
import time

from support.cluster import is_injected, is_ready, running_cluster
from support.release import Release
from support.tools import PROGRAMS, wait_for
from support.workloads import ENABLED, container, pod

ROUNDS = 40
PODS = "/api/v1/namespaces/default/pods"


def seconds_to_main(cluster, body, delay):
    """Returns just after one of the kubelet's ticks, since only a tick shows a pod as ready."""
    name = body["metadata"]["name"]
    time.sleep(delay)
    created = time.time_ns()
    status, admitted = cluster.api("POST", PODS, body)
    assert status == 201 and is_injected(admitted) == bool(body["metadata"]["annotations"])
    wait_for(lambda: is_ready(cluster.api("GET", f"{PODS}/{name}")[1]), name)
    [log] = cluster.state.glob(f"log/pods/default_{name}_*/app/0.log")
    return (int(wait_for(log.read_text, "its output").split()[-1]) - created) / 1e9


def test_injection_delays_a_pod_no_more_than_a_sidecar_with_a_hook(tmp_path, figure):
    subprocess.run(["cc", "-O2", "-o", tmp_path / "app", PROGRAMS / "platform" / "start_time.c"], check=True)
    with running_cluster() as cluster:
        release = Release(cluster)
        release.load_image()
        release.install({"schedule": {"intervalSeconds": 60, "windowSeconds": 10}})
        image = cluster.image("start-time:1.0.0", f"{tmp_path}/app:/bin/app", "busybox")
        empty = container("empty", image, "app", restartPolicy="Always")
        kinds = {
            "plain": {},
            "empty": {"initContainers": [empty]},
            "gated": {"initContainers": [{**empty, "lifecycle": {"postStart": {"exec": {"command": ["/bin/true"]}}}}]},
            "podprof": {"annotations": ENABLED},
        }
        times = {kind: [] for kind in kinds}
        for turn in range(ROUNDS):
            # The kubelet looks at its containers once a second, so each kind starts at the same spread of moments in
            # that second. The first pod of a round only finds the beat.
            for kind in ("beat", *kinds):
                body = pod(f"{kind}-{turn}", container("app", image, "app"), **kinds.get(kind, {}))
                times.get(kind, []).append(seconds_to_main(cluster, body, turn / ROUNDS))
            cluster.kubectl("delete", "pods", "--all")

    plain, empty, gated, podprof = (statistics.mean(times[kind]) for kind in kinds)
    error = statistics.stdev(a - b for a, b in zip(times["podprof"], times["gated"])) / ROUNDS**0.5
    figure(
        f"pod creation to main(), mean of {ROUNDS}: {plain:.2f} s plain; an empty native sidecar adds "
        f"{empty - plain:.2f} s, one with a postStart hook that does nothing {gated - plain:.2f} s, "
        f"podprof {podprof - plain:.2f} s (standard error of its difference from the second {error:.2f} s)"
    )
    assert podprof - plain <= 1.1 * (gated - plain)
