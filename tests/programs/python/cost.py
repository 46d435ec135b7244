"""Loads for the benchmarks. `cost.py spin SECONDS` runs 32 frames deep; `cost.py allocate COUNT` makes small objects."""

import itertools
import sys
import time


def spin(seconds):
    """Each frame has its own function, file and some twenty lines, and none lies near another in memory."""
    scope, ballast = {"time": time}, []
    padding = "    if seconds < 0:\n        print(seconds, time)\n" * 10
    loop = "end = time.thread_time() + seconds\n    while time.thread_time() < end:\n        for _ in range(200): pass"
    for level in range(30):
        body = f"level_{level - 1}(seconds)" if level else loop
        exec(compile(f"def level_{level}(seconds):\n{padding}    {body}", f"/srv/app/shop/m{level}.py", "exec"), scope)
        ballast += [bytes(size) for size in range(0, 512, 8) for _ in range(40)]
    scope["level_29"](seconds)


def allocate(count):
    for _ in itertools.repeat(None, int(count)):
        object()


globals()[sys.argv[1]](float(sys.argv[2]))
