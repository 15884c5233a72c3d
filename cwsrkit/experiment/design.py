"""Which runs a sweep makes: its axes, and the settings at each point of their grid."""

from __future__ import annotations

import inspect
import math
import numbers
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cwsrkit.errors import ModelError
from cwsrkit.experiment.measures import title_of
from cwsrkit.expr.random import SEED
from cwsrkit.expr.types import INT, Array
from cwsrkit.model.declarations import ParamDeclaration, located
from cwsrkit.model.limits import admitted
from cwsrkit.model.model import Model
from cwsrkit.program.lowering import Lowered
from cwsrkit.runtime.changes import parameter_change, seed_change

MOST_RUNS = 100_000_000
SEEDS, SCENARIOS = "seed", "scenario"
# What a scenario has for a name that it does not set. It is still itself after a journey to a worker.
UNSET = Ellipsis
_LISTS = (list, tuple, range, set, frozenset, pd.Index, pd.Series)

Factory = Callable[..., Model]


@dataclass(frozen=True, eq=False)
class Axis:
    """`values` gives what each of its points sets. An axis without a `dim` is one point, and is not shown."""

    dim: str | None
    labels: pd.Index
    values: Mapping[str, Array]


def _is_plain(value: Any) -> bool:
    return isinstance(value, str | numbers.Real | np.bool_)


def _column(values: Sequence[Any]) -> Array:
    """Numbers of one type are packed. Anything else stays what it was, for a model's function to read."""
    if len({type(value) for value in values}) == 1 and isinstance(values[0], numbers.Real | np.bool_):
        return np.array(values)
    return np.fromiter(values, object, len(values))


def _labels(values: Sequence[Any], what: str) -> pd.Index:
    if not len(values):
        raise ModelError(f"{what} is empty, so there is nothing to run. Give it at least one value.")
    is_text = {isinstance(value, str) for value in values}
    if not all(value is None or _is_plain(value) for value in values):
        return pd.RangeIndex(len(values))
    is_mixed = len(is_text) > 1 or any(value is None for value in values)
    labels = pd.Index([str(value) for value in values] if is_mixed else list(values))
    if labels.has_duplicates:
        raise ModelError(f"{what} has {labels[labels.duplicated()].tolist()[0]!r} twice. Give it once.")
    return labels


def _listed(values: Iterable[Any], what: str) -> list[Any]:
    if isinstance(values, Sized) and len(values[: MOST_RUNS + 1] if isinstance(values, range) else values) > (
        MOST_RUNS
    ):
        raise ModelError(f"{what} has over {MOST_RUNS:,} values, which is the most runs that a sweep makes.")
    if isinstance(values, set | frozenset):
        return sorted(values)
    return values.tolist() if isinstance(values, np.ndarray | pd.Index | pd.Series) else list(values)


def _fixed_axis(name: str, value: Any) -> Axis:
    return Axis(None, pd.RangeIndex(1), {name: _column([value])})


def _parameter_axis(name: str, given: Any, takes_array: bool) -> Axis:
    what = f"params[{name!r}]"
    given = given.values if isinstance(given, xr.DataArray) and given.ndim == 1 else given
    is_list = isinstance(given, _LISTS) or (isinstance(given, np.ndarray) and given.ndim == 1 + takes_array)
    if is_list or isinstance(given, Mapping):
        values = _listed(given.values() if isinstance(given, Mapping) else given, what)
        if not (takes_array and values and all(map(_is_plain, values))):
            labels = _labels(list(given) if isinstance(given, Mapping) else values, what)
            return Axis(name, labels, {name: _column(values)})
    return _fixed_axis(name, given)


