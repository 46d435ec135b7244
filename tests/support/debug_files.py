"""A stripped C++ server, its debug files, and ways to give them to a collector."""

import re
import secrets
import subprocess
from urllib.parse import urlencode

from support.pprof import Profile
from support.profiling import profile
from support.symbols import output_of
from support.tools import BIN, PROGRAMS, tool, wait_for

SOURCE = PROGRAMS / "symbols/price_server.cc"
GUILTY = "shop::(anonymous namespace)::Discounts::scan_every_code"
PENDING = "podprof names: not ready yet"


class Server:
    """One build, as `unstripped`, `debug` and `stripped`."""

    def __init__(self, folder, *flags):
        self.unstripped, self.debug, self.stripped = (folder / name for name in ("full", "prices.debug", "prices"))
        output_of(tool("g++"), "-O2", "-g", "-Wl,--build-id", *flags, "-o", self.unstripped, SOURCE)
        output_of("objcopy", "--only-keep-debug", self.unstripped, self.debug)
        output_of("strip", "-o", self.stripped, self.unstripped)
        self.build_id = re.search(r"Build ID: (\w+)", output_of("readelf", "-n", self.stripped))[1]

    def cpu_profile(self):
        """As the sidecar sends it."""
        return profile(self.stripped, 0.5, types="cpu").files["cpu"]


def upload(collector, *arguments):
    command = [BIN / "podprof", "symbols", "upload", "--endpoint", collector.url, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def piece_path(size, offset=0, upload=None, namespace="shop"):
    query = {"namespace": namespace, "upload": upload or secrets.token_hex(8), "size": size, "offset": offset}
    return f"/api/symbols?{urlencode(query)}"


def merged(collector, namespace="shop", service="prices"):
    """The service's profile, once no more names are on their way."""

    def settled():
        found = Profile(collector.get("/api/profile", namespace=namespace, service=service, type="cpu").body)
        return not any(comment.startswith(PENDING) for comment in found.comments) and found

    return wait_for(settled, "the names")


def hottest(found):
    return found.leaves().most_common(1)[0][0]


def notes(found, about="/prices"):
    return [comment for comment in found.comments if comment.startswith("podprof names: ") and about in comment]
