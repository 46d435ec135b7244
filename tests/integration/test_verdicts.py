"""podprof verdict, and the verdicts that the collector gives unasked."""

import contextlib
import json
import math
import random
import sqlite3
import subprocess
import time

import pytest

from support.collector import Collector, bulky, make_profile
from support.releases import PERIOD, START, USUAL, add_release, changed, podprof, verdict
from support.tools import BIN, wait_for

MIB = 2**20


@pytest.fixture
def collector(tmp_path):
    with Collector(tmp_path) as running:
        yield running


def judge(collector, base, new, **options):
    add_release(collector, "1", base, **options)
    add_release(collector, "2", new, start=40, **options)
    return verdict(collector)


def found(report):
    return [each["name"] for each in report["functions"] if each["isChanged"]]


def kept(collector, version, kind="cpu"):
    releases = collector.get("/api/releases", service="shop", type=kind).json["releases"]
    return next(each for each in releases if each["version"] == version).get("judged", {})


# ---- The four verdicts ----


def test_a_regression_is_named_with_an_interval_that_holds_the_truth(collector):
    report = judge(collector, USUAL, changed(step8=2, step3=0.5))
    grown, shrunk = report["functions"]
    truth = 100 * USUAL["main;serve;step8"] / sum(USUAL.values())
    assert (report["verdict"], report["base"], report["new"]) == ("regressed", "1", "2")
    assert (grown["name"], shrunk["name"]) == ("step8", "step3")
    assert 0 < grown["low"] < truth < grown["high"] and grown["low"] < grown["change"] < grown["high"]
    table = podprof("verdict", "--endpoint", collector.url, "--service", "shop", "1", "2")
    assert table.stdout.startswith("regressed: shop 2 against 1") and "step8 grew by" in table.stdout


def test_a_release_in_which_something_shrank_has_improved(collector):
    report = judge(collector, USUAL, changed(step3=0.5))
    assert (report["verdict"], found(report)) == ("improved", ["step3"])


def test_an_equal_release_is_unchanged_unless_the_threshold_is_finer_than_the_noise(collector):
    report = judge(collector, USUAL, USUAL)
    assert report["verdict"] == "unchanged" and report["functions"] and not found(report)
    assert all(each["low"] < 0 < each["high"] for each in report["functions"])
    fine = verdict(collector, "--threshold", 0.2)
    assert fine["verdict"] == "undecided" and fine["neededProfiles"] > 40 and "may have grown" in fine["summary"]


def test_too_few_profiles_are_undecided_and_it_says_how_many_more(collector):
    add_release(collector, "1")
    add_release(collector, "2", changed(step0=3), start=40, minutes=3)
    report = verdict(collector)
    assert (report["verdict"], report["neededProfiles"]) == ("undecided", 7) and "7 more profiles" in report["summary"]


def test_an_idle_service_is_undecided(collector):
    assert judge(collector, {}, {})["verdict"] == "undecided"


def test_growth_that_is_spread_over_many_small_functions_is_named_by_their_caller(collector):
    def costs(factor):
        return USUAL | {f"main;serve;encode;field{number}": 0.5 * factor for number in range(100)}

    first = judge(collector, costs(1), costs(1.8))["functions"][0]
    assert (first["name"], first["of"], first["isChanged"]) == ("encode", "total", True)


def test_two_functions_of_one_name_are_two(collector):
    def costs(prices, stock):
        return USUAL | {"main;run@prices.py:1": prices, "main;run@stock.py:1": stock}

    functions = judge(collector, costs(20, 80), costs(80, 20))["functions"]
    assert [(each["file"], each["change"] > 0) for each in functions] == [("prices.py", True), ("stock.py", False)]


# ---- What is no regression ----

MOVES = {
    "renamed": ({"main;serve;price": 90}, {"main;serve;reckon": 90}),
    "moved to another file": ({"main;price@a.py:1": 90}, {"main;price@b.py:9": 90}),
    "inlined": ({"main;price": 10, "main;price;round": 80}, {"main;price": 90}),
    "split off": ({"main;price": 90}, {"main;price": 10, "main;price;round": 80}),
    "inlined at times": ({"main;a": 10, "main;a;b": 80}, {"main;a": 60, "main;a;b": 30}),
    "inlined into two": ({"main;a;c": 45, "main;b;c": 45}, {"main;a": 45, "main;b": 45}),
    "a class renamed": ({"main;A.x": 30, "main;A.x;A.y": 60}, {"main;B.x": 30, "main;B.x;B.y": 60}),
    "called another way": ({"main;a;c": 90, "main;b": 20}, {"main;a;b;c": 90, "main;b": 20}),
}


