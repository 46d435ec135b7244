"""Each link of the chain is broken for real, and `podprof doctor` must name it."""

import base64
import json
import re
import shlex

from support.cluster import is_injected, name_of
from support.fleet import await_coverage
from support.release import NAMESPACE
from support.tools import BIN
from support.workloads import ENABLED, container, deployment, job, pod

NO_LAUNCHER = {**ENABLED, "podprof.dev/launcher": "off"}


def await_diagnosis(podprof, link, words, *arguments):
    """Waits until doctor stops at this link with these words, since a fault takes a moment to show."""
    said = []

    def named():
        done = podprof.cli("doctor", *arguments)
        said[:] = [done.stdout + done.stderr]
        first = re.search(r"^BROKEN  (.{17})(.*)", done.stdout, re.DOTALL | re.MULTILINE)
        return done.returncode == 1 and first and first[1].strip() == link and words in first[2]

    try:
        podprof.cluster.wait(named, f"doctor to blame the {link}", NAMESPACE)
    except AssertionError as error:
        raise AssertionError(f"{said}\n{error}") from None
    return said[0]


def take_cure(podprof, said):
    program, *arguments = shlex.split(re.search(r"^cure +(.*)", said, re.MULTILINE)[1])
    podprof.cluster.run(BIN / program if program == "podprof" else program, *arguments)


def await_health(podprof, words, *arguments):
    def healthy():
        done = podprof.cli("doctor", *arguments)
        return done.returncode == 0 and words in done.stdout and done.stdout

    return podprof.cluster.wait(healthy, f"doctor to say {words!r}", arguments[1])


def test_a_healthy_workload_passes_every_link_and_a_paused_one_does_not(cluster, podprof, namespace, shop):
    cluster.apply(namespace, deployment("shop", container("app", shop, "shop"), annotations=ENABLED))
    said = await_health(podprof, "All is well.", "-n", namespace)
    links = [line[8:25].strip() for line in said.splitlines() if line.startswith("ok")]
    assert ", ".join(links) == (
        "cluster version, webhook, certificate, collector, store, namespace, opt-in, injection, policy, "
        "sidecar image, sidecar, agent, runtime, credentials, uploads"
    )
    assert re.search(r"^warning store +Profiles are not on a volume", said, re.MULTILINE)

    podprof.cli("pause", "-n", namespace)
    take_cure(podprof, await_diagnosis(podprof, "sidecar", "paused", "-n", namespace, "deploy/shop"))
    await_health(
        podprof, " delivered, ", "-n", namespace, "shop"
    )  # with a note on what the pause cost the heap profile

    missing = podprof.cli("doctor", "-n", namespace, "shpo")
    assert missing.returncode == 2 and 'no workload "shpo"' in missing.stderr


def test_a_developer_is_told_what_could_not_be_checked(cluster, podprof, namespace, shop, tmp_path):
    cluster.kubectl("create", "rolebinding", "dev", "-n", namespace, "--clusterrole=view", "--user=dev")
    cluster.apply(namespace, deployment("shop", container("app", shop, "shop"), replicas=0))
    config = json.loads(cluster.kubectl("config", "view", "--flatten", "-o", "json"))
    config["users"][0]["user"]["as"] = "dev"
    config["contexts"][0]["context"]["namespace"] = namespace
    (tmp_path / "dev").write_text(json.dumps(config))
    said = await_diagnosis(podprof, "opt-in", "not opted in", "--kubeconfig", tmp_path / "dev", "shop")
    assert re.search(r"^note +webhook +Not checked: .*Forbidden", said, re.MULTILINE)


