"""Java programs with known answers, and real ones, on real JVMs."""

import os
import subprocess

import pytest
from pytest import approx

from support.java import (
    VERSIONS,
    classes,
    in_matrix,
    java,
    javac_on_its_own_sources,
    load_server,
    marked_line,
    resident_kib,
    whole_share,
)
from support.native import preload, to_files, whole_run
from support.pprof import Frame, Profile
from support.profiling import ALL_TYPES, compile_c, profile

MIB = 1 << 20
every_version = pytest.mark.parametrize("version", VERSIONS)

COLLECTORS = {name: [f"-XX:+Use{name}GC"] for name in ("G1", "Parallel", "Serial")}
COLLECTORS["Z"] = ["-XX:+UnlockExperimentalVMOptions", "-XX:+UseZGC"]
COLLECTORS["generational Z"] = ["-XX:+UseZGC", "-XX:+ZGenerational"]
COLLECTORS["Shenandoah"] = ["-XX:+UseShenandoahGC"]
IN_CI = [("debian-17", "G1"), ("debian-17", "Parallel"), ("25", "Serial"), ("25", "Z")]
PAIRS = [(version, name) for version in ("11", "debian-17", "21", "25") for name in ("G1", "Parallel", "Serial", "Z")]
PAIRS += [("8", "G1"), ("8", "Parallel"), ("8", "Serial"), ("21", "generational Z"), ("debian-17", "Shenandoah")]
every_collector = pytest.mark.parametrize(
    "version, collector", [pair if pair in IN_CI else in_matrix(*pair) for pair in [*PAIRS, ("23", "G1")]]
)


def frames_of(result):
    return {frame for sample in result.samples for frame in sample.frames}


@every_version
def test_time_shares_with_inlined_methods_and_lines(version):
    run = profile(*java(version, "Shares", 14))  # which makes 5 points over four standard errors
    cpu, wall, spent = run["cpu"], run["wall"], run.facts
    for group, result in ((("heavy", "medium", "light"), cpu), (("longNap", "shortWait"), wall)):
        seen = {name: result.total(f"Shares.{name}") for name in group}
        assert sum(seen.values()) == approx(sum(spent[name] for name in group), rel=0.1)
        for name in group:
            assert seen[name] / sum(seen.values()) == approx(spent[name] / sum(map(spent.get, group)), abs=0.05)
    assert cpu.total("Shares.thrice") / cpu.total("Shares.inlining") == approx(0.75, abs=0.05)
    for mark in ("once", "thrice"):
        assert Frame("Shares.inlining", "Shares.java", marked_line("Shares.java", mark)) in frames_of(cpu)
    assert cpu.total("Shares.stir", "Shares.main") > 0.9 * cpu.total("Shares.main")
    assert whole_share(cpu) >= 95
    assert wall.total("CompileBroker::compiler_thread_loop") > 0 and wall.total("VMThread::run") > 0


@every_collector
def test_leaks_in_and_outside_the_java_heap(version, collector):
    run = profile(*java(version, *COLLECTORS[collector], "-Xmx1g", "Memory", classes() / "libleak.so"))
    heap, alloc = run["heap"], run["alloc"]
    assert heap.total("Memory.leakDirect", "[native memory]") == approx(100 * MIB, rel=0.2)
    assert heap.total("Java_Memory_leakInC", "Memory.leakThroughJni", "[native memory]") == approx(100 * MIB, rel=0.2)
    assert all("[native memory]" not in sample.names[:-1] for sample in heap.samples), "it is a root"
    assert heap.total("[mmap]") < 20 * MIB, "the Java heap's own pages were counted"
    if version == "8":
        assert "Java objects can be sampled only from Java 11" in run.stderr
        return
    assert heap.leaves()["Memory.leak"] == approx(300 * MIB, rel=0.2)
    assert Frame("Memory.leak", "Memory.java", marked_line("Memory.java", "leak")) in frames_of(heap)
    assert heap.leaves()["Memory.churn"] + heap.leaves()["Memory.keepForAWhile"] < 3 * MIB
    assert alloc.leaves()["Memory.churn"] == approx(1000 * MIB, rel=0.2)
    assert alloc.total("Memory.churn", column=0) == approx(1000 * 1024, rel=0.2)


