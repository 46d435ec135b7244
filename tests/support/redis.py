"""Debian's redis-server, on a socket in a folder of the test's."""

import subprocess

from support.tools import tool, wait_for


def server_command(folder):
    return [tool("redis-server"), "--port", "0", "--unixsocket", folder / "redis", "--dir", folder, "--logfile", "log"]


def ask(folder, *words):
    wait_for((folder / "redis").exists, "redis")
    return subprocess.check_output([tool("redis-cli"), "-s", folder / "redis", *map(str, words)], text=True).strip()


def load_command(folder, *options):
    return [tool("redis-benchmark"), "-s", folder / "redis", "-q", "-r", "100000", *map(str, options)]
