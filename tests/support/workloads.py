"""Builds workloads that pass Pod Security `restricted`. Each labels its pods app=NAME."""

ENABLED = {"podprof.dev/enabled": "true"}


def container(name, image, *command, uid=1000, **fields):
    security = {
        "runAsUser": uid,
        "runAsNonRoot": True,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    basics = {"name": name, "image": image, "imagePullPolicy": "IfNotPresent", "command": list(command)}
    return {**basics, "securityContext": security, **fields}


def template(name, *containers, annotations=None, **spec):
    return {
        "metadata": {"labels": {"app": name}, "annotations": dict(annotations or {})},
        "spec": {"containers": list(containers), "terminationGracePeriodSeconds": 1, **spec},
    }


def pod(name, *containers, **options):
    body = template(name, *containers, **options)
    body["metadata"]["name"] = name
    return {"apiVersion": "v1", "kind": "Pod", **body}


def deployment(name, *containers, replicas=1, **options):
    """`annotations` go on the pod template, and other options into the pod's spec."""
    pods = {"selector": {"matchLabels": {"app": name}}, "template": template(name, *containers, **options)}
    spec = {"replicas": replicas, **pods}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}


def job(name, *containers, **options):
    options = {"restartPolicy": "Never", "terminationGracePeriodSeconds": 30, **options}
    spec = {"backoffLimit": 0, "template": template(name, *containers, **options)}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec}
