"""Loads for the benchmarks: `spin` and `time_samples` run 32 frames deep, and `allocate COUNT` makes small objects."""

import sys

import spinner


def deeply(statements):
    """Each frame has its own function, file and some twenty lines, and none lies near another in memory."""
    scope, ballast = {"spinner": spinner}, []
    padding = "    if level < 0:\n        print(level, len(__name__))\n" * 10
    for level in range(31):
        body = f"level_{level - 1}(level + 1)" if level else statements
        exec(compile(f"def level_{level}(level):\n{padding}    {body}", f"/srv/app/shop/m{level}.py", "exec"), scope)
        ballast += [bytes(size) for size in range(0, 512, 8) for _ in range(40)]
    return scope["level_30"]


if sys.argv[1] == "spin":
    deeply("print(flush=True)\n    while True: pass")(0)
elif sys.argv[1] == "time_samples":
    deeply("while True: print(*spinner.time_samples(50), flush=True)")(0)
else:
    spinner.make_objects(int(sys.argv[2]))
