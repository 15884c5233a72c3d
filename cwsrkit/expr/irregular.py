"""The primitives that take whole arrays, in row order: `scatter`, and host stages."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from cwsrkit.expr import bounds as interval
from cwsrkit.expr.blocks import identity
from cwsrkit.expr.bounds import Bounds
from cwsrkit.expr.graph import Node, const, convert, make, spread
from cwsrkit.expr.types import FLOAT, INDEX, INT, ONE, Array, Domain, DType


def scatter(fold: str, x: Node, index: Node, source: Domain, target: Domain) -> Node:
    """Fold each row of `x` into row `index` of the result, from the first row to the last.

    A row whose index is outside `target` is dropped. `x` is float64 or int64, and "min" and "max" must
    not be given NaN.
    """
    if fold != "add":
        bounds = interval.either(x.bounds, Bounds(identity(fold, x.dtype), identity(fold, x.dtype)))
    elif x.dtype == FLOAT:
        # The doubling covers rounding.
        total = interval.multiply(x.bounds, Bounds(1.0, 2.0 * source.size))
        both_ways = total.low == -math.inf and total.high == math.inf
        bounds = Bounds(min(total.low, 0.0), max(total.high, 0.0), total.nan or both_ways)
    else:
        bounds = interval.settle(interval.multiply(x.bounds, Bounds(0, source.size)), INT)
    args = spread(x, source), spread(convert(index, INDEX), source)
    result = make("scatter", args, fold, x.dtype, target, bounds)
    # Backends break a tie between zeros of either sign differently.
    return result + const(0, FLOAT) if x.dtype == FLOAT else result


def scattered(fold: str, shape: tuple[int, ...], values: Array, index: Array) -> Array:
    """The meaning of `scatter`."""
    values, index, size = np.atleast_1d(values), np.atleast_1d(index), math.prod(shape)
    totals = np.full(size + 1, identity(fold, values.dtype), values.dtype)
    ufunc = {"add": np.add, "min": np.minimum, "max": np.maximum}[fold]
    ufunc.at(totals, np.minimum(index.view(np.uint32), size), values)
    return totals[:size].reshape(shape)


class Output(NamedTuple):
    dtype: DType
    domain: Domain
    bounds: Bounds | None = None


class Generated:
    """A stage's function that was written for one model. It has its own C function, or runs as Python."""

    is_compiled = True

    def address(self) -> int:
        raise NotImplementedError

    def __call__(self, arrays: Any) -> None:
        raise NotImplementedError


class Stage(NamedTuple):
    """A function of `host_kernels`. It is given its operands and then its outputs, and fills the outputs."""

    function: Callable[[Any], None]
    outputs: tuple[Output, ...]


def host_stage(
    function: Callable[[Any], None], args: Sequence[Node], outputs: Sequence[Output]
) -> list[Node]:
    stage = make("host", tuple(args), Stage(function, tuple(outputs)), INT, ONE, interval.widest(INT))
    return [
        make("part", (stage,), place, dtype, domain, bounds or interval.widest(dtype))
        for place, (dtype, domain, bounds) in enumerate(outputs)
    ]