@pytest.mark.parametrize("version", [version for version in VERSIONS if version != in_matrix("8")])
def test_garbage_stays_out_of_the_heap_profile_between_collections(version):
    run = profile(*java(version, "-XX:+UseSerialGC", "-Xmn400m", "-Xms1g", "-Xmx1g", "Garbage"), types="heap")
    leaves = run["heap"].leaves()
    assert leaves["Memory.leak"] == approx(320 * MIB, rel=0.2) and leaves["Memory.churn"] < 3 * MIB


@every_version
def test_contention_counts_monitors_and_locks_but_not_idle_waits(version):
    run = profile(*java(version, "Locks"))
    contention = run["contention"]
    for name, (least, most) in run.facts.items():
        assert 0.95 * least <= contention.total(f"Locks.{name}") <= 1.05 * most, name
    in_java = [sample for sample in contention.samples if sample.frames[0].file.endswith(".java")]  # not the VM's locks
    assert sum(sample.values[-1] for sample in in_java if "Locks.idle" in sample.names) < 50e6


@every_collector
def test_unloading_exceptions_and_stack_overflows(version, collector):
    # Java 8 warns about its own library, and without -Xrs Java 11 about a SIGINT that a shell has ignored.
    checks = [] if version == "8" else ["-Xcheck:jni", "-Xrs"]
    run = profile(*java(version, *COLLECTORS[collector], *checks, "-Xmx256m", "Turmoil", 1.5))
    assert len(run.stdout.splitlines()) == 1
    assert run.facts["unloaded"] > 0 or (version, collector) == ("11", "Z")  # which unloads none
    for result in (run["cpu"], run["alloc"]) if version != "8" else (run["cpu"],):
        for caller, own, other in (("even", "Eve", "Odd"), ("odd", "Odd", "Eve")):
            assert result.total(f"Turmoil.{caller}", f"Turmoil$Plug{own}.applyAsLong") > 0
            assert result.total(f"Turmoil.{caller}", f"Turmoil$Plug{other}.applyAsLong") == 0
    assert run["cpu"].total("Turmoil.main", "Turmoil.runPlugs") > 0.95 * run["cpu"].total("Turmoil.runPlugs")
    samples = [sample for kind in ("cpu", "wall", "alloc") for sample in run[kind].samples]
    assert any(len(sample.frames) >= 500 and sample.names[-1] == "[truncated]" for sample in samples)


with_virtual_threads = pytest.mark.parametrize(
    "version, options",
    [
        ("25", "-XX:+UseG1GC"),
        ("25", "-XX:+UseZGC"),
        in_matrix("25", "-XX:+UseParallelGC -XX:+UseCompactObjectHeaders"),
        in_matrix("25", "-XX:+UseSerialGC -XX:-UseCompressedOops"),
        in_matrix("23", "-XX:+UseG1GC -XX:-TieredCompilation"),
        in_matrix("21", "-XX:+UseG1GC"),
        in_matrix("21", "-XX:+UseZGC"),
        in_matrix("21", "-XX:+UseZGC -XX:+ZGenerational"),
    ],
)
# The compiler's records are exact only at calls. Inlined, `work` could be named for a neighbouring instruction.
WORK_IS_CALLED = ["-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,*::work"]


@with_virtual_threads
def test_virtual_threads_have_their_frozen_frames(version, options):
    run = profile(*java(version, *options.split(), *WORK_IS_CALLED, "Virtual", 500))
    for result in (run["cpu"], run["alloc"]):
        unmarked = [s for s in result.samples if "Virtual.work" in s.names and "[truncated]" not in s.names]
        for names in (sample.names for sample in unmarked):
            assert names.count("Virtual.descend") == 101 and "Virtual.task" in names, names
            assert "[virtual thread]" in names[-2:], names
        assert sum(s.values[-1] for s in unmarked) >= 0.95 * result.total("Virtual.work") > 0


