"""Runs the sidecar's naming on one file, outside a sidecar, and reads files with binutils for comparison."""

import functools
import json
import os
import subprocess
from collections import namedtuple
from pathlib import Path

from support.tools import BUILD, ROOT

Frame = namedtuple("Frame", "name system_name file line")


def output_of(*command, stdin=""):
    words = [str(word) for word in command]
    return subprocess.run(words, input=stdin, check=True, stdout=subprocess.PIPE, text=True, cwd=ROOT).stdout


@functools.cache
def _driver():
    sources = [*ROOT.glob("common/symbols/*.c"), ROOT / "tests/programs/symbols/name_addresses.c"]
    objects = [f"build/obj/{source.relative_to(ROOT).with_suffix('.o')}" for source in sources] + ["build/obj/common.a"]
    output_of("make", *objects)
    libraries = ["-lcjson", "-lz", "-llzma", "-liberty", "-ldw", "-lelf", "-lm"]
    draft = BUILD / f"name_addresses.{os.getpid()}"  # another test process may be running the program
    output_of("cc", "-o", draft, *objects, *libraries)
    return draft.replace(BUILD / "name_addresses")


class Naming:
    """`frames` and `starts` go by address. `path` is taken beneath `root`."""

    def __init__(self, path, addresses, root="/", budget=8 << 20, rounds=1):
        listing = "".join(f"{address:x}\n" for address in addresses)
        answer = json.loads(output_of(_driver(), root, path, budget, rounds, stdin=listing))
        found = answer["addresses"][:-1]
        self.frames = {address: [Frame(*frame) for frame in frames] for address, _, frames in found}
        self.starts = {address: start for address, start, _ in found}
        self.problem, self.build_id = answer["problem"], answer["build_id"]
        self.last_round_ns, self.kept_kib = answer["last_round_ns"], answer["kept_kib"]
        self.peak_kib = answer["peak_kib"]

    def function(self, address):
        """The name of the function that holds the address, or None."""
        return self.frames[address][-1].name if self.frames[address] else None


def functions_of(path, *options):
    """Each function's addresses, by its mangled name."""
    rows = [line.split() for line in output_of("nm", "-S", "--defined-only", *options, Path(path)).splitlines()]
    sized = (row if len(row) == 4 else [row[0], "0", *row[1:]] for row in rows)
    return {name: range(int(at, 16), int(at, 16) + int(size, 16)) for at, size, kind, name in sized if kind in "TtWi"}
