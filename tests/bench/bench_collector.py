"""The collector's memory under many waiting agents, and the speed of its queries."""

import contextlib
import json
import os
import resource
import secrets
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.catalog import catalog_profiles
from support.collector import PROFILES, Collector, deployment
from support.month import Template
from support.pprof import Profile
from support.reviewer import checked_collector
from support.tools import go_environment, memory_mib, threads_cpu_seconds, tool, wait_for

CATALOG = {"namespace": "shop", "service": "catalog", "type": "heap"}


@pytest.fixture(scope="module")
def real_profiles(tmp_path_factory):
    return catalog_profiles(tmp_path_factory.mktemp("heap"), "heap", 250)


def fill(collector, paths):
    for path in paths:
        collector.add(path.read_bytes(), kind="HEAP", service="catalog", namespace="shop")


def fill_minutes(collector, paths, count):
    """One profile a minute back from now, taking the files in turn."""
    templates, now = [Template(path.read_bytes()) for path in paths], int(time.time())
    for minute in reversed(range(count)):
        profile = templates[minute % len(templates)].taken_at(now - 60 * (minute + 1))
        collector.add(profile, kind="HEAP", service="catalog", namespace="shop")


def cpu_seconds(collector):
    return threads_cpu_seconds(collector.process.pid)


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


def test_five_thousand_polls_fit_in_128_mib_and_are_served_during_heavy_queries(tmp_path, real_profiles, figure):
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    with checked_collector(tmp_path, "--interval=3600") as (collector, _), contextlib.ExitStack() as connections:
        fill_minutes(collector, real_profiles, 5000)
        for service in range(250):
            collector.create(service=f"service-{service}")  # its first turn, so that the others wait
        for agent in range(5000):
            connection = connections.enter_context(contextlib.closing(collector.connect()))
            body = json.dumps({"deployment": deployment(f"service-{agent % 250}"), "profileType": ["CPU"]})
            connection.request("POST", PROFILES, body, {"Authorization": f"Bearer {secrets.token_urlsafe(900)}"})
        wait_for(lambda: collector.metric("waiting_agents") == 5000, "every poll to wait", timeout=300)
        waiting = memory_mib(collector.process.pid, "VmRSS")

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
        peak = memory_mib(collector.process.pid, "VmHWM")
        assert collector.metric("waiting_agents") == 5000
    figure(
        f"collector: 5,000 polls over TLS, each with its own token, wait in {waiting:.0f} MiB; "
        f"the peak is {peak:.0f} MiB during two queries of 5,000 profiles, "
        f"when a poll and its upload take {statistics.median(delays):.0f} ms"
    )
    assert peak < 128
