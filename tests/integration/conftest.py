"""Fixtures that several files use."""

import pytest

from support.browser import running_browser
from support.native import preload, whole_run


@pytest.fixture(scope="module")
def sampling(tmp_path_factory):
    """The environment of a container with all six windows open."""
    with whole_run(tmp_path_factory.mktemp("out")) as sidecar:
        yield preload(sidecar)
        assert sidecar.status()["workerRestarts"] == 0


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with running_browser(tmp_path_factory.mktemp("browser")) as page:
        yield page


@pytest.fixture
def page(browser):
    browser.faults()
    yield browser
    assert browser.faults() == []
