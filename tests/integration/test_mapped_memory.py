"""`heap` counts mappings by what is in memory, and a process's last heap says how it ended."""

import subprocess

import pytest
from pytest import approx

from support.native import LIBCS, idle, preload, program, to_files
from support.pprof import Profile
from support.profiling import profile
from support.python import FOLDER, cases, interpreter
from support.tools import tool

MIB = 1 << 20
HUGE_PAGES = 4 * MIB  # one at each end of what was touched


@pytest.mark.parametrize("libc", LIBCS)
def test_mappings_count_by_what_is_resident(libc):
    heap = profile(program("mapped.c", libc), "mappings", types="heap")["heap"]
    assert heap.total("untouched") == 0
    found = [heap.total(name) for name in ("buffer", "opened_later", "given_back")]
    assert found == approx([80 * MIB, 60 * MIB, 30 * MIB], abs=HUGE_PAGES), heap


def test_an_arena_goes_to_the_code_that_fills_it():
    heap = profile(program("mapped.c"), "fills_arena", types="heap")["heap"]
    assert heap.total("[mmap]") == approx(450 * MIB, abs=HUGE_PAGES)
    assert [heap.total("load_orders"), heap.total("load_prices")] == approx([300 * MIB, 150 * MIB], rel=0.2), heap


@pytest.mark.matrix
@pytest.mark.parametrize("library", ["arrow", "polars"])
def test_a_librarys_own_allocator_shows_under_the_code_that_loads(library):
    run = profile(tool("python3", "pyarrow"), FOLDER / "tables.py", library, types="heap")
    assert run["heap"].total("load_large") == approx(run.facts["load_large"], rel=0.2), run["heap"]


@cases("version", [], ["3.13t", "3.14t"])
def test_the_interpreters_own_arenas_are_not_counted_beside_its_objects(version):
    heap = profile(interpreter(version), "-c", "kept = [bytes(999) + b'!' for _ in range(300_000)]", types="heap")[
        "heap"
    ]
    assert heap.total() == approx(300 * MIB, rel=0.2), heap


def test_a_jump_out_of_a_wait_leaves_the_heap_true():
    heap = profile(program("mapped.c"), "jumps_out_of_waits", types="heap,wall")["heap"]
    assert (heap.total("holds"), heap.total("[mmap]")) == (64 * MIB, 0), heap


@pytest.mark.parametrize("scene", ["maps_and_waits", "maps_among_threads"])
def test_an_idle_process_has_its_mappings_counted(scene, tmp_path):
    schedule = {"kind": "local", "intervalSeconds": 1, "windowSeconds": 0.2}
    with to_files(tmp_path, ["heap", "wall"], schedule=schedule) as sidecar:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([program("mapped.c"), scene], env=preload(sidecar), **pipes) as app:
            app.stdout.readline()

            def buffers():
                return [Profile(path).total("buffer") for path in tmp_path.rglob("*_heap_*.pb.gz")]

            sidecar.wait(lambda: any(size >= 8 * MIB for size in buffers()), "the mapping")
            assert max(buffers()) <= 8 * MIB + HUGE_PAGES


@pytest.mark.parametrize("libc", ["glibc", "musl"])
def test_only_a_kill_leaves_a_last_heap(libc, tmp_path):
    """One is sent in a minute at most, so an orderly end that was taken for a kill would hide the kill's."""
    with idle(tmp_path) as sidecar:
        for ending in ("by_Exit", "by_quick_exit", "by_daemon", "by_exit_group", "by_kill"):
            subprocess.run([program("mapped.c", libc), ending], env=preload(sidecar))
            sidecar.wait(lambda: not sidecar.status()["containers"][0]["processes"], "the end to be noticed")

        def last_heaps():
            return [heap for heap in map(Profile, tmp_path.rglob("*_heap_*.pb.gz")) if heap.comments]

        (last,) = sidecar.wait(last_heaps, "the last heap")
    assert last.total("holds", "by_kill") == 64 * MIB
    assert last.comments == ["podprof: the last heap before a kill"]
