"""What profiling Python costs: beside py-spy in the same run, and counted in instructions."""

import os
import statistics
import subprocess
import time

import pytest

from support.callgrind import count_instructions
from support.native import preload, to_files
from support.pprof import Profile
from support.python import ALL, FOLDER, USUAL, environment, interpreter
from support.tools import threads_cpu_seconds, tool

COST = FOLDER / "cost.py"
QUIETLY = {"check": True, "capture_output": True, "text": True}
WINDOW = 10
# Instructions that the hooks may add to an object. A free-threaded build needs a hook on free too, and cannot share
# one countdown among its threads.
MOST_ADDED = dict.fromkeys(ALL, 20) | {"3.13t": 46, "3.14t": 54}


def py_spy_for_each_sample(version, folder):
    """A long run less a short one, which leaves its start-up out."""

    def record(pid, seconds):
        options = ["--pid", str(pid), "--rate", "100", "--duration", str(seconds), "-f", "raw", "-o", folder / "spy"]
        spy = subprocess.Popen([tool("py-spy", "py-spy"), "record", *options], stdout=subprocess.DEVNULL)
        usage = os.wait4(spy.pid, 0)[2]
        stacks = (folder / "spy").read_text().splitlines()
        assert {stack.count(";") + 1 for stack in stacks} == {32}
        return usage.ru_utime + usage.ru_stime, sum(int(stack.split()[-1]) for stack in stacks)

    command = [interpreter(version), COST, "spin"]
    with subprocess.Popen(command, env=environment(version), stdout=subprocess.PIPE) as app:
        try:
            app.stdout.readline()
            (short, few), (long, many) = record(app.pid, 1), record(app.pid, 5)
        finally:
            app.kill()
    return (long - short) / (many - few)


@pytest.mark.parametrize("version", USUAL)
def test_cpu_for_each_sample(version, tmp_path, figure):
    schedule = {"kind": "local", "intervalSeconds": WINDOW, "windowSeconds": WINDOW}
    with to_files(tmp_path, types=["cpu"], schedule=schedule) as sidecar:

        def await_windows(count):
            sidecar.wait(lambda: len(list(tmp_path.glob("shop/*.gz"))) >= count, "a window", timeout=120)
            time.sleep(0.5)
            return threads_cpu_seconds(sidecar.process.pid, sidecar.worker)

        variables = environment(version, **preload(sidecar))
        command = [interpreter(version), COST, "time_samples"]
        with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE) as app:
            try:
                before = await_windows(1)  # the first reads symbols
                in_sidecar = await_windows(2) - before
                app.terminate()
                rounds = [map(float, line.split()) for line in app.stdout.readlines()[1:]]
            finally:
                app.kill()
    cpu = Profile(sorted(tmp_path.glob("shop/*.gz"))[1])
    assert sum(sample.values[-1] for sample in cpu.samples if len(sample.frames) >= 32) > 0.95 * cpu.total()
    in_sidecar /= cpu.total(column=0)
    pause, tick = map(statistics.mean, zip(*rounds))
    in_app = pause - tick
    ours, peer = in_app + in_sidecar, py_spy_for_each_sample(version, tmp_path)
    parts = f"{in_app * 1e6:.1f} in the app, on top of a tick's {tick * 1e6:.1f}; {in_sidecar * 1e6:.1f} in the sidecar"
    figure(f"Python {version} sample: {parts}; py-spy {peer * 1e6:.0f} us; ratio {ours / peer:.3f} (0.1)")
    assert in_app > 0 and ours <= peer / 10


@pytest.mark.parametrize("version", ALL)
def test_instructions_added_to_a_small_object(version, tmp_path, figure):
    def count(objects, variables):
        command = [interpreter(version), "-S", COST, "allocate", str(objects)]
        env = environment(version, PYTHONHASHSEED="0", **variables)
        return count_instructions(command, env, tmp_path, "--toggle-collect=spinner_make_and_free*")

    with to_files(tmp_path, schedule={"kind": "local", "intervalSeconds": 86400, "windowSeconds": 1}) as sidecar:
        bare, ours = (count(300_000, each) / 300_000 for each in ({}, preload(sidecar)))
    added, most = ours - bare, MOST_ADDED[version]
    figure(f"Python {version}: {added:.1f} instructions added to {bare:.0f} for making and freeing an object ({most})")
    assert 0 < added <= most
