"""One annotation profiles images as they are, with no `command`, pulled from a private registry."""

import shutil
from pathlib import Path

from support.cluster import restarts
from support.kernel import yama_wants_a_named_tracer
from support.registry import PULL_SECRET
from support.steady import steady_go, steady_rust
from support.tools import PROGRAMS
from support.workloads import container, deployment

JEMALLOC = "/usr/lib/x86_64-linux-gnu/libjemalloc.so.2"
PYTHON_LIBRARY = "/usr/lib/python3.11"
GO, RUST, PYTHON = "main.handleOrder", "steady::handle_order", "handle_order"


def push_images(registry, folder):
    """For each container: its image, and the function that does its work."""
    (folder / "alone").mkdir(mode=0o755)
    shutil.copy(steady_go(), folder / "alone" / "server")
    script = folder / "entry.sh"
    script.write_text('#!/bin/sh\necho "preload: ${LD_PRELOAD-unset}"\n"$@"\necho ended\n')
    script.chmod(0o755)
    go, entry = f"{steady_go()}:/server", f"{script}:/entry.sh"
    python = ["/usr/bin/python3.11:/usr/bin/python3", JEMALLOC, f"{PROGRAMS}/platform/steady.py:/steady.py"]
    needed = "encodings json re collections os.py enum.py signal.py functools.py operator.py keyword.py reprlib.py"
    python += [f"{PYTHON_LIBRARY}/{name}" for name in [*needed.split(), "copyreg.py", "types.py"]]

    def image(name, *items, **config):
        return registry.image(f"team/{name}:1.0.0", *items, **config)

    starts = {"cmd": ["/server"]}
    return {
        "alone": (image("alone", root=folder / "alone", entrypoint=["/server"]), GO),
        "tini": (image("tini", go, "/usr/bin/tini", entrypoint=["tini", "--"], **starts), GO),
        "tini-static": (
            image("tini-static", go, "/usr/bin/tini-static:/tini", entrypoint=["/tini", "--"], **starts),
            GO,
        ),
        "script": (image("script", go, entry, "/usr/bin/dash:/bin/sh", entrypoint=["/entry.sh"], **starts), GO),
        "busybox": (image("busybox", go, entry, "/usr/bin/busybox:/bin/sh", entrypoint=["/entry.sh"], **starts), GO),
        "rust": (image("rust", f"{steady_rust()}:/server", **starts), RUST),
        "python": (image("python", *python, env=[f"LD_PRELOAD={JEMALLOC}"], cmd=["python3", "/steady.py"]), PYTHON),
    }


def test_each_image_gives_named_profiles_from_the_one_annotation(cluster, podprof, registry, namespace, tmp_path):
    images = push_images(registry, tmp_path)
    containers = [container(name, image) for name, (image, _) in images.items()]
    workload = deployment("shop", *containers, imagePullSecrets=[{"name": PULL_SECRET}])
    workload["metadata"]["annotations"] = {"podprof.dev/enabled": "true"}
    cluster.apply(namespace, registry.pull_secret(), workload)
    [pod] = cluster.rolled_out(namespace, "shop")

    def problems():
        return {each["name"]: each["problems"] for each in podprof.status(pod)["containers"] if each["problems"]}

    forbidden = {"busybox"} if yama_wants_a_named_tracer() else set()
    for name in sorted(images.keys() - forbidden):
        podprof.await_profile(namespace, name, where=lambda profile, name=name: profile.total(images[name][1]))
    if forbidden:
        cure = "put /podprof/podprof-launch in front of it"
        cluster.wait(lambda: cure in str(problems().get("busybox")), "status to name Yama's cure", namespace)
    assert problems().keys() == forbidden

    def first_process(name):
        return Path(f"/proc/{cluster.processes(pod, name)[0]}")

    assert (first_process("alone") / "cmdline").read_text() == "/server\0"
    assert JEMALLOC in (first_process("python") / "maps").read_text()
    assert len(cluster.processes(pod, "python")) == 1, "a dynamic program needs no helper"
    assert cluster.kubectl("logs", "-n", namespace, pod["metadata"]["name"], "-c", "script") == "preload: unset\n"
    assert restarts(cluster.pods(namespace)[0]) == 0
    assert forbidden or podprof.cli("doctor", "-n", namespace, "shop").returncode == 0
