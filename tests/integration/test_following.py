"""The program that does the work is profiled however it is started, and starts as it would have."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from pytest import approx

from support.go import App, build_go
from support.harm import IS_GVISOR, assert_undisturbed, needs_root, outcome, plain_output
from support.native import LIBCS, preload, program, whole_run
from support.profiling import compile_c, profile
from support.tools import tool, wait_for

SECOND = 1e9
WAYS = ["execve", "execv", "execvp", "execvpe", "execl", "execlp", "execle", "syscall", "vfork"]
WAYS += ["posix_spawn", "posix_spawnp", "system", "popen"]
WAYS_WITH_NO_PATH = ["fexecve", "execveat"]
JEMALLOC = "/usr/lib/x86_64-linux-gnu/libjemalloc.so.2"
LIBC_32 = "/usr/lib32/libc.so.6"  # it can be run, and names its loader


def static_known():
    return program("known.c", "glibc", "-static")


def assert_has_the_work(run, function, seconds):
    """Samples weigh 20 ms, and the first ones may be missed."""
    assert run["cpu"].total(function) == approx(seconds * SECOND, rel=0.35), f"{run['cpu']}\n{run.stderr}"


@pytest.mark.parametrize("way", WAYS + WAYS_WITH_NO_PATH)
@pytest.mark.parametrize("libc", LIBCS)
def test_agent_follows_each_way_to_start_a_program_with_an_emptied_environment(libc, way):
    run = profile(program("starts.c", libc), way, program("known.c"), "split", 0.1, types="cpu")
    assert run.stdout.endswith("ended: 0\n") and run["cpu"].total("sixty") > 0


@pytest.mark.parametrize("way", WAYS)
def test_launcher_follows_each_way_to_start_a_static_program(way):
    run = profile(program("starts.c"), way, static_known(), "split", 0.4, types="cpu")
    assert run.stdout.endswith("ended: 0\n") and run["cpu"].total("sixty") > 0


@pytest.mark.parametrize(
    "wrapper",
    [
        "sh -c '\"$@\"; true' sh",
        "bash -c 'exec \"$@\"' bash",
        "env -i",
        "tini -s --",
        "tini-static -s --",
        "dumb-init",
        "catatonit --",
        "busybox sh -c '\"$@\"; true' sh",
        "busybox sh -c 'exec \"$@\"' sh",
        "tini-static -s -- sh -c '\"$@\"; true' sh",
        pytest.param("gosu nobody", marks=needs_root),
        f"{sys.executable} -c 'import subprocess, sys; subprocess.run(sys.argv[1:], env={{}}, check=True)'",
    ],
)
@pytest.mark.parametrize("runtime", ["go", "dynamic"])
def test_program_is_profiled_behind_a_wrapper(wrapper, runtime, open_folder):
    app = shutil.copy(build_go("split.go") if runtime == "go" else program("known.c"), open_folder)
    words = subprocess.check_output(["sh", "-c", f"printf '%s\\0' {wrapper}"], text=True).split("\0")[:-1]
    run = profile(tool(words[0]), *words[1:], app, "split", 1, types="cpu", cwd="/")
    assert_has_the_work(run, "main.split" if runtime == "go" else "sixty", 1 if runtime == "go" else 0.6)


@pytest.fixture
def open_folder():
    """One that another user can enter."""
    with tempfile.TemporaryDirectory() as path:
        os.chmod(path, 0o755)
        yield path


def test_script_that_overwrites_the_preload_gets_both():
    script = f'export LD_PRELOAD={JEMALLOC}; grep -c -m1 jemalloc /proc/self/maps; exec "$0" split 0.5'
    run = profile("sh", "-c", script, program("known.c"), types="cpu")
    assert run.stdout.startswith("1\n")
    assert_has_the_work(run, "sixty", 0.3)


def test_dynamic_program_that_a_static_one_starts_with_no_preload_gives_cpu_and_says_so():
    run = profile(tool("busybox"), "env", "-i", program("known.c"), "split", 1)
    assert_has_the_work(run, "sixty", 0.6)
    assert "a static program started it without podprof's LD_PRELOAD" in run.stderr


@pytest.mark.parametrize("value", [None, "", JEMALLOC, f" {JEMALLOC}::libm.so.6 "])
@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_app_sees_the_environment_that_it_would_have_had(shell, value):
    env = {"A": "1"} | ({} if value is None else {"LD_PRELOAD": value}) | {"PATH": "/usr/bin", "Z": "it's"}
    python = "import os; print(os.environ, flush=True); os.system('echo \"$0\" $#; env')"
    command = [shell, "-c", 'echo "${LD_PRELOAD-unset}"; env; env -i env; "$0" -c "$1"', sys.executable, python]
    assert profile(*command, env=env).stdout == subprocess.check_output(command, env=env, text=True)


@pytest.mark.harm
@pytest.mark.parametrize(
    "scene", ["bad_addresses", "many_variables_on_a_small_stack", "many_variables_on_a_fiber", "finds_auxiliary_vector"]
)
@pytest.mark.parametrize("libc", LIBCS)
def test_awkward_start_is_undisturbed(libc, scene, sampling):
    assert_undisturbed([program("starts.c", libc), scene], sampling)


@pytest.mark.harm
@pytest.mark.parametrize("last", ["LD_PRELOAD", "OTHER"])
def test_app_with_its_own_preload_can_write_its_title(last, sampling):
    variables = [f"LD_PRELOAD={JEMALLOC}", "OTHER=1"][:: -1 if last == "LD_PRELOAD" else 1]
    assert_undisturbed(["env", "-i", *variables, program("starts.c"), "writes_title"], sampling)


@pytest.mark.harm
def test_lock_is_free_once_the_static_program_that_shared_it_has_ended(tmp_path, sampling):
    script = 'for _ in $(seq 100); do flock --nonblock "$0" "$1" true || echo busy; done'
    assert_undisturbed(["sh", "-c", script, tmp_path / "lock", tool("busybox")], sampling)


@pytest.mark.harm
def test_helper_is_not_found_by_the_apps_command_line(sampling):
    script = "ids=$(cat /proc/$$/task/$$/children) || exit; "
    script += 'for child in $ids; do grep -s -l "child[r]en" /proc/$child/cmdline; done; true'
    assert_undisturbed(["env", tool("busybox"), "sh", "-c", script], sampling)


@pytest.mark.parametrize("wrapper", [["busybox", "env"], pytest.param(["gosu", "nobody"], marks=needs_root)])
def test_no_helper_stays_with_a_dynamic_program(wrapper):
    assert profile(tool(wrapper[0]), wrapper[1], "/usr/bin/cat", "/proc/thread-self/children").stdout == ""


@pytest.mark.parametrize(
    "script",
    [
        pytest.param('for _ in $(seq 20); do sleep 600 & idle="$idle $!"; done; "$0" split 1; kill $idle', id="crowd"),
        pytest.param('"$0" split 1 | cat >"$1" & exec /usr/bin/cat "$1"', id="exec"),
    ],
)
def test_worker_of_a_static_shell_is_found(script, tmp_path):
    os.mkfifo(tmp_path / "ended")
    run = profile(tool("busybox"), "sh", "-c", script, static_known(), tmp_path / "ended", types="cpu")
    assert run["cpu"].total("sixty") > 0, run.stderr


@pytest.mark.harm
@pytest.mark.parametrize("way", WAYS + WAYS_WITH_NO_PATH)
def test_program_of_another_word_size_runs_with_no_loader_error(way, sampling):
    assert "GNU C Library" in plain_output(["env", LIBC_32])
    assert_undisturbed([program("starts.c"), way, LIBC_32, "a", "b"], sampling)


def test_main_program_of_another_word_size_runs_with_no_loader_error_and_status_says_why():
    run = profile(LIBC_32)
    assert "GNU C Library" in run.stdout and "ld.so" not in run.stderr
    assert "another architecture or word size" in run.stderr


def test_program_with_another_loader_is_not_shown_the_agent_and_is_sampled_from_outside(tmp_path):
    """glibc's loader stands in for it, under uClibc's name."""
    loader = shutil.copy("/lib64/ld-linux-x86-64.so.2", tmp_path / "ld-uClibc.so.1")
    app = compile_c("native/known.c", tmp_path / "known", "-lm", f"-Wl,--dynamic-linker={loader}")
    run = profile("sh", "-c", '"$0" bindings; "$0" split 1; true', app, types="cpu")
    assert "libpodprof" not in run.stdout
    assert_has_the_work(run, "sixty", 0.6)


@pytest.mark.harm
@needs_root
def test_program_in_a_chroot_runs_with_no_loader_error(tmp_path, sampling):
    for path in ("/bin/true", "/lib64/ld-linux-x86-64.so.2", "/lib/x86_64-linux-gnu/libc.so.6"):
        (tmp_path / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, tmp_path / path[1:])
    assert_undisturbed(["chroot", tmp_path, "/bin/true"], sampling)


@pytest.mark.harm
def test_ldd_does_not_list_the_agent(sampling):
    assert "podprof" not in outcome(["ldd", "/bin/true"], sampling)[1]


@pytest.mark.harm
@pytest.mark.parametrize("way", ["execve", "execvp", "posix_spawn"])
@pytest.mark.parametrize(
    "trouble", ["missing", "not-executable", "folder", "pipe", "cut-short", "busy", "endless", "no-loader"]
)
def test_program_that_cannot_start_fails_as_it_would_have(way, trouble, tmp_path, sampling):
    path = tmp_path / "program"
    if trouble in ("not-executable", "busy"):
        shutil.copy(tool("busybox"), path)
        path.chmod(0o755 if trouble == "busy" else 0o644)
    elif trouble == "no-loader":
        shutil.copy(program("known.c", "glibc", "-Wl,--dynamic-linker=/absent/ld-uClibc.so.1"), path)
    elif trouble == "folder":
        path.mkdir()
    elif trouble == "pipe":
        if IS_GVISOR:
            pytest.skip("it hangs under gVisor without podprof too")
        os.mkfifo(path, 0o755)
    elif trouble != "missing":
        path.write_bytes(
            b"\x7fELF\2\1\1" + bytes(9) + b"\2\0>\0\n" if trouble == "cut-short" else f"#!{path}\n".encode()
        )
        path.chmod(0o755)
    command = [program("starts.c"), way, path, "split", 0]
    with open(path if trouble == "busy" else os.devnull, "ab"):
        assert outcome(command, sampling) == outcome(command)


@pytest.mark.harm
def test_static_program_gets_its_own_name_arguments_and_status(sampling):
    script = 'exec -a sh "$0" -c \'tr "\\0" " " </proc/$$/cmdline; cat /proc/$$/comm; ls /proc/$$/fd; exit 7\''
    command = ["bash", "-c", script, tool("busybox")]
    assert outcome(command, sampling) == outcome(command)
    assert outcome(command)[0] == 7


def test_debugger_meets_its_program_and_not_the_launcher(sampling):
    _, _, trace = outcome([tool("strace"), "-e", "trace=execve", tool("busybox"), "true"], sampling)
    assert "podprof" not in trace


# ---- As a container's first process ----

SPAWNS = """
import os, subprocess, sys, time
def zombies():
    stats = [open(f"/proc/{pid}/stat").read() for pid in open("/proc/1/task/1/children").read().split()]
    return sum(") Z" in stat for stat in stats)
