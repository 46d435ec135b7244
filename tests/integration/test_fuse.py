"""The real sidecar's fuse: what blows it, what never does, and what is left of the agent afterwards."""

import os
import platform
import re
import signal
import subprocess
import urllib.request

import pytest

from support.faults import BAD_LOAD, PLACES, plant
from support.go import free_port
from support.java import java, jdk_home
from support.native import LIBCS, preload, program, to_files
from support.node import node_program
from support.profiling import profile
from support.redis import server_command
from support.sidecar import SIDECAR, ticker
from support.symbols import output_of
from support.tools import LIB, SLOWDOWN, tool

# One window for the whole test, so that the signal handler always has work to do.
SAMPLING = {"kind": "whole-run"}


@pytest.fixture
def sidecar(tmp_path):
    with to_files(
        tmp_path, services=["shop", "neighbour"], schedule=SAMPLING, metricsPort=(port := free_port())
    ) as made:
        made.shop, made.metrics_port = made.volume / "containers/shop", port
        yield made


def status_of(sidecar, container=0):
    return sidecar.status()["containers"][container]


def mortal(scene, libc="glibc"):
    return [program("mortal.c", libc), scene]


def run(sidecar, command):
    options = {"capture_output": True, "text": True, "errors": "replace", "timeout": 120 * SLOWDOWN}
    return subprocess.run(command, env=preload(sidecar), cwd=sidecar.folder, **options)


def start(sidecar, command):
    """As a kubelet does, it leaves the sidecar time to see the end. Returns the CompletedProcess."""
    done = run(sidecar, command)
    for _ in range(2):  # the first answer may overtake the hello
        sidecar.wait(lambda: status_of(sidecar)["processes"] == 0, "the end to be seen")
    return done


def blow(sidecar, command):
    """Two starts die, and the third is as without podprof. Returns what `status` says of the fuse."""
    for deaths in 1, 2:
        assert start(sidecar, command).returncode != 0
        fuse = sidecar.wait(lambda n=deaths: (now := status_of(sidecar)["fuse"])["deathsSeen"] >= n and now, "a death")
        assert fuse["blown"] == (deaths == 2), fuse
        assert fuse["message"] in status_of(sidecar)["problems"]
    return fuse


def assert_runs_clean(sidecar, command):
    done = run(sidecar, command)
    assert (done.returncode, done.stdout, done.stderr) == (0, "done\n", "")


@pytest.mark.parametrize("libc", LIBCS)
@pytest.mark.parametrize("place", PLACES)
def test_the_third_start_runs_with_no_agent(sidecar, place, libc):
    offset = plant(sidecar.shop, PLACES[place])
    fuse = blow(sidecar, mortal("works", libc))
    assert_runs_clean(sidecar, mortal("works", libc))
    facts = [(death["program"], death["signal"], death["offset"]) for death in fuse["deaths"]]
    assert facts == [("mortal", "SIGILL", offset)] * 2
    assert fuse["deaths"][1]["place"] in ({"start", "hook"} if place == "hook" else {place})  # the start allocates


def test_status_the_log_and_the_metrics_have_what_a_bug_report_needs(sidecar):
    offset = plant(sidecar.shop, "modules_start", BAD_LOAD)
    fuse = blow(sidecar, mortal("works"))
    build_id = re.search(r"Build ID: (\w+)", output_of("readelf", "-n", LIB / "libpodprof.so"))[1]
    setting = [sidecar.status()["version"], build_id, platform.release(), platform.machine()]
    assert [fuse[key] for key in ("version", "agentBuildId", "kernel", "architecture")] == setting
    assert all(words in fuse["message"] for words in [*setting, "mortal (native)", "SIGSEGV", "address 0x10)"])
    assert [line["message"] for line in sidecar.lines(fuse="blown", container="shop")] == [fuse["message"]]
    assert len(sidecar.lines(fuse="struck")) == 1
    text = urllib.request.urlopen(f"http://127.0.0.1:{sidecar.metrics_port}/metrics").read().decode()
    values = dict(re.findall(r"^podprof_sidecar_fuse_(\S+) (\S+)$", text, re.M))
    assert values.pop('blown{app_container="shop"}') == "1" and values.pop('blown{app_container="neighbour"}') == "0"
    assert values.pop('deaths_total{app_container="shop"}') == "2"
    (info,) = [name for name in values if name.startswith("info")]
    assert build_id in info and 'place="start"' in info and (platform.machine() != "x86_64" or offset in info)


@pytest.mark.parametrize("function", ["on_signal", "unwind"])
def test_a_bad_load_anywhere_in_the_signal_handler_blows_it_or_is_survived(sidecar, function):
    plant(sidecar.shop, function, BAD_LOAD)
    endings = [start(sidecar, mortal("works")).returncode for _ in range(3)]
    assert endings[2] == 0, endings


def crash_handling_app(name, folder):
    if name == "java":
        return [jdk_home("debian-17") / "bin" / "java", "-XX:-CreateCoredumpOnCrash", "--list-modules"]
    if name == "nodejs":
        return [node_program("24"), "-e", "for (const end = Date.now() + 1000; Date.now() < end;);"]
    if name == "python":
        return [tool("python3"), "-X", "faulthandler", "-c", "sum(range(30_000_000))"]
    return server_command(folder)


@pytest.mark.parametrize("name", ["java", "nodejs", "python", "redis"])
def test_an_apps_own_crash_handler_does_not_hide_our_fault(sidecar, name):
    plant(sidecar.shop, "stack_capture")
    command = crash_handling_app(name, sidecar.folder)
    assert len(blow(sidecar, command)["deaths"]) == 2
    if name == "redis":
        command = [tool("redis-server"), "--version"]
    assert run(sidecar, command).returncode == 0


