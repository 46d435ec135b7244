"""Python programs with known answers, on real interpreters. `make matrix` adds every other version."""

import re
import subprocess

import pytest

from support.profiling import compile_c, profile
from support.python import (
    ALL,
    FOLDER,
    KNOWN,
    USUAL,
    build_settings,
    built,
    cases,
    chain,
    environment,
    interpreter,
    known,
    libpython,
    line_of,
    under,
)
from support.tools import ROOT, tool

every_version = cases("version", USUAL, ALL)


def usually(version):
    return cases("version", [version], ALL)


def assert_shares(taken, facts, names):
    """`names` gives the profile's name for each function that the program timed."""
    measured = sum(facts[fact] for fact in names)
    sampled = sum(taken.total(name) for name in names.values())
    for fact, name in names.items():
        assert 100 * taken.total(name) / sampled == pytest.approx(100 * facts[fact] / measured, abs=3), taken
    assert sampled / 1e9 == pytest.approx(measured, rel=0.1)


def lines_in(taken, name, callee=None):
    return {
        (frame.file, frame.line)
        for sample in taken.samples
        for frame in sample.frames
        if frame.name == name and (not callee or callee in sample.names)
    }


def at(mark):
    return {(str(KNOWN), line_of(mark))}


@every_version
def test_the_layout_is_that_of_the_interpreters_headers(version):
    library = libpython(version)
    flags = [str(ROOT / "agent/runtimes/python/layout.c"), library, f"-Wl,-rpath,{build_settings(version)['LIBDIR']}"]
    assert subprocess.check_output([built("offsets.c", version, "offsets", *flags)], text=True) == ""


@every_version
def test_lines_are_those_that_the_interpreter_gives(version, tmp_path):
    flags = ["-shared", "-fPIC", '-Dvisibility(hidden)=visibility("default")']
    library = compile_c(ROOT / "agent/runtimes/python/lines.c", tmp_path / "lines.so", *flags)
    assert int(subprocess.check_output([interpreter(version), FOLDER / "lines.py", library])) > 10_000


@every_version
def test_cpu_shares_names_files_and_lines(version):
    run = known(version, "cpu", "cpu")
    cpu = run["cpu"]
    assert_shares(cpu, run.facts, {"price": "Cart.price", "render": "render", "größe_計算": "größe_計算"})
    assert lines_in(cpu, "Cart.price", "burn") == at("price")
    assert lines_in(cpu, "render.<locals>.rows", "burn") == at("rows")
    whole = "<module> > cpu > timed > render > render.<locals>.<lambda> > render.<locals>.rows > burn"
    assert all(chain(sample).startswith(whole) for sample in cpu.samples if {"render", "burn"} <= set(sample.names))


@every_version
@pytest.mark.parametrize("program", ["wall_alone", "wall_threads"])
def test_wall_shares(version, program):
    run = known(version, program, "wall")
    assert_shares(run["wall"], run.facts, {name: name for name in ("nap", "wait_for_event", "work")})
    assert lines_in(run["wall"], "nap") == at("nap")


@every_version
def test_a_leak_of_small_objects_is_found_at_its_line_and_each_byte_counts_once(version):
    run = known(version, "memory", "heap,alloc")
    heap, alloc = run["heap"], run["alloc"]
    leak = [sample for sample in heap.samples if sample.frames[0] == ("leak_small", *at("leak_small").pop())]
    assert sum(sample.values[-1] for sample in leak) == pytest.approx(run.facts["leak_small"], rel=0.15)
    assert sum(sample.values[0] for sample in leak) == pytest.approx(880_000, rel=0.15)
    assert heap.total("leak_large") == pytest.approx(run.facts["leak_large"], rel=0.35)
    assert heap.total() < 1.15 * (run.facts["leak_small"] + run.facts["leak_large"])
    assert heap.total("churn") < 2 << 20
    assert alloc.total("churn") == pytest.approx(run.facts["churn"], rel=0.15)


@usually("debian")
def test_small_blocks_from_calloc_and_realloc_are_counted_until_freed(version):
    run = known(version, "resized", "heap")
    for name, size in run.facts.items():
        assert run["heap"].total(name) == pytest.approx(size, rel=0.16), name


