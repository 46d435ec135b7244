"""Small objects by the million, and leaks among them. `busy.py NAME` prints the bytes that each function made."""

import json
import signal
import sys
import tracemalloc
from collections import Counter

LENGTH = 200
SIZE = sys.getsizeof(bytes(LENGTH))
facts = Counter()
kept = [None] * 2_000_000  # whole from the start, so that a leak makes no call to malloc
slots = iter(range(len(kept)))


def make(length):
    return b"x" * length


def churn(rounds):
    """Calls malloc as often as a real app does."""
    for _ in range(rounds):
        for _ in range(50):
            make(LENGTH)
        make(4 * LENGTH)
    facts["churn"] += rounds * (51 * SIZE + 3 * LENGTH)


def leak(count):
    for _ in range(count):
        kept[next(slots)] = make(LENGTH)
    facts["leak"] += count * SIZE


def trickle():
    for _ in range(100_000):
        churn(4)
        leak(10)


def bursts():
    for _ in range(1000):
        churn(400)
        leak(1000)


def one_burst():
    churn(200_000)
    leak(1_000_000)
    churn(10_000)


def in_step_with_a_timer():
    """The period is that of podprof's own, outside a window."""
    signal.signal(signal.SIGPROF, lambda *_: leak(20_000))
    signal.setitimer(signal.ITIMER_PROF, 0.049505, 0.049505)
    while facts["leak"] < 1_000_000 * SIZE:
        churn(10)
    signal.setitimer(signal.ITIMER_PROF, 0)


def under_tracemalloc():
    churn(200_000)
    tracemalloc.start()
    leak(500_000)
    assert tracemalloc.get_traced_memory()[0] >= facts["leak"]
    tracemalloc.stop()
    churn(10_000)
    leak(500_000)


globals()[sys.argv[1]]()
print(json.dumps(facts))
