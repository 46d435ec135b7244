"""`podprof run` keeps out of its command's way, and says what is wrong with its options."""

import os
import signal
import subprocess

import pytest

from support.native import program
from support.profiling import PRINT_PRELOAD, profile, read_profiles, run_command
from support.tools import BIN


def test_input_output_and_status_are_the_commands():
    run = profile("sh", "-c", "cat; echo warning >&2; exit 7", input="text", status=7)
    assert (run.stdout, run.stderr) == ("text", "warning\n")


def test_only_the_types_asked_for_are_written():
    assert sorted(profile(program("known.c"), "split", 0.1, types="cpu,HEAP").files) == ["cpu", "heap"]


def test_commands_own_preload_stays_and_the_volume_goes(tmp_path):
    env = {"LD_PRELOAD": "libjemalloc.so.2", "TMPDIR": "/tmp"}
    agent, own = profile("/bin/sh", "-c", PRINT_PRELOAD, env=env).stdout.strip().split(":")
    assert own == "libjemalloc.so.2"
    assert agent.startswith("/tmp/podprof-") and not os.path.exists("/".join(agent.split("/")[:3]))


def test_a_preloaded_sanitizer_stays_first():
    """The loader passes over a library that is missing, so the name is enough."""
    env = {"LD_PRELOAD": "/absent/libasan.so.8 libjemalloc.so.2", "TMPDIR": "/tmp"}
    libraries = profile("/bin/sh", "-c", PRINT_PRELOAD, env=env).stdout.replace(":", " ").split()
    assert list(map(os.path.basename, libraries)) == ["libasan.so.8", "libpodprof.so", "libjemalloc.so.2"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_signal_reaches_the_command_and_the_profiles_are_written(number, tmp_path):
    command = run_command(tmp_path, "sh", "-c", "echo up; exec sleep 60")
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=restore) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait(30) == 128 + number
    assert "wall" in read_profiles(tmp_path)


def test_an_earlier_runs_profile_does_not_pass_for_this_ones(tmp_path):
    for kind in ("cpu", "heap"):
        (tmp_path / f"{kind}.pb.gz").write_bytes(b"earlier")
    command = run_command(tmp_path, program("known.c", "musl", "-static"), "split", 0.01, types="heap")
    subprocess.run(command, capture_output=True, check=True)
    assert read_profiles(tmp_path) == {"cpu": b"earlier"}


def test_type_that_a_static_program_cannot_give_is_explained():
    run = profile(program("known.c", "musl", "-static"), "split", 0.01, types="heap")
    assert "a static program gives only cpu" in run.stderr


@pytest.mark.parametrize(
    "arguments, status, cause",
    [
        ("--out OUT", 2, "name a command"),
        ("-- true", 2, "either --out or --backend"),
        ("--out OUT --types cpu,memory -- true", 2, '"memory" is not a profile type'),
        ("--out OUT --types , -- true", 2, "no profile type is named"),
        ("--out /proc/none -- true", 2, "/proc/none"),
        ("--backend collector -- true", 2, "--service"),
        ("--backend tape --service a --service-version 1 -- true", 2, "tape"),
        ("--out OUT --pprof-port 70000 -- true", 2, "65535"),
        ("--out OUT -- /no/such/program", 127, "No such file"),
        ("--out OUT -- no-such-program", 127, "No such file"),
        ("--out OUT -- /etc/passwd", 126, "Permission denied"),
    ],
)
def test_mistake_is_named(arguments, status, cause, tmp_path):
    words = arguments.replace("OUT", str(tmp_path)).split()
    result = subprocess.run([BIN / "podprof", "run", *words], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (status, "")
    assert cause in result.stderr and "static" not in result.stderr
