"""The second build also has the lines that start with "#+"."""

import dataclasses
import json
import time

# + greet = lambda: None


def spin():
    return sum(i * i for i in range(500000))


class Basket:
    def total(self):
        return spin()


@dataclasses.dataclass
class Stock:
    def total(self):
        return spin()


while time.process_time() < 0.6:
    sorted([1], key=lambda _: spin())
    Basket().total()
    Stock().total()
    json.loads(json.dumps([{"a": 1}] * 500, indent=1))
