"""A stripped static Go program as PID 1 of an image with no libc, in a `restricted` pod."""

import os
import signal
import threading
import time
from pathlib import Path

import pytest

from support import workloads
from support.cluster import container_statuses, is_ready
from support.go import build_go, cpu_seconds, split_is_right, split_shares
from support.tools import wait_for


class CpuMeter(threading.Thread):
    """Notes a process's CPU time as it goes, so that a window can be compared with what the kernel counted in it."""

    def __init__(self, pid):
        super().__init__()
        self.pid, self.readings, self.done, self.since = pid, [], threading.Event(), time.time_ns()

    def run(self):
        while not self.done.wait(0.02):
            self.readings.append((time.time_ns(), cpu_seconds(self.pid) * 1e9))

    def at(self, moment):
        return min(self.readings, key=lambda reading: abs(reading[0] - moment))[1]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *failure):
        self.done.set()
        self.join()


def test_launcher_and_port_profile_go_containers(cluster, podprof, namespace):
    split = cluster.image("go-split:1.0.0", f"{build_go('split.go')}:/split")
    server = cluster.image("go-server:1.0.0", f"{build_go('server.go')}:/server")
    limited = cluster.tag(split, "go-throttled:1.0.0")
    annotations = {**workloads.ENABLED, "podprof.dev/pprof-port.server": "6060"}
    annotations |= {"podprof.dev/runtime.split": "go", "podprof.dev/runtime.throttled": "go"}
    containers = [
        workloads.container("split", split, "/split", "split", "3600", resources={"requests": {"cpu": "1"}}),
        workloads.container("throttled", limited, "/split", "split", "3600", resources={"limits": {"cpu": "100m"}}),
        workloads.container("server", server, "/server", "6060", "3600", uid=1001),
    ]
    cluster.apply(namespace, workloads.pod("go", *containers, annotations=annotations, restartPolicy="Never"))

    def current_pod():
        return cluster.pods(namespace, "go")[0]

    def split_profiles():
        return [profile for profile in podprof.profiles("go-split", namespace=namespace) if profile.samples]

    cluster.wait(lambda: is_ready(current_pod()), "the pod", namespace)
    podprof.await_profile(namespace, "go-split")
    app, _helper = cluster.processes(current_pod(), "split")
    assert Path(f"/proc/{app}/status").read_text().split("NSpid:")[1].split("\n")[0].split()[-1] == "1"
    assert Path(f"/proc/{app}/cmdline").read_bytes() == b"/split\0split\0" + b"3600\0"
    assert not Path(f"/proc/{app}/root/lib").exists()

    def throttled_seconds(*names):
        return sum(profile.total(*names) for profile in podprof.profiles("go-throttled", namespace=namespace)) / 1e9

    cluster.wait(lambda: throttled_seconds() > 0.6, "the work of the container with a CPU limit", namespace)
    print("throttled:", throttled_seconds("main.spin"), "of", throttled_seconds(), "seconds have stacks")
    assert throttled_seconds("main.spin") > 0.7 * throttled_seconds()

    podprof.await_profile(namespace, "go-server", "THREADS", where=lambda p: p.total("main.leakedGoroutine"))
    status = {container["name"]: container for container in podprof.status(current_pod())["containers"]}
    assert (status["split"]["runtime"], status["split"]["types"], status["split"]["problems"]) == ("go", ["cpu"], [])
    assert "SetMutexProfileFraction" in status["server"]["problems"][0]

    os.kill(cluster.processes(current_pod(), "throttled")[0], signal.SIGTERM)
    state = wait_for(
        lambda: next(s for s in container_statuses(current_pod()) if s["name"] == "throttled")["state"].get(
            "terminated"
        ),
        "the app to end",
        interval=0.5,
    )
    assert state["exitCode"] == 42

    with CpuMeter(app) as meter:

        def enough_and_right():
            profiles = [profile for profile in split_profiles() if profile.time > meter.since]
            return sum(profile.total() for profile in profiles) > 4e9 and split_is_right(profiles) and profiles

        try:
            profiles = cluster.wait(enough_and_right, "shares within 3 points of 60, 30 and 10", namespace)
        finally:
            print(
                split_profiles()[-1:],
                split_shares(split_profiles()),
                sum(profile.total() for profile in split_profiles()) / 1e9,
                "seconds",
            )
    counted = sum(meter.at(profile.time + profile.duration) - meter.at(profile.time) for profile in profiles)
    assert sum(profile.total() for profile in profiles) == pytest.approx(counted, rel=0.1)
