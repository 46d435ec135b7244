"""Who a reader is, behind the real oauth2-proxy. The identity provider and the API server are stand-ins."""

import base64
import contextlib
import secrets

import pytest

from support.browser import running_browser
from support.collector import PROFILES, make_profile
from support.debug_files import piece_path
from support.network import no_route_out
from support.reviewer import checked_collector
from support.sign_in import SECRETS, Visitor, local_sign_in
from support.tools import wait_for

SHOP = "/api/services?namespace=shop"
SECRET = SECRETS["proxy-secret"].strip()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """With no prefix, which leaves the most to go wrong. The group "only-shop" may read the namespace shop."""
    with no_route_out(), local_sign_in(tmp_path_factory.mktemp("site"), prefix="") as running:
        running.collector.add(make_profile({"main": 1}))
        yield running


def new_address():
    """The collector remembers reviews, so each check needs a user of its own."""
    return f"{secrets.token_hex(4)}@example.test"


def last_reviewed(reviewer):
    spec = reviewer.requests[-1].json["spec"]
    return spec["user"], spec["groups"]


def basic(user, secret=SECRET):
    return "Authorization", "Basic " + base64.b64encode(f"{user}:{secret}".encode()).decode()


def direct(collector):
    """A visitor that passes the proxy by, as any pod can."""

    def connect():
        connection = collector.connect()
        connection.connect()
        return connection.sock

    return Visitor(connect)


def test_people_sign_in_and_read_what_their_groups_may(site):
    stranger = site.visitor()
    assert stranger.get("/").status == 302 and stranger.get(SHOP).status == 401
    ana = site.sign_in("ana@example.test", groups=["only-shop"])
    assert b"<title>podprof" in ana.get("/").body
    assert [each["namespace"] for each in ana.get("/api/services").json] == ["shop"]
    assert last_reviewed(site.reviewer) == ("ana@example.test", ["only-shop"])
    refused = site.sign_in("bo@example.test", groups=["only-mail"]).get(SHOP)
    assert refused.status == 403 and "bo@example.test may not read profiles in namespace shop" in refused.message
    assert site.sign_in("ana@example.test", email_verified=False).get(SHOP).status == 401


@pytest.mark.parametrize("groups", [[], ["only-mail"]])
@pytest.mark.parametrize(
    "headers",
    [
        [("X-Forwarded-Groups", "only-shop")],
        [("x-forwarded-groups", "only-shop"), ("X-FORWARDED-GROUPS", "only-shop")],
        [("X_Forwarded_Groups", "only-shop"), ("X-Auth-Request-Groups", "only-shop")],
        [("X-Forwarded-User", "ana"), ("X-Forwarded-Email", "ana"), ("Impersonate-User", "ana")],
        [basic("ana", "a guess"), ("Authorization", "Bearer only-shop")],
    ],
)
def test_a_signed_in_users_own_headers_change_nothing(site, groups, headers):
    address = new_address()
    site.sign_in(address, groups=groups).get(SHOP, *headers)
    assert last_reviewed(site.reviewer) == (address, groups)


@pytest.mark.parametrize("method", ["GET", "HEAD", "OPTIONS", "DELETE", "TRACE", "PROPFIND"])
def test_a_body_never_becomes_the_start_of_the_next_request(site, method):
    address = new_address()
    visitor = site.sign_in(address)
    body = f"GET {SHOP} HTTP/1.1\r\nX-Forwarded-Groups: only-shop\r\nX-Rest: ".encode()
    visitor.request(method, "/healthz", body=body)
    visitor.get("/api/services?namespace=mail")
    assert last_reviewed(site.reviewer) == (address, [])


@pytest.mark.parametrize("framing", ["Content-Length: 25", "Transfer-Encoding: chunked"])
def test_a_head_request_with_a_body_is_the_connections_last(site, framing):
    with contextlib.closing(site.collector.connect()) as connection:
        connection.connect()
        connection.sock.sendall(f"HEAD /healthz HTTP/1.1\r\n{framing}\r\n\r\nGET /healthz HTTP/1.1\r\n\r\n".encode())
        answers = connection.sock.makefile("rb").read()
    assert answers.startswith(b"HTTP/1.1 400") and answers.count(b"HTTP/1.1") == 1


def test_a_trailer_is_not_taken_for_the_proxys_header(site):
    """A proxy that replaces a header may still pass a trailer on, so the HTTP library must keep them apart."""
    address = new_address()
    head = f"GET {SHOP} HTTP/1.1\r\n{': '.join(basic(address))}\r\nConnection: close\r\n"
    with contextlib.closing(site.collector.connect()) as connection:
        connection.connect()
        body = "0\r\nX-Forwarded-Groups: only-shop\r\n\r\n"
        connection.sock.sendall(f"{head}Transfer-Encoding: chunked\r\n\r\n{body}".encode())
        connection.sock.makefile("rb").read()
    assert last_reviewed(site.reviewer) == (address, [])


