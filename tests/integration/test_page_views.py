"""The page's address holds all that it shows: links, Back, comparisons, and what happens when the collector fails."""

import contextlib
import re
import signal
import subprocess
import time
from datetime import datetime, timezone
from urllib.parse import urlsplit

import pytest

from support.browser import IS_FIREFOX
from support.collector import Collector, make_profile
from support.pprof import Profile, go_pprof
from support.tools import BIN, wait_for

MS, MIB = 10**6, 1 << 20


def iso(seconds):
    return datetime.fromtimestamp(seconds, timezone.utc).isoformat()


def add_cpu(collector, service, milliseconds, ago=1, **labels):
    stacks = {stack: MS * value for stack, value in milliseconds.items()}
    collector.add(make_profile(stacks, seconds=1, taken=time.time() - ago), service=service, **labels)


def box(page, name):
    return page.find(f'[id="{name}"]').get_property("value")


@pytest.fixture(scope="module")
def collector(tmp_path_factory):
    with Collector(tmp_path_factory.mktemp("collector")) as running:
        add_cpu(running, "shop", {"main;read@io.c:7": 100, "main;write": 400}, ago=120, version="1", pod="old")
        add_cpu(running, "shop", {"main;read@io.c:7": 50, "main;write": 700}, ago=60, version="2", pod="new")
        add_cpu(running, "mail", {"serve;send": 30})
        yield running


def test_the_download_has_the_pictures_total(collector, page):
    for number in range(300):
        heap = make_profile({"main;cache": 2 * MIB + 2 * MIB * (number % 2)}, "bytes", taken=time.time() - 400 + number)
        collector.add(heap, kind="HEAP", service="many")
    page.open(collector.url, service="many")
    collector.add(make_profile({"main;later": 900 * MIB}, "bytes"), kind="HEAP", service="many")
    assert page.text("#main-figure").splitlines()[1:] == ["3.00 MiB", "300 profiles"]
    saved = page.download("many-heap.pb.gz")
    assert Profile(saved).total() == page.rows()["main"][1] == pytest.approx(3 * MIB)
    assert "3MB total" in go_pprof("-top", "-unit=MB", saved)


def test_a_link_shows_the_same_picture_later(collector, page):
    add_cpu(collector, "linked", {"then": 10})
    page.open(collector.url, service="linked", range="1h")
    link = page.driver.current_url
    add_cpu(collector, "linked", {"since": 10}, ago=0)
    page.open(link)
    assert list(page.rows()) == ["then"]
    page.click("#refresh")
    assert set(page.rows()) == {"then", "since"}

    add_cpu(collector, "linked", {"earlier": 10}, ago=3900)
    page.open(collector.url, service="linked", range="10m", at=iso(time.time() - 3600))
    assert list(page.rows()) == ["earlier"]


def test_a_range_is_counted_from_when_it_is_chosen(collector, page):
    add_cpu(collector, "waited", {"then": 10}, ago=3660)
    page.open(collector.url, service="waited", at=iso(time.time() - 3600))  # as a tab that was opened then
    add_cpu(collector, "waited", {"since": 10})
    page.choose("range", "10m")
    assert list(page.rows()) == ["since"]


def test_a_recursive_function_lists_every_caller(collector, page):
    inner = {f"main;a;eval;inner{number};eval": 1 for number in range(9)}
    add_cpu(collector, "recursive", {"main;a;eval": 9000, "main;b;eval": 500, "main;c;eval": 1, **inner})
    page.open(collector.url, service="recursive", focus="eval")
    callers = {name: total / MS for name, (total,) in page.rows("#callers", ["total"]).items()}
    assert callers == {"a": 9009, "b": 500, "c": 1, **{f"inner{number}": 1 for number in range(9)}}
    page.click('#callers [aria-label="inner8"]')
    assert page.view["focus"] == "inner8"


def test_a_function_opens_to_its_lines(collector, page):
    stacks = {"main;sum@a.go:3": 100, "main;sum@a.go:9": 20, "main;sum@a.go:9;sum@a.go:9;add@a.go:20": 300}
    add_cpu(collector, "lines", stacks)
    page.open(collector.url, service="lines")
    page.click('#functions [aria-label="sum"]')
    assert list(page.rows("#lines").items()) == [("a.go:9", (20 * MS, 320 * MS)), ("a.go:3", (100 * MS, 100 * MS))]
    page.click('#callers [aria-label="main"]')
    assert "no line numbers" in page.text("#function")


