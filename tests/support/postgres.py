"""A PostgreSQL of the test's own, which listens on a socket in its folder."""

import contextlib
import os
import subprocess
import tempfile
from pathlib import Path

from support.tools import wait_for

POSTGRES = Path("/usr/lib/postgresql/15/bin")
NOBODY = 65534


def user_for_postgres():
    return NOBODY if os.getuid() == 0 else None


def query(folder, statements):
    command = [POSTGRES / "psql", "-h", folder, "-U", "shop", "-d", "postgres", "-qAtc", statements]
    return subprocess.run(command, check=True, capture_output=True, text=True, timeout=120).stdout


@contextlib.contextmanager
def running_postgres(wrap=lambda *command: command):
    """Yields its folder. `wrap` makes the command that runs it."""
    user = user_for_postgres()
    as_user = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"] if user else []
    with tempfile.TemporaryDirectory(prefix="pg") as name:
        folder = Path(name)
        folder.chmod(0o777)
        create = [POSTGRES / "initdb", "--no-sync", "-A", "trust", "-U", "shop", "data"]
        subprocess.run([*as_user, *create], cwd=folder, check=True, capture_output=True)
        serve = [POSTGRES / "postgres", "-D", "data", "-F", "-h", "", "-k", folder, "--log-min-messages=panic"]
        with subprocess.Popen(wrap(*as_user, *serve), cwd=folder) as server:
            try:
                wait_for(lambda: subprocess.run([POSTGRES / "pg_isready", "-qh", folder]).returncode == 0, "PostgreSQL")
                yield folder
            finally:
                server.terminate()
