"""Runs podprof-webhook on loopback and plays the API server's part."""

import base64
import contextlib
import copy
import http.client
import json
import os
import socket
import ssl
import subprocess
import tempfile
from dataclasses import dataclass

import jsonpatch
import yaml

from support.tools import BIN, ROOT, tool, wait_for

CASES = ROOT / "tests" / "cases"
IMAGE = "registry.example/podprof:0.1.0"
ON = {"podprof.dev/enabled": "true"}


def make_certificate(folder, name="tls", days=30):
    cert, key = folder / f"{name}.crt", folder / f"{name}.key"
    request = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days {days} -subj /CN={name}".split()
    request += ["-addext", "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key]
    subprocess.run([tool("openssl"), *request], check=True, capture_output=True)
    return cert, key


def pod(*containers, annotations=None, labels=None, **spec):
    """An opted-in pod. Keys of `annotations` with no slash get podprof's prefix."""
    named = {key if "/" in key else f"podprof.dev/{key}": value for key, value in (annotations or {}).items()}
    metadata = {"name": "probe", "annotations": {**ON, **named}, **({"labels": labels} if labels else {})}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata,
        "spec": {"containers": list(containers) or [app()], **spec},
    }


def app(name="app", image="registry.example/shop/cart:1.4.2", **fields):
    return {"name": name, "image": image, **fields}


def workload(kind, *containers, **options):
    """A workload of any kind, with the annotations on itself and none in its template."""
    inner = pod(*containers, **options)
    template = {"metadata": {"labels": {"app": "cart"}}, "spec": inner["spec"]}
    spec = {"jobTemplate": {"spec": {"template": template}}} if kind == "CronJob" else {"template": template}
    groups = {
        "Job": "batch/v1",
        "CronJob": "batch/v1",
        "Rollout": "argoproj.io/v1alpha1",
        "ReplicationController": "v1",
    }
    return {
        "apiVersion": groups.get(kind, "apps/v1"),
        "kind": kind,
        "metadata": {**inner["metadata"], "name": "cart"},
        "spec": spec,
    }


def owned(thing, kind, **reference):
    thing["metadata"]["ownerReferences"] = [{"kind": kind, "name": "cart", "controller": True, **reference}]
    return thing


def template_of(thing):
    return thing if thing.get("kind", "Pod") == "Pod" else thing["spec"].get("jobTemplate", thing)["spec"]["template"]


def status_of(thing):
    return json.loads(template_of(thing)["metadata"]["annotations"]["podprof.dev/status"])


def named(items, name):
    """The one item of that name."""
    (found,) = [item for item in items if item["name"] == name]
    return found


def sidecar_of(thing):
    return named(template_of(thing)["spec"]["initContainers"], "podprof")


def config_of(thing):
    return json.loads(named(sidecar_of(thing)["env"], "PODPROF_CONFIG")["value"])


def preloads(container):
    return [entry.get("value") for entry in container.get("env") or [] if entry["name"] == "LD_PRELOAD"]


def load_case(name):
    return list(yaml.safe_load_all((CASES / "pods" / f"{name}.yaml").read_text()))


def offline(command, *flags, text="", policy=None):
    """Runs `podprof check` or `inject` on standard input."""
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(policy if isinstance(policy, str) else yaml.safe_dump(policy))
        file.flush()
        words = [BIN / "podprof", command, "-f", "-", "--policy", file.name, *flags]
        done = subprocess.run(
            words, input=text if isinstance(text, bytes) else text.encode(), capture_output=True, timeout=60
        )
    return subprocess.CompletedProcess(words, done.returncode, done.stdout.decode(), done.stderr.decode())


def as_list(*things):
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": things})


def check(*things, policy=None):
    done = offline("check", "-n", "shop", "-o", "json", text=as_list(*things), policy=policy)
    assert done.stdout, done.stderr
    rows = json.loads(done.stdout)
    assert done.returncode == any(row["verdict"] == "denied" for row in rows)
    return rows


