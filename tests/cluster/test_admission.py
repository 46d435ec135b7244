"""Injection and the version policy behind a real API server. Most pods here are never scheduled."""

import copy
import json
import os
import time
from pathlib import Path

import pytest
import yaml

from support import workloads
from support.admission import CASES, as_list, config_of, offline, sidecar_of, status_of, template_of
from support.cluster import is_injected, is_ready, name_of
from support.generated_pods import generate
from support.workloads import ENABLED, container

NOWHERE = {"schedulerName": "none"}
BUDGET = 25
POLICY = {"rules": [{"namespaces": ["strict-*"], "mode": "deny"}]}
# A folder of further manifests to try, such as other projects' examples.
MORE_MANIFESTS = os.environ.get("PODPROF_TEST_MANIFESTS")
KINDS = {"Pod", "Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob", "ReplicaSet", "ReplicationController"}


def idle_pod(name, image="cart:1.4.2", annotations=None, **fields):
    return workloads.pod(
        name, container("app", image, "true", **fields), annotations={**ENABLED, **(annotations or {})}, **NOWHERE
    )


def create(cluster, namespace, things, query=""):
    """Returns what the API server accepted, as it stored it, and why it refused the rest."""
    accepted, refusals = [], []
    for thing in things:
        root = "api" if thing["apiVersion"] == "v1" else "apis"
        path = f"/{root}/{thing['apiVersion']}/namespaces/{namespace}/{thing['kind'].lower()}s{query}"
        status, reply = cluster.api("POST", path, thing)
        (accepted if status == 201 else refusals).append(reply)
    return accepted, "\n".join(refusal["message"] for refusal in refusals)


def dry_run(cluster, namespace, *things):
    return create(cluster, namespace, things, "?dryRun=All")


def version_of(pod):
    return config_of(pod)["containers"][0]["version"]


def sample_workloads():
    files = [*(CASES / "pods").glob("*.yaml"), *(Path(MORE_MANIFESTS).rglob("*.yaml") if MORE_MANIFESTS else [])]
    documents = [document for file in sorted(files) for document in yaml.safe_load_all(file.read_text()) if document]
    found = [
        thing for document in documents for thing in document.get("items", [document]) if thing.get("kind") in KINDS
    ]
    for index, thing in enumerate(found):
        thing["metadata"] = {**thing["metadata"], "name": f"sample-{index}", "namespace": None, "finalizers": None}
        template_of(thing)["spec"].pop("serviceAccountName", None)
        template_of(thing)["spec"].pop("serviceAccount", None)
    return found


def with_enabled(thing, word):
    thing = copy.deepcopy(thing)
    metadata = template_of(thing).setdefault("metadata", {})
    metadata["annotations"] = {**(metadata.get("annotations") or {}), "podprof.dev/enabled": word}
    return thing


def pod_of(thing):
    template = template_of(thing)
    claims = [{"name": name_of(claim), "emptyDir": {}} for claim in thing["spec"].get("volumeClaimTemplates", [])]
    spec = {**template["spec"], "volumes": (template["spec"].get("volumes") or []) + claims}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {**template["metadata"], "name": name_of(thing)},
        "spec": spec,
    }


def assert_still_accepted(cluster, namespace, things):
    """Whatever the API server takes plain, it takes injected, in the same QoS class, and injects only once."""
    plain, _ = dry_run(cluster, namespace, *(pod_of(with_enabled(thing, "false")) for thing in things))
    classes = {name_of(pod): pod["status"]["qosClass"] for pod in plain}
    injected, said = dry_run(
        cluster, namespace, *(pod_of(with_enabled(t, "true")) for t in things if name_of(t) in classes)
    )
    assert {name_of(pod): pod["status"]["qosClass"] for pod in injected} == classes, said
    static = [pod for pod in injected if "kubernetes.io/config.mirror" in pod["metadata"]["annotations"]]
    assert all(status_of(pod)["injected"] or not is_injected(pod) for pod in injected if pod not in static)
    again, said = dry_run(
        cluster, namespace, *({**pod, "metadata": {**pod["metadata"], "uid": None}} for pod in injected)
    )
    assert [pod["spec"] for pod in again] == [pod["spec"] for pod in injected], said
    return injected


