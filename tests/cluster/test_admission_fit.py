"""What a real API server and kubelet make of a pod with podprof, beside the same pod without it."""

import json
import os
import secrets
from pathlib import Path

import pytest

from support import workloads
from support.admission import named, sidecar_of, status_of
from support.cluster import is_injected, is_ready, name_of
from support.faults import PLACES, plant
from support.generated_limits import generate_pod, generate_rules, limit_range, quota
from support.native import program
from support.workloads import ENABLED, container

TOKEN = "/var/run/secrets/kubernetes.io/serviceaccount/token"
NAMESPACES, PODS_IN_EACH = 40, 25
ETCD_MAX_BYTES = 3 << 19


def idle(resources=None, **spec):
    return workloads.pod("idle", container("app", "cart:1.4.2", "true", resources=resources or {}), **spec)


def attempt(cluster, namespace, pod, enabled="true", query="?dryRun=All"):
    """The pod as the API server would store it, or its Status."""
    annotations = {**pod["metadata"]["annotations"], "podprof.dev/enabled": enabled}
    body = {**pod, "metadata": {**pod["metadata"], "annotations": annotations}}
    return cluster.api("POST", f"/api/v1/namespaces/{namespace}/pods{query}", body)[1]


def plain_copy(pod):
    return {**pod, "metadata": {key: pod["metadata"][key] for key in ("name", "annotations")}}


def post(cluster, namespace, thing):
    return cluster.api("POST", f"/api/v1/namespaces/{namespace}/{thing['kind'].lower()}s", thing)[0] == 201


def await_rules(cluster):
    """Watches keep their order, so whoever knows of rules that are made now knows of all earlier ones."""
    namespace = cluster.create_namespace(f"latest-rules-{secrets.token_hex(2)}")
    cluster.apply(namespace, limit_range({"min": {"memory": "40Mi"}}), quota({"requests.cpu": "1"}))

    def are_known():
        small, full = (attempt(cluster, namespace, idle({"requests": {"cpu": cpu}})) for cpu in ("1m", "1"))
        too_large = attempt(cluster, namespace, idle({"requests": {"cpu": "2"}}), "false")
        is_sized = small["kind"] == "Pod" and sidecar_of(small)["resources"]["requests"]["memory"] == "40Mi"
        return is_sized and full["kind"] == "Pod" and "exceeded quota" in too_large.get("message", "")

    def are_counted():
        return all(each["status"].get("used") for each in cluster.api("GET", "/api/v1/resourcequotas")[1]["items"])

    cluster.wait(lambda: are_counted() and all(are_known() for _ in range(5)), "the rules to spread", namespace)
    cluster.delete_namespace(namespace)


