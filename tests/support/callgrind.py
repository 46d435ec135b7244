"""Counts a program's instructions with the agent at work in it."""

import re
import subprocess
from pathlib import Path

from support.tools import tool

VALGRIND_FILES = Path("/usr/libexec/valgrind")


def disguised_valgrind(folder):
    """The agent stands down when it sees the library that Valgrind preloads. Callgrind works with an empty one."""
    files = folder / "valgrind"
    if not files.exists():
        files.mkdir()
        for original in VALGRIND_FILES.iterdir():
            if original.name.startswith("vgpreload_core-"):
                subprocess.run(
                    [tool("gcc"), "-shared", "-x", "c", "/dev/null", "-o", files / original.name], check=True
                )
            else:
                (files / original.name).symlink_to(original)
    return {"VALGRIND_LIB": str(files)}


def count_instructions(command, env, folder, *options):
    callgrind = [tool("valgrind"), "--tool=callgrind", f"--callgrind-out-file={folder}/counts", *options]
    env = env | disguised_valgrind(folder)
    report = subprocess.run([*callgrind, *command], env=env, check=True, capture_output=True, text=True).stderr
    assert "not profiled" not in report
    return int(re.search(r"Collected : (\d+)", report)[1])
