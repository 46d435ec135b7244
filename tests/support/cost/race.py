"""Copies of an app take short turns at the same work, so that the host's changing speed falls on all alike."""

import contextlib
import os
import random
import statistics
import time
from collections import namedtuple

from support.cost.app import App

TURN_SECONDS = 0.01
Used = namedtuple("Used", "by_app in_turns")


class Cost(namedtuple("Cost", "percent error")):
    """With its standard error."""

    @classmethod
    def of(cls, ratios):
        """The mean of the middle three fifths, since now and then a JIT compiles one copy quite differently."""
        cut, ordered = len(ratios) // 5, sorted(ratios)
        middle = ordered[cut : len(ordered) - cut]
        winsorized = [middle[0]] * cut + middle + [middle[-1]] * cut
        error = statistics.stdev(winsorized) * len(ratios) ** 0.5 / len(middle)
        return cls(100 * (statistics.mean(middle) - 1), 100 * error)

    def __str__(self):
        return f"{self.percent:.1f} ± {self.error:.1f}"


@contextlib.contextmanager
def without_preemption():
    """A thread that wakes then waits for the core, so each copy of a server finds its requests in the same batches."""
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    try:
        yield
    finally:
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))


def shuffled(items):
    return random.sample(list(items), len(items))


@contextlib.contextmanager
def warm_copies(workload, sides):
    """Yields the apps by name, and the batches in a turn. Each is as warm as the others."""
    with without_preemption(), contextlib.ExitStack() as stack:
        apps = {name: stack.enter_context(App(workload, sides[name])) for name in shuffled(sides)}
        first, *others = shuffled([app.connect() for app in apps.values()])
        early, late = first.work_for(workload.warm_up / 2), first.work_for(workload.warm_up / 2)
        for app in others:
            app.work(early + late)
        yield apps, max(1, round(late * TURN_SECONDS / (workload.warm_up / 2)))


def turns(apps, seconds):
    """Yields each app's name in a new order each time, until each has had about that long."""
    deadline = time.monotonic() + seconds * len(apps)
    while time.monotonic() < deadline:
        yield from shuffled(apps)


def run_round(workload, sides):
    with warm_copies(workload, sides) as (apps, batches):
        before = {name: app.seconds() - app.helpers_seconds() for name, app in apps.items()}
        in_turns = dict.fromkeys(apps, 0)
        for name in turns(apps, workload.seconds):
            in_turns[name] -= apps[name].seconds()
            apps[name].work(batches)
            in_turns[name] += apps[name].seconds()
        by_app = {name: app.seconds() - app.helpers_seconds() - before[name] for name, app in apps.items()}
        for app in apps.values():
            app.side.check_profiled(app)
        return {name: Used(by_app[name], in_turns[name]) for name in apps}


def over_plain(rounds, name, measure):
    """`measure` is a field of Used."""
    plain = [(getattr(each["plain"], measure) + getattr(each["control"], measure)) / 2 for each in rounds]
    return Cost.of([getattr(each[name], measure) / base for each, base in zip(rounds, plain)])


def control(rounds):
    return Cost.of([each["control"].by_app / each["plain"].by_app for each in rounds])


def cost_of_own_tasks(workload, side):
    """The sidecar and the helpers, as a percentage of the app. They keep to the clock, so the app runs alone."""
    with App(workload, side) as app:

        def used():
            helpers = app.helpers_seconds()
            return app.seconds() - helpers, helpers + side.sidecar.cpu_seconds()

        app.connect().work_for(2 * workload.warm_up + 1)
        before = used()
        app.work_for(side.period)
        by_app, by_podprof = (now - then for now, then in zip(used(), before))
        side.check_profiled(app)
        return 100 * by_podprof / by_app
