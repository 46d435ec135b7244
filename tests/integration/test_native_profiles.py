"""Programs with known answers come out right, for each type and each libc."""

import os
import re
import subprocess

import pytest
from pytest import approx

from support.native import LIBCS, plugins, preload, program, whole_run
from support.pprof import go_pprof
from support.profiling import profile
from support.tools import LIB, tool

MIB, GIB, SECOND = 1 << 20, 1 << 30, 1e9
each_libc = pytest.mark.parametrize("libc", LIBCS)
WAITS = ["in_sleep", "in_poll", "in_select", "in_epoll", "in_read", "in_mutex", "in_condition"]


def known(scene, amount=1, libc="glibc", flags=(), **options):
    return profile(program("known.c", libc, *flags), scene, amount, **options)


def test_agent_needs_only_what_every_libc_has():
    described = subprocess.check_output([tool("readelf"), "-dVlW", LIB / "libpodprof.so"], text=True)
    assert re.findall(r"NEEDED.*\[(.*)\]", described) == ["libc.so.6"]
    assert "Version needs section" not in described
    assert int(re.search(r"TLS(?: +\S+){4} +(\S+)", described)[1], 16) <= 64


@each_libc
def test_each_container_has_only_the_hooks_that_its_types_need(libc, tmp_path):
    calls = ["malloc", "free", "read", "lock", "create"]
    hooked = {
        "cpu": ["create"],
        "heap": ["malloc", "free", "create"],
        "wall": ["read", "create"],
        "alloc": ["malloc", "free", "create"],
        "contention": ["lock", "create"],
        "threads": ["read", "create"],
    }
    containers = [{"name": kind, "types": [kind]} for kind in hooked]
    with whole_run(tmp_path, containers=containers) as sidecar:
        for kind, expected in hooked.items():
            files = subprocess.check_output([program("known.c", libc), "bindings"], env=preload(sidecar, kind)).split()
            assert [call for call, file in zip(calls, files, strict=True) if b"libpodprof" in file] == expected
        assert len({os.stat(preload(sidecar, kind)["LD_PRELOAD"]).st_ino for kind in hooked}) == 4


@each_libc
def test_cpu_is_split_as_the_threads_split_it(libc, tmp_path):
    run = known("split", 2, libc)
    cpu = run["cpu"]
    assert [cpu.share(name) for name in ("sixty", "thirty", "ten")] == approx([60, 30, 10], abs=3)
    assert cpu.total() == approx(2 * SECOND, rel=0.05)
    assert cpu.share("[truncated]") <= 1
    assert all(len(sample.names) > sample.names.index("sixty") + 1 for sample in cpu.samples if "sixty" in sample.names)
    (tmp_path / "cpu").write_bytes(run.files["cpu"])
    assert "sixty" in go_pprof("-top", tmp_path / "cpu")
    assert run.stderr == ""


@each_libc
def test_time_in_vfork_has_its_callers(libc):
    cpu = known("vforks", 1, libc, types="cpu")["cpu"]
    parents = cpu.total() - cpu.total("[not profiled]")  # the children end before any agent starts in them
    assert cpu.total("vforks", "main") > 0.9 * parents and cpu.share("[truncated]") <= 1, cpu


@pytest.mark.parametrize("libc", ["glibc", "glibc-2.17"])
def test_time_in_lazy_binding_has_its_callers(libc):
    cpu = known("lazy_calls", 1, libc, types="cpu", env={"LD_BIND_NOT": "1"})["cpu"]
    assert cpu.total("lazy_calls", "main") > 0.9 * cpu.total() and cpu.share("[truncated]") <= 1, cpu
    assert any("lazy_calls" in sample.names[3:] for sample in cpu.samples), "some are deep in the loader"


@each_libc
def test_time_that_no_sample_caught_has_the_callers_of_its_thread(libc):
    cpu = known("unticked", 0.5, libc, types="cpu")["cpu"]
    assert cpu.total("[not sampled]", "never_sampled") == approx(0.5 * SECOND, rel=0.1), cpu

    def callers(function):
        names = (sample.names for sample in cpu.samples if function in sample.names)
        return {tuple(each[each.index(function) + 1 :]) for each in names}

    assert callers("never_sampled") <= callers("sixty") - {()}, cpu


@each_libc
@pytest.mark.parametrize("place", ["program", "library"])
def test_stack_that_cannot_be_followed_is_marked_even_beside_the_root(libc, place):
    flags = ["-fno-asynchronous-unwind-tables"]
    if place == "library":
        library = program("no_way_back.c", libc, *flags, "-DONLY_SPIN", "-shared", "-fPIC", name="no_way_back.so")
        flags += ["-DNO_SPIN", str(library)]
    cpu = profile(program("no_way_back.c", libc, *flags, name=f"no_way_back_{place}"), types="cpu")["cpu"]
    assert cpu.total("spin") > 0
    assert all(sample.names[-1] != "spin" for sample in cpu.samples), cpu


@pytest.mark.parametrize("scene, amount, function", [("quiet", 10, "now_and_then"), ("short_threads", 4, "briefly")])
def test_quiet_and_short_lived_threads_count_fairly(scene, amount, function):
    """The scenes make about 400 samples, whose standard error is at most 5%."""
    run = known(scene, amount, types="cpu")
    assert run["cpu"].total() == approx(run.facts["cpu"] * SECOND, rel=0.2)
    assert run["cpu"].share(function) > 90


def test_thread_that_blocks_every_signal_is_sampled():
    assert known("blocks_everything", 2, types="cpu")["cpu"].total("sixty") == approx(1.2 * SECOND, rel=0.1)


