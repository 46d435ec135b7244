"""Debian's docker-registry, with TLS and a password, and a client that pushes images to it."""

import base64
import contextlib
import hashlib
import http.client
import json
import re
import shutil
import socket
import ssl
import subprocess
import tarfile
import tempfile
from dataclasses import dataclass

from support.cluster import NODE_IP
from support.stand_in import make_certificate
from support.tools import ROOT, SLOWDOWN, tool, wait_for

USER, PASSWORD = "shop", "open:sesame"
PASSWORD_HASH = "$2b$04$bH3e43L60WC2nR7PCXES1uVQDHyeDZcVjf0F9Qd1GnUyAWhjaocfq"  # by bcrypt, at its least cost
PULL_SECRET = "registry-login"


@dataclass
class MediaTypes:
    index: str
    manifest: str
    configuration: str
    layer: str


OCI = MediaTypes(
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.oci.image.config.v1+json",
    "application/vnd.oci.image.layer.v1.tar",
)
DOCKER = MediaTypes(
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.docker.distribution.manifest.v2+json",
    "application/vnd.docker.container.image.v1+json",
    "application/vnd.docker.image.rootfs.diff.tar",
)


def digest_of(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def describe(content, media_type):
    return {"mediaType": media_type, "digest": digest_of(content), "size": len(content)}


def encode_login(user=USER, password=PASSWORD):
    return base64.b64encode(f"{user}:{password}".encode()).decode()


def pull_secret(host, name=PULL_SECRET, user=USER, password=PASSWORD):
    file = json.dumps({"auths": {host: {"auth": encode_login(user, password)}}})
    data = {".dockerconfigjson": base64.b64encode(file.encode()).decode()}
    kind = {"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/dockerconfigjson"}
    return {**kind, "metadata": {"name": name}, "data": data}


def configuration(architecture="amd64", os="linux", **config):
    """That of an image with no files. `config` is Entrypoint, Cmd, Env and so on."""
    return {"architecture": architecture, "os": os, "config": config, "rootfs": {"type": "layers", "diff_ids": []}}


class Store:
    """Turns images into a registry's documents. A subclass has `host`, `put_blob` and `put_manifest`."""

    def push(self, name, *configurations, layers=(), types=OCI):
        """Stores REPOSITORY:TAG, as an index if there are several configurations. Returns the image's reference."""
        repository, tag = name.rsplit(":", 1)
        entries = []
        for each in configurations:
            blobs = [json.dumps(each).encode(), *layers]
            for blob in blobs:
                self.put_blob(repository, blob)
            manifest = {"schemaVersion": 2, "mediaType": types.manifest}
            manifest["config"] = describe(blobs[0], types.configuration)
            manifest["layers"] = [describe(layer, types.layer) for layer in layers]
            content, media_type = json.dumps(manifest).encode(), types.manifest
            self.put_manifest(repository, digest_of(content), content, media_type)
            platform = {key: each[key] for key in ("architecture", "os")}
            entries.append({**describe(content, media_type), "platform": platform})
        if len(entries) > 1:
            index = {"schemaVersion": 2, "mediaType": types.index, "manifests": entries}
            content, media_type = json.dumps(index).encode(), types.index
        self.put_manifest(repository, tag, content, media_type)
        self.last_digest = digest_of(content)
        return f"{self.host}/{name}"

    def push_archive(self, name, archive, **config):
        """Stores what hack/pack-image made, with `config` (Entrypoint, Cmd and so on) laid over its own."""
        with tarfile.open(archive) as files:
            packed, layer = json.load(files.extractfile("config.json")), files.extractfile("layer.tar").read()
        return self.push(name, {**packed, "config": {**packed["config"], **config}}, layers=[layer])

    def image(self, name, *items, env=(), entrypoint=None, cmd=None, root=None):
        """As Cluster.image, but pushed and not loaded. With `root`, the image holds exactly that folder."""
        options = [word for pair in env for word in ("-e", pair)] + (["-r", root] if root else [])
        start = {key: value for key, value in {"Entrypoint": entrypoint, "Cmd": cmd}.items() if value}
        with tempfile.NamedTemporaryFile(suffix=".tar") as archive:
            subprocess.run([ROOT / "hack" / "pack-image", *options, name, archive.name, *items], check=True)
            return self.push_archive(name, archive.name, **start)

    def pull_secret(self, name=PULL_SECRET, **login):
        return pull_secret(self.host, name, **login)


class Registry(Store, contextlib.AbstractContextManager):
    """Listens on a free port of `address`. `popen` and `new_socket` put it on another network."""

    def __init__(self, folder, address, popen=None, new_socket=socket.socket):
        program = tool("docker-registry")
        self.address, self.log, self._new_socket = address, folder / "registry.log", new_socket
        self.ca_file, key = make_certificate(folder, address, "registry")
        self.ca = self.ca_file.read_text()
        (folder / "htpasswd").write_text(f"{USER}:{PASSWORD_HASH}\n")
        settings = {
            "version": 0.1,
            "storage": {"filesystem": {"rootdirectory": str(folder / "storage")}},
            "http": {"addr": f"{address}:0", "tls": {"certificate": str(self.ca_file), "key": str(key)}},
            "auth": {"htpasswd": {"realm": "tests", "path": str(folder / "htpasswd")}},
        }
        (folder / "registry.json").write_text(json.dumps(settings))
        popen = popen or (lambda *command, **options: subprocess.Popen(command, **options))
        with self.log.open("w") as log:
            self.process = popen(program, "serve", folder / "registry.json", stdout=log, stderr=log)
        self.port = int(wait_for(self._listening, "the registry to listen")[1])
        self.host = f"{address}:{self.port}"

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def _listening(self):
        assert self.process.poll() is None, self.log.read_text()
        return re.search(r"listening on \S+:(\d+)", self.log.read_text())

    def lookups(self):
        """The method, path and status of each request that the webhook has made."""
        line = r'"(\w+) (\S+) HTTP/[\d.]+" (\d+) \d+ "" "podprof/'
        return [(method, path, int(status)) for method, path, status in re.findall(line, self.log.read_text())]

    def _request(self, method, target, body=None, media_type="application/octet-stream"):
        plain = self._new_socket()
        plain.settimeout(60 * SLOWDOWN)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        plain.connect((self.address, self.port))
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        tls.load_verify_locations(cadata=self.ca)
        headers = {"Authorization": f"Basic {encode_login()}", "Content-Type": media_type}
        with contextlib.closing(http.client.HTTPSConnection(self.address, self.port, context=tls)) as connection:
            connection.sock = tls.wrap_socket(plain, server_hostname=self.address)
            connection.request(method, target.removeprefix(f"https://{self.host}"), body, headers)
            reply = connection.getresponse()
            assert reply.status in (201, 202), reply.read()
            return reply.headers

    def put_blob(self, repository, content):
        upload = self._request("POST", f"/v2/{repository}/blobs/uploads/")["Location"]
        self._request("PUT", f"{upload}&digest={digest_of(content)}", content)

    def put_manifest(self, repository, reference, content, media_type):
        self._request("PUT", f"/v2/{repository}/manifests/{reference}", content, media_type)


@contextlib.contextmanager
def registry_on(cluster, folder):
    """A Registry that the cluster's pods can reach, and that its node trusts."""
    with Registry(folder, NODE_IP, cluster.popen, cluster.socket) as registry:
        trust = cluster.state / "registries" / registry.host
        trust.mkdir(parents=True)
        shutil.copy(registry.ca_file, trust / "ca.crt")
        try:
            yield registry
        finally:
            shutil.rmtree(trust)
