"""A pod without a cluster: the real sidecar, and containers made of namespaces and cgroups as runc makes them."""

import contextlib
import os
import secrets
import signal
import subprocess
from pathlib import Path

import pytest

from support.native import preload, to_files
from support.sidecar import MORTAL
from support.tools import wait_for

JOIN = 'echo $$ >"$0/cgroup.procs" && exec "$@"'


def own_cgroups():
    """This process's folder in each kind of hierarchy that counts CPU time here: {"v1": path, "v2": path}."""
    found = {}
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    for mount in map(str.split, Path("/proc/self/mountinfo").read_text().splitlines()):
        root, point, kind, options = mount[3], mount[4], mount[-3], mount[-1].split(",")
        for _, controllers, path in lines:
            is_v1 = kind == "cgroup" and "cpuacct" in options and "cpuacct" in controllers.split(",")
            if (is_v1 or (kind == "cgroup2" and not controllers)) and point.startswith("/sys/fs/cgroup"):
                found["v1" if is_v1 else "v2"] = Path(point, os.path.relpath(path, root))
    return found


class Pod(contextlib.ExitStack):
    """Its sidecar profiles the container "shop", and writes to `out`."""

    def __init__(self, out, version=None, cgroup_namespace=True, **settings):
        super().__init__()
        parents = own_cgroups()
        parent = parents.get(version or min(parents, default=None))
        if os.geteuid() or not parent or not os.access(parent, os.W_OK):
            pytest.skip("containers need root, and a cgroup to make children in")
        self.out, self.cgroup_namespace = out, ["--cgroup"] if cgroup_namespace else []
        self.cgroup = self._make_cgroup(parent / f"podprof-test-{secrets.token_hex(4)}")
        wrapper = ["sh", "-c", JOIN, self._make_cgroup(self.cgroup / "sidecar"), "unshare", *self.cgroup_namespace]
        self.sidecar = self.enter_context(to_files(out, ["cpu"], wrapper=wrapper, **settings))
        self.agent = f"LD_PRELOAD={preload(self.sidecar)['LD_PRELOAD']}"

    def _make_cgroup(self, path):
        path.mkdir()
        self.callback(self.remove_cgroup, path)
        return path

    @staticmethod
    def remove_cgroup(path):
        def is_gone():
            with contextlib.suppress(OSError):
                for pid in (path / "cgroup.procs").read_text().split():
                    os.kill(int(pid), signal.SIGKILL)
                path.rmdir()
            return not path.exists()

        wait_for(is_gone, f"{path} to be empty")

    def start(self, script, own_pids=True, privileged=False, prepare="true", user=()):
        """Runs a shell script, which has no agent, as a container's first process. In it, $AGENT is for `env`."""
        cgroup = self._make_cgroup(self.cgroup / f"app\\x2d{secrets.token_hex(4)}.scope")
        spaces = ["--mount", *(["--pid", "--fork", "--mount-proc"] if own_pids else [])]
        spaces += [] if privileged else self.cgroup_namespace
        mount = "true" if privileged else 'mount --bind "$0" /sys/fs/cgroup'
        inside = ["sh", "-c", f'{mount} && {prepare} && exec "$@"', cgroup, *user, "sh", "-c", script]
        command = [*MORTAL, "sh", "-c", JOIN, cgroup, "unshare", *spaces, *inside]
        environment = {**os.environ, "AGENT": self.agent}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        container = self.enter_context(subprocess.Popen(command, env=environment, **pipes))
        self.callback(self.remove_cgroup, cgroup)
        container.cgroup = cgroup
        return container

    def status(self):
        return self.sidecar.status()["containers"][0]