def test_interpreters_with_their_own_gils_lose_no_allocation():
    run = known("3.14", "own_gils", "alloc")
    assert run["alloc"].total("churn") == pytest.approx(run.facts["churn"], rel=0.09)  # 2,600 samples


def test_forked_children_do_not_all_sample_the_same_object():
    alloc = known("debian", "siblings", "alloc")["alloc"]
    # A line gets 1.4 samples on average, and 18 by chance in one run of 10^11.
    assert 0 < max(sample.values[-1] for sample in alloc.samples if "churn" in sample.names) < 18 * (512 << 10)


@cases("version", ["3.14"], ["3.12", "3.13", "3.14"])
def test_allocating_does_not_read_an_interpreter_that_another_thread_may_be_freeing(version):
    assert known(version, "newest_interpreter", "heap").facts["pages_read"] == 0


def test_a_libpython_that_goes_past_our_malloc_shows_no_false_leak():
    forks = "os.waitpid(os.fork() or os._exit(0), 0)"  # such a libpython is found only then
    script = f"import os, sys; sys.path.append('{FOLDER}'); import known; {forks}; known.churn(880_000)"
    variables = environment("debian", PYTHONHOME="/usr", DEEPBIND="1")
    run = profile(built("embed.c", "debian", "embed"), libpython("debian"), script, env=variables)
    assert run["alloc"].total("churn") > 300e6
    assert run["heap"].total("churn") < 2 << 20


@cases("allocator", ["default", "debug"], ["default", "malloc", "debug", "malloc_debug", "mimalloc"])
def test_other_allocators_and_tracemalloc_change_nothing(allocator):
    run = known("3.14", "traced", "heap,alloc", PYTHONMALLOC=allocator)
    assert run.facts["traced"] > 0
    assert 0.8 < run["alloc"].total("churn") / run.facts["churn"] < 1.5  # the debugging ones make blocks larger
    assert run["heap"].total("leak_large") == pytest.approx(run.facts["leak_large"], rel=0.35)
    assert run["heap"].total("churn") < 2 << 20


@every_version
def test_an_extensions_frames_are_under_the_line_that_called_them(version):
    run = known(version, "extension", "cpu,heap")
    cpu = run["cpu"]
    assert lines_in(cpu, "extension", "spinner_turn") == at("spin")
    assert lines_in(cpu, "extension", "add_one") == at("call_back")
    assert under(cpu, "<module> > extension > spinner_spin > spinner_turn") > 0.3e9
    assert under(cpu, "<module> > extension > spinner_call_back") == pytest.approx(0.8e9, rel=0.2)
    assert under(cpu, "<module> > extension > spinner_call_back > callback") == cpu.total("callback") > 0
    assert not [name for s in cpu.samples if "callback" in s.names for name in s.names if "Py" in name]
    # The module frees this as the interpreter ends, and so it was live to the last.
    assert under(run["heap"], "<module> > extension > spinner_hold") == 100_000_000


@usually("3.9")
def test_methods_have_qualified_names(version):
    methods = (
        "Derived.__init__ > Base.__init__ > Base.total > (decorate.<locals>.)?wrapper > Base.decorated > Base.static"
    )
    chains = [chain(sample) for sample in known(version, "names", "alloc")["alloc"].samples if sample.values[-1] > 1e7]
    assert chains and all(re.match(f"<module> > names > {methods}", text) for text in chains), chains


