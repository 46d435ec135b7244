"""Verdicts on the cluster: the Event, and the examples of a release gate. Argo Rollouts itself does not run here; its
AnalysisTemplate's Job does, with the arguments filled in as Argo would."""

import json
import os
import re

import pytest
import yaml

from support.cluster import name_of
from support.collector import deployment as profiled
from support.collector import encode
from support.release import NAMESPACE
from support.releases import add_release, changed
from support.tools import BIN, ROOT
from support.workloads import container, deployment

GATE = ROOT / "manifests" / "examples" / "release-gate"


class Uploader:
    """Sends made-up profiles as those of one real pod."""

    def __init__(self, cluster, podprof, namespace, pod):
        self.podprof, self.pod = podprof, pod
        self.token = cluster.kubectl("create", "token", "default", "-n", namespace, "--audience=podprof").strip()

    def add(self, profile, version, pod):
        body = {"deployment": profiled(version=version), "profileType": "CPU", "profileBytes": encode(profile)}
        body["labels"] = {"pod": self.pod if pod.endswith("-0") else pod}
        path = "/v2/projects/podprof/profiles:createOffline"
        assert self.podprof.request(path, "POST", json.dumps(body), self.token)[0] == 200


@pytest.fixture
def releases(cluster, podprof, namespace, busybox):
    """1.1 has regressed, and 1.2 is like it."""
    cluster.apply(namespace, deployment("till", container("app", busybox, "busybox", "sleep", "600")))
    uploader = Uploader(cluster, podprof, namespace, name_of(cluster.rolled_out(namespace, "till")[0]))
    for start, (version, factor) in enumerate({"1.0": 1, "1.1": 3, "1.2": 3}.items()):
        add_release(uploader, version, changed(step8=factor), start=30 * start, minutes=30, pods=3)


def test_a_regression_becomes_an_event_on_the_workload_and_fails_the_examples_of_a_gate(
    cluster, podprof, namespace, releases
):
    def described():
        return re.findall(r"Warning +ReleaseRegressed .*", cluster.kubectl("describe", "-n", namespace, "deploy/till"))

    [event] = cluster.wait(described, "the Event", namespace)
    assert "shop 1.1 has regressed in cpu against 1.0. step8 grew by" in event
    metrics = podprof.request("/metrics")[1].decode()
    assert "podprof_collector_release_verdicts{" in metrics and namespace not in metrics

    [step] = re.findall(r"^ +run: (podprof verdict .*)", (ROOT / "docs" / "verdicts.md").read_text(), re.MULTILINE)
    for version, status in (("1.1", 1), ("1.2", 0)):
        variables = [f"VERSION={version}", f"PATH={BIN}{os.pathsep}$PATH"]
        script = f"export {' '.join(variables)}; {step.replace('-n shop', f'-n {namespace}')}"
        assert cluster.run("bash", "-c", script, check=False).returncode == status

    def outcome_of_job(version):
        text = (
            (GATE / "analysis-template.yaml").read_text().replace("registry.example.com/podprof:0.1.0", podprof.image())
        )
        defaults = {each["name"]: each.get("value") for each in yaml.safe_load(text)["spec"]["args"]}
        for name, value in (defaults | {"service": "shop", "version": version}).items():
            text = text.replace(f"{{{{args.{name}}}}}", value)
        job, name = yaml.safe_load(text)["spec"]["metrics"][0]["provider"]["job"], f"gate-{version}"
        cluster.apply(namespace, {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, **job})

        def ended():
            status = cluster.get(namespace, "job", name)["status"]
            return [key for key in ("succeeded", "failed") if status.get(key)]

        return cluster.wait(ended, "the Job", namespace), cluster.kubectl("logs", "-n", namespace, f"job/{name}")

    cluster.kubectl("create", "-f", "-", stdin=re.sub(r"\bshop\b", namespace, (GATE / "account.yaml").read_text()))
    try:
        outcome, log = outcome_of_job("1.1")
        assert outcome == ["failed"] and "step8 grew by" in log
        outcome, log = outcome_of_job("1.2")
        assert outcome == ["succeeded"] and "unchanged: shop 1.2 against 1.1" in log
    finally:
        cluster.kubectl("delete", "rolebinding", f"podprof-gate-{namespace}", "-n", NAMESPACE)
