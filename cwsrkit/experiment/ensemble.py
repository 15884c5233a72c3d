"""The results of a sweep, as users get them."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import xarray as xr

from cwsrkit.errors import ModelError
from cwsrkit.experiment.labelling import FAILED
from cwsrkit.experiment.sheets import Column, Outline, Sheet, gathered, outlines_of
from cwsrkit.fields.labelled import ScaleTree
from cwsrkit.runtime.results import memory_refusal, to_frame

Grid = Mapping[str, pd.Index]


class Ensemble(ScaleTree):
    """What `ck.sweep` returns: an xarray DataTree with a Dataset for each scale.

    Each has the dimensions of the sweep. Summaries are in the Dataset "summary".
    """

    __slots__ = ()

    @property
    def failures(self) -> pd.DataFrame:
        """A row for each run that failed, with its settings and its `error`."""
        if FAILED not in self.children:
            return pd.DataFrame(columns=[*self.coords, "error"])
        return to_frame(self, FAILED)

    def plot(self, field: Any = None, *, bands: Sequence[float] = (0.5, 0.9), **selection: Any) -> Any:
        """The median over seeds, in bands that hold these shares of the runs, as a HoloViews object.

        A field is drawn through time, and a summary against the first swept parameter. Every other
        dimension is a colour, so narrow them as in `sel`. Without a `field`, it draws all that it can.
        """
        from cwsrkit.experiment.plots import ensemble_plot

        return ensemble_plot(self, field, bands, selection)


def batching_text(ways: Mapping[str, int]) -> str:
    return ", ".join(f"{name}: {count:,}" for name, count in Counter(ways).most_common())


def grid_names(grid: Grid, outlines: Mapping[str, Outline]) -> dict[str, pd.Index]:
    """A swept name that the results use for something else gets a suffix."""
    taken = set(outlines)
    for outline in outlines.values():
        taken |= {*outline.labels, *outline.others, *(item.name for item in outline.fields.values())}
    named = {}
    for dim, labels in grid.items():
        name = dim
        while name in taken or (name != dim and name in grid):
            name += "_param"
        named[name] = labels
    return named


def grid_coordinates(grid: Grid) -> dict[str, Column]:
    return {
        dim: Column((dim,), labels.to_numpy(str if labels.inferred_type == "string" else None), {})
        for dim, labels in grid.items()
    }


def ensemble_of(datasets: Mapping[str, xr.Dataset], grid: Grid, attrs: Mapping[str, Any]) -> Ensemble:
    coords = {name: tuple(column) for name, column in grid_coordinates(grid).items()}
    children: dict[str, Any] = {
        name: Ensemble(data.drop_vars(grid, errors="ignore")) for name, data in datasets.items()
    }
    return Ensemble(xr.Dataset(coords=coords, attrs=dict(attrs)), children)


def in_memory(sheets: list[Sheet], grid: Grid, attrs: Mapping[str, Any]) -> Ensemble:
    sheets.sort(key=lambda sheet: sheet.first)
    outlines, shape = outlines_of(sheets), tuple(map(len, grid.values()))
    cells = sum(
        math.prod(outline.shape_of(item)) for outline in outlines.values() for item in outline.fields.values()
    )
    held = sum(column.values.nbytes for sheet in sheets for column in sheet.fields.values())
    if refusal := memory_refusal(8 * cells * math.prod(shape) - 8 * held):
        raise ModelError(
            f"the runs are done, but with every entity of every run the results are refused by the "
            f"{refusal}. Record totals instead, or pass summary= or store=."
        )
    grid = grid_names(grid, outlines)
    datasets = {
        node: xr.Dataset(
            {name: ((*grid, *dims), values, attrs) for name, (dims, values, attrs) in sheet.fields.items()},
            {name: tuple(column) for name, column in sheet.coords.items()},
        )
        for node, sheet in gathered(sheets, outlines, shape).items()
    }
    return ensemble_of(datasets, grid, attrs)
