"""The chart and the plain manifests, rendered with no cluster."""

import json
import re
import shutil
import subprocess

import pytest
import yaml

from support.release import CHART
from support.tools import BIN, ROOT, tool

MANIFESTS = ROOT / "manifests"
DIGEST = "sha256:" + "ab" * 32
FEDERATED = {"type": "external_account", "audience": "//iam.example/pool", "credential_source": {"file": "/t"}}


def template(values, chart=CHART):
    command = [tool("helm", "kubernetes"), "template", "podprof", chart, "-n", "profiling", "-f", "-"]
    return subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)


def by_name(text):
    return {(thing["kind"], thing["metadata"]["name"]): thing for thing in yaml.safe_load_all(text) if thing}


def render(values):
    done = template(values)
    assert done.returncode == 0, done.stderr
    return by_name(done.stdout)


def pod_specs(objects):
    pods = [thing for (kind, _), thing in objects.items() if kind == "Pod"]
    pods += [thing["spec"]["template"] for (kind, _), thing in objects.items() if kind == "Deployment"]
    return [pod["spec"] for pod in pods]


def inject(objects, folder):
    """The pod's spec, and its sidecar's settings, that the webhook's own code makes from a rendered chart."""
    (folder / "ca.crt").write_text("-----BEGIN CERTIFICATE-----\n")
    command = [BIN / "podprof", "inject", "-o", "json", "-f", MANIFESTS / "examples" / "python.yaml"]
    for name, text in objects["ConfigMap", "podprof-config"]["data"].items():
        (folder / name).write_text(text.replace("/etc/podprof/ca", str(folder)))
        command += [f"--{name.removesuffix('.yaml')}", folder / name]
    spec = json.loads(subprocess.check_output(command))["items"][0]["spec"]["template"]["spec"]
    return spec, json.loads(next(e["value"] for e in spec["initContainers"][0]["env"] if e["name"] == "PODPROF_CONFIG"))


def test_two_renders_are_identical_and_hold_no_key():
    first = template({}).stdout
    assert first == template({}).stdout
    secrets = [thing for (kind, _), thing in by_name(first).items() if kind == "Secret"]
    assert secrets and not any({"data", "stringData"} & set(secret) for secret in secrets)


def test_the_plain_manifests_are_the_charts(tmp_path):
    tool("helm", "kubernetes")
    subprocess.run([ROOT / "hack" / "render-manifests", tmp_path / "now.yaml"], check=True)
    committed = by_name((MANIFESTS / "podprof.yaml").read_text())
    assert committed == by_name((tmp_path / "now.yaml").read_text()), "run `make manifests`"


def test_the_chart_has_the_programs_version():
    version = subprocess.check_output([BIN / "podprof", "--version"], text=True).split()[1]
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == version


def test_a_kustomize_overlay_moves_the_injected_image_too(tmp_path):
    (tmp_path / "base").symlink_to(MANIFESTS)
    overlay = {"resources": ["base"], "images": [{"name": "podprof", "newName": "registry.example.com/podprof"}]}
    (tmp_path / "kustomization.yaml").write_text(json.dumps(overlay))
    built = subprocess.check_output([tool("kubectl", "kubernetes"), "kustomize", tmp_path], text=True)
    assert "value: registry.example.com/podprof:" in built
    assert not re.search(r": podprof:\d", built)


def test_a_digest_and_pull_secrets_reach_every_pod(tmp_path):
    objects = render({"image": {"repository": "r.example/p", "tag": "7", "digest": DIGEST, "pullSecrets": ["pull"]}})
    injected, _ = inject(objects, tmp_path)
    for spec in [*pod_specs(objects), injected]:
        assert spec["imagePullSecrets"] == [{"name": "pull"}]
    assert {spec["containers"][0]["image"] for spec in pod_specs(objects)} == {f"r.example/p:7@{DIGEST}"}
    webhook = objects["Deployment", "podprof-webhook"]["spec"]["template"]["spec"]["containers"][0]
    assert webhook["env"] == [{"name": "SIDECAR_IMAGE", "value": f"r.example/p:7@{DIGEST}"}]


