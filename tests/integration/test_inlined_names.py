"""An inlined function has its module or namespace, also where DWARF gives it no linkage name."""

import pytest

from support.symbols import Naming, functions_of, output_of
from support.tools import PROGRAMS, tool


def inlined_names(program, function):
    addresses = next(addresses for name, addresses in functions_of(program).items() if function in name)
    return {frame.name for frames in Naming(program, addresses).frames.values() for frame in frames[:-1]}


@pytest.mark.parametrize("options", [[], ["-flto"]])
def test_what_is_private_to_a_cpp_file_has_its_namespace_and_class(tmp_path, options):
    output_of(
        tool("g++"),
        "-O2",
        "-g",
        "-shared",
        "-fPIC",
        *options,
        "-o",
        tmp_path / "lib.so",
        PROGRAMS / "symbols/private.cc",
    )
    assert inlined_names(tmp_path / "lib.so", "check_out") == {
        "shop::(anonymous namespace)::Till::ring",
        "shop::weigh",
        "shop::weigh::{lambda}::operator()",
        "in_c",
    }


CRATES = {
    "vendor/price-list-1.2.0/src/lib.rs": "pub mod tax;",
    "vendor/price-list-1.2.0/src/tax/mod.rs": "#[inline(always)] pub fn add(n: usize) -> usize { n / 7 + n }",
    "src/basket.rs": "#[inline(always)] pub fn total(n: usize) -> usize { price_list::tax::add(n).rotate_left(3) / 5 }",
    "src/main.rs": """mod basket;
        #[inline(always)] fn round(n: usize) -> usize { n / 10 }
        #[inline(never)] fn check_out(n: usize) -> usize {
            round(unsafe { std::ptr::read_volatile(&basket::total(n)) })
        }
        fn main() { println!("{}", check_out(std::env::args().len())) }""",
}


@pytest.mark.parametrize("kind", ["LineTablesOnly", "FullDebug"])
def test_rusts_inlined_frames_have_their_crate_and_module(tmp_path, kind):
    """Debian's rustc is older than `debug = "line-tables-only"`, so this sets in LLVM's input what that would."""
    for name, text in CRATES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    rustc = [tool("rustc"), "-O", "-Cdebuginfo=1", "--edition=2021", "--out-dir", tmp_path, "-L", tmp_path]
    output_of(*rustc, "--crate-type=lib", "--crate-name=price_list", tmp_path / next(iter(CRATES)))
    output_of(*rustc, "--crate-name=shop", "--extern=price_list", "--emit=llvm-ir", tmp_path / "src/main.rs")
    code = (tmp_path / "shop.ll").read_text().replace("emissionKind: FullDebug", f"emissionKind: {kind}")
    output_of(tool("llc"), "-filetype=obj", "-relocation-model=pic", "-o", tmp_path / "shop.o", stdin=code)
    output_of("cc", "-shared", "-o", tmp_path / "shop", tmp_path / "shop.o")
    assert ("DW_TAG_namespace" in output_of("readelf", "-wi", tmp_path / "shop")) == (kind == "FullDebug")
    names = {name.partition("<")[0] for name in inlined_names(tmp_path / "shop", "check_out")}
    assert {"shop::round", "shop::basket::total", "price_list::tax::add"} < names
    assert any(name.startswith("core::num::") for name in names) and all("::" in name for name in names)
