"""Builds two tables with a library that has an allocator of its own, and prints their sizes as JSON."""

import json
import sys


def arrow_column(rows):
    import pyarrow
    import pyarrow.compute

    return pyarrow.compute.random(rows), 8 * rows


def polars_column(rows):
    import polars

    return polars.int_range(rows, eager=True), 8 * rows


def build(columns):
    make = globals()[f"{sys.argv[1]}_column"]
    return [make(1_000_000) for _ in range(columns)]


def load_small():
    return build(1)


def load_large():
    return build(75)


tables = {"load_small": load_small(), "load_large": load_large()}
print(json.dumps({name: sum(size for _, size in table) for name, table in tables.items()}))
