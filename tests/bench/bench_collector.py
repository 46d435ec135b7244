"""The collector's memory under many waiting agents, and the speed of its queries."""

import contextlib
import json
import os
import re
import resource
import secrets
import sqlite3
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.catalog import catalog_profiles
from support.collector import PROFILES, Collector, deployment
from support.pprof import Profile
from support.reviewer import checked_collector
from support.tools import go_environment, threads_cpu_seconds, tool, wait_for

CATALOG = {"namespace": "shop", "service": "catalog", "type": "heap"}
MINUTE = 60 * 10**9


@pytest.fixture(scope="module")
def real_profiles(tmp_path_factory):
    return catalog_profiles(tmp_path_factory.mktemp("heap"), "heap", 250)


def fill(collector, paths):
    for path in paths:
        collector.add(path.read_bytes(), kind="HEAP", service="catalog", namespace="shop")


def replicate(collector, copies):
    """Gives the store `copies` times its profiles, one a minute back from now: quicker than that many uploads."""
    with contextlib.closing(sqlite3.connect(collector.data / "podprof.db")) as db, db:
        [(count,)] = db.execute("SELECT count(*) FROM profiles")
        columns = "deployment, type, start, duration, total, labels, pod, min_age, max_age"
        for copy in range(1, copies):
            offset = (copy * count, count)
            rows = f"SELECT id + ?, hex(randomblob(16)), randomblob(16), {columns} FROM profiles WHERE id <= ?"
            db.execute(f"INSERT INTO profiles (id, name, digest, {columns}) {rows}", offset)
            db.execute("INSERT INTO bodies SELECT profile + ?, bytes FROM bodies WHERE profile <= ?", offset)
        db.execute("UPDATE profiles SET start = ? - id * ?", (time.time_ns(), MINUTE))


def cpu_seconds(collector):
    return threads_cpu_seconds(collector.process.pid)


def memory_mib(collector, field):
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{collector.process.pid}/status").read_text())[1]) / 1024


def best_of(rounds, *contestants):
    """The least wall time and CPU time of each (action, cpu_clock), which take turns."""
    times = [[] for _ in contestants]
    for _ in range(rounds):
        for (action, clock), taken in zip(contestants, times):
            wall, cpu = time.perf_counter(), clock()
            action()
            taken.append((time.perf_counter() - wall, clock() - cpu))
    return [tuple(map(min, zip(*taken))) for taken in times]


def test_merging_is_three_times_as_fast_as_pprof(tmp_path, real_profiles, figure):
    # The tool itself, so that the time of the `go` command is not counted against it.
    find = [tool("go", "go"), "tool", "-n", "pprof"]
    pprof = subprocess.run(find, env=go_environment(), check=True, capture_output=True, text=True).stdout.strip()
    merge = [pprof, "-symbolize=none", "-proto", "-output", tmp_path / "theirs", *real_profiles]
    with Collector(tmp_path) as collector:
        fill(collector, real_profiles)
        ours, theirs = best_of(
            5,
            (
                lambda: (tmp_path / "ours").write_bytes(collector.get("/api/profile", **CATALOG).body),
                lambda: cpu_seconds(collector),
            ),
            (lambda: subprocess.run(merge, check=True, capture_output=True), lambda: sum(os.times()[2:4])),
        )
    assert Profile(tmp_path / "ours").leaves() == Profile(tmp_path / "theirs").leaves()
    size = statistics.mean(path.stat().st_size for path in real_profiles) / 1024
    figure(
        f"collector: merges 250 Go heap profiles of {size:.0f} KiB in {ours[0]:.2f} s ({ours[1]:.2f} s of CPU); "
        f"go tool pprof -proto in {theirs[0]:.2f} s ({theirs[1]:.2f} s): {theirs[0] / ours[0]:.1f}x as fast"
    )
    assert theirs[0] >= 3 * ours[0] and theirs[1] >= 3 * ours[1]


def test_an_hours_query_does_not_slow_with_ten_times_the_data(tmp_path, real_profiles, figure):
    with Collector(tmp_path / "small") as small, Collector(tmp_path / "large") as large:
        for collector, copies in ((small, 24), (large, 240)):
            fill(collector, real_profiles[-60:])
            replicate(collector, copies)
        hour = {**CATALOG, "from": int(time.time() - 3630) * 1000}

        def open_page(collector):
            assert collector.get("/api/services").json and collector.get("/api/choices", **hour).json["versions"]
            assert collector.get("/api/tree", **hour).json["profiles"] == 60

        one, ten = best_of(7, *((lambda c=c: open_page(c), lambda c=c: cpu_seconds(c)) for c in (small, large)))
    figure(
        f"collector: a one-hour query takes {1000 * one[1]:.0f} ms of CPU with 1,440 profiles stored, "
        f"{1000 * ten[1]:.0f} ms with 14,400: {ten[1] / one[1]:.2f}x"
    )
    assert ten[1] <= 2 * one[1]


def test_five_thousand_polls_fit_in_128_mib_and_are_served_during_heavy_queries(tmp_path, real_profiles, figure):
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    with checked_collector(tmp_path, "--interval=3600") as (collector, _), contextlib.ExitStack() as connections:
        fill(collector, real_profiles)
        replicate(collector, 20)
        for service in range(250):
            collector.create(service=f"service-{service}")  # its first turn, so that the others wait
        for agent in range(5000):
            connection = connections.enter_context(contextlib.closing(collector.connect()))
            body = json.dumps({"deployment": deployment(f"service-{agent % 250}"), "profileType": ["CPU"]})
            connection.request("POST", PROFILES, body, {"Authorization": f"Bearer {secrets.token_urlsafe(900)}"})
        wait_for(lambda: collector.metric("waiting_agents") == 5000, "every poll to wait", timeout=300)
        waiting = memory_mib(collector, "VmRSS")

        with ThreadPoolExecutor() as threads:
            heavy = [
                threads.submit(collector.get, f"/api/{what}", limit=5000, **CATALOG) for what in ("tree", "profile")
            ]
            wait_for(lambda: collector.metric("queries") == 2, "the queries to start", interval=0.01)
            delays = []
            for newcomer in range(30):
                start = time.perf_counter()
                turn = collector.create(service=f"newcomer-{newcomer}").json
                assert collector.update(turn, real_profiles[0].read_bytes()).status == 200
                delays.append(1000 * (time.perf_counter() - start))
            assert not any(query.done() for query in heavy), "the queries ended too soon to show anything"
            assert heavy[0].result().json["profiles"] == 5000 and heavy[1].result().status == 200
        peak = memory_mib(collector, "VmHWM")
        assert collector.metric("waiting_agents") == 5000
    figure(
        f"collector: 5,000 polls over TLS, each with its own token, wait in {waiting:.0f} MiB; "
        f"the peak is {peak:.0f} MiB during two queries of 5,000 profiles, "
        f"when a poll and its upload take {statistics.median(delays):.0f} ms"
    )
    assert peak < 128
