"""The google back end in the cluster, whose network has no route out, against stand-ins on the node's address."""

import json
import os
import signal
import time

import pytest

from support import workloads
from support.cluster import NODE_IP, is_ready, restarts
from support.google import ACCOUNT, PROJECT, PROVIDER, ZONE, Google, aborted, decode_url, error, is_upload
from support.sidecar import ticker
from support.stand_in import BABBLE, RESET, Reply

SERVICES = ("cart", "shop", "mail")


def stand_ins(cluster):
    routes = json.loads(cluster.run("ip", "-json", "route").stdout)
    assert not any("gateway" in route or route["dst"] == "default" for route in routes), "the cluster has a way out"
    return Google(address=NODE_IP, new_socket=cluster.socket)


def values(google, **more):
    sidecar = {
        "env": [{"name": name, "value": value} for name, value in google.environment().items()],
        "retrySeconds": 6,
    }
    chosen = {"endpoint": google.api.url, **more}
    return {"backend": "google", "backendCa": google.api.ca, "google": chosen, "sidecar": sidecar}


def deploy(cluster, namespace, services):
    image = cluster.image("ticker:1.0.0", f"{ticker()}:/bin/ticker")
    containers = [workloads.container(name, cluster.tag(image, f"{name}:1.4.0"), "ticker") for name in services]
    cluster.create_namespace(namespace)
    cluster.apply(namespace, workloads.deployment("app", *containers, annotations=workloads.ENABLED))
    cluster.rolled_out(namespace, "app")


def claims_of(token):
    return json.loads(decode_url(token.split(".")[1]))


@pytest.fixture(scope="module")
def googles(cluster, podprof):
    """A pod in each of two namespaces, with stand-ins of its own. They share a fixture because an upgrade is slow."""
    with stand_ins(cluster) as on_gke, stand_ins(cluster) as fleet:
        fleet.api.accepts_subject = lambda token: claims_of(token)["aud"] == ["https://iam.googleapis.com/" + PROVIDER]
        federation = {"provider": PROVIDER, "serviceAccount": ACCOUNT}
        addresses = {"token_url": fleet.api.url + "/v1/token", **fleet.impersonation()}
        try:
            with podprof.configured(values(on_gke)):
                deploy(cluster, "on-gke", SERVICES)
                podprof.install(values(fleet, project=PROJECT, federation=federation, credentials=addresses))
                deploy(cluster, "fleet", ["shop"])
            yield {"on-gke": on_gke, "fleet": fleet}
        finally:
            cluster.delete_namespace("on-gke")
            cluster.delete_namespace("fleet")


def await_each(cluster, namespace, google, services):
    since = time.monotonic()

    def sampled():
        return {one.service for one in google.api.uploads if one.request.time > since and one.profile.total("tick")}

    cluster.wait(lambda: sampled() == set(services), "a profile of each service", namespace)


def test_three_containers_share_one_token_and_one_connection_and_outlast_failures(cluster, podprof, googles):
    namespace, google = "on-gke", googles["on-gke"]
    (pod,) = cluster.pods(namespace, "app")
    await_each(cluster, namespace, google, SERVICES)
    assert len(google.metadata.token_requests) == 1
    assert {(request.protocol, request.connection) for request in google.api.requests} == {("h2", 1)}
    upload = google.api.uploads_of("cart")[0]
    assert upload.deployment == {"language": "go", "version": "1.4.0", "zone": ZONE}
    assert upload.labels == {"container": "cart", "pod": pod["metadata"]["name"], "instance": pod["spec"]["nodeName"]}

    ready_since = [c for c in pod["status"]["conditions"] if c["type"] == "Ready"]
    faults = [error(code, "") for code in (401, 403, 429, 500, 503)] + [aborted("0.1s"), Reply(200, "?"), RESET, BABBLE]
    google.api.meddle = lambda request: is_upload(request) and faults and faults.pop()
    google.tokens.expire()
    cluster.wait(lambda: not faults, "each fault to be met", namespace)
    google.api.meddle = lambda request: is_upload(request) and error(503, "UNAVAILABLE")
    cluster.wait(lambda: podprof.status(pod)["uploads"]["queued"] >= 3, "a backlog", namespace)
    google.api.stop()
    os.kill(cluster.processes(pod, "podprof")[1], signal.SIGKILL)
    cluster.wait(lambda: podprof.status(pod)["workerRestarts"] == 1, "the next worker", namespace)
    google.api.meddle = lambda request: None
    google.api.start()
    await_each(cluster, namespace, google, SERVICES)

    google.api.pace = None

    def drained():
        status = podprof.status(pod)
        done = status["uploads"]["made"] == status["uploads"]["ok"] == len(google.api.uploads)
        return done and status["uploads"]["dropped"] == 0

    cluster.wait(drained, "every profile to be delivered", namespace)
    (pod,) = cluster.pods(namespace, "app")
    assert is_ready(pod) and restarts(pod) == 0
    assert [c for c in pod["status"]["conditions"] if c["type"] == "Ready"] == ready_since


def test_a_fleet_acts_as_one_account_by_exchanging_each_pods_projected_token(cluster, googles):
    google = googles["fleet"]
    await_each(cluster, "fleet", google, ["shop"])
    assert claims_of(google.api.requests[0].form["subject_token"])["sub"] == "system:serviceaccount:fleet:default"
    assert [token.holder for token in google.tokens.values()] == ["federated", ACCOUNT]
    assert google.tokens[google.api.uploads[0].request.bearer].holder == ACCOUNT
    assert not google.metadata.requests
