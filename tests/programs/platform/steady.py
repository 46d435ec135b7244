"""Serves a light, steady load for ever: some computing, some garbage, and a bounded cache."""

import json
import signal
import sys
import time


def handle_order(number):
    return json.dumps([{"item": item, "price": item * number % 97} for item in range(1500)])


signal.signal(signal.SIGTERM, lambda *_: sys.exit())
cache = {}
for order in range(10**9):
    cache[order % 50] = handle_order(order)
    time.sleep(0.1)
