"""An app's own seccomp filter never kills it through the agent, and stops no more of the profiling than it must."""

import re

import pytest

from support.harm import assert_undisturbed
from support.native import program
from support.profiling import profile
from support.tools import PROGRAMS, ROOT

SCENES = re.findall(r"SCENE\((\w+)\)", (PROGRAMS / "native" / "filters.c").read_text())


def filters(scene):
    """The instruction is in a program of its own, as the agent stops wherever it finds one."""
    return [program("filters.c", "glibc", "-lseccomp", *["-DINLINE"] * scene.endswith("by_instruction")), scene]


@pytest.mark.harm
@pytest.mark.parametrize("scene", SCENES)
def test_confined_program_is_undisturbed(scene, sampling):
    assert_undisturbed(filters(scene), sampling)


@pytest.mark.parametrize(
    "scene, cpu_seconds, problem",
    [
        ("kills_on_other_calls", 0.45, None),
        ("kills_on_other_arguments", 0.45, None),
        ("only_gives_up_privileges", 0.15, None),
        ("confines_child_that_shares_memory", 0.15, None),
        ("allows_only_what_is_needed", 0.15, "later children are not profiled"),
        ("kills_on_sockets", 0.3, "later children are not profiled"),
        ("kills_on_new_threads", 0.15, "allows no new thread"),
    ],
)
def test_profiling_goes_on_where_the_filter_allows(scene, cpu_seconds, problem):
    run = profile(*filters(scene))
    assert run["cpu"].total("confined_work") / 1e9 > cpu_seconds / 2
    assert run["alloc"].total() > 0
    assert problem in run.stderr if problem else run.stderr == ""


@pytest.mark.parametrize(
    "scene, cause",
    [
        ("confines_busy_threads", "forbids the calls of a signal handler or a timer"),
        ("enters_strict_mode", "strict mode"),
        ("kills_by_instruction", "by its own instructions"),
        ("refuses_close_range", "close_range failed"),
        ("confines_cloned_child", "makes children by clone"),
    ],
)
def test_what_a_filter_leaves_out_is_explained(scene, cause):
    assert cause in profile(*filters(scene)).stderr


def test_table_has_every_call_that_the_agent_makes():
    sources = [path for path in (ROOT / "agent").rglob("*.[ch]") if "launcher" not in path.parts]
    made = {name for path in sources for name in re.findall(r"system_call\(\s*SYS_(\w+)", path.read_text())}
    listed = set(re.findall(r"\{NEEDED_\w+, \{(?:\.number = )?SYS_(\w+)", (ROOT / "agent/core/sandbox.c").read_text()))
    assert len(made) > 30 and made - listed == set()


def test_manual_lists_the_calls_that_a_filter_must_allow():
    table = (ROOT / "agent/core/sandbox.c").read_text()
    needed = set(re.findall(r"\{NEEDED_TO_RUN, \{(?:\.number = )?SYS_(\w+)", table))
    (row,) = [line for line in (ROOT / "docs/safety.md").read_text().splitlines() if "`rt_sigreturn`, " in line]
    assert set(re.findall(r"`(\w+)`", row.split("|")[1])) == needed
