"""Pods are profiled on a node with cgroup v2, Yama at 1 and enforcing AppArmor."""

import os
import signal
from pathlib import Path

from cluster.test_any_image import test_each_image_gives_named_profiles_from_the_one_annotation  # noqa: F401
from cluster.test_end_to_end import test_one_annotation_profiles_two_stock_programs  # noqa: F401
from cluster.test_go import test_a_go_leak_is_named_after_its_oom_kill  # noqa: F401
from nodes.programs import first_thread, split
from support.cluster import is_ready, restarts
from support.kernel import apparmor_label, cgroup_of
from support.profiling import ALL_TYPES
from support.workloads import ENABLED, container, pod

GO = {**ENABLED, "podprof.dev/runtime": "go"}
# The child opens its parent's memory, which of all that confines a pod only Yama refuses.
PROBE = """
busybox cat /proc/sys/kernel/yama/ptrace_scope
(: </proc/self/mem) && echo own memory
(: </proc/1/mem) 2>/dev/null || echo no other memory
exec busybox sleep 9999
"""


def running(cluster, namespace, manifest):
    cluster.apply(namespace, manifest)
    return cluster.wait(lambda: next(filter(is_ready, cluster.pods(namespace)), None), "the pod", namespace)


def test_all_three_are_in_force_for_the_app_and_the_sidecar(cluster, podprof, namespace, busybox):
    limited = {"resources": {"limits": {"memory": "128Mi"}}}
    app = container("app", busybox, "busybox", "sh", "-c", PROBE, **limited)
    started = running(cluster, namespace, pod("probe", app, annotations=ENABLED))
    for name, limit in (("app", 128 << 20), ("podprof", 64 << 20)):
        first = cluster.processes(started, name)[0]
        assert apparmor_label(first) == "cri-containerd.apparmor.d (enforce)"
        assert int((cgroup_of(first) / "memory.max").read_text()) == limit
        assert (cgroup_of(first) / "memory.oom.group").read_text() == "1\n"

    def log():
        return cluster.kubectl("logs", "-n", namespace, "probe", "-c", "app").splitlines()

    cluster.wait(lambda: log() == ["1", "own memory", "no other memory"], "Yama's refusal", namespace)


def test_the_launcher_profiles_go_until_yama_forgets_it_and_then_says_so(cluster, podprof, namespace):
    image = cluster.image("go-split:1.0.0", f"{split()}:/split")
    again = {"env": [{"name": "NEXT", "value": "/split"}, {"name": "GOMAXPROCS", "value": "1"}]}
    slowly = {"resources": {"limits": {"cpu": "300m"}}}
    app = container("app", image, "/split", "exec", "3600", **again, **slowly)  # execs from a second thread
    started = running(cluster, namespace, pod("go", app, annotations=GO))
    podprof.await_profile(namespace, "go-split", where=lambda profile: profile.total("main.spin", "main.workOrExec"))

    def status():
        return podprof.status(started)["containers"][0]

    assert (status()["types"], status()["problems"]) == (ALL_TYPES, [])
    first, helper = cluster.processes(started, "app")
    assert apparmor_label(helper).endswith("(enforce)")

    os.kill(first, signal.SIGHUP)
    problems = cluster.wait(lambda: [p for p in status()["problems"] if "launcher" in p], "a reason", namespace)
    assert len(problems) == 1 and "exec from a thread other than its first" in problems[0], problems
    assert "runtime.LockOSThread" in problems[0] and status()["types"] == []
    assert Path(f"/proc/{first}/cmdline").read_text().startswith("next\0")
    [after] = cluster.pods(namespace)
    assert is_ready(after) and restarts(after) == 0


def test_the_launcher_follows_an_exec_from_the_first_thread(cluster, podprof, namespace):
    """This is the cure that `status` names."""
    programs = f"{split()}:/split", f"{first_thread()}:/first"
    app = container("app", cluster.image("go-first:1.0.0", *programs), "/first", "/split", "split", "3600")
    app["resources"] = {"limits": {"cpu": "300m"}}
    started = running(cluster, namespace, pod("go", app, annotations=GO))
    cluster.wait(lambda: podprof.status(started)["containers"][0]["types"], "the helper", namespace)
    os.kill(cluster.processes(started, "app")[0], signal.SIGHUP)
    podprof.await_profile(namespace, "go-first", where=lambda profile: profile.total("main.spin", "main.sixty"))
    assert podprof.status(started)["containers"][0]["problems"] == []
