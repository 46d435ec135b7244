"""The sidecar's upload cycle through every kind of failure, against stand-ins in a network with no route out."""

import select
import socket
import time

import pytest

from support.google import ACCOUNT, Google, aborted, error, is_poll, is_upload
from support.network import no_route_out
from support.sidecar import PATIENT, Sidecar, ticker, with_file_replaced
from support.stand_in import BABBLE, HANG, RESET, Reply

SERVICES = ("cart", "shop", "mail")
LOCAL = {"kind": "local", "intervalSeconds": 0.3, "windowSeconds": 0.2}


@pytest.fixture
def google(request):
    with no_route_out(), Google(http2=getattr(request, "param", "h2") == "h2") as started:
        yield started


def start(google, services=SERVICES, **settings):
    return Sidecar(google.backend(), services, google.environment(), **settings)


def counts(sidecar):
    uploads = sidecar.status()["uploads"]
    assert uploads["made"] == uploads["ok"] + uploads["dropped"] + uploads["queued"]
    return uploads


def distinct(uploads):
    return len({(upload.service, upload.bytes) for upload in uploads})


def await_each(google, sidecar, services=SERVICES):
    since = time.monotonic()

    def heard_from():
        return {upload.service for upload in google.api.uploads if upload.request.time > since}

    sidecar.wait(lambda: heard_from() >= set(services), "a profile of each service")


FAULTS = [
    (error(401, "UNAUTHENTICATED"), "unauthenticated"),
    (error(403, "PERMISSION_DENIED", "The caller does not have permission"), "role-missing"),
    (error(403, "PERMISSION_DENIED", "API has not been used in project 1 before or it is disabled"), "api-not-enabled"),
    (aborted("0.050s"), None),
    (error(429, "RESOURCE_EXHAUSTED", "Quota exceeded"), "quota-used-up"),
    (error(500, "INTERNAL"), "server-error"),
    (Reply(503, "no healthy upstream"), "server-error"),
    (Reply(200, "<html>Sign in</html>"), "wrong-endpoint"),
    (Reply(200, '{"name": "cut sho'), "wrong-endpoint"),
    (RESET, "no-route"),
    (BABBLE, "no-route"),
    (HANG, "no-route"),
]


@pytest.mark.parametrize("google", ["h2", pytest.param("http/1.1", marks=pytest.mark.matrix)], indirect=True)
def test_no_profile_is_lost_to_any_fault_and_each_is_named(google):
    google.api.duration = "0.050s"

    with start(google) as sidecar:
        await_each(google, sidecar)
        for fault, cause in FAULTS:
            failed = counts(sidecar)["failed"]
            google.api.meddle = lambda request, fault=fault: is_upload(request) and fault

            def is_met(failed=failed, cause=cause):
                status = sidecar.status()
                return status["uploads"]["failed"] > failed + 1 and (not cause or cause in status["causes"])

            sidecar.wait(is_met, f"{fault} to be met")
            google.api.meddle = lambda request: None
            await_each(google, sidecar)
        assert f"--member serviceAccount:{ACCOUNT}" in sidecar.await_cause("role-missing")
        sidecar.wait(lambda: not sidecar.status()["problems"], "the problems to clear")
        sidecar.wait(lambda: counts(sidecar)["queued"] == 0, "the last upload that hung to be made again")
        assert sidecar.status()["workerRestarts"] == 0
        assert sidecar.stop() == (distinct(google.api.uploads), 0)


def test_polls_outlast_every_fault_too(google):
    google.api.pace, google.api.duration = 0, "0.020s"

    with start(google, ["shop"], retrySeconds=0.04) as sidecar:
        for fault, cause in [*FAULTS[:-1], (error(400, "INVALID_ARGUMENT", "bad target"), "refused")]:
            polls = len(google.api.polls)
            google.api.meddle = lambda request, fault=fault: is_poll(request) and fault
            sidecar.wait(lambda polls=polls: len(google.api.polls) > polls + 3, f"{fault} to be met")
            if cause:
                sidecar.await_cause(cause)
            google.api.meddle = lambda request: None
            await_each(google, sidecar, ["shop"])