@usually("debian")
def test_a_function_at_a_freed_ones_address_has_its_own_name(version):
    run = known(version, "reused_code", "alloc")
    assert run.facts["reuses"] > 100
    found = {(sample.frames[0], sample.values[-1] // 100_000) for sample in run["alloc"].samples}
    assert {((f"made_{i}", f"file_{i}", i % 7 + 2), i) for i in range(100, 400)} <= found


@usually("debian")
def test_a_running_task_shows_its_coroutines(version):
    cpu = known(version, "coroutines", "cpu")["cpu"]
    assert under(cpu, "handle > view > query > burn") == cpu.total("burn") == cpu.total("coroutines", "burn") > 0.75e9


@usually("debian")
def test_every_thread_is_counted_where_it_waits(version):
    threads = known(version, "parked", "threads")["threads"]
    assert (under(threads, "Thread.run > park > Event.wait"), threads.total()) == (40, 41), threads


@usually("debian")
def test_waiting_for_the_gil_has_its_own_frame(version):
    wall = known(version, "contend", "wall")["wall"]
    waited = wall.total("work", "[waiting for the GIL]")
    assert waited == 0 if version.endswith("t") else waited > 0.3 * wall.total("work"), wall


@usually("3.9")
def test_a_deep_stack_keeps_its_leaf_and_says_that_it_is_cut(version):
    cpu = known(version, "deep", "cpu")["cpu"]
    assert under(cpu, "[truncated] > dive > dive") >= cpu.total("dive", "burn") == cpu.total("burn") > 0.48e9


@usually("debian")
def test_multiprocessing_children_are_profiled_however_they_start(version):
    cpu = known(version, "processes", "cpu")["cpu"]
    assert under(cpu, "child_work > burn") == pytest.approx(0.9e9, rel=0.1)


@cases("version", ["3.14"], ["3.12", "3.13", "3.14"])
def test_a_program_with_one_thread_forks_without_a_warning(version):
    assert known(version, "forks", None).facts["warnings"] == 0


@usually("debian")
def test_a_storm_of_samples_while_frames_come_and_go_gives_only_possible_stacks(version):
    cpu = known(version, "storm", None)["cpu"]
    callers = {
        "add_one": {"upheaval"},
        "plunge": {"plunge", "upheaval", "flicker.<locals>.<lambda>", "[truncated]"},
        "inner": {"outer"},
        "outer": {"upheaval", "[truncated]"},
        "upheaval": {"storm"},
        "one_call": {"spinner_call_back"},
        "spinner_call_back": {"storm"},
    }
    ours = [sample for sample in cpu.samples if callers.keys() & sample.names]
    wrong = [
        sample
        for sample in ours
        if any(caller not in callers.get(name, {caller}) for name, caller in zip(sample.names, sample.names[1:] + [""]))
    ]
    assert len(ours) > 50 and cpu.share("plunge", "[truncated]") < 1
    assert not wrong, "\n".join(f"{s.values[0]} {chain(s)}" for s in wrong)


@usually("debian")
def test_a_program_that_loads_and_unloads_libpython(version):
    start = f"import sys, time; sys.path.append('{FOLDER}'); "
    second = "def second():\n    end = time.thread_time() + 0.6\n    while time.thread_time() < end: pass\nsecond()"
    scripts = [
        start + "import known; known.work(); known.work(); known.work(); known.churn(200_000)",
        start + "\n" + second,
    ]
    home = build_settings(version)["prefix"]
    program = built("embed.c", version, "embed")
    run = profile(program, libpython(version), *scripts, env=environment(version, PYTHONHOME=home))
    assert under(run["cpu"], "main > host_script > <module> > work > burn") > 0.75e9, run["cpu"]
    assert under(run["cpu"], "main > host_script > <module> > second") > 0.48e9, run["cpu"]
    assert under(run["cpu"], "main > host_afterwards") > 0.48e9
    assert run["alloc"].total("churn") > 50e6


@pytest.mark.parametrize(
    "text, reason",
    [
        ("2.7.18 (default)", "older than 3.9"),
        ("3.15.0 (main)", "newer than 3.14"),
        ("3.14.0b2 (main)", "an alpha or a beta"),
        ("3.13.1 (main)", "not laid out as CPython's"),
        ("3.11.4+ (main)", "not laid out as CPython's"),
    ],
)
def test_an_unknown_python_gets_native_frames_and_a_reason(text, reason, tmp_path):
    program = compile_c("python/impostor.c", tmp_path / "python", "-rdynamic", f'-DVERSION="{text}"')
    run = profile(program, types="cpu")
    assert "Python frames are not shown" in run.stderr and reason in run.stderr
    assert run["cpu"].share("main") > 80


@pytest.mark.matrix
def test_a_real_python_that_is_too_old():
    run = profile(tool("python3", "python3.8"), KNOWN, "work", types="cpu")
    assert "older than 3.9" in run.stderr
    assert run["cpu"].total("_PyEval_EvalFrameDefault") > 0.25e9 and run["cpu"].total("burn") == 0
