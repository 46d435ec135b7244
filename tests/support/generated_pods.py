"""Seeded random pods, each valid as it stands."""

import json
import random

from support.admission import app, pod

IMAGES = ["cart", "cart:latest", "r.example:5000/a/b:1.2.3", "b:9f86d08", "c:v1-pod-x", "d@sha256:" + "ab" * 32]
NAMES = ["app", "web", "worker", "istio-proxy", "envoy", "log-1", "x" * 63]
SIZES = [
    {},
    {"requests": {"cpu": "50m"}},
    {"limits": {"memory": "1Gi"}},
    {"limits": {"cpu": "1", "memory": "1G"}},
    {"requests": {"cpu": "0.5", "memory": "64Mi"}, "limits": {"cpu": "500m", "memory": "67108864"}},
    {"requests": {"cpu": "100m", "memory": "32Mi"}, "limits": {"cpu": "2", "memory": "64Mi"}},
]
VARIABLES = [
    {"name": "LD_PRELOAD", "value": "/lib/libjemalloc.so.2"},
    {"name": "LD_PRELOAD", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k", "optional": True}}},
    {"name": "LD_PRELOAD"},
    {"name": "GREETING", "value": 'héllo "$(WHO)" \\ \n\t😀'},
    {"name": "WHO", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
    {"name": "FLAG", "value": "on"},
    {"name": "GITLAB_CONTINUOUS_PROFILING", "value": "stackdriver?service_version=$(WHO)"},
]
ANNOTATIONS = {
    "service": ["shop", "Bad Name", "$(X)"],
    "version": ["1.10", "1.5.0-$(POD_NAME)", 'a"b\\1.0', "", "1.0+b/7"],
    "types": ["cpu", "heap,alloc", "nope"],
    "runtime": ["auto", "go", "go", "labkit", "rust"],
    "pprof-port": ["6060", "0"],
    "preload": ["env", "file"],
}
POD_ANNOTATIONS = {"sidecar-cpu": ["20m", "1.5", "lots"], "sidecar-memory": ["128Mi", "100M", "1"], "paused": ["yes"]}
RESTRICTED = {
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


def generate(seed):
    """A pod that passes Pod Security `restricted`."""
    dice = random.Random(seed)
    common_size = dice.choice([None, *SIZES])

    def some(options, chance=0.3):
        return {key: dice.choice(values) for key, values in options.items() if dice.random() < chance}

    def container(name, **fields):
        optional = {
            "env": [[], dice.sample(VARIABLES, dice.randint(1, 3))],
            "envFrom": [[{"configMapRef": {"name": "m"}}]],
            "command": [["/bin/app"], ["sh", "-c", "exec app"]],
            "volumeMounts": [[{"name": "data", "mountPath": path}] for path in ("/data", "/data", "/etc", "/podprof")],
        }
        security = {**RESTRICTED, "runAsUser": dice.choice([1, 1000250000, 2147483647])}
        size = dice.choice(SIZES) if common_size is None else common_size
        return app(name, dice.choice(IMAGES), resources=size, securityContext=security, **some(optional, 0.4), **fields)

    names = dice.sample(NAMES, dice.randint(1, 4))
    members = [container(name) for name in names]
    starters = [
        container(f"init-{index}", **some({"restartPolicy": ["Always"]}, 0.6)) for index in range(dice.randint(0, 2))
    ]
    annotations = {**some(ANNOTATIONS, 0.2), **some(POD_ANNOTATIONS)}
    annotations.update({f"{key}.{names[0][:40]}": value for key, value in some(ANNOTATIONS, 0.15).items()})
    if dice.random() < 0.25:
        annotations["containers"] = ",".join(dice.sample([*names, "init-0", "init-1"], 2))
    spec = some(
        {
            "restartPolicy": ["Never", "OnFailure"],
            "automountServiceAccountToken": [False],
            "shareProcessNamespace": [True],
            "imagePullSecrets": [[{"name": "own"}]],
            "terminationGracePeriodSeconds": [0, 9007199254740993],
        }
    )
    if starters:
        spec["initContainers"] = starters
    if dice.random() < 0.05:
        spec["nodeSelector"] = {"kubernetes.io/os": "windows"}
    if any("volumeMounts" in each for each in members + starters):
        spec["volumes"] = [{"name": "data", "emptyDir": {}}]
    made = pod(*members, annotations=annotations, labels=some({"app.kubernetes.io/version": ["2.0", "prod"]}), **spec)
    made["metadata"]["name"] = f"generated-{seed}"
    return json.loads(json.dumps(made))  # so that no two parts are one object