def test_a_quota_that_refuses_the_pods_of_any_kind_of_workload(cluster, podprof, namespace, shop):
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "none"}, "spec": {"hard": {"pods": "0"}}}
    cluster.apply(namespace, quota)
    app, pods = container("app", shop, "shop"), f"/api/v1/namespaces/{namespace}/pods?dryRun=All"
    cluster.wait(lambda: "exceeded quota" in str(cluster.api("POST", pods, pod("a", app))), "the quota", namespace)
    made = [
        {**deployment(kind.lower(), app, annotations=ENABLED), "kind": kind}
        for kind in ("Deployment", "StatefulSet", "DaemonSet")
    ]
    del made[2]["spec"]["replicas"]
    made.append(job("job", app, annotations=ENABLED))
    cluster.apply(namespace, *made)
    for workload in made:
        await_diagnosis(podprof, "injection", "exceeded quota", "-n", namespace, name_of(workload))


def test_an_old_node(cluster, podprof):
    node = {"metadata": {"name": "old"}, "spec": {"unschedulable": True}}
    cluster.api("POST", "/api/v1/nodes", {**node, "status": {"nodeInfo": {"kubeletVersion": "v1.28.9"}}})
    try:
        await_diagnosis(podprof, "cluster version", "v1.28.9 on node old")
    finally:
        cluster.api("DELETE", "/api/v1/nodes/old")


def test_a_webhook_that_is_down_and_what_was_made_meanwhile(cluster, podprof, namespace, shop):
    app = container("app", shop, "shop")
    unmirrored = deployment("unmirrored", app)
    unmirrored["metadata"]["annotations"] = ENABLED
    with podprof.unreachable("webhook"):
        await_diagnosis(podprof, "webhook", "It has no pod")
        cluster.apply(namespace, unmirrored, deployment("missed", app, annotations=ENABLED))
        cluster.rolled_out(namespace, "missed")

    for name, link, words in (
        ("unmirrored", "mirroring", "never reached"),
        ("missed", "injection", "webhook was down"),
    ):
        take_cure(podprof, await_diagnosis(podprof, link, words, "-n", namespace, name))
        assert all(map(is_injected, cluster.rolled_out(namespace, name)))


def test_a_webhook_that_the_api_server_cannot_reach(cluster, podprof):
    def aim(port):
        change = json.dumps({"spec": {"ports": [{"port": 443, "targetPort": port}]}})
        cluster.kubectl("patch", "-n", NAMESPACE, "service/podprof-webhook", "--field-manager=helm", "-p", change)

    aim(9)
    try:
        await_diagnosis(podprof, "webhook", "cannot reach them")
    finally:
        aim("https")
        podprof.await_service()


def test_a_wrong_authority_is_named_and_then_mended(cluster, podprof):
    stranger = base64.b64encode((cluster.state / "cert.pem").read_bytes()).decode()
    change = json.dumps([{"op": "replace", "path": "/webhooks/1/clientConfig/caBundle", "value": stranger}])
    with podprof.unreachable("certs"):
        cluster.kubectl("patch", "mutatingwebhookconfiguration/podprof", "--type=json", "-p", change)
        await_diagnosis(podprof, "certificate", "did not sign it")
    assert podprof.cli("doctor").returncode == 0


def test_a_namespace_out_of_scope(podprof):
    await_diagnosis(podprof, "namespace", "the chart excludes it", "-n", "kube-system")
    await_diagnosis(podprof, "namespace", "podprof's own", "-n", NAMESPACE)
    await_diagnosis(podprof, "namespace", "no namespace", "-n", "nowhere")


def test_a_workload_that_is_not_opted_in_or_is_refused(cluster, podprof, namespace, shop):
    misspelt = deployment(
        "misspelt", container("app", shop, "shop"), annotations={"podprof.dev/enable": "true"}, replicas=0
    )
    cluster.apply(namespace, misspelt, deployment("floating", container("app", "shop:latest", "shop"), replicas=0))
    assert "podprof.dev/enable" in await_diagnosis(podprof, "opt-in", "misspelt is not opted in", "-n", namespace)
    with podprof.configured({"policy": {"mode": "deny"}}):
        await_diagnosis(podprof, "policy", "latest", "-n", namespace, "floating")