def test_an_outage_with_a_kill_in_the_middle_loses_nothing(google):
    with start(google, schedule=LOCAL) as sidecar:
        await_each(google, sidecar)
        google.api.stop()
        before = sidecar.wait(lambda: (now := counts(sidecar))["queued"] >= 6 and now, "a backlog")
        sidecar.await_cause("no-route")
        sidecar.pause()  # a profile that is being written at the kill is counted as lost, which test_queue.c covers
        sidecar.resume()
        sidecar.kill_worker()
        assert counts(sidecar)["queued"] >= before["queued"]
        sidecar.wait(lambda: counts(sidecar)["queued"] >= before["queued"] + 9, "profiles from the next worker")
        sidecar.wait(lambda: len(sidecar.lines(cause="no-route")) == 2, "the next worker to meet the outage")
        google.api.start()
        sidecar.wait(lambda: counts(sidecar)["queued"] == 0, "the backlog to go")
        assert [line["cause"] for line in sidecar.lines(severity="WARNING") if "cause" in line] == ["no-route"] * 2
        assert sidecar.stop() == (distinct(google.api.uploads), 0)
    assert all(upload.name is None for upload in google.api.uploads)
    assert google.api.uploads[-1].profile.duration > 0


@pytest.mark.matrix
def test_a_full_queue_drops_the_oldest_and_says_so(google):
    google.api.stop()
    with start(google, ["shop"], schedule=LOCAL, queueBytes=16384) as sidecar:
        assert "sidecar-memory" in sidecar.await_cause("queue-full")
        overflowed = time.time()
        dropped = counts(sidecar)["dropped"]
        sidecar.wait(lambda: counts(sidecar)["droppedBecause"]["full"] > dropped + 4, "the queue to turn over")
        assert counts(sidecar)["queuedBytes"] <= 16384
        google.api.start()
        await_each(google, sidecar, ["shop"])
        assert sidecar.stop()[0] == distinct(google.api.uploads)
    assert min(upload.profile.time for upload in google.api.uploads) / 1e9 > overflowed - 1


@pytest.mark.parametrize(("refusal", "outcome"), [(400, "dropped"), (429, "queued")])
def test_one_refused_service_holds_up_no_other(google, refusal, outcome):
    def meddle(request):
        return is_upload(request) and request.json["deployment"]["target"] == "cart" and error(refusal, "")

    google.api.meddle = meddle
    with start(google, schedule=LOCAL, **PATIENT) as sidecar:
        sidecar.wait(lambda: counts(sidecar)[outcome] >= 4 and len(google.api.uploads) >= 8, "the others to go on")
        delivered, dropped = sidecar.stop()
    assert delivered == len(google.api.uploads) and not google.api.uploads_of("cart")
    assert refusal != 400 or len(list(filter(meddle, google.api.requests))) == dropped  # each was tried once


def test_a_profile_whose_name_has_gone_stale_is_sent_without_it(google):
    google.api.meddle = lambda request: google.api.turns.clear() if request.method == "PATCH" else None
    with start(google, ["shop"], **PATIENT) as sidecar:
        await_each(google, sidecar, ["shop"])
        assert counts(sidecar)["dropped"] == 0 and sidecar.status()["problems"] == []
    assert google.api.uploads[0].request.path.endswith(":createOffline")


OLDER_ABORTED = {"code": 409, "message": "action throttled, backoff for 0m1.2s", "errors": [{"reason": "aborted"}]}


@pytest.mark.parametrize("reply", [aborted("1.200s"), Reply(409, {"error": OLDER_ABORTED})], ids=["details", "message"])
def test_a_poll_waits_as_long_as_it_is_told(google, reply):
    google.api.meddle = lambda request: reply
    with start(google, ["shop"], retrySeconds=3600) as sidecar:  # so only the server's delay can be what is waited
        sidecar.wait(lambda: len(google.api.polls) >= 2, "the next poll")
        assert sidecar.status()["problems"] == []
    assert google.api.polls[1].time - google.api.polls[0].time >= 1.19


def test_every_type_that_the_server_asks_for_is_returned_under_its_name(google):
    google.api.wanted_types = ["CPU", "WALL", "HEAP", "HEAP_ALLOC", "THREADS", "CONTENTION"]
    with start(google, ["shop"], types=[]) as sidecar:
        await_each(google, sidecar, ["shop"])
        offered = set(google.api.polls[-1].json["profileType"])
        sidecar.wait(lambda: {upload.kind for upload in google.api.uploads} >= offered, f"each of {offered}")
        sidecar.wait(lambda: any(upload.profile.total("tick") for upload in google.api.uploads), "the app's function")
    assert all(upload.name for upload in google.api.uploads)


