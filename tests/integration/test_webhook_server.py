"""The webhook as a server: TLS, limits, reload and drain."""

import contextlib
import http.client
import select
import signal
import socket
import ssl
import subprocess
import time

import pytest

from support.admission import IMAGE, Webhook, app, make_certificate, pod, review_body
from support.go import cpu_seconds
from support.tools import BIN, tool, wait_for

MIB = 1 << 20
EXPIRY = "podprof_certificate_expiry_timestamp_seconds"


@pytest.fixture
def webhook(tmp_path):
    with Webhook(tmp_path) as running:
        yield running


def head(length, path="/mutate"):
    return f"POST {path} HTTP/1.1\r\nHost: x\r\nContent-Length: {length}\r\n\r\n".encode()


def read_reply(connection):
    reply = http.client.HTTPResponse(connection)
    reply.begin()
    return reply.status, reply.read().decode()


def test_paths_and_methods(webhook):
    statuses = [webhook.request(path)[0] for path in ("/healthz", "/readyz?verbose", "/metrics", "/mutate", "/nope")]
    assert statuses == [200, 200, 200, 405, 404]


def test_bad_bodies_get_their_cause_and_the_connection_lives_on(webhook):
    causes = {
        b"": "empty",
        b"{": "invalid JSON",
        b"[]": "request.uid",
        b'"\xff"': "UTF-8",
        b"[" * 200 + b"]" * 200: "100 levels",
        b"[" * MIB: "JSON",
    }
    for body, cause in causes.items():
        status, text = webhook.request("/mutate", body)
        assert status == 400 and cause in text
    assert webhook.mutate(pod()).patch and webhook.metric("podprof_bad_requests_total") == len(causes)


