"""The fleet's queries: what each service uses with all of its replicas, and which functions cost the most."""

import contextlib
import json
import time

import pytest

from support.collector import PROFILES, Collector, deployment, make_profile
from support.tools import wait_for

CORE = 10**9  # nanoseconds each second
START = (int(time.time()) // 3600 - 3) * 3600
RANGE = {"from": START * 1000, "to": (START + 3600) * 1000}


@pytest.fixture
def collector(tmp_path):
    with Collector(tmp_path) as running:
        yield running


def run_service(collector, cores, minutes=range(60), offset=0, **labels):
    """One profile a minute. `cores` is by stack."""
    stacks = {stack: int(10 * CORE * share) for stack, share in cores.items()}
    for minute in minutes:
        collector.add(make_profile(stacks, taken=START + 60 * minute + offset), **labels)


def fleet(collector, **parameters):
    return {each["service"]: each for each in collector.get("/api/fleet", **parameters).json["services"]}


def test_pods_and_zones_add_up_and_releases_follow_each_other(collector):
    for minute in range(60):
        for pod in range(3):
            run_service(collector, {"main": 0.5}, [minute], offset=20 * pod, service="pods", pod=f"pod{pod}")
    for offset, zone in ((5, "a"), (50, "b")):
        run_service(collector, {"main": 1}, offset=offset, service="zones", zone=zone)
    run_service(collector, {"main": 1}, [*range(10), *range(50, 60)], service="rolled-back", version="1")
    run_service(collector, {"main": 4}, range(10, 50), service="rolled-back", version="2")
    run_service(collector, {"main": 2}, range(0, 60, 10), service="sparse", zone="a")
    run_service(collector, {"main": 2}, range(5, 60, 10), service="sparse", zone="b")
    run_service(collector, {"main": 1}, range(30), service="stopped")
    collector.add(make_profile({"main": 7000}, unit="bytes", taken=START), kind="HEAP", service="stopped")

    services = fleet(collector, **RANGE, steps=6)
    assert services["pods"]["cpu"]["replicas"] == 3
    assert services["pods"]["cpu"]["trend"][1:5] == [1.5 * CORE] * 4
    assert services["zones"]["cpu"] == {"amount": 2 * CORE, "replicas": 2, "trend": [2 * CORE] * 6}
    assert services["rolled-back"]["cpu"]["trend"] == [CORE, *[4 * CORE] * 4, CORE]
    assert services["sparse"]["cpu"]["amount"] == 4 * CORE and "heap" not in services["sparse"]
    assert services["stopped"]["cpu"]["trend"] == [CORE] * 3 + [None] * 3
    assert services["stopped"]["heap"]["amount"] == 7000
    assert all("cpu" not in service for service in fleet(collector).values()), "the default is the last hour"


def test_a_capture_of_one_hot_pod_is_not_taken_for_its_replicas(collector):
    for pod in range(3):
        run_service(collector, {"main": 0.5}, range(5), offset=pod, pod=f"pod{pod}")
    run_service(collector, {"main": 8}, [2, 6], offset=10, pod="pod0", capture="true")
    usage = fleet(collector, **RANGE)["shop"]["cpu"]
    assert (usage["amount"], usage["replicas"]) == (1.5 * CORE, 3)
    points = collector.get("/api/timeline", **RANGE, service="shop", type="cpu").json["points"]
    assert max(point["max"] for point in points) == 8 * CORE


def test_one_profile_in_another_unit_hides_no_service(collector):
    run_service(collector, {"main": 1}, range(5))
    collector.add(make_profile({"main": 7}, unit="count", taken=START + 600))
    assert fleet(collector, **RANGE)["shop"]["cpu"]["amount"] == CORE
    assert len(collector.get("/api/timeline", **RANGE, service="shop", type="cpu").json["points"]) == 5


def test_a_scheduled_profile_stands_for_every_replica_that_takes_turns(tmp_path):
    with Collector(tmp_path, "--interval", 3600) as collector, contextlib.ExitStack() as connections:
        turn = collector.create().json
        for _ in range(20):
            connection = connections.enter_context(contextlib.closing(collector.connect()))
            connection.request("POST", PROFILES, json.dumps({"deployment": deployment(), "profileType": ["CPU"]}))
        wait_for(lambda: collector.metric("waiting_agents") == 20, "every poll to wait")
        assert collector.update(turn, make_profile({"main": 5 * CORE}), pod="one").status == 200
        usage = fleet(collector)["shop"]["cpu"]
        assert (usage["amount"], usage["replicas"]) == (10 * CORE, 20)


def test_functions_are_ranked_by_their_own_cost_in_all_services(collector):
    run_service(collector, {"main;parse": 1, "main;render": 1.5}, service="shop", namespace="a")
    for zone in "xy":
        run_service(collector, {"serve;parse": 0.75, "serve": 0.25}, service="mail", namespace="b", zone=zone)
    ranking = collector.get("/api/fleet/functions", **RANGE, type="cpu").json
    assert (ranking["all"], ranking["isSampled"]) == (4.5 * CORE, False)
    assert [(each["name"], each["amount"] / CORE) for each in ranking["functions"]] == [
        ("parse", 2.5),
        ("render", 1.5),
        ("serve", 0.5),
    ]
    assert ranking["functions"][0]["services"] == [
        {"namespace": "b", "service": "mail", "amount": 1.5 * CORE},
        {"namespace": "a", "service": "shop", "amount": CORE},
    ]
    assert collector.get("/api/fleet/functions", **RANGE, type="cpu", namespace="a").json["all"] == 2.5 * CORE
    assert list(fleet(collector, **RANGE, namespace="b")) == ["mail"]
    assert collector.get("/api/fleet/functions", type="wall").message == "type must be cpu or heap"


@pytest.mark.parametrize("route", ["fleet", "fleet/functions", "timeline", "lines", "history", "tree"])
def test_odd_ranges_give_an_answer(collector, route):
    collector.add(make_profile({"main": 2**63 - 1, "other": -(2**63)}, seconds=1e-9))
    latest = (2**63 - 1) // 10**6
    for span in ({}, {"from": 0, "to": latest - 1}, {"from": 5, "to": 1}, {"from": latest}, {"to": 0}, {"from": 0}):
        for steps in (1, 2000):
            reply = collector.get(f"/api/{route}", service="shop", type="cpu", function="main", steps=steps, **span)
            assert reply.status == 200 and reply.json, span


def test_the_status_tells_whether_the_store_will_last(collector, tmp_path):
    before, status, after = time.time(), collector.get("/api/status").json, time.time()
    assert before < status.pop("now") / 1000 <= after + 0.001
    assert status == {"isEphemeral": False, "isInCluster": False}
    with Collector(tmp_path / "other", "--ephemeral") as other:
        assert other.get("/api/status").json["isEphemeral"]
