"""Made-up releases with realistic noise, for the collector to judge."""

import json
import random
import subprocess
import time

from support.collector import make_profile
from support.tools import BIN

PERIOD = 10**7
START = int(time.time()) // 60 * 60 - 6 * 3600
# Samples in an average profile, by stack.
USUAL = {f"main;serve;step{number}": 240 / (number + 2) for number in range(30)}


def changed(**factors):
    """The usual costs, with some functions' multiplied."""
    return {stack: cost * factors.get(stack.split(";")[-1], 1) for stack, cost in USUAL.items()}


def add_release(collector, version, costs=USUAL, start=0, minutes=40, pods=4, swing=0.3, traffic=1, **labels):
    """A profile a minute, from the minute `start`. `costs` may be a function of the release's minute and its traffic,
    which then gives the samples for a traffic of 1."""
    chance = random.Random(f"{version} {start}")
    quirks = {}
    for minute in range(minutes):
        load = (traffic(minute) if callable(traffic) else traffic) * chance.lognormvariate(0, swing)
        stacks = {}
        for stack, cost in (costs(minute, load) if callable(costs) else costs).items():
            quirk = quirks.setdefault((minute % pods, stack), chance.lognormvariate(0, 0.04))
            mean = cost * load * quirk * chance.lognormvariate(0, 0.08)
            stacks[stack] = max(round(chance.gauss(mean, mean**0.5)), 0) * PERIOD
        profile = make_profile(stacks, taken=START + 60 * (start + minute), period=PERIOD)
        collector.add(profile, version=version, pod=f"shop-{version}-{minute % pods}", **labels)


def podprof(*arguments):
    return subprocess.run([BIN / "podprof", *map(str, arguments)], capture_output=True, text=True, timeout=120)


def verdict(collector, *arguments, service="shop"):
    """The command's JSON, once its exit status has been checked against that."""
    done = podprof("verdict", "--endpoint", collector.url, "--service", service, "-o", "json", *arguments)
    assert done.stdout, done.stderr
    report = json.loads(done.stdout)
    assert done.returncode == {"regressed": 1, "undecided": 3}.get(report["verdict"], 0)
    return report