def test_sigterm_sends_the_open_window(google):
    google.api.duration = "600s"
    with start(google) as sidecar:
        sidecar.wait(lambda: sidecar.status()["windows"]["open"] == 3, "three windows")
        assert sidecar.stop() == (3, 0)
    assert sorted(upload.service for upload in google.api.uploads) == sorted(SERVICES)


def test_a_short_job_delivers_without_a_turn(google):
    google.api.pace = None
    with start(google, ["batch"], apps=False, job=True, schedule={"windowSeconds": 60}) as sidecar:
        sidecar.wait(lambda: sidecar.status()["windows"]["open"], "the first window")
        sidecar.launch("batch", "sh", "-c", "i=0; while [ $i -lt 200000 ]; do i=$((i+1)); done").wait()
        assert sidecar.stop() == (1, 0)
    (upload,) = google.api.uploads
    assert upload.request.path.endswith(":createOffline") and upload.profile.total() > 0


@pytest.mark.parametrize("network", ["refusing", "hanging", "without a token"])
def test_sigterm_ends_by_itself_when_the_network_is_gone(google, network):
    """The supervisor kills a worker that takes 6 seconds, and the last line would then be missing."""
    google.api.meddle = lambda request: HANG
    {"refusing": google.api.stop, "without a token": google.metadata.stop}.get(network, list)()
    with start(google, ["shop"], job=True, schedule={"windowSeconds": 60}, retrySeconds=60) as sidecar:
        sidecar.wait(lambda: sidecar.status()["containers"][0]["types"], "the app")
        assert sidecar.stop() == (0, 1)
        assert "shutdown: 1" in sidecar.log


def test_a_name_server_that_never_answers_does_not_hold_up_the_exit(google, tmp_path):
    (tmp_path / "resolv.conf").write_text("nameserver 127.0.0.1\noptions timeout:30\n")
    wrapper = with_file_replaced("/etc/resolv.conf", tmp_path / "resolv.conf")
    with socket.socket(type=socket.SOCK_DGRAM) as mute:
        mute.bind(("127.0.0.1", 53))
        with Sidecar({"endpoint": "https://collector.test"}, wrapper=wrapper) as sidecar:
            sidecar.wait(lambda: select.select([mute], [], [], 0)[0], "a query")
            assert sidecar.stop() == (0, 0)


def test_sigterm_sends_nothing_when_there_is_nothing(google):
    google.api.pace = None
    with start(google) as sidecar:
        sidecar.wait(lambda: len(google.api.polls) >= 3, "three polls")
        requests = len(google.api.requests)
        assert sidecar.stop() == (0, 0) and len(google.api.requests) == requests


def test_a_pause_stops_polls_and_windows_until_it_is_lifted(google):
    with start(google, ["shop"]) as sidecar:
        await_each(google, sidecar, ["shop"])
        sidecar.pause()
        made = counts(sidecar)["made"]
        time.sleep(0.6)
        assert counts(sidecar)["made"] == made and sidecar.status()["windows"]["open"] == 0
        sidecar.resume()
        await_each(google, sidecar, ["shop"])


@pytest.mark.matrix
def test_a_static_program_is_named_as_the_likely_cause_and_asks_for_no_turn(google):
    with start(google, ["shop"], apps=False) as sidecar:
        sidecar.launch("shop", ticker("-static"))
        (line,) = sidecar.wait(lambda: sidecar.lines(container="shop", severity="WARNING"), "a warning")
        assert "static" in line["message"] and sidecar.status()["containers"][0]["problems"]
    assert not google.api.polls


def test_the_log_says_whether_it_delivers_whenever_that_changes(google):
    def standings():
        return [line["standing"] for line in sidecar.lines() if "standing" in line]

    with start(google, services=("shop",), schedule=LOCAL) as sidecar:
        sidecar.wait(lambda: standings()[-1:] == ["delivering"], "a line that says so")
        assert google.api.uploads
        sidecar.pause()
        sidecar.wait(lambda: standings()[-1] == "stopped", "a line about the pause")
        assert "podprof resume" in sidecar.lines(standing="stopped")[0]["message"]
        assert standings().count("delivering") == 1
