"""The collector's page in a headless browser, on profiles from real runs where the numbers matter."""

import contextlib
import functools
import re
import statistics
import subprocess
import time
from datetime import datetime, timezone

import pytest

from support.browser import IS_FIREFOX
from support.catalog import catalog_profiles
from support.collector import Collector, make_profile
from support.pprof import Profile, go_pprof
from support.profiling import compile_c
from support.reviewer import checked_collector
from support.tools import BIN, ROOT, wait_for

MS = 10**6
CATALOG = {"service": "catalog", "type": "cpu"}


@pytest.fixture(scope="module")
def collector(tmp_path_factory):
    with Collector(tmp_path_factory.mktemp("collector"), "--interval", 0.5, "--window", 0.5) as running:
        yield running


@pytest.fixture(scope="module")
def catalog(collector, tmp_path_factory):
    """The files of four Go CPU profiles, stored as two versions on four pods."""
    paths = catalog_profiles(tmp_path_factory.mktemp("catalog"), "cpu", 4)
    for index, path in enumerate(paths):
        labels = {"version": f"v{index // 2}", "zone": "ab"[index % 2], "pod": f"pod-{index}"}
        collector.add(path.read_bytes(), service="catalog", namespace="web", **labels)
    return paths


@pytest.fixture(scope="module")
def small(collector):
    """The view of a service whose numbers can be checked by eye."""
    stacks = {"main;read;parse": 100, "main;write;parse;parse;alloc": 200, "main;write": 700}
    collector.add(make_profile({stack: MS * value for stack, value in stacks.items()}, seconds=1), service="small")
    return {"service": "small"}


@contextlib.contextmanager
def profiled(collector, service, version, kind, program):
    """Runs a program under the real agent and sidecar. Yields a function that waits for more of its profiles."""
    command = [BIN / "podprof", "run", "--types", kind, "--backend", "collector", "--endpoint", collector.url]

    def stored():
        return len(collector.profiles(service=service, version=version))

    def await_more(count):
        wanted = stored() + count
        wait_for(lambda: stored() >= wanted, f"profiles of {service}", timeout=120, interval=0.2)

    with subprocess.Popen([*command, "--service", service, "--service-version", version, "--", program]) as run:
        try:
            yield await_more
        finally:
            run.terminate()


def test_one_click_puts_the_demos_regression_first(collector, page, tmp_path):
    subprocess.run([ROOT / "hack" / "demo-app" / "build", tmp_path], check=True)

    def has_samples(version, count):
        """A faster machine spends less time, and needs more profiles to show a change beyond the noise."""
        merged = collector.get("/api/profile", service="shop", type="cpu", version=version).body
        return Profile(merged).total() >= count * 10 * MS

    for version, count in (("1.0.0", 60), ("1.1.0", 150)):
        with profiled(collector, "shop", version, "cpu", tmp_path / f"shop-{version}") as await_more:
            await_more(8)
            wait_for(functools.partial(has_samples, version, count), "enough samples", timeout=180, interval=0.2)
    page.open(collector.url, service="shop")
    page.click("#compare")
    assert (page.view["base.version"], page.view["version"]) == ("1.0.0", "1.1.0")
    name, (change, _) = next(iter(page.rows().items()))
    assert name == "find_discount" and change > 0
    assert page.frame("find_discount").get_attribute("data-change") == "grown"

    page.click("#history-0")
    assert page.texts("#history .version title") == ["1.0.0", "1.1.0"]
    dots = page.values("#history circle")
    before = len(collector.profiles(service="shop", version="1.0.0"))
    assert len(dots) == len(collector.profiles(service="shop"))
    assert statistics.mean(dots[before:]) > 2 * statistics.mean(dots[: before - 1])  # the last was cut short


def test_two_time_ranges_of_heap_find_a_leak_that_is_not_the_largest_holder(collector, page, tmp_path):
    with profiled(collector, "leaky", "1", "heap", compile_c("collector/leaky.c", tmp_path / "leaky")) as await_more:
        await_more(3)
        middle = datetime.now(timezone.utc).isoformat()
        await_more(3)
    ranges = {"range": "custom", "from": middle, "base.range": "custom", "base.to": middle}
    page.open(collector.url, service="leaky", type="heap", compare=1, **ranges)
    assert next(iter(page.rows())) == "remember_session" and page.rows()["remember_session"][0] > 5 << 20
    page.open(collector.url, service="leaky", type="heap")
    assert page.find("#age") and page.rows()["fill_cache"][0] > 400 << 20
    page.click("#compare")  # with one version, it sets the later half against the earlier
    assert next(iter(page.rows())) == "remember_session"


