"""The sidecar with the real collector, a Pyroscope stand-in and files; its commands; and its metrics."""

import base64
import json
import os
import re
import socket
import subprocess
import sys
import urllib.request

import pytest

from support.collector import Collector
from support.google import Google
from support.network import no_route_out
from support.pprof import Profile
from support.pyroscope import Pyroscope
from support.sidecar import PATIENT, POD, SIDECAR, WAIT, Sidecar
from support.stand_in import Reply, make_certificate

SERVICES = ("cart", "shop", "mail")
LOCAL = {"intervalSeconds": 0.3, "windowSeconds": 0.2}


@pytest.fixture(autouse=True)
def sealed():
    with no_route_out():
        yield


def test_the_collector_gets_each_profile_once_across_its_restart_and_google_is_never_asked(tmp_path):
    options = "--auth", "none", "--interval", "1", "--window", "0.3"
    with Google() as google, Collector(tmp_path, *options, certificate=make_certificate(tmp_path)) as collector:
        backend = {"kind": "collector", "endpoint": collector.url, "ca": (tmp_path / "stand-in.crt").read_text()}
        with Sidecar(backend, SERVICES, google.environment()) as sidecar:
            sidecar.wait(lambda: len({p["deployment"]["target"] for p in collector.profiles()}) == 3, "each service")
            sidecar.wait(lambda: sidecar.status()["windows"]["open"], "a window")
            collector.kill()
            sidecar.await_cause("no-route")
            before = len(collector.start().profiles())
            sidecar.wait(lambda: len(collector.profiles()) >= before + 4, "more profiles")
            assert sidecar.stop() == (len(collector.profiles()), 0)
        stored = collector.profiles()[0]
        assert stored["deployment"]["labels"] == {"language": "go", "version": "1.2.3", "namespace": "retail"}
        assert not google.metadata.requests


def test_pyroscope_gets_one_push_for_the_pod_with_its_credentials(tmp_path):
    with Pyroscope(certificate=make_certificate(tmp_path)) as pyroscope:
        backend = {"kind": "pyroscope", "endpoint": pyroscope.url, "ca": pyroscope.ca, "tenant": "t1", "username": "me"}
        password = {"PODPROF_BACKEND_PASSWORD": "open sesame"}
        with Sidecar(backend, SERVICES, password, types=[], schedule=LOCAL, **PATIENT) as sidecar:
            sidecar.wait(lambda: all(len(pyroscope.series_of(name)) > 12 for name in SERVICES), "several rounds")
            last = pyroscope.series[-1].request
            assert sidecar.stop() == (len(pyroscope.series), 0)
    pushed = [series.labels for series in pyroscope.series if series.request is last]
    cpu = {labels.pop("service_name"): labels for labels in pushed if labels.pop("__name__") == "process_cpu"}
    common = {"__delta__": "false", "language": "go", "version": "1.2.3", "namespace": "retail", "instance": "node-1"}
    assert cpu == {name: {**common, "container": name, "pod": POD["POD_NAME"]} for name in SERVICES}
    assert last.headers["x-scope-orgid"] == "t1" and last.connection == 1
    assert last.headers["authorization"] == "Basic " + base64.b64encode(b"me:open sesame").decode()


def test_pyroscope_gets_amounts_for_the_whole_interval_and_snapshots_as_they_are():
    """A thread is somewhere all of the time, so `wall` must add up to the time that has passed."""
    with Pyroscope() as pyroscope:
        backend, schedule = (
            {"kind": "pyroscope", "endpoint": pyroscope.url},
            {"intervalSeconds": 2, "windowSeconds": 0.5},
        )
        with Sidecar(backend, apps=False, types=["wall", "threads"], schedule=schedule) as sidecar:
            sidecar.launch("shop", sys.executable, "-c", "import time\nwhile True: time.sleep(0.01)")
            sidecar.wait(lambda: len(pyroscope.series) >= 6, "three rounds")
    last = {series.labels["__name__"]: series.profile for series in pyroscope.series}
    assert last["wall"].duration >= 2e9 and last["wall"].total() == pytest.approx(last["wall"].duration, rel=0.25)
    assert last["goroutine"].total() == 1


@pytest.mark.parametrize("omitted", [[], ["pod", "instance", "thread_name"]])
def test_replicas_share_pyroscopes_series_only_if_told_to_and_its_limit_is_explained(omitted):
    with Pyroscope() as pyroscope:
        backend = {"kind": "pyroscope", "endpoint": pyroscope.url, "omitLabels": omitted}
        with Sidecar(backend, schedule=LOCAL) as first:
            first.wait(lambda: pyroscope.active_series, "a series")
            first.stop()
        names = {name for _, *labels in pyroscope.active_series for name, _ in labels}
        assert {"pod", "instance", "thread_name"} - names == set(omitted) and "version" in names
        pyroscope.max_series, pyroscope.series = len(pyroscope.active_series), []
        with Sidecar(backend, env={"POD_NAME": "another", "NODE_NAME": "node-2"}, schedule=LOCAL) as second:
            if omitted:
                second.wait(lambda: any(series.profile.total("tick") for series in pyroscope.series), "its profile")
            else:
                assert "pyroscope.omitLabels" in second.await_cause("quota-used-up")
                assert second.status()["uploads"]["droppedBecause"]["refused"]