def test_a_comparison_has_amounts_before_and_after(collector, page):
    page.open(collector.url, service="shop")
    page.click("#compare")
    assert page.rows(keys=["before", "after", "self"])["write"] == (400 * MS, 700 * MS, 300 * MS)
    page.click("#sort-total")
    assert page.rows(keys=["before", "after", "total"])["main"] == (500 * MS, 750 * MS, 250 * MS)
    page.click("#sort-total-before")
    assert list(page.rows()) == ["main", "write", "read"]
    page.click('#functions [aria-label="read"]')
    assert page.rows("#lines", ["before", "after"]) == {"io.c:7": (100 * MS, 50 * MS)}


def test_a_leak_is_sought_in_one_version(collector, page):
    for minute in range(20):
        version, cache, sessions = ("1", 10, 1) if minute < 12 else ("2", 500, minute - 11)
        stacks = {"main;cache": cache * MIB, "main;sessions": sessions * MIB}
        heap = make_profile(stacks, "bytes", taken=time.time() - 60 * (21 - minute))
        collector.add(heap, kind="HEAP", service="released", version=version)
    page.open(collector.url, service="released")
    page.click("#compare")
    changes = page.rows()
    assert next(iter(changes)) == "sessions" and (changes["sessions"][0], changes["cache"][0]) == (4 * MIB, 0)
    page.click("#versions")
    assert page.rows()["cache"][0] == pytest.approx(490 * MIB) and "no leak" in page.text("#summary")
    page.click("#halves")
    assert page.rows() == changes


def test_a_filtered_comparisons_headline_is_of_what_is_shown(collector, page):
    page.open(collector.url, service="shop")
    page.click("#compare")
    page.type("showStacks", "read")
    headline = [page.text(f"#{name}-figure strong") for name in ("base", "main", "change", "whole")]
    assert headline == ["100 ms/s", "50.0 ms/s", "−50.0 ms/s", "+250 ms/s"]
    page.click("#clear-filters")
    page.type("search", "write")
    assert page.text("#found-figure strong") == "+300 ms/s"


def test_typing_a_time_keeps_the_caret_and_a_reversed_one_gets_a_message(collector, page):
    page.open(collector.url, service="shop")
    page.choose("range", "custom")
    start, shown = page.view["from"], page.rows()
    page.script("document.getElementById('from').focus()")
    page.press("TAB", "TAB", "ARROW_DOWN", "ENTER")  # the third part is the year
    assert int(page.view["from"][:4]) == int(start[:4]) - 1
    page.press("ARROW_DOWN", "ENTER")
    assert int(page.view["from"][:4]) == int(start[:4]) - 2, "the caret is still in the year"

    page.press(*["ARROW_UP"] * 4, "ENTER")
    assert page.text("#time-fault") == "From must be before To." and page.rows() == shown
    page.press(*["ARROW_DOWN"] * 2)
    page.click("#to")
    assert page.view["from"][:19] == start[:19] and not page.find("#time-fault").is_displayed()
    assert page.script("return document.activeElement.id") == "to"

    page.open(collector.url, service="shop", range="custom", to=iso(time.time() - 600), **{"from": iso(time.time())})
    assert page.text("#time-fault") == "From must be before To."


def test_stopping_a_comparison_gives_the_earlier_view(collector, page):
    for view in ({"service": "shop", "pod": "old", "sort": "name"}, {"service": "shop", "version": "2", "range": "1h"}):
        page.open(collector.url, **view)
        before = page.view
        page.click("#compare")
        page.choose("scale", "share")
        page.choose("base.range", "custom")
        page.click("#compare")
        assert page.view == before and box(page, "pod") == view.get("pod", "")


def test_back_restores_the_boxes(collector, page):
    page.open(collector.url, service="shop")
    page.type("showStacks", "re")
    page.press("a", "d")
    wait_for(lambda: page.view["showStacks"] == "read", "the typing to apply")
    page.back()
    assert box(page, "showStacks") == "" and "write" in page.rows()


