"""What a review costs: in instructions, beside /healthz, as pods grow, and through a real API server."""

import contextlib
import functools
import re
import statistics
import subprocess
import time

import pytest

from support import workloads
from support.admission import Webhook, app, make_certificate, pod, review_body
from support.cluster import NODE_IP, is_injected, running_cluster
from support.go import cpu_seconds
from support.lookups import LookingWebhook, StandInRegistry, make_registry_certificate, registry_network
from support.profiling import compile_c
from support.registry import configuration
from support.release import Release
from support.tools import memory_mib, tool, wait_for

CONNECTIONS, REVIEWS, ROUNDS = 50, 100_000, 10
# A warm cache may cost a tenth more than these figures of the webhook that could not look images up.
INSTRUCTIONS_BEFORE_LOOKUPS, MEBIBYTES_BEFORE_LOOKUPS = 587_000, 14.2
LOOKUP_SECONDS = 2  # the chart's default


def variables(count):
    return [{"name": f"SETTING_{index}", "value": f"value-{index}"} for index in range(count)]


def typical_review():
    """A Deployment's pod of at least 4 KB, in a review as the API server sends it."""
    probe = {"httpGet": {"path": "/healthz", "port": 8080, "scheme": "HTTP"}, "periodSeconds": 10, "timeoutSeconds": 1}
    main = app(
        env=variables(42),
        ports=[{"name": "http", "containerPort": 8080, "protocol": "TCP"}],
        resources={"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "256Mi"}},
        readinessProbe=probe,
        livenessProbe=probe,
        securityContext=workloads.container("", "")["securityContext"],
        volumeMounts=[{"name": "kube-api-access", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"}],
    )
    sources = [
        {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
        {"configMap": {"name": "kube-root-ca.crt"}},
    ]
    tolerations = [
        {"key": f"node.kubernetes.io/{key}", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
        for key in ("not-ready", "unreachable")
    ]
    labels = {"app.kubernetes.io/name": "cart", "app.kubernetes.io/version": "1.4.2", "pod-template-hash": "6c9d7f8b54"}
    made = pod(
        main,
        labels=labels,
        volumes=[{"name": "kube-api-access", "projected": {"sources": sources}}],
        tolerations=tolerations,
    )
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "cart-6c9d7f8b54", "controller": True}
    made["metadata"].update(name="", generateName="cart-6c9d7f8b54-", ownerReferences=[owner])
    while len(review_body(made)) - len(review_body({**made, "metadata": {}, "spec": {}})) < 4096:
        main["env"] = variables(len(main["env"]) + 1)
    user = {"username": "system:serviceaccount:kube-system:replicaset-controller", "groups": ["system:serviceaccounts"]}
    return review_body(made, userInfo=user, dryRun=False)


@pytest.fixture
def settings(tmp_path):
    """As the chart's, with a CA to pass on."""
    backend = {"kind": "collector", "endpoint": "https://podprof-collector.podprof.svc"}
    return {
        "config": {"backend": backend},
        "backendCaFile": str(make_certificate(tmp_path, "ca")[0]),
        "tokenAudience": "podprof",
    }


@contextlib.contextmanager
def warm_webhook(folder, *flags, **options):
    """One that has looked the image of typical_review up, over TLS and with a token."""
    certificate = make_registry_certificate(folder)
    with registry_network(), StandInRegistry(certificate, port=443) as registry:
        registry.logins = [None]
        made = pod(app(image=registry.push("shop/cart:1.4.2", configuration(Entrypoint=["/cart"], Cmd=["serve"]))))
        with LookingWebhook(folder, f"--registry-ca={certificate[0]}", *flags, **options) as webhook:
            wait_for(lambda: "command" in webhook.review("/mutate", made).result["spec"]["containers"][0], "its facts")
            yield webhook
            assert webhook.lookups("found") == 1


WEBHOOKS = {"no lookups": Webhook, "a warm cache": warm_webhook}


def count_instructions(folder, settings, bodies, start=Webhook):
    """From one reply to the next, so TLS and HTTP are included."""
    callgrind = [
        tool("valgrind"),
        "-q",
        "--tool=callgrind",
        "--dump-after=webhook_route",
        f"--callgrind-out-file={folder}/counts",
    ]
    with start(folder, "--request-timeout", "600", settings=settings, wrapper=callgrind) as webhook:
        warming = int(webhook.metric("podprof_review_seconds_count")) + 1  # and this request
        for body in bodies:
            for _ in range(3):
                status, reply = webhook.request("/mutate", body)
                assert status == 200 and '"patch"' in reply
    dumps = [(folder / f"counts.{warming + 3 * (index + 1)}").read_text() for index in range(len(bodies))]
    return [int(re.search(r"^summary: (\d+)", dump, re.MULTILINE)[1]) for dump in dumps]


@pytest.mark.parametrize("case", WEBHOOKS)
def test_instructions_for_a_4_kb_pod(tmp_path, settings, figure, case):
    (count,) = count_instructions(tmp_path, settings, [typical_review()], WEBHOOKS[case])
    most = round(1.1 * INSTRUCTIONS_BEFORE_LOOKUPS)
    figure(f"webhook, {case}: {count:,} instructions to review a 4 KB pod, with TLS and HTTP (target: {most:,})")
    assert count <= most


SHAPES = {
    "500 containers": lambda scale: pod(*(app(f"c{index}") for index in range(50 * scale))),
    "500 LabKit containers, each with its own annotation": lambda scale: pod(
        *(app(f"c{index}") for index in range(50 * scale)),
        annotations={"runtime": "labkit", **{f"service.c{index}": f"s{index}" for index in range(50 * scale)}},
    ),
    "5,000 env entries": lambda scale: pod(app(env=variables(500 * scale))),
}


def test_cost_grows_linearly(tmp_path, settings, figure):
    bodies = [review_body(make(scale)) for make in SHAPES.values() for scale in (1, 10)]
    counts = count_instructions(tmp_path, settings, bodies)
    for name, small, large in zip(SHAPES, counts[::2], counts[1::2]):
        figure(f"webhook: {name} take {large:,} instructions, {large / small:.1f} times a tenth as many")
        assert large <= 11 * small


@pytest.mark.parametrize("case", WEBHOOKS)
def test_rate_beside_healthz(tmp_path, settings, figure, case):
    load = compile_c("webhook/load.c", tmp_path / "load", "-lssl", "-lcrypto")
    body = typical_review()
    requests = {
        "ok": b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n",
        '"patch":"W3si': b"POST /mutate HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body),
    }
    seconds, cpu = dict.fromkeys(requests, 0), dict.fromkeys(requests, 0)
    with WEBHOOKS[case](tmp_path, settings=settings) as webhook:
        injected = functools.partial(webhook.metric, 'podprof_reviews_total{phase="mutate",outcome="injected"}')
        warming = injected()
        for _ in range(ROUNDS):  # in turns, so that other load on the machine falls on both
            for expected, request in requests.items():
                (tmp_path / "request").write_bytes(request)
                command = [
                    load,
                    *map(str, (webhook.port, CONNECTIONS, REVIEWS // ROUNDS)),
                    tmp_path / "request",
                    expected,
                ]
                before = cpu_seconds(webhook.process.pid)
                taken, errors = subprocess.run(command, check=True, capture_output=True).stdout.split()
                assert int(errors) == 0
                seconds[expected] += float(taken)
                cpu[expected] += cpu_seconds(webhook.process.pid) - before
        assert injected() - warming == REVIEWS
        peak = memory_mib(webhook.process.pid, "VmHWM")
    most = 1.1 * MEBIBYTES_BEFORE_LOOKUPS
    health, mutate = (REVIEWS / taken for taken in seconds.values())
    health_cpu, mutate_cpu = (taken / REVIEWS * 1e6 for taken in cpu.values())
    figure(f"webhook, {case}: /mutate {mutate:,.0f}/s, /healthz {health:,.0f}/s: {mutate / health:.2f} (target: 0.20)")
    figure(f"webhook, {case}: CPU time {mutate_cpu:.0f} us a review, {health_cpu:.0f} us a health check")
    figure(f"webhook, {case}: no error in {REVIEWS:,} reviews; {peak:.1f} MiB resident (target: {most:.1f})")
    assert mutate / health >= 0.2 and peak <= most


def hung_registry(cluster, stack):
    """The host of one that takes connections and says nothing."""
    listener = stack.enter_context(cluster.socket())
    listener.bind((NODE_IP, 0))
    listener.listen(128)
    return f"{NODE_IP}:{listener.getsockname()[1]}"


def test_pod_creation_through_the_api_server(figure):
    def create(name, annotations, image="cart:1.4.2"):
        made = workloads.pod(
            name, workloads.container("app", image, "true"), annotations=annotations, schedulerName="none"
        )
        began = time.perf_counter()
        status, stored = cluster.api("POST", "/api/v1/namespaces/latency/pods", made)
        taken = time.perf_counter() - began
        assert status == 201 and is_injected(stored) == bool(annotations)
        return taken * 1000

    with running_cluster() as cluster:
        cluster.create_namespace("latency")
        times = {"without podprof": [create(f"before-{index}", {}) for index in range(100)]}
        release = Release(cluster)
        release.load_image()
        release.install()
        turns = [(create(f"plain-{index}", {}), create(f"injected-{index}", workloads.ENABLED)) for index in range(100)]
        times["not opted in"], times["injected"] = zip(*turns)
        peak = memory_mib(cluster.processes(release.pods("webhook")[0], "webhook")[0], "VmHWM")
        with contextlib.ExitStack() as registries:
            hosts = [hung_registry(cluster, registries) for _ in range(5)]
            first = [
                create(f"hung-{index}", workloads.ENABLED, f"{host}/cart:1.4.2") for index, host in enumerate(hosts)
            ]
            later = [
                create(f"later-{index}", workloads.ENABLED, f"{hosts[-1]}/cart:1.5.{index}") for index in range(20)
            ]
    for name, taken in times.items():
        median, slow = statistics.median(taken), statistics.quantiles(taken, n=10)[-1]
        figure(f"pod creation, {name}: median {median:.1f} ms, 90th percentile {slow:.1f} ms")
    figure(f"webhook in the cluster, with its watches: {peak:.1f} MiB resident at most")
    most = 1000 * LOOKUP_SECONDS + 100
    figure(f"pod creation, registry hung: at most {max(first):.0f} ms for its first pod (target: {most})")
    figure(f"pod creation, registry hung: median {statistics.median(later):.1f} ms for later ones")
    assert max(first + later) <= most
