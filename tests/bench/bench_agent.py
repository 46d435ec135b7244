"""The native agent's costs, each beside a peer in the same run or counted in instructions."""

import json
import os
import subprocess
import time
from pathlib import Path

import pytest

from support import redis
from support.callgrind import count_instructions
from support.google import Google
from support.native import idle, launcher, preload, program, to_files, whole_run
from support.network import no_route_out
from support.pprof import Profile
from support.profiling import ALL_TYPES
from support.sidecar import Sidecar
from support.tools import threads_cpu_seconds, tool

JEMALLOC, JEMALLOC_PROFILING = "libjemalloc.so.2", "prof:true,lg_prof_sample:19"
QUIETLY = {"check": True, "capture_output": True, "text": True}


def costs(scene, amount=1, **env):
    return json.loads(subprocess.run([program("costs.c"), scene, str(amount)], env=env, **QUIETLY).stdout)


def sidecar_seconds(sidecar):
    """Its children too: one reads DWARF."""
    reaped = Path(f"/proc/{sidecar.worker}/stat").read_text().rsplit(")")[1].split()[13:15]
    return threads_cpu_seconds(sidecar.process.pid, sidecar.worker) + sum(map(int, reaped)) / os.sysconf("SC_CLK_TCK")


def always(out, kind, seconds):
    return to_files(out, types=[kind], schedule={"kind": "local", "intervalSeconds": seconds, "windowSeconds": seconds})


def test_time_in_the_signal_handler(tmp_path, figure):
    peer_env = {"LD_PRELOAD": "libprofiler.so.0", "CPUPROFILE": str(tmp_path / "peer")}
    with whole_run(tmp_path, types=["cpu"]) as sidecar:
        rounds = [(costs("handler", 150, **preload(sidecar)), costs("handler", 150, **peer_env)) for _ in range(3)]
        sidecar.stop()
    ours, peer = (min(side["handler"] for side in sides) for sides in zip(*rounds))
    cpu = Profile(tmp_path / "cpu.pb.gz")
    assert sum(sample.values[-1] for sample in cpu.samples if len(sample.frames) >= 32) > 0.95 * cpu.total()
    figure(f"signal handler: {ours * 1e6:.2f} us, gperftools {peer * 1e6:.2f} us, ratio {ours / peer:.2f} (0.25)")
    assert ours <= peer / 4


def test_one_heap_sample(tmp_path, figure):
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
    figure(f"heap sample: {ours:.0f} ns, jemalloc prof {peer:.0f} ns, ratio {ours / peer:.2f} (0.25)")
    assert ours <= peer / 4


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
        before = sidecar_seconds(sidecar)
        bare, ours, peer = costs("starts", 500, BOTH=f"MALLOC_CONF={JEMALLOC_PROFILING}", **variants)
        each_exec = (sidecar_seconds(sidecar) - before) / 500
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


def share_in_agent(pid, seconds, folder):
    """The part of the process's CPU time that perf finds in the agent's own code."""
    perf, data = tool("perf"), folder / "perf.data"
    record = ["record", "-q", "-N", "-B", "-e", "cpu-clock", "-F", "4999", "-o", data, "-p", str(pid)]
    subprocess.run([perf, *record, "sleep", str(seconds)], **QUIETLY)
    places = subprocess.run([perf, "script", "-i", data, "-F", "ip,dso"], **QUIETLY).stdout.splitlines()
    return sum("libpodprof" in place for place in places) / len(places)


@pytest.mark.parametrize(
    "window, types, target",
    [(True, ["cpu"], 0.5), (False, ["cpu"], 0.1), (True, ALL_TYPES, 0.5), (False, ALL_TYPES, 0.1)],
    ids=["open-cpu", "shut-cpu", "open-all", "shut-all"],
)
def test_busy_redis(window, types, target, tmp_path, figure):
    """Two runs differ by far more than the target, so the parts are measured and added."""
    with whole_run(tmp_path, types=["cpu"]) as sidecar:
        delivery = costs("handler", 400, **preload(sidecar))["delivery"]
    with (
        no_route_out(),
        Google() as google,
        Sidecar(google.backend(), env=google.environment(), apps=False, types=types) as sidecar,
    ):
        google.api.pace, google.api.duration = 0 if window else None, "10s"  # one CPU window after another, or none
        server = sidecar.launch("shop", *redis.server_command(tmp_path), "--save", "")
        redis.ask(tmp_path, "ping")
        load = subprocess.Popen(redis.load_command(tmp_path, "-l", "-t", "set,get"), stdout=subprocess.DEVNULL)
        sidecar.callback(load.wait)
        sidecar.callback(load.kill)
        time.sleep(22 if window else 2)  # names are read in the first windows
        before = sidecar_seconds(sidecar), threads_cpu_seconds(server.pid)
        in_agent = 100 * share_in_agent(server.pid, 30, tmp_path)
        in_sidecar = 100 * (sidecar_seconds(sidecar) - before[0]) / (threads_cpu_seconds(server.pid) - before[1])
    cpu = [upload.profile for upload in google.api.uploads if upload.kind == "CPU"]  # a killed process leaves a heap
    assert window == any(profile.total("processCommand") for profile in cpu)
    in_kernel = 100 * delivery * (101 if window else 20.2)
    total = in_agent + in_kernel + in_sidecar
    parts = f"agent {in_agent:.3f}, signal delivery {in_kernel:.3f}, sidecar {in_sidecar:.3f}"
    figure(f"busy redis, {len(types)} types, window {'open' if window else 'shut'}: {total:.3f}% ({target}); {parts}")
    assert total <= target


def test_thousand_sleeping_threads(tmp_path, figure):
    with always(tmp_path, "wall", 10) as sidecar:
        app = sidecar.launch("shop", program("known.c"), "sleepers", "100")
        time.sleep(11)
        before = sidecar_seconds(sidecar) + threads_cpu_seconds(app.pid)
        time.sleep(20)
        share = 100 * (sidecar_seconds(sidecar) + threads_cpu_seconds(app.pid) - before) / 20
    wall = Profile(max(tmp_path.glob("shop/*")))
    assert wall.total("in_sleep") == pytest.approx(1000 * wall.duration, rel=0.05)
    figure(f"1,000 sleeping threads, wall window open: {share:.2f}% of a core (1)")
    assert share <= 1
