"""The unwinder against other tools' readings of real code, and on arm64."""

import json
import re
import subprocess

import pytest

from support.native import program
from support.tools import ROOT, tool


def unwinder(architecture):
    patterns = [
        "agent/unwind/*.c",
        "common/binary/*.c",
        *(f"agent/arch/{architecture}/{n}.c" for n in ("decode", "walk")),
    ]
    return sorted(str(source) for pattern in patterns for source in ROOT.glob(pattern))


def test_instructions_and_frames_of_glibc_are_read_as_objdump_and_its_unwind_data_read_them():
    command = [tool("objdump"), "-d", "-j", ".text", "--insn-width=16", "/lib/x86_64-linux-gnu/libc.so.6"]
    listing = re.findall(r"^ +(\w+):\t([^\t]+)\t", subprocess.check_output(command, text=True), re.MULTILINE)
    # objdump folds FWAIT (9b) into the instruction after it.
    lines = "".join(f"{address} {len(code.split())}\n" for address, code in listing if not code.startswith("9b"))
    inspect = program("inspect.c", "glibc", *unwinder("x86_64"), name="inspect")
    seen = json.loads(subprocess.check_output([inspect], input=lines, text=True))
    assert seen["count"] > 300_000 and seen["wrong_lengths"] == 0
    # The others are calls that never return, or that lead on to a switch.
    assert seen["inferred"] > 0.8 * seen["calls"] and seen["wrong_rules"] < 0.001 * seen["inferred"]


@pytest.mark.parametrize(
    "architecture, compiler, runner",
    [("x86_64", "gcc", []), pytest.param("arm64", "aarch64-linux-gnu-gcc", ["qemu-aarch64"], marks=pytest.mark.matrix)],
    ids=["x86-64", "arm64"],
)
@pytest.mark.parametrize("flags", ["-O0", "-O2 -fomit-frame-pointer"])
def test_unit_test_passes_with_any_optimisation(architecture, compiler, runner, flags, tmp_path):
    source = ROOT / "tests" / "unit" / "agent" / "test_unwind.c"
    build = [tool(compiler), *flags.split(), "-D_GNU_SOURCE", f"-I{ROOT}", source, *unwinder(architecture)]
    subprocess.run([*build, "-o", tmp_path / "test"], check=True)
    subprocess.run(
        [*map(tool, runner), tmp_path / "test"], env={"QEMU_LD_PREFIX": "/usr/aarch64-linux-gnu"}, check=True
    )
