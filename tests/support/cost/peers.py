"""Other profilers, at podprof's 100 samples a second. "cpu" takes that type alone, and "all" whichever it has."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Optional

from support.go import build_go
from support.profiling import compile_c
from support.tools import BUILD, tool


@dataclass(frozen=True)
class Peer:
    name: str
    options: tuple = ()  # they go after the program's name
    environment: Callable = field(default=dict)
    attach: Optional[Callable] = None  # a command, from the id of the process that does the work


@functools.cache
def _gperftools():
    folder = BUILD / "tests" / "programs" / "cost"
    folder.mkdir(parents=True, exist_ok=True)
    for_children = compile_c("cost/profile_children.c", folder / "profile_children.so", "-shared", "-fPIC")
    return {"LD_PRELOAD": f"libprofiler.so.0:{for_children}", "CPUPROFILE": "/dev/null"}


def _py_spy(*options):
    record = ["record", "--rate", 100, "--format", "raw", "--output", "spy", *options]
    return Peer("py-spy", attach=lambda pid: [tool("py-spy", "py-spy"), *record, "--pid", pid])


def _flight_recorder(*events):
    settings = ["+jdk.ExecutionSample#enabled=true", "+jdk.ExecutionSample#period=10ms"]
    for event, setting in events:
        settings += [f"+jdk.{event}#{each}" for each in ("enabled=true", "stackTrace=true", setting)]
    recording = f"-XX:StartFlightRecording:settings=none,{','.join(settings)}"
    return Peer("JFR", (recording, "-Xlog:jfr+startup=off", "-Djava.io.tmpdir=."))


_V8_CPU = ("--cpu-prof", "--cpu-prof-interval=10000")
_JAVA_EVENTS = [
    ("NativeMethodSample", "period=10ms"),
    ("ObjectAllocationSample", "throttle=300/s"),
    ("OldObjectSample", "cutoff=0ns"),
    ("JavaMonitorEnter", "threshold=200us"),
    ("ThreadPark", "threshold=200us"),
]

NATIVE = {"cpu": Peer("gperftools", environment=_gperftools)}
ON_JEMALLOC = NATIVE | {
    "all": Peer("gperftools and jemalloc", environment=lambda: _gperftools() | {"MALLOC_CONF": "prof:true"})
}
PYTHON = {"cpu": _py_spy()}
NODE = {"cpu": Peer("V8", _V8_CPU), "all": Peer("V8", (*_V8_CPU, "--heap-prof"))}
JAVA = {"cpu": _flight_recorder(), "all": _flight_recorder(*_JAVA_EVENTS)}
_WITH_PPROF = "../cost/server.go", "../cost/own_profiler.go"
GO = {"cpu": Peer("runtime/pprof", environment=lambda: {"OWN_PROFILER": str(build_go(*_WITH_PPROF))})}
