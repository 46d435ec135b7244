"""podprof, installed in a test cluster by Helm."""

import base64
import contextlib
import functools
import json
import subprocess
import tempfile
import urllib.parse
from pathlib import Path

from support import workloads
from support.cluster import is_ending, is_injected, name_of
from support.pprof import Profile
from support.tools import BIN, BUILD, ROOT, is_prebuilt

CHART = ROOT / "charts" / "podprof"
PREBUILT_IMAGE = BUILD / "tests" / "podprof.tar"
NAMESPACE = "podprof"
FAST_SCHEDULE = {
    "sidecar": {"retrySeconds": 2},
    "schedule": {"intervalSeconds": 4, "windowSeconds": 2},
    "certificates": {"checkSeconds": 2},
}


def pack_image(archive):
    subprocess.run([ROOT / "hack" / "image", archive], check=True, stdout=subprocess.DEVNULL)
    return archive


class Release:
    def __init__(self, cluster):
        self.cluster = cluster
        self.values = ()

    def load_image(self):
        with tempfile.NamedTemporaryFile(suffix=".tar") as archive:
            self.cluster.script("load", PREBUILT_IMAGE if is_prebuilt(PREBUILT_IMAGE) else pack_image(archive.name))

    def image(self):
        return self.pods("webhook")[0]["spec"]["containers"][0]["image"]

    def install(self, *values):
        """Installs or upgrades, with each dict of `values` laid over the fast schedule. Returns Helm's output."""
        self.cluster.create_namespace(NAMESPACE)
        with tempfile.TemporaryDirectory() as folder:
            command = ["helm", "upgrade", "--install", "podprof", CHART, "-n", NAMESPACE, "--reset-values"]
            for index, layer in enumerate((FAST_SCHEDULE, *values)):
                with open(f"{folder}/{index}.json", "w") as file:
                    json.dump(layer, file)
                command += ["-f", file.name]
            done = self.cluster.run(*command)
        self.values = values
        self.__dict__.pop("_collector", None)
        self.await_deployments()
        self._await_configuration()
        self.await_service()
        return done.stdout

    def uninstall(self):
        self.cluster.run("helm", "uninstall", "podprof", "-n", NAMESPACE)
        self.values = None

    @contextlib.contextmanager
    def configured(self, values):
        """Other chart values for a while. The release is shared, so never change it in another way."""
        before = self.values
        try:
            self.install(*before, values)
            yield
        finally:
            self.install(*before)

    def await_deployments(self):
        """What Helm's --wait does, for a fraction of its CPU time. Pods that were replaced are gone too."""

        def settled(deployment):
            status, wanted = deployment["status"], deployment["spec"]["replicas"]
            counts = {status.get(key, 0) for key in ("replicas", "updatedReplicas", "availableReplicas")}
            return status.get("observedGeneration") == deployment["metadata"]["generation"] and counts == {wanted}

        path = f"/apis/apps/v1/namespaces/{NAMESPACE}/deployments"
        self.cluster.wait(lambda: all(map(settled, self.cluster.api("GET", path)[1]["items"])), "podprof", NAMESPACE)
        self.cluster.wait(
            lambda: not any(map(is_ending, self.cluster.pods(NAMESPACE, ending=True))), "its old pods to go", NAMESPACE
        )

    def _await_configuration(self):
        """Policy, settings and CA reach running webhooks through volumes, some seconds after Helm is done."""
        data = self.cluster.api("GET", f"/api/v1/namespaces/{NAMESPACE}/configmaps/podprof-config")[1]["data"]
        wanted = {f"config/{name}": text for name, text in data.items()}
        if self.pods("collector"):
            wanted["ca/ca.crt"] = self.ca()

        def mounted(pod):
            with contextlib.suppress(OSError, IndexError):
                folder = f"/proc/{self.cluster.processes(pod, 'webhook')[0]}/root/etc/podprof"
                return all(Path(folder, name).read_text() == text for name, text in wanted.items())

        self.cluster.wait(lambda: all(map(mounted, self.pods("webhook"))), "the new configuration", NAMESPACE)
        for pod in self.pods("webhook"):  # a scrape makes it read them now
            port = pod["spec"]["containers"][0]["ports"][0]["containerPort"]
            self.cluster.request(pod["status"]["podIP"], port, "/metrics", **self.tls("podprof-webhook"))

    def tls(self, service):
        """The options of Cluster.request for one of podprof's servers."""
        configuration = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/podprof"
        bundle = self.cluster.api("GET", configuration)[1]["webhooks"][0]["clientConfig"]["caBundle"]
        return {"ca": base64.b64decode(bundle).decode(), "server_name": f"{service}.{NAMESPACE}.svc"}

    def injects(self, namespace="default"):
        """Whether an opted-in pod would be injected now."""
        probe = workloads.pod("probe", workloads.container("app", "probe:1.0", "true"), annotations=workloads.ENABLED)
        status, created = self.cluster.api("POST", f"/api/v1/namespaces/{namespace}/pods?dryRun=All", probe)
        return status == 201 and is_injected(created)

    def await_service(self):
        """A ready pod is not yet a reachable one. Waits for each port of each Service, then for the API server."""

        def answers(service, port):
            with contextlib.suppress(OSError):
                address = service["spec"]["clusterIP"]
                return self.cluster.request(address, port, "/readyz", **self.tls(name_of(service)))[0] == 200

        def mirrors():  # unlike injection, this cannot come from the standby
            probe = workloads.deployment("probe", workloads.container("app", "probe:1.0", "true"))
            probe["metadata"]["annotations"] = workloads.ENABLED
            status, created = self.cluster.api("POST", "/apis/apps/v1/namespaces/default/deployments?dryRun=All", probe)
            return status == 201 and "annotations" in created["spec"]["template"]["metadata"]

        for service in self.cluster.api("GET", f"/api/v1/namespaces/{NAMESPACE}/services")[1]["items"]:
            for port in service["spec"]["ports"] if name_of(service) != "podprof-sign-in" else ():
                self.cluster.wait(functools.partial(answers, service, port["port"]), name_of(service), NAMESPACE)
        self.cluster.wait(mirrors, "the API server to call the webhook", NAMESPACE)

    def pods(self, component, ending=False):
        """The pods of "webhook" (the standby is one), "collector" or "certs"; with `ending`, also deleted ones."""
        everything = self.cluster.pods(NAMESPACE, ending=ending)
        return [pod for pod in everything if pod["metadata"]["labels"]["app.kubernetes.io/component"] == component]

    def scale(self, replicas):
        """Takes a count for each Deployment's name. Returns when that many are ready and no other is left."""
        for name, count in replicas.items():
            change = json.dumps({"spec": {"replicas": count}})
            # Under Helm's name, or its next server-side apply would meet a conflict.
            self.cluster.kubectl("patch", "-n", NAMESPACE, "deployment", name, "--field-manager=helm", "-p", change)
        self.await_deployments()

    @contextlib.contextmanager
    def unreachable(self, component):
        """The component has no pod for a while."""
        found = self.cluster.get(NAMESPACE, "deployments", "-l", f"app.kubernetes.io/component={component}")
        replicas = {name_of(deployment): deployment["spec"]["replicas"] for deployment in found["items"]}
        try:
            self.scale(dict.fromkeys(replicas, 0))
            yield
        finally:
            self.scale(replicas)
            self.await_service()

    def cli(self, *arguments):
        """Runs `podprof` as the cluster's administrator. Returns the CompletedProcess, whatever its status."""
        return self.cluster.run(BIN / "podprof", *arguments, check=False)

    def status(self, pod):
        """The pod's `podprof-sidecar status`, once it has a worker to answer."""
        where = ["-n", pod["metadata"]["namespace"], name_of(pod), "-c", "podprof"]

        def ask():
            done = self.cluster.run("kubectl", "exec", *where, "--", "podprof-sidecar", "status", check=False)
            return done.returncode == 0 and json.loads(done.stdout)

        return self.cluster.wait(ask, f"the status of {name_of(pod)}", pod["metadata"]["namespace"])

    def ca(self):
        return self.cluster.api("GET", f"/api/v1/namespaces/{NAMESPACE}/configmaps/podprof-ca")[1]["data"]["ca.crt"]

    @functools.cached_property
    def _collector(self):
        """The collector's address and CA, and the token of an account that may view every namespace."""
        create = ["create", "token", "podprof-viewer", "--audience=podprof-viewer", "--duration=24h"]
        token = self.cluster.kubectl("-n", NAMESPACE, *create).strip()
        return self.cluster.get(NAMESPACE, "service", "podprof-collector")["spec"]["clusterIP"], self.ca(), token

    def request(self, path, method="GET", body=None, token=None):
        """A request to the collector, as a viewer unless `token` is given ("" for none). Returns status and body."""
        address, ca, viewer = self._collector
        token = viewer if token is None else token
        headers = {"Content-Type": "application/json", **({"Authorization": f"Bearer {token}"} if token else {})}
        name = f"podprof-collector.{NAMESPACE}.svc"
        return self.cluster.request(address, 443, path, method, body, headers, ca=ca, server_name=name)

    def records(self, **filters):
        """The stored profiles, as the API lists them."""
        page = ""
        while True:
            query = urllib.parse.urlencode({**filters, "pageToken": page})
            status, body = self.request(f"/v2/projects/podprof/profiles?{query}")
            assert status == 200, body
            listing = json.loads(body)
            yield from listing.get("profiles", [])
            if not (page := listing.get("nextPageToken")):
                return

    def profiles(self, service, kind="CPU", **labels):
        """A service's Profiles of one API type, narrowed by labels such as version, namespace, pod or container.

        Each also has `.labels` and `.record`.
        """
        found = []
        for record in self.records(service=service):
            known = {**record["deployment"].get("labels", {}), **record.get("labels", {})}
            if (record["deployment"]["target"], record["profileType"]) == (service, kind):
                if labels.items() <= known.items():
                    profile = Profile(base64.b64decode(record["profileBytes"]))
                    profile.labels, profile.record = known, record
                    found.append(profile)
        return found

    def await_profile(self, namespace, service, kind="CPU", where=lambda profile: profile.samples, **labels):
        """The first such profile that satisfies `where`."""

        def match():
            with contextlib.suppress(OSError):  # while the collector is being replaced
                return next(filter(where, self.profiles(service, kind, namespace=namespace, **labels)), None)

        return self.cluster.wait(match, f"a {kind} profile of {service} {labels}", namespace)
