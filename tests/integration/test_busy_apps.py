"""Profiles stay true, and apps unharmed, where they allocate or wait so often that the agent spares itself work."""

import subprocess

import pytest
from pytest import approx

from support import node, python
from support.harm import plain_output, profiled_output
from support.java import VERSIONS, java
from support.native import LIBCS, program, to_files
from support.pprof import Profile
from support.profiling import profile
from support.tools import LIB, tool

MIB, SECOND = 1 << 20, 1e9
# An `alloc` window has more samples. `heap` alone is the agent as it is between windows.
both_states = pytest.mark.parametrize("types", ["heap", "heap,alloc"])


def assert_leak_and_churn(run, leak, churn, leaked, churned, error=0.2):
    """`error` is four standard errors for the leak."""
    assert run["heap"].total(leak) == approx(leaked, rel=error), run["heap"]
    if "alloc" in run.files:
        assert run["alloc"].total(churn) == approx(churned, rel=0.1), run["alloc"]


@both_states
def test_a_leak_in_a_torrent_of_garbage_keeps_its_sharpness(types):
    run = profile(program("busy.c"), "torrent", types=types)
    assert_leak_and_churn(run, "leak", "churn_much", 200 * MIB, 12000 * MIB)
    if "alloc" in run.files:
        assert run["alloc"].total("churn_little") == approx(4000 * MIB, rel=0.1)


def test_a_leak_too_slow_to_shorten_the_period_has_its_true_size():
    run = profile(program("busy.c"), "drip", types="heap")
    assert run["heap"].total("leak_a_drop") == approx(800 * MIB, rel=0.2), run["heap"]


@both_states
@pytest.mark.parametrize("version", VERSIONS[:2])
def test_a_java_leak_is_found_in_a_torrent_of_garbage(version, types):
    run = profile(*java(version, "-Xmx1g", "-Xmn200m", "Torrent"), types=types)
    assert_leak_and_churn(run, "Memory.leak", "Memory.churn", 400 * MIB, 40000 * MIB, error=0.4)


@both_states
@pytest.mark.parametrize("version", node.VERSIONS)
def test_a_javascript_leak_is_found_in_a_torrent_of_garbage(version, types):
    run = profile(node.node_program(version), node.FOLDER / "torrent.js", types=types)
    assert_leak_and_churn(run, "leak", "churn", 200 * MIB, 16000 * MIB)


@both_states
@python.cases("version", ["debian"], python.ALL)
@pytest.mark.parametrize("manner", ["trickle", "bursts", "one_burst", "in_step_with_a_timer", "under_tracemalloc"])
def test_a_python_leak_is_found_however_it_comes(manner, version, types):
    run = profile(python.interpreter(version), python.FOLDER / "busy.py", manner, types=types)
    assert_leak_and_churn(run, "leak", "churn", run.facts["leak"], run.facts["churn"], error=0.3)


@pytest.mark.parametrize("libc", ["glibc", "musl"])
def test_many_short_waits_keep_their_stacks(libc):
    run = profile(program("busy.c", libc), "short_waits", 6, types="wall")
    shares = {name: 100 * seconds / sum(run.facts.values()) for name, seconds in run.facts.items()}
    assert {name: run["wall"].share(name, "nanosleep") for name in shares} == approx(shares, abs=8), run["wall"]
    assert run["wall"].share("[blocked, no stack]") < 5


@pytest.mark.parametrize("libc", LIBCS)
def test_a_hang_in_a_call_that_is_made_all_the_time_has_its_stack_in_later_windows(libc, tmp_path):
    with to_files(
        tmp_path, ["wall"], schedule={"kind": "local", "intervalSeconds": 1, "windowSeconds": 0.3}
    ) as sidecar:
        sidecar.launch("shop", program("busy.c", libc), "hangs")

        def hung_windows():
            windows = map(Profile, tmp_path.rglob("*.pb.gz"))
            return [wall for wall in windows if wall.total("read", "ask", "charge_card") > 0.9 * wall.duration]

        sidecar.wait(lambda: len(hung_windows()) >= 2, "two windows that name the caller")


def test_new_code_at_the_address_of_old_waits_under_its_own_name():
    jobs = "import time\nfor name in 'abcdef':\n    exec(compile('time.sleep(0.3)', f'job_{name}.py', 'exec'))"
    wall = profile(python.interpreter("debian"), "-c", jobs, types="wall")["wall"]
    assert {frame.file for sample in wall.samples for frame in sample.frames} >= {f"job_{name}.py" for name in "abcdef"}


def test_many_round_trips_from_python_keep_their_stacks():
    wall = profile(python.interpreter("debian"), python.FOLDER / "round_trips.py", types="wall")["wall"]
    pythons = [sample for sample in wall.samples if sample.labels.get("process_name") != "cat"]
    assert wall.total("n_plus_one") > 0.8 * sum(sample.values[-1] for sample in pythons), wall


def test_the_busiest_hooks_share_a_page():
    listing = subprocess.check_output([tool("nm"), "-D", "--defined-only", LIB / "libpodprof.so"], text=True)
    pages = {name: int(address, 16) // 4096 for address, _, name in map(str.split, listing.splitlines())}
    assert {pages[name] for name in ("free", "read", "write", "epoll_wait", "poll")} == {pages["malloc"]}


def test_a_call_that_the_agent_makes_for_libc_is_shown_as_libcs():
    run = profile(program("busy.c"), "read_zeros", 3, types="cpu,wall")
    in_libc = [sample for sample in run["cpu"].samples if "read" in sample.names[0] and sample.names[1] == "read_zeros"]
    assert sum(sample.values[-1] for sample in in_libc) > 0.9 * run["cpu"].total(), run["cpu"]
    assert len({sample.names[0] for sample in in_libc} - {"read@plt"}) == 1  # that stub is the program's own
    assert run["wall"].share("read_zeros") > 80, run["wall"]


@pytest.mark.harm
@pytest.mark.parametrize("libc", LIBCS)
@pytest.mark.parametrize(
    "scene", ["results_and_errors", "interrupted", "cancels_itself", "cancels_a_new_thread", "forks"]
)
def test_a_busy_call_behaves_as_libcs_does(scene, libc, sampling):
    command = [program("busy.c", libc), scene]
    assert plain_output(command) == profiled_output(command, sampling) == ""
