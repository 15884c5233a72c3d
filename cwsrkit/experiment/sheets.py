"""Results as they come, a few runs at a time, and how they are laid out over the whole grid of runs.

Runs may differ in their entities, their ticks, their types and even their fields. The whole has the union.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from cwsrkit.expr.types import FLOAT, Array
from cwsrkit.store.cells import Cell, cell_for

RUN = "#run"


class Column(NamedTuple):
    dims: tuple[str, ...]
    values: Array
    attrs: Mapping[str, Any]


class Sheet(NamedTuple):
    """One node of the results, for runs in a row from `first`. Fields have the run before their `dims`."""

    node: str
    first: int
    fields: Mapping[str, Column]
    coords: Mapping[str, Column]


def sheet_of(node: str, first: int, data: xr.Dataset) -> Sheet:
    """From a Dataset whose fields all have `RUN` first."""

    def columns(names: Iterable[Any]) -> dict[str, Column]:
        found = {str(name): data.variables[name] for name in names if name != RUN}
        return {
            name: Column(tuple(str(dim) for dim in item.dims if dim != RUN), item.values, dict(item.attrs))
            for name, item in found.items()
        }

    counted = {str(dim): Column((str(dim),), np.arange(n), {}) for dim, n in data.sizes.items() if dim != RUN}
    return Sheet(node, first, columns(data.data_vars), counted | columns(data.coords))


@dataclass
class Field:
    """`filled` counts the cells that some run gave."""

    name: str
    dims: tuple[str, ...]
    attrs: Mapping[str, Any]
    cell: Cell
    filled: int = 0


@dataclass
class Outline:
    """Of one node. `others` are the coordinates that are not dimensions, and None where runs disagree."""

    labels: dict[str, Array] = field(default_factory=dict)
    others: dict[str, Column | None] = field(default_factory=dict)
    fields: dict[tuple[str, tuple[str, ...]], Field] = field(default_factory=dict)

    def add(self, sheet: Sheet) -> None:
        for name, column in sheet.coords.items():
            if column.dims == (name,):
                self.labels[name] = _union(self.labels.get(name), column.values)
            else:
                self.others[name] = _agreed(self.others.get(name, column), column)
        for name, (dims, values, attrs) in sheet.fields.items():
            if (name, dims) not in self.fields:
                is_taken = any(known == name for known, _ in self.fields)
                title = f"{name}_by_{'_'.join(dims) or 'run'}" if is_taken else name
                self.fields[name, dims] = Field(title, dims, attrs, cell_for(values))
            known = self.fields[name, dims]
            known.cell, known.filled = known.cell.widened(cell_for(values)), known.filled + values.size

    def shape_of(self, item: Field) -> tuple[int, ...]:
        return tuple(len(self.labels[dim]) for dim in item.dims)

    def cell_of(self, item: Field, runs: int) -> Cell:
        """With room for gaps, if there are any."""
        if item.filled == runs * math.prod(self.shape_of(item)):
            return item.cell
        return Cell(item.cell.dtype, True) if item.cell.dtype.kind == "U" else Cell(FLOAT)

    @property
    def coords(self) -> dict[str, Column]:
        whole = {
            name: column
            for name, column in self.others.items()
            if column and column.values.shape == tuple(len(self.labels[dim]) for dim in column.dims)
        }
        return {dim: Column((dim,), values, {}) for dim, values in self.labels.items()} | whole


def _union(known: Array | None, labels: Array) -> Array:
    if known is None or not len(known) or np.array_equal(known, labels):
        return labels
    if not len(labels):
        return known
    if known.dtype.kind in "iufM" and labels.dtype.kind in "iufM":
        return np.union1d(known, labels)
    return pd.unique(np.concatenate([known.astype(object), labels.astype(object)]))


def _agreed(known: Column | None, column: Column) -> Column | None:
    """The longer, if the shorter is how it begins."""
    if known is None or known.dims != column.dims:
        return None
    short, long = sorted([known, column], key=lambda item: item.values.size)
    start = long.values[tuple(map(slice, short.values.shape))]
    return long if np.array_equal(start, short.values) else None


def outlines_of(sheets: Iterable[Sheet]) -> dict[str, Outline]:
    outlines: dict[str, Outline] = {}
    for sheet in sheets:
        outlines.setdefault(sheet.node, Outline()).add(sheet)
    return outlines


def boxes(shape: tuple[int, ...], start: int, stop: int) -> Iterator[tuple[slice, ...]]:
    """The cells from `start` to `stop` of a grid, counted last axis fastest, as a few rectangles in order."""
    while start < stop:
        corner = np.unravel_index(start, shape)
        strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        axis = next(axis for axis, step in enumerate(strides) if not start % step and start + step <= stop)
        count = min((stop - start) // strides[axis], shape[axis] - int(corner[axis]))
        lengths = (*[1] * axis, count, *shape[axis + 1 :])
        yield tuple(slice(int(low), int(low) + n) for low, n in zip(corner, lengths, strict=True))
        start += count * strides[axis]


def blank(shape: tuple[int, ...], cell: Cell) -> Array:
    if cell.has_gaps or cell.dtype.kind == "f":
        return np.full(shape, np.nan, object if cell.has_gaps else cell.dtype)
    return np.zeros(shape, cell.dtype)


def lay_out(
    sheet: Sheet, outline: Outline, grid: tuple[int, ...], write: Callable[[Field, Any, Array], None]
) -> None:
    """Call `write` with each rectangle of the grid that a field of this sheet covers."""
    for name, (dims, values, _) in sheet.fields.items():
        item = outline.fields[name, dims]
        if not all(np.array_equal(outline.labels[dim], sheet.coords[dim].values) for dim in dims):
            places = [pd.Index(outline.labels[dim]).get_indexer(sheet.coords[dim].values) for dim in dims]
            whole = blank((len(values), *outline.shape_of(item)), outline.cell_of(item, math.prod(grid)))
            whole[np.ix_(np.arange(len(values)), *places)] = values
            values = whole
        row = 0
        for box in boxes(grid, sheet.first, sheet.first + len(values)):
            lengths = [side.stop - side.start for side in box]
            write(item, box, values[row : row + math.prod(lengths)].reshape(*lengths, *values.shape[1:]))
            row += math.prod(lengths)


def gathered(sheets: list[Sheet], outlines: Mapping[str, Outline], grid: tuple[int, ...]) -> dict[str, Sheet]:
    """One sheet for each node, with the grid in place of the run. It frees the list as it goes."""
    whole: dict[str, dict[str, Column]] = {node: {} for node in outlines}
    for node, outline in outlines.items():
        for item in outline.fields.values():
            shape, cell = (*grid, *outline.shape_of(item)), outline.cell_of(item, math.prod(grid))
            # Pages that are not yet written take no memory.
            is_full = item.filled == math.prod(shape) and not cell.has_gaps
            values = np.empty(shape, cell.dtype) if is_full else blank(shape, cell)
            whole[node][item.name] = Column(item.dims, values, item.attrs)
    while sheets:
        sheet = sheets.pop()

        def write(item: Field, box: Any, values: Array, node: str = sheet.node) -> None:
            whole[node][item.name].values[box] = values

        lay_out(sheet, outlines[sheet.node], grid, write)
    return {node: Sheet(node, 0, fields, outlines[node].coords) for node, fields in whole.items()}


def merged(sheets: list[Sheet], runs: range) -> list[Sheet]:
    """As few sheets as can hold these, which lie within `runs`."""
    shifted = [sheet._replace(first=sheet.first - runs.start) for sheet in sheets]
    whole = gathered(shifted, outlines_of(shifted), (len(runs),))
    return [sheet._replace(first=runs.start) for sheet in whole.values()]
