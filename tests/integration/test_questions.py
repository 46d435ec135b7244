"""Real programs with planted faults: the recipes of docs/reading-profiles.md put the guilty function first."""

import contextlib
import functools
import http.client
import os
import socket
import socketserver
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from pytest import approx

from support.collector import Collector, make_profile
from support.native import folder as programs_folder
from support.native import program
from support.postgres import query, running_postgres
from support.pprof import Profile
from support.profiling import compile_c, profile, read_profiles, run_command
from support.python import interpreter
from support.tools import BIN, PROGRAMS, wait_for

QUESTIONS = PROGRAMS / "questions"
PYTHON = {**os.environ, "PYTHONPATH": str(QUESTIONS), "PYTHONDONTWRITEBYTECODE": "1"}
MIB, SECOND = 1 << 20, 1e9


@pytest.fixture(scope="module")
def collector(tmp_path_factory):
    with Collector(tmp_path_factory.mktemp("collector"), "--interval", 1.5, "--window", 1) as running:
        yield running


@contextlib.contextmanager
def running(command, **options):
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def profiled(collector, service, kind, *command, **options):
    backend = ["--backend", "collector", "--endpoint", collector.url, "--service", service, "--service-version", "1.0"]
    return running([BIN / "podprof", "run", "--types", kind, *backend, "--", *command], **options)


def gunicorn():
    options = ["--bind", "unix:socket", "--timeout", 0, "--graceful-timeout", 0, "--log-level", "error"]
    return [interpreter("debian"), "-m", "gunicorn", *options, "orders"]


def fetch(path, target="/"):
    with contextlib.closing(http.client.HTTPConnection("service")) as connection:
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.settimeout(120)
        connection.sock.connect(str(path))
        connection.request("GET", target)
        reply = connection.getresponse()
        assert reply.status == 200
        return reply.read()


def await_server(path, target="/"):
    def answers():
        with contextlib.suppress(FileNotFoundError, ConnectionRefusedError):
            return fetch(path, target)

    wait_for(answers, "the server")


def next_profiles(collector, service, kind, meanwhile=lambda: time.sleep(0.1)):
    """Waits for two profiles that begin after now, and returns the page's view of just those."""
    since = time.time()

    def have_come():
        meanwhile()
        return (
            collector.get("/api/tree", service=service, type=kind, **{"from": int(since * 1000) + 1000}).json[
                "profiles"
            ]
            >= 2
        )

    wait_for(have_come, f"profiles of {service}", timeout=120, interval=0)
    start = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(since + 1))
    return {"service": service, "type": kind, "range": "custom", "from": start}


def first_row(page):
    return next(iter(page.rows()))


def test_a_slow_downstream_call_of_an_asyncio_service(collector, page, tmp_path):
    command, options = [interpreter("debian"), QUESTIONS / "checkout.py"], {"cwd": tmp_path, "env": PYTHON}
    with (
        running([*command, "others", "others"], **options),
        profiled(collector, "checkout", "wall", *command, "socket", **options),
        ThreadPoolExecutor(4) as clients,
    ):
        await_server(tmp_path / "others", "/?seconds=0")
        await_server(tmp_path / "socket")
        view = next_profiles(collector, "checkout", "wall", lambda: list(clients.map(fetch, [tmp_path / "socket"] * 4)))
    page.open(collector.url, **view)
    page.type("showStacks", "[async task]")
    page.click("#ownCode")
    rows = page.rows()
    assert first_row(page) == "ask_inventory", rows
    assert rows["checkout"][1] >= rows["ask_inventory"][1] * 0.9


def test_an_n_plus_one_query_of_django_against_postgresql(collector, page):
    with running_postgres() as folder:
        query(folder, "CREATE TABLE shop_customer AS SELECT id, md5(id::text) name FROM generate_series(1, 5000) id")
        query(folder, "CREATE TABLE shop_order AS SELECT id, id customer_id FROM generate_series(1, 5000) id")
        with profiled(collector, "orders", "wall", *gunicorn(), cwd=folder, env=PYTHON):
            await_server(folder / "socket")
            view = next_profiles(collector, "orders", "wall", functools.partial(fetch, folder / "socket"))
    page.open(collector.url, **view)
    assert page.rows().get("[blocked, no stack]", (0, 0))[1] < 0.05 * SECOND
    page.click("#ownCode")
    assert first_row(page) == "name_of_customer", page.rows()
    assert page.rows()["name_of_customer"][0] > 0.5 * SECOND


class Others(socketserver.BaseRequestHandler):
    """It never answers for a bad card."""

    def handle(self):
        if self.request.recv(16) == b"bad":
            self.server.has_bad_card.set()
            self.request.recv(1)
        else:
            self.request.sendall(b"1")


