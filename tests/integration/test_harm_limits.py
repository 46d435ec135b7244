"""The app's limits are the app's: it gets as much of each as without the agent, but for the share in the manual."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from support.harm import assert_undisturbed, needs_root, plain_output, profiled_output
from support.native import LIBCS, program
from support.profiling import profile

MIB = 1 << 20
LIBRARY_MIB = 1  # what the loader maps of the agent, whatever it then decides
harm = pytest.mark.harm


@pytest.fixture(scope="module")
def as_user():
    """Makes a command line that runs a scene as a user who has no other process, under prlimit's options."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        copy = shutil.copy(program("limits.c"), folder)
        uids = iter(range(100_000 + os.getpid() % 10_000 * 100, 2_000_000))

        def command(limits, *arguments):
            uid = next(uids)
            return ["setpriv", "--reuid", uid, "--regid", uid, "--clear-groups", "prlimit", *limits, copy, *arguments]

        yield command


@harm
@pytest.mark.parametrize("libc", LIBCS)
@pytest.mark.parametrize(
    "limit, arguments, most_mib_lost",
    [
        (f"--as={100 * MIB}", ["mebibytes_beside_threads", 200], LIBRARY_MIB),
        (f"--as={12 * MIB}", ["mebibytes"], LIBRARY_MIB),
        (f"--as={4096 * MIB}", ["mebibytes_beside_threads", 500], 4096 // 64 + 1),
        ("--as=unlimited", ["mebibytes_under_own_limit"], LIBRARY_MIB + 1),  # and its one thread's block
    ],
)
def test_address_space_is_left_to_the_app(limit, arguments, most_mib_lost, libc, sampling):
    command = ["prlimit", limit, program("limits.c", libc), *arguments]
    assert int(plain_output(command)) - int(profiled_output(command, sampling)) <= most_mib_lost


def test_data_is_left_to_the_app(sampling):
    command = ["prlimit", f"--data={20 * MIB}", program("limits.c"), "mebibytes_beside_threads", 100]
    assert int(plain_output(command)) - int(profiled_output(command, sampling)) <= LIBRARY_MIB


@harm
def test_shell_can_still_grow_under_the_limit_that_it_sets(sampling):
    assert_undisturbed(["bash", "-c", 'ulimit -v 24000; text=$(seq 300000); echo "${#text}"'], sampling)


@harm
def test_python_can_still_grow_under_the_limit_that_it_sets(sampling):
    script = """
import os, resource
kept = [bytes(1000) for _ in range(10000)]
resource.setrlimit(resource.RLIMIT_AS, (60 << 20, 60 << 20))
kept = [bytes(1000) for _ in range(20000)]
if os.fork() == 0:
    exec("def made(): return len(kept)")
    print(made())
else:
    os.wait()
"""
    assert_undisturbed(["python3", "-c", script], sampling)


@harm
@needs_root
@pytest.mark.parametrize("scene", ["locks_all", "locks_present", "locks_future", "locks_on_fault", "locks_too_much"])
@pytest.mark.parametrize("threads", [0, 20])
def test_mlockall_under_the_usual_limit_locks_the_same(scene, threads, as_user, sampling):
    command = as_user([f"--memlock={8 * MIB}"], scene, threads)
    plain, profiled = json.loads(plain_output(command)), json.loads(profiled_output(command, sampling))
    assert profiled.pop("locked") == pytest.approx(plain.pop("locked"), abs=64)  # the loader's record of a library
    assert profiled.pop("memory") - plain.pop("memory") < 3 * 1024
    assert profiled == plain


@harm
@needs_root
def test_mlockall_with_no_limit_pins_none_of_ours(sampling):
    command = [program("limits.c"), "locks_all", 100]
    plain, profiled = json.loads(plain_output(command)), json.loads(profiled_output(command, sampling))
    assert profiled["locked"] == pytest.approx(plain["locked"], abs=64)
    assert profiled["memory"] - plain["memory"] < 8 * 1024  # of the 100 MiB that we have mapped


def test_app_that_locks_its_memory_is_profiled():
    assert profile(program("limits.c"), "locks_all", 2)["cpu"].total("lock_and_tell") > 0


@needs_root
@pytest.mark.parametrize("limit, threads, most_lost", [(100, 200, 0), (1024, 300, 128)])
def test_pending_signals_are_left_to_the_app(limit, threads, most_lost, as_user, sampling):
    command = as_user([f"--sigpending={limit}"], "timers", threads)
    assert int(plain_output(command)) == limit
    assert limit - int(profiled_output(command, sampling)) <= most_lost


@needs_root
@pytest.mark.parametrize("scene", ["threads", "forks", "spawns"])
def test_last_process_is_left_to_the_app(scene, as_user, sampling):
    plain = plain_output(as_user(["--nproc=20"], scene))
    assert 16 < int(plain) < 20
    assert profiled_output(as_user(["--nproc=20"], scene), sampling) == plain


@pytest.mark.parametrize(
    "limit, arguments, cause",
    [
        (f"--as={100 * MIB}", ["mebibytes"], "ulimit -v"),
        (f"--as={4096 * MIB}", ["mebibytes_beside_threads", 500], "some threads are not profiled"),
        ("--as=unlimited", ["mebibytes_under_own_limit"], "limited its address space"),
        ("--sigpending=100", ["locks_future", 1], "ulimit -i"),
    ],
)
def test_what_a_limit_leaves_out_is_explained(limit, arguments, cause):
    assert cause in profile("prlimit", limit, program("limits.c"), *arguments).stderr


def test_block_stays_in_the_heap_profile_after_a_failed_realloc():
    assert profile(program("limits.c"), "fails_to_realloc")["heap"].total("allocates_block") == 64 * MIB
    assert profile(program("limits.c"), "fails_to_realloc", 2)["heap"].total("allocates_block") == 0
