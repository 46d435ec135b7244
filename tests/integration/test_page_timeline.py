"""The page's timeline and a function's history: every spike, the releases, and selecting by mouse and keyboard."""

import time

import pytest

from support.collector import Collector, bulky, make_profile

MS, HOUR = 10**6, 3600
START = (int(time.time()) // HOUR - 20) * HOUR
SPIKES = range(7, 1000, 25)


def add_minutes(collector):
    """A profile a minute, with forty spikes, and a release after the 600th."""
    for minute in range(1000):
        stacks = {"main;work": 100 * MS} | ({"main;spike": 5000 * MS} if minute in SPIKES else {})
        profile = bulky(3, stacks, seconds=1, taken=START + 60 * minute)
        collector.add(profile, version="1.0" if minute < 600 else "1.1", pod=f"pod{minute % 2}")


@pytest.fixture(scope="module")
def collector(tmp_path_factory):
    with Collector(tmp_path_factory.mktemp("collector")) as running:
        add_minutes(running)
        for hour in range(12):
            profile = make_profile({f"hour{hour}": 100 * MS}, seconds=1, taken=START + HOUR * hour)
            running.add(profile, service="hourly", version="a" if hour < 6 else "b")
        yield running


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    with Collector(tmp_path_factory.mktemp("crowded"), "--max-size-mb", 2) as running:
        add_minutes(running)
        yield running


def drag(page, first, last, **options):
    bars = page.driver.find_elements("css selector", "#timeline .max")
    page.drag(bars[first], bars[last], **options)


def hours(page, key="self"):
    return sorted(int(name.removeprefix("hour")) for name, (amount,) in page.rows(keys=[key]).items() if amount)


def test_every_spike_and_release_shows(collector, page):
    page.open(collector.url, service="shop", history="spike")
    assert page.values("#timeline .max").count(5100 * MS) == len(SPIKES)
    assert page.values("#history circle").count(5000 * MS) == len(SPIKES)
    assert page.texts("#timeline .version text") == ["1.0", "1.1"] and page.texts("#sums") == []
    page.click(f'#timeline .max[data-value="{5100 * MS}"]')
    assert next(iter(page.rows())) == "spike"


def test_the_page_says_where_it_has_only_sums_and_what_that_rules_out(crowded, page):
    page.open(crowded.url, service="shop", history="spike")
    assert "only sums" in page.text("#sums") and "Pod" in page.text("#sums")
    assert page.values("#timeline .max").count(5100 * MS) == len(SPIKES)
    assert page.rows()["spike"][0] == pytest.approx(5000 * MS * len(SPIKES) / 1000)
    dots = set(page.values("#history circle")) - {0}
    assert len(dots) == 2 and all(15 / 16 <= dot / (5000 * MS) <= 1 for dot in dots), "a sum's peak is rounded down"
    page.choose("pod", "pod1")
    assert "of which only sums are left" in page.text("#summary")
    page.choose("pod", "")
    drag(page, 1, 3)
    assert "Only sums are left, so this covers" in page.text("#summary") and "60 profiles" in page.text("#summary")
    page.open(crowded.url, **page.view, pod="pod1")
    assert "need single profiles" in page.text("#notice")


def test_dragging_selects_a_time_and_leaves_room_for_another(collector, page):
    page.open(collector.url, service="hourly")
    drag(page, 2, 4)
    assert hours(page) == [2, 3, 4] and len(page.values("#timeline .max")) == 12
    drag(page, 11, 9)
    assert hours(page) == [9, 10, 11]
    page.click("#zoom-timeline")
    assert len(page.values("#timeline .max")) == 3
    page.choose("range", "24h")
    assert len(hours(page)) == 12


def test_dragging_selects_the_two_sides_of_a_comparison(collector, page):
    page.open(collector.url, service="hourly")
    drag(page, 8, 9)
    drag(page, 0, 1, shift=True)
    assert (hours(page, "before"), hours(page, "after")) == ([0, 1], [8, 9])
    page.click("#compare")
    assert hours(page) == [8, 9]

    page.open(collector.url, service="hourly")
    page.click("#compare")
    drag(page, 4, 7)
    assert (hours(page, "before"), hours(page, "after")) == ([0, 1, 2, 3, 4, 5], [6, 7]), "each keeps its version"
    page.click('[id="base.drag"]')
    drag(page, 10, 11)
    assert (hours(page, "before"), hours(page, "after")) == ([10, 11], [6, 7]), "unless it did not run then"


def test_the_keyboard_does_the_same(collector, page):
    page.open(collector.url, service="hourly")
    page.press("t", "ARROW_LEFT")
    assert "100 ms/s" in page.text("#tooltip")
    page.press("ARROW_LEFT", "ARROW_LEFT", shift=True)
    page.press("ENTER")
    assert hours(page) == [8, 9, 10]
    page.press("HOME")
    page.press("ARROW_RIGHT", shift=True)
    page.press("b")
    assert (hours(page, "before"), hours(page, "after")) == ([0, 1], [8, 9, 10])
