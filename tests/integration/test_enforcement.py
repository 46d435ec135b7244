"""The policy's modes, its budget and its reloading, against the real webhook."""

import copy
import json

import pytest

from support.admission import (
    Webhook,
    app,
    check,
    config_of,
    load_case,
    named,
    owned,
    pod,
    sidecar_of,
    status_of,
    template_of,
    workload,
)
from support.tools import wait_for

POLICY = {
    "mode": "deny",
    "rules": [
        {"namespaces": ["audit"], "mode": "audit"},
        {"namespaces": ["warn"], "mode": "warn"},
        {"namespaces": ["tight-*"], "mode": "warn", "maxVersionsPerDay": 3},
        {"namespaces": ["strict"], "maxVersionsPerDay": 1},
    ],
}
LATEST = app(image="cart:latest")
KINDS = ["Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob", "Rollout"]


@pytest.fixture
def webhook(tmp_path):
    with Webhook(tmp_path, policy=POLICY) as running:
        yield running


def version_of(answer):
    return config_of(answer.result)["containers"][0]["version"]


def test_each_mode_shows_a_finding_in_its_own_way(webhook):
    audit, warn, deny = (webhook.admit(pod(LATEST), namespace=mode) for mode in ("audit", "warn", "deny"))
    assert audit.allowed and not audit.warnings and "latest" in status_of(audit.result)["containers"][0]["reasons"][0]
    assert warn.allowed and '"latest"' in warn.said and "podprof.dev/version" in warn.said
    assert not deny.allowed and all(text in deny.message for text in ("denied", '"latest"', "set podprof.dev/version"))
    assert version_of(audit) == version_of(warn) == "unversioned"
    for mode in ("audit", "warn", "deny"):
        assert webhook.metric(f'podprof_findings_total{{finding="mutable",namespace="{mode}"}}') == 1


def test_deny_refuses_each_new_kind_but_nothing_that_a_controller_makes(webhook):
    for kind in KINDS:
        assert not webhook.admit(workload(kind, LATEST)).allowed, kind
        assert webhook.admit(workload(kind)).allowed, kind
    for kind in ("ReplicaSet", "ReplicationController"):
        bare = workload(kind, LATEST)
        template_of(bare)["metadata"]["annotations"] = {"podprof.dev/enabled": "true"}
        assert not webhook.admit(bare).allowed and webhook.admit(owned(bare, "Deployment")).allowed
    for made in (owned(pod(LATEST), "ReplicaSet"), owned(workload("Job", LATEST), "CronJob")):
        answer = webhook.admit(made)
        assert answer.allowed and "latest" in answer.said
    assert webhook.admit(workload("Deployment", LATEST, annotations={"enabled": "false"})).allowed


def test_deny_refuses_only_updates_that_change_the_service_or_version(webhook):
    old = workload("Deployment", LATEST)  # never mirrored: it is older than the webhook
    scaled, restarted, renamed = (copy.deepcopy(old) for _ in range(3))
    scaled["spec"]["replicas"] = 9
    template_of(restarted)["metadata"]["annotations"] = {"kubectl.kubernetes.io/restartedAt": "2026-12-25T05:30:00Z"}
    renamed["metadata"]["annotations"]["podprof.dev/service"] = "basket"
    assert [webhook.admit(new, old=old).allowed for new in (scaled, restarted, renamed)] == [True, True, False]
    assert "latest" in webhook.admit(scaled, old=old).said


def test_going_back_is_allowed_only_to_a_version_that_ran_there(webhook):
    good, bad = workload("Deployment"), workload("Deployment", LATEST)
    webhook.admit(owned(pod(LATEST), "ReplicaSet"), dryRun=True)
    webhook.admit(owned(pod(LATEST), "ReplicaSet"), namespace="other")
    assert not webhook.admit(pod(LATEST)).allowed
    assert not webhook.admit(bad, old=good).allowed
    webhook.admit(owned(pod(LATEST), "ReplicaSet"))
    assert webhook.admit(bad, old=good).allowed and not webhook.admit(bad).allowed


