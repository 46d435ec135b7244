"""A Go program's profiles other than `cpu`, which the launcher reads from its runtime's memory."""

import contextlib
import os
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from pytest import approx

from support.go import OLDER_RELEASES, App, build_go, line_of
from support.go_servers import own_mebibytes
from support.native import launcher, program, to_files, whole_run
from support.pprof import Profile
from support.profiling import ALL_TYPES, profile
from support.tools import wait_for

MIB, SECOND, USUAL_RATE = 1 << 20, 1e9, "524288"
OLDEST, *BETWEEN = OLDER_RELEASES
releases = pytest.mark.parametrize(
    "release", ["go", OLDEST, *(pytest.param(each, marks=pytest.mark.matrix) for each in BETWEEN)]
)
RARELY = {"kind": "local", "intervalSeconds": 86400, "windowSeconds": 0.01}
OFTEN = {"kind": "local", "intervalSeconds": 2, "windowSeconds": 2}


def answers(*more, **options):
    return build_go("answers.go", *more, **options)


def problems(sidecar):
    return "\n".join(sidecar.status()["containers"][0]["problems"])


def rate_of(app):
    """It leaks a little more, and tells its runtime.MemProfileRate."""
    return app.answer(signal.SIGUSR1)


def written(out, kind):
    with contextlib.suppress(EOFError):
        return [Profile(path) for path in sorted(Path(out).rglob(f"*{kind}*.pb.gz"))]
    return []


def next_window(sidecar, out, kind):
    """One that begins after this call."""
    seen = len(written(out, kind))
    return sidecar.wait(lambda: written(out, kind)[seen + 1 :], f"a {kind} profile")[0]


def edited(binary, folder, old, new):
    content, copy = binary.read_bytes(), folder / binary.name
    assert old in content and len(old) == len(new)
    copy.write_bytes(content.replace(old, new))
    copy.chmod(0o755)
    return copy


# ---- Known answers ----


@releases
def test_heap_and_alloc_have_the_true_sizes(release):
    run = profile(answers(release=release), "memory", types="heap,alloc")
    heap, alloc = run["heap"], run["alloc"]
    assert {name: alloc.total(f"main.{name}") for name in run.facts} == approx(run.facts, rel=0.1), alloc
    assert heap.total("main.leak") == approx(run.facts["leak"], rel=0.1) and heap.share("main.leak") > 98, heap
    assert alloc.total("main.churnSmall", column=0) == approx(1500 * 1024, rel=0.1)
    largest = max(heap.samples, key=lambda sample: sample.values[-1])
    assert " ".join(largest.names) == "main.inlinedMake main.leak main.memory main.main runtime.main runtime.goexit"
    assert largest.frames[0].line == line_of("answers.go", "the inlined allocation")
    assert largest.labels["process_age"] >= 2 and run.stderr == ""


@releases
def test_wall_and_contention_have_the_true_times(release):
    run = profile(answers(release=release), "waits", 12, types="wall,contention")
    wall, contention = run["wall"], run["contention"]
    assert {name: wall.total(f"main.{name}") for name in run.facts} == approx(run.facts, rel=0.1), wall
    assert wall.total() == approx(11 * wall.duration, rel=0.1)
    waits = {name: run.facts[name] for name in ("lock", "readLock")}
    assert {name: contention.total(f"main.{name}") for name in waits} == approx(waits, rel=0.1), contention
    assert contention.total("main.nap") == 0
    reasons = {"nap": "[sleep]", "lock": "[sync.Mutex.Lock]", "readLock": "[sync.RWMutex.RLock]"}
    for name, reason in reasons.items():
        assert sum(s.values[-1] for s in wall.samples if s.names[0] == reason and f"main.{name}" in s.names) > 0


@releases
def test_threads_has_every_goroutine_of_the_apps(release):
    threads = profile(answers(release=release), "parked", 400, types="threads")["threads"]
    found = [("[chan receive]", "main.receive"), ("[sleep]", "main.sleep"), ("[syscall]", "main.readPipe")]
    assert [threads.total(*names, "runtime.goexit") for names in found] == [300, 100, 1], threads
    assert (threads.total("runtime.main"), threads.total()) == (1, 402), threads


