"""Other people's programs that strain signals, limits and sandboxes run to the end under the agent."""

import tempfile
from pathlib import Path

import pytest

from support.harm import needs_root, outcome
from support.tools import tool

pytestmark = needs_root
# With no network, and none of the machine's processes in sight, as a user who can change nothing of the machine's.
APART = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
AS_NOBODY = ["setpriv", "--reuid", "65534", "--regid", "65534", "--clear-groups"]
STRESSORS = """
    aio aiol alarm bad-altstack clock clone context daemon dup dynlib env eventfd exec exit-group fault fork futex get
    hrtimers io-uring itimer kill longjmp madvise malloc membarrier memfd mincore mlock mmap mmapaddr mmapfixed mprotect
    mq mremap msg munmap mutex nanosleep personality pidfd pipe poll prctl pthread ptrace rlimit sem sem-sysv session
    set sigabrt sigchld sigfd sigfpe sigio signal signest sigpending sigpipe sigq sigrt sigsegv sigsuspend sigtrap sleep
    spawn stackmmap syscall timer timerfd unshare usersyscall vdso vfork wait yield zombie"""


@pytest.fixture
def run_apart(sampling):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)

        def run(*command):
            status, output, errors = outcome([*APART, *AS_NOBODY, *command], sampling | {"HOME": folder}, cwd=folder)
            assert status == 0, errors
            return output, errors

        yield run


@pytest.mark.matrix
@pytest.mark.parametrize("stressor", STRESSORS.split())
def test_stress_ng_verifies_its_results(stressor, run_apart):
    _, log = run_apart(tool("stress-ng"), f"--{stressor}=1", "--timeout=1", "--verify", "--temp-path=.")
    assert " successful run completed" in log and "fail:" not in log


@pytest.mark.matrix
def test_chromium_renders_a_page_in_its_sandbox(run_apart):
    page = (
        "data:text/html,<script>let sum = 0; for (let i = 0; i < 1e8; i++) sum += i % 3; document.write(sum)</script>"
    )
    quiet = ["--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
    output, _ = run_apart(tool("chromium"), "--headless", "--disable-gpu", *quiet, "--dump-dom", page)
    assert "99999999" in output


def test_man_formats_a_page_under_its_own_filter(run_apart):
    output, _ = run_apart("sh", "-c", f"printf '.TH SHOP 1\\nsells' > shop.1; {tool('man')} -P cat -l shop.1")
    assert "sells" in output
