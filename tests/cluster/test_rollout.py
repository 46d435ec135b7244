"""docs/rollout.md, from the first audit to an incident. `podprof audit` must agree with the truth at each step."""

import contextlib
import datetime
import json
import secrets

import pytest

from support.cluster import is_injected, name_of, restarts
from support.collector import PROFILES
from support.fleet import await_coverage
from support.monitoring import EVERYTHING, Prometheus, dashboard_queries, rendered
from support.policy_reports import await_results, events_of, policy_reports
from support.pprof import Profile
from support.release import NAMESPACE
from support.sign_in import cluster_sign_in, let_group_read
from support.workloads import ENABLED, container, deployment

REASON = "the vendor tags no builds"


def day(offset):
    return str(datetime.datetime.now(datetime.timezone.utc).date() + datetime.timedelta(days=offset))


class Rollout:
    """Two teams: `retail` opts in by its namespace's label, and `billing` by annotations."""

    def __init__(self, podprof, site, retail, billing, image):
        self.podprof, self.cluster, self.site, self.base = podprof, podprof.cluster, site, podprof.values
        self.retail, self.billing, self.image = retail, billing, image

    def set_policy(self, **policy):
        self.podprof.install(*self.base, {"policy": policy, "sidecar": EVERYTHING["sidecar"]})

    def app(self, name, tag, **options):
        image = self.cluster.tag(self.image, f"{name}:{tag}")
        return deployment(name, container("app", image, "shop"), **options)

    def try_out(self, namespace):
        """What an author hears who adds a workload with a mutable tag: whether it is admitted, and the words."""
        trial = json.dumps(deployment("trial", container("app", "trial:latest", "shop"), annotations=ENABLED))
        create = ["kubectl", "create", "-n", namespace, "--dry-run=server", "-f", "-"]
        done = self.cluster.run(*create, stdin=trial, check=False)
        return done.returncode == 0, done.stderr

    def truth(self, namespace):
        """From the API server, each sidecar's own status, and the collector's profiles."""
        pods = self.cluster.pods(namespace)
        injected = list(filter(is_injected, pods))
        counts = {"pods": len(pods), "optedIn": len(injected), "injected": len(injected)}
        for pod in injected:
            status = self.podprof.status(pod)
            [own] = status["containers"]
            self.podprof.await_profile(namespace, own["service"], version=own["version"])
            state = "notDelivering" if status["paused"] else "delivering"
            counts[state] = counts.get(state, 0) + 1
        return counts

    def audit(self, findings):
        """Waits for an audit whose coverage is the truth, and checks whose findings it lists."""
        audit = await_coverage(self.podprof, {name: self.truth(name) for name in (self.retail, self.billing)})
        assert [name for each in (self.retail, self.billing) for name in audit.said("findings", each)] == findings
        return audit

    def await_event(self, namespace, name, kind, words):
        def posted():
            events = events_of(self.cluster, namespace)
            return any(
                (e["involvedObject"]["name"], e["type"]) == (name, kind) and words in e["message"] for e in events
            )

        self.cluster.wait(posted, f"a {kind} Event on {name} with {words!r}", NAMESPACE)


@pytest.fixture
def rollout(cluster, podprof, shop, tmp_path):
    with contextlib.ExitStack() as stack:
        stack.enter_context(policy_reports(cluster))
        site = stack.enter_context(cluster_sign_in(podprof, tmp_path))  # which also restores the chart's values
        retail = cluster.create_namespace(f"retail-{secrets.token_hex(2)}", {"podprof.dev/enabled": "true"})
        billing = cluster.create_namespace(f"billing-{secrets.token_hex(2)}")
        for name in (retail, billing):
            stack.callback(cluster.delete_namespace, name)
        yield Rollout(podprof, site, retail, billing, shop)


def audit_mode_bothers_nobody(it):
    it.set_policy(mode="audit")
    plain = it.app("archive", "1.0.0", schedulerName="none")
    said = it.cluster.apply(it.retail, it.app("cart", "1.0.0"), it.app("search", "latest")).stderr
    said += it.cluster.apply(it.billing, it.app("ledger", "latest", annotations=ENABLED), plain).stderr
    assert "podprof" not in said and it.try_out(it.retail) == (True, "")
    for namespace, name in ((it.retail, "cart"), (it.retail, "search"), (it.billing, "ledger")):
        it.cluster.rolled_out(namespace, name)
    audit = it.audit(["Deployment/search", "Deployment/ledger"])
    assert audit.coverage(it.billing) == {"pods": 2, "optedIn": 1, "injected": 1, "delivering": 1}
    await_results(it.cluster, it.retail, ["Deployment/search mutable warn"])
    it.await_event(it.retail, "search", "Normal", "is mutable")


def warn_mode_tells_authors_and_one_team_mends(it):
    it.set_policy(mode="warn")
    admitted, said = it.try_out(it.retail)
    assert admitted and "is mutable" in said
    it.await_event(it.retail, "search", "Warning", "is mutable")
    it.cluster.apply(it.retail, it.app("search", "2.0.0"))
    it.cluster.rolled_out(it.retail, "search")
    await_results(it.cluster, it.retail, [])
    it.audit(["Deployment/ledger"])


