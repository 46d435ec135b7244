"""Strict stand-ins for Google: the metadata server, and one server for OAuth, STS, IAM and Cloud Profiler."""

import asyncio
import base64
import contextlib
import itertools
import json
import re
import secrets
import subprocess
import tempfile
import time
from collections import defaultdict, namedtuple
from datetime import datetime, timezone
from pathlib import Path
from urllib.parse import unquote

from support.network import is_sealed
from support.pprof import Profile
from support.stand_in import HANG, Reply, Server, make_certificate
from support.tools import tool

AUTH = "https://www.googleapis.com/auth/"
PROFILER_SCOPES = {AUTH + "monitoring.write", AUTH + "monitoring", AUTH + "cloud-platform"}
PROJECT, ZONE = "demo-project", "us-central1-a"
ACCOUNT = f"profiler@{PROJECT}.iam.gserviceaccount.com"
PROVIDER = "projects/123456/locations/global/workloadIdentityPools/clusters/providers/one"
WORKFORCE_PROVIDER = "locations/global/workforcePools/staff/providers/one"
CLIENT_LOGIN = "Basic " + base64.b64encode(b"id:s&c=r t").decode()
TYPES = {"CPU", "WALL", "HEAP", "THREADS", "CONTENTION", "PEAK_HEAP", "HEAP_ALLOC"}

Token = namedtuple("Token", "holder scopes expiry")
Upload = namedtuple("Upload", "request name kind service deployment labels bytes")
Upload.profile = property(lambda upload: Profile(upload.bytes))


def error(code, status, message="", *details):
    return Reply(code, {"error": {"code": code, "status": status, "message": message, "details": list(details)}})


def aborted(delay):
    """Wait your turn, with RetryInfo."""
    info = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay}
    return error(409, "ABORTED", "generic::aborted: action throttled", info)


def is_poll(request):
    return request.method == "POST" and request.path.endswith("/profiles")


def is_upload(request):
    return request.method == "PATCH" or request.path.endswith(":createOffline")


def decode_url(text):
    assert re.fullmatch("[A-Za-z0-9_-]+", text)
    return base64.urlsafe_b64decode(text + "==")


class Tokens(dict):
    lifetime = 3599

    def issue(self, holder, scopes):
        token = "stand-in." + secrets.token_urlsafe(24)
        self[token] = Token(holder, set(scopes), time.monotonic() + self.lifetime)
        return {"access_token": token, "expires_in": self.lifetime, "token_type": "Bearer"}

    def live(self, request):
        token = self.get(request.bearer)
        return token if token and time.monotonic() < token.expiry else None

    def expire(self):
        self.update({text: token._replace(expiry=0) for text, token in list(self.items())})


class Metadata(Server):
    FLAVOR = {"metadata-flavor": "Google"}

    def __init__(self, tokens, **options):
        super().__init__(**options)
        self.tokens = tokens
        self.values = {
            "project/project-id": PROJECT,
            "instance/zone": f"projects/123456/zones/{ZONE}",
            "instance/service-accounts/default/email": ACCOUNT,
        }

    @property
    def token_requests(self):
        return [request for request in self.requests if request.path.endswith("/token")]

    async def answer(self, request):
        assert request.method == "GET" and request.headers["metadata-flavor"] == "Google"
        assert "authorization" not in request.headers and request.target.startswith("/")
        path = request.path.removeprefix("/computeMetadata/v1/")
        if path == "instance/service-accounts/default/token":
            scopes = request.query.get("scopes", AUTH + "cloud-platform").split(",")
            return Reply(200, self.tokens.issue("metadata", scopes), self.FLAVOR)
        return Reply(200 if path in self.values else 404, self.values.get(path, "not found"), self.FLAVOR)


