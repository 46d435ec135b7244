"""A real program's functions are the same ones after a harmless edit and a build in another folder, and those that
differ stay apart. The identities are the collector's, of the real agents' profiles."""

import os
import re
import subprocess
from collections import Counter

import pytest

from support.collector import Collector
from support.harm import outcome
from support.java import jdk_home
from support.node import node_program
from support.profiling import compile_c, profile
from support.tools import PROGRAMS, go_environment, tool

SOURCES = PROGRAMS / "rebuilt"
OWN_FILE = re.compile(r"(shop|codec)\.\w+$", re.IGNORECASE)
HOT_SHARE = 0.6  # such a function is sampled in the other build too


@pytest.fixture(scope="module")
def collector(tmp_path_factory):
    with Collector(tmp_path_factory.mktemp("collector")) as running:
        yield running


@pytest.fixture(scope="module")
def loader(tmp_path_factory):
    return compile_c("rebuilt/loader.c", tmp_path_factory.mktemp("loader") / "loader")


def release_folder(tmp_path, source, is_edited):
    """Has the source, in which an edit is each line that starts with "//+" or "# +"."""
    folder = tmp_path / "releases" / str(41 + is_edited)
    folder.mkdir(parents=True)
    text = (SOURCES / source).read_text()
    edited = re.sub(r"(?m)^(\s*)(?://|#) ?\+ ", r"\1", text)
    assert edited != text
    (folder / source).write_text("\n" + edited if is_edited else text)
    return folder


def totals_by_identity(collector, run):
    """Each identity's share of the whole, with what it calls."""
    service = f"rebuilt-{os.urandom(4).hex()}"
    collector.add(run.files["cpu"], service=service)
    tree = collector.get("/api/tree", namespace="", service=service, type="cpu").json
    identities = dict(enumerate(map(tuple, tree["functions"])))
    identities |= {index: (name, file) for index, name, file in tree["identities"]}
    stacks, totals, nodes = [], Counter(), tree["nodes"]
    for parent, function, amount in zip(nodes[::3], nodes[1::3], nodes[2::3]):
        stacks.append(set() if parent < 0 else stacks[parent] | {identities[function]})
        totals.update(dict.fromkeys(stacks[-1], amount / sum(nodes[2::3])))
    return +totals


def build(folder, *command, **options):
    subprocess.run(command, cwd=folder, check=True, **options)


def cxx(compiler):
    def prepare(folder):
        build(folder, tool(compiler), "-O1", "-g", "shop.cc", "-o", "shop")
        return ["./shop"]

    return prepare


def rust(folder):
    build(folder, tool("rustc"), "-O", "-g", f"-Cmetadata={folder.name}", "shop.rs")
    return ["./shop"]


def go(folder):
    build(folder, tool("go", "go"), "build", "shop.go", env=go_environment())
    return ["./shop"]


def java(folder):
    build(folder, jdk_home("debian-17") / "bin" / "javac", "-J-XX:TieredStopAtLevel=1", "Shop.java")
    return [jdk_home("debian-17") / "bin" / "java", "Shop"]


def node(_):
    return [node_program("24"), "shop.js"]


def node_bundle(folder):
    options = ["--bundle", "--minify", "--sourcemap", "--platform=node", "--entry-names=[name]-[hash]"]
    build(folder, tool("esbuild"), "shop.js", *options, "--outdir=dist", "--log-level=error")
    return [node_program("24"), *folder.glob("dist/*.js")]


def python(_):
    return [tool("python3"), "-B", "shop.py"]


