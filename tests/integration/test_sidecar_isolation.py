"""One profile that a back end will not take holds up no other of the pod's, not even its own container's."""

import asyncio
import base64
import contextlib

import pytest

from support.collector import Collector
from support.google import Google, is_upload
from support.network import no_route_out
from support.pprof import Profile
from support.pyroscope import Pyroscope
from support.sidecar import Sidecar
from support.stand_in import HANG, Reply, Server

LOCAL = {"kind": "local", "intervalSeconds": 0.3, "windowSeconds": 0.2}
FAULTS = {"400": Reply(400, "no"), "429": Reply(429, "no"), "500": Reply(500, "no"), "hang": HANG}
# With this, a first retry comes within 2 minutes and a timeout after 30: whatever goes sooner has not waited for one.
NO_RETRY_IN_SIGHT = 3600


class Relay(Server):
    """Lets a test meddle on the way to the real collector."""

    def __init__(self, collector):
        super().__init__()
        self.collector = collector

    async def answer(self, request):
        reply = await asyncio.to_thread(self.collector.request, request.method, request.target, request.body)
        return Reply(reply.status, reply.body)


@contextlib.contextmanager
def back_end(kind, folder):
    """Yields the server, and the sidecar's `backend` and environment."""
    with no_route_out():
        if kind == "google":
            with Google() as google:
                yield google.api, google.backend(), google.environment()
        elif kind == "pyroscope":
            with Pyroscope() as server:
                yield server, {"kind": kind, "endpoint": server.url}, {}
        else:
            with Collector(folder) as collector, Relay(collector) as relay:
                yield relay, {"kind": kind, "endpoint": relay.url}, {}


def profiles_in(request):
    """Each as its type's column and its time."""
    if "series" in request.json:
        files = [series["samples"][0]["rawProfile"] for series in request.json["series"]]
    else:
        files = [request.json["profileBytes"]] if is_upload(request) else []
    return [(one.sample_types[-1][0], one.time) for one in (Profile(base64.b64decode(file)) for file in files)]


class Spoiler:
    """Gives `fault` to each request that has the first cpu profile, or with `every` any cpu profile."""

    def __init__(self, fault, every=False):
        self.fault, self.every, self.first, self.refusals, self.passed = fault, every, None, 0, []

    def __call__(self, request):
        profiles = profiles_in(request)
        cpu = [profile for profile in profiles if profile[0] == "cpu"]
        self.first = self.first or next(iter(cpu), None)
        if self.first in profiles or (self.every and cpu):
            self.refusals += 1
            return self.fault
        self.passed += profiles
        return None

    def later(self, column):
        return [time for name, time in self.passed if name == column and self.first and time > self.first[1]]


@pytest.mark.parametrize("kind", ["collector", "google", "pyroscope"])
@pytest.mark.parametrize("fault", ["400", pytest.param("429", marks=pytest.mark.matrix), "500", "hang"])
def test_later_profiles_pass_one_that_never_gets_through(tmp_path, kind, fault):
    with back_end(kind, tmp_path) as (server, backend, env):
        server.meddle = spoiler = Spoiler(FAULTS[fault])
        with Sidecar(backend, env=env, types=["cpu", "wall"], schedule=LOCAL) as sidecar:
            sidecar.wait(lambda: spoiler.refusals >= (1 if fault == "400" else 2), "the profile to be tried")
            sidecar.wait(lambda: min(map(len, map(spoiler.later, ["cpu", "wall"]))) >= 3, "later profiles")
            sidecar.pause()
            stuck = int(fault != "400")
            sidecar.wait(lambda: sidecar.status()["uploads"]["queued"] == stuck, "all the others to be delivered")
            status = sidecar.status()
    assert status["uploads"]["dropped"] == 1 - stuck
    assert status["uploads"]["ok"] == len(set(spoiler.passed)) == status["uploads"]["made"] - 1
    assert status["causes"] or not stuck


@pytest.mark.parametrize("kind", ["collector", "google"])
@pytest.mark.parametrize("fault", ["500", "hang"])
def test_a_type_that_never_gets_through_costs_the_others_no_wait(tmp_path, kind, fault):
    with back_end(kind, tmp_path) as (server, backend, env):
        server.meddle = spoiler = Spoiler(FAULTS[fault], every=True)
        with Sidecar(
            backend, env=env, types=["cpu", "wall"], schedule=LOCAL, retrySeconds=NO_RETRY_IN_SIGHT
        ) as sidecar:
            sidecar.wait(lambda: len(spoiler.later("wall")) >= 8, "the other type to go on")


def test_a_push_that_hangs_does_not_keep_the_next_from_pyroscope(tmp_path):
    with back_end("pyroscope", tmp_path) as (server, backend, _):
        server.meddle = spoiler = Spoiler(HANG)
        with Sidecar(backend, schedule=LOCAL, retrySeconds=60) as sidecar:
            sidecar.wait(lambda: len(spoiler.later("cpu")) >= 3, "later pushes")
            assert sidecar.status()["uploads"]["failed"] == 0  # the first has not timed out yet


@pytest.mark.parametrize("fault", ["400", "500"])
def test_a_type_that_pyroscope_never_takes_leaves_the_pushes_of_the_others(tmp_path, fault):
    """Pyroscope would store the others each time that it failed a push, and count them twice."""
    with back_end("pyroscope", tmp_path) as (server, backend, _):
        server.meddle = spoiler = Spoiler(FAULTS[fault], every=True)
        with Sidecar(backend, types=["cpu", "wall"], schedule=LOCAL) as sidecar:
            sidecar.wait(lambda: len(spoiler.later("wall")) >= 8, "the other type to go on")
    pushes = [{name for name, _ in profiles_in(request)} for request in server.requests]
    assert {"cpu", "wall"} not in pushes[pushes.index({"cpu"}) :]


def test_a_file_that_cannot_be_written_holds_up_no_other(tmp_path):
    (tmp_path / "cart").write_text("in the way of a folder")
    backend = {"kind": "files", "folder": str(tmp_path)}
    with Sidecar(backend, ["cart", "shop"], schedule=LOCAL, retrySeconds=NO_RETRY_IN_SIGHT) as sidecar:
        sidecar.await_cause("storage")
        sidecar.wait(lambda: len(list(tmp_path.glob("shop/*.pb.gz"))) >= 5, "the other container to go on")
