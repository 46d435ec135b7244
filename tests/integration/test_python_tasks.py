"""Time in `await`, and in a sleeping greenlet, shows under the code that waits."""

import subprocess

import pytest
from pytest import approx

from support.native import preload, to_files
from support.pprof import Profile
from support.profiling import profile
from support.python import ALL, FOLDER, USUAL, cases, chain, interpreter, under
from support.tools import tool, wait_for

TASKS = FOLDER / "tasks.py"
SECOND = 1e9
with_libraries = cases("version", USUAL, [*USUAL, "3.10", "3.12", "3.13"])


def python_with_libraries(version):
    return interpreter(version) if version == "debian" else tool("python3", f"tasks{version}")


def assert_chains(run):
    wall = run["wall"]
    for name in ("inventory", "prices", "rows", "background"):
        assert wall.total(name, "[async task]") == approx(run.facts[name] * SECOND, rel=0.1, abs=0.25 * SECOND), wall
    ways = ["by_await", "by_task", "by_gather", "by_nested_gather > by_task", "by_wait > wait > _wait"]
    ways += ["by_group"] * ("by_group" in run.facts)
    for way in ways:
        assert under(wall, f"[async task] > chains > {way} > inventory > sleep") > 2.5 * SECOND, (way, wall)
    assert wall.total("chains", "by_wait_for", "inventory") > 2.5 * SECOND, wall
    assert under(wall, "chains > by_generator > rows > sleep") > 1.5 * SECOND, wall
    # One that nobody waits for stands alone, and one that waits for others has no time of its own.
    assert wall.total("background", "forgets") == 0
    assert under(wall, "[async task] > chains > forgets") > 1.5 * SECOND, wall
    own = sum(run.facts.values()) * SECOND
    assert wall.total("[async task]") == approx(own, rel=0.1), wall


@cases("version", USUAL, ALL)
def test_each_task_waits_under_the_chain_that_waits_for_it(version):
    python = python_with_libraries(version) if version == "3.14" else interpreter(version)
    extras = ["anyio"] * (version == "3.14")
    run = profile(python, TASKS, "chains", "asyncio", *extras, types="wall")
    assert_chains(run)
    assert not extras or run["wall"].total("chains", "by_anyio", "inventory") > 2.5 * SECOND


@with_libraries
def test_the_same_on_uvloop(version):
    assert_chains(profile(python_with_libraries(version), TASKS, "chains", "uvloop", types="wall"))


@with_libraries
def test_sleeping_greenlets_have_their_stacks(version):
    run = profile(python_with_libraries(version), TASKS, "greenlets", types="wall")
    wall = run["wall"]
    waiting = [sample for sample in wall.samples if sample.names[-1] == "[greenlet]"]
    for root, name in [("slow", "slow"), ("quick", "quick"), ("<module>", "greenlets")]:
        amount = sum(sample.values[-1] for sample in waiting if sample.names[-2].endswith(root))
        assert amount == approx(run.facts[name] * SECOND, rel=0.1), wall
    assert all(chain(sample).endswith("fetch > sleep") for sample in waiting if "slow" in chain(sample)), wall
    assert wall.total("[greenlet]", "[truncated]") == 0


def test_tasks_are_still_seen_after_a_fork():
    run = profile(interpreter("3.14"), TASKS, "forks", types="wall")
    assert run["wall"].total("forks", "inventory") == approx(run.facts["inventory"] * SECOND, rel=0.15), run["wall"]
    assert "multi-threaded" not in run.stderr


def test_running_task_is_thread_time_alone():
    wall = profile(interpreter("debian"), TASKS, "computes", types="wall")["wall"]
    assert wall.total("computes", "[async task]") < 0.2 * wall.total("computes"), wall


@pytest.mark.parametrize(("count", "error"), [(400, 0), (100_000, 0.2)])
def test_tasks_that_hang_from_before_the_window_are_listed_and_timed(count, error, tmp_path):
    """The list of 100,000 is a sample of 1,000, in which the quarter has a standard error of 5%."""
    schedule = {"kind": "local", "intervalSeconds": 3, "windowSeconds": 2}
    with to_files(tmp_path, ["wall", "threads"], schedule=schedule) as sidecar:
        command = [interpreter("debian"), TASKS, "crowd"]
        variables = {**preload(sidecar), "TASKS": str(count)}
        with subprocess.Popen(command, env=variables, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as app:
            assert int(app.stdout.readline()) == count

            def later(kind):
                return sorted(tmp_path.rglob(f"*{kind}*.pb.gz"))[earlier[kind] + 1 :]

            earlier = {kind: len(list(tmp_path.rglob(f"*{kind}*.pb.gz"))) for kind in ("wall", "threads")}
            wait_for(lambda: later("wall") and later("threads"), "windows that began after the tasks")
            threads, wall = Profile(later("threads")[0]), Profile(later("wall")[0])
            app.communicate()
    assert threads.total("few_of") == approx(count / 4, rel=error), threads
    assert threads.total("many_of") == approx(count * 3 / 4, rel=error), threads
    assert wall.total("[async task]") == approx(count * wall.duration, rel=0.25), wall


@pytest.mark.harm
@cases("version", USUAL, ALL)
def test_tasks_that_come_and_go_under_the_readers_eyes_are_unharmed(version):
    run = profile(interpreter(version), "-X", "dev", TASKS, "churn", types="wall,threads")
    assert run.stdout == "{}\n"
