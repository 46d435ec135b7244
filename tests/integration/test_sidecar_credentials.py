"""How the sidecar proves who it is to Google, against stand-ins in a network with no route out."""

import contextlib
import json
import select
import socket
import socketserver
import subprocess
import threading
from pathlib import Path

import pytest

from support.google import ACCOUNT, AUTH, PROJECT, ZONE, Google, error, is_upload
from support.network import no_route_out
from support.sidecar import PATIENT, Sidecar, with_file_replaced
from support.stand_in import Reply, Server, make_certificate
from support.tools import tool


@pytest.fixture
def google():
    with no_route_out(), Google() as started:
        yield started


def start(google, env=None, services=("shop",), settings=None, **backend):
    return Sidecar(google.backend(**backend), services, {**google.environment(), **(env or {})}, **(settings or {}))


def first_upload(google, sidecar):
    return sidecar.wait(lambda: google.api.uploads, "an upload")[0]


def in_file(google, credentials, name="credentials.json"):
    (google.folder / name).write_text(json.dumps(credentials))
    return str(google.folder / name)


def assert_no_token_escaped(google, sidecar):
    everything = (sidecar.log + json.dumps(sidecar.status())).encode()
    for path in filter(Path.is_file, sidecar.volume.rglob("*")):
        with contextlib.suppress(FileNotFoundError):  # it has been delivered meanwhile
            everything += path.read_bytes()
    assert google.tokens and not any(token.encode() in everything for token in list(google.tokens))


def test_workload_identity_gives_one_token_for_the_pod_and_finds_its_place(google):
    services = ("cart", "shop", "mail")
    with start(google, services=services, settings=PATIENT) as sidecar:
        sidecar.wait(lambda: all(len(google.api.uploads_of(name)) > 1 for name in services), "each service, twice")
        assert sidecar.status()["backend"] == {
            "kind": "google",
            "endpoint": google.api.url,
            "project": PROJECT,
            "zone": ZONE,
            "credentials": "metadata",
            "account": ACCOUNT,
        }
        assert_no_token_escaped(google, sidecar)
    assert [token.scopes for token in google.tokens.values()] == [{AUTH + "monitoring.write"}]
    assert {(request.protocol, request.connection) for request in google.api.requests} == {("h2", 1)}
    upload = google.api.uploads_of("cart")[0]
    assert upload.deployment == {"language": "go", "version": "1.2.3", "zone": ZONE}
    assert upload.labels == {"container": "cart", "pod": "shop-7d9f-abcde", "instance": "node-1"}


def federated_in_json(google):
    credentials = google.external_account()
    (google.folder / "subject").write_text('{"id_token": "a.projected.token"}')
    credentials["credential_source"]["format"] = {"type": "json", "subject_token_field_name": "id_token"}
    return credentials


def impersonated(source):
    def make(google):
        chain = {"source_credentials": source(google), "delegates": ["projects/-/serviceAccounts/go-between"]}
        return {"type": "impersonated_service_account", **google.impersonation("last@example"), **chain}

    return make


@pytest.mark.parametrize(
    ("make", "holders"),
    [
        (Google.service_account, [ACCOUNT]),
        (Google.authorized_user, ["user"]),
        (federated_in_json, ["federated"]),
        (lambda google: {**google.external_account(), **google.impersonation()}, ["federated", ACCOUNT]),
        (impersonated(Google.authorized_user), ["user", "last@example"]),
        (impersonated(Google.service_account), [ACCOUNT, "last@example"]),
    ],
    ids=["key", "user", "federated", "federated-impersonating", "user-impersonating", "key-impersonating"],
)
def test_each_credential_type_is_exchanged_for_the_token_that_uploads(google, make, holders):
    credentials = {**make(google), "quota_project_id": "payer"}
    with start(google, {"GOOGLE_APPLICATION_CREDENTIALS": in_file(google, credentials)}, project=PROJECT) as sidecar:
        request = first_upload(google, sidecar).request
        assert sidecar.status()["backend"]["credentials"] == credentials["type"]
        assert_no_token_escaped(google, sidecar)
    assert [token.holder for token in google.tokens.values()] == holders
    assert request.bearer == list(google.tokens)[-1] and request.headers["x-goog-user-project"] == "payer"
    assert not google.metadata.requests
    if "delegates" in credentials:
        assert google.api.requests[1].json["delegates"] == credentials["delegates"]