@pytest.mark.parametrize(
    ("sources", "options"),
    [
        pytest.param([], {"pie": True}, id="pie"),
        pytest.param(["c_too.go"], {}, id="cgo"),
        pytest.param(["c_too.go"], {"pie": True, "link": "-extldflags=-fuse-ld=lld"}, id="cgo-pie-lld"),
        pytest.param([], {"link": "-s=false -w=false"}, id="not-stripped"),
    ],
)
@releases
def test_every_kind_of_binary_gives_all_six(sources, options, release, tmp_path):
    binary = answers(*sources, release=release, **options)
    with whole_run(tmp_path) as sidecar, App(launcher(sidecar), binary, "leak", 800) as app:
        assert rate_of(app.ready()) == USUAL_RATE
        status = sidecar.status()["containers"][0]
        sidecar.stop()
    assert (status["types"], status["problems"]) == (ALL_TYPES, [])
    assert Profile(tmp_path / "heap.pb.gz").total("main.leak") == approx(800 * MIB, rel=0.1)
    assert Profile(tmp_path / "threads.pb.gz").total("[chan receive]", "main.leakOnSignal") == 1


def test_stacks_that_grow_and_move_are_whole_or_lost():
    wall = profile(answers(), "restless", 5, types="wall")["wall"]
    depths = {"main.shallowLeaf": 4, "main.deepLeaf": 101}
    for leaf, depth in depths.items():
        stacks = [sample.names for sample in wall.samples if leaf in sample.names and sample.names[0][0] == "["]
        assert {(names.count("main.descend"), names[-1]) for names in stacks} == {(depth, "runtime.goexit")}
    assert wall.share("[lost]") + wall.share("[truncated]") < 5, wall


def test_goroutines_that_were_lost_count_only_in_their_own_list():
    threads = profile(answers(), "restless", 5, types="threads")["threads"]
    assert threads.total() > 20 and threads.total("[lost]") < 5


