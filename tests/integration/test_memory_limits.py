"""The real programs on their costliest inputs, each under a limit on its memory."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from support.admission import Webhook, app, pod, review_body, workload
from support.tools import BIN, memory_mib, tool

MIB = 1 << 20
WEBHOOK_LIMIT = 256 * MIB  # as in the chart
PADDING = "PADDING"
LATEST = app(image="cart:latest")


def capped(limit):
    """Past it, allocations fail. It counts what is mapped, which is no less than what is resident."""
    return [tool("prlimit"), f"--data={limit}"]


def padded(thing, item, count, **fields):
    """A review in which each "PADDING" has become a list of `count` items."""
    return review_body(thing, **fields).replace(b'"PADDING"', b"[" + b",".join([item] * count) + b"]")


def response(webhook, path, body):
    assert len(body) < 8 * MIB
    status, text = webhook.request(path, body)
    assert status == 200, text
    return json.loads(text)["response"]


@pytest.fixture
def webhook(tmp_path):
    rules = [{"namespaces": ["strict"], "mode": "deny"}]
    with Webhook(tmp_path, policy={"rules": rules}, wrapper=capped(WEBHOOK_LIMIT)) as running:
        yield running


class TestReviews:
    @pytest.mark.parametrize("item", [b"0", b'""', b"[0]", b'{"":""}'])
    def test_one_with_too_many_values_is_answered_unread_and_is_no_way_round_deny(self, webhook, item):
        made, count = pod(LATEST, padding=PADDING), int(7.9 * MIB) // (len(item) + 1)
        for path in ("/mutate", "/validate"):
            answer = response(webhook, path, padded(made, item, count))
            assert answer["allowed"] and "patch" not in answer and "500,000 JSON values" in answer["warnings"][0]
        refusal = response(webhook, "/validate", padded(made, item, count, namespace="strict"))
        assert not refusal["allowed"] and "500,000 JSON values" in refusal["status"]["message"]
        user = {"username": "system:serviceaccount:kube-system:replicaset-controller"}
        assert response(webhook, "/validate", padded(made, item, count, namespace="strict", userInfo=user))["allowed"]
        assert memory_mib(webhook.process.pid, "VmHWM") < 64

    def test_one_just_within_the_limit_is_judged(self, webhook):
        body = padded(pod(LATEST, padding=PADDING), b'"0123456789ab"', 499_900, namespace="strict")
        assert '"latest"' in response(webhook, "/validate", body)["status"]["message"]

    def test_text_that_looks_like_values_is_not_counted(self, webhook):
        body = review_body(pod(LATEST, padding='\\",[{' * 1_000_000), namespace="strict")
        assert '"latest"' in response(webhook, "/validate", body)["status"]["message"]

    DENSE = "[" + "0," * 3_900_000 + "0]"
    COSTLY = {
        "a sidecar's settings": lambda self: pod(app(env=[{"name": "PODPROF_CONFIG", "value": self.DENSE}])),
        "a status": lambda self: pod(annotations={"status": self.DENSE}, labels={"podprof.dev/injected": "true"}),
        "containers' names": lambda self: pod(annotations={"containers": " ".join(map(str, range(1_100_000)))}),
        "containers' keys": lambda self: pod(annotations={f"types.{index}": "" for index in range(250_000)}),
        "a value to mirror": lambda self: workload("Deployment", annotations={"service": "\\" * 3_900_000}),
    }

    @pytest.mark.parametrize("shape", COSTLY)
    def test_nor_does_what_is_inside_strings_take_more(self, webhook, shape):
        made = self.COSTLY[shape](self)
        for path in ("/mutate", "/validate"):
            assert response(webhook, path, review_body(made))["allowed"]
            assert response(webhook, path, review_body(made, old={**made, "metadata": {}, "spec": {}}))["allowed"]
        assert memory_mib(webhook.process.pid, "VmHWM") < 128

    def test_many_of_the_largest_at_once_stay_within_the_chart_s_limit(self, webhook):
        settings = [{"name": "PODPROF_CONFIG", "value": "[" + "0," * 60_000 + "0]"}]
        made = pod(*(app(f"c{index}", env=settings) for index in range(50)), padding=PADDING)
        body = padded(made, b'"a"', 499_000)

        def ask(_):
            connection = webhook.connect()
            try:
                connection.request("POST", "/validate", body)
                return connection.getresponse().status
            except OSError:  # turned away while it was still sending
                return 503
            finally:
                connection.close()

        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(ask, range(16))) == [200] * 16
        with ThreadPoolExecutor(32) as pool:
            assert set(pool.map(ask, range(32))) <= {200, 503}
        assert webhook.admit(pod()).allowed
        assert memory_mib(webhook.process.pid, "VmHWM") < 256


class TestPatterns:
    VERSION = "1.0-" + "ab" * 60

    @pytest.mark.parametrize(
        ("pattern", "is_match"),
        [("(){0,1990}", True), ("^(.?){0,990}$", True), ("^(a?|b?){1,390}c", False), ("^[a-z]{0,1990}$", False)],
    )
    def test_a_costly_one_gives_its_answer_in_little_memory(self, tmp_path, pattern, is_match):
        with Webhook(tmp_path, policy={"mode": "deny", "pattern": pattern}, wrapper=capped(100 * MIB)) as webhook:
            assert webhook.review("/validate", pod(app(image=f"cart:{self.VERSION}"))).allowed == is_match
            assert memory_mib(webhook.process.pid, "VmHWM") < 24

    def test_all_together_have_a_limit(self, tmp_path):
        with Webhook(tmp_path, policy={"rules": [{"pattern": r"^v?\d{1,4}(\.\d{1,4}){2}$"}] * 1000}) as webhook:
            webhook.write("policy", {"rules": [{"pattern": r"(\d\w){600}"}] * 1000})
            assert "limit of 16 MiB" in webhook.await_log("last good policy")["message"]
            assert memory_mib(webhook.process.pid, "VmHWM") < 48


class TestManifests:
    """Each file has 4 MiB, or 30 MiB with `make matrix`."""

    ITEM = workload("Deployment", app(env=[{"name": f"V{index}", "value": "1"} for index in range(40)]))
    FORMS = {
        "documents": ("", "---\n" + yaml.safe_dump(ITEM), ""),
        "a YAML List": ("apiVersion: v1\nitems:\n", yaml.safe_dump([ITEM]), "kind: List\n"),
        "a JSON List": (
            '{"apiVersion":"v1","items":[',
            json.dumps(ITEM, separators=(",", ":")) + ",",
            'null],"kind":"List"}',
        ),
    }

    @pytest.mark.parametrize("mebibytes", [4, pytest.param(30, marks=pytest.mark.matrix)])
    @pytest.mark.parametrize(("form", "output"), zip(FORMS, ["json", "yaml", "yaml"]))
    def test_inject_takes_less_than_ten_times_the_file(self, tmp_path, form, output, mebibytes):
        head, item, tail = self.FORMS[form]
        count = mebibytes * MIB // len(item)
        (tmp_path / "in.yaml").write_text(head + item * count + tail)
        command = [*capped(10 * mebibytes * MIB), BIN / "podprof", "inject", "-o", output, "-f", tmp_path / "in.yaml"]
        done = subprocess.run(command, capture_output=True, timeout=600)
        assert (done.returncode, done.stderr) == (0, b"") and done.stdout.count(b"PODPROF_CONFIG") == count