"""


def as_first_process(sidecar, script, *arguments):
    namespace = ["unshare", "--pid", "--fork", "--mount-proc", "env", f"LD_PRELOAD={preload(sidecar)['LD_PRELOAD']}"]
    status, output, errors = outcome([*namespace, sys.executable, "-c", SPAWNS + script, *arguments])
    assert (status, errors) == (0, "")
    return output


@needs_root
def test_first_process_that_waits_for_any_child_gets_only_its_own(tmp_path):
    script = """
for _ in range(30):
    child = os.posix_spawn(sys.argv[1], ["known", "split", "0.03"], {})
    assert os.wait() == (child, 0)
try:
    print(os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT))
except ChildProcessError:
    pass
"""
    with whole_run(tmp_path) as sidecar:
        assert "si_pid" not in as_first_process(sidecar, script, static_known())


@needs_root
def test_first_process_that_waits_once_for_each_sigchld_does_not_hang(tmp_path):
    script = """
import signal
signal.signal(signal.SIGCHLD, lambda *_: print(os.wait()[0] > 0))
os.posix_spawn("/bin/sh", ["sh", "-c", '"$0" split 0.05 >/dev/null; exec sleep 600', sys.argv[1]], os.environ)
signal.pause()
"""
    with whole_run(tmp_path) as sidecar:
        assert as_first_process(sidecar, script, static_known()) == "True\n"


@needs_root
def test_first_process_that_reaps_no_orphans_is_left_no_pile_of_helpers(tmp_path):
    script = """
