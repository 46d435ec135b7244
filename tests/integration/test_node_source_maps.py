"""Bundled and minified JavaScript gets the names, files and lines of its sources, or a reason."""

import json
import os
import shutil
import subprocess
import urllib.request

import pytest

from support import bundlers
from support.browser import running_browser
from support.collector import Collector
from support.node import FOLDER, VERSIONS, frames_named, marked_lines, node_modules, node_program
from support.pprof import Profile
from support.profiling import profile
from support.tools import BIN, wait_for

LINES = marked_lines("shop/cart.ts")
CALLERS = ["addTax", "roundUp", "fetchRates", "listOffers", "Basket", "checkOut", "anonymous"]
BUILDS = [
    bundlers.esbuild_inline,
    bundlers.esbuild_module_with_no_comment,
    bundlers.index_map,
    bundlers.tsc_for_windows,
    bundlers.rollup_and_terser,
    pytest.param(bundlers.webpack, marks=pytest.mark.matrix),
]


@pytest.fixture
def shop(tmp_path):
    return shutil.copytree(FOLDER / "shop", tmp_path / "my shöp")


@pytest.fixture
def node():
    return node_program("24")


def all_frames(measured):
    return {frame for sample in measured.samples for frame in sample.frames}


def assert_named(cpu, shop):
    """Every function of cart.ts is there, under its own name and within its own lines, and no other is."""
    lines = {f"(anonymous:{line})" if name == "anonymous" else name: line for name, line in LINES.items()}
    in_cart = {frame for frame in all_frames(cpu) if frame.file == str(shop / "cart.ts")}
    for frame in in_cart:
        name = frame.name.removeprefix("exports.")
        if name not in ("(top level)", "makeCallback", "<instance_members_initializer>"):
            begun = max(line for line in [0, *LINES.values()] if line <= frame.line)
            assert lines.get(name) == begun, (frame, in_cart)
    seen = {lines.get(frame.name.removeprefix("exports.")) for frame in in_cart}
    assert seen >= {LINES[name] for name in ["priceCart", *CALLERS]}, cpu


@pytest.mark.parametrize("version", VERSIONS)
def test_every_type_has_the_original_names(version, shop):
    run = profile(node_program(version), bundlers.esbuild(shop))
    assert run.stderr == ""
    assert_named(run["cpu"], shop)
    assert LINES["priceCart"] + 2 in {frame.line for frame in frames_named(run["cpu"], "priceCart")}, "the loop's line"
    assert run["cpu"].total("GiftBasket", "Basket", "priceCart") > 0
    assert {frame.file for frame in frames_named(run["cpu"], "repeat")} == {str(shop / "clock.ts")}
    for kind, name in [("wall", "priceCart"), ("heap", "keepOrders"), ("alloc", "keepOrders")]:
        assert {frame.file for frame in frames_named(run[kind], name)} == {str(shop / "cart.ts")}, kind


@pytest.mark.parametrize("build", BUILDS)
def test_each_tools_map_is_read(build, node, shop):
    run = profile(node, build(shop), types="cpu")
    assert run.stderr == ""
    assert_named(run["cpu"], shop)


def test_a_process_that_has_gone_with_its_files_is_still_named(node, shop):
    script = bundlers.esbuild(shop)
    run = profile("sh", "-c", '"$0" "$1" && rm "$1" "$1.map"', node, script, types="cpu")
    assert_named(run["cpu"], shop)


def of_another_build(script):
    """The same sources, with one statement more."""
    source_map = script.with_suffix(".js.map").read_bytes()
    cart = script.parent.parent / "cart.ts"
    cart.write_text("console.assert(true);\n" + cart.read_text())
    bundlers.esbuild(cart.parent)
    script.with_suffix(".js.map").write_bytes(source_map)


def cut_short(script):
    os.truncate(script.with_suffix(".js.map"), 2000)


def too_large(script):
    os.truncate(script.with_suffix(".js.map"), 257 << 20)


def missing(script):
    script.with_suffix(".js.map").unlink()


def a_pipe(script):
    missing(script)
    os.mkfifo(script.with_suffix(".js.map"))


