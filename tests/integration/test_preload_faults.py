"""Programs that other injectors' preloaded libraries broke."""

import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.go import build_go
from support.native import program
from support.profiling import compile_c, profile
from support.tools import PROGRAMS, tool


def test_a_dynamic_program_with_no_libc_starts(tmp_path):
    flags = ["-nostdlib", "-pie", "-Wl,--entry=begin"]
    bare = compile_c("preload/no_libc.c", tmp_path / "no_libc", *flags)
    described = subprocess.check_output([tool("readelf"), "-dlW", bare], text=True)
    assert "INTERP" in described and "NEEDED" not in described
    assert "symbol" not in profile(bare, status=7).stderr


@pytest.mark.parametrize("section", [".eh_frame", ".eh_frame_hdr", ".note.gnu.build-id"])
def test_a_program_whose_elf_data_is_junk_runs_and_is_sampled(tmp_path, section):
    sound = program("known.c")
    listing = subprocess.check_output([tool("readelf"), "-SW", sound], text=True)
    offset, size = (
        int(text, 16) for text in re.search(rf" {re.escape(section)} +\w+ +\w+ (\w+) (\w+)", listing).groups()
    )
    content = bytearray(sound.read_bytes())
    kept = 12 if section == ".eh_frame_hdr" else 0  # so that the junk after its header is searched
    content[offset + kept : offset + size] = random.Random(0).randbytes(size - kept)
    (tmp_path / "damaged").write_bytes(content)
    (tmp_path / "damaged").chmod(0o755)
    assert profile(tmp_path / "damaged", "split", 0.3, types="cpu")["cpu"].total() > 0


# patchelf moves the headers to the end of the file if data, which it cannot move, lies right behind them.
DATA_FIRST = f"-Wl,-T,{PROGRAMS}/native/data_first.ld"


def with_moved_headers(built):
    subprocess.run([tool("patchelf", "patchelf"), "--set-rpath", "/absent" * 100, built], check=True)
    assert "starting at offset 64\n" not in subprocess.check_output([tool("readelf"), "-lW", built], text=True)
    return built


def test_files_whose_program_headers_patchelf_has_moved_are_read(tmp_path):
    for name in ("first.so", "second.so"):
        with_moved_headers(compile_c("native/plugin.c", tmp_path / name, DATA_FIRST, "-shared", "-fPIC"))
    known = with_moved_headers(compile_c("native/known.c", tmp_path / "known", DATA_FIRST, "-lm"))
    cpu = profile(known, "plugins", cwd=tmp_path, types="cpu")["cpu"]
    assert cpu.share("first_work", "enter", "plugins", "main") > 90


def test_go_program_whose_program_headers_patchelf_has_moved_is_read(tmp_path):
    built = build_go("split.go", "with_c.go", pie=True, link=f"-extldflags={DATA_FIRST}")
    cpu = profile(with_moved_headers(shutil.copy(built, tmp_path)), "split", 0.5, types="cpu")["cpu"]
    assert cpu.share("main.spin") > 80


def test_caller_of_the_old_posix_spawn_gets_that_one(tmp_path):
    (tmp_path / "script").write_text("echo ran")
    (tmp_path / "script").chmod(0o755)
    assert profile(program("old_symbols.c"), tmp_path / "script").stdout == "ran\n"


def test_mmap64_works_on_a_musl_that_has_dropped_it(tmp_path):
    """Debian's musl is older than that, so a copy loses the name."""
    loader = tmp_path / "ld-musl-x86_64.so.1"
    loader.write_bytes(Path("/lib", loader.name).read_bytes().replace(b"\0mmap64\0", b"\0mmap00\0"))
    loader.chmod(0o755)
    profile(loader, program("old_symbols.c", "musl"))