def pprof_rows(paths, *options):
    """What `go tool pprof -top` says, for each second that was profiled."""
    top = go_pprof("-top", "-unit=ns", "-nodefraction=0", "-nodecount=100000", *options, *paths)
    seconds = sum(Profile(path).duration for path in paths) / 1e9
    lines = re.findall(
        r"^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)(?:ns)? +\S+% +(.+?)(?: \((?:partial-)?inline\))?$", top, re.M
    )
    assert len(lines) > 3
    return {name: pytest.approx((int(flat) / seconds, int(cum) / seconds), rel=1e-9) for flat, cum, name in lines}


@pytest.mark.parametrize(
    "boxes, options",
    [
        ({}, []),
        ({"showStacks": r"^go/format\."}, [r"-focus=^go/format\."]),
        ({"hideStacks": r"^(html|text)/template\."}, [r"-ignore=^(html|text)/template\."]),
        ({"hideFrames": r"^runtime\."}, [r"-hide=^runtime\."]),
        ({"showFrom": r"^main\.serve$"}, [r"-show_from=^main\.serve$"]),
        ({"showStacks": "net/http.(*conn).serve"}, [r"-focus=^net/http\.\(\*conn\)\.serve$"]),
        (
            {"showStacks": r"^go/\w+\.", "hideFrames": r"^go/\w+\.", "showFrom": r"^main\.serve$"},
            [r"-focus=^go/\w+\.", r"-hide=^go/\w+\.", r"-show_from=^main\.serve$"],
        ),
    ],
    ids=["none", "show stacks", "hide stacks", "hide frames", "show from", "a pasted name", "together"],
)
def test_each_filters_numbers_are_pprofs(collector, page, catalog, boxes, options):
    page.open(collector.url, **CATALOG)
    for box, text in boxes.items():
        page.type(box, text)
    assert page.rows() == pprof_rows(catalog, *options)


def test_each_menus_numbers_are_pprofs(collector, page, catalog):
    by_weight = sorted(catalog, key=lambda path: Profile(path).total() / Profile(path).duration)
    menus = [("version", "v1", catalog[2:]), ("zone", "b", catalog[1::2]), ("pod", "pod-0", catalog[:1])]
    for menu, value, paths in [*menus, ("heaviest", "50", by_weight[2:])]:
        page.open(collector.url, **CATALOG)
        page.choose(menu, value)
        assert page.rows() == pprof_rows(paths), menu
    page.open(collector.url, **CATALOG, focus="main.serve")
    assert page.rows() == pprof_rows(catalog, r"-focus=^main\.serve$")


def test_the_download_is_the_selection(collector, page, catalog):
    page.open(collector.url, **CATALOG, version="v0")
    saved = page.download("catalog-v0-cpu.pb.gz")
    assert page.rows() == pprof_rows([saved])
    assert Profile(saved).total() == sum(Profile(path).total() for path in catalog[:2])


def test_frames_are_coloured_by_package(collector, page, catalog):
    page.open(collector.url, **CATALOG)
    names = ["net/http.(*conn).serve", "net/http.HandlerFunc.ServeHTTP", "go/format.Source"]
    first, second, other = (page.frame(name).value_of_css_property("background-color") for name in names)
    assert first == second != other
    packages = {
        ("std::vector<int>::push_back(int&&)", "/usr/lib/libapp.so"): "std",
        ("<serde_json::Value as core::fmt::Debug>::fmt", ""): "serde_json",
        ("java.util.HashMap.get", "HashMap.java"): "java.util",
        ("dispatch", "/usr/lib/python3/site-packages/flask/app.py"): "flask",
        ("handle", "/app/node_modules/express/lib/router.js"): "express",
        ("github.com/a/b.(*T).Run[go.shape.a/b]", "/src/b/t.go"): "github.com/a/b",
        ("memcpy", "/lib/libc.so.6"): "libc.so.6",
    }
    call = "return import('./stacks.js').then(({packageOf}) => arguments[0].map((each) => packageOf(...each)))"
    assert page.script(call, list(packages)) == list(packages.values())


