"""What the agent costs a Node.js app, beside Google's Node agent on the same schedule."""

import json
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean

import pytest

from support.collector import Collector
from support.google import PROJECT, Google
from support.native import preload, to_files
from support.network import is_sealed, no_route_out
from support.node import FOLDER, async_chains, awaiting, google_agent_modules
from support.pprof import Profile
from support.stand_in import make_certificate
from support.tools import cost_of_run, tool

FUNCTIONS, TURNS, ROUNDS = 20000, 12000, 4
INTERVAL, WINDOW = 9, 1.5  # the usual share of the time; each app gets a third of a core, so 3 s of CPU time
ONE_CORE = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]


def run_app(env, *address):
    command = [*ONE_CORE, tool("node"), "--expose-gc", FOLDER / "large_app.js", str(FUNCTIONS), str(TURNS), *address]
    return json.loads(subprocess.run(command, env=os.environ | env, check=True, stdout=subprocess.PIPE).stdout)


def under_podprof(out):
    """The sidecar's time counts, as Google's agent does the same work in the app."""
    schedule = {"kind": "local", "intervalSeconds": INTERVAL, "windowSeconds": WINDOW}
    with to_files(out, types=["cpu", "wall", "heap", "alloc"], schedule=schedule) as sidecar:
        cost = run_app(preload(sidecar))
        cost["sidecar"] = int(Path(f"/proc/{sidecar.worker}/schedstat").read_text().split()[0]) / 1e9
        sidecar.stop()
    assert any(Profile(path).total("work") for path in out.rglob("*.pb.gz"))
    return cost


def under_googles_agent(folder, modules):
    assert is_sealed()
    folder.mkdir()
    certificate, options = make_certificate(folder), ["--interval", INTERVAL, "--window", WINDOW]
    with Google() as google, Collector(folder, *options, certificate=certificate) as collector:
        google.metadata.values |= {"instance": "", "instance/name": "node-1"}
        env = {**google.environment(), "NODE_PATH": str(modules), "NODE_EXTRA_CA_CERTS": str(certificate[0])}
        cost = run_app(env, f"127.0.0.1:{collector.port}")
        listed = collector.get(f"/v2/projects/{PROJECT}/profiles").json["profiles"]
        assert "WALL" in {each["profileType"] for each in listed}
    return cost


def test_overhead_and_longest_stall(tmp_path, figure):
    """The three share one core at the same time, as a machine's speed drifts by far more than they differ."""
    modules = google_agent_modules()

    def race(turn):
        with no_route_out(), ThreadPoolExecutor(2) as pool:
            bare, ours = pool.submit(run_app, {}), pool.submit(under_podprof, tmp_path / f"ours{turn}")
            peer = under_googles_agent(tmp_path / f"peer{turn}", modules)
            return bare.result(), ours.result(), peer

    rounds = [race(turn) for turn in range(ROUNDS)]
    bare, ours, peer = ({key: mean(cost[key] for cost in side) for key in side[0]} for side in zip(*rounds))
    app, whole = ours["seconds"], ours["seconds"] + ours["sidecar"]
    app, whole, theirs = (100 * (seconds / bare["seconds"] - 1) for seconds in (app, whole, peer["seconds"]))
    figure(f"Node CPU: {app:+.1f}%, with the sidecar {whole:+.1f}%; Google's agent {theirs:+.1f}%")
    stalls = [side["stall"] for side in (bare, ours, peer)]
    figure("Node's longest turn: {:.1f} ms alone, {:.1f} ms under podprof, {:.1f} ms under Google's".format(*stalls))
    assert whole <= theirs and ours["stall"] <= peer["stall"]


def test_start_up(tmp_path, figure):
    def cost(env, script=""):
        return cost_of_run([tool("node"), "-e", script], env, tmp_path)

    with to_files(tmp_path, schedule={"kind": "local", "intervalSeconds": 86400, "windowSeconds": 1}) as sidecar:
        loads_peer = f"require('{google_agent_modules()}/@google-cloud/profiler')"
        with no_route_out():
            rounds = [[cost({}), cost(preload(sidecar)), cost({}, loads_peer)] for _ in range(20)]
    bare, ours, peer = ([min(column) for column in zip(*side)] for side in zip(*rounds))
    for index, unit in enumerate(["ms of CPU", "MiB"]):
        added, theirs = ours[index] - bare[index], peer[index] - bare[index]
        figure(f"Node start-up: {added:+.1f} {unit} on {bare[index]:.0f}; loading Google's agent {theirs:+.1f}")
        assert added <= theirs


@pytest.mark.parametrize(("mode", "count"), [("requests", 1000), ("crowd", 100_000)])
def test_the_census_of_async_calls_keeps_to_its_share(mode, count, tmp_path, figure):
    """The share is the whole helper thread's. A census of the crowd is followed by a rest of 30 to 90 s."""
    seconds = 120
    with awaiting(tool("node"), tmp_path, mode, count, types=["wall"], window=10) as (_, app):
        time.sleep(seconds)
        tasks = Path(f"/proc/{app.pid}/task").iterdir()
        (helper,) = [task for task in tasks if (task / "comm").read_text() == "podprof\n"]
        share = 100 * int((helper / "schedstat").read_text().split()[0]) / 1e9 / seconds
    assert any(async_chains(Profile(path)) for path in tmp_path.rglob("*.pb.gz"))
    figure(f"Node, {count} async tasks, wall window open: {share:.2f}% of a core")
    assert share <= 1.5
