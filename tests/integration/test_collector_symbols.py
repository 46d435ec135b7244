"""The collector names a stripped program's frames from debug files: uploaded ones, and a debuginfod server's."""

import contextlib
import filecmp
import http.server
import json
import os
import random
import re
import shutil
import signal
import socket
import struct
import subprocess
import threading
from pathlib import Path

import pytest

from support.browser import running_browser
from support.collector import Client, Collector, make_odd_profile
from support.debug_files import GUILTY, PENDING, SOURCE, Server, hottest, merged, notes, piece_path, upload
from support.network import no_route_out
from support.pprof import Profile
from support.symbols import output_of
from support.tools import BIN, PROGRAMS, ROOT, memory_mib, tool, wait_for

MIB = 1 << 20
QUERY = {"namespace": "shop", "service": "prices", "type": "cpu"}
NAMELESS = re.compile(r"prices\+0x[0-9a-f]+")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    return Server(tmp_path_factory.mktemp("server"))


@pytest.fixture(scope="module")
def sent(server):
    return server.cpu_profile()


@contextlib.contextmanager
def collector_with(sent, folder, *options, **more):
    with Collector(folder, *options, **{"env": {}, **more}) as collector:
        collector.add(sent, service="prices", namespace="shop", version="1")
        yield collector


@pytest.fixture
def collector(sent, tmp_path):
    with collector_with(sent, tmp_path) as running:
        yield running


def shelved(collector):
    return sorted(path.name for path in collector.data.glob("symbols/**/*") if path.is_file())


def variant(server, path, number=None, size=0):
    """The debug file, with the build id of another build, or padded."""
    content = server.debug.read_bytes()
    if number is not None:
        content = content.replace(bytes.fromhex(server.build_id), number.to_bytes(20, "big"))
    path.write_bytes(content)
    os.truncate(path, max(size, len(content)))
    return path


def line_marked(mark):
    return next(number for number, line in enumerate(SOURCE.read_text().splitlines(), 1) if f"LINE {mark}" in line)


def test_symbols_uploaded_later_put_the_guilty_function_first_on_the_page(server, tmp_path):
    with Collector(tmp_path, "--interval", 0.5, "--window", 0.5) as collector:
        command = [BIN / "podprof", "run", "--types", "cpu", "--backend", "collector", "--endpoint", collector.url]
        command += ["--service", "prices", "--service-version", "1", "--", server.stripped]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as run:
            try:
                with socket.create_connection(("127.0.0.1", int(run.stdout.readline()))) as client:

                    def has_worked_enough():
                        for _ in range(20):
                            client.sendall(b"x")
                            assert client.recv(16)
                        reply = collector.get("/api/profile", service="prices", type="cpu")
                        return reply.status == 200 and Profile(reply.body).total() > 0.5e9

                    wait_for(has_worked_enough, "half a second of samples", interval=0)
            finally:
                run.terminate()

        with running_browser(tmp_path) as page:
            page.open(collector.url, service="prices", type="cpu")
            assert NAMELESS.fullmatch(next(iter(page.rows())))
            assert any(
                server.build_id in note and "podprof symbols upload" in note for note in page.texts("#summary li")
            )

            assert upload(collector, server.debug).returncode == 0
            merged(collector, namespace="")
            page.open(collector.url, service="prices", type="cpu")
            assert next(iter(page.rows())) == GUILTY
            assert page.faults() == []


@pytest.mark.parametrize("kind", ["debug", "unstripped"])
def test_every_query_has_the_names_lines_and_inlined_frames_that_a_sidecar_would_give(server, sent, collector, kind):
    before = merged(collector)
    assert NAMELESS.fullmatch(hottest(before))
    result = upload(collector, "-n", "shop", getattr(server, kind))
    assert (result.returncode, result.stderr) == (0, "") and f"build id {server.build_id}, with lines" in result.stdout

    after = merged(collector)
    stack = max(after.samples, key=lambda sample: sample.values[-1]).frames
    assert [frame.name for frame in stack[:4]] == [
        GUILTY,
        "shop::(anonymous namespace)::price_of",
        "shop::quote[abi:cxx11]",
        "main",
    ]
    assert [frame[1:] for frame in stack[1:3]] == [(str(SOURCE), line_marked(mark)) for mark in ("scan", "price")]
    guilty = before.total(hottest(before))
    assert (after.total(), after.total(GUILTY), notes(after)) == (before.total(), guilty, [])

    assert [GUILTY, str(SOURCE)] in collector.get("/api/tree", **QUERY).json["functions"]
    assert [point["total"] for point in collector.get("/api/history", function=GUILTY, **QUERY).json["points"]] == [
        guilty
    ]
    assert collector.metric("debug_file_reads_total") == 1