def test_limit_ranges_and_quotas_refuse_no_pod_for_its_sidecar(cluster, podprof, figure):
    namespaces = [f"limits-{secrets.token_hex(2)}-{seed}" for seed in range(NAMESPACES)]
    for seed, name in enumerate(namespaces):
        cluster.api("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
        post(cluster, name, {"kind": "ServiceAccount", "metadata": {"name": "default"}})
        for rule in generate_rules(seed):
            post(cluster, name, rule)
    await_rules(cluster)
    harmed, injected, skipped = [], 0, 0
    for index in range(NAMESPACES * PODS_IN_EACH):
        name, pod = namespaces[index % NAMESPACES], generate_pod(index)
        plain = attempt(cluster, name, pod, "false")
        if plain["kind"] != "Pod":
            continue
        if index % 3 == 0:  # it arrives with a sidecar that was sized with no regard to the rules
            pod = plain_copy(attempt(cluster, "default", plain_copy(plain)))
        profiled = attempt(cluster, name, pod)
        if profiled["kind"] != "Pod" or profiled["status"]["qosClass"] != plain["status"]["qosClass"]:
            harmed.append(f"{name} {name_of(pod)}: {profiled.get('message', 'another QoS class')}")
        elif is_injected(profiled):
            injected += 1
        else:
            skipped += 1
            assert any(word in status_of(profiled)["skipped"] for word in ("LimitRange", "ResourceQuota"))
    figure(
        f"pods that pass random limits without podprof: {injected} injected, {skipped} skipped, {len(harmed)} harmed"
    )
    for name in namespaces:
        cluster.api("DELETE", f"/api/v1/namespaces/{name}")
    assert not harmed, "\n".join(harmed)
    assert injected > 200 and injected > 4 * skipped > 0


def unusual_pods():
    def with_app(**fields):
        return workloads.pod("idle", {**container("app", "cart:1.4.2", "true"), **fields})

    bare = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    local = {"runAsNonRoot": True, "seccompProfile": {"type": "Localhost", "localhostProfile": "strict.json"}}
    inheriting = with_app(securityContext=bare)
    inheriting["spec"]["securityContext"] = local
    claim = {"name": "disk", "persistentVolumeClaim": {"claimName": "disk"}}
    device = with_app(volumeDevices=[{"name": "disk", "devicePath": "/etc/ld.so.preload"}])
    device["spec"]["volumes"] = [claim]
    host_process = idle(hostNetwork=True, securityContext={"windowsOptions": {"hostProcess": True}})
    own_host_process = with_app(securityContext={"windowsOptions": {"hostProcess": True}})
    own_host_process["spec"]["hostNetwork"] = True
    return [
        *(inheriting, device, host_process, own_host_process),
        *(idle(**{key: True}) for key in ("hostNetwork", "hostPID", "shareProcessNamespace")),
        *(idle(**{key: False}) for key in ("hostUsers", "automountServiceAccountToken")),
        *(idle(volumes=[{**claim, "name": f"podprof{end}"}]) for end in ("", "-pod", "-preload", "-sandbox")),
        with_app(securityContext={"runAsUser": 0}),
        with_app(securityContext={"privileged": True}),
        with_app(name="podprof"),
        with_app(ports=[{"name": "podprof-metrics", "containerPort": 9464}]),
        {**with_app(securityContext={}), "spec": {**with_app(securityContext={})["spec"], "os": {"name": "windows"}}},
    ]


@pytest.mark.parametrize("level", ["privileged", "baseline", "restricted"])
def test_no_level_of_pod_security_refuses_an_unusual_pod_for_its_sidecar(cluster, podprof, level):
    namespace = cluster.create_namespace(f"unusual-{level}-{secrets.token_hex(2)}", level=level)
    admitted = [pod for pod in unusual_pods() if attempt(cluster, namespace, pod, "false")["kind"] == "Pod"]
    replies = []
    for annotations in ({}, {"podprof.dev/preload": "file"}, {"openshift.io/scc": "any"}):
        for pod in admitted:
            pod["metadata"]["annotations"] = annotations
            replies.append(attempt(cluster, namespace, pod))
    assert [reply["message"] for reply in replies if reply["kind"] != "Pod"] == []
    assert sum(map(is_injected, replies)) >= 15
    cluster.delete_namespace(namespace)


def test_a_limit_range_s_defaults_take_nothing_from_a_pod_s_own_budget(cluster, podprof, namespace):
    sizes = {"cpu": "500m", "memory": "256Mi"}
    cluster.apply(namespace, limit_range({"default": {**sizes, "example.com/gpu": "1"}}))
    await_rules(cluster)
    pod = attempt(cluster, namespace, {**idle(), "spec": {**idle()["spec"], "resources": {"limits": sizes}}})
    assert sidecar_of(pod)["resources"] == {
        "requests": {"cpu": "0", "memory": "0", "example.com/gpu": "0"},
        "limits": {"cpu": "100m", "memory": "64Mi", "example.com/gpu": "0"},
    }


def test_the_last_room_in_a_quota_goes_to_the_app(cluster, podprof, namespace):
    cluster.apply(namespace, quota({"requests.memory": "216Mi"}))
    await_rules(cluster)
    pod = idle({"requests": {"memory": "100Mi"}}, schedulerName="none")
    assert is_injected(attempt(cluster, namespace, pod, query=""))
    pod["metadata"]["name"] = "second"
    second = cluster.wait(lambda: attempt(cluster, namespace, pod, query="").get("spec"), "room", namespace)
    assert "initContainers" not in second
    assert 'ResourceQuota "cap" has no room' in podprof.cli("doctor", "-n", namespace, "second").stdout
    cluster.kubectl("delete", "-n", namespace, "resourcequota", "cap")
    pod["metadata"]["name"] = "third"
    cluster.wait(lambda: is_injected({"spec": {}, **attempt(cluster, namespace, pod)}), "the quota's end", namespace)


def test_a_pod_that_etcd_can_just_store_is_still_stored(cluster, podprof, namespace):
    pod = idle(schedulerName="none")
    pod["spec"]["containers"][0]["args"] = ["x" * (ETCD_MAX_BYTES - 2000)]
    for enabled in ("false", "true"):
        pod["metadata"]["name"] = f"large-{enabled}"
        assert attempt(cluster, namespace, pod, enabled, query="")["kind"] == "Pod", enabled


def runtime_class(name, handler):
    return {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": name}, "handler": handler}


def test_a_runtime_class_is_known_by_its_handler_and_the_chart_has_the_last_word(cluster, podprof, namespace):
    handlers = {"untrusted": "runsc", "gpu": "nvidia"}
    classes = [runtime_class(name, handler) for name, handler in handlers.items()]

    def injected():
        pods = {name: attempt(cluster, namespace, idle(runtimeClassName=name)) for name in handlers}
        return [name for name, pod in pods.items() if is_injected({"spec": {}, **pod})]

    cluster.apply(namespace, *classes)
    try:
        cluster.wait(lambda: all(injected() == ["gpu"] for _ in range(5)), "the classes", namespace)
        app = container("app", "cart:1.4.2", "true")
        options = {"annotations": ENABLED, "runtimeClassName": "untrusted", "schedulerName": "none"}
        warnings = cluster.apply(namespace, workloads.deployment("boxed", app, **options)).stderr
        cluster.wait(lambda: cluster.pods(namespace), "its pod", namespace)
        reports = [podprof.cli(command, "-n", namespace) for command in ("doctor", "audit")]
        assert [report.returncode for report in reports] == [1, 1]
        for said in (warnings, *(" ".join(report.stdout.split()) for report in reports)):
            assert '"untrusted" is gVisor' in said and "injection.runtimeClasses.profile" in said
        with podprof.configured({"injection": {"runtimeClasses": {"profile": ["untr*"], "skip": ["*"]}}}):
            assert injected() == ["untrusted"]
    finally:
        cluster.kubectl("delete", "runtimeclass", *handlers)


def test_a_kubelet_runs_the_volumes_that_a_sandbox_gets(cluster, podprof, namespace, shop):
    """The class only has Kata's name. tests/integration/test_runtime_classes.py has a real sandbox, but no kubelet."""
    cluster.apply(namespace, runtime_class("kata-by-name", "runc"))
    options = {"annotations": ENABLED, "runtimeClassName": "kata-by-name"}
    try:
        with podprof.configured({"injection": {"runtimeClasses": {"profile": ["kata-by-name"]}}}):
            cluster.apply(namespace, workloads.deployment("walled", container("app", shop, "shop"), **options))
            (pod,) = cluster.rolled_out(namespace, "walled")
            assert named(pod["spec"]["containers"][0]["volumeMounts"], "podprof-sandbox")
            podprof.await_profile(namespace, "shop")
            assert "may not share the volume podprof-sandbox" in podprof.cli("doctor", "-n", namespace, "walled").stdout
    finally:
        cluster.kubectl("delete", "runtimeclass", "kata-by-name")


def test_doctor_names_a_rule_of_the_cluster_s_own_that_refuses_the_sidecar(cluster, podprof, namespace):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    validation = {"expression": "!has(object.spec.initContainers)", "message": "no strangers"}
    scope = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}}}
    specs = {
        "ValidatingAdmissionPolicy": {"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]},
        "ValidatingAdmissionPolicyBinding": {
            "policyName": namespace,
            "validationActions": ["Deny"],
            "matchResources": scope,
        },
    }
    header = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": namespace}}
    cluster.apply(namespace, *({**header, "kind": kind, "spec": spec} for kind, spec in specs.items()))
    try:
        cluster.wait(lambda: attempt(cluster, namespace, idle())["kind"] != "Pod", "the policy", namespace)
        report = podprof.cli("doctor", "-n", namespace)
        assert report.returncode == 1 and "admitted without it" in report.stdout and "no strangers" in report.stdout
    finally:
        cluster.kubectl("delete", ",".join(specs), namespace)


def await_ready(cluster, namespace, *names):
    def ready():
        pods = {name_of(pod): pod for pod in cluster.pods(namespace) if is_ready(pod)}
        return pods.keys() >= set(names) and pods

    return cluster.wait(ready, f"pods {names}", namespace)


def test_the_app_s_token_keeps_its_owner_and_mode(cluster, podprof, busybox):
    namespace = cluster.create_namespace(f"tokens-{secrets.token_hex(2)}", level="baseline")
    contexts = {  # the pod's, and the container's
        "own": ({}, {"runAsUser": 1000}),
        "overruled": ({"runAsUser": 1000, "fsGroup": 3000}, {"runAsUser": 2000}),
        "root": ({"runAsUser": 0}, {}),
        "root-in-group": ({"runAsUser": 0, "fsGroup": 3000}, {}),
    }
    pods = [
        workloads.pod(
            f"{name}-{enabled}",
            {**container("app", busybox, "sleep", "600"), "securityContext": own},
            annotations={"podprof.dev/enabled": enabled},
            securityContext=shared,
        )
        for name, (shared, own) in contexts.items()
        for enabled in ("true", "false")
    ]
    cluster.apply(namespace, *pods)
    running = await_ready(cluster, namespace, *map(name_of, pods))

    def tokens(enabled):
        words = ["-c", "app", "--", "stat", "-Lc", "%u:%g %a", TOKEN]
        return {name: cluster.kubectl("exec", "-n", namespace, f"{name}-{enabled}", *words) for name in contexts}

    assert tokens("true") == tokens("false") and tokens("false")["own"] == "1000:0 600\n"
    assert all(podprof.status(running[f"{name}-true"])["containers"] for name in contexts)
    cluster.delete_namespace(namespace)


def test_ld_so_preload_is_a_file_however_late_the_sidecar_is(cluster, podprof, namespace, busybox, shop):
    annotations = {**ENABLED, "podprof.dev/preload": "file"}
    no_launcher = {**annotations, "podprof.dev/launcher": "off"}  # with it, the app could start only once it is there
    late = workloads.pod("late", container("app", busybox, "sleep", "600"), annotations=no_launcher)
    stalled = {"name": "podprof", "image": busybox, "command": ["sleep", "600"], "restartPolicy": "Always"}
    late = attempt(cluster, namespace, late)
    # A sidecar that never publishes anything. The webhook leaves alone a pod with a stranger of that name.
    late["spec"]["initContainers"] = [{**stalled, "securityContext": container("", "")["securityContext"]}]
    late["metadata"] = {"name": "late", "annotations": {**late["metadata"]["annotations"], "podprof.dev/enabled": "no"}}
    prompt = workloads.pod("prompt", container("app", shop, "shop"), annotations=annotations)
    cluster.apply(namespace, late, prompt)
    await_ready(cluster, namespace, "late", "prompt")
    listed = cluster.run("kubectl", "exec", "-n", namespace, "late", "--", "cat", "/etc/ld.so.preload", check=False)
    assert listed.stdout == "/podprof/libpodprof.so\n", listed.stderr
    podprof.await_profile(namespace, "shop")


def test_doctor_says_what_a_drain_will_need(cluster, podprof, namespace, shop):
    cluster.apply(namespace, workloads.deployment("drained", container("app", shop, "shop"), annotations=ENABLED))
    (pod,) = cluster.rolled_out(namespace, "drained")
    drain = ["kubectl", "drain", pod["spec"]["nodeName"], "--dry-run=client", "--pod-selector=app=drained"]
    assert "--delete-emptydir-data" in cluster.run(*drain, check=False).stderr
    cluster.run(*drain, "--delete-emptydir-data")
    assert "drain needs --delete-emptydir-data" in podprof.cli("doctor", "-n", namespace, "drained").stdout


class TestDebugCopiesUnderDeny:
    WAYS = {
        "added": ["--image=busybox", "--", "sleep", "600"],
        "named": ["--image=busybox", "--container=shell", "--profile=general", "--", "sleep", "600"],
        "swapped": ["--set-image=*=legacy:edge", "--profile=baseline"],
        "bare": ["--image=busybox", "--profile=general", "--keep-init-containers=false", "--", "sleep", "600"],
        "kept": ["--image=busybox", "--profile=general", "--keep-annotations", "--keep-labels", "--", "sleep", "600"],
    }

    @pytest.fixture(scope="class")
    def strict(self, cluster, podprof, busybox):
        """A namespace under `deny`, with a pod that the policy would refuse now, and one that is opted out."""
        name = cluster.create_namespace(f"debugged-{secrets.token_hex(2)}", level="privileged")
        for tag in ("busybox:latest", "legacy:latest", "legacy:edge"):
            cluster.tag(busybox, tag)
        app = container("app", "legacy:latest", "sleep", "600")
        cluster.apply(
            name,
            workloads.pod("old", app, annotations={**ENABLED, "podprof.dev/runtime": "go"}),
            workloads.pod("out", app, annotations={"podprof.dev/enabled": "false"}),
        )
        with podprof.configured({"policy": {"rules": [{"namespaces": [name], "mode": "deny"}]}}):
            yield name
        cluster.delete_namespace(name)

    @staticmethod
    def copy(cluster, namespace, original, name, *flags):
        options = [f"--copy-to={name}", "--image-pull-policy=Never", "--attach=false"]
        cluster.kubectl("debug", "-n", namespace, original, *options, *flags)
        return cluster.get(namespace, "pod", name)

    @pytest.mark.parametrize("way", WAYS)
    def test_a_copy_runs_as_its_original_and_the_debugger_gets_no_agent(self, cluster, strict, way):
        app, *others = self.copy(cluster, strict, "old", way, *self.WAYS[way])["spec"]["containers"]
        assert app["command"] == ["/podprof/podprof-launch", "sleep", "600"] and "env" not in app
        assert "podprof" not in json.dumps(others)
        await_ready(cluster, strict, way)
        cluster.kubectl("delete", "pod", "-n", strict, way, "--wait=false")

    def test_an_opt_out_that_the_copy_loses_still_holds_and_deny_is_otherwise_as_strict(self, cluster, strict):
        cluster.kubectl("label", "namespace", strict, "podprof.dev/enabled=true")
        run = ["kubectl", "run", "-n", strict, "new", "--image=legacy:latest", "--dry-run=server"]
        cluster.wait(lambda: "version policy" in cluster.run(*run, check=False).stderr, "the label", strict)
        copied = self.copy(cluster, strict, "out", "of-out", *self.WAYS["named"])
        assert not is_injected(copied) and "debug copy" in status_of(copied)["skipped"]
        assert named(copied["spec"]["containers"], "app")["command"] == ["sleep", "600"]
        saved = {**cluster.get(strict, "pod", "old"), "metadata": {"name": "again"}}
        for verb in (["create"], ["apply"], ["apply", "--server-side"]):
            again = cluster.run("kubectl", *verb, "-n", strict, "-f", "-", stdin=json.dumps(saved), check=False)
            assert "version policy" in again.stderr, verb


def test_the_fuse_works_across_the_two_volumes_of_a_sandbox(cluster, podprof, namespace):
    image = cluster.image("mortal:1.0.0", "busybox", f"{program('mortal.c')}:/bin/mortal")
    script = "until [ -e /podprof/planted ]; do sleep 0.2; done; exec /bin/mortal serves"
    app = container("app", image, "busybox", "sh", "-c", script)
    cluster.apply(namespace, runtime_class("kata-by-name", "runc"))
    try:
        with podprof.configured({"injection": {"runtimeClasses": {"profile": ["kata-by-name"]}}}):
            cluster.apply(namespace, workloads.pod("walled", app, annotations=ENABLED, runtimeClassName="kata-by-name"))
        (pod,) = await_ready(cluster, namespace, "walled").values()
        folder = f"/proc/{cluster.processes(pod, 'podprof')[0]}/root/podprof/containers/app"
        agent = Path(folder, "libpodprof.so")
        owner = agent.stat().st_uid
        plant(folder, PLACES["start"])
        os.chown(agent, owner, -1)  # the top of a tmpfs is sticky, so only a file's owner may replace it
        Path(folder, "planted").touch()
        cluster.wait(lambda: podprof.status(pod)["containers"][0]["fuse"]["blown"], "the fuse", namespace)
        assert "could not be withdrawn" not in cluster.kubectl("logs", "-n", namespace, "walled", "-c", "podprof")

        def logged():
            return cluster.run("kubectl", "logs", "-n", namespace, "walled", "-c", "app", check=False).stdout

        cluster.wait(lambda: "done" in logged(), "the third start", namespace)
    finally:
        cluster.kubectl("delete", "runtimeclass", "kata-by-name")
