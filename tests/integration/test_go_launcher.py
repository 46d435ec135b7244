"""The launcher: true CPU profiles of Go programs, and no harm to them."""

import contextlib
import ctypes
import os
import random
import select
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.go import (
    OLDER_RELEASES,
    SPLIT_SECONDS,
    App,
    Session,
    assert_split_is_right,
    build_go,
    cpu_seconds,
    line_of,
    thread_states,
    without_section_headers,
)
from support.profiling import compile_c, profile
from support.tools import BIN, LIB, ROOT, tool, wait_for

FOR_EVER = 3600
STOPS_HOLD_UP_NO_OTHER_THREAD = {"GODEBUG": "asyncpreemptoff=1", "GOMAXPROCS": "4"}
RELEASES = ["go", *(pytest.param(old, marks=pytest.mark.matrix) for old in OLDER_RELEASES)]
LLD, NO_ID = "-extldflags=-fuse-ld=lld", "-buildid="
SYS_TGKILL, SYS_PTRACE = 234, 101
PTRACE_GETREGS, PTRACE_SEIZE, PTRACE_INTERRUPT = 12, 0x4206, 0x4207


@pytest.fixture
def split():
    return build_go("split.go")


@pytest.fixture
def session(tmp_path):
    with Session(tmp_path / "profiles") as started:
        yield started


def with_c(release="go"):
    return build_go("split.go", "with_c.go", release=release, pie=True, link=LLD)


def await_work(app, seconds):
    until = cpu_seconds(app.pid) + seconds
    wait_for(lambda: cpu_seconds(app.pid) > until, "the app to work on", interval=0.002)


def assert_unharmed(app):
    assert app.answer(signal.SIGUSR1) == "signal"
    wait_for(lambda: not set("tT") & set(thread_states(app.pid).values()), "no thread to be stopped", interval=0.002)
    app.terminate()
    assert app.wait() == 42


@pytest.mark.parametrize(
    "sources, options",
    [
        pytest.param([], {}, id="static"),
        pytest.param([], {"link": NO_ID}, id="static-no-id"),
        pytest.param(["with_c.go"], {"pie": True, "link": f"{LLD} {NO_ID}"}, id="lld-no-id"),
        pytest.param(["with_c.go"], {"pie": True, "link": NO_ID}, id="ld-no-id"),
    ],
)
def test_go_file_is_recognised_with_no_section_headers(sources, options, tmp_path):
    bare = without_section_headers(build_go("split.go", *sources, **options), tmp_path)
    assert profile(bare, "split", 0.5, types="cpu")["cpu"].total("main.spin") > 0


def test_cgo_file_with_no_build_id_is_recognised_by_its_section():
    program = build_go("split.go", "with_c.go", pie=True, link=f"{LLD} {NO_ID}")
    assert profile(program, "split", 0.5, types="cpu")["cpu"].total("main.spin") > 0


def test_program_that_only_carries_gos_mark_as_data_is_not_go(tmp_path):
    run = profile(compile_c("go/carrier.c", tmp_path / "carrier"), types="cpu")
    assert run["cpu"].total("main") > 0 and run.stderr == ""


def test_loaded_go_program_is_told_from_others(tmp_path):
    readers = [ROOT / "common" / "binary" / name for name in ("go_binary.c", "elf_headers.c")]
    judge = compile_c("go/recognise.c", tmp_path / "recognise.so", "-shared", "-fPIC", *readers)
    go = [without_section_headers(with_c(), tmp_path), build_go("split.go", pie=True, link=NO_ID)]
    others = [tool("sh"), tool("python3"), BIN / "podprof"]  # the last has the marks among its constants
    verdicts = [subprocess.check_output([each], env={"LD_PRELOAD": judge}, text=True) for each in go + others]
    assert verdicts == ["Go"] * len(go) + ["other"] * len(others)


