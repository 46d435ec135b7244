"""The whole cost, of the app and the sidecar together, over that of the plain app."""

import contextlib
import math
import multiprocessing
import os
import re
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

from support.cost import race
from support.cost.app import App, family_of
from support.cost.race import Cost
from support.cost.sides import STATES, Side, UnderPodprof
from support.cost.workloads import WORKLOADS, gunicorn
from support.network import no_route_out
from support.tools import wait_for

AT_MOST = {"no window": 1, "schedule": 2, "all open": 4}
MORE_ROUNDS = float(os.environ.get("PODPROF_BENCH_ROUNDS", "1"))


@contextlib.contextmanager
def sides_of(workload, states, peers=()):
    with no_route_out(), contextlib.ExitStack() as stack:
        sides = {"plain": Side(), "control": Side()} | {f"peer {kind}": Side(workload.peers[kind]) for kind in peers}
        for side in sides.values():
            stack.enter_context(side)
        yield sides | {state: stack.enter_context(UnderPodprof(state)) for state in states}


def measure(name):
    workload = WORKLOADS[name]
    with sides_of(workload, STATES, workload.peers) as sides:
        rounds = [race.run_round(workload, sides) for _ in range(round(workload.rounds * MORE_ROUNDS))]
        row = {"control": race.control(rounds)}
        for state in STATES:
            in_app = race.over_plain(rounds, state, "by_app")
            row[state] = Cost(in_app.percent + race.cost_of_own_tasks(workload, sides[state]), in_app.error)
            sides[state].check_delivered()
        return row | {f"peer {kind}": race.over_plain(rounds, f"peer {kind}", "in_turns") for kind in workload.peers}


def take_a_core(cores):
    os.sched_setaffinity(0, {cores.get()})


@pytest.fixture(scope="module")
def table(request):
    """The rows that were selected. Those that need one core each run side by side."""
    names = [item.callspec.params["name"] for item in request.session.items if "table" in item.fixturenames]
    narrow = sorted((name for name in names if WORKLOADS[name].cores == 1), key=lambda name: -WORKLOADS[name].warm_up)
    forking = multiprocessing.get_context("fork")
    cores = forking.SimpleQueue()
    for core in os.sched_getaffinity(0):
        cores.put(core)
    with ProcessPoolExecutor(len(os.sched_getaffinity(0)), forking, take_a_core, (cores,)) as pool:
        results = {name: pool.submit(measure, name).result for name in narrow}
    return results | {name: partial(measure, name) for name in names if name not in narrow}


def exceeds(cost, limit):
    """By more than twice the standard error."""
    return cost.percent - limit.percent > 2 * math.hypot(cost.error, limit.error)


@pytest.mark.parametrize("name", WORKLOADS)
def test_whole_cost(name, table, figure):
    row, peers = table[name](), WORKLOADS[name].peers
    cells = [f"{key} {row[key]}" for key in ("control", *STATES)]
    cells += [f"{peer.name}, {kind} {row[f'peer {kind}']}" for kind, peer in peers.items()]
    figure(f"{name}, in percent: " + "; ".join(cells))
    limits = {state: Cost(percent, 0) for state, percent in AT_MOST.items()} | {"cpu": row["peer cpu"]}
    assert [state for state, limit in limits.items() if exceeds(row[state], limit)] == []


@pytest.mark.parametrize("name", ["redis", "Django"])
def test_slowest_hundredth(name, figure):
    """The sidecars may use any core, so that no copy waits for another's."""
    workload, states, cores = WORKLOADS[name], ["no window", "all open"], os.sched_getaffinity(0)
    with sides_of(workload, states) as sides:
        sides["plain"].callback(os.sched_setaffinity, 0, cores)
        os.sched_setaffinity(0, {max(cores)})
        rounds = []
        for _ in range(12):
            times = {side: [] for side in sides}
            with race.warm_copies(workload, sides) as (apps, batches):
                for side in race.turns(apps, 1):
                    for _ in range(batches):
                        began = time.perf_counter()
                        apps[side].work(1)
                        times[side].append(time.perf_counter() - began)
            rounds.append({side: statistics.quantiles(taken, n=100)[-1] for side, taken in times.items()})
    costs = {side: Cost.of([each[side] / each["plain"] for each in rounds]) for side in ("control", *states)}
    plain = statistics.median(each["plain"] for each in rounds)
    figure(f"{name}, p99 of {plain * 1e6:.0f} us, in percent: " + "; ".join(f"{k} {v}" for k, v in costs.items()))
    assert not any(exceeds(costs[state], Cost(10, 0)) for state in states)


def mebibytes(pids):
    """Proportional, so that shared pages count once."""
    summaries = (Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids)
    return sum(int(re.search(r"^Pss: +(\d+)", summary, re.M)[1]) for summary in summaries) / 1024


def test_memory_with_fifty_workers(figure):
    workload = replace(WORKLOADS["Django"], command=partial(gunicorn, workers=50))

    def used(side):
        with App(workload, side) as app:
            wait_for(lambda: len(family_of(app.process.pid)) > 50, "the workers")
            app.connect().work_for(25)
            side.check_profiled(app)
            return mebibytes(app.pids), mebibytes(family_of(side.sidecar.process.pid)) if side.launcher else 0

    with no_route_out(), Side() as side:
        plain, _ = used(side)
    with no_route_out(), UnderPodprof("all open") as side:
        app, sidecar = used(side)
    figure(f"Django with 50 workers: {plain:.0f} MiB; podprof adds {app - plain:.0f}, and its sidecar {sidecar:.0f}")
    assert app + sidecar <= plain + 50 * 1.5
