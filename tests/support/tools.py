"""Where the project's programs and the installed tools are."""

import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
BIN = BUILD / "bin"
LIB = BUILD / "lib"
TOOLS = (ROOT / ".tools").resolve()
PROGRAMS = ROOT / "tests" / "programs"
# Multiplies every time limit, for a machine that is emulated. wait_for does so by itself.
SLOWDOWN = int(os.environ.get("PODPROF_TEST_SLOWDOWN", "1"))


def tool(name, environment=None):
    """A program from an environment of hack/needs, or from the system. Skips the test if it is missing."""
    system = os.pathsep.join(["/usr/bin", "/usr/sbin", os.environ["PATH"]])
    found = shutil.which(name, path=str(TOOLS / environment / "bin") if environment else system)
    if not found:
        pytest.skip(f"{name} is not installed" + (f" in .tools/{environment}" if environment else ""))
    return found


def go_environment():
    """For running Go offline, with a build cache that lasts."""
    cache = {"GOCACHE": str(TOOLS / "go-cache"), "GOPATH": str(TOOLS / "go-path")}
    inherited = {name: value for name, value in os.environ.items() if name != "GOROOT"}
    return {**inherited, **cache, "GOPROXY": "off", "GOTOOLCHAIN": "local", "GOFLAGS": "-buildvcs=false"}


def is_prebuilt(program):
    """Whether this run of hack/nodes has built it already, outside the guest, where that is far quicker."""
    since = os.environ.get("PODPROF_TEST_BUILT_SINCE")
    return bool(since) and os.path.exists(program) and os.path.getmtime(program) >= int(since)


def wait_for(condition, what, timeout=60, interval=0.05):
    """Returns the first true result of condition()."""
    deadline = time.monotonic() + timeout * SLOWDOWN
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(interval * SLOWDOWN)
    return result


def threads_cpu_seconds(*pids):
    """The CPU time of the processes' living threads, to the nanosecond."""
    threads = [thread for pid in pids for thread in Path(f"/proc/{pid}/task").iterdir()]
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9


def cost_of_run(command, env, folder):
    """CPU milliseconds, and peak resident MiB. A child of this big process would inherit its peak."""
    timed = [tool("time"), "-f", "%M", "-o", folder / "peak", "env", *(f"{k}={v}" for k, v in env.items()), *command]
    process = subprocess.Popen(timed, env={}, cwd=folder, stdout=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0
    return 1000 * (usage.ru_utime + usage.ru_stime), int((folder / "peak").read_text()) / 1024


def memory_mib(pid, field):
    """A size from the process's status, such as VmHWM."""
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024
