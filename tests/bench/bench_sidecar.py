"""What the sidecar costs: memory and CPU with three containers, and its behaviour at its memory limit."""

import contextlib
import platform
import random
import re
import subprocess
import time
from pathlib import Path

import pytest

from support import workloads
from support.cluster import is_ready, restarts, running_cluster
from support.google import TYPES, Google
from support.network import no_route_out
from support.release import Release
from support.sidecar import Sidecar, ticker
from support.tools import PROGRAMS, threads_cpu_seconds, tool

MIB = 1 << 20
SERVICES = ("cache", "shop", "mail")


@pytest.fixture
def google():
    with no_route_out(), Google() as started:
        started.api.wanted_types = TYPES
        yield started


def start(google, **settings):
    """The dearest set-up: a token, HTTP/2, and the system's roots."""
    return Sidecar(google.backend(), SERVICES, google.environment(), apps=False, types=[], **settings)


def launch_three(sidecar):
    sidecar.launch("cache", tool("redis-server"), "--save", "", "--logfile", "/dev/null", "--hz", "100")
    sidecar.launch("shop", ticker(), "4")
    sidecar.launch("mail", ticker())


def memory(sidecar, file, field):
    """MiB, of the supervisor and the worker together."""
    texts = [Path(f"/proc/{pid}/{file}").read_text() for pid in (sidecar.process.pid, sidecar.worker)]
    return sum(int(re.search(rf"^{field}:\s+(\d+) kB", text, re.M)[1]) for text in texts) / 1024


def anonymous(sidecar):
    return memory(sidecar, "smaps_rollup", "Pss_Anon")


def descriptors(sidecar):
    """Less one for each library, which the worker opens when a sample first falls in it."""
    time.sleep(0.5)  # for the last `status` to be closed
    targets = [path.readlink() for path in Path(f"/proc/{sidecar.worker}/fd").iterdir()]
    return len(targets) - len({target for target in targets if ".so" in target.suffixes})


def cpu_seconds(sidecar):
    return threads_cpu_seconds(sidecar.process.pid, sidecar.worker)


def await_uploads(google, sidecar, count):
    sidecar.wait(lambda: len(google.api.uploads) >= count, f"{count} uploads", timeout=300)


def settle(google, sidecar):
    pace, google.api.pace = google.api.pace, None
    time.sleep(1)
    sidecar.wait(lambda: not (now := sidecar.status())["windows"]["open"] and not now["uploads"]["queued"], "quiet")
    return pace


def test_idle_and_peak(google, figure):
    google.api.duration = "10s"
    with start(google, retrySeconds=60) as sidecar:
        launch_three(sidecar)
        sidecar.wait(lambda: len(google.api.polls) >= 3, "three polls")
        cpu = cpu_seconds(sidecar)
        offered = len(google.api.polls[-1].json["profileType"])
        await_uploads(google, sidecar, 3 * offered)
        settle(google, sidecar)
        working = cpu_seconds(sidecar) - cpu
        began, cpu = time.monotonic(), cpu_seconds(sidecar)
        time.sleep(60)
        share = 100 * (cpu_seconds(sidecar) - cpu) / (time.monotonic() - began)
        idle, peak = anonymous(sidecar), memory(sidecar, "status", "VmHWM")
    figure(f"sidecar, 3 containers, idle: {idle:.2f} MiB anonymous, {share:.4f}% of a core")
    figure(f"sidecar, 3 containers, one of each type: {1000 * working:.0f} ms of CPU; peak {peak:.1f} MiB resident")
    assert idle < 4 and share < 0.05 and peak < 24


def test_memory_is_flat_over_a_thousand_windows(google, figure):
    google.api.pace, google.api.duration = 0.001, "0.050s"
    with start(google) as sidecar:
        launch_three(sidecar)
        readings = []
        for count in 300, 1300:
            await_uploads(google, sidecar, count)
            pace = settle(google, sidecar)
            readings.append((anonymous(sidecar), descriptors(sidecar)))
            google.api.pace = pace
        assert sidecar.status()["workerRestarts"] == 0
    (before, files_before), (after, files_after) = readings
    figure(f"sidecar over 1,000 windows: {before:.2f} to {after:.2f} MiB, {files_before} to {files_after} descriptors")
    assert after - before < 0.25 and files_after <= files_before


