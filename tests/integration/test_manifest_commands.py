"""`podprof check` and `podprof inject` on files as people save them."""

import json
import subprocess

import pytest
import yaml

from support.admission import app, as_list, check, config_of, offline, pod, sidecar_of, template_of, workload
from support.tools import BIN

SERVICE = "# The front door.\napiVersion: v1\nkind: Service   # as written\nmetadata: {name: 'cart'}\n"
DEPLOYMENT = """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cart
  annotations:
    podprof.dev/enabled: true
    podprof.dev/version: 1.10
spec:
  template:
    spec:
      containers:
      - &base
        name: app
        image: cart:1.4.2
      - <<: *base
        name: twin
"""
OUTCOME = [("app", "1.10", "ok"), ("twin", "1.10", "ok")]


def rows(text, *flags):
    done = offline("check", "-o", "json", *flags, text=text)
    assert done.returncode == 0, done.stderr
    return [(row["container"], row["version"], row["verdict"]) for row in json.loads(done.stdout)]


def podprof(*words):
    return subprocess.run([BIN / "podprof", *words], capture_output=True, text=True, timeout=60)


AS_OBJECT = yaml.safe_load(DEPLOYMENT.replace("1.10", "'1.10'"))
FORMS = {
    "plain": DEPLOYMENT,
    "crlf": (SERVICE + "---\n" + DEPLOYMENT).replace("\n", "\r\n"),
    "cr": (SERVICE + "---\n" + DEPLOYMENT).replace("\n", "\r"),
    "bom": "\ufeff" + DEPLOYMENT,
    "joined-boms": "\ufeff" + SERVICE + "---\n\ufeff" + DEPLOYMENT,
    "utf-16": ("# 😀\n" + DEPLOYMENT).encode("utf-16"),
    "utf-16-be": ("\ufeff" + DEPLOYMENT).encode("utf-16-be"),
    "empty-documents": "---\n# Source: a\n---\n\n--- # b\n" + DEPLOYMENT + "...\n---\n",
    "directive": "%YAML 1.1\n---\n" + DEPLOYMENT,
    "no-last-newline": DEPLOYMENT.rstrip(),
    "repeated-key": DEPLOYMENT.replace("  name: cart", "  name: old\n  name: cart"),
    "flow": yaml.safe_dump(AS_OBJECT, default_flow_style=True),
    "json": json.dumps({**AS_OBJECT, "note": "😀"}, indent="\t").replace('"1.10"', "1.10"),
    "json-in-a-row": '{"kind": "Service"}\n' + json.dumps(AS_OBJECT),
    "json-array": json.dumps([AS_OBJECT]),
    "nested-lists": as_list(json.loads(as_list(AS_OBJECT))),
    "typed-list": json.dumps(
        {
            "apiVersion": "apps/v1",
            "kind": "DeploymentList",
            "items": [{key: AS_OBJECT[key] for key in ("metadata", "spec")}],
        }
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_the_same_and_injects_once(form):
    assert rows(FORMS[form]) == OUTCOME
    once = offline("inject", text=FORMS[form]).stdout
    assert once.count("name: PODPROF_CONFIG") == 1 and list(yaml.safe_load_all(once)) and rows(once) == OUTCOME
    assert offline("inject", text=once).stdout == once


def test_what_is_not_changed_is_copied_as_written():
    bystander = "kind: Pod # not opted in\nspec: {containers: [{name: a, image: b}]}\n"
    out = offline("inject", text=f"{SERVICE}---\n{DEPLOYMENT}---\n{bystander}").stdout
    assert out.startswith(SERVICE + "---\n") and out.endswith("---\n" + bystander)
    template = template_of(list(yaml.safe_load_all(out))[1])
    assert template["metadata"]["annotations"]["podprof.dev/version"] == "1.10"


@pytest.mark.parametrize(
    "text",
    [
        "kind: List\nitems:\n- &a POD\n- *a\n- ~\nmetadata: {note: last}\n",
        "kind: List\nitems: &all [POD, POD, ~]\nmetadata: {note: last}\n",
        "kind: List\nitems: [POD]\nitems: [POD, POD, ~]\nmetadata: {note: last}\n",
        '{"items": [POD], "items": [POD, POD, null], "kind": "List", "metadata": {"note": "last"}}',
        '{"metadata": {"note": "last"}, "items" : [ POD , POD , null ] , "kind": "List"}',
    ],
)
def test_a_list_keeps_its_shape_however_its_items_are_written(text):
    alone = yaml.safe_load(offline("inject", text=json.dumps(pod())).stdout)
    result = yaml.safe_load(offline("inject", text=text.replace("POD", json.dumps(pod()))).stdout)
    assert result == {"kind": "List", "items": [alone, alone, None], "metadata": {"note": "last"}}


def test_the_items_of_what_is_no_list_stay_in_it():
    thing = {"items": [pod()], "kind": "Inventory"}
    assert json.loads(offline("inject", "-o", "json", text=json.dumps(thing)).stdout)["items"] == [thing]


def test_nothing_is_printed_if_the_last_object_is_bad():
    done = offline("inject", text=as_list(*[pod()] * 500, pod(volumes="x")))
    assert (done.returncode, done.stdout) == (2, "")


def test_strings_stay_strings_and_numbers_keep_their_digits():
    strings = [
        "true",
        "no",
        "y",
        "~",
        "null",
        "",
        "1.10",
        "0755",
        "0o7",
        "1e3",
        "0x1F",
        "1_000",
        "12:30:45",
        "2026-12-25",
        ".inf",
        "<<",
        "=",
        "1" * 400,
        " padded ",
        "a: b",
        "#",
        "- x",
        "two\nlines\n",
        " \n\n",
        "tab\t",
        "é😀\u2028",
        "\x1b",
        "---",
        "*a",
    ]
    made = pod(app(args=strings), future={"big": 9007199254740993, "huge": 10**30, "ratio": 0.1})
    as_yaml, as_json = (offline("inject", "-o", form, text=json.dumps(made)).stdout for form in ("yaml", "json"))
    for out in (yaml.safe_load(as_yaml), *json.loads(as_json)["items"]):
        assert out["spec"]["containers"][0]["args"] == strings and out["spec"]["future"] == made["spec"]["future"]
    numbers = "kind: A\nmode: 0644\nhex: 0x1F\nparted: 1_000\nhalf: .5\nflag: yes\ntagged: !!str 1\nday: 2026-12-25\n"
    (item,) = json.loads(offline("inject", "-o", "json", text=numbers).stdout)["items"]
    assert item == {
        "kind": "A",
        "mode": 420,
        "hex": 31,
        "parted": 1000,
        "half": 0.5,
        "flag": True,
        "tagged": "1",
        "day": "2026-12-25",
    }


def test_all_and_namespace_objects_opt_in_but_an_opt_out_holds():
    plain, out = workload("CronJob"), workload("Job", annotations={"enabled": "no"})
    del plain["metadata"]["annotations"]
    namespace = {"kind": "Namespace", "metadata": {"name": "default", "labels": {"podprof.dev/enabled": "true"}}}
    judged, skipped = ("app", "1.4.2", "ok"), ("app", "", "skipped")
    assert rows(as_list(plain, out)) == [skipped, skipped]
    assert rows(as_list(plain, out), "--all") == rows(as_list(plain, out, namespace)) == [judged, skipped]


@pytest.mark.parametrize(
    ("bounds", "wanted"),
    [
        (
            {"min": {"cpu": "200m", "memory": "100Mi"}},
            {"requests": {"cpu": "200m", "memory": "100Mi"}, "limits": {"cpu": "200m", "memory": "100Mi"}},
        ),
        (
            {"max": {"cpu": "50m", "memory": "48Mi"}},
            {"requests": {"cpu": "10m", "memory": "16Mi"}, "limits": {"cpu": "50m", "memory": "48Mi"}},
        ),
        (
            {"maxLimitRequestRatio": {"cpu": 2, "memory": "2"}},
            {"requests": {"cpu": "51m", "memory": "33Mi"}, "limits": {"cpu": "100m", "memory": "64Mi"}},
        ),
        ({"max": {"memory": "20Mi"}}, "needs"),
        ({"type": "Pod", "max": {"memory": "80Mi"}}, "over its LimitRange"),
    ],
)
def test_the_sidecar_keeps_within_a_limit_range(bounds, wanted):
    made = pod(app(resources={"requests": {"cpu": "20m"}, "limits": {"cpu": "40m", "memory": "20Mi"}}))
    done = offline(
        "inject",
        "-o",
        "json",
        text=as_list(made, {"kind": "LimitRange", "spec": {"limits": [{"type": "Container", **bounds}]}}),
    )
    result = json.loads(done.stdout)["items"][0]
    if isinstance(wanted, str):
        assert wanted in done.stderr and result["spec"] == made["spec"]
    else:
        assert sidecar_of(result)["resources"] == wanted
        assert json.loads(offline("inject", "-o", "json", text=done.stdout).stdout)["items"][0] == result


def test_a_pod_keeps_within_the_ratio_that_a_limit_range_sets_for_whole_pods():
    def sized(name, request, limit):
        return app(name, resources={"requests": {"memory": f"{request}Mi"}, "limits": {"memory": f"{limit}Mi"}})

    bounds = {"kind": "LimitRange", "spec": {"limits": [{"type": "Pod", "maxLimitRequestRatio": {"memory": 2}}]}}
    plain = pod(sized("app", 100, 200))
    led_by_init = pod(sized("app", 100, 1000), initContainers=[sized("migrate", 500, 500)])
    done = offline("inject", "-o", "json", text=as_list(plain, led_by_init, bounds))
    injected, skipped, _ = json.loads(done.stdout)["items"]
    size = {key: int(value["memory"].removesuffix("Mi")) for key, value in sidecar_of(injected)["resources"].items()}
    assert 200 + size["limits"] <= 2 * (100 + size["requests"])
    assert skipped["spec"] == led_by_init["spec"] and "maxLimitRequestRatio" in done.stderr


def test_folders_files_and_the_table(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub" / "loop").symlink_to(tmp_path)
    (tmp_path / "sub" / "b.YML").write_text(DEPLOYMENT)
    (tmp_path / "a.json").write_text(json.dumps(pod(app(image="tax:latest"))))
    for ignored in ("README.md", ".hidden.yaml"):
        (tmp_path / ignored).write_text("{{{")
    lines = podprof("check", "-f", tmp_path).stdout.splitlines()
    assert lines == podprof("check", "-f", tmp_path / "a.json", tmp_path / "sub").stdout.splitlines()
    assert lines[1].split() == ["Pod", "default", "probe", "app", "tax", "unversioned", "repaired"]
    assert '"latest"' in lines[2] and lines[3].index("1.10") == lines[0].index("VERSION")


def test_a_denial_exits_with_1_from_both_commands():
    made = pod(app(image="cart:latest"))
    (row,) = check(made, policy="mode: deny")
    assert list(row)[:8] == ["kind", "namespace", "name", "container", "service", "version", "verdict", "reasons"]
    done = offline("inject", text=json.dumps(made), policy="mode: deny")
    assert done.returncode == 1 and "denied" in done.stderr
    assert config_of(yaml.safe_load(done.stdout))["containers"][0]["version"] == "unversioned"


def test_check_says_what_only_the_image_can_tell():
    own_preload = [{"name": "LD_PRELOAD", "value": "a.so"}]
    confined = {"seccompProfile": {"type": "Localhost"}}
    made = pod(
        app("bare"),
        app("command", command=["/a"]),
        app("known", command=["/a"], env=own_preload),
        app("moving", "cart:main", env=own_preload),
        app("confined", command=["/a"], env=own_preload, securityContext=confined),
    )
    notes = {row["container"]: "\n".join(row.get("notes", [])) for row in check(made)}
    words = ("offline: the image's entrypoint", "offline: whether the image sets LD_PRELOAD", "no fixed", "seccomp")
    found = {name: [index for index, word in enumerate(words) if word in text] for name, text in notes.items()}
    assert found == {"bare": [0, 1], "command": [1], "known": [], "moving": [2], "confined": [3]}
    table, after = offline("check", text=json.dumps(made)).stdout.split("\n\n")
    assert "offline" not in table and f"Pod default/probe, container bare:\n    not known {words[0]}" in after


def test_check_lists_the_templates_of_custom_resources_and_inject_leaves_them():
    def custom(kind, **spec):
        return {"apiVersion": "example.com/v1", "kind": kind, "metadata": {"name": "thing"}, "spec": spec}

    schema = {"properties": {"containers": {"type": "array", "items": {"properties": {"image": {"type": "string"}}}}}}
    things = [
        custom("Job", tasks=[{}, {"template": pod(app(image="cart:latest"))}]),
        custom("Service", template={"spec": {"containers": [{"image": "cart"}]}}),
        custom("Workflow", templates=[{"container": app("step")}]),
        custom("CustomResourceDefinition", versions=[{"schema": schema}]),
        custom("Monitor", containers=["app"]),
    ]
    rows = check(*things, policy="mode: deny")
    assert [(row["kind"], row["container"], row["verdict"], row["reasons"][0].split()[2]) for row in rows] == [
        ("Job", "app", "skipped", "spec.tasks[1].template.spec"),
        ("Service", "", "skipped", "spec.template.spec"),
        ("Workflow", "step", "skipped", "spec.templates[0]"),
    ]
    assert offline("check", text=as_list(*things)).stdout.count("not judged") == 3
    assert json.loads(offline("inject", "-o", "json", text=as_list(*things)).stdout)["items"] == things


LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))
BAD_MANIFESTS = {
    "line 7: invalid YAML": SERVICE + "---\na: 1\n b: 2\n",
    "line 2: invalid YAML": b"a: 1\nb: \xff\n",
    "line 3: invalid YAML": '{\n"a": 1,\n"b" 2 ]',
    "not tabs": "a:\n\tb: 1\n",
    "Markdown fence": "```yaml\n" + SERVICE,
    "no-break space": SERVICE.replace("apiVersion: ", "apiVersion:\xa0"),
    "did you mean Deployment?": DEPLOYMENT.replace("Deployment", "deployment"),
    "holds a space": DEPLOYMENT.replace("Deployment", "' Deployment '"),
    "not rendered": "image: {{ .Values.image }}\n",
    "aliases expand to more than the limit": LAUGHS,
    "names no anchor": "a: &a [*a]\n",
    "limit of 100 levels": "[" * 100000,
    "line 101: nested deeper": "".join(f"a{n}: &a{n} [[{f'*a{n - 1}' if n else ''}]]\n\n" for n in range(60)),
    "<< takes a mapping": "<<: 3\n",
    "NUL": 'a: "\\0"\n',
    "expected a Kubernetes object": "just some text\n",
    "/spec/volumes is not a list": json.dumps(pod(volumes="x")),
}


@pytest.mark.parametrize("cause", BAD_MANIFESTS)
def test_bad_manifests_are_refused_with_the_place_and_the_cause(cause):
    done = offline("inject", text=BAD_MANIFESTS[cause])
    assert (done.returncode, done.stdout) == (2, "") and "standard input: line " in done.stderr
    assert cause in done.stderr


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        ("\nmode: dney", 'line 2: "dney" is not one of audit, warn, deny; did you mean "deny"?'),
        ("mode: warn\nmode: deny", 'line 2: "mode" is already set on line 1'),
        ("rules:\n- namespace: [a]", 'line 2: unknown key "namespace" in a rule; did you mean "namespaces"?'),
        ("rules:\n- maxClusterVersionsPerDay: 1", "line 2: unknown key"),
        ("rules: {mode: deny}", "line 1: rules must be a list"),
        ("rules:\n- namespaces: prod", "line 2: namespaces must be a list"),
        ("allow: []", "line 1: allow is empty"),
        ("allow:\n- release\n- comit", "line 3: "),
        ("versionFrom: [tag, tag]", "twice"),
        ("maxVersionsPerDay: -1", "whole number"),
        ("maxVersionsPerDay: 2.5", "whole number"),
        ("service: {image}", "put it in quotes"),
        ("service: '{imag}'", "did you mean {image}?"),
        ("pattern: '('", "line 1: pattern is not a usable"),
        ("pattern: '(?i)v'", "not supported"),
        ("pattern: '(a)\\1'", "not supported"),
        ("pattern: '[^\\W_]'", "\\W is not supported"),
        ("pattern: '[\\^0-9]'", "\\^ is not supported"),
        ("pattern: '[0-9\\]]'", "\\] is not supported"),
        ("pattern: '((a{99}){99}){99}'", "limit of 2000"),
        ('{\n"mode": "warn",\n"alow": []}', "line 3: unknown key"),
        ("mode: warn\n---\nmode: deny", "line 3: expected one document"),
        ("[]", "must be a mapping"),
    ],
)
def test_a_bad_policy_is_refused_with_its_line(policy, cause):
    done = offline("check", text=DEPLOYMENT, policy=policy)
    assert done.returncode == 2 and cause in done.stderr


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("resources: {requests: {memory: 2Gi}, limits: {memory: 1Gi}}", "more memory than its limit"),
        ("resources: {limits: {memory: lots}}", "must be a quantity"),
        ("resources: {limits: {memory: 1Mi}}", "at least 32Mi"),
        ("env: [{value: x}]", "needs a name"),
        ("env: [{name: A, value: x, valueFrom: {}}]", "either"),
        ("imagePullPolicy: Sometimes", "is not one of"),
        ("config: {metricsPort: 99999}", "at most 65535"),
        ("backendCaFile: /nonexistent", "open /nonexistent"),
    ],
)
def test_settings_that_would_break_pods_are_refused(tmp_path, settings, cause):
    (tmp_path / "settings.yaml").write_text(settings)
    done = offline("inject", "--settings", tmp_path / "settings.yaml", text=DEPLOYMENT)
    assert done.returncode == 2 and cause in done.stderr


def test_bad_usage_exits_with_2(tmp_path):
    for words in (
        ["check"],
        ["check", "-f", "/nonexistent"],
        ["inject", "-f", tmp_path],
        ["inject", "-f", "-", "-o", "xml"],
    ):
        done = podprof(*words)
        assert (done.returncode, done.stdout) == (2, "") and done.stderr
