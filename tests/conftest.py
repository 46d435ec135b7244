"""Rules for every suite: a skip is a failure in CI, tests run in groups, and benchmarks' figures end the report."""

import os

import pytest

pytest.register_assert_rewrite("support.harm")

FIGURES = []


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI") == "true" and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"nothing may be skipped in CI: {report.longrepr[2]}"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """When tests run side by side, those that share the cluster, or one file's fixtures, stay in one process."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group("cluster" if item.path.parent.name == "cluster" else item.path.stem))


@pytest.fixture
def figure():
    """Records one line of a benchmark's results."""
    return FIGURES.append


def pytest_terminal_summary(terminalreporter):
    reasons = {report.longrepr[2] for report in terminalreporter.stats.get("skipped", [])}
    for reason in reasons:
        if reason.startswith("Skipped: cluster: "):
            terminalreporter.section("the cluster tests did not run", red=True, bold=True)
            terminalreporter.line(reason.removeprefix("Skipped: "), red=True)
    if FIGURES:
        terminalreporter.section("figures")
        for line in FIGURES:
            terminalreporter.line(line)
