"""The sidecar's size under LimitRanges. tests/cluster/test_admission_fit.py asks a real API server about many more."""

import json

import pytest

from support.admission import app, as_list, offline, pod, sidecar_of, status_of
from support.generated_limits import limit_range

LARGE = {"cpu": "1", "memory": "1Gi"}
USUAL = {"requests": {"cpu": "10m", "memory": "16Mi"}, "limits": {"cpu": "100m", "memory": "64Mi"}}
ZEROS = dict.fromkeys(("requests", "limits"), {"cpu": "0", "memory": "0"})
BUDGET = {"requests": LARGE, "limits": LARGE}
MODEST = {"requests": {"memory": "200Mi"}}
SHIPPED = [app("shipper", restartPolicy="Always"), app("migrate", resources={"limits": {"memory": "1Gi"}})]

CASES = {
    "defaults under a pod's budget": (
        pod(resources=BUDGET),
        {"default": LARGE},
        {**USUAL, "requests": ZEROS["limits"]},
    ),
    "a minimum under a full budget": (pod(app(resources=BUDGET), resources=BUDGET), {"min": {"cpu": "5m"}}, "to spare"),
    "a budget below the sidecar's least": (
        pod(resources=dict.fromkeys(BUDGET, {"memory": "24Mi"})),
        {"default": {"memory": "20Mi"}},
        "spec.resources allow less",
    ),
    "a maximum below the sidecar's least": (pod(), {"max": {"memory": "24Mi"}}, "raise its maximum"),
    "defaults that a manifest lacks yet": (pod(), {"default": LARGE, "defaultRequest": {"cpu": "1m"}}, USUAL),
    "BestEffort by zeros": (pod(app(resources=ZEROS)), {"default": LARGE}, ZEROS),
    "a pod's minimum, with no limit": (
        pod(app(resources=MODEST)),
        {"type": "Pod", "min": {"memory": "100Mi"}},
        {**USUAL, "limits": {"memory": "100Mi"}},
    ),
    "an init container after the sidecar": (
        pod(initContainers=SHIPPED, annotations={"containers": "shipper"}),
        {"type": "Pod", "max": {"memory": "1Gi"}},
        "maximum for memory",
    ),
    "default storage": (
        pod(),
        {"max": {"ephemeral-storage": "1Gi"}},
        {"requests": {"ephemeral-storage": "0"}, "limits": {"ephemeral-storage": "1024Mi"}},
    ),
    "a flood of resources": (pod(), {"max": {f"example.com/r{index}": "1" for index in range(31)}}, "limit of 32"),
    "a ratio with no default": (pod(), {"maxLimitRequestRatio": {"ephemeral-storage": "2"}}, "for ephemeral-storage"),
}


@pytest.mark.parametrize(("made", "bounds", "wanted"), CASES.values(), ids=CASES)
def test_the_sidecar_fits_or_the_pod_is_left_alone(made, bounds, wanted):
    done = offline("inject", "-o", "json", text=as_list(made, limit_range(bounds)))
    result = json.loads(done.stdout)["items"][0]
    if isinstance(wanted, str):
        assert wanted in done.stderr and result["spec"] == made["spec"]
    else:
        assert sidecar_of(result)["resources"] == wanted


def injected(made, *rules):
    return json.loads(offline("inject", "-o", "json", text=as_list(made, *rules)).stdout)["items"][0]


def test_a_sidecar_that_was_sized_for_another_namespace_is_sized_anew():
    moved = injected(injected(pod(app(resources=MODEST))), limit_range({"min": {"memory": "40Mi"}}))
    assert sidecar_of(moved)["resources"]["requests"]["memory"] == "40Mi"


def test_the_sidecar_makes_way_for_a_container_that_a_later_webhook_adds():
    bounds, half = limit_range({"type": "Pod", "max": {"memory": "1Gi"}}), {"limits": {"memory": "512Mi"}}
    made = injected(pod(app(resources=half, command=["/server"]), annotations={"runtime": "go"}), bounds)
    assert sidecar_of(made)
    made["spec"]["containers"].append(app("istio-proxy", resources=half))
    after = injected(made, bounds)
    assert after["spec"]["initContainers"] == [] and after["spec"]["containers"][0]["command"] == ["/server"]
    assert "maximum for memory" in status_of(after)["skipped"] and injected(after, bounds)["spec"] == after["spec"]