def changed_as_it_is_loaded(script):
    (script.parent / "loader.js").write_text("""require.extensions[".js"] = (module, path) =>
        module._compile("void 0;" + require("fs").readFileSync(path, "utf8"), path);""")
    return ["--require", script.parent / "loader.js"]


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (of_another_build, "ship the map of the same build"),
        (cut_short, "is not a source map of version 3"),
        (too_large, "has over 256 MiB"),
        (missing, "put the map in the image"),
        (a_pipe, "not a regular file"),
        (changed_as_it_is_loaded, "not the code that the app runs"),
    ],
)
def test_a_bad_map_leaves_the_generated_names_and_a_reason(spoil, reason, node, shop):
    script = bundlers.esbuild(shop)
    run = profile(node, *(spoil(script) or []), script, types="cpu")
    assert f"{script} keeps its generated names" in run.stderr and reason in run.stderr, run.stderr
    assert not [frame for frame in all_frames(run["cpu"]) if frame.file.endswith(".ts")]
    assert {(frame.file, frame.line) for frame in frames_named(run["cpu"], "checkOut")} == {(str(script), 1)}


@pytest.mark.parametrize("kind", ["linked", pytest.param("inline", marks=pytest.mark.matrix)])
def test_a_large_real_bundle_is_named_as_its_source_is(kind, node, tmp_path):
    """The TypeScript compiler, minified. Its map, with the padding, is larger than the sidecar's memory."""
    source = (node_modules("node-programs") / "typescript" / "lib" / "typescript.js").read_text()
    (tmp_path / "compiler.js").write_text(source + "// padding\n" * 5_000_000)
    (tmp_path / "main.js").write_text(f"""const code = require("fs").readFileSync("{FOLDER}/shop/cart.ts", "utf8");
        for (let i = 0; i < 100; i++) require("./compiler.js").transpileModule(code, {{}});""")
    script = bundlers.esbuild(tmp_path, f"--sourcemap={kind}", entry="main.js")
    assert sum(path.stat().st_size for path in script.parent.iterdir()) > 64 << 20
    run = profile(node, script, types="cpu,alloc")
    assert run.stderr == ""
    frames = all_frames(run["cpu"]) | all_frames(run["alloc"])
    mapped, lines = {frame for frame in frames if frame.file == str(tmp_path / "compiler.js")}, source.split("\n")
    assert len(mapped) > 200 and len({frame for frame in frames if frame.file == str(script)}) < 10
    declared, nesting = {}, []  # a function's frame can be at the line where it makes an inner one
    for number, line in enumerate(lines, 1):
        if line.lstrip().startswith("function "):
            indent = len(line) - len(line.lstrip())
            nesting = [(outer, name) for outer, name in nesting if outer < indent]
            nesting.append((indent, line.split()[1].partition("(")[0]))
            declared[number] = [name for _, name in nesting]
    at_a_declaration = {frame for frame in mapped if frame.line in declared and "(" not in frame.name}
    assert len({frame for frame in at_a_declaration if frame.name == declared[frame.line][-1]}) > 100
    assert not {frame for frame in at_a_declaration if frame.name not in declared[frame.line]}


def test_a_bundled_servers_hot_function_is_the_pages_first_row(node, shop, tmp_path):
    script = bundlers.esbuild(shop, entry="server.ts")
    assert "priceCart" not in script.read_text()
    with Collector(tmp_path / "collector", "--interval", 0.5, "--window", 0.5) as collector:
        command = [BIN / "podprof", "run", "--types", "cpu", "--backend", "collector", "--endpoint", collector.url]
        command += ["--service", "shop", "--service-version", "1", "--", node, script]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as run:

            def serve_until_sampled():
                for _ in range(10):
                    assert json.load(urllib.request.urlopen(url, timeout=60))["total"]
                if not collector.profiles(service="shop"):
                    return False
                return Profile(collector.get("/api/profile", service="shop", type="cpu").body).total() > 1e9

            try:
                url = f"http://127.0.0.1:{int(run.stdout.readline())}"
                wait_for(serve_until_sampled, "a second of samples", timeout=120, interval=0.01)
            finally:
                run.terminate()
        with running_browser(tmp_path) as page:
            page.open(collector.url, service="shop", type="cpu")
            assert next(iter(page.rows())) == "priceCart"
