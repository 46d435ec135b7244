"""Holds the sidecar's requests, and the stand-ins, against Google's discovery document and Google's auth library."""

import base64
import json
import os
import re
import subprocess
from urllib.parse import unquote

import pytest

from support.google import PROJECT, Google
from support.network import no_route_out
from support.sidecar import Sidecar
from support.tools import PROGRAMS, tool


@pytest.fixture
def google():
    with no_route_out(), Google() as started:
        yield started


def peer(google, *arguments):
    command = [tool("python", "google-python"), PROGRAMS / "delivery" / "google_peer.py", *arguments]
    env = {**os.environ, **google.environment(), "HTTPLIB2_CA_CERTS": str(google.folder / "stand-in.crt")}
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def check(value, schema, schemas):
    schema = schemas[schema["$ref"]] if "$ref" in schema else schema
    assert isinstance(value, {"object": dict, "array": list, "string": str}[schema["type"]])
    if isinstance(value, dict):
        for key, item in value.items():
            check(item, schema.get("additionalProperties") or schema["properties"][key], schemas)
    elif isinstance(value, list):
        for item in value:
            check(item, schema["items"], schemas)
    elif schema.get("format") == "byte":
        assert base64.b64decode(value, validate=True)
    elif schema.get("format") == "google-duration":
        assert re.fullmatch(r"\d+(\.\d{1,9})?s", value)
    else:
        assert value in schema.get("enum", [value])


def test_requests_conform_to_the_discovery_document(google):
    document = json.loads(peer(google, "discovery"))
    methods = document["resources"]["projects"]["resources"]["profiles"]["methods"]
    google.api.wanted_types = ["CPU", "HEAP"]
    settings = {"job": True, "types": [], "schedule": {"windowSeconds": 0.3}}
    with Sidecar(google.backend(), env=google.environment(), **settings) as sidecar:
        sidecar.wait(lambda: sum(bool(upload.name) for upload in google.api.uploads) >= 2, "two turns")
        sidecar.wait(lambda: not all(upload.name for upload in google.api.uploads), "the Job's first window")
    used = set()
    for request in google.api.requests:
        (name,) = [
            name
            for name, method in methods.items()
            if method["httpMethod"] == request.method
            and re.fullmatch(re.sub(r"\{\w+\}", "[^/:]+", "/" + method["flatPath"]), request.target)
        ]
        check(request.json, methods[name]["request"], document["schemas"])
        assert google.tokens[request.bearer].scopes <= set(methods[name]["scopes"])
        used.add(name)
    assert used == {"create", "patch", "createOffline"}


def shape(request):
    """An exchange without what may differ: times, signatures, and the scope of a token that only buys the next."""
    fields = request.json if "json" in request.headers["content-type"] else request.form
    if "options" in fields:  # Python's library escapes it twice
        fields["options"] = json.loads(unquote(fields["options"]))
    login = request.headers.get("authorization", "")
    fields["client"] = login.startswith("Basic ") and login
    varying = {"assertion"} if "lifetime" in fields else {"assertion", "scope"}
    return request.path, {key: value for key, value in fields.items() if value and key not in varying}


@pytest.mark.parametrize(
    "make",
    [
        Google.service_account,
        Google.authorized_user,
        lambda google: {**google.external_account(), **google.impersonation()},
        lambda google: {
            "type": "impersonated_service_account",
            "source_credentials": google.service_account(),
            "delegates": ["projects/-/serviceAccounts/go-between"],
            **google.impersonation("last@example"),
        },
        Google.workforce_user,
        Google.workforce_account,
        lambda google: google.workforce_account(client_id="id", client_secret="s&c=r t"),
    ],
    ids="key user external_account impersonated workforce_user workforce_account workforce_client".split(),
)
def test_googles_library_passes_the_stand_ins_with_the_same_exchanges(google, make):
    credentials, path = make(google), google.folder / "credentials.json"
    path.write_text(json.dumps(credentials))
    assert peer(google, "refresh", path, google.api.url) in google.tokens
    theirs, google.api.requests = google.api.requests, []
    with Sidecar(google.backend(credentials=credentials, project=PROJECT), env=google.environment()) as sidecar:
        sidecar.wait(lambda: google.api.polls, "a poll")
    assert list(map(shape, google.api.requests[: len(theirs)])) == list(map(shape, theirs))