def review_body(thing, old=None, namespace="shop", **fields):
    group, _, version = thing["apiVersion"].rpartition("/")
    request = {
        "uid": "705ab4f5-6393-11e8-b7cc-42010a800002",
        "kind": {"group": group, "version": version, "kind": thing["kind"]},
        "namespace": namespace,
        "operation": "UPDATE" if old else "CREATE",
        "object": thing,
        "oldObject": old,
        **fields,
    }
    review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
    return json.dumps(review, separators=(",", ":")).encode()


@dataclass
class Answer:
    allowed: bool
    message: str
    warnings: list
    patch: list
    result: dict  # the object, patched by an independent implementation

    @property
    def said(self):
        return "\n".join([self.message, *self.warnings])


class Webhook(contextlib.AbstractContextManager):
    def __init__(self, folder, *flags, policy=None, settings=None, wrapper=(), environment=None):
        self.folder, self.log = folder, folder / "webhook.log"
        self.cert, self.key = make_certificate(folder)
        self.tls = ssl.create_default_context(cafile=self.cert)
        command = [*wrapper, BIN / "podprof-webhook", "--listen", "127.0.0.1:0", "--image", IMAGE, *flags]
        command += ["--tls-cert", self.cert, "--tls-key", self.key]
        for name, content in {"policy": policy, "settings": settings}.items():
            if content is not None:
                command += [f"--{name}", self.write(name, content)]
        outside_any_cluster = {key: value for key, value in os.environ.items() if not key.startswith("KUBERNETES_")}
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, stderr=log, env={**outside_any_cluster, **(environment or {})})
        self.port = int(self.await_log("listening")["port"])
        self.connection = self.connect()

    def __exit__(self, *failure):
        self.connection.close()
        crashed = self.process.poll()
        self.process.kill()
        self.process.wait()
        assert not crashed, self.log.read_text()

    def write(self, name, content):
        """Replaces a file whole, as the kubelet does."""
        draft = self.folder / "draft"
        draft.write_text(content if isinstance(content, str) else yaml.safe_dump(content))
        return draft.replace(self.folder / f"{name}.yaml")

    def logs(self):
        return [json.loads(line) for line in self.log.read_text().split("\n")[:-1]]

    def await_log(self, text):
        def find():
            assert self.process.poll() in (None, 0), self.log.read_text()
            return next((line for line in self.logs() if text in line["message"]), None)

        return wait_for(find, f"a log line with {text!r}", interval=0.01)

    def connect(self):
        return http.client.HTTPSConnection("127.0.0.1", self.port, context=self.tls, timeout=60)

    def socket(self):
        return self.tls.wrap_socket(socket.create_connection(("127.0.0.1", self.port), 60), server_hostname="127.0.0.1")

    def request(self, path, body=None):
        self.connection.request("GET" if body is None else "POST", path, body)
        reply = self.connection.getresponse()
        return reply.status, reply.read().decode()

    def metric(self, name):
        return float(dict(line.rsplit(" ", 1) for line in self.request("/metrics")[1].splitlines())[name])

    def review(self, path, thing, **fields):
        body = review_body(thing, **fields)
        status, text = self.request(f"{path}?timeout=5s", body)
        assert status == 200, text
        reply = json.loads(text)
        response = reply["response"]
        assert (reply["apiVersion"], reply["kind"]) == ("admission.k8s.io/v1", "AdmissionReview")
        assert response["uid"] == json.loads(body)["request"]["uid"]
        assert response.get("patchType") == ("JSONPatch" if "patch" in response else None)
        patch = json.loads(base64.b64decode(response["patch"])) if "patch" in response else []
        result = jsonpatch.apply_patch(thing, copy.deepcopy(patch))
        message = response.get("status", {}).get("message", "")
        return Answer(response["allowed"], message, response.get("warnings", []), patch, result)

    def mutate(self, thing, path="/mutate", **fields):
        """Also checks what always holds: it is allowed, and a second pass changes nothing."""
        answer = self.review(path, thing, **fields)
        assert answer.allowed
        again = self.review(path, answer.result, **fields).patch
        assert again == [], again
        return answer

    def admit(self, thing, **fields):
        """Both phases. Returns the verdict of validation, with the mutated object."""
        answer = self.review("/validate", self.mutate(thing, **fields).result, **fields)
        assert answer.patch == []
        return answer
