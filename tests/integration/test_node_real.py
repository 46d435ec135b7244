"""Programs that we did not write, on Node.js, under all types; and many windows on one process."""

import json
import os
import re
import shutil
import statistics
import subprocess
from pathlib import Path

import pytest

from support.native import preload, to_files
from support.node import FOLDER, VERSIONS, broken_share, frames_named, node_modules, node_program
from support.pprof import Profile
from support.profiling import profile

SERVER = FOLDER / "server.js"


@pytest.fixture(params=VERSIONS)
def node(request):
    return node_program(request.param)


@pytest.fixture
def modules():
    return node_modules("node-programs")


def test_the_typescript_compiler(node, modules, tmp_path):
    shutil.copy(FOLDER / "large_app.js", tmp_path)
    options = ["--allowJs", "--declaration", "--noResolve", "--target", "es5", "large_app.js"]
    options += ["--lib", "es2020,dom"]  # which it checks too, so that 2% is over six samples
    command = [node, modules / "typescript/bin/tsc", *options, "--outDir"]
    plain = subprocess.run([*command, "plain"], cwd=tmp_path, capture_output=True, text=True)
    run = profile(*command, "profiled", cwd=tmp_path, status=plain.returncode)
    written = [{path.name: path.read_text() for path in (tmp_path / out).iterdir()} for out in ["plain", "profiled"]]
    assert written[0] == written[1] and len(written[0]) == 2 and (run.stdout, run.stderr) == (plain.stdout, "")

    for kind in ["cpu", "wall", "heap", "alloc"]:
        assert run[kind].total("executeCommandLine", "createSourceFile") > 0, kind
        assert broken_share(run[kind]) < 2, run[kind]
    # Every line must be inside the function that it is given for; each of these starts at the margin.
    compiler = modules / "typescript/lib/_tsc.js"
    extents, name = {}, None
    for number, line in enumerate(compiler.read_text().split("\n"), 1):
        if found := re.match(r"function (\w+)\(", line):
            name, first = found[1], number
        elif line == "}" and name:
            extents[name], name = range(first, number + 1), None
    frames = {frame for kind in ["cpu", "alloc"] for sample in run[kind].samples for frame in sample.frames}
    text = compiler.read_text()
    checked = [frame for frame in frames if frame.file == str(compiler) and frame.name in extents and frame.line]
    strays = [frame for frame in checked if frame.line not in extents[frame.name]]
    assert len(checked) > 30
    assert [frame for frame in strays if len(re.findall(rf"\b{frame.name}(:| =|\(.*\{{\n)", text)) == 1] == []


def test_an_express_server_under_load(node, modules):
    run = profile(node, SERVER, 6000, env={**os.environ, "NODE_PATH": str(modules)})
    # At full load a census of its async calls may find no gap between two collections, which podprof must then say.
    complaints = [line for line in run.stderr.splitlines() if "or between two collections" not in line]
    assert (run.facts["served"], run.facts["wrong"], complaints) == (6000, 0, [])
    for kind in ["cpu", "wall", "alloc"]:
        assert run[kind].total("parserOnIncoming", "handle", "listOrders") > 0, kind
        assert broken_share(run[kind]) < 2, run[kind]
    assert run["cpu"].total("listOrders", "processChunkSync") > 0
    assert {frame.file for frame in frames_named(run["cpu"], "listOrders")} == {str(SERVER)}
    assert run["heap"].total("serve", "loadCatalog") > 0


def memory_of(pid):
    """Resident bytes, and the number of mappings."""
    maps = re.split(r"^(?=[0-9a-f]+-)", Path(f"/proc/{pid}/smaps").read_text(), flags=re.M)[1:]
    return sum(int(re.search(r"Rss: +(\d+)", entry)[1]) for entry in maps) * 1024, len(maps)


@pytest.mark.soak
def test_two_hundred_windows_bring_no_growth(node, modules, tmp_path, figure):
    schedule = {"kind": "local", "intervalSeconds": 1, "windowSeconds": 0.5}
    with to_files(tmp_path, schedule=schedule) as sidecar:
        env = {**os.environ, **preload(sidecar), "NODE_PATH": str(modules)}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        with subprocess.Popen([node, "--expose-gc", SERVER], env=env, **pipes) as app:
            states = []
            for windows in range(120, 321, 5):  # the first ones let the app warm up
                sidecar.wait(lambda count=windows: sidecar.status()["uploads"]["ok"] >= count, "windows", timeout=300)
                print(file=app.stdin)
                states.append((json.loads(app.stdout.readline()), *memory_of(app.pid)))
        assert app.returncode == 0
    facts, resident, mappings = zip(*states)
    assert facts[-1]["wrong"] == 0 and facts[-1]["workers"] > facts[0]["workers"]
    assert any(Profile(path).total("listOrders") for path in tmp_path.rglob("*cpu*.pb.gz"))
    heap = [fact["heapUsed"] for fact in facts]
    for name, values, slack in [("resident", resident, 1.1), ("heap", heap, 1.1), ("mappings", mappings, 1.25)]:
        early, late = statistics.median(values[:10]), statistics.median(values[-10:])
        figure(f"{Path(node).parents[1].name} over 200 windows, {name}: {early:.0f} to {late:.0f}")
        assert late < slack * early, (name, values)
