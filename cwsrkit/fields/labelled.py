"""Columns in their xarray form."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from cwsrkit.expr.types import Array
from cwsrkit.fields.clock import Clock
from cwsrkit.fields.layout import Layout

# The attribute of a scale in which an entity that is not there has NaN in every field.
ABSENT = "absent"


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


def by_entity(ids: Array, columns: Sequence[Array]) -> tuple[Array, list[Array]]:
    """Rows that change hands, turned into a column for each entity. `ids` is -1 where a row has none.

    With a row for each tick, an entity has NaN wherever it is absent.
    """
    present = ids >= 0
    known, places = np.unique(ids[present], return_inverse=True)
    where = (*np.nonzero(present)[:-1], places)
    shape, results = (*ids.shape[:-1], len(known)), []
    for values in columns:
        result = (
            np.empty(shape, values.dtype)
            if len(places) == math.prod(shape)
            else np.full(shape, np.nan, with_gaps(values))
        )
        result[where] = values[present]
        results.append(result)
    return known, results


def with_gaps(values: Array) -> type:
    """The type that can hold these values and NaN."""
    return float if values.dtype.kind in "biuf" else object


def scale_dataset(
    layout: Layout,
    when: xr.Coordinates,
    fields: Mapping[str, tuple[Array, Mapping[str, Any]]],
    ids: Array | None = None,
    lines: Sequence[Array] | None = None,
) -> xr.Dataset:
    """Fields of one scale, each with its attributes: at all entities, those with `ids`, or a grid's `lines`.

    An entity's place in coarser scales is a coordinate, as far as it is fixed.
    """
    coordinates: dict[str, Any] = {}
    if layout.grid:
        ys, xs = lines or [np.arange(length) for length in layout.shape]
        coordinates = {
            dim: axis[line] for dim, axis, line in zip(layout.dims, layout.grid.axes, (ys, xs), strict=True)
        }
        ids = (
            ys[:, None] * layout.grid.columns + xs if layout.parent or layout.grid.mask is not None else None
        )
    elif layout.labels is not None:
        coordinates[layout.name] = layout.labels if ids is None else layout.labels_of(ids)
    shape = (*when.sizes.values(), *map(len, coordinates.values()))
    chosen = slice(None) if ids is None else ids
    variables = {}
    for name, (values, attrs) in fields.items():
        values = values.reshape(shape)
        if layout.grid and layout.grid.mask is not None:
            values = np.where(layout.present(None)[chosen], values.astype(with_gaps(values)), np.nan)
        variables[name] = xr.Variable((*when.dims, *layout.dims), values, dict(attrs), fastpath=True)
    for coarser in layout.lineage[1:]:
        if (
            coarser.labels is not None
            and coarser.name not in fields
            and layout.is_fixed_in(coarser)
            and not layout.moves
        ):
            coordinates[coarser.name] = layout.dims, coarser.labels_of(layout.rows_in(coarser)[chosen])
    has_absences = layout.is_dynamic or (layout.grid and layout.grid.mask is not None)
    return xr.Dataset(variables, when, {ABSENT: "NaN"} if has_absences else None).assign_coords(coordinates)
