"""Builds tests/programs/node/shop as apps are built. Each function takes a copy of it and returns the script to run."""

import json
import os
import subprocess

from support.node import node_modules, node_program
from support.tools import tool

# Debian's tools keep their modules where only Debian's Node.js looks.
DEBIAN_MODULES = {"NODE_PATH": "/usr/share/nodejs:/usr/lib/nodejs"}


def run(folder, *command):
    subprocess.run(command, cwd=folder, env=os.environ | DEBIAN_MODULES, check=True, stdout=subprocess.DEVNULL)


def esbuild(folder, *options, entry="kinds.ts", out="dist/app.js"):
    common = ["--bundle", "--minify", "--platform=node", "--charset=utf8", "--log-level=error"]
    run(folder, tool("esbuild"), entry, *common, f"--outfile={out}", *(options or ["--sourcemap"]))
    return folder / out


def esbuild_inline(folder):
    return esbuild(folder, "--sourcemap=inline")


def esbuild_module_with_no_comment(folder):
    return esbuild(folder, "--sourcemap=external", "--format=esm", out="dist/app.mjs")


def index_map(folder):
    """Two bundles joined, the second in the middle of a line, with the map in a folder of its own."""
    script = esbuild(folder, "--sourcemap=external", "--format=iife")
    first = esbuild(folder, "--sourcemap=external", "--format=iife", entry="clock.ts", out="dist/first.js")
    sections, head = [], first.read_text() + "void 0;"
    for part, line, column in [(first, 0, 0), (script, head.count("\n"), len("void 0;"))]:
        source_map = json.loads(part.with_suffix(".js.map").read_text())
        source_map |= {"sourceRoot": "../..", "sources": [os.path.basename(path) for path in source_map["sources"]]}
        sections.append({"map": source_map, "offset": {"line": line, "column": column}})
    (folder / "dist" / "all maps").mkdir()
    (folder / "dist" / "all maps" / "app.map").write_text(json.dumps({"version": 3, "sections": sections}, indent=2))
    script.write_text(head + script.read_text() + "//# sourceMappingURL=all%20maps/app.map\n")
    return script


def tsc(folder, module="commonjs", *options):
    compiler = node_modules("node-programs") / "typescript" / "bin" / "tsc"
    common = ["--sourceMap", "--target", "es2022", "--noCheck", "--lib", "es5", "--outDir", "plain"]
    run(folder, node_program("24"), compiler, "kinds.ts", "--module", module, *common, *options)
    return folder / "plain" / "kinds.js"


def tsc_for_windows(folder):
    return tsc(folder, "commonjs", "--emitBOM", "--newLine", "crlf")


def rollup_and_terser(folder):
    """Three tools in a row, each of which reads the map of the one before."""
    tsc(folder, "es2022")
    (folder / "rollup.config.mjs").write_text("""
        import { readFileSync } from "node:fs";
        const load = (id) => ({ code: readFileSync(id, "utf8"), map: readFileSync(`${id}.map`, "utf8") });
        const output = { file: "plain/all.js", format: "cjs", sourcemap: true };
        export default { input: "plain/kinds.js", plugins: [{ load }], output };""")
    run(folder, tool("rollup"), "--config", "--silent")
    maps = "content=plain/all.js.map,url=min.js.map"
    run(folder, tool("terser"), "plain/all.js", "-c", "-m", "--toplevel", "--source-map", maps, "-o", "plain/min.js")
    return folder / "plain" / "min.js"


def webpack(folder):
    tsc(folder, "es2022")
    (folder / "maps.js").write_text("""module.exports = function (code) {
        this.callback(null, code, JSON.parse(require("fs").readFileSync(`${this.resourcePath}.map`)));
    };""")
    (folder / "build.js").write_text("""require(process.argv[2])({
        mode: "production", target: "node", devtool: "source-map", entry: "./plain/kinds.js",
        module: { rules: [{ loader: "./maps.js" }] },
        output: { devtoolModuleFilenameTemplate: "[resource-path]" },
    }, (error, stats) => { if (error || stats.hasErrors()) throw error ?? stats.toString(); });""")
    run(folder, node_program("24"), "build.js", node_modules("webpack") / "webpack")
    return folder / "dist" / "main.js"
