"""Virtual threads that wait on no carrier, in `wall` and `threads`."""

import contextlib
import subprocess
import time
import zipfile

import pytest
from pytest import approx

from support.java import in_matrix, java, marked_line
from support.native import preload, to_files, whole_run
from support.pprof import Frame, Profile
from support.profiling import profile

ROOTS = ["[unmounted]", "[virtual thread]"]
ENTRY = "jdk.internal.vm.Continuation.enter"
MOVING_Z = "-XX:+UseZGC -XX:ZFragmentationLimit=0"
every_heap = pytest.mark.parametrize(
    "version, options",
    [
        ("25", "-XX:+UseG1GC"),
        ("25", MOVING_Z),
        in_matrix("25", "-XX:+UseParallelGC -XX:+UseCompactObjectHeaders"),
        in_matrix("25", "-XX:+UseSerialGC -XX:-UseCompressedOops -Xcomp -XX:TieredStopAtLevel=1"),
        in_matrix("25", "-XX:+UseShenandoahGC"),
        in_matrix("23", "-XX:+UseG1GC -XX:-UseCompressedClassPointers"),
        in_matrix("23", MOVING_Z),
        in_matrix("21", "-XX:+UseG1GC"),
        in_matrix("21", MOVING_Z),
        in_matrix("21", f"{MOVING_Z} -XX:+ZGenerational"),
    ],
)
oldest_and_newest = pytest.mark.parametrize("version", ["25", in_matrix("21")])


def unmounted(result):
    result.samples = [sample for sample in result.samples if sample.names[-2:] == ROOTS]
    return result


@contextlib.contextmanager
def once_parked(command, folder, seconds=1):
    """Yields the sidecar, and the unmounted part of `wall` and `threads` from windows that opened after all parked."""
    schedule = {"kind": "local", "intervalSeconds": seconds, "windowSeconds": seconds}
    with to_files(folder, types=["wall", "threads"], schedule=schedule) as sidecar:
        with subprocess.Popen(command, env=preload(sidecar), stdout=subprocess.PIPE, text=True) as app:
            try:
                assert app.stdout.readline() == "parked\n"
                since = time.time_ns() + 100_000_000  # by when the agent knows that there are virtual threads

                def later(kind):
                    return next((p for p in map(Profile, folder.glob(f"*/*_{kind}_*.gz")) if p.time > since), None)

                yield sidecar, *(unmounted(sidecar.wait(lambda k=k: later(k), k)) for k in ("wall", "threads"))
                assert app.poll() is None
            finally:
                app.kill()


@every_heap
def test_threads_that_parked_before_the_window_are_found_in_every_container(version, options, tmp_path):
    command = java(version, *options.split(), "-Xmx128m", "--enable-preview", "Parked", "kinds")
    expected = {"alone": 3, "inExecutor": 20, "inPool": 7, "inOwnExecutor": 30, "inScope": 9, "accept": 1, "deep": 2}
    expected |= dict.fromkeys(["wantMonitor", "awaitSignal"], int(version == "25"))  # before, they keep their carriers
    with once_parked(command, tmp_path, 2) as (_, wall, threads):
        assert {name: threads.total(f"Parked.{name}") for name in expected} == expected, threads
        others = 1 + threads.total("sun.nio.ch.Poller.subPollerLoop")  # the owner of a scope, and the JDK's own
        assert threads.total() == sum(expected.values()) + others, threads
        assert wall.total() == approx(threads.total() * wall.duration, rel=0.1)
    alone = Frame("Parked.alone", "Parked.java", marked_line("Parked.java", "alone"))
    assert any(alone in sample.frames for sample in wall.samples)
    for names in (sample.names for sample in threads.samples):
        depth = names.count("Parked.deep")
        assert names[-3] == ("[truncated]" if depth > 400 else ENTRY) and (depth in (0, 100) or depth > 400), names


