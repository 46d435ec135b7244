"""What naming costs for each profile, and the memory that it needs."""

import random
import re
import resource

from support.go import build_go
from support.symbols import Naming, output_of
from support.tools import BIN, tool

WINDOWS = 30


def profile_like_addresses(path):
    """For each window, 600 addresses: most in hot code that recurs, some never seen before."""
    size, start = (int(n, 16) for n in re.search(r"\.text +(\w+) +(\w+)", output_of("objdump", "-h", path)).groups())
    chance = random.Random(1)
    spots = [start + chance.randrange(size - 200) for _ in range(2000)]
    weights = [1 / rank**1.5 for rank in range(1, len(spots) + 1)]
    return [spot + chance.randrange(200) for spot in chance.choices(spots, weights, k=600 * WINDOWS)]


def test_naming_beside_addr2line(figure):
    files = {
        "redis-server (stripped)": tool("redis-server"),
        "libc": output_of("cc", "-print-file-name=libc.so.6").strip(),
        "a Go server (stripped)": build_go("server.go"),
        "podprof-collector (DWARF)": BIN / "podprof-collector",
    }
    for title, path in files.items():
        addresses = profile_like_addresses(path)
        naming = Naming(path, addresses, rounds=WINDOWS)
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        output_of("addr2line", "-fCie", path, stdin="".join(f"{address:x}\n" for address in addresses[-600:]))
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        peer = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        figure(
            f"Naming 600 addresses of {title}: {naming.last_round_ns / 1e6:.1f} ms in the steady state "
            f"(addr2line {peer * 1e3:.0f} ms); {naming.kept_kib} KiB kept"
        )
        assert naming.kept_kib < (2048 if "DWARF" in title else 256)
        assert naming.last_round_ns / 1e9 < peer or "Go" in title  # addr2line finds nothing to read in stripped Go
