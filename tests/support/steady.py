"""Static builds of the programs that serve a light load for ever."""

import subprocess

from support.go import build_go
from support.native import folder
from support.tools import PROGRAMS, is_prebuilt, tool


def steady_go():
    return build_go("../platform/steady.go")


def steady_rust():
    binary = folder() / "steady-rust"
    if not is_prebuilt(binary):
        options = ["-O", "-Ctarget-feature=+crt-static", "-Cstrip=debuginfo"]
        subprocess.run([tool("rustc"), *options, "-o", binary, PROGRAMS / "platform" / "steady.rs"], check=True)
    return binary
