"""Node.js programs with known answers, and what Node's own options and tools do beside the agent."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.node import FOLDER, VERSIONS, broken_share, frames_named, marked_lines, node_program
from support.profiling import profile

KNOWN = FOLDER / "known.js"
# 50,000 arrays of 128 numbers, as several programs keep. That is a hundred samples, so 45% is 4.5 standard deviations.
KEPT_BYTES = pytest.approx(50_000 * 1072, rel=0.45)


@pytest.fixture(params=VERSIONS)
def node(request):
    return node_program(request.param)


def assert_shares(measured, truths):
    total = sum(measured.total(name) for name in truths)
    for name, truth in truths.items():
        share = 100 * measured.total(name) / total
        assert share == pytest.approx(100 * truth / sum(truths.values()), abs=5), f"{name}\n{measured}"


def assert_place(measured, name, file, line):
    """V8 may keep no line but the function's first, which in these programs is at most two before."""
    frames = frames_named(measured, name)
    assert frames, f"no {name} in\n{measured}"
    assert all(frame.file == str(file) and line - 2 <= frame.line <= line + 1 for frame in frames), frames


def test_time_shares_are_within_five_points(node):
    run = profile(node, KNOWN, "shares", 3)
    assert run.stderr == ""
    cpu = {name: fact["cpu"] for name, fact in run.facts.items()}
    assert_shares(run["cpu"], cpu)
    assert run["cpu"].total("shares") / 1e9 == pytest.approx(sum(cpu.values()), rel=0.1)
    assert broken_share(run["cpu"]) < 2
    for name in ["large", "medium", "small"]:
        assert_place(run["cpu"], name, KNOWN, marked_lines("known.js")[name])
    assert_shares(run["wall"], {name: fact["wall"] for name, fact in run.facts.items()})


def test_inlined_functions_have_frames_and_lines(node):
    cpu, lines = profile(node, KNOWN, "inlining", 2, types="cpu")["cpu"], marked_lines("known.js")
    expected = [(name, str(KNOWN), lines[name]) for name in ["divides", "relays", "inlines"]]
    exact = sum(sample.values[-1] for sample in cpu.samples if sample.frames[:3] == expected)
    assert exact > 0.8 * cpu.total("inlines"), cpu


def test_a_leak_is_at_its_function_and_garbage_is_only_in_alloc(node):
    run = profile(node, "--expose-gc", KNOWN, "memory")
    for name in ["leaks", "leaksBuffers"]:
        assert run["heap"].total(name) == pytest.approx(run.facts[name], rel=0.2), run["heap"]
    for name in ["leaks", "leaksBuffers", "churns"]:
        assert run["alloc"].total(name) == pytest.approx(run.facts[name], rel=0.2), run["alloc"]
    # V8 keeps its own records of the pages that the garbage filled. Those have C++ leaves.
    made, left = (
        sum(s.values[-1] for s in run[kind].samples if "churns" in s.names and "::" not in s.names[0])
        for kind in ["alloc", "heap"]
    )
    assert left < 0.002 * made, "collected objects must leave"
    everything = sum(run.facts[name] for name in ["leaks", "leaksBuffers", "churns"])
    assert run["alloc"].total() == pytest.approx(everything, rel=0.2), "V8's pages must not count as well"


def test_shifted_arrays_stay_in_the_heap(node):
    run = profile(node, "--expose-gc", KNOWN, "queues", types="heap")
    assert run["heap"].total("queues") == pytest.approx(run.facts["queues"], rel=0.2), run["heap"]


def test_every_kind_of_function_is_named(node, tmp_path):
    folder = shutil.copytree(FOLDER, tmp_path / "my äpp")
    cpu, lines = profile(node, folder / "kinds.mjs", types="cpu")["cpu"], marked_lines("kinds.mjs")
    line = lines.pop("anonymous")
    lines[f"(anonymous:{line})"] = line
    for name, line in lines.items():
        assert_place(cpu, name, folder / "kinds.mjs", line)
    assert_place(cpu, "crowded", "made.js", 42)
    assert cpu.total("forEach", "spin", "(top level)") > 0
    assert cpu.total("matches", "[regexp]") > 0.5 * cpu.total("matches") > 0
    assert cpu.total("runsWasm", "[wasm]") > 0.5 * cpu.total("runsWasm") > 0
    assert cpu.total("recurses", "spin", "[truncated]") > 0.5 * cpu.total("recurses") > 0


