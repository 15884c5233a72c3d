"""`ck.sensitivity`: which parameters an output depends on most, by SALib's Sobol and Morris methods."""

from __future__ import annotations

import inspect
import math
import numbers
import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cwsrkit.errors import ModelError, TickError, suggest
from cwsrkit.experiment.design import SCENARIOS, SEEDS, arguments_of, designed, made_by
from cwsrkit.experiment.ensemble import Ensemble
from cwsrkit.experiment.extras import imported
from cwsrkit.experiment.indices import METHODS, indices_of, unit_points
from cwsrkit.experiment.labelling import FAILED, SUMMARY
from cwsrkit.experiment.smoothness import path_to
from cwsrkit.experiment.space import Entry, Space, asked_bounds, entries_of, fixed_values, limits_of
from cwsrkit.experiment.sweeps import swept
from cwsrkit.expr.types import Array
from cwsrkit.fields.kinds import BOOL
from cwsrkit.model.declarations import Catalogue, ParamDeclaration, located
from cwsrkit.model.model import Model
from cwsrkit.model.page import Page, Shown, Table
from cwsrkit.program.lowering import lower

_USUAL_SEEDS = 8


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity(Shown):
    """What `ck.sensitivity` returns. Print it for the ranking.

    Attributes:
        method: "sobol" or "morris".
        output: What was measured, in words.
        indices: A row for each parameter, the most influential first, under each of several outputs.
        interactions: Sobol's second-order indices if they were asked for, or None.
        samples: The points that were run.
        runs: The sweep over those points.
    """

    method: str
    output: str
    indices: pd.DataFrame
    interactions: pd.DataFrame | None
    samples: pd.DataFrame
    runs: Ensemble

    def plot(self) -> Any:
        """The ranked indices as bars, with their 95% intervals, as a HoloViews object."""
        from cwsrkit.experiment.plots import ranking_plot

        return ranking_plot(self.indices, self.output)

    def page(self) -> Page:
        frame, seeds = self.indices.reset_index(), self.runs.sizes[SEEDS]
        form = "{:z.3f}" if self.method == "sobol" else "{:z.3g}"
        rows = [tuple(x if isinstance(x, str) else form.format(x) for x in row) for row in frame.to_numpy()]
        heading = f"{self.method.title()} indices of {self.output}, from {len(self.samples):,} points"
        return Page(heading + f" of {seeds} seeds each" * (seeds > 1), [Table(tuple(frame.columns), rows)])


def _argument_entry(factory: Callable[..., Model], name: str, given: Any) -> Entry:
    """It is whole if it is annotated `int`, or has no `float` among its annotation, default and ends."""
    with located(f"the argument {name!r}"):
        low, high = limits_of(given)
    argument = inspect.signature(factory).parameters.get(
        name, inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY)
    )
    hint = getattr(argument.annotation, "__name__", argument.annotation)
    examples = [argument.default] if isinstance(argument.default, numbers.Real) else []
    is_whole = hint == "int" or (hint != "float" and all(isinstance(x, int) for x in (*examples, low, high)))
    return Entry(name, name, None, low, low, high, is_whole)


def _space(source: Any, params: Any, fixed: Any) -> tuple[Space, Catalogue]:
    arguments: dict[str, Entry] = {}
    if not isinstance(source, Model):
        if not callable(source) or params is None:
            raise ModelError("give a ck.Model, or a function that returns one together with params=.")
        asked = asked_bounds(params)
        taken = arguments_of(source, [*asked, *fixed_values(fixed, asked), SEEDS])
        arguments = {name: _argument_entry(source, name, asked[name]) for name in asked if name in taken}
        _refuse_open_ends(arguments.values())
        given = {
            SEEDS: 0,
            **fixed_values(fixed, asked),
            **{name: item.low for name, item in arguments.items()},
        }
        source = made_by(source, {name: given[name] for name in taken})
    catalogue = source.snapshot()
    if params is None:
        varied = [
            item for item in catalogue.all(ParamDeclaration) if item.name not in fixed_values(fixed, ())
        ]
        params = [item.name for item in varied if None not in item.range or item.kind is BOOL]
        if not params:
            raise ModelError("no parameter has bounds at both ends. Give params={'name': (low, high), ...}.")
    entries = [
        entry
        for name, bounds in asked_bounds(params).items()
        for entry in (
            [arguments[name]]
            if name in arguments
            else entries_of(catalogue.find(name, ParamDeclaration), bounds)
        )
    ]
    _refuse_open_ends(entries)
    return Space(entries), catalogue


def _refuse_open_ends(entries: Any) -> None:
    for entry in entries:
        if math.isinf(entry.high - entry.low):
            raise ModelError(
                f"{entry.name!r} needs a range to vary over. Give params={{{entry.name!r}: (low, high)}}."
            )