def test_diff_compares_two_stripped_builds_by_name(server, collector, tmp_path):
    other = Server(tmp_path, "-O1")
    collector.add(other.cpu_profile(), service="prices", namespace="shop", version="2")
    command = [BIN / "podprof", "diff", "--endpoint", collector.url, "--service", "prices", "1", "2"]
    assert upload(collector, "-n", "shop", server.debug).returncode == 0
    half = subprocess.run(command, capture_output=True, text=True)
    assert f"2: {other.stripped} (build id {other.build_id}) has no debug file" in half.stderr
    assert "  [prices]" in half.stdout and "scan_every_code" in half.stdout

    assert upload(collector, "-n", "shop", other.debug).returncode == 0
    whole = subprocess.run(command, capture_output=True, text=True)
    assert "debug file" not in whole.stderr and "[prices]" not in whole.stdout


def test_one_namespaces_upload_never_names_anothers_frames(server, sent, collector):
    for namespace in ("shop-2", "../symbols/shop", ""):
        collector.add(sent, service="prices", namespace=namespace)
    assert upload(collector, "-n", "shop", server.debug).returncode == 0
    assert hottest(merged(collector)) == GUILTY
    for namespace in ("shop-2", "../symbols/shop", ""):
        assert NAMELESS.fullmatch(hottest(merged(collector, namespace)))


def test_a_file_with_only_functions_names_them_and_never_replaces_one_with_lines(server, collector, tmp_path):
    output_of("strip", "--strip-debug", "-o", tmp_path / "functions", server.unstripped)
    assert "no lines" in upload(collector, "-n", "shop", tmp_path / "functions").stdout
    found = merged(collector)
    assert hottest(found) == GUILTY and found.total("shop::(anonymous namespace)::price_of") == 0
    assert upload(collector, "-n", "shop", server.debug, tmp_path / "functions").returncode == 0
    assert merged(collector).total("shop::(anonymous namespace)::price_of") == found.total(GUILTY)


def test_a_useless_file_is_refused_with_its_cause_and_the_others_are_taken(server, collector, tmp_path):
    output_of("objcopy", "--remove-section=.note.gnu.build-id", server.unstripped, tmp_path / "no-id")
    (tmp_path / "cut").write_bytes(server.debug.read_bytes()[:20000])
    causes = {
        server.stripped: "it is stripped",
        tmp_path / "no-id": "it has no build id",
        tmp_path / "cut": "it is cut short or damaged",
        ROOT / "build/obj/cli/symbols.o": "it is not a program",
        SOURCE: "not an ELF file",
    }
    result = upload(collector, "-n", "shop", *causes, tmp_path, tmp_path / "absent", server.debug)
    assert result.returncode == 2
    for path, cause in {**causes, tmp_path: "not a regular file", tmp_path / "absent": "open it: No such"}.items():
        assert f"{path}: {cause}" in result.stderr
    for path, cause in causes.items():
        reply = collector.request("PUT", piece_path(path.stat().st_size), path.read_bytes())
        assert reply.error == (400, "INVALID_ARGUMENT") and cause in reply.message
    assert shelved(collector) == [f"shop_{server.build_id}.dwarf"]


def test_a_bad_request_stores_nothing(collector):
    refused = [
        (piece_path(4, namespace="../shop"), 400, "not the name of a namespace"),
        (piece_path(4, namespace="@debuginfod"), 400, "not the name of a namespace"),
        (piece_path(4, upload="../a"), 400, "hex digits"),
        (piece_path(3), 400, "within its size"),
        (piece_path(5 << 30), 400, "size must be"),
        (piece_path(3 << 30), 429, "raise collector.maxSymbolsMb"),
        (piece_path(8, offset=4), 404, "lacks the earlier pieces"),
    ]
    for path, status, cause in refused:
        reply = collector.request("PUT", path, b"abcd")
        assert reply.status == status and cause in reply.message, path
    assert collector.request("PUT", piece_path(8), b"abcd", {"Origin": "http://page.test"}).status == 403
    assert shelved(collector) == []


