"""Drives the throwaway Kubernetes of hack/cluster. Each Cluster has its own state, so several can run at once."""

import contextlib
import ctypes
import http.client
import json
import os
import socket
import ssl
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.tools import ROOT, SLOWDOWN, wait_for

SCRIPT = ROOT / "hack" / "cluster"
NODE_IP = "10.244.0.1"  # pods reach a server that a test starts with `popen` here
PATIENCE = 180  # seconds; the machine may be heavily loaded


@contextlib.contextmanager
def running_cluster():
    """Starts a cluster, or borrows the one whose state folder is $PODPROF_TEST_CLUSTER. Skips if it cannot run."""
    if borrowed := os.environ.get("PODPROF_TEST_CLUSTER"):
        yield Cluster(borrowed)
        return
    with tempfile.TemporaryDirectory(prefix="podprof-") as folder:
        cluster = Cluster(Path(folder) / "k8s")
        if (verdict := cluster.script("check", check=False)).returncode:
            pytest.skip(verdict.stderr.strip())
        # The guard's stdin closes however this process ends, so that no cluster outlives its tests.
        guard = ["bash", "-c", 'read -r; exec "$0" down', SCRIPT]
        with subprocess.Popen(guard, stdin=subprocess.PIPE, env=cluster.environment, start_new_session=True):
            cluster.script("up")
            yield cluster


