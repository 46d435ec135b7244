"""A network with no route out, for whatever would otherwise look for Google."""

import contextlib
import ctypes
import os
import socket
import subprocess
import tempfile
from unittest import mock

import pytest

from support.tools import tool

CLONE_NEWNET = 0x40000000
_libc = ctypes.CDLL(None, use_errno=True)


def is_sealed():
    """Whether this thread's network has nothing but loopback."""
    return [name for _, name in socket.if_nameindex()] == ["lo"]


@contextlib.contextmanager
def no_route_out():
    """Moves this thread into a new network namespace that has only loopback.

    Threads, sockets and programs started inside belong to it. They get an empty home folder, and no proxy, CA or Google
    settings. Skips the test where namespaces cannot be made.
    """
    ip = tool("ip")
    with open("/proc/thread-self/ns/net") as outside, tempfile.TemporaryDirectory() as home:
        if _libc.unshare(CLONE_NEWNET) != 0:
            pytest.skip(f"cannot make a network namespace (it takes root): {os.strerror(ctypes.get_errno())}")
        try:
            subprocess.run([ip, "link", "set", "lo", "up"], check=True)
            assert is_sealed()
            kept = {
                name: value
                for name, value in os.environ.items()
                if not name.upper().endswith("_PROXY")
                and not name.startswith(("GOOGLE_", "GCE_", "GCLOUD_", "CLOUDSDK_", "SSL_CERT_"))
            }
            with mock.patch.dict(os.environ, {**kept, "HOME": home}, clear=True):
                yield
        finally:
            assert _libc.setns(outside.fileno(), CLONE_NEWNET) == 0
