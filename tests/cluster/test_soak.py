"""Half an hour with every runtime, rolling updates and a collector outage. PODPROF_SOAK_MINUTES changes the length."""

import json
import os
import re
import statistics
import subprocess
import time
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from support.cluster import container_statuses, is_injected, is_ready, name_of, restarts
from support.release import NAMESPACE
from support.tools import PROGRAMS, go_environment, tool
from support.workloads import ENABLED, container, deployment

SECONDS = 60 * float(os.environ.get("PODPROF_SOAK_MINUTES", 30))
ROLLOUTS = 15
OUTAGE = (0.25, 0.35)  # as shares of the whole run
EARLY, LATE = (0.55, 0.70), (0.85, 1.0)  # when memory is compared
SOURCES = PROGRAMS / "platform"
JDK = "/usr/lib/jvm/java-17-openjdk-amd64"
VALUES = {"schedule": {"intervalSeconds": 30, "windowSeconds": 5}, "collector": {"persistence": {"enabled": True}}}


@pytest.fixture
def apps(cluster, shop, tmp_path):
    """For each runtime: its image, then its command."""
    subprocess.run(
        [tool("go", "go"), "build", "-o", tmp_path / "steady", SOURCES / "steady.go"], env=go_environment(), check=True
    )
    subprocess.run([f"{JDK}/bin/javac", "-d", tmp_path, SOURCES / "Steady.java"], check=True)
    node = ["/usr/bin/node", *Path("/usr/share").glob("nodejs"), f"{SOURCES}/steady.js:/steady.js"]
    python = ["/usr/bin/python3", "/usr/lib/python3.11", f"{SOURCES}/steady.py:/steady.py"]
    java = [f"{JDK}/bin", f"{JDK}/lib", f"{JDK}/conf", "/etc/java-17-openjdk", f"{tmp_path}/Steady.class:/Steady.class"]
    return {
        "native": [cluster.tag(shop, "native:1.0.0"), "shop"],
        "python": [cluster.image("python:1.0.0", *python), "python3", "/steady.py"],
        "java": [
            cluster.image("java:1.0.0", *java),
            f"{JDK}/bin/java",
            "-Xms64m",
            "-Xmx64m",
            "-XX:+AlwaysPreTouch",
            "-cp",
            "/",
            "Steady",
        ],
        "node": [cluster.image("node:1.0.0", *node), "node", "/steady.js"],
        "go": [cluster.image("go:1.0.0", f"{tmp_path}/steady:/bin/steady"), "/bin/steady"],
    }


def own_memory(pids):
    """Anonymous and shared memory, in KiB: what the kernel cannot give back."""
    texts = [Path(f"/proc/{pid}/status").read_text() for pid in pids]
    return sum(int(amount) for text in texts for amount in re.findall(r"Rss(?:Anon|Shmem):\s+(\d+)", text))


class Observer:
    """Holds every pod to its first readiness, keeps each sidecar's log, and samples memory."""

    def __init__(self, cluster, namespace, folder):
        self.cluster, self.namespace, self.folder = cluster, namespace, folder
        self.ready_since, self.followers, self.memory = {}, {}, defaultdict(list)

    def look(self, progress):
        for pod in self.cluster.pods(self.namespace):
            name = name_of(pod)
            assert is_injected(pod) and restarts(pod) == 0, pod
            if is_ready(pod) or name in self.ready_since:
                [ready] = [condition for condition in pod["status"]["conditions"] if condition["type"] == "Ready"]
                assert self.ready_since.setdefault(name, ready) == ready, f"{name} was unready"
                self._follow(name)
            if name.startswith("steady-") and is_ready(pod):
                self._measure(pod, pod["metadata"]["labels"]["app"], progress)
        for pod in filter(is_ready, self.cluster.pods(NAMESPACE)):
            assert restarts(pod) == 0, pod
            self._measure(pod, name_of(pod), progress)

    def _follow(self, name):
        if name not in self.followers:
            with (self.folder / f"{name}.log").open("w") as log:
                follow = ["kubectl", "logs", "-f", "-n", self.namespace, name, "-c", "podprof"]
                self.followers[name] = self.cluster.popen(*follow, stdout=log)

    def _measure(self, pod, label, progress):
        for status in container_statuses(pod):
            amount = own_memory(self.cluster.processes(pod, status["name"]))
            self.memory[f"{label}/{status['name']}"].append((progress, amount))

    def median_memory(self, span):
        """Of what was still running at the end."""
        lasting = {name: points for name, points in self.memory.items() if points[-1][0] >= LATE[0]}
        return {
            name: statistics.median(kib for at, kib in lasting[name] if span[0] <= at <= span[1]) for name in lasting
        }

    def last_words(self):
        """Each sidecar's totals, from the line that it logs as it stops."""
        totals = {}
        for name, follower in self.followers.items():
            follower.wait(120)
            log = (self.folder / f"{name}.log").read_text()
            [line] = [json.loads(line) for line in log.splitlines() if "Stopping." in line]
            totals[name] = (int(line["ok"]), int(line["dropped"]))
        return totals


