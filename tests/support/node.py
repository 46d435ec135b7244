"""The versions of Node.js that the tests run, and the programs that they run on them."""

import contextlib
import os
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from support.native import preload, to_files
from support.network import no_route_out
from support.sidecar import MORTAL
from support.tools import PROGRAMS, TOOLS, tool

FOLDER = PROGRAMS / "node"
# conda-forge builds V8 as a shared library; the system's Node may be one program, as the official builds are.
VERSIONS = ["18", "24", *(pytest.param(version, marks=pytest.mark.matrix) for version in ["20", "22", "26", "system"])]


def node_program(version):
    return tool("node", None if version == "system" else f"node{version}")


def node_modules(environment):
    folder = TOOLS / environment / "node_modules"
    if not folder.is_dir():
        pytest.skip(f".tools/{environment} is not installed")
    return folder


def marked_lines(name):
    """The number of each line of a program that ends with `// LINE mark`."""
    lines = enumerate((FOLDER / name).read_text().splitlines(), 1)
    return {found[1]: number for number, line in lines if (found := re.search(r"// LINE (\S+)$", line))}


def frames_named(profile, name):
    return {frame for sample in profile.samples for frame in sample.frames if frame.name == name}


def broken_share(profile):
    """The percentage in stacks that are cut short or hold code with no name."""
    marks = {"[truncated]", "[unknown code]"}
    return 100 * sum(sample.values[-1] for sample in profile.samples if marks & set(sample.names)) / profile.total()


def google_agent_modules():
    """Where Google's Node agent is. Its add-on is compiled on first use, from the headers beside `node`."""
    node, modules = tool("node"), node_modules("google-node")
    if subprocess.run([node, "-e", "require('pprof')"], cwd=modules.parent, capture_output=True).returncode:
        settings = {"npm_config_nodedir": str(Path(node).resolve().parents[1]), "npm_config_build_from_source": "true"}
        with no_route_out():
            subprocess.run([tool("npm"), "rebuild", "pprof"], cwd=modules.parent, env=os.environ | settings, check=True)
    return modules


@contextlib.contextmanager
def awaiting(node, out, *arguments, types=("wall", "threads"), window=1):
    """Runs awaits.js, and opens windows once it is ready. Yields the sidecar and the app."""
    schedule = {"kind": "local", "intervalSeconds": window + 0.5, "windowSeconds": window}
    with to_files(out, types=list(types), schedule=schedule) as sidecar:
        sidecar.pause()
        command = [*MORTAL, "env", *(f"{key}={value}" for key, value in preload(sidecar).items()), node, "--expose-gc"]
        with subprocess.Popen([*command, FOLDER / "awaits.js", *map(str, arguments)], stdout=subprocess.PIPE) as app:
            try:
                assert app.stdout.readline() == b"ready\n"
                sidecar.resume()
                yield sidecar, app
            finally:
                app.kill()


def async_chains(profile):
    """The amounts under [async task], by their functions from the outermost on, as in "handle;query"."""
    chains = Counter()
    for sample in profile.samples:
        if sample.names[-1] == "[async task]":
            chains[";".join(reversed(sample.names[:-1]))] += sample.values[-1]
    return chains
