"""The resource PolicyReport, with the members of wgpolicyk8s.io/v1alpha2 that podprof writes. The API server refuses a
server-side apply that has any other."""

import contextlib

DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
API = "/apis/wgpolicyk8s.io/v1alpha2"
TEXT = {"type": "string"}


def _object(**members):
    return {"type": "object", "properties": members}


def _definition():
    reference = _object(**dict.fromkeys(("apiVersion", "kind", "namespace", "name", "uid"), TEXT))
    outcomes = ["pass", "fail", "warn", "error", "skip"]
    result = _object(
        **dict.fromkeys(("policy", "rule", "message", "source"), TEXT),
        result={**TEXT, "enum": outcomes},
        properties={"type": "object", "additionalProperties": TEXT},
        resources={"type": "array", "items": reference},
    )
    schema = _object(
        results={"type": "array", "items": {**result, "required": ["policy"]}},
        summary=_object(**dict.fromkeys(outcomes, {"type": "integer"})),
    )
    version = {"name": "v1alpha2", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    names = {"kind": "PolicyReport", "plural": "policyreports"}
    spec = {"group": "wgpolicyk8s.io", "scope": "Namespaced", "names": names, "versions": [version]}
    return {"metadata": {"name": "policyreports.wgpolicyk8s.io"}, "spec": spec}


@contextlib.contextmanager
def policy_reports(cluster):
    assert cluster.api("POST", DEFINITIONS, _definition())[0] == 201
    try:
        yield
    finally:
        cluster.kubectl("delete", "crd", "policyreports.wgpolicyk8s.io")


def report_of(cluster, namespace):
    """podprof's, or None."""
    status, report = cluster.api("GET", f"{API}/namespaces/{namespace}/policyreports/podprof")
    return report if status == 200 else None


def await_results(cluster, namespace, expected):
    """Waits until the report has just these, each as "KIND/NAME RULE RESULT". Returns the report."""

    def results():
        listed = (report_of(cluster, namespace) or {}).get("results", [])
        return sorted("{kind}/{name} {rule} {result}".format(**each["resources"][0], **each) for each in listed)

    try:
        cluster.wait(lambda: results() == sorted(expected), f"the results {expected}", "podprof", timeout=90)
    except AssertionError as error:
        raise AssertionError(f"{results()}\n{error}") from None
    return report_of(cluster, namespace)


def events_of(cluster, namespace):
    path = f"/api/v1/namespaces/{namespace}/events?fieldSelector=source%3Dpodprof-webhook"
    return cluster.api("GET", path)[1]["items"]
