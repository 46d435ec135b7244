"""The manual, the chart and `podprof run` agree with the sidecar's tables in contract/, in both directions."""

import json
import math
import re
import subprocess
from collections import defaultdict, namedtuple

import pytest
import yaml

from support.profiling import compile_c
from support.release import CHART
from support.tools import BIN, ROOT, tool

Setting = namedtuple("Setting", "type least most default choices")
Backend = namedtuple("Backend", "hands_out_turns needs_endpoint needs_folder endpoint project")
SCHEMA = json.loads((CHART / "values.schema.json").read_text())["properties"]
VALUES = yaml.safe_load((CHART / "values.yaml").read_text())
# What the webhook works out, and what only `podprof run` and tests need.
NOT_IN_THE_CHART = r"containers.*|backend|schedule|backend\.(tokenFile|folder)|job|memoryLimit|queueBytes|volume|"
NOT_IN_THE_CHART += "annotationsFile|plainLog|runPid"


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    sources = [ROOT / "contract" / f"{name}.c" for name in ("sidecar_settings", "backends", "schedules", "labels")]
    program = compile_c("sidecar_tables.c", tmp_path_factory.mktemp("tables") / "print", *sources)
    found = defaultdict(dict)
    for line in subprocess.check_output([program], text=True).splitlines():
        table, name, *fields = line.split("\t")
        found[table][name] = fields
    return found


@pytest.fixture
def settings(tables):
    return {
        key: Setting(kind, float(least), float(most), default, choices.split())
        for key, (kind, least, most, default, choices) in tables["setting"].items()
    }


@pytest.fixture
def backends(tables):
    return {name: Backend(*(flag == "1" for flag in row[:3]), *row[3:]) for name, row in tables["backend"].items()}


@pytest.fixture
def offered(backends):
    return [name for name, backend in backends.items() if not backend.needs_folder]


def flagged(table):
    return [name for name, (flag,) in table.items() if flag == "1"]


def documented(page, first_heading):
    """The table whose first column has that heading: {the name in that column: {heading: cell}}."""
    text = (ROOT / "docs" / page).read_text()
    lines = re.search(rf"^\| {re.escape(first_heading)} \|.*\n(\|.*\n)+", text, re.M)[0].splitlines()
    headings, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return {re.search("`(.+?)`", row[0])[1]: dict(zip(headings, row, strict=True)) for row in rows}


def either(names):
    return ", ".join(names[:-1]) + " or " + names[-1]


def literal(cell):
    """What a cell gives as a value, or "" if it only has words."""
    found = re.match("`(.+?)`", cell)
    return found[1] if found else ""


def in_words(setting):
    least, most = (f"2^{math.log2(n):g}" if n > 1e9 else f"{n:,.9g}" for n in (setting.least, setting.most))
    if setting.choices:
        return either([f"`{choice}`" for choice in setting.choices])
    if setting.most:
        return f"Text, at most {most} bytes" if setting.type == "Text" else f"{setting.type}, {least} to {most}"
    return f"{setting.type}, at least {least}" if setting.least else setting.type


def test_the_manual_has_each_setting_with_its_limits_and_default(settings):
    rows = documented("sidecar.md", "Setting")
    assert {key: (row["Value"], literal(row["Default"])) for key, row in rows.items()} == {
        key: (in_words(setting), setting.default) for key, setting in settings.items()
    }


def test_the_manual_has_each_back_end_with_its_facts(backends):
    rows = documented("backends.md", "Back end")
    assert {
        name: Backend(
            row["Hands out turns"] == "Yes",
            row["Endpoint"] == "Needed",
            "folder" in row["Endpoint"],
            literal(row["Endpoint"]),
            literal(row["Project"]),
        )
        for name, row in rows.items()
    } == backends


def test_the_manual_has_each_schedule_and_label(tables):
    assert list(documented("backends.md", "`schedule.kind`")) == list(tables["schedule"])
    labels = documented("backends.md", "Label")
    assert list(labels) == list(tables["label"])
    assert [name for name, row in labels.items() if row["Belongs to"] == "The deployment"] == flagged(tables["label"])


def test_the_chart_and_podprof_run_offer_the_back_ends_and_schedules_that_suit_a_pod(tables, offered):
    schedules = flagged(tables["schedule"])
    assert SCHEMA["backend"]["enum"] == offered
    assert SCHEMA["schedule"]["properties"]["kind"]["enum"] == ["", *schedules]
    usage = subprocess.check_output([BIN / "podprof", "run", "--help"], text=True)
    assert f"Upload to {either(offered)}," in usage and f" {either(schedules)} (default" in usage


def chart_values(offered):
    """Each value that the chart copies into the settings: the setting's key, the value's schema and its default."""
    yield "backend.kind", SCHEMA["backend"], VALUES["backend"]
    yield "backend.ca", SCHEMA["backendCa"], VALUES["backendCa"]
    for section in ["schedule", "sidecar", *(name for name in offered if name != "collector")]:
        prefix = {"schedule": "schedule.", "sidecar": ""}.get(section, "backend.")
        for key, schema in SCHEMA.get(section, {}).get("properties", {}).items():
            if key not in ("federation", "tokenAudience", "resources", "guaranteedResources", "env"):  # the pod's
                yield prefix + key, schema, VALUES.get(section, {}).get(key)


def test_the_chart_has_a_value_for_each_setting_that_is_its_to_give_and_for_no_other(settings, offered):
    wanted = {key for key in settings if not re.fullmatch(NOT_IN_THE_CHART, key)}
    assert {key for key, _, _ in chart_values(offered)} == wanted


def test_the_chart_has_the_settings_types_and_defaults_and_stays_within_their_limits(settings, offered):
    types = {"string": "Text", "number": "Number", "integer": "Number", "object": "Object", "array": "List"}
    longest_window = SCHEMA["schedule"]["properties"]["intervalSeconds"]["maximum"]  # a template holds it to that
    for key, schema, default in chart_values(offered):
        setting = settings[key]
        assert (types[schema.get("type", "string")], str(default or "")) == (setting.type, setting.default), key
        if setting.type == "Number":
            most = longest_window if key == "schedule.windowSeconds" else schema["maximum"]
            assert setting.least <= schema["minimum"] and most == setting.most, key
        else:
            assert schema.get("maxLength", 0) == setting.most, key


def test_the_chart_refuses_what_a_back_ends_row_rules_out(backends, offered):
    def renders(name, *values):
        command = [tool("helm", "kubernetes"), "template", CHART, "--set", ",".join([f"backend={name}", *values])]
        return subprocess.run(command, capture_output=True).returncode == 0

    for name in offered:
        needs_value = backends[name].needs_endpoint and name != "collector"  # the chart knows where that is
        endpoint = [f"{name}.endpoint=https://b.example"] if needs_value else []
        assert renders(name) != needs_value and renders(name, *endpoint), name
        assert renders(name, *endpoint, "schedule.kind=server") == backends[name].hands_out_turns, name