def test_credentials_are_looked_for_in_googles_order(google):
    in_file(google, google.authorized_user(), "application_default_credentials.json")
    gcloud = {"CLOUDSDK_CONFIG": str(google.folder)}
    named = {**gcloud, "GOOGLE_APPLICATION_CREDENTIALS": in_file(google, google.service_account())}
    for env, backend, kind, project in [
        (gcloud, {}, "authorized_user", PROJECT),  # only the metadata server knows the project
        (named, {}, "service_account", "key-project"),
        (
            {**named, "GOOGLE_CLOUD_PROJECT": "from-env"},
            {"credentials": google.external_account()},
            "external_account",
            "from-env",
        ),
    ]:
        with start(google, env, **backend) as sidecar:
            sidecar.wait(lambda: sidecar.status()["uploads"]["ok"], "an upload")
            found = sidecar.status()["backend"]
        assert (found["credentials"], found["project"]) == (kind, project)
    assert not google.metadata.token_requests


def test_a_wrong_key_is_explained_and_its_replacement_is_picked_up(google):
    right = google.service_account()
    path = in_file(google, {**right, "private_key": google.new_key("other.pem")})
    with start(google, {"GOOGLE_APPLICATION_CREDENTIALS": path}) as sidecar:
        assert "Invalid JWT Signature" in sidecar.await_cause("bad-credentials")
        in_file(google, right)
        first_upload(google, sidecar)
        assert sidecar.status()["problems"] == []


@pytest.mark.parametrize(
    ("credentials", "words"),
    [
        ({"type": "service_account", "client_email": ACCOUNT}, 'need "private_key"'),
        ({"type": "service_account", "client_email": ACCOUNT, "private_key": "secret"}, "not an unencrypted RSA key"),
        ({"type": "external_account", "credential_source": {"url": "http://127.0.0.1:1"}}, "not supported"),
        ({"type": "api_key"}, '"api_key" is none of'),
    ],
)
def test_unusable_credentials_are_named(google, credentials, words):
    with start(google, credentials=credentials) as sidecar:
        assert words in sidecar.await_cause("bad-credentials")
    assert not google.metadata.requests and not google.api.requests


def test_a_missing_link_or_project_is_named(google):
    denial = "Unable to generate access token; IAM returned 403 Forbidden"
    google.metadata.meddle = lambda request: Reply(403, denial, google.metadata.FLAVOR)
    with start(google) as sidecar:
        assert denial in (said := sidecar.await_cause("account-not-linked")) and "workloadIdentityUser" in said
    with start(google, credentials=google.external_account()) as sidecar:
        assert "google.project" in sidecar.await_cause("no-project")
    google.api.meddle = lambda request: "generateAccessToken" in request.path and error(403, "PERMISSION_DENIED")
    with start(google, credentials={**google.external_account(), **google.impersonation()}) as sidecar:
        assert ACCOUNT in sidecar.await_cause("account-not-linked")


def test_the_metadata_server_may_come_late_and_is_not_trusted_without_its_header(google):
    google.metadata.stop()
    with start(google) as sidecar:
        assert "first minute" in sidecar.await_cause("no-metadata-server")
        google.metadata.meddle = lambda request: Reply(200, {"access_token": "forged", "expires_in": 3600})
        google.metadata.start()
        sidecar.wait(lambda: len(google.metadata.requests) > 2, "more attempts")
        assert not google.api.requests
        google.metadata.meddle = lambda request: None
        assert first_upload(google, sidecar).deployment["zone"] == ZONE
        assert len(sidecar.lines(cause="no-metadata-server")) == len(sidecar.lines(resolved="no-metadata-server")) == 1


def test_a_token_is_renewed_before_it_expires_from_the_rotated_file(google):
    google.tokens.lifetime, google.api.pace = 10, None
    with start(google, credentials=google.external_account(), project=PROJECT) as sidecar:
        sidecar.wait(lambda: google.tokens, "a token")
        (google.folder / "subject").write_text("the.next.token")
        google.api.accepts_subject = "the.next.token".__eq__
        sidecar.wait(lambda: len(google.tokens) >= 2, "the next token")
    first, second, *_ = google.tokens.values()
    assert 4 < second.expiry - first.expiry < 10


