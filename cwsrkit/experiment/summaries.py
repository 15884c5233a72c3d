"""What is kept of each run in place of its records."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from cwsrkit.errors import ModelError
from cwsrkit.experiment.measures import title_of
from cwsrkit.expr.types import Array
from cwsrkit.model.expression import Expr

# Each takes (run, tick, ...), with every tick from 0.
REDUCERS: dict[str, Callable[[Array], Array]] = {
    "last": lambda values: values[:, -1].copy(),
    "max": lambda values: values.max(axis=1),
    "min": lambda values: values.min(axis=1),
    "mean": lambda values: values.mean(axis=1),
    "sum": lambda values: values.sum(axis=1),
    "std": lambda values: values.std(axis=1),
    "argmax": lambda values: _tick_of(values, values.argmax(axis=1)),
    "argmin": lambda values: _tick_of(values, values.argmin(axis=1)),
}


def _tick_of(values: Array, ticks: Array) -> Array:
    has_gaps = np.isnan(values).any(axis=1)
    return np.where(has_gaps, np.nan, ticks) if has_gaps.any() else ticks


class Statistic(NamedTuple):
    """`reducer` is a name in `REDUCERS`, or a function of one run's values as (tick, ...)."""

    what: Any
    reducer: str | Callable[[Array], Any]


def _statistic(given: Any) -> Statistic:
    what, reducer = given if isinstance(given, tuple) and len(given) == 2 else (given, "last")
    if not isinstance(what, str | Expr):
        raise ModelError(
            f"a summary is a field, a rule or an expression, or a pair such as ('town.sick', 'max'), "
            f"not {repr(given)[:60]}. A function of the whole run goes by itself, outside any dict."
        )
    if not callable(reducer) and not (isinstance(reducer, str) and reducer in REDUCERS):
        raise ModelError(
            f"a run cannot be summarised by {reducer!r}. Choose from {', '.join(map(repr, REDUCERS))}."
        )
    return Statistic(what, reducer)


def statistics_of(summary: Any) -> dict[str, Statistic]:
    """By name. One that is given without a name takes its field's."""
    if isinstance(summary, Mapping):
        if not summary:
            raise ModelError("the summary is empty. Name something, as {'peak': ('town.sick', 'max')}.")
        return {str(name): _statistic(given) for name, given in summary.items()}
    listed = [_statistic(given) for given in (summary if isinstance(summary, list) else [summary])]
    named = {
        title_of(item.what)
        + ("" if item.reducer == "last" else f" {getattr(item.reducer, '__name__', item.reducer)}"): item
        for item in listed
    }
    if len(named) < max(1, len(listed)):
        raise ModelError("each summary needs a name of its own. Give them as a dict.")
    return named


def returned(given: Any) -> dict[str, Any]:
    """What a user's function gave, as named numbers, texts and DataArrays."""
    if isinstance(given, xr.DataTree):
        given = given.to_dataset()
    is_named = isinstance(given, Mapping | pd.Series)
    named = dict(given.items()) if is_named else {getattr(given, "name", None) or "value": given}
    found: dict[str, Any] = {}
    for name, value in named.items():
        values = np.array(value)
        if values.dtype.kind not in "biufU":
            raise ModelError(
                f"the summary gave {repr(value)[:60]}. "
                "It must give a number, text, an array, or a dict of those."
            )
        if isinstance(value, xr.DataArray) and value.ndim:
            found[str(name)] = value.reset_coords(drop=True).copy()
        else:
            dims = [f"{name}_{place}" for place in range(values.ndim)]
            found[str(name)] = xr.DataArray(values, dims=dims) if dims else values
    return found
