"""Compares the agent's python/lines.c, built as the library argv[1], with this interpreter's own idea of every line."""

import argparse
import asyncio
import ctypes
import dis
import sys

python_line = ctypes.CDLL(sys.argv[1]).python_line
python_line.argtypes = [ctypes.c_uint, ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint32, ctypes.c_int64]
GAPS = "def f():\n    g(\n" + "\n" * 5000 + "        1,\n    )\n    return [" + "a, " * 400 + "]\n"


def expected(code):
    if hasattr(code, "co_lines"):
        return [(offset, line) for start, end, line in code.co_lines() if line for offset in range(start, end, 2)]
    starts, line = dict(dis.findlinestarts(code)), code.co_firstlineno
    return [(offset, line := starts.get(offset, line)) for offset in range(0, len(code.co_code), 2)]


def check(code):
    table = code.co_linetable if hasattr(code, "co_linetable") else code.co_lnotab
    pairs = expected(code)
    for offset, line in pairs:
        assert python_line(sys.version_info.minor, table, len(table), code.co_firstlineno, offset) == line, (code, line)
    return len(pairs) + sum(check(inner) for inner in code.co_consts if isinstance(inner, type(code)))


sources = [GAPS, open(argparse.__file__).read(), open(asyncio.base_events.__file__).read()]
print(sum(check(compile(source, "source", "exec")) for source in sources))
