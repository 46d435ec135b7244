"""Renders the helm commands of the back ends' pages, and looks for the causes and metrics in the sidecar's."""

import os
import re
import shlex
import subprocess

import pytest
import yaml

from support.google import ACCOUNT, PROJECT, PROVIDER
from support.tools import ROOT, tool

VARIABLES = {"$PROJECT": PROJECT, "$ACCOUNT": ACCOUNT, "$POOL": PROVIDER.partition("/providers")[0]}


def rendered_backends(page):
    text = (ROOT / "docs" / page).read_text().replace("\\\n", "")
    for line in re.findall("^helm upgrade --install (.*)", text, re.M):
        words = shlex.split(re.sub(r"\$\w+", lambda name: VARIABLES[name[0]], line))
        command = [
            tool("helm", "kubernetes"),
            "template",
            "--kube-version=1.34.0",
            "-s",
            "templates/config.yaml",
            *words,
        ]
        done = subprocess.run(command, cwd=ROOT, env={**os.environ, "KUBECONFIG": os.devnull}, capture_output=True)
        assert done.returncode == 0, done.stderr
        yield yaml.safe_load(yaml.safe_load(done.stdout)["data"]["settings.yaml"])["config"]["backend"]


def test_the_helm_commands_render_the_back_ends_that_they_describe():
    single, fleet = rendered_backends("gke.md")
    assert single["kind"] == "google" and not single.get("credentials")
    assert fleet["project"] == PROJECT and fleet["credentials"]["audience"].endswith("/providers/my-cluster")
    assert ACCOUNT in fleet["credentials"]["service_account_impersonation_url"]
    assert [backend["kind"] for backend in rendered_backends("backends.md")] == ["pyroscope"]


@pytest.mark.parametrize(
    ("section", "source", "pattern"),
    [("Causes", "health.c", r'\[CAUSE_(?!NONE)\w+\] = "(.+)"'), ("Metrics", "status/metrics.c", r'METRIC\("(\w+)"\)')],
)
def test_the_manual_lists_every_cause_and_metric_and_no_other(section, source, pattern):
    names = set(re.findall(pattern, (ROOT / "sidecar" / source).read_text()))
    text = (ROOT / "docs" / "sidecar.md").read_text().split(f"## {section}\n")[1].split("\n## ")[0]
    first_column = " ".join(re.findall(r"^\| (.*?) \|", text, re.M))
    assert names and names == set(re.findall("`([a-z_-]+)[`{]", first_column))
