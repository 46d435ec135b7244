"""What the launcher costs: for Go, beside Go's own CPU profiler, with two busy threads among twenty."""

import statistics
import time

import pytest

from support.go import App, Session, build_go, cpu_seconds, thread_states
from support.go_servers import own_mebibytes
from support.native import idle, launcher, program, to_files, whole_run
from support.tools import wait_for

WORK = ["split", 3600, 15]
CPU_SECONDS = 16


def used_over(app, seconds, *others):
    """The CPU time of the app, then of each other process, while the app works for that long."""
    pids = [app.pid, *others]
    before = [cpu_seconds(pid) for pid in pids]
    wait_for(lambda: cpu_seconds(app.pid) > before[0] + seconds, "the app's work", timeout=600, interval=0.5)
    return [cpu_seconds(pid) - start for pid, start in zip(pids, before)]


def test_launcher_in_a_window(tmp_path, figure):
    with Session(tmp_path, "--types", "cpu") as session:
        with session.launch(build_go("split.go"), *WORK) as app:
            used_over(app.ready(), 0.5)
            threads, helper = len(thread_states(app.pid)), app.helper
            of_app, of_helper = used_over(app, CPU_SECONDS, helper)
            with open(f"/proc/{helper}/status") as status:
                memory = next(line.split()[1] for line in status if line.startswith("RssAnon"))
        cpu = session.finish()
    rate = cpu.total(column=0) / (cpu.total() / 1e9)
    figure(
        f"Go launcher, window open, {threads} threads: {100 * of_helper / of_app:.2f}% of the app's CPU time; "
        f"{rate:.0f} samples a CPU second, {1e6 * of_helper / of_app / rate:.0f} us each; helper {memory} KiB anonymous"
    )
    assert threads >= 20 and rate > 45
    assert of_helper / of_app <= 0.01


def test_static_program_in_a_window(tmp_path, figure):
    busy = program("known.c", "musl", "-static"), "split", 3600
    with whole_run(tmp_path, types=["cpu"]) as sidecar, App(launcher(sidecar), *busy) as app:
        used_over(app, 0.5)
        of_app, of_helper = used_over(app, CPU_SECONDS, app.helper)
    figure(f"static C, window open: the helper takes {100 * of_helper / of_app:.2f}% of the app's CPU time")
    assert of_helper / of_app <= 0.01


def test_launcher_outside_a_window(tmp_path, figure):
    with idle(tmp_path) as sidecar, App(launcher(sidecar), build_go("split.go"), *WORK) as app:
        used_over(app.ready(), 0.5)
        of_app, of_helper = used_over(app, CPU_SECONDS / 2, app.helper)
    figure(f"Go launcher, no window: {100 * of_helper / of_app:.4f}% of the app's CPU time")
    assert of_helper / of_app <= 0.0002


@pytest.mark.parametrize("scene", ["crowd", "peak"])
def test_launcher_with_100000_goroutines(scene, tmp_path, figure):
    """They all wait, or have all ended. The app is idle, so the cost is a share of a core."""
    back_to_back = {"kind": "local", "intervalSeconds": 10, "windowSeconds": 10}
    command = build_go("answers.go"), scene, 100_000
    with to_files(tmp_path, schedule=back_to_back) as sidecar, App(launcher(sidecar), *command) as app:
        helper = app.ready().helper
        before = cpu_seconds(helper)
        time.sleep(30)
        share, memory = (cpu_seconds(helper) - before) / 30, own_mebibytes(helper)
    figure(f"Go, 100,000 goroutines ({scene}), every window open: {100 * share:.2f}% of a core, {memory:.1f} MiB")
    assert share <= 0.02 and memory < 8


def test_pauses_beside_gos_own_profiler(tmp_path, figure):
    """Go's profiler runs inside the app's threads, so both are measured by the time that those threads lose."""
    program = build_go("pauses.go")

    def lost(start, **options):
        with start(program, **options) as app:
            return float(app.stdout.read())

    runs = {"none": [], "launcher": [], "own": []}
    with Session(tmp_path, "--types", "cpu") as session:
        for _ in range(5):
            runs["none"].append(lost(App))
            runs["launcher"].append(lost(session.launch))
            runs["own"].append(lost(App, env={"OWN_PROFILER": "1"}))
    share = {name: statistics.median(found) for name, found in runs.items()}
    ours, own = (share[name] - share["none"] for name in ("launcher", "own"))
    figure(
        f"Go, share of a busy thread's time lost to pauses: launcher at 50 Hz {ours:.2f}%, "
        f"Go's own profiler at 100 Hz {own:.2f}% (over {share['none']:.2f}% with neither)"
    )
    assert ours <= 1