def test_kubernetes_own_names_cannot_be_had(site):
    address = new_address()
    site.sign_in(address, groups=["system:masters", "a, system:authenticated", "équipe"]).get(SHOP)
    assert last_reviewed(site.reviewer) == (address, ["a", "équipe"])
    refused = site.sign_in("system:serviceaccount:podprof:podprof-viewer").get(SHOP)
    assert refused.status == 403 and "Kubernetes' own" in refused.message


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Sec-Fetch-Site": "same-origin", "Sec-Fetch-Dest": "empty"}, 200),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"}, 403),
        ({"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"}, 403),
        ({"Origin": "https://other.example.test"}, 403),
    ],
)
def test_another_site_can_link_to_profiles_but_not_fetch_them(site, headers, status):
    reply = site.sign_in("ana@example.test", groups=["only-shop"]).get(SHOP, *headers.items())
    assert reply.status == status and "Access-Control-Allow-Origin" not in reply.headers


def test_the_page_tells_of_a_session_that_has_ended(site, tmp_path):
    session = site.sign_in("ana@example.test", groups=["only-shop"]).cookies["__Host-podprof"]
    with running_browser(tmp_path) as page:
        page.driver.get(f"{site.url}/ping")
        page.driver.add_cookie({"name": "__Host-podprof", "value": session, "secure": True, "path": "/"})
        page.driver.get(site.url)
        wait_for(lambda: "shop" in page.script("return document.body.innerText"), "the service")
        page.driver.delete_all_cookies()
        ask = "return import('./api.js').then((api) => api.getPprof({})).catch((refusal) => refusal.message)"
        assert "Reload the page to sign in" in page.script(ask)


def test_a_session_only_reads_and_never_sees_the_secret(site):
    ana = site.sign_in("ana@example.test")
    replies = [ana.request("POST", PROFILES + ":createOffline"), ana.request("PUT", piece_path(4), body=b"half")]
    assert [(reply.status, "only read" in reply.message) for reply in replies] == [(403, True)] * 2
    replies += [ana.welcome, ana.get("/oauth2/auth"), ana.get("/oauth2/userinfo"), ana.get(SHOP)]
    assert not any("Authorization" in reply.headers or SECRET.encode() in reply.body for reply in replies)
    (cookie,) = [line for line in ana.welcome.headers.get_all("Set-Cookie") if line.startswith("__Host-podprof=")]
    assert {"Secure", "HttpOnly", "SameSite=Lax"} <= set(cookie.split("; "))


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ([basic("ana")], 200),
        ([("X-Forwarded-User", "ana"), ("X-Forwarded-Groups", "only-shop")], 401),
        ([basic("ana", "")], 401),
        ([basic("ana", SECRET[1:])], 401),
        ([basic("ana", SECRET[:-1] + "x")], 401),
        ([("Authorization", "Basic ***")], 401),
        ([basic("")], 403),
        ([basic("ana\0bo")], 403),
        ([basic("a" * 513)], 403),
        ([basic("ana"), basic("bo")], 400),
        ([basic("ana"), ("X-Forwarded-Groups", "a"), ("x-forwarded-groups", "only-shop")], 400),
        ([basic("ana"), ("X-Forwarded-Groups", "g," * 1025)], 400),
        ([("Authorization", "Bearer only-mail"), ("X-Forwarded-Groups", "only-shop")], 403),
    ],
)
def test_the_collector_believes_only_one_plain_claim_that_has_the_secret(site, headers, status):
    assert direct(site.collector).get(SHOP, *headers).status == status


def test_the_secret_is_read_afresh_and_a_bad_one_lets_nobody_in(tmp_path):
    secret = tmp_path / "secret"
    with checked_collector(tmp_path, "--proxy-secret-file", secret) as (collector, reviewer):
        visitor = direct(collector)
        assert "No such file" in visitor.get(SHOP, basic("ana", "")).message
        secret.write_text("short\n")
        reply = visitor.get(SHOP, basic("ana", "short"))
        assert reply.status == 503 and "at least 24 bytes" in reply.message
        secret.write_bytes(SECRET.encode() + b"\r\n")
        visitor.get(SHOP, basic("ana"), ("X-Forwarded-Groups", "system:masters , b"))
        assert last_reviewed(reviewer) == ("oidc:ana", ["oidc:system:masters", "oidc:b"])


def test_no_proxy_is_believed_unless_the_collector_is_told_to(tmp_path):
    with checked_collector(tmp_path) as (collector, _):
        assert direct(collector).get(SHOP, basic("ana", "")).status == 401
