"""Builds programs, and profiles them with `podprof run`."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from support.pprof import Profile
from support.tools import BIN, PROGRAMS, ROOT, SLOWDOWN, is_prebuilt, tool

ALL_TYPES = ["cpu", "wall", "heap", "alloc", "contention", "threads"]
# For a shell. The agent has left the variable by then, but the kernel's copy is as the loader saw it.
PRINT_PRELOAD = "sed -zn 's/^LD_PRELOAD=\\(.*\\)/\\1\\n/p' /proc/$$/environ | tr -d '\\0'"


class Run:
    """A finished `podprof run`. run["cpu"] is a Profile."""

    def __init__(self, result, files):
        self.status, self.stdout, self.stderr, self.files = result.returncode, result.stdout, result.stderr, files

    def __getitem__(self, kind):
        assert kind in self.files, f"there is no {kind} profile:\n{self.stderr}"
        return Profile(self.files[kind])

    @property
    def facts(self):
        """The JSON object that the program printed last."""
        return json.loads(self.stdout.splitlines()[-1])


def run_command(out, *command, types=None):
    return [BIN / "podprof", "run", "--out", out, *(["--types", types] if types else []), "--", *map(str, command)]


def read_profiles(out):
    return {path.name.removesuffix(".pb.gz"): path.read_bytes() for path in Path(out).glob("*.pb.gz")}


def profile(*command, types=None, status=0, timeout=300, **options):
    """Checks the exit status, unless `status` is None. Other options go to subprocess.run."""
    with tempfile.TemporaryDirectory() as out:
        line = run_command(out, *command, types=types)
        timeout *= SLOWDOWN
        result = subprocess.run(line, capture_output=True, text=True, errors="replace", timeout=timeout, **options)
        assert status in (None, result.returncode), f"exit status {result.returncode}:\n{result.stderr}"
        return Run(result, read_profiles(out))


def compile_c(source, output, *flags, compiler="gcc"):
    """Builds tests/programs/SOURCE as distributions do: optimised, with no frame pointers."""
    if is_prebuilt(output):
        return output
    common = ["-O2", "-fomit-frame-pointer", "-D_GNU_SOURCE", f"-I{ROOT}", "-pthread"]
    draft = f"{output}.{os.getpid()}"  # another test process may be running the same program
    subprocess.run([tool(compiler), *common, PROGRAMS / source, "-o", draft, *flags], check=True)
    os.replace(draft, output)
    return output
