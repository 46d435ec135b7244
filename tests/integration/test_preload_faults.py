"""Programs that other injectors' preloaded libraries broke."""

import random
import re
import subprocess

import pytest

from support.native import program
from support.profiling import compile_c, profile
from support.tools import tool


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


def with_moved_headers(folder, name, source, *flags):
    """patchelf moves them to the end of the file if data, which it cannot move, lies right behind them."""
    (folder / "early.ld").write_text("SECTIONS { .early : { *(.rodata*) LONG(0) } } INSERT AFTER .note.gnu.build-id;")
    built = compile_c(source, folder / name, f"-Wl,-T,{folder}/early.ld", *flags)
    subprocess.run([tool("patchelf", "patchelf"), "--set-rpath", "/absent" * 100, built], check=True)
    assert "starting at offset 64\n" not in subprocess.check_output([tool("readelf"), "-lW", built], text=True)
    return built


def test_files_whose_program_headers_patchelf_has_moved_are_read(tmp_path):
    for name in ("first.so", "second.so"):
        with_moved_headers(tmp_path, name, "native/plugin.c", "-shared", "-fPIC")
    known = with_moved_headers(tmp_path, "known", "native/known.c", "-lm")
    cpu = profile(known, "plugins", cwd=tmp_path, types="cpu")["cpu"]
    assert cpu.share("first_work", "enter", "plugins", "main") > 90
