"""The version rules, by kind of string, through `podprof check`. The tables are model-labelled."""

import csv

import pytest

from support.admission import CASES, app, check, load_case, owned, pod, workload

DIGEST = "@sha256:" + "0123456789abcdef" * 4


def table(name):
    lines = [line for line in (CASES / name).read_text().splitlines() if not line.startswith("#")]
    return list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))


def replica(image="cart:1.4.2", version=None, **labels):
    """A Deployment's pod, as the mutating phase sees it."""
    annotations = {} if version is None else {"version": version}
    made = pod(app(image=image), annotations=annotations, labels={"pod-template-hash": "6c9d7f8b54", **labels})
    made["metadata"].update(name="", generateName="cart-6c9d7f8b54-")
    return made


def outcomes(pods, **options):
    return [(row["version"], row["verdict"]) for row in check(*pods, **options)]


@pytest.mark.parametrize("name", ["versions.tsv", "more-versions.tsv"])
def test_versions_end_as_the_table_says(name):
    rows = table(name)
    got = outcomes(replica(row["image"], row["version_annotation"] or None) for row in rows)
    wrong = [(row, result) for row, result in zip(rows, got) if result != (row["version"], row["verdict"])]
    assert len(got) == len(rows) and not wrong, "\n".join(
        f"{list(row.values())} gave {result}" for row, result in wrong
    )


def test_public_images_keep_only_tags_that_identify_a_build():
    rows = table("images.tsv")
    results = check(*(replica(row["reference"]) for row in rows))
    assert len(results) == len(rows) > 100
    for row, result in zip(rows, results):
        if row["class"] in ("release", "commit", "timestamped-build"):
            wanted = (row["tag"], "ok")
        elif "@sha256:" in row["reference"]:
            wanted = ("sha256-" + row["reference"].split("@sha256:")[1][:12], "repaired" if row["tag"] else "ok")
        else:
            wanted = ("unversioned", "repaired")
        assert (result["service"], result["version"], result["verdict"]) == (row["basename"], *wanted), row


@pytest.mark.parametrize(("label", "kind"), [("release",) * 2, ("commit",) * 2, ("timestamped-build", "build")])
def test_allowing_one_kind_admits_exactly_its_images(label, kind):
    rows = [row for row in table("images.tsv") if row["tag"]]
    policy = {"allow": [kind], "versionFrom": ["tag"]}
    for row, (_, verdict) in zip(rows, outcomes((replica(row["reference"]) for row in rows), policy=policy)):
        assert (verdict == "ok") == (row["class"] == label), row


@pytest.mark.parametrize(
    ("policy", "image", "version", "wanted"),
    [
        ({"allow": ["release"]}, "cart:v1.19.0-89-gdbedd2a20", None, ("v1.19.0", "repaired")),
        ({"allow": ["release"]}, "cart:1.4.2", "9f86d08", ("1.4.2", "repaired")),
        ({"allow": ["release"]}, "cart:main-66", "9f86d08", ("9f86d08", "repaired")),
        ({"allow": ["release"]}, "cart:16-alpine", None, ("16-alpine", "ok")),
        ({"allow": ["commit"]}, "cart:2912737", None, ("2912737", "ok")),
        ({"allow": ["digest"]}, "cart:1.4.2" + DIGEST, None, ("sha256-0123456789ab", "repaired")),
        ({"pattern": r"^v?\d+\.\d+\.\d+$"}, "cart:1.5.0-rc.1", None, ("1.5.0", "repaired")),
        ({"pattern": r"^(?:v|rel-)[\d.]+$"}, "cart:rel-1.5", None, ("rel-1.5", "ok")),
        ({"pattern": r"^[\w\-.]+$"}, "cart:1.5.0-rc.1", None, ("1.5.0-rc.1", "ok")),
        ({"pattern": "^v"}, "cart:v2", "1.5.0", ("v2", "repaired")),
        ({"versionFrom": ["digest", "tag"]}, "cart:1.4.2" + DIGEST, "2.0", ("sha256-0123456789ab", "ok")),
        ({"versionFrom": ["label"]}, "cart:1.4.2", None, ("unversioned", "repaired")),
        ({"mode": "audit"}, "cart:latest", None, ("unversioned", "repaired")),
        ({"mode": "deny"}, "cart:1.4.2", "1.5.0-$(POD_NAME)", ("1.5.0", "denied")),
    ],
)
def test_policy_narrows_what_passes(policy, image, version, wanted):
    assert outcomes([replica(image, version)], policy=policy) == [wanted]


