"""On cgroup v2 an OOM kill takes the supervisor too, and the pod leaves its Services. So there must be none."""

import resource
import subprocess
import time
from pathlib import Path

import pytest

from nodes.programs import crowd
from support.cluster import is_ready, restarts
from support.kernel import ROOT_CGROUP, cgroup_of, in_cgroup, memory_events, memory_use
from support.native import to_files
from support.tools import wait_for
from support.workloads import ENABLED, container, pod

MIB = 1 << 20


@pytest.fixture
def cgroup():
    """As the kubelet makes one for a container."""
    (ROOT_CGROUP / "cgroup.subtree_control").write_text("+memory")
    made = ROOT_CGROUP / "sidecar"
    made.mkdir()
    (made / "memory.oom.group").write_text("1")
    yield made
    wait_for(lambda: "populated 0" in (made / "cgroup.events").read_text(), "its processes to end")
    made.rmdir()


def cap_of(sidecar):
    return resource.prlimit(sidecar.worker, resource.RLIMIT_DATA)[0] // MIB


def hold(cgroup, file, size):
    """Charges memory to the cgroup that is not the worker's, as the kernel does for the worker's sake."""
    subprocess.run([*in_cgroup(cgroup), "busybox", "fallocate", "-l", str(size), file], check=True)


def test_the_worker_fits_a_limit_that_admission_did_not_see(cgroup, tmp_path):
    (cgroup / "memory.max").write_text("64M")  # as from a LimitRange
    with to_files(tmp_path, wrapper=in_cgroup(cgroup), memoryLimit=None) as sidecar:
        assert cap_of(sidecar) == 44
        (cgroup / "memory.max").write_text("32M")  # as by a resize
        sidecar.wait(lambda: "limit is now 32 MiB" in sidecar.log, "the supervisor to notice")
        sidecar.wait(lambda: cap_of(sidecar) == 18, "a smaller worker")
        assert (sidecar.status()["workerRestarts"], sidecar.status()["causes"]) == (1, [])


def test_the_worker_is_squeezed_then_ended_before_the_kernel_acts_and_comes_back(cgroup, tmp_path):
    (cgroup / "memory.max").write_text("64M")
    first, second = Path("/dev/shm/first"), Path("/dev/shm/second")
    with to_files(tmp_path, types=["cpu"], wrapper=in_cgroup(cgroup)) as sidecar:
        hold(cgroup, first, 40 * MIB)
        assert "new processes wait" in sidecar.await_cause("low-memory")
        assert cap_of(sidecar) <= 12 and sidecar.status()["workerRestarts"] == 0
        sidecar.launch("shop", crowd())

        hold(cgroup, second, 62 * MIB - memory_use(cgroup))
        sidecar.wait(lambda: "so the worker is ended" in sidecar.log, "the worker's end")
        first.unlink()
        second.unlink()
        sidecar.wait(lambda: cap_of(sidecar) == 44, "a worker with room")
        sidecar.wait(lambda: sidecar.status()["containers"][0]["processes"] == 1, "the process that waited")
        [problem] = sidecar.status()["problems"]
        assert "its worker was ended" in problem and "podprof.dev/sidecar-memory" in problem
        assert memory_events(cgroup)["oom_kill"] == 0


def test_a_crowd_of_processes_leaves_the_pod_ready(cluster, podprof, namespace):
    """What the kernel keeps for each process is charged to the sidecar, and no rlimit counts it."""
    image = cluster.image("crowd:1.0.0", f"{crowd()}:/bin/crowd")
    names = [f"app{number}" for number in range(6)]
    apps = [container(name, image, "crowd", "500", resources={"requests": {"cpu": "10m"}}) for name in names]
    annotations = {**ENABLED, "podprof.dev/sidecar-memory": "32Mi", "podprof.dev/sidecar-cpu": "500m"}
    cluster.apply(namespace, pod("crowd", *apps, annotations={**annotations, "podprof.dev/types": "cpu"}))
    started = cluster.wait(lambda: next(filter(is_ready, cluster.pods(namespace)), None), "the pod", namespace)
    for name in names:
        cluster.wait(lambda name=name: cluster.kubectl("logs", "-n", namespace, "crowd", "-c", name), name, namespace)
    crowded = time.time_ns()

    def has_restarted():
        return restarts(cluster.pods(namespace)[0])

    def has_profiled_the_crowd():
        return any(profile.time > crowded for profile in podprof.profiles("crowd", namespace=namespace))

    cluster.wait(lambda: has_restarted() or has_profiled_the_crowd(), "a profile of the crowd", namespace)
    [after] = cluster.pods(namespace)
    assert restarts(after) == 0, after["status"]["initContainerStatuses"]
    assert after["status"]["conditions"] == started["status"]["conditions"], "it was unready for a moment"
    assert memory_events(cgroup_of(cluster.processes(after, "podprof")[0]))["oom_kill"] == 0
    assert "low-memory" in podprof.status(after)["causes"]
