"""What `podprof check` tells a CI system: each format, with the file and line of each value at fault."""

import json
import subprocess
import urllib.parse

import pytest
from junitparser import Failure, JUnitXml, Skipped

from support.admission import app, as_list, pod
from support.tools import BIN

POLICY = """\
mode: deny
service: "{workload}"
rules: [{namespaces: [trial], mode: audit}, {namespaces: [dev], mode: warn}]
"""
# Each comment names the rule and the level that its line must get.
MANIFESTS = """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cart
  annotations:
    podprof.dev/enabled: "true"
    podprof.dev/version.app: 1.5.0-$(POD_NAME)  # per-pod error
    podprof.dev/tipes: cpu  # annotation warning
spec:
  template:
    metadata:
      annotations:
        podprof.dev/service.worker: My Worker  # service error
    spec:
      containers:
      - name: app
        image: cart:1.4.2
      - name: worker
        args: [work]
        image: cart:9f86d08-dirty  # mutable error
      - name: own  # setup warning
        image: cart:1.4.2
        env:
        - name: GITLAB_CONTINUOUS_PROFILING
          value: stackdriver?service=git&service_version=latest  # mutable error
---
apiVersion: v1
items:
- apiVersion: v1
  kind: Pod
  metadata:
    namespace: dev
    name: report-x7k2p  # per-run warning
    annotations: {podprof.dev/enabled: "true"}
    labels:
      app.kubernetes.io/version: stable  # mutable warning
  spec:
    containers:
    - name: app
      envFrom: [{configMapRef: {name: m}}]  # env-from warning
      image: report  # mutable warning
- apiVersion: v1
  kind: Pod
  metadata: {name: tax, namespace: trial, annotations: {podprof.dev/enabled: "true"}}
  spec:
    containers:
    - {name: istio-proxy, image: proxy}
    - {name: app, image: "tax:latest"}  # mutable note
- {apiVersion: v1, kind: Pod, metadata: {name: other}, spec: {containers: [{name: app, image: other}]}}
kind: List
"""
MARKED = sorted(
    (number, *line.split("  # ")[1].split()) for number, line in enumerate(MANIFESTS.splitlines(), 1) if "  # " in line
)
FILE = "k8s/shop #1 & co.yaml"


@pytest.fixture
def run(tmp_path):
    def run(command, *flags, text=MANIFESTS, path="./k8s"):
        (tmp_path / "k8s").mkdir(exist_ok=True)
        (tmp_path / FILE).write_bytes(text if isinstance(text, bytes) else text.encode())
        (tmp_path / "policy.yaml").write_text(POLICY)
        words = [BIN / "podprof", command, "-f", path, "--policy", "policy.yaml", *flags]
        return subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, timeout=60)

    return run


def results_of(done):
    log = json.loads(done.stdout)
    (only,) = log["runs"]
    assert log["version"] == "2.1.0" and only["tool"]["driver"]["name"] == "podprof"
    described = {rule["id"] for rule in only["tool"]["driver"]["rules"] if rule["help"]["text"]}
    assert {result["ruleId"] for result in only["results"]} <= described
    return [{**result, **result["locations"][0]["physicalLocation"]} for result in only["results"]]


@pytest.mark.parametrize(
    "text", [MANIFESTS, MANIFESTS.replace("\n", "\r\n").encode("utf-16")], ids=["plain", "windows"]
)
def test_sarif_has_one_result_for_each_value_at_fault(run, text):
    done = run("check", "-o", "sarif", text=text)
    results = results_of(done)
    assert done.returncode == 1
    assert sorted((each["region"]["startLine"], each["ruleId"], each["level"]) for each in results) == MARKED
    assert {each["artifactLocation"]["uri"] for each in results} == {urllib.parse.quote(FILE)}
    assert results[0]["message"]["text"].startswith("Deployment default/cart, container app: podprof.dev/version")


def test_json_and_the_table_give_the_same_lines(run):
    rows = json.loads(run("check", "-o", "json").stdout)
    found = {(each["line"], each["rule"], each["level"]) for row in rows for each in row["findings"]}
    assert sorted(found) == MARKED and {row["file"] for row in rows} == {f"./{FILE}"}
    assert [row["line"] for row in rows if row["verdict"] == "denied"] == [7, 13, 25]
    done = run("check")
    assert all(f"{FILE}:{line}: " in done.stdout + done.stderr for line, *_ in MARKED)
    assert f"{FILE}:7: Deployment cart: denied" in run("inject").stderr


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_lines_are_right_in_a_json_list_too(run, end):
    text = json.dumps(json.loads(as_list(pod(), pod(app(image="cart:latest")))), indent=2).replace("\n", end)
    (result,) = results_of(run("check", "-o", "sarif", text=text))
    assert "cart:latest" in text.splitlines()[result["region"]["startLine"] - 1]


def test_junit_fails_what_is_denied_and_skips_what_is_not_profiled(run):
    done = run("check", "-o", "junit")
    (suite,) = JUnitXml.fromstring(done.stdout.encode())
    cases = {(case.classname, case.name): case for case in suite}
    assert {name: [type(result) for result in case.result] for name, case in cases.items()} == {
        ("default", "Deployment cart, container app"): [Failure],
        ("default", "Deployment cart, container worker"): [Failure],
        ("default", "Deployment cart, container own"): [Failure],
        ("dev", "Pod report-x7k2p, container app"): [],
        ("trial", "Pod tax, container istio-proxy"): [Skipped],
        ("trial", "Pod tax, container app"): [],
        ("default", "Pod other, container app"): [Skipped],
    }
    assert (done.returncode, suite.tests, suite.failures, suite.skipped) == (1, 7, 3, 2)
    said = "".join((case.system_out or "") + "".join(each.text or "" for each in case.result) for case in suite)
    assert all(f"{FILE}:{line}: " in said for line, *_ in MARKED)


def test_an_author_s_text_stays_text(run):
    made = pod(annotations={"version": '<a>&"]]>[b](c){0}\x01\uffff'})
    made["metadata"]["name"] = 'x"<\x02\ufffe'
    ((case,),) = JUnitXml.fromstring(run("check", "-o", "junit", text=json.dumps(made)).stdout.encode())
    assert case.name == 'Pod x"< ?, container app' and '<a>&"]]>[b](c){0}' in case.result[0].message
    assert r"\[b\](c){{0}}" in results_of(run("check", "-o", "sarif", text=json.dumps(made)))[0]["message"]["text"]


def test_nothing_to_report_is_a_valid_report(run):
    assert results_of(run("check", "-o", "sarif", text=json.dumps(pod()))) == []
    (suite,) = JUnitXml.fromstring(run("check", "-o", "junit", text="").stdout.encode())
    assert suite.tests == 0


@pytest.mark.parametrize("command", ["check", "inject"])
@pytest.mark.parametrize(
    ("marker", "advice"),
    [
        ("kustomization.yaml", "kubectl kustomize k8s/base"),
        ("Kustomization", "kubectl kustomize k8s/base"),
        ("Chart.yaml", "helm template k8s/base"),
    ],
)
def test_what_has_to_be_rendered_is_refused_with_the_command(run, tmp_path, command, marker, advice):
    (tmp_path / "k8s/base").mkdir(parents=True)
    (tmp_path / "k8s/base" / marker).write_text("{}")
    (tmp_path / "k8s/base/A.yaml").write_text("image: {{ .Values.image }}")
    for path in ("k8s", "k8s/base/", f"k8s/base/{marker}"):
        done = run(command, path=path)
        assert (done.returncode, done.stdout) == (2, "") and f"`{advice}`" in done.stderr
