"""Sign-in through the real oauth2-proxy, as the chart sets it up, with a stand-in for the identity provider.

With no cluster use `local_sign_in`, and with one `cluster_sign_in`. Each gives a Site:

    ana = site.sign_in("ana@example.com", groups=["shop-team"])
    ana.get("/api/services").json
"""

import base64
import contextlib
import hashlib
import http.client
import json
import secrets
import socket
import subprocess
import time
from http.cookies import SimpleCookie
from urllib.parse import parse_qsl, urlencode, urlsplit

import yaml

from support import collector
from support.cluster import NODE_IP
from support.release import CHART, NAMESPACE
from support.reviewer import checked_collector
from support.stand_in import Reply, Server, make_certificate
from support.tools import tool, wait_for

HOST, CLIENT = "profiles.example.test", "podprof"
# As files give them, with the line break that people leave in.
SECRETS = {"client-secret": "c" * 20, "cookie-secret": "k" * 32, "proxy-secret": "p:" * 16 + "\n"}


def _pack(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


class Provider(Server):
    """An OpenID Connect provider with the code flow and PKCE. `grant` stands for its login page."""

    def __init__(self, folder, address="127.0.0.1", **options):
        super().__init__(make_certificate(folder, address, "provider"), address, **options)
        self._key, self._grants = folder / "provider.pem", {}
        self._openssl("genrsa", "-out", self._key, "2048")

    @staticmethod
    def _openssl(*words, stdin=b""):
        return subprocess.run([tool("openssl"), *words], input=stdin, check=True, capture_output=True).stdout

    def grant(self, address, claims):
        """Takes the address that the proxy sent the browser to, and gives the one that leads back."""
        assert address.startswith(f"{self.url}/authorize?")
        asked, code = dict(parse_qsl(urlsplit(address).query)), secrets.token_hex(8)
        assert (asked["client_id"], asked["response_type"], asked["code_challenge_method"]) == (CLIENT, "code", "S256")
        assert asked["redirect_uri"] == f"https://{HOST}/oauth2/callback"
        self._grants[code] = asked, claims
        return "/oauth2/callback?" + urlencode({"code": code, "state": asked["state"]})

    def _id_token(self, form):
        asked, claims = self._grants.pop(form["code"])
        assert _pack(hashlib.sha256(form["code_verifier"].encode()).digest()) == asked["code_challenge"]
        claims = {"iss": self.url, "aud": CLIENT, "sub": "4711", "exp": int(time.time()) + 600, **claims}
        signed = ".".join(_pack(json.dumps(part).encode()) for part in ({"alg": "RS256", "kid": "1"}, claims))
        return f"{signed}.{_pack(self._openssl('dgst', '-sha256', '-sign', self._key, stdin=signed.encode()))}"

    async def answer(self, request):
        if request.path == "/.well-known/openid-configuration":
            paths = {"authorization_endpoint": "/authorize", "token_endpoint": "/token", "jwks_uri": "/keys"}
            return Reply(200, {"issuer": self.url, **{name: self.url + path for name, path in paths.items()}})
        if request.path == "/keys":
            modulus = self._openssl("rsa", "-in", self._key, "-noout", "-modulus").decode().partition("=")[2]
            return Reply(200, {"keys": [{"kty": "RSA", "kid": "1", "e": "AQAB", "n": _pack(bytes.fromhex(modulus))}]})
        assert request.path == "/token"
        return Reply(200, {"access_token": "unused", "token_type": "Bearer", "id_token": self._id_token(request.form)})

    def chart_values(self, **more):
        chosen = {"enabled": True, "issuerUrl": self.url, "clientId": CLIENT, "ca": self.ca, **more}
        return {"ingress": {"enabled": True, "host": HOST}, "signIn": chosen}


class Visitor:
    """A browser's cookies. It calls the proxy as an Ingress controller would."""

    def __init__(self, connect):
        self._connect, self.cookies = connect, {}

    def request(self, method, path, headers=(), body=b""):
        """`headers` are pairs, so that one can come twice."""
        with contextlib.closing(http.client.HTTPConnection(HOST)) as connection:
            connection.sock = self._connect()
            connection.putrequest(method, path)
            cookies = "; ".join(f"{name}={value}" for name, value in self.cookies.items())
            for header in (("Cookie", cookies), ("Content-Length", len(body)), *headers):
                connection.putheader(*header)
            connection.endheaders(body)
            reply = connection.getresponse()
            for line in reply.headers.get_all("Set-Cookie", []):
                self.cookies.update({name: cookie.value for name, cookie in SimpleCookie(line).items()})
            return collector.Reply(reply.status, reply.read(), reply.headers)

    def get(self, path, *headers):
        return self.request("GET", path, headers)


class Site:
    def __init__(self, provider, connect):
        self.provider, self._connect = provider, connect

    def visitor(self):
        return Visitor(self._connect)

    def is_up(self):
        with contextlib.suppress(OSError):
            return self.visitor().get("/ping").status == 200

    def sign_in(self, email, **claims):
        """A Visitor with a session. `visitor.welcome` is the proxy's answer to the provider's code."""
        visitor = self.visitor()
        address = visitor.get("/").headers["Location"]
        visitor.welcome = visitor.get(self.provider.grant(address, {"email": email, "email_verified": True, **claims}))
        return visitor


def _containers(values):
    command = [tool("helm", "kubernetes"), "template", "podprof", CHART, "-n", NAMESPACE, "-f", "-"]
    rendered = yaml.safe_load_all(subprocess.check_output(command, input=json.dumps(values), text=True))
    pods = [thing["spec"]["template"]["spec"] for thing in rendered if thing and thing["kind"] == "Deployment"]
    return {pod["containers"][0]["name"]: pod["containers"][0] for pod in pods}


@contextlib.contextmanager
def local_sign_in(folder, **values):
    """Use it under no_route_out(). The Site also has `url`, `collector` and its `reviewer`."""
    with contextlib.ExitStack() as stack:
        provider = stack.enter_context(Provider(folder))
        containers = _containers(provider.chart_values(**values))
        secret_file = folder / "proxy-secret"
        secret_file.write_text(SECRETS["proxy-secret"])
        flags = [flag for flag in containers["collector"]["args"] if flag.startswith("--proxy-")]
        flags = [flag.replace("/etc/podprof/sign-in", str(folder)) for flag in flags]
        served, reviewer = stack.enter_context(checked_collector(folder, *flags))

        proxy = containers["sign-in"]
        env = {one["name"]: SECRETS[one["valueFrom"]["secretKeyRef"]["key"]] for one in proxy["env"][1:]}
        arguments = [f"--upstream={served.url}/" if flag.startswith("--upstream=") else flag for flag in proxy["args"]]
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = free.getsockname()
        command = [tool("oauth2-proxy", "oauth2-proxy"), *arguments, f"--http-address=127.0.0.1:{address[1]}"]
        process = stack.enter_context(subprocess.Popen(command, env={**env, "SSL_CERT_DIR": folder}))
        stack.callback(process.kill)

        site = Site(provider, lambda: socket.create_connection(address))
        site.collector, site.reviewer = served, reviewer
        site.url = f"http://127.0.0.1:{address[1]}"
        wait_for(site.is_up, "oauth2-proxy")
        yield site


@contextlib.contextmanager
def cluster_sign_in(release, folder):
    """Upgrades the release for a while. That restarts the collector, which loses its profiles at both ends."""
    cluster = release.cluster
    program = f"{tool('oauth2-proxy', 'oauth2-proxy')}:/bin/oauth2-proxy"
    image = cluster.image("oauth2-proxy:7.15", program, "/usr/bin/true", user="65532")  # `true` brings the loader
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "podprof-sign-in"}, "stringData": SECRETS}
    cluster.apply(NAMESPACE, secret)
    try:
        with Provider(folder, NODE_IP, new_socket=cluster.socket) as provider:
            with release.configured(provider.chart_values(image=image)):
                (rule,) = cluster.get(NAMESPACE, "ingress", "podprof")["spec"]["rules"]
                service = cluster.get(NAMESPACE, "service", rule["http"]["paths"][0]["backend"]["service"]["name"])
                address = service["spec"]["clusterIP"], service["spec"]["ports"][0]["port"]
                site = Site(provider, lambda: cluster.connect(*address))
                cluster.wait(site.is_up, "oauth2-proxy", NAMESPACE)
                yield site
    finally:
        cluster.kubectl("delete", "-n", NAMESPACE, "secret", "podprof-sign-in")


def let_group_read(cluster, namespace, group):
    """Binds podprof-viewer, and waits until the API server knows: the collector would remember a refusal."""
    name = f"oidc:{group}"
    cluster.kubectl("create", "rolebinding", group, "-n", namespace, "--clusterrole=podprof-viewer", f"--group={name}")
    wanted = {"namespace": namespace, "group": "podprof.dev", "resource": "profiles", "verb": "list"}
    review = {"spec": {"groups": [name], "resourceAttributes": wanted}}
    path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    cluster.wait(lambda: cluster.api("POST", path, review)[1]["status"]["allowed"], "the binding", namespace)
