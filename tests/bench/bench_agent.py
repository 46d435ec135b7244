"""The native agent's costs, each beside a peer in the same run or counted in instructions."""

import json
import subprocess
import time

import pytest

from support.callgrind import count_instructions
from support.native import idle, launcher, preload, program, to_files, whole_run
from support.pprof import Profile
from support.tools import threads_cpu_seconds

JEMALLOC, JEMALLOC_PROFILING = "libjemalloc.so.2", "prof:true,lg_prof_sample:19"
QUIETLY = {"check": True, "capture_output": True, "text": True}


def costs(scene, amount=1, **env):
    return json.loads(subprocess.run([program("costs.c"), scene, str(amount)], env=env, **QUIETLY).stdout)


def always(out, kind, seconds):
    return to_files(out, types=[kind], schedule={"kind": "local", "intervalSeconds": seconds, "windowSeconds": seconds})


def test_time_in_the_signal_handler(tmp_path, figure):
    peer_env = {"LD_PRELOAD": "libprofiler.so.0", "CPUPROFILE": str(tmp_path / "peer")}
    with whole_run(tmp_path, types=["cpu"]) as sidecar:
        rounds = [(costs("handler", 150, **preload(sidecar)), costs("handler", 150, **peer_env)) for _ in range(3)]
        sidecar.stop()
    ours, peer = map(min, zip(*rounds))
    cpu = Profile(tmp_path / "cpu.pb.gz")
    assert sum(sample.values[-1] for sample in cpu.samples if len(sample.frames) >= 32) > 0.95 * cpu.total()
    figure(f"signal handler: {ours * 1e6:.2f} us, gperftools {peer * 1e6:.2f} us, ratio {ours / peer:.2f} (0.25)")
    assert ours <= peer / 4


def test_a_loop_of_4_kib_allocations(tmp_path, figure):
    """Both sit on jemalloc. Each figure takes in the 128 unsampled pairs between samples."""
    with whole_run(tmp_path, types=["heap", "alloc"]) as sidecar:
        sides = [
            {"LD_PRELOAD": JEMALLOC},
            {"LD_PRELOAD": preload(sidecar)["LD_PRELOAD"] + ":" + JEMALLOC},
            {"LD_PRELOAD": JEMALLOC, "MALLOC_CONF": JEMALLOC_PROFILING},
        ]
        bare, ours, peer = map(min, zip(*([costs("allocate", **env) for env in sides] for _ in range(4))))
        sidecar.stop()
    assert Profile(tmp_path / "alloc.pb.gz").total() == pytest.approx(4 * 40 * 1000 * 512 * 1024, rel=0.02)
    ours, peer = ours - bare, peer - bare
    figure(f"4 KiB loop, for each 512 KiB: {ours:.0f} ns, jemalloc prof {peer:.0f} ns, ratio {ours / peer:.2f} (0.33)")
    assert ours <= peer / 3


@pytest.mark.parametrize("scene, target", [("tiny_pairs", 16), ("lock_pairs", 8)])
def test_instructions_added(scene, target, tmp_path, figure):
    def count(pairs, env):
        return count_instructions([program("costs.c"), scene, str(pairs)], env, tmp_path)

    with idle(tmp_path) as sidecar:
        bare, ours = ((count(400_000, env) - count(200_000, env)) / 200_000 for env in ({}, preload(sidecar)))
    figure(f"{scene}: {ours - bare:.1f} instructions added ({target})")
    assert 0 < ours - bare <= target


def test_process_start(tmp_path, figure):
    with idle(tmp_path) as sidecar:
        libraries = ["", preload(sidecar)["LD_PRELOAD"], JEMALLOC]
        variants = {f"VARIANT_{index}": f"LD_PRELOAD={library}" for index, library in enumerate(libraries)}
        before = sidecar.cpu_seconds()
        bare, ours, peer = costs("starts", 500, BOTH=f"MALLOC_CONF={JEMALLOC_PROFILING}", **variants)
        each_exec = (sidecar.cpu_seconds() - before) / 500
        sizes = [costs("footprint", LD_PRELOAD=library, MALLOC_CONF=JEMALLOC_PROFILING) for library in libraries]
    ours, peer, our_size, peer_size = ours - bare, peer - bare, sizes[1] - sizes[0], sizes[2] - sizes[0]
    figure(f"process start: +{ours * 1e6:.0f} us, jemalloc prof +{peer * 1e6:.0f} us, ratio {ours / peer:.2f} (0.33)")
    figure(f"process memory: +{our_size} kB, jemalloc prof +{peer_size} kB, ratio {our_size / peer_size:.2f} (0.5)")
    figure(f"sidecar for each exec: {each_exec * 1e6:.0f} us")
    assert ours <= peer / 3
    assert our_size <= peer_size / 2


def test_following_exec(tmp_path, figure):
    """By the clock, so that a helper's start counts as far as it holds the program up."""
    dynamic, static = ([program("costs.c", "glibc", *flags), "nothing"] for flags in ([], ["-static"]))

    def least(command, env):
        timed = subprocess.run([program("costs.c"), "spawns", "300", *command], env=env, **QUIETLY)
        return float(timed.stdout) * 1e6

    with idle(tmp_path) as sidecar:
        for name, command in (("dynamic", dynamic), ("static", static)):
            plain, followed = least(command, {}), least(command, preload(sidecar))
            figure(f"a profiled program starts a {name} one: +{followed - plain:.0f} us, over {plain:.0f} us")
        figure(f"the launcher in front: +{least([launcher(sidecar), *dynamic], {}) - least(dynamic, {}):.0f} us")


def test_thousand_sleeping_threads(tmp_path, figure):
    with always(tmp_path, "wall", 10) as sidecar:
        app = sidecar.launch("shop", program("known.c"), "sleepers", "100")
        time.sleep(11)
        before = sidecar.cpu_seconds() + threads_cpu_seconds(app.pid)
        time.sleep(20)
        share = 100 * (sidecar.cpu_seconds() + threads_cpu_seconds(app.pid) - before) / 20
    wall = Profile(max(tmp_path.glob("shop/*")))
    assert wall.total("in_sleep") == pytest.approx(1000 * wall.duration, rel=0.05)
    figure(f"1,000 sleeping threads, wall window open: {share:.2f}% of a core (1)")
    assert share <= 1
