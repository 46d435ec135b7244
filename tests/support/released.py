"""What a release promises, as questions. tests/released/record.py notes its answers, and later programs must agree."""

import json
import subprocess
import tempfile
from pathlib import Path

import yaml

from support.admission import config_of, named, sidecar_of, status_of
from support.collector import PROFILES
from support.release import CHART
from support.tools import BIN, ROOT, tool

RELEASES = ROOT / "tests" / "released"
KEEP_FOR_EVER = ["--retention-days", 36500]


def ask_store(collector):
    services = collector.get("/api/services").json
    answers = {"services": services, "list": collector.get(PROFILES).json}
    for service in services:
        for kind in service["types"]:
            query = {"namespace": service["namespace"], "service": service["service"], "type": kind}
            tree = collector.get("/api/tree", **query).json
            answers[" ".join(query.values())] = {
                "choices": collector.get("/api/choices", **query).json,
                "history": collector.get("/api/history", function="main", **query).json,
                "tree": {key: tree[key] for key in ("matched", "profiles", "seconds", "first", "last", "unit")},
                "stacks": stacks_of(tree),
            }
    return answers


def stacks_of(tree):
    """The order of a tree's nodes is no part of the promise."""
    paths, stacks, nodes = [], [], tree["nodes"]
    for parent, function, amount in zip(nodes[0::3], nodes[1::3], nodes[2::3]):
        paths.append([] if parent < 0 else [*paths[parent], tree["functions"][function][0]])
        stacks += [f"{';'.join(paths[-1])} {amount}"] if amount else []
    return sorted(stacks)


def ask_policy(release, policy):
    command = [BIN / "podprof", "check", "-o", "json", "-f", release / "workloads.yaml", "--policy", policy]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout, done.stderr
    kept = ("namespace", "name", "container", "service", "version", "verdict")
    return {"exit": done.returncode, "rows": [{key: row[key] for key in kept} for row in json.loads(done.stdout)]}


def ask_values(release, values):
    """The chart's objects, and what the webhook's code then does to a workload."""
    command = [tool("helm", "kubernetes"), "template", "podprof", CHART, "-n", "profiling", "-f", values]
    rendered = yaml.safe_load_all(subprocess.check_output(command, text=True))
    objects = {f"{thing['kind']}/{thing['metadata']['name']}": thing for thing in rendered if thing}
    command = [BIN / "podprof", "inject", "-o", "json", "-f", release / "workloads.yaml"]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "ca.crt").write_text("-----BEGIN CERTIFICATE-----\n")
        for name, text in objects["ConfigMap/podprof-config"]["data"].items():
            Path(folder, name).write_text(text.replace("/etc/podprof/ca", folder))
            command += [f"--{name.removesuffix('.yaml')}", Path(folder, name)]
        workloads = json.loads(subprocess.run(command, capture_output=True).stdout)["items"]
    return {
        "objects": dict.fromkeys(objects, True),
        "arguments": {name: arguments_of(thing) for name, thing in objects.items() if thing["kind"] == "Deployment"},
        "workloads": {name: injection_of(workloads, name) for name in ("cart", "search")},
    }


def arguments_of(deployment):
    [container] = deployment["spec"]["template"]["spec"]["containers"]
    return dict.fromkeys(container.get("args", []), True)


def injection_of(workloads, name):
    workload = named([{"name": thing["metadata"]["name"], **thing} for thing in workloads], name)
    sidecar = sidecar_of(workload)
    return {
        "config": config_of(workload),
        "status": status_of(workload),
        "resources": sidecar["resources"],
        "variables": {variable["name"]: True for variable in sidecar["env"]},
    }
