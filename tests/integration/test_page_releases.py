"""The page greys out what is within the noise, and lists the releases with their verdicts."""

import pytest

from support.collector import Collector
from support.releases import USUAL, add_release, changed
from support.tools import wait_for

GROWN = changed(step12=2.2)
RENAMED = {
    stack.replace("step1", "<b>one") if stack.endswith("step1") else stack: cost for stack, cost in GROWN.items()
}


@pytest.fixture(scope="module")
def collector(tmp_path_factory):
    with Collector(tmp_path_factory.mktemp("collector")) as running:
        add_release(running, "1.0", USUAL)
        add_release(running, "1.1", GROWN, start=40)
        add_release(running, "1.2", RENAMED, start=80)
        add_release(running, "1.0", minutes=1, service="once")

        def are_judged():
            releases = running.get("/api/releases", service="shop", type="cpu").json["releases"]
            return [each.get("judged", {}).get("profiles", {}).get("new") for each in releases] == [40, 40, None]

        wait_for(are_judged, "the verdicts")
        yield running


def compare(page, collector, base, new, **view):
    page.open(collector.url, service="shop", compare=1, version=new, **{"base.version": base}, **view)


def coloured(page):
    return page.texts("#functions tbody tr:has([data-key=self]:is(.grown, .shrunk)) .name")


def test_only_what_is_beyond_the_noise_has_colour_and_it_comes_first(page, collector):
    compare(page, collector, "1.0", "1.1", scale="share")
    assert coloured(page) == ["step12"] == list(page.rows())[:1]
    assert page.find("#functions [data-key=self]").get_attribute("title").startswith("Grew: +")
    assert page.find("#functions .noise").get_attribute("title").startswith("Within the noise: ")
    assert [page.frame(name).get_attribute("data-change") for name in ("step12", "step0")] == ["grown", "noise"]
    colours = [page.find(f"#functions .{tone}").value_of_css_property("color") for tone in ("noise", "grown")]
    assert colours[0] == page.find("#table-panel .quiet").value_of_css_property("color") != colours[1]


def test_a_rename_and_a_change_of_the_whole_by_chance_are_grey(page, collector):
    compare(page, collector, "1.1", "1.2")
    assert not coloured(page) and "within the noise" in page.text("#change-figure")
    assert page.find("#functions [data-key=self]").get_attribute("title").startswith("Only moved")


def test_under_a_filter_nothing_is_greyed_and_the_page_says_so(page, collector):
    compare(page, collector, "1.0", "1.1", hideFrames="step3")
    assert not page.texts("#functions .noise") and "not greyed out" in page.text("#summary")


def test_the_releases_are_listed_with_their_verdicts_and_lead_to_the_comparison(page, collector):
    page.open(collector.url, service="shop", range="1h")
    assert page.text("#releases summary") == "Releases 1.2 · CPU time unchanged"
    page.click("#releases summary")
    assert page.texts("#releases tbody th") == ["1.2", "1.1", "1.0"]
    assert "step12 grew by" in page.text("#releases [data-verdict=regressed]")
    assert "from step1 to <b>one" in page.text("#releases [data-verdict=unchanged]")
    page.click("#release-cpu-1")
    assert (page.view["version"], page.view["base.version"], coloured(page)) == ("1.1", "1.0", ["step12"])
    page.click("#compare")
    assert page.view["range"] == "1h" and "version" not in page.view
    page.open(collector.url, service="once")
    assert not page.find("#releases").is_displayed()
