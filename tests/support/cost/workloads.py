"""The rows of the cost table."""

import functools
import signal
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from typing import Optional

from support.cost import clients, peers
from support.go import build_go
from support.java import jdk_home
from support.postgres import POSTGRES, user_for_postgres
from support.profiling import compile_c
from support.python import interpreter
from support.tools import BUILD, PROGRAMS, tool

SOURCES, BUILT = PROGRAMS / "cost", BUILD / "tests" / "programs" / "cost"


@dataclass(frozen=True)
class Workload:
    command: Callable  # of a folder that lasts from round to round, and a port
    client: type
    peers: dict
    warm_up: float = 0.2  # seconds of work before a round is measured
    seconds: float = 0.4  # of work that is measured in a round
    rounds: int = 20
    cores: int = 1
    user: Optional[int] = None
    ending_signal: int = signal.SIGKILL


@functools.cache
def _steady_c():
    BUILT.mkdir(parents=True, exist_ok=True)
    return compile_c("cost/steady.c", BUILT / "steady")


@functools.cache
def _classes(name):
    subprocess.run([jdk_home("debian-17") / "bin" / "javac", "-d", BUILT / name, SOURCES / f"{name}.java"], check=True)
    return BUILT / name


def _java(name):
    """Compiling in the foreground, and a heap that never grows, make one run more like the next."""
    options = ["-Xbatch", "-Xms256m", "-Xmx256m", "-XX:+UseG1GC", "-XX:+AlwaysPreTouch"]
    return lambda folder, port: [jdk_home("debian-17") / "bin" / "java", *options, "-cp", _classes(name), name]


def _redis(folder, port):
    return [tool("redis-server"), "--port", port, "--bind", "127.0.0.1", "--save", "", "--logfile", folder / "log"]


def _nginx(folder, port):
    (folder / "index.html").write_text("<html>" + "<li>sku</li>" * 100 + "</html>")
    temporary = "".join(f"{use}_temp_path .;" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        f"daemon off; pid pid; events {{}} http {{ {temporary} access_log /dev/null; keepalive_requests 1000000000;"
        f"server {{ listen 127.0.0.1:{port}; root .; }} }}"
    )
    return [tool("nginx"), "-p", folder, "-e", "stderr", "-c", "nginx.conf"]


def _postgres(folder, port):
    data, quietly = folder / "data", {"user": user_for_postgres(), "cwd": folder, "check": True, "capture_output": True}
    if not data.exists():
        subprocess.run([POSTGRES / "initdb", "--no-sync", "-A", "trust", "-U", "shop", data], **quietly)
        rows = b"SELECT id, md5(id::text) AS name FROM generate_series(1, 10000) id"
        script = b"CREATE TABLE accounts AS %s; ALTER TABLE accounts ADD PRIMARY KEY (id); ANALYZE\n" % rows
        subprocess.run([POSTGRES / "postgres", "--single", "-D", data, "postgres"], input=script, **quietly)
    return [POSTGRES / "postgres", "-D", data, "-F", "-h", "127.0.0.1", "-p", port, "-k", "", "--autovacuum=off"]


def gunicorn(folder, port, workers=1):
    options = ["--bind", f"127.0.0.1:{port}", "--workers", workers, "--timeout", 0, "--pythonpath", SOURCES]
    return [interpreter("debian"), "-m", "gunicorn", *options, "shop"]


def _script(name, run):
    return lambda folder, port: [run(), SOURCES / name, port]


_python, _node = functools.partial(interpreter, "debian"), functools.partial(tool, "node")
_JIT = {"warm_up": 1.0, "seconds": 0.6, "rounds": 16}

WORKLOADS = {
    "steady.c": Workload(lambda folder, port: [_steady_c()], clients.OverPipes, peers.NATIVE),
    "steady.py": Workload(_script("steady.py", _python), clients.OverPipes, peers.PYTHON, warm_up=0.6),
    "steady.js": Workload(_script("steady.js", _node), clients.OverPipes, peers.NODE, **_JIT),
    "Steady.java": Workload(_java("Steady"), clients.OverPipes, peers.JAVA, **_JIT),
    "redis": Workload(_redis, clients.Redis, peers.ON_JEMALLOC),
    "nginx": Workload(_nginx, clients.OverConnections, peers.NATIVE),
    "PostgreSQL": Workload(
        _postgres, clients.Postgres, peers.NATIVE, warm_up=0.8, user=user_for_postgres(), ending_signal=signal.SIGQUIT
    ),
    "Django": Workload(gunicorn, clients.NewConnections, peers.PYTHON, warm_up=0.6),
    "aiohttp": Workload(_script("tasks.py", _python), clients.OverConnections, peers.PYTHON, warm_up=0.6),
    "Node.js-HTTP": Workload(_script("server.js", _node), clients.OverConnections, peers.NODE, **_JIT),
    "JVM-with-locks": Workload(_java("Ledger"), clients.OverPipes, peers.JAVA, cores=2, **_JIT),
    "Go-HTTP": Workload(lambda folder, port: [build_go("../cost/server.go"), port], clients.OverConnections, peers.GO),
}