class Cluster:
    def __init__(self, state):
        self.state = Path(state)
        self.environment = {**os.environ, "SANDBOX_CLUSTER_DIR": str(state)}
        self._images = set()

    def script(self, *arguments, stdin="", check=True):
        command = [str(word) for word in (SCRIPT, *arguments)]
        options = {"capture_output": True, "text": True, "timeout": 900 * SLOWDOWN}
        done = subprocess.run(command, input=stdin, env=self.environment, **options)
        assert not (check and done.returncode), f"{' '.join(command[1:])}\n{done.stdout}{done.stderr}"
        return done

    def run(self, *command, stdin="", check=True):
        """Runs a program on the cluster's network, with its kubeconfig and tools. Returns the CompletedProcess."""
        return self.script("run", *command, stdin=stdin, check=check)

    def popen(self, *command, **options):
        """The same, in the background. The caller ends it."""
        return subprocess.Popen([str(word) for word in (SCRIPT, "run", *command)], env=self.environment, **options)

    def kubectl(self, *arguments, stdin=""):
        """What a kubectl that must succeed prints. For stderr or failure, use run("kubectl", ..., check=False)."""
        return self.run("kubectl", *arguments, stdin=stdin).stdout

    def get(self, namespace, *what):
        return json.loads(self.kubectl("get", "-n", namespace, "-o", "json", *what))

    def apply(self, namespace, *objects, check=True):
        listing = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        return self.run("kubectl", "apply", "-n", namespace, "-f", "-", stdin=listing, check=check)

    def create_namespace(self, name, labels=None, level="restricted"):
        """Makes a namespace that enforces a Pod Security level, ready for pods."""
        labels = {"pod-security.kubernetes.io/enforce": level, **(labels or {})}
        account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}
        self.apply(name, {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
        self.run("kubectl", "create", "-n", name, "-f", "-", stdin=json.dumps(account), check=False)
        return name

    def delete_namespace(self, name):
        """Ends its pods at once, and leaves the rest to the cluster."""
        self.kubectl("delete", "namespace", name, "--wait=false", "--ignore-not-found")
        self.kubectl("delete", "pods", "-n", name, "--all", "--grace-period=1", "--wait=false")

    def pods(self, namespace, app=None, ending=False):
        """The pods, but for those `ending`; with `app`, those of that workload of support.workloads."""
        _, found = self.api("GET", f"/api/v1/namespaces/{namespace}/pods?labelSelector={f'app%3D{app}' if app else ''}")
        return [pod for pod in found["items"] if ending or not is_ending(pod)]

    def wait(self, condition, what, namespace, timeout=PATIENCE):
        """As wait_for; a timeout shows the namespace's pods, events and logs."""
        try:
            return wait_for(condition, what, timeout, interval=0.5)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.describe(namespace)}") from None

    def rolled_out(self, namespace, name, kind="deployment"):
        """Waits for a workload's rollout, and returns its pods."""
        status = [
            "kubectl",
            "rollout",
            "status",
            "-n",
            namespace,
            f"{kind}/{name}",
            f"--timeout={PATIENCE * SLOWDOWN}s",
        ]
        assert self.run(*status, check=False).returncode == 0, f"{name} did not roll out\n{self.describe(namespace)}"
        return self.pods(namespace, name)

    def describe(self, namespace):
        commands = [["get", "pods"], ["events", "--types=Warning"]]
        commands += [
            ["logs", "--all-containers", "--prefix", "--tail=15", name_of(p)] for p in self.pods(namespace)[:6]
        ]
        outputs = (self.run("kubectl", "-n", namespace, *words, check=False).stdout for words in commands)
        return "\n".join(line for output in outputs for line in output.splitlines()[-20:])

    def image(self, name, *items, env=(), user=""):
        """Packs files of this machine (see hack/copy-with-libraries) as the image `name`, once, and loads it."""
        if name not in self._images:
            with tempfile.NamedTemporaryFile(suffix=".tar") as archive:
                options = [word for pair in env for word in ("-e", pair)] + ["-u", user]
                subprocess.run([ROOT / "hack" / "pack-image", *options, name, archive.name, *items], check=True)
                self.script("load", archive.name)
            self._images.add(name)
        return name

    def tag(self, image, name):
        """Gives a loaded image another name."""
        self.ctr("images", "tag", "--force", _qualified(image), _qualified(name))
        return name

    def ctr(self, *arguments):
        return self.run("ctr", "--address", self.state / "containerd.sock", "--namespace", "k8s.io", *arguments).stdout

    def processes(self, pod, container):
        """This machine's pids of a container's processes, its first process first."""
        wanted = next(s for s in container_statuses(pod) if s["name"] == container)["containerID"].split("//")[1]
        inner = {}
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if wanted in (process / "cgroup").read_text():
                    lines = (process / "status").read_text().splitlines()
                    inner[int(process.name)] = int(next(x for x in lines if x.startswith("NSpid")).split()[-1])
        return sorted(inner, key=inner.get)

    def socket(self):
        """A new TCP socket on the cluster's network, to connect or to listen with."""

        def enter_and_open():
            with open(f"/proc/{(self.state / 'pid').read_text().strip()}/ns/net") as network:
                assert ctypes.CDLL(None).setns(network.fileno(), 0) == 0
            return socket.socket()

        with ThreadPoolExecutor(1) as thread:  # setns moves only the thread that calls it
            return thread.submit(enter_and_open).result()

    def connect(self, address, port, ca=None, server_name=None):
        """A connected socket; with `ca`, a PEM text, it speaks verified TLS."""
        connection = self.socket()
        connection.settimeout(60 * SLOWDOWN)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.connect((address, port))
        if ca is None:
            return connection
        return ssl.create_default_context(cadata=ca).wrap_socket(connection, server_hostname=server_name)

    def request(self, address, port, path, method="GET", body=None, headers=None, **tls):
        """One HTTP request to a pod or Service address. Returns the status and the body's bytes."""
        with contextlib.closing(http.client.HTTPConnection(tls.get("server_name", address), port)) as connection:
            connection.sock = self.connect(address, port, **tls)
            connection.request(method, path, body, headers or {})
            reply = connection.getresponse()
            return reply.status, reply.read()

    def api(self, method, path, body=None):
        """A request to the API server as its administrator, far cheaper than kubectl. Returns status and JSON."""
        context = ssl.create_default_context(cafile=self.state / "cert.pem")
        context.load_cert_chain(self.state / "cert.pem", self.state / "key.pem")
        with contextlib.closing(http.client.HTTPConnection(NODE_IP, 6443)) as connection:
            connection.sock = context.wrap_socket(self.connect(NODE_IP, 6443), server_hostname=NODE_IP)
            connection.request(method, path, body and json.dumps(body), {"Content-Type": "application/json"})
            reply = connection.getresponse()
            return reply.status, json.load(reply)


def _qualified(image):
    first, slash, _ = image.partition("/")
    return image if slash and "." in first else f"docker.io/{'' if slash else 'library/'}{image}"


def name_of(thing):
    return thing["metadata"]["name"]


def container_statuses(pod):
    return pod["status"].get("initContainerStatuses", []) + pod["status"].get("containerStatuses", [])


def restarts(pod):
    return sum(status["restartCount"] for status in container_statuses(pod))


def is_ending(pod):
    return "deletionTimestamp" in pod["metadata"]


def is_ready(pod):
    return any(c["type"] == "Ready" and c["status"] == "True" for c in pod["status"].get("conditions", []))


def is_injected(pod):
    return any(container["name"] == "podprof" for container in pod["spec"].get("initContainers", []))
