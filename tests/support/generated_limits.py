"""Seeded random LimitRanges and quotas, and pods that come close to their bounds."""

import random

from support import workloads

AMOUNTS = {
    "cpu": ["20m", "50m", "100m", "200m", "500m", "1"],
    "memory": ["24Mi", "48Mi", "100Mi", "200Mi", "500Mi", "1Gi"],
    "ephemeral-storage": ["10Mi", "50Mi", "100Mi", "200Mi", "500Mi", "1Gi"],
}
CHANCES = {"cpu": 0.6, "memory": 0.6, "ephemeral-storage": 0.15}
SCOPES = [
    {},
    {},
    {"scopes": ["NotTerminating"]},
    {"scopes": ["Terminating", "NotBestEffort"]},
    {"scopeSelector": {"matchExpressions": [{"scopeName": "PriorityClass", "operator": "DoesNotExist"}]}},
]


def namespaced(kind, name, **spec):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def limit_range(*items):
    return namespaced("LimitRange", "bounds", limits=[{"type": "Container", **item} for item in items])


def quota(hard, **scopes):
    return namespaced("ResourceQuota", "cap", hard=hard, **scopes)


def _rising(dice, keys, chance):
    """For some resources, amounts that rise from one of `keys` to the next."""
    found = {}
    for resource, amounts in AMOUNTS.items():
        if dice.random() < CHANCES[resource]:
            places = sorted(dice.choices(range(len(amounts)), k=len(keys)))
            for key, place in zip(keys, places):
                if dice.random() < chance:
                    found.setdefault(key, {})[resource] = amounts[place]
    return found


def generate_rules(seed):
    """The objects of one namespace. The API server may find one of them invalid."""
    dice = random.Random(seed)
    items = [
        _rising(dice, ["min", "defaultRequest", "default", "max"], 0.45),
        {"type": "Pod", **_rising(dice, ["min", None, None, "max"], 0.3)},
    ]
    for item in items:
        item.pop(None, None)
        if dice.random() < 0.2:
            item["maxLimitRequestRatio"] = {dice.choice(list(AMOUNTS)[:2]): dice.choice(["1", "2", "5"])}
    rules = [limit_range(*items)] if dice.random() < 0.8 else []
    if not rules or dice.random() < 0.35:
        names = ["cpu", "requests.cpu", "limits.cpu", "requests.memory", "limits.memory", "limits.ephemeral-storage"]
        hard = {name: dice.choice(AMOUNTS[name.split(".")[-1]][3:]) for name in dice.sample(names, 2)}
        rules.append(quota(hard, **dice.choice(SCOPES)))
    return rules


def generate_pod(seed):
    dice = random.Random(seed)
    zeros = dict.fromkeys(("requests", "limits"), {"cpu": "0", "memory": "0"})
    is_all_zeros = dice.random() < 0.08

    def container(name, **fields):
        size = zeros if is_all_zeros else _rising(dice, ["requests", "limits"], dice.choice([0, 0.6, 1, 1]))
        return workloads.container(name, "cart:1.4.2", "true", resources=size, **fields)

    spec, annotations = {}, {}
    if dice.random() < 0.4:
        order = dice.sample([container("setup"), container("shipper", restartPolicy="Always")], dice.randint(1, 2))
        spec["initContainers"] = order
        if dice.random() < 0.5:
            annotations["podprof.dev/containers"] = "app,shipper"
    if dice.random() < 0.35:
        size = _rising(dice, [None, None, "requests", "limits"], 0.7)
        spec["resources"] = {
            key: {name: amount for name, amount in size.get(key, {}).items() if name != "ephemeral-storage"}
            for key in ("requests", "limits")
        }
    if dice.random() < 0.2:
        spec["activeDeadlineSeconds"] = 600
    return workloads.pod(f"sized-{seed}", container("app"), annotations=annotations, **spec)
