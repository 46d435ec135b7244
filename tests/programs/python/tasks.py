"""`tasks.py SCENE [LOOP [anyio]]` runs tasks or greenlets, and prints the seconds that each waited, as JSON."""

import asyncio
import contextlib
import json
import os
import sys
import time
from collections import Counter

waited = Counter()


@contextlib.contextmanager
def timed(name):
    began = time.monotonic()
    yield
    waited[name] += time.monotonic() - began


async def inventory():
    with timed("inventory"):
        await asyncio.sleep(3)


async def prices():
    with timed("prices"):
        await asyncio.sleep(1.5)


async def rows():
    for _ in range(3):
        with timed("rows"):
            await asyncio.sleep(0.7)
        yield


async def by_await():
    await inventory()


async def by_task():
    await asyncio.ensure_future(inventory())


async def by_gather():
    await asyncio.gather(inventory(), prices())


async def by_nested_gather():
    await asyncio.gather(by_task())


async def by_wait():
    await asyncio.wait([asyncio.ensure_future(inventory())])


async def by_wait_for():
    await asyncio.wait_for(asyncio.shield(inventory()), 60)


async def by_group():
    async with asyncio.TaskGroup() as group:
        group.create_task(inventory())
        with timed("by_group"):
            await asyncio.sleep(1.5)


async def by_anyio():
    anyio = sys.modules["anyio"]
    async with anyio.create_task_group() as group:
        group.start_soon(inventory)


async def by_generator():
    async for _ in rows():
        pass


async def background():
    with timed("background"):
        await asyncio.sleep(1.7)


async def forgets():
    started = {asyncio.ensure_future(background())}
    next(iter(started)).add_done_callback(started.discard)
    with timed("forgets"):
        await asyncio.gather(asyncio.get_running_loop().run_in_executor(None, time.sleep, 2))


async def chains():
    ways = [by_await, by_task, by_gather, by_nested_gather, by_wait, by_wait_for, by_generator, forgets]
    ways += [by_group] * (sys.version_info >= (3, 11)) + [by_anyio] * ("anyio" in sys.argv)
    await asyncio.gather(*(way() for way in ways))


async def forks():
    waiting = asyncio.ensure_future(inventory())
    await asyncio.sleep(0.1)
    if os.fork() == 0:
        os._exit(0)
    await waiting


async def computes():
    for _ in range(100):
        end = time.thread_time() + 0.01
        while time.thread_time() < end:
            pass
        await asyncio.sleep(0)


async def many_of(event):
    await event.wait()


async def few_of(event):
    await event.wait()


async def crowd():
    """It stays until its input ends."""
    event, count = asyncio.Event(), int(os.environ["TASKS"])
    tasks = [asyncio.ensure_future((many_of if i % 4 else few_of)(event)) for i in range(count)]
    await asyncio.sleep(0)
    print(len(tasks), flush=True)
    asyncio.get_running_loop().add_reader(0, event.set)
    await event.wait()


async def churn():
    """Tasks come and go as fast as they can, some in a subclass and some cancelled."""

    class Mine(asyncio.Task):
        pass

    async def short(depth):
        await (short(depth - 1) if depth else asyncio.sleep(0))
        return depth

    assert type(asyncio.Future.__new__(asyncio.Task)) is asyncio.Task
    for _ in range(200):
        doomed = asyncio.ensure_future(asyncio.sleep(9))
        assert await asyncio.gather(*(short(i % 5) for i in range(50)), Mine(short(7))) == [*range(5)] * 10 + [7]
        doomed.cancel()


def greenlets():
    import gevent

    def fetch(name, seconds):
        with timed(name):
            gevent.sleep(seconds)

    def slow():
        sorted([2.5], key=lambda seconds: fetch("slow", seconds))  # through a call to C

    def quick():
        for _ in range(200):
            fetch("quick", 0.01)

    workers = [gevent.spawn(slow), gevent.spawn(slow), gevent.spawn(quick)]
    with timed("greenlets"):
        gevent.joinall(workers, raise_error=True)


if __name__ == "__main__":
    scene = globals()[sys.argv[1]]
    if scene is greenlets:
        scene()
    else:
        modules = [__import__(name) for name in sys.argv[2:]] or [asyncio]
        loop = modules[0].new_event_loop()
        loop.run_until_complete(scene())
    print(json.dumps(waited))
