"""The main cluster tests again, on the oldest Kubernetes and Helm that podprof supports."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.tools import tool

OLDEST = "kubernetes-1.29"


@pytest.mark.matrix
def test_kubernetes_1_29_with_helm_3():
    assert "v1.29." in subprocess.check_output([tool("kube-apiserver", OLDEST), "--version"], text=True)
    assert subprocess.check_output([tool("helm", OLDEST), "version", "--short"], text=True).startswith("v3.")
    suites = [Path(__file__).with_name(f"test_{name}.py") for name in ("end_to_end", "lifecycle")]
    environment = {**os.environ, "SANDBOX_CLUSTER_TOOLS": OLDEST, "PODPROF_TEST_CLUSTER": "", "CI": "true"}
    subprocess.run([sys.executable, "-m", "pytest", *suites], env=environment, check=True)
