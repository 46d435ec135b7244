"""`podprof capture` and its annotation, with the real sidecar. A script stands in for kubectl and the kubelet."""

import contextlib
import json
import subprocess

import pytest

from support.collector import Collector
from support.google import Google
from support.network import no_route_out
from support.pprof import Profile
from support.pyroscope import Pyroscope
from support.sidecar import SIDECAR, Sidecar, ticker
from support.tools import BIN

NEVER = {"kind": "local", "intervalSeconds": 86400, "windowSeconds": 0.5}
RUNNING = {"metadata": {"labels": {"podprof.dev/injected": "true"}}, "status": {"phase": "Running"}}


def files(folder):
    return {"kind": "files", "folder": str(folder / "sent")}


def busy_pod(backend, services=("shop",), **settings):
    """Busy enough for a short window to have samples."""
    sidecar = Sidecar(backend, services, apps=False, **settings)
    for name in services:
        sidecar.launch(name, ticker(), "1", "40")
    return sidecar


def kubectl_for(sidecar):
    return f"""
    annotate) printf '%s="%s"\\n' "${{7%%=*}}" "${{7#*=}}" >{sidecar.annotations} ;;
    exec) shift 8; exec {SIDECAR} --volume {sidecar.volume} "$@" ;;"""


def capture(folder, cases, *options, pod=RUNNING):
    """`cases` are those of a shell's `case` on kubectl's verb."""
    (folder / "kubectl").write_text(f"#!/bin/sh\ncase $1 in get) echo '{json.dumps(pod)}' ;; {cases} esac\n")
    (folder / "kubectl").chmod(0o755)
    command = [BIN / "podprof", "capture", "-n", "retail", "pod/shop-1", *options]
    return subprocess.run(command, env={"PATH": str(folder)}, capture_output=True, text=True, timeout=120)


def ask(sidecar, value, state):
    sidecar.annotations.write_text(f"podprof.dev/capture={json.dumps(value)}\n")

    def report():
        found = sidecar.status()["capture"]
        return found["state"] == state and value.startswith(found["request"]) and found

    return sidecar.wait(report, f"the capture to be {state}")


@pytest.mark.parametrize("kind", ["collector", "google", "pyroscope"])
def test_a_capture_reaches_each_back_end_with_no_turn_and_no_round(tmp_path, kind):
    with contextlib.ExitStack() as stack:
        if kind == "google":
            stack.enter_context(no_route_out())
            google = stack.enter_context(Google())
            google.api.pace = None
            sidecar = stack.enter_context(busy_pod(google.backend(), env=google.environment()))
        else:
            server = stack.enter_context(Collector(tmp_path) if kind == "collector" else Pyroscope())
            sidecar = stack.enter_context(busy_pod({"kind": kind, "endpoint": server.url}, schedule=NEVER))
        done = capture(tmp_path, kubectl_for(sidecar), "--seconds", "1")
        assert done.returncode == 0 and f"The back end ({kind}) has them." in done.stdout, done.stderr
        if kind == "collector":
            (record,) = server.profiles()
            assert (record["labels"]["pod"], record["labels"]["capture"]) == ("shop-7d9f-abcde", "true")
        else:
            (sent,) = google.api.uploads if kind == "google" else server.series
            assert sent.profile.total("tick") and 1 <= sent.profile.duration / 1e9 < 10


def test_out_saves_each_containers_profiles_while_the_back_end_is_down(tmp_path):
    with Pyroscope() as server:
        backend = {"kind": "pyroscope", "endpoint": server.url}
        server.meddle = lambda request: "reset"
        with busy_pod(backend, ["shop", "mail"], types=["cpu", "heap", "wall"], schedule=NEVER) as sidecar:
            out = tmp_path / "an incident"
            done = capture(tmp_path, kubectl_for(sidecar), "--types", "cpu, HEAP", "--seconds=1", "--out", out)
    assert done.returncode == 0 and "still in the pod's queue" in done.stderr, done.stderr
    saved = {str(path.relative_to(out)): Profile(path.read_bytes()) for path in out.rglob("*.gz")}
    assert saved.keys() == {f"{name}/{kind}.pb.gz" for name in ("shop", "mail") for kind in ("cpu", "heap")}
    assert saved["shop/cpu.pb.gz"].total("tick") and saved["mail/cpu.pb.gz"].total("tick")


def test_a_type_that_is_missing_is_named_and_the_rest_is_saved_as_it_was_sent(tmp_path):
    with busy_pod(files(tmp_path), schedule=NEVER) as sidecar:
        done = capture(tmp_path, kubectl_for(sidecar), "--types=cpu,heap", "--seconds=1", "--out", tmp_path / "out")
    assert done.returncode == 1 and "no heap profile: podprof.dev/types left it out" in done.stderr
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["cpu.pb.gz"]
    assert max((tmp_path / "sent").rglob("*.gz")).read_bytes() == (tmp_path / "out" / "cpu.pb.gz").read_bytes()


