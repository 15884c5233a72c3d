"""A run, thinned to what a screen can show. Each field is replayed once, so a slider only looks things up."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cwsrkit.expr.types import Array
from cwsrkit.fields.kinds import BOOL, INT
from cwsrkit.fields.population import next_id_name
from cwsrkit.model import functions
from cwsrkit.model.expression import Expr, Handle

if TYPE_CHECKING:
    from cwsrkit.fields.layout import Layout
    from cwsrkit.world import World

OTHERS = "(others)"
MOST_SERIES = 10
_STEPS_AT_ONCE = 250_000
_MOST_VALUES = 16_000_000
_MOST_PIXELS = 256**2


@dataclass(frozen=True)
class Frames:
    """A field at some ticks and entities. `values` has a row for each tick, and NaN where one is missing.

    With `categories`, a value is a place in them. `population` counts the entities, drawn or not, that ever
    lived, and `present` those drawn that are there at each tick. A scale whose entities come and go has
    `living`, its size at each tick. On a grid, the entities are where the two `axes` cross, row by row.
    """

    ticks: Array
    labels: list[str]
    values: Array
    categories: tuple[str, ...]
    is_whole: bool
    population: int
    present: Array
    living: Array | None = None
    axes: tuple[pd.Index, ...] = ()
    note: str = ""

    def shares(self) -> pd.DataFrame:
        """The share of the entities in each category, by tick."""
        count = len(self.categories)
        rows = [np.bincount(row[~np.isnan(row)].astype(int), minlength=count) for row in self.values]
        counts = pd.DataFrame(rows, self.ticks, list(self.categories))
        return largest(counts.div(np.maximum(self.present, 1), axis=0))


def thinned(ticks: range, most: int) -> range:
    """Evenly spaced ticks, which with the last one added are at most `most`."""
    return ticks[:: max(1, -(-(len(ticks) - 1) // (most - 1)))]


def with_last(ticks: range) -> Array:
    """Thinning keeps a range's `stop`, so its last tick can be put back."""
    return np.union1d(np.arange(ticks.start, ticks.stop, ticks.step), [ticks.stop - 1])


def largest(table: pd.DataFrame) -> pd.DataFrame:
    """The columns that can be told apart by colour, with the rest summed into one."""
    if table.shape[1] <= MOST_SERIES:
        return table
    kept = table.columns.isin(table.abs().sum().nlargest(MOST_SERIES - 1).index)
    return table.loc[:, kept].assign(**{OTHERS: table.loc[:, ~kept].sum(axis=1)})


def _places(found: Array, among: pd.Index) -> Array:
    codes = among.get_indexer(found.ravel())
    return np.where(codes < 0, np.nan, codes)


def _ever(world: World, scale: Layout) -> pd.Index:
    """The labels of all that have lived."""
    state = world._timeline.now.state
    return scale.known_labels(int(state.column(next_id_name(scale.name))) if scale.is_dynamic else 0)


def _targets(found: Array, scale: Layout, labels: pd.Index) -> tuple[Array, tuple[str, ...]]:
    """A pointer as a category. There may be millions of targets, so only the most popular are told apart."""
    rows = _places(found, labels)
    known = ~np.isnan(rows)
    kept = np.arange(len(labels))
    if len(labels) > MOST_SERIES:
        counts = np.bincount(rows[known].astype(int), minlength=len(labels))
        kept = np.sort(np.argsort(-counts, kind="stable")[: MOST_SERIES - 1])
        rows = np.where(known, np.nan_to_num(_places(rows, pd.Index(kept)), nan=len(kept)), np.nan)
    names = [scale.name] if scale.labels is None else [str(label) for label in labels[kept]]
    return rows, (*names, *[OTHERS] * (len(kept) < len(labels)))


def _replayed(world: World, subject: Any, ticks: range, **selection: Any) -> Array:
    """A row for each frame."""
    moments = [slice(ticks[0], ticks[-1], ticks.step)]
    if ticks[-1] != ticks.stop - 1:
        moments.append(slice(ticks.stop - 1, ticks.stop - 1))
    found = np.concatenate([world.history(subject, tick=moment, **selection).values for moment in moments])
    return found.reshape(len(found), math.prod(found.shape[1:]))


