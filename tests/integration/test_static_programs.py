"""Static C and Rust programs give true CPU profiles, from the launcher and their unwind data, and come to no harm."""

import subprocess

import pytest
from pytest import approx

from support.native import folder, program
from support.profiling import profile
from support.tools import PROGRAMS, tool

SECOND = 1e9
LINKS = {"glibc": ("glibc", "-static"), "glibc-pie": ("glibc", "-static-pie"), "musl": ("musl", "-static")}


@pytest.mark.parametrize("link", LINKS)
def test_cpu_is_split_as_the_threads_split_it(link):
    """250 samples give the largest share a standard error of three points."""
    run = profile(program("known.c", *LINKS[link]), "split", 5)
    cpu = run["cpu"]
    assert [cpu.share(name) for name in ("sixty", "thirty", "ten")] == approx([60, 30, 10], abs=10), cpu
    assert cpu.total() == approx(5 * SECOND, rel=0.05)
    assert cpu.share("[truncated]") <= 2, cpu
    assert all(len(sample.names) > sample.names.index("sixty") + 1 for sample in cpu.samples if "sixty" in sample.names)
    assert (sorted(run.files), run.stderr) == (["cpu"], "")


def test_static_rust_has_whole_stacks():
    orders = folder() / "orders-static"
    options = ["-O", "-Ctarget-feature=+crt-static"]
    subprocess.run([tool("rustc"), *options, "-o", orders, PROGRAMS / "native" / "orders.rs"], check=True)
    run = profile(orders)
    assert run.stdout == subprocess.check_output([orders], text=True)
    assert run["cpu"].total("orders::checksum", "start_thread") == run["cpu"].total("orders::checksum") > 0


@pytest.mark.parametrize(
    "scene",
    [
        "writes",
        "gathers",
        "sends",
        "sends_messages",
        "sends_file",
        "loses_peer",
        "reads_zeros",
        "takes_datagrams",
        "is_interrupted",
        "draws",
    ],
)
def test_call_that_a_stop_meets_still_moves_every_byte(scene):
    run = profile(program("whole_calls.c", "glibc", "-static"), scene, 0.5)
    assert run["cpu"].total("play") + run["cpu"].total("main") > 0


def test_exec_in_the_middle_of_such_a_call_leaves_no_stale_stack():
    cpu = profile(program("whole_calls.c", "glibc", "-static"), "is_replaced")["cpu"]
    assert cpu.total("computes") > 0.5 * SECOND, cpu


def test_thread_that_is_seized_as_it_calls_exec_is_let_go():
    """Every run fails if it stays traced. On a busy machine one may never seize that thread, and so prove nothing."""
    runs = (profile(program("exec_from_thread.c", "glibc", "-static"), 60) for _ in range(8))
    assert any(run["cpu"].total("replace") for run in runs)
