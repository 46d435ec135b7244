"""A program behaves under the agent as it does without it, whatever state the sidecar is in."""

import os
import re
import shutil
import signal

import pytest

from support.harm import needs_root, outcome, plain_output, profiled_output
from support.native import LIBCS, plugins, preload, program, whole_run
from support.profiling import profile
from support.tools import LIB, PROGRAMS, tool

HABITS = re.findall(r"SCENE\((\w+)\)", (PROGRAMS / "native" / "habits.c").read_text())


@pytest.mark.harm
@pytest.mark.parametrize("libc", LIBCS)
@pytest.mark.parametrize("habit", HABITS)
def test_habit_is_undisturbed(habit, libc, sampling):
    command = [program("habits.c", libc), habit]
    assert plain_output(command) == profiled_output(command, sampling) == ""


@pytest.mark.parametrize("state", ["not-preloaded", "absent", "stopped", "worker-stopped", "killed"])
def test_habits_are_undisturbed_by_a_broken_sidecar(state, tmp_path):
    with whole_run(tmp_path) as sidecar:
        env = {"not-preloaded": {}, "absent": {"LD_PRELOAD": str(LIB / "libpodprof.so")}}.get(state, preload(sidecar))
        if state == "worker-stopped":
            os.kill(sidecar.worker, signal.SIGSTOP)
        elif state in ("stopped", "killed"):
            os.killpg(sidecar.process.pid, signal.SIGSTOP if state == "stopped" else signal.SIGKILL)
        for habit in HABITS:
            assert outcome([program("habits.c"), habit], env) == (0, "", ""), habit


@pytest.mark.harm
@pytest.mark.parametrize(
    "script",
    [
        "seq 50000 | sort -r | md5sum; exit 3",
        "ls /proc/self/fd; cat /proc/thread-self/children; ulimit -n",
        "trap 'echo caught' URG; kill -URG $$; echo after",
        "ulimit -f 100; /bin/true && echo fits",
        "ulimit -n 4; /bin/echo few",
        "ulimit -v 20000; /bin/echo small",
        "timeout 0.05 sleep 5; echo $?",
        "unshare -U true; echo $?",
        pytest.param("setpriv --reuid 54321 --regid 54321 --clear-groups id -u", marks=needs_root),
    ],
)
def test_shell_commands_give_the_same_results(script, sampling):
    command = [tool("bash"), "-c", script]
    assert outcome(command, sampling) == outcome(command)


@needs_root
def test_static_and_setuid_programs_run_as_before(sampling, tmp_path):
    assert outcome([program("habits.c", "musl", "-static"), "no_traces"], sampling) == (0, "", "")
    setuid = shutil.copy(tool("id"), tmp_path)
    os.chown(setuid, 54321, 0)
    os.chmod(setuid, 0o4755)
    assert outcome([setuid, "-u"], sampling) == outcome([setuid, "-u"])


@pytest.mark.parametrize("libc", LIBCS)
def test_helper_has_room_beside_large_thread_local_variables(libc, sampling):
    assert outcome([program("company.c", libc, "-DTHREAD_LOCAL_BYTES=1000000"), "nothing"], sampling) == (0, "3\n", "")


def test_helper_starts_after_a_fork_inside_a_fork(sampling):
    assert outcome([program("company.c"), "forks_in_handler"], sampling) == (0, "3\n", "")


def test_switch_turns_the_agent_off():
    run = profile(program("known.c"), "split", 0.1, env={"PODPROF_DISABLE": "1"})
    assert list(run.files) == ["cpu"] and run["cpu"].share("[not profiled]") == 100
    assert "no agent has been seen" in run.stderr


@pytest.mark.parametrize(
    "command, cause",
    [
        ("$0 without_timers", "timer_create failed"),
        ("$0 sandboxes_itself", "seccomp filter"),
        ("$0 refuses_unknown_calls", "seccomp filter"),
        ("$0 reads_sigurg_among_threads", "blocks the agent's signal"),
        pytest.param("/usr/sbin/chroot $(dirname $0) /absent; true", "called chroot", marks=needs_root),
        ("ulimit -f 100; $0 closes_everything; true", "ulimit -f"),
    ],
)
def test_what_cannot_be_sampled_is_explained(command, cause):
    assert cause in profile("sh", "-c", command, program("habits.c")).stderr


def test_refused_timer_leaves_the_other_types():
    assert profile(program("habits.c"), "without_timers")["alloc"].total("work") > 0


def test_harmless_seccomp_filter_leaves_the_agent_running():
    assert "seccomp" not in profile(program("habits.c"), "refuses_one_call").stderr


def test_deep_stack_is_marked_as_cut():
    cpu = profile(program("habits.c"), "deep_recursion")["cpu"]
    assert cpu.total("work", "recurse", "[truncated]") == cpu.total("work") > 0


@pytest.mark.parametrize("libc", ["glibc", "musl"])
@pytest.mark.parametrize("seconds", [4, pytest.param(600, marks=pytest.mark.soak)])
def test_storm_neither_hangs_nor_crashes(seconds, libc):
    run = profile(program("storm.c", libc), seconds, 7, cwd=plugins(libc), timeout=seconds + 120)
    assert run.facts["acts"] > 10 * seconds
    assert run["alloc"].total("allocate") > 0
    assert "worker" not in run.stderr
