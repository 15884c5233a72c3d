"""Grids: scales whose entities are the cells of a rectangle."""

from __future__ import annotations

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cwsrkit.errors import ModelError
from cwsrkit.expr.shifts import Shift
from cwsrkit.expr.types import MOST_ENTITIES

WIDEST_RADIUS = 10


@dataclass(frozen=True, eq=False, repr=False)
class Grid:
    """`rows` by `columns` cells, to give as a scale's size. A cell's id is `y * columns + x`.

    With `wrap` the edges join. `mask` is True at the cells that exist: the others have no values, fire no
    rules and are nobody's neighbours. `dims` names the two dimensions in results, and `coordinates` labels
    them.
    """

    rows: int
    columns: int
    wrap: bool = False
    mask: Any = None
    dims: tuple[str, str] = ("y", "x")
    coordinates: tuple[pd.Index, pd.Index] | None = None

    def __post_init__(self) -> None:
        shape = self.rows, self.columns
        if (
            not all(isinstance(n, numbers.Integral) and n >= 1 for n in shape)
            or int(self.rows) * int(self.columns) > MOST_ENTITIES
        ):
            raise ModelError(
                f"a grid has whole numbers of rows and columns, and from 1 to {MOST_ENTITIES:,} cells, not "
                f"{shape}."
            )
        if self.wrap not in (True, False):
            raise ModelError(f"wrap= must be True or False, not {self.wrap!r}.")
        object.__setattr__(self, "rows", int(self.rows))
        object.__setattr__(self, "columns", int(self.columns))
        if self.mask is not None:
            mask = np.array(self.aligned(self.mask))
            if mask.dtype != bool or mask.shape != shape or not mask.any():
                raise ModelError(
                    f"mask= must be {shape} of True or False, with True at the cells that exist, one or more."
                )
            object.__setattr__(self, "mask", None if mask.all() else mask)

    @staticmethod
    def like(data: xr.DataArray, wrap: bool = False, mask: Any = None) -> Grid:
        """A grid with a DataArray's two dimensions and their coordinates.

        Without a `mask`, the cells where the data is NaN do not exist.
        """
        if not isinstance(data, xr.DataArray) or data.ndim != 2:
            raise ModelError(
                "Grid.like takes a DataArray with two dimensions. Pick one time or band first, with .isel."
            )
        data = data.transpose("y", "x") if set(data.dims) == {"y", "x"} else data
        y, x = (pd.Index(data[dim].values) for dim in data.dims)
        if y.has_duplicates or x.has_duplicates:
            raise ModelError("the data's coordinates repeat. Give each row and column a label of its own.")
        dims = str(data.dims[0]), str(data.dims[1])
        return Grid(len(y), len(x), wrap, data.notnull() if mask is None else mask, dims, (y, x))

    @property
    def axes(self) -> tuple[pd.Index, pd.Index]:
        return self.coordinates or (pd.RangeIndex(self.rows), pd.RangeIndex(self.columns))

    def aligned(self, data: Any) -> Any:
        """A DataArray in this grid's order, by its labels. Other data is left as it is."""
        if not isinstance(data, xr.DataArray) or not data.ndim or not set(self.dims) & set(data.dims):
            return data
        for dim, axis in zip(self.dims, self.axes, strict=True):
            if dim not in data.dims:
                data = data.expand_dims({dim: len(axis)})
            elif dim in data.indexes and not data.indexes[dim].equals(axis):
                if len(data[dim]) != len(axis) or not axis.isin(data.indexes[dim]).all():
                    raise ModelError(
                        f"the data's {dim} coordinates are not the grid's. "
                        "Use ck.Grid.like(data), or interpolate it."
                    )
                data = data.sel({dim: axis.to_numpy()})
        return data.transpose(..., *self.dims)

    def shift(self, down: int, right: int) -> Shift:
        return Shift(self.rows, self.columns, down, right, bool(self.wrap))

    def offsets(self, radius: int, diagonal: bool) -> list[tuple[int, int]]:
        """To each other cell within reach, once, row by row."""
        steps = range(-radius, radius + 1)
        near = [(y, x) for y in steps for x in steps if diagonal or abs(y) + abs(x) <= radius]
        if not self.wrap:
            return [(y, x) for y, x in near if (y or x) and abs(y) < self.rows and abs(x) < self.columns]
        return [
            cell for cell in dict.fromkeys((y % self.rows, x % self.columns) for y, x in near) if any(cell)
        ]

    def __repr__(self) -> str:
        masked = "" if self.mask is None else f", {int(self.mask.sum()):,} cells"
        return f"{self.rows:,} by {self.columns:,}{', wrapped' * bool(self.wrap)}{masked}"
