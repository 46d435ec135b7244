"""What holds for every command of `podprof`."""

import subprocess

import pytest

from support.collector import Collector, make_profile
from support.tools import BIN, ROOT

EXAMPLES = ROOT / "manifests" / "examples" / "python.yaml"


def assert_lost_output_is_told(*words):
    with open("/dev/full", "w") as full:
        done = subprocess.run([BIN / "podprof", *words], stdout=full, stderr=subprocess.PIPE, text=True, timeout=60)
    assert done.returncode == 2 and done.stderr.count("No space left") == 1, done.stderr


@pytest.mark.parametrize(
    "words",
    [["--version"], ["run", "--help"], ["check", "-f", EXAMPLES], ["inject", "-f", EXAMPLES]],
    ids=lambda words: words[0],
)
def test_output_that_is_lost_fails_the_command(words):
    assert_lost_output_is_told(*words)


def test_exports_lost_summary_fails_it(tmp_path):
    with Collector(tmp_path) as collector:
        collector.add(make_profile({"main": 1}))
        assert_lost_output_is_told("export", "--endpoint", collector.url, "--out", tmp_path / "out")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: b".encode("utf-16")[:-1], "cut short"),
        ("a: 😀".encode("utf-16")[:-2], "cut short"),
        ("a: \udc00b".encode("utf-16", "surrogatepass"), "ill-formed at byte 8"),
    ],
)
def test_broken_utf_16_is_refused_with_the_cause(text, cause):
    done = subprocess.run([BIN / "podprof", "check", "-f", "-"], input=text, capture_output=True)
    assert done.returncode == 2 and cause in done.stderr.decode()
