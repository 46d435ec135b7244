"""hack/setup, on a copy with needs of its own and scripts that stand in for the installers; and the real needs."""

import os
import re
import shutil
import subprocess

import pytest

from support.tools import ROOT

BASICS = ["bash", "cat", "cksum", "cp", "dirname", "echo", "env", "flock", "mkdir", "realpath", "rm", "sed", "sort"]


@pytest.fixture
def setup(tmp_path):
    """Runs it with only the given stand-ins on PATH. No Debian package counts as installed."""
    (tmp_path / "hack" / "needs").mkdir(parents=True)
    (tmp_path / "bin").mkdir()
    shutil.copy(ROOT / "hack" / "setup", tmp_path / "hack")
    for name in (*BASICS, "tail", "xargs"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))

    def run(needs, **scripts):
        (tmp_path / "hack" / "needs" / "group.txt").write_text(needs)
        for name, script in {"dpkg-query": "exit 1", "sudo": 'exec "$@"', "apt-get": "", **scripts}.items():
            (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / "bin" / name).chmod(0o755)
        command = [tmp_path / "hack" / "setup", "group"]
        return subprocess.run(command, env={"PATH": str(tmp_path / "bin")}, capture_output=True, text=True)

    return run


def test_a_program_is_installed_only_if_it_is_not_on_path(setup):
    needs = "apt jq\nprogram npm nodejs npm  # a comment\n"
    assert setup(needs).stderr == "setup: installing jq nodejs npm\n"
    done = setup(needs, npm="")
    assert (done.returncode, done.stderr) == (0, "setup: installing jq\n")


def test_each_thing_that_cannot_be_installed_gets_its_cure(setup):
    done = setup("apt jq\nconda go go=1\nconda ruff ruff\n", **{"apt-get": "exit 100"})
    assert done.returncode == 1 and "as root, run: apt-get install jq" in done.stderr
    assert "micromamba is not on PATH, and is needed for: go ruff. " in done.stderr and "put it on PATH" in done.stderr


def test_an_environment_is_made_again_only_after_a_failure_or_a_change(setup):
    failed = setup("conda go go=1\n", micromamba="echo no such version; exit 1")
    assert failed.returncode == 1 and "no such version" in failed.stderr and ".tools/go.log" in failed.stderr
    runs = [setup(f"conda go go={version}\n", micromamba="mkdir .tools/go") for version in (1, 1, 2)]
    assert [(run.returncode, "installing go" in run.stderr) for run in runs] == [(0, True), (0, False), (0, True)]


def test_the_needs_name_the_package_of_each_program_that_a_test_looks_up():
    """Of those that this machine has from Debian. Every Debian system has the essential ones."""
    needs = " ".join(path.read_text() for path in (ROOT / "hack" / "needs").iterdir()).split()
    sources = "".join(path.read_text() for path in (ROOT / "tests").rglob("*.py"))
    programs = [
        f"/usr/{folder}/{name}" for name in {*re.findall(r'\btool\("([^"]+)"\)', sources)} for folder in ("bin", "sbin")
    ]
    found = subprocess.run(
        ["dpkg-query", "--search", *filter(os.path.exists, programs)], capture_output=True, text=True
    )
    packages = set(re.findall(r"^([a-z0-9.+-]+): /", found.stdout, re.MULTILINE))
    essential = subprocess.check_output(["dpkg-query", "--show", "-f", "${Essential} ${Package}\n"], text=True)
    assert packages and packages - {*needs, *re.findall(r"^yes (.*)", essential, re.MULTILINE)} == set()
