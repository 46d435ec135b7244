"""Install, upgrade, rotation, the loss of a replica and uninstall, each while pods are being created."""

import contextlib
import os
import signal
import threading
import time
from collections import Counter, defaultdict

from support.cluster import is_injected, is_ready, name_of, restarts
from support.release import NAMESPACE
from support.workloads import ENABLED, container, deployment, pod

PORTS = {"webhook": 10250, "collector": 8443}


class Creator(threading.Thread):
    """Creates opted-in pods, several a second, and counts their fates by phase. A gate keeps them off the node."""

    def __init__(self, cluster, namespace):
        super().__init__(daemon=True)
        self.cluster, self.namespace = cluster, namespace
        self.current, self.fates, self.stopping = None, defaultdict(Counter), threading.Event()

    def run(self):
        gate = [{"name": "podprof.test/held"}]
        body = pod("held", container("app", "held:1.0.0", "true"), annotations=ENABLED, schedulingGates=gate)
        body["metadata"]["generateName"] = body["metadata"].pop("name")
        path = f"/api/v1/namespaces/{self.namespace}/pods"
        while not self.stopping.wait(0.05):
            phase = self.current
            status, reply = self.cluster.api("POST", path, body)
            fate = reply["message"] if status != 201 else "injected" if is_injected(reply) else "plain"
            if status == 201:
                self.cluster.api("DELETE", f"{path}/{name_of(reply)}")
            # A call that straddles two phases belongs to the one that may miss its injection.
            self.fates["uninstall" if self.current == "uninstall" else phase][fate] += 1

    @contextlib.contextmanager
    def phase(self, name):
        self.current = name
        yield
        enough = sum(self.fates[name].values()) + 10
        self.cluster.wait(lambda: sum(self.fates[name].values()) >= enough, "more pods", NAMESPACE)


def served_serials(cluster, podprof):
    serials = set()
    for component, port in PORTS.items():
        for each in podprof.pods(component):
            with cluster.connect(each["status"]["podIP"], port, **podprof.tls(f"podprof-{component}")) as connection:
                serials.add(connection.getpeercert()["serialNumber"])
    return serials


def test_no_pod_fails_or_misses_its_injection_through_the_whole_life(cluster, podprof, namespace, shop, figure):
    def await_new_profile():
        since = time.time_ns()
        podprof.await_profile(namespace, "shop", where=lambda profile: profile.time > since)

    def webhooks():
        return podprof.pods("webhook", ending=True)

    def settle():
        cluster.wait(lambda: [is_ready(p) for p in webhooks()] == [True] * 3, "the replicas and the standby", NAMESPACE)
        podprof.await_service()

    def with_role(role):
        return [each for each in webhooks() if each["metadata"]["labels"]["podprof.dev/role"] == role]

    cluster.apply(namespace, deployment("shop", container("app", shop, "shop"), annotations=ENABLED))
    [witness] = cluster.rolled_out(namespace, "shop")
    assert is_injected(witness)
    creator = Creator(cluster, namespace)
    try:
        with creator.phase("uninstall"):
            creator.start()
            podprof.uninstall()
            cluster.wait(lambda: not cluster.pods(NAMESPACE, ending=True), "podprof's pods to go", NAMESPACE)
            cluster.apply(namespace, deployment("later", container("app", shop, "shop"), annotations=ENABLED))
            cluster.kubectl("rollout", "restart", "-n", namespace, "deployment/later")
            assert not is_injected(cluster.rolled_out(namespace, "later")[0])
        with creator.phase("install"):
            podprof.install()
        with creator.phase("upgrade"):
            image = {"image": {"tag": cluster.tag(podprof.image(), "podprof:0.0.0-next").split(":")[1]}}
            podprof.install(image)
        with creator.phase("rotation"):
            old = served_serials(cluster, podprof)
            secrets = [f"secret/podprof-{component}-tls" for component in PORTS]
            cluster.kubectl("annotate", "-n", NAMESPACE, *secrets, "podprof.dev/renew=true")
            cluster.wait(lambda: not old & served_serials(cluster, podprof), "new certificates", NAMESPACE)
            assert not any(map(restarts, cluster.pods(NAMESPACE)))
        with creator.phase("replica deleted"):
            victim = name_of(with_role("main")[0])
            cluster.kubectl("delete", "pod", "-n", NAMESPACE, victim, "--force", "--grace-period=0")
            settle()
        with creator.phase("replica crashed"):
            for victim in with_role("main") + with_role("standby"):  # in turn, so that the one in use is among them
                before = sum(map(restarts, webhooks()))
                os.kill(cluster.processes(victim, "webhook")[0], signal.SIGKILL)
                cluster.wait(lambda n=before: sum(map(restarts, webhooks())) > n, "a restart", NAMESPACE)
                settle()
        with creator.phase("rollback"):
            podprof.install()
    finally:
        creator.stopping.set()
        creator.join()
        if podprof.values != ():
            podprof.install()

    fates = {phase: dict(counts) for phase, counts in creator.fates.items()}
    figure(f"pods created in each phase: {fates}")
    assert set(fates.pop("uninstall")) | set(fates.pop("install")) == {"injected", "plain"}
    assert all(set(counts) == {"injected"} for counts in fates.values()), fates

    # A sidecar from before all this reaches the last collector, on a new connection to a rotated certificate.
    await_new_profile()
    [after] = cluster.pods(namespace, "shop")
    assert after["status"]["conditions"] == witness["status"]["conditions"] and restarts(after) == 0
