"""The `reduce` primitive: fold short runs of neighbouring rows in one fixed order.

A block has at most `BLOCK` rows. Its members are dealt in turn onto `LANES` accumulators, which are
then folded in halves. That is what a vector unit does fastest, and it depends on nothing but the
member's place in its block. A longer group is cut into blocks whose results are reduced again.
"""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from cwsrkit.expr import bounds as interval
from cwsrkit.expr.bounds import Bounds
from cwsrkit.expr.graph import Node, const, make, spread
from cwsrkit.expr.primitives import PRIMITIVES
from cwsrkit.expr.types import FLOAT, INDEX, ONE, Array, Domain, DType, domain_of

BLOCK = 256
LANES = 8


def identity(fold: str, dtype: DType) -> float:
    limits = interval.widest(dtype)
    return {"add": 0, "min": limits.high, "max": limits.low}[fold]


@dataclass(frozen=True, eq=False)
class Blocks:
    """Block `i` of `target` is the rows of `source` from `edges[i]` up to `edges[i + 1]`."""

    source: Domain
    target: Domain
    edges: Array

    @functools.cached_property
    def extremes(self) -> tuple[int, int]:
        lengths = np.diff(self.edges)
        return int(lengths.min()), int(lengths.max())

    @functools.cached_property
    def padded(self) -> tuple[list[Array], Array]:
        """For array backends: the members' rows, as matrices (place, block), and each block's column.

        Blocks are sorted into lengths that are powers of two, so padding at most doubles the work.
        Padding points one row past the source.
        """
        lengths = np.diff(self.edges)
        classes = np.ceil(np.log2(np.maximum(lengths, 1))).astype(int)
        matrices = []
        for power in np.unique(classes):
            chosen = np.flatnonzero(classes == power)
            place = np.arange(2**power)[:, None]
            rows = np.where(place < lengths[chosen], self.edges[chosen] + place, self.source.size)
            matrices.append(rows.astype(INDEX))
        return matrices, np.argsort(np.argsort(classes, kind="stable")).astype(INDEX)


def fold_padded(xp: Any, fold: str, values: Any, padded: tuple[list[Any], Any], combine: Any = None) -> Any:
    """The meaning of `reduce`, in an array namespace. `combine` stands in for the fold's primitive."""
    combine = combine or functools.partial(PRIMITIVES[fold].apply, xp)
    matrices, columns = padded
    extended = xp.concatenate([values, xp.full(1, identity(fold, values.dtype), values.dtype)])
    results = []
    for rows in matrices:
        lanes = xp.take(extended, rows[:LANES], mode="clip")
        for start in range(LANES, len(rows), LANES):
            lanes = combine(lanes, xp.take(extended, rows[start : start + LANES], mode="clip"))
        while len(lanes) > 1:
            lanes = combine(lanes[: len(lanes) // 2], lanes[len(lanes) // 2 :])
        results.append(lanes[0])
    return xp.take(xp.concatenate(results), columns, mode="clip")


def cut_into_blocks(source: Domain, target: Domain, sizes: Array) -> list[Blocks]:
    """The levels that reduce consecutive groups of these sizes to one row each."""
    levels = []
    while sizes.max() > BLOCK:
        counts = np.maximum(1, -(-sizes // BLOCK))
        place = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        starts = np.repeat(np.cumsum(sizes) - sizes, counts) + place * BLOCK
        partial = domain_of(f"{source.name}/{target.name}", len(starts))
        levels.append(Blocks(source, partial, np.append(starts, source.size)))
        source, sizes = partial, counts
    return [*levels, Blocks(source, target, np.append(0, np.cumsum(sizes)))]


def _reduced_bounds(fold: str, x: Node, blocks: Blocks) -> Bounds:
    shortest, longest = blocks.extremes
    if fold != "add":
        empty = identity(fold, x.dtype)
        return x.bounds if shortest else interval.either(x.bounds, Bounds(empty, empty))
    if x.dtype != FLOAT:
        return interval.settle(interval.multiply(x.bounds, Bounds(shortest, longest)), x.dtype)
    # Doubling is exact, so a power of two covers whatever the additions round to.
    total = interval.multiply(x.bounds, Bounds(1.0, 2.0 ** longest.bit_length()))
    nan = total.nan or (total.low == -math.inf and total.high == math.inf)
    return Bounds(min(total.low, 0.0), max(total.high, 0.0), nan)


def reduce(fold: str, x: Node, levels: list[Blocks]) -> Node:
    """Fold `x` (float64 or int64) with "add", "min" or "max". The last two must not be given NaN."""
    for blocks in levels:
        assert blocks.source is not ONE
        operand = (spread(x, blocks.source),)
        x = make("reduce", operand, (fold, blocks), x.dtype, blocks.target, _reduced_bounds(fold, x, blocks))
    # Backends pad blocks differently, which shows only in the sign of a zero. Adding zero removes it.
    return x + const(0, FLOAT) if x.dtype == FLOAT else x