@pytest.mark.parametrize(
    ("values", "backend", "audience"),
    [
        ({}, {"kind": "collector", "endpoint": "https://podprof-collector.profiling.svc"}, "podprof"),
        ({"backend": "google"}, {"kind": "google"}, None),
        (
            {"backend": "google", "google": {"project": "p", "credentials": FEDERATED, "tokenAudience": "pool"}},
            {"kind": "google", "project": "p", "credentials": FEDERATED},
            "pool",
        ),
        (
            {
                "backend": "pyroscope",
                "pyroscope": {"endpoint": "https://p.example", "tenant": "7"},
                "backendCa": "a\nb",
            },
            {"kind": "pyroscope", "endpoint": "https://p.example", "tenant": "7", "ca": "a\nb"},
            None,
        ),
    ],
)
def test_a_back_ends_values_reach_the_sidecar(tmp_path, values, backend, audience):
    objects = render(values)
    spec, config = inject(objects, tmp_path)
    assert backend.items() <= config["backend"].items()
    assert re.findall(r'"audience": "(\w+)"', json.dumps(spec["volumes"])) == ([audience] if audience else [])
    assert (("Deployment", "podprof-collector") in objects) == (backend["kind"] == "collector")


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"backend": "gogle"}, "backend"),
        ({"webhok": {}}, "webhok"),
        ({"podMonitor": {"enabled": True}}, "needs sidecar.metricsPort"),
        ({"prometheusRule": {"enabled": True, "without": ["PodprofFuse"]}}, 'no alert "PodprofFuse"'),
        ({"prometheusRule": {"manualUrl": "https://x.example/{{ query }}"}}, "manualUrl"),
        ({"policy": {"mode": "enforce"}}, "mode"),
        ({"policy": {"rules": [{"namespace": ["a"]}]}}, "namespace"),
        ({"image": {"digest": "abc"}}, "digest"),
        ({"imageLookup": {"timeoutSeconds": 5}}, "less than injection.timeoutSeconds"),
        ({"imageLookup": {"plainHttp": ["http://plain.example"]}}, "plainHttp"),
        ({"imageLookup": {"mirrors": {"docker.io": "https://cache.example"}}}, "mirrors"),
        ({"imageLookup": {"mirrors": {"hub": "cache.example"}}}, "hub"),
        ({"imageLookup": {"credentialSecrets": ["$(HOME)"]}}, "credentialSecrets"),
        ({"imageLookup": {"ca": "/etc/ca.crt"}}, "imageLookup/ca"),
        ({"backend": "pyroscope"}, "needs pyroscope.endpoint"),
        ({"google": {"project": "p" * 64}}, "project"),
        ({"google": {"credentials": {"type": "service_account"}}}, "external_account"),
        ({"google": {"credentials": {"private_key": "k"}}}, "private_key"),
        ({"backend": "google", "google": {"federation": {"provider": "projects/1/p"}}}, "needs google.project"),
        ({"schedule": {"windowSeconds": 61}}, "must not exceed"),
        ({"certificates": {"source": "secret"}}, "needs certificates.webhookSecret"),
        ({"certificates": {"days": 1000}}, "at least 4 times"),
        ({"certificates": {"days": 1, "checkSeconds": 86400}}, "at most a third"),
        ({"image": {"repository": "r.example:5000/podprof:1.0"}}, "image.tag"),
        ({"image": {"pullSecrets": [""]}}, "pullSecrets"),
        ({"schedule": {"intervalSeconds": 604800}}, "intervalSeconds"),
        ({"schedule": {"intervalSeconds": 7200, "windowSeconds": 7200}}, "at most 3600"),
        ({"sidecar": {"retrySeconds": 100000}}, "retrySeconds"),
        ({"sidecar": {"resources": {"limits": {"ephemeral-storage": "1Gi"}}}}, "ephemeral-storage"),
        ({"sidecar": {"env": [{"name": "A", "vaule": "b"}]}}, "vaule"),
        ({"collector": {"retentionDays": 99999}}, "retentionDays"),
        ({"collector": {"maxSizeMb": 4 << 30}}, "maxSizeMb"),
        ({"collector": {"maxSymbolsMb": 0}}, "maxSymbolsMb"),
        ({"collector": {"debuginfod": "debuginfod.example"}}, "debuginfod"),
        ({"collector": {"persistence": {"existingClaim": "mine"}}}, "persistence.enabled"),
    ],
)
def test_a_bad_value_is_refused_by_name(values, complaint):
    done = template(values)
    assert done.returncode != 0 and complaint in done.stderr