def test_the_largest_update_fits_and_more_is_refused_unread(webhook):
    large = pod(padding="x" * (7 * MIB // 2))
    assert webhook.review("/validate", large, old=large).allowed
    with webhook.socket() as connection:
        connection.sendall(head(8 * MIB + 1))
        assert read_reply(connection)[0] == 413
    with webhook.socket() as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nX: " + b"x" * 66000 + b"\r\n")
        assert read_reply(connection)[0] == 400


def test_unfinished_bodies_cannot_fill_the_memory(tmp_path):
    with Webhook(tmp_path, "--request-timeout", "600") as webhook, contextlib.ExitStack() as stack:
        for _ in range(12):
            with contextlib.suppress(OSError):
                stack.enter_context(webhook.socket()).sendall(head(8 * MIB) + b" " * 7 * MIB)
        wait_for(lambda: webhook.metric('podprof_refused_connections_total{reason="busy"}') >= 3, "refusals")
        assert webhook.mutate(pod()).patch


def test_slow_clients_are_cut_off_but_idle_ones_are_not(tmp_path):
    with Webhook(tmp_path, "--request-timeout", "2") as webhook, webhook.socket() as idle, webhook.socket() as trickle:
        with socket.create_connection(("127.0.0.1", webhook.port), 60) as silent:
            trickle.sendall(head(10000))
            with contextlib.suppress(OSError):
                while not select.select([silent], [], [], 0.2)[0]:
                    trickle.send(b" ")
            assert silent.recv(1) == b""
        wait_for(lambda: webhook.metric('podprof_refused_connections_total{reason="slow"}') == 2, "both cut-offs")
        idle.sendall(head(0, "/healthz"))
        assert read_reply(idle)[0] == 200
        idle.sendall(b"POST /mutate HTT")
        assert read_reply(idle) == (408, "the request took too long to arrive\n")


def test_a_connection_over_the_limit_is_told_so(tmp_path):
    with Webhook(tmp_path, "--max-connections", "2", "--request-timeout", "600") as webhook:
        webhook.request("/healthz")
        with webhook.socket(), webhook.socket() as surplus:
            surplus.sendall(head(0, "/healthz"))
            assert read_reply(surplus) == (503, "more than the limit of 2 connections\n")
        wait_for(lambda: webhook.metric("podprof_connections") == 1, "the others to close")
        with webhook.socket() as welcome:
            welcome.sendall(head(0, "/healthz"))
            assert read_reply(welcome)[0] == 200


def test_idle_connections_cannot_keep_others_out(tmp_path):
    def is_served():
        with contextlib.suppress(OSError), webhook.socket() as newcomer:
            newcomer.sendall(head(0, "/healthz"))
            return read_reply(newcomer)[0] == 200

    with Webhook(tmp_path, "--max-connections", "1", "--request-timeout", "2") as webhook, webhook.socket() as idle:
        wait_for(is_served, "the idle connection to give way", interval=0.3)
        assert idle.recv(1) == b""


def test_only_tls_1_2_or_later_is_spoken(webhook):
    def handshake(version):
        command = [
            tool("openssl"),
            "s_client",
            "-connect",
            f"127.0.0.1:{webhook.port}",
            version,
            "-cipher",
            "ALL:@SECLEVEL=0",
        ]
        return subprocess.run(command, input="", capture_output=True, text=True, timeout=60)

    assert "alert protocol version" in handshake("-tls1_1").stderr
    assert handshake("-tls1_2").returncode == handshake("-tls1_3").returncode == 0
    with pytest.raises((http.client.HTTPException, OSError)):
        plain = http.client.HTTPConnection("127.0.0.1", webhook.port, timeout=60)
        plain.request("GET", "/healthz")
        plain.getresponse()


def test_a_new_certificate_is_served_only_once_its_key_is_there(webhook, tmp_path):
    assert webhook.metric(EXPIRY) == pytest.approx(time.time() + 30 * 86400, abs=600)
    cert, key = make_certificate(tmp_path, "next", days=90)
    cert.replace(webhook.cert)
    wait_for(lambda: webhook.metric(EXPIRY) and "keeping the old certificate" in webhook.log.read_text(), "the refusal")
    webhook.socket().close()
    key.replace(webhook.key)
    wait_for(lambda: webhook.metric(EXPIRY) > time.time() + 89 * 86400, "the reload")  # over the old connection
    webhook.tls = ssl.create_default_context(cafile=webhook.cert)
    webhook.socket().close()


def test_after_sigterm_it_serves_on_and_closes_each_connection(tmp_path):
    body = review_body(pod())
    with Webhook(tmp_path, "--drain", "600", "--request-timeout", "600") as webhook, webhook.socket() as unfinished:
        unfinished.sendall(head(len(body)) + body[:10])
        webhook.request("/healthz")
        webhook.process.send_signal(signal.SIGTERM)
        webhook.await_log("draining")
        webhook.connection.request("POST", "/mutate", body)
        reply = webhook.connection.getresponse()
        assert (reply.status, reply.getheader("Connection")) == (200, "close") and reply.read()
        assert webhook.request("/readyz")[0] == 503

        webhook.process.send_signal(signal.SIGTERM)  # a second one ends the grace

        def has_stopped_listening():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", webhook.port))

        wait_for(has_stopped_listening, "the listener to close")
        unfinished.sendall(body[10:])
        assert read_reply(unfinished)[0] == 200 and webhook.process.wait(60) == 0


def test_logs_are_json_and_a_flood_is_counted(webhook):
    for _ in range(200):
        webhook.review("/mutate", pod())
    assert webhook.await_log("injected")["object"] == "Pod shop/probe"

    def accounted():
        lines = [line["message"] for line in webhook.logs()]
        return sum(int(text.split()[0]) if "not logged" in text else text.startswith("injected") for text in lines)

    wait_for(lambda: accounted() == 200, "every review to be logged or counted")


@pytest.mark.parametrize(
    ("flag", "value", "cause"),
    [
        ("--listen", "localhost", "ADDRESS:PORT"),
        ("--tls-key", "/nonexistent", "load key /nonexistent"),
        ("--image", "Not An Image", "not an image reference"),
        ("--policy", "/nonexistent", "open /nonexistent"),
        ("--max-connections", "0", "--max-connections takes"),
    ],
)
def test_a_bad_start_names_its_cause(tmp_path, flag, value, cause):
    cert, key = make_certificate(tmp_path)
    command = [
        BIN / "podprof-webhook",
        "--listen",
        "127.0.0.1:0",
        "--tls-cert",
        cert,
        "--tls-key",
        key,
        "--image",
        IMAGE,
    ]
    done = subprocess.run([*command, flag, value], capture_output=True, text=True, timeout=60)
    assert done.returncode == 2 and cause in done.stderr


def many(count):
    return [app(f"c{index}") for index in range(count)]


COSTLY = {
    "service": lambda: pod(*many(2000), annotations={"runtime": "labkit", "service": "_" * 200_000 + "a"}),
    "version": lambda: pod(*many(2000), annotations={"runtime": "labkit", "version": "1.0" + "-$A" * 160}),
    "keys": lambda: pod(*many(40_000), annotations={f"types.x{index}": "cpu" for index in range(8000)}),
    "starters": lambda: pod(initContainers=many(40_000)),
    "references": lambda: pod(app(args=["-cprof_service_version=" + "${" * 2000 + " " + "x" * 3 * MIB])),
}


@pytest.mark.parametrize("shape", COSTLY)
def test_no_object_that_the_api_server_lets_through_is_costly_enough_to_stall_the_rest(webhook, shape):
    body = review_body(COSTLY[shape]())
    assert [webhook.request(path, body)[0] for path in ("/mutate", "/validate")] == [200, 200]
    assert cpu_seconds(webhook.process.pid) < 3
