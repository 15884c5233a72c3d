"""A field at one moment, reduced to what a screen can show."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cwsrkit.errors import ModelError
from cwsrkit.expr.graph import TRUE
from cwsrkit.expr.types import Array
from cwsrkit.fields.kinds import BOOL, INT
from cwsrkit.fields.layout import Layout
from cwsrkit.numpy_kernels.evaluation import evaluate
from cwsrkit.program.lowering import Lowered
from cwsrkit.runtime.moment import Moment
from cwsrkit.widgets.session import Within

MOST_BARS = 40
MOST_PIXELS_A_SIDE = 256
_BINS = 24


def selection_for(scale: Layout, within: Within) -> dict[str, Any]:
    """As much of `within` as concerns this scale."""
    around = {other.name for other in scale.lineage}
    return {name: label for name, label in within if name in around}


def scale_of(lowered: Lowered, field: str) -> Layout:
    return lowered.reader.layout(lowered.quantities[field].scale)


def categories_of(lowered: Lowered, field: str) -> tuple[str, ...]:
    """What a field's codes stand for, if they are not numbers. A pointer has them if its targets are few."""
    kind = lowered.reader.named(field).kind
    if not kind.target:
        return ("False", "True") if kind is BOOL else kind.values
    target = lowered.reader.layout(kind.target)
    if target.size > MOST_BARS or target.is_dynamic or target.grid:
        return ()
    return (target.name,) if target.labels is None else tuple(map(str, target.labels))


def values_of(moment: Moment, field: str) -> Array:
    """A number or a code for each row, and NaN where it is missing."""
    lowered, state = moment
    if field not in lowered.quantities:
        raise ModelError(f"{field} came with a later update, and did not exist at tick {state.tick}.")
    value = lowered.reader.named(field)
    found, missing = evaluate([value.node, value.fault], state)
    missing = missing | (found < 0) if value.kind.target else missing
    found = np.where(missing, np.nan, found) if missing.any() else found
    return np.broadcast_to(
        found.view(np.uint8) if found.dtype == bool else found, scale_of(lowered, field).size
    )


def rows_of(moment: Moment, scale: Layout, selection: Mapping[str, Any]) -> Array | slice:
    """Of those that are there. A slice stands for all, which spares a large scale a copy."""
    if selection:
        try:
            return scale.select(selection, moment.state)
        except ModelError:
            # What was selected is not alive at this tick.
            return np.arange(0)
    return slice(None) if scale.alive is TRUE else np.flatnonzero(scale.present(moment.state))


def finite(values: Array) -> Array:
    known = np.isfinite(values)
    return values if known.all() else values[known]


def limits(values: Array) -> tuple[float, float]:
    """Two different numbers with all the known values between them."""
    known = finite(values)
    low, high = (float(known.min()), float(known.max())) if known.size else (0.0, 1.0)
    return (low, high) if high - low > abs(high) * 1e-12 else (low, low + max(abs(low) * 0.1, 1.0))


@dataclass(frozen=True)
class Bars:
    """Bars between `edges`. `of` is "entities", "categories" or "values"; the first two have `names`."""

    of: str
    edges: Array
    heights: Array
    names: tuple[str, ...] = ()
    # The row of each entity, or the code of each category.
    codes: Array | None = None
    # The category of each entity, where the bars only stand for them.
    categories: tuple[str, ...] = ()


NO_BARS = Bars("values", np.zeros(1), np.zeros(0))


def _named(of: str, heights: Array, names: Any, codes: Array) -> Bars:
    return Bars(of, np.arange(len(codes) + 1) - 0.5, heights.astype(float), tuple(map(str, names)), codes)


def _bin_edges(values: Array, is_whole: bool) -> Array:
    low, high = limits(values)
    if is_whole and max(-low, high) < 2**50:
        # Bins that held unequal numbers of integers would show a comb that is not in the data.
        width = math.ceil((high - low + 1) / _BINS)
        return np.arange(low - 0.5, high + width - 0.25, width)
    return np.linspace(low, high, _BINS + 1)


