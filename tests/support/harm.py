"""Compares a program under the agent with the same program alone."""

import os
import platform
import subprocess

import pytest

from support.tools import SLOWDOWN

IS_GVISOR = platform.version().endswith("PST 2016")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to change user")


def outcome(command, env=None, **options):
    """The exit status, the output and the errors."""
    options |= {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 120 * SLOWDOWN}
    result = subprocess.run(list(map(str, command)), env={"PATH": "/usr/bin:/usr/sbin", **(env or {})}, **options)
    return result.returncode, result.stdout, result.stderr


def plain_output(command, **options):
    """Of a program that succeeds. Skips the test if it needs something that gVisor lacks."""
    status, output, errors = outcome(command, **options)
    if status and IS_GVISOR:
        pytest.skip(f"it fails under gVisor without podprof too: {errors.strip()}")
    assert (status, errors) == (0, ""), f"exit status {status}: {errors}"
    return output


def profiled_output(command, sampling, **options):
    status, output, errors = outcome(command, sampling, **options)
    assert (status, errors) == (0, ""), f"exit status {status}: {errors}"
    return output


def assert_undisturbed(command, sampling, **options):
    expected = plain_output(command, **options)
    assert profiled_output(command, sampling, **options) == expected
