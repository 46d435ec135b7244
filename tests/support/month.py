"""A month of a busy fleet, made from real profiles of a Java, a Python and a Go program.

Three services upload every profile of the month, under their share of the size cap. Their rows are then copied to make
the other services, since uploading for all of them would take days.
"""

import base64
import contextlib
import gzip
import itertools
import json
import signal
import sqlite3
import subprocess
import time
import zlib
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

from support.catalog import catalog_program
from support.collector import PROFILES, Collector, deployment, encode, time_field
from support.java import jdk_home
from support.pprof import Profile
from support.profiling import ALL_TYPES
from support.python import interpreter
from support.tools import BIN, PROGRAMS, threads_cpu_seconds, wait_for

SOURCES = PROGRAMS / "collector"
LANGUAGES = ["java", "python", "go"]
API_TYPES = {kind: kind.upper() for kind in ALL_TYPES} | {"alloc": "HEAP_ALLOC"}
DAY = 86400
DAYS_OF_A_RELEASE = 3


class Template:
    """A real profile that can be given another time cheaply: of two such fields, the last one counts."""

    def __init__(self, file):
        self.total, self.size = Profile(file).total(), len(file)
        self._packer = zlib.compressobj(wbits=31)
        self._start = self._packer.compress(gzip.decompress(file)) + self._packer.flush(zlib.Z_SYNC_FLUSH)

    def taken_at(self, seconds):
        packer = self._packer.copy()
        return self._start + packer.compress(time_field(seconds)) + packer.flush()


def _command(language, folder):
    java_sources = sorted((PROGRAMS / "cost").glob("*.java")) + [PROGRAMS / "java" / "Server.java"]
    return {
        "java": lambda: [
            jdk_home("debian-17") / "bin" / "java",
            SOURCES / "Compiler.java",
            "-d",
            folder,
            *java_sources,
        ],
        "python": lambda: [interpreter("debian"), SOURCES / "manuals.py"],
        "go": lambda: [catalog_program(), folder, "serve", "1"],
    }[language]()


def capture(folder, language, count):
    """{type: [Template]}, from windows of the default ten seconds."""
    with Collector(folder, "--interval", 10) as collector:
        run = [BIN / "podprof", "run", "--backend", "collector", "--endpoint", collector.url, "--service", language]
        with subprocess.Popen([*run, "--service-version", "1", "--", *_command(language, folder)]) as program:

            def has_enough():
                assert program.poll() is None, f"the {language} program ended"
                return len(collector.profiles(type="cpu")) > count

            try:
                wait_for(has_enough, f"profiles of {language}", timeout=60 * count + 120, interval=5)
            finally:
                program.send_signal(signal.SIGTERM)
        files = {kind: collector.profiles(type=kind)[1:] for kind in ALL_TYPES}  # the first is of the start-up
    return {kind: [Template(base64.b64decode(one["profileBytes"])) for one in of] for kind, of in files.items() if of}


def upload(collector, templates, start, minutes):
    """One profile of each type a minute, for each language. Returns {(service, type): [(time, total)]}."""
    sent = defaultdict(list)

    def send_service(connection, language, stretch):
        for minute, kind in itertools.product(stretch, templates[language]):
            taken, template = start + 60 * minute, templates[language][kind][minute % len(templates[language][kind])]
            labels = {"namespace": "team0", "version": f"1.{60 * minute // (DAYS_OF_A_RELEASE * DAY)}"}
            body = {"deployment": deployment(language, **labels), "profileType": API_TYPES[kind]}
            body |= {"profileBytes": encode(template.taken_at(taken)), "labels": {"pod": f"pod{minute % 5}"}}
            connection.request("POST", PROFILES + ":createOffline", json.dumps(body))
            reply = connection.getresponse()
            answer = reply.read()
            assert reply.status == 200, answer
            sent[language, kind].append((taken, template.total))

    with ThreadPoolExecutor() as threads, contextlib.ExitStack() as stack:
        connections = [stack.enter_context(contextlib.closing(collector.connect())) for _ in templates]
        for first in range(0, minutes, 10):  # the services keep pace with each other, as the cap expects
            stretch = range(first, min(first + 10, minutes))
            list(threads.map(send_service, connections, templates, itertools.repeat(stretch)))
    return sent


def multiply(store, teams):
    """Copies the namespace team0 to team1 and so on. Each copy stores its own names, but reads those of team0."""
    shifted = {"id", "deployment", "profile", "sum", "day", "vocabulary"}
    renamed = {"key": "key || :team", "name": "name || :team", "owner": ":team", "namespace": ":team"}
    renamed["labels"] = "replace(labels, 'team0', :team)"
    tables = "deployments profiles bodies stacks unsummed sums sum_stacks points vocabularies terms".split()
    with contextlib.closing(sqlite3.connect(store)) as db:
        db.execute("ATTACH ':memory:' AS original")
        for table in tables:
            db.execute(f"CREATE TABLE original.{table} AS SELECT * FROM main.{table}")
        for number, table in itertools.product(range(1, teams), tables):
            values = [
                f"{name} + :shift" if name in shifted else renamed.get(name, name)
                for _, name, *_ in db.execute(f"PRAGMA original.table_info({table})")
            ]
            with db:
                copy = f"INSERT INTO main.{table} SELECT {', '.join(values)} FROM original.{table}"
                db.execute(copy, {"team": f"team{number}", "shift": number * 10**7})
        with db:
            db.execute("UPDATE holdings SET sums_size = (SELECT sum(size) FROM sums WHERE owner = holdings.owner)")


def latest_template(collector, service, kind):
    newest = collector.profiles(namespace="team0", service=service, type=kind)[-1]
    return [Template(base64.b64decode(newest["profileBytes"]))]


def await_rest(*collectors):
    """Until they have summed and folded what became due while they were stopped."""

    def are_idle():
        before = sum(threads_cpu_seconds(each.process.pid) for each in collectors)
        time.sleep(3)
        return sum(threads_cpu_seconds(each.process.pid) for each in collectors) - before < 0.1

    wait_for(are_idle, "the collectors to rest", timeout=600)