@pytest.mark.soak
def test_half_an_hour_of_every_runtime(cluster, podprof, namespace, apps, volume, tmp_path, figure):
    runtimes = list(apps)
    events = [(at, podprof.scale, {"podprof-collector": replicas}) for at, replicas in zip(OUTAGE, (0, 1))]
    for turn in range(ROLLOUTS):
        runtime = runtimes[turn % len(runtimes)]
        image = cluster.tag(apps[runtime][0], f"{runtime}:1.{turn + 1}.0")
        update = ["set", "image", "-n", namespace, f"deployment/rolling-{runtime}", f"app={image}"]
        events.append(((turn + 0.5) / (ROLLOUTS + 1), cluster.kubectl, *update))
    events.sort(key=lambda event: event[0])

    with podprof.configured(VALUES):
        for runtime, words in apps.items():
            annotations = {**ENABLED, "podprof.dev/runtime": "go" if runtime == "go" else "auto"}
            options = {"annotations": annotations, "terminationGracePeriodSeconds": 30}
            app = container("app", *words)
            cluster.apply(
                namespace, *(deployment(f"{role}-{runtime}", app, **options) for role in ("steady", "rolling"))
            )
        observer, start = Observer(cluster, namespace, tmp_path), time.monotonic()
        while (progress := (time.monotonic() - start) / SECONDS) < 1:
            observer.look(progress)
            if events and events[0][0] <= progress:
                _, action, *arguments = events.pop(0)
                action(*arguments)
            time.sleep(10)
        statuses = {runtime: podprof.status(cluster.pods(namespace, f"steady-{runtime}")[0]) for runtime in runtimes}
        cluster.kubectl("delete", "deployments", "--all", "-n", namespace)
        totals = observer.last_words()
        stored = Counter(record["labels"]["pod"] for record in podprof.records(namespace=namespace))
        named = {
            runtime: sum(
                bool(re.search("handle_?order", repr(profile), re.I))
                for profile in podprof.profiles(runtime, namespace=namespace)
            )
            for runtime in runtimes
        }

    early, late = observer.median_memory(EARLY), observer.median_memory(LATE)
    delivered, dropped = map(sum, zip(*totals.values()))
    figure(
        f"{SECONDS / 60:.0f} minutes, {len(totals)} pods: "
        f"{delivered} profiles delivered, {dropped} dropped, {sum(stored.values())} stored"
    )
    figure(f"CPU profiles that name the app's own function: {named}")
    figure("KiB, early to late: " + ", ".join(f"{name} {early[name]:.0f} to {late[name]:.0f}" for name in sorted(late)))
    assert not events and len(totals) == 2 * len(runtimes) + ROLLOUTS
    assert [status["containers"][0]["runtime"] for status in statuses.values()] == [
        "native",
        "python",
        "java",
        "nodejs",
        "go",
    ]
    assert all(count >= SECONDS / 120 for count in named.values())
    for status in statuses.values():
        assert status["workerRestarts"] == status["uploads"]["dropped"] == 0, status
    # A pod that ends during the outage cannot deliver what it holds, but must count it.
    assert {name: stored[name] for name in totals} == {name: ok for name, (ok, _) in totals.items()}
    assert {name: late[name] for name in late if late[name] > 1.1 * early[name] + 512} == {}