def own_crash(name):
    if name == "python":
        return [tool("python3"), "-X", "faulthandler", "-c", "import ctypes; ctypes.string_at(8)"]
    if name == "nodejs":
        return [node_program("24"), "-e", "process.abort()"]
    if name == "java":
        return java("debian-17", "Crash")
    return mortal(name)


@pytest.mark.parametrize(
    "name", ["crashes", "crashes_in_libc", "aborts", "is_killed", "overflows", "python", "nodejs", "java"]
)
def test_an_apps_own_deaths_never_blow_it(sidecar, name):
    for _ in range(3):
        assert start(sidecar, own_crash(name)).returncode < 0
    assert status_of(sidecar)["fuse"] == {"blown": False, "deathsSeen": 0}


def test_a_good_run_between_two_deaths_resets_the_count(sidecar):
    plant(sidecar.shop, "stack_capture")
    for _ in range(2):
        assert start(sidecar, mortal("works")).returncode == -signal.SIGILL
        sidecar.wait(lambda: "message" in status_of(sidecar)["fuse"], "the strike")
        assert start(sidecar, mortal("exits")).returncode == 0
        sidecar.wait(lambda: "message" not in status_of(sidecar)["fuse"], "the strike to go")
    assert status_of(sidecar)["fuse"] == {"blown": False, "deathsSeen": 2}


@pytest.mark.parametrize("script", ["$0 forks", "/bin/true; $0 works; exit", "$0 exits; exec $0 works"])
def test_the_processes_around_the_one_that_dies_do_not_reset_the_count(sidecar, script):
    plant(sidecar.shop, "stack_capture")
    command = ["/bin/sh", "-c", script, program("mortal.c")]
    blow(sidecar, command)
    assert_runs_clean(sidecar, command)


@pytest.mark.parametrize("scene", ["filter_kills", "filter_traps", "filter_refuses"])
def test_it_ends_the_deaths_under_a_filter_that_the_agent_cannot_see(sidecar, scene):
    fuse = blow(sidecar, mortal(scene))
    assert_runs_clean(sidecar, mortal(scene))
    assert "seccomp filter that the agent could not see" in fuse["message"]


def restart(sidecar):
    os.killpg(sidecar.process.pid, signal.SIGKILL)
    sidecar.process.wait()
    (sidecar.volume / "ready").unlink()
    sidecar.process = subprocess.Popen([SIDECAR], env=sidecar.env, start_new_session=True)
    sidecar.wait((sidecar.volume / "ready").exists, "the next supervisor")


def test_the_count_and_the_blown_fuse_outlast_the_worker_and_the_supervisor(sidecar):
    dies = mortal("filter_kills")
    start(sidecar, dies)
    sidecar.wait(lambda: status_of(sidecar)["fuse"]["deathsSeen"], "the first death")
    sidecar.kill_worker()
    restart(sidecar)
    start(sidecar, dies)
    fuse = sidecar.wait(lambda: (now := status_of(sidecar)["fuse"])["blown"] and now, "the second death")
    for outage in sidecar.kill_worker, lambda: restart(sidecar):
        outage()
        assert_runs_clean(sidecar, dies)
        assert status_of(sidecar)["fuse"] == fuse and status_of(sidecar)["problems"] == [fuse["message"]]
    sidecar.launch("neighbour", ticker())
    sidecar.wait(lambda: status_of(sidecar, 1)["types"], "the neighbour's own agent")


def test_deaths_while_the_worker_is_away_are_counted(sidecar):
    plant(sidecar.shop, "modules_start")
    os.kill(worker := sidecar.worker, signal.SIGSTOP)
    assert [run(sidecar, mortal("works")).returncode for _ in range(2)] == [-signal.SIGILL] * 2
    os.kill(worker, signal.SIGKILL)
    sidecar.wait(lambda: status_of(sidecar)["fuse"]["blown"], "the next worker to see them")
    assert_runs_clean(sidecar, mortal("works"))


def test_processes_that_run_on_stop_sampling_and_other_containers_do_not(sidecar):
    apps = [sidecar.launch(name, ticker()) for name in ("shop", "neighbour")]
    sidecar.wait(lambda: all(each["types"] for each in sidecar.status()["containers"]), "both apps")
    sidecar.wait(lambda: run(sidecar, mortal("filter_kills")).returncode == 0, "a start that lives")
    assert (status_of(sidecar)["processes"], status_of(sidecar)["types"]) == (0, [])
    assert not any((sidecar.shop / "control").read_bytes()[:16])
    sidecar.launch("neighbour", ticker())
    sidecar.wait(lambda: status_of(sidecar, 1)["processes"] == 2, "a new process of the neighbour's")
    assert [app.poll() for app in apps] == [None, None] and status_of(sidecar, 1)["fuse"]["deathsSeen"] == 0


def test_the_inert_library_leaves_the_stack_as_it_was(sidecar):
    blow(sidecar, mortal("filter_kills"))
    maps = run(sidecar, ["/bin/cat", "/proc/self/maps"]).stdout
    assert "libpodprof.so" in maps and not re.search(r" rwx. ", maps)


def test_podprof_run_reports_a_death_and_a_blown_fuse():
    once = profile(*mortal("filter_kills"), status=128 + signal.SIGSYS)
    assert "seccomp filter that the agent could not see" in once.stderr
    retried = profile("sh", "-c", "until $0 $1; do sleep 0.2; done", *mortal("filter_kills"))
    assert "podprof: The fuse has blown" in retried.stderr and retried.stdout == "done\n"