def test_a_running_pod_can_always_lose_its_finalizer(webhook):
    (old,) = load_case("job-pod-update")
    del old["metadata"]["ownerReferences"]
    new = copy.deepcopy(old)
    del new["metadata"]["finalizers"]
    for mode in ("audit", "warn", "deny"):
        answer = webhook.admit(new, old=old, namespace=mode)
        assert answer.allowed and answer.result == new


class TestDebugCopies:
    COPIED = {"manager": "kubectl", "operation": "Update", "fieldsV1": {"f:spec": {"f:priority": {}}}}

    @pytest.fixture
    def copied(self, webhook):
        """As kubectl makes it of a pod that `deny` would refuse: with no owner, labels or annotations."""
        original = webhook.mutate(owned(pod(LATEST, annotations={"preload": "file"}), "ReplicaSet")).result
        return {**original, "metadata": {"name": "copy"}}

    @pytest.mark.parametrize(
        ("record", "debugger", "is_allowed"),
        [
            (COPIED, "shell", True),
            ({**COPIED, "manager": "renamed"}, "debugger-x7k2p", True),
            ({**COPIED, "manager": "kubectl-create"}, "shell", False),
            ({**COPIED, "operation": "Apply"}, "debugger-proxy", False),
            ({**COPIED, "fieldsV1": {"f:spec": {}}}, "shell", False),
        ],
    )
    def test_only_a_copy_passes_and_its_containers_stay_as_they_are(
        self, webhook, copied, record, debugger, is_allowed
    ):
        copied["metadata"]["managedFields"] = [record]
        copied["spec"]["containers"].append(app(debugger, "busybox"))
        answer = webhook.admit(copied)
        assert answer.allowed == is_allowed == (answer.result["spec"] == copied["spec"])

    def test_a_native_sidecar_keeps_its_agent_in_a_copy_and_loses_it_in_any_other_pod(self, webhook):
        made = pod(annotations={"containers": "app,shipper"}, initContainers=[app("shipper", restartPolicy="Always")])
        spec = webhook.mutate(made).result["spec"]
        copied, other = (
            webhook.mutate({**made, "metadata": {"name": "copy", "managedFields": records}, "spec": spec}).result
            for records in ([self.COPIED], [])
        )
        assert copied["spec"] == spec and named(other["spec"]["initContainers"], "shipper")["env"] == []

    def test_one_with_no_init_containers_gets_its_sidecar_back_or_loses_the_agent(self, webhook, copied):
        copied["metadata"]["managedFields"] = [self.COPIED]
        del copied["spec"]["initContainers"]
        assert version_of(webhook.admit(copied)) == "unversioned"
        copied["spec"]["containers"].append(app("podprof"))
        assert "ld.so.preload" not in json.dumps(webhook.admit(copied).result["spec"]["containers"])


class TestDodging:
    @pytest.fixture
    def forged(self, webhook):
        made = webhook.mutate(pod(), dryRun=True).result
        variable = named(sidecar_of(made)["env"], "PODPROF_CONFIG")
        variable["value"] = variable["value"].replace("1.4.2", "$(POD_NAME)")
        return made

    def test_a_hand_written_sidecar_is_set_right(self, webhook, forged):
        del forged["metadata"]["annotations"]
        assert version_of(webhook.admit(forged)) == "1.4.2"
        forged["spec"]["containers"][0]["image"] = "cart:latest"
        assert not webhook.admit(forged).allowed

    def test_one_that_escapes_mutation_is_judged_by_what_it_declares(self, webhook, forged):
        assert "$(POD_NAME)" in webhook.review("/validate", forged).message
        forged["metadata"]["annotations"]["podprof.dev/enabled"] = "false"
        assert not webhook.admit(forged).allowed
        sidecar = forged["spec"]["initContainers"].pop()
        forged["spec"]["containers"].append({**sidecar, "name": "innocent"})
        assert "innocent" in webhook.admit(forged).message

    def test_one_that_hides_its_configuration_is_refused(self, webhook, forged):
        forged["metadata"]["annotations"]["podprof.dev/enabled"] = "false"
        sidecar_of(forged)["env"] = [
            {"name": "PODPROF_CONFIG", "valueFrom": {"secretKeyRef": {"name": "a", "key": "b"}}}
        ]
        assert "cannot be read" in webhook.admit(forged).message
        sidecar_of(forged).update(env=[], envFrom=[{"secretRef": {"name": "a"}}])
        assert "cannot be read" in webhook.admit(forged).message

    def test_a_status_annotation_proves_nothing(self, webhook):
        honest = webhook.mutate(pod()).result
        assert not webhook.review("/validate", {**honest, "spec": {"containers": [LATEST]}}).allowed
        marked = {**honest, "spec": {"containers": [LATEST]}, "metadata": copy.deepcopy(honest["metadata"])}
        marked["metadata"]["annotations"]["podprof.dev/enabled"] = "false"
        assert webhook.mutate(marked).result["metadata"] == {
            **marked["metadata"],
            "labels": {},
            "annotations": {"podprof.dev/enabled": "false"},
        }

    def test_the_status_of_a_running_pod_is_not_for_editing(self, webhook):
        old = webhook.mutate(pod()).result
        edited = json.loads(json.dumps(old).replace('\\"1.4.2\\",\\"versionSource', '\\"6.6.6\\",\\"versionSource'))
        assert not webhook.admit(edited, old=old).allowed and webhook.admit(edited, old=old, namespace="warn").allowed

    def test_a_nul_does_not_make_the_review_fail_open(self, webhook):
        assert not webhook.admit(pod(LATEST, annotations={"example.com/x": "\0"})).allowed


