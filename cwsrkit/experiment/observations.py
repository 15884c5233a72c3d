"""Observed series, lined up with a model's ticks and entities. Any of their values may be missing."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cwsrkit.errors import ModelError, suggest
from cwsrkit.experiment.measures import measure, title_of
from cwsrkit.expr.types import Array
from cwsrkit.fields.alignment import refuse_duplicates, ticks_of, with_dates
from cwsrkit.fields.clock import Clock
from cwsrkit.fields.kinds import as_array
from cwsrkit.fields.layout import Layout
from cwsrkit.model.declarations import located
from cwsrkit.program.lowering import Lowered
from cwsrkit.tables.reading import as_table, is_path
from cwsrkit.tables.series import series_from
from cwsrkit.tables.table import matching


@dataclass(frozen=True, eq=False)
class Series:
    """A tick, a row of the scale and a value for each observation. A rule's count covers `period` steps."""

    title: str
    what: Any
    scale: Layout
    ticks: Array
    rows: Array
    values: Array
    period: int = 0

    @property
    def end(self) -> int:
        """The tick that a run must reach."""
        return int(self.ticks.max()) + self.period

    def simulated(self, recorded: Array, every: int) -> Array:
        """From (run, tick, ...), what each run would have observed."""
        flat = recorded.reshape(*recorded.shape[:2], -1)
        return sum(flat[:, (self.ticks + step) // every, self.rows] for step in range(max(1, self.period)))  # type: ignore[return-value]


def _ticks(index: pd.Index, clock: Clock) -> Array:
    ticks = ticks_of(index, clock)
    if (ticks < 0).any():
        raise ModelError(
            f"it has a value at {with_dates(index)[(ticks < 0).argmax()]}, before the model starts. "
            "Leave that row out, or change the model's start=."
        )
    return ticks


def _framed(data: Any, scale: Layout) -> tuple[pd.DataFrame, bool]:
    """With a row for each time, and whether its columns are labels and not places."""
    if scale.grid and np.ndim(data) == 3:
        data = scale.grid.aligned(data)
        times = data.indexes.get(data.dims[0]) if isinstance(data, xr.DataArray) else None
        return pd.DataFrame(np.asarray(data).reshape(len(data), -1), times), False
    if isinstance(data, xr.DataArray) and len(set(data.dims) - {scale.name}) == 1:
        is_labelled = scale.name in data.indexes
        return pd.DataFrame(data.transpose(..., *set(data.dims) & {scale.name}).to_pandas()), is_labelled
    if isinstance(data, pd.Series | pd.DataFrame | Mapping):
        data = pd.Series(data) if isinstance(data, Mapping) else data
        return pd.DataFrame(data), isinstance(data, pd.DataFrame)
    if isinstance(data, xr.DataArray) or (values := as_array(data, gaps=True)).ndim not in (1, 2):
        raise ModelError(
            f"give a row for each time, as a Series, a list or a file. It may have a column for each of "
            f"{scale.name}, and no other dimension."
        )
    return pd.DataFrame(values), False


def _rows(columns: pd.Index, is_labelled: bool, scale: Layout) -> Array:
    if is_labelled and scale.labels is not None and not scale.grid:
        refuse_duplicates(columns, scale.name)
        return scale.ids_of(columns)
    if len(columns) != scale.size:
        raise ModelError(
            f"the data has {len(columns)} column(s), and the model has {scale.size:,} values at each tick. "
            f"Give a DataFrame with a column for each one observed, or fit an aggregate such as ck.mean(...)."
        )
    return np.arange(scale.size)


def _period(ticks: Array, given: Any, clock: Clock) -> int:
    if given is not None:
        return clock.ticks(given, "period=", 1)
    if len(ticks) > 1 and (apart := int(np.diff(np.sort(ticks)).min())) > 1:
        raise ModelError(
            f"its rows are {apart} or more ticks apart. Pass period={apart} if each counts the firings from "
            f"its own tick to the next row, or period=1 if it counts those of one tick."
        )
    return 1


def _series(lowered: Lowered, what: Any, data: Any, period: Any) -> Series:
    (_, scale, is_of_steps), title, clock = measure(lowered, what), title_of(what), lowered.clock
    labels, is_dated = None if scale.grid else scale.labels, clock.start is not None
    data = series_from(
        data,
        name=title.rpartition(".")[2],
        scale=scale.name,
        labels=labels,
        is_dated=is_dated,
        is_observed=True,
    )
    frame, is_labelled = _framed(data, scale)
    rows, seen = _rows(frame.columns, is_labelled, scale), frame.notna().any(axis=1).to_numpy()
    if not seen.any():
        raise ModelError("it has no values. Give at least one.")
    try:
        values = frame[seen].astype(float).to_numpy()
    except (TypeError, ValueError) as error:
        raise ModelError(f"it must hold numbers ({error}). Leave a gap empty, or write NaN.") from None
    if np.isinf(values).any():
        raise ModelError("it has an infinite value. Leave a gap empty, or write NaN.")
    ticks = _ticks(frame.index[seen], clock)
    when, column = np.nonzero(~np.isnan(values) & scale.present(None)[rows])
    steps = _period(ticks, period, clock) if is_of_steps else 0
    return Series(title, what, scale, ticks[when], rows[column], values[when, column], steps)


def series_of(lowered: Lowered, observed: Any, period: Any) -> list[Series]:
    """A table by itself has a column for each field or rule, under its full name."""
    if is_path(observed) or isinstance(observed, pd.DataFrame | xr.Dataset):
        observed = _by_column(lowered, observed)
    if not isinstance(observed, Mapping) or not observed:
        raise ModelError(
            f"give the observations by what they measure, as {{'town.sick': series}}, "
            f"not {repr(observed)[:60]}."
        )
    found = []
    for what, data in observed.items():
        with located(f"the observations of {title_of(what)!r}"):
            found.append(_series(lowered, what, data, period))
    if period is not None and not any(series.period for series in found):
        raise ModelError("period= is for the firings of a rule, and none are observed. Leave it out.")
    return found


def _by_column(lowered: Lowered, given: Any) -> dict[str, Any]:
    table = as_table(given)
    names = list(table.data_vars) if isinstance(table, xr.Dataset) else table.names
    known, found = [*lowered.quantities, *lowered.rules], {}
    short = {name.rpartition(".")[2]: name for name in known}
    unique = [last for last in short if sum(name.rpartition(".")[2] == last for name in known) == 1]
    used = [] if isinstance(table, xr.Dataset) else table.times()[1]
    measured = [name for name in names if name not in (*used, "", "tick")]
    for column in measured:
        name = matching(column, known) or short.get(matching(column, unique))
        if name is None:
            raise ModelError(
                f"the column {column!r} names no one field or rule. If it holds the times, call it 'tick' or "
                f"'date'. Otherwise say what it measures, as {{'town.sick': table[{column!r}]}}. "
                f"{suggest(column, known)}"
            )
        others = [other for other in measured if other != column]
        own = (
            table if isinstance(table, xr.Dataset) else replace(table, cells=table.cells.drop(columns=others))
        )
        found[name] = series_from(own, column, is_dated=lowered.clock.start is not None, is_observed=True)
    return found