def test_sample_workloads_are_still_accepted(cluster, podprof, figure):
    namespace = cluster.create_namespace("admission-samples", level="privileged")
    samples = sample_workloads()
    pods = assert_still_accepted(cluster, namespace, samples)
    names = {name_of(thing) for thing in dry_run(cluster, namespace, *(with_enabled(t, "false") for t in samples))[0]}
    valid = [with_enabled(thing, "true") for thing in samples if name_of(thing) in names]
    written = offline("inject", "-o", "json", text=as_list(*valid)).stdout
    accepted, said = dry_run(cluster, namespace, *json.loads(written)["items"])
    assert {name_of(thing) for thing in accepted} == names, said
    assert offline("inject", "-o", "json", text=written).stdout == written
    assert sum(map(is_injected, pods)) >= 11
    figure(f"sample workloads: {len(names)} of {len(samples)} stay valid; {sum(map(is_injected, pods))} injected")
    cluster.delete_namespace(namespace)


def test_generated_pods_are_still_accepted_under_restricted(cluster, podprof, namespace):
    pods = assert_still_accepted(cluster, namespace, [generate(seed) for seed in range(80)])
    assert len(pods) == 80 and sum(map(is_injected, pods)) > 40


def test_the_sidecar_fits_a_quota_and_a_limit_range(cluster, podprof, namespace):
    bounds = {
        "type": "Container",
        "min": {"cpu": "25m", "memory": "20Mi"},
        "max": {"cpu": "80m"},
        "maxLimitRequestRatio": {"memory": "2"},
    }
    hard = dict.fromkeys(("requests.cpu", "limits.cpu"), "1") | dict.fromkeys(
        ("requests.memory", "limits.memory"), "1Gi"
    )
    cluster.apply(
        namespace,
        {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "bounds"}, "spec": {"limits": [bounds]}},
        {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "quota"}, "spec": {"hard": hard}},
    )
    sizes = {"requests": {"cpu": "30m", "memory": "30Mi"}, "limits": {"cpu": "60m", "memory": "60Mi"}}
    fitted = {"requests": {"cpu": "25m", "memory": "33Mi"}, "limits": {"cpu": "80m", "memory": "64Mi"}}

    def refusal(made):
        return dry_run(cluster, namespace, made)[1]

    def admitted_sizes():
        return [sidecar_of(pod)["resources"] for pod in dry_run(cluster, namespace, idle_pod("a", resources=sizes))[0]]

    # The API server, the quota's controller and the webhook each learn of the two objects in their own time.
    too_large = {"limits": {"cpu": "60m", "memory": "2Gi"}}
    cluster.wait(lambda: "exceeded quota" in refusal(idle_pod("a", resources=too_large)), "the quota", namespace)
    cluster.wait(
        lambda: "maximum cpu" in refusal(idle_pod("a", resources={"limits": {"cpu": "1"}})), "the range", namespace
    )
    cluster.wait(lambda: admitted_sizes() == [fitted], f"a sidecar of {fitted}", namespace)


def test_the_sidecar_keeps_to_a_ratio_for_whole_pods(cluster, podprof, namespace):
    limits = [{"type": "Pod", "maxLimitRequestRatio": {"memory": "2"}}]
    cluster.apply(
        namespace, {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "ratio"}, "spec": {"limits": limits}}
    )

    def attempt(limit):
        sizes = {"requests": {"memory": "100Mi"}, "limits": {"memory": limit}}
        return dry_run(cluster, namespace, idle_pod("a", resources=sizes))

    cluster.wait(lambda: "ratio" in attempt("400Mi")[1], "the range", namespace)
    cluster.wait(lambda: any(map(is_injected, attempt("200Mi")[0])), "a sidecar that fits", namespace)


@pytest.mark.parametrize("side", ["false", "true"], ids=["client", "server"])
def test_one_apply_moves_an_annotation_into_the_template(cluster, podprof, namespace, side):
    def apply(own, in_template):
        app = container("app", "cart:1.4.2", "true")
        made = workloads.deployment("cart", app, replicas=0, annotations=in_template)
        made["metadata"]["annotations"] = own
        cluster.kubectl("apply", "-n", namespace, f"--server-side={side}", "-f", "-", stdin=json.dumps(made))
        return template_of(cluster.get(namespace, "deployment/cart"))["metadata"].get("annotations", {})

    assert apply(ENABLED, {}).keys() == {*ENABLED, "podprof.dev/mirrored"}
    assert apply({}, ENABLED) == ENABLED
    assert apply({}, {}) == {}


