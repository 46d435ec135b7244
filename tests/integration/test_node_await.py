"""Time in `await` shows in `wall` and `threads`, under [async task]."""

import json

import pytest

from support.node import FOLDER, VERSIONS, async_chains, awaiting, frames_named, marked_lines, node_program
from support.pprof import Profile
from support.profiling import profile


def profile_with(sidecar, out, kind, is_wanted):
    def find():
        return next(filter(is_wanted, map(Profile, sorted(out.rglob(f"*{kind}*.pb.gz")))), None)

    return sidecar.wait(find, f"the tasks in {kind}", timeout=120)


@pytest.mark.parametrize("version", VERSIONS)
def test_threads_lists_each_waiting_call_once_under_those_that_await_it(version, tmp_path):
    waiting = {"directly": 1, "throughAll": 3, "throughAllSettled": 2, "throughRace": 2, "throughAny": 2}
    waiting |= {"throughThen": 1, "throughReturn": 1, "inScopes": 1, "inWorker": 1}
    expected = {f"{name};stuck": count for name, count in waiting.items()}
    with awaiting(node_program(version), tmp_path, "links", types=["threads"]) as (sidecar, _):
        profile_with(sidecar, tmp_path, "threads", lambda threads: async_chains(threads) == expected)


@pytest.mark.parametrize("version", VERSIONS)
def test_wall_has_the_time_that_each_call_waits(version, tmp_path):
    """One census of 1,000 requests has a standard error of 1.4 points, and 7 is five of those."""
    with awaiting(node_program(version), tmp_path, "requests", 1000, types=["wall"], window=2) as (sidecar, _):
        wall = profile_with(sidecar, tmp_path, "wall", async_chains)
    chains, truth = async_chains(wall), 1000 * wall.duration
    assert 100 * chains["serve;handle;slowQuery"] / truth == pytest.approx(75, abs=7), chains
    assert 100 * chains["serve;handle;quickQuery"] / truth == pytest.approx(25, abs=7), chains
    assert 100 * chains.total() / truth == pytest.approx(100, abs=7), chains
    place = (str(FOLDER / "awaits.js"), marked_lines("awaits.js")["slowQuery"])
    assert {(frame.file, frame.line) for frame in frames_named(wall, "slowQuery")} == {place}


def test_a_census_from_before_the_first_await_does_not_stand_for_long():
    script = """async function late() { await new Promise((done) => setTimeout(done, 5000)); }
        for (const end = Date.now() + 300; Date.now() < end; );
        for (let i = 0; i < 10; i++) late();"""
    wall = profile(node_program("24"), "-e", script, types="wall")["wall"]
    assert wall.total("late", "[async task]") == pytest.approx(50e9, rel=0.25), wall


@pytest.mark.matrix
def test_a_hundred_thousand_tasks_are_counted(tmp_path):
    with awaiting(node_program("24"), tmp_path, "crowd", 100_000, window=5) as (sidecar, _):
        threads = profile_with(sidecar, tmp_path, "threads", async_chains)
    assert async_chains(threads) == {"directly;stuck": 100_000}


def test_a_heap_that_never_holds_still_gives_a_reason(tmp_path):
    with awaiting(node_program("24"), tmp_path, "storm", 50_000) as (sidecar, _):
        sidecar.wait(lambda: "lack [async task]" in json.dumps(sidecar.status()), "the reason", timeout=120)
