"""The chart's webhook, a real registry, and a node that pulls from it."""

from support import workloads
from support.cluster import is_injected
from support.registry import PULL_SECRET


def test_a_private_image_is_looked_up_once_by_each_replica_and_runs(cluster, podprof, registry, namespace):
    image = registry.image("team/idle:1.0.0", "busybox", entrypoint=["busybox", "sleep"], cmd=["3600"])
    pods = {"replicas": 3, "annotations": workloads.ENABLED, "imagePullSecrets": [{"name": PULL_SECRET}]}
    cluster.apply(
        namespace, registry.pull_secret(), workloads.deployment("idle", workloads.container("app", image), **pods)
    )

    for pod in cluster.rolled_out(namespace, "idle"):
        assert is_injected(pod) and "sleep" in pod["spec"]["containers"][0]["command"]
    fetched = [path for method, path, status in registry.lookups() if "/blobs/" in path and status == 200]
    assert 1 <= len(fetched) <= len(podprof.pods("webhook")) - 1  # the standby is not asked

    def may_get(secret, where):
        account = "--as=system:serviceaccount:podprof:podprof-webhook"
        return cluster.run("kubectl", "auth", "can-i", "get", secret, "-n", where, account, check=False).returncode == 0

    assert not may_get(f"secret/{PULL_SECRET}", namespace) and not may_get("secret/podprof-ca", "podprof")
