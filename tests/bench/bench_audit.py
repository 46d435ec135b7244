"""`podprof audit` of 5,000 pods, with a real API server and kubectl. Only the kubelet is a stand-in."""

import json
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from support.cluster import name_of, running_cluster
from support.release import Release
from support.stand_in_node import RELEASED_LOG, StandInNode, log_text
from support.tools import BIN, memory_mib
from support.workloads import ENABLED, container, pod

NAMESPACES, SERVICES, REPLICAS = 40, 5, 25
TARGET_SECONDS = 30


def timed_audit(cluster, *options):
    """Seconds, the peak MiB of podprof or its kubectl, and the report."""
    began = time.monotonic()
    process = cluster.popen(BIN / "podprof", "audit", "-o", "json", *options, stdout=subprocess.PIPE)
    report = json.load(process.stdout)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    return time.monotonic() - began, usage.ru_maxrss / 1024, report


def test_audit_of_5000_pods(figure):
    with running_cluster() as cluster:
        podprof = Release(cluster)
        podprof.load_image()
        podprof.install({"imageLookup": {"enabled": False}})
        node = StandInNode(cluster)  # its pods go with the cluster, which is quicker
        delivering, waiting = (log_text(*RELEASED_LOG, {"standing": word}) for word in ("delivering", "waiting"))

        def fill(team):
            namespace = cluster.create_namespace(f"team-{team}")
            for service in range(SERVICES):
                app = container("app", f"service-{team}-{service}:{'1.0.0' if service else 'latest'}", "serve")
                for replica in range(REPLICAS):
                    made = pod(f"p-{team}-{service}-{replica}", app, annotations=ENABLED)
                    node.run(namespace, made, waiting if replica else delivering)

        with ThreadPoolExecutor(4) as threads:
            list(threads.map(fill, range(NAMESPACES)))
        listing, _, _ = timed_audit(cluster, "--no-logs")
        seconds, peak, report = timed_audit(cluster)
        peaks = {
            name_of(each).split("-")[1]: memory_mib(cluster.processes(each, "webhook")[0], "VmHWM")
            for each in podprof.pods("webhook")
        }
    figure(
        f"with 1,000 findings, peak MiB of a replica: {peaks['webhook']:.0f}; of the standby: {peaks['standby']:.0f}"
    )
    figure(f"audit of 5,000 pods: {seconds:.1f} s and {peak:.0f} MiB; {listing:.1f} s with --no-logs")
    assert sum(row["delivering"] for row in report["coverage"]) == NAMESPACES * SERVICES * REPLICAS
    assert seconds < TARGET_SECONDS
