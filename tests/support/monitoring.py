"""The chart's alerts and dashboard, and a real Prometheus for them."""

import base64
import contextlib
import json
import re
import subprocess
from urllib.parse import quote

import yaml

from support.release import CHART
from support.sidecar import MORTAL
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


def _keep(label, value):
    return {
        "action": "keep",
        "source_labels": [f"__meta_kubernetes_{re.sub('[^a-zA-Z0-9]', '_', label)}"],
        "regex": re.escape(value),
    }


def _copy(label, target):
    return {"source_labels": [f"__meta_kubernetes_{label}"], "target_label": target}


class Prometheus(contextlib.ExitStack):
    """On the cluster's network, with the chart's rules. It finds its targets by the chart's monitors, and labels them
    as the operator's configuration would; only the intervals are short."""

    PORT = 19090

    def __init__(self, cluster, objects, folder):
        super().__init__()
        self.cluster = cluster
        (folder / "kubeconfig").write_text(cluster.kubectl("config", "view", "--flatten"))
        (folder / "rules.json").write_text(json.dumps(rules_of(objects)))
        jobs = [job for (kind, _), thing in objects.items() for job in self._jobs(kind, thing, folder)]
        every = {"scrape_interval": "2s", "evaluation_interval": "2s"}
        config = {"global": every, "rule_files": ["rules.json"], "scrape_configs": jobs}
        (folder / "config.json").write_text(json.dumps(config))
        flags = [f"--config.file={folder}/config.json", f"--storage.tsdb.path={folder}/data", "--log.level=warn"]
        self.process = self.enter_context(
            cluster.popen(
                *MORTAL, tool("prometheus", "prometheus"), *flags, f"--web.listen-address=127.0.0.1:{self.PORT}"
            )
        )
        self.callback(self.process.terminate)

    def _jobs(self, kind, monitor, folder):
        if kind not in ("ServiceMonitor", "PodMonitor"):
            return
        is_pods, spec, own = kind == "PodMonitor", monitor["spec"], monitor["metadata"]
        discovery = {"role": "pod" if is_pods else "endpoints", "kubeconfig_file": f"{folder}/kubeconfig"}
        if not spec.get("namespaceSelector", {}).get("any"):
            discovery["namespaces"] = {"names": [own["namespace"]]}
        for endpoint in spec["podMetricsEndpoints" if is_pods else "endpoints"]:
            selected = spec["selector"]["matchLabels"].items()
            steps = [_keep(f"{'pod' if is_pods else 'service'}_label_{key}", value) for key, value in selected]
            steps += [_keep("pod_container_port_name" if is_pods else "endpoint_port_name", endpoint["port"])]
            steps += [_copy("namespace", "namespace"), _copy("pod_name", "pod")]
            steps += [{"target_label": "endpoint", "replacement": endpoint["port"]}]
            job = {"job_name": f"{own['name']}/{endpoint['port']}", "kubernetes_sd_configs": [discovery]}
            if not is_pods:
                steps += [_copy("service_name", "service"), _copy("service_name", "job")]
                tls = endpoint["tlsConfig"]
                secret = tls["ca"]["secret"]
                authority = self.cluster.get(own["namespace"], "secret", secret["name"])["data"][secret["key"]]
                (folder / secret["name"]).write_bytes(base64.b64decode(authority))
                job["scheme"] = endpoint["scheme"]
                job["tls_config"] = {"ca_file": f"{folder}/{secret['name']}", "server_name": tls["serverName"]}
            yield {**job, "relabel_configs": steps}

    def query(self, expression):
        """Each series as its labels, with its `value`. None until Prometheus is up."""
        assert self.process.poll() is None, "Prometheus has ended"
        with contextlib.suppress(ConnectionError):
            status, body = self.cluster.request("127.0.0.1", self.PORT, f"/api/v1/query?query={quote(expression)}")
            if status == 503:
                return None
            assert status == 200, body
            return [{**each["metric"], "value": float(each["value"][1])} for each in json.loads(body)["data"]["result"]]