class Api(Server):
    """Hands a deployment a turn `pace` seconds after it asks, or none while `pace` is None."""

    def __init__(self, tokens, folder, **options):
        super().__init__(**options)
        self.tokens, self.folder = tokens, folder
        self.pace, self.duration, self.wanted_types = 0.05, "0.200s", ["CPU"]
        self.turns, self.uploads, self._counters = {}, [], defaultdict(itertools.count)
        self.accepts_subject = lambda subject: subject == "a.projected.token"

    def uploads_of(self, service):
        return [upload for upload in self.uploads if upload.service == service]

    @property
    def polls(self):
        return list(filter(is_poll, self.requests))

    async def answer(self, request):
        if request.path == "/token":
            return self._oauth(request)
        if request.path == "/v1/token":
            return self._exchange(request)
        if request.path == "/v1/oauthtoken":
            return self._refresh_workforce_user(request)
        if not (token := self.tokens.live(request)):
            return error(401, "UNAUTHENTICATED", "Request had invalid authentication credentials.")
        if impersonated := re.fullmatch("/v1/projects/-/serviceAccounts/([^/:]+):generateAccessToken", request.path):
            return self._impersonate(request, token, impersonated[1])
        assert token.scopes & PROFILER_SCOPES and request.headers["x-goog-api-format-version"] == "2"
        project, rest = re.fullmatch("/v2/projects/([^/]+)/profiles(.*)", unquote(request.path)).groups()
        if request.method == "PATCH":
            return self._update(request, project, f"projects/{project}/profiles{rest}")
        assert request.method == "POST" and rest in ("", ":createOffline")
        return self._store(request, project, None) if rest else await self._create(request, project)

    def _oauth(self, request):
        form = request.form
        assert "authorization" not in request.headers
        if form["grant_type"] == "refresh_token":
            assert form.keys() - {"scope"} == {"grant_type", "client_id", "client_secret", "refresh_token"}
            if (form["client_id"], form["client_secret"], form["refresh_token"]) != ("id", "s&c=r t", "1//refresh+"):
                return Reply(400, {"error": "invalid_grant", "error_description": "Token has been revoked."})
            return Reply(200, self.tokens.issue("user", [AUTH + "cloud-platform"]))
        assert form.keys() == {"grant_type", "assertion"}
        assert form["grant_type"] == "urn:ietf:params:oauth:grant-type:jwt-bearer"
        header, claims, signature = map(decode_url, form["assertion"].split("."))
        header, claims = json.loads(header), json.loads(claims)
        assert header == {"alg": "RS256", "typ": "JWT", "kid": "key-1"}
        assert claims["aud"] == "https://oauth2.googleapis.com/token" and claims["exp"] == claims["iat"] + 3600
        assert abs(claims["iat"] - time.time()) < 300
        (self.folder / "signature").write_bytes(signature)
        verify = [tool("openssl"), "dgst", "-sha256", "-prverify", "key.pem", "-signature", "signature"]
        signed = form["assertion"].rpartition(".")[0].encode()
        if subprocess.run(verify, input=signed, cwd=self.folder, capture_output=True).returncode:
            return Reply(400, {"error": "invalid_grant", "error_description": "Invalid JWT Signature."})
        return Reply(200, self.tokens.issue(claims["iss"], claims["scope"].split()))

    def _refresh_workforce_user(self, request):
        assert request.form == {"grant_type": "refresh_token", "refresh_token": "1//refresh+"}
        if request.headers.get("authorization") != CLIENT_LOGIN:
            return Reply(401, {"error": "invalid_client", "error_description": "The client is not known."})
        return Reply(200, self.tokens.issue("workforce", [AUTH + "cloud-platform"]))

    def _exchange(self, request):
        form = request.form
        subject, scope = form.pop("subject_token"), form.pop("scope")
        is_workforce = form["audience"].endswith(WORKFORCE_PROVIDER)
        if not is_workforce:
            assert "authorization" not in request.headers
        elif request.headers.get("authorization") != CLIENT_LOGIN:  # then the project to bill must be named
            assert json.loads(unquote(form.pop("options"))) == {"userProject": PROJECT}
        assert form == {
            "grant_type": "urn:ietf:params:oauth:grant-type:token-exchange",
            "audience": "//iam.googleapis.com/" + (WORKFORCE_PROVIDER if is_workforce else PROVIDER),
            "requested_token_type": "urn:ietf:params:oauth:token-type:access_token",
            "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        }
        if not self.accepts_subject(subject):
            return Reply(400, {"error": "invalid_grant", "error_description": "The audience does not match."})
        granted = self.tokens.issue("workforce" if is_workforce else "federated", scope.split())
        return Reply(200, {**granted, "issued_token_type": form["requested_token_type"]})

    def _impersonate(self, request, token, account):
        body = request.json
        assert token.scopes & {AUTH + "cloud-platform", AUTH + "iam"}
        assert body.keys() <= {"scope", "lifetime", "delegates"} and re.fullmatch(r"\d+s", body["lifetime"])
        expiry = datetime.fromtimestamp(time.time() + self.tokens.lifetime, timezone.utc)
        granted = self.tokens.issue(account, body["scope"])["access_token"]
        return Reply(200, {"accessToken": granted, "expireTime": expiry.strftime("%Y-%m-%dT%H:%M:%SZ")})

    @staticmethod
    def _check_deployment(body, project):
        deployment = body["deployment"]
        assert deployment.keys() == {"projectId", "target", "labels"} and deployment["projectId"] == project
        assert re.fullmatch("[a-z][-a-z0-9:.]{4,61}[a-z0-9]", project)
        assert re.fullmatch("[a-z0-9]([-a-z0-9_.]{0,253}[a-z0-9])?", deployment["target"])
        assert "language" in deployment["labels"] and deployment["labels"].keys() <= {"language", "version", "zone"}
        labels = {**deployment["labels"], **body.get("labels", {})}
        for name, value in labels.items():
            assert re.fullmatch("[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", name) and len(value.encode()) <= 512
        assert sum(len((name + value).encode()) for name, value in labels.items()) <= 1024

    async def _create(self, request, project):
        body = request.json
        assert body.keys() == {"deployment", "profileType"} and body["profileType"]
        assert isinstance(body["profileType"], list) and set(body["profileType"]) <= TYPES
        self._check_deployment(body, project)
        choices = [kind for kind in body["profileType"] if kind in self.wanted_types]
        if not choices:
            return HANG
        await asyncio.sleep(self.pace or 0)
        while self.pace is None:
            await asyncio.sleep(0.05)

        kind = choices[next(self._counters[body["deployment"]["target"]]) % len(choices)]
        turn = {"name": f"projects/{project}/profiles/{secrets.token_hex(8)}", "profileType": kind}
        turn.update(
            deployment=body["deployment"], **({} if kind in ("HEAP", "THREADS") else {"duration": self.duration})
        )
        self.turns[turn["name"]] = turn
        return Reply(200, turn)

    def _update(self, request, project, name):
        if name not in self.turns:
            return error(404, "NOT_FOUND", "no such profile")
        assert all(request.json[key] == self.turns[name][key] for key in ("name", "profileType", "deployment"))
        self.uploads = [upload for upload in self.uploads if upload.name != name]
        return self._store(request, project, name)

    def _store(self, request, project, name):
        body = request.json
        assert body.keys() <= {"name", "profileType", "deployment", "duration", "labels", "profileBytes"}
        assert body["profileType"] in TYPES and body.get("name") == name
        assert body["profileType"] in ("HEAP", "THREADS") or re.fullmatch(r"\d+(\.\d{1,9})?s", body["duration"])
        self._check_deployment(body, project)
        data, deployment = base64.b64decode(body["profileBytes"], validate=True), body["deployment"]
        assert data[:2] == b"\x1f\x8b" and Profile(data).sample_types
        labels = deployment["labels"], body["labels"]
        self.uploads.append(Upload(request, name, body["profileType"], deployment["target"], *labels, data))
        return Reply(200, {**body, "name": name or f"projects/{project}/profiles/{secrets.token_hex(8)}"})


class Google(contextlib.ExitStack):
    """Both servers, as a context manager. Use it under no_route_out(), or give it a cluster's address and sockets."""

    def __init__(self, http2=True, **place):
        super().__init__()
        assert place or is_sealed(), "a client that misses the stand-ins must have nowhere else to go"
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.tokens = Tokens()
        certificate = make_certificate(self.folder, place.get("address", "127.0.0.1"))
        self.metadata = self.enter_context(Metadata(self.tokens, **place))
        self.api = self.enter_context(Api(self.tokens, self.folder, certificate=certificate, http2=http2, **place))

    def environment(self):
        return dict.fromkeys(["GCE_METADATA_HOST", "GCE_METADATA_IP"], f"{self.metadata.address}:{self.metadata.port}")

    def backend(self, **more):
        """For the sidecar's settings."""
        return {"kind": "google", "endpoint": self.api.url, "ca": self.api.ca, **more}

    def new_key(self, name="key.pem"):
        """The stand-in trusts only key.pem."""
        subprocess.run([tool("openssl"), "genrsa", "-out", self.folder / name, "2048"], check=True, capture_output=True)
        return (self.folder / name).read_text()

    def service_account(self):
        key = {"private_key": self.new_key(), "private_key_id": "key-1", "token_uri": self.api.url + "/token"}
        return {"type": "service_account", "client_email": ACCOUNT, "project_id": "key-project", **key}

    def authorized_user(self):
        secret = {"client_id": "id", "client_secret": "s&c=r t", "refresh_token": "1//refresh+"}
        return {"type": "authorized_user", "token_uri": self.api.url + "/token", **secret}

    def workforce_user(self):
        """As `gcloud auth application-default login --login-config` writes it."""
        user = {**self.authorized_user(), "type": "external_account_authorized_user", "quota_project_id": PROJECT}
        del user["token_uri"]
        audience = "//iam.googleapis.com/" + WORKFORCE_PROVIDER
        return {**user, "audience": audience, "token_url": self.api.url + "/v1/oauthtoken"}

    def workforce_account(self, **more):
        audience = "//iam.googleapis.com/" + WORKFORCE_PROVIDER
        return {**self.external_account(), "audience": audience, "workforce_pool_user_project": PROJECT, **more}

    def impersonation(self, account=ACCOUNT):
        url = f"{self.api.url}/v1/projects/-/serviceAccounts/{account}:generateAccessToken"
        return {"service_account_impersonation_url": url}

    def external_account(self):
        (self.folder / "subject").write_text("a.projected.token")
        return {
            "type": "external_account",
            "audience": "//iam.googleapis.com/" + PROVIDER,
            "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
            "token_url": self.api.url + "/v1/token",
            "credential_source": {"file": str(self.folder / "subject")},
        }
