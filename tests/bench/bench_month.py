"""A month of 102 busy services in the default 4 GiB: exact totals, and the time and memory that queries take.

Making the month takes about 50 minutes. PODPROF_MONTH names a folder in which it is kept for the next run.
"""

import json
import os
import random
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from support import month
from support.collector import Collector
from support.month import DAY, LANGUAGES
from support.tools import memory_mib, wait_for

HOUR, DAYS, TEAMS, CAP_MIB = 3600, 30, 34, 4096
KEEP = ["--retention-days", 365]  # so that nothing expires while the month is made or kept


def make_month(folder):
    with ThreadPoolExecutor() as threads:
        captured = threads.map(lambda language: month.capture(folder / language, language, 12), LANGUAGES)
        templates = dict(zip(LANGUAGES, captured))
    start = int(time.time()) - DAYS * DAY
    with Collector(folder, *KEEP, "--max-size-mb", CAP_MIB // TEAMS) as collector:
        sent = month.upload(collector, templates, start, DAYS * DAY // 60)
    sizes = {
        name: sum(sum(one.size for one in of) / len(of) for of in kinds.values()) for name, kinds in templates.items()
    }
    facts = {"start": start, "sizes": sizes, "sent": [[*series, totals] for series, totals in sent.items()]}
    (folder / "facts.json").write_text(json.dumps(facts))


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """`small` has the three services that uploaded, and `large` has 34 times as many."""
    kept = Path(os.environ.get("PODPROF_MONTH") or tmp_path_factory.mktemp("month"))
    if not (kept / "facts.json").exists():
        make_month(kept)
    facts = json.loads((kept / "facts.json").read_text())
    small, large = (Collector(tmp_path_factory.mktemp(name), *KEEP) for name in ("small", "large"))
    for collector in (small, large):
        shutil.copy(kept / "data" / "podprof.db", collector.data)
    month.multiply(large.data / "podprof.db", TEAMS)
    with small, large:
        month.await_rest(small, large)
        yield SimpleNamespace(small=small, large=large, end=facts["start"] + DAYS * DAY, **facts)
    shutil.rmtree(large.data)


def ask(collector, route, start=None, end=None, **parameters):
    span = {} if start is None else {"from": 1000 * start, "to": 1000 * end}
    reply = collector.get(f"/api/{route}", **span, **parameters)
    assert reply.status == 200, reply.body
    return reply


def milliseconds(*question, **parameters):
    """The middle one of three, until the last byte has come."""
    times = []
    for _ in range(3):
        began = time.perf_counter()
        ask(*question, **parameters)
        times.append(1000 * (time.perf_counter() - began))
    return sorted(times)[1]


def each_series(fleet):
    return [({"namespace": "team0", "service": service, "type": kind}, sent) for service, kind, sent in fleet.sent]


def test_the_month_fits_and_its_totals_are_those_of_the_uploads(fleet, figure):
    singles, hours = [], []
    for series, sent in each_series(fleet):
        for days in (DAYS + 1, 7, 1):
            start = (fleet.end // DAY - days) * DAY
            tree = ask(fleet.large, "tree", start, fleet.end, **series | {"namespace": f"team{TEAMS - 1}"}).json
            totals = [total for taken, total in sent if taken >= start]
            assert (tree["profiles"], sum(tree["nodes"][2::3])) == (len(totals), sum(totals)), series
        singles.append((fleet.end - tree["sums"]["until"] / 1000) / HOUR)
        points = ask(fleet.large, "history", function="", **series).json["points"]
        hours.append((fleet.end - max([0, *(one["last"] for one in points if one["profiles"] > 60)]) / 1000) / DAY)
    stored = fleet.large.metric("store_bytes") / 2**20
    sizes = ", ".join(f"{name} {size / 1000:.0f}" for name, size in fleet.sizes.items())
    figure(
        f"month: {3 * TEAMS} services, with kB a minute of {sizes}, take {stored:.0f} MiB; "
        f"single profiles reach back {min(singles):.1f} hours, and sums of hours {min(*hours, DAYS):.1f} days"
    )
    assert stored <= CAP_MIB and fleet.large.metric('evicted_sums_total{span="day"}') == 0


def test_folding_leaves_most_of_the_functions_own_amounts(fleet, figure):
    day = (fleet.end // DAY - 3) * DAY
    for name, length in (("day", DAY), ("hour", HOUR)):
        shares = {}
        for language in LANGUAGES:
            tree = ask(fleet.large, "tree", day, day + length, namespace="team0", service=language, type="cpu").json
            whole = sum(tree["nodes"][2::3])
            shares[language] = (tree["folded"] / whole, (tree["folded"] - sum(tree["foldedSelves"][1::2])) / whole)
        listing = ", ".join(f"{language} {folded:.0%} and {lost:.0%}" for language, (folded, lost) in shares.items())
        figure(f"month: of an old {name}'s CPU time, what is folded and what has no function: {listing}")
        assert max(lost for _, lost in shares.values()) < 0.5


def test_any_span_takes_under_half_a_second_and_at_most_twice_an_hours_time(fleet, figure):
    chance = random.Random(19)
    spans = [(fleet.end - hours * HOUR, fleet.end) for hours in (2, 6, 24, 7 * 24, 20 * 24, DAYS * 24)]
    spans += [sorted(chance.sample(range(fleet.start, fleet.end), 2)) for _ in range(6)]
    rows = []
    for series, _ in each_series(fleet):
        hour = milliseconds(fleet.large, "tree", fleet.end - HOUR, fleet.end, **series)
        worst, (start, end) = max((milliseconds(fleet.large, "tree", *span, **series), tuple(span)) for span in spans)
        name = f"{series['service']} {series['type']}"
        figure(
            f"month: {name}: the last hour's tree {hour:.0f} ms, at worst {worst:.0f} ({(end - start) / DAY:.1f} days)"
        )
        rows.append((name, hour, worst))
    assert [row for row in rows if row[2] > min(500, 2 * row[1])] == []


def test_the_pages_other_questions_about_a_month_take_under_half_a_second(fleet, figure):
    worst = {
        route: max(
            milliseconds(fleet.large, route, fleet.start, fleet.end, function="main", **series)
            for series, _ in each_series(fleet)
        )
        for route in ("choices", "timeline", "lines", "history", "profile")
    }
    figure("month: at worst, in ms: " + ", ".join(f"{route} {taken:.0f}" for route, taken in worst.items()))
    assert max(worst.values()) < 500


def test_the_list_of_services_takes_under_20_ms(fleet, figure):
    assert len(ask(fleet.large, "services").json) == 3 * TEAMS
    taken = milliseconds(fleet.large, "services")
    figure(f"month: services takes {taken:.1f} ms")
    for days in (1, DAYS):
        span = (fleet.end - days * DAY, fleet.end)
        ranks, functions = (
            milliseconds(fleet.large, route, *span, type="cpu") for route in ("fleet", "fleet/functions")
        )
        figure(f"month: the fleet over {days} days takes {ranks:.0f} ms, and its functions {functions:.0f} ms")
    assert taken < 20


def test_a_query_does_not_slow_with_34_times_the_data(fleet, figure):
    ratios = []
    for series, _ in each_series(fleet):
        for start in (fleet.end - HOUR, fleet.start):
            small, large = (milliseconds(one, "tree", start, fleet.end, **series) for one in (fleet.small, fleet.large))
            ratios.append(large / small)
    figure(f"month: with {TEAMS} times the data, a tree takes {min(ratios):.2f} to {max(ratios):.2f} times as long")
    assert max(ratios) <= 2


def test_the_collector_stays_within_256_mib(fleet, figure):
    """Both of its readers have the heaviest queries, while the Java service uploads to the full store."""
    java = {"namespace": "team0", "service": "java", "type": "cpu", "function": "main"}
    routes = ["tree", "profile", "history", "fleet/functions"] * 2
    newest = {kind: month.latest_template(fleet.large, "java", kind) for kind in ("cpu", "wall", "alloc")}
    with ThreadPoolExecutor() as threads:
        uploads = threads.submit(month.upload, fleet.large, {"java": newest}, fleet.end, 120)
        for route in threads.map(lambda route: ask(fleet.large, route, **java), routes):
            assert route.body
        uploads.result()
    wait_for(lambda: fleet.large.metric("queries") == 0, "the queries to end")
    peak = memory_mib(fleet.large.process.pid, "VmHWM")
    figure(f"month: the collector's peak is {peak:.0f} MiB")
    assert peak <= 256