def bars_of(moments: Sequence[Moment], field: str, within: Within, are_apart: bool) -> list[Bars]:
    """How a field is spread over its entities, in each world that has it. Histograms share their bins.

    A few entities that `are_apart` keep a bar each even for a category, so that each can be clicked.
    """
    moments = list(itertools.takewhile(lambda moment: field in moment.lowered.quantities, moments))
    found = [_bars_or_values(moment, field, within, are_apart) for moment in moments]
    samples = [item for item in found if not isinstance(item, Bars)]
    ends = [end(values) for values in samples if values.size for end in (np.min, np.max)]
    is_whole = all(moment.lowered.reader.named(field).kind is INT for moment in moments)
    edges = _bin_edges(np.array(ends), is_whole)
    return [
        item
        if isinstance(item, Bars)
        else Bars("values", edges, np.histogram(item, len(edges) - 1, (edges[0], edges[-1]))[0].astype(float))
        for item in found
    ]


def _bars_or_values(moment: Moment, field: str, within: Within, are_apart: bool) -> Bars | Array:
    values, (lowered, state) = values_of(moment, field), moment
    scale, names = scale_of(lowered, field), categories_of(lowered, field)
    # The entity that was drilled into stays among its peers.
    rows = rows_of(moment, scale, {k: v for k, v in selection_for(scale, within).items() if k != scale.name})
    values = values[rows]
    are_few = len(values) <= MOST_BARS and not (scale.grid or scale.is_dynamic)
    if names and not (are_few and are_apart):
        counts = np.bincount(finite(values).astype(np.intp), minlength=len(names))
        codes = np.sort(np.argsort(-counts, kind="stable")[:MOST_BARS])
        return _named("categories", counts[codes], [names[code] for code in codes], codes)
    if not are_few:
        return finite(values)
    listed = np.arange(scale.size)[rows]
    bars = _named("entities", values, scale.labels_of(scale.ids_at(listed, state)).tolist(), listed)
    if not names:
        return bars
    categories = tuple("none" if np.isnan(code) else names[int(code)] for code in values)
    return replace(bars, heights=np.ones(len(listed)), categories=categories)


def row_in_bar(moment: Moment, field: str, within: Within, bars: Bars, x: float) -> int | None:
    """An entity of the bar at `x`: in a histogram, the one whose value is nearest."""
    place = int(np.searchsorted(bars.edges, x)) - 1
    if bars.codes is not None and not 0 <= place < len(bars.codes):
        return None
    if bars.codes is not None and bars.of == "entities":
        return int(bars.codes[place])
    scale = scale_of(moment.lowered, field)
    rows = np.arange(scale.size)[rows_of(moment, scale, selection_for(scale, within))]
    distance = np.abs(
        values_of(moment, field)[rows] - (x if bars.codes is None else float(bars.codes[place]))
    )
    is_near = np.isfinite(distance) if bars.codes is None else distance == 0
    return int(rows[is_near][distance[is_near].argmin()]) if is_near.any() else None


def block_side(shape: tuple[int, ...]) -> int:
    return math.ceil(max(shape) / MOST_PIXELS_A_SIDE)


def _block_sums(cells: Array, side: int) -> Array:
    whole = len(cells) // side * side
    rows = cells[:whole].reshape(-1, side, cells.shape[1]).sum(axis=1, dtype=float)
    if whole < len(cells):
        rows = np.vstack([rows, cells[whole:].sum(axis=0, dtype=float)])
    return np.add.reduceat(rows, np.arange(0, cells.shape[1], side), axis=1)


def pixels_of(moment: Moment, field: str) -> Array:
    """A grid's cells, and NaN where there is none. In a large grid a pixel is the mean of a block of cells,
    or for a category its first cell.
    """
    values, scale = values_of(moment, field), scale_of(moment.lowered, field)
    if scale.alive is not TRUE:
        values = np.where(scale.present(moment.state), values, np.nan)
    cells, side = values.reshape(scale.shape), block_side(scale.shape)
    kind = moment.lowered.reader.named(field).kind
    if side == 1 or kind.values or kind.target:
        return cells[::side, ::side].astype(float)
    sums = _block_sums(cells, side)
    if np.isfinite(sums).all():
        heights, widths = (np.diff([*range(0, length, side), length]) for length in cells.shape)
        return sums / np.outer(heights, widths)
    known = np.isfinite(cells)
    counts = _block_sums(known, side)
    return _block_sums(np.where(known, cells, 0), side) / np.where(counts > 0, counts, np.nan)
