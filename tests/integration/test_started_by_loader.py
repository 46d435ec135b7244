"""A program that is started as `ld.so ./app` has the profile that it has when it is started by itself."""

import re

import pytest

from support.node import node_program
from support.profiling import compile_c, profile
from support.python import interpreter
from support.symbols import output_of


def loader_of(program):
    return re.search(r"interpreter: (.*)\]", output_of("readelf", "-l", program))[1]


@pytest.mark.parametrize(
    ("compiler", "flags"), [("gcc", ["-pie"]), ("gcc", ["-no-pie", "-Wl,--build-id=none"]), ("musl-gcc", [])]
)
def test_a_native_program_has_its_names_and_whole_stacks(tmp_path, compiler, flags):
    program = compile_c("symbols/spin.c", tmp_path / "an app", *flags, compiler=compiler)

    def hottest_stack(*command):
        run = profile(*command, types="cpu", cwd=tmp_path)
        assert "no function names" not in run.stderr
        return max(run["cpu"].samples, key=lambda sample: sample.values[-1]).names

    direct = hottest_stack(program)
    assert direct[:2] == ["spin", "main"]
    assert hottest_stack(loader_of(program), "--argv0", "other", "./an app") == direct


PYTHON = "import time\ndef spin():\n    while time.process_time() < 0.4: sum(range(9999))\nspin()"
NODE = "function spin() { while (process.cpuUsage().user < 5e5) for (let i = 0; i < 1e6; i++); } spin()"


@pytest.mark.parametrize("runtime", ["python", "node"])
def test_a_runtime_is_still_detected(runtime):
    command = [interpreter("debian"), "-c", PYTHON] if runtime == "python" else [node_program("24"), "-e", NODE]
    run = profile(loader_of(command[0]), *command, types="cpu")
    assert run["cpu"].share("spin") > 50 and "no function names" not in run.stderr