def test_a_password_that_the_server_repeats_stays_out_of_the_log():
    with Pyroscope() as pyroscope:
        pyroscope.meddle = lambda request: Reply(401, f"{request.headers['authorization']} means open sesame")
        backend = {"kind": "pyroscope", "endpoint": pyroscope.url, "username": "me"}
        with Sidecar(backend, env={"PODPROF_BACKEND_PASSWORD": "open sesame"}, schedule=LOCAL) as sidecar:
            assert re.search(r'"Basic \*+ means \*+"', sidecar.await_cause("unauthenticated"))


def test_a_token_that_the_server_repeats_after_its_rotation_stays_out_of_the_log(tmp_path):
    def meddle(request):
        (tmp_path / "token").write_text(request.bearer + "-next")
        return Reply(403, f"{request.bearer} is no good")

    (tmp_path / "token").write_text("first-token")
    with Pyroscope() as pyroscope:
        pyroscope.meddle = meddle
        backend = {"kind": "pyroscope", "endpoint": pyroscope.url, "tokenFile": str(tmp_path / "token")}
        with Sidecar(backend, schedule=LOCAL, **PATIENT) as sidecar:
            assert re.search(r'"\*+ is no good"', sidecar.await_cause("unauthenticated"))


def test_a_service_that_pyroscope_refuses_is_split_off_from_the_push(tmp_path):
    (tmp_path / "token").write_text("first-token\n")
    with Pyroscope() as pyroscope:
        pyroscope.refused_services = {"cart"}
        backend = {"kind": "pyroscope", "endpoint": pyroscope.url, "tokenFile": str(tmp_path / "token")}
        with Sidecar(backend, SERVICES, schedule=LOCAL, **PATIENT) as sidecar:
            assert "not welcome" in sidecar.await_cause("refused")
            (tmp_path / "next").write_text("second-token")
            (tmp_path / "next").rename(tmp_path / "token")
            sidecar.wait(lambda: sidecar.status()["uploads"]["droppedBecause"]["refused"] >= 4, "more refusals")
            sidecar.wait(lambda: pyroscope.requests[-1].bearer == "second-token", "the rotated token")
            sidecar.wait(lambda: len(pyroscope.series_of("shop")) >= 4, "the others to go on")
            sidecar.stop()
    pushes = [
        [label["value"] for series in push.json["series"] for label in series["labels"] if label["name"] == "container"]
        for push in pyroscope.requests
    ]
    assert all(push == ["cart"] for push in pushes[pushes.index(["cart"]) :] if "cart" in push)
    assert pyroscope.requests[0].bearer == "first-token"


def test_pyroscopes_backlog_goes_together_after_the_wait_that_it_asked_for():
    with Pyroscope() as pyroscope:
        limited = Reply(429, {"code": "resource_exhausted", "message": "push rate limit"}, {"retry-after": "2"})
        pyroscope.meddle = lambda request: len(pyroscope.requests) == 1 and limited
        with Sidecar({"kind": "pyroscope", "endpoint": pyroscope.url}, schedule=LOCAL) as sidecar:
            assert "ingestion limits" in sidecar.await_cause("quota-used-up")
            sidecar.wait(lambda: pyroscope.series, "the retry")
    first, second = pyroscope.requests[:2]
    assert second.time - first.time >= 1.99 and len(second.json["series"]) > len(first.json["series"])


def test_a_failed_push_at_shutdown_is_one_failure_however_many_profiles_it_holds():
    with Pyroscope() as pyroscope:
        limited = Reply(429, {"code": "resource_exhausted", "message": "push rate limit"}, {"retry-after": "3600"})
        pyroscope.meddle = lambda request: len(pyroscope.requests) <= 2 and limited
        with Sidecar({"kind": "pyroscope", "endpoint": pyroscope.url}, schedule=LOCAL, **PATIENT) as sidecar:
            sidecar.await_cause("quota-used-up")
            sidecar.wait(lambda: sidecar.status()["uploads"]["queued"] >= 3, "a backlog")
            assert sidecar.stop() == (len(pyroscope.series), 0)


