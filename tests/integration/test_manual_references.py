"""The manual points to things that exist."""

import re

import pytest

from support.tools import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@every_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors_of(target)), f"{path}#{anchor}"


@every_page
def test_source_paths_exist(page):
    tops = "agent|certs|cli|collector|common|contract|hack|sidecar|tests|webhook"
    paths = re.findall(rf"`((?:{tops})/[a-z0-9_./-]*)`", page.read_text())
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_each_step_of_the_architecture_page_is_where_it_says():
    steps = re.findall(r"`(\w+)` in `([\w/]+\.c)`", (ROOT / "docs" / "architecture.md").read_text())
    assert len(steps) > 20
    for function, path in steps:
        assert re.search(rf"^\S.*\b{function}\(", (ROOT / path).read_text(), re.MULTILINE), f"{function} in {path}"