def test_the_schedule_gives_way_and_comes_back(tmp_path):
    with busy_pod(files(tmp_path), schedule={"intervalSeconds": 1, "windowSeconds": 1}) as sidecar:
        sidecar.wait(lambda: sidecar.status()["windows"]["open"], "a scheduled window")
        (result,) = ask(sidecar, "now seconds=2", "done")["profiles"]
        made = sidecar.status()["uploads"]["made"]
        sidecar.wait(lambda: sidecar.status()["uploads"]["made"] > made, "the next round")
    assert result["seconds"] >= 2
    sent = [Profile(path.read_bytes()) for path in sorted((tmp_path / "sent").rglob("*.gz"))]
    assert all(one.time + one.duration <= other.time + 5e6 for one, other in zip(sent, sent[1:], strict=False))


def test_a_value_is_obeyed_once_whatever_becomes_of_the_worker(tmp_path):
    with busy_pod(files(tmp_path), schedule=NEVER) as sidecar:
        ask(sidecar, "first seconds=600", "running")
        busy = capture(tmp_path, kubectl_for(sidecar))
        assert busy.returncode == 1 and "another capture" in busy.stderr and "podprof.dev/capture-" in busy.stderr
        ask(sidecar, "second seconds=600", "running")
        assert sidecar.status()["uploads"]["made"] == 1
        sidecar.kill_worker()
        assert "worker died" in ask(sidecar, "second seconds=600", "failed")["problem"]
        ask(sidecar, "third keep=true seconds=2", "done")
        sidecar.kill_worker()
        kept = subprocess.check_output([SIDECAR, "captured", "shop/cpu"], env=sidecar.env)
        assert Profile(kept).total("tick")
        ask(sidecar, "", "none")
        assert not list((sidecar.volume / "capture").rglob("cpu"))
        assert sidecar.stop() == (2, 0)


def test_a_capture_that_cannot_be_taken_says_why(tmp_path):
    with busy_pod(files(tmp_path), schedule=NEVER) as sidecar:
        assert "from 1 to 600" in ask(sidecar, "seconds=1h", "failed")["problem"]
        assert "limit of 255 bytes" in ask(sidecar, "x" * 300, "failed")["problem"]
        sidecar.annotations.write_text('podprof.dev/capture="1"\npodprof.dev/paused="true"\n')
        sidecar.wait(lambda: "podprof resume" in sidecar.status()["capture"]["problem"], "the refusal")
        for name, words in (("shop/cpu", b"no shop/cpu is kept"), ("../cpu", b"not CONTAINER/TYPE")):
            done = subprocess.run([SIDECAR, "captured", name], env=sidecar.env, capture_output=True)
            assert done.returncode == 1 and words in done.stderr
        assert sidecar.stop() == (0, 0)


PAUSED = {**RUNNING, "metadata": {**RUNNING["metadata"], "annotations": {"podprof.dev/paused": "Yes"}}}
OLD = """exec) echo '{"version": "0.1.0", "paused": false}' ;;"""
NO_EXEC = "exec) echo 'Error from server (Forbidden): cannot create pods/exec' >&2; exit 1 ;;"


@pytest.mark.parametrize(
    ("pod", "cases", "options", "status", "words"),
    [
        ({"metadata": {}}, "", [], 1, "is not injected"),
        ({**RUNNING, "status": {"phase": "Succeeded"}}, "", [], 1, "it is Succeeded"),
        (PAUSED, "", [], 1, "podprof resume -n retail pod/shop-1"),
        (RUNNING, OLD, [], 1, "(version 0.1.0) is older than `podprof capture`"),
        (RUNNING, NO_EXEC, [], 0, "cannot tell how it goes"),
        (RUNNING, NO_EXEC, ["--out", "x"], 2, "pods/exec"),
        (RUNNING, "", ["--types", "cpu,hep"], 2, '"hep"'),
        (RUNNING, "", ["--seconds", "0"], 2, "from 1 to 600"),
        (RUNNING, "", ["--seconds", "1.5"], 2, "whole number"),
        (RUNNING, "", ["another"], 2, "name one pod"),
    ],
)
def test_a_pod_is_annotated_only_if_it_may_give_a_capture(tmp_path, pod, cases, options, status, words):
    done = capture(tmp_path, f"{cases} annotate) : >{tmp_path}/annotated ;;", *options, pod=pod)
    assert done.returncode == status and words in done.stderr
    assert (tmp_path / "annotated").exists() == (status == 0)