def test_stripped_static_program_splits_60_30_10(split):
    run = profile(split, "split", SPLIT_SECONDS, types="cpu")
    assert_split_is_right([cpu := run["cpu"]], int(run.stdout))
    assert run.stderr == "ready\n"
    assert cpu.sample_types == [("samples", "count"), ("cpu", "nanoseconds")]


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize(
    "build",
    [
        pytest.param(lambda release: build_go("split.go", release=release), id="static"),
        pytest.param(with_c, id="cgo-pie"),
        pytest.param(
            lambda release: build_go("split.go", release=release, pie=True), id="pie", marks=pytest.mark.matrix
        ),
        pytest.param(
            lambda release: build_go("split.go", "with_c.go", release=release), id="cgo", marks=pytest.mark.matrix
        ),
    ],
)
def test_frameless_leaf_keeps_its_inlined_caller(build, release):
    cpu = profile(build(release), "split", 2, types="cpu")["cpu"]
    stack = next(sample for sample in cpu.samples if sample.names[0] == "main.spin" and "main.thirty" in sample.names)
    assert stack.names[:4] == ["main.spin", "main.inlined", "main.thirty", "main.split"]
    assert stack.names[-1] == "runtime.goexit"
    assert stack.frames[1].line == line_of("split.go", "the inlined line")
    assert stack.frames[2].line == line_of("split.go", "the calling line")


@pytest.mark.parametrize("release", RELEASES)
def test_work_on_the_threads_own_stack_shows_under_its_goroutine(release):
    cpu = profile(build_go("split.go", release=release), "runtime", 4, types="cpu")["cpu"]
    assert cpu.share("[truncated]") < 10, cpu
    calls = {
        "main.readClock": "clock_gettime",
        "main.descend": "runtime.morestack",
        "main.traceBack": "runtime.systemstack",
    }
    for caller, callee in calls.items():  # each has about forty samples
        assert cpu.total(callee, caller, "runtime.goexit") > 0, caller


@pytest.mark.parametrize("release", RELEASES)
def test_a_sample_in_a_signal_handler_does_not_cut_later_stacks(release):
    cpu = profile(build_go("split.go", release=release), "signals", 8, types="cpu")["cpu"]
    assert cpu.total("clock_gettime", "main.readClock", "runtime.goexit") > 0.9 * cpu.total("clock_gettime"), cpu


@pytest.mark.parametrize("release", RELEASES)
def test_c_code_shows_under_its_go_caller(release):
    cpu = profile(with_c(release), "c", 2, types="cpu")["cpu"]
    assert cpu.share("runtime.cgocall", "main.callC", "runtime.goexit") > 85, cpu


@pytest.mark.matrix
def test_work_in_short_bursts_gets_its_share(split):
    """Over 2,500 samples give each half a standard error of one point. Bursts of a millisecond also lose up to two,
    as some end between the poll and the stop."""
    cpu = profile(split, "bursts", 60, types="cpu", timeout=900)["cpu"]
    print("shares:", shares := [cpu.share("main.brief"), cpu.share("main.steady")])
    assert shares == pytest.approx([50, 50], abs=5), cpu


def test_c_code_that_waits_sees_no_eintr():
    assert "EINTR" not in profile(with_c(), "epoll", 0.3, types="cpu").stdout


def test_app_is_started_as_it_would_have_been(session, split):
    def seen_from_outside(app):
        proc = Path(f"/proc/{app.ready().pid}")
        status = [line for line in (proc / "status").read_text().splitlines() if line.startswith(("Name", "SigIgn"))]
        files = [(proc / name).read_bytes() for name in ("cmdline", "environ", "limits")]
        return status, files, (proc / "exe").readlink(), sorted(os.listdir(proc / "fd"))[:3], app.answer(signal.SIGUSR2)

    environment = {"PATH": f"/nowhere:{split.parent}", "ODD": "a b"}
    with (
        App("split", "idle", FOR_EVER, env=environment) as plain,
        session.launch("split", "idle", FOR_EVER, env=environment) as app,
    ):
        assert seen_from_outside(app) == seen_from_outside(plain)
        helper = Path(f"/proc/{app.helper}")
        wait_for(
            lambda: not any("pipe" in os.path.realpath(fd) for fd in helper.glob("fd/*")), "the pipes to be let go"
        )
        assert_unharmed(app)
        wait_for(lambda: not (helper / "exe").exists(), "the helper to end with the app")
    assert "killed" not in session.problems()


def test_sleeping_threads_are_never_stopped(session, split):
    def switches(app):
        return {
            task.parent.name: task.read_text().split()[2] for task in Path(f"/proc/{app.pid}/task").glob("*/schedstat")
        }

    with session.launch(split, "split", FOR_EVER, 15) as app:
        await_work(app.ready(), 0.3)
        before = switches(app)
        await_work(app, 0.5)
        assert len(before.items() & switches(app).items()) >= 15
    assert session.finish().total("main.spin")


