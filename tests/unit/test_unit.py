"""Runs each cmocka program, which `make unit-tests` builds with ASan and UBSan."""

import subprocess

import pytest

from support.tools import BUILD, ROOT

SOURCES = sorted(path.relative_to(ROOT).with_suffix("") for path in (ROOT / "tests" / "unit").rglob("test_*.c"))


@pytest.mark.parametrize("program", SOURCES, ids=lambda path: "/".join(path.parts[2:]))
def test_program_passes(program):
    subprocess.run([BUILD / program], cwd=ROOT, check=True, timeout=300)