def test_long_labels_comments_and_units_cannot_swell_a_reply(collector):
    longest = ["k" * 256, "v" * 256]
    labels = [*(("k" * 16000, str(number)) for number in range(2000)), ("key", "v" * 257), longest]
    comments = [f"{number:016384}" for number in range(20)]
    collector.add(make_odd_profile(labels, comments, ["ab"], unit="u" * 16000), service="odd")
    query = {"namespace": "", "service": "odd", "type": "cpu"}
    reply = collector.get("/api/tree", **query)
    assert reply.status == 200, reply.message
    assert (reply.json["labels"], reply.json["unit"]) == ([longest], "u" * 64)
    *kept, note = reply.json["comments"]
    assert kept == comments[:16] and "/lib/ab (build id ab) has no debug file" in note
    assert collector.get("/api/history", function="main", **query).json["points"][0]["unit"] == "u" * 64


def test_a_history_says_why_a_build_has_no_names(server, collector, tmp_path):
    collector.add(
        make_odd_profile(comments=["its own"], build_ids=["ab"]), service="prices", namespace="shop", version="0"
    )
    assert upload(collector, "-n", "shop", server.debug).returncode == 0
    merged(collector)
    [note] = collector.get("/api/history", function=GUILTY, **QUERY).json["comments"]
    assert note.startswith("podprof names: /lib/ab (build id ab) has no debug file")
    with running_browser(tmp_path) as page:
        page.open(collector.url, version="1", history=GUILTY, **QUERY)
        assert page.texts("#history .caution") == [note] and page.faults() == []


def test_a_large_file_is_never_in_memory(server, collector, tmp_path):
    before = memory_mib(collector.process.pid, "VmHWM")
    assert upload(collector, "-n", "shop", variant(server, tmp_path / "large", size=64 * MIB)).returncode == 0
    assert hottest(merged(collector)) == GUILTY
    assert memory_mib(collector.process.pid, "VmHWM") < before + 16
    assert collector.metric("debug_file_bytes") == 64 * MIB


def test_a_kill_keeps_what_was_acknowledged_and_leaves_no_half_file(server, collector):
    assert upload(collector, "-n", "shop", server.debug).returncode == 0
    assert collector.request("PUT", piece_path(9000, upload="a1"), bytes(4000)).status == 200
    assert len(shelved(collector)) == 2
    collector.kill()
    collector.start()
    assert shelved(collector) == [f"shop_{server.build_id}.dwarf"] and hottest(merged(collector)) == GUILTY
    assert collector.request("PUT", piece_path(9000, 4000, "a1"), bytes(5000)).status == 404


def test_an_upload_outlasts_a_kill_of_the_collector(server, collector, tmp_path):
    large = variant(server, tmp_path / "large", size=64 * MIB)
    command = [BIN / "podprof", "symbols", "upload", "--endpoint", collector.url, "-n", "shop", large]

    def is_under_way():
        with contextlib.suppress(FileNotFoundError):  # the draft has just become the file
            return any(file.stat().st_size > MIB for file in collector.data.glob("symbols/*"))

    with subprocess.Popen(command) as step:
        wait_for(is_under_way, "two pieces", interval=0)
        collector.kill()
        collector.start()
    assert step.returncode == 0 and [path.name for path in collector.data.glob("symbols/*")] == [
        f"shop_{server.build_id}.dwarf"
    ]
    assert filecmp.cmp(large, next(collector.data.glob("symbols/*")), shallow=False)


def test_a_restore_leaves_the_debug_files_as_they_are(server, collector, tmp_path):
    command = [BIN / "podprof-collector", "--data", collector.data]
    output_of(*command, "--backup", tmp_path / "backup.db")
    assert upload(collector, "-n", "shop", server.debug).returncode == 0
    output_of(*command, "--restore", tmp_path / "backup.db")
    assert hottest(merged(collector)) == GUILTY


