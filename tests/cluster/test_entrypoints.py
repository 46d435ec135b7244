"""What a real kubelet and containerd start, with the launcher in front and without podprof."""

import io
import struct
import subprocess
import tarfile
from pathlib import Path

import pytest

from support import workloads
from support.admission import status_of
from support.cluster import name_of
from support.registry import PULL_SECRET, configuration, digest_of
from support.tools import ROOT, tool
from support.workloads import ENABLED, container

LAUNCHER = "/podprof/podprof-launch"
SHOWS_WORDS = ["busybox", "sh", "-c", 'printf "[%s]" "$0" "$@"; echo']
NET_BIND_SERVICE = 1 << 10


def layer_with_capable_cat():
    """A busybox with a file capability, as setcap leaves it."""
    program, layer = Path(tool("busybox")).read_bytes(), io.BytesIO()
    entry = tarfile.TarInfo("capable/cat")
    entry.size, entry.mode = len(program), 0o755
    effective_version_2 = 0x02000001
    capability = struct.pack("<5I", effective_version_2, NET_BIND_SERVICE, 0, 0, 0)
    entry.pax_headers = {"SCHILY.xattr.security.capability": capability.decode()}
    with tarfile.open(fileobj=layer, mode="w", format=tarfile.PAX_FORMAT) as files:
        files.addfile(entry, io.BytesIO(program))
    return layer.getvalue()


@pytest.fixture(scope="module")
def push(registry, tmp_path_factory):
    """Stores an image of busybox that starts as the keywords say."""
    archive = tmp_path_factory.mktemp("busybox") / "image.tar"
    subprocess.run([ROOT / "hack" / "pack-image", "base:1", archive, "busybox"], check=True)
    with tarfile.open(archive) as files:
        layers = [files.extractfile("layer.tar").read(), layer_with_capable_cat()]

    def store(name, preload=None, **config):
        made = configuration(Env=["PATH=/usr/bin:/bin", *([f"LD_PRELOAD={preload}"] if preload else [])], **config)
        made["rootfs"]["diff_ids"] = list(map(digest_of, layers))
        return registry.push(name, made, layers=layers)

    return store


@pytest.fixture
def run(cluster, registry, namespace):
    """Creates a pod that may pull from the registry."""
    cluster.apply(namespace, registry.pull_secret())

    def create(name, *containers, annotations=ENABLED, **spec):
        made = workloads.pod(
            name, *containers, annotations=annotations, imagePullSecrets=[{"name": PULL_SECRET}], **spec
        )
        status, stored = cluster.api("POST", f"/api/v1/namespaces/{namespace}/pods", made)
        assert status == 201, stored
        return stored

    return create


def await_log(cluster, namespace, pod, name="app", text="\n"):
    def logged():
        log = cluster.run("kubectl", "logs", "-n", namespace, pod, "-c", name, check=False).stdout
        return text in log and log

    return cluster.wait(logged, f"{text!r} from {pod}/{name}", namespace)


def test_each_mix_gives_the_app_the_same_arguments(cluster, namespace, push, run):
    odd = ["$(WHO)", "$$", "$$(WHO)", "$", "", "a b", "é%41"]
    both = push("both:1.0.0", Entrypoint=[*SHOWS_WORDS, *odd], Cmd=["cmd", "$(WHO)"])
    reset = push("reset:1.0.0", Entrypoint=[""], Cmd=[*SHOWS_WORDS, *odd])
    mixes = {
        "neither": container("", both),
        "args": container("", both, args=odd),
        "command": container("", both, *SHOWS_WORDS, *odd),
        "reset": container("", reset),
        "reset-args": container("", reset, args=[*SHOWS_WORDS, *odd]),
    }
    members = [{**each, "name": name, "env": [{"name": "WHO", "value": "me"}]} for name, each in mixes.items()]
    run("plain", *members, annotations={}, restartPolicy="Never")
    injected = run("injected", *members, restartPolicy="Never")
    assert [each["command"][0] for each in injected["spec"]["containers"]] == [LAUNCHER] * len(mixes)
    logs = [{name: await_log(cluster, namespace, pod, name) for name in mixes} for pod in ("plain", "injected")]
    assert logs[0] == logs[1] and logs[1]["neither"] == "[$(WHO)][$$][$$(WHO)][$][][a b][é%41][cmd][$(WHO)]\n"


