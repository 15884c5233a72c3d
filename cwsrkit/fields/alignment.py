"""Line users' data up with a scale's labels and the calendar. Labelled data is never read by position."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cwsrkit.errors import ModelError, suggest
from cwsrkit.expr.types import Array
from cwsrkit.fields.clock import Clock, as_date, show_date
from cwsrkit.fields.kinds import as_array
from cwsrkit.fields.layout import Layout


def _refuse_duplicates(index: pd.Index, what: str) -> None:
    if index.has_duplicates:
        twice = index[index.duplicated()].tolist()[0]
        shown = show_date(twice) if isinstance(twice, pd.Timestamp) else repr(twice)
        raise ModelError(f"the data has {what} {shown} twice. Keep one row for each, or combine them.")


def _positions(given: pd.Index, layout: Layout, rows: Array | None) -> Array:
    """Where each wanted entity stands in the data."""
    assert layout.labels is not None
    _refuse_duplicates(given, layout.name)
    layout.rows_of(given)
    wanted = layout.labels if rows is None else layout.labels[rows]
    positions = given.get_indexer(wanted)
    if (positions < 0).any():
        missing = wanted[positions < 0].tolist()
        more = f" and {len(missing) - 1} more" if len(missing) > 1 else ""
        raise ModelError(f"the data has no value for {layout.name}={missing[0]!r}{more}. Give one for each.")
    return positions


def per_entity(data: Any, layout: Layout, rows: Array | None = None) -> Array:
    """One value for all, or one for each entity (each of `rows`, if given)."""
    values = as_array(data)
    count = layout.size if rows is None else len(rows)
    if isinstance(data, xr.DataArray) and data.ndim == 1 and data.dims[0] in data.indexes:
        data = data.to_series()
    if isinstance(data, pd.Series) and layout.labels is not None:
        return values[_positions(data.index, layout, rows)]
    if values.ndim and values.shape != (count,):
        raise ModelError(
            f"it is given values of shape {values.shape} for {count:,} of {layout.name}. "
            f"Give one value, or one for each."
        )
    return values


def _by_date(dates: pd.DatetimeIndex, clock: Clock) -> Array:
    if clock.start is None:
        raise ModelError(
            f"the data has dates, and the model has no calendar. Declare one with "
            f"ck.Model(..., dt='1D', start={show_date(dates.min())!r})."
        )
    if dates.hasnans:
        raise ModelError(f"row {int(dates.isna().argmax())} of the data has no date. Drop it with dropna().")
    if dates.tz is not None:
        raise ModelError(
            "the data's dates have a time zone, and the calendar has none. Use tz_convert(None)."
        )
    _refuse_duplicates(dates, "the date")
    between = ((dates - clock.start) % clock.length != pd.Timedelta(0)) & (dates >= clock.start)
    if between.any():
        raise ModelError(
            f"the data has a row at {dates[between].min()}, between two ticks. If it is finer than dt, "
            f"resample it first, as data.resample({pd.tseries.frequencies.to_offset(clock.length).freqstr!r})"
            f".mean(); if it is only offset, shift it or the model's start."
        )
    return np.asarray((dates - clock.start) // clock.length)


def _time_positions(index: pd.Index, clock: Clock) -> Array:
    """Where the row of each tick, from 0 on, stands in the data."""
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    elif index.inferred_type in ("string", "date", "datetime"):
        index = pd.DatetimeIndex([as_date(moment) for moment in index])
    if isinstance(index, pd.DatetimeIndex):
        ticks = _by_date(index, clock)
    elif index.inferred_type == "integer":
        _refuse_duplicates(index, "tick")
        ticks = np.asarray(index)
    else:
        raise ModelError(f"the data is indexed by {index[0]!r}. Index it by dates or by ticks from 0.")
    order = np.argsort(ticks)
    order = order[ticks[order] >= 0]
    gaps = np.flatnonzero(ticks[order] != np.arange(len(order)))
    if gaps.size or not order.size:
        raise ModelError(
            f"the data has no row for {clock.describe(int(gaps[0]) if gaps.size else 0)}. It needs one for "
            f"every tick from the start: fill gaps first, for example with data.asfreq('D').interpolate()."
        )
    return order


def per_tick(data: Any, layout: Layout, clock: Clock) -> Array:
    """An input as (tick,), the same for every entity, or as (tick, entity)."""
    if isinstance(data, xr.DataArray):
        others = [dim for dim in data.dims if dim != layout.name]
        if len(others) != 1:
            raise ModelError(
                f"the data has dimensions {data.dims}. It needs one for time, and may have {layout.name!r}. "
                f"{suggest(layout.name, data.dims) if layout.name not in data.dims else ''}"
            )
        data = data.transpose(others[0], ...)
        axes = [data.indexes.get(dim) for dim in data.dims]
    else:
        axes = list(data.axes) if isinstance(data, pd.Series | pd.DataFrame) else [None, None]
    values = as_array(data)
    if values.ndim not in (1, 2) or not values.size:
        raise ModelError("an input needs a row for each tick. For one fixed value, declare a parameter.")
    if axes[0] is not None:
        values = values[_time_positions(axes[0], clock)]
    if values.ndim == 2 and axes[1] is not None and layout.labels is not None:
        values = values[:, _positions(axes[1], layout, None)]
    if values.ndim == 2 and values.shape[1] != layout.size:
        raise ModelError(
            f"the data has {values.shape[1]} columns, and {layout.name} has a size of {layout.size}. "
            f"Give a single column, or one for each entity."
        )
    return values[:, 0] if values.shape[1:] == (1,) else values