def test_ten_times_the_processes_cost_at_most_ten_times_the_cpu(google, figure):
    google.api.duration = "1s"
    costs = []
    for processes in 4, 40:
        with start(google) as sidecar:
            for service in SERVICES:
                sidecar.launch(service, ticker(), str(processes), "1")
            sidecar.wait(lambda n=processes: all(c["processes"] == n for c in sidecar.status()["containers"]), "all")
            await_uploads(google, sidecar, len(google.api.uploads) + 15)
            uploads, cpu = len(google.api.uploads), cpu_seconds(sidecar)
            await_uploads(google, sidecar, uploads + 45)
            costs.append(1000 * (cpu_seconds(sidecar) - cpu) / (len(google.api.uploads) - uploads))
    figure(f"sidecar CPU for a profile: {costs[0]:.2f} ms with 4 processes, {costs[1]:.2f} ms with 40")
    assert costs[1] <= 10 * costs[0]


def build_maze(folder, rooms=100_000):
    """A program whose symbol table alone is larger than the sidecar's limit."""
    if platform.machine() != "x86_64":
        pytest.skip("the generated functions are x86-64 assembly")
    names = [f"room_{random.getrandbits(640):0160x}" + "_" * 600 for _ in range(rooms)]
    body = "push %rax; .cfi_def_cfa_offset 16; call step; pop %rax; .cfi_def_cfa_offset 8; ret"
    with open(folder / "rooms.s", "w") as out:
        out.writelines(
            f".type {n},@function; {n}: .cfi_startproc; {body}; .cfi_endproc; .size {n},.-{n}\n" for n in names
        )
        out.write(f".data; .globl rooms, room_count; room_count: .quad {rooms}; rooms:\n")
        out.writelines(f".quad {name}\n" for name in names)
        out.write('.section .note.GNU-stack,"",@progbits\n')
    sources = PROGRAMS / "delivery" / "maze.c", folder / "rooms.s"
    subprocess.run(["cc", "-O2", "-no-pie", "-o", folder / "maze", *sources], check=True)
    return folder / "maze"


def test_a_huge_binary_and_a_full_queue_cause_no_oom_event(tmp_path, figure):
    maze = build_maze(tmp_path)
    with running_cluster() as cluster:
        release = Release(cluster)
        release.load_image()
        nowhere = {"backend": "pyroscope", "pyroscope": {"endpoint": "http://127.0.0.1:1"}}  # the pod's own loopback
        release.install(nowhere, {"schedule": {"intervalSeconds": 5, "windowSeconds": 5}})
        image, namespace = cluster.image("maze:1.0.0", f"{maze}:/bin/maze"), cluster.create_namespace("maze")
        small = {"requests": {"cpu": "100m"}}  # in a BestEffort pod the sidecar has no limit
        containers = [workloads.container(name, image, "maze", resources=small) for name in SERVICES]
        cluster.apply(namespace, workloads.deployment("maze", *containers, annotations=workloads.ENABLED))
        (pod,) = cluster.rolled_out(namespace, "maze")
        resources = pod["spec"]["initContainers"][0]["resources"]
        assert resources == {"requests": {"cpu": "10m", "memory": "16Mi"}, "limits": {"memory": "64Mi"}}

        def overflowing():
            with contextlib.suppress(AssertionError):  # on a busy node the worker gets little of a core
                status = release.status(pod)
                return status["uploads"]["droppedBecause"]["full"] > 20 and status

        status = cluster.wait(overflowing, "the queue to overflow", namespace, timeout=600)
        (pod,) = cluster.pods(namespace, "maze")
        cgroup = Path(f"/proc/{cluster.processes(pod, 'podprof')[0]}/root/sys/fs/cgroup/memory")
        kills = int(re.search(r"^oom_kill (\d+)", (cgroup / "memory.oom_control").read_text(), re.M)[1])
        usage = dict(line.split() for line in (cgroup / "memory.stat").read_text().splitlines())
        pinned = (int(usage["rss"]) + int(usage["shmem"])) / MIB  # the binary's pages fill the rest, and can be let go
    queued = status["uploads"]["queuedBytes"] / MIB
    figure(
        f"sidecar under 64Mi, a {maze.stat().st_size / MIB:.0f} MiB binary in 3 containers, {queued:.1f} MiB queued: "
        f"{kills} OOM kills, {status['workerRestarts']} worker restarts, {pinned:.1f} MiB not reclaimable"
    )
    assert (kills, status["workerRestarts"], restarts(pod)) == (0, 0, 0) and is_ready(pod) and queued > 6
