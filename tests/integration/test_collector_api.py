"""The collector's Cloud Profiler v2 API, its schedule, and its queries."""

import base64
import contextlib
import gzip
import itertools
import json
import selectors
import statistics
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from support.collector import PROFILES, Collector, deployment, encode, make_profile
from support.pprof import Profile
from support.reviewer import checked_collector
from support.stand_in import HANG, Reply
from support.tools import BIN, ROOT, wait_for

SMALL = make_profile({"main;work": 5})
OFFLINE = PROFILES + ":createOffline"
INVALID = (400, "INVALID_ARGUMENT")
SHOP = {"service": "shop", "type": "cpu"}


@pytest.fixture
def collector(tmp_path):
    with Collector(tmp_path) as running:
        yield running


def test_a_scheduled_profile_is_stored_once_and_listed(collector):
    began = time.time()
    turn = collector.create(["CPU"], version="1.0").json
    assert (turn["profileType"], turn["duration"], turn["deployment"]) == ("CPU", "10s", deployment(version="1.0"))
    for _ in range(2):
        assert collector.update(turn, SMALL, pod="shop-1").json["name"] == turn["name"]
    [listed] = collector.profiles()
    assert base64.b64decode(listed.pop("profileBytes")) == SMALL
    assert began - 1 < datetime.fromisoformat(listed.pop("startTime")).timestamp() <= time.time()
    assert listed == {**turn, "labels": {"pod": "shop-1"}}


def test_a_repeated_offline_upload_counts_once(collector):
    assert collector.add(SMALL) == collector.add(SMALL) != collector.add(SMALL, pod="other")
    turn = collector.create().json
    collector.update(turn, SMALL, pod="scheduled")
    assert collector.add(SMALL, pod="scheduled") == turn["name"]  # a sidecar's way out when an update seems to fail
    assert len(collector.profiles()) == 3


def test_a_name_outlives_a_restart_but_not_its_store(collector, tmp_path):
    turn = collector.create().json
    collector.kill()
    collector.start()
    assert collector.update(turn, SMALL).status == 200
    with Collector(tmp_path / "other") as other:
        other.create()
        assert other.update(turn, SMALL).error == (404, "NOT_FOUND")


def test_bad_requests_name_their_fault_and_store_nothing(collector):
    good = {"deployment": deployment(), "profileType": "CPU", "profileBytes": encode(SMALL)}
    bomb = gzip.compress(bytes(200 << 20), 6)
    cases = {
        "unknown name": {"colour": 1},
        "deployment is required": {"deployment": None},
        "target": {"deployment": deployment("Shop")},
        "projectId": {"deployment": {**deployment(), "projectId": "another"}},
        "label name": {"deployment": deployment(pod_name="x")},
        "at most 512 bytes": {"labels": {"pod": "x" * 513}},
        "limit of 1024 bytes": {"labels": {name: "x" * 400 for name in "abc"}},
        "profileType": {"profileType": "PROFILE_TYPE_UNSPECIFIED"},
        "duration": {"duration": "10"},
        "profileBytes is required": {"profileBytes": ""},
        "not base64": {"profileBytes": "*"},
        "must be a gzipped pprof": {"profileBytes": encode(gzip.decompress(SMALL))},
        "gzip data is broken": {"profileBytes": encode(SMALL[:-9])},
        "encoding is broken": {"profileBytes": encode(gzip.compress(b"\x12\x7f"))},
        "expands past the limit": {"profileBytes": encode(bomb)},
        "larger than the limit": {"profileBytes": encode(SMALL + bytes(4 << 20))},
        "4096 JSON values": {"labels": [0] * 5000},
        "keeps 30 days": {"profileBytes": encode(make_profile({"a": 1}, taken=time.time() - 31 * 86400))},
    }
    for fault, change in cases.items():
        reply = collector.request("POST", OFFLINE, {**good, **change})
        assert reply.error == INVALID and fault in reply.message, fault
    for body in (b"", b"[]", b"{", b'{"a":"\xff"}'):
        assert collector.request("POST", PROFILES, body).error == INVALID
    assert collector.create([]).error == collector.create(["CPU", "GPU"]).error == INVALID
    assert collector.request("POST", "/v2/projects/x/profiles:createOffline", good).error == INVALID
    assert collector.request("DELETE", PROFILES).error == (404, "NOT_FOUND")
    for query in ("pageSize=-1", "pageToken=x", "type=gpu", "service=shop&oops"):
        assert collector.request("GET", f"{PROFILES}?{query}").error == INVALID
    assert collector.profiles() == [] and collector.get("/api/services").json == []
    assert collector.metric('refused_requests_total{code="400"}') > len(cases)


def test_only_a_scheduled_name_can_be_patched_and_the_mask_counts(collector):
    body = {"profileBytes": encode(SMALL), "labels": {"pod": "p"}}
    assert collector.request("PATCH", f"/v2/{collector.add(SMALL)}", body).error == (404, "NOT_FOUND")
    path = f"/v2/{collector.create().json['name']}"
    assert collector.request("PATCH", path.replace("podprof", "another"), body).error == (404, "NOT_FOUND")
    assert collector.request("PATCH", path + "?updateMask=duration", body).error == INVALID
    assert "labels" not in collector.request("PATCH", path + "?updateMask=profileBytes", body).json


