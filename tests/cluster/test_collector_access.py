"""Who may write to the collector and who may read, as the real API server judges it."""

import base64
import contextlib
import json
import subprocess
import time
from urllib.parse import parse_qs, urlsplit

import pytest

from support.collector import PROFILES, Collector, deployment, encode, make_profile
from support.debug_files import GUILTY, Server, piece_path
from support.release import NAMESPACE
from support.tools import BIN, tool

OFFLINE = PROFILES + ":createOffline"


def token_of(cluster, namespace, *options):
    return cluster.kubectl("create", "token", "default", "-n", namespace, *options).strip()


def upload(podprof, token, stacks=None, **labels):
    body = {"deployment": deployment("ledger", **labels), "profileType": "CPU"}
    body["profileBytes"] = encode(make_profile(stacks or {"main": 1}))
    status, reply = podprof.request(OFFLINE, "POST", json.dumps(body), token)
    return status, json.loads(reply)


def reissued(cluster, token, seconds_left):
    """The same token with another expiry, signed with this throwaway cluster's key. Issued ones last ten minutes."""

    def pack(data):
        return base64.urlsafe_b64encode(data).decode().rstrip("=")

    header, claims, _ = token.split(".")
    expiry = int(time.time()) + seconds_left
    claims = {**json.loads(base64.urlsafe_b64decode(claims + "==")), "exp": expiry}
    claims["iat"] = claims["nbf"] = expiry - 3600
    signed = f"{header}.{pack(json.dumps(claims).encode())}"
    sign = [tool("openssl"), "dgst", "-sha256", "-sign", cluster.state / "key.pem"]
    return f"{signed}.{pack(subprocess.run(sign, input=signed.encode(), capture_output=True, check=True).stdout)}"


@pytest.fixture
def neighbour(cluster, podprof, namespace):
    """Another namespace, with a profile."""
    name = cluster.create_namespace(f"{namespace}-next")
    assert upload(podprof, token_of(cluster, name, "--audience=podprof"))[0] == 200
    yield name
    cluster.delete_namespace(name)


def grant(cluster, where, account_namespace, role):
    subject = f"--serviceaccount={account_namespace}:default"
    cluster.kubectl("create", "rolebinding", account_namespace, "-n", where, role, subject)
    # The authorizer learns of a binding a moment later, and the collector would remember its refusal.
    wanted = {
        "podprof-viewer": {"group": "podprof.dev", "resource": "profiles"},
        "podprof-symbol-uploader": {"group": "podprof.dev", "resource": "symbols", "verb": "create"},
        "podprof-connect": {"resource": "services"},
    }[role.partition("=")[2]]
    user = f"system:serviceaccount:{account_namespace}:default"
    review = {"spec": {"user": user, "resourceAttributes": {"namespace": where, "verb": "list", **wanted}}}
    path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    cluster.wait(lambda: cluster.api("POST", path, review)[1]["status"]["allowed"], role, where)


def test_a_sidecars_token_only_writes_and_only_at_home(cluster, podprof, namespace, neighbour):
    token = token_of(cluster, namespace, "--audience=podprof")
    status, reply = upload(podprof, token)
    assert status == 200 and reply["deployment"]["labels"]["namespace"] == namespace
    assert upload(podprof, reissued(cluster, token, 600))[0] == 200

    refused = {
        "no bearer token": "",
        "invalid bearer token": "not-a-token",
        "expired": reissued(cluster, token, -600),
        '["elsewhere"] is invalid': token_of(cluster, namespace, "--audience=elsewhere"),
        "is invalid for the target audiences": token_of(cluster, namespace),
        '["podprof-viewer"] is invalid': token_of(cluster, namespace, "--audience=podprof-viewer"),
    }
    for cause, bad in refused.items():
        status, reply = upload(podprof, bad, namespace=namespace)
        assert (status, reply["error"]["status"]) == (401, "UNAUTHENTICATED") and cause in reply["error"]["message"]

    status, reply = upload(podprof, token, namespace=neighbour)
    assert (status, reply["error"]["status"]) == (403, "PERMISSION_DENIED")
    ask = json.dumps({"deployment": deployment("ledger", namespace=neighbour), "profileType": ["CPU"]})
    assert podprof.request(PROFILES, "POST", ask, token)[0] == 403
    theirs = json.loads(podprof.request(PROFILES, "POST", ask, token_of(cluster, neighbour, "--audience=podprof"))[1])
    body = json.dumps({"profileBytes": encode(make_profile({"main": 1}))})
    assert podprof.request(f"/v2/{theirs['name']}", "PATCH", body, token)[0] == 403

    grant(cluster, namespace, namespace, "--clusterrole=podprof-viewer")
    assert podprof.request(f"{PROFILES}?namespace={namespace}", token=token)[0] == 401
    assert [len(list(podprof.records(namespace=each))) for each in (namespace, neighbour)] == [2, 1]


