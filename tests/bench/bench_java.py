"""What the agent adds to a JVM's start, beside Flight Recorder in the same run."""

import statistics

import pytest

from support.java import java
from support.native import preload, whole_run
from support.pprof import Profile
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
