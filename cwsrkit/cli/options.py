"""The options that several commands share, and how their text is read."""

from __future__ import annotations

import argparse
import json
import re
from typing import Any

from cwsrkit.cli.messages import UsageError
from cwsrkit.tables.reading import is_path

USUAL_TICKS = 100


def value(text: str) -> Any:
    """A number, true or false, a list with commas, JSON, or else the text itself."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    for reading in (int, float, json.loads):
        try:
            return reading(text)
        except (ValueError, RecursionError):
            continue
    # 10,000 is no list of 10 and 0. It stays text, which is then refused wherever a number is needed.
    is_list = "," in text and not re.search(r"\d,0\d", text)
    return [value(part.strip()) for part in text.split(",")] if is_list else text


def assignment(text: str) -> tuple[str, str]:
    name, _, given = (part.strip() for part in text.partition("="))
    if not name or not given:
        raise argparse.ArgumentTypeError(f"write it as NAME=VALUE, not {text!r}")
    return name, given


def named(assignments: list[tuple[str, Any]]) -> dict[str, Any]:
    names = [name for name, _ in assignments]
    if twice := [name for name in names if names.count(name) > 1]:
        raise UsageError(f"{twice[0]!r} is given twice")
    return dict(assignments)


def add_assignments(group: Any, *flags: str, metavar: str, help: str) -> None:
    group.add_argument(*flags, action="append", default=[], type=assignment, metavar=metavar, help=help)


def add_route(group: Any) -> None:
    group.add_argument(
        "--route", default="auto", help="how to compute: auto (the default), or a route's name, such as numpy"
    )


def add_model(parser: argparse.ArgumentParser, param_help: str, metavar: str = "NAME=VALUE") -> None:
    """The model's parameters and inputs."""
    group = parser.add_argument_group("the model")
    add_assignments(group, "-p", "--param", metavar=metavar, help=param_help)
    add_assignments(
        group, "-i", "--input", metavar="NAME=FILE[:COLUMN]", help="read an input from this table instead"
    )
    add_route(group)
    tables = parser.add_argument_group("what the tables on this command line leave open")
    tables.add_argument(
        "--dates", metavar="ORDER", help="day-first, month-first, or a format like %%d.%%m.%%Y"
    )
    tables.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    tables.add_argument("--missing", action="append", metavar="TEXT", help="what stands for a gap")
    tables.add_argument("--header", type=int, metavar="ROW", help="the row of the column names, from 1")
    tables.add_argument("--sheet", metavar="NAME", help="a worksheet, or a NetCDF group")
    tables.add_argument("--encoding", help="of a CSV file that is not UTF-8")


def table_options(options: argparse.Namespace) -> dict[str, Any]:
    names = ("dates", "decimal", "missing", "header", "sheet", "encoding")
    return {name: given for name in names if (given := getattr(options, name)) is not None}


def check_table_options(options: argparse.Namespace) -> None:
    """They would otherwise seem to reach the files that a model names."""
    if not hasattr(options, "input") or options.input or getattr(options, "scenarios", None):
        return
    has_table = any(is_path(part.strip()) for _, text in options.param for part in text.split(","))
    if not has_table and (idle := list(table_options(options))):
        raise UsageError(
            f"--{idle[0]} is for a table that is named on the command line, as by --input. For one that a "
            f'model names, write read_table("file.csv", {idle[0]}=...) there'
        )


def add_seed(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-s", "--seed", type=int, help="of every draw; by default one is picked, and shown")


def add_entity(group: Any, help: str) -> None:
    add_assignments(group, "-e", "--entity", metavar="SCALE=LABEL", help=help)


def add_records(parser: argparse.ArgumentParser) -> Any:
    """How far to run, what to keep, and where to put it. Gives the group of the output's options."""
    parser.add_argument(
        "-t",
        "--ticks",
        type=value,
        metavar="N",
        help="a count, a duration such as 30D, or the date to stop at; by default all of the inputs, or "
        f"else {USUAL_TICKS}",
    )
    parser.add_argument(
        "--progress",
        action=argparse.BooleanOptionalAction,
        help="a bar on stderr; by default, for a long run in a terminal",
    )
    group = parser.add_argument_group("output")
    group.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        help="write the records: .csv, .tsv, .xlsx, .parquet, .nc or .zarr, or - for CSV on stdout",
    )
    group.add_argument(
        "-r",
        "--record",
        action="append",
        metavar="NAME",
        help="a field or scale to record; by default all but large micro fields",
    )
    group.add_argument("--every", type=value, default=1, metavar="N", help="record every N-th tick")
    group.add_argument("-f", "--force", action="store_true", help="replace files that exist")
    return group
