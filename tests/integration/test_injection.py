"""What the real webhook does to pods and workloads. Each `mutate` also checks that a second pass changes nothing."""

import copy
import json

import pytest

from support.admission import (
    IMAGE,
    Webhook,
    app,
    config_of,
    load_case,
    named,
    pod,
    preloads,
    sidecar_of,
    status_of,
    template_of,
    workload,
)

AGENT = "/podprof/libpodprof.so"
MOUNT = {"name": "podprof", "mountPath": "/podprof", "subPath": "containers/app", "readOnly": True}
PRELOAD_LIST = {
    "name": "podprof-preload",
    "mountPath": "/etc/ld.so.preload",
    "subPath": "ld.so.preload",
    "readOnly": True,
}
SETTINGS = {
    "config": {
        "backend": {"kind": "pyroscope", "endpoint": "https://p.example", "tenant": "$(TEAM)$$"},
        "metricsPort": 9464,
    },
    "tokenAudience": "pool",
    "env": [{"name": "HTTPS_PROXY", "valueFrom": {"secretKeyRef": {"name": "proxy", "key": "url"}}}],
    "imagePullPolicy": "Always",
    "imagePullSecrets": [{"name": "registry"}],
    "architectures": ["amd64"],
}


@pytest.fixture(scope="module")
def webhook(tmp_path_factory):
    with Webhook(tmp_path_factory.mktemp("webhook"), policy={"maxVersionsPerDay": 0}, settings=SETTINGS) as running:
        yield running


def containers(thing):
    return template_of(thing)["spec"]["containers"]


def profiled(thing):
    return [(entry["name"], entry["service"], entry["version"]) for entry in config_of(thing)["containers"]]