def test_the_label_comes_between_tag_and_digest():
    label = {"app.kubernetes.io/version": "3.0.1"}
    pods = [replica(image, **label) for image in ("cart:1.4.2", "cart:latest" + DIGEST, "cart" + DIGEST)]
    assert outcomes(pods) == [("1.4.2", "ok"), ("3.0.1", "repaired"), ("3.0.1", "ok")]


@pytest.mark.parametrize(
    ("image", "version", "wanted"),
    [
        ("db:1.0", "1.5.0-web-3", "1.5.0"),
        ("db:1.0", "1.5.0-3", "1.5.0"),
        ("db:1.0", "web-3", "1.0"),
        ("db:1.0", "1.5.0-web-5d8f7b6c9", "1.5.0"),
        ("db:1.0", "1.5.3", "1.5.3"),
        ("db:1.0", "1.5.0-rc-3", "1.5.0-rc-3"),
        ("db:4.5.1-3", None, "4.5.1-3"),
    ],
)
def test_a_stateful_pod_reveals_its_ordinal_and_revision(image, version, wanted):
    labels = {"controller-revision-hash": "web-5d8f7b6c9", "apps.kubernetes.io/pod-index": "3"}
    made = pod(app(image=image), annotations={"version": version} if version else {}, labels=labels)
    made["metadata"].update(name="web-3", ownerReferences=[{"kind": "StatefulSet", "name": "web", "controller": True}])
    assert outcomes([made])[0][0] == wanted


def test_a_repaired_version_passes_as_it_is():
    rows = [row for row in table("more-versions.tsv") if row["version_annotation"]]
    assert outcomes(replica(version=row["version"]) for row in rows) == [(row["version"], "ok") for row in rows]


@pytest.mark.parametrize(
    ("template", "annotation", "wanted"),
    [
        ("{namespace}/{workload}.{container}", None, ("shop-cart.app", "ok")),
        ("{label:team}-{image}", None, ("pay-ments-cart", "ok")),
        ("{label:absent}", None, ("cart", "repaired")),
        ("{image}", "checkout", ("checkout", "ok")),
        ("{image}", "My Service!", ("my-service", "repaired")),
        ("{image}", "x" * 300, ("x" * 255, "repaired")),
        ("{image}", "$(POD_NAME)", ("cart", "repaired")),
        ("{image}", "cart-6c9d7f8b54-x7k2p", ("cart", "repaired")),
        ("{image}", "日本語", ("cart", "repaired")),
    ],
)
def test_service_names_are_valid_and_stable(template, annotation, wanted):
    made = replica(team="Pay Ments")
    made["metadata"]["annotations"].update({"podprof.dev/service": annotation} if annotation else {})
    (row,) = check(made, policy={"service": template})
    assert (row["service"], row["verdict"]) == wanted


def test_a_workloads_name_is_the_same_in_each_argo_rollout():
    (row,) = check(*load_case("rollout-owner"), policy={"service": "{workload}"})
    assert row["service"] == "cart"


