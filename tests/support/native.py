"""Builds the native test programs, once each, for each libc, and gives them a sidecar."""

import functools

import pytest

from support.profiling import ALL_TYPES, compile_c
from support.sidecar import Sidecar
from support.tools import BUILD, TOOLS

LIBCS = ["glibc", "glibc-2.17", "musl"]
SYSROOT = TOOLS / "glibc-2.17" / "x86_64-conda-linux-gnu" / "sysroot"


def folder(libc="glibc"):
    path = BUILD / "tests" / "programs" / "native" / libc
    path.mkdir(parents=True, exist_ok=True)
    return path


def _flags(libc):
    if libc == "musl":  # it has no kernel headers of its own
        return ["-idirafter", "/usr/include", "-idirafter", "/usr/include/x86_64-linux-gnu"]
    if libc == "glibc":
        return []
    if not SYSROOT.exists():
        pytest.skip("glibc 2.17 is not installed in .tools")
    libraries = f"{SYSROOT}/lib64:{SYSROOT.parents[1]}/lib"
    loading = f"-Wl,--dynamic-linker={SYSROOT}/lib64/ld-2.17.so,--disable-new-dtags,-rpath={libraries}"
    return [f"--sysroot={SYSROOT}", f"-B{SYSROOT}/usr/lib64", f"-L{SYSROOT}/usr/lib64", loading, "-ldl", "-lrt"]


@functools.cache
def program(source, libc="glibc", *flags, name=None):
    compiler = "musl-gcc" if libc == "musl" else "g++" if source.endswith(".cc") else "gcc"
    name = name or "".join(filter(str.isalnum, source.split(".")[0] + "".join(flags)))[-60:]
    return compile_c(f"native/{source}", folder(libc) / name, *flags, *_flags(libc), "-lm", compiler=compiler)


def plugins(libc="glibc"):
    """A folder with first.so and second.so."""
    program("plugin.c", libc, "-shared", "-fPIC", name="first.so")
    program("plugin.c", libc, "-shared", "-fPIC", "-DNAME=second_work", "-DFRAME_BYTES=900", name="second.so")
    return folder(libc)


def to_files(out, types=ALL_TYPES, **settings):
    sidecar = Sidecar({"kind": "files", "folder": str(out)}, apps=False, types=types, **settings)
    sidecar.folder.chmod(0o755)  # for programs that change user
    return sidecar


def whole_run(out, **settings):
    """A sidecar whose windows stay open until it stops."""
    return to_files(out, schedule={"kind": "whole-run"}, **settings)


def idle(out):
    """A sidecar that allows all six types, and opens no window while a benchmark runs."""
    return to_files(out, schedule={"kind": "local", "intervalSeconds": 86400, "windowSeconds": 1})


def launcher(sidecar, container="shop"):
    return sidecar.volume / "containers" / container / "podprof-launch"


def preload(sidecar, container="shop"):
    return {"LD_PRELOAD": str(sidecar.volume / "containers" / container / "libpodprof.so")}