class TestOwners:
    PERSON = {"username": "dana", "groups": ["system:authenticated"]}
    ADMINISTRATOR = {"username": "admin", "groups": ["system:masters"]}
    OPERATOR = {"username": "system:serviceaccount:spark:operator"}

    @pytest.mark.parametrize(
        ("kind", "version", "user", "is_allowed"),
        [
            ("ReplicaSet", "apps/v1", {"username": "system:serviceaccount:kube-system:replicaset-controller"}, True),
            ("DaemonSet", "apps/v1", {"username": "system:kube-controller-manager"}, True),
            ("Workflow", "argoproj.io/v1alpha1", OPERATOR, True),
            ("Job", "batch.volcano.sh/v1alpha1", OPERATOR, True),
            ("Deployment", "apps/v1", OPERATOR, True),  # as Flink's are
            ("Pod", "v1", OPERATOR, True),
            ("ReplicaSet", "apps/v1", OPERATOR, False),
            ("ReplicaSet", "apps/v1", {"username": "system:serviceaccount:shop:my-controller"}, False),
            ("ReplicaSet", "apps/v1", ADMINISTRATOR, False),
            ("Invention", "example.com/v1", PERSON, False),
        ],
    )
    def test_one_counts_only_from_who_could_be_its_controller(self, webhook, kind, version, user, is_allowed):
        answer = webhook.admit(owned(pod(LATEST), kind, apiVersion=version), userInfo=user)
        assert answer.allowed == is_allowed == ("policy's controllers" not in answer.said)
        assert webhook.metric("podprof_cluster_versions") == is_allowed
        assert webhook.admit(owned(pod(), kind, apiVersion=version), userInfo=user).allowed

    def test_controllers_that_run_as_the_administrator_are_known_by_their_program(self, webhook):
        made = owned(pod(LATEST), "ReplicaSet")
        made["metadata"]["managedFields"] = [{"manager": "kube-controller-manager"}]
        assert not webhook.admit(made, userInfo=self.PERSON).allowed
        assert webhook.admit(made, userInfo=self.ADMINISTRATOR).allowed

    def test_the_policy_can_name_the_operators(self, tmp_path):
        users = [self.PERSON, self.OPERATOR, {"username": "system:kube-controller-manager"}]
        with Webhook(tmp_path, policy={"mode": "deny", "controllers": ["dan*"]}) as webhook:
            made = owned(pod(LATEST), "Workflow")
            answers = [webhook.admit(made, userInfo=user, namespace=name) for name, user in zip("abc", users)]
        assert [answer.allowed for answer in answers] == [True, False, True]

    def test_an_operator_that_the_policy_forgot_still_replaces_what_runs(self, tmp_path):
        broker, newer = (owned(pod(made), "StrimziPodSet") for made in (LATEST, app(image="cart:1.5.0-pod-7")))
        with Webhook(tmp_path, policy={"mode": "deny"}) as webhook:
            assert webhook.admit(broker, userInfo=self.OPERATOR).allowed
            webhook.write("policy", {"mode": "deny", "controllers": ["system:serviceaccount:argo:*"]})
            wait_for(lambda: not webhook.review("/validate", newer, userInfo=self.OPERATOR).allowed, "the new policy")
            assert webhook.admit(broker, userInfo=self.OPERATOR).allowed

    def test_a_person_may_scale_what_an_operator_made_and_run_a_cron_job_that_has_run(self, webhook):
        old = owned(workload("Deployment", LATEST), "Invention")
        assert webhook.admit(old, old=old, userInfo=self.PERSON).allowed
        assert not webhook.admit(old, old=workload("Deployment"), userInfo=self.PERSON).allowed
        by_hand = owned(workload("Job", LATEST), "CronJob")
        assert not webhook.admit(by_hand, userInfo=self.PERSON).allowed
        webhook.admit(owned(pod(LATEST), "Job"))
        assert webhook.admit(by_hand, userInfo=self.PERSON).allowed

    def test_in_a_file_one_counts_only_if_the_object_was_saved_from_a_cluster(self):
        written, saved = (owned(pod(LATEST), "ReplicaSet") for _ in range(2))
        saved["metadata"]["uid"] = "705ab4f5"
        assert [row["verdict"] for row in check(written, saved, policy="mode: deny")] == ["denied", "repaired"]


