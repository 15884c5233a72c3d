"""Interval arithmetic: what is known of a value before it is computed.

Bounds let the graph drop checks and clamps that can never act. Rounding is monotonic, so applying
the same float operation to the ends of an interval gives sound ends for the result.
"""

from __future__ import annotations

import functools
import math
import sys
from typing import NamedTuple

import numpy as np

from cwsrkit.expr.types import BOOL, FLOAT, Array, DType

LARGEST = sys.float_info.max
SMALLEST = sys.float_info.min


class Bounds(NamedTuple):
    """Every value that is not NaN lies in [low, high]. Infinite ends can be reached."""

    low: float
    high: float
    nan: bool = False

    @property
    def unbounded(self) -> bool:
        return self.low == -math.inf or self.high == math.inf

    @property
    def finite(self) -> bool:
        return not (self.nan or self.unbounded)

    @property
    def has_zero(self) -> bool:
        return self.low <= 0 <= self.high


ANYTHING = Bounds(-math.inf, math.inf, True)


@functools.cache
def widest(dtype: DType) -> Bounds:
    if dtype == FLOAT:
        return ANYTHING
    if dtype == BOOL:
        return Bounds(0, 1)
    return Bounds(int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))


def storable(dtype: DType) -> Bounds:
    """What a stored field or a parameter can hold."""
    return Bounds(-LARGEST, LARGEST) if dtype == FLOAT else widest(dtype)


def fits(bounds: Bounds, dtype: DType) -> bool:
    limit = widest(dtype)
    return not bounds.nan and limit.low <= bounds.low and bounds.high <= limit.high


def settle(bounds: Bounds, dtype: DType) -> Bounds:
    """Allow for what the type does to an exact result: floats flush and integers wrap."""
    if dtype != FLOAT:
        return bounds if fits(bounds, dtype) else widest(dtype)
    low, high, nan = bounds
    if 0 < low <= SMALLEST or -SMALLEST <= high < 0:
        return Bounds(min(low, 0.0), max(high, 0.0), nan)
    return bounds


def of_array(values: Array) -> Bounds:
    known = values[~np.isnan(values)] if values.dtype == FLOAT else values
    if not known.size:
        return widest(values.dtype)
    return Bounds(known.min().item(), known.max().item(), known.size < values.size)


def _spanning(ends: list[float], nan: bool) -> Bounds:
    if any(end != end for end in ends):
        return ANYTHING
    return Bounds(min(ends), max(ends), nan)


def add(a: Bounds, b: Bounds) -> Bounds:
    return _spanning([a.low + b.low, a.high + b.high], a.nan or b.nan or (a.unbounded and b.unbounded))


def negate(a: Bounds) -> Bounds:
    return Bounds(-a.high, -a.low, a.nan)


def subtract(a: Bounds, b: Bounds) -> Bounds:
    return add(a, negate(b))


def multiply(a: Bounds, b: Bounds) -> Bounds:
    nan = a.nan or b.nan or (a.unbounded and b.has_zero) or (b.unbounded and a.has_zero)
    return _spanning([x * y for x in a[:2] for y in b[:2]], nan)


def divide(a: Bounds, b: Bounds) -> Bounds:
    if b.has_zero:
        return ANYTHING
    return _spanning([x / y for x in a[:2] for y in b[:2]], a.nan or b.nan)


def quotient(a: Bounds, b: Bounds) -> Bounds:
    size = max(-a.low, a.high)
    return Bounds(0 if a.low >= 0 and b.low >= 0 else -size, size)


def remainder(a: Bounds, b: Bounds) -> Bounds:
    size = max(-b.low, b.high)
    nan = isinstance(a.low, float) and (not a.finite or b.nan or b.has_zero)
    return Bounds(0 * size if a.low >= 0 and size < math.inf else -size, size, nan)


def absolute(a: Bounds) -> Bounds:
    return Bounds(max(a.low, -a.high, type(a.low)(0)), max(-a.low, a.high), a.nan)


def whole(a: Bounds) -> Bounds:
    return Bounds(float(np.floor(a.low)), float(np.ceil(a.high)), a.nan)


def root(a: Bounds) -> Bounds:
    return Bounds(math.sqrt(max(a.low, 0)), math.sqrt(max(a.high, 0)), a.nan or a.low < 0)


def lesser(a: Bounds, b: Bounds) -> Bounds:
    return Bounds(min(a.low, b.low), b.high if a.nan else min(a.high, b.high), b.nan)


def greater(a: Bounds, b: Bounds) -> Bounds:
    return negate(lesser(negate(a), negate(b)))


def either(a: Bounds, b: Bounds) -> Bounds:
    return Bounds(min(a.low, b.low), max(a.high, b.high), a.nan or b.nan)


def _verdict(always: bool, never: bool) -> Bounds:
    return Bounds(int(always), int(not never))


def less(a: Bounds, b: Bounds) -> Bounds:
    return _verdict(a.high < b.low and not (a.nan or b.nan), a.low >= b.high)


def at_most(a: Bounds, b: Bounds) -> Bounds:
    return _verdict(a.high <= b.low and not (a.nan or b.nan), a.low > b.high)


def equal(a: Bounds, b: Bounds) -> Bounds:
    same = a.low == a.high == b.low == b.high and not (a.nan or b.nan)
    return _verdict(same, a.high < b.low or b.high < a.low)


def converted(a: Bounds, dtype: DType) -> Bounds:
    if dtype == FLOAT:
        return Bounds(float(a.low), float(a.high), a.nan)
    return Bounds(int(a.low), int(a.high)) if fits(a, dtype) else widest(dtype)