def test_protobufs_other_spellings_are_taken(collector):
    body = {"deployment": {"project_id": "podprof", "target": "shop"}, "profile_type": 6, "duration": "0.5s"}
    body["profile_bytes"] = base64.urlsafe_b64encode(make_profile({"a": 1}, seconds=0)).decode().rstrip("=")
    reply = collector.request("POST", OFFLINE.replace(":", "%3A") + "?alt=json", body).json
    assert (reply["profileType"], reply["duration"]) == ("PEAK_HEAP", "0.500s")


def test_parameters_are_taken_by_their_protobuf_names_too(collector):
    names = [collector.add(SMALL, pod=pod) for pod in "ab"]
    first = collector.get(PROFILES, page_size=1).json
    assert [profile["name"] for profile in first["profiles"]] == names[:1]
    second = collector.get(PROFILES, page_token=first["nextPageToken"]).json
    assert [profile["name"] for profile in second["profiles"]] == names[1:]
    path = f"/v2/{collector.create().json['name']}?update_mask=profile_bytes"
    reply = collector.request("PATCH", path, {"profileBytes": encode(SMALL), "labels": {"pod": "p"}})
    assert reply.status == 200 and "labels" not in reply.json


def test_pages_hold_each_profile_once_while_more_arrive(collector):
    names, listed, token = [collector.add(SMALL, pod=f"p{index}") for index in range(5)], [], ""
    while token is not None:
        page = collector.get(PROFILES, pageSize=2, pageToken=token).json
        listed += [profile["name"] for profile in page["profiles"]]
        if not token:
            names.append(collector.add(SMALL, pod="late"))
        token = page.get("nextPageToken")
    assert listed == names
    assert collector.get("/v2/projects/another/profiles").json["profiles"] == []


def test_the_daily_quota_stops_only_new_deployments_of_that_namespace(tmp_path):
    with Collector(tmp_path, "--deployments-per-day", 2) as collector:
        for version in "12":
            collector.add(SMALL, namespace="a", version=version)
        collector.kill()
        collector.start()
        for reply in (collector.create(namespace="a", version="3"), collector.upload(SMALL, namespace="a")):
            assert reply.error == (429, "RESOURCE_EXHAUSTED") and "--deployments-per-day" in reply.message
        assert collector.create(namespace="a", version="2").status == collector.create(namespace="b").status == 200


def test_a_wait_ends_with_retry_info_when_it_is_long_or_the_collector_stops(tmp_path):
    with Collector(tmp_path, "--longest-poll", 0.1) as collector:
        collector.create()
        reply = collector.create()
        assert reply.error == (409, "ABORTED") and reply.json["error"]["details"][0]["retryDelay"] == "1s"
    with Collector(tmp_path) as collector, ThreadPoolExecutor() as threads:
        collector.create()
        waiting = threads.submit(collector.create)
        wait_for(lambda: collector.metric("waiting_agents") == 1, "the poll")
        collector.stop()
        assert waiting.result().error == (409, "ABORTED")


def test_an_agent_that_hangs_up_is_given_no_turn(collector):
    collector.create()
    connection = collector.connect()
    connection.request("POST", PROFILES, json.dumps({"deployment": deployment(), "profileType": ["CPU"]}))
    wait_for(lambda: collector.metric("waiting_agents") == 1, "the poll")
    connection.close()
    wait_for(lambda: collector.metric("waiting_agents") == 0, "the hang-up to be noticed")
    assert collector.metric("turns_total") == 1


def test_fifty_replicas_share_one_turn_for_each_interval_and_type(tmp_path):
    """One thread plays them all, so that a busy machine cannot keep one replica from asking again."""
    interval, types, by_replica, times = 0.1, ["CPU", "WALL", "HEAP"], Counter(), {}
    ask = "POST", PROFILES, json.dumps({"deployment": deployment(), "profileType": types})
    with Collector(tmp_path, "--interval", interval) as collector, contextlib.ExitStack() as stack:
        start, waiting = time.monotonic(), stack.enter_context(selectors.DefaultSelector())
        for _ in range(50):
            replica = stack.enter_context(contextlib.closing(collector.connect()))
            replica.request(*ask)
            waiting.register(replica.sock, selectors.EVENT_READ, replica)
        while by_replica.total() < 150:
            assert (picked := waiting.select(60)), "no turn came"
            for replica in (key.data for key, _ in picked):
                times.setdefault(json.load(replica.getresponse())["profileType"], []).append(time.monotonic())
                by_replica[replica] += 1
                replica.request(*ask)
        intervals = (time.monotonic() - start) / interval
    # A stalled machine loses turns, so the exact rate is the unit test's to check.
    for kind in types:
        assert 30 <= len(times[kind]) <= intervals + 1
        assert statistics.median(later - earlier for earlier, later in itertools.pairwise(times[kind])) < 2 * interval
    assert len(by_replica) == 50 and max(by_replica.values()) - min(by_replica.values()) <= 2