def field(name, path):
    return {"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}}


def labkit(version, *earlier):
    return app(
        env=[
            *earlier,
            {"name": "GITLAB_CONTINUOUS_PROFILING", "value": f"stackdriver?service=git&service_version={version}"},
        ]
    )


JAVA = "-agentpath:/opt/cprof/profiler_java_agent.so=-cprof_service=git,-cprof_service_version={},-logtostderr"
FROM_MAP = {"name": "V", "valueFrom": {"configMapKeyRef": {"name": "a", "key": "b"}}}


@pytest.mark.parametrize(
    ("container", "version", "is_allowed"),
    [
        (labkit("1.0.1%2Bb7"), "1.0.1+b7", True),
        (labkit("latest"), "latest", False),
        (labkit("v1-$(POD_NAME)"), "v1-$(POD_NAME)", False),
        (labkit("v1-$(WHO)", field("WHO", "metadata.name")), "v1-$(WHO)", False),
        (labkit("$(V)", field("IP", "status.podIP"), {"name": "V", "value": "v1-$(IP)"}), "v1-$(IP)", False),
        (labkit("$(V)", field("V", "metadata.labels['release']")), "7.1", True),
        (labkit("$(V)", {"name": "V", "value": "7.2"}), "7.2", True),
        (labkit("$(V)", FROM_MAP), "", True),
        (labkit("$(V)-$(WHO)", FROM_MAP, field("WHO", "metadata.uid")), "?-$(WHO)", False),
        (labkit(""), "unversioned", False),
        (app(command=["java", JAVA.format("2.0")]), "2.0", True),
        (app(args=["-c", f"exec java {JAVA.format('${HOSTNAME}')} -jar a.jar"]), "${HOSTNAME}", False),
        (app(args=["-c", f"exec java {JAVA.format('$BAKED_IN')} -jar a.jar"]), "", True),
        (
            app(env=[field("WHO", "metadata.name"), {"name": "JAVA_TOOL_OPTIONS", "value": JAVA.format("$(WHO)")}]),
            "$(WHO)",
            False,
        ),
    ],
)
def test_an_app_s_own_google_agent_is_judged_but_not_doubled(webhook, container, version, is_allowed):
    answer = webhook.admit(pod(container, labels={"release": "7.1"}))
    (entry,) = status_of(answer.result)["containers"]
    assert answer.result["spec"] == {"containers": [container]}
    assert (entry["service"], entry["version"], entry["verdict"], answer.allowed) == (
        "git",
        version,
        "skipped",
        is_allowed,
    )


class TestBudget:
    def versions(self, webhook, wanted, namespace="tight-1", **fields):
        return [
            version_of(webhook.mutate(pod(annotations={"version": each}), namespace=namespace, **fields))
            for each in wanted
        ]

    def test_past_it_a_version_falls_back_to_a_counted_tag_or_over_budget(self, webhook):
        assert self.versions(webhook, ["1.1", "1.2", "1.3", "1.4", "1.2"]) == [
            "1.1",
            "1.2",
            "1.3",
            "over-budget",
            "1.2",
        ]
        assert self.versions(webhook, ["1.4.2", "1.1", "1.2", "1.3"], "tight-2") == ["1.4.2", "1.1", "1.2", "1.4.2"]
        assert webhook.metric('podprof_versions{namespace="tight-1",service="cart"}') == 3
        assert "maxVersionsPerDay" in webhook.admit(pod(annotations={"version": "9.9"}), namespace="tight-1").said

    def test_dry_runs_and_workloads_do_not_count(self, webhook):
        wanted = [f"1.{index}" for index in range(9)]
        assert self.versions(webhook, wanted, dryRun=True) == wanted
        assert webhook.admit(workload("Deployment")).allowed and webhook.metric("podprof_cluster_versions") == 0

    def test_one_pod_cannot_outrun_it(self, webhook):
        many = pod(*(app(f"c{index}", f"cart:1.{index}") for index in range(5)))
        entries = config_of(webhook.mutate(many, namespace="tight-1").result)["containers"]
        assert [entry["version"] for entry in entries] == ["1.0", "1.1", "1.2", "over-budget", "over-budget"]

    def test_deny_refuses_a_new_version_but_lets_an_admitted_one_scale(self, webhook):
        assert webhook.admit(pod(), namespace="strict").allowed
        newer = workload("Deployment", app(image="cart:2.0"))
        assert "over the budget of 1" in webhook.admit(newer, namespace="strict").message
        assert not webhook.admit(pod(app(image="cart:2.0")), namespace="strict").allowed
        assert webhook.admit(newer, old=newer, namespace="strict").allowed
        assert webhook.admit(owned(pod(app(image="cart:2.0")), "ReplicaSet"), namespace="strict").allowed

    def test_services_have_one_too_in_each_namespace(self, tmp_path):
        def service_of(name, image="cart:1.0", namespace="shop"):
            made = pod(app(image=image), annotations={"service": name})
            (entry,) = config_of(webhook.mutate(made, namespace=namespace).result)["containers"]
            return entry["service"], entry["version"]

        with Webhook(tmp_path, policy={"mode": "warn", "maxServicesPerDay": 2}) as webhook:
            assert [service_of(name)[0] for name in ("cart", "b", "c", "b")] == ["cart", "b", "cart", "b"]
            assert service_of("c", "tax:1.0") == ("over-budget", "over-budget")
            assert service_of("c", namespace="other") == ("c", "1.0")
            many = pod(*(app(name, f"{name}:1.0") for name in "cde"))
            entries = config_of(webhook.mutate(many, namespace="other").result)["containers"]
            assert [entry["service"] for entry in entries] == ["c", "d", "over-budget"]

            webhook.write("policy", {"mode": "deny", "maxServicesPerDay": 2})
            assert webhook.metric("podprof_cluster_versions") == 4
            new = workload("Deployment", app(image="tax:1.0"))
            assert "maxServicesPerDay" in webhook.admit(new).message and webhook.admit(new, old=new).allowed
            images = ("tax:1.1", "tax:latest", "vat:1.0")  # a release of what is there, a bad one, and a new service
            answers = [webhook.admit(workload("Deployment", app(image=image)), old=new) for image in images]
            assert [answer.allowed for answer in answers] == [True, False, False]

    def test_the_cluster_s_cap_spans_services(self, tmp_path):
        with Webhook(tmp_path, policy={"maxClusterVersionsPerDay": 2}) as webhook:
            answers = [webhook.mutate(pod(app(image=f"{name}:1.0")), namespace=name) for name in "abc"]
        assert list(map(version_of, answers)) == ["1.0", "1.0", "over-budget"] and "maxCluster" in answers[2].said


def test_files_reload_and_a_bad_one_leaves_the_last_good(tmp_path):
    ca = tmp_path / "ca.yaml"
    ca.write_text("first")
    with Webhook(tmp_path, policy="mode: warn", settings={"backendCaFile": str(ca)}) as webhook:
        webhook.write("policy", "mode: deny")
        webhook.write("ca", "second")
        # One review at a time, since `admit` expects the same answer twice.
        wait_for(lambda: config_of(webhook.review("/mutate", pod()).result)["backend"]["ca"] == "second", "the new CA")
        wait_for(lambda: not webhook.review("/validate", pod(LATEST)).allowed, "the new policy")

        webhook.write("policy", "# a comment\nmode: warn\nalow: [release]\n")
        webhook.write("settings", "enabled: maybe")
        assert 'line 3: unknown key "alow"' in webhook.await_log("last good policy")["message"]
        assert "line 1" in webhook.await_log("last good settings")["message"]
        assert (
            not webhook.admit(pod(LATEST)).allowed and webhook.metric('podprof_configuration_stale{file="policy"}') == 1
        )

        webhook.write("settings", "enabled: false")
        webhook.await_log("reloaded the settings")
        answer = webhook.admit(pod())
        assert answer.allowed and answer.result["spec"] == {"containers": [app()]} and "switched off" in answer.said


def test_deny_stays_in_force_while_injection_is_off(tmp_path):
    with Webhook(tmp_path, policy=POLICY, settings="enabled: false") as webhook:
        old = workload("Deployment", LATEST)
        assert '"latest"' in webhook.admit(old).message and not webhook.admit(pod(LATEST)).allowed
        assert webhook.admit(old, old=old).allowed
        answer = webhook.admit(owned(pod(LATEST), "ReplicaSet"))
        assert answer.allowed and answer.result["spec"] == {"containers": [LATEST]} and "profiled as" not in answer.said
        assert not status_of(answer.result)["injected"] and webhook.metric("podprof_cluster_versions") == 0


def test_audit_is_silent_about_env_from_but_records_it(webhook):
    made = pod(app(envFrom=[{"configMapRef": {"name": "m"}}]))
    audit, warn = (webhook.admit(made, namespace=mode) for mode in ("audit", "warn"))
    assert not audit.warnings and "envFrom" in status_of(audit.result)["containers"][0]["reasons"][0]
    assert "envFrom" in warn.said


def component(name, *args, image="argoproj/argocd:v2.9.3", **options):
    made = workload("Deployment", app(image=image, args=list(args)), **options)
    made["metadata"]["name"] = name
    return made


SERVER = component("server", "argocd-server", "--shard=1")


@pytest.mark.parametrize(
    ("other", "is_warned"),
    [
        (component("repo", "argocd-repo-server"), True),
        (component("fork", "argocd-server", "--shard=1", image="team/argocd:v2.9.3"), True),
        (component("server", "argocd-server", "--insecure"), False),
        (component("canary", "argocd-server", "--shard=2", image="mirror.example/argoproj/argocd:v2.10.0"), False),
        (component("repo", "argocd-repo-server", annotations={"service": "argocd"}), False),
    ],
)
def test_unlike_workloads_that_share_a_service_are_warned_and_keep_it(webhook, other, is_warned):
    assert not webhook.admit(SERVER).warnings
    answer = webhook.admit(other)
    assert answer.allowed and bool(answer.warnings) == is_warned
    assert not is_warned or all(text in answer.said for text in ('"argocd"', "of server", "podprof.dev/service"))
    rows = check(SERVER, other, policy="mode: deny")
    assert [(row["service"], row["verdict"]) for row in rows] == [("argocd", "ok")] * 2
    assert ("of server" in str(rows[1])) == is_warned


def test_a_service_is_not_shared_with_a_dry_run_or_another_namespace_and_audit_is_silent(webhook):
    webhook.admit(SERVER, dryRun=True)
    webhook.admit(SERVER, namespace="audit")
    for namespace in ("shop", "audit"):
        assert not webhook.admit(component("repo", "argocd-repo-server"), namespace=namespace).warnings