def test_past_the_cap_the_largest_namespace_loses_the_file_that_it_used_least_lately(server, sent, tmp_path):
    def add(namespace, number):
        assert upload(collector, "-n", namespace, variant(server, tmp_path / "file", number, MIB)).returncode == 0

    with collector_with(sent, tmp_path, "--max-symbols-mb", 4) as collector:
        for namespace, number in [("small", 1), ("shop", None), ("shop", 2), ("shop", 3)]:
            add(namespace, number)
        merged(collector)
        add("shop", 4)
        kept = [f"small_{1:040x}", f"shop_{server.build_id}", f"shop_{3:040x}", f"shop_{4:040x}"]
        assert shelved(collector) == sorted(f"{name}.dwarf" for name in kept)
        assert collector.metric('debug_files_total{event="evicted"}') == 1


def put_file(collector, namespace, path):
    return collector.request("PUT", piece_path(path.stat().st_size, namespace=namespace), path.read_bytes()).status


def whole_files(collector):
    return [name for name in shelved(collector) if not name.endswith(".part")]


def test_an_abandoned_upload_costs_another_namespace_nothing(server, tmp_path):
    with Collector(tmp_path, "--max-symbols-mb", 4) as collector:
        assert collector.request("PUT", piece_path(4 * MIB, namespace="cancelled"), b"x").status == 200
        for number in range(4):
            assert put_file(collector, "shop", variant(server, tmp_path / "file", number, MIB)) == 200
        assert whole_files(collector) == [f"shop_{number:040x}.dwarf" for number in range(4)]


def test_only_a_whole_and_accepted_file_of_a_new_build_evicts(server, tmp_path):
    output_of("strip", "--strip-debug", "-o", tmp_path / "functions", server.unstripped)
    other, own = variant(server, tmp_path / "other", 1, 2 * MIB), variant(server, tmp_path / "own", size=2 * MIB)
    both = sorted([f"shop_{1:040x}.dwarf", f"shop_{server.build_id}.dwarf"])
    with Collector(tmp_path, "--max-symbols-mb", 4) as collector:
        for path in (other, tmp_path / "functions", own, own, tmp_path / "functions"):
            assert put_file(collector, "shop", path) == 200
        assert shelved(collector) == both
        assert collector.request("PUT", piece_path(4 * MIB), b"x").status == 200
        assert collector.request("PUT", piece_path(MIB), bytes(MIB)).status == 400
        assert whole_files(collector) == both and collector.metric("debug_file_bytes") == 4 * MIB
        assert collector.metric('debug_files_total{event="evicted"}') == 0


def test_unfinished_uploads_share_a_cap_of_their_own_fairly(tmp_path):
    def begin(namespace, upload_id, mib):
        return collector.request("PUT", piece_path(4 * MIB, 0, upload_id, namespace), bytes(mib * MIB)).status

    def drafts():
        return [name.rsplit("_", 1)[0] for name in shelved(collector)]

    with Collector(tmp_path, "--max-symbols-mb", 4) as collector:
        assert [begin("large", "a", 3), begin("small", "b", 2)] == [200, 200] and drafts() == ["small_b"]
        assert begin("large", "c", 3) == 429 and drafts() == ["small_b"]
        assert collector.request("PUT", piece_path(4 * MIB, 3 * MIB), b"x").status == 404 and drafts() == ["small_b"]
        assert begin("small", "d", 3) == 200 and drafts() == ["small_d"]


def test_debug_files_give_their_room_back_to_profiles(server, sent, tmp_path):
    if os.geteuid() != 0:
        pytest.skip("a file system of the test's own takes root")
    mount = 'mount -t tmpfs -o size=300m tmpfs "$0" && exec "$@"'
    with Collector(tmp_path, wrapper=[tool("unshare"), "--mount", "sh", "-c", mount, tmp_path / "data"]) as collector:
        data = Path(f"/proc/{collector.process.pid}/root{collector.data}")

        def add_profile_with_free(mib):
            """A filler stands for the profiles that came before."""
            disk = os.statvfs(data)
            with (data / f"filler-{mib}").open("wb") as filler:
                os.posix_fallocate(filler.fileno(), 0, disk.f_bavail * disk.f_frsize - mib * MIB)
            collector.add(sent, service=f"at-{mib}")
            return sorted(path.name.split("_")[0] for path in data.glob("symbols/*"))

        for namespace, mib in [("small", 1), ("large", 32)]:
            assert upload(collector, "-n", namespace, variant(server, tmp_path / "file", 1, mib * MIB)).returncode == 0
        assert collector.request("PUT", piece_path(5 * MIB, namespace="draft"), bytes(4 * MIB)).status == 200
        assert add_profile_with_free(140) == ["draft", "large", "small"]
        assert add_profile_with_free(126) == ["large", "small"]
        assert add_profile_with_free(110) == ["small"]
        assert add_profile_with_free(20) == []


