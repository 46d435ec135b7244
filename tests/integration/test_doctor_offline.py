"""The first links of `podprof doctor`. A script stands in for kubectl, as no old API server is at hand."""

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
