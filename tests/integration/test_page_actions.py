"""What the page keeps while it redraws, and what it drops, when actions come quickly or the collector fails."""

import signal
import time
from datetime import datetime

import pytest

from support.collector import Collector, make_profile
from support.pprof import Profile
from support.reviewer import checked_collector
from support.tools import wait_for

MS, MIB = 10**6, 1 << 20
DEEP = ";".join(f"level{number}" for number in range(80))
HOLD = """const [usual, part] = [fetch, arguments[0]];
window.fetch = (url, options) => (url.includes(part) ? new Promise(() => {}) : usual(url, options))"""


def add(collector, service, stacks=None, ago=1, unit="nanoseconds", **labels):
    profile = make_profile(stacks or {"main;work": 100 * MS}, unit, seconds=1, taken=time.time() - ago)
    collector.add(profile, service=service, **labels)


def has_keyboard(page):
    return page.script("return document.activeElement.ariaLabel ?? document.activeElement.id")


@pytest.fixture(scope="module")
def collector(tmp_path_factory):
    with Collector(tmp_path_factory.mktemp("collector")) as running:
        for service in ("api", "mail", "metrics", "edge"):
            for ago in (60, 120, 180):
                add(running, service, ago=ago)
        add(running, "deep", {DEEP: MS})
        yield running


def test_a_service_is_chosen_by_typing_its_name(collector, page):
    page.open(collector.url, service="api")
    menu = page.find("#service")
    menu.send_keys("m")
    page.settle()
    assert page.view["service"] == "mail"
    assert page.find("#service") == menu, "a new menu would forget the letters so far, and close its list"
    page.back()
    assert menu.get_property("value") == "api"


def test_leaving_a_typed_time_keeps_the_keyboard(collector, page):
    page.open(collector.url, service="api")
    page.choose("range", "custom")
    start = page.view["from"]
    page.script("document.getElementById('from').focus()")
    page.press("TAB", "TAB", "ARROW_DOWN")
    page.press("TAB", "TAB", "TAB", shift=True)
    assert page.view["from"] != start and has_keyboard(page) == "range"


def test_advice_can_be_selected_while_the_page_keeps_looking(page, tmp_path):
    with Collector(tmp_path) as empty:
        page.open(empty.url)
        page.script("getSelection().selectAllChildren(document.querySelector('#notice pre'))")
        at = page.view.get("at")
        wait_for(lambda: page.view.get("at", at) != at, "the page to look again")
        assert page.script("return String(getSelection())").startswith("podprof run")
        page.leave()


def test_an_action_that_changes_nothing_is_no_step_for_back(collector, page):
    page.open(collector.url, service="api")
    page.click("#history-0")
    page.click("#history-0")
    page.driver.back()
    wait_for(lambda: "history" not in page.view, "Back to close the history")


def test_the_graph_keeps_its_place_and_the_keyboard(collector, page):
    def scrolled():
        return page.find("#flame-scroller").get_property("scrollTop")

    page.open(collector.url, service="deep")
    page.script("arguments[0].focus()", page.frame("level70"))
    place = scrolled()
    page.press("h")
    assert has_keyboard(page).startswith("level70,") and scrolled() == place > 0
    page.click("#sort-total")
    assert scrolled() == place
    page.press("g", "ARROW_DOWN", "f")
    page.click("#flame-panel button:last-child")  # End focus
    assert has_keyboard(page).startswith("all,")


def test_the_timelines_cursor_stays_at_the_chosen_time(collector, page):
    page.open(collector.url, service="api")
    page.press("t", "ARROW_LEFT", "ENTER")
    middle = page.view["from"]
    page.press("ARROW_LEFT", "b")
    assert page.view["base.from"] != middle == page.view["from"]


def test_a_comparison_starts_while_a_refresh_waits(collector, page):
    page.open(collector.url, service="api")
    collector.process.send_signal(signal.SIGSTOP)
    try:
        page.find("#refresh").click()
        page.find("#compare").click()
    finally:
        collector.process.send_signal(signal.SIGCONT)
    page.settle()
    assert page.text("#change-figure strong") == "0"


