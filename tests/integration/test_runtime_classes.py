"""Which runtime classes get the agent, and what becomes of an injected pod in a real gVisor sandbox."""

import json
import shutil

import pytest

from support.admission import Webhook, app, as_list, check, config_of, named, offline, pod, preloads, status_of
from support.go import build_go
from support.gvisor_pod import HINT, GvisorPod
from support.pprof import Profile
from support.tools import wait_for

SETTINGS = {
    "runtimeClasses": {"profile": ["*-trusted"], "skip": ["odd*"]},
    "config": {
        "backend": {"kind": "files", "folder": "/files"},
        "schedule": {"kind": "local", "intervalSeconds": 2, "windowSeconds": 1},
    },
}
HOARDER = "import time\ndef hoard():\n    return [bytes(9999) for _ in range(3000)]\nkept = hoard()\nprint('ran')\n"
PYTHON = app(command=["python3", "-uc", HOARDER + "time.sleep(600)"])


@pytest.fixture(scope="module")
def webhook(tmp_path_factory):
    with Webhook(tmp_path_factory.mktemp("webhook"), settings=SETTINGS) as running:
        yield running


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("gvisor", "is gVisor"),
        ("runsc-kvm", "is gVisor"),
        ("kata-qemu", "is Kata"),
        ("wasmtime-spin-v2", "WebAssembly"),
        ("runhcs-wcow-process", "Windows"),
        ("oddity", "injection.runtimeClasses.skip"),
    ],
)
def test_a_class_in_which_no_agent_can_work_is_skipped_with_the_reason(webhook, name, reason):
    made = pod(runtimeClassName=name)
    answer = webhook.mutate(made)
    assert answer.result["spec"] == made["spec"] and reason in status_of(answer.result)["skipped"]
    (warning,) = answer.warnings
    assert reason in warning and name in warning


@pytest.mark.parametrize("name", ["nvidia", "crun", "spinnaker", "odd-trusted"])
def test_any_other_class_is_injected_as_usual(webhook, name):
    usual = webhook.mutate(pod()).result["spec"]
    assert webhook.mutate(pod(runtimeClassName=name)).result["spec"] == {**usual, "runtimeClassName": name}


def test_check_knows_a_class_by_its_handler():
    boxed = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "boxed"}, "handler": "runsc"}
    (row,) = check(pod(runtimeClassName="boxed"), boxed)
    assert row["verdict"] == "skipped" and "is gVisor" in row["reasons"][0]


def test_a_sandbox_still_has_its_pprof_port_read(webhook):
    members = [app(), app("go", command=["/server"])]
    annotations = {"runtime.go": "go", "pprof-port.go": "6060"}
    answer = webhook.mutate(pod(*members, annotations=annotations, runtimeClassName="gvisor"))
    assert answer.result["spec"]["containers"] == members and "only its pprof port" in answer.said
    assert [(each["name"], each["pprofPort"]) for each in config_of(answer.result)["containers"]] == [("go", 6060)]


def test_a_class_that_comes_after_the_injection_takes_the_agent_out(webhook):
    injected = webhook.mutate(pod(app(), app("go", command=["/server"]), annotations={"runtime.go": "go"})).result
    injected["spec"]["runtimeClassName"] = "gvisor"
    native, go = webhook.mutate(injected).result["spec"]["containers"]
    assert (preloads(native), go["command"]) == ([], ["/server"])


def test_a_manifest_that_was_injected_for_one_kind_of_class_is_mended_for_the_other(webhook):
    def mounts(name, made=None):
        made = made or pod()
        result = webhook.mutate({**made, "spec": {**made["spec"], "runtimeClassName": name}}).result
        return result, [
            each["volumeMounts"] for key in ("initContainers", "containers") for each in result["spec"][key]
        ]

    (usual, usual_mounts), (boxed, boxed_mounts) = mounts("crun"), mounts("kata-trusted")
    assert usual_mounts != boxed_mounts and "subPath" not in json.dumps(boxed_mounts)
    assert (mounts("kata-trusted", usual)[1], mounts("crun", boxed)[1]) == (boxed_mounts, usual_mounts)


def test_only_gvisor_gets_hints(webhook):
    pods = [pod(runtimeClassName=name) for name in ("gvisor-trusted", "kata-trusted", "gvisor")]
    assert [HINT in json.dumps(webhook.mutate(made).result) for made in pods] == [True, False, False]


def test_a_second_container_in_a_sandbox_is_told_why_it_is_left_out(webhook):
    answer = webhook.mutate(pod(app(), app("two"), runtimeClassName="gvisor-trusted"))
    assert named(answer.result["spec"]["containers"], "two") == app("two") and "serves one container" in answer.said


def test_a_bad_list_of_classes_is_refused_with_its_line(tmp_path):
    (tmp_path / "settings.yaml").write_text("runtimeClasses:\n  skip: gvisor\n")
    done = offline("check", "--settings", tmp_path / "settings.yaml", text=as_list(pod()))
    assert done.returncode == 2 and "line 2" in done.stderr


class TestUnderRunsc:
    @staticmethod
    def await_function(folder, name):
        def is_there():
            profiles = (Profile(file.read_bytes()) for file in folder.glob("files/cart/*_heap_*.pb.gz"))
            return any(name in frame for profile in profiles for sample in profile.samples for frame in sample.names)

        wait_for(is_there, f"{name} in a heap profile", interval=0.5)

    def test_a_class_that_the_chart_names_gives_profiles(self, webhook, tmp_path):
        answer = webhook.mutate(pod(PYTHON, runtimeClassName="gvisor-trusted"))
        with GvisorPod(tmp_path, answer.result, passes_hints=True) as sandbox:
            sandbox.start()
            self.await_function(tmp_path, "hoard")
            assert sandbox.log("app") == "ran\n" and not answer.warnings

    def test_the_app_is_unharmed_if_the_hints_never_arrive(self, webhook, tmp_path):
        injected = webhook.mutate(pod(PYTHON, runtimeClassName="gvisor-trusted")).result
        with GvisorPod(tmp_path, injected, passes_hints=False) as sandbox:
            sandbox.start()
            assert wait_for(lambda: sandbox.log("app"), "the app") == "ran\n"

    def test_a_pprof_port_needs_no_hints(self, webhook, tmp_path):
        made = pod(
            app(command=["/files/server", "6060"]), annotations={"pprof-port": "6060"}, runtimeClassName="gvisor"
        )
        with GvisorPod(tmp_path, webhook.mutate(made).result, passes_hints=False) as sandbox:
            shutil.copy(build_go("server.go"), tmp_path / "files" / "server")
            sandbox.start()
            self.await_function(tmp_path, "main.growCache")