for _ in range(30):
    subprocess.run([sys.argv[1], "split", "0.03"], stdout=subprocess.DEVNULL)
print(zombies())
subprocess.run(["sh", "-c", 'for _ in $(seq 30); do "$0" split 0.03 >/dev/null; done', sys.argv[1]])
print(zombies())
"""
    with whole_run(tmp_path) as sidecar:
        own, through_a_shell = map(int, as_first_process(sidecar, script, static_known()).split())
        assert own <= 3 and 0 < through_a_shell <= 8
        sidecar.wait(lambda: "pile up as zombies" in str(sidecar.status()), "status to say why it stopped")


@needs_root
def test_static_program_of_a_probe_gets_no_helper(tmp_path):
    with (
        whole_run(tmp_path) as sidecar,
        App("unshare", "--pid", "--fork", "--mount-proc", "--kill-child", "sleep", 600) as outer,
    ):
        first = wait_for(outer.children, "the first process")[0]
        wait_for(lambda: Path(f"/proc/{first}/comm").read_text() == "sleep\n", "its namespace to be ready")
        probe = [
            "env",
            f"LD_PRELOAD={preload(sidecar)['LD_PRELOAD']}",
            "sh",
            "-c",
            '"$0" cat /proc/thread-self/children; true',
        ]
        assert outcome(["nsenter", "-p", "-m", "-t", first, *probe, tool("busybox")]) == (0, "", "")
        assert outcome([*probe, tool("busybox")])[1].strip(), "anywhere else it has one"


@needs_root
def test_helper_never_becomes_the_init_of_the_apps_namespace(sampling):
    assert_undisturbed(["unshare", "--pid", tool("busybox"), "sh", "-c", "sh -c 'echo $$'; true"], sampling)


def test_helpers_are_bounded(tmp_path):
    script = 'for _ in $(seq 24); do "$0" sleep 600 & sleep 0.01; done; echo ready >&2; read -r line; kill $(jobs -p)'
    with (
        whole_run(tmp_path) as sidecar,
        App("bash", "-c", script, tool("busybox"), env=preload(sidecar), stdin=subprocess.PIPE) as app,
    ):
        sleepers = app.ready().children()
        wait_for(lambda: all(Path(f"/proc/{pid}/comm").read_text() == "busybox\n" for pid in sleepers), "all to start")
        helpers = sum(len(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()) for pid in sleepers)
        sidecar.wait(lambda: "at most 16 static or Go processes" in str(sidecar.status()), "status to say why")
        app.communicate()
    assert 16 <= helpers < 24