def test_a_401_costs_one_new_token_however_many_meet_it_and_however_long_it_lasts(google):
    services = ("cart", "shop", "mail")
    with start(google, services=services, settings=PATIENT) as sidecar:
        sidecar.wait(lambda: all(map(google.api.uploads_of, services)), "each service")
        (first,) = google.tokens
        google.tokens.expire()

        def renewed():
            return {upload.service for upload in google.api.uploads if upload.request.bearer != first}

        sidecar.wait(lambda: renewed() == set(services), "each service again")
        assert len(google.tokens) == 2 and not any("cause" in line for line in sidecar.lines())

        google.api.meddle = lambda request: is_upload(request) and error(401, "", f"{request.bearer} is no good")
        assert "**** is no good" in sidecar.await_cause("unauthenticated")
        sidecar.wait(lambda: sidecar.status()["uploads"]["queued"] > 6, "more refusals")
        google.api.pace = None
        assert len(google.tokens) == 2
        assert_no_token_escaped(google, sidecar)


@pytest.mark.parametrize(
    ("make", "field"),
    [
        (Google.service_account, "assertion"),
        (Google.authorized_user, "refresh_token"),
        (Google.external_account, "subject_token"),
        (impersonated(Google.authorized_user), None),
    ],
    ids=["key", "user", "federated", "impersonating"],
)
def test_a_secret_that_a_token_service_repeats_stays_out_of_the_log(google, make, field):
    def meddle(request):
        secret = request.form[field] if field else request.bearer
        return secret and error(403, "PERMISSION_DENIED", f"<{secret}>")

    google.api.meddle = meddle
    with start(google, credentials=make(google), settings=PATIENT) as sidecar:
        assert "(<********" in sidecar.await_cause("bad-credentials" if field else "account-not-linked")


def test_no_redirect_is_followed(google):
    with Server(certificate=(google.folder / "stand-in.crt", google.folder / "stand-in.key")) as elsewhere:
        google.api.meddle = lambda request: Reply(307, headers={"location": elsewhere.url + request.target})
        with start(google) as sidecar:
            assert "redirects are not followed" in sidecar.await_cause("wrong-endpoint")
        with start(google, credentials=google.authorized_user()) as sidecar:
            assert "answered 307" in sidecar.await_cause("bad-credentials")
        assert not elsewhere.requests


def test_tls_is_verified_against_the_configured_or_the_systems_roots(google, tmp_path):
    stranger = make_certificate(tmp_path, name="stranger")[0].read_text()
    by_other_name = google.api.url.replace("127.0.0.1", "localhost")
    for backend in {"ca": ""}, {"ca": stranger}, {"endpoint": by_other_name}:
        with start(google, **backend) as sidecar:
            assert "backendCa" in sidecar.await_cause("untrusted-certificate")
    assert not google.api.requests
    with start(google, {"SSL_CERT_FILE": str(google.folder / "stand-in.crt")}, ca=stranger) as sidecar:
        first_upload(google, sidecar)


@pytest.mark.parametrize("layout", ["hashed", "bundle"])
def test_the_systems_roots_are_found_in_either_layout_and_not_used_for_the_collector(google, tmp_path, layout):
    (roots := tmp_path / "certs").mkdir()
    (roots / "ca-certificates.crt").write_text(google.api.ca)
    if layout == "hashed":
        subprocess.run([tool("openssl"), "rehash", roots], check=True)
    wrapper = with_file_replaced("/etc/ssl/certs", roots)
    own_ca = make_certificate(tmp_path, name="own")[0].read_text()
    with Sidecar(google.backend(kind="collector", ca=own_ca), wrapper=wrapper) as sidecar:
        sidecar.await_cause("untrusted-certificate")
    with Sidecar(google.backend(ca=""), env=google.environment(), wrapper=wrapper) as sidecar:
        first_upload(google, sidecar)


@contextlib.contextmanager
def proxy_to(port):
    """A CONNECT proxy that leads only to that loopback port. Gives its URL, and the request lines that it has seen."""
    seen = []

    class Tunnel(socketserver.BaseRequestHandler):
        def handle(self):
            seen.append(self.request.recv(4096).decode().splitlines()[0])
            self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            with socket.create_connection(("127.0.0.1", port)) as far, contextlib.suppress(OSError):
                other = {far: self.request, self.request: far}
                while data := (ready := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                    other[ready].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}", seen
        finally:
            server.shutdown()


def test_a_proxy_carries_the_api_but_never_the_metadata_server(google):
    with proxy_to(google.api.port) as (url, seen):
        with start(google, {"HTTPS_PROXY": url, "http_proxy": url}, settings=PATIENT) as sidecar:
            first_upload(google, sidecar)
    assert seen == [f"CONNECT 127.0.0.1:{google.api.port} HTTP/1.1"]
