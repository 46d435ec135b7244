"""Builds the Go programs under test, and runs them beside a real sidecar."""

import contextlib
import functools
import hashlib
import json
import os
import socket
import subprocess
import time
from pathlib import Path

from pytest import approx

from support.pprof import Profile
from support.profiling import PRINT_PRELOAD, read_profiles
from support.tools import BIN, BUILD, PROGRAMS, go_environment, is_prebuilt, tool

SOURCES = PROGRAMS / "go"
OLDER_RELEASES = ["go1.20", "go1.21", "go1.22", "go1.23", "go1.24", "go1.25"]  # environments of hack/needs
# Each end of a share is uncertain by two or three samples of 20 ms, so 3 points of this are over six standard errors.
SPLIT_SECONDS = 12


@functools.cache
def build_go(*sources, release="go", pie=False, link=""):
    """A stripped binary, named after its first source. `link` adds options for the linker."""
    worker = os.environ.get("PYTEST_XDIST_WORKER")  # go touches a finished binary, which another test may be running
    variant = hashlib.sha256(repr((sources, release, pie, link, worker)).encode()).hexdigest()[:12]
    binary = BUILD / "go-programs" / variant / Path(sources[0]).stem
    if is_prebuilt(binary):
        return binary
    with_c = any('import "C"' in (SOURCES / source).read_text() for source in sources)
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


def without_section_headers(binary, folder):
    """A copy in that folder."""
    content, copy = bytearray(binary.read_bytes()), folder / binary.name
    content[0x28:0x30] = bytes(8)  # e_shoff
    copy.write_bytes(content)
    copy.chmod(0o755)
    return copy


def line_of(source, text):
    """The number of the line that holds `text`."""
    lines = (SOURCES / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def cpu_seconds(pid):
    """What all of a process's threads have used, to the nanosecond."""
    return time.clock_gettime((~pid << 3) | 2)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def thread_states(pid):
    """Each thread's letter in /proc, by its id."""
    states = {}
    for task in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(OSError):
            states[int(task.name)] = (task / "stat").read_text().rpartition(") ")[2][0]
    return states


class App(subprocess.Popen):
    """A program whose stderr is read by the line. Leaving its `with` block kills it."""

    def __init__(self, *command, **options):
        super().__init__(
            [str(word) for word in command], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
        )

    def __exit__(self, *failure):
        self.kill()
        super().__exit__(*failure)

    def ready(self):
        assert self.stderr.readline() == "ready\n"
        return self

    def answer(self, signal_number):
        self.send_signal(signal_number)
        return self.stderr.readline().strip()

    def children(self):
        return [int(pid) for pid in Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split()]

    @property
    def helper(self):
        (pid,) = self.children()
        return pid


class Session:
    """A `podprof run` of an idle shell, whose sidecar and launcher the test borrows for programs of its own."""

    def __init__(self, out, *options):
        self.out = out
        command = [
            BIN / "podprof",
            "run",
            "--out",
            out,
            *map(str, options),
            "--",
            "sh",
            "-c",
            f"{PRINT_PRELOAD}; PODPROF_DISABLE=1 exec cat",
        ]
        self._run = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.folder = Path(self._run.stdout.readline().strip()).parent
        self.launcher = self.folder / "podprof-launch"

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self._run.__exit__(*failure)

    def launch(self, *command, **options):
        return App(self.launcher, *command, **options)

    def problems(self):
        settings = {"volume": str(self.folder.parents[1]), "containers": [], "backend": {"kind": "files"}}
        environment = {**os.environ, "PODPROF_CONFIG": json.dumps(settings)}
        status = subprocess.run(
            [BIN / "podprof-sidecar", "status"], env=environment, stdout=subprocess.PIPE, check=True
        )
        return "\n".join(json.loads(status.stdout)["containers"][0]["problems"])

    def finish(self, kind="cpu"):
        self._run.communicate()
        return Profile(read_profiles(self.out)[kind])


def assert_split_is_right(profiles, used):
    """Takes all the profiles of `split split SPLIT_SECONDS`, and the nanoseconds that it printed."""
    total = sum(profile.total() for profile in profiles)
    shares = [100 * sum(p.total(f"main.{name}") for p in profiles) / total for name in ("sixty", "thirty", "ten")]
    print("shares:", shares, "total:", total / used)
    assert shares == approx([60, 30, 10], abs=3)
    assert total == approx(used, rel=0.1)
