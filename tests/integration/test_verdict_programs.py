"""Verdicts on real programs: harmless rebuilds raise no alarm, and a planted 3% is named."""

import shutil
import subprocess

import pytest

from support.collector import Collector
from support.java import jdk_home
from support.node import node_program
from support.pprof import Profile
from support.releases import verdict
from support.tools import BIN, PROGRAMS, go_environment, tool

SOURCES = {"c": "shop.c", "python": "shop.py", "node": "shop.js", "java": "Shop.java", "go": "shop.go"}
AUDIT_ROUNDS = {"c": 20000, "python": 400, "node": 15000, "java": 8000, "go": 8000}  # a few percent
WINDOW_SECONDS = 1


def build(language, number, folder):
    """Each build has another folder, more lines above its code, another unused function and, in turn, a new name for a
    hot function and other inlining. Returns its command."""
    folder = folder / f"build-{number}"
    folder.mkdir()
    source = folder / SOURCES[language]
    comment = "#" if language == "python" else "//"
    edits = {
        "@PADDING@": f"{comment} a remark\n" * 3 * number,
        "@BUILD@": str(number),
        "@RENAMED@": ["price", "price", "reckon", "tally"][number % 4],
    }
    text = (PROGRAMS / "rebuilt" / f"{source.name}.in").read_text()
    for mark, edit in edits.items():
        text = text.replace(mark, edit)
    source.write_text(text)
    jdk = jdk_home("debian-17") / "bin"
    compiler, command = {
        "c": ([tool("gcc"), "-O2", "-o", "shop", source, "-lz"], [folder / "shop"]),
        "python": (None, [tool("python3"), source]),
        "node": (None, [node_program("24"), source]),
        "java": ([jdk / "javac", source], [jdk / "java", "-cp", folder, "Shop"]),
        "go": ([tool("go", "go"), "build", "-o", "shop", source], [folder / "shop"]),
    }[language]
    if compiler:
        subprocess.run(compiler, cwd=folder, env=go_environment(), check=True)
    return command


def release(collector, version, command, rounds, pods, seconds):
    """Runs one process after another as the release's pods, and returns audit's percentage of them."""
    out, audit, whole = collector.data.parent / "out", 0, 0
    schedule = ["--schedule", "local", "--interval", WINDOW_SECONDS, "--window", WINDOW_SECONDS]
    for pod in range(pods):
        run = [BIN / "podprof", "run", "--out", out, "--types", "cpu", *schedule, "--", *command, seconds, rounds]
        subprocess.run(list(map(str, run)), check=True)
        for file in sorted(out.rglob("*.pb.gz")):
            collector.add(file.read_bytes(), version=version, pod=f"{version}-{pod}")
            taken = Profile(file)
            audit += sum(amount for name, amount in taken.leaves().items() if "audit" in name)
            whole += taken.total()
        shutil.rmtree(out)
    return 100 * audit / whole


@pytest.mark.soak
@pytest.mark.parametrize("language", SOURCES)
def test_ten_rebuilds_raise_no_alarm_and_a_planted_three_percent_is_named(language, tmp_path):
    rounds, rebuilds = AUDIT_ROUNDS[language], {}
    with Collector(tmp_path) as collector:
        share = release(collector, "0", build(language, 0, tmp_path), rounds, pods=6, seconds=20)
        more_rounds = round(rounds * (share + 3) / share)
        release(collector, "planted", build(language, 11, tmp_path), more_rounds, pods=6, seconds=20)
        for number in range(1, 11):
            release(collector, str(number), build(language, number, tmp_path), rounds, pods=2, seconds=8)
            rebuilds[number] = verdict(collector, "0", number)
        planted = verdict(collector, "0", "planted")
    print(language, [each["verdict"] for each in rebuilds.values()], planted["summary"])
    alarms = {
        number: each["summary"] for number, each in rebuilds.items() if each["verdict"] in ("regressed", "improved")
    }
    assert not alarms
    assert planted["verdict"] == "regressed" and "audit" in planted["functions"][0]["name"], planted
