"""Line users' data up with a scale's labels and the calendar. Labelled data is never read by position."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cwsrkit.errors import ModelError, suggest
from cwsrkit.expr.types import Array
from cwsrkit.fields.clock import Clock, as_date, show_date
from cwsrkit.fields.grid import Grid
from cwsrkit.fields.kinds import as_array
from cwsrkit.fields.layout import Layout
from cwsrkit.fields.population import Columns
from cwsrkit.tables.positions import is_calendar_period

_EARLIEST_YEAR = 1000


def refuse_duplicates(index: pd.Index, what: str) -> None:
    if index.has_duplicates:
        twice = index[index.duplicated()].tolist()[0]
        shown = show_date(twice) if isinstance(twice, pd.Timestamp) else repr(twice)
        raise ModelError(f"the data has {what} {shown} twice. Keep one row for each, or combine them.")


def _positions(given: pd.Index, layout: Layout, wanted: pd.Index, state: Columns | None = None) -> Array:
    """Where each wanted entity stands in the data."""
    refuse_duplicates(given, layout.name)
    layout.ids_of(given, state)
    positions = given.get_indexer(wanted)
    if (positions < 0).any():
        missing = wanted[positions < 0].tolist()
        more = f" and {len(missing) - 1} more" if len(missing) > 1 else ""
        raise ModelError(f"the data has no value for {layout.name}={missing[0]!r}{more}. Give one for each.")
    return positions


def _cells(data: Any, grid: Grid) -> Any:
    """A grid's data in one line, with a value that exists standing in for those of masked cells."""
    values = np.asarray(grid.aligned(data))
    if values.shape[-2:] != (grid.rows, grid.columns):
        return data
    values = values.reshape(*values.shape[:-2], -1)
    mask = None if grid.mask is None else grid.mask.reshape(-1)
    return values if mask is None else np.where(mask, values, values[..., mask.argmax(), None])


def per_entity(
    data: Any, layout: Layout, rows: Array | None = None, state: Columns | None = None, gaps: bool = False
) -> Array:
    """One value for all, or one for each of the first entities (each of `rows`, if given)."""
    data = as_array(data, gaps) if layout.grid and isinstance(data, list | tuple) else data
    if layout.grid and np.ndim(data) and (rows is None or np.shape(data) == layout.shape):
        data = _cells(data, layout.grid)
        data = data if rows is None else data[rows]
    values = as_array(data, gaps)
    count = len(layout.known_labels()) if rows is None else len(rows)
    if isinstance(data, xr.DataArray) and data.ndim == 1 and data.dims[0] in data.indexes:
        data = data.to_series()
    if isinstance(data, pd.Series) and layout.labels is not None:
        wanted = layout.labels if rows is None else pd.Index(layout.labels_of(layout.ids_at(rows, state)))
        return values[_positions(data.index, layout, wanted, state)]
    values = values.reshape(-1) if layout.grid and rows is not None and values.ndim == 2 else values
    if values.ndim and values.shape != (count,):
        expected = f"{layout.grid} cells" if layout.grid and rows is None else f"{count:,} of {layout.name}"
        raise ModelError(
            f"it is given values of shape {values.shape} for {expected}. Give one value, or one for each."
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
    refuse_duplicates(dates, "the date")
    between = ((dates - clock.start) % clock.length != pd.Timedelta(0)) & (dates >= clock.start)
    if between.any():
        raise ModelError(
            f"the data has a row at {dates[between].min()}, between two ticks. If it is finer than dt, "
            f"resample it first, as data.resample({pd.tseries.frequencies.to_offset(clock.length).freqstr!r})"
            f".mean(); if it is only offset, shift it or the model's start."
        )
    return np.asarray((dates - clock.start) // clock.length)


def with_dates(index: pd.Index) -> pd.Index:
    """Periods and the text of dates become dates, and numbers stay."""
    if isinstance(index, pd.PeriodIndex):
        return index.to_timestamp()
    if index.inferred_type in ("string", "date", "datetime"):
        return pd.DatetimeIndex([as_date(moment) for moment in index])
    return index


def _counted(index: pd.Index, clock: Clock) -> Array:
    """Numbers are ticks, or model time if that is their name."""
    name, counts = str(index.name).casefold(), index.to_numpy(float, na_value=np.nan)
    if name in ("none", "tick", "step", "time"):
        return counts / clock.dt if name == "time" else counts
    if (is_calendar_period(name) and clock.length is not None) or counts.min() >= _EARLIEST_YEAR:
        raise ModelError(
            f"its rows go by {index.name!r}, which need not be the model's ticks. Index them by dates, or by "
            "ticks from 0 under the name 'tick'."
        )
    if clock.dt != 1:
        raise ModelError(
            f"its rows go by {index.name!r}, and a tick lasts {clock.dt:g}, so they could be ticks or model "
            f"time. Rename them 'tick' or 'time', as with data.rename_axis('time')."
        )
    return counts


def ticks_of(index: pd.Index, clock: Clock) -> Array:
    """The tick of each row. It is negative before the start."""
    index = with_dates(index)
    if isinstance(index, pd.DatetimeIndex):
        return _by_date(index, clock)
    if isinstance(index, pd.TimedeltaIndex) and clock.length is not None:
        counts = np.asarray(index / clock.length)
    elif index.inferred_type in ("integer", "floating", "mixed-integer-float"):
        counts = _counted(index, clock)
    else:
        raise ModelError(f"the data is indexed by {index[0]!r}. Index it by dates or by ticks from 0.")
    if (is_off := ~(np.abs(counts - np.rint(counts)) < 1e-6) | (np.abs(counts) > 2**53)).any():
        raise ModelError(
            f"it has a value at {index[is_off.argmax()]}, which is not a tick. Leave that row out, or change "
            "the model's dt=."
        )
    ticks = np.rint(counts).astype(int)
    refuse_duplicates(pd.Index(ticks), "tick")
    return ticks


def _time_positions(index: pd.Index, clock: Clock) -> Array:
    """Where the row of each tick, from 0 on, stands in the data."""
    ticks = ticks_of(index, clock)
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
    if layout.grid and np.ndim(data) == 3:
        data = layout.grid.aligned(data)
        times = data.indexes.get(data.dims[0]) if isinstance(data, xr.DataArray) else None
        cells = as_array(_cells(data, layout.grid))
        if cells.ndim == 3:
            raise ModelError(
                f"the data has the shape {cells.shape}. It needs time first, and then {layout.grid} cells."
            )
        return cells if times is None else cells[_time_positions(times, clock)]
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
        values = values[:, _positions(axes[1], layout, layout.labels)]
    if values.ndim == 2 and values.shape[1] != layout.size:
        raise ModelError(
            f"the data has {values.shape[1]} columns, and {layout.name} has a size of {layout.size}. "
            f"Give a single column, or one for each entity."
        )
    return values[:, 0] if values.shape[1:] == (1,) else values
