"""Runs the commands of the operator's pages as they are written, from install to uninstall."""

import os
import re

import pytest

from support.cluster import is_injected
from support.release import NAMESPACE
from support.tools import BIN, ROOT
from support.workloads import ENABLED, container, deployment

# No Docker engine runs here. test_install.py applies the plain manifests, which cannot share a cluster with Helm's.
ELSEWHERE = ("docker ", "kubectl apply -k")
MOVE_TO_VOLUME = re.compile(r"podprof\.db|persistence")


def commands(page):
    blocks = re.findall(r"^```sh\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.DOTALL | re.MULTILINE)
    return [line for line in "".join(blocks).replace("\\\n", "").splitlines() if not line.startswith(ELSEWHERE)]


@pytest.mark.matrix
def test_the_commands_of_install_troubleshooting_and_security_work(cluster, podprof, shop):
    said = {}

    def run(command):
        script = f'cd "$0" && PATH="$1{os.pathsep}$PATH" && {command}'
        said[command.split(" -")[0]] = (done := cluster.run("bash", "-c", script, ROOT, BIN, check=False)).stdout
        # doctor rightly fails in the second before the agent has registered.
        assert done.returncode == 0 or command.startswith("podprof doctor"), f"{command}\n{done.stdout}{done.stderr}"
        return done.returncode == 0

    *before, switch_off, uninstall = [line for line in commands("install.md") if not MOVE_TO_VOLUME.search(line)]
    cluster.tag(podprof.image(), f"registry.example.com/{podprof.image()}")
    cluster.apply("default", deployment("shop", container("app", shop, "shop")))
    podprof.uninstall()
    try:
        for command in (*before, *commands("troubleshooting.md"), *commands("security.md")):
            cluster.wait(lambda command=command: run(command), command, "default")
        assert podprof.injects() and not podprof.injects("kube-system") and not podprof.injects(NAMESPACE)
        run(switch_off)
        cluster.wait(lambda: not podprof.injects(), "injection to stop", NAMESPACE)
        assert "switched off" in podprof.cli("doctor").stdout
        run(uninstall)
        assert all(map(is_injected, cluster.rolled_out("default", "shop")))
    finally:
        cluster.kubectl("delete", "deployment/shop", "rolebinding/shop-profiles", "--ignore-not-found")
        cluster.kubectl("delete", "-n", NAMESPACE, "pod/podprof-test", "rolebinding/shop-connect", "--ignore-not-found")
        podprof.install()
    for words in ("the webhook answers", "the collector answers", "cannot pull it"):
        assert words in said["helm test podprof"]


@pytest.mark.matrix
def test_the_move_to_a_volume_keeps_the_profiles(cluster, podprof, namespace, shop, volume, tmp_path):
    cluster.apply(namespace, deployment("shop", container("app", shop, "shop"), annotations=ENABLED))
    stored = podprof.await_profile(namespace, "shop")
    assert "not on a volume" in podprof.cli("doctor").stdout
    (tmp_path / "charts").symlink_to(ROOT / "charts")
    try:
        for command in filter(MOVE_TO_VOLUME.search, commands("install.md")):
            cluster.run("bash", "-c", f'cd "$0" && {command}', tmp_path)
        assert "not on a volume" not in podprof.cli("doctor").stdout
        cluster.kubectl("delete", "pod", "-n", NAMESPACE, podprof.pods("collector")[0]["metadata"]["name"])
        podprof.await_profile(namespace, "shop", where=lambda profile: profile.time == stored.time)
    finally:
        podprof.install()
