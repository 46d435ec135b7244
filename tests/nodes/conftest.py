"""These tests run in hack/in-guest, on one cluster whose pods AppArmor confines. hack/nodes starts them."""

from cluster.conftest import busybox, cluster, namespace, podprof, registry  # noqa: F401
