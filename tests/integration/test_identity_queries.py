"""The collector and its page match functions by their identity, and read other tools' files by their default column."""

import json
import subprocess
import time

import pytest

from support.collector import Collector, make_columns_profile, make_profile
from support.pprof import Profile
from support.tools import BIN

MS = 10**6
SHOP = {"namespace": "", "service": "shop", "type": "cpu"}


def add_release(collector, number, prices, stock, line, service="shop"):
    folder = f"/srv/releases/{number}"
    stacks = {
        f"main;run@{folder}/v1/prices.js:5": prices,
        f"main;run@{folder}/v1/stock.js:5": stock,
        f"main;run@{folder}/v2/stock.js:5": 10,
        f"main;(anonymous:{line})@{folder}/app.js:9": 100,
        f"main;(anonymous:{line + 20})@{folder}/app.js:29": 50,
        f"main;(anonymous:70)@{folder}/other.js:70": 7,
    }
    profile = make_profile({stack: MS * value for stack, value in stacks.items()}, seconds=1, taken=taken(number))
    collector.add(profile, service=service, version=str(number), pod=f"pod-{number}")


def taken(release):
    return time.time() - 300 + 60 * release


@pytest.fixture(scope="module")
def collector(tmp_path_factory):
    with Collector(tmp_path_factory.mktemp("collector")) as running:
        add_release(running, 1, prices=100, stock=400, line=2)
        add_release(running, 2, prices=400, stock=100, line=3)
        yield running


def selves(page, *keys):
    return {name: tuple(each / MS for each in amounts) for name, amounts in page.rows(keys=keys or ["self"]).items()}


def test_a_tree_keeps_the_recorded_names_and_adds_identities(collector):
    tree = collector.get("/api/tree", **SHOP, version="2").json
    identities = {tuple(tree["functions"][index]): (name, file) for index, name, file in tree["identities"]}
    assert identities["(anonymous:3)", "/srv/releases/2/app.js"] == ("(anonymous)", "/srv/releases/*/app.js")
    assert {tuple(each) for each in tree["functions"]} - set(identities) == {("main", "")}


@pytest.mark.parametrize(
    "question, wanted",
    [
        ({"function": "run"}, [510, 510]),
        ({"function": "run", "file": "/srv/releases/*/v1/stock.js"}, [400, 100]),
        ({"function": "run", "file": "/srv/releases/1/v1/stock.js"}, [400, 0]),
        ({"function": "run", "file": ""}, [0, 0]),
        ({"function": "(anonymous:2)"}, [100, 0]),
        ({"function": "(anonymous)", "file": "/srv/releases/*/app.js"}, [150, 150]),
    ],
)
def test_a_history_is_asked_for_by_either_form(collector, question, wanted):
    assert [point["self"] / MS for point in collector.get("/api/history", **SHOP, **question).json["points"]] == wanted


def test_the_fleet_ranks_a_function_once_for_all_builds(collector):
    ranking = collector.get("/api/fleet/functions", type="cpu").json
    shares = {(each["name"], each["file"]): each["amount"] / ranking["all"] for each in ranking["functions"]}
    assert len(shares) == len(ranking["functions"]) == 5
    assert shares["(anonymous)", "/srv/releases/*/app.js"] == pytest.approx(150 / 667, abs=0.001)
    assert shares["(anonymous:70)", "/srv/releases/*/other.js"] == pytest.approx(7 / 667, abs=0.001)


def test_a_comparison_matches_functions_by_identity(collector, page):
    page.open(collector.url, service="shop")
    page.click("#compare")
    assert selves(page, "before", "after") == {
        "run · prices.js": (100, 400),
        "run · v1/stock.js": (400, 100),
        "run · v2/stock.js": (10, 10),
        "(anonymous) · app.js": (150, 150),
        "(anonymous) · other.js": (7, 7),
        "main": (0, 0),
    }
    page.click('#functions [aria-label="run · v1/stock.js"]')
    assert page.rows("#lines", ["before", "after"]) == {"/srv/releases/*/v1/stock.js:5": (400 * MS, 100 * MS)}


def test_one_version_keeps_its_lines_and_its_history_goes_on(collector, page):
    page.open(collector.url, service="shop", version="2")
    assert selves(page)["(anonymous:3)"] == (100,) and selves(page)["(anonymous:23)"] == (50,)
    page.click('[aria-label="History of (anonymous:3)"]')
    assert page.values("#history circle") == [150 * MS, 150 * MS] and page.text("#history code") == "(anonymous)"
    page.click('[aria-label="History of run · prices.js"]')
    assert page.values("#history circle") == [100 * MS, 400 * MS]


def test_a_focus_lasts_into_a_comparison(collector, page):
    page.open(collector.url, service="shop", version="2", focus="(anonymous:3)")
    assert page.rows("#lines") == {"/srv/releases/2/app.js:9": (100 * MS, 100 * MS)}
    page.click("#compare")
    assert page.text("#flame-panel code") == "(anonymous) · app.js"
    assert selves(page, "before", "after")["(anonymous) · app.js"] == (150, 150)


def test_a_bare_name_in_a_link_or_a_filter_means_all_that_have_it(collector, page):
    page.open(collector.url, service="shop", version="2", focus="run")
    assert selves(page) == {"run": (510,), "main": (0,)}
    page.open(collector.url, service="shop", version="2", search="^run$")
    assert list(page.rows()) == ["run · prices.js", "run · v1/stock.js", "run · v2/stock.js"]
    page.open(collector.url, service="shop", version="2", showStacks="run · v2/stock.js")
    assert selves(page) == {"run · v2/stock.js": (10,), "main": (0,)}
    page.open(collector.url, service="shop", version="2", hideStacks="stock")  # a file is no name
    assert "run · v1/stock.js" in page.rows()


@pytest.mark.parametrize(
    "columns, default, in_diff, in_collector",
    [
        ({"alloc_space/bytes": 1000, "inuse_objects/count": 2, "inuse_space/bytes": 10}, "alloc_space", 1000, 1000),
        ({"alloc_space/bytes": 1000, "inuse_space/bytes": 10}, "absent", 10, 10),
        ({"alloc_space/bytes": 1000, "inuse_space/bytes": 10}, "", 10, 10),
        ({"alloc_objects/count": 3, "alloc_space/bytes": 1000}, "alloc_objects", 3, 1000),
    ],
)
def test_a_file_is_read_by_its_default_column(collector, tmp_path, columns, default, in_diff, in_collector):
    file = tmp_path / "other.pb.gz"
    query = {"namespace": "", "service": f"other-{in_diff}-{len(default)}", "type": "alloc"}
    file.write_bytes(make_columns_profile(columns, default))
    done = subprocess.run([BIN / "podprof", "diff", "--output", "json", file, file], capture_output=True, check=True)
    assert json.loads(done.stdout)["functions"][0]["total"]["new"] == in_diff

    collector.add(file.read_bytes(), kind="HEAP_ALLOC", service=query["service"])
    assert sum(collector.get("/api/tree", **query).json["nodes"][2::3]) == in_collector
    assert [point["mean"] for point in collector.get("/api/timeline", **query).json["points"]] == [in_collector]
    assert Profile(collector.get("/api/profile", **query).body).total() == in_collector
