"""Rows with no date or tick are read by position, unless the table itself speaks against that."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from cwsrkit.errors import ModelError
from cwsrkit.tables.cells import TEXT
from cwsrkit.tables.table import Table, folded, matching

_PERIODS = ("year", "年份", "quarter", "month", "月份", "week", "hour", "period", "t")
_MONTH_OF_YEAR = r"\d{4}[-/]\d\d?|\d\d?[-/.]\d{4}|\d{4}-?Q\d|[A-Za-z]{3,9}[- ]\d{4}"
_ADVICE = "With no column of dates or ticks, each row is the next tick"


def _counted(column: pd.Series, is_period: bool) -> pd.Series | None:
    """What it sorts by, if it counts the rows off: months such as 2012-01, or numbers."""
    text = column.astype(TEXT).fillna("")
    if text.str.fullmatch(_MONTH_OF_YEAR).all():
        text = text.astype(object).str.replace(r"-?Q(\d)", lambda found: f"-{3 * int(found[1])}", regex=True)
        months = pd.to_datetime(text, format="mixed", errors="coerce")
        return None if months.hasnans else (12 * months.dt.year + months.dt.month).astype(float)
    if not text.str.fullmatch(r"-?\d+(\.\d+)?" if is_period else r"-?\d+").all():
        return None
    numbers = text.astype(float)
    # Under another name, such as the same word in another language, it must look the part.
    return numbers if is_period or (len(text) > 2 and (np.diff(np.sort(numbers)) == 1).all()) else None


def _refuse_disorder(table: Table, others: list[Any]) -> None:
    periods = [found for name in _PERIODS if (found := matching(name, others)) is not None]
    names = periods or [name for name in table.names[:1] if name in others]
    counts = {name: _counted(table.cells[name], bool(periods)) for name in names}
    keys = pd.DataFrame({name: count for name, count in counts.items() if count is not None})
    # Months or hours come round again, unless there is a year to tell them apart.
    if keys.empty or (keys.duplicated().any() and folded(keys.columns[0]) not in _PERIODS[:2]):
        return
    name, rows = keys.columns[0], table.cells.index
    order = np.lexsort(keys.to_numpy().T[::-1])
    if (falls := np.flatnonzero(np.diff(np.argsort(order)) < 0)).size:
        raise ModelError(
            f"{table.source} goes back in {name!r} at row {rows[falls[0] + 1]}. {_ADVICE}: sort them, or add "
            "a column called 'tick'."
        )
    steps = np.diff(keys[name])
    if (steps > 0).any() and (leaps := np.flatnonzero(steps > 1.5 * steps[steps > 0].min())).size:
        raise ModelError(
            f"{table.source} skips ahead in {name!r} at row {rows[leaps[0] + 1]}. {_ADVICE}: fill the gap, "
            "or add a column called 'tick'."
        )


def by_position(table: Table, others: list[Any], is_dated: bool) -> pd.Index:
    """`others` are the columns that are not read as values. `is_dated` says that the model has a calendar."""
    rows = table.cells.index
    if table.spelling is not None and others and is_dated:
        raise ModelError(
            f"{table.source} has no column of dates or ticks to line its rows up by. Call that column 'date' "
            "or 'tick', and write dates as 2012-01-31."
        )
    if table.spelling is None and not rows.equals(pd.RangeIndex(len(rows))):
        return rows
    _refuse_disorder(table, others)
    if (skipped := np.flatnonzero(np.diff(rows) > 1)).size:
        raise ModelError(
            f"row {rows[skipped[0]] + 1} of {table.source} is empty, and with no column of dates or ticks it "
            "could be a gap or nothing. Remove it, or write NaN there."
        )
    return pd.RangeIndex(len(rows))
