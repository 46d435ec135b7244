"""podprof diff, export and ui, against the real collector."""

import json
import os
import subprocess
import time
from urllib.parse import parse_qs, urlsplit

import pytest

from support.collector import Client, Collector, bulky, deployment, encode, make_profile
from support.google import PROJECT, Google, error
from support.network import no_route_out
from support.releases import podprof
from support.stand_in import Reply, make_certificate
from support.tools import BIN, wait_for

MS = 10**6
BEFORE = {"main;parse": 600 * MS, "main;render": 400 * MS}
AFTER = {"main;parse": 550 * MS, "main;render": 400 * MS, "main;scan;scan": 300 * MS}


@pytest.fixture
def collector(tmp_path):
    with Collector(tmp_path) as running:
        for pod in "abc":
            running.add(make_profile(BEFORE), namespace="web", version="1.0", pod=pod)
        running.add(make_profile(AFTER), namespace="web", version="1.1+é")
        yield running


@pytest.fixture
def diff_files(tmp_path):
    def diff(base, new, *options):
        (tmp_path / "base").write_bytes(base)
        (tmp_path / "new").write_bytes(new)
        return podprof("diff", tmp_path / "base", tmp_path / "new", *options)

    return diff


def test_diff_of_versions_scales_by_profiled_time_and_gates(collector):
    command = ["diff", "--endpoint", collector.url, "--service", "shop", "1.0", "1.1+é"]
    report = json.loads(podprof(*command, "-o", "json").stdout)
    assert report["profiles"] == {"base": 3, "new": 1}
    assert report["all"] == pytest.approx({"base": 100 * MS, "new": 125 * MS, "percent": 25})
    assert [row["function"] for row in report["functions"]] == ["scan", "parse", "main", "render"]
    assert report["functions"][0]["total"]["new"] == pytest.approx(30 * MS)

    failed = podprof(*command, "--threshold", 29)
    assert failed.returncode == 1 and "30.0% more in scan" in failed.stderr and "only 1 of" in failed.stderr
    assert failed.stdout.splitlines()[4].split() == ["+30.0", "ms/s", "+30.0%", "0", "30.0", "ms/s", "scan"]
    assert podprof(*command, "--threshold", 31).returncode == 0


@pytest.mark.parametrize("kind, name", [("CPU", "cpu"), ("WALL", "wall"), ("CONTENTION", "contention")])
def test_a_profile_with_no_duration_inflates_no_rate_and_is_counted(collector, kind, name):
    for version, seconds in (("1", 10), ("2", 10), ("2", 0), ("3", 0)):
        collector.add(make_profile(BEFORE, seconds=seconds), kind=kind, service="mixed", version=version)
    for heaviest in (100, 1):
        tree = collector.get("/api/tree", service="mixed", type=name, version="2", heaviest=heaviest).json
        assert (sum(tree["nodes"][2::3]), tree["seconds"], tree["untimed"]) == (1000 * MS, 10, 1)
    command = ["diff", "--endpoint", collector.url, "--service=mixed", f"--type={name}", "--threshold=1"]
    done = podprof(*command, 1, 2)
    assert done.returncode == 0 and "2: left out 1 profile with no duration" in done.stderr
    assert "3 has no duration" in podprof(*command, 1, 3).stderr


def test_diff_averages_snapshots_and_catches_growth_that_is_spread_out(collector):
    for pod, version, size in (("a", "1", 100), ("b", "1", 100), ("c", "2", 108)):
        heap = make_profile({name: size for name in "wxyz"}, unit="bytes", seconds=0)
        collector.add(heap, kind="HEAP", namespace="web", version=version, pod=pod)
    done = podprof("diff", "--endpoint", collector.url, "--service=shop", "--type=heap", "--threshold=5", 1, 2)
    assert done.returncode == 1 and "8.0% more in (everything)" in done.stderr


@pytest.mark.parametrize("scale, percent", [("time", 0), ("share", 0), ("none", 100)])
def test_diff_of_files_has_three_scales(diff_files, scale, percent):
    twice = make_profile({stack: 2 * amount for stack, amount in BEFORE.items()}, seconds=20)
    report = json.loads(diff_files(make_profile(BEFORE), twice, "--scale", scale, "-o", "json").stdout)
    assert report["all"]["percent"] == pytest.approx(percent)


