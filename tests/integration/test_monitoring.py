"""The chart's alerts and dashboard, judged by the real promtool and against what the real programs export."""

import json
import re
import socket
import subprocess
import urllib.request

import pytest

from support.admission import Webhook
from support.collector import Collector
from support.monitoring import alerts_of, dashboard_queries, rendered, rules_of
from support.sidecar import Sidecar
from support.stand_in import make_certificate
from support.tools import ROOT, tool

OPERATORS = 'namespace="podprof",service="podprof-webhook"'
OVER = 'podprof_findings_total{finding="over-budget",%s}'
VERDICT = 'podprof_collector_release_verdict{%s,exported_namespace="shop",exported_service="cart",type="cpu",%s}'
# For each alert: series, a value a minute, on which it fires within the hour with these labels, and some on which it
# stays quiet.
CASES = {
    "PodprofWebhookDown": (
        {'podprof_injection_enabled{endpoint="standby"}': "1x60"},
        {},
        {'podprof_injection_enabled{endpoint="https"}': "0x60"},
    ),
    "PodprofPodsMissInjection": (
        {'podprof_reviews_total{outcome="missed"}': "0x55 1x5"},
        {"outcome": "missed"},
        {'podprof_reviews_total{outcome="missed"}': "0 1x59", 'podprof_reviews_total{outcome="denied"}': "0+1x60"},
    ),
    "PodprofConfigurationStale": (
        {'podprof_configuration_stale{file="policy"}': "1x60"},
        {"file": "policy"},
        {'podprof_configuration_stale{file="policy"}': "0x57 1x3"},
    ),
    "PodprofCannotFollowCluster": (
        {'podprof_watch_current{resource="pods",pod="a"}': "0x60", 'podprof_watch_current{resource="pods"}': "1x60"},
        {"resource": "pods"},
        {'podprof_watch_current{resource="pods"}': "1x55 0x5", "podprof_catch_up_current": "1x60"},
    ),
    "PodprofFindingsNotReported": (
        {'podprof_report_writes_total{kind="Event",outcome="failed"}': "0+1x60", "podprof_reports_current": "1x60"},
        {},
        {'podprof_report_writes_total{kind="Event",outcome="failed"}': "0x40 1x20", "podprof_reports_current": "1x60"},
    ),
    "PodprofVersionBudgetSpent": (
        {OVER % f'{OPERATORS},exported_namespace="shop"': "_x55 1x5", OVER % OPERATORS: "0x60"},
        {"namespace": "shop"},
        {OVER % 'namespace="shop"': "_x5 4x55", OVER % OPERATORS: "_x55 0x5"},
    ),
    "PodprofCertificateExpiring": (
        {'podprof_collector_certificate_expiry_timestamp_seconds{job="c"}': f"{6 * 86400}x60"},
        {"job": "c"},
        {'podprof_certificate_expiry_timestamp_seconds{job="w"}': f"{8 * 86400}x60"},
    ),
    "PodprofCollectorDown": ({"podprof_collector_store_bytes": "1x30"}, {}, {"podprof_collector_store_bytes": "0x60"}),
    "PodprofStoreFailing": (
        {'podprof_collector_store_failing{cause="disk-full"}': "1x60"},
        {"cause": "disk-full"},
        {'podprof_collector_store_failing{cause="disk-full"}': "1x30 0x30"},
    ),
    "PodprofRetentionCutShort": (
        {'podprof_collector_evicted_sums_total{span="day"}': "0x30 1x30"},
        {},
        {'podprof_collector_evicted_sums_total{span="hour"}': "0+1x60"},
    ),
    "PodprofReleaseRegressed": (
        {VERDICT % (OPERATORS, 'version="2",verdict="regressed"'): "1x60"},
        {"namespace": "shop", "service": "cart", "type": "cpu", "version": "2"},
        {VERDICT % (OPERATORS, 'version="2",verdict="improved"'): "1x60"},
    ),
    "PodprofSidecarsCannotDeliver": (
        {f'podprof_sidecar_problem{{namespace="shop",cause="no-route",pod="{pod}"}}': "1x60" for pod in "ab"},
        {"namespace": "shop", "cause": "no-route"},
        {'podprof_sidecar_problem{namespace="shop",cause="no-route"}': "0x55 1x5"},
    ),
    "PodprofFuseBlown": (
        {'podprof_sidecar_fuse_blown{namespace="shop",app_container="app"}': "0x59 1"},
        {"namespace": "shop", "app_container": "app"},
        {'podprof_sidecar_fuse_blown{namespace="shop",app_container="app"}': "0x60"},
    ),
    "PodprofLeftPaused": (
        {'podprof_sidecar_paused{namespace="shop"}': "1x1500"},
        {"namespace": "shop"},
        {'podprof_sidecar_paused{namespace="shop"}': "0x100 1x1400"},
    ),
}


