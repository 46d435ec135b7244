"""Programs whose profiles are known. `known.py NAME` runs one, and prints what it measured of itself."""

import asyncio
import functools
import gc
import itertools
import json
import multiprocessing
import os
import re
import sys
import threading
import time
import warnings
from collections import Counter

facts = Counter()
kept = []


def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(2000):
            pass


def timed(clock, function, *arguments):
    start = clock()
    function(*arguments)
    facts[function.__name__] += clock() - start


class Cart:
    def price(self, seconds):
        burn(seconds)  # line: price


def render(seconds):
    def rows():
        yield burn(seconds)  # line: rows

    return sorted([0], key=lambda _: list(rows()))


def größe_計算(seconds):
    burn(
        seconds,
    )


def cpu():
    for _ in range(4):
        timed(time.thread_time, Cart().price, 0.3)
        timed(time.thread_time, render, 0.15)
        timed(time.thread_time, größe_計算, 0.1)


def nap():
    time.sleep(3)  # line: nap


def wait_for_event():
    threading.Event().wait(1.8)


def work():
    burn(0.3)


def wall_alone():
    for function in nap, wait_for_event, work:
        timed(time.monotonic, function)


def run_threads(functions):
    threads = [threading.Thread(target=timed, args=(time.monotonic, function)) for function in functions]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def wall_threads():
    run_threads([nap, wait_for_event, work])


def contend():
    run_threads([work, work, work])


def park(arrived):
    arrived.release()
    threading.Event().wait()


def parked():
    arrived = threading.Semaphore(0)
    for _ in range(40):
        threading.Thread(target=park, args=(arrived,), daemon=True).start()
        arrived.acquire()
    time.sleep(1.5)
    os._exit(0)


def leak_small(count, size=415):
    slots = [None] * count
    for i in range(count):
        slots[i] = b"x" * size  # line: leak_small
    facts["leak_small"] = count * sys.getsizeof(slots[0])
    kept.append(slots)


def leak_large(count, size=4000):
    for _ in range(count):
        kept.append(b"x" * size)
    facts["leak_large"] = count * sys.getsizeof(kept[-1])


def churn(count, size=415):
    for _ in itertools.repeat(None, count):
        item = b"x" * size
    facts["churn"] = count * sys.getsizeof(item)


def memory():
    """The small objects give some 750 samples, which makes 15% four standard deviations."""
    leak_small(880_000)
    leak_large(25_000)
    churn(880_000)


def zeroed(count):
    kept.append([bytes(415) for _ in range(count)])


def regrown(count):
    for _ in range(count):
        item = bytearray(b"x")
        item += b"x" * 30
        item *= 16
        kept.append(item)


def resized():
    """Small blocks from calloc and realloc: once to be freed, and once to stay."""
    for _ in range(2):
        kept.clear()
        zeroed(880_000)
        regrown(700_000)
    facts["zeroed"] = 880_000 * (sys.getsizeof(bytes(415)) + 8)
    facts["regrown"] = 700_000 * (sys.getsizeof(kept[-1]) + 8)


def own_gils():
    from concurrent import interpreters

    source = "def churn(size=415):\n for _ in [0] * 1_500_000: item = b'x' * size\nchurn()"
    run_threads([lambda: interpreters.create().exec(source)] * 2)
    facts["churn"] = 2 * 1_500_000 * (sys.getsizeof(b"x" * 415) + 8)


def siblings():
    """Each child allocates 31 KB from each of 256 lines."""
    steps = compile("churn(70)\n" * 256, "steps", "exec")
    for _ in range(24):
        os.waitpid(os.fork() or exec(steps) or os._exit(0), 0)


def newest_interpreter():
    """Puts an untouched page at the head of the list of interpreters, while it takes new arenas."""
    import ctypes
    import mmap

    api, page, is_resident = ctypes.pythonapi, mmap.mmap(-1, 1 << 16), (ctypes.c_ubyte * 16)()
    api.PyInterpreterState_Main.restype = ctypes.c_size_t
    main, address = api.PyInterpreterState_Main(), ctypes.addressof(ctypes.c_char.from_buffer(page))
    runtime = (ctypes.c_size_t * 256).in_dll(api, "_PyRuntime")
    head = list(runtime).index(main)
    runtime[head] = address
    leak_small(20_000)
    runtime[head] = main
    assert ctypes.CDLL(None).mincore(ctypes.c_void_p(address), ctypes.c_size_t(len(page)), is_resident) == 0
    facts["pages_read"] = sum(flags & 1 for flags in is_resident)