@pytest.mark.parametrize(
    ("kind", "name", "service"),
    [
        ("Pod", "report-3c7a10d9e2b4f681-driver", "report-driver"),
        ("Workflow", "nightly-x7k2p", "nightly"),
        ("Workflow", "nightly-1798176760", "nightly"),
        ("TaskRun", "build-run-bcdfg-compile", "build-run-compile"),
        ("Job", "migrate-9f86d08", "migrate"),
        ("Job", "export-2027-01-04-eu", "export-eu"),
        ("Job", "import-550e8400-e29b-41d4-a716-446655440000", "import"),
        ("Job", "550e8400-e29b-41d4-a716-446655440000", "cart"),
        ("Job", "backup-pgsql", None),
        ("Job", "shard-12-v2", None),
        ("Job", "xslt2-render", None),
        ("Job", "ed25519-keygen", None),
        ("StatefulSet", "db-3c7a10d9", None),
        ("DaemonSet", "agent-x7k2p", None),
    ],
)
def test_what_was_made_up_for_one_run_is_cut_from_the_service_and_is_not_refused(kind, name, service):
    (row,) = check(owned(pod(), kind, name=name), policy={"mode": "deny", "service": "{workload}"})
    assert (row["service"], row["verdict"]) == ((service, "repaired") if service else (name, "ok"))


def test_a_run_s_id_is_cut_from_labels_and_annotations_too_and_rules_still_match_it():
    labelled = owned(pod(labels={"run": "nightly-x7k2p"}), "Workflow", name="nightly-x7k2p")
    annotated = workload("Job", annotations={"service": "etl-20270104T0530"})
    rows = check(labelled, annotated, policy={"mode": "deny", "service": "{label:run}"})
    assert [(row["service"], row["verdict"]) for row in rows] == [("nightly", "repaired"), ("etl", "denied")]
    for glob in ("etl", "etl-*"):
        (row,) = check(annotated, policy={"mode": "deny", "rules": [{"services": [glob], "mode": "warn"}]})
        assert row["verdict"] == "repaired"


@pytest.mark.parametrize("name", ["tenant-104233", "account-123456789012", "shard-3c7a10d9"])
def test_a_number_or_short_hash_that_is_meant_stays_in_the_service(name):
    annotated = workload("Job", annotations={"service": name})
    annotated["metadata"]["name"] = f"{name}-by-hand"
    labelled = owned(pod(labels={"tenant": name}), "Workflow", name="nightly-x7k2p")
    rows = check(annotated, labelled, policy={"mode": "deny", "service": "{label:tenant}"})
    assert [(row["service"], row["verdict"]) for row in rows] == [(name, "ok")] * 2


@pytest.mark.parametrize(("restart", "service"), [("Always", "db-104233"), ("OnFailure", "db"), ("Never", "db")])
def test_an_operator_s_pod_that_keeps_running_keeps_its_name(restart, service):
    (row,) = check(owned(pod(restartPolicy=restart), "Cluster", name="db-104233"), policy={"service": "{workload}"})
    assert row["service"] == service


def test_a_cron_job_has_the_service_of_its_pods_whatever_its_name():
    template = workload("CronJob")
    template["metadata"]["name"] = "sync-x7k2p"
    rows = check(template, owned(pod(), "Job", name="sync-x7k2p-29971234"), policy={"service": "{workload}"})
    assert [(row["service"], row["verdict"]) for row in rows] == [("sync-x7k2p", "ok")] * 2


def test_the_first_matching_rule_overrides_only_what_it_names():
    rules = [
        {"namespaces": ["prod-*"], "services": ["legacy-*"], "mode": "audit"},
        {"namespaces": ["prod-*"], "mode": "deny"},
    ]
    pods = [replica(image) for image in ("legacy-billing:9f86d08", "cart:9f86d08", "cart:9f86d08")]
    for made, namespace in zip(pods, ("prod-eu", "prod-eu", "preprod-eu")):
        made["metadata"]["namespace"] = namespace
    verdicts = [verdict for _, verdict in outcomes(pods, policy={"allow": ["release"], "rules": rules})]
    assert verdicts == ["repaired", "denied", "repaired"]
