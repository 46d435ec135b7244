"""`make demo`, as a newcomer runs it: to the page's address, then Ctrl-C."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
import urllib.request
from pathlib import Path

import pytest

from support.cluster import SCRIPT
from support.tools import ROOT, wait_for

NAMED = "(find_discount grew by|most of it in find_discount)"


def processes_that_mention(text):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            found += [process.name] if text.encode() in (process / "cmdline").read_bytes() else []
    return found


@pytest.mark.parametrize("on_cluster", [True, False], ids=["cluster", "no-cluster"])
def test_the_demo_finds_the_regression_and_the_leak_and_cleans_up(tmp_path, on_cluster):
    if on_cluster and (verdict := subprocess.run([SCRIPT, "check"], capture_output=True, text=True)).returncode:
        pytest.skip(verdict.stderr.strip())
    kubeconfig, log = tmp_path / "kubeconfig", tmp_path / "log"
    kubeconfig.write_text("the user's own, and not even valid\n")
    with tempfile.TemporaryDirectory() as scratch, log.open("w") as output:
        environment = {**os.environ, "KUBECONFIG": str(kubeconfig), "TMPDIR": scratch, "MAKEFLAGS": ""}
        environment.update({} if on_cluster else {"CNI_PATH": "/nonexistent"})
        demo = subprocess.Popen(
            ["make", "demo"],
            cwd=ROOT,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background shell job ignores it
        )
        try:
            wait_for(lambda: "Ctrl-C to stop" in log.read_text() or demo.poll() is not None, "the demo", 900, 0.5)
            said = log.read_text()
            assert demo.poll() is None, said
            assert ("cannot run here: no CNI plugins" in said) != on_cluster
            assert "regressed: shop 1.1.0 against 1.0.0" in said and re.search(NAMED, said), said
            assert bool(re.search(rf"Warning +ReleaseRegressed .*{NAMED}", said)) == on_cluster, said
            assert re.search(r"main\.\w+", said.partition("The leak")[2])[0] == "main.rememberSession", said
            address = re.search(r"are at (http://127\.0\.0\.1:\d+/)", said)[1]
            assert b"podprof" in urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address).read()
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(demo.pid, signal.SIGINT)
            demo.wait(300)
        wait_for(lambda: not os.listdir(scratch) and not processes_that_mention(scratch), "the clean-up")
    assert kubeconfig.read_text() == "the user's own, and not even valid\n"
