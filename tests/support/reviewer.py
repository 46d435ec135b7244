"""A collector that checks tokens with a stand-in for the API server. tests/cluster has the real one judge."""

import contextlib
import secrets

from support.collector import Collector
from support.stand_in import Reply, Server, make_certificate


class Reviewer(Server):
    """Takes any token, for any audience, as a service account of the namespace `shop` that may read everything.

    A token "only-NAME" may read just the namespace NAME.
    """

    async def answer(self, request):
        spec = request.json["spec"]
        if "resourceAttributes" in spec:
            scopes = [group.removeprefix("only-") for group in spec.get("groups", [])]
            return Reply(201, {"status": {"allowed": scopes in ([], [spec["resourceAttributes"].get("namespace")])}})
        user = {"username": "system:serviceaccount:shop:default", "extra": {"pod": [secrets.token_hex(150)]}}
        user["groups"] = [spec["token"]] if spec["token"].startswith("only-") else []
        audiences = spec.get("audiences", [])
        return Reply(201, {"status": {"authenticated": True, "user": user, "audiences": audiences}})


@contextlib.contextmanager
def checked_collector(folder, *options, tls=True):
    """Yields the collector and its Reviewer."""
    certificate = make_certificate(folder)
    (folder / "ca.crt").write_text(certificate[0].read_text())
    (folder / "token").write_text("collector")
    with Reviewer(certificate) as api:
        env = {"KUBERNETES_SERVICE_HOST": api.address, "KUBERNETES_SERVICE_PORT": str(api.port)}
        env["PODPROF_SERVICE_ACCOUNT_DIR"] = str(folder)
        served = certificate if tls else None
        with Collector(folder, "--auth=kubernetes", *options, certificate=served, env=env) as collector:
            collector.token = "any"
            yield collector, api
