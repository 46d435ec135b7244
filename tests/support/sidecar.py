"""Runs the real sidecar outside a cluster, with a real program under the agent in each of its containers."""

import contextlib
import functools
import json
import os
import signal
import subprocess
import tempfile
from pathlib import Path

from support.profiling import compile_c
from support.tools import BIN, BUILD, threads_cpu_seconds, wait_for

SIDECAR, WAIT = BIN / "podprof-sidecar", BIN / "podprof-wait"
MORTAL = ["setpriv", "--pdeathsig=TERM"]  # so that nothing outlives a test run that is killed
POD = {"POD_NAME": "shop-7d9f-abcde", "POD_NAMESPACE": "retail", "NODE_NAME": "node-1"}
# For a test that counts requests or connections. Under the usual short delays, a slow reply would be asked for again.
PATIENT = {"retrySeconds": 60}


@functools.cache
def ticker(*flags):
    program = BUILD / "tests" / "programs" / "".join(["ticker", *flags])
    program.parent.mkdir(parents=True, exist_ok=True)
    return compile_c("delivery/ticker.c", program, *flags)


def with_file_replaced(path, replacement):
    """A `wrapper` under which the sidecar alone sees another file or folder there."""
    return ["unshare", "--mount", "sh", "-c", f'mount --bind "$0" {path} && exec "$@"', replacement]


class Sidecar(contextlib.ExitStack):
    """A context manager. Each service gets a container of the same name, and unless `apps` is false a ticker in it."""

    def __init__(self, backend, services=("shop",), env=None, apps=True, types=("cpu",), wrapper=(), **settings):
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="pp", ignore_cleanup_errors=True)))
        self.volume, self.annotations = self.folder / "v", self.folder / "annotations"
        self.volume.mkdir()
        config = {
            "containers": [{"name": name, "service": name, "version": "1.2.3", "types": types} for name in services],
            "backend": backend,
            "volume": str(self.volume),
            "annotationsFile": str(self.annotations),
            "memoryLimit": 64 << 20,
            "retrySeconds": 1,
            **settings,
        }
        self.env = {**os.environ, **POD, **(env or {}), "PODPROF_CONFIG": json.dumps(config)}
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(
                [*MORTAL, *wrapper, SIDECAR], env=self.env, stderr=log, start_new_session=True
            )
        self.callback(self._end)
        self.wait(lambda: (self.volume / "ready").exists(), "the agent to be published")
        self.status()  # the supervisor does not wait long for a worker, and a late one would miss the apps' start
        self.apps = [self.launch(name, ticker()) for name in services if apps]

    def _end(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def launch(self, container, *command):
        agent = self.volume / "containers" / container / "libpodprof.so"
        app = subprocess.Popen([*MORTAL, "env", f"LD_PRELOAD={agent}", *command])
        self.callback(app.wait)
        self.callback(app.kill)
        return app

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def lines(self, **fields):
        """The log's lines that have these fields."""
        whole = self.log.split("\n")[:-1]
        return [line for line in map(json.loads, whole) if fields.items() <= line.items()]

    def status(self):
        return json.loads(subprocess.run([SIDECAR, "status"], env=self.env, check=True, capture_output=True).stdout)

    @property
    def worker(self):
        children = Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children")
        return int(wait_for(children.read_text, "a worker"))

    def cpu_seconds(self):
        """Its children too: one reads DWARF."""
        worker = self.worker
        reaped = Path(f"/proc/{worker}/stat").read_text().rsplit(")")[1].split()[13:15]
        return threads_cpu_seconds(self.process.pid, worker) + sum(map(int, reaped)) / os.sysconf("SC_CLK_TCK")

    def pause(self):
        self.annotations.write_text('podprof.dev/paused="true"')
        self.wait(lambda: self.status()["paused"], "the pause")

    def resume(self):
        self.annotations.write_text("")

    def kill_worker(self):
        before = self.status()["workerRestarts"]
        os.kill(self.worker, signal.SIGKILL)
        self.wait(lambda: self.status()["workerRestarts"] > before, "the next worker")

    def wait(self, condition, what, timeout=60):
        try:
            return wait_for(condition, what, timeout)
        except AssertionError as failure:
            raise AssertionError(f"{failure}\n{self.log}") from None

    def await_cause(self, cause):
        """The sentence that the log gives for it."""
        return self.wait(lambda: self.lines(cause=cause), f"the cause {cause}")[0]["message"]

    def stop(self):
        """Sends SIGTERM. Returns how many profiles the last line of the log calls delivered, and dropped."""
        self.process.terminate()
        assert self.process.wait(30) == 0, self.log
        (last,) = [line for line in self.lines() if "dropped" in line]
        return int(last["ok"]), int(last["dropped"])
