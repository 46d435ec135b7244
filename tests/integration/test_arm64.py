"""Everything cross-builds for arm64, and what qemu-user can run gives the same answers."""

import subprocess

import pytest

from support.tools import BIN, BUILD, LIB, ROOT, TOOLS, tool


@pytest.mark.matrix
def test_every_program_builds_and_starts_and_the_injection_is_the_same():
    libraries, built = TOOLS / "arm64", BUILD / "arm64"
    compiler = f"{tool('aarch64-linux-gnu-gcc')} --sysroot={libraries}"
    subprocess.run([ROOT / "hack" / "arm64-libraries", libraries], check=True)
    subprocess.run(["make", f"BUILD={built}", f"CC={compiler}"], cwd=ROOT, check=True)
    for file in LIB.iterdir():
        assert "AArch64" in subprocess.check_output([tool("readelf"), "-h", built / "lib" / file.name], text=True)

    injection = ["inject", "--all", "-f", ROOT / "manifests" / "examples"]
    for name, *arguments in [("podprof", *injection), *((file.name, "--version") for file in BIN.iterdir())]:
        emulated = [tool("qemu-aarch64"), "-L", libraries, built / "bin" / name]
        assert subprocess.check_output([*emulated, *arguments]) == subprocess.check_output([BIN / name, *arguments])