def test_diff_never_passes_a_gate_on_bad_input(collector, diff_files):
    good, versions = make_profile(BEFORE), ["diff", "--endpoint", collector.url, "--service"]
    collector.add(good, service="twin", namespace="one")
    collector.add(good, service="twin", namespace="two")
    cases = {
        "not a usable pprof": diff_files(good, b"text"),
        "has no samples": diff_files(good, make_profile({})),
        "cannot be compared": diff_files(good, make_profile(BEFORE, unit="bytes")),
        "without --service": podprof("diff", "1.0", "1.1"),
        "of shop 2.0 since 7d: no profile matches": podprof(*versions, "shop", "1.0", "2.0"),
        "no service absent": podprof(*versions, "absent", "1", "2"),
        "is in one, two": podprof(*versions, "twin", "1", "2"),
        "--since needs": podprof(*versions, "shop", "1", "2", "--since", "yesterday"),
    }
    for cause, done in cases.items():
        assert done.returncode == 2 and cause in done.stderr, cause


@pytest.mark.parametrize(
    "unit, base, new, status",
    [
        ("nanoseconds", "wall", "cpu", 2),
        ("nanoseconds", "CPU", "delay", 2),
        ("bytes", "alloc_space", "inuse_space", 2),
        ("nanoseconds", "CPU", "cpu", 0),
        ("bytes", "space", "inuse_space", 0),
    ],
)
def test_diff_refuses_files_of_two_types_that_share_a_unit(diff_files, unit, base, new, status):
    done = diff_files(*(make_profile(BEFORE, unit=unit, measure=name) for name in (base, new)), "--threshold", 5)
    assert done.returncode == status and ("cannot be compared" in done.stderr) == bool(status)


@pytest.mark.parametrize("form", ["table", "json"])
def test_diff_says_when_its_report_is_lost(tmp_path, form):
    (file := tmp_path / "cpu").write_bytes(make_profile(BEFORE))
    with open("/dev/full", "w") as full:
        command = [BIN / "podprof", "diff", "-o", form, file, file]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, timeout=120)
    assert done.returncode == 2 and "No space left" in done.stderr


def test_diff_keeps_names_from_steering_the_terminal(diff_files):
    done = diff_files(make_profile({"a": 1}), make_profile({"\x1b]0\x07\x9b2J\nb": 9}), "--threshold", 1)
    assert "?]0??2J?b" in done.stdout and "?]0??2J?b" in done.stderr


def test_export_filters_resumes_and_stays_in_its_folder(collector, tmp_path):
    out, old = tmp_path / "out", make_profile(BEFORE, taken=time.time() - 5 * 86400)
    collector.add(old, kind="HEAP_ALLOC", namespace="..", version="../../x")
    command = ["export", "--endpoint", collector.url, "--out", out]
    assert "Saved 1 " in podprof(*command, "--until", "2d").stdout
    [saved] = out.rglob("*.pb.gz")
    assert saved.read_bytes() == old and saved.parent == out / "_./shop/_._.._x/alloc"
    labels = json.loads(saved.with_name(saved.name.replace(".pb.gz", ".json")).read_text())["deployment"]["labels"]
    assert labels["version"] == "../../x"

    done = podprof(*command, "-n", "web", "--service-version", "1.0", "--type", "cpu", "--page-size", 2)
    assert "Saved 3 " in done.stdout and "2 listed, 2 saved so far" in done.stderr
    assert "Saved 1 profiles" in (done := podprof(*command)).stdout and "4 were there already" in done.stdout
    assert len(list(tmp_path.rglob("*.pb.gz"))) == 5


def test_export_refuses_times_that_cannot_be_meant(collector, tmp_path):
    command = ["export", "--endpoint", collector.url, "--out", tmp_path / "out"]
    cases = {"--since 1d --until 7d": "earlier than --until", "--since 2026-02-31": "--since needs"}
    for options, cause in cases.items():
        done = podprof(*command, *options.split())
        assert done.returncode == 2 and cause in done.stderr, options
    assert "Saved 4 " in podprof(*command, "--since", "2024-02-29T23:59:60Z").stdout


def test_export_from_google_pages_retries_and_filters_by_itself(tmp_path):
    def record(name, service, start):
        fields = {"profileType": "CPU", "deployment": deployment(service), "profileBytes": encode(name.encode())}
        return {"name": f"projects/{PROJECT}/profiles/{name}", "startTime": start, **fields}

    first = [record("early", "shop", "2026-05-01T01:30:00+02:00"), record("other", "cart", "2026-05-02T00:00:00Z")]
    replies = [
        Reply(200, {"profiles": first, "nextPageToken": "a+b/c="}),
        error(503, "UNAVAILABLE", "try later"),
        Reply(200, {"profiles": [record("wanted", "shop", "2026-05-01T12:00:00.25Z")], "skippedProfiles": 2}),
    ]
    with no_route_out(), Google() as google:
        google.api.meddle = lambda request: replies.pop(0)
        os.environ.update(google.environment())  # no_route_out puts it back
        where = ["--backend=google", "--project", PROJECT, "--endpoint", google.api.url]
        where += ["--ca-file", google.folder / "stand-in.crt"]
        done = podprof("export", *where, "--out", tmp_path / "out", "--service", "shop", "--since", "2026-05-01")
        assert google.api.requests[-1].query == {"pageSize": "250", "pageToken": "a+b/c="}
        assert all(map(google.tokens.live, google.api.requests))
    assert done.returncode == 1 and "could not supply 2 profiles" in done.stderr
    assert [path.name for path in tmp_path.rglob("*.pb.gz")] == ["20260501T120000Z-wanted.pb.gz"]


