"""Builds the Go programs under test."""

import functools
import hashlib
import subprocess
import time

from support.tools import BUILD, PROGRAMS, go_environment, tool

SOURCES = PROGRAMS / "go"
OLDER_RELEASES = ["go1.20", "go1.21", "go1.22", "go1.23", "go1.24", "go1.25"]  # environments of hack/needs


@functools.cache
def build_go(*sources, release="go", pie=False, link=""):
    """A stripped binary, named after its first source. `link` adds options for the linker."""
    variant = hashlib.sha256(repr((sources, release, pie, link)).encode()).hexdigest()[:12]
    binary = BUILD / "go-programs" / variant / sources[0].removesuffix(".go")
    with_c = "with_c.go" in sources
    environment = {
        **go_environment(),
        "CGO_ENABLED": str(int(with_c)),
        "CC": "gcc",
        "CGO_CFLAGS": "",
        "CGO_LDFLAGS": "",
    }
    command = [tool("go", release), "build", "-o", binary, f"-ldflags=-s -w {link}", *["-buildmode=pie"] * pie]
    subprocess.run([*command, *sources], cwd=SOURCES, env=environment, check=True)
    return binary


def line_of(source, text):
    """The number of the line that holds `text`."""
    lines = (SOURCES / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def cpu_seconds(pid):
    """What all of a process's threads have used, to the nanosecond."""
    return time.clock_gettime((~pid << 3) | 2)
