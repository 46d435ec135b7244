"""A web handler's diet: small objects, JSON and text. One batch for each byte of input."""

import json
import os


def handle(n):
    order = {"id": n, "lines": [{"sku": f"sku-{n}-{i}", "price": i * 1.5, "tags": ["a", str(i)]} for i in range(20)]}
    return len("".join(f"<li>{line['sku']}</li>" for line in json.loads(json.dumps(order))["lines"]))


while turn := os.read(0, 1):
    sum(handle(n) for n in range(1000, 1100))
    os.write(1, turn)