def test_a_namespace_label_opts_in_and_a_pod_opts_out(cluster, podprof):
    namespace = cluster.create_namespace("admission-labelled", labels=ENABLED)
    plain = workloads.pod("plain", container("app", "cart:1.0", "true"))
    pods, _ = dry_run(
        cluster,
        namespace,
        plain,
        with_enabled(plain, "off"),
        idle_pod("typed", annotations={"podprof.dev/types": "cpu"}),
    )
    assert list(map(is_injected, pods)) == [True, False, True]
    cluster.delete_namespace(namespace)


def test_made_up_versions_stay_within_the_budget_also_after_a_restart(cluster, podprof, namespace, busybox, figure):
    def made_up(index):
        return idle_pod(f"pod-{index}", annotations={"podprof.dev/version": f"7.{index}.0"})

    assert len({version_of(pod) for pod in dry_run(cluster, namespace, *map(made_up, range(500, 530)))[0]}) == 30
    pods, said = create(cluster, namespace, map(made_up, range(200)))
    versions = set(map(version_of, pods))
    figure(f"200 pods with 200 versions, at a budget of {BUDGET}: {len(versions)} versions")
    assert len(pods) == 200 and BUDGET < len(versions) <= BUDGET + 2, said

    with podprof.unreachable("webhook"):
        cluster.apply(
            namespace, workloads.pod("missed", container("app", busybox, "sleep", "600"), annotations=ENABLED)
        )
        cluster.wait(
            lambda: is_ready(cluster.get(namespace, "pod", "missed")), "a pod to start with the webhook down", namespace
        )
    probes = [idle_pod("probe", annotations={"podprof.dev/version": version}) for version in ("7.3.0", "7.999.0")] * 3
    assert list(map(version_of, dry_run(cluster, namespace, *probes)[0])) == ["7.3.0", "over-budget"] * 3

    report = json.loads(podprof.cli("audit", "-n", namespace, "-o", "json").stdout)
    assert [(item["name"], "webhook was down" in item["message"]) for item in report["notInjected"]] == [
        ("Pod/missed", True)
    ]
    assert [(item["name"], item["versions"], item["limit"]) for item in report["budgets"]] == [
        ("cart", len(versions) - 1, BUDGET)
    ]
    cluster.api("DELETE", f"/api/v1/namespaces/{namespace}/pods")


def test_deny_refuses_what_is_new_and_never_what_already_runs(cluster, podprof, busybox):
    namespace = cluster.create_namespace("strict-shop")
    latest, fixed = cluster.tag(busybox, "legacy:latest"), cluster.tag(busybox, "legacy:2.0.0")
    job = workloads.job("nightly", container("app", latest, "true"), annotations=ENABLED)
    schedule = {"schedule": "* * * * *", "suspend": True, "jobTemplate": {"spec": job["spec"]}}
    cron = {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "nightly"}, "spec": schedule}

    def deployment(name):
        return workloads.deployment(name, container("app", latest, "sleep", "600"), annotations=ENABLED, **NOWHERE)

    def kubectl(*words):
        return cluster.kubectl("-n", namespace, *words)

    def await_pods(count, version, unless=()):
        def found():
            fresh = [pod for pod in cluster.pods(namespace, "old") if name_of(pod) not in unless]
            return len([pod for pod in fresh if version_of(pod) == version]) >= count

        cluster.wait(found, f"{count} pods of {version}", namespace)
        return {name_of(pod) for pod in cluster.pods(namespace, "old")}

    old = deployment("old")
    old["spec"]["strategy"] = {"type": "Recreate"}
    assert '"latest" is mutable' in cluster.apply(namespace, old, cron).stderr
    with podprof.configured({"policy": POLICY}):
        refusal = cluster.apply(namespace, deployment("new"), check=False)
        assert refusal.returncode and all(
            text in refusal.stderr for text in ("denied", '"latest"', "podprof.dev/version")
        )

        kubectl("scale", "deployment/old", "--replicas=2")
        kubectl("patch", "deployment/old", "-p", '{"spec": {"replicas": 3}}')
        seen = await_pods(3, "unversioned")
        kubectl("rollout", "restart", "deployment/old")
        await_pods(3, "unversioned", unless=seen)
        kubectl("set", "image", "deployment/old", f"app={fixed}")
        seen = await_pods(3, "2.0.0")
        kubectl("rollout", "undo", "deployment/old")
        victim = min(await_pods(3, "unversioned", unless=seen))
        forgery = 'podprof.dev/status={"containers":[{"service":"legacy","version":"9"}]}'
        assert (
            "only podprof"
            in cluster.run(
                "kubectl", "-n", namespace, "annotate", "--overwrite", "pod", victim, forgery, check=False
            ).stderr
        )

        # A run that it missed makes the controller start one at once.
        kubectl(
            "patch",
            "cronjob/nightly",
            "--subresource=status",
            "--type=merge",
            "-p",
            json.dumps({"status": {"lastScheduleTime": time.strftime("%FT%TZ", time.gmtime(time.time() - 150))}}),
        )
        kubectl("patch", "cronjob/nightly", "-p", '{"spec": {"suspend": false}}')
        done = cluster.wait(
            lambda: [pod for pod in cluster.pods(namespace, "nightly") if pod["status"]["phase"] == "Succeeded"],
            "the CronJob to run",
            namespace,
        )
        assert is_injected(done[0]) and status_of(done[0])["containers"][0]["verdict"] == "repaired"
    cluster.delete_namespace(namespace)


