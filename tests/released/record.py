"""Notes what this checkout's programs store, send and answer, for tests/integration/test_released.py.

    PYTHONPATH=tests /usr/bin/python3 tests/released/record.py COMMIT

tests/released/COMMIT must already hold workloads.yaml, values/ and policies/.
"""

import contextlib
import gzip
import http.server
import json
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from support.collector import Collector, make_profile
from support.released import KEEP_FOR_EVER, RELEASES, ask_policy, ask_store, ask_values
from support.sidecar import Sidecar
from support.tools import BIN, tool

APP = "kept = [bytes(1 << 20) for _ in range(9)]\nwhile True: sum(range(999))"


class Tap(http.server.BaseHTTPRequestHandler):
    """Notes a sidecar's requests on their way to the collector. The first PATCH never arrives, as in an upgrade."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        headers = {name: value for name, value in self.headers.items() if name not in ("Host", "Content-Length")}
        is_lost = self.command == "PATCH" and not any(request["lost"] for request in self.server.requests)
        request = {"method": self.command, "path": self.path, "headers": headers, "body": body.decode()}
        self.server.requests.append({**request, "lost": is_lost})
        status, reply = 200, b"{}"
        if not is_lost:
            status, reply, _ = self.server.collector.request(self.command, self.path, body, headers)
        with contextlib.suppress(BrokenPipeError):  # a sidecar that stops hangs up on its poll
            self.send_response(status)
            self.send_header("Content-Length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

    do_PATCH = do_POST


def run_sidecars(collector):
    tap = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Tap)
    tap.collector, tap.requests = collector, []
    threading.Thread(target=tap.serve_forever, daemon=True).start()
    backend = {"kind": "collector", "endpoint": f"http://127.0.0.1:{tap.server_port}", "zone": "zone-a"}
    for service, kind in (("scheduled", "server"), ("unscheduled", "local")):
        schedule = {"kind": kind, "intervalSeconds": 2, "windowSeconds": 0.3}
        with Sidecar(backend, [service], apps=False, types=["cpu", "heap"], schedule=schedule) as sidecar:
            sidecar.launch(service, tool("python3"), "-c", APP)
            sidecar.wait(lambda name=service: len(collector.profiles(service=name)) >= 3, "three profiles")
            sidecar.stop()
    return tap.requests


def add_every_type(collector):
    for kind in ("CPU", "WALL", "HEAP", "THREADS", "CONTENTION", "PEAK_HEAP", "HEAP_ALLOC"):
        unit = "bytes" if "HEAP" in kind else "count" if kind == "THREADS" else "nanoseconds"
        for version, amount in (("1.0", 100), ("1.0", 300), ("1.1", 500)):
            stacks = {"main;work": amount, 'main;"naïve"': 7}
            profile = make_profile(stacks, unit, age=amount if kind == "HEAP" else None)
            collector.add(profile, kind, "shop", f"shop-{amount}", namespace="a", version=version, zone="zone-b")


def record_collector(release, folder):
    with Collector(folder, *KEEP_FOR_EVER, "--interval", 2, "--window", 0.3) as collector:
        requests = run_sidecars(collector)
        add_every_type(collector)
        answers = ask_store(collector)
        for version in ("1.0", "1.1"):
            merged = collector.get("/api/profile", namespace="a", service="shop", type="heap", version=version)
            (release / f"heap-{version}.pb.gz").write_bytes(merged.body)
        backup = subprocess.check_output([BIN / "podprof-collector", "--data", collector.data, "--backup", "-"])
    (release / "backup.db.gz").write_bytes(gzip.compress(backup, mtime=0))
    (release / "podprof.db.gz").write_bytes(gzip.compress((collector.data / "podprof.db").read_bytes(), mtime=0))
    return {"requests": requests, "store": answers}


def main(release):
    with tempfile.TemporaryDirectory() as folder:
        answers = record_collector(release, Path(folder))
    answers["policies"] = {file.name: ask_policy(release, file) for file in sorted(release.glob("policies/*"))}
    answers["values"] = {file.name: ask_values(release, file) for file in sorted(release.glob("values/*"))}
    for name, answer in answers.items():
        (release / f"{name}.json").write_text(json.dumps(answer, indent=1, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    main(RELEASES / sys.argv[1])