def test_no_credentials_means_loopback_only(collector, tmp_path):
    command = [BIN / "podprof-collector", "--listen", "0.0.0.0:0", "--data", tmp_path / "open"]
    for options, cause in ((["--auth", "none"], "needs a loopback address"), ([], "--auth kubernetes")):
        done = subprocess.run(command + options, capture_output=True, text=True, env={}, timeout=60)
        assert done.returncode == 2 and cause in done.stderr
    assert collector.request("GET", PROFILES, headers={"Host": "127.0.0.1.example.com"}).status == 403
    assert collector.request("POST", OFFLINE, {}, headers={"Origin": "https://example.com"}).status == 403


def test_only_a_clear_yes_from_the_api_server_lets_a_new_token_write(tmp_path):
    account = {"authenticated": True, "user": {"username": "system:serviceaccount:shop:default"}}
    answers = [
        (Reply(500, "down"), 503),
        (Reply(201, {}), 503),
        (Reply(201, {"status": account}), 401),  # from an authenticator that ignores audiences
        (Reply(201, {"status": {**account, "audiences": ["podprof"], "user": {"username": "a-person"}}}), 403),
    ]
    with checked_collector(tmp_path) as (collector, api):
        collector.add(SMALL)
        for index, (answer, status) in enumerate(answers):
            api.meddle, collector.token = lambda _, answer=answer: answer, f"new-{index}"
            assert collector.upload(SMALL).status == status
        api.meddle, collector.token = lambda _: HANG, "any"
        with contextlib.closing(collector.connect()) as impatient:
            impatient.request("POST", OFFLINE, "{}", {"Authorization": "Bearer never-judged"})
            collector.add(SMALL, pod="remembered")
    assert "new-" not in collector.log.read_text()


def test_every_file_of_the_page_is_built_in(collector):
    for path in (ROOT / "collector" / "ui").iterdir():
        reply = collector.request("GET", f"/{path.name}")
        assert reply.body == path.read_bytes() and "default-src 'self'" in reply.headers["Content-Security-Policy"]


def test_each_parameter_selects_its_profiles(collector):
    now = time.time()
    collector.add(make_profile({"f": 1}, taken=now - 7200, age=30), version="1", zone="a", pod="x")
    collector.add(make_profile({"f": 20}, age=5000), version="1", zone="b", pod="y")
    collector.add(make_profile({"f": 300}, seconds=100), version="2", zone="b", pod="y")
    collector.add(make_profile({"f": 4000}), namespace="elsewhere")
    collector.add(make_profile({"f": 50000}), kind="WALL")
    hour_ago = int((now - 3600) * 1000)
    cases = [({}, 321), ({"version": "1"}, 21), ({"zone": "b"}, 320), ({"pod": "x"}, 1), ({"from": hour_ago}, 320)]
    cases += [({"to": hour_ago}, 1), ({"maxAge": 600}, 1), ({"minAge": 600}, 20), ({"namespace": "elsewhere"}, 4000)]
    cases += [({"heaviest": 1}, 300), ({"heaviest": 50}, 320), ({"type": "wall"}, 50000)]
    for parameters, total in cases:
        assert Profile(collector.get("/api/profile", **{**SHOP, **parameters}).body).total() == total, parameters
        assert sum(collector.get("/api/tree", **{**SHOP, **parameters}).json["nodes"][2::3]) == total, parameters
    assert collector.get("/api/profile", **SHOP, version="' OR 1 --").error == (404, "NOT_FOUND")
    tree = collector.get("/api/tree", **SHOP, limit=2).json
    assert (tree["matched"], tree["profiles"]) == (3, 2)


def test_profiles_of_other_agents_merge_by_amount_and_misfits_are_counted(collector):
    collector.add(make_profile({"f": 3}, unit="microseconds"), kind="WALL", language="nodejs")
    collector.add(make_profile({"f": 500}), kind="WALL")
    assert Profile(collector.get("/api/profile", service="shop", type="wall").body).total() == 3500
    collector.add(make_profile({"f": 7}))
    collector.add(make_profile({"f": 7}, unit="bytes"))
    tree = collector.get("/api/tree", **SHOP).json
    assert (tree["profiles"], tree["skipped"]) == (1, 1)


def test_a_tree_too_large_to_send_is_folded_and_keeps_its_total(collector):
    tail = ";".join(f"f{depth}" for depth in range(100))
    for index in range(8):
        collector.add(make_profile({f"root{index}-{branch};{tail}": 1 for branch in range(700)}))
    tree = collector.get("/api/tree", **SHOP).json
    assert (tree["matched"], tree["profiles"], sum(tree["nodes"][2::3])) == (8, 8, 8 * 700)
    assert 200_000 < len(tree["nodes"]) // 3 <= 500_000 and 0 < tree["folded"] < 8 * 700
    assert Profile(collector.get("/api/profile", **SHOP).body).total() == 8 * 700