def test_job_control_stops_and_continues_the_app(session, split):
    with session.launch(split, "split", FOR_EVER) as app:
        app.ready()
        for _ in range(20):
            await_work(app, 0.02)
            app.send_signal(signal.SIGSTOP)
            wait_for(lambda: set(thread_states(app.pid).values()) == {"T"}, "every thread to stop", interval=0.002)
            app.send_signal(signal.SIGCONT)
        assert_unharmed(app)


def test_app_that_execs_itself_is_followed(session, split):
    with session.launch(split, "idle", FOR_EVER, env={"NEXT": with_c()}) as app:
        assert app.ready().answer(signal.SIGHUP) == "ready"
        await_work(app, 3)
        assert_unharmed(app)
    assert session.finish().share("main.spin", "main.split") > 80


def test_killing_the_helper_200_times_never_stops_or_kills_the_app(session, split):
    moments = random.Random(8)
    for _ in range(200):
        with session.launch(split, "split", FOR_EVER, env={"GOMAXPROCS": "3"}) as app:
            app.ready()
            time.sleep(moments.uniform(0, 0.04))
            os.kill(app.helper, signal.SIGKILL)
            assert_unharmed(app)


@contextlib.contextmanager
def under_strace(pid, *options):
    command = [tool("strace"), "-qq", "-o", os.devnull, *options, "-p", str(pid)]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as tracer:
        try:
            yield tracer.pid
        finally:
            tracer.kill()


def tampering_with(pid, rule):
    return under_strace(pid, "-e", f"inject={rule}")


@pytest.mark.parametrize("step", [f"ptrace:when={n}" for n in range(1, 9)] + ["waitid:when=1", "waitid:when=2"])
def test_helper_killed_at_each_step_of_a_stop(session, split, step):
    """A random moment rarely falls inside a stop, so these are aimed."""
    with session.launch(split, "split", FOR_EVER) as app:
        await_work(app.ready(), 0.1)
        with tampering_with(helper := app.helper, f"{step}:signal=KILL"):
            wait_for(lambda: thread_states(helper) == {helper: "Z"}, "the helper to die", interval=0.01)
        wait_for(lambda: "helper process was killed" in session.problems(), "status to say so")
        assert app.answer(signal.SIGUSR2) == "wait: true"
        assert_unharmed(app)


def threads_traced_by(tracer, app):
    tasks = Path(f"/proc/{app.pid}/task").iterdir()
    return [int(task.name) for task in tasks if f"TracerPid:\t{tracer}\n" in (task / "status").read_text()]


def is_about_to(helper, request):
    return Path(f"/proc/{helper}/syscall").read_text().startswith(f"{SYS_PTRACE} {request:#x} ")


def test_exec_between_two_stops_does_not_hang(session, split):
    """The exec waits for the helper to reap the first thread, with a lock that seizing the second one needs."""

    def is_between_stops():
        return set(threads_traced_by(helper, app)) - {app.pid} and is_about_to(helper, PTRACE_SEIZE)

    with session.launch(split, "exec", FOR_EVER, env={**STOPS_HOLD_UP_NO_OTHER_THREAD, "NEXT": split}) as app:
        await_work(app.ready(), 0.1)
        with tampering_with(helper := app.helper, "ptrace:delay_enter=200ms"):
            wait_for(is_between_stops, "one thread to be stopped, and the next not yet", interval=0.01)
            app.send_signal(signal.SIGHUP)
            try:
                wait_for(lambda: select.select([app.stderr], [], [], 0)[0], "the next program")
            except AssertionError:
                os.kill(helper, signal.SIGKILL)  # or the app could not even be killed
                raise
        assert_unharmed(app.ready())