def env(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


def affinity(key, operator, *values):
    terms = [{"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}]
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}


class TestPodsThatBrokeOtherInjectors:
    def test_bare_pod(self, webhook):
        answer = webhook.mutate(*load_case("bare-pod"))
        assert profiled(answer.result) == [("app", "cart", "1.4.2")] and not answer.warnings
        assert containers(answer.result)[0]["volumeMounts"] == [MOUNT]
        paths = [operation["path"] for operation in answer.patch]
        assert "/metadata/annotations/podprof.dev~1status" in paths and len(set(paths)) == len(paths)
        assert answer.result["metadata"]["labels"] == {"podprof.dev/injected": "true"}

    def test_already_injected(self, webhook):
        (before,) = load_case("already-injected")
        after = webhook.mutate(before).result
        assert containers(after)[0] == containers(before)[0] and preloads(containers(after)[1]) == [AGENT]
        assert sidecar_of(after)["image"] == sidecar_of(before)["image"]
        assert named(after["spec"]["volumes"], "podprof") == before["spec"]["volumes"][0]
        assert profiled(after) == [("app", "cart", "1.4.2"), ("late", "stock", "3.1.0")]

    def test_autoscaler_volumes(self, webhook):
        (before,) = load_case("autoscaler-volumes")
        after = webhook.mutate(before).result
        assert named(after["spec"]["volumes"], "podprof")["emptyDir"] == {"medium": "Memory", "sizeLimit": "32Mi"}
        assert after["metadata"]["annotations"].keys() - before["metadata"]["annotations"].keys() == {
            "podprof.dev/status"
        }

    def test_digest_and_port(self, webhook):
        after = webhook.mutate(*load_case("digest-and-port")).result
        assert profiled(after) == [
            ("both", "cart", "1.4.2"),
            ("pinned", "stock", "sha256-fedcba987654"),
            ("neither", "tax", "unversioned"),
        ]
        assert list(after["metadata"]["labels"].values()) == ["true"]

    def test_job_pod(self, webhook):
        (old,) = load_case("job-pod-update")
        created = webhook.mutate(old).result
        assert profiled(created) == [("app", "report", "unversioned")] and config_of(created)["job"]
        assert webhook.mutate(old, old=old).patch == []

    def test_mesh_proxy_first(self, webhook):
        (before,) = load_case("mesh-proxy-first")
        answer = webhook.mutate(before)
        assert profiled(answer.result) == [("app", "cart", "1.4.2")] and not answer.warnings
        assert containers(answer.result)[0] == containers(before)[0]
        assert [each["name"] for each in answer.result["spec"]["initContainers"]] == ["istio-init", "podprof"]
        assert not [key for key in sidecar_of(answer.result) if key.endswith("Probe")]

    def test_not_injectable(self, webhook):
        for before, reason in zip(load_case("not-injectable"), ("static pod", "Windows", "Windows")):
            answer = webhook.mutate(before)
            assert answer.result["spec"] == before["spec"] and reason in answer.said
            assert answer.patch == [] if reason == "static pod" else reason in status_of(answer.result)["skipped"]

    def test_preload_indirect(self, webhook):
        (before,) = load_case("preload-indirect")
        answer = webhook.mutate(before)
        keyed, bulk, plain = containers(answer.result)
        assert keyed["env"] == containers(before)[0]["env"] + env(LD_PRELOAD=AGENT + ":$(LD_PRELOAD)")
        assert preloads(bulk) == preloads(plain) == [AGENT]
        (warning,) = answer.warnings
        assert "bulk" in warning and "envFrom" in warning and "podprof.dev/preload: file" in warning

    def test_preload_literal(self, webhook):
        after = webhook.mutate(*load_case("preload-literal")).result
        assert containers(after)[0]["env"] == env(
            LD_PRELOAD=AGENT + ":/usr/lib/libjemalloc.so.2", BANNER="preloading $(LD_PRELOAD)"
        )

    def test_restricted_uid_range(self, webhook):
        assert sidecar_of(webhook.mutate(*load_case("restricted-uid-range")).result)["securityContext"] == {
            "runAsNonRoot": True,
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        }

    def test_rollout_owner(self, webhook):
        (before,) = load_case("rollout-owner")
        assert profiled(webhook.mutate(before).result) == [("app", "cart", "1.4.2")]
        containers(before)[0]["image"] = "cart:latest"
        answer = webhook.mutate(before)
        assert profiled(answer.result) == [("app", "cart", "unversioned")] and "template hash" in answer.said

    def test_unknown_fields(self, webhook):
        (before,) = load_case("unknown-fields")
        answer = webhook.mutate(before)
        assert {operation["op"] for operation in answer.patch} == {"add"}
        assert answer.result["spec"]["fieldFromTheFuture"] == {"budget": 9007199254740993}
        for key in ("initContainers", "volumes"):
            assert answer.result["spec"][key][:1] == before["spec"][key]

    def test_a_sidecar_that_lost_its_restart_policy_is_mended_or_named(self, webhook):
        injected = webhook.mutate(pod()).result
        damaged = copy.deepcopy(injected)
        del sidecar_of(damaged)["restartPolicy"]
        assert "restartPolicy" in webhook.review("/validate", damaged).said
        assert webhook.mutate(damaged).result == injected

    def test_a_pod_that_missed_its_injection_is_reported(self, webhook):
        metric = 'podprof_reviews_total{phase="validate",outcome="missed"}'
        before = webhook.metric(metric)
        answer = webhook.review("/validate", pod())
        assert answer.allowed and "no sidecar" in answer.said and webhook.metric(metric) == before + 1


class TestAnnotations:
    @pytest.mark.parametrize("word", ["true", "True", "yes", "on", "1", "enabled", " TRUE "])
    def test_ways_to_say_yes(self, webhook, word):
        assert sidecar_of(webhook.mutate(pod(annotations={"enabled": word})).result)["image"] == IMAGE

    @pytest.mark.parametrize("word", ["false", "No", "off", "0", "disabled", "flase"])
    def test_a_pod_opts_out_of_its_namespace(self, webhook, word):
        assert webhook.mutate(pod(annotations={"enabled": word}), "/mutate/namespace").patch == []

    def test_a_namespace_opts_its_pods_in(self, webhook):
        plain = pod()
        del plain["metadata"]["annotations"]
        assert webhook.mutate(plain).patch == []
        assert status_of(webhook.mutate(plain, "/mutate/namespace").result)["injected"]

    def test_a_container_s_own_value_wins(self, webhook):
        annotations = {
            "service": "shop",
            "service.two": "tax",
            "version.two": "2.0",
            "types": "CPU, heap",
            "types.two": "wall",
        }
        after = webhook.mutate(pod(app(), app("two"), annotations=annotations)).result
        assert profiled(after) == [("app", "shop", "1.4.2"), ("two", "tax", "2.0")]
        assert [entry["types"] for entry in config_of(after)["containers"]] == [["cpu", "heap"], ["wall"]]
        assert [entry["versionSource"] for entry in status_of(after)["containers"]] == ["tag", "annotation"]

    def test_named_containers_may_be_proxies_and_native_sidecars(self, webhook):
        starters = [app("migrate"), app("shipper", restartPolicy="Always")]
        before = pod(
            app(), app("istio-proxy"), annotations={"containers": "istio-proxy, shipper"}, initContainers=starters
        )
        after = webhook.mutate(before).result
        assert [name for name, _, _ in profiled(after)] == ["istio-proxy", "shipper"]
        assert [each["name"] for each in after["spec"]["initContainers"]] == ["migrate", "podprof", "shipper"]
        assert containers(after)[0] == app() and preloads(after["spec"]["initContainers"][2]) == [AGENT]

    @pytest.mark.parametrize(
        ("annotations", "advice"),
        [
            ({"verison": "1.0"}, "podprof.dev/version?"),
            ({"Service": "a"}, "podprof.dev/service?"),
            ({"port": "6060"}, "podprof.dev/pprof-port?"),
            ({"type.app": "cpu"}, "podprof.dev/types.app?"),
            ({"podprof.io/types": "cpu"}, "podprof.dev/types?"),
            ({"enabled.app": "true"}, "podprof.dev/containers?"),
            ({"enabled": "ture"}, '"true"?'),
            ({"paused": "of"}, '"off"?'),
            ({"types": "cpu,haep"}, '"heap"?'),
            ({"runtime": "golang"}, '"go"?'),
            ({"runtime": "java"}, '"auto"?'),
            ({"preload": "files"}, '"file"?'),
            ({"containers": "ap"}, '"app"?'),
            ({"version.apq": "1.0"}, '"app"?'),
            ({"pprof-port": "70000"}, "such as 6060"),
            ({"sidecar-memory": "64"}, "such as 128Mi"),
            ({"sidecar-cpu": "-1"}, "such as 50m"),
            ({"runtime": "a\nb\x1b[2J\x85"}, '"a b [2J  "'),
        ],
    )
    @pytest.mark.parametrize("kind", ["Pod", "Deployment"])
    def test_a_mistake_gets_the_nearest_right_thing(self, webhook, kind, annotations, advice):
        made = pod(annotations=annotations) if kind == "Pod" else workload(kind, annotations=annotations)
        assert advice in webhook.mutate(made).said and advice in webhook.review("/validate", made).said

    def test_many_warnings_stay_within_the_api_server_s_allowance(self, webhook):
        warnings = webhook.mutate(pod(annotations={f"key-{index}-{'x' * 50}": "" for index in range(500)})).warnings
        assert sum(map(len, warnings)) < 4096 and f"and {501 - len(warnings)} more" in warnings[-1]


class TestContainers:
    @pytest.mark.parametrize(
        ("before", "after"),
        [
            ("", AGENT),
            ("a.so b.so", f"{AGENT}:a.so b.so"),
            ("/lib/libasan.so.8 a.so", f"/lib/libasan.so.8:{AGENT}:a.so"),
            (f"a.so {AGENT}", f"a.so {AGENT}"),
            (f"/opt{AGENT}", f"{AGENT}:/opt{AGENT}"),
        ],
    )
    def test_the_agent_joins_a_preload_list(self, webhook, before, after):
        assert preloads(containers(webhook.mutate(pod(app(env=env(LD_PRELOAD=before)))).result)[0]) == [after]

    def test_an_optional_reference_never_stays_literal(self, webhook):
        entry = {"name": "LD_PRELOAD", "valueFrom": {"configMapKeyRef": {"name": "a", "key": "b", "optional": True}}}
        assert preloads(containers(webhook.mutate(pod(app(env=[entry]))).result)[0]) == [
            "",
            None,
            AGENT + ":$(LD_PRELOAD)",
        ]

    def test_preload_file_leaves_the_environment_alone_and_the_kubelet_writes_the_file(self, webhook):
        after = webhook.mutate(pod(annotations={"preload": "file"})).result
        assert containers(after) == [app(volumeMounts=[MOUNT, PRELOAD_LIST])]
        (item,) = named(after["spec"]["volumes"], PRELOAD_LIST["name"])["downwardAPI"]["items"]
        key = item["fieldRef"]["fieldPath"].split("'")[1]
        assert (item["path"], after["metadata"]["annotations"][key]) == (PRELOAD_LIST["subPath"], AGENT + "\n")

    def test_a_preload_list_of_an_earlier_injection_is_replaced_or_taken_out(self, webhook):
        earlier = {**PRELOAD_LIST, "name": "podprof", "subPath": "containers/app/ld.so.preload"}
        for way, wanted in {"file": [MOUNT, PRELOAD_LIST], "env": [MOUNT]}.items():
            made = pod(app(volumeMounts=[MOUNT, earlier]), annotations={"preload": way})
            assert containers(webhook.mutate(made).result)[0]["volumeMounts"] == wanted

    def test_go_gets_the_launcher_and_no_preload(self, webhook):
        after = webhook.mutate(pod(app(command=["/server", "-v"], args=["x"]), annotations={"runtime": "go"})).result
        assert containers(after)[0] == app(
            command=["/podprof/podprof-launch", "/server", "-v"], args=["x"], volumeMounts=[MOUNT]
        )
        assert config_of(after)["containers"][0]["runtime"] == "go"

    def test_go_with_no_command_is_left_alone_and_told_what_to_add(self, webhook):
        before = pod(app(args=["x"]), annotations={"runtime": "go"})
        answer = webhook.mutate(before)
        assert answer.result["spec"] == before["spec"] and "add command: [" in answer.said
        with_port = webhook.mutate(pod(annotations={"runtime": "go", "pprof-port": "6060"})).result
        assert containers(with_port) == [app()] and config_of(with_port)["containers"][0]["pprofPort"] == 6060

    def test_a_pod_s_pprof_port_goes_to_the_container_that_declares_it(self, webhook):
        members = [app(), app("two", ports=[{"containerPort": 6060}]), app("three")]
        after = webhook.mutate(pod(*members, annotations={"pprof-port": "6060", "pprof-port.three": "7070"})).result
        assert [entry.get("pprofPort") for entry in config_of(after)["containers"]] == [None, 6060, 7070]

    def test_a_copied_pod_loses_what_the_sidecar_will_not_publish(self, webhook):
        members = [app(), app("go", command=["/server"]), app("c", env=env(LD_PRELOAD="a.so")), app("d")]
        copied = webhook.mutate(pod(*members, annotations={"runtime.go": "go"})).result
        copied["metadata"]["annotations"]["podprof.dev/containers"] = "app"
        _, go, allocator, plain = containers(webhook.mutate(copied).result)
        assert (go["command"], preloads(allocator), preloads(plain)) == (["/server"], ["a.so"], [])

    def test_a_renamed_container_gets_its_own_folder(self, webhook):
        copied = webhook.mutate(pod()).result
        containers(copied)[0]["name"] = "renamed"
        assert containers(webhook.mutate(copied).result)[0]["volumeMounts"] == [
            {**MOUNT, "subPath": "containers/renamed"}
        ]

    def test_a_container_with_its_own_copy_of_the_agent_keeps_it(self, webhook):
        own = app("own", env=env(LD_PRELOAD=AGENT), volumeMounts=[{"name": "x", "mountPath": "/podprof"}])
        assert containers(webhook.mutate(pod(app(), own)).result)[1] == own

    def test_labkit_is_configured_and_nothing_is_injected(self, webhook):
        own = env(GITLAB_CONTINUOUS_PROFILING="stackdriver?service_version=$(POD_NAME)&project_id=p")
        after = webhook.mutate(
            pod(app(), app("two", env=own), annotations={"runtime": "labkit", "version": "1.5.0+b7"})
        ).result
        value = "stackdriver?service=cart&service_version=1.5.0%2Bb7"
        wanted = [
            app(env=env(GITLAB_CONTINUOUS_PROFILING=value)),
            app("two", env=env(GITLAB_CONTINUOUS_PROFILING=value + "&project_id=p")),
        ]
        assert after["spec"] == {"containers": wanted}

    def test_containers_past_the_sidecar_s_limit_are_named(self, webhook):
        answer = webhook.mutate(pod(*(app(f"c{index}") for index in range(500))))
        assert len(profiled(answer.result)) == 64 and "c64: not profiled" in answer.said
        assert len(status_of(answer.result)["containers"]) + status_of(answer.result)["omitted"] == 500


def sized(requests=None, limits=None):
    return app(resources={"requests": requests, "limits": limits})


class TestSidecar:
    ROOMY = {"cpu": "100m", "memory": "64Mi"}
    SMALL = {"cpu": "10m", "memory": "16Mi"}
    GUARANTEED = sized({"cpu": "1000m", "memory": "1Gi"}, {"cpu": "1e0", "memory": "1073741824"})

    @pytest.mark.parametrize(
        ("made", "wanted"),
        [
            (pod(), {}),
            (pod(sized({"cpu": "0"}), annotations={"sidecar-cpu": "1"}), {}),
            (pod(GUARANTEED), {"requests": ROOMY, "limits": ROOMY}),
            (pod(sized(limits={"cpu": 1, "memory": "1G"})), {"requests": ROOMY, "limits": ROOMY}),
            (pod(GUARANTEED, initContainers=[app("setup")]), {"requests": SMALL, "limits": {"memory": "64Mi"}}),
            (pod(sized({"cpu": "50m"})), {"requests": SMALL, "limits": {"memory": "64Mi"}}),
            (pod(sized({"cpu": "50m"}, {"cpu": "1"})), {"requests": SMALL, "limits": ROOMY}),
            (pod(sized({"cpu": "50m"}), resources={"limits": {"memory": "1Gi"}}), {}),
            (
                pod(GUARANTEED, annotations={"sidecar-cpu": "0.25", "sidecar-memory": "0.5Gi"}),
                dict.fromkeys(("requests", "limits"), {"cpu": "250m", "memory": "512Mi"}),
            ),
            (
                pod(sized({"cpu": "50m"}, {"cpu": "1"}), annotations={"sidecar-cpu": "2"}),
                {"requests": {**SMALL, "cpu": "2"}, "limits": {**ROOMY, "cpu": "2"}},
            ),
        ],
    )
    def test_its_size_keeps_the_pod_s_class_autoscaling_and_budget(self, webhook, made, wanted):
        assert sidecar_of(webhook.mutate(made).result)["resources"] == wanted

    def test_it_does_not_inherit_root(self, webhook):
        assert (
            sidecar_of(webhook.mutate(pod(securityContext={"runAsUser": 0})).result)["securityContext"]["runAsUser"] > 0
        )

    def test_settings_reach_it(self, webhook):
        after = webhook.mutate(pod(imagePullSecrets=[{"name": "own"}])).result
        sidecar = sidecar_of(after)
        assert config_of(after)["backend"] == {**SETTINGS["config"]["backend"], "tokenFile": "/var/run/podprof/token"}
        assert "$" not in named(sidecar["env"], "PODPROF_CONFIG")["value"]
        assert SETTINGS["env"][0] in sidecar["env"] and sidecar["imagePullPolicy"] == "Always"
        assert after["spec"]["imagePullSecrets"] == [{"name": "own"}, {"name": "registry"}]
        assert (
            named(after["spec"]["volumes"], "podprof-pod")["projected"]["sources"][1]["serviceAccountToken"]["audience"]
            == "pool"
        )

    def test_its_metrics_port_yields_to_the_app_and_the_node(self, webhook):
        pods = [pod(), pod(hostNetwork=True), pod(app(ports=[{"containerPort": 9464}]))]
        assert [config_of(webhook.mutate(made).result)["metricsPort"] for made in pods] == [9464, 0, 0]


@pytest.mark.parametrize(
    ("made", "reason"),
    [
        (pod(nodeSelector={"beta.kubernetes.io/os": "windows"}), "Windows"),
        (pod(affinity=affinity("kubernetes.io/os", "In", "windows", "linux")), "Windows"),
        (pod(affinity=affinity("kubernetes.io/os", "NotIn", "linux")), "Windows"),
        (pod(securityContext={"windowsOptions": {"hostProcess": True}}), "Windows"),
        (pod(app(securityContext={"windowsOptions": {"hostProcess": True}})), "Windows"),
        (pod(nodeSelector={"kubernetes.io/arch": "arm64"}), "architecture"),
        (pod(affinity=affinity("kubernetes.io/arch", "NotIn", "amd64")), "architecture"),
        (pod(app("podprof")), "container of its own"),
        (pod(initContainers=[app("podprof", command=["sh"])]), "container of its own"),
        (pod(volumes=[{"name": "podprof", "configMap": {"name": "x"}}]), "volume of its own"),
        (pod(app(volumeMounts=[{"name": "x", "mountPath": "/podprof/"}])), "mounts something else"),
        (pod(app(volumeMounts=[{"name": "x", "mountPath": "/podprof/data"}])), "mounts something else"),
        (pod(app(volumeMounts=[{"name": "x", "mountPath": "/etc"}]), annotations={"preload": "file"}), "preload: env"),
        (pod(volumes=[{"name": "podprof-preload", "emptyDir": {}}]), "volume of its own"),
        (pod(app(volumeDevices=[{"devicePath": "/etc/ld.so.preload"}]), annotations={"preload": "file"}), "a device"),
        (pod(app("istio-proxy")), "no container is selected"),
        (pod(*(app(f"c{index}") for index in range(2001))), "2,000 containers"),
    ],
)
def test_a_skip_leaves_the_spec_alone_and_records_why(webhook, made, reason):
    answer = webhook.mutate(made)
    assert answer.result["spec"] == made["spec"] and "labels" not in answer.result["metadata"]
    assert reason in answer.said and reason in json.dumps(status_of(answer.result))


@pytest.mark.parametrize(
    "made",
    [
        pod(affinity=affinity("kubernetes.io/os", "NotIn", "windows")),
        pod(affinity=affinity("kubernetes.io/arch", "In", "arm64", "amd64")),
        pod(app("envoy")),
        pod(app(volumeMounts=[{"name": "x", "mountPath": "/podprofile"}])),
        pod(app(env=None, volumeMounts=[]), volumes=None, initContainers=[]),
        pod(annotations={"example.com/note": "a\0b \\u0000"}),
    ],
)
def test_a_near_miss_is_injected(webhook, made):
    assert len(profiled(webhook.mutate(made).result)) == 1


@pytest.mark.parametrize(
    "made",
    [
        pod(volumes={"name": "not a list"}),
        pod(app(env="text")),
        pod(annotations={"example.com/filler": "x" * (256 * 1024 - 100)}),
        pod(app(env=env(LD_PRELOAD="x" * (128 * 1024 - 70)))),
        pod(app(args=["x" * ((3 << 19) - 2000)])),
    ],
    ids=["volumes", "env", "annotations", "preload", "etcd"],
)
def test_on_doubt_the_pod_is_admitted_unchanged_with_the_reason(webhook, made):
    answer = webhook.mutate(made)
    assert answer.patch == [] and "admitted unchanged" in answer.said


def test_subresources_and_other_kinds_are_ignored(webhook):
    assert webhook.mutate(pod(), subResource="ephemeralcontainers").patch == []
    assert webhook.mutate(pod(), operation="DELETE").patch == []
    assert webhook.mutate({**workload("Job"), "apiVersion": "batch.volcano.sh/v1alpha1"}).patch == []


class TestMirroring:
    MIRRORED = "podprof.dev/mirrored"

    @staticmethod
    def annotations(thing):
        return template_of(thing)["metadata"].get("annotations", {})

    @pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet", "CronJob", "Rollout"])
    def test_annotations_come_change_and_go(self, webhook, kind):
        first = webhook.mutate(workload(kind, annotations={"types.app": "cpu", "typo": "x"})).result
        assert self.annotations(first) == {
            "podprof.dev/enabled": "true",
            "podprof.dev/types.app": "cpu",
            self.MIRRORED: "podprof.dev/enabled,podprof.dev/types.app",
        }
        assert template_of(first)["spec"] == {"containers": [app()]}
        edited = copy.deepcopy(first)
        edited["metadata"]["annotations"]["podprof.dev/types.app"] = "heap"
        second = webhook.mutate(edited, old=first).result
        assert self.annotations(second)["podprof.dev/types.app"] == "heap"
        assert self.annotations(webhook.mutate({**second, "metadata": {"name": "cart"}}, old=second).result) == {}

    def test_a_job_is_mirrored_only_when_created_and_a_replica_set_never(self, webhook):
        job = workload("Job")
        assert self.annotations(webhook.mutate(job).result)["podprof.dev/enabled"] == "true"
        assert webhook.mutate(job, old=job).patch == []
        answer = webhook.mutate(workload("ReplicaSet"))
        assert answer.patch == [] and "put them in its pod template" in answer.said

    def test_a_value_written_in_the_template_wins_and_stays(self, webhook):
        first = webhook.mutate(workload("Deployment", annotations={"version": "1.0"})).result
        edited = copy.deepcopy(first)
        self.annotations(edited)["podprof.dev/version"] = "2.0"
        second = webhook.mutate(edited, old=first).result
        assert self.annotations(second)[self.MIRRORED] == "podprof.dev/enabled"
        third = webhook.mutate({**second, "metadata": {"name": "cart"}}, old=second).result
        assert self.annotations(third) == {"podprof.dev/version": "2.0"}

    @pytest.mark.parametrize("kind", ["Deployment", "CronJob"])
    @pytest.mark.parametrize("side", ["client", "server"])
    def test_an_annotation_that_an_apply_moves_into_the_template_stays(self, webhook, kind, side):
        def fields(node):
            return {f"f:{key}": fields(value) for key, value in node.items()} if isinstance(node, dict) else {}

        def after_applying(annotations):
            manifest = {**workload(kind), "metadata": {"name": "cart"}}
            template_of(manifest)["metadata"]["annotations"] = annotations
            records = {
                "client": {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(manifest)}},
                "server": {"managedFields": [{"operation": "Apply", "fieldsV1": fields(manifest)}]},
            }
            merged = {**live, "metadata": {"name": "cart", **records[side]}}
            return self.annotations(webhook.mutate(merged, old=live).result)

        live = webhook.mutate(workload(kind)).result
        assert after_applying({"podprof.dev/enabled": "true"}) == {"podprof.dev/enabled": "true"}
        assert after_applying({}) == {}
        assert after_applying(self.annotations(live)) == {}  # saved from the cluster, copies and all

    def test_a_rollout_that_refers_to_another_workload_says_where_to_annotate(self, webhook):
        answer = webhook.mutate(
            {**workload("Rollout"), "spec": {"workloadRef": {"kind": "Deployment", "name": "cart"}}}
        )
        assert answer.patch == [] and "annotate the workload that holds the template" in answer.said