def test_a_value_that_cannot_be_read_opts_out_of_a_namespace(cluster, podprof, shop):
    namespace = cluster.create_namespace("doctor-labelled", labels=ENABLED)
    unsure = deployment(
        "unsure", container("app", shop, "shop"), annotations={"podprof.dev/enabled": "ture"}, replicas=0
    )
    cluster.apply(namespace, unsure)
    await_diagnosis(podprof, "opt-in", '"ture"', "-n", namespace, "unsure")
    cluster.delete_namespace(namespace)


def test_an_image_that_cannot_be_pulled(cluster, podprof, namespace, shop):
    image = podprof.image()
    cluster.tag(image, "podprof:aside")
    cluster.ctr("images", "remove", f"docker.io/library/{image}")
    try:
        cluster.apply(namespace, deployment("shop", container("app", shop, "shop"), annotations=ENABLED))
        await_diagnosis(podprof, "sidecar image", f"cannot pull {image}", "-n", namespace, "shop")
    finally:
        cluster.tag("podprof:aside", image)


def test_an_agent_that_is_not_loaded_and_a_runtime_that_is_not_recognised(cluster, podprof, namespace, shop, busybox):
    static = deployment("static", container("app", busybox, "sleep", "600"), annotations=NO_LAUNCHER)
    not_go = deployment(
        "not-go", container("app", shop, "/bin/shop"), annotations={**ENABLED, "podprof.dev/runtime": "go"}
    )
    cluster.apply(namespace, static, not_go)
    await_diagnosis(podprof, "agent", "static", "-n", namespace, "static")
    await_diagnosis(podprof, "runtime", "not a Go program", "-n", namespace, "not-go")


def test_a_probe_does_not_hide_a_static_main_program(cluster, podprof):
    image = cluster.image("probed:1.0.0", "busybox", "/usr/bin/sleep:/probe")
    namespace = cluster.create_namespace("doctor-probed", level="privileged")
    probe = {"exec": {"command": ["/probe", "0.5"]}, "periodSeconds": 2, "timeoutSeconds": 30}
    limit = {"limits": {"cpu": "100m"}, "requests": {"cpu": "10m"}}
    app = container("app", image, "busybox", "sh", "-c", "while :; do :; done", readinessProbe=probe, resources=limit)
    privileged = {**app, "securityContext": {"privileged": True}}
    try:
        cluster.apply(
            namespace,
            deployment("usual", app, annotations=NO_LAUNCHER),
            deployment("on-host", privileged, annotations=NO_LAUNCHER, hostPID=True),
        )
        for name in ("usual", "on-host"):
            said = await_diagnosis(podprof, "agent", "chiefly that of busybox", "-n", namespace, name)
            assert re.search(r"^note +launcher +Container app has none: .*launcher", said, re.MULTILINE)
            cpu = podprof.await_profile(
                namespace,
                "probed",
                where=lambda cpu: cpu.total("[process busybox]"),
                pod=name_of(cluster.pods(namespace, name)[0]),
            )
            assert cpu.total("[not profiled]") < 0.2 * cpu.duration, cpu  # nothing of the node's other processes
    finally:
        cluster.delete_namespace(namespace)


def test_refused_credentials_and_failing_uploads(cluster, podprof, namespace, shop):
    with podprof.unreachable("collector"):  # which the pod does not need in order to start
        cluster.apply(namespace, deployment("shop", container("app", shop, "shop"), annotations=ENABLED))
        [pod] = cluster.rolled_out(namespace, "shop")
        said = await_diagnosis(podprof, "collector", "BROKEN  uploads", "-n", namespace, f"pod/{name_of(pod)}")
        assert "It has no pod" in said and re.search(r"^BROKEN  uploads.*podprof-collector", said, re.MULTILINE)
        audit = await_coverage(podprof, {namespace: {"pods": 1, "optedIn": 1, "injected": 1, "notDelivering": 1}})
        assert "podprof-collector" in audit.said("notDelivering", namespace)["Deployment/shop"]
        # A pod's token dies with its service account. Nobody has seen this one, so no cache holds it as good.
        cluster.kubectl("delete", "serviceaccount", "default", "-n", namespace)
    await_diagnosis(podprof, "credentials", "token", "-n", namespace, "shop")
