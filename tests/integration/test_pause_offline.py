"""What `podprof pause` makes of kubectl's complaints. A script stands in for kubectl."""

import subprocess

import pytest

from support.tools import BIN

GONE = 'Error from server (NotFound): pods "gone" not found'
FAILED = "Error from server (InternalError): etcdserver: request timed out"


@pytest.mark.parametrize(
    ("complaints", "status"),
    [
        (["Opening a browser to sign in", GONE, GONE], 0),
        ([GONE, FAILED], 2),
        ([FAILED, GONE], 2),
        ([GONE] * 99 + [FAILED], 2),
    ],
)
def test_a_pod_that_has_gone_hides_no_failure_to_pause_another(tmp_path, complaints, status):
    said = "\n".join(complaints)
    (tmp_path / "kubectl").write_text(f"#!/bin/sh\necho pod/paused; echo '{said}' >&2; exit 1\n")
    (tmp_path / "kubectl").chmod(0o755)
    done = subprocess.run([BIN / "podprof", "pause", "-A"], env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert done.returncode == status and "Paused 1 pod." in done.stdout
    assert ("timed out" in done.stderr) == bool(status)
