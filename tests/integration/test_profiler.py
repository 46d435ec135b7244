"""The sidecar's side of the agents: restarts, the dead, and containers that break the rules."""

import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.java import jdk_home
from support.native import program, to_files, whole_run
from support.node import node_program
from support.pprof import Profile
from support.profiling import profile
from support.sidecar import SIDECAR, ticker
from support.tools import ROOT, tool

WALL = "sample/count wall/nanoseconds"
OFTEN = {"kind": "local", "intervalSeconds": 1, "windowSeconds": 1}


def written(out, service="shop", kind="cpu"):
    return [Profile(path) for path in sorted(out.glob(f"{service}/*_{kind}_*.gz"))]


def await_profile(sidecar, out, is_wanted=lambda cpu: cpu.total("main"), kind="cpu"):
    """Waits for such a profile among those that begin from now on."""
    since = time.time_ns()

    def wanted():
        return [each for each in written(out, kind=kind) if each.time > since and is_wanted(each)]

    return sidecar.wait(wanted, f"a {kind} profile")[0]


def sample_types(*command):
    run = profile(*command)
    return {kind: " ".join(f"{name}/{unit}" for name, unit in run[kind].sample_types) for kind in run.files}


def test_native_profiles_have_the_sample_types_of_googles_go_agent():
    assert sample_types(program("known.c"), "split", 0.05) == {
        "cpu": "samples/count cpu/nanoseconds",
        "wall": WALL,
        "heap": "alloc_objects/count alloc_space/bytes inuse_objects/count inuse_space/bytes",
        "alloc": "alloc_objects/count alloc_space/bytes",
        "contention": "contentions/count delay/nanoseconds",
        "threads": "goroutine/count",
    }


def test_each_runtime_has_the_sample_types_of_googles_agent_for_it():
    python = sample_types(tool("python3"), "-c", "pass")
    assert (python["cpu"], python["wall"]) == ("sample/count CPU/nanoseconds", WALL)
    java = sample_types(jdk_home("debian-17") / "bin" / "java", "-version")
    assert (java["cpu"], java["wall"]) == ("sample/count cpu/nanoseconds", WALL)
    assert java["heap"] == "inuse_objects/count inuse_space/bytes"
    node = sample_types(node_program("24"), "-e", "0")
    assert (node["heap"], node["wall"]) == ("objects/count space/bytes", WALL), "but for Google's microseconds"


def test_heap_outlives_the_worker(tmp_path):
    def age(heap):
        return heap.samples[0].labels["process_age"]

    with to_files(tmp_path, ["heap"], schedule=OFTEN) as sidecar:
        sidecar.launch("shop", program("known.c"), "killed", "100")
        before = await_profile(sidecar, tmp_path, lambda heap: heap.total("leak") == 200 << 20 and age(heap), "heap")
        sidecar.kill_worker()
        after = await_profile(sidecar, tmp_path, lambda heap: heap.samples, "heap")
    assert after.total("leak") == 200 << 20 and age(after) >= age(before)


def test_running_app_finds_a_new_supervisor(tmp_path):
    with to_files(tmp_path, ["cpu"], schedule=OFTEN) as sidecar:
        sidecar.launch("shop", ticker())
        await_profile(sidecar, tmp_path)
        os.killpg(sidecar.process.pid, signal.SIGKILL)
        sidecar.process.wait()
        sidecar.process = subprocess.Popen([SIDECAR], env=sidecar.env, start_new_session=True)
        await_profile(sidecar, tmp_path)


def test_only_a_killed_process_leaves_a_last_heap(tmp_path):
    with to_files(tmp_path, ["heap"], schedule={**OFTEN, "intervalSeconds": 86400}) as sidecar:
        assert sidecar.launch("shop", program("objects.cc")).wait() == 0
        assert sidecar.launch("shop", program("known.c"), "killed", "0").wait() == -signal.SIGKILL
        sidecar.stop()
    assert [heap.total("leak") for heap in written(tmp_path, kind="heap")] == [200 << 20]


def test_what_finds_the_ring_full_is_counted_as_lost(tmp_path):
    with whole_run(tmp_path, types=["alloc"]) as sidecar:
        app = sidecar.launch("shop", "sh", "-c", f"kill -STOP $$; exec {program('known.c')} floods")
        os.waitpid(app.pid, os.WUNTRACED)
        os.kill(sidecar.worker, signal.SIGSTOP)
        os.kill(app.pid, signal.SIGCONT)
        assert app.wait() == 0
        os.kill(sidecar.worker, signal.SIGCONT)
        sidecar.stop()
    alloc = Profile(tmp_path / "alloc.pb.gz")
    assert alloc.share("[lost]") > 50
    assert alloc.total() == pytest.approx(50_000 * (32 << 20), rel=0.01)


def unruly_program():
    protocol = [str(ROOT / "agent" / "core" / name) for name in ("enroll.c", "writer.c")]
    return program("unruly.c", "glibc", *protocol, name="unruly")


def test_wall_time_counts_once_when_an_unfinished_record_holds_up_the_ring(tmp_path):
    with whole_run(tmp_path, types=["cpu", "wall"]) as sidecar:
        subprocess.run([unruly_program(), "stalls", sidecar.volume / "containers/shop"], check=True, timeout=120)
        sidecar.stop()
    assert Profile(tmp_path / "wall.pb.gz").total() == 10**10


def broken_files(folder):
    whole, chance = Path(program("known.c", "glibc", "-g")).read_bytes(), random.Random(5)
    os.mkfifo(folder / "0")
    (folder / "1").symlink_to("1")
    (folder / "2").symlink_to("/dev/zero")
    for name in range(3, 40):
        data = bytearray(whole[: chance.randrange(len(whole))] if name < 10 else whole)
        for _ in range(30):
            data[chance.choice([chance.randrange(64), -chance.randrange(3000), chance.randrange(len(data))])] ^= 0xFF
        (folder / str(name)).write_bytes(data)


@pytest.mark.parametrize(
    "scene, cause",
    [
        ("garbage", "no usable shared memory"),
        ("shrinks", "no usable shared memory"),
        ("scribbles", "[over budget]"),
        ("names_broken_files", "FOLDER/"),
        ("multiplies", "profiled processes at once"),
    ],
)
def test_unruly_container_neither_crashes_the_worker_nor_starves_its_neighbour(scene, cause, tmp_path):
    broken_files(tmp_path)
    cause = cause.replace("FOLDER", str(tmp_path))
    types = ["cpu", "wall", "heap"] if scene == "scribbles" else ["cpu"]
    with to_files(tmp_path, types, services=["shop", "unruly"], schedule=OFTEN) as sidecar:
        sidecar.launch("shop", ticker())
        command = [unruly_program(), scene, sidecar.volume / "containers/unruly"]
        with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE) as unruly:
            sidecar.wait(lambda: cause in str(sidecar.status()["containers"][1]["problems"]), cause)
            await_profile(sidecar, tmp_path)
        assert unruly.returncode == 0
        await_profile(sidecar, tmp_path)
        status = sidecar.status()
        peak = Path(f"/proc/{sidecar.worker}/status").read_text().split("VmHWM:")[1].split()[0]
    assert status["workerRestarts"] == 0 and status["containers"][0]["processes"] == 1
    assert int(peak) < 48 * 1024
