"""Names from files that real compilers and linkers made, checked against binutils and LLVM."""

import functools
import json
import lzma
import os
import re
import shutil
import struct

import pytest

from support.go import OLDER_RELEASES, SOURCES, build_go, line_of, without_section_headers
from support.symbols import Naming, functions_of, output_of
from support.tools import PROGRAMS, tool

HIDDEN = "_ZL6hiddeni"
TOTAL = "_ZN4shop6BasketIlE5totalEv"


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    @functools.cache
    def compile_once(compiler, *options):
        output = tmp_path_factory.mktemp("object") / "shapes.o"
        output_of(tool(compiler), "-O2", "-fPIC", "-c", *options, "-o", output, PROGRAMS / "symbols/shapes.cc")
        return output

    def link(*options, compiler="g++", debug="-g"):
        output = tmp_path_factory.mktemp("program") / "shapes"
        code = compile_once(compiler, *debug.split())
        output_of(tool(compiler), "-Wl,--build-id", "-rdynamic", *options, "-o", output, code)
        return output

    return link


def every_address(functions):
    return sorted({address for addresses in functions.values() for address in addresses})


def assert_lines_match_llvm(naming, program, addresses):
    listing = "".join(f"{address:#x}\n" for address in addresses)
    command = [tool("llvm-symbolizer"), "--output-style=JSON", "--no-demangle", "--obj", program]
    inlined = 0
    for address, answer in zip(addresses, output_of(*command, stdin=listing).splitlines()):
        wanted, found = json.loads(answer)["Symbol"], naming.frames[address]
        if not wanted[0]["Line"] and len(wanted) == 1:
            continue
        places = [(os.path.normpath(frame["FileName"]), frame["Line"]) for frame in wanted]
        assert [(os.path.normpath(frame.file), frame.line) for frame in found] == places, hex(address)
        assert [frame.system_name for frame in found[:-1]] == [frame["FunctionName"] for frame in wanted[:-1]]
        inlined += len(found) > 1
    assert inlined > len(addresses) / 10
    assert naming.problem == ""


@pytest.mark.parametrize(
    ("compiler", "debug", "link"),
    [
        ("g++", "-g", "-pie"),
        ("g++", "-g", "-gz"),
        pytest.param("g++", "-g1 -gdwarf-4", "-no-pie", marks=pytest.mark.matrix),
        ("clang++", "-g -ffunction-sections", "-fuse-ld=lld"),
    ],
)
def test_every_address_has_the_lines_and_inlined_frames_that_llvm_gives(build, compiler, debug, link):
    program = build(link, compiler=compiler, debug=debug)
    functions = functions_of(program)
    naming = Naming(program, every_address(functions), rounds=3)
    assert_lines_match_llvm(naming, program, every_address(functions))
    assert {naming.function(address) for address in functions[TOTAL]} == {"shop::Basket<long>::total"}
    assert naming.build_id in output_of("readelf", "-n", program).split()


def test_stripped_code_gets_its_start_and_never_a_neighbours_name(build):
    program = build()
    functions = functions_of(program)
    output_of("strip", program)
    naming = Naming(program, every_address(functions))
    assert {naming.function(address) for address in functions["exported"]} == {"exported"}
    assert {naming.function(address) for address in functions[HIDDEN]} == {None}
    assert {naming.starts[address] for address in functions[HIDDEN]} == {functions[HIDDEN].start}


def test_static_program_with_no_index_of_its_unwind_data_gets_starts(build):
    program = build("-static", "-Wl,--no-eh-frame-hdr")
    hidden = functions_of(program)[HIDDEN]
    output_of("strip", program)
    assert set(Naming(program, hidden).starts.values()) == {hidden.start}


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_file_with_no_section_headers_keeps_its_exported_names(build, linker):
    program = build(f"-fuse-ld={linker}")
    functions = functions_of(program)
    output_of(tool("llvm-objcopy"), "--strip-sections", program)
    naming = Naming(program, sorted([functions["exported"][3], functions[HIDDEN][9]]))
    assert naming.function(functions["exported"][3]) == "exported"
    assert naming.starts[functions[HIDDEN][9]] == functions[HIDDEN].start
    assert naming.build_id


def test_symbol_with_no_size_counts_only_as_far_as_unwind_data_vouches(build):
    program = build(debug="-g0")
    sizeless, bare = (functions_of(program)[name].start for name in ("sizeless", "bare"))
    naming = Naming(program, [sizeless + 2, bare, bare + 2])
    assert [naming.function(address) for address in naming.frames] == ["sizeless", "bare", None]


