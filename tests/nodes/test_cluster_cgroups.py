"""On cgroup v2, hack/cluster stays under its caller's limits and leaves the cgroups as it found them."""

import contextlib
import os
import subprocess
from pathlib import Path

import pytest

from support.cluster import SCRIPT
from support.kernel import ROOT_CGROUP, cgroup_of, in_cgroup
from support.tools import wait_for

DAEMONS = "containerd etcd kube-apiserver kube-controller-manager kube-scheduler kubelet kube-proxy coredns".split()
REMOUNT = ["sh", "-c", 'umount /sys/fs/cgroup && mount -t cgroup2 cgroup2 /sys/fs/cgroup && exec "$@"', "sh"]
# The controllers that the caller's cgroup is given, and what its first process starts under.
CALLERS = {
    "session": ("+memory +pids", []),  # as by systemd, which gives a login no cpu controller
    "container": ("+cpu +cpuset +memory +pids", ["unshare", "--cgroup", "--mount", *REMOUNT]),
}


@pytest.fixture(params=CALLERS)
def caller(request):
    """A process in a cgroup with a limit. Nothing there may hand controllers down, since it has that process."""
    controllers, wrapper = CALLERS[request.param]
    scope = ROOT_CGROUP / f"{request.param}.slice" / "caller.scope"
    scope.mkdir(parents=True)
    for parent in (ROOT_CGROUP, scope.parent):
        (parent / "cgroup.subtree_control").write_text(controllers)
    (scope / "memory.max").write_text("4G")
    with subprocess.Popen([*in_cgroup(scope), *wrapper, "cat"], stdin=subprocess.PIPE) as process:
        wait_for(lambda: Path(f"/proc/{process.pid}/comm").read_text() == "cat\n", "the caller")
        yield process.pid
    scope.rmdir()
    scope.parent.rmdir()


@pytest.fixture
def cluster_of(caller, tmp_path):
    """Starts a cluster as if the caller had, and gives its cgroup. Its programs are stand-ins, to save minutes."""
    scripts = dict.fromkeys(DAEMONS, "exec sleep infinity")
    scripts |= {"kubectl": "printf sandbox", "cc": ": >pause", "openssl": "", "helm": "", "ctr": ""}
    for name, script in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    stand_ins = {"SANDBOX_CLUSTER_TOOLS": "none", "PATH": f"{tmp_path}:{os.environ['PATH']}"}

    def script(state, verb):
        beside = [*in_cgroup(cgroup_of(caller)), "nsenter", f"--target={caller}", "--cgroup", "--mount"]
        subprocess.run(
            [*beside, SCRIPT, verb], env={**os.environ, **stand_ins, "SANDBOX_CLUSTER_DIR": state}, check=True
        )

    @contextlib.contextmanager
    def running(name):
        try:
            script(tmp_path / name, "up")
            wait_for((tmp_path / name / "log" / "kube-proxy.log").exists, "its last daemon")
            yield cgroup_of((tmp_path / name / "pid").read_text().strip()).parent
        finally:
            script(tmp_path / name, "down")

    return running


def layout():
    return {path: path.read_text() for path in ROOT_CGROUP.rglob("cgroup.subtree_control")}


def test_two_clusters_stay_in_the_callers_cgroup_and_the_last_puts_it_back(caller, cluster_of):
    scope, before = cgroup_of(caller), layout()
    with cluster_of("first") as first:
        with cluster_of("second") as second:
            assert first != second and first.parent == second.parent == cgroup_of(caller).parent == scope
        assert (first / "cgroup.subtree_control").read_text().split() == ["cpuset", "cpu", "memory", "pids"]
        assert not second.exists()
    assert (cgroup_of(caller), layout()) == (scope, before)
    assert not list(Path("/run").glob("sandbox-cluster.*"))
