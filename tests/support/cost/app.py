"""One running copy of a workload, and the CPU time of its processes."""

import contextlib
import itertools
import os
import subprocess
import time
from pathlib import Path

from support.go import cpu_seconds

# Python's hashes would otherwise give each run tables of another shape.
ENVIRONMENT = {"PYTHONHASHSEED": "0", "PYTHONDONTWRITEBYTECODE": "1", "PATH": "/usr/bin"}
PORTS = itertools.cycle(range(20000, 30000))  # below those that the kernel picks, in a network of our own


def children_of(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return [
            int(child) for file in Path(f"/proc/{pid}/task").glob("*/children") for child in file.read_text().split()
        ]
    return []


def family_of(pid):
    return [pid, *(member for child in children_of(pid) for member in family_of(child))]


def podprofs_tasks(pids):
    """The agent's helper threads, and the launcher's helper processes."""
    tasks = [task for pid in pids for task in Path(f"/proc/{pid}/task").iterdir()]
    return [task for task in tasks if (task / "comm").read_text().startswith("podprof")]


class App(contextlib.ExitStack):
    def __init__(self, workload, side):
        super().__init__()
        port = next(PORTS)
        program, *arguments = workload.command(side.folder, port)
        self.side, self.workload = side, workload
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = self._start([*side.launcher, program, *side.peer.options, *arguments], side.environment, **pipes)
        self._connect = lambda: self.enter_context(workload.client(self.process, port))

    def _start(self, command, environment, **options):
        log = self.enter_context((self.side.folder / "stderr").open("a"))
        options = {"stdout": log, "stderr": log, "cwd": self.side.folder, "user": self.workload.user, **options}
        process = subprocess.Popen([*map(str, command)], env=ENVIRONMENT | environment, **options)
        self.enter_context(process)
        self.callback(self._end, process)
        return process

    def _end(self, process):
        pids = family_of(process.pid) if process.poll() is None else []
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, self.workload.ending_signal)

    def connect(self):
        """Returns once it has served its first batch."""
        self.client = self._connect()
        self.client.exchange()
        self.pids = family_of(self.process.pid)
        if self.side.peer.attach:
            self.pids.append(self._start(self.side.peer.attach(self.pids[-1]), {}).pid)
        return self

    def work(self, batches):
        for _ in range(batches):
            self.client.exchange()

    def work_for(self, seconds):
        """Returns how many batches that was."""
        deadline, batches = time.monotonic() + seconds, 0
        while time.monotonic() < deadline:
            self.client.exchange()
            batches += 1
        return batches

    def seconds(self):
        return sum(map(cpu_seconds, self.pids))

    def helpers_seconds(self):
        return sum(int((task / "schedstat").read_text().split()[0]) for task in podprofs_tasks(self.pids)) / 1e9
