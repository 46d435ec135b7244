"""The Python interpreters under test, and the programs that they run."""

import functools
import json
import os
import subprocess

import pytest

from support.profiling import compile_c, profile
from support.tools import BUILD, PROGRAMS, tool

FOLDER = PROGRAMS / "python"
KNOWN = FOLDER / "known.py"
BUILT = BUILD / "tests" / "programs" / "python"
# Debian's is stripped and not position-independent; "t" is a free-threaded build.
USUAL = ["3.9", "debian", "3.14"]
ALL = [*USUAL, "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14t"]


def cases(name, usual, every):
    """Parametrizes a test: `make test` runs the usual values, and `make matrix` the rest."""
    values = [value if value in usual else pytest.param(value, marks=pytest.mark.matrix) for value in every]
    return pytest.mark.parametrize(name, values)


def interpreter(version):
    return "/usr/bin/python3" if version == "debian" else tool("python3", f"python{version}")


@functools.cache
def build_settings(version):
    script = "import json, sysconfig; print(json.dumps(sysconfig.get_config_vars(), default=str))"
    return json.loads(subprocess.check_output([interpreter(version), "-c", script]))


def header_flags(version):
    include = build_settings(version)["INCLUDEPY"]
    return [f"-I{include}{part}" for part in ("", "/internal", "/internal/mimalloc")]


def libpython(version):
    return "{LIBDIR}/libpython{LDVERSION}.so.1.0".format(**build_settings(version))


@functools.cache
def built(source, version, name, *flags):
    (BUILT / version).mkdir(parents=True, exist_ok=True)
    return compile_c(f"python/{source}", BUILT / version / name, *header_flags(version), *flags)


def environment(version, **more):
    """One in which the extension module can be imported."""
    extension = built("spinner.c", version, "spinner.so", "-shared", "-fPIC")
    return {**os.environ, "PYTHONPATH": str(extension.parent), "PYTHONDONTWRITEBYTECODE": "1", **more}


def known(version, name, types, **variables):
    """Profiles one of known.py's programs."""
    return profile(interpreter(version), KNOWN, name, types=types, env=environment(version, **variables))


def line_of(mark):
    lines = KNOWN.read_text().splitlines()
    return next(number for number, text in enumerate(lines, 1) if text.endswith(f"# line: {mark}"))


def chain(sample):
    """Names from the root to the leaf, as one text."""
    return " > ".join(reversed(sample.names))


def under(taken, text):
    """The amount in stacks whose chain holds `text`."""
    return sum(sample.values[-1] for sample in taken.samples if text in chain(sample))