def deny_mode_spares_an_exception_that_is_about_to_end(it):
    it.set_policy(mode="deny", rules=[{"namespaces": [it.billing], "mode": "audit", "until": day(3), "reason": REASON}])
    admitted, said = it.try_out(it.retail)
    assert not admitted and "is mutable" in said
    admitted, said = it.try_out(it.billing)
    assert admitted and REASON in said and "ends on" in said
    [ending] = it.audit(["Deployment/ledger"])["endingExceptions"]
    assert (ending["reason"], ending["affected"]) == (REASON, [f"{it.billing}/Deployment/ledger"])
    await_results(it.cluster, it.billing, ["Deployment/ledger mutable warn", "Deployment/ledger exception-ends warn"])
    it.await_event(it.billing, "ledger", "Warning", REASON)


def its_end_stops_nothing_that_runs(it):
    ended = {"namespaces": [it.billing], "mode": "audit", "until": day(-1), "reason": REASON}
    tight = {"namespaces": [it.retail], "mode": "warn", "maxVersionsPerDay": 1, "maxServicesPerDay": 2}
    it.set_policy(mode="deny", rules=[ended, tight])
    admitted, said = it.try_out(it.billing)
    assert not admitted and f"ended on {ended['until']}" in said
    [running] = it.cluster.pods(it.billing, "ledger")
    it.cluster.kubectl("scale", "-n", it.billing, "deployment/ledger", "--replicas=2")
    assert name_of(running) in map(name_of, it.cluster.rolled_out(it.billing, "ledger"))
    audit = it.audit(["Deployment/ledger"])
    spent = {item["name"] for item in audit["budgets"] if item["namespace"] == it.retail and "over" in item["message"]}
    assert spent == {"cart", "search", "(services)"}
    assert audit.coverage(it.billing)["delivering"] == 2 and audit["endingExceptions"] == []
    await_results(it.cluster, it.billing, ["Deployment/ledger mutable fail"])


def a_team_reads_only_its_own_profiles(it):
    let_group_read(it.cluster, it.retail, "retail-team")
    ana = it.site.sign_in("ana@example.test", groups=["retail-team"])
    services = {(each["namespace"], each["service"]) for each in ana.get("/api/services").json}
    assert services == {(it.retail, "cart"), (it.retail, "search")}
    assert ana.get(f"{PROFILES}?namespace={it.retail}&pageSize=1").json["profiles"]
    assert ana.get(f"{PROFILES}?namespace={it.billing}").status == 403


def a_spent_budget_raises_its_alert(it, prometheus, chart):
    def firing():
        return {(each["alertname"], each.get("namespace")) for each in prometheus.query('ALERTS{alertstate="firing"}')}

    def scraped():
        sidecars = prometheus.query(f'up{{namespace=~"{it.retail}|{it.billing}"}} == 1') or []
        return len(sidecars) == 4 and len(prometheus.query(f'up{{namespace="{NAMESPACE}"}} == 1')) == 4

    it.cluster.wait(scraped, "Prometheus to scrape the sidecars, the webhooks and the collector", NAMESPACE)
    alert = ("PodprofVersionBudgetSpent", it.retail)
    assert alert not in firing()
    it.cluster.apply(it.retail, it.app("cart", "1.1.0"))
    it.cluster.rolled_out(it.retail, "cart")
    it.cluster.wait(lambda: alert in firing(), "the alert", NAMESPACE)
    absent = 'ALERTS{alertname=~"PodprofWebhookDown|PodprofCollectorDown"}'
    it.cluster.wait(lambda: not prometheus.query(absent), "the alerts of the time before the scrapes to end", NAMESPACE)
    await_results(it.cluster, it.retail, ["Deployment/cart over-budget warn"])
    audit = it.audit(["Deployment/cart", "Deployment/ledger"])
    assert "version budget" in audit.said("findings", it.retail)["Deployment/cart"]
    empty = [query for query in dashboard_queries(chart) if not prometheus.query(query)]
    assert all(any(word in query for word in ("== 1", "> 0", "refused")) for query in empty), empty  # of troubles


def an_incident_is_captured_and_then_paused(it, folder):
    [pod] = it.cluster.pods(it.retail, "search")
    done = it.podprof.cli("capture", "-n", it.retail, name_of(pod), "--types=cpu", "--seconds=3", "--out", folder)
    assert done.returncode == 0, done.stderr
    assert Profile((folder / "cpu.pb.gz").read_bytes()).total("handle_order")
    it.podprof.cli("pause", "-n", it.retail, "deployment/search")
    it.cluster.wait(lambda: it.podprof.status(pod)["paused"], "the pause", it.retail)
    assert list(it.audit(["Deployment/cart", "Deployment/ledger"]).said("notDelivering", it.retail)) == [
        "Deployment/search"
    ]


def test_a_rollout_across_namespaces(cluster, rollout, tmp_path_factory):
    audit_mode_bothers_nobody(rollout)
    warn_mode_tells_authors_and_one_team_mends(rollout)
    deny_mode_spares_an_exception_that_is_about_to_end(rollout)
    chart = rendered()
    with Prometheus(cluster, chart, tmp_path_factory.mktemp("prometheus")) as prometheus:
        its_end_stops_nothing_that_runs(rollout)
        a_team_reads_only_its_own_profiles(rollout)
        a_spent_budget_raises_its_alert(rollout, prometheus, chart)
    an_incident_is_captured_and_then_paused(rollout, tmp_path_factory.mktemp("capture"))
    assert not any(restarts(pod) for name in (rollout.retail, rollout.billing) for pod in cluster.pods(name))