@pytest.mark.parametrize(("url", "port"), [("https://symbols.example", 443), ("http://symbols.tools:8002/", 8002)])
def test_the_collector_may_reach_a_debuginfod_server_only_if_it_is_given_one(url, port):
    def collector(values):
        objects = render({"collector": values, "networkPolicy": {"enabled": True, "apiServerPorts": [6443]}})
        [container] = objects["Deployment", "podprof-collector"]["spec"]["template"]["spec"]["containers"]
        egress = objects["NetworkPolicy", "podprof-collector"]["spec"]["egress"]
        return [word for word in container["args"] if "debuginfod" in word], {
            each["port"] for rule in egress for each in rule["ports"]
        }

    assert collector({}) == ([], {6443})
    assert collector({"debuginfod": url}) == ([f"--debuginfod={url}"], {6443, 53, port})


def test_a_registrys_port_and_no_daily_quota_are_accepted():
    objects = render({"image": {"repository": "r.example:5000/podprof"}, "collector": {"deploymentsPerDay": 0}})
    container = objects["Deployment", "podprof-collector"]["spec"]["template"]["spec"]["containers"][0]
    assert container["image"].startswith("r.example:5000/podprof:") and "--deployments-per-day=0" in container["args"]


def test_federation_makes_the_credentials_and_given_keys_win(tmp_path):
    federation = {"provider": "projects/1/pools/p", "serviceAccount": "agent@p.example"}
    google = {"project": "p", "federation": federation, "credentials": {"token_url": "https://sts.example"}}
    spec, config = inject(render({"backend": "google", "google": google}), tmp_path)
    credentials = config["backend"]["credentials"]
    assert credentials["audience"] == "//iam.googleapis.com/projects/1/pools/p"
    assert credentials["token_url"] == "https://sts.example"
    assert credentials["credential_source"]["file"] == config["backend"]["tokenFile"]
    assert credentials["service_account_impersonation_url"].endswith("/agent@p.example:generateAccessToken")
    assert '"audience": "https://iam.googleapis.com/projects/1/pools/p"' in json.dumps(spec["volumes"])


def test_no_role_has_a_wildcard_or_can_reach_a_secret_that_it_does_not_name():
    rules = [rule for (kind, _), thing in render({}).items() if kind.endswith("Role") for rule in thing["rules"]]
    assert "*" not in json.dumps(rules)
    for rule in rules:
        if "secrets" in rule["resources"] or {"patch", "update", "delete"} & set(rule["verbs"]):
            assert all(name.startswith("podprof") for name in rule["resourceNames"])


def webhooks(objects, kind):
    return objects[f"{kind}WebhookConfiguration", "podprof"]["webhooks"]


@pytest.mark.parametrize("policy", ["Ignore", "Fail"])
def test_the_webhooks_scope_suits_autopilot_and_cannot_lock_a_cluster_out(policy):
    objects = render({"validation": {"failurePolicy": policy}})
    for entry in webhooks(objects, "Mutating") + webhooks(objects, "Validating"):
        by_name, *by_label = entry["namespaceSelector"]["matchExpressions"]
        assert by_name["operator"] == "NotIn" and {"kube-system", "kube-node-lease", "profiling"} <= {
            *by_name["values"]
        }
        assert "*" not in json.dumps(entry["rules"]) and {rule["scope"] for rule in entry["rules"]} == {"Namespaced"}
        conditions = [condition["name"] for condition in entry.get("matchConditions", [])]
        is_narrow = {"mentions-podprof", "image-changed"} & {*conditions} or "objectSelector" in entry
        assert is_narrow or by_label[0]["operator"] == "In"
    for entry in webhooks(objects, "Mutating"):
        assert entry["failurePolicy"] == "Ignore"
        operation = "UPDATE" if entry["name"].startswith(("image-change", "reapply")) else "CREATE"
        assert [rule["operations"] for rule in entry["rules"] if "pods" in rule["resources"]] == [[operation]]


