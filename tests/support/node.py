"""The versions of Node.js that the tests run, and the programs that they run on them."""

import re

import pytest

from support.tools import PROGRAMS, TOOLS, tool

FOLDER = PROGRAMS / "node"
# conda-forge builds V8 as a shared library; the system's Node may be one program, as the official builds are.
VERSIONS = ["18", "24", *(pytest.param(version, marks=pytest.mark.matrix) for version in ["20", "22", "system"])]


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
