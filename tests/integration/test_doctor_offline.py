"""Links of `podprof doctor`. A script stands in for kubectl, as no old API server or sidecar is at hand."""

import json
import subprocess

import pytest

from support.tools import BIN

VERSION = 'case "$*" in *--raw=/version*) echo \'{"gitVersion": "%s"}\'; exit;; *nodes*) exit;; esac\n'


def webhook_with_a_ready_standby(*replicas):
    ready = {"conditions": [{"type": "Ready", "status": "True"}]}
    standby = {"metadata": {"name": "standby", "labels": {"podprof.dev/role": "standby"}}, "status": ready}
    pods, webhooks = {"items": [*replicas, standby]}, {"webhooks": [{"rules": [{"resources": ["pods"]}]}]}
    return VERSION % "v1.34.0" + (
        f"case \"$*\" in *mutatingwebhook*) echo '{json.dumps(webhooks)}';; *'get pods'*) echo '{json.dumps(pods)}';;\n"
        "*) echo 'Error from server (ServiceUnavailable): no endpoints available' >&2; exit 1;; esac"
    )


CRASHING = {
    "metadata": {"name": "main", "labels": {"podprof.dev/role": "main"}},
    "status": {"containerStatuses": [{"name": "webhook", "state": {"waiting": {"reason": "CrashLoopBackOff"}}}]},
}


@pytest.mark.parametrize(
    ("script", "link", "words"),
    [
        (None, "cluster", "must be on PATH"),
        (
            "echo 'E1225 noise' >&2; printf 'connection\\033[2J refused' >&2; exit 1",
            "cluster",
            "connection [2J refused",
        ),
        ("echo '<html>'", "cluster", "kubectl's output"),
        (VERSION % "v1.28.15-gke.100", "cluster version", "v1.28.15-gke.100 has no native sidecars"),
        (
            'printf %s \'{"gitVersion": "v1.28.0", "note": "any object may hold a \\u0000"}\'',
            "cluster version",
            "v1.28.0 has no native sidecars",
        ),
        (VERSION % "v1.100.0" + "echo 'Error from server (NotFound)' >&2; exit 1", "webhook", "not installed"),
        (webhook_with_a_ready_standby(), "webhook", "It has no pod, so only the standby injects"),
        (webhook_with_a_ready_standby(CRASHING), "webhook", "Pod main: CrashLoopBackOff"),
    ],
)
def test_doctor_stops_at_the_first_broken_link_with_a_cure(tmp_path, script, link, words):
    if script:
        (tmp_path / "kubectl").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "kubectl").chmod(0o755)
    done = subprocess.run([BIN / "podprof", "doctor"], env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    *_, broken, cure = done.stdout.splitlines()
    assert done.returncode == 1 and cure.startswith("cure")
    assert broken.startswith(f"BROKEN  {link:17}") and words in broken and "noise" not in broken


NOT_PROFILED = {"share": 0.93, "cpuSeconds": 9.3, "seconds": 10, "processes": [{"name": "server", "share": 0.93}]}
MESSAGE = "93% of the CPU time is not profiled"
NO_LAUNCHER = {"launcher": False, "launcherReason": "the registry did not answer"}


def doctor_of_a_pod(folder, decided, seen):
    """Its lines from `sidecar` on, for what the webhook wrote of the pod's container and what the sidecar says."""
    running = [{"name": name, "state": {"running": {}}} for name in ("podprof", "app")]
    status = {"injected": True, "containers": [{"name": "app", "verdict": "ok", "runtime": "auto", **decided}]}
    annotations = {"podprof.dev/enabled": "true", "podprof.dev/status": json.dumps(status)}
    pod = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "shop", "namespace": "retail", "uid": "1", "annotations": annotations},
        "spec": {"initContainers": [{"name": "podprof"}], "containers": [{"name": "app", "image": "shop:1.0"}]},
        "status": {"phase": "Running", "initContainerStatuses": running[:1], "containerStatuses": running[1:]},
    }
    container = {"name": "app", "runtime": "native", "processes": 1, "types": ["cpu"], "problems": [], **seen}
    (folder / "pods").write_text(json.dumps({"items": [pod]}))
    (folder / "status").write_text(json.dumps({"containers": [container], "uploads": {"ok": 1}}))
    script = VERSION % "v1.34.0" + (
        f'case "$*" in *exec*) /bin/cat {folder}/status;; *get*pods*) /bin/cat {folder}/pods;;\n'
        "*) echo 'Error from server (Forbidden)' >&2; exit 1;; esac"
    )
    (folder / "kubectl").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "kubectl").chmod(0o755)
    command = [BIN / "podprof", "doctor", "-n", "retail", "pod/shop"]
    done = subprocess.run(command, env={"PATH": str(folder)}, capture_output=True, text=True)
    assert "Running in pod shop" in done.stdout, done.stdout + done.stderr
    return done.returncode, " ".join(done.stdout.split("Running in pod shop")[1].split())