def test_the_probe_takes_each_real_entrys_way_and_can_refuse_only_its_own_dry_run():
    def way(entry):
        return {**entry["clientConfig"]["service"], "path": None}

    objects = render({})
    probes = [e for (_, name), thing in objects.items() if name == "podprof-probe" for e in thing["webhooks"]]
    for entry in webhooks(objects, "Mutating") + webhooks(objects, "Validating"):
        assert way(entry) in map(way, probes)
    for entry in probes:
        assert entry["namespaceSelector"] == {"matchLabels": {"kubernetes.io/metadata.name": "profiling"}}
        assert entry["objectSelector"] and [each["expression"] for each in entry["matchConditions"]] == [
            "request.dryRun"
        ]


@pytest.mark.parametrize(
    ("values", "probes_anew"),
    [
        ({"injection": {"enabled": False}}, True),
        ({"validation": {"failurePolicy": "Fail"}}, True),
        ({"webhook": {"resources": {"limits": {"memory": "1Gi"}}}}, True),
        ({"policy": {"mode": "deny"}, "schedule": {"windowSeconds": 5}}, False),
    ],
)
def test_an_upgrade_probes_anew_if_it_changes_the_way_to_the_webhook(values, probes_anew):
    before, after = (render(each)["Deployment", "podprof-certs"]["spec"]["template"] for each in ({}, values))
    assert (before != after) == probes_anew


def test_with_no_replica_there_is_nothing_to_wait_for():
    assert "probe\n" in template({}).stdout and "probe\n" not in template({"webhook": {"replicas": 0}}).stdout


def test_a_second_call_goes_to_other_pods_and_both_go_to_the_port_that_private_gke_allows():
    objects = render({})
    targets = {port["port"]: port["targetPort"] for port in objects["Service", "podprof-webhook"]["spec"]["ports"]}
    reached = {
        (entry["name"].startswith("inject-retry"), name, port["containerPort"])
        for entry in webhooks(objects, "Mutating")
        for name in ("podprof-webhook", "podprof-standby")
        for port in objects["Deployment", name]["spec"]["template"]["spec"]["containers"][0]["ports"]
        if port["name"] == targets[entry["clientConfig"]["service"]["port"]]
    }
    assert reached == {(False, "podprof-webhook", 10250), (True, "podprof-standby", 10250)}


def test_cert_manager_fills_the_secrets_that_the_pods_mount():
    objects = render({"certificates": {"source": "cert-manager"}})
    assert not any(kind == "Secret" for kind, _ in objects)
    for name in ("podprof-webhook", "podprof-collector"):
        certificate = objects["Certificate", name]["spec"]
        volume = objects["Deployment", name]["spec"]["template"]["spec"]["volumes"][0]
        assert certificate["secretName"] == volume["secret"]["secretName"]
        assert certificate["dnsNames"][0] == f"{name}.profiling.svc"
        authority = objects["Issuer", certificate["issuerRef"]["name"]]["spec"]["ca"]["secretName"]
        assert objects["Certificate", "podprof-ca"]["spec"]["secretName"] == authority


