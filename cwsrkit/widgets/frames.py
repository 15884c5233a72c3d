"""A run, thinned to what a screen can show. Each field is replayed once, so a slider only looks things up."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cwsrkit.expr.types import Array
from cwsrkit.fields.kinds import BOOL, INT

if TYPE_CHECKING:
    from cwsrkit.fields.layout import Layout
    from cwsrkit.world import World

OTHERS = "(others)"
MOST_SERIES = 10
_STEPS_AT_ONCE = 250_000


@dataclass(frozen=True)
class Frames:
    """A field at some ticks and entities. `values` has a row for each tick, and NaN where one is missing.

    With `categories`, a value is a place in them. `population` counts the entities, drawn or not.
    """

    ticks: Array
    labels: list[str]
    values: Array
    categories: tuple[str, ...]
    is_whole: bool
    population: int

    def shares(self) -> pd.DataFrame:
        """The share of the entities in each category, by tick."""
        count = len(self.categories)
        rows = [np.bincount(row[~np.isnan(row)].astype(int), minlength=count) for row in self.values]
        return largest(pd.DataFrame(rows, self.ticks, list(self.categories)) / len(self.labels))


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


def _targets(found: Array, scale: Layout) -> tuple[Array, tuple[str, ...]]:
    """A pointer as a category. There may be millions of targets, so only the most popular are told apart."""
    labels = pd.RangeIndex(1) if scale.labels is None else scale.labels
    rows = _places(found, labels)
    known = ~np.isnan(rows)
    kept = np.arange(scale.size)
    if scale.size > MOST_SERIES:
        counts = np.bincount(rows[known].astype(int), minlength=scale.size)
        kept = np.sort(np.argsort(-counts, kind="stable")[: MOST_SERIES - 1])
        rows = np.where(known, np.nan_to_num(_places(rows, pd.Index(kept)), nan=len(kept)), np.nan)
    names = [scale.name] if scale.labels is None else [str(label) for label in labels[kept]]
    return rows, (*names, *[OTHERS] * (len(kept) < scale.size))


def field_frames(world: World, name: str, ticks: range, most_entities: int) -> Frames:
    reader = world._lowered.reader
    kind, scale = reader.named(name).kind, reader.layout(world._lowered.quantities[name].scale)
    labels, selection = scale.labels, {}
    if labels is not None and scale.size > most_entities:
        # Every k-th entity would misrepresent a field such as `id % 2`.
        labels = labels[np.sort(np.random.default_rng(0).choice(scale.size, most_entities, replace=False))]
        selection = {scale.name: labels}
    moments = [slice(ticks[0], ticks[-1], ticks.step)]
    if ticks[-1] != ticks.stop - 1:
        moments.append(slice(ticks.stop - 1, ticks.stop - 1))
    found = np.concatenate([world.history(name, tick=moment, **selection).values for moment in moments])
    categories = ("False", "True") if kind is BOOL else kind.values
    if kind.target:
        values, categories = _targets(found, reader.layout(kind.target))
    elif kind.values:
        values = _places(found, pd.Index(kind.values))
    else:
        # Before an update, the same name may have held strings.
        numbers = np.asarray(pd.to_numeric(found.ravel(), errors="coerce"), float)
        values = np.where(np.isfinite(numbers), numbers, np.nan)
    return Frames(
        with_last(ticks),
        [scale.name] if labels is None else [str(label) for label in labels],
        values.reshape(len(found), -1),
        categories,
        kind is INT,
        scale.size,
    )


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
