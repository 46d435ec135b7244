"""The agent's signal interrupts no wait, and its watch for faults changes nothing that an app's signals do."""

import json
import signal

import pytest

from support.harm import assert_undisturbed, outcome, plain_output, profiled_output
from support.java import java, jdk_home
from support.native import LIBCS, plugins, program
from support.profiling import profile
from support.tools import PROGRAMS

harm = pytest.mark.harm
# The kernel starts these again after a ring's completion. It interrupts the others by itself.
RESTARTED = ["nanosleep", "usleep", "clock_nanosleep", "poll", "ppoll", "select", "sem_timedwait"]
OTHERS = ["epoll", "sigtimedwait", "io_getevents"]


def assert_never_interrupted(sampling, kind, *arguments):
    waits = program("waits.c", "glibc", "-luring")
    assert json.loads(plain_output([waits, kind, 0.02, *arguments]))["interrupted"] == 0
    cpu_seconds = 0.1 if kind == "poll" else 0.4  # each poll takes a millisecond
    assert json.loads(profiled_output([waits, kind, cpu_seconds, *arguments], sampling))["interrupted"] == 0


@harm
@pytest.mark.parametrize("handlers", ["with_no_handler", "with_handler"])
@pytest.mark.parametrize("kind", ["ring_by_library", "ring_by_libc"])
def test_wait_for_a_ring_is_not_interrupted(kind, handlers, sampling):
    assert_never_interrupted(sampling, kind, handlers)


@harm
@pytest.mark.parametrize("kind", RESTARTED)
def test_wait_beside_a_ring_is_not_interrupted(kind, sampling):
    assert_never_interrupted(sampling, kind, "beside_ring")


@harm
@pytest.mark.parametrize("kind", OTHERS)
def test_other_wait_is_not_interrupted(kind, sampling):
    assert_never_interrupted(sampling, kind)


@harm
@pytest.mark.parametrize(
    "scene, libc",
    [("ignores_sigurg", libc) for libc in ("glibc", "glibc-2.17")]
    + [("polls_as_many_as_a_ring_call", "musl")]
    + [(scene, "glibc") for scene in ("is_woken_by_lower_signal", "is_woken_by_higher_signal")],
)
def test_wait_lasts_its_time_unless_the_app_handles_a_signal(scene, libc, sampling):
    assert_undisturbed([program("sleeps.c", libc), scene], sampling)


@harm
@pytest.mark.parametrize("libc", LIBCS)
@pytest.mark.parametrize(
    "scene, cause",
    [
        ("reads_nowhere", signal.SIGSEGV),
        ("divides_by_zero", signal.SIGFPE),
        ("runs_illegal_instruction", signal.SIGILL),
        ("is_sent_a_fault", signal.SIGSEGV),
        ("raises_a_fault", signal.SIGBUS),
        ("runs_out_of_stack", signal.SIGSEGV),
        ("runs_out_of_stack_in_hook", signal.SIGSEGV),
        ("dies_after_handling", signal.SIGSEGV),
        ("locks_nowhere", signal.SIGSEGV),
    ],
)
def test_app_dies_of_its_own_fault_as_before(scene, cause, libc, sampling):
    command = ["prlimit", "--core=0", program("faults.c", libc), scene]
    plain = outcome(command)
    assert plain[0] == -cause
    assert outcome(command, sampling) == plain


@pytest.mark.parametrize(
    "scene", ["reads_nowhere", "runs_out_of_stack", "runs_out_of_stack_in_hook", "locks_nowhere", "dies_after_handling"]
)
def test_own_fault_is_not_laid_on_the_agent(scene):
    run = profile("sh", "-c", "ulimit -c 0; for each in 1 2 3; do $0 $1; done; true", program("faults.c"), scene)
    assert "podprof" not in run.stderr


@harm
@pytest.mark.parametrize("libc", LIBCS)
@pytest.mark.parametrize(
    "scene",
    [
        "shows_own_handlers",
        "shows_handler_that_was_reset",
        "handles_sigurg_after_agent_stops",
        "waits_for_a_sent_fault",
        "chains_handlers_past_hooks",
        "resumes_after_faults",
    ],
)
def test_handlers_work_and_look_as_before(scene, libc, sampling):
    assert_undisturbed([program("faults.c", libc), scene], sampling)


@harm
@pytest.mark.parametrize("blocks_signals", [False, True])
def test_library_may_go_while_the_agent_reads_it(blocks_signals, sampling):
    command = [program("faults.c"), "library_goes_while_read", 1 + blocks_signals]
    assert outcome(command, sampling, cwd=plugins()) == (0, "", "")


@pytest.mark.parametrize("libc", LIBCS)
@pytest.mark.parametrize("scene", ["jumps", "jumps_with_all_blocked", "jumps_from_small_stack_and_unblocks"])
def test_thread_is_sampled_after_a_jump_out_of_a_handler(scene, libc):
    assert profile(program("faults.c", libc), scene)["cpu"].total("after_jump") / 1e9 > 0.15


def test_jump_that_leaves_our_signal_blocked_is_explained():
    assert "jumped out of a signal handler" in profile(program("faults.c"), "jumps_from_small_stack").stderr


def test_jvm_with_libjsig_still_writes_its_crash_log(sampling, tmp_path):
    chaining = {"LD_PRELOAD": f"{sampling['LD_PRELOAD']}:{jdk_home('debian-17')}/lib/libjsig.so"}
    command = java("debian-17", "-XX:-CreateCoredumpOnCrash", PROGRAMS / "sandboxed" / "Crash.java")
    outcome(command, chaining, cwd=tmp_path)
    assert len(list(tmp_path.glob("hs_err_pid*.log"))) == 1