@pytest.mark.parametrize("options", ["-Wl,-z,lazy", "-Wl,-z,now", "-Wl,-z,ibtplt", "-fuse-ld=lld"])
def test_stubs_are_named_as_objdump_names_them(build, options):
    program = build(options)
    stubs = {
        int(at, 16): name for at, name in re.findall(r"(?m)^(\w+) <(\w+)@plt>:", output_of("objdump", "-d", program))
    }
    naming = Naming(program, [address + 1 for address in stubs])
    plain = {address: name for address, name in stubs.items() if not name.startswith("_Z")}
    assert "puts" in plain.values()
    assert {address: naming.function(address + 1) for address in plain} == {a: f"{n}@plt" for a, n in plain.items()}
    assert "operator new@plt" in [naming.function(address) for address in naming.frames]


def split_off_debug_file(program, to):
    to.parent.mkdir(parents=True, exist_ok=True)
    output_of("objcopy", "--only-keep-debug", program, to)
    output_of("objcopy", "--strip-all", f"--add-gnu-debuglink={to}", program)


def install(program, root):
    (root / "app").mkdir(exist_ok=True)
    return shutil.copy(program, root / "app/shapes")


@pytest.mark.parametrize(
    ("place", "build_id"),
    [
        ("usr/lib/debug/.build-id/ab/cdef01.debug", "0xabcdef01"),
        ("app/shapes.debug", "sha1"),
        ("app/.debug/shapes.debug", "none"),
        ("usr/lib/debug/app/shapes.debug", "none"),
    ],
)
def test_debug_file_in_the_image_is_used(build, tmp_path, place, build_id):
    program = build(f"-Wl,--build-id={build_id}")
    hidden = functions_of(program)[HIDDEN]
    split_off_debug_file(install(program, tmp_path), tmp_path / place)
    naming = Naming("/app/shapes", hidden, root=tmp_path)
    assert {naming.function(address) for address in hidden} == {"hidden"}
    assert_lines_match_llvm(naming, program, hidden)


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_debug_file_of_another_build_is_refused(build, tmp_path, build_id):
    program = build(f"-Wl,--build-id={build_id}")
    hidden = functions_of(program)[HIDDEN]
    split_off_debug_file(install(program, tmp_path), tmp_path / "app/shapes.debug")
    other = build(f"-Wl,--build-id={build_id}", "-Wl,-z,now")
    output_of("objcopy", "--only-keep-debug", other, tmp_path / "app/shapes.debug")
    naming = Naming("/app/shapes", hidden, root=tmp_path)
    assert not any(naming.frames.values())
    assert "another build" in naming.problem


def test_dwarf_shared_by_dwz_is_found_in_the_image(build, tmp_path):
    program = build()
    hidden = functions_of(program)[HIDDEN]
    copies = [install(program, tmp_path), shutil.copy(program, tmp_path / "twin")]
    output_of(tool("dwz"), "-m", tmp_path / "shared.debug", "-M", "/shared.debug", *copies)
    assert_lines_match_llvm(Naming("/app/shapes", hidden, root=tmp_path), program, hidden)
    (tmp_path / "shared.debug").unlink()
    naming = Naming("/app/shapes", hidden, root=tmp_path)
    assert {naming.function(address) for address in hidden} == {"hidden"}
    assert ".gnu_debugaltlink" in naming.problem


@pytest.mark.parametrize(
    ("spoil", "name", "problem"),
    [
        (lzma.compress, "hidden", ""),
        (lambda mini: lzma.compress(mini)[:-40], None, "damaged"),
        (lambda mini: lzma.compress(mini + bytes(64 << 20), preset=0), None, "memory budget"),
    ],
    ids=["whole", "cut", "bomb"],
)
def test_mini_debug_info(build, tmp_path, spoil, name, problem):
    program = build(debug="-g0")
    address = functions_of(program)[HIDDEN][9]
    output_of("objcopy", "--only-keep-debug", program, tmp_path / "mini")
    (tmp_path / "mini.xz").write_bytes(spoil((tmp_path / "mini").read_bytes()))
    output_of("objcopy", "--strip-all", f"--add-section=.gnu_debugdata={tmp_path}/mini.xz", program)
    naming = Naming(program, [address])
    assert naming.function(address) == name
    assert problem in naming.problem and bool(problem) == bool(naming.problem)
    assert naming.peak_kib < 9 << 10


@pytest.mark.parametrize(("link", "problem"), [("-gz", "too large to inflate"), ("-pie", "does not fit the memory")])
def test_dwarf_past_the_budget_costs_lines_and_keeps_names(build, link, problem):
    program = build(link)
    hidden = functions_of(program)[HIDDEN]
    naming = Naming(program, hidden, budget=16 << 10, rounds=4)
    assert {naming.function(address) for address in hidden} == {"hidden"}
    assert problem in naming.problem and "podprof.dev/sidecar-memory" in naming.problem