def _samples(space: Space, unit: Array) -> pd.DataFrame:
    """From points of the unit cube. Each integer within the bounds has an equal share."""
    columns = {}
    for entry, shares in zip(space.entries, unit.T, strict=True):
        values = entry.low + shares * (entry.high - entry.low + entry.is_whole)
        values = np.clip(values, entry.low, entry.high)
        columns[entry.title] = np.floor(values).astype(int) if entry.is_whole else values
    return pd.DataFrame(columns)


def _scenarios(space: Space, samples: pd.DataFrame, catalogue: Catalogue) -> pd.DataFrame:
    columns = {}
    for name, place in space.places.items():
        values, declared = samples.iloc[:, place].to_numpy(), catalogue.declarations.get(name)
        values = values.astype(bool) if getattr(declared, "kind", None) is BOOL else values
        columns[name] = values if values.ndim == 1 else list(values)
    return pd.DataFrame(columns)


def _outputs(runs: Ensemble) -> Iterator[tuple[str, Array]]:
    """Each number that a run gives, as its mean over the seeds."""
    for name, data in runs[SUMMARY].data_vars.items():
        if data.dtype.kind not in "biuf":
            raise ModelError(f"the output {name!r} is text, and a number is needed.")
        dims = [dim for dim in data.dims if dim not in (SCENARIOS, SEEDS)]
        means = data.mean(SEEDS, skipna=False).transpose(*dims, SCENARIOS).values
        for place in np.ndindex(means.shape[:-1]):
            labels = ", ".join(str(data[dim].values[at]) for dim, at in zip(dims, place, strict=True))
            yield f"{name}[{labels}]" if dims else str(name), means[place]


def _refusal(problem: str, runs: Ensemble, samples: pd.DataFrame, point: int, cause: str = "") -> TickError:
    where = ", ".join(f"{name}={column.iloc[point]:g}" for name, column in samples.items())
    error = TickError(
        f"{problem}, and the indices need every point. Narrow params=. The first was at {where}{cause}"
    )
    error.partial = runs
    return error


def sensitivity(
    model: Model | Callable[..., Model],
    ticks: Any,
    output: Any,
    params: Any = None,
    *,
    method: str = "sobol",
    samples: int | None = None,
    second_order: bool = False,
    seeds: Any = None,
    fixed: Mapping[Any, Any] | None = None,
    until: Any = None,
    route: Any = "auto",
    client: Any = None,
    store: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
) -> Sensitivity:
    """Rank `params` by how much an `output` of the model depends on them, each varied evenly over its bounds.

    `output` is a sweep's `summary`: a field at the last tick, a pair such as `("town.sick", "max")`, a dict
    of those, or a function of the run. `params` is a list of names or a dict from names to (low, high), and
    by default is every parameter with bounds. `fixed` sets others.

    "sobol" shares the output's variance out, from `samples * (len(params) + 2)` points. "morris" only ranks,
    from `samples * (len(params) + 1)`. With chance in the model, each point is the mean of `seeds` runs (8 by
    default). The other options are those of `sweep`.
    """
    if not isinstance(method, str) or method not in METHODS:
        raise ModelError(f"there is no method {method!r}. {suggest(method, METHODS)}")
    if output is None:
        raise ModelError("say which output to explain, as in ('town.sick', 'max').")
    imported("SALib", "fit", "ck.sensitivity")
    space, catalogue = _space(model, params, fixed)
    unit = unit_points(method, space.titles, samples, second_order)
    points, lowered = _samples(space, unit), lower(catalogue)
    if seeds is None:
        everything = [lowered.reader.named(name).node for name in lowered.quantities]
        seeds = _USUAL_SEEDS if path_to(lowered, everything).has_luck else 1
    design = designed(
        model, None, _scenarios(space, points, catalogue), seeds, fixed_values(fixed, space.places)
    )
    runs, _ = swept(design, ticks, None, 1, until, output, route, client, store, progress)
    if FAILED in runs.children:
        (point, *_, error), count = runs.failures.iloc[0], len(runs.failures)
        raise _refusal(f"{count:,} runs failed", runs, points, point, f":\n{error}")
    indices, pairs = {}, {}
    for name, values in _outputs(runs):
        if not np.isfinite(values).all():
            raise _refusal(
                f"{name} has no finite value in some runs",
                runs,
                points,
                int(np.isfinite(values).argmin()),
                ".",
            )
        if np.ptp(values) == 0:
            warnings.warn(f"{name} is {values[0]:g} at every point, so nothing ranks.", stacklevel=2)
        indices[name], pairs[name] = indices_of(method, space.titles, unit, values, second_order)
    title = next(iter(indices)) if len(indices) == 1 else f"{len(indices)} outputs"
    return Sensitivity(
        method, title, _stacked(indices), _stacked(pairs) if second_order else None, points, runs
    )


def _stacked(frames: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    return next(iter(frames.values())) if len(frames) == 1 else pd.concat(frames, names=["output"])
