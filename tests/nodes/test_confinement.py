"""Runs among the harm tests in the guest, and shows that they are confined as hack/nodes says."""

import os
import subprocess
from pathlib import Path

import pytest

from support.kernel import apparmor_label, cgroup_of

pytestmark = pytest.mark.harm


def test_the_only_cgroups_are_v2():
    assert "memory" in (cgroup_of() / "cgroup.controllers").read_text().split()


def test_yama_lets_a_parent_trace_its_child_but_not_the_reverse():
    assert Path("/proc/sys/kernel/yama/ptrace_scope").read_text() == "1\n"
    assert subprocess.run(["sh", "-c", f": </proc/{os.getpid()}/mem"], stderr=subprocess.DEVNULL).returncode != 0
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        open(f"/proc/{child.pid}/mem").close()


def test_apparmor_refuses_what_its_profile_denies():
    assert apparmor_label() == "podprof-harm-tests (enforce)"
    with pytest.raises(PermissionError):
        os.listdir("/sys/kernel/security/apparmor")
