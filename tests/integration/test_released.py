"""What each release stored, sent and accepted, against today's programs. tests/released/record.py made the files."""

import gzip
import json
import subprocess

import pytest

from support.collector import Collector
from support.released import KEEP_FOR_EVER, RELEASES, ask_policy, ask_store, ask_values
from support.sidecar import Sidecar
from support.tools import BIN

EACH_RELEASE = sorted(file.parent for file in RELEASES.glob("*/store.json"))
every_release = pytest.mark.parametrize("release", EACH_RELEASE, ids=lambda release: release.name)


def every_file(folder):
    files = sorted(RELEASES.glob(f"*/{folder}/*.yaml"))
    return pytest.mark.parametrize("file", files, ids=lambda file: f"{file.parents[1].name}-{file.stem}")


def recorded(release, name):
    return json.loads((release / f"{name}.json").read_text())


def assert_still_true(then, now, where="the answer"):
    """New keys may appear. Nothing else may change."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert key in now, f"{where} lost {key}"
            assert_still_true(value, now[key], f"{where}/{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), where
        for index, value in enumerate(then):
            assert_still_true(value, now[index], f"{where}/{index}")
    else:
        assert now == then, where


def upgraded(release, folder):
    collector = Collector(folder, *KEEP_FOR_EVER, "--interval", 0.2, "--window", 0.1)
    (collector.data / "podprof.db").write_bytes(gzip.decompress((release / "podprof.db.gz").read_bytes()))
    return collector


def send(collector, request, path=None):
    reply = collector.request(request["method"], path or request["path"], request["body"].encode(), request["headers"])
    assert reply.status == 200, reply.body
    return reply.json


@every_release
def test_its_store_opens_whole_and_takes_more(release, tmp_path):
    with upgraded(release, tmp_path) as collector:
        assert_still_true(recorded(release, "store"), ask_store(collector))
        before = len(collector.profiles())
        collector.add((release / "heap-1.1.pb.gz").read_bytes(), "HEAP", namespace="a", version="2.0")
        assert len(collector.profiles()) == before + 1


@every_release
def test_its_backup_restores_whole(release, tmp_path):
    with Collector(tmp_path, *KEEP_FOR_EVER) as collector:
        backup = gzip.decompress((release / "backup.db.gz").read_bytes())
        restore = [BIN / "podprof-collector", "--data", collector.data, "--restore", "-"]
        subprocess.run(restore, input=backup, check=True)
        assert_still_true(recorded(release, "store"), ask_store(collector))


@every_release
def test_an_upload_that_met_the_upgrade_arrives_and_retries_count_once(release, tmp_path):
    requests = recorded(release, "requests")
    [lost] = [request for request in requests if request["lost"]]
    with upgraded(release, tmp_path) as collector:
        before = collector.profiles()
        for request in requests:
            send(collector, request)
        [new] = [profile for profile in collector.profiles() if profile not in before]
    assert new["profileBytes"] == json.loads(lost["body"])["profileBytes"]


@every_release
def test_its_sidecars_requests_work_with_a_new_store(release, tmp_path):
    requests = recorded(release, "requests")
    poll = next(request for request in requests if request["path"].endswith("/profiles"))
    uploads = [request for request in requests if "profileBytes" in request["body"]]
    assert {request["method"] for request in uploads} == {"PATCH", "POST"}
    with Collector(tmp_path, *KEEP_FOR_EVER, "--interval", 0.2, "--window", 0.1) as collector:
        for request in uploads:
            _, mark, query = request["path"].partition("?")
            turn = request["method"] == "PATCH" and send(collector, poll)
            send(collector, request, turn and f"/v2/{turn['name']}{mark}{query}")
        stored = collector.profiles()
    assert [each["profileBytes"] for each in stored] == [json.loads(each["body"])["profileBytes"] for each in uploads]
    labels = {"namespace": "retail", "version": "1.2.3", "zone": "zone-a", "language": "python"}
    assert all(each["deployment"]["labels"] == labels for each in stored)


@every_release
def test_its_merged_files_keep_their_counts_in_diff(release):
    command = [BIN / "podprof", "diff", "-o", "json", release / "heap-1.0.pb.gz", release / "heap-1.1.pb.gz"]
    report = json.loads(subprocess.check_output(command))
    assert report["profiles"] == {"base": 2, "new": 1}
    assert (report["all"]["base"], report["all"]["new"]) == (207, 507)


@every_file("policies")
def test_its_policy_files_judge_alike(file):
    release = file.parents[1]
    assert_still_true(recorded(release, "policies")[file.name], ask_policy(release, file))


@every_file("values")
def test_its_chart_values_install_and_inject_alike(file):
    release = file.parents[1]
    assert_still_true(recorded(release, "values")[file.name], ask_values(release, file))


@every_release
def test_the_settings_that_it_wrote_into_manifests_start_the_sidecar(release, tmp_path):
    config = recorded(release, "values")["collector.yaml"]["workloads"]["cart"]["config"]
    with Collector(tmp_path) as collector:
        backend = {**config.pop("backend"), "endpoint": collector.url, "ca": "", "tokenFile": ""}
        with Sidecar(backend, apps=False, **{**config, "metricsPort": 0}) as sidecar:
            assert_still_true(
                [{key: container[key] for key in ("name", "service", "version")} for container in config["containers"]],
                sidecar.status()["containers"],
            )


def test_there_is_a_release_to_compare_with():
    assert "dee8db2" in [release.name for release in EACH_RELEASE]
