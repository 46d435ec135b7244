"""A Java and a Node.js container in one `restricted` pod, from the annotation alone."""

import subprocess

from support.cluster import name_of, restarts
from support.java import classes, jdk_home
from support.node import node_program
from support.workloads import ENABLED, container, deployment

SCRIPT = """
const kept = [];
function remember() { kept[Date.now() % 200] = new Array(20000).fill(1); }
function crunch() { let x = 1; for (let i = 0; i < 1e6; i++) x = (x * 31 + i) % 1000003; return x; }
console.log(process.title);
setInterval(() => { crunch(); remember(); }, 30);
"""


def java_image(cluster, folder):
    jlink = [jdk_home("debian-17") / "bin" / "jlink", "--add-modules", "java.base,java.management"]
    subprocess.run([*jlink, "--output", folder / "jre"], check=True)
    items = [f"{folder}/jre:/opt/jre", f"{classes()}:/app"]
    return cluster.image("orders:2.0.0", *items, env=["JAVA_TOOL_OPTIONS=-Dgreeting=from-the-image"])


def test_both_runtimes_are_profiled_and_keep_their_options(cluster, podprof, namespace, tmp_path):
    (tmp_path / "storefront.js").write_text(SCRIPT)
    node = node_program("24")
    storefront = cluster.image("storefront:3.1.0", node, f"{tmp_path}/storefront.js:/app/storefront.js")
    options = [{"name": "NODE_OPTIONS", "value": "--title=from-the-pod"}]
    containers = [
        container("java", java_image(cluster, tmp_path), "/opt/jre/bin/java", "-Xmx64m", "-cp", "/app", "Steady"),
        container("node", storefront, node, "/app/storefront.js", uid=1001, env=options),
    ]
    cluster.apply(namespace, deployment("mixed", *containers, annotations=ENABLED))
    [pod] = cluster.rolled_out(namespace, "mixed")

    wanted = [("orders", kind, "Steady.serve") for kind in ("CPU", "WALL", "HEAP_ALLOC", "CONTENTION", "THREADS")]
    wanted += [("orders", "HEAP", "[native memory]"), ("storefront", "CPU", "crunch"), ("storefront", "WALL", "crunch")]
    wanted += [("storefront", kind, "remember") for kind in ("HEAP", "HEAP_ALLOC")]
    for service, kind, function in wanted:
        profile = podprof.await_profile(namespace, service, kind, where=lambda p, name=function: p.total(name))
        assert profile.labels["language"] == ("java" if service == "orders" else "nodejs")

    def log(name):
        return cluster.kubectl("logs", "-n", namespace, name_of(pod), "-c", name).splitlines()

    assert sorted(log("java")) == ["Picked up JAVA_TOOL_OPTIONS: -Dgreeting=from-the-image", "from-the-image"]
    assert log("node") == ["from-the-pod"]
    assert restarts(cluster.pods(namespace)[0]) == 0
