"""The programs of these tests. hack/nodes runs this file first, to build them and the image outside the guest."""

import shutil
import subprocess

from support.go import build_go
from support.native import folder
from support.pprof import PREBUILT_READER
from support.profiling import compile_c
from support.release import PREBUILT_IMAGE, pack_image
from support.steady import steady_go, steady_rust
from support.tools import go_environment, tool


def crowd():
    return compile_c("nodes/crowd.c", folder() / "crowd")


def split():
    return build_go("split.go")


def first_thread():
    return build_go("first_thread.go")


def answers():
    return build_go("answers.go")


def reader():
    """Before each use, `go tool` would read all of its sources again."""
    built = subprocess.check_output([tool("go", "go"), "tool", "-n", "pprof"], env=go_environment(), text=True)
    shutil.copy(built.strip(), PREBUILT_READER)


if __name__ == "__main__":
    for build in (crowd, split, first_thread, answers, steady_go, steady_rust, reader):
        build()
    pack_image(PREBUILT_IMAGE)
