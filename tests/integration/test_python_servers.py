"""Pre-fork servers under load, with no setting for podprof's sake."""

import contextlib
import http.client
import os
import signal
import socket
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support.pprof import Profile
from support.profiling import read_profiles, run_command
from support.python import FOLDER, cases, under
from support.tools import tool, wait_for

GUNICORN = "gunicorn --workers 2 --bind unix:socket --pid pid service:application"
UWSGI = "uwsgi-core --plugin python3 --http-socket ./socket --pidfile pid --die-on-term --need-app --module service"
# A SIGTERM during the fork-bomb delay misses the worker that is forked next, and uWSGI then never ends.
PREFORK = f"{UWSGI} --master --processes 2 --thunder-lock --forkbomb-delay 0"
# Each with whether it recycles its own workers. gunicorn's threads and gevent drop requests when they do, with or
# without podprof, so theirs are ended between waves of load.
SERVERS = {
    "gunicorn-sync": (f"{GUNICORN} --max-requests 8", True),
    "gunicorn-preload": (f"{GUNICORN} --max-requests 8 --preload", True),
    "gunicorn-threads": (f"{GUNICORN} --threads 3", False),
    "gunicorn-gevent": (f"{GUNICORN} --worker-class gevent", False),
    "uwsgi": (f"{PREFORK} --max-requests 8 --min-worker-lifetime 0", True),
    "uwsgi-lazy-apps": (f"{PREFORK} --max-requests 8 --min-worker-lifetime 0 --lazy-apps", True),
    "uwsgi-threads": (f"{PREFORK} --threads 3", False),
}


def fetch(folder):
    """The pid of the worker that answered."""
    with contextlib.closing(http.client.HTTPConnection("service")) as connection:
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.connect(str(folder / "socket"))
        connection.sock.settimeout(120)
        connection.request("GET", "/", headers={"Connection": "close"})
        reply = connection.getresponse()
        assert reply.status == 200
        return int(reply.read())


def is_up(folder):
    with contextlib.suppress(FileNotFoundError, ConnectionRefusedError):
        return fetch(folder)


@contextlib.contextmanager
def serving(line, folder):
    name, *arguments = line.split()
    variables = {**os.environ, "PYTHONPATH": str(FOLDER), "PYTHONDONTWRITEBYTECODE": "1", "PATH": "/usr/bin"}
    with subprocess.Popen(run_command(folder, tool(name), *arguments), cwd=folder, env=variables) as run:
        try:
            wait_for(lambda: is_up(folder), "the server")
            yield
        finally:
            run.terminate()


def wave(folder, requests=18):
    with ThreadPoolExecutor(6) as clients:
        return Counter(clients.map(fetch, [folder] * requests))


def recycle(workers):
    for pid in workers:
        os.kill(pid, signal.SIGTERM)
    wait_for(lambda: not any(Path(f"/proc/{pid}").exists() for pid in workers), "the workers to end")


def assert_handlers_show(folder, served):
    profiles = {kind: Profile(data) for kind, data in read_profiles(folder).items()}
    for pid, requests in served.items():
        handler = f"application > worker_{pid} > "
        # A request takes 15 ms of CPU, and a thread's samples are 10 ms apart.
        assert requests < 3 or under(profiles["cpu"], handler + "price_cart") > requests * 7e6, profiles["cpu"]
        assert requests < 3 or under(profiles["alloc"], handler + "price_cart") >= (requests - 1) * 4e6
    assert profiles["wall"].total("application", "ask_database") > 0.01e9 * served.total(), profiles["wall"]


@cases("server", SERVERS.keys() - {"gunicorn-preload", "uwsgi-threads"}, SERVERS)
def test_every_workers_handlers_show_also_after_recycling(server, tmp_path):
    line, recycles = SERVERS[server]
    with serving(line, tmp_path):
        served = wave(tmp_path)
        if not recycles:
            recycle(served)
        served += wave(tmp_path)
    assert len(served) >= (4 if recycles else 2)
    assert_handlers_show(tmp_path, served)


def test_uwsgi_that_neither_forks_nor_has_threads(tmp_path):
    with serving(UWSGI, tmp_path):
        served = wave(tmp_path)
    assert_handlers_show(tmp_path, served)
