"""What the sidecar makes of the processes that call it: their runtime, those with no segment, and when it is idle."""

import errno
import json
import os
import subprocess
from pathlib import Path

import pytest

from support.native import preload, program, to_files
from support.node import node_program
from support.profiling import profile
from support.sidecar import MORTAL, POD, SIDECAR, Sidecar, ticker
from support.tools import tool

BUSY_NODE = "process.stdin.on('end', process.exit).resume(); setInterval(() => { for (let i = 0; i < 3e7; i++); }, 9)"


def shop(sidecar):
    return sidecar.status()["containers"][0]


@pytest.mark.parametrize(
    "hands_over, runtime",
    [("os.execv(app[0], app)", "nodejs"), ("subprocess.run(app)", "nodejs"), ("os.execv(app[0], app)", "native")],
)
def test_the_app_names_the_runtime_and_not_the_script_that_started_it(tmp_path, hands_over, runtime):
    app = [node_program("24"), "-e", BUSY_NODE] if runtime == "nodejs" else [ticker(), "1", "50"]
    script = f"import os, subprocess, sys; app = sys.argv[1:]; os.read(0, 1); {hands_over}"
    often = {"kind": "local", "intervalSeconds": 1, "windowSeconds": 1}
    with to_files(tmp_path, ["cpu"], schedule=often) as sidecar:
        command = [tool("python3"), "-c", script, *app]
        with subprocess.Popen(command, env=preload(sidecar), stdin=subprocess.PIPE, bufsize=0) as entry:
            try:
                sidecar.wait(lambda: shop(sidecar)["runtime"] == "python", "the script")
                entry.stdin.write(b"\n")
                sidecar.wait(lambda: shop(sidecar)["runtime"] == runtime, "the app", timeout=40)
            finally:
                entry.kill()


@pytest.mark.parametrize(
    "code, words",
    [
        (errno.EFBIG, "(ulimit -f)"),
        (errno.ENOMEM, "(ulimit -v)"),
        (errno.EMFILE, "(ulimit -n)"),
        (errno.ENFILE, "fs.file-max"),
        (errno.EPERM, "allow memfd_create"),
        (errno.ENOSYS, "allow memfd_create"),
    ],
    ids=errno.errorcode.get,
)
def test_a_process_with_no_segment_is_given_its_cause_and_cure(tmp_path, code, words):
    with to_files(tmp_path, ["cpu"]) as sidecar:
        subprocess.run([program("no_segment.c"), sidecar.volume / "containers/shop", str(code)], check=True)
        (problem,) = sidecar.wait(lambda: shop(sidecar)["problems"], "the problem")
    assert problem.startswith("cramped is not profiled, because") and words in problem


def test_a_process_with_a_descriptor_for_its_segment_alone_is_told_why_it_has_no_names():
    script = 'ulimit -n 5; exec "$0" works'
    run = profile("sh", "-c", script, program("mortal.c"), types="cpu")
    assert "mortal could not pass its files on; raise its limit on open files" in run.stderr


def segments_held_by(pid):
    return [fd for fd in Path(f"/proc/{pid}/fd").iterdir() if "memfd:podprof" in os.path.realpath(fd)]


def epoch_of(volume, container="shop"):
    return int.from_bytes((volume / "containers" / container / "control").read_bytes()[:4], "little")


def test_a_sidecar_with_bad_settings_switches_the_agents_off_and_keeps_nothing_of_theirs():
    with Sidecar({"kind": "nonsense"}, apps=False) as sidecar:
        assert epoch_of(sidecar.volume) == 0
        with (sidecar.volume / "containers/shop/control").open("r+b") as control:
            control.write(b"\1")  # as for processes that started before the worker did
        for _ in range(60):
            assert sidecar.launch("shop", "true").wait() == 0
        sidecar.wait(lambda: not segments_held_by(sidecar.process.pid), "the segments to go", timeout=20)


def test_a_worker_that_can_work_switches_on_what_an_idle_one_switched_off(tmp_path):
    with to_files(tmp_path, ["cpu"]) as sidecar:
        queue = sidecar.volume / "queue"
        queue.rename(sidecar.volume / "aside")
        queue.touch()
        sidecar.kill_worker()
        assert sidecar.status()["causes"] == ["bad-settings"] and epoch_of(sidecar.volume) == 0
        queue.unlink()
        sidecar.kill_worker()
        sidecar.launch("shop", ticker())
        sidecar.wait(lambda: shop(sidecar)["types"] == ["cpu"], "the app")


def test_a_volume_that_is_only_half_prepared_leaves_no_agent_on(tmp_path):
    (tmp_path / "containers/shop").mkdir(parents=True)
    (tmp_path / "containers/shop/control").write_bytes(b"\1")  # as the sidecar before this one left it
    (tmp_path / "containers/second").touch()
    containers = [{"name": "shop"}, {"name": "second"}]
    config = {"containers": containers, "backend": {"kind": "files", "folder": "x"}, "volume": str(tmp_path)}
    env = {**POD, "PODPROF_CONFIG": json.dumps(config)}
    with subprocess.Popen([tool(MORTAL[0]), *MORTAL[1:], SIDECAR], env=env, stderr=subprocess.PIPE) as sidecar:
        try:
            assert b"The app runs on" in sidecar.stderr.readline()
            assert epoch_of(tmp_path) == 0
        finally:
            sidecar.terminate()
