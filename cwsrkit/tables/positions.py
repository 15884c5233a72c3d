"""Rows with no date or tick are read by position, unless the table itself speaks against that."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import pandas as pd

from cwsrkit.errors import ModelError
from cwsrkit.tables.cells import TEXT
from cwsrkit.tables.table import Table, folded

# The count that each must reach before it starts again.
_PERIODS = {
    **dict.fromkeys(("year", "年份"), math.inf),
    "quarter": 4,
    "month": 12,
    "月份": 12,
    "week": 52,
    "hour": 23,
    "minute": 59,
    "second": 59,
}
_COUNTS = ("t", "period", "day", "generation", "iteration", "round")
_MONTH_OF_YEAR = r"\d{4}[-/]\d\d?|\d\d?[-/.]\d{4}|[A-Za-z]{3,9}[- ]\d{4}"
_QUARTER_OF_YEAR = r"\d{4}-?Q\d"
_NUMBER = r"-?\d+([.,]\d+)?"
_ADVICE = "With no column of dates or ticks, each row is the next tick"


def _singular(name: object) -> str:
    return folded(name).removesuffix("s")


def is_calendar_period(name: object) -> bool:
    return _singular(name) in _PERIODS


def _named_for_time(names: list[Any]) -> list[Any]:
    return [name for name in names if _singular(name) in (*_PERIODS, *_COUNTS)]


def _numbers(column: pd.Series) -> pd.Series | None:
    text = column.astype(TEXT).fillna("")
    return text.str.replace(",", ".").astype(float) if text.str.fullmatch(_NUMBER).all() else None


def _counted(column: pd.Series, is_named: bool) -> pd.Series | None:
    """Its numbers, if it counts the rows off. Months such as 2012-01 and quarters are numbered in a row."""
    text = column.astype(TEXT).fillna("")
    if text.str.fullmatch(_QUARTER_OF_YEAR).all():
        return 4 * text.str[:4].astype(float) + text.str[-1].astype(float)
    if text.str.fullmatch(_MONTH_OF_YEAR).all():
        months = pd.to_datetime(text.astype(object), format="mixed", errors="coerce")
        return None if months.hasnans else (12 * months.dt.year + months.dt.month).astype(float)
    if (numbers := _numbers(column)) is None or is_named:
        return numbers
    # Under another name, such as the same word in another language, it must look the part.
    steps = np.diff(np.sort(numbers))
    is_count = len(text) > 2 and steps.all() and (numbers.is_monotonic_increasing or not np.ptp(steps))
    return numbers if is_count else None


def _refuse_disorder(table: Table, others: list[Any]) -> None:
    named, rows = _named_for_time(others), table.cells.index
    for name in named or [name for name in table.names[:1] if name in others]:
        if (counts := _counted(table.cells[name], bool(named))) is None:
            continue
        if _singular(name) in _COUNTS and counts.duplicated().any() and not counts.is_monotonic_increasing:
            # T may also be a temperature.
            continue
        before, after = counts.to_numpy()[:-1], counts.to_numpy()[1:]
        comes_round = (before >= _PERIODS.get(_singular(name), math.inf)) & (after <= 1)
        for fault, is_at, remedy in (
            ("goes back", (after < before) & ~comes_round, "sort them"),
            ("skips ahead", after > before + 1, "fill the gap"),
            (
                "takes less than a whole step",
                (before < after) & (after < before + 1),
                "drop that column",
            ),
        ):
            if is_at.any():
                raise ModelError(
                    f"{table.source} {fault} in {name!r} at row {rows[is_at.argmax() + 1]}. {_ADVICE}: "
                    f"{remedy}, or add a column called 'tick'."
                )
        if folded(name) == "t" and counts.iloc[0]:
            raise ModelError(
                f"{table.source} starts at {name} = {counts.iloc[0]:g}, and a run at tick 0. {_ADVICE}: "
                "add a column called 'tick' that counts from 0."
            )


def _named_by_count(table: Table, others: list[Any], ticks: pd.Index) -> pd.Index:
    """Observations may be of any ticks, so a column that could hold times must agree with the positions."""
    suspects = _named_for_time(others) or others
    for name in suspects:
        if not np.array_equal(_numbers(table.cells[name]), ticks):  # type: ignore[arg-type]
            raise ModelError(
                f"{table.source} has no column of dates or ticks, and its rows may go by {name!r}. If that "
                "counts ticks from 0, call it 'tick'. Otherwise add a column called 'tick', 'time' or 'date'."
            )
    return ticks.rename(next(filter(None, suspects), None))


def by_position(table: Table, others: list[Any], is_dated: bool, is_observed: bool) -> pd.Index:
    """`others` are the columns that are not read as values. `is_dated` says that the model has a calendar."""
    rows, is_file = table.cells.index, table.spelling is not None
    if is_file and is_dated and any(others):
        raise ModelError(
            f"{table.source} has no column of dates or ticks to line its rows up by. Call that column 'date' "
            "or 'tick', and write dates as 2012-01-31."
        )
    if is_file and (skipped := np.flatnonzero(np.diff(rows) > 1)).size:
        raise ModelError(
            f"row {rows[skipped[0]] + 1} of {table.source} is empty, and with no column of dates or ticks it "
            "could be a gap or nothing. Remove it, or write NaN there."
        )
    ticks = pd.RangeIndex(len(rows)) if is_file else rows
    if is_observed:
        return _named_by_count(table, others, ticks)
    if ticks.equals(pd.RangeIndex(len(rows))):
        _refuse_disorder(table, others)
    return ticks