def test_another_service_starts_afresh_at_the_same_time(collector, page):
    leftovers = {"showStacks": "read", "ownCode": 1, "heaviest": 50, "sort": "name", "focus": "read", "rows": 500}
    page.open(collector.url, service="shop", range="6h", **leftovers)
    page.click("#compare")
    page.choose("service", "mail")
    assert set(page.view) == {"namespace", "service", "type", "range", "at"} and page.view["range"] == "6h"
    assert box(page, "showStacks") == "" and "send" in page.rows()
    page.back()
    assert box(page, "showStacks") == "read"


def test_a_search_does_not_dim_the_callers(collector, page):
    page.open(collector.url, service="shop")
    page.type("search", "write")
    assert "main" in page.texts(".frame.dimmed")
    page.click("#focus-0")
    assert page.texts(".frame") == ["write", "main"] and page.texts(".frame.dimmed") == []


def test_a_long_list_stays_long(collector, page):
    add_cpu(collector, "wide", {f"main;f{number}": 1 + number for number in range(300)})
    page.open(collector.url, service="wide")
    assert len(page.texts("#functions tbody tr")) == 100
    page.click("#more")
    for action in ("#sort-total", "#history-0", "#refresh"):
        page.click(action)
        assert len(page.texts("#functions tbody tr")) == 301


@pytest.mark.skipif(IS_FIREFOX, reason="its window cannot be that narrow")
@pytest.mark.parametrize("view", [{}, {"compare": 1, "base.version": "1", "version": "2"}, {"focus": "main"}, None])
def test_names_are_readable_in_a_narrow_window(collector, page, view):
    name = "calculate_discounts_for_basket"
    for version in "12":
        add_cpu(collector, "narrow", {f"start;main;{name}": 9000 * int(version)}, version=version)
    page.resize(420, 800)
    try:
        page.open(collector.url, **({} if view is None else {"service": "narrow", **view}))
        assert name in page.texts("#cpu-functions code" if view is None else "#functions .name")
        parts = "[...document.querySelectorAll('html, .panel, .amounts :is(.name, th, td)')]"
        assert page.script(f"return {parts}.filter((e) => e.scrollWidth > e.clientWidth).map((e) => e.outerHTML)") == []
    finally:
        page.leave()
        page.resize(1280, 800)


def test_the_picture_stays_when_the_collector_hangs_or_a_download_fails(page, tmp_path):
    def await_trouble(words):
        wait_for(lambda: words in page.text("#trouble"), f"the page to say '{words}'")
        assert page.find("#flame").is_displayed() and page.texts("#functions .name") == ["main"]

    with Collector(tmp_path) as collector:
        add_cpu(collector, "shop", {"main": 1})
        page.open(collector.url, service="shop")
        collector.process.send_signal(signal.SIGSTOP)
        try:
            page.find("#refresh").click()
            await_trouble("has not answered yet")
            page.script("const usual = AbortSignal.timeout; AbortSignal.timeout = (wait) => usual(wait / 20)")
            page.click("#refresh")
            await_trouble("has not answered in 60 seconds")
        finally:
            collector.process.send_signal(signal.SIGCONT)
        page.click("#retry")
        assert not page.find("#trouble").is_displayed()
    page.click("#download")
    await_trouble("The download failed")
    assert all("Failed to load resource" in fault for fault in page.faults())


@contextlib.contextmanager
def podprof_ui(collector, port):
    """Yields the address that it prints."""
    command = [BIN / "podprof", "ui", "--endpoint", collector.url, "--no-browser", f"--port={port}", "--service=shop"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as ui:
        try:
            yield ui.stdout.readline().strip()
        finally:
            ui.terminate()


def test_a_link_passes_between_two_runs_of_podprof_ui(collector, page):
    with podprof_ui(collector, 0) as mine:
        page.open(mine)
        page.click("#compare")
        page.type("hideFrames", "write")
        link, shown = page.driver.current_url, page.rows()
        page.leave()
    assert re.search("key=([^&]+)", mine)[1] not in link and shown["main"] == (300 * MS, 250 * MS)
    with podprof_ui(collector, urlsplit(mine).port) as theirs:
        page.open(link)
        assert "the address that `podprof ui` printed" in page.text("#notice")
        page.open(theirs)
        page.open(link)
        assert page.rows() == shown and box(page, "hideFrames") == "write"
        page.leave()
    assert all("403" in fault for fault in page.faults())
