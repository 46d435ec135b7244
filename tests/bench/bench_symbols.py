"""What naming costs for each profile, and the memory that it needs."""

import random
import re
import resource
import subprocess

import pytest

from support.go import build_go
from support.symbols import Naming, output_of
from support.tools import BIN, go_environment, tool

WINDOWS, ROUNDS = 30, 5


def profile_like_addresses(path):
    """For each window, 600 addresses: most in hot code that recurs, some never seen before."""
    size, start = (int(n, 16) for n in re.search(r"\.text +(\w+) +(\w+)", output_of("objdump", "-h", path)).groups())
    chance = random.Random(1)
    spots = [start + chance.randrange(size - 200) for _ in range(2000)]
    weights = [1 / rank**1.5 for rank in range(1, len(spots) + 1)]
    return [spot + chance.randrange(200) for spot in chance.choices(spots, weights, k=600 * WINDOWS)]


def binutils_addr2line(path, _folder):
    return ["addr2line", "-fCie", path]


def go_addr2line(path, folder):
    """binutils finds nothing to read in a stripped Go program."""
    subprocess.run([tool("go", "go"), "build", "-o", folder, "cmd/addr2line"], env=go_environment(), check=True)
    return [folder / "addr2line", path]


def cpu_seconds_of(command, addresses):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output_of(*command, stdin="".join(f"{address:x}\n" for address in addresses))
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


# The file, its peer, the target as a part of the peer's time, and the KiB that may be kept. Each target is about
# twice the usual ratio. valgrind, which the benchmarks need, brings libc6-dbg.
FILES = {
    "stripped redis-server": (lambda: tool("redis-server"), binutils_addr2line, 0.08, 256),
    "libc with libc6-dbg": (
        lambda: output_of("cc", "-print-file-name=libc.so.6").strip(),
        binutils_addr2line,
        0.02,
        256,
    ),
    "a stripped Go server": (lambda: build_go("server.go"), go_addr2line, 1, 256),
    "podprof-collector with DWARF": (lambda: BIN / "podprof-collector", binutils_addr2line, 0.4, 2048),
}


@pytest.mark.parametrize("title", FILES)
def test_naming_beside_addr2line(title, tmp_path, figure):
    find, peer_command, target, most_kib = FILES[title]
    path = find()
    addresses, command = profile_like_addresses(path), peer_command(path, tmp_path)
    namings = [Naming(path, addresses, rounds=WINDOWS) for _ in range(ROUNDS)]
    ours, kept_kib = min(each.last_round_ns for each in namings) / 1e9, max(each.kept_kib for each in namings)
    peer = min(cpu_seconds_of(command, addresses[-600:]) for _ in range(ROUNDS))
    figure(
        f"Naming 600 addresses of {title}: {ours * 1e3:.2f} ms in the steady state, addr2line {peer * 1e3:.1f} ms, "
        f"ratio {ours / peer:.3f} ({target}); {kept_kib} KiB kept"
    )
    assert any(namings[0].frames.values())
    assert ours <= target * peer
    assert kept_kib < most_kib
