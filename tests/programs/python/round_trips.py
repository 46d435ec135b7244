"""Many short waits from one thread, as in an N+1 query."""

import socket
import subprocess
import time

ours, theirs = socket.socketpair()


def n_plus_one():
    end = time.monotonic() + 3
    while time.monotonic() < end:
        ours.send(b"q")
        ours.recv(1)


with subprocess.Popen(["cat"], stdin=theirs, stdout=theirs) as database:
    n_plus_one()
    database.terminate()
