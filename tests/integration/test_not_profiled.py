"""CPU time that no sample covers shows as [not profiled], in the profile and in `status`, and no other time does."""

import contextlib
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from pytest import approx

from support.containers import Pod, own_cgroups
from support.native import program
from support.pprof import Profile
from support.profiling import profile

SECOND = 1e9
MARKER = "[not profiled]"
WHOLE_RUN = {"kind": "whole-run"}
OFTEN = {"kind": "local", "intervalSeconds": 1, "windowSeconds": 1}
RARELY = {"kind": "local", "intervalSeconds": 86400, "windowSeconds": 0.01}
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
# A process registers, and the container goes on once the test has seen that.
REGISTERED = "env $AGENT head -n1 >/dev/null"


@pytest.fixture(scope="module", autouse=True)
def programs():
    """`burner`, and the static `hidden`, on PATH and for any user."""
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        os.chmod(folder, 0o755)
        shutil.copy(program("burner.c"), f"{folder}/burner")
        shutil.copy(program("burner.c", "glibc", "-static"), f"{folder}/hidden")
        patch.setenv("PATH", folder, prepend=os.pathsep)
        yield


def go_on(pod, container):
    pod.sidecar.wait(lambda: pod.status()["processes"], "a process to register")
    container.stdin.write(b"\n")


def whole_profile(pod, container):
    go_on(pod, container)
    assert container.stdout.readline() == b"burnt\n"
    pod.sidecar.stop()
    return Profile(pod.out / "cpu.pb.gz")


def missing(cpu):
    """Seconds by process; "" is those with no name."""
    found = {}
    for sample in cpu.samples:
        if MARKER in sample.names:
            name = "".join(sample.names[1:]).removeprefix("[process ").removesuffix("]")
            found[name] = sample.values[-1] / SECOND
    return found


def windows(pod):
    with contextlib.suppress(EOFError):
        return [Profile(path) for path in sorted(Path(pod.out).rglob("*cpu*.pb.gz"))]
    return []


def brief_ones(count):
    return f"for i in $(seq {count}); do hidden 0.01; done"


# ---- In a container ----