@every_heap
def test_time_is_what_the_threads_measured_and_a_mounted_one_counts_once(version, options):
    run = profile(*java(version, *options.split(), "-Xmx64m", "Parked", "naps", 4), types="wall")
    assert run["wall"].total("Parked.keepRunning", "[virtual thread]") > 0
    wall = unmounted(run["wall"])
    assert wall.total("Parked.keepRunning") == 0
    for name, nanoseconds in run.facts.items():
        assert wall.total(f"Parked.{name}") == approx(nanoseconds, rel=0.1), name


@every_heap
def test_threads_that_go_on_while_they_are_read_get_no_wrong_stack(version, options):
    wall = unmounted(profile(*java(version, *options.split(), "-Xmx64m", "Parked", "rush", 2), types="wall")["wall"])
    right = [["Parked.even"] * 40, ["Parked.odd"] * 25, []]
    for names in (sample.names for sample in wall.samples if "[truncated]" not in sample.names):
        ours = [name for name in names if name in ("Parked.even", "Parked.odd")]
        assert names[-3] in (ENTRY, "[not started]") and ours in right, names
    assert wall.share("[truncated]") < 10 and wall.total("Parked.even") > 0 and wall.total("Parked.odd") > 0


def test_threads_are_still_looked_at_while_their_reader_sits_out_a_pause():
    run = profile(*java("25", "-XX:+UseSerialGC", "-Xmx256m", "Parked", "collect", 3), types="wall")
    assert run["wall"].total("Parked.collect", "java.lang.System.gc") == approx(run.facts["paused"], rel=0.15)


@oldest_and_newest
def test_a_hundred_thousand_are_counted_from_a_few(version, tmp_path):
    with once_parked(java(version, "-Xmx1g", "Parked", "crowd", 100_000), tmp_path, 2) as (_, wall, threads):
        assert threads.total() == approx(100_000, rel=0.02)
        assert threads.share("Parked.alone") == approx(25, abs=8)  # four standard errors of 512 stacks
        assert wall.total() == approx(100_000 * wall.duration, rel=0.1)


def test_threads_that_the_jdk_does_not_list_are_explained(tmp_path):
    command = java("25", "-Djdk.trackAllThreads=false", "--enable-preview", "Parked", "kinds")
    with once_parked(command, tmp_path) as (sidecar, _, threads):
        assert (threads.total("Parked.alone"), threads.total("Parked.inExecutor")) == (0, 20)
        assert "-Djdk.trackAllThreads=false; take that option out" in str(sidecar.status())


@oldest_and_newest
def test_they_are_found_after_an_agent_has_redefined_their_classes(version, tmp_path):
    with zipfile.ZipFile(tmp_path / "agent.jar", "w") as jar:
        jar.writestr("META-INF/MANIFEST.MF", "Premain-Class: Parked\nCan-Retransform-Classes: true\n")
    command = java(version, f"-javaagent:{tmp_path}/agent.jar", "Parked", "crowd", 40)
    with once_parked(command, tmp_path) as (_, _, threads):
        assert (threads.total("Parked.alone"), threads.total("Parked.inExecutor")) == (10, 30)


@pytest.mark.matrix
@every_heap
def test_a_jvm_ends_cleanly_while_they_are_read(version, options, tmp_path):
    with whole_run(tmp_path) as sidecar:
        for way in ("return", "exit", "halt"):
            command = java(version, *options.split(), "-Xmx256m", "Parked", "leave", way)
            done = subprocess.run(command, env=preload(sidecar), capture_output=True, cwd=tmp_path, timeout=120)
            assert done.returncode == 0 and b"Exception" not in done.stderr, (way, done)
        sidecar.stop()
    assert unmounted(Profile(tmp_path / "wall.pb.gz")).total("Parked.longNap") > 0


@pytest.mark.parametrize("types, is_told", [("wall,alloc", True), ("wall", False)])
def test_the_cost_of_jvmti_is_told_where_it_applies(types, is_told):
    run = profile(*java("25", "Parked", "leave", "return"), types=types)
    assert ("virtual threads cost more to start and to switch" in run.stderr) == is_told
