"""Columns in their xarray form."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from cwsrkit.expr.types import Array
from cwsrkit.fields.clock import Clock
from cwsrkit.fields.layout import Layout


def tick_coordinates(clock: Clock, ticks: range | int) -> xr.Coordinates:
    """`tick`, and with a calendar `time` along it. Both can be used in `sel`."""
    values = np.arange(ticks.start, ticks.stop, ticks.step) if isinstance(ticks, range) else np.array(ticks)
    dims = ("tick",) * values.ndim
    holder = xr.Dataset(coords={"tick": (dims, values)})
    if clock.start is None:
        return holder.coords
    holder = holder.assign_coords(time=(dims, clock.dates(values)))
    return (holder.set_xindex("time") if dims else holder).coords


def scale_dataset(
    layout: Layout,
    when: xr.Coordinates,
    fields: Mapping[str, tuple[Array, Mapping[str, Any]]],
    rows: Array | None = None,
) -> xr.Dataset:
    """Fields of one scale, each with its attributes, at all entities or at `rows`.

    An entity's place in coarser scales is a coordinate.
    """
    dims = (*when.dims, *layout.dims)
    shape = (*when.sizes.values(), *(layout.shape if rows is None else rows.shape))
    variables = {
        name: xr.Variable(dims, values.reshape(shape), dict(attrs), fastpath=True)
        for name, (values, attrs) in fields.items()
    }
    dataset = xr.Dataset(variables, when)
    if layout.labels is None:
        return dataset
    chosen = slice(None) if rows is None else rows
    places: dict[str, Any] = {layout.name: layout.labels[chosen]}
    for coarser in layout.lineage[1:]:
        if coarser.labels is not None and coarser.name not in fields:
            places[coarser.name] = (layout.dims, np.asarray(coarser.labels)[layout.rows_in(coarser)[chosen]])
    return dataset.assign_coords(places)