@with_virtual_threads
def test_a_storm_of_samples_while_frames_freeze_thaw_and_move_gives_no_wrong_stack(version, options):
    moving = ["-Xmx64m", "-XX:ZFragmentationLimit=0"]
    command = java(version, *options.split(), *moving, *WORK_IS_CALLED, "Storm", classes() / "libstorm.so", 3)
    cpu, whole = profile(*command, types="cpu")["cpu"], 0
    for sample in cpu.samples:
        names = sample.names
        ours = [name for name in names if name in ("Storm.work", "Storm.even", "Storm.odd")]
        if ours and "[truncated]" not in names:
            assert names[-2:] == ["jdk.internal.vm.Continuation.enter", "[virtual thread]"], names
            if "Storm.work" in ours:
                assert ours in (["Storm.work"] + ["Storm.even"] * 100, ["Storm.work"] + ["Storm.odd"] * 61), names
                whole += sample.values[0]
    assert whole > 0.8 * cpu.total("Storm.work", column=0) > 3000


@every_version
def test_an_epilogue_is_not_given_to_the_inlined_method_beside_it(version):
    cpu = profile(*java(version, "Returns"), types="cpu")["cpu"]
    wrong = [s for s in cpu.samples if "Returns.bottom" in s.names and s.names.count("Returns.down") != 100]
    assert sum(sample.values[-1] for sample in wrong) < 0.03 * cpu.total("Returns.down"), cpu


@every_version
def test_intrinsics_have_their_names_and_callers(version):
    # The compiler keeps no record of where an inlined `copy` calls its stub.
    called = ["-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Intrinsics::copy"]
    cpu = profile(*java(version, *called, "-Xbatch", "Intrinsics", 0.4), types="cpu")["cpu"]
    jobs = {"copy": "arraycopy", "checksum": "CRC32", "encrypt": "AES", "multiply": "BigInteger multiply"}
    if version != "8":  # which has no stubs for these
        jobs |= {"sine": "sin", "power": "pow", "digest": "SHA-256"}
    for method, job in jobs.items():
        in_stub = cpu.total(f"[intrinsic {job}]", f"Intrinsics.{method}", "Intrinsics.main")
        assert in_stub > 0.25 * cpu.total(f"Intrinsics.{method}") > 0, (job, cpu)
        assert job == "arraycopy" or in_stub >= 0.9 * cpu.total(f"[intrinsic {job}]"), (job, cpu)
    assert not [name for name in cpu.leaves() if "StubRoutines" in name]


@every_version
def test_samples_of_each_type_name_their_thread_with_numbers_folded(version):
    run = profile(*java(version, "Pools"))
    for kind in ALL_TYPES:
        for method, thread in (("Pools.serve", "pool-N-thread-N"), ("Pools.flush", "flusher-N")):
            names = {sample.labels.get("thread_name") for sample in run[kind].samples if method in sample.names}
            assert names == {thread}, (kind, method)


@every_version
def test_the_app_sees_no_difference(version, tmp_path):
    options = {"env": {**os.environ, "JAVA_TOOL_OPTIONS": "-Dgreeting=hello"}, "capture_output": True, "text": True}
    command = java(version, "Brief", "describe")
    plain = subprocess.run(command, **options)
    with whole_run(tmp_path) as sidecar:
        options["env"].update(preload(sidecar))
        profiled = subprocess.run(command, **options)
        sidecar.stop()
    assert plain.returncode == 3 and "hello" in plain.stdout
    assert (profiled.returncode, profiled.stdout, profiled.stderr) == (3, plain.stdout, plain.stderr)
    assert Profile(tmp_path / "alloc.pb.gz").total("[native memory]") > 0, "it was not profiled as Java"


def test_an_option_of_the_apps_own_overrides_ours():
    for options, expected in (([], "true"), (["-XX:-DebugNonSafepoints"], "false")):
        run = profile(*java("25", "-XX:+UnlockDiagnosticVMOptions", *options, "-XX:+PrintFlagsFinal", "-version"))
        assert next(line for line in run.stdout.splitlines() if "DebugNonSafepoints" in line).split()[3] == expected