CXX = ["shop::Basket<long>::total", "shop::Basket<char>::total", "shop::Stock::total"]
SCRIPT = ["Basket.total", "Stock.total"]
PROGRAMS_AND_NAMES = {
    "gcc": ("shop.cc", cxx("g++"), [*CXX, "main::{lambda()}::operator()"]),
    "clang": ("shop.cc", cxx("clang++"), [*CXX, "main::{lambda}::operator()"]),
    "rust": ("shop.rs", rust, ["shop::Basket<T>::total", "shop::Stock::total", "shop::main::{closure}"]),
    "go": ("shop.go", go, ["main.Basket[...].total", "main.(*Stock).total", "main.serve.func.func", "main.init"]),
    "java": ("Shop.java", java, ["Shop$Basket.total", "Shop$Stock.total", "Shop.lambda$main$*", "Shop$*.run"]),
    "node": ("shop.js", node, [*SCRIPT, "(anonymous)"]),
    "bundle": ("shop.js", node_bundle, [*SCRIPT, "(anonymous)"]),
    "python": ("shop.py", python, [*SCRIPT, "<lambda>"]),
}


def assert_same_functions(before, after, names):
    """Each of the names is one function, and the same in both. So is all that is hot, such as the runtime's callers."""
    own = [sorted(each for each in side if each[0] in names and OWN_FILE.search(each[1])) for side in (before, after)]
    assert own[0] == own[1] and [name for name, _ in own[0]] == sorted(names)
    for one, other in [(before, after), (after, before)]:
        assert not {function for function, share in one.items() if share > HOT_SHARE} - set(other)


@pytest.mark.parametrize("kind", PROGRAMS_AND_NAMES)
def test_a_harmless_edit_changes_no_identity(collector, tmp_path, kind):
    source, prepare, names = PROGRAMS_AND_NAMES[kind]
    folders = [release_folder(tmp_path, source, is_edited) for is_edited in (False, True)]
    runs = [profile(*prepare(folder), types="cpu", cwd=folder) for folder in folders]
    assert_same_functions(*(totals_by_identity(collector, run) for run in runs), names)


def codec(folder, *options):
    build(folder, tool("gcc"), "-O1", "-shared", "-fPIC", *options, "codec.c", "-o", "codec.so")
    return folder / "codec.so"


def test_a_stripped_copy_goes_by_its_soname(collector, loader, tmp_path):
    sides, addresses = [], []
    for is_edited in (False, True):
        library = codec(release_folder(tmp_path, "codec.c", is_edited), "-s", "-Wl,-soname,libcodec.so.1")
        run = profile(loader, library, "unlink", types="cpu")
        addresses.append(run["cpu"].leaves().most_common(1)[0][0])
        sides.append(totals_by_identity(collector, run))
    assert [name.partition("+0x")[0] for name in addresses] == ["libcodec.so.1"] * 2
    assert_same_functions(*sides, ["[libcodec.so]", "codec_run"])


def test_a_copy_whose_name_starts_with_its_soname_goes_by_that(loader, tmp_path):
    library = codec(release_folder(tmp_path, "codec.c", False), "-s", "-Wl,-soname,libcodec.so")
    cpu = profile(loader, library, "suffixed", types="cpu")["cpu"]
    assert cpu.leaves().most_common(1)[0][0].partition("+0x")[0] == "libcodec.so"


@pytest.mark.harm
@pytest.mark.parametrize("how", ["unlink", "unlinkat", "remove", "fork", "memfd"])
def test_a_library_with_no_path_keeps_its_names_and_the_app_sees_no_change(loader, tmp_path, how):
    options = ["-Wl,--build-id=none"] if how == "remove" else []
    library = codec(release_folder(tmp_path, "codec.c", False), "-g", *options)
    run = profile(loader, library, how, types="cpu", stdin=subprocess.DEVNULL)
    assert (0, run.stdout, "") == outcome([loader, library, how])
    assert run["cpu"].share("squeeze", "codec_run") > 80


def test_a_library_that_java_unpacks_and_deletes_keeps_its_names(tmp_path):
    library = codec(release_folder(tmp_path, "codec.c", False))
    home = jdk_home("debian-17") / "bin"
    build(tmp_path, home / "javac", "-J-XX:TieredStopAtLevel=1", "-d", ".", SOURCES / "Loader.java")
    cpu = profile(home / "java", "Loader", library, types="cpu", cwd=tmp_path)["cpu"]
    assert cpu.total("squeeze", "Loader.run") > 0.8 * cpu.total("Loader.run") > 0