def _scenario_axis(given: Any) -> Axis:
    if isinstance(given, pd.DataFrame):
        columns = {
            title_of(key): column.astype(object).where(column.notna(), UNSET).to_numpy()
            if column.hasnans
            else column.to_numpy()
            for key, column in given.items()
        }
        is_counted = isinstance(given.index, pd.RangeIndex) and len(given)
        labels = given.index if is_counted else _labels(given.index.tolist(), "scenarios=")
        return Axis(SCENARIOS, labels, columns)
    if not isinstance(given, Mapping) or not all(isinstance(point, Mapping) for point in given.values()):
        raise ModelError(
            f"scenarios= takes named settings, as {{'usual': {{}}, 'dry': {{'rain': 0.2}}}}, or a DataFrame "
            f"with a row for each, not {repr(given)[:60]}."
        )
    points = [{title_of(key): value for key, value in point.items()} for point in given.values()]
    names = dict.fromkeys(name for point in points for name in point)
    columns = {name: _column([point.get(name, UNSET) for point in points]) for name in names}
    return Axis(SCENARIOS, _labels(list(given), "scenarios="), columns)


def seed_list(given: Any) -> Array:
    """A count stands for the seeds from 0."""
    is_count = isinstance(given, numbers.Integral) and not isinstance(given, bool)
    if not (is_count or isinstance(given, (*_LISTS, np.ndarray))):
        raise ModelError(f"seeds= takes a count, or a list such as range(10), not {repr(given)[:60]}.")
    seeds = _listed(range(given) if is_count else given, "seeds=")
    for seed in seeds:
        if isinstance(seed, bool) or not isinstance(seed, numbers.Integral) or abs(int(seed)) >= 2**63:
            raise ModelError(f"seeds= takes whole numbers below 2**63, and has {seed!r}.")
    return _labels(seeds, "seeds=").to_numpy(INT)


def seed_column(seeds: Array) -> Array:
    """As states hold them."""
    distinct, places = np.unique(seeds, return_inverse=True)
    return np.array([seed_change(seed).values for seed in distinct.tolist()])[places]


def parameter_column(lowered: Lowered, name: str, values: Array) -> Array:
    """As states hold them, with a row for each of `values`."""
    parameter = lowered.catalogue.find(name, ParamDeclaration)
    if values.dtype.kind in "biuf" and not parameter.value.ndim:
        with located(parameter.title):
            return admitted(values, parameter.kind, parameter.range)
    given = [parameter.value if value is UNSET else value for value in values]
    return np.array([parameter_change(lowered, name, value).values for value in given])


def arguments_of(factory: Factory, names: Collection[str]) -> set[str]:
    """Those that the function takes. It is given the seed only if it cannot do without."""
    known = inspect.signature(factory).parameters
    takes_any = any(item.kind is item.VAR_KEYWORD for item in known.values())
    wants_seed = SEEDS in known and known[SEEDS].default is inspect.Parameter.empty
    return {name for name in names if (wants_seed if name == SEEDS else takes_any or name in known)}


def made_by(factory: Factory, arguments: Mapping[str, Any]) -> Model:
    try:
        inspect.signature(factory).bind(**arguments)
    except TypeError as error:
        raise ModelError(f"the model's function is {error}. Give it in params=.") from None
    made = factory(**arguments)
    if not isinstance(made, Model):
        raise ModelError(f"the model's function must return a ck.Model, and gave {repr(made)[:60]}.")
    return made


