"""CPython's own tests must end alike with and without the agent sampling. Only Debian ships them."""

import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support.network import no_route_out
from support.profiling import profile
from support.python import cases, interpreter

SUITES = ["test_select", "test_signal", "test_threading", "test_subprocess", "test_os", "test_asyncio"]


def outcomes(report):
    verdicts = {"failure", "error", "skipped"}
    cases = ElementTree.parse(report).iter("testcase")
    return {case.get("name"): sorted(part.tag for part in case if part.tag in verdicts) for case in cases}


@cases("suite", ["test_select"], SUITES)
def test_cpythons_own_tests_end_alike(suite, tmp_path):
    if not list(Path("/usr/lib").glob(f"python3.*/test/{suite}*")):
        pytest.skip("CPython's test suite is not installed")
    command = [interpreter("debian"), "-m", "test", suite, "--junit-xml"]
    options = {"cwd": tmp_path, "stdin": subprocess.DEVNULL, "timeout": 1800}
    with no_route_out():
        plain = subprocess.run([*command, tmp_path / "plain.xml"], capture_output=True, **options)
        sampled = profile(*command, tmp_path / "sampled.xml", status=None, **options)
    expected = outcomes(tmp_path / "plain.xml")
    print(f"{suite}: {len(expected)} tests, {sum(map(bool, expected.values()))} skipped or failing without podprof")
    assert outcomes(tmp_path / "sampled.xml") == expected, sampled.stdout + sampled.stderr
    assert sampled.status == plain.returncode
    assert [] in expected.values() and sampled["wall"].total("TestCase.run") > 0