def test_a_comparison_is_scaled_by_profiled_time_and_keeps_what_is_gone(collector, page):
    collector.add(
        make_profile({"main;same": 900 * MS, "main;old": 600 * MS}, seconds=30), service="uneven", version="1"
    )
    collector.add(make_profile({"main;same": 300 * MS, "main;new": 50 * MS}, seconds=10), service="uneven", version="2")
    page.open(collector.url, service="uneven")
    page.click("#compare")
    changes = {name: round(self / MS, 6) for name, (self, _) in page.rows().items()}
    assert list(changes.items()) == [("old", -20), ("new", 5), ("main", 0), ("same", 0)]
    assert [page.frame(name).get_attribute("data-change") for name in ("old", "new")] == ["shrunk", "grown"]
    assert "Only 1 profile on one side" in page.text("#summary")
    page.choose("scale", "share")
    assert page.rows()["main"][1] == pytest.approx(0, abs=1)


def test_young_heaps_compare_with_old(collector, page):
    for pod, age, size in (("young", 60, 100), ("old", 90000, 900), ("older", 99000, 1100)):
        collector.add(make_profile({"main;cache": size}, "bytes", age=age), kind="HEAP", service="ages", pod=pod)
    page.open(collector.url, service="ages", compare=1)
    page.choose("age", "86400-")
    page.choose("base.age", "0-600")
    assert page.rows()["cache"] == (900, 900)


def test_focus_merges_all_callers_and_callees(collector, page, small):
    page.open(collector.url, **small)
    page.click('.name[aria-label="parse"]')
    frames = page.script("return [...document.querySelectorAll('.frame')].map((f) => [f.offsetTop / 22, f.ariaLabel])")
    assert sorted(map(tuple, frames)) == [
        (0, "main, 100 ms/s"),
        (0, "main, 200 ms/s"),
        (1, "read, 100 ms/s"),
        (1, "write, 200 ms/s"),
        (2, "parse, 300 ms/s"),
        (3, "parse, 200 ms/s"),
        (4, "alloc, 200 ms/s"),
    ]


def test_the_url_holds_zoom_search_and_sort(collector, page, small):
    page.open(collector.url, **small)
    assert list(page.rows())[:3] == ["write", "alloc", "parse"]
    page.hover(page.frame("write"))
    assert page.text("#tooltip").split()[:5] == ["write", "Total", "900", "ms/s", "90.0%"]
    page.click(page.frame("write"))
    page.type("search", "A")
    page.click("#sort-total")
    page.click("#sort-total")
    page.open(page.driver.current_url)
    assert page.texts(".frame") == ["all", "main", "write", "parse", "parse", "alloc"]
    assert page.texts(".frame.found") == ["main", "parse", "parse", "alloc"]
    assert list(page.rows()) == ["read", "alloc", "parse", "main"]
    page.click("#clear-filters")
    assert "read" in page.texts(".frame")
    page.driver.back()
    wait_for(lambda: "read" not in page.texts(".frame"), "Back to restore the zoom")


def test_the_keyboard_is_enough(collector, page, small):
    page.open(collector.url, **small)
    page.press("g", "ARROW_DOWN", "ARROW_DOWN", "ARROW_RIGHT", "ENTER")
    assert page.view["zoom"] == '["main","read"]'
    page.press("ARROW_DOWN", "f", "h")
    assert (page.view["focus"], page.view["history"]) == ("parse", "parse")
    page.press("ESCAPE", "ESCAPE", "?")
    assert not {"zoom", "focus", "history"} & set(page.view) and page.find("#keys").is_displayed()
    page.press("ESCAPE", "/", "c")
    wait_for(lambda: page.view.get("search") == "c" and "compare" not in page.view, "the typing to be a search")