@each_libc
def test_stacks_go_through_signal_frames_libc_and_the_vdso(libc):
    assert known("through_signal", 0.6, libc)["cpu"].share("in_handler", "through_signal", "main") > 90
    assert known("through_libc", 0.7, libc)["cpu"].share("through_libc", "main") > 90


def test_library_loaded_where_another_was_gets_its_own_names():
    cpu = known("plugins", 2, cwd=plugins())["cpu"]
    assert [cpu.share(name, "enter", "plugins") for name in ("first_work", "second_work")] == approx([50, 50], abs=8)


@each_libc
def test_forked_and_execd_children_are_merged(libc):
    cpu = known("children", 2, libc)["cpu"]
    assert [cpu.share(name) for name in ("sixty", "in_handler", "ten")] == approx([60, 30, 10], abs=4)


def test_stripped_code_shows_its_function_start_and_build_id():
    symbols = subprocess.check_output([tool("nm"), program("known.c")], text=True)
    start = int(re.search(r"(\w+) t sixty", symbols)[1], 16)
    cpu = known("blocks_everything", flags=["-s"])["cpu"]
    assert cpu.share(f"knowns+{start:#x}") > 90
    assert len(cpu.mappings[str(program("known.c", "glibc", "-s"))]) == 40


@each_libc
@pytest.mark.parametrize("flags", [(), ("-fno-omit-frame-pointer",)], ids=["plain", "frame-pointers"])
def test_blocked_threads_unwind_out_of_every_wait(libc, flags):
    run = known("waiters", 2, libc, flags)
    assert run["threads"].total() == 8
    for wait in WAITS:
        assert run["threads"].total(wait, f"outer_{wait}") == 1, run["threads"]
        assert run["wall"].share(wait, f"outer_{wait}") == approx(12.5, abs=3), run["wall"]
    assert run["threads"].total("[truncated]") == 0


def test_thread_that_is_blocked_on_a_fiber_has_its_stack():
    assert known("fiber_waiter", types="wall")["wall"].share("in_sleep", "outer_in_sleep") > 30


@each_libc
@pytest.mark.parametrize("scene", ["phases_alone", "phases_in_thread"])
def test_wall_time_follows_sleeping_and_working(libc, scene):
    run = known(scene, 4, libc, types="wall")
    wall, elapsed = run["wall"], sum(run.facts.values())
    for name, seconds in run.facts.items():
        assert 100 * wall.total(name) / wall.total("phases") == approx(100 * seconds / elapsed, abs=3), wall
    assert wall.total("phases") == approx(elapsed * SECOND, rel=0.1)


@pytest.mark.parametrize("scene", ["crowded_alone", "crowded_in_thread"])
def test_waiting_for_a_cpu_is_blamed_on_the_code_that_waited(scene):
    """Spread evenly over the window's CPU samples, it would come out at under half."""
    run = known(scene, 4, types="wall")
    assert run["wall"].total("crowded") == approx(run.facts["crowded"] * SECOND, rel=0.25), run["wall"]


@each_libc
def test_leak_shows_in_heap_and_churn_only_in_alloc(libc):
    run = known("memory", libc=libc)
    heap, alloc = run["heap"], run["alloc"]
    assert [heap.total("leak"), alloc.total("leak"), alloc.total("churn")] == approx([GIB, GIB, 2 * GIB], rel=0.1)
    assert alloc.total("churn", column=-2) == approx(2 * GIB / 512, rel=0.1)
    for member in ("calloc", "realloc", "posix_memalign", "aligned_alloc", "memalign"):
        assert alloc.total(f"by_{member}") == approx(GIB, rel=0.1), member
    assert [heap.total("[mmap]", "mapper"), alloc.total("[mmap]", "mapper")] == [55 * MIB, 100 * MIB]
    assert heap.total() == heap.total("leak") + heap.total("mapper")


@pytest.mark.parametrize(
    "flags, allocator",
    [((), ""), ((), "libjemalloc.so.2"), ((), "libtcmalloc_minimal.so.4"), (("-l:libjemalloc.so.2",), "")],
    ids=["glibc", "jemalloc", "tcmalloc", "linked-jemalloc"],
)
def test_new_is_counted_once_with_any_allocator(flags, allocator):
    run = profile(program("objects.cc", "glibc", *flags), env={"LD_PRELOAD": allocator})
    fill = next(name for name in run["heap"].leaves() if "shop::fill<shop::Item>" in name)
    churn = next(name for name in run["alloc"].leaves() if "shop::churn" in name)
    assert [run["heap"].total(fill), run["heap"].total(), run["alloc"].total(churn)] == approx([GIB] * 3, rel=0.1)


def test_allocator_in_the_executable_is_reported():
    run = profile(program("own_malloc.c", "glibc", "-fno-builtin"))
    assert "malloc is built into the executable" in run.stderr
    assert run["heap"].total("[mmap]") == 64 * MIB


def test_killed_process_leaves_its_heap():
    assert known("killed", 0, status=137)["heap"].total("leak") == 200 * MIB


@each_libc
def test_contention_is_the_time_spent_waiting_for_locks(libc):
    run = known("contention", 0.5, libc)
    waits = run["contention"]
    for name, seconds in run.facts.items():
        assert waits.share(name) == approx(100 * seconds / sum(run.facts.values()), abs=3)
    assert waits.total("in_condition") == 0
    assert waits.total("for_mutex", column=0) == approx(10, abs=2)


def test_waits_with_a_clock_and_for_c11_mutexes_are_contention():
    waits = profile(program("more_locks.c"), types="contention")["contention"]
    for name in ("for_mutex", "for_reading", "for_writing", "for_timed_mtx", "for_mtx"):
        assert waits.total(name) > 0, waits
