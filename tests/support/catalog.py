"""Real profiles with deep stacks and inlining: those that Go's runtime takes of tests/programs/collector/catalog.go."""

import functools
import subprocess

from support.tools import BUILD, PROGRAMS, go_environment, tool


@functools.cache
def catalog_program():
    program = BUILD / "tests" / "catalog"
    build = [tool("go", "go"), "build", "-o", program, PROGRAMS / "collector" / "catalog.go"]
    subprocess.run(build, env=go_environment(), check=True)
    return program


def catalog_profiles(folder, kind, count):
    """The paths of `count` profiles, "cpu" or "heap", the earliest first."""
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run([catalog_program(), folder, kind, str(count)], check=True)
    return [folder / f"{index}.pb.gz" for index in range(count)]