@pytest.mark.parametrize(
    ("decided", "cause"),
    [(NO_LAUNCHER, "has none: the registry did not answer"), ({}, "an older podprof"), ({"launcher": True}, None)],
)
def test_a_container_that_is_mostly_not_profiled_is_broken(tmp_path, decided, cause):
    seen = {"notProfiled": {**NOT_PROFILED, "broken": True, "message": MESSAGE}, "problems": [MESSAGE]}
    status, said = doctor_of_a_pod(tmp_path, decided, seen)
    assert status == 1 and f"BROKEN agent Container app: {MESSAGE}" in said
    assert cause in said if cause else "launcher" not in said


def test_a_smaller_share_is_a_note_with_the_names(tmp_path):
    report = {**NOT_PROFILED, "share": 0.2, "processes": [{"name": "gzip", "share": 0.2}], "message": "a fifth"}
    status, said = doctor_of_a_pod(tmp_path, NO_LAUNCHER, {"notProfiled": report})
    assert status == 0 and "a fifth. By process: gzip 20%" in said


def test_an_old_sidecar_in_an_old_pod_passes(tmp_path):
    status, said = doctor_of_a_pod(tmp_path, {}, {})
    assert status == 0 and "note agent" not in said and "launcher" not in said


@pytest.mark.parametrize("source", ["emptyDir", "persistentVolumeClaim"])
def test_doctor_warns_of_a_store_that_goes_with_its_pod(tmp_path, source):
    webhooks = {"webhooks": [{"rules": [{"resources": ["pods"]}]}]}
    collector = {"spec": {"template": {"spec": {"volumes": [{"name": "data", source: {}}]}}}}
    script = VERSION % "v1.34.0" + (
        f"case \"$*\" in *mutatingwebhook*) echo '{json.dumps(webhooks)}';;\n"
        f"*podprof-collector*) echo '{json.dumps(collector)}';;\n"
        "*) echo 'Error from server (Forbidden)' >&2; exit 1;; esac"
    )
    (tmp_path / "kubectl").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "kubectl").chmod(0o755)
    command = [BIN / "podprof", "doctor", "-n", "retail"]
    said = subprocess.run(command, env={"PATH": str(tmp_path)}, capture_output=True, text=True).stdout
    assert "namespace" in said
    assert ("warning store            Profiles are not on a volume" in said) == (source == "emptyDir")


READY = {"conditions": [{"type": "Ready", "status": "True"}]}
UNBOUND = {"type": "PodScheduled", "status": "False", "message": "pod has unbound immediate PersistentVolumeClaims"}
KILLED = {"name": "collector", "lastState": {"terminated": {"reason": "OOMKilled"}}}
ROOMY = {"store_bytes": 3 << 20, "store_limit_bytes": 4096 << 20}


@pytest.mark.parametrize(
    ("status", "metrics", "expected"),
    [
        (READY, ROOMY, ("store", "ok", "3 of 4096 MiB")),
        (READY, {"store_bytes": 1}, ("store", "note", "too old")),
        (READY, {**ROOMY, 'store_failing{cause="disk-full"}': 1}, ("store", "broken", "Enlarge the volume")),
        (READY, {**ROOMY, 'store_failing{cause="error"}': 1}, ("store", "broken", "kubectl logs")),
        (READY, {**ROOMY, 'evicted_sums_total{span="day"}': 2}, ("store", "warning", "collector.maxSizeMb")),
        ({"conditions": [UNBOUND]}, {}, ("collector", "broken", "storageClassName")),
        ({"containerStatuses": [KILLED]}, {}, ("collector", "broken", "limits.memory")),
    ],
)
def test_the_collectors_pod_and_store_are_links_in_the_json(tmp_path, status, metrics, expected):
    webhooks = {"webhooks": [{"rules": [{"resources": ["pods"]}]}]}
    text = "".join(f"\npodprof_collector_{name} {value}" for name, value in metrics.items())
    script = VERSION % "v1.34.0" + (
        f"case \"$*\" in *mutatingwebhook*) echo '{json.dumps(webhooks)}';; *proxy/metrics*) echo '{text}';;\n"
        f"*component=collector*) echo '{json.dumps({'items': [{'status': status}]})}';;\n"
        "*podprof-collector*|*'get deployments,'*|*'get namespaces'*) echo '{\"items\": []}';;\n"
        "*) echo 'Error from server (Forbidden)' >&2; exit 1;; esac"
    )
    (tmp_path / "kubectl").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "kubectl").chmod(0o755)
    command = [BIN / "podprof", "doctor", "-A", "-o", "json"]
    done = subprocess.run(command, env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    report, (link, state, words) = json.loads(done.stdout), expected
    last = [each for each in report["links"] if each["link"] in ("collector", "store")][-1]
    assert (last["link"], last["state"]) == (link, state) and words in last["message"] + last.get("cure", "")
    assert (done.returncode, report["verdict"]) == ((1, "broken") if state == "broken" else (0, "notes"))


@pytest.mark.parametrize("arguments", [["-A", "shop"], ["-A", "-n", "retail"], ["-o", "yaml"]])
def test_options_that_make_no_sense_are_refused(arguments):
    done = subprocess.run([BIN / "podprof", "doctor", *arguments], env={}, capture_output=True, text=True)
    assert done.returncode == 2 and " takes " in done.stderr
