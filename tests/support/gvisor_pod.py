"""Runs an injected pod in one gVisor sandbox, doing the part of the kubelet and of gVisor's containerd shim."""

import contextlib
import json
import os
import subprocess

import pytest

from support.admission import named
from support.tools import BUILD, tool, wait_for

HINT = "dev.gvisor.spec.mount."
PAUSE = "pause"


def bind(source, destination, access="ro"):
    return {"type": "bind", "source": str(source), "destination": str(destination), "options": ["rbind", access]}


class GvisorPod(contextlib.ExitStack):
    """Each container sees this machine's /usr, and `folder`/files at /files. `passes_hints` is containerd's setting."""

    def __init__(self, folder, pod, passes_hints):
        super().__init__()
        if os.geteuid():
            pytest.skip("runsc needs root")
        self.folder, self.spec = folder, pod["spec"]
        self.runsc = [tool("runsc"), "--root", folder / "state", "--network=none", "--ignore-cgroups"]
        annotations = pod["metadata"]["annotations"] if passes_hints else {}
        self.hints = {key: value for key, value in annotations.items() if key.startswith(HINT)}
        for volume in self.spec["volumes"]:
            self._make_folder(volume["name"])
            if f"{HINT}{volume['name']}.type" in self.hints:
                self.hints[f"{HINT}{volume['name']}.source"] = str(folder / volume["name"])
        self._make_folder("files")

    def _make_folder(self, name):
        (self.folder / name).mkdir(parents=True, exist_ok=True)
        (self.folder / name).chmod(0o777)
        return self.folder / name

    def _mount(self, mount):
        source = self._make_folder(f"{mount['name']}/{mount.get('subPath', '')}")
        made = bind(source, mount["mountPath"], "ro" if mount.get("readOnly") else "rw")
        if f"{HINT}{mount['name']}.type" in self.hints and "subPath" not in mount:
            made.update(type="tmpfs", options=[made["options"][1], "rprivate"])
        return made

    def _start(self, container):
        name = container["name"]
        root = self._make_folder(f"bundle-{name}/root")
        for link in ("bin", "lib", "lib64"):
            (root / link).symlink_to(f"usr/{link}")
        env = [f"{each['name']}={each.get('value', 'field')}" for each in container.get("env", [])]
        mounts = [{"type": "proc", "source": "proc", "destination": "/proc"}, bind("/usr", "/usr")]
        mounts += [bind(BUILD, "/build"), bind(self.folder / "files", "/files", "rw")]
        role = {"io.kubernetes.cri.container-type": "sandbox" if name == PAUSE else "container"}
        process = {"args": container["command"], "cwd": "/", "env": ["PATH=/build/bin:/usr/bin", *env]}
        config = {
            "ociVersion": "1.0.2",
            "process": {**process, "user": {"uid": 65532 if name == "podprof" else 1000, "gid": 1000}},
            "root": {"path": str(root), "readonly": True},
            "mounts": mounts + [self._mount(mount) for mount in container.get("volumeMounts", [])],
            "annotations": {**role, "io.kubernetes.cri.sandbox-id": PAUSE, **self.hints},
            "linux": {"namespaces": [{"type": "pid"}, {"type": "mount"}]},
        }
        (root.parent / "config.json").write_text(json.dumps(config))
        self.callback(subprocess.run, [*self.runsc, "delete", "--force", name], capture_output=True)
        with (self.folder / f"{name}.log").open("a") as log:
            for words in (["create", "--bundle", root.parent], ["start"]):
                done = subprocess.run([*self.runsc, *words, name], stdin=subprocess.DEVNULL, stdout=log, stderr=log)
                assert done.returncode == 0, self.log(name)

    def start(self):
        self._start({"name": PAUSE, "command": ["sleep", "600"]})
        self._start(named(self.spec["initContainers"], "podprof"))
        wait_for(lambda: "sends to" in self.log("podprof"), "the sidecar")
        for container in self.spec["containers"]:
            self._start(container)

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()