@pytest.mark.skipif(IS_FIREFOX, reason="its driver cannot switch the system's theme")
def test_the_theme_follows_the_system_until_it_is_switched(collector, page, small):
    def lightness():
        return int(re.search(r"\d+", page.find("body").value_of_css_property("background-color"))[0])

    page.open(collector.url, **small)
    assert lightness() > 200
    dark = {"features": [{"name": "prefers-color-scheme", "value": "dark"}]}
    page.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", dark)
    wait_for(lambda: lightness() < 50, "the dark theme")
    page.click("#theme")
    page.open(collector.url, **small)
    assert lightness() > 200


def test_names_and_labels_stay_text(collector, page):
    markup = "<img src=x onerror=alert(1)>'\"&amp</script>"
    profile = make_profile({f"main;{markup}": 5, "__proto__;constructor": 1}, unit="__proto__", comment=markup)
    collector.add(profile, service="hostile", namespace=markup, version=markup, zone=markup, pod=markup)
    page.open(collector.url, service="hostile", version=markup, focus=markup, history=markup, search="(" + markup)
    page.hover(page.find(".focused"))
    panels = ("#flame", "#history svg", "#timeline", "#function")
    for part in ("#subject", "#selection", "#summary", "#summary ul", *panels, "#tooltip"):
        assert markup in page.texts(part)[0], part
    page.click("#clear-filters")
    assert set(page.rows()) == {"main", markup, "__proto__", "constructor"}
    assert page.texts("main img, main script, #selection img, #subject img, #tooltip img") == []
    page.click("#home")
    assert markup in page.texts("#other-services")[0] and page.texts("main img, main script") == []
    loaded = page.script("return performance.getEntriesByType('resource').map((each) => each.name)")
    assert all(url.startswith(collector.url) for url in loaded)


def test_each_empty_page_says_what_to_do(page, tmp_path):
    with Collector(tmp_path) as empty:
        page.open(empty.url)
        assert f"podprof run --backend collector --endpoint {empty.url} " in page.text("#notice")
        empty.create(namespace="web")
        wait_for(lambda: "podprof doctor -n web" in page.text("#notice"), "the page to notice the agent")
        empty.add(make_profile({"main": 1}, taken=time.time() - 3 * 86400), namespace="web")
        page.click("#refresh")
        page.click("#other-services a")
        assert "No profile matches" in page.text("#notice")
        page.click("#widen")
        assert list(page.rows()) == ["main"]
        page.type("showStacks", "absent")
        assert "No stack passes the filters" in page.text("#flame-panel")
        page.open(empty.url, service="mistyped")
        assert "no such service" in page.text("#notice")
    page.click("#refresh")
    assert "does not answer" in page.text("#notice")
    assert all("Failed to load resource" in fault for fault in page.faults())


def test_the_page_says_what_it_does_with_profiles_that_have_no_duration(collector, page):
    for version, seconds in (("1", 1), ("1", 0), ("2", 0)):
        collector.add(make_profile({"main": 100 * MS}, seconds=seconds), service="untimed", version=version)
    page.open(collector.url, service="untimed", version="1", history="main")
    assert page.rows()["main"][0] == 100 * MS
    assert "Left out: 1 profile with no duration" in page.text("#summary")
    assert "Left out: 2 profiles with no duration" in page.text("#history")
    page.open(collector.url, service="untimed", version="2")
    assert page.rows()["main"][0] == 100 * MS and "for each profile, not each second" in page.text("#summary")


def test_versions_in_different_units_share_no_picture(collector, page):
    for version, unit in (("1", "count"), ("2", "nanoseconds")):
        collector.add(make_profile({"main": 100}, unit=unit), service="unlike", version=version)
    page.open(collector.url, service="unlike", version="2", history="main")
    assert len(page.texts("#history circle")) == 1 and "1 profile in other units" in page.text("#history")
    page.click("#compare")
    assert "in nanoseconds and the baseline in count" in page.text("#notice")


def test_the_page_asks_for_a_token_when_it_is_opened_directly(page, tmp_path):
    with checked_collector(tmp_path, tls=False) as (guarded, api):
        guarded.add(make_profile({"main": 1}))
        page.open(guarded.url, service="shop")
        assert "podprof ui" in page.text("#notice")
        page.find("#token").send_keys("pasted")
        page.press("ENTER")
        assert list(page.rows()) == ["main"] and "pasted" in [each.json["spec"].get("token") for each in api.requests]
        page.leave()
    assert all("401" in fault for fault in page.faults())
