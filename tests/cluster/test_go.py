"""A stripped static Go program as PID 1 of an image with no libc, in a `restricted` pod."""

import os
import re
import signal
import time
from pathlib import Path

from support import workloads
from support.cluster import container_statuses, is_ready
from support.go import SPLIT_SECONDS, assert_split_is_right, build_go
from support.profiling import ALL_TYPES
from support.tools import wait_for


def test_launcher_and_port_profile_go_containers(cluster, podprof, namespace):
    split = cluster.image("go-split:1.0.0", f"{build_go('split.go')}:/split")
    server = cluster.image("go-server:1.0.0", f"{build_go('server.go')}:/server")
    limited = cluster.tag(split, "go-throttled:1.0.0")
    annotations = {**workloads.ENABLED, "podprof.dev/pprof-port.server": "6060"}
    annotations |= {"podprof.dev/runtime.split": "go", "podprof.dev/runtime.throttled": "go"}
    in_windows = {"env": [{"name": "CONTROL", "value": "/podprof/control"}], "resources": {"requests": {"cpu": "1"}}}
    containers = [
        workloads.container("split", split, "/split", "split", str(SPLIT_SECONDS), **in_windows),
        workloads.container("throttled", limited, "/split", "split", "3600", resources={"limits": {"cpu": "100m"}}),
        workloads.container("server", server, "/server", "6060", uid=1001),
    ]
    cluster.apply(namespace, workloads.pod("go", *containers, annotations=annotations, restartPolicy="Never"))

    def current_pod():
        return cluster.pods(namespace, "go")[0]

    def status_of(name):
        return next(each for each in podprof.status(current_pod())["containers"] if each["name"] == name)

    def log_of_split():
        return cluster.kubectl("logs", "-n", namespace, "go", "-c", "split")

    cluster.wait(lambda: is_ready(current_pod()), "the pod", namespace)
    podprof.await_profile(namespace, "go-split")
    app, _helper = cluster.processes(current_pod(), "split")
    assert Path(f"/proc/{app}/status").read_text().split("NSpid:")[1].split("\n")[0].split()[-1] == "1"
    assert Path(f"/proc/{app}/cmdline").read_text().split("\0") == ["/split", "split", str(SPLIT_SECONDS), ""]
    assert not Path(f"/proc/{app}/root/lib").exists()

    def a_second_of_throttled_work():
        profiles = podprof.profiles("go-throttled", namespace=namespace)
        return sum(profile.total() for profile in profiles) > 1e9 and profiles

    throttled = cluster.wait(a_second_of_throttled_work, "the work of the container with a CPU limit", namespace)
    with_stacks = sum(p.total("main.spin") for p in throttled) / sum(p.total() for p in throttled)
    print("share of the throttled container's time that has stacks:", with_stacks)
    assert with_stacks > 0.7

    podprof.await_profile(namespace, "go-server", "THREADS", where=lambda p: p.total("main.leakedGoroutine"))
    cluster.wait(lambda: "SetMutexProfileFraction" in str(status_of("server")["problems"]), "status", namespace)
    status = status_of("split")
    assert (status["runtime"], status["types"], status["problems"]) == ("go", ALL_TYPES, [])

    os.kill(cluster.processes(current_pod(), "throttled")[0], signal.SIGTERM)
    state = wait_for(
        lambda: next(s for s in container_statuses(current_pod()) if s["name"] == "throttled")["state"].get(
            "terminated"
        ),
        "the app to end",
        interval=0.5,
    )
    assert state["exitCode"] == 42

    # The app works only in windows, so every profile up to its last word makes up the whole of its run.
    used = cluster.wait(lambda: re.search(r"^\d+$", log_of_split(), re.M), "the app's work", namespace, timeout=600)
    done = time.time_ns()
    podprof.await_profile(namespace, "go-split", where=lambda profile: profile.time + profile.duration > done)
    assert_split_is_right(podprof.profiles("go-split", namespace=namespace), int(used[0]))


def test_a_go_leak_is_named_after_its_oom_kill(cluster, podprof, namespace):
    image = cluster.image("go-greedy:1.0.0", f"{build_go('answers.go')}:/answers")
    greedy = workloads.container("greedy", image, "/answers", "outgrow", resources={"limits": {"memory": "200Mi"}})
    annotations = {**workloads.ENABLED, "podprof.dev/types": "heap"}
    cluster.apply(namespace, workloads.pod("greedy", greedy, annotations=annotations, restartPolicy="Never"))
    cluster.wait(
        lambda: "OOMKilled" in str(container_statuses(cluster.pods(namespace, "greedy")[0])), "the kill", namespace
    )
    # Go publishes its heap at each collection, and the heap doubles between two.
    podprof.await_profile(
        namespace, "go-greedy", "HEAP", lambda heap: heap.total("main.leak") > 40 << 20, ended="oom-kill"
    )