@pytest.mark.parametrize("move", MOVES)
def test_cost_that_only_moved_is_no_change(collector, move):
    before, after = MOVES[move]
    assert judge(collector, USUAL | before, USUAL | after)["verdict"] == "unchanged"
    assert (
        podprof(
            "diff", "--endpoint", collector.url, "--service=shop", "--scale=share", "--threshold=1", 1, 2
        ).returncode
        == 0
    )


def test_a_rename_hides_neither_its_own_growth_nor_a_newcomer(collector):
    after = {"main;serve;reckon": 90, "main;serve;audit": 30, "main;log;format2": 100}
    report = judge(collector, USUAL | {"main;serve;price": 90, "main;log;format": 40}, USUAL | after)
    assert found(report) == ["format2", "audit"] and "from price to reckon" in " ".join(report["notes"])


def test_a_function_that_is_gone_elsewhere_excuses_nothing(collector):
    kept_on = {"main;report": 5, "main;cart": 5}
    report = judge(collector, USUAL | kept_on | {"main;report;old": 60}, USUAL | kept_on | {"main;cart;new": 60})
    assert (report["verdict"], found(report)) == ("regressed", ["new", "old"])


def test_warming_up_is_no_regression(collector):
    def warming(minute, _):
        return USUAL | {"compiler": 2 + 150 * math.exp(-minute / 8)}

    assert judge(collector, USUAL | {"compiler": 2}, warming)["verdict"] != "regressed"


def test_one_odd_pod_is_no_regression(collector):
    def with_leader(minute, _):
        return USUAL | ({"main;lead": 100} if minute % 4 == 0 else {})

    assert judge(collector, USUAL, with_leader)["verdict"] != "regressed"


# ---- Traffic ----


@pytest.mark.parametrize("traffic", [0.65, 1.5])
def test_traffic_that_differs_within_its_swings_is_taken_out_and_hides_no_regression(collector, traffic):
    add_release(collector, "1")
    add_release(collector, "2", start=40, traffic=traffic)
    add_release(collector, "3", changed(step8=2), start=80, traffic=traffic)
    same = verdict(collector, 1, 2)
    assert (same["verdict"], same["traffic"]["finding"]) == ("unchanged", "differs") and "traffic" in same["notes"][0]
    assert found(verdict(collector, 1, 3)) == ["step8"]


def test_everything_doubling_under_steady_load_is_a_regression_that_may_be_traffic(collector):
    report = judge(collector, USUAL, {stack: 2 * cost for stack, cost in USUAL.items()}, swing=0.02)
    assert (report["verdict"], report["traffic"]["finding"]) == ("regressed", "unknown")
    assert report["whole"]["low"] < 100 < report["whole"]["high"] and report["summary"].startswith("The whole grew")
    assert "profiles cannot tell" in report["notes"][0]


def test_bursts_do_not_excuse_twice_the_cost_and_one_pod_does_not_pass_half_as_much_again(collector):
    add_release(collector, "1", swing=0.5, minutes=120)
    add_release(collector, "2", start=120, swing=0.5, minutes=120, traffic=2.1)
    assert verdict(collector)["verdict"] == "regressed"
    add_release(collector, "1", swing=0.02, pods=1, service="lone")
    add_release(collector, "2", start=40, swing=0.02, pods=1, traffic=1.4, service="lone")
    report = verdict(collector, service="lone")
    assert (
        report["verdict"] == "undecided" and "The whole may" in report["summary"] and "more pods" in report["summary"]
    )


@pytest.mark.parametrize("swing", [0.02, 0.3])
def test_where_timers_and_requests_disagree_on_the_traffic_no_plain_regression_is_claimed(collector, swing):
    def with_timers(_, load):
        return USUAL | {f"timer{number}": 25 / load for number in range(12)}

    add_release(collector, "1", with_timers, swing=swing)
    add_release(collector, "2", with_timers, start=40, swing=swing, traffic=1.5)
    report = verdict(collector)
    assert report["verdict"] == "unchanged" or report["traffic"]["finding"] == "unknown"


def test_a_rise_that_was_under_way_before_the_release_is_traffic(collector):
    add_release(collector, "1", swing=0.02, traffic=lambda minute: 1 + minute / 80)
    add_release(collector, "2", start=40, swing=0.02, traffic=lambda minute: 1.5 + minute / 80)
    assert verdict(collector)["verdict"] == "unchanged"


def test_a_timer_does_not_regress_when_traffic_falls(collector):
    def with_timer(_, load):
        return USUAL | {"timer": 40 / load}

    add_release(collector, "1", with_timer)
    add_release(collector, "2", with_timer, start=40, traffic=0.6)
    assert verdict(collector)["verdict"] == "unchanged"


