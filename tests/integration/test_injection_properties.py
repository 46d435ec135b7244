"""What holds for every pod, tried on seeded random ones. tests/cluster gives the same pods to a real API server."""

import json
import re

import yaml

from support.admission import IMAGE, Webhook, as_list, config_of, offline, status_of
from support.generated_pods import generate

SEEDS = range(600)


def survives(before, after, key=None):
    """Whether all of `before` is in `after`, in order. Only LD_PRELOAD and LabKit's variable may have changed."""
    if isinstance(before, dict):
        if before.get("name") in ("LD_PRELOAD", "GITLAB_CONTINUOUS_PROFILING") and "valueFrom" not in before:
            return after["name"] == before["name"] and (
                before["name"] != "LD_PRELOAD" or before.get("value", "") in after.get("value", "")
            )
        return isinstance(after, dict) and all(
            name in after and survives(before[name], after[name], name) for name in before
        )
    if isinstance(before, list):
        rest = iter(after)
        in_order = all(any(survives(item, other) for other in rest) for item in before)
        return in_order and (key != "containers" or len(before) == len(after))
    return before == after


def test_injection_only_adds_and_is_idempotent(tmp_path):
    injected = 0
    with Webhook(tmp_path) as webhook:
        for seed in SEEDS:
            before = generate(seed)
            answer = webhook.mutate(before, dryRun=True)
            after = answer.result
            assert survives(before, after) and "admitted unchanged" not in answer.said, seed
            assert status_of(after)["injected"] or (after["spec"] == before["spec"] and answer.warnings), seed
            if "podprof" not in [each["name"] for each in after["spec"].get("initContainers", [])]:
                continue
            injected += 1
            for entry in config_of(after)["containers"]:
                assert re.fullmatch(r"[a-z0-9]([-a-z0-9_.]{0,253}[a-z0-9])?", entry["service"]), seed
                assert re.fullmatch(r"[-\w.+:/~@]{1,128}", entry["version"], re.ASCII), seed
    assert injected > len(SEEDS) / 2


def test_the_command_and_the_webhook_agree(tmp_path):
    pods = [generate(seed) for seed in SEEDS[:200]]
    flags = ["--image", IMAGE, "-n", "shop"]
    as_json = json.loads(offline("inject", *flags, "-o", "json", text=as_list(*pods)).stdout)["items"]
    as_yaml = offline("inject", *flags, text=as_list(*pods)).stdout
    assert yaml.load(as_yaml, yaml.CSafeLoader)["items"] == as_json
    assert offline("inject", *flags, text=as_yaml).stdout == as_yaml
    with Webhook(tmp_path) as webhook:
        assert [webhook.review("/mutate", made, dryRun=True).result for made in pods] == as_json