def test_monitors_and_network_policies_name_real_ports():
    objects = render({"serviceMonitor": {"enabled": True, "labels": {"a": "b"}}, "networkPolicy": {"enabled": True}})
    for name in ("podprof-webhook", "podprof-collector"):
        monitor, service = objects["ServiceMonitor", name], objects["Service", name]
        assert monitor["metadata"]["labels"]["a"] == "b"
        assert monitor["spec"]["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
        assert [each["port"] for each in monitor["spec"]["endpoints"]] == [p["name"] for p in service["spec"]["ports"]]
    for name in ("podprof-webhook", "podprof-standby", "podprof-collector", "podprof-certs"):
        policy = objects["NetworkPolicy", name.replace("standby", "webhook")]["spec"]
        pod = objects["Deployment", name]["spec"]["template"]
        assert policy["podSelector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
        assert pod["spec"]["containers"][0]["ports"][0]["name"] in [
            each["port"] for each in policy["ingress"][0]["ports"]
        ]


def test_the_examples_pass_the_policy():
    examples = sorted((MANIFESTS / "examples").glob("*.yaml"))
    command = [BIN / "podprof", "check", "-o", "json", *(word for path in examples for word in ("-f", path))]
    verdicts = json.loads(subprocess.check_output(command))
    assert [(v["verdict"], v["version"], v["reasons"]) for v in verdicts] == [("ok", "1.4.2", [])] * len(examples)


@pytest.mark.parametrize(("step", "status"), [("1-audit", 0), ("2-warn", 0), ("3-deny", 1)])
def test_the_policy_rollout_ends_by_refusing_latest(tmp_path, step, status):
    objects = render(yaml.safe_load((MANIFESTS / "examples" / "policy-rollout" / f"{step}.yaml").read_text()))
    (tmp_path / "policy.yaml").write_text(objects["ConfigMap", "podprof-config"]["data"]["policy.yaml"])
    floating = (MANIFESTS / "examples" / "python.yaml").read_text().replace(":1.4.2", ":latest")
    command = [BIN / "podprof", "check", "-f", "-", "--policy", tmp_path / "policy.yaml"]
    assert subprocess.run(command, input=floating, text=True, capture_output=True).returncode == status


def webhook_pod(objects, name="podprof-webhook"):
    return objects["Deployment", name]["spec"]["template"]


def lookup_flags(objects, name="podprof-webhook"):
    flags = webhook_pod(objects, name)["spec"]["containers"][0]["args"]
    return flags[flags.index("--image=$(SIDECAR_IMAGE)") + 1 :]


def secret_rules(objects):
    roles = {kind: objects.get((kind, "podprof-webhook"), {}).get("rules", []) for kind in ("Role", "ClusterRole")}
    rules = ((kind, rule) for kind, rules in roles.items() for rule in rules if "secrets" in rule["resources"])
    return [(kind, rule["verbs"], rule.get("resourceNames")) for kind, rule in rules]


def egress_ports(objects, component):
    rules = objects["NetworkPolicy", f"podprof-{component}"]["spec"]["egress"]
    return {port["port"] for rule in rules if "to" not in rule for port in rule["ports"]}


LOOKUP = {
    "timeoutSeconds": 1.5,
    "plainHttp": ["plain.example:5000", "[fd00::1]:5001", "old.example"],
    "ca": "-----BEGIN CERTIFICATE-----\nabc\n",
    "mirrors": {"docker.io": "cache.example:8444/hub"},
    "credentialSecrets": ["one", "two"],
    "usePodPullSecrets": True,
}


def test_image_lookups_values_reach_both_webhooks_with_the_rights_and_the_ports_that_they_need():
    account = {"iam.gke.io/gcp-service-account": "reader@p.example"}
    values = {"webhook": {"serviceAccountAnnotations": account}, "networkPolicy": {"enabled": True}}
    objects = render({"imageLookup": LOOKUP, **values})
    flags = ["--image-lookup", "--lookup-timeout=1.5", "--registry-ca=/etc/podprof/registry-ca/ca.crt"]
    flags += [f"--plain-http={host}" for host in LOOKUP["plainHttp"]] + ["--mirror=docker.io=cache.example:8444/hub"]
    flags += ["--registry-secret=one", "--registry-secret=two", "--use-pod-pull-secrets"]
    assert lookup_flags(objects) == lookup_flags(objects, "podprof-standby") == flags
    assert objects["ConfigMap", "podprof-registry-ca"]["data"] == {"ca.crt": LOOKUP["ca"]}
    assert secret_rules(objects) == [("Role", ["get"], ["one", "two"]), ("ClusterRole", ["get"], None)]
    assert objects["ServiceAccount", "podprof-webhook"]["metadata"]["annotations"] == account
    assert egress_ports(objects, "webhook") - egress_ports(objects, "certs") == {53, 80, 5000, 5001, 8444}
    renewed = render({"imageLookup": {**LOOKUP, "ca": LOOKUP["ca"] + "new"}})
    assert webhook_pod(renewed)["metadata"] != webhook_pod(objects)["metadata"]


@pytest.mark.parametrize("values", [{}, {"imageLookup": None}, {"injection": {"timeoutSeconds": 1}}])
def test_images_are_looked_up_by_default_with_no_right_to_any_secret(values):
    objects = render(values)
    assert lookup_flags(objects) == ["--image-lookup", "--lookup-timeout=2"] and secret_rules(objects) == []


def test_lookups_that_are_off_leave_no_right_and_no_way_out():
    objects = render({"imageLookup": {**LOOKUP, "enabled": False}, "networkPolicy": {"enabled": True}})
    assert lookup_flags(objects) == secret_rules(objects) == []
    webhook, certs = (objects["NetworkPolicy", f"podprof-{name}"]["spec"]["egress"] for name in ("webhook", "certs"))
    assert webhook == certs


@pytest.mark.parametrize(("value", "is_on"), [(True, True), (None, True), (False, False)])
def test_only_catching_up_lets_the_webhook_read_workloads_and_write_a_configuration(value, is_on):
    objects = render({"injection": {"catchUp": value}})
    assert ("--catch-up" in webhook_pod(objects, "podprof-standby")["spec"]["containers"][0]["args"]) == is_on
    assert len([kind for kind, name in objects if name == "podprof-catch-up"]) == 3 * is_on
    # Helm would take back whatever it rendered there.
    assert "webhooks" not in objects.get(("MutatingWebhookConfiguration", "podprof-catch-up"), {})


@pytest.mark.parametrize(
    ("values", "is_on"),
    [
        ({}, True),
        ({"reports": None}, True),
        ({"reports": {"enabled": False}}, False),
        ({"injection": {"catchUp": False}}, False),
        ({"injection": {"catchUp": False}, "reports": {"enabled": True}}, True),
    ],
)
def test_only_the_standby_reports_and_not_where_the_webhook_was_kept_from_workloads(values, is_on):
    objects = render(values)
    main, standby = (
        webhook_pod(objects, f"podprof-{name}")["spec"]["containers"][0] for name in ("webhook", "standby")
    )
    assert "--report" not in main["args"] and (("ClusterRole", "podprof-reports") in objects) == is_on
    assert ({"--report", "--report-except=kube-system", "--report-except=profiling"} <= {*standby["args"]}) == is_on


def collector_pod(values):
    return render(values)["Deployment", "podprof-collector"]["spec"]["template"]


def test_values_for_other_parts_leave_the_collectors_pod_and_its_profiles():
    others = {
        "injection": {"enabled": False, "timeoutSeconds": 3, "excludedNamespaces": ["other"], "catchUp": False},
        "imageLookup": {"ca": "-----BEGIN CERTIFICATE-----\n", "usePodPullSecrets": True},
        "validation": {"failurePolicy": "Fail"},
        "policy": {"mode": "deny"},
        "sidecar": {"metricsPort": 9000, "resources": {"limits": {"memory": "128Mi"}}},
        "certificates": {"days": 30, "checkSeconds": 5},
        "webhook": {"replicas": 3},
        "networkPolicy": {"enabled": True},
        "serviceMonitor": {"enabled": True},
    }
    shared = {"pods": {"annotations": {"team": "platform"}}}
    assert collector_pod({**shared, **others}) == collector_pod(shared)


@pytest.mark.parametrize(
    ("values", "volume"),
    [
        ({}, {"emptyDir": {"sizeLimit": "9113Mi"}}),
        ({"maxSizeMb": 2000000, "maxSymbolsMb": 100}, {"emptyDir": {"sizeLimit": "2200712Mi"}}),
        ({"maxSizeMb": 100, "maxSymbolsMb": 100, "debuginfod": "http://symbols"}, {"emptyDir": {"sizeLimit": "922Mi"}}),
        ({"persistence": {"enabled": True}}, {"persistentVolumeClaim": {"claimName": "podprof-collector"}}),
    ],
)
def test_a_store_with_no_volume_is_limited_and_knows_that_it_will_not_last(values, volume):
    spec = collector_pod({"collector": values})["spec"]
    assert {"name": "data", **volume} in spec["volumes"]
    assert ("--ephemeral" in spec["containers"][0]["args"]) == ("emptyDir" in volume)


def test_the_webhooks_port_can_move_out_of_the_kubelets_way():
    objects = render({"webhook": {"port": 9443}})
    for name in ("podprof-webhook", "podprof-standby"):
        (container,) = objects["Deployment", name]["spec"]["template"]["spec"]["containers"]
        assert "--listen=:9443" in container["args"] and container["ports"][0]["containerPort"] == 9443
    assert "10250" not in json.dumps(list(objects.values()))


def test_aks_is_told_to_leave_every_webhook_configuration_alone():
    found = [thing for (kind, _), thing in render({}).items() if kind.endswith("WebhookConfiguration")]
    assert {thing["metadata"]["annotations"]["admissions.enforcer/disabled"] for thing in found} == {"true"}


INGRESS = {"enabled": True, "host": "profiles.example.com", "className": "nginx", "tlsSecret": "own"}
SIGN_IN = {"enabled": True, "issuerUrl": "https://login.example.com:8444/realm", "clientId": "podprof"}


@pytest.mark.parametrize(("more", "target"), [({}, "podprof-collector"), ({"signIn": SIGN_IN}, "podprof-sign-in")])
def test_the_ingress_leads_to_the_proxy_if_there_is_one(more, target):
    objects = render({"ingress": INGRESS, "networkPolicy": {"enabled": True}, **more})
    ingress = objects["Ingress", "podprof"]
    service = ingress["spec"]["rules"][0]["http"]["paths"][0]["backend"]["service"]
    assert service == {"name": target, "port": {"name": objects["Service", target]["spec"]["ports"][0]["name"]}}
    assert ingress["spec"]["tls"] == [{"hosts": [INGRESS["host"]], "secretName": "own"}]
    assert ("HTTPS" in ingress["metadata"].get("annotations", {}).values()) == (not more)
    assert ("--proxy-secret-file" in json.dumps(objects["Deployment", "podprof-collector"])) == bool(more)
    if more:
        ports = objects["NetworkPolicy", target]["spec"]["egress"][0]["ports"]
        assert {each["port"] for each in ports} == {53, 443, 8443, 8444}


def test_sign_in_is_the_same_when_an_earlier_releases_values_are_reused(tmp_path):
    """With --reuse-values, Helm takes the defaults from the installed chart too."""
    chart = shutil.copytree(CHART, tmp_path / "chart")
    shutil.copy(ROOT / "tests/released/dee8db2/values/defaults.yaml", chart / "values.yaml")
    values = {"ingress": INGRESS, "signIn": SIGN_IN}
    done = template(values, chart)
    assert done.returncode == 0, done.stderr
    for name in (("Deployment", "podprof-sign-in"), ("Ingress", "podprof")):
        assert by_name(done.stdout)[name] == render(values)[name]


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"ingress": {"enabled": True}}, "needs ingress.host"),
        ({"ingress": {**INGRESS, "host": "https://a.example.com"}}, "host"),
        ({"ingress": INGRESS, "backend": "google"}, "needs backend=collector"),
        ({"signIn": SIGN_IN}, "needs ingress.host"),
        ({"ingress": INGRESS, "signIn": {**SIGN_IN, "clientId": ""}}, "needs signIn.clientId"),
        ({"ingress": INGRESS, "signIn": {**SIGN_IN, "extraArgs": ["--set-basic-auth"]}}, "forge an identity"),
    ],
)
def test_a_way_in_that_cannot_work_is_refused(values, complaint):
    done = template(values)
    assert done.returncode and complaint in done.stderr
