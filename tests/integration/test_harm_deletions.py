"""The hooks on the calls that delete a file change nothing for the app, and the sidecar gives a file's room back."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.harm import plain_output, profiled_output
from support.native import LIBCS, idle, plugins, preload, program, whole_run
from support.profiling import profile


def deleter(scene, folder, libc="glibc", library=None):
    return [program("deleter.c", libc), scene, library or plugins(libc) / "first.so", tempfile.mkdtemp(dir=folder)]


@pytest.mark.harm
@pytest.mark.parametrize("libc", LIBCS)
@pytest.mark.parametrize("scene", ["locks", "bad_paths", "in_handler", "in_confined_child", "with_signals_blocked"])
def test_a_deletion_is_undisturbed(scene, libc, sampling, tmp_path):
    assert profiled_output(deleter(scene, tmp_path, libc), sampling) == plain_output(deleter(scene, tmp_path, libc))


@pytest.mark.parametrize("libc", LIBCS)
def test_a_file_that_takes_a_librarys_descriptor_is_not_handed_over(libc, tmp_path):
    with whole_run(tmp_path) as sidecar:
        os.kill(sidecar.worker, signal.SIGSTOP)  # what it is sent then stays open, and locked
        assert profiled_output(deleter("reuses_number", tmp_path, libc), preload(sidecar)) == ""


@pytest.mark.harm
@pytest.mark.parametrize("libc", LIBCS)
def test_a_deleted_library_keeps_its_names(libc, tmp_path):
    assert profile(*deleter("allocates", tmp_path, libc), types="alloc")["alloc"].share("allocate") > 80


def holds_copy(sidecar, name="libcopy.so"):
    for link in Path(f"/proc/{sidecar.worker}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if name in os.readlink(link):
                return True
    return False


@contextlib.contextmanager
def after_deleting(sidecar, command):
    with subprocess.Popen(command, env=preload(sidecar), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as app:
        assert app.stdout.readline() == b"deleted\n"
        yield app


@pytest.mark.parametrize("libc", ["glibc", "glibc-2.17"])  # musl never unloads
def test_a_deleted_library_is_held_until_it_is_unloaded(libc, tmp_path):
    command = deleter("unloads", tmp_path, libc)
    with idle(tmp_path) as sidecar, after_deleting(sidecar, command) as app:
        sidecar.wait(lambda: holds_copy(sidecar), "the library to be handed over")
        os.write(app.stdin.fileno(), b"\n")
        assert app.stdout.readline() == b"unloaded\n"
        sidecar.wait(lambda: not holds_copy(sidecar), "the library to be released")
        assert holds_copy(sidecar, "liblasting.so")


def test_a_library_over_the_limit_is_not_held(tmp_path):
    large = shutil.copy(plugins() / "first.so", tmp_path)
    os.truncate(large, 256 << 20)
    command = deleter("unloads", tmp_path, library=large)
    with idle(tmp_path) as sidecar, after_deleting(sidecar, command):
        sidecar.wait(lambda: "libcopy.so may have no function names" in str(sidecar.status()), "the reason")
        assert not holds_copy(sidecar)