def section_header(program, name):
    """Where in the file it is."""
    number = int(re.search(rf"\[ *(\d+)\] {name} ", output_of("readelf", "-SW", program))[1])
    return struct.unpack_from("<Q", program.read_bytes(), 0x28)[0] + 64 * number


@pytest.mark.parametrize("section", [".debug_info", ".debug_abbrev", ".debug_line"])
def test_broken_dwarf_keeps_names_and_says_so(build, section):
    program = build()
    hidden = functions_of(program)[HIDDEN]
    content = bytearray(program.read_bytes())
    offset, size = struct.unpack_from("<QQ", content, section_header(program, section) + 24)
    content[offset : offset + size] = b"\xfe" * size
    program.write_bytes(content)
    naming = Naming(program, hidden)
    assert {naming.function(address) for address in hidden} == {"hidden"}
    assert "its DWARF" in naming.problem


@pytest.mark.parametrize(("size", "name", "problem"), [(32 << 20, "hidden", ""), (8 << 30, None, "too large")])
def test_huge_symbol_table_costs_no_memory(build, size, name, problem):
    program = build(debug="-g0")
    address, header, content = (
        functions_of(program)[HIDDEN][9],
        section_header(program, ".symtab"),
        program.read_bytes(),
    )
    offset, used = struct.unpack_from("<QQ", content, header + 24)
    with program.open("r+b") as file:  # the real symbols go at the far end of a hole
        file.seek(len(content) + size // 24 * 24)
        file.write(content[offset : offset + used])
        file.seek(header + 24)
        file.write(struct.pack("<QQ", len(content), size // 24 * 24 + used))
    naming = Naming(program, [address])
    program.unlink()
    assert naming.function(address) == name
    assert problem in naming.problem
    assert naming.peak_kib < 1024


def test_libc_functions_go_by_their_public_names():
    libc = output_of("cc", "-print-file-name=libc.so.6").strip()
    functions = {name.split("@")[0]: at for name, at in functions_of(libc, "-D").items()}
    wanted = ["malloc", "free", "read", "write", "pthread_mutex_lock"]
    naming = Naming(libc, [functions[name][1] for name in wanted])
    assert [naming.function(functions[name][1]) for name in wanted] == wanted


def test_vdso_is_named():
    naming = Naming("[vdso]", range(0, 8192, 4))
    assert "clock_gettime" in [naming.function(address) for address in naming.frames]


@pytest.mark.matrix
@pytest.mark.parametrize("mangling", [[], ["-Csymbol-mangling-version=v0"]], ids=["default", "v0"])
def test_rust_program(tmp_path, mangling):
    program = tmp_path / "basket"
    output_of(tool("rustc"), "-O", "-g", *mangling, "-o", program, PROGRAMS / "symbols/basket.rs")
    dearest = next(addresses for name, addresses in functions_of(program).items() if "dearest" in name)
    naming = Naming(program, dearest)
    assert naming.function(dearest[0]) in ("basket::shop::Basket<T>::dearest", "<basket::shop::Basket<usize>>::dearest")
    assert_lines_match_llvm(naming, program, dearest)


GO_BUILDS = {
    "static": {},
    "cgo-pie-lld": {"sources": ["with_c.go"], "pie": True, "link": "-extldflags=-fuse-ld=lld"},
}


@pytest.mark.parametrize("release", ["go", *(pytest.param(old, marks=pytest.mark.matrix) for old in OLDER_RELEASES)])
@pytest.mark.parametrize("kind", GO_BUILDS)
@pytest.mark.parametrize("sections", ["kept", "removed"])
def test_stripped_go_program_has_names_lines_and_inlined_frames(tmp_path, release, kind, sections):
    options = dict(GO_BUILDS[kind])
    program = build_go("split.go", *options.pop("sources", []), release=release, **options)
    size, start = (int(n, 16) for n in re.search(r"\.text +(\w+) +(\w+)", output_of("objdump", "-h", program)).groups())
    if sections == "removed":
        program = without_section_headers(program, tmp_path)
    naming = Naming(program, range(start + size - (64 << 10), start + size))
    source = str(SOURCES / "split.go")
    wanted = [
        ("main.inlined", source, line_of("split.go", "the inlined line")),
        ("main.thirty", source, line_of("split.go", "the calling line")),
    ]
    assert wanted in [[(frame.name, frame.file, frame.line) for frame in found] for found in naming.frames.values()]
    assert naming.problem == ""
