"""Workloads that were annotated when no webhook answered. Their pods are never scheduled."""

import json

from support import workloads
from support.admission import config_of, template_of
from support.cluster import is_injected, name_of
from support.workloads import ENABLED, container

APP, NOWHERE = container("app", "cart:1.4.2", "true"), {"schedulerName": "none"}
CONFIGURATION = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/podprof-catch-up"


def annotated(thing, annotations):
    return {**thing, "metadata": {**thing["metadata"], "annotations": annotations}}


def test_their_next_pods_get_the_annotations_and_nothing_is_rolled(cluster, podprof, namespace):
    def kubectl(*words):
        return cluster.kubectl("-n", namespace, *words)

    def deployment(name, annotations):
        return annotated(workloads.deployment(name, APP, **NOWHERE), annotations)

    def await_new_pod(name):
        def find():
            return [pod for pod in cluster.pods(namespace, name) if pod["metadata"]["uid"] not in seen]

        pod = cluster.wait(find, f"a new pod of {name}", namespace)[0]
        seen.add(pod["metadata"]["uid"])
        return pod

    def is_in_scope():
        return namespace in json.dumps(cluster.api("GET", CONFIGURATION)[1].get("webhooks"))

    job = workloads.job("nightly", APP, **NOWHERE)
    schedule = {"schedule": "0 0 29 2 *", "jobTemplate": {"spec": job["spec"]}}
    cron = {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "nightly"}, "spec": schedule}
    store = {**deployment("store", ENABLED), "kind": "StatefulSet"}
    store["spec"]["serviceName"] = "store"
    seen = set()
    cluster.apply(namespace, deployment("left", ENABLED))
    assert is_injected(await_new_pod("left")) and not is_in_scope()
    with podprof.unreachable("webhook"):
        kubectl("annotate", "deployment/left", "podprof.dev/enabled-")
        cluster.apply(
            namespace,
            deployment("cart", {**ENABLED, "podprof.dev/service": "basket"}),
            deployment("cart-db", {}),
            store,
            annotated(cron, ENABLED),
        )
        first = {name: await_new_pod(name) for name in ("cart", "cart-db", "store")}
    assert is_in_scope() and not any(map(is_injected, first.values()))

    kubectl("scale", "deployment/cart", "deployment/cart-db", "deployment/left", "--replicas=2")
    kubectl("delete", "pod", "store-0")
    # As the controller names it, which would wait for the schedule.
    owner = {key: cron[key] for key in ("apiVersion", "kind")} | {"name": "nightly", "controller": True}
    owner["uid"] = cluster.get(namespace, "cronjob/nightly")["metadata"]["uid"]
    cluster.apply(namespace, {**job, "metadata": {"name": "nightly-29876543", "ownerReferences": [owner]}})
    new = {name: await_new_pod(name) for name in ("cart", "store", "nightly", "cart-db", "left")}
    assert [name for name, pod in new.items() if is_injected(pod)] == ["cart", "store", "nightly"]
    assert config_of(new["cart"])["containers"][0]["service"] == "basket"
    assert name_of(first["cart"]) in map(name_of, cluster.pods(namespace, "cart"))
    assert "annotations" not in template_of(cluster.get(namespace, "deployment/cart"))["metadata"]
    assert "rollout restart" in podprof.cli("doctor", "-n", namespace, "cart").stdout
    report = json.loads(podprof.cli("audit", "-n", namespace, "-o", "json").stdout)
    assert [item["name"] for item in report["notInjected"]] == ["Deployment/cart"]

    kubectl("rollout", "restart", "deployment/cart", "statefulset/store")
    kubectl("delete", "cronjob/nightly", "--wait=false")
    assert is_injected(await_new_pod("cart"))
    cluster.wait(lambda: not is_in_scope(), "the namespace to leave the webhook's scope", namespace)