@pytest.mark.parametrize("helper_dies", [False, True])
def test_signal_that_meets_a_stop_is_delivered(session, split, helper_dies):
    with session.launch(split, "split", FOR_EVER, env=STOPS_HOLD_UP_NO_OTHER_THREAD) as app:
        await_work(app.ready(), 0.1)
        with tampering_with(helper := app.helper, "ptrace:delay_enter=200ms"):
            wait_for(lambda: is_about_to(helper, PTRACE_INTERRUPT), "a thread to be seized, not stopped", interval=0.01)
            thread = wait_for(lambda: threads_traced_by(helper, app), "the seized thread")[0]
            assert ctypes.CDLL(None).syscall(SYS_TGKILL, app.pid, thread, signal.SIGUSR1) == 0
            wait_for(lambda: is_about_to(helper, PTRACE_GETREGS), "the helper to hear of the stop", interval=0.01)
            if helper_dies:
                os.kill(helper, signal.SIGKILL)
        wait_for(lambda: select.select([app.stderr], [], [], 0)[0], "the signal to arrive")
        assert app.stderr.readline() == "signal\n"
        assert app.answer(signal.SIGUSR2) == "wait: true"
        assert app.answer(signal.SIGTERM) == "", "it arrived twice"


@pytest.mark.parametrize(("sandbox", "cause"), [("refuse", "may not trace the app"), ("kill", "was killed")])
def test_app_runs_on_where_tracing_is_forbidden(session, split, tmp_path, sandbox, cause):
    wrapper = compile_c("go/no_ptrace.c", tmp_path / "no_ptrace")
    with App(wrapper, sandbox, session.launcher, split, "split", FOR_EVER) as app:
        wait_for(lambda: cause in session.problems(), "status to say why")
        assert_unharmed(app.ready())


def test_app_under_a_debugger_runs_on(session, split):
    """The work starts only later, as the debugger could not attach to a thread that the helper was stopping."""
    with session.launch(split, "idle", FOR_EVER, env={"NEXT": split}) as app:
        app.ready()
        wait_for(lambda: set(thread_states(app.pid).values()) == {"S"}, "the app to come to rest")
        wait_for(lambda: not threads_traced_by(app.helper, app), "the helper to let go")
        with under_strace(app.pid, "-f", "-e", "trace=none") as debugger:
            wait_for(lambda: set(threads_traced_by(debugger, app)) == set(thread_states(app.pid)), "the debugger")
            assert app.answer(signal.SIGHUP) == "ready"
            wait_for(lambda: "a debugger" in session.problems(), "status to say why")
        assert_unharmed(app)


def test_dynamic_program_is_simply_run(session):
    with session.launch("sh", "-c", "echo ready >&2; read -r line; exit 7", stdin=subprocess.PIPE) as app:
        assert app.ready().children() == []
        app.stdin.close()
        assert app.wait() == 7


@pytest.mark.parametrize("link", [LLD, f"{LLD} {NO_ID}", NO_ID])
def test_preloaded_agent_leaves_go_alone_and_names_the_cure(session, link):
    program = build_go("split.go", "with_c.go", pie=True, link=link)
    with App(program, "split", FOR_EVER, env={"LD_PRELOAD": session.folder / "libpodprof.so"}) as app:
        wait_for(lambda: "give the container a command" in session.problems(), "status to say why")
        assert_unharmed(app.ready())


@pytest.mark.parametrize("fault", ["SEGV", "BUS", "ILL", "ABRT", "SYS"])
@pytest.mark.parametrize("step", ["pread64", "fcntl", "socketpair"])
def test_app_runs_whatever_fault_the_launcher_meets(session, step, fault):
    tampering = [tool("strace"), "-qq", "-o", os.devnull, "-e", f"inject={step}:signal={fault}:when=1"]
    command = [*tampering, session.launcher, tool("busybox"), "grep", "^Sig[BIC]", "/proc/self/status"]
    assert subprocess.check_output(command) == subprocess.check_output([*tampering[:4], *command[-4:]])


@pytest.mark.parametrize(("command", "status"), [([], 2), (["--help"], 0), (["no-such-program"], 127), (["/"], 126)])
def test_usage_and_failures_to_start(command, status):
    assert subprocess.run([LIB / "podprof-launch", *command], capture_output=True).returncode == status


@pytest.mark.parametrize(("disable", "helpers"), [("", 1), ("0", 1), ("1", 0), ("true", 0)])
def test_app_runs_with_no_sidecar(split, disable, helpers):
    with App(LIB / "podprof-launch", split, "split", FOR_EVER, env={"PODPROF_DISABLE": disable}) as app:
        assert len(app.ready().children()) == helpers
        assert_unharmed(app)