def test_another_vm_gets_native_frames_and_a_reason(tmp_path):
    run = profile(compile_c("java/other_vm.c", tmp_path / "other-vm", "-rdynamic"))
    assert run["cpu"].share("JNI_CreateJavaVM", "main") > 80
    assert "native frames alone, because it is not HotSpot" in run.stderr


@pytest.mark.matrix
@pytest.mark.parametrize("version", ["8", "11", "17", "21", "23", "25"])
def test_javac_compiles_a_large_tree_to_the_same_classes(version, tmp_path):
    command = javac_on_its_own_sources(version, tmp_path)
    for name in ("plain", "profiled"):
        (tmp_path / name).mkdir()
    subprocess.run([*command, "-J-XX:TieredStopAtLevel=1", "-d", tmp_path / "plain"], check=True, capture_output=True)
    run = profile(*command, "-d", tmp_path / "profiled", timeout=600)
    subprocess.run(["diff", "-rq", tmp_path / "plain", tmp_path / "profiled"], check=True)
    assert len(list((tmp_path / "profiled").rglob("*.class"))) > 1000
    assert sorted(run.files) == sorted(ALL_TYPES)
    cpu = run["cpu"]
    assert whole_share(cpu) >= 95
    for phase in ("parseFiles", "attribute", "generate"):
        assert cpu.total(f"com.sun.tools.javac.main.JavaCompiler.{phase}", "com.sun.tools.javac.Main.main") > 0
    assert cpu.total("C2Compiler::compile_method") > 0


@every_version
def test_an_http_server_under_load(version, tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with whole_run(tmp_path) as sidecar:
        with subprocess.Popen(java(version, "Server"), env=preload(sidecar), **pipes) as server:
            load_server(int(server.stdout.readline()), 2000)
            assert server.communicate()[0] == "" and server.returncode == 0
        sidecar.stop()
    cpu, wall, alloc = (Profile(tmp_path / f"{kind}.pb.gz") for kind in ("cpu", "wall", "alloc"))
    assert whole_share(cpu) >= 95 and whole_share(wall) >= 95
    assert cpu.total("Server.digest", "java.util.concurrent.ThreadPoolExecutor.runWorker") > 0
    assert wall.total("java.util.concurrent.LinkedBlockingQueue.take") > 0
    assert version == "8" or alloc.total("Server.digest") > 30 * MIB


@pytest.mark.parametrize(
    "version, starts",
    [("debian-17", 9), ("25", 9), *(in_matrix(version, 200) for version in ("8", "11", "debian-17", "21", "25"))],
)
def test_short_lives_end_cleanly(version, starts, tmp_path):
    with whole_run(tmp_path) as sidecar:
        for index in range(starts):
            ending = ("return", "exit", "halt")[index % 3]
            command = java(version, "Brief", ending, index % 7 * 5)
            done = subprocess.run(command, env=preload(sidecar), capture_output=True, cwd=tmp_path, timeout=120)
            assert (done.returncode, done.stdout, done.stderr) == (0, b"", b""), ending
        sidecar.stop()
    assert Profile(tmp_path / ("cpu.pb.gz" if version == "8" else "alloc.pb.gz")).total("Brief.bustle") > 0


@pytest.mark.matrix
@pytest.mark.parametrize("version", ["11", "debian-17", "21", "25"])
def test_two_hundred_windows_leave_memory_as_it_was(version, tmp_path):
    # The compilers and a growing heap would hide a leak of ours.
    fixed = ["-Xms32m", "-Xmx32m", "-XX:+AlwaysPreTouch", "-XX:TieredStopAtLevel=1"]
    with to_files(tmp_path, schedule={"kind": "local", "intervalSeconds": 1, "windowSeconds": 1}) as sidecar:
        app = sidecar.launch("shop", *java(version, *fixed, "Steady"))

        def resident_after(windows):
            sidecar.wait(lambda: len(list(tmp_path.glob("*/*_cpu_*.gz"))) >= windows, f"{windows} windows", 900)
            return resident_kib(app.pid)

        before, after = resident_after(15), resident_after(215)
        assert app.poll() is None
    assert after - before < 1024, f"from {before} to {after} KiB"
