"""Go's own profiles through a pprof port, and a real server profiled both ways."""

import subprocess

from support.go import App, Session, build_go, free_port
from support.pprof import Profile, go_pprof
from support.profiling import read_profiles
from support.tools import BIN, wait_for

MIB = 1 << 20


def test_each_fault_shows_in_its_profile(tmp_path):
    port = free_port()
    command = [
        BIN / "podprof",
        "run",
        "--out",
        tmp_path,
        "--pprof-port",
        port,
        "--",
        build_go("server.go"),
        port,
        "once",
    ]
    subprocess.run([str(word) for word in command], check=True, timeout=300)
    profiles = {kind: Profile(content) for kind, content in read_profiles(tmp_path).items()}
    assert {kind: [name for name, _ in profile.sample_types] for kind, profile in profiles.items()} == {
        "cpu": ["samples", "cpu"],
        "heap": ["alloc_objects", "alloc_space", "inuse_objects", "inuse_space"],
        "alloc": ["alloc_objects", "alloc_space"],
        "contention": ["contentions", "delay"],
        "threads": ["goroutine"],
    }
    assert profiles["cpu"].total("main.burn")
    assert profiles["threads"].total("main.leakedGoroutine") >= 3
    assert profiles["heap"].total("main.growCache") >= 2 * MIB
    assert profiles["heap"].total("main.makeGarbage") < profiles["alloc"].total("main.makeGarbage") / 2
    assert profiles["heap"].total(column=1) == 0
    assert profiles["alloc"].total("main.makeGarbage") > 3 * profiles["alloc"].total("main.growCache")
    assert profiles["contention"].share("main.holdHotMutex") > 50
    assert "main.makeGarbage" in go_pprof("-top", tmp_path / "alloc.pb.gz")


def test_windows_hold_only_their_own_change_and_outlast_a_restart(tmp_path):
    def alloc_profiles():
        return [Profile(path) for path in sorted(tmp_path.rglob("*.pb.gz"))]

    def await_new_garbage():
        seen = len(alloc_profiles())
        wait_for(lambda: any(p.total("main.makeGarbage") for p in alloc_profiles()[seen + 1 :]), "a window of garbage")

    port = free_port()
    schedule = ["--schedule", "local", "--interval", 1, "--window", 0.5]
    with Session(tmp_path, "--pprof-port", port, "--types", "alloc,contention", *schedule) as session:
        for _ in range(2):
            with App(build_go("server.go"), port):
                await_new_garbage()
                wait_for(lambda: "SetMutexProfileFraction" in session.problems(), "status to say so")
    for profile in alloc_profiles():
        assert profile.total("main.allocateAtStart") == 0
        assert all(value >= 0 for sample in profile.samples for value in sample.values)
