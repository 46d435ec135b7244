"""The google back end in the cluster, whose network has no route out, against stand-ins on the node's address."""

import base64
import json
import os
import signal
import time

import pytest

from support import workloads
from support.cluster import NODE_IP, is_ready, restarts
from support.google import ACCOUNT, PROJECT, PROVIDER, ZONE, Google, aborted, error, is_upload
from support.sidecar import ticker
from support.stand_in import BABBLE, RESET, Reply

SERVICES = ("cart", "shop", "mail")


@pytest.fixture
def google(cluster):
    routes = json.loads(cluster.run("ip", "-json", "route").stdout)
    assert not any("gateway" in route or route["dst"] == "default" for route in routes), "the cluster has a way out"
    with Google(address=NODE_IP, new_socket=cluster.socket) as started:
        started.api.duration = "0.500s"
        yield started


def values(google, **more):
    env = [{"name": name, "value": value} for name, value in google.environment().items()]
    chosen = {"endpoint": google.api.url, **more}
    return {
        "backend": "google",
        "backendCa": google.api.ca,
        "google": chosen,
        "sidecar": {"env": env, "retrySeconds": 6},
    }


def deploy(cluster, namespace, services):
    image = cluster.image("ticker:1.0.0", f"{ticker()}:/bin/ticker")
    containers = [workloads.container(name, cluster.tag(image, f"{name}:1.4.0"), "ticker") for name in services]
    cluster.apply(namespace, workloads.deployment("app", *containers, annotations=workloads.ENABLED))
    (pod,) = cluster.rolled_out(namespace, "app")
    return pod


def await_each(cluster, namespace, google, services):
    since = time.monotonic()

    def sampled():
        return {one.service for one in google.api.uploads if one.request.time > since and one.profile.total("tick")}

    cluster.wait(lambda: sampled() == set(services), "a profile of each service", namespace)


def test_three_containers_share_one_token_and_one_connection_and_outlast_failures(cluster, podprof, namespace, google):
    with podprof.configured(values(google)):
        pod = deploy(cluster, namespace, SERVICES)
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


def test_a_fleet_acts_as_one_account_by_exchanging_each_pods_projected_token(cluster, podprof, namespace, google):
    claims = []

    def accepts(subject):
        claims.append(json.loads(base64.urlsafe_b64decode(subject.split(".")[1] + "==")))
        return claims[-1]["aud"] == ["https://iam.googleapis.com/" + PROVIDER]

    google.api.accepts_subject = accepts
    federation = {"provider": PROVIDER, "serviceAccount": ACCOUNT}
    stand_ins = {"token_url": google.api.url + "/v1/token", **google.impersonation()}
    with podprof.configured(values(google, project=PROJECT, federation=federation, credentials=stand_ins)):
        deploy(cluster, namespace, ["shop"])
    await_each(cluster, namespace, google, ["shop"])
    assert [claim["sub"] for claim in claims] == [f"system:serviceaccount:{namespace}:default"]
    assert google.tokens[google.api.uploads[0].request.bearer].holder == ACCOUNT
    assert not google.metadata.requests
