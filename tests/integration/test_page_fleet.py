"""The page's first view: services ranked by what all their replicas use, and only those that the reader may see."""

import time

import pytest

from support.collector import Collector, make_profile
from support.reviewer import checked_collector

CORE, MIB = 10**9, 1 << 20
START = (int(time.time()) // 3600 - 2) * 3600


def run_service(collector, cores, mebibytes, **labels):
    for minute in range(10):
        taken = START + 60 * minute
        cpu = {stack: int(CORE * share) for stack, share in cores.items()}
        collector.add(make_profile(cpu, seconds=1, taken=taken), **labels)
        collector.add(make_profile({"main;cache": mebibytes * MIB}, "bytes", taken=taken), kind="HEAP", **labels)


@pytest.fixture(scope="module")
def collector(tmp_path_factory):
    with Collector(tmp_path_factory.mktemp("collector"), "--ephemeral") as running:
        run_service(running, {"main;parse": 1, "main;render": 1.5}, 900, namespace="web", service="shop")
        for zone in "abc":
            run_service(running, {"main;parse": 1}, 100, namespace="post", service="mail", zone=zone)
        running.add(make_profile({"main": 1}), kind="WALL", namespace="web", service="idle")
        yield running


def test_it_opens_on_the_services_and_functions_that_cost_the_most(collector, page):
    page.open(collector.url)
    assert page.texts("#cpu-services a") == ["post/mail", "web/shop"]
    assert page.values("#cpu-services td[data-value]") == [3 * CORE, 2.5 * CORE]
    assert page.text("#cpu-services tbody tr").split()[1:4] == ["3", "3.00", "cores54.5%"]
    assert set(page.values("#cpu-services tbody tr:first-child .trend rect")) == {3 * CORE}
    assert page.texts("#heap-services a") == ["web/shop", "post/mail"]
    assert page.values("#heap-services td[data-value]") == [900 * MIB, 300 * MIB]
    assert page.texts("#cpu-functions code") == ["parse", "render"]
    assert page.values("#cpu-functions td") == [4 * CORE, 1.5 * CORE]
    assert page.texts("#other-services a") == ["web/idle"]
    assert "not on a volume" in page.text("#ephemeral")


def test_it_leads_to_a_service_and_back(collector, page):
    page.open(collector.url)
    page.choose("range", "6h")
    page.click("#heap-services a")
    assert [page.view[key] for key in ("service", "type", "range")] == ["shop", "heap", "6h"]
    page.click("#home")
    page.click("#cpu-functions a")
    assert page.view["service"] == "mail" and page.texts(".frame.focused") == ["parse"]
    page.choose("namespace", "web")
    assert page.texts("#cpu-services a") == ["web/shop"] and page.texts("#cpu-functions code") == ["render", "parse"]
    page.choose("range", "10m")
    assert "No profile of this type" in page.text("#cpu-services")
    assert page.texts("#other-services a") == ["web/idle", "web/shop"]


def test_a_token_for_one_namespace_shows_only_that(page, tmp_path):
    with Collector(tmp_path) as unguarded:
        run_service(unguarded, {"main;own": 1}, 1, namespace="web", service="shop")
        run_service(unguarded, {"main;secret": 2}, 2, namespace="bank", service="vault")
    with checked_collector(tmp_path, tls=False) as (guarded, _):
        page.open(guarded.url)
        page.find("#token").send_keys("only-web")
        page.press("ENTER")
        assert page.texts("#cpu-services a") == ["web/shop"] and page.texts("#cpu-functions code") == ["own"]
        assert page.values("#heap-functions td") == [MIB]
        assert not any(word in page.texts("body")[0] for word in ("bank", "vault", "secret"))
        assert not page.find("#ephemeral").is_displayed()
        page.click("#cpu-services a")
        assert "own" in page.rows()
        page.open(guarded.url, namespace="bank", service="vault")
        assert "podprof-viewer" in page.text("#notice")
        page.leave()
    assert all("401" in fault for fault in page.faults())


def test_an_empty_collector_in_a_cluster_gives_advice_for_a_cluster(page, tmp_path):
    with checked_collector(tmp_path, tls=False) as (guarded, _):
        page.open(guarded.url)
        page.find("#token").send_keys("any")
        page.press("ENTER")
        assert "podprof.dev/enabled=true" in page.text("#notice") and "podprof run" not in page.text("#notice")
        page.leave()
    assert all("401" in fault for fault in page.faults())