def test_a_nearly_full_disk_refuses_debug_files_and_still_takes_profiles(server, sent, tmp_path):
    if os.geteuid() != 0:
        pytest.skip("a file system of the test's own takes root")
    mount = 'mount -t tmpfs -o size=260m tmpfs "$0" && exec "$@"'
    with collector_with(
        sent, tmp_path, wrapper=[tool("unshare"), "--mount", "sh", "-c", mount, tmp_path / "data"], env=None
    ) as collector:
        result = upload(collector, "-n", "shop", variant(server, tmp_path / "large", 1, 8 * MIB), server.debug)
        assert result.returncode == 2 and "large: the collector's disk is too full" in result.stderr
        collector.add(sent, service="other")
        assert hottest(merged(collector)) == GUILTY


def sections_of(path):
    rows = re.findall(r"\] (\S+) +\w+ +\w{16} (\w+) (\w+)", output_of("readelf", "-SW", path))
    return {name: (int(offset, 16), int(size, 16)) for name, offset, size in rows}


def test_damaged_dwarf_costs_only_lines_and_says_so(server, collector, tmp_path):
    content = bytearray(server.debug.read_bytes())
    struct.pack_into("<H", content, sections_of(server.debug)[".debug_line"][0] + 4, 99)  # its version
    (tmp_path / "damaged").write_bytes(content)
    assert upload(collector, "-n", "shop", tmp_path / "damaged").returncode == 0
    found = merged(collector)
    assert hottest(found) == GUILTY and ["its DWARF is damaged" in note for note in notes(found)] == [True]
    assert upload(collector, "-n", "shop", server.debug).returncode == 0
    assert notes(merged(collector)) == []