def test_a_viewer_sees_only_the_namespaces_of_their_role(cluster, podprof, namespace, neighbour):
    upload(podprof, token_of(cluster, namespace, "--audience=podprof"))
    grant(cluster, namespace, namespace, "--clusterrole=podprof-viewer")
    reads = [PROFILES, *(f"/api/{name}" for name in ("services", "choices", "tree", "profile", "history"))]

    def statuses(token, where):
        query = f"?namespace={where}&service=ledger&type=cpu&function=main"
        return {podprof.request(path + query, token=token)[0] for path in reads}

    for token in (token_of(cluster, namespace), token_of(cluster, namespace, "--audience=podprof-viewer")):
        assert (statuses(token, namespace), statuses(token, neighbour), statuses(token, "")) == ({200}, {403}, {403})
        assert [each["namespace"] for each in json.loads(podprof.request("/api/services", token=token)[1])] == [
            namespace
        ]
        listed = json.loads(podprof.request(PROFILES, token=token)[1])["profiles"]
        assert [each["deployment"]["labels"]["namespace"] for each in listed] == [namespace]
    assert statuses("", namespace) == {401}
    status, reply = podprof.request("/api/services", token=token_of(cluster, neighbour))
    assert status == 403 and b"podprof-viewer" in reply


@contextlib.contextmanager
def page_of(cluster, *options):
    """Runs `podprof ui`, and yields a function that gets a path as its page would."""
    with cluster.popen(BIN / "podprof", "ui", "--no-browser", *options, stdout=subprocess.PIPE, text=True) as ui:
        try:
            address = urlsplit(ui.stdout.readline().strip())
            headers = {"Authorization": f"Bearer {parse_qs(address.fragment)['key'][0]}"}
            yield lambda path: cluster.request("127.0.0.1", address.port, path, headers=headers)
        finally:
            ui.terminate()


def test_one_command_takes_a_permitted_user_to_the_profiles(cluster, podprof, namespace, neighbour, tmp_path):
    writer = token_of(cluster, namespace, "--audience=podprof")
    upload(podprof, writer, {"main;post": 100}, version="1")
    upload(podprof, writer, {"main;post": 100, "main;audit": 50}, version="2")
    with page_of(cluster) as get:  # an administrator, who has a certificate and no token
        assert b"<title>podprof" in get("/")[1]
        assert {namespace, neighbour} <= {each["namespace"] for each in json.loads(get("/api/services")[1])}

    # A developer, who logs in through a credential plugin.
    config = json.loads(cluster.kubectl("config", "view", "--minify", "--flatten", "-o", "json"))
    version = "client.authentication.k8s.io/v1"
    credential = {"apiVersion": version, "kind": "ExecCredential", "status": {"token": token_of(cluster, namespace)}}
    plugin = {"apiVersion": version, "command": "echo", "args": [json.dumps(credential)], "interactiveMode": "Never"}
    config["users"][0]["user"] = {"exec": plugin}
    (tmp_path / "kubeconfig").write_text(json.dumps(config))
    developer = ["--kubeconfig", tmp_path / "kubeconfig"]
    grant(cluster, namespace, namespace, "--clusterrole=podprof-viewer")
    assert "podprof-connect" in podprof.cli("ui", *developer).stderr
    grant(cluster, NAMESPACE, namespace, "--role=podprof-connect")
    try:
        with page_of(cluster, *developer) as get:
            assert [each["namespace"] for each in json.loads(get("/api/services")[1])] == [namespace]
        gate = podprof.cli("diff", *developer, "--service", "ledger", "--threshold", "10", "1", "2")
        assert gate.returncode == 1 and "more in audit" in gate.stderr
        assert "Saved 2 profiles" in podprof.cli("export", *developer, "--out", tmp_path / "out").stdout
    finally:
        cluster.kubectl("delete", "rolebinding", namespace, "-n", NAMESPACE)


