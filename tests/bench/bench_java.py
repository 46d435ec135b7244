"""What the agent adds to a JVM's start, beside Flight Recorder in the same run, and to its virtual threads."""

import contextlib
import os
import statistics

import pytest

from support.cost import clients, race
from support.cost.sides import STATES, Side, UnderPodprof
from support.cost.workloads import Workload
from support.java import java
from support.native import preload, whole_run
from support.network import no_route_out
from support.pprof import Profile
from support.profiling import ALL_TYPES
from support.tools import cost_of_run


@pytest.mark.parametrize("version", ["debian-17", "25"])
def test_start_up_costs_a_quarter_of_flight_recorders(version, tmp_path, figure):
    program = ["Brief", "quietly", 0]
    with whole_run(tmp_path) as sidecar:
        sides = [
            (java(version, *program), {}),
            (java(version, *program), preload(sidecar)),
            (java(version, "-XX:StartFlightRecording", *program), {}),
        ]
        rounds = [[cost_of_run(command, env, tmp_path) for command, env in sides] for _ in range(7)]
        sidecar.stop()
    assert Profile(tmp_path / "heap.pb.gz").total("[native memory]") > 0
    for index, unit in enumerate(("ms of CPU", "MiB")):
        bare, ours, peer = (statistics.median(costs[index] for costs in side) for side in zip(*rounds))
        ours, peer = ours - bare, peer - bare
        figure(f"Java {version} start, {unit}: {bare:.1f} bare, {ours:+.1f}, JFR {peer:+.1f}, {ours / peer:.2f} (0.25)")
        assert ours <= peer / 4


AT_MOST = {"no window": 1, "all open": 4}
MORE_ROUNDS = float(os.environ.get("PODPROF_BENCH_ROUNDS", "1"))
WITHOUT_JVMTI = ["cpu", "wall", "threads"]


@pytest.mark.parametrize("version", ["21", "25"])
@pytest.mark.parametrize(
    "parked, types",
    [(0, WITHOUT_JVMTI), (100_000, WITHOUT_JVMTI), (0, ALL_TYPES)],
    ids=["switching", "crowded", "with-jvmti"],
)
def test_virtual_threads_that_only_start_and_park(version, parked, types, figure, monkeypatch, request):
    """The row with JVMTI is only reported: that cost is the JVM's own, under any JVMTI agent."""
    options = ["-Xbatch", "-Xms512m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:+AlwaysPreTouch"]
    command = java(version, *options, "Handoffs", parked)
    workload = Workload(lambda folder, port: command, clients.OverPipes, {}, warm_up=0.8, seconds=0.5)
    cores = os.sched_getaffinity(0)
    request.addfinalizer(lambda: os.sched_setaffinity(0, cores))
    os.sched_setaffinity(0, {max(cores)})
    with no_route_out(), contextlib.ExitStack() as stack:
        sides = {name: stack.enter_context(Side()) for name in ("plain", "control")}
        for state in AT_MOST:
            settings, period = STATES[state]
            monkeypatch.setitem(STATES, state, (settings | {"types": types}, period))
            sides[state] = stack.enter_context(UnderPodprof(state))
        rounds = [race.run_round(workload, sides) for _ in range(int(12 * MORE_ROUNDS))]
        costs = {}
        for state in AT_MOST:
            in_app = race.over_plain(rounds, state, "by_app")
            costs[state] = race.Cost(in_app.percent + race.cost_of_own_tasks(workload, sides[state]), in_app.error)
    cells = "; ".join(f"{name} {cost}" for name, cost in {"control": race.control(rounds), **costs}.items())
    figure(f"Java {version} virtual threads, {parked} parked, {len(types)} types, in percent: {cells}")
    if types == WITHOUT_JVMTI:
        assert all(cost.percent - 2 * cost.error <= AT_MOST[state] for state, cost in costs.items())
