"""Threads that compute, allocate and sleep, and a child process. The output is always the same."""

import hashlib
import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor


def run_errand(number):
    text = json.dumps([{"item": item, "price": item * number % 97} for item in range(5000)])
    time.sleep(0.005)
    return hashlib.sha256(text.encode()).hexdigest()[:8]


with ThreadPoolExecutor(4) as pool:
    print(*pool.map(run_errand, range(40)))
print(subprocess.check_output(["echo", "child"], text=True), end="")