def test_a_link_to_a_new_service_opens_in_an_old_tab(collector, page):
    page.open(collector.url, service="api")
    add(collector, "new")
    at = page.script("return new Date().toISOString()")
    page.script("location.hash = arguments[0]", f"service=new&at={at}")
    wait_for(lambda: "type" in page.view, "the page to find the service")


def test_the_fleet_has_no_buttons_of_the_service_before_it(collector, page):
    page.open(collector.url, service="api")
    page.script(HOLD, "fleet/functions")
    page.find("#home").click()
    wait_for(page.find("#fleet").is_displayed, "the services")
    assert not page.find("#compare").is_enabled() and not page.find("#download").is_enabled()


def test_a_failure_leaves_no_timeline_of_another_service(collector, page):
    add(collector, "unlike", unit="count", version="1")
    add(collector, "unlike", version="2")
    page.open(collector.url, service="api")
    page.script("location.hash = 'service=unlike&compare=1&version=2&base.version=1'")
    wait_for(lambda: "cannot be compared" in page.text("#notice"), "the failure")
    assert not page.find("#timeline").is_displayed() and page.find("#version").is_displayed()


def test_a_leak_is_sought_in_the_chosen_pods_own_time(collector, page):
    for minute in range(20):
        version, pod = ("1", "first") if minute < 4 else ("1", "second") if minute < 14 else ("2", "third")
        stacks = {"main;sessions": (1 + minute) * MIB}
        add(collector, "leaky", stacks, 60 * (21 - minute), "bytes", kind="HEAP", version=version, pod=pod)
    page.open(collector.url, service="leaky", pod="first")
    page.click("#compare")
    assert page.text("#change-figure strong") == "+2.00 MiB" and page.view["pod"] == "first"


def test_a_token_that_cannot_be_sent_does_not_lock_the_tab(page, tmp_path):
    with checked_collector(tmp_path, tls=False) as (guarded, _):
        page.open(guarded.url)
        page.find("#token").send_keys("cut…short")
        page.press("ENTER")
        assert "Sign in" in page.text("#notice")
        page.leave()
    assert all("401" in fault for fault in page.faults())


def test_a_refused_time_goes_with_the_next_action(collector, page):
    page.open(collector.url, service="api")
    page.choose("range", "custom")
    start = page.find("#from").get_property("value")
    page.script("document.getElementById('from').focus()")
    page.press("TAB", "TAB", "ARROW_UP", "ENTER")  # a year later
    assert page.find("#time-fault").is_displayed()
    page.script("document.getElementById('service').focus()")
    page.press("ARROW_DOWN")
    assert page.find("#from").get_property("value") == start and not page.find("#time-fault").is_displayed()


def test_the_download_leaves_out_a_profile_that_was_under_way(collector, page):
    add(collector, "busy", {"shown": MS}, ago=65)
    page.open(collector.url, service="busy")
    add(collector, "busy", {"late": MS}, ago=time.time() - datetime.fromisoformat(page.view["at"]).timestamp() + 0.5)
    assert Profile(page.download("busy-cpu.pb.gz")).total() == MS


def test_long_names_leave_room_for_the_numbers(collector, page):
    def box(selector):
        return page.script("return document.querySelector(arguments[0]).getBoundingClientRect()", selector)

    for number in range(3):
        add(collector, "long", {"w" * 16000: 10**12}, ago=600 - 200 * number, version=f"{number}{'f' * 200}")
    page.open(collector.url, service="long")
    page.hover(page.frame("w" * 16000))
    assert 0 < box("#tooltip table")["bottom"] < 800
    assert len(page.texts("#timeline .version text")) == 3 and box("#timeline .version text")["left"] > 0
    page.click("#home")
    assert box("#cpu-functions tbody tr")["height"] < 150
