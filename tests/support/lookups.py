"""A webhook that looks images up, on a network with no route out, and stand-ins for all that it talks to."""

import contextlib
import json
import secrets
import subprocess
from concurrent.futures import ThreadPoolExecutor

from support.admission import Webhook, review_body
from support.network import is_sealed, no_route_out
from support.registry import Store, digest_of, encode_login
from support.stand_in import Reply, Server
from support.tools import tool

ADDRESS = "10.99.0.1"  # a lookup never goes to loopback
LINK_LOCAL = "169.254.7.7"
NAMES = {
    ADDRESS: "registry.example store.example registry-1.docker.io us-docker.pkg.dev",
    "127.0.0.1": "inward.example",
    LINK_LOCAL: "link.example",
}


@contextlib.contextmanager
def registry_network():
    with no_route_out():
        for address in (ADDRESS, LINK_LOCAL):
            subprocess.run([tool("ip"), "address", "add", f"{address}/32", "dev", "lo"], check=True)
        yield


def make_registry_certificate(folder):
    """Valid for every name and address here, so that only the webhook's own rules can keep it from a server."""
    paths = folder / "registries.crt", folder / "registries.key"
    names = [f"IP:{address}" for address in NAMES] + [f"DNS:{n}" for line in NAMES.values() for n in line.split()]
    command = [tool("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    command += ["-subj", "/CN=registries", "-addext", f"subjectAltName={','.join(names)}"]
    subprocess.run([*command, "-out", paths[0], "-keyout", paths[1]], check=True, capture_output=True)
    return paths


class StandInRegistry(Server, Store):
    """Open to all, unless `logins` lists who gets a token: each is a (user, password), or None for a stranger."""

    def __init__(self, certificate, name="registry.example", address=ADDRESS, port=0, **options):
        super().__init__(certificate, address, **options)
        self.name, self.port, self.documents = name, port, {}
        self.logins, self.tokens, self.realm, self.blob_store = None, {}, None, None

    @property
    def host(self):
        return self.name if self.port == 443 else f"{self.name}:{self.port}"

    @property
    def origin(self):
        return f"{'https' if self.ca else 'http'}://{self.host}"

    def put_blob(self, repository, content):
        self.documents[f"/v2/{repository}/blobs/{digest_of(content)}"] = content, "application/octet-stream"

    def put_manifest(self, repository, reference, content, media_type):
        for name in (reference, digest_of(content)):
            self.documents[f"/v2/{repository}/manifests/{name}"] = content, media_type

    def asked(self, part):
        return [request for request in self.requests if part in request.path]

    async def answer(self, request):
        reply = self._answer(request)
        return Reply(reply.status, b"", reply.headers) if request.method == "HEAD" else reply

    def _answer(self, request):
        if request.path == "/token":
            return self._give_token(request)
        if self.logins is not None and not request.path.startswith(self.tokens.get(request.bearer, "none")):
            challenge = (
                f'Bearer realm="{self.realm or self.origin}/token",service="stand-in",scope="registry:catalog:*"'
            )
            return Reply(401, "log in", {"www-authenticate": challenge})
        if request.path not in self.documents:
            return Reply(404, "SERVER-WORDS")
        content, media_type = self.documents[request.path]
        if "/blobs/" in request.path and self.blob_store:
            return Reply(307, b"", {"location": f"{self.blob_store}{request.path}?signature=SERVER-WORDS"})
        assert "/blobs/" in request.path or media_type in request.headers["accept"]
        return Reply(200, content, {"content-type": media_type, "docker-content-digest": digest_of(content)})

    def _give_token(self, request):
        kind, repository, action = request.query["scope"].split(":")
        assert (kind, action, request.query["service"]) == ("repository", "pull", "stand-in")
        if request.headers.get("authorization") not in [x and f"Basic {encode_login(*x)}" for x in self.logins]:
            return Reply(403, "SERVER-WORDS")
        token = secrets.token_urlsafe()
        self.tokens[token] = f"/v2/{repository}/"
        return Reply(200, {"token": token})


class SecretServer(Server):
    """An API server that has Secrets, by (namespace, name), and nothing else."""

    def __init__(self, certificate, folder):
        super().__init__(certificate)
        self.secrets, self.folder = {}, folder
        for name, text in {"ca.crt": self.ca, "token": "webhook", "namespace": "podprof"}.items():
            (folder / name).write_text(text)

    @property
    def environment(self):
        where = {"KUBERNETES_SERVICE_HOST": self.address, "KUBERNETES_SERVICE_PORT": str(self.port)}
        return {**where, "PODPROF_SERVICE_ACCOUNT_DIR": str(self.folder)}

    def add(self, namespace, secret):
        self.secrets[f"/api/v1/namespaces/{namespace}/secrets/{secret['metadata']['name']}"] = secret

    async def answer(self, request):
        assert request.bearer == "webhook"
        return Reply(200, self.secrets[request.path]) if request.path in self.secrets else Reply(404, {})


class LookingWebhook(Webhook):
    """It knows the hosts of NAMES, and asks no name server."""

    def __init__(self, folder, *flags, wrapper=(), **options):
        assert is_sealed()
        (folder / "hosts").write_text("".join(f"{address} {names}\n" for address, names in NAMES.items()))
        (folder / "nsswitch.conf").write_text("hosts: files\n")
        script = 'for file in hosts nsswitch.conf; do mount --bind "$0/$file" /etc/$file || exit; done; exec "$@"'
        private = [tool("unshare"), "--mount", "sh", "-c", script, folder, *wrapper]
        super().__init__(folder, "--image-lookup", *flags, wrapper=private, **options)

    def lookups(self, outcome):
        return self.metric(f'podprof_image_lookups_total{{outcome="{outcome}"}}')

    def send(self, thing, path="/mutate", **fields):
        """Begins a review on a connection of its own. Call `finish` with what this returns."""
        connection = self.connect()
        connection.request("POST", path, review_body(thing, **fields))
        return connection

    @staticmethod
    def finish(connection):
        with contextlib.closing(connection):
            return json.load(connection.getresponse())["response"]

    def review_all(self, things, width=50):
        with ThreadPoolExecutor(width) as threads:
            return list(threads.map(lambda thing: self.finish(self.send(thing)), things))
