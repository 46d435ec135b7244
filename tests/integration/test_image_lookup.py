"""The webhook asks registries about images. Every server is the test's own, on a network with no route out."""

import asyncio
import base64
import contextlib
import json
import select
import signal
import socket
import subprocess

import jsonpatch
import pytest

from support.admission import IMAGE, Webhook, app, pod, sidecar_of, status_of, workload
from support.google import Metadata, Tokens
from support.lookups import (
    ADDRESS,
    LINK_LOCAL,
    LookingWebhook,
    SecretServer,
    StandInRegistry,
    make_registry_certificate,
    registry_network,
)
from support.registry import DOCKER, OCI, PASSWORD, USER, Registry, configuration, encode_login, pull_secret
from support.stand_in import BABBLE, HANG, RESET, Reply, make_certificate
from support.tools import BIN, wait_for

PROGRAM = "/bin/the-images-program"
SHOP = configuration(Entrypoint=[PROGRAM], Env=["KEY=image-secret", "LD_PRELOAD=/lib/libjemalloc.so.2"])
PATIENT = "--lookup-timeout=10"  # for a loaded machine, where the deadline is not the subject


class World(contextlib.ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.certificate = folder, make_registry_certificate(folder)

    def registry(self, tls=True, **options):
        return self.enter_context(StandInRegistry(self.certificate if tls else None, **options))

    def api(self):
        return self.enter_context(SecretServer(self.certificate, self.folder))

    def webhook(self, *flags, **options):
        trust = f"--registry-ca={self.certificate[0]}"
        return self.enter_context(LookingWebhook(self.folder, trust, PATIENT, *flags, **options))


@pytest.fixture
def world(tmp_path):
    with registry_network(), World(tmp_path) as made:
        yield made


def inject(webhook, image, namespace="shop", secrets=(), **fields):
    """The injected pod."""
    made = pod(app(image=image, **fields), imagePullSecrets=[{"name": name} for name in secrets])
    injected = webhook.review("/mutate", made, namespace=namespace).result
    assert sidecar_of(injected)
    assert "SERVER-WORDS" not in json.dumps(injected) + webhook.log.read_text()
    return injected


def is_known(injected, program=PROGRAM):
    return program in injected["spec"]["containers"][0].get("command", [])


def why_unknown(injected):
    assert "command" not in injected["spec"]["containers"][0]
    return json.dumps(status_of(injected))


def test_a_real_registry_with_a_password_tells_each_kind_of_image(world):
    registry, api = world.enter_context(Registry(world.folder, ADDRESS)), world.api()
    api.add("podprof", registry.pull_secret("wrong", password="stale"))
    api.add("podprof", registry.pull_secret("right"))
    flags = [f"--registry-ca={registry.ca_file}", *(f"--registry-secret={x}" for x in ("absent", "wrong", "right"))]
    webhook = world.webhook(*flags, environment=api.environment)
    arm, attestation = {**SHOP, "architecture": "arm64"}, configuration("unknown", "unknown", Entrypoint=["other"])
    images = []
    for name, types in {"oci": OCI, "docker": DOCKER}.items():
        images += [registry.push(f"{name}/one:1.0.0", SHOP, types=types)]
        images += [registry.push(f"{name}/all:1.0.0", attestation, SHOP, arm, types=types)]
        images += [f"{registry.host}/{name}/all@{registry.last_digest}"]
    for image in images:
        injected = inject(webhook, image)
        assert is_known(injected), status_of(injected)
        assert "libjemalloc" in json.dumps(injected["spec"]) and "image-secret" not in json.dumps(injected)
    assert "does not have this image" in why_unknown(inject(webhook, f"{registry.host}/oci/one:2.0.0"))
    assert (webhook.lookups("found"), webhook.lookups("not_found")) == (len(images), 1)
    assert webhook.metric("podprof_pods_without_image_facts_total") == 1


def test_nothing_is_looked_up_unless_asked_for(world):
    registry = world.registry(name=ADDRESS)
    with Webhook(world.folder, f"--registry-ca={world.certificate[0]}") as webhook:
        assert "lookup is off" in why_unknown(inject(webhook, registry.push("app:1.0.0", SHOP)))
    assert not registry.requests


@pytest.mark.parametrize("http2", [True, False])
def test_docker_hub_gives_a_stranger_a_token_and_sends_blobs_to_a_store_that_gets_none(world, http2):
    hub = world.registry(name="registry-1.docker.io", port=443, http2=http2)
    store = world.registry(name="store.example")
    hub.logins, hub.blob_store, store.documents = [None], store.origin, hub.documents
    hub.push("library/nginx:1.27.0", SHOP, {**SHOP, "architecture": "arm64"}, {**SHOP, "architecture": "s390x"})
    webhook = world.webhook()
    assert is_known(inject(webhook, "nginx:1.27.0")) and is_known(inject(webhook, "docker.io/library/nginx:1.27.0"))
    assert len(hub.asked("/token")) == 1 and len(store.requests) == 2
    assert not any("authorization" in request.headers for request in store.requests)


def test_a_redirect_keeps_a_credential_only_within_the_registry(world):
    registry, store, api = world.registry(), world.registry(name="store.example"), world.api()
    registry.logins, store.logins = [(USER, PASSWORD)], [(USER, PASSWORD)]
    api.add("podprof", registry.pull_secret("own"))
    webhook = world.webhook("--registry-secret=own", environment=api.environment)

    moved = Reply(308, b"", {"location": "1.0.0"})
    registry.meddle = lambda request: request.path.endswith("/0.9.0") and moved
    assert is_known(inject(webhook, registry.push("app:1.0.0", SHOP).replace("1.0.0", "0.9.0")))

    registry.blob_store = store.origin  # which asks for a login
    assert "refused access" in why_unknown(inject(webhook, registry.push("app:2.0.0", SHOP)))
    assert [request.headers.get("authorization") for request in store.requests] == [None]


def test_a_registry_that_refuses_without_a_challenge_is_asked_for_one(world):
    registry = world.registry()
    registry.logins = [None]
    registry.meddle = lambda request: "/manifests/" in request.path and not request.bearer and Reply(403)
    assert is_known(inject(world.webhook(), registry.push("app:1.0.0", SHOP)))


def test_what_a_namespaces_secret_fetched_is_not_served_to_another(world):
    registry, api = world.registry(), world.api()
    registry.logins = [(USER, PASSWORD)]
    image = registry.push("app:1.0.0", SHOP)
    api.add("shop", registry.pull_secret("pull"))
    api.add("guess", registry.pull_secret("pull", password="guess"))
    api.add("opaque", {**registry.pull_secret("pull"), "type": "Opaque"})
    api.add("elsewhere", pull_secret("store.example", "pull"))
    webhook = world.webhook("--use-pod-pull-secrets", environment=api.environment)
    assert is_known(inject(webhook, image, "shop", ["../bad", "pull"]))
    assert "usePodPullSecrets" in why_unknown(inject(webhook, image, "shop"))
    causes = {"guess": "refused the credentials", "empty": "pull does not exist", "opaque": "not a valid pull secret"}
    registry.requests.clear()
    for namespace, cause in {**causes, "elsewhere": "refused access"}.items():
        assert cause in why_unknown(inject(webhook, image, namespace, ["pull"]))
    assert not any(encode_login() in request.headers.get("authorization", "") for request in registry.requests)
    assert is_known(inject(webhook, image, "shop", ["pull"])) and webhook.lookups("found") == 1


def test_a_pods_secrets_are_not_read_unless_that_is_allowed(world):
    registry, api = world.registry(), world.api()
    registry.logins = [(USER, PASSWORD)]
    api.add("shop", registry.pull_secret("pull"))
    injected = inject(world.webhook(environment=api.environment), registry.push("app:1.0.0", SHOP), "shop", ["pull"])
    assert "usePodPullSecrets" in why_unknown(injected)
    assert not any("secrets" in request.path for request in api.requests)


def test_googles_token_goes_to_googles_registry_alone_and_only_when_it_is_needed(world):
    tokens = Tokens()
    metadata = world.enter_context(Metadata(tokens))
    google, other = world.registry(name="us-docker.pkg.dev", port=443), world.registry()
    webhook = world.webhook(environment={"GCE_METADATA_HOST": f"{metadata.address}:{metadata.port}"})
    google.logins, other.logins = [None], []
    assert is_known(inject(webhook, google.push("p/public/app:1.0.0", SHOP)))
    assert "refused access" in why_unknown(inject(webhook, other.push("app:1.0.0", SHOP)))
    assert not metadata.requests

    google.logins = []
    metadata.meddle = lambda request: Reply(403, "no identity", metadata.FLAVOR)
    assert "got no Google token" in why_unknown(inject(webhook, google.push("p/private/app:0.9.0", SHOP)))
    metadata.meddle = lambda request: None
    google.meddle = lambda request: google.logins.extend(("oauth2accesstoken", token) for token in tokens)
    for tag in ("1.0.0", "1.0.1"):
        assert is_known(inject(webhook, google.push(f"p/private/app:{tag}", SHOP)))
    assert len(tokens) == 1

    google.realm = other.origin
    assert "not Google's" in why_unknown(inject(webhook, google.push("p/private/app:2.0.0", SHOP)))
    assert "refused access" in why_unknown(inject(webhook, other.push("app:2.0.0", SHOP)))
    assert other.asked("/token") and not any("authorization" in request.headers for request in other.requests)


def test_loopback_and_link_local_servers_get_no_connection_however_they_are_named(world):
    registry = world.registry()
    inward = world.enter_context(socket.create_server(("127.0.0.1", 0)))
    link = world.enter_context(socket.create_server((LINK_LOCAL, 0)))
    inward_port, link_port = inward.getsockname()[1], link.getsockname()[1]
    hosts = [f"{name}:{inward_port}" for name in ("127.0.0.1", "inward.example", "2130706433", "0.0.0.0", "0x7f.1")]
    hosts += [f"[::ffff:7f00:1]:{inward_port}", f"{LINK_LOCAL}:{link_port}", f"link.example:{link_port}"]
    proxy = world.enter_context(socket.create_server((ADDRESS, 0)))  # would resolve the names out of our sight
    variables = dict.fromkeys(("HTTPS_PROXY", "http_proxy", "ALL_PROXY"), f"http://{ADDRESS}:{proxy.getsockname()[1]}")
    webhook = world.webhook(f"--plain-http={hosts[0]}", f"--mirror=far.example={hosts[1]}", environment=variables)

    def check(image):
        assert "never called" in why_unknown(inject(webhook, image)), image

    check("far.example/mirrored:1.0.0")
    for index, host in enumerate(hosts):
        check(f"{host}/app:1.0.0")
        registry.logins, registry.blob_store = None, f"https://{host}"
        check(registry.push(f"redirected:1.0.{index}", SHOP))
        registry.logins, registry.realm = [None], f"https://{host}"
        check(registry.push(f"challenged:1.0.{index}", SHOP))
    assert select.select([inward, link, proxy], [], [], 0)[0] == []


def test_tls_is_verified_and_plain_http_must_be_listed(world):
    listed, unlisted, secure = world.registry(tls=False), world.registry(tls=False), world.registry()
    stranger = world.enter_context(StandInRegistry(make_certificate(world.folder, ADDRESS), name=ADDRESS))
    webhook = world.webhook(f"--plain-http={listed.host}", f"--mirror=docker.io={listed.host}/hub")
    listed.push("hub/library/nginx:1.27.0", SHOP)
    assert is_known(inject(webhook, "nginx:1.27.0"))
    assert "imageLookup.plainHttp" in why_unknown(inject(webhook, unlisted.push("app:1.0.0", SHOP)))
    secure.blob_store = unlisted.origin
    assert "imageLookup.plainHttp" in why_unknown(inject(webhook, secure.push("app:1.0.0", SHOP)))
    assert "imageLookup.ca" in why_unknown(inject(webhook, stranger.push("app:1.0.0", SHOP)))
    assert not unlisted.requests and not stranger.requests


def test_a_broken_or_lying_registry_costs_only_the_lookup_and_is_asked_once(world):
    registry, webhook = world.registry(http2=False), world.webhook()
    forged = json.dumps(SHOP).replace("program", "pretext")
    wordy = configuration(Entrypoint=["word"] * 257)
    faults = [
        ("/manifests/", Reply(500, "SERVER-WORDS"), "is failing"),
        ("/manifests/", Reply(200, "<html>SERVER-WORDS"), "other than a manifest"),
        ("/manifests/", Reply(200, b" " * (2 << 20)), "more than it may"),
        ("/manifests/", Reply(200, {"manifests": []}, {"docker-content-digest": "sha256:" + "0" * 64}), "its digest"),
        ("/manifests/", Reply(302, b"", {"location": "again"}), "redirects too many times"),
        ("/manifests/", Reply(302), "a URL that cannot be read"),
        ("/manifests/", RESET, "broke the connection off"),
        ("/manifests/", BABBLE, "does not speak HTTP"),
        ("/blobs/", Reply(200, forged), "does not match its digest"),
        ("/blobs/", Reply(200, b" " * (1 << 17)), "more than it may"),
        ("/v2/", Reply(401, "SERVER-WORDS", {"www-authenticate": "Negotiate"}), "refused access"),
    ]
    for index, (part, reply, cause) in enumerate(faults):
        registry.meddle = lambda request, part=part, reply=reply: part in request.path and reply
        image = registry.push(f"app:1.0.{index}", SHOP)
        assert cause in why_unknown(inject(webhook, image)), index
        registry.requests.clear()
        assert cause in why_unknown(inject(webhook, image)) and not registry.requests

    registry.meddle = lambda request: None
    assert "over the limit" in why_unknown(inject(webhook, registry.push("app:2.0.0", wordy)))
    assert "no image for Linux" in why_unknown(inject(webhook, registry.push("app:3.0.0", configuration(os="windows"))))
    assert "limit of 16 platforms" in why_unknown(inject(webhook, registry.push("app:4.0.0", *[SHOP] * 17)))
    registry.push("app:5.0.0", SHOP)
    swapped = f"/v2/app/manifests/sha256:{'1' * 64}"
    registry.documents[swapped] = registry.documents["/v2/app/manifests/5.0.0"]
    assert "its digest" in why_unknown(inject(webhook, f"{registry.host}/app@sha256:{'1' * 64}"))


def test_a_registry_that_limits_our_rate_is_left_in_peace(world):
    registry, other, webhook = world.registry(), world.registry(), world.webhook()
    registry.meddle = lambda request: Reply(429, "SERVER-WORDS", {"retry-after": "300"})
    for index in range(5):
        assert "limiting our requests" in why_unknown(inject(webhook, registry.push(f"app:1.0.{index}", SHOP)))
    assert len(registry.requests) == 1 and is_known(inject(webhook, other.push("app:1.0.0", SHOP)))


def test_a_rollout_of_500_pods_asks_once(world):
    registry, webhook = world.registry(), world.webhook()
    responses = webhook.review_all([pod(app(image=registry.push("app:1.0.0", SHOP)))] * 500)
    assert all(PROGRAM.encode() in base64.b64decode(response["patch"]) for response in responses)
    assert len(registry.asked("/manifests/")) == len(registry.asked("/blobs/")) == 1
    assert webhook.metric('podprof_reviews_total{phase="mutate",outcome="injected"}') == 500


class Gate:
    """Holds a registry's answers back until it is opened."""

    def __init__(self, registry):
        self.is_open, answer = False, registry.answer

        async def held(request):
            while not self.is_open:
                await asyncio.sleep(0.01)
            return await answer(request)

        registry.answer = held


def test_a_workload_starts_the_lookup_and_does_not_wait_for_it(world):
    registry, webhook = world.registry(), world.webhook()
    image, gate = registry.push("app:1.0.0", SHOP), Gate(registry)
    assert webhook.review("/mutate", workload("Deployment", app(image=image))).allowed
    wait_for(lambda: registry.requests, "the lookup")
    assert webhook.metric("podprof_image_lookups_pending") == 1
    gate.is_open = True
    wait_for(lambda: webhook.lookups("found"), "its end")
    registry.requests.clear()
    assert is_known(inject(webhook, image)) and not registry.requests


def test_pods_share_a_lookup_that_the_first_of_them_walked_away_from(world):
    registry, webhook = world.registry(), world.webhook()
    images, gate = [registry.push(f"app{index}:1.0.0", SHOP) for index in range(3)], Gate(registry)
    made = pod(*(app(f"c{index}", image) for index, image in enumerate(images)))
    impatient, *others = [webhook.send(made) for _ in range(10)]
    wait_for(lambda: len(registry.requests) == len(images), "all the images to be asked for at once")
    impatient.close()
    assert webhook.request("/healthz")[0] == 200
    gate.is_open = True
    for connection in others:
        patched = jsonpatch.apply_patch(made, json.loads(base64.b64decode(webhook.finish(connection)["patch"])))
        assert all(PROGRAM in container["command"] for container in patched["spec"]["containers"])
    assert len(registry.asked("/manifests/")) == len(images)


def without_reasons(injected):
    return injected["spec"], injected["metadata"]["labels"]


def test_with_the_registry_hung_a_pod_is_injected_as_without_lookups_and_later_ones_do_not_wait(world):
    registry, webhook = world.registry(), world.webhook("--lookup-timeout=0.5")
    images, gate = [registry.push(f"app:1.0.{index}", SHOP) for index in range(3)], Gate(registry)
    injected = inject(webhook, images[0])
    assert "did not answer in time" in why_unknown(injected)
    (world.folder / "bare").mkdir()
    with Webhook(world.folder / "bare") as bare:
        assert without_reasons(inject(bare, images[0])) == without_reasons(injected)

    for image in images * 10:
        assert "did not answer in time" in why_unknown(inject(webhook, image))
    assert webhook.metric("podprof_image_waits_total") == 1
    assert webhook.metric("podprof_pods_without_image_facts_total") == 31

    gate.is_open = True  # the lookups have outlived their reviews
    wait_for(lambda: webhook.lookups("found") == len(images), "the late answers")
    assert all(is_known(inject(webhook, image)) for image in images)
    assert len(registry.asked("/manifests/")) == len(images)


def test_a_second_replica_does_not_wait_again_for_the_same_pod(world):
    registry, first = world.registry(), world.webhook("--lookup-timeout=0.5")
    registry.meddle = lambda request: HANG
    injected = inject(first, registry.push("app:1.0.0", SHOP))
    assert first.metric("podprof_image_waits_total") == 1
    second = world.webhook()
    assert second.mutate(injected).result == injected and second.metric("podprof_image_waits_total") == 0


def test_a_review_is_answered_before_the_api_server_gives_up_and_before_the_webhook_stops(world):
    registry, webhook = world.registry(), world.webhook("--drain=1")
    registry.meddle = lambda request: HANG
    made = pod(app(image=f"{registry.host}/app:1.0.0"))
    assert webhook.finish(webhook.send(made, "/mutate?timeout=1s"))["patch"]
    assert webhook.metric("podprof_review_seconds_sum") < 5  # far from the lookup's own timeout
    waiting = webhook.send(pod(app(image=f"{registry.host}/app:2.0.0")))
    wait_for(lambda: len(registry.requests) == 2, "the second lookup")
    webhook.process.send_signal(signal.SIGTERM)
    assert webhook.finish(waiting)["patch"] and webhook.process.wait(60) == 0


def test_neither_a_hung_registry_nor_a_greedy_namespace_starves_the_rest(world):
    sound, webhook = world.registry(), world.webhook()
    hung = [world.registry(http2=False) for _ in range(7)]
    for registry in hung:
        registry.meddle = lambda request: HANG

    def flood(namespace, registry):
        containers = (app(f"c{index}", f"{registry.host}/{namespace}:1.0.{index}") for index in range(70))
        webhook.review("/mutate", workload("Deployment", *containers), namespace=namespace)

    for index in range(9):
        flood(f"team{index}", hung[0])
    for registry in hung[1:]:
        flood("greedy", registry)
    wait_for(lambda: [len(registry.requests) for registry in hung[:3]] == [16, 8, 4], "each share to be used")
    assert webhook.metric("podprof_image_lookups_pending") == 256 + 96
    assert is_known(inject(webhook, sound.push("app:1.0.0", SHOP), "team0"))
    assert "too many images" in why_unknown(inject(webhook, sound.push("app:2.0.0", SHOP), "greedy"))
    assert sum(len(registry.requests) for registry in hung) == 16 + 12


def test_a_lookup_that_is_queued_for_one_namespace_does_not_hold_up_another(world):
    sound, webhook = world.registry(), world.webhook()
    hung, image = [world.registry(), world.registry()], sound.push("app:1.0.0", SHOP)
    for registry in hung:
        registry.meddle = lambda request: HANG
    images = [f"{registry.host}/app:1.0.{index}" for registry in hung for index in range(6)] + [image]
    containers = (app(f"c{index}", each) for index, each in enumerate(images))
    webhook.review("/mutate", workload("Deployment", *containers), namespace="greedy")
    wait_for(lambda: sum(len(registry.requests) for registry in hung) == 12, "its share to be used")
    assert not sound.requests and is_known(inject(webhook, image))


def test_a_tag_that_the_node_always_pulls_is_soon_checked_again_and_without_a_pull(world):
    registry, webhook = world.registry(), world.webhook()
    still, moving = registry.push("still:latest", SHOP), registry.push("moving:1.0.0", SHOP)
    assert all(is_known(inject(webhook, image, imagePullPolicy="Always")) for image in (still, moving))
    registry.push("moving:1.0.0", configuration(Entrypoint=["/bin/new"]))
    wait_for(lambda: is_known(inject(webhook, moving, imagePullPolicy="Always"), "/bin/new"), "it", interval=0.5)
    assert is_known(inject(webhook, still)) and webhook.lookups("unchanged") == 1
    assert [request.method for request in registry.asked("/still/manifests/")] == ["GET", "HEAD"]


@pytest.mark.parametrize(
    ("flag", "complaint"),
    [
        ("--lookup-timeout=0", "more than 0 seconds"),
        ("--plain-http=http://plain.example", "HOST:PORT"),
        ("--mirror=docker.io", "HOST=HOST"),
        ("--mirror=docker.io=cache", "HOST=HOST"),
        ("--registry-secret=../other", "name of a Secret"),
        ("--registry-ca=/dev/null/ca.crt", "/dev/null/ca.crt"),
        ("--registry-ca=/etc/passwd", "no PEM certificate"),
    ],
)
def test_a_bad_flag_is_refused_with_its_cause(world, flag, complaint):
    cert, key = world.certificate
    command = [BIN / "podprof-webhook", "--listen=127.0.0.1:0", "--image", IMAGE, "--tls-cert", cert, "--tls-key", key]
    done = subprocess.run([*command, "--image-lookup", flag], capture_output=True, text=True, timeout=60)
    assert done.returncode == 2 and complaint in done.stderr