def test_a_program_keeps_its_file_capability_and_would_lose_it_behind_the_launcher(cluster, namespace, push, run):
    image = push("capable:1.0.0", Entrypoint=["/capable/cat", "/proc/self/status"])
    members = [container("app", image), container("forced", image, "/capable/cat", "/proc/self/status")]
    for each in members:
        each["securityContext"]["capabilities"]["add"] = ["NET_BIND_SERVICE"]
    made = run("dns", *members, annotations={**ENABLED, "podprof.dev/runtime.forced": "go"}, restartPolicy="Never")
    assert "file capabilities" in status_of(made)["containers"][0]["launcherReason"]
    assert f"CapEff:\t{NET_BIND_SERVICE:016x}" in await_log(cluster, namespace, "dns", "app", "CapBnd")
    assert f"CapEff:\t{0:016x}" in await_log(cluster, namespace, "dns", "forced", "CapBnd")


def test_another_image_in_a_copy_or_in_place_runs_its_own_entrypoint(cluster, podprof, namespace, registry, push, run):
    def image(version):
        notes = "$(busybox env | busybox grep -c PODPROF_.*IMAGE)"
        script = f'echo "{version} $1 [$LD_PRELOAD] {notes}"; exec busybox sleep 600'
        entrypoint = ["busybox", "sh", "-c", script, "sh"]
        return push(f"cart:{version}", f"/$LIB/{version}.so", Entrypoint=entrypoint, Cmd=[f"cmd-{version}"])

    def assert_runs(pod, version):
        line = await_log(cluster, namespace, pod, text=f"cmd-{version}").splitlines()[-1]
        assert line.replace("/podprof/libpodprof.so:", "") == f"{version} cmd-{version} [/$LIB/{version}.so] 0"

    def kubectl(*words):
        return cluster.run("kubectl", "-n", namespace, *words, check=False)

    def copy(name, new):
        return kubectl("debug", "cart", f"--copy-to={name}", f"--set-image=app={new}", "--profile=restricted")

    first, second = image("1.0.0"), image("2.0.0")
    run("cart", container("app", first))
    unaffected = name_of(run("own", container("app", push("bare:1.0.0"), "busybox", "true"), schedulerName="none"))
    as_applied = '{"spec": {"containers": [{"name": "app", "command": ["busybox", "true"]}]}}'
    assert kubectl("patch", f"pod/{unaffected}", "--patch", as_applied).returncode == 0
    assert_runs("cart", "1.0.0")
    assert copy("copy", second).returncode == 0
    refused = kubectl("set", "image", "pod/cart", f"app={registry.host}/cart:9.9.9")
    assert refused.returncode and "create the pod anew" in refused.stderr and "cannot tell" in refused.stderr
    assert kubectl("set", "image", "pod/cart", f"app={second}").returncode == 0
    assert kubectl("annotate", "pod/cart", "podprof.dev/new-images-").returncode == 0
    assert "podprof.dev/new-images" in cluster.get(namespace, "pod/cart")["metadata"]["annotations"]
    assert_runs("copy", "2.0.0")
    assert_runs("cart", "2.0.0")

    with podprof.unreachable("webhook"):
        for done in (kubectl("set", "image", "pod/cart", f"app={first}"), copy("blind", second)):
            assert done.returncode and "image-change.podprof.dev" in done.stderr
        assert kubectl("label", "pod/cart", "still=mine").returncode == 0
        assert kubectl("set", "image", f"pod/{unaffected}", f"app={second}").returncode == 0
        assert copy("same", first).returncode == 0
