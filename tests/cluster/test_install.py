"""The other ways to install, and the chart's options, on a real cluster."""

import json
import subprocess

import pytest
import yaml

from support.cluster import is_injected, is_ready, name_of
from support.release import CHART, NAMESPACE
from support.tools import ROOT, tool
from support.workloads import ENABLED, container, deployment, pod

MANIFESTS = ROOT / "manifests"


def revisions(cluster):
    kinds = "deployments,secrets,mutatingwebhookconfigurations,validatingwebhookconfigurations"
    things = cluster.get(NAMESPACE, kinds, "-l", "app.kubernetes.io/name=podprof")["items"]
    return {(t["kind"], name_of(t)): t["metadata"].get("generation", t.get("data")) for t in things}


def test_an_upgrade_to_the_same_values_changes_nothing(cluster, podprof):
    before = revisions(cluster)
    podprof.install()
    assert revisions(cluster) == before


def test_an_annotation_right_after_helms_wait_is_not_lost(cluster, podprof, namespace, shop):
    cluster.apply(namespace, deployment("shop", container("app", shop, "shop"), replicas=0))
    podprof.uninstall()
    try:
        cluster.wait(lambda: not cluster.pods(NAMESPACE, ending=True), "podprof's pods to go", NAMESPACE)
        both = 'helm install podprof "$0" -n "$1" --wait && kubectl annotate -n "$2" deployment shop "$3"'
        cluster.run("sh", "-c", both, CHART, NAMESPACE, namespace, "podprof.dev/enabled=true")
        template = cluster.get(namespace, "deployment/shop")["spec"]["template"]
        assert ENABLED.items() <= template["metadata"].get("annotations", {}).items()
    finally:
        podprof.install()


def test_the_install_is_not_ready_while_the_api_server_cannot_call_the_webhook(cluster, podprof):
    def aim(port):
        change = json.dumps({"spec": {"ports": [{"port": 8443, "targetPort": port}]}})
        cluster.kubectl("patch", "-n", NAMESPACE, "service/podprof-webhook", "--field-manager=helm", "-p", change)

    def said():
        return cluster.run("kubectl", "logs", "-n", NAMESPACE, "deployment/podprof-certs", check=False).stdout

    aim(9)
    try:
        # The API server keeps its connections, so the standby has to go too.
        for which in ("podprof.dev/role=standby", "app.kubernetes.io/component=certs"):
            cluster.kubectl("delete", "pods", "-n", NAMESPACE, "-l", which, "--grace-period=1")
        cluster.wait(lambda: 'failed calling webhook \\"standby.probe' in said(), "the cause in the log", NAMESPACE)
        [certs] = podprof.pods("certs")
        assert cluster.request(certs["status"]["podIP"], 8080, "/readyz")[0] == 503 and not is_ready(certs)
    finally:
        aim("standby")
        podprof.await_deployments()
    assert "the API server reaches the webhook" in said()


def test_helm_test_waits_for_a_server_that_is_between_pods(cluster, podprof):
    def said():
        return cluster.run("kubectl", "logs", "-n", NAMESPACE, "podprof-test", check=False).stdout

    try:
        with podprof.unreachable("webhook"):
            helm = cluster.popen("helm", "test", "podprof", "-n", NAMESPACE, stdout=subprocess.DEVNULL)
            cluster.wait(lambda: "call the webhook" in said(), "a call to fail", NAMESPACE)
        assert helm.wait(120) == 0, said()
        assert "ok: the webhook answers" in said()
    finally:
        cluster.kubectl("delete", "-n", NAMESPACE, "pod/podprof-test", "--ignore-not-found")


def test_every_server_reports_its_certificates_expiry(cluster, podprof):
    for component, port in (("webhook", 10250), ("collector", 8443), ("certs", 8080)):
        tls = podprof.tls(f"podprof-{component}") if port != 8080 else {}
        _, metrics = cluster.request(podprof.pods(component)[0]["status"]["podIP"], port, "/metrics", **tls)
        assert any(b"_expiry_timestamp_seconds " in line for line in metrics.splitlines() if line[:1] != b"#")