def test_workers_and_children_under_npm_start(node, tmp_path):
    (tmp_path / "package.json").write_text(json.dumps({"scripts": {"start": f"node '{FOLDER}/kinds.mjs' places"}}))
    env = {**os.environ, "PATH": f"{Path(node).parent}:{os.environ['PATH']}", "npm_config_update_notifier": "false"}
    run = profile("sh", "-c", "npm start --offline", cwd=tmp_path, env=env)
    page = "v8::internal::MemoryAllocator::AllocatePage"
    for name in ["inWorker", "inClusterWorker", "inForkedChild", "inExecutedChild"]:
        assert run["cpu"].total(name, "spin") > 0.05e9, name
        assert run["wall"].total(name, "spin") > 0, name
        arrays = [s for s in run["alloc"].samples if name in s.names and not {"spin", page} & set(s.names)]
        assert sum(sample.values[-1] for sample in arrays) == KEPT_BYTES, name
    pooled = run["heap"].total("inWorker", page)  # for the next isolate
    assert run["heap"].total("inWorker") - pooled < 5e6, "a worker's heap ends with it"
    assert run["wall"].total("execFileSync", "uv_run") > 0.1e9, run["wall"]


def test_the_app_sees_no_change(node):
    command = [node, "--random-seed=7", FOLDER / "surroundings.js"]
    env = {**os.environ, "NODE_OPTIONS": "--title=shop"}
    plain = json.loads(subprocess.run(command, env=env, check=True, capture_output=True, text=True).stdout)
    run = profile(*command, env=env)
    assert (run.facts, run.stderr) == (plain, "")
    assert (plain["title"], plain["inspector"], plain["sockets"]) == ("shop", None, [])
    assert run["cpu"].total("spin") > 0


def test_nodes_own_tools_still_work(node, tmp_path):
    run = profile(node, "--inspect=127.0.0.1:0", "--cpu-prof", FOLDER / "own_tools.js", cwd=tmp_path)
    assert run.facts["url"].startswith("ws://127.0.0.1:") and run.facts["sampled"] and run.facts["snapshotBytes"]
    assert '"covered"' in next(tmp_path.glob("*.cpuprofile")).read_text()
    assert {frame.file for frame in frames_named(run["cpu"], "covered")} == {str(FOLDER / "own_tools.js")}
    assert run["heap"].total("keeps") == KEPT_BYTES and run["heap"].total("keepsLater") == KEPT_BYTES


@pytest.mark.matrix
def test_a_start_up_snapshot_can_be_built_and_run(node, tmp_path):
    (tmp_path / "entry.js").write_text(
        "globalThis.kept = Array.from({length: 1e4}, () => new Array(128).fill(1));\n"
        "require('v8').startupSnapshot.setDeserializeMainFunction(function restored() {\n"
        "  for (let i = 0; i < 5e4; i++) kept.push(new Array(128).fill(i));\n"
        "});"
    )
    profile(node, "--snapshot-blob", "blob", "--build-snapshot", "entry.js", cwd=tmp_path)
    assert profile(node, "--snapshot-blob", "blob", cwd=tmp_path)["heap"].total("restored") == KEPT_BYTES


@pytest.mark.matrix
@pytest.mark.parametrize(
    "option", ["--jitless", "--always-sparkplug", "--interpreted-frames-native-stack", "--no-short-builtin-calls"]
)
def test_each_way_of_running_code(node, option):
    cpu = profile(node, option, KNOWN, "shares", 3, types="cpu")["cpu"]
    assert cpu.total("shares", "timed", "large", "spin") > 0.35 * cpu.total("shares") > 0, cpu
    assert broken_share(cpu) < 2


def test_lines_far_into_a_large_two_byte_bundle(node, tmp_path):
    """No one sample may count all of its lines, so the count is carried from sample to sample."""
    padding = "// \u0a0a\u010a padding of a line in a large bundle\n" * 200_000
    code = f"function last() {{ require('{FOLDER}/work.js').spin(0.5); }}\nlast();"
    (tmp_path / "bundle.js").write_text(padding + code)
    cpu = profile(node, tmp_path / "bundle.js", types="cpu")["cpu"]
    assert {frame.line for frame in frames_named(cpu, "last")} - {0} == {200_001}


@pytest.mark.matrix
def test_an_unknown_release_gets_native_frames_and_a_reason():
    run = profile(node_program("25"), KNOWN, "shares", 0.3)
    assert "does not know this build of Node.js" in run.stderr
    assert run["cpu"].total("node::Start") > 0 and run["cpu"].total("spin") == 0