@dataclass(frozen=True, eq=False)
class Design:
    """Runs are numbered through the grid, last axis fastest. `structural` names go to a model's function."""

    source: Model | Factory
    axes: tuple[Axis, ...]
    structural: frozenset[str]

    @property
    def size(self) -> int:
        return math.prod(len(axis.labels) for axis in self.axes)

    @property
    def coordinates(self) -> dict[str, pd.Index]:
        return {axis.dim: axis.labels for axis in self.axes if axis.dim}

    @property
    def runs_of_a_model(self) -> int:
        """How many runs in a row share their model."""
        count = 1
        for axis in reversed(self.axes):
            if len(axis.labels) > 1 and not self.structural.isdisjoint(axis.values):
                break
            count *= len(axis.labels)
        return count

    def _places(self, runs: Any) -> list[Any]:
        places = []
        for axis in reversed(self.axes):
            runs, place = divmod(runs, len(axis.labels))
            places.append(place)
        return places[::-1]

    def settings(self, run: int) -> dict[str, Any]:
        found = {
            name: values.item(place)
            for axis, place in zip(self.axes, self._places(run), strict=True)
            for name, values in axis.values.items()
        }
        return {name: value for name, value in found.items() if value is not UNSET}

    def describe(self, run: int) -> str:
        labels = {
            axis.dim: axis.labels[place : place + 1].tolist()[0]
            for axis, place in zip(self.axes, self._places(run), strict=True)
            if axis.dim
        }
        plain = {name: value for name, value in self.settings(run).items() if _is_plain(value)}
        return ", ".join(f"{name}={value!r}" for name, value in (labels | plain).items())

    def model(self, run: int) -> Model:
        if isinstance(self.source, Model):
            return self.source
        return made_by(self.source, {k: v for k, v in self.settings(run).items() if k in self.structural})

    def _columns(self, lowered: Lowered, places: Sequence[Array]) -> dict[str, Array]:
        columns = {}
        for axis, chosen in zip(self.axes, places, strict=True):
            distinct, where = np.unique(chosen, return_inverse=True)
            for name, values in axis.values.items():
                if name == SEEDS:
                    columns[SEED.attr] = seed_column(values[distinct])[where]
                elif name not in self.structural and any(value is not UNSET for value in values[distinct]):
                    columns[name] = parameter_column(lowered, name, values[distinct])[where]
        return columns

    def columns(self, lowered: Lowered, runs: range) -> dict[str, Array]:
        """The seed and the parameters of some runs of one model."""
        return self._columns(lowered, self._places(np.arange(runs.start, runs.stop)))

    def check(self, lowered: Lowered) -> None:
        """Refuse any value that the first model will be given and cannot take."""
        last = self._places(self.runs_of_a_model - 1)
        self._columns(lowered, [*(np.arange(place + 1) for place in last[:-1]), np.zeros(1, int)])


def designed(
    source: Any, params: Any, scenarios: Any, seeds: Any, fixed: Mapping[str, Any] | None = None
) -> Design:
    """What is `fixed` is one value for all runs, even if it is a list."""
    if not (isinstance(source, Model) or callable(source)):
        raise ModelError(f"give a ck.Model, or a function that returns one, not {repr(source)[:60]}.")
    if not isinstance(params, Mapping | None):
        raise ModelError(
            f"params= takes a dict from names to lists of values, as {{'beta': [0.1, 0.2]}}, "
            f"not {repr(params)[:60]}. For a table of points, use scenarios=."
        )
    grid = {title_of(key): value for key, value in (params or {}).items()}
    named = [] if scenarios is None else [_scenario_axis(scenarios)]
    named += [_fixed_axis(name, value) for name, value in (fixed or {}).items()]
    names = [*grid, *(name for axis in named for name in axis.values)]
    if SEEDS in names:
        raise ModelError("the seed is not a parameter. Give it as seeds=[...].")
    if twice := [name for name in names[len(grid) :] if name in grid]:
        raise ModelError(f"{twice[0]!r} is set both by params= and by a scenario. Keep it in one of them.")
    if named and SCENARIOS in grid:
        raise ModelError("the results would have two dimensions named 'scenario'. Rename the parameter.")
    structural = frozenset(() if isinstance(source, Model) else arguments_of(source, [*names, SEEDS]))
    arrays = set()
    if isinstance(source, Model):
        arrays = {item.name for item in source.snapshot().all(ParamDeclaration) if item.value.ndim}
    axes = [*named, *(_parameter_axis(name, given, name in arrays) for name, given in grid.items())]
    # Runs that share a model come together, so that it is made once.
    axes.sort(key=lambda axis: structural.isdisjoint(axis.values))
    chosen = seed_list(seeds)
    design = Design(source, (*axes, Axis(SEEDS, pd.Index(chosen), {SEEDS: chosen})), structural)
    if design.size > MOST_RUNS:
        raise ModelError(
            f"that makes {design.size:,} runs, and a sweep makes at most {MOST_RUNS:,}. Use fewer values, "
            f"or give a sample of points as scenarios=."
        )
    return design
