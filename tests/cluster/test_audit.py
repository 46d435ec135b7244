"""`podprof audit` and `podprof doctor -A` on pods that fail in each way, beside pods that do not."""

import json
import re

from support.admission import named, sidecar_of
from support.fleet import Audit, await_coverage
from support.stand_in_node import RELEASED_LOG, StandInNode, log_text
from support.tools import BIN
from support.workloads import ENABLED, container, deployment, job, pod


def test_coverage_says_where_each_pod_stops_and_why(cluster, podprof, namespace, shop, busybox, tmp_path):
    app = container("app", shop, "shop")
    static = container("app", busybox, "sleep", "600")
    cluster.apply(
        namespace,
        deployment("fine", app, annotations=ENABLED),
        deployment("plain", app, schedulerName="none"),
        deployment("unscheduled", app, annotations=ENABLED, schedulerName="none"),
        deployment("static", static, annotations={**ENABLED, "podprof.dev/launcher": "off"}),
    )
    cluster.wait(lambda: len(cluster.pods(namespace)) == 4, "the pods", namespace)
    cluster.kubectl("create", "quota", "full", "--hard=pods=4", "-n", namespace)
    cluster.wait(lambda: cluster.get(namespace, "quota/full")["status"].get("used"), "the quota", namespace)
    store = {**deployment("store", app, annotations=ENABLED), "kind": "StatefulSet"}
    refused = deployment("late", app, replicas=3, annotations=ENABLED), store, job("once", app, annotations=ENABLED)
    cluster.apply(namespace, *refused, deployment("not-ours", app))

    counts = {"pods": 4, "optedIn": 3, "injected": 3, "notRunning": 1, "blocked": 5}
    audit = await_coverage(podprof, {namespace: {**counts, "delivering": 1, "notDelivering": 1}}, "-n", namespace)
    assert audit.done.returncode == 1
    blocked = audit.said("blocked", namespace)
    assert sorted(blocked) == ["Deployment/late", "Job/once", "StatefulSet/store"]
    assert all("exceeded quota: full" in reason for reason in blocked.values())
    assert "no agent has been seen" in audit.said("notDelivering", namespace)["Deployment/static"]
    assert list(audit.said("notRunning", namespace)) == ["Deployment/unscheduled"]
    table = podprof.cli("audit").stdout
    assert re.search(rf"^{namespace} +4 +3 +3 +1 +1 +1 +0 +5$", table, re.MULTILINE), table
    assert re.search(rf"^{namespace} +Deployment/late +3 pods: .*exceeded quota", table, re.MULTILINE), table

    doctor = podprof.cli("doctor", "-A", "-o", "json")
    report = json.loads(doctor.stdout)
    assert (doctor.returncode, report["verdict"]) == (1, "broken")
    links = [link for link in report["links"] if link.get("namespace") == namespace]
    assert {link["workload"]: link["link"] for link in links if link["state"] == "broken"} == {
        "Deployment/late": "injection",
        "StatefulSet/store": "injection",
        "Job/once": "injection",
        "Deployment/static": "agent",
        "Deployment/unscheduled": "pod",
    }
    assert [link["state"] for link in links if link["link"] == "uploads"] == ["ok"]

    # Someone who may list workloads and nothing else gets no guess.
    kinds = "pods,replicationcontrollers,deployments,statefulsets,daemonsets,replicasets,jobs,cronjobs"
    cluster.kubectl("create", "role", "lister", "-n", namespace, "--verb=list", f"--resource={kinds}")
    cluster.kubectl("create", "rolebinding", "lister", "-n", namespace, "--role=lister", "--user=dev")
    config = json.loads(cluster.kubectl("config", "view", "--flatten", "-o", "json"))
    config["users"][0]["user"]["as"] = "dev"
    (tmp_path / "dev").write_text(json.dumps(config))
    limited = Audit(podprof, "-n", namespace, "--kubeconfig", tmp_path / "dev")
    assert limited.coverage(namespace) == {**counts, "unknown": 2, "blocked": 3}
    assert "pods/log" in limited.said("deliveryUnknown", namespace)["Deployment/fine"]
    assert "refused pods of StatefulSets" in limited.done.stderr

    podprof.cli("pause", "-n", namespace, "deployment/fine")
    audit = await_coverage(podprof, {namespace: {**counts, "notDelivering": 2}}, "-n", namespace)
    assert "podprof resume" in audit.said("notDelivering", namespace)["Deployment/fine"]


def test_a_silent_sidecar_counts_as_delivering_only_with_proof(cluster, podprof, namespace, shop):
    def replica(name, version, settings=None):
        made = pod(name, container("app", f"shop:{version}", "shop"), annotations=ENABLED)
        if settings:  # past the webhook, which would point it at the cluster's back end
            made = cluster.api("POST", f"/api/v1/namespaces/{namespace}/pods?dryRun=All", made)[1]
            variable = named(sidecar_of(made)["env"], "PODPROF_CONFIG")
            variable["value"] = json.dumps({**json.loads(variable["value"]), **settings})
            made["metadata"] = {"name": name, "annotations": {"podprof.dev/enabled": "false"}}
        return made

    cluster.apply(namespace, pod("gone", container("app", shop, "shop"), annotations=ENABLED))
    podprof.await_profile(namespace, "shop")
    cluster.kubectl("delete", "pod/gone", "-n", namespace)
    old, waiting = log_text(*RELEASED_LOG), log_text({"standing": "waiting"})
    with StandInNode(cluster) as node:
        node.metrics = "# HELP\npodprof_sidecar_profiles_delivered_total 12\n"
        google = {"backend": {"kind": "google"}}
        node.run(namespace, replica("old-known-to-the-collector", "1.0.0"), old)
        node.run(namespace, replica("old-of-another-version", "2.0.0"), old)
        node.run(namespace, replica("old-with-metrics", "3.0.0", {**google, "metricsPort": node.port}), old)
        node.run(namespace, replica("old-with-none", "4.0.0", google), old)
        node.run(namespace, replica("old-cut-off", "1.0.0"), old + log_text({"cause": "no-route", "message": "Cut."}))
        node.run(namespace, replica("had-a-turn", "5.0.0", google), log_text({"standing": "delivering"}))
        node.run(namespace, replica("waits-beside-it", "5.0.0", google), waiting)
        node.run(namespace, replica("waits-alone", "6.0.0", google), waiting)
        node.run(namespace, replica("unreadable", "1.0.0"), None)
        audit, unasked = Audit(podprof, "-n", namespace), Audit(podprof, "-n", namespace, "--no-logs")
        unwritable = cluster.run("env", "TMPDIR=/proc/none", BIN / "podprof", "audit", "-n", namespace, check=False)
    assert re.search(rf"^{namespace} +9 +9 +9 +0 +0 +0 +9 +0$", unwritable.stdout, re.MULTILINE)
    assert "in TMPDIR" in unwritable.stdout
    counts = {"pods": 9, "optedIn": 9, "injected": 9}
    assert audit.coverage(namespace) == {**counts, "delivering": 4, "notDelivering": 1, "unknown": 4}, audit
    assert audit.said("notDelivering", namespace) == {"Pod/old-cut-off": "Cut.\n"}
    unknown = audit.said("deliveryUnknown", namespace)
    assert "too old" in unknown["Pod/old-of-another-version"] and "too old" in unknown["Pod/old-with-none"]
    assert "a turn" in unknown["Pod/waits-alone"] and "cannot be read" in unknown["Pod/unreadable"]
    assert unasked.coverage(namespace) == {**counts, "unknown": 9}