def test_audit_names_each_kind_of_trouble_once(cluster, podprof, namespace):
    def deployment(name, image, **options):
        return workloads.deployment(
            name, container("app", image, "true"), replicas=2, annotations=ENABLED, **NOWHERE, **options
        )

    cluster.apply(namespace, deployment("fine", "a/api:1.0"))
    cluster.wait(lambda: len(cluster.pods(namespace)) == 2, "the pods", namespace)
    assert podprof.cli("audit", "-n", namespace).returncode == 0

    aged = json.loads(
        offline(
            "inject", "--image", "podprof:0.0.1", "-o", "json", text=json.dumps(deployment("aged", "tax:1.0"))
        ).stdout
    )
    others = (
        deployment("twin", "b/api:latest"),
        deployment("arm", "stock:1.0", nodeSelector={"kubernetes.io/arch": "s390x"}),
    )
    cluster.apply(namespace, *aged["items"], *others)
    cluster.wait(lambda: len(cluster.pods(namespace)) == 8, "the pods", namespace)
    report = json.loads(podprof.cli("audit", "-n", namespace, "-o", "json").stdout)
    assert {topic: [item["name"] for item in items] for topic, items in report.items()} == {
        "findings": ["Deployment/twin"],
        "notInjected": ["Deployment/arm"],
        "outdatedSidecars": ["Deployment/aged"],
        "sharedServices": ["api"],
        "budgets": ["tax", "api"],
        "blocked": [],
        "notDelivering": [],
        "notRunning": ["Deployment/aged", "Deployment/fine", "Deployment/twin"],
        "deliveryUnknown": [],
        "endingExceptions": [],
        "coverage": [namespace],
    }
    table = podprof.cli("audit")
    assert table.returncode == 1 and f"used by {namespace}/Deployment/fine, {namespace}/Deployment/twin" in table.stdout


def test_a_made_up_owner_does_not_escape_deny(cluster, podprof):
    namespace = cluster.create_namespace("strict-owners")
    replicas = workloads.deployment("forged", container("app", "cart:latest", "true"), **NOWHERE)
    template_of(replicas).setdefault("metadata", {})["annotations"] = ENABLED
    forged = {"ReplicaSet": idle_pod("forged", "cart:latest"), "Deployment": {**replicas, "kind": "ReplicaSet"}}
    with podprof.configured({"policy": POLICY}):
        for kind, thing in forged.items():
            owner = {"apiVersion": "apps/v1", "kind": kind, "name": "cart", "uid": "made-up", "controller": True}
            thing["metadata"]["ownerReferences"] = [owner]
            accepted, refusals = create(cluster, namespace, [thing], "?dryRun=All")
            assert not accepted and "Its owner reference does not count" in refusals