def test_files_and_metrics_agree(tmp_path):
    with Sidecar({"kind": "files", "folder": str(tmp_path)}, schedule=LOCAL, metricsPort=9464) as sidecar:
        sidecar.wait(lambda: sum(Profile(path).total("tick") for path in tmp_path.glob("shop/*.pb.gz")), "the app")
        sidecar.pause()
        sidecar.wait(lambda: not sidecar.status()["uploads"]["queued"], "the last file")
        text = urllib.request.urlopen("http://127.0.0.1:9464/metrics").read().decode()
    files = [path.name for path in tmp_path.glob("shop/*")]
    assert all(re.fullmatch(r"shop-7d9f-abcde_shop_cpu_\d{8}T\d{6}\.\d{6}Z\.pb\.gz", name) for name in files)
    values = dict(re.findall(r"^podprof_sidecar_(\S+) (\S+)$", text, re.M))
    assert int(values["profiles_delivered_total"]) == int(values["profiles_total"]) == len(files)
    assert values["paused"] == values['processes{app_container="shop"}'] == "1"
    assert values['problem{cause="no-route"}'] == "0"


def test_a_metrics_port_in_use_costs_only_the_metrics(tmp_path):
    with socket.create_server(("", 9464)):
        with Sidecar({"kind": "files", "folder": str(tmp_path)}, schedule=LOCAL, metricsPort=9464) as sidecar:
            sidecar.wait(lambda: sidecar.status()["uploads"]["ok"], "a profile")
            assert "There are no metrics" in sidecar.log


@pytest.mark.parametrize(
    ("backend", "words"),
    [({"kind": "s3"}, "backend.kind must be"), ({"endpoint": "https://127.0.0.1:1", "ca": "?"}, "no PEM certificate")],
)
def test_bad_settings_leave_a_pods_app_running_and_are_explained(backend, words):
    with Sidecar(backend) as sidecar:
        assert words in sidecar.await_cause("bad-settings")
        assert sidecar.status()["causes"] == ["bad-settings"] and sidecar.apps[0].poll() is None
        sidecar.process.terminate()
        assert sidecar.process.wait(30) == 0


def test_in_a_pod_nothing_but_sigterm_ends_the_sidecar():
    unusable = {"containers": [{"name": "a"}], "backend": {"kind": "files", "folder": "x"}, "volume": "/dev/null/v"}
    for config in "{", json.dumps(unusable):
        env = {**os.environ, **POD, "PODPROF_CONFIG": config}
        with subprocess.Popen([SIDECAR], env=env, stderr=subprocess.PIPE) as process:
            said, running = process.stderr.readline(), process.poll() is None
            process.terminate()
        assert b"The app runs on" in said and running and process.returncode == 0


def test_every_container_has_its_launcher_even_if_the_first_can_have_no_socket(tmp_path):
    (tmp_path / "containers/a/agent.sock/in-the-way").mkdir(parents=True)
    config = {"containers": [{"name": "a"}, {"name": "b"}], "backend": {"kind": "files", "folder": "x"}}
    env = {**os.environ, **POD, "PODPROF_CONFIG": json.dumps({**config, "volume": str(tmp_path)})}
    with subprocess.Popen([SIDECAR], env=env, stderr=subprocess.PIPE) as process:
        said = process.stderr.readline()
        process.terminate()
    assert b"The app runs on" in said
    assert subprocess.check_output([tmp_path / "containers/b/podprof-launch", "echo", "up"]) == b"up\n"


def test_the_commands_exit_as_documented(tmp_path):
    def run(*arguments, **env):
        return subprocess.run([SIDECAR, *arguments], env=env, capture_output=True, text=True)

    assert (refused := run()).returncode == 2 and "PODPROF_CONFIG is not set" in refused.stderr
    assert run("dance").returncode == 2 and "status" in run("--help").stdout
    assert re.search(r"\d+\.\d+\.\d+", run("--version").stdout)
    assert (
        silent := run("status", "--volume", tmp_path / "none")
    ).returncode == 1 and "does not answer" in silent.stderr


def test_the_hook_waits_for_the_agent_and_loads_libc_alone(tmp_path):
    with subprocess.Popen([WAIT, "--volume", tmp_path]) as hook:
        with pytest.raises(subprocess.TimeoutExpired):
            hook.wait(0.2)
        (tmp_path / "ready").touch()
    assert hook.returncode == 0
    assert re.findall(r"NEEDED.*\[(.*)\]", subprocess.check_output(["readelf", "-d", WAIT], text=True)) == ["libc.so.6"]


def test_the_hook_gives_up_by_itself_and_leaves_each_container_its_launcher(tmp_path):
    config = {"containers": [{"name": "a"}, {"name": "b"}], "backend": {"kind": "nonsense"}, "volume": str(tmp_path)}
    subprocess.run([WAIT, "--volume", tmp_path], env={"PODPROF_CONFIG": json.dumps(config)}, check=True, timeout=60)
    for name in "ab":
        assert subprocess.check_output([tmp_path / "containers" / name / "podprof-launch", "echo", "up"]) == b"up\n"


def test_the_hook_succeeds_even_where_it_can_do_nothing(tmp_path):
    subprocess.run([WAIT, "--volume", tmp_path / "none"], check=True, timeout=60)