def _coded(world: World, subject: Any, found: Array) -> tuple[Array, tuple[str, ...], bool]:
    """The `values`, `categories` and `is_whole` of frames."""
    kind = world._lowered.asked(subject).kind
    categories = ("False", "True") if kind is BOOL else kind.values
    if kind.target:
        target = world._lowered.reader.layout(kind.target)
        values, categories = _targets(found, target, _ever(world, target))
    elif kind.values:
        values = _places(found, pd.Index(kind.values))
    else:
        # Before an update, the same name may have held strings.
        numbers = np.asarray(pd.to_numeric(found.ravel(), errors="coerce"), float)
        values = np.where(np.isfinite(numbers), numbers, np.nan)
    return values.reshape(found.shape), categories, kind is INT


def _grid_frames(world: World, subject: Expr, scale: Layout, ticks: range, *notes: str) -> Frames:
    assert scale.grid is not None
    when, step = with_last(ticks), 1
    most = max(min(_MOST_PIXELS, _MOST_VALUES // len(when)), 1)
    while math.prod(-(-side // step) for side in scale.shape) > most:
        step += 1
    axes = tuple(axis[::step].rename(dim) for axis, dim in zip(scale.grid.axes, scale.dims, strict=True))
    found = _replayed(world, subject, ticks, **{str(axis.name): axis for axis in axes if step > 1})
    present = np.full(len(when), scale.present(None).reshape(scale.shape)[::step, ::step].sum())
    note = "; ".join([*notes, *[f"one row and one column in {step}"] * (step > 1)])
    return Frames(when, [], *_coded(world, subject, found), scale.size, present, axes=axes, note=note)


def field_frames(world: World, name: str, ticks: range, most_entities: int) -> Frames:
    reader, field = world._lowered.reader, Handle(name)
    kind, scale = reader.named(name).kind, reader.layout(world._lowered.quantities[name].scale)
    ids = Expr("id", attr=scale.name)
    if kind.target and (target := reader.layout(kind.target)).grid and scale.labels is not None:
        crowd = functions.count(ids >= 0, by=field)
        return _grid_frames(world, crowd, target, ticks, "how many point at each cell")
    if scale.grid:
        return _grid_frames(world, field, scale, ticks)
    when, ever, living, note = with_last(ticks), _ever(world, scale), None, ""
    if scale.is_dynamic:
        living = np.nan_to_num(_replayed(world, functions.count(ids >= 0), ticks)[:, 0])
        # Few of those who ever lived are there at once, so more are drawn.
        wanted = most_entities * len(ever) // max(int(living.max()), 1)
        most_entities = max(most_entities, min(wanted, _MOST_VALUES // len(when)))
    labels = ever
    if len(ever) > most_entities:
        # Every k-th entity would misrepresent a field such as `id % 2`.
        labels = ever[np.sort(np.random.default_rng(0).choice(len(ever), most_entities, replace=False))]
        note = (
            f"a random {len(labels):,} of {len(ever):,} {scale.name}{' that ever lived' * scale.is_dynamic}"
        )
    selection = {scale.name: labels} if note or scale.is_dynamic else {}
    found, present = _replayed(world, field, ticks, **selection), np.full(len(when), len(labels))
    if scale.is_dynamic:
        present = pd.notna(_replayed(world, ids, ticks, **selection)).sum(axis=1)
    names = [scale.name] if scale.labels is None else [str(label) for label in labels]
    return Frames(when, names, *_coded(world, field, found), len(ever), present, living, note=note)


def summed_contributions(world: World, name: str, ticks: range, value: str | None = None) -> pd.DataFrame:
    """What each cause added between each frame and the next. A category needs the `value` to count."""
    end, parts = ticks.stop - 1, []
    span = ticks.step * max(1, _STEPS_AT_ONCE // ticks.step)
    for first in range(ticks.start, end, span):
        steps = world.contributions(name, tick=slice(first, min(first + span, end) - 1))
        steps = steps if value is None else steps.sel(value=value)
        starts = np.arange(0, steps.sizes["tick"], ticks.step)
        sums = np.add.reduceat(steps.values.astype(float), starts)
        parts.append(pd.DataFrame(sums, first + starts, steps["cause"].values.tolist()))
    # An update can add and remove rules, so a cause may be absent from some parts.
    return largest(pd.concat(parts).fillna(0)) if parts else pd.DataFrame()
