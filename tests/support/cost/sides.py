"""The ways to run a workload: plainly, under podprof in each of its states, or under a peer."""

import contextlib
import tempfile
from pathlib import Path

from support.collector import Collector
from support.cost.peers import Peer
from support.native import launcher, preload
from support.profiling import ALL_TYPES
from support.sidecar import Sidecar

INTERVAL, WINDOW = 60, 10  # the defaults
BACK_TO_BACK = {"kind": "local", "intervalSeconds": WINDOW, "windowSeconds": WINDOW}
# For each state: the sidecar's settings, and the seconds after which its work repeats.
STATES = {
    "no window": ({"types": ALL_TYPES, "schedule": {"kind": "local", "intervalSeconds": 86400}}, WINDOW),
    "schedule": ({"types": ALL_TYPES}, INTERVAL),
    "all open": ({"types": ALL_TYPES, "schedule": BACK_TO_BACK}, WINDOW),
    "cpu": ({"types": ["cpu"], "schedule": BACK_TO_BACK}, WINDOW),
}
NO_PEER = Peer("")


class Side(contextlib.ExitStack):
    def __init__(self, peer=NO_PEER):
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="cost")))
        self.folder.chmod(0o777)
        self.peer, self.launcher, self.environment = peer, [], peer.environment()

    def check_profiled(self, app):
        pass


class UnderPodprof(Side):
    """A sidecar that uploads to a collector of its own."""

    def __init__(self, state):
        super().__init__()
        self.state = state
        settings, self.period = STATES[state]
        self.collector = self.enter_context(Collector(self.folder / "collector"))
        backend = {"kind": "collector", "endpoint": self.collector.url}
        self.sidecar = self.enter_context(Sidecar(backend, apps=False, **settings))
        self.sidecar.folder.chmod(0o755)
        self.launcher, self.environment = [launcher(self.sidecar)], preload(self.sidecar)
        self.sidecar.launch("shop", "sleep", "infinity")  # or a window that begins between two rounds would stay shut
        self.sidecar.wait(lambda: self.open_types() or state not in ("all open", "cpu"), "a window")

    def open_types(self):
        return int.from_bytes((launcher(self.sidecar).parent / "control").read_bytes()[12:16], "little")

    def check_profiled(self, app):
        [container] = self.sidecar.status()["containers"]
        has_agent = "memfd:podprof" in "".join(Path(f"/proc/{pid}/maps").read_text() for pid in app.pids)
        assert has_agent and container["processes"], container

    def check_delivered(self):
        """A copy that is killed leaves a heap profile, window or none."""
        has_cpu = any(profile["profileType"] == "CPU" for profile in self.collector.profiles())
        assert has_cpu == (self.state != "no window")
