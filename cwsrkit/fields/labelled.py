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
    dates = {} if clock.start is None else {"time": (dims, clock.dates(values))}
    return xr.Coordinates({"tick": (dims, values), **dates})


class ScaleTree(xr.DataTree):
    """A plain DataTree selects only by dimensions. This one takes `time` too, as a Dataset does."""

    __slots__ = ()

    def sel(
        self,
        indexers: Any = None,
        method: Any = None,
        tolerance: Any = None,
        drop: bool = False,
        **named: Any,
    ) -> Any:
        chosen = {**(indexers or {}), **named}
        dated = next((node for node in self.subtree if "time" in node.coords), None)
        if "time" in chosen and dated is not None:
            chosen["tick"] = (
                dated["tick"].sel(time=chosen.pop("time"), method=method, tolerance=tolerance).values
            )
            tolerance = None
        return super().sel(chosen, method, tolerance, drop)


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
