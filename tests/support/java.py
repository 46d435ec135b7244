"""The JDKs that the tests run, and the programs that they run on them."""

import contextlib
import functools
import hashlib
import http.client
import re
import subprocess
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.profiling import compile_c
from support.tools import BUILD, PROGRAMS, tool

SOURCES = PROGRAMS / "java"
DEBIAN = Path("/usr/lib/jvm/java-17-openjdk-amd64")


def in_matrix(*values):
    return pytest.param(*values, marks=pytest.mark.matrix)


VERSIONS = ["debian-17", "25", *map(in_matrix, ["8", "11", "21", "23"])]


def jdk_home(version):
    if version != "debian-17":
        return Path(tool("javac", f"jdk{version}")).resolve().parents[1]
    if not (DEBIAN / "bin" / "javac").exists():
        pytest.skip("openjdk-17-jdk-headless is not installed")
    return DEBIAN


@functools.cache
def classes():
    """A folder with the programs, compiled for Java 8, with libleak.so and libstorm.so."""
    folder = BUILD / "tests" / "programs" / "java"
    folder.mkdir(parents=True, exist_ok=True)
    javac = [jdk_home("debian-17") / "bin" / "javac", "-J-XX:TieredStopAtLevel=1", "--release", "8"]
    subprocess.run([*javac, "-d", folder, *SOURCES.glob("*.java")], check=True)
    for name in ("leak", "storm"):
        compile_c(f"java/{name}.c", folder / f"lib{name}.so", "-shared", "-fPIC")
    return folder


def java(version, *arguments):
    """A command line."""
    return [str(word) for word in (jdk_home(version) / "bin" / "java", "-cp", classes(), *arguments)]


def javac_on_its_own_sources(version, folder):
    """A command line, less `-d`, that compiles some hundred thousand lines from the JDK's src.zip."""
    parts = ("java/util/", "java/time/") if version == "8" else ("jdk.compiler/",)
    with zipfile.ZipFile(next(jdk_home(version).glob("**/src.zip"))) as archive:
        names = [name for name in archive.namelist() if name.startswith(parts) and name.endswith(".java")]
        (folder / "files").write_text("\n".join(archive.extract(name, folder) for name in names))
    option = "-XDignore.symbol.file" if version == "8" else f"--patch-module=jdk.compiler={folder}/jdk.compiler"
    return [str(jdk_home(version) / "bin" / "javac"), "-nowarn", option, f"@{folder}/files"]


def marked_line(source, mark):
    """The number of the line that ends with `// line: MARK`."""
    lines = enumerate((SOURCES / source).read_text().splitlines(), 1)
    return next(number for number, line in lines if line.endswith(f"// line: {mark}"))


def whole_share(profile):
    """The percentage of what is in Java code that has a whole stack. Any broken stack counts as Java's."""
    marks = {"[truncated]", "[unknown code]"}
    whole = broken = 0
    for sample in profile.samples:
        if marks & set(sample.names):
            broken += sample.values[-1]
        elif any(frame.file.endswith(".java") for frame in sample.frames):
            whole += sample.values[-1]
    return 100 * whole / (whole + broken)


def load_server(port, requests, clients=4):
    """Checks every answer of Server.java."""

    def client(number):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
            for index in range(requests // clients):
                path = f"/{number}/{index}"
                connection.request("GET", path)
                assert connection.getresponse().read().decode() == hashlib.sha256(path.encode() * 4000).hexdigest()

    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(client, range(clients)))


def resident_kib(pid):
    """Private and shared memory, without mapped files."""
    status = Path(f"/proc/{pid}/status").read_text()
    return sum(map(int, re.findall(r"Rss(?:Anon|Shmem):\s+(\d+)", status)))