@pytest.fixture(scope="module")
def chart():
    return rendered()


def promtool(folder, *arguments, stdin=""):
    done = subprocess.run([tool("promtool"), *arguments], cwd=folder, input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_each_alert_fires_on_its_condition_and_not_on_a_near_miss(chart, tmp_path):
    alerts = alerts_of(chart)
    assert sorted(alerts) == sorted(CASES)

    def case(name, series, labels):
        expected = {"alertname": name, "alertstate": "firing", **alerts[name]["labels"], **(labels or {})}
        sample = {"labels": "ALERTS{" + ",".join(f'{k}="{v}"' for k, v in expected.items()) + "}", "value": 1}
        check = {
            "expr": f'ALERTS{{alertname="{name}",alertstate="firing"}}',
            "eval_time": "25h" if name == "PodprofLeftPaused" else "1h",
            "exp_samples": [] if labels is None else [sample],
        }
        inputs = [{"series": key, "values": values} for key, values in series.items()]
        return {"name": name, "interval": "1m", "input_series": inputs, "promql_expr_test": [check]}

    tests = [case(name, loud, labels) for name, (loud, labels, _) in CASES.items()]
    tests += [case(name, quiet, None) for name, (_, _, quiet) in CASES.items()]
    (tmp_path / "rules.json").write_text(json.dumps(rules_of(chart)))
    (tmp_path / "tests.json").write_text(json.dumps({"rule_files": ["rules.json"], "tests": tests}))
    promtool(tmp_path, "check", "rules", "--lint-fatal", "rules.json")
    promtool(tmp_path, "test", "rules", "tests.json")


def test_each_alert_links_to_a_place_in_the_manual():
    for rule in alerts_of(
        rendered({"prometheusRule": {"enabled": True, "manualUrl": "https://x.example/m/"}})
    ).values():
        page, anchor = re.fullmatch(
            r"https://x.example/m/([\w-]+\.md)#?(.*)", rule["annotations"]["runbook_url"]
        ).groups()
        headings = re.findall(r"^#+ (.+)", (ROOT / "docs" / page).read_text(), re.MULTILINE)
        assert not anchor or anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_the_alert_on_releases_gets_its_metric(chart):
    [collector] = chart["Deployment", "podprof-collector"]["spec"]["template"]["spec"]["containers"]
    assert "--name-releases" in collector["args"]


def test_the_values_choose_and_label_the_alerts():
    rule = {"enabled": True, "without": ["PodprofLeftPaused"], "alertLabels": {"team": "platform"}}
    alerts = alerts_of(rendered({"prometheusRule": rule, "backend": "google", "certificates": {"days": 3}}))
    assert not {"PodprofLeftPaused", "PodprofCollectorDown"} & set(alerts)
    assert alerts["PodprofFuseBlown"]["labels"] == {"severity": "warning", "team": "platform"}
    assert alerts["PodprofCertificateExpiring"]["expr"].endswith("< 43200")


def test_the_dashboards_queries_parse(chart, tmp_path):
    rules = [{"record": f"panel{index}", "expr": query} for index, query in enumerate(dashboard_queries(chart))]
    assert len(rules) > 10
    (tmp_path / "rules.json").write_text(json.dumps({"groups": [{"name": "dashboard", "rules": rules}]}))
    promtool(tmp_path, "check", "rules", "rules.json")


def test_every_metric_that_is_asked_for_is_one_that_a_program_exports(chart, tmp_path):
    certificate = make_certificate(tmp_path)
    (tmp_path / "ca.crt").write_text(certificate[0].read_text())
    with socket.socket() as unused, socket.socket() as free:
        unused.bind(("127.0.0.1", 0))  # as an API server that is down, so that what needs a cluster is on
        free.bind(("127.0.0.1", 0))
        closed, port = unused.getsockname()[1], free.getsockname()[1]
        free.close()
        cluster = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(closed)}
        cluster["PODPROF_SERVICE_ACCOUNT_DIR"] = str(tmp_path)
        with Collector(tmp_path, "--name-releases", certificate=certificate) as collector:
            scrapes = [collector.get("/metrics").body.decode()]
        with Webhook(tmp_path, "--report", "--catch-up", environment=cluster) as webhook:
            scrapes.append(webhook.request("/metrics")[1])
        with Sidecar({"kind": "collector", "endpoint": f"http://127.0.0.1:{closed}"}, apps=False, metricsPort=port):
            scrapes.append(urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics").read().decode())
    exported = set(re.findall(r"^(?:# TYPE )?(podprof_\w+)", "".join(scrapes), re.MULTILINE))
    queries = dashboard_queries(chart) + [rule["expr"] for rule in alerts_of(chart).values()]
    assert set(re.findall(r"podprof_\w+", " ".join(queries))) - exported == set()