def test_a_thread_id_from_another_pid_namespace_stops_no_bystander(tmp_path):
    """The app's threads are 1 and up in its own namespace, and so are the bystanders in the helper's."""
    inner = program("own_pids.c", "glibc", "-static")
    script = """for i in $(seq 12); do PODPROF_DISABLE=1 sleep 600 & done
        "$@" && grep -h ^voluntary $(for pid in $(pgrep -x sleep); do echo /proc/$pid/status; done)"""
    with whole_run(tmp_path) as sidecar:
        apart = ["unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script, "sh"]
        said = subprocess.check_output([*apart, launcher(sidecar), inner, answers(), "waits", "3"], text=True)
        sidecar.stop()
    wakes = [int(line.split()[1]) for line in said.splitlines()[1:]]
    assert Profile(tmp_path / "wall.pb.gz").total("[running, no stack]") > 0
    assert len(wakes) == 12 and max(wakes) < 10


# ---- Labels ----


@releases
def test_goroutine_labels_become_sample_labels(release):
    run = profile(answers("labelled.go", release=release), "labels", types="cpu,wall,threads")
    for kind in ("cpu", "wall"):
        by_route = Counter()
        for sample in run[kind].samples:
            by_route[sample.labels.get("route")] += sample.values[-1] * ("main.work" in sample.names)
        assert by_route["/cart"] > by_route["/search"] > 0 == by_route[None], run[kind]
    labels = {name: sample.labels for sample in run["threads"].samples for name in sample.names}
    process = {"process_name": labels["main.sleep"]["process_name"]}
    assert labels["main.receive"] == process | {"tenant": '<b>"é"', "long": "x" * 128}
    assert labels["main.sleep"] == process | {f"key{number}": str(number) for number in range(12)}


def test_a_label_with_endless_values_does_not_crowd_out_the_others():
    run = profile(answers("labelled.go"), "ids", 1000, types="threads")
    waiting = [sample for sample in run["threads"].samples if "main.receive" in sample.names]
    assert {sample.labels["route"] for sample in waiting} == {"/cart"}
    ids = Counter({sample.labels["id"]: sample.values[-1] for sample in waiting})
    assert (len(ids), ids["[other]"], ids.total()) == (257, 1000 - 256, 1000)
    assert "keep ids out of pprof.Labels" in run.stderr


# ---- Very many goroutines ----


def test_a_share_of_100000_goroutines_stands_for_them_all(tmp_path):
    with to_files(tmp_path, schedule=OFTEN) as sidecar, App(launcher(sidecar), answers(), "crowd", 100_000) as app:
        app.ready()
        wall, threads = (next_window(sidecar, tmp_path, kind) for kind in ("wall", "threads"))
        assert own_mebibytes(app.helper) < 8
    counts = {"main.receive": 75_000, "main.sleep": 25_000}
    assert {name: threads.total(name) for name in counts} == approx(counts, rel=0.1)
    assert wall.total() / wall.duration == approx(100_000, rel=0.1)
    assert wall.share("main.receive") == approx(75, abs=7.5), wall


def test_the_few_that_are_left_after_a_peak_are_counted_exactly(tmp_path):
    with to_files(tmp_path, schedule=OFTEN) as sidecar, App(launcher(sidecar), answers(), "peak", 100_000) as app:
        app.ready()
        wall, threads = (next_window(sidecar, tmp_path, kind) for kind in ("wall", "threads"))
    assert (threads.total("main.receive"), threads.total()) == (6, 10), threads
    assert wall.total("main.receive") / wall.duration == approx(6, rel=0.1), wall


# ---- The one write ----


@releases
def test_pause_switches_the_sampler_off_and_its_end_on_again(release, tmp_path):
    binary = answers(release=release)
    with to_files(tmp_path, schedule=RARELY) as sidecar, App(launcher(sidecar), binary, "leak", 1) as app:
        assert rate_of(app.ready()) == USUAL_RATE
        sidecar.pause()
        sidecar.wait(lambda: rate_of(app) == "0", "the sampler to be off")
        sidecar.resume()
        sidecar.wait(lambda: rate_of(app) == USUAL_RATE, "the sampler to be on")


def test_a_blown_fuse_switches_the_sampler_off(tmp_path):
    with to_files(tmp_path, schedule=RARELY) as sidecar, App(launcher(sidecar), answers(), "leak", 1) as app:
        assert rate_of(app.ready()) == USUAL_RATE
        with (launcher(sidecar).parent / "control").open("r+b") as control:  # as the sidecar clears it then
            control.write(bytes(len(control.peek())))
        sidecar.wait(lambda: rate_of(app) == "0", "the sampler to be off")


def test_pause_leaves_a_sampler_that_the_app_has_on(tmp_path):
    binary = answers("labelled.go")
    with to_files(tmp_path, schedule=RARELY) as sidecar, App(launcher(sidecar), binary, "leak", 1) as app:
        app.ready()
        sidecar.pause()
        assert {rate_of(app) for _ in range(50)} == {USUAL_RATE}


def test_sampler_stays_off_unless_a_memory_type_is_asked_for(tmp_path):
    types = ["cpu", "wall", "threads", "contention"]
    with whole_run(tmp_path, types=types) as sidecar, App(launcher(sidecar), answers(), "leak", 1) as app:
        assert (rate_of(app.ready()), problems(sidecar)) == ("0", "")


@releases
@pytest.mark.parametrize(
    ("sources", "variables"),
    [(["own_rate.go"], {"RATE": "0"}), ([], {"GODEBUG": "gctrace=0,memprofilerate=0"})],
    ids=["in its code", "in GODEBUG"],
)
def test_an_app_that_chose_no_sampling_keeps_its_choice(sources, variables, release, tmp_path):
    command = answers(*sources, release=release), "leak", 1
    with whole_run(tmp_path) as sidecar, App(launcher(sidecar), *command, env=variables) as app:
        assert rate_of(app.ready()) == "0"
        sidecar.wait(lambda: "runtime.MemProfileRate, which is 0" in problems(sidecar), "the reason")
        assert sidecar.status()["containers"][0]["types"] == ["cpu", "wall", "contention", "threads"]


@pytest.mark.parametrize("rate", ["1", "65536"])
def test_samples_are_weighed_by_a_rate_that_the_app_chose(rate, tmp_path):
    command = answers("own_rate.go"), "leak", 200
    with whole_run(tmp_path) as sidecar, App(launcher(sidecar), *command, env={"RATE": rate}) as app:
        assert rate_of(app.ready()) == rate
        sidecar.stop()
    assert Profile(tmp_path / "heap.pb.gz").total("main.leak") == approx(200 * MIB, rel=0.1)


# ---- What is not certain ----


@pytest.mark.parametrize(
    ("old", "new", "types", "reason"),
    [
        (b"go1.26", b"go1.99", ["cpu", "wall", "contention", "threads"], "a Go release that it was not tested with"),
        (b"\x0catomicstatus", b"\x0cqtomicstatus", ["cpu", "heap", "alloc"], "its goroutines were not found"),
        (b"runtime.stkbucket\0", b"runtime.xtkbucket\0", ["cpu", "wall", "contention", "threads"], "sampler was not"),
        (b"runtime.allgadd\0", b"runtime.xllgadd\0", ["cpu"], "it may be obfuscated"),
    ],
    ids=["a later release", "a renamed field", "a renamed function", "no way in"],
)
def test_an_unknown_runtime_gets_what_is_certain_and_status_says_why(old, new, types, reason, tmp_path):
    binary = edited(answers(), tmp_path, old, new)
    with whole_run(tmp_path) as sidecar, App(launcher(sidecar), binary, "leak", 1) as app:
        assert rate_of(app.ready()) == (USUAL_RATE if "heap" in types else "0")
        sidecar.wait(lambda: reason in problems(sidecar), "the reason")
        assert sidecar.status()["containers"][0]["types"] == types


# ---- Windows and endings ----


def test_an_alloc_window_holds_only_its_own_allocations(tmp_path):
    with to_files(tmp_path, schedule=OFTEN) as sidecar, App(launcher(sidecar), answers(), "leak", 800) as app:
        app.ready()
        next_window(sidecar, tmp_path, "alloc")
        rate_of(app)
        later, heap = (next_window(sidecar, tmp_path, kind) for kind in ("alloc", "heap"))
    assert sum(each.total("main.leak") for each in written(tmp_path, "alloc")) == approx(800 * MIB, rel=0.1)
    assert later.total("main.leak") == 0 and heap.total("main.leak") == approx(800 * MIB, rel=0.1)


def test_the_last_heap_outlives_a_kill_of_the_app_and_its_helper(tmp_path):
    with to_files(tmp_path, schedule=RARELY) as sidecar, App(launcher(sidecar), answers(), "leak", 800) as app:
        rate_of(app.ready())
        assert not written(tmp_path, "heap")
        waits = Path(f"/proc/{app.helper}/status")

        def sleeps():
            return int(waits.read_text().split("\nvoluntary_ctxt_switches:")[1].split()[0])

        until = sleeps() + 3
        wait_for(lambda: sleeps() >= until, "the helper to look again")
        for pid in (app.helper, app.pid):
            os.kill(pid, signal.SIGKILL)
        (heap,) = sidecar.wait(lambda: written(tmp_path, "heap"), "the last profile")
    assert heap.total("main.leak") == approx(800 * MIB, rel=0.1)


def test_a_new_sidecar_worker_gets_the_whole_heap(tmp_path):
    with to_files(tmp_path, schedule=OFTEN) as sidecar, App(launcher(sidecar), answers(), "leak", 800) as app:
        rate_of(app.ready())
        sidecar.kill_worker()
        assert next_window(sidecar, tmp_path, "heap").total("main.leak") == approx(800 * MIB, rel=0.1)
