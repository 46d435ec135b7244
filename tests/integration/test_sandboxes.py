"""Under gVisor, an emulator or a checker a program gives the same results, and is profiled as far as is safe."""

import base64
import os
import re
import subprocess

import pytest

from support.go import build_go
from support.harm import assert_undisturbed, outcome
from support.java import java
from support.native import program
from support.node import node_program
from support.pprof import Profile
from support.profiling import profile, run_command
from support.tools import PROGRAMS, tool

HABITS = re.findall(r"SCENE\((\w+)\)", (PROGRAMS / "native" / "habits.c").read_text())
SECCOMP_HABITS = {"sandboxes_itself", "sandboxes_itself_by_system_call", "refuses_unknown_calls", "refuses_one_call"}
# These fail without podprof too: QEMU has no seccomp or robust mutexes, and has a thread and a descriptor of its own.
BEYOND_QEMU = SECCOMP_HABITS | {"without_timers", "odd_mutexes", "unrecoverable_mutex", "no_traces", "alone_again"}
BEYOND_GVISOR = {"no_traces", "alone_again"}


@pytest.fixture
def in_gvisor(tmp_path):
    """Runs a shell script in a sandbox with no network. Returns its output and errors, as one text."""
    if os.geteuid() != 0:
        pytest.skip("runsc needs root")

    def run(script, *arguments):
        sandbox = [tool("runsc"), "--network=none", "--ignore-cgroups", "--root", tmp_path / "state", "do"]
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        done = subprocess.run([*sandbox, "sh", "-c", script, "sh", *map(str, arguments)], timeout=180, **options)
        assert done.returncode == 0, done.stdout
        return done.stdout

    return run


def profiled_in(in_gvisor, *command):
    """The text with the exit status, podprof's own lines, and the profiles. The sandbox keeps what it writes."""
    script = """
        "$@"; echo "exit $?"
        for each in /dev/shm/out/*; do [ -f $each ] && echo "@${each##*/} $(base64 -w 0 $each)"; done; true"""
    lines = in_gvisor(script, *run_command("/dev/shm/out", *command)).splitlines(keepends=True)
    files = dict(line[1:].split() for line in lines if line.startswith("@"))
    profiles = {name.split(".")[0]: Profile(base64.b64decode(digits)) for name, digits in files.items()}
    text = "".join(line for line in lines if not line.startswith(("@", "podprof: ")))
    return text, "".join(line for line in lines if line.startswith("podprof: ")), profiles


RUNTIMES = {  # a command, and a function that allocates in it
    "c": (lambda: [program("errands.c")], "run_errand"),
    "c-on-musl": (lambda: [program("errands.c", "musl")], "run_errand"),
    "python": (lambda: ["/usr/bin/python3", PROGRAMS / "sandboxed" / "errands.py"], "run_errand"),
    "java": (lambda: java("debian-17", PROGRAMS / "sandboxed" / "Errands.java"), "Errands.runErrand"),
    "node": (lambda: [node_program("24"), PROGRAMS / "sandboxed" / "errands.js"], "runErrand"),
    "go": (lambda: [build_go("errands.go")], None),
}


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_program_gives_the_same_output_under_gvisor(runtime, in_gvisor):
    command, allocator = RUNTIMES[runtime]
    plain = in_gvisor('"$@"; echo "exit $?"', *command())
    text, problems, profiles = profiled_in(in_gvisor, *command())
    assert plain.endswith("exit 0\n") and text == plain
    assert "gVisor" in problems and "cpu" not in profiles
    assert allocator is None or profiles["alloc"].total(allocator) > 0


def test_habits_are_undisturbed_under_gvisor(in_gvisor):
    each = 'program=$1; shift; for habit; do timeout 60 "$program" $habit || echo "$habit $?"; done'
    command = ["sh", "-c", each, "sh", program("habits.c"), *sorted(set(HABITS) - BEYOND_GVISOR)]
    assert profiled_in(in_gvisor, *command)[0] == "exit 0\n"


def test_cloned_child_stays_out_of_its_parents_profile_under_gvisor(in_gvisor):
    heap = profiled_in(in_gvisor, program("faults.c"), "clones")[2]["heap"]
    assert heap.total("leaks_in_parent") > 0 and heap.total("leaks_in_child") == 0


def test_cloned_child_stays_out_of_its_parents_profile_under_qemu():
    heap = profile(tool("qemu-x86_64"), program("faults.c"), "clones")["heap"]
    assert heap.total("leaks_in_parent") > 0 and heap.total("leaks_in_child") == 0


@pytest.mark.parametrize("habit", sorted(set(HABITS) - BEYOND_QEMU))
def test_habit_is_undisturbed_under_qemu(habit, sampling):
    """The agent is in the emulated program alone, as under binfmt_misc, where the emulator is static."""
    emulator = [tool("qemu-x86_64"), "-E", "LD_PRELOAD=" + sampling["LD_PRELOAD"]]
    assert outcome([*emulator, program("habits.c"), habit]) == (0, "", "")


def test_emulated_program_is_sampled():
    assert profile(tool("qemu-x86_64"), program("faults.c"), "jumps")["cpu"].total("after_jump") > 0


@pytest.mark.parametrize("checker", ["memcheck", "helgrind", "none"])
def test_clean_program_passes_valgrind(checker):
    run = profile(tool("valgrind"), "-q", f"--tool={checker}", "--error-exitcode=9", program("habits.c"), "own_sigurg")
    (line,) = [
        line for line in run.stderr.splitlines() if not line.endswith("no agent samples. Another message says why")
    ]
    assert "runs under Valgrind" in line


@pytest.mark.parametrize("sanitizer", ["address", "address -static-libasan", "thread", "leak", "undefined"])
def test_clean_program_passes_its_sanitizer(sanitizer, sampling):
    built = program("errands.c", "glibc", *f"-fsanitize={sanitizer}".split())
    assert_undisturbed(["setarch", "-R", built], sampling)  # GCC 12's know no kernel's wider randomisation