def test_a_function_that_is_most_of_the_program_is_not_taken_for_traffic(collector):
    report = judge(collector, {"work": 700, "other": 300}, {"work": 1400, "other": 300}, swing=0.02)
    assert found(report) == ["work"] and report["functions"][0]["change"] == pytest.approx(70, abs=10)


@pytest.mark.parametrize("seed", range(5))
def test_a_function_that_takes_over_a_thinly_sampled_program_is_named(collector, seed):
    thin = {stack: cost / 100 for stack, cost in USUAL.items()}
    add_release(collector, f"1.{seed}", thin | {"main;scan": 0.8}, minutes=15, pods=1, swing=0.02)
    add_release(collector, f"2.{seed}", thin | {"main;scan": 25}, start=15, minutes=10, pods=1, swing=0.02)
    assert verdict(collector)["summary"].startswith("scan grew")


# ---- Heaps ----


def add_heaps(collector, version, start, ages, sizes):
    """`sizes` gives MiB by function, from the process's age in hours."""
    chance = random.Random(version)
    for number, age in enumerate(ages):
        stacks = {name: round(size * MIB * chance.gauss(1, 0.02)) for name, size in sizes(age / 60).items()}
        heap = make_profile(stacks, "bytes", 0, START + 60 * start + number, age=60 * age, period=MIB // 2)
        collector.add(heap, kind="HEAP", version=version, pod=f"{version}-{number % 4}")


def leaking(rate):
    return lambda hours: {"cache": 300, "buffers": 200, "sessions": 20 + rate * hours}


OLD, YOUNG, ALL_AGES = range(600, 660), range(1, 61), range(1, 660, 5)


@pytest.mark.parametrize(
    "base_ages, base_rate, new_rate, expected",
    [
        (ALL_AGES, 100, 100, "unchanged"),
        (ALL_AGES, 100, 300, "regressed"),
        (ALL_AGES, 200, 0, "improved"),
        (OLD, 0, 0, "unchanged"),
        (OLD, 0, 100, "regressed"),
    ],
)
def test_heaps_are_judged_at_the_same_age(collector, base_ages, base_rate, new_rate, expected):
    add_heaps(collector, "1", 0, base_ages, leaking(base_rate))
    add_heaps(collector, "2", 60, YOUNG, leaking(new_rate))
    report = verdict(collector, "--type", "heap")
    assert (report["verdict"], found(report)) == (expected, ["sessions"] * (expected != "unchanged"))


@pytest.mark.parametrize("new_rate", [0, 30, 90])
def test_a_young_release_is_not_called_leaner_than_an_old_one(collector, new_rate):
    add_heaps(collector, "1", 0, OLD, leaking(30))
    add_heaps(collector, "2", 60, YOUNG, leaking(new_rate))
    report = verdict(collector, "--type", "heap")
    assert report["verdict"] != "improved" and "are older" in report["notes"][0]
    assert new_rate <= 30 or report["verdict"] != "unchanged"
    assert "all younger" in podprof("diff", "--endpoint", collector.url, "--service=shop", "--type=heap", 1, 2).stderr


def test_the_steady_rise_of_a_leak_is_not_taken_for_noise(collector):
    add_heaps(collector, "1", 0, range(1, 15), lambda _: {"buffers": 2})
    add_heaps(collector, "2", 60, range(1, 7), lambda hours: {"buffers": 2, "sessions": 1200 * hours})
    done = podprof("diff", "--endpoint", collector.url, "--service=shop", "--type=heap", "--threshold=50", 1, 2)
    assert done.returncode == 1 and "more in sessions" in done.stderr


def test_the_last_heap_of_a_killed_process_is_left_out(collector):
    add_heaps(collector, "1", 0, YOUNG, leaking(0))
    add_heaps(collector, "2", 60, YOUNG, leaking(0))
    last = make_profile({"sessions": 9000 * MIB}, "bytes", 0, START + 3630, age=1800)
    collector.add(last, kind="HEAP", version="2", pod="2-0", ended="oom-kill")
    assert verdict(collector, "--type", "heap")["verdict"] == "unchanged"


# ---- Which releases, and waiting ----


def test_a_release_is_judged_against_the_one_that_it_replaced_and_not_a_withdrawn_canary(collector):
    add_release(collector, "1", minutes=100)
    add_release(collector, "canary", changed(step8=3), start=10, minutes=30)
    wait_for(lambda: kept(collector, "canary").get("verdict") == "regressed", "the canary's verdict")
    wait_for(lambda: not collector.metric('release_verdicts{verdict="regressed"}'), "the withdrawn canary to go")
    add_release(collector, "2", start=100)
    assert (verdict(collector)["base"], verdict(collector, "canary")["base"]) == ("1", "1")


def test_a_canary_that_is_tried_again_at_once_is_not_judged_against_its_failed_self(collector):
    add_release(collector, "1", minutes=80)
    add_release(collector, "2", changed(step8=3), start=10, minutes=20)
    add_release(collector, "3", changed(step8=3), start=36)
    assert (verdict(collector)["base"], verdict(collector)["verdict"]) == ("1", "regressed")


def test_wait_outlasts_a_release_with_no_profiles_and_a_restart_of_the_collector(collector):
    add_release(collector, "1")
    command = [BIN / "podprof", "verdict", "--endpoint", collector.url, "--service=shop", "--wait=1m30s", "2"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as waiting:
        assert "no cpu profiles of version 2" in waiting.stderr.readline()
        collector.stop()
        assert "cannot reach" in waiting.stderr.readline()
        collector.start()
        add_release(collector, "2", changed(step0=3), start=40, minutes=2)
        assert any("8 more profiles" in line for line in waiting.stderr)
        add_release(collector, "2", changed(step0=3), start=42)
        assert "step0 grew" in waiting.communicate()[0] and waiting.returncode == 1


def test_wait_ends_undecided_when_its_time_is_up(collector):
    add_release(collector, "1", minutes=2)
    add_release(collector, "2", start=40, minutes=2)
    began = time.monotonic()
    assert verdict(collector, "--wait", "2s")["verdict"] == "undecided" and time.monotonic() - began >= 2


def test_bad_input_is_no_verdict(collector):
    add_release(collector, "1", minutes=6)
    cases = {
        "": "no version before 1",
        "1 7": "no cpu profiles of version 7",
        "--type heap": "no heap profiles of any version",
        "--type speed": "is not a profile type",
        "--wait soon": "--wait needs a duration",
        "--threshold 0": "--threshold must be above 0",
        "1 2 3": "at most two versions",
        "--service absent": "no service absent",
    }
    for options, cause in cases.items():
        done = podprof("verdict", "--endpoint", collector.url, "--service", "shop", *options.split())
        assert done.returncode == 2 and cause in done.stderr, options
    for name, value in [("threshold", "nan"), ("threshold", "5%"), ("scale", "work"), ("base.from", "x")]:
        reply = collector.get("/api/verdict", service="shop", type="cpu", **{name: value})
        assert reply.status == 400 and name in reply.message


def test_names_stay_text(collector):
    add_release(collector, "1")
    add_release(collector, 'a"b\\&', USUAL | {"\x1b[2J<b>": 200}, start=40)
    done = podprof("verdict", "--endpoint", collector.url, "--service=shop", 'a"b\\&')
    assert "?[2J<b> grew" in done.stdout and "\x1b" not in done.stdout + done.stderr
    labels = 'namespace="",service="shop",type="cpu",version="a\\"b\\\\&",verdict="regressed"'
    wait_for(lambda: collector.metric(f"release_verdict{{{labels}}}"), "the metric")


# ---- Unasked ----


def test_the_collector_judges_as_profiles_arrive_and_keeps_its_verdict(collector):
    def gauge(word):
        labels = f'namespace="",service="shop",type="cpu",version="2",verdict="{word}"'
        return collector.metric(f"release_verdict{{{labels}}}")

    add_release(collector, "1")
    add_release(collector, "2", changed(step8=2.5), start=40, minutes=3)
    wait_for(lambda: gauge("undecided"), "the first look")
    add_release(collector, "2", changed(step8=2.5), start=43)
    wait_for(lambda: kept(collector, "2") == verdict(collector), "the last look")
    wait_for(lambda: gauge("regressed"), "the metric")
    assert not gauge("undecided") and collector.metric('release_verdicts{verdict="regressed"}') == 1
    assert "shop 2 has regressed in cpu against 1. step8 grew" in collector.log.read_text()
    collector.stop()
    collector.start()
    wait_for(lambda: gauge("regressed"), "the metric after a restart")
    assert found(kept(collector, "2")) == ["step8"] and not kept(collector, "1")


def test_a_store_from_before_verdicts_opens_and_its_releases_are_judged(collector):
    add_release(collector, "1")
    add_release(collector, "2", changed(step8=2.5), start=40)
    collector.stop()
    with contextlib.closing(sqlite3.connect(collector.data / "podprof.db")) as db:
        db.executescript("DROP TABLE verdicts; PRAGMA user_version = 3")
    collector.start()
    wait_for(lambda: kept(collector, "2").get("verdict") == "regressed", "the verdict")
    assert len(collector.profiles()) == 80


def test_a_base_of_which_only_folded_sums_are_left_still_serves(tmp_path):
    def with_rare_stacks(costs):
        return lambda minute, _: costs | {f"main;rare{minute}-{each};shared": 1 for each in range(100)}

    with Collector(tmp_path, "--max-size-mb", 5) as collector:
        add_release(collector, "1", with_rare_stacks(USUAL), minutes=180)
        for _ in range(100):
            collector.add(bulky(50, taken=START + 60 * 181), kind="WALL")
        wait_for(lambda: not collector.profiles(version="1"), "the single profiles to go")
        add_release(collector, "2", with_rare_stacks(USUAL), start=182)
        add_release(collector, "3", with_rare_stacks(changed(step8=2.5)), start=222)
        same = verdict(collector, 1, 2)
        assert same["verdict"] == "unchanged" and "folded" in same["notes"][-1]
        assert found(verdict(collector, 1, 3)) == ["step8"]


def test_profiles_with_more_functions_than_the_limit_still_get_a_verdict(collector):
    for number in range(24):
        names = {f"main;only{number}-{each}": 1 for each in range(3000)}
        profile = make_profile({"main;work": 10**6 * (1 + number // 12)} | names, taken=START + 60 * number)
        collector.add(profile, version=str(number // 12), pod=str(number))
    report = verdict(collector)
    assert report["verdict"] == "regressed" and "folded" in report["notes"][-1]


# ---- diff ----


def test_diff_sums_every_profile_although_it_reads_a_sample(collector):
    for number in range(900):
        collector.add(make_profile({"main": 10}, taken=START + number), version=str(min(number // 300, 1)))
    for scale, new in (("none", 6000), ("share", 3000)):
        done = podprof("diff", "--endpoint", collector.url, "--service=shop", "--scale", scale, "-o", "json", 0, 1)
        report = json.loads(done.stdout)
        assert (report["all"]["base"], report["all"]["new"], report["perSecond"]) == (3000, new, False)


def test_diff_shows_intervals_and_fails_only_beyond_the_noise(collector):
    add_release(collector, "1", minutes=10)
    add_release(collector, "2", start=40, minutes=10, traffic=1.15)
    add_release(collector, "3", changed(step0=4), start=80)
    diff = ["diff", "--endpoint", collector.url, "--service=shop", "--threshold=1"]
    noise = podprof(*diff, 1, 2)
    assert noise.returncode == 0 and "but within the noise" in noise.stderr and "INTERVAL" in noise.stdout
    grown = podprof(*diff, "--scale=share", "-o", "json", 1, 3)
    first = json.loads(grown.stdout)["functions"][0]
    assert grown.returncode == 1 and (first["function"], first["selfInterval"]["outcome"]) == ("step0", "grew")
    assert 0 < first["selfInterval"]["low"] < first["self"]["percent"] < first["selfInterval"]["high"]


def test_diff_of_files_allows_for_how_few_their_samples_are(tmp_path):
    def diff(scale):
        for name, samples in (("a", (10, 10)), ("b", (14, 6))):
            stacks = {function: scale * count * PERIOD for function, count in zip("fg", samples)}
            (tmp_path / name).write_bytes(make_profile(stacks, period=PERIOD))
        return podprof("diff", "--threshold=5", tmp_path / "a", tmp_path / "b").returncode

    assert (diff(1), diff(100)) == (0, 1)


BURN = "import sys, time\nwhile time.process_time() < float(sys.argv[1]): pass\n"


def test_diff_fails_a_job_at_twice_the_cpu_time_and_not_a_server_that_was_watched_for_longer(tmp_path):
    def run(name, seconds, ending=""):
        podprof("run", "--types=cpu", "--out", tmp_path / name, "--", "/usr/bin/python3", "-c", BURN + ending, seconds)
        return tmp_path / name / "cpu.pb.gz"

    once, again, twice = run("once", 0.5), run("again", 0.5), run("twice", 1)
    assert podprof("diff", "--threshold=5", once, again).returncode == 0
    assert podprof("diff", "--threshold=20", once, twice).returncode == 1
    assert json.loads(podprof("diff", "--scale=time", "-o", "json", once, twice).stdout)["perSecond"]
    stopped = run("stopped", 3, "import os; os.kill(os.getppid(), 15); time.sleep(60)")
    watched = podprof("diff", "-o", "json", once, stopped)
    assert json.loads(watched.stdout)["perSecond"] and "--scale none" in watched.stderr
