"""Turns a block's raw records into sheets: its fields, its summaries and its failures."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from cwsrkit.errors import Error
from cwsrkit.experiment.block import Block
from cwsrkit.experiment.measures import Measure
from cwsrkit.experiment.sheets import RUN, Column, Sheet, merged, sheet_of
from cwsrkit.experiment.summaries import REDUCERS, Statistic, returned
from cwsrkit.expr.types import Array
from cwsrkit.fields.labelled import scale_dataset, with_gaps
from cwsrkit.runtime import results
from cwsrkit.runtime.recorder import Segment

SUMMARY, FAILED = "summary", "failed_runs"
Values = Mapping[Any, Array]


def _runs(count: int) -> xr.Coordinates:
    return xr.Coordinates({RUN: (RUN, np.arange(count))}, indexes={})


def _where(is_real: Array, values: Array) -> Array:
    if is_real.all():
        return values
    is_real = is_real.reshape(*is_real.shape, *[1] * (values.ndim - is_real.ndim))
    return np.where(is_real, values.astype(with_gaps(values)), np.nan)


def field_sheets(block: Block, values: Values, first: int) -> list[Sheet]:
    thinning = block.setup.task.thinning
    rows = -(-block.rows[: block.done] // thinning)
    ticks = block.setup.task.kept[: rows.max()]
    if not ticks:
        return []
    recorded = {key: x[:, ::thinning][:, : len(ticks)] for key, x in values.items() if isinstance(key, tuple)}
    if thinning > 1:
        # A view would keep the other ticks in memory.
        recorded = {key: array.copy() for key, array in recorded.items()}
    is_real, sheets = np.arange(len(ticks)) < rows[:, None], []
    for node, data in results.scale_datasets(block.lowered, recorded, ticks, _runs(block.done)).items():
        sheet = sheet_of(node, first, data)
        fields = {
            name: item._replace(values=_where(is_real, item.values)) for name, item in sheet.fields.items()
        }
        sheets.append(sheet._replace(fields=fields))
    return sheets


def _returned_sheets(block: Block, first: int, function: Callable[[int], Mapping[str, Any]]) -> list[Sheet]:
    """Of a function that is called for each run. A run fails if it raises."""
    sheets = []
    for run in np.flatnonzero(block.rows[: block.done]).tolist():
        try:
            found = function(run)
            arrays = {name: x for name, x in found.items() if isinstance(x, xr.DataArray)}
            sheets += [
                sheet_of(SUMMARY, first + run, x.expand_dims(RUN).to_dataset(name=n))
                for n, x in arrays.items()
            ]
        except Exception as error:
            block.fail(run, error)
            continue
        fields = {name: Column((), x[None], {}) for name, x in found.items() if name not in arrays}
        sheets.append(Sheet(SUMMARY, first + run, fields, {}))
    return merged(sheets, range(first, first + block.done))


def function_sheets(
    block: Block, values: Values, first: int, function: Callable[..., Any], attrs: Callable[[int], Any]
) -> list[Sheet]:
    """The function sees what `World.run` would return."""

    def summarised(run: int) -> Mapping[str, Any]:
        ticks = block.setup.task.span[: block.rows[run]]
        own = {key: array[run, : len(ticks)] for key, array in values.items()}
        tree = results.record_tree([Segment(block.lowered, ticks, own)], attrs(first + run), False)
        try:
            return returned(function(tree))
        finally:
            # A tree and its children refer to each other, and would keep the block until a collection.
            tree.children = {}

    return _returned_sheets(block, first, summarised)


def _lengths(block: Block, item: Measure) -> Array:
    """How many of each run's rows a measure has."""
    rows = block.rows[: block.done]
    return np.maximum(rows - 1, 0) if item.is_of_steps else rows


def _reduced(block: Block, item: Measure, values: Array, reducer: str) -> Array:
    lengths = _lengths(block, item)
    parts = {
        length: REDUCERS[reducer](values[lengths == length, :length])
        for length in np.unique(lengths[lengths > 0]).tolist()
    }
    found = np.zeros((len(values), *values.shape[2:]), np.result_type(values.dtype, *parts.values()))
    for length, part in parts.items():
        found[lengths == length] = part
    # No steps make no firings, though they have no mean or last.
    return _where((lengths > 0) | ((block.rows[: block.done] > 0) & (reducer == "sum")), found)


def statistic_sheets(block: Block, values: Values, first: int, named: Mapping[str, Statistic]) -> list[Sheet]:
    measures, sheets = dict(zip(named, enumerate(block.setup.measures), strict=True)), []
    functions = {name: item.reducer for name, item in named.items() if callable(item.reducer)}
    if functions:
        lengths = {name: _lengths(block, measures[name][1]) for name in functions}

        def summarised(run: int) -> Mapping[str, Any]:
            own = {name: values[measures[name][0]][run, : lengths[name][run]].copy() for name in functions}
            return returned({name: function(own[name]) for name, function in functions.items()})

        sheets += _returned_sheets(block, first, summarised)
    for name, (place, item) in measures.items():
        if isinstance(reducer := named[name].reducer, str):
            found = _reduced(block, item, values[place], reducer)
            if item.scale.dims:
                data = scale_dataset(item.scale, _runs(block.done), {"#": (found, {})})
                sheet = sheet_of(SUMMARY, first, data)
                sheets.append(sheet._replace(fields={name: sheet.fields["#"]}))
            else:
                sheets.append(Sheet(SUMMARY, first, {name: Column((), found, {})}, {}))
    return sheets


def failure_sheets(errors: Mapping[int, BaseException], runs: range) -> list[Sheet]:
    """`errors` are by place among the runs."""
    if not errors:
        return []
    texts = np.full(len(runs), np.nan, object)
    for place, error in errors.items():
        texts[place] = str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"
    return [Sheet(FAILED, runs.start, {"error": Column((), texts, {})}, {})]
