"""Go's own profiles through a pprof port, and a real server profiled both ways."""

import base64
import contextlib
import http.client
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.go import App, Session, build_go, cpu_seconds, free_port
from support.pprof import Profile, go_pprof
from support.profiling import read_profiles
from support.tools import BIN, tool, wait_for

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


def ask_etcd(connection, action, **fields):
    encoded = {name: base64.b64encode(text.encode()).decode() for name, text in fields.items()}
    connection.request("POST", f"/v3/kv/{action}", json.dumps(encoded))
    reply = connection.getresponse()
    body = reply.read()
    assert reply.status == 200, body
    return body


def load_etcd(port, keep_going):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        while keep_going():
            ask_etcd(connection, "put", key="key0", value="fresh")
            assert ask_etcd(connection, "range", key="key", range_end="kez").endswith(b'"count":"300"}')


@pytest.mark.matrix
def test_etcd_under_load_looks_alike_both_ways(tmp_path):
    port, peer = free_port(), f"http://127.0.0.1:{free_port()}"
    client = f"http://127.0.0.1:{port}"
    options = [f"--data-dir={tmp_path}/data", "--enable-pprof", "--logger=zap", f"--log-outputs={tmp_path}/log"]
    options += [f"--listen-client-urls={client}", f"--advertise-client-urls={client}", f"--listen-peer-urls={peer}"]
    options += [f"--initial-advertise-peer-urls={peer}", f"--initial-cluster=default={peer}"]

    def fill():
        with contextlib.suppress(OSError), contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as to:
            return [ask_etcd(to, "put", key=f"key{number}", value="x" * 100) for number in range(300)]

    with Session(tmp_path / "launcher") as launcher, launcher.launch(tool("etcd"), *options, env={}) as etcd:
        wait_for(fill, "etcd")
        with Session(tmp_path / "port", "--pprof-port", port, "--types", "cpu") as through_port:
            until = cpu_seconds(etcd.pid) + 12
            with ThreadPoolExecutor() as pool:
                for load in [pool.submit(load_etcd, port, lambda: cpu_seconds(etcd.pid) < until) for _ in range(3)]:
                    load.result()
            theirs = through_port.finish()
        ours = launcher.finish()

    hottest = [dict(profile.leaves().most_common(10)) for profile in (ours, theirs)]
    shares = {name: [100 * p.leaves()[name] / p.total() for p in (ours, theirs)] for name in hottest[0] | hottest[1]}
    print("\n".join(f"{launched:5.1f} {own:5.1f} {name}" for name, (launched, own) in shares.items()))
    assert len(hottest[0].keys() & dict(theirs.leaves().most_common(20))) >= 6
    assert all(abs(launched - own) < 6 for launched, own in shares.values())
    assert ours.share("[truncated]") < 5, ours
    print(len(hottest[0].keys() & hottest[1]), "of the ten hottest are the same")