def test_a_gunicorn_worker_that_hangs_in_a_call_that_it_makes_all_the_time(collector, page, tmp_path):
    with socketserver.ThreadingUnixStreamServer(str(tmp_path / "others"), Others) as others:
        others.has_bad_card = threading.Event()
        threading.Thread(target=others.serve_forever, daemon=True).start()
        with (
            profiled(collector, "payments", "wall", *gunicorn(), cwd=tmp_path, env=PYTHON),
            socket.socket(socket.AF_UNIX) as victim,
        ):
            await_server(tmp_path / "socket", "/pay?card=good")
            for _ in range(300):
                fetch(tmp_path / "socket", "/pay?card=good")
                time.sleep(0.01)
            victim.connect(str(tmp_path / "socket"))
            victim.sendall(b"GET /pay?card=bad HTTP/1.0\r\n\r\n")
            assert others.has_bad_card.wait(60)
            view = next_profiles(collector, "payments", "wall")
        others.shutdown()
    page.open(collector.url, **view, hideFrames="^ask$")
    page.click("#ownCode")
    assert first_row(page) == "charge_card", page.rows()
    assert page.rows()["charge_card"][0] == approx(SECOND, rel=0.1)


def test_a_leak_through_a_linked_in_jemalloc(collector, page):
    server = compile_c("questions/sessions.c", programs_folder() / "sessions", "-l:libjemalloc_pic.a", "-lm")
    with profiled(collector, "sessions", "heap", server, stdout=subprocess.PIPE) as run:
        assert run.stdout.readline() == b"served\n"
        view = next_profiles(collector, "sessions", "heap")
    page.open(collector.url, **view)
    page.click("#ownCode")
    assert first_row(page) == "remember_session", page.rows()
    assert page.rows()["remember_session"][0] > 150 * MIB


def test_postgresql_has_true_profiles_and_its_own_signal(tmp_path):
    work = "SELECT count(*) FROM (SELECT md5(i::text) FROM generate_series(1, 1000000) i ORDER BY 1) x"
    # Workers wake their leader with SIGURG.
    in_parallel = "SET force_parallel_mode = on; SELECT sum(i) FROM generate_series(1, 1000) i"
    with running_postgres(functools.partial(run_command, tmp_path, types="cpu")) as folder:
        assert query(folder, work) == "1000000\n"
        assert query(folder, in_parallel) == "500500\n"
    cpu = Profile(read_profiles(tmp_path)["cpu"])
    assert cpu.share("PostgresMain") > 80 and cpu.share("[signal blocked]") < 1, cpu


def test_the_page_filters_and_groups_by_process_and_thread(collector, page):
    run = profile(program("named.c", name="shop3"), "names", types="cpu")
    collector.add(run.files["cpu"], service="named")
    scale = SECOND / run["cpu"].duration

    def amount(**labels):
        return approx(
            scale * sum(each.values[-1] for each in run["cpu"].samples if labels.items() <= each.labels.items())
        )

    page.open(collector.url, service="named")
    page.choose("groupBy", "thread_name")
    assert page.rows()["[thread_name: pool-N-ioN]"] == (0, amount(thread_name="pool-N-ioN"))
    page.choose("groupBy", "process_name")
    page.choose("thread", "flusher")
    assert page.rows()["[process_name: shop3]"] == (0, amount(thread_name="flusher"))
    assert "pooled" not in page.rows()
    page.choose("thread", "")
    page.choose("process", "job-N")
    assert page.rows()["[process_name: job-N]"] == (0, amount(process_name="job-N"))
    assert "[process_name: shop3]" not in page.rows()


def test_the_page_leads_from_any_type_to_the_last_heap_before_an_oom_kill(collector, page):
    def heap(stacks, **labels):
        collector.add(make_profile(stacks, unit="bytes", seconds=0), "HEAP", "greedy", **labels)

    collector.add(make_profile({"main": 1}), service="greedy", pod="calm")
    heap({"main;serve": MIB, "[beyond the heap];[cached files]": 9 * MIB}, pod="calm")
    page.open(collector.url, service="greedy", type="heap")
    assert list(page.rows()) == ["serve", "main", "[cached files]", "[beyond the heap]"]
    assert not page.find("#oom-kills").is_displayed()

    heap({"main;stopped": 5 * MIB}, pod="<b>greedy", ended="killed")
    heap({"main;hoard": 90 * MIB}, pod="<b>greedy", ended="oom-kill")
    page.open(collector.url, service="greedy", type="cpu")
    assert "1 time, last in <b>greedy at" in page.text("#oom-kills")
    page.click("#last-heap")
    assert page.rows() == {"hoard": (90 * MIB, 90 * MIB), "main": (0, 90 * MIB)}
    page.choose("ended", "killed")
    assert first_row(page) == "stopped"


def test_a_gate_is_not_failed_by_memory_beyond_the_heap(tmp_path):
    for name, cached in [("before", MIB), ("after", 90 * MIB)]:
        stacks = {"main;serve": MIB, "[beyond the heap];[cached files]": cached}
        (tmp_path / name).write_bytes(make_profile(stacks, unit="bytes", seconds=0))
    subprocess.run([BIN / "podprof", "diff", "--threshold", "10", "./before", "./after"], cwd=tmp_path, check=True)