def test_scrambled_files_never_change_a_total(server, sent, collector):
    sections, dice = sections_of(server.debug), random.Random(1)
    for name in [".symtab", ".strtab", ".debug_info", ".debug_abbrev", ".debug_line", ".debug_rnglists"] * 3:
        content, (offset, size) = bytearray(server.debug.read_bytes()), sections[name]
        for _ in range(size // 20):
            content[offset + dice.randrange(size)] = dice.randrange(256)
        assert collector.request("PUT", piece_path(len(content)), bytes(content)).status == 200
        assert merged(collector).total() == Profile(sent).total()


def test_the_sandbox_leaves_a_reader_nothing_but_its_own_descriptors(tmp_path):
    sources = ["tests/programs/symbols/sandboxed.c", "build/obj/collector/symbolizer/sandbox.o", "build/obj/common.a"]
    output_of("cc", "-D_GNU_SOURCE", "-I.", "-o", tmp_path / "sandboxed", *sources, "-lseccomp")
    outcomes = json.loads(output_of(tmp_path / "sandboxed", SOURCE))
    assert [deed for deed, is_possible in outcomes.items() if is_possible] == ["read its file", "fork"]
    assert len(outcomes) == 12


@contextlib.contextmanager
def collector_whose_reader_does(commands, server, sent, folder):
    """A copy of the collector, beside a stand-in for the symbolizer that runs a shell's commands in place of naming."""
    script = f'#!/bin/sh\n[ "$1" = name ] || exec {BIN}/podprof-symbolizer "$@"\n{commands}\n'
    (folder / "podprof-symbolizer").write_text(script)
    (folder / "podprof-symbolizer").chmod(0o755)
    collector = Collector(folder, env={"A_SECRET": "1"})
    collector.command[0] = shutil.copy(BIN / "podprof-collector", folder)
    with collector:
        collector.add(sent, service="prices", namespace="shop")
        assert upload(collector, "-n", "shop", server.debug).returncode == 0
        yield collector


def test_the_reader_is_given_nothing_of_the_collectors(server, sent, tmp_path):
    record = f'given=$(cat /proc/$$/environ; ls -l /proc/$$/fd); echo "$given" >{tmp_path}/given'
    with collector_whose_reader_does(record, server, sent, tmp_path) as collector:
        merged(collector)
    given = (tmp_path / "given").read_text()
    assert f"{server.build_id}.dwarf" in given and not re.search("A_SECRET|podprof.db|socket:|collector.log", given)


@pytest.mark.parametrize(
    ("commands", "cause"),
    [("kill -SEGV $$", "ended with SIGSEGV"), ("echo nonsense", "not a usable pprof"), ("yes", "more than the limit")],
)
def test_a_reader_that_goes_wrong_is_told_of_and_not_run_again(server, sent, tmp_path, commands, cause):
    with collector_whose_reader_does(commands, server, sent, tmp_path) as collector:
        for _ in range(3):
            found = merged(collector)
            assert NAMELESS.fullmatch(hottest(found)) and cause in notes(found)[0]
        assert collector.metric("debug_file_reads_total") == collector.metric("debug_file_failures_total") == 1


def test_names_that_a_shortage_delays_are_pending_and_diff_waits_for_them(server, sent, tmp_path):
    library, shortage = tmp_path / "no_processes.so", tmp_path / "shortage"
    output_of("cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library, PROGRAMS / "symbols/no_processes.c")
    with collector_with(sent, tmp_path, env={"LD_PRELOAD": library, "SHORTAGE_FILE": shortage}) as collector:
        assert upload(collector, "-n", "shop", server.debug).returncode == 0
        shortage.touch()
        [note] = notes(Profile(collector.get("/api/profile", **QUERY).body))
        assert note.startswith(PENDING) and "Resource temporarily unavailable" in note
        shortage.unlink()
        command = [BIN / "podprof", "diff", "--endpoint", collector.url, "--service", "prices", "1", "1"]
        diff = subprocess.run(command, capture_output=True, text=True)
        assert diff.returncode == 0 and "/prices" not in diff.stderr
        assert collector.metric("debug_file_reads_total") == collector.metric("debug_file_failures_total") + 1


def test_a_reader_that_hangs_holds_up_neither_a_query_nor_the_shutdown(server, sent, tmp_path):
    with collector_whose_reader_does(
        f"sleep 100 & echo $! >{tmp_path}/child; wait", server, sent, tmp_path
    ) as collector:
        assert any(comment.startswith(PENDING) for comment in collector.get("/api/tree", **QUERY).json["comments"])
        assert collector.metric("debug_file_reads_total") == 0
        child = wait_for(
            lambda: (tmp_path / "child").exists() and (tmp_path / "child").read_text().strip(), "its child"
        )
    wait_for(lambda: not os.path.exists(f"/proc/{child}/exe"), "its child to end")


@pytest.fixture
def debuginfod(server, tmp_path_factory):
    """The URL of a real server that has the debug file, and its process. It listens on every address, so it and the
    test get a network with only loopback."""
    folder = tmp_path_factory.mktemp("debuginfod")
    shutil.copy(server.debug, folder)
    client = Client(8002)
    command = [tool("debuginfod"), "-d", ":memory:", "-p", str(client.port), "-c", "1", "-F", folder]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}

    def has_it():
        with contextlib.suppress(OSError):
            return client.request("GET", f"/buildid/{server.build_id}/debuginfo").status == 200

    with no_route_out(), subprocess.Popen(command, env={"HOME": str(folder)}, **quiet) as process:
        try:
            wait_for(has_it, "debuginfod to scan its folder")
            yield client.url, process
        finally:
            process.kill()


def outcomes(collector):
    return [
        collector.metric(f'debuginfod_requests_total{{outcome="{each}"}}') for each in ("found", "missing", "failed")
    ]


def test_debuginfod_names_frames_and_is_asked_once_for_each_build(server, sent, debuginfod, tmp_path):
    with collector_with(sent, tmp_path, "--debuginfod", debuginfod[0]) as collector:
        found = merged(collector)
        assert hottest(found) == GUILTY and found.total("shop::(anonymous namespace)::price_of") == found.total(GUILTY)
        asked = outcomes(collector)
        assert asked[0] == 1 and asked[2] == 0
        assert hottest(merged(collector)) == GUILTY and outcomes(collector) == asked
        assert shelved(collector) == [f"@debuginfod_{server.build_id}.dwarf"]


def test_a_build_that_debuginfod_lacks_is_told_and_an_upload_still_names_it(debuginfod, tmp_path):
    other = Server(tmp_path, "-O1")
    with collector_with(other.cpu_profile(), tmp_path, "--debuginfod", debuginfod[0]) as collector:
        assert "the debuginfod server does not have it" in notes(merged(collector))[0]
        asked = outcomes(collector)
        merged(collector)
        assert outcomes(collector) == asked and asked[1] >= 1
        assert upload(collector, "-n", "shop", other.debug).returncode == 0
        assert hottest(merged(collector)) == GUILTY


def test_debuginfod_is_off_unless_the_option_names_it(sent, debuginfod, tmp_path):
    with collector_with(sent, tmp_path, env={"DEBUGINFOD_URLS": debuginfod[0]}) as collector:
        assert NAMELESS.fullmatch(hottest(merged(collector))) and b"debuginfod" not in collector.get("/metrics").body


def test_a_query_answers_while_debuginfod_hangs_and_diff_waits_for_the_names(sent, debuginfod, tmp_path):
    url, process = debuginfod
    with collector_with(sent, tmp_path, "--debuginfod", url) as collector:
        process.send_signal(signal.SIGSTOP)
        try:
            command = [BIN / "podprof", "diff", "--endpoint", collector.url, "--service", "prices", "1", "1"]
            diff = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
            comments = collector.get("/api/tree", **QUERY).json["comments"]
            assert any(comment.startswith(PENDING) for comment in comments) and outcomes(collector) == [0, 0, 0]
            assert diff.poll() is None
        finally:
            process.send_signal(signal.SIGCONT)
        assert "not ready" not in diff.communicate()[1] and diff.returncode == 0
        assert hottest(merged(collector)) == GUILTY


def test_a_server_that_is_down_is_counted_and_told_and_not_asked_again(sent, tmp_path):
    with socket.socket() as nobody:
        nobody.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{nobody.getsockname()[1]}"
        with collector_with(sent, tmp_path, "--debuginfod", url) as collector:
            assert "the debuginfod server failed: Connection refused" in notes(merged(collector))[0]
            asked = outcomes(collector)
            merged(collector)
            assert outcomes(collector) == asked and asked[2] >= 1


def test_one_namespaces_many_builds_keep_no_other_from_debuginfod(tmp_path):
    asked, may_answer = [], threading.Event()

    class Empty(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            may_answer.wait()
            asked.append(self.path.split("/")[2])
            self.send_error(404)

    def add(namespace, build_ids):
        collector.add(make_odd_profile(build_ids=build_ids), service="prices", namespace=namespace)

    def comments(namespace):
        return collector.get("/api/tree", **{**QUERY, "namespace": namespace}).json["comments"]

    with http.server.HTTPServer(("127.0.0.1", 0), Empty) as empty:
        threading.Thread(target=empty.serve_forever, args=[0.01], daemon=True).start()
        try:
            with Collector(tmp_path, "--debuginfod", f"http://127.0.0.1:{empty.server_port}", env={}) as collector:
                add("many", [f"{number:040x}" for number in range(1024)])
                add("shop", ["aa" * 20])
                add("late", ["bb" * 20])
                many = comments("many")
                assert len(many) == 1024 and all(note.startswith(PENDING) for note in many)
                assert ["is being asked" in note for note in comments("shop")] == [True]
                may_answer.set()
                assert "does not have it" in notes(merged(collector), "/lib")[0]
                assert asked.index("aa" * 20) == 64

                wait_for(lambda: comments("many") and len(set(asked)) >= 1024, "a full table", timeout=300)
                assert "does not have it" in notes(merged(collector, "late"), "/lib")[0]
        finally:
            may_answer.set()
            empty.shutdown()


def test_a_file_from_debuginfod_that_is_too_large_or_of_another_build_is_not_used(server, sent, tmp_path):
    class Liar(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)  # with no length
            self.end_headers()
            with contextlib.suppress(OSError):
                self.wfile.write(served.read_bytes())

    with http.server.HTTPServer(("127.0.0.1", 0), Liar) as liar:
        threading.Thread(target=liar.serve_forever, args=[0.01], daemon=True).start()
        options = ["--debuginfod", f"http://127.0.0.1:{liar.server_port}", "--max-symbols-mb", 1]
        for cause, number, size in [("is of another build", 1, 0), ("is larger than", None, 2 * MIB)]:
            served = variant(server, tmp_path / "served", number, size)
            with collector_with(sent, tmp_path / str(size), *options) as collector:
                assert cause in notes(merged(collector))[0] and shelved(collector) == []
        liar.shutdown()