def test_export_from_google_works_for_someone_of_a_workforce_pool(tmp_path):
    with no_route_out(), Google() as google:
        google.api.meddle = lambda request: request.method == "GET" and Reply(200, {})
        (tmp_path / "application_default_credentials.json").write_text(json.dumps(google.workforce_user()))
        os.environ.update(google.environment(), CLOUDSDK_CONFIG=str(tmp_path))  # no_route_out puts them back
        where = ["--backend=google", "--project", PROJECT, "--endpoint", google.api.url]
        done = podprof("export", *where, "--ca-file", google.folder / "stand-in.crt", "--out", tmp_path / "out")
        listing = google.api.requests[-1]
        assert google.tokens.live(listing).holder == "workforce", done.stderr
    assert listing.headers["x-goog-user-project"] == PROJECT


def test_ui_gives_the_browser_a_ticket_that_works_once_and_not_the_key(tmp_path):
    (tmp_path / "xdg-open").write_text(
        f'#!/bin/sh\necho "$1" >{tmp_path}/draft; mv {tmp_path}/draft {tmp_path}/opened\n'
    )
    (tmp_path / "xdg-open").chmod(0o755)
    env = {**os.environ, "DISPLAY": ":0", "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    with Collector(tmp_path) as collector:
        command = [BIN / "podprof", "ui", "--endpoint", collector.url, "--port=0"]
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as ui:
            try:
                printed = ui.stdout.readline().strip()
                wait_for((tmp_path / "opened").exists, "the browser")
                opened = (tmp_path / "opened").read_text().strip()
                assert printed.split("key=")[1] not in opened
                browser, ticket = Client(urlsplit(opened).port), urlsplit(opened).path
                assert browser.get(ticket).headers["Location"] == printed
                assert browser.get(ticket).status == 403
            finally:
                ui.terminate()


def test_ui_relays_only_reads_and_only_with_its_key(tmp_path):
    certificate = make_certificate(tmp_path)
    with Collector(tmp_path, certificate=certificate) as collector:
        collector.add(make_profile(BEFORE))
        assert "certificate" in podprof("ui", "--endpoint", collector.url).stderr
        command = [BIN / "podprof", "ui", "--endpoint", collector.url, "--ca-file", certificate[0], "--no-browser"]
        with subprocess.Popen([*command, "--port=0"], stdout=subprocess.PIPE, text=True) as ui:
            try:
                address = urlsplit(ui.stdout.readline().strip())
                stranger, user = Client(address.port), Client(address.port, token=parse_qs(address.fragment)["key"][0])
                assert "default-src" in stranger.get("/").headers["Content-Security-Policy"]
                for path in ("/api/services", "/x/../api/services", "/api%2fservices", "/v2/projects/podprof/profiles"):
                    assert stranger.get(path).status == 403
                assert user.get("/api/services").json[0]["service"] == "shop"
                assert user.upload(make_profile(AFTER)).status == 405
                collector.stop()
                assert user.get("/api/services").status == 502
            finally:
                ui.terminate()


def test_diff_takes_single_profiles_where_sums_are_folded_and_warns_where_only_sums_are_left(tmp_path):
    def diff():
        done = podprof("diff", "--endpoint", collector.url, "--service=shop", "--threshold=5", "-o", "json", 1, 2)
        return done.returncode, json.loads(done.stdout)["profiles"], "[smaller stacks]" in done.stderr

    start = (time.time() // 86400 - 3) * 86400
    with Collector(tmp_path) as collector:
        for number in range(330):
            rare = {f"main;rare{number}-{each};shared": 1 for each in range(40)}
            collector.add(bulky(4, rare, taken=start + number), version="1")
        collector.add(make_profile({"main;rare;shared": 40}), version="2")
        collector.stop()
        collector.start()
        wait_for(lambda: collector.get("/api/tree", service="shop", type="cpu").json["folded"], "old sums to be folded")
        assert diff() == (0, {"base": 250, "new": 1}, False)
        for _ in range(100):
            collector.add(bulky(50), kind="WALL")
    with Collector(tmp_path, "--max-size-mb", 5) as collector:
        wait_for(lambda: not collector.profiles(version="1"), "the single profiles to go")
        assert diff()[1:] == ({"base": 330, "new": 1}, True)