def test_a_ci_account_uploads_debug_files_only_where_it_has_the_role(cluster, podprof, namespace, neighbour, tmp_path):
    server = Server(tmp_path)
    sent = {"deployment": deployment("prices"), "profileType": "CPU", "profileBytes": encode(server.cpu_profile())}
    for where in (namespace, neighbour):
        writer = token_of(cluster, where, "--audience=podprof")
        assert podprof.request(OFFLINE, "POST", json.dumps(sent), writer)[0] == 200

    def is_named(where):
        tree = json.loads(podprof.request(f"/api/tree?namespace={where}&service=prices&type=cpu")[1])
        return GUILTY in [name for name, _ in tree["functions"]]

    def status(token, where):
        return podprof.request(piece_path(8, namespace=where), "PUT", "half", token)[0]

    grant(cluster, namespace, namespace, "--clusterrole=podprof-symbol-uploader")
    grant(cluster, neighbour, namespace, "--clusterrole=podprof-viewer")
    token, sidecars = token_of(cluster, namespace), token_of(cluster, namespace, "--audience=podprof")
    assert [status(token, where) for where in (namespace, neighbour, "")] == [200, 403, 403]
    assert [status(other, namespace) for other in ("", sidecars, None)] == [401, 401, 403]
    assert podprof.request(f"{PROFILES}?namespace={namespace}", token=token)[0] == 403

    config = json.loads(cluster.kubectl("config", "view", "--minify", "--flatten", "-o", "json"))
    config["users"][0]["user"] = {"token": token}
    (tmp_path / "kubeconfig").write_text(json.dumps(config))
    step = ["symbols", "upload", server.debug, "--kubeconfig", tmp_path / "kubeconfig"]
    grant(cluster, NAMESPACE, namespace, "--role=podprof-connect")
    try:
        refused = podprof.cli(*step, "-n", neighbour)
        assert refused.returncode == 2 and "bind the ClusterRole podprof-symbol-uploader" in refused.stderr
        assert server.build_id in podprof.cli(*step, "-n", namespace).stdout
    finally:
        cluster.kubectl("delete", "rolebinding", namespace, "-n", NAMESPACE)
    cluster.wait(lambda: is_named(namespace), "the names", namespace)
    assert not is_named(neighbour)

    assert podprof.cli("symbols", "upload", "-n", neighbour, server.debug).returncode == 0  # an administrator
    cluster.wait(lambda: is_named(neighbour), "the names", neighbour)


def test_the_documented_backup_opens_in_another_collector(cluster, podprof, namespace, tmp_path):
    upload(podprof, token_of(cluster, namespace, "--audience=podprof"))
    command = ["kubectl", "exec", "-n", NAMESPACE, "deploy/podprof-collector", "--"]
    with (tmp_path / "podprof.db").open("wb") as file:
        assert cluster.popen(*command, "podprof-collector", "--data", "/data", "--backup", "-", stdout=file).wait() == 0
    copy = Collector(tmp_path)
    subprocess.run([BIN / "podprof-collector", "--data", copy.data, "--restore", tmp_path / "podprof.db"], check=True)
    with copy:
        assert len(copy.profiles(namespace=namespace)) == 1
