"""The chart's alerts and dashboard, and a real Prometheus for them."""

import json
import subprocess

import yaml

from support.release import CHART
from support.tools import tool

EVERYTHING = {
    "sidecar": {"metricsPort": 9464},
    **{name: {"enabled": True} for name in ("serviceMonitor", "podMonitor", "prometheusRule", "dashboard")},
}


def rendered(values=None):
    """The chart's objects by kind and name, with all of its monitoring on."""
    command = [tool("helm", "kubernetes"), "template", "podprof", CHART, "-n", "podprof", "-f", "-"]
    text = subprocess.check_output(command, input=json.dumps({**EVERYTHING, **(values or {})}), text=True)
    return {(thing["kind"], thing["metadata"]["name"]): thing for thing in yaml.safe_load_all(text) if thing}


def rules_of(objects):
    return objects["PrometheusRule", "podprof-alerts"]["spec"]


def alerts_of(objects):
    return {rule["alert"]: rule for group in rules_of(objects)["groups"] for rule in group["rules"]}


def dashboard_queries(objects):
    """Each panel's queries, with the variables filled in as Grafana would."""
    panels = json.loads(objects["ConfigMap", "podprof-dashboard"]["data"]["podprof.json"])["panels"]
    queries = [target["expr"] for panel in panels for target in panel.get("targets", [])]
    return [query.replace("$__rate_interval", "1m").replace("$namespace", ".*") for query in queries]
