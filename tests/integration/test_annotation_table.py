"""Holds the manual, the messages and the webhook to the contract's tables of annotations, types and runtimes."""

import re
import subprocess
from dataclasses import dataclass

import pytest

from support.admission import Webhook, pod, template_of, workload
from support.profiling import compile_c
from support.tools import ROOT

THOUSANDTHS = {"m": 1, "": 1000, "Mi": 1000 << 20, "Gi": 1000 << 30}
# Three labels, and the annotations of the certificates' Secret and of a PolicyReport.
OTHER_KEYS = {"injected", "role", "probe", "renew", "digest"}


@dataclass
class Annotation:
    kind: str
    is_podprofs: int
    takes_container: int
    is_mirrored: int
    fallback: int
    least: int
    most: int
    choices: list


@pytest.fixture(scope="module")
def contract(tmp_path_factory):
    sources = sorted((ROOT / "contract").glob("*.c"))
    program = compile_c("contract/print_tables.c", tmp_path_factory.mktemp("contract") / "print", *sources)
    tables = {}
    for line in subprocess.run([program], check=True, capture_output=True, text=True).stdout.splitlines():
        table, name, *fields = line.split("\t")
        tables.setdefault(table, {})[name] = fields
    return tables


@pytest.fixture(scope="module")
def annotations(contract):
    return {name: Annotation(row[0], *map(int, row[1:7]), row[7:]) for name, row in contract["annotation"].items()}


@pytest.fixture(scope="module")
def users_annotations(annotations):
    return {name: facts for name, facts in annotations.items() if not facts.is_podprofs}


def table_of(page, heading):
    """The rows of the table that begins with `heading`, the heading's own first, as lists of cells."""
    text = (ROOT / "docs" / page).read_text()
    lines = text[text.index(f"\n{heading}") + 1 :].partition("\n\n")[0].splitlines()
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines if not line.startswith("|---")]


def quoted(cell):
    return re.findall("`([^`]+)`", cell)


def documented_annotations():
    """Each name, with its asterisk if it has one, its value and its default."""
    for keys, value, default in table_of("annotations.md", "| `podprof.dev/…` | Value |")[1:]:
        for name, asterisk in re.findall(r"`([^`]+)`(\*?)", keys):
            yield name, asterisk, value, default


def test_the_manual_lists_the_annotations_and_which_take_a_container(annotations, users_annotations):
    documented = sorted((name, bool(asterisk)) for name, asterisk, _, _ in documented_annotations())
    assert documented == sorted((name, bool(facts.takes_container)) for name, facts in users_annotations.items())
    own = [name for keys, _ in table_of("annotations.md", "| `podprof.dev/…` | Holds |") for name in quoted(keys)][1:]
    assert sorted(own) == sorted(annotations.keys() - users_annotations.keys())


def test_the_manual_gives_their_choices_bounds_and_defaults(annotations):
    for name, _, value, default in documented_annotations():
        facts = annotations[name]
        if facts.choices:
            assert [word for word in quoted(value) if re.fullmatch("[a-z-]+", word)] == facts.choices, name
            assert quoted(default) == [facts.choices[facts.fallback]], name
        elif facts.kind == "flag":
            assert default == ("on" if facts.fallback else "off"), name
        elif facts.kind == "quantity":
            ranges = re.findall(r"(\d+)(\w*) to (\d+)(\w*)", value)
            bounds = [(int(low) * THOUSANDTHS[unit], int(high) * THOUSANDTHS[top]) for low, unit, high, top in ranges]
            assert (facts.least, facts.most) in bounds, name


def test_the_manual_lists_the_profile_types(contract):
    types = list(contract["type"])
    (value,) = [value for name, _, value, _ in documented_annotations() if name == "types"]
    assert quoted(value) == [",".join(types)]
    assert quoted(" ".join(table_of("runtimes.md", "| Runtime |")[0])) == types
    assert quoted(" ".join(row[0] for row in table_of("runtimes.md", "| Type |"))) == types


def test_the_manual_has_a_page_for_each_runtime(contract):
    runtime_called = {word: name for name, aliases in contract["runtime"].items() for word in (name, *aliases)}
    pages = [re.search(r"\((\w+)\.md\)", row[0])[1] for row in table_of("runtimes.md", "| Runtime |")[1:]]
    assert {runtime_called.get(page, page) for page in pages} == contract["runtime"].keys()


def test_every_key_that_a_message_a_page_or_the_chart_names_exists(annotations):
    folders = "agent certs charts cli collector common docs manifests sidecar webhook".split()
    files = [file for folder in folders for file in (ROOT / folder).rglob("*") if file.is_file()]
    texts = {file: file.read_text(errors="replace") for file in [ROOT / "README.md", *files]}
    named = {(name, file) for file, text in texts.items() for name in re.findall(r"podprof\.dev/([\w-]+)", text)}
    assert named and [(name, file) for name, file in named if name not in {*annotations, *OTHER_KEYS}] == []


@pytest.fixture(scope="module")
def webhook(tmp_path_factory):
    with Webhook(tmp_path_factory.mktemp("webhook")) as running:
        yield running


def test_a_slip_in_any_key_gets_that_key_as_its_hint(webhook, users_annotations):
    for name in users_annotations:
        slip = name[:-1]
        assert f"did you mean podprof.dev/{name}?" in webhook.mutate(pod(annotations={slip: "1"})).said


def test_each_key_takes_a_suffix_and_is_mirrored_as_its_row_says(webhook, annotations):
    for name, facts in annotations.items():
        key = f"podprof.dev/{name}"
        answer = webhook.mutate(workload("Deployment", annotations={key: "1", f"{key}.app": "1"}))
        copies = template_of(answer.result)["metadata"]["annotations"]
        assert (copies.get(key) == "1") == facts.is_mirrored, name
        assert (f"{key}.app" in copies) == (facts.is_mirrored and facts.takes_container), name
        assert (f"{key}.app is ignored: it takes no" in answer.said) != (facts.takes_container or facts.is_podprofs), (
            name
        )


def test_a_capture_on_a_workload_gets_a_warning(webhook):
    answer = webhook.mutate(workload("Deployment", annotations={"podprof.dev/capture": "now"}))
    assert "podprof.dev/capture is ignored on a workload; put it on a pod" in answer.said


def test_a_runtime_that_is_found_unasked_gets_auto_as_its_hint(webhook, contract, annotations):
    words = {word for name, aliases in contract["runtime"].items() for word in (name, *aliases)}
    for word in words - set(annotations["runtime"].choices):
        assert '"auto"? It finds that runtime' in webhook.mutate(pod(annotations={"runtime": word})).said, word
