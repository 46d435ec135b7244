"""One cluster and one Helm release serve every test here. Leave both as you found them."""

import re
import secrets
import subprocess

import pytest

from support.cluster import running_cluster
from support.registry import PULL_SECRET, registry_on
from support.release import NAMESPACE, Release
from support.tools import ROOT


@pytest.fixture(scope="session")
def cluster():
    with running_cluster() as started:
        yield started


@pytest.fixture(scope="session")
def podprof(cluster):
    """The chart with its defaults, but for a fast schedule."""
    release = Release(cluster)
    release.load_image()
    release.install()
    return release


@pytest.fixture(scope="module")
def registry(cluster, podprof, tmp_path_factory):
    """A real registry with TLS and a password, in which the webhook looks images up and from which the node pulls.

    To pull, a pod needs `registry.pull_secret()` in its namespace, and imagePullSecrets=[{"name": PULL_SECRET}].
    """
    with registry_on(cluster, tmp_path_factory.mktemp("registry")) as running:
        cluster.apply(NAMESPACE, running.pull_secret())
        with podprof.configured({"imageLookup": {"ca": running.ca, "credentialSecrets": [PULL_SECRET]}}):
            yield running
        cluster.kubectl("delete", "-n", NAMESPACE, "secret", PULL_SECRET)


@pytest.fixture
def namespace(cluster, request):
    """A new namespace that enforces Pod Security `restricted`, deleted after the test."""
    hint = re.sub("[^a-z0-9]+", "-", request.node.name.lower().removeprefix("test_"))[:30]
    name = cluster.create_namespace(f"{hint}-{secrets.token_hex(2)}")
    yield name
    cluster.delete_namespace(name)


@pytest.fixture(scope="session")
def busybox(cluster):
    """An image with a static shell, which the agent cannot enter."""
    return cluster.image("busybox:1.35.0", "busybox")


@pytest.fixture(scope="session")
def shop(cluster, tmp_path_factory):
    """An image of the demo's app, /bin/shop [SECONDS], which spends a few percent of a core in handle_order."""
    folder = tmp_path_factory.mktemp("shop")
    subprocess.run([ROOT / "hack" / "demo-app" / "build", folder], check=True)
    return cluster.image("shop:1.0.0", f"{folder}/shop-1.0.0:/bin/shop", f"{folder}/shop-1.1.0:/bin/slow-shop")


@pytest.fixture
def volume(cluster, tmp_path_factory):
    """A volume for collector.persistence to claim, since the test cluster has no provisioner."""
    folder = tmp_path_factory.mktemp("volume")
    folder.chmod(0o777)
    spec = {"capacity": {"storage": "8Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": str(folder)}}
    cluster.apply(
        NAMESPACE, {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "own"}, "spec": spec}
    )
    yield
    cluster.kubectl("delete", "-n", NAMESPACE, "pvc/podprof-collector", "pv/own", "--wait=false", "--ignore-not-found")