def reused_code():
    """Each function is freed before the next is made, and so takes over its addresses."""
    addresses = Counter()
    for i in range(100, 400):
        scope = {}
        source = "\n" * (i % 7) + f"def made_{i}(size):\n    return bytes(size)"
        exec(compile(source, f"file_{i}", "exec"), scope)
        addresses[id(scope[f"made_{i}"].__code__)] += 1
        scope[f"made_{i}"](i * 100_000)
        scope.clear()
        gc.collect(0)  # a free-threaded build frees code only then
    facts["reuses"] = sum(count - 1 for count in addresses.values())


async def query():
    burn(0.3)


async def view():
    await asyncio.sleep(0)
    await query()


async def handle():
    await view()


async def serve():
    await asyncio.gather(handle(), handle(), handle())


def coroutines():
    asyncio.run(serve())


def decorate(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        return function(*arguments)

    return wrapper


class Base:
    def __init__(self):
        self.total  # noqa: B018

    @property
    def total(self):
        return self.decorated()

    @decorate
    def decorated(self):
        return self.static()

    @staticmethod
    def static():
        return [bytes(20_000_000) for _ in range(1)]


class Derived(Base):
    def __init__(self):
        super().__init__()


def names():
    for _ in range(30):  # often enough for the interpreter to specialise the calls
        Derived()


def child_work(seconds):
    burn(seconds)


def processes():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for method in "fork", "spawn", "forkserver":
            child = multiprocessing.get_context(method).Process(target=child_work, args=(0.3,))
            child.start()
            child.join()
            assert child.exitcode == 0


def forks():
    """Python counts the process's threads when it forks, and warns if there are others."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(2):
            burn(0.05)
            time.sleep(0.05)
            os.waitpid(os.fork() or os._exit(0), 0)
            run_threads([lambda: None])
            while len(os.listdir("/proc/self/task")) > 2:
                time.sleep(0.01)
    facts["warnings"] = len(caught)


def dive(depth):
    return dive(depth - 1) if depth else burn(0.6)


def deep():
    dive(800)


def add_one(value):
    return value + 1


def callback():
    for value in range(200):
        add_one(value)


def extension():
    import spinner

    for _ in range(2):
        spinner.spin(0.2)  # line: spin
        spinner.call_back(callback, 0.4)  # line: call_back
    spinner.hold(100_000_000)  # line: hold


def plunge(depth):
    """Deep enough for the interpreter to map and unmap a chunk of its frame stack."""
    a = b = c = d = e = f = g = h = i = j = k = m = n = o = p = q = r = s = t = u = v = w = x = y = z = 0  # noqa: F841
    return plunge(depth - 1) if depth else 0


def inner():
    yield 1


def outer():
    yield from inner()


def upheaval(seconds):
    """Spends its time entering and leaving frames, in every way."""
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        exec("(lambda: 0)()")
        sum(map(add_one, range(30)))
        Cart()
        plunge(70)
        generator = outer()
        next(generator)
        try:
            generator.throw(KeyError)
        except KeyError:
            pass


def flicker():
    for _ in range(3):
        sorted([0], key=lambda _: time.sleep(0.001) or plunge(70))


def storm():
    import spinner

    def start_threads():
        while True:
            run_threads([flicker] * 4)

    threading.Thread(target=start_threads, daemon=True).start()
    with open("/proc/self/timers") as timers:
        spinner.storm(int(re.search(r"signal: \d+/(\w+)", timers.read())[1], 16))
    upheaval(float(os.environ.get("STORM_SECONDS", 1)))
    spinner.call_back(one_call, 0.2)


def one_call():
    pass


def traced():
    import tracemalloc

    tracemalloc.start()
    churn(1000)
    facts["traced"] = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    churn(880_000)
    leak_large(25_000)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
    print(json.dumps(facts))
