"""Google's own clients against the collector, unmodified, in a network with no route out."""

import base64
import json
import os
import subprocess

from support.collector import Collector, encode, make_profile
from support.google import PROJECT, ZONE, Google
from support.network import no_route_out
from support.node import google_agent_modules
from support.pprof import Profile
from support.stand_in import make_certificate
from support.tools import PROGRAMS, tool, wait_for


def test_the_python_api_client_can_call_every_method(tmp_path):
    python, profile = tool("python", "google-python"), encode(make_profile({"main": 1}))
    with no_route_out(), Collector(tmp_path, "--longest-poll", 0.1) as collector:
        command = [python, PROGRAMS / "collector" / "google_client.py", collector.url, profile]
        seen = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=120).stdout)
    listed = [each for page in seen["pages"] for each in page["profiles"]]
    assert len(seen["pages"]) == 2
    assert [each["name"] for each in listed] == [seen["created"]["name"], seen["offline"]["name"]]
    assert listed[0]["labels"] == {"instance": "node-1"} and listed[1]["profileBytes"] == profile
    assert seen["throttled"]["status"] == 409 and seen["throttled"]["details"][0]["retryDelay"] == "1s"
    for reply in (seen["created"], seen["updated"], seen["offline"], *listed):
        assert set(reply) <= set(seen["schemas"]["Profile"])
        assert set(reply["deployment"]) == set(seen["schemas"]["Deployment"])
    assert set(seen["pages"][0]) == set(seen["schemas"]["ListProfilesResponse"])


def test_the_node_agent_delivers_wall_and_heap_profiles(tmp_path):
    modules = google_agent_modules()
    certificate = make_certificate(tmp_path)
    options = ["--interval", 1.5, "--window", 0.3, "--longest-poll", 0.2]  # so that it is throttled between its turns
    with no_route_out(), Google() as google, Collector(tmp_path, *options, certificate=certificate) as collector:
        google.metadata.values |= {"instance": "", "instance/name": "node-1"}
        environment = {"NODE_PATH": str(modules), "NODE_EXTRA_CA_CERTS": str(certificate[0])}
        command = [tool("node"), PROGRAMS / "collector" / "google_agent.js", f"127.0.0.1:{collector.port}"]

        def delivered():
            listed = collector.get(f"/v2/projects/{PROJECT}/profiles").json["profiles"]
            busy = [each for each in listed if Profile(base64.b64decode(each["profileBytes"])).total("countPrimes")]
            return len(listed) >= 4 and {each["profileType"] for each in busy} == {"WALL", "HEAP"} and listed

        with subprocess.Popen(command, env=os.environ | google.environment() | environment) as app:
            try:
                listed = wait_for(delivered, "both types of profile", timeout=120, interval=0.3)
            finally:
                app.kill()
        assert listed[0]["deployment"]["labels"] == {"language": "nodejs", "version": "3.1", "zone": ZONE}
        assert listed[0]["labels"] == {"instance": "node-1"}
        tree = collector.get("/api/tree", service="storefront", type="wall").json
        assert tree["unit"] == "nanoseconds" and "countPrimes" in [name for name, _ in tree["functions"]]
