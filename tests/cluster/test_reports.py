"""Findings reach their owners as Events and PolicyReports, which stay true."""

import json

from support.cluster import name_of
from support.policy_reports import await_results, events_of, policy_reports, report_of
from support.release import NAMESPACE
from support.workloads import ENABLED, container, deployment, pod

LATEST, NOWHERE = container("app", "cart:latest", "true"), {"schedulerName": "none"}


def test_reports_follow_the_workloads_whichever_pods_write_them(cluster, podprof, namespace):
    def kubectl(*arguments, **options):
        return cluster.kubectl("-n", namespace, *arguments, **options)

    def metrics_of_standbys():
        pods = [each for each in podprof.pods("webhook") if name_of(each).startswith("podprof-standby")]
        tls = podprof.tls("podprof-webhook")
        return [cluster.request(each["status"]["podIP"], 10250, "/metrics", **tls)[1].decode() for each in pods]

    with policy_reports(cluster):
        other = {"apiVersion": "wgpolicyk8s.io/v1alpha2", "kind": "PolicyReport", "metadata": {"name": "other"}}
        cluster.wait(lambda: cluster.apply(namespace, other, check=False).returncode == 0, "the resource", namespace)
        podprof.scale({"podprof-standby": 2})  # as in an upgrade
        try:
            trial = deployment("trial", LATEST, annotations=ENABLED)
            assert cluster.api("POST", f"/apis/apps/v1/namespaces/{namespace}/deployments?dryRun=All", trial)[0] == 201
            misspelt = {**ENABLED, "podprof.dev/tyeps": "cpu"}
            cluster.apply(
                namespace,
                deployment("cart", LATEST, replicas=2, annotations=ENABLED, **NOWHERE),
                deployment("slip", container("app", "slip:1.0", "true"), replicas=0, annotations=misspelt),
                deployment("unasked", LATEST, replicas=0),
                pod("bare", LATEST, annotations=ENABLED, **NOWHERE),
            )
            found = ["Deployment/cart mutable warn", "Deployment/slip annotation warn", "Pod/bare mutable warn"]
            report = await_results(cluster, namespace, found)
            assert report["summary"] == {"pass": 0, "fail": 0, "warn": 3, "error": 0, "skip": 0}
            [owner] = report["metadata"]["ownerReferences"]
            assert owner["uid"] == cluster.get(NAMESPACE, "clusterrole", owner["name"])["metadata"]["uid"]
            counted = f'podprof_open_findings{{namespace="{namespace}"}} 3'
            cluster.wait(lambda: [counted in text for text in metrics_of_standbys()] == [True] * 2, "both", NAMESPACE)
            cluster.wait(lambda: len(events_of(cluster, namespace)) >= 3, "the Events", NAMESPACE)
            described = " ".join(kubectl("describe", "deployment/cart").split())
            assert "Warning VersionPolicy" in described and 'app: image tag "latest" is mutable' in described

            cluster.kubectl("label", "namespace", namespace, "podprof.dev/enabled=true")
            await_results(cluster, namespace, [*found, "Deployment/unasked mutable warn"])
            kubectl("set", "image", "deployment/cart", "app=cart:1.4.2")
            kubectl("delete", "deployment/slip", "deployment/unasked")
            await_results(cluster, namespace, ["Pod/bare mutable warn"])
            for text in metrics_of_standbys():
                assert "podprof_reports_current 1" in text and 'kind="Event",outcome="failed"} 0' in text
            podprof.scale({"podprof-standby": 0})
            kubectl("delete", "pod/bare")
        finally:
            podprof.scale({"podprof-standby": 1})
            podprof.await_service()
        cluster.wait(lambda: not report_of(cluster, namespace), "a new pod to take the stale report away", NAMESPACE)
        told = sorted(event["involvedObject"]["name"] for event in events_of(cluster, namespace))
        assert told == ["bare", "cart", "slip", "unasked"]

        account = f"--as=system:serviceaccount:{NAMESPACE}:podprof-webhook"
        refused = cluster.run("kubectl", "-n", namespace, account, "delete", "policyreport/other", check=False)
        assert "Forbidden" in refused.stderr and json.loads(kubectl("get", "policyreport/other", "-o", "json"))
