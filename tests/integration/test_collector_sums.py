"""Queries cover every profile exactly once, whether it is single, waiting, in a sum, or only in a sum."""

import base64
import contextlib
import os
import random
import sqlite3
import time
from collections import Counter, namedtuple

import pytest

from support.catalog import catalog_profiles
from support.collector import (
    Collector,
    bulky,
    make_odd_profile,
    make_profile,
    make_stripped_profile,
    make_traced_profile,
)
from support.pprof import Profile, go_pprof
from support.released import stacks_of
from support.tools import wait_for

HOUR, DAY = 3600, 86400
MIDNIGHT = int(time.time() // DAY - 8) * DAY
SHOP = {"service": "shop", "type": "cpu"}
SPIKE = 10**6

Upload = namedtuple("Upload", "taken version pod stacks file")


def make_week(count, kibibytes):
    """Uploads in an order that makes some of them days late. Forty have a spike."""
    chance = random.Random(19)
    spiked, uploads = set(chance.sample(range(count), 40)), []
    for number in range(count):
        taken = MIDNIGHT + number * 7 * DAY // count
        stacks = {f"main;f{chance.randrange(9)};g{chance.randrange(9)}": chance.randint(1, 999) for _ in range(4)}
        stacks |= {"main;rare;spike": SPIKE} if number in spiked else {}
        version = "1" if number < count / 2 else "2"
        uploads.append(Upload(taken, version, f"pod{number % 3}", stacks, bulky(kibibytes, stacks, taken=taken)))
    late = [uploads.pop(chance.randrange(len(uploads))) for _ in range(count // 20)]
    return uploads + late


def send(collector, uploads):
    for upload in uploads:
        collector.add(upload.file, version=upload.version, pod=upload.pod)


def stacks_within(uploads, start=0, end=2**32):
    amounts = sum((Counter(upload.stacks) for upload in uploads if start <= upload.taken < end), Counter())
    return sorted(f"{stack} {amount}" for stack, amount in amounts.items())


def ask(collector, what, start=None, end=None, **parameters):
    span = {} if start is None else {"from": start * 1000, "to": end * 1000}
    reply = collector.get(f"/api/{what}", **SHOP | span | parameters)
    assert reply.status == 200, reply.body
    return reply.json


def spans(count, grain=1):
    chance = random.Random(count)
    for _ in range(count):
        start = MIDNIGHT + chance.randrange(-HOUR, 7 * DAY)
        end = start + int(chance.choice([0.3, 1, 5, 30, 100]) * HOUR * chance.uniform(1, 2))
        yield start // grain * grain, -(-end // grain) * grain


def query_store(collector, statement):
    with contextlib.closing(sqlite3.connect(collector.data / "podprof.db")) as db, db:
        return db.execute(statement).fetchall()


@pytest.fixture(scope="module")
def roomy(tmp_path_factory):
    with Collector(tmp_path_factory.mktemp("roomy")) as collector:
        send(collector, uploads := make_week(1000, 0))
        yield collector, uploads


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """The cap holds about the last day's single profiles."""
    with Collector(tmp_path_factory.mktemp("crowded"), "--max-size-mb", 2) as collector:
        send(collector, uploads := make_week(1000, 4))
        yield collector, uploads


def test_any_span_is_exact_while_the_single_profiles_are_there(roomy):
    collector, uploads = roomy
    [(summed,)] = query_store(collector, "SELECT sum(profiles) FROM sums WHERE width = 86400e9")
    assert 800 < summed < 1000, "some are to be summed, and some waiting"
    for start, end in [(0, 2**32), *spans(150)]:
        tree = ask(collector, "tree", start, end)
        count = sum(start <= upload.taken < end for upload in uploads)
        assert stacks_of(tree) == stacks_within(uploads, start, end), (start, end)
        assert (tree["matched"], tree["profiles"], tree["seconds"]) == (count, count, 10 * count)
        assert tree["sums"] == {"until": 0, "profiles": 0, "ruledOut": 0, "isWidened": False}


def test_filters_and_the_download_cover_every_profile_and_a_limit_picks(roomy):
    collector, uploads = roomy
    for key, value in {"version": "2", "pod": "pod1"}.items():
        chosen = [upload for upload in uploads if getattr(upload, key) == value]
        assert stacks_of(ask(collector, "tree", **{key: value})) == stacks_within(chosen)
    file = Profile(collector.get("/api/profile", **SHOP).body)
    assert file.total() == sum(sum(upload.stacks.values()) for upload in uploads) and file.total("spike") == 40 * SPIKE
    assert "podprof merged 1000 of 1000 profiles" in file.comments and file.duration == 1000 * 10**10
    tree = ask(collector, "tree", limit=250)
    assert (tree["matched"], tree["profiles"]) == (1000, 250)


def test_a_history_has_every_spike(roomy):
    collector, uploads = roomy
    points = ask(collector, "history", function="spike")["points"]
    expected = sorted((upload.taken, upload.stacks.get("main;rare;spike", 0)) for upload in uploads)
    assert [(point["time"] // 1000, point["total"]) for point in points] == expected


def test_under_the_cap_whole_hours_stay_exact(crowded):
    collector, uploads = crowded
    singles = len(collector.profiles())
    assert 50 < singles < 300 and collector.metric("store_bytes") <= 2 << 20
    for start, end in [(0, 2**32), *spans(100, grain=HOUR)]:
        tree = ask(collector, "tree", start, end)
        assert stacks_of(tree) == stacks_within(uploads, start, end) and not tree["sums"]["isWidened"], (start, end)
    assert ask(collector, "tree")["sums"]["profiles"] == 1000 - singles
    versions = {each["name"]: each["profiles"] for each in ask(collector, "choices")["versions"]}
    assert versions == {"1": 500, "2": 500}
    assert stacks_of(ask(collector, "tree", version="1")) == stacks_within(u for u in uploads if u.version == "1")


def test_an_edge_within_a_sum_takes_its_whole_hour_and_says_so(crowded):
    collector, uploads = crowded
    tree = ask(collector, "tree", MIDNIGHT + HOUR + 1500, MIDNIGHT + 3 * HOUR)
    assert tree["sums"]["isWidened"] and stacks_of(tree) == stacks_within(uploads, MIDNIGHT + HOUR, MIDNIGHT + 3 * HOUR)
    start = MIDNIGHT + 7 * DAY - 5000
    tree = ask(collector, "tree", start, start + 3000)
    assert not tree["sums"]["isWidened"] and stacks_of(tree) == stacks_within(uploads, start, start + 3000)


def test_a_filter_that_needs_single_profiles_says_how_many_it_could_not_see(crowded):
    collector, uploads = crowded
    files = {base64.b64decode(profile["profileBytes"]) for profile in collector.profiles()}
    singles = [upload for upload in uploads if upload.file in files]
    until = max(upload.taken for upload in uploads if upload.file not in files)
    tree = ask(collector, "tree", pod="pod1")
    assert (tree["sums"]["until"], tree["sums"]["ruledOut"]) == (until * 1000, 1000 - len(singles))
    assert stacks_of(tree) == stacks_within(upload for upload in singles if upload.pod == "pod1")
    assert ask(collector, "choices")["sumsUntil"] == until * 1000


def test_a_retry_counts_once_after_its_profile_has_gone_into_the_sums(crowded):
    collector, uploads = crowded
    send(collector, uploads[::10])
    assert stacks_of(ask(collector, "tree")) == stacks_within(uploads)


def test_the_timeline_and_the_history_keep_every_spike_in_the_sums(crowded):
    collector, uploads = crowded
    spikes = sorted(upload.taken * 1000 for upload in uploads if "main;rare;spike" in upload.stacks)
    timeline = ask(collector, "timeline", steps=2000)
    assert [point["maxTime"] for point in timeline["points"] if point["max"] >= SPIKE / 10] == spikes
    assert sum(point["profiles"] for point in timeline["points"]) == 1000 and timeline["unit"] == "nanoseconds"
    assert timeline["releases"] == [
        {"version": "1", "time": MIDNIGHT * 1000},
        {"version": "2", "time": (MIDNIGHT + 7 * DAY // 2) * 1000},
    ]
    [whole] = ask(collector, "timeline", steps=1)["points"]
    totals = [sum(upload.stacks.values()) / 10 for upload in uploads]
    assert abs(whole["mean"] - sum(totals) / 1000) <= 0.5 and abs(whole["max"] - max(totals)) <= 0.5

    points = ask(collector, "history", function="rare")["points"]
    assert sum(point["total"] for point in points) == 40 * SPIKE and sum(point["profiles"] for point in points) == 1000
    assert all(SPIKE * 15 / 16 <= point["peak"] <= SPIKE for point in points if point["total"])


def test_hours_go_before_days_and_the_totals_stay(tmp_path):
    with Collector(tmp_path, "--max-size-mb", 1) as collector:
        uploads = []
        for hour in range(7 * 24):
            stacks = {f"main;{os.urandom(20).hex()}": 1 for _ in range(100)} | {"main;steady": hour}
            taken = MIDNIGHT + hour * HOUR
            uploads += [Upload(at, "1", None, stacks, bulky(1, stacks, taken=at)) for at in (taken, taken + 60)]
        send(collector, uploads)
        assert collector.metric('evicted_sums_total{span="hour"}') > 0
        assert collector.metric('evicted_sums_total{span="day"}') == 0 and collector.profiles()
        assert stacks_of(ask(collector, "tree")) == stacks_within(uploads)
        tree = ask(collector, "tree", MIDNIGHT, MIDNIGHT + HOUR)
        assert tree["sums"]["isWidened"] and stacks_of(tree) == stacks_within(uploads, MIDNIGHT, MIDNIGHT + DAY)


def test_single_profiles_that_have_expired_do_not_keep_the_hours_from_their_turn(tmp_path):
    """The retention ends within the oldest hour, and then the cap is lowered."""
    with Collector(tmp_path) as collector:
        for hour in range(7 * 24):
            stacks = {f"main;f{number}": random.randrange(10**15) for number in range(800)}
            for minute in (0, 59):
                collector.add(make_profile(stacks, taken=MIDNIGHT + hour * HOUR + 60 * minute))
    retention = (time.time() - MIDNIGHT - HOUR / 2) / DAY
    with Collector(tmp_path, "--max-size-mb", 1, "--retention-days", retention) as collector:
        wait_for(lambda: 0 < collector.metric("store_bytes") <= 1 << 20, "the cap to apply")
        wait_for(lambda: collector.metric('evicted_sums_total{span="hour"}'), "the eviction to be committed")
        assert collector.profiles()


def test_folding_keeps_the_total_the_large_stacks_and_a_spike(tmp_path):
    """The spike is smaller in the hour's sum than any of the 3,000 steady stacks, of which half must go."""
    steady = {f"main;handler{number % 30};leaf{number}": 100 for number in range(3000)} | {"main;large": 10**6}
    with Collector(tmp_path, "--max-size-mb", 2) as collector:
        for minute in range(60):
            stacks = steady | ({"main;rare;deep;spike": 5000} if minute == 30 else {})
            collector.add(make_profile(stacks, taken=MIDNIGHT + 60 * minute))
        collector.add(make_profile({"main": 1}, taken=MIDNIGHT + 2 * HOUR))
        while ask(collector, "tree")["sums"]["profiles"] < 61:
            collector.add(bulky(100), kind="WALL")
        tree = ask(collector, "tree", MIDNIGHT, MIDNIGHT + HOUR)
    stacks = dict(stack.rsplit(" ", 1) for stack in stacks_of(tree))
    assert sum(tree["nodes"][2::3]) == 60 * sum(steady.values()) + 5000
    assert (stacks["main;large"], stacks["main;rare;deep;spike"]) == (str(60 * 10**6), "5000")
    folded = {stack: int(amount) for stack, amount in stacks.items() if stack.endswith("[smaller stacks]")}
    assert sum(folded.values()) == tree["folded"] > 0 and all(stack.startswith("main;handler") for stack in folded)


def test_a_function_keeps_its_own_amount_when_its_stacks_are_folded(tmp_path, page):
    """`hash` has three quarters of the time, in 3,000 stacks that are each too small to keep."""
    stacks = {f"main;handler{number % 30};step{number};hash@h.c:7": 100 for number in range(3000)} | {"main": 10**5}
    with Collector(tmp_path, "--max-size-mb", 2) as collector:
        for minute in range(10):
            collector.add(make_profile(stacks, seconds=1, taken=MIDNIGHT + 60 * minute))
        collector.add(make_profile({"main": 1}, taken=MIDNIGHT + 2 * HOUR))
        while ask(collector, "tree")["sums"]["profiles"] < 11:
            collector.add(bulky(100), kind="WALL")
        hour, own = (MIDNIGHT, MIDNIGHT + HOUR), 10 * 3000 * 100
        assert ask(collector, "tree", *hour)["folded"] > own / 2
        assert ask(collector, "tree", *hour, thread="none")["foldedSelves"] == []
        [line] = ask(collector, "lines", *hour, function="hash")["lines"]
        [point] = ask(collector, "history", *hour, function="hash")["points"]
        assert (line["self"], line["total"], point["self"], point["total"]) == (own,) * 4
        ranking = ask(collector, "fleet/functions", *hour)
        assert ranking["functions"][0]["name"] == "hash" and ranking["functions"][0]["amount"] == 0.75 * ranking["all"]

        times = {end: time.strftime("%FT%TZ", time.gmtime(at)) for end, at in zip(("from", "to"), hour)}
        page.open(collector.url, **SHOP, range="custom", **times)
        assert page.rows()["hash"] == pytest.approx((own / 10, own / 10))
        assert "Self amounts lack 0.0%" in page.text("#summary")
        page.leave()


def test_units_and_profiles_with_no_duration_are_summed_apart(tmp_path):
    with Collector(tmp_path) as collector:
        for number in range(300):
            odd = [{"unit": "bytes"}, {"seconds": 0}, {"unit": "microseconds"}, {}, {}][number % 5]
            collector.add(make_profile({"f": 1}, taken=MIDNIGHT + number, **odd))
        tree = ask(collector, "tree")
        assert (tree["profiles"], tree["skipped"], tree["untimed"], stacks_of(tree)) == (180, 60, 60, ["f 60120"])


def test_labels_select_and_group_samples_in_sums(tmp_path):
    with Collector(tmp_path) as collector:
        for number in range(300):
            collector.add(
                make_odd_profile([("thread_name", "a"), ("thread_name", "b"), ("route", f"/{number % 2}")]),
                pod=f"pod{number}",
            )
        assert sum(ask(collector, "tree", thread="a")["nodes"][2::3]) == 300
        assert stacks_of(ask(collector, "tree", groupBy="route")) == [
            "[route: (none)] 600",
            "[route: /0] 150",
            "[route: /1] 150",
        ]


def test_labels_that_never_repeat_are_dropped_from_a_sum_before_its_stacks_are(tmp_path):
    stack = [f"f{depth}" for depth in range(50)]
    with Collector(tmp_path) as collector:
        for number in range(300):
            collector.add(make_traced_profile([f"{number}-{each}" for each in range(200)], stack, MIDNIGHT + number))
        assert stacks_of(ask(collector, "tree")) == [f"{';'.join(reversed(stack))} 60000"]
        assert query_store(collector, "SELECT is_folded FROM sums") == [(1,), (1,)]


def test_a_sum_with_more_addresses_than_a_profile_may_have_is_read_whole(tmp_path):
    with Collector(tmp_path) as collector:
        for number in range(70):
            collector.add(make_stripped_profile(range(2000 * number, 2000 * (number + 1)), MIDNIGHT + number))
        tree = ask(collector, "tree")
    assert (tree["skipped"], sum(tree["nodes"][2::3])) == (0, 140000) and tree["folded"] < 14000
    assert ["has no debug file" in comment for comment in tree["comments"]] == [True]


def test_a_download_from_sums_equals_the_merged_files(tmp_path):
    paths = catalog_profiles(tmp_path, "heap", 10)
    with Collector(tmp_path) as collector:
        for number in range(300):
            collector.add(paths[number % 10].read_bytes(), kind="HEAP", pod=f"pod{number}")
        query = {"service": "shop", "type": "heap"}
        summed, merged, average = (
            collector.get("/api/profile", **query, **more).body for more in ({}, {"limit": 300}, {"average": "true"})
        )
        function = Profile(merged).leaves().most_common(1)[0][0]
        lines = collector.get("/api/lines", **query, function=function).json["lines"]

    def by_stack(file):
        amounts = Counter()
        for sample in Profile(file).samples:
            amounts.update({(column, *sample.frames): value for column, value in enumerate(sample.values)})
        return amounts

    assert by_stack(summed) == by_stack(merged) and Profile(summed).sample_types == Profile(merged).sample_types
    assert Profile(average).total() == Profile(merged).total() // 300
    assert "podprof averaged 300 of 300 profiles" in Profile(average).comments
    (tmp_path / "summed").write_bytes(summed)
    assert function in go_pprof("-top", "-sample_index=alloc_objects", "-nodefraction=0", tmp_path / "summed")

    totals, selves = Counter(), Counter()
    for sample in Profile(merged).samples:
        totals.update(
            dict.fromkeys({frame[1:] for frame in sample.frames if frame.name == function}, sample.values[-1])
        )
        selves[sample.frames[0][1:]] += sample.values[-1] * (sample.frames[0].name == function)
    assert {(line["file"], line["line"]): line["total"] for line in lines} == +totals
    assert +Counter({(line["file"], line["line"]): line["self"] for line in lines}) == +selves


def test_a_recursive_function_counts_once_in_its_total(tmp_path):
    with Collector(tmp_path) as collector:
        collector.add(make_profile({"main;f;g;f;f": 1, "main;f;g": 20, "main;g;f": 300, "main": 4000}))
        [point] = ask(collector, "history", function="f")["points"]
        assert (point["self"], point["total"], point["all"]) == (301, 321, 4321)
        assert ask(collector, "lines", function="f")["lines"] == [{"file": "", "line": 0, "self": 301, "total": 321}]


def test_sums_and_their_names_expire_and_shared_names_stay(tmp_path):
    with Collector(tmp_path) as collector:
        for day, name in ((0, "old"), (6, "young")):
            for number in range(130):
                collector.add(make_profile({f"main;{name}": 1}, taken=MIDNIGHT + day * DAY + number))
        collector.add(make_profile({"main": 1}, taken=MIDNIGHT), namespace="left")
    with Collector(tmp_path, "--retention-days", 5) as collector:
        assert stacks_of(ask(collector, "tree")) == ["main;young 130"]
        wait_for(lambda: not collector.get("/api/services", namespace="left").json[0]["types"], "the old types to go")
        names = b" ".join(text for (text,) in query_store(collector, "SELECT bytes FROM terms"))
        assert b"old" not in names and names.count(b"main") == 1
        assert query_store(collector, "SELECT count(*) FROM sums") == [(2,)]
        assert stacks_of(ask(collector, "tree")) == ["main;young 130"]


def test_names_that_never_repeat_take_only_their_share_of_the_cap_and_still_show(tmp_path):
    with Collector(tmp_path, "--max-size-mb", 4) as collector:
        uploads = []
        for number in range(100):
            stacks = {f"main;{'x' * 200}{number}-{each}": 1 for each in range(50)}
            uploads.append(Upload(MIDNIGHT, "1", None, stacks, make_profile(stacks)))
        send(collector, uploads)
        assert query_store(collector, "SELECT sum(length(bytes)) FROM terms")[0][0] <= (4 << 20) / 8
        assert stacks_of(ask(collector, "tree")) == stacks_within(uploads)


def test_a_damaged_sum_keeps_its_total_and_takes_more(tmp_path):
    with Collector(tmp_path) as collector:
        for number in range(129):
            if number == 65:
                query_store(collector, "UPDATE sum_stacks SET bytes = x'00'")
                assert ask(collector, "tree")["skipped"] == 64
            collector.add(make_profile({"f": 1}, taken=MIDNIGHT + number))
        assert "only the total is left" in collector.log.read_text()
        for number in range(129, 300):
            collector.add(make_profile({"f": 1}, taken=MIDNIGHT + number))
        assert stacks_of(ask(collector, "tree")) == ["[smaller stacks] 64", "f 236"]