LAYOUTS = {
    "usual": ({}, {}),
    "privileged": ({}, {"privileged": True}),
    "no cgroup namespaces": ({"cgroup_namespace": False}, {"privileged": True}),
    "shared pids, another user": ({}, {"own_pids": False, "user": NOBODY}),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("version", own_cgroups() or ["none"])
def test_lasting_and_passing_processes_are_counted_and_a_neighbours_are_not(tmp_path, version, layout):
    of_pod, of_container = LAYOUTS[layout]
    with Pod(tmp_path, version, schedule=WHOLE_RUN, **of_pod) as pod:
        neighbour = pod.start("read go; exec hidden 0.3 neighbour", own_pids=False)
        script = f"{REGISTERED}; {brief_ones(50)}; env $AGENT burner 0.3; exec hidden 0.3 server"
        container = pod.start(script, **of_container)
        pod.sidecar.wait(lambda: pod.status()["processes"], "a process to register")
        neighbour.stdin.write(b"\n")
        neighbour.stdout.readline()
        cpu = whole_profile(pod, container)
    found = missing(cpu)
    assert found.pop("server") == approx(0.3, abs=0.06), cpu
    assert found.keys() <= {"", "hidden"} and sum(found.values()) == approx(0.55, abs=0.15), cpu
    assert cpu.total() / SECOND == approx(1.17, abs=0.15), cpu


def test_a_shell_that_became_a_static_program_still_gives_profiles(tmp_path):
    with Pod(tmp_path, schedule=OFTEN) as pod:
        pod.start("exec env $AGENT sh -c 'PODPROF_DISABLE=1 exec hidden 600'")
        pod.sidecar.wait(lambda: sum("hidden" in missing(cpu) for cpu in windows(pod)) >= 2, "two profiles")
        status = pod.status()
        pod.sidecar.stop()
        assert "chiefly that of hidden, which no agent samples" in pod.sidecar.log
    report = status["notProfiled"]
    assert (status["processes"], status["types"]) == (0, [])
    assert report["broken"] and report["share"] > 0.9 and report["basis"] == "window"
    assert [process["name"] for process in report["processes"]] == ["hidden"]
    assert report["message"] in status["problems"] and "imageLookup" in report["message"]


def test_a_restarted_container_is_measured_anew(tmp_path):
    with Pod(tmp_path, schedule=OFTEN) as pod:
        for name in ("first", "second"):
            container = pod.start(f"{REGISTERED}; exec hidden 600 {name}")
            go_on(pod, container)
            pod.sidecar.wait(lambda name=name: any(name in missing(cpu) for cpu in windows(pod)), name)
            pod.remove_cgroup(container.cgroup)


@pytest.mark.parametrize(
    "script",
    [
        "exec env $AGENT burner 600",
        "exec env $AGENT burner 600 threads 40",
        "exec env $AGENT sh -c 'while :; do burner 0.15; done'",
        "exec unshare --pid --fork env $AGENT burner 600",
        "hidden 600 podprof-launch & exec env $AGENT burner 600",
    ],
    ids=["one thread", "many threads", "passing processes", "a pid namespace inside", "podprof's helper"],
)
def test_a_profiled_container_has_none(tmp_path, script):
    with Pod(tmp_path, schedule=OFTEN) as pod:
        pod.start(script)
        pod.sidecar.wait(lambda: len(windows(pod)) >= 4, "four profiles")
        status, profiles = pod.status(), windows(pod)
    assert [missing(cpu) for cpu in profiles] == [{}] * len(profiles) and any(cpu.samples for cpu in profiles)
    assert (status["notProfiled"]["share"], status["notProfiled"]["broken"]) == (0, False)


def test_a_probe_does_not_hide_an_idle_main_program(tmp_path):
    with Pod(tmp_path, schedule=RARELY) as pod:
        container = pod.start("exec hidden 0 server", own_pids=False)
        container.stdout.readline()
        enter = ["nsenter", f"--mount=/proc/{container.pid}/ns/mnt", "env", pod.agent, "head", "-n1"]
        join = ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', container.cgroup]
        with subprocess.Popen([*join, *enter], stdin=subprocess.PIPE):
            pod.sidecar.wait(lambda: pod.status().get("notProfiled", {}).get("broken"), "the verdict")
            status = pod.status()
    assert status["processes"] == 1 and status["notProfiled"]["mainProgram"] == "server"
    assert "the main program, server" in status["problems"][0]


@pytest.mark.parametrize(("work", "is_broken"), [(0, False), (1, True)])
def test_before_any_window_status_goes_by_whole_lives(tmp_path, work, is_broken):
    with Pod(tmp_path, schedule=RARELY) as pod:
        container = pod.start(f"env $AGENT burner 0.05 stay & hidden {work} worker & wait")
        assert [container.stdout.readline() for _ in range(2)] == [b"burnt\n"] * 2
        report = pod.sidecar.wait(
            lambda: (found := pod.status().get("notProfiled", {})).get("seconds", 0) > 2.5 and found, "a verdict"
        )
    assert (report["basis"], report["broken"], "mainProgram" in report) == ("lifetime", is_broken, False)
    assert [process["name"] for process in report["processes"]] == ["worker"] * is_broken


def test_names_are_cleaned_and_few(tmp_path):
    odd = "$(printf 'a) R 1\\n\\377\\033[2J-and-more')"
    others = "".join(f"hidden 0.08 other{number} & " for number in range(11))
    with Pod(tmp_path, schedule=WHOLE_RUN) as pod:
        script = f'{REGISTERED}; ({others} hidden 0.2 "{odd}" &) | head -n12 | uniq; read end'
        found = missing(whole_profile(pod, pod.start(script)))
    assert max(found.keys() - {""}, key=found.get) == "a) R 1???[2J-an" and len(found) == 8 + 1
    assert sum(found.values()) == approx(1.08, abs=0.2)


def test_a_crowd_is_counted_though_not_all_named(tmp_path):
    with Pod(tmp_path, schedule=WHOLE_RUN) as pod:
        script = f"hidden 0 crowd 1500 | head -n1 >/dev/null & {REGISTERED}; hidden 0.6; echo burnt; read end"
        container = pod.start(script)
        pod.sidecar.wait(lambda: len((container.cgroup / "cgroup.procs").read_text().split()) > 1500, "the crowd")
        assert sum(missing(whole_profile(pod, container)).values()) >= 0.55


@pytest.mark.parametrize(
    ("prepare", "expected"),
    [
        ("mount -t tmpfs none /proc && mkdir /proc/1 && mkfifo /proc/1/stat /proc/1/cgroup", set()),
        ("mount -t tmpfs none /sys/fs/cgroup && cd /sys/fs/cgroup && mkfifo cpu.stat cpuacct.usage", {"server"}),
        ("mount -t tmpfs none /sys/fs && ln -s /proc/1/root/sys/fs/cgroup /sys/fs/cgroup", {"server"}),
    ],
    ids=["no /proc", "pipes for counters", "a link"],
)
def test_what_cannot_be_measured_is_not_guessed(tmp_path, prepare, expected):
    with Pod(tmp_path, schedule=WHOLE_RUN) as pod:
        container = pod.start(f"{REGISTERED}; {brief_ones(40)}; exec hidden 0.2 server", prepare=prepare)
        assert missing(whole_profile(pod, container)).keys() - {"hidden"} == expected


# ---- Under podprof run ----


def test_a_command_that_no_agent_reaches_gives_a_profile_that_says_so():
    run = profile("hidden", 0.3, env={**os.environ, "PODPROF_DISABLE": "1"})
    assert missing(run["cpu"]) == {"hidden": approx(0.3, abs=0.03)} and run["cpu"].share(MARKER) == 100
    assert "100% of the CPU time is not profiled, chiefly that of hidden" in run.stderr


def test_a_commands_descendants_count_and_the_rest_of_the_machine_does_not():
    with subprocess.Popen(["hidden", "600", "stranger"]) as stranger:
        try:
            run = profile("sh", "-c", f"burner 0.3; PODPROF_DISABLE=1 sh -c '{brief_ones(60)}'", types="cpu")
        finally:
            stranger.kill()
    found = missing(run["cpu"])
    assert found.keys() <= {"", "hidden", "sh"} and sum(found.values()) == approx(0.66, abs=0.15), run["cpu"]


def test_processes_too_short_for_a_sample_keep_the_total_true():
    run = profile("bash", "-c", "for i in {1..1000}; do /bin/true; done; times", types="cpu")
    used = sum(60 * int(minutes) + float(seconds) for minutes, seconds in re.findall(r"(\d+)m([\d.]+)s", run.stdout))
    assert run["cpu"].total() / SECOND == approx(used, rel=0.15), run["cpu"]


def test_a_process_with_the_agent_but_no_samples_is_named():
    run = profile("sh", "-c", "burner 0.6 blocked; true", types="cpu")
    assert run["cpu"].total() / SECOND == approx(0.6, abs=0.12), run["cpu"]  # some marker has it, and only one