def test_the_examples_are_admitted_with_no_warning(cluster, podprof):
    create = ["kubectl", "create", "--dry-run=server", "--warnings-as-errors", "-f", MANIFESTS / "examples"]
    assert cluster.run(*create).stdout.count("deployment.apps/") == len(list(MANIFESTS.glob("examples/*.yaml")))


@pytest.mark.matrix
def test_validation_can_fail_closed_without_stopping_controllers(cluster, podprof, namespace, shop):
    app = container("app", shop, "shop")
    cluster.apply(namespace, deployment("running", app, annotations=ENABLED, replicas=0))
    with podprof.configured({"validation": {"failurePolicy": "Fail"}, "networkPolicy": {"enabled": True}}):
        cluster.apply(namespace, deployment("admitted", app, annotations=ENABLED, replicas=0))
        with podprof.unreachable("webhook"):
            for refused in (deployment("new", app, annotations=ENABLED), pod("bare", app, annotations=ENABLED)):
                assert "failed calling webhook" in cluster.apply(namespace, refused, check=False).stderr
            cluster.apply(namespace, deployment("not-opted-in", app, replicas=0))
            cluster.kubectl("scale", "-n", namespace, "deployment/running", "--replicas=1")
            assert not is_injected(cluster.rolled_out(namespace, "running")[0])


@pytest.fixture
def own_certificate(cluster, tmp_path):
    names = ",".join(f"DNS:podprof-{server}.{NAMESPACE}.svc" for server in ("webhook", "collector"))
    request = "req -x509 -newkey rsa:2048 -nodes -days 30 -subj /CN=own -keyout tls.key -out tls.crt -addext".split()
    subprocess.run(
        [tool("openssl"), *request, f"subjectAltName={names}"], cwd=tmp_path, check=True, capture_output=True
    )
    (tmp_path / "ca.crt").write_text((tmp_path / "tls.crt").read_text())
    cluster.kubectl("create", "secret", "generic", "own", "-n", NAMESPACE, f"--from-file={tmp_path}")
    yield (tmp_path / "ca.crt").read_text()
    cluster.kubectl("delete", "secret", "own", "-n", NAMESPACE)


@pytest.mark.matrix
def test_an_own_certificate_and_a_persistent_volume(cluster, podprof, namespace, shop, own_certificate, volume):
    certificates = {"source": "secret", "webhookSecret": "own", "collectorSecret": "own"}
    with podprof.configured({"certificates": certificates, "collector": {"persistence": {"enabled": True}}}):
        assert podprof.ca() == own_certificate
        cluster.apply(namespace, deployment("shop", container("app", shop, "shop"), annotations=ENABLED))
        stored = podprof.await_profile(namespace, "shop")
        cluster.kubectl("delete", "pod", "-n", NAMESPACE, name_of(podprof.pods("collector")[0]))
        podprof.await_profile(namespace, "shop", where=lambda profile: profile.time == stored.time)


@pytest.mark.matrix
def test_the_plain_manifests_install_and_then_show_no_drift(cluster, podprof):
    apply = ["-k", MANIFESTS, "--server-side"]
    ours = [thing for thing in yaml.safe_load_all((MANIFESTS / "podprof.yaml").read_text()) if thing]
    podprof.uninstall()
    try:
        cluster.kubectl("apply", *apply)
        podprof.await_deployments()
        podprof.await_service()
        before = revisions(cluster)
        assert cluster.kubectl("diff", *apply) == ""
        cluster.kubectl("apply", *apply)
        assert revisions(cluster) == before
    finally:
        removable = [thing for thing in ours if (thing["kind"], name_of(thing)) != ("Secret", "podprof-ca")]
        listing = json.dumps({"apiVersion": "v1", "kind": "List", "items": removable})
        cluster.kubectl("delete", "--ignore-not-found", "-f", "-", stdin=listing)
        podprof.install()
