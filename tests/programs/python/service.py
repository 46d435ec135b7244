"""A WSGI app. Each worker serves from a function named for its pid, so that a profile shows which were sampled."""

import functools
import os
import time

CATALOGUE = list(map(bytes, [400] * 30_000))  # enough that the heap is sure to have a sample of it


def price_cart():
    end = time.thread_time() + 0.015
    while time.thread_time() < end:
        [str(number) for number in range(100)]
    return bytes(4_000_000)


def ask_database():
    time.sleep(0.02)


@functools.cache
def handler_of(pid):
    scope = dict(globals())
    exec(f"def worker_{pid}():\n    price_cart()\n    ask_database()", scope)
    return scope[f"worker_{pid}"]


def application(environ, start_response):
    handler_of(os.getpid())()
    body = str(os.getpid()).encode()
    start_response("200 OK", [("Content-Length", str(len(body)))])
    return [body]
