"""Python's arithmetic in primitives. A function that can go wrong also returns where it does."""

from __future__ import annotations

from cwsrkit.expr import bounds as interval
from cwsrkit.expr.graph import FALSE, Node, apply, at_least, at_most, const, convert, is_nan, literal, select
from cwsrkit.expr.types import FLOAT, INT

Checked = tuple[Node, Node]
_LOWEST = -(2**63)
# A whole power up to this is taken by squaring, in rules and procedures alike.
MOST_SQUARED = 64


def _safe(result: Node, exact: interval.Bounds) -> bool:
    return result.dtype == FLOAT or interval.fits(exact, INT)


def add(a: Node, b: Node) -> Checked:
    total = a + b
    if _safe(total, interval.add(a.bounds, b.bounds)):
        return total, FALSE
    return total, select(b < 0, total > a, total < a)


def subtract(a: Node, b: Node) -> Checked:
    difference = a - b
    if _safe(difference, interval.subtract(a.bounds, b.bounds)):
        return difference, FALSE
    return difference, select(b < 0, difference < a, difference > a)


def has_wrapped(result: Node, in_floats: Node) -> Node:
    """A wrapped result is off by a multiple of 2**64, far more than floats lose by rounding."""
    return abs(in_floats - convert(result, FLOAT)) > 2.0**62


def multiply(a: Node, b: Node) -> Checked:
    product = a * b
    if _safe(product, interval.multiply(a.bounds, b.bounds)):
        return product, FALSE
    return product, has_wrapped(product, convert(a, FLOAT) * convert(b, FLOAT))


def _is_lowest(a: Node) -> Node:
    return FALSE if a.dtype == FLOAT else a.eq(_LOWEST)


def negate(a: Node) -> Checked:
    return -a, _is_lowest(a)


def absolute(a: Node) -> Checked:
    return abs(a), _is_lowest(a)


def _truncated(a: Node, b: Node) -> tuple[Node, Node, Node]:
    """C's quotient and remainder, and where Python's differ from them."""
    if a.dtype == FLOAT:
        # The C library works on bits and can return a subnormal. Multiplying flushes it.
        rest = apply("rem", a, b) * literal(1, FLOAT)
        whole = apply("round", (a - rest) / b)
    else:
        whole, rest = apply("quot", a, abs(b)), apply("rem", a, abs(b))
        whole = select(b.eq(_LOWEST), convert(a.eq(_LOWEST), INT), select(b < 0, -whole, whole))
        rest = select(b.eq(_LOWEST) & ~a.eq(_LOWEST), a, rest)
    return whole, rest, ((rest < 0) & (b > 0)) | ((rest > 0) & (b < 0))


def floor_divide(a: Node, b: Node) -> Checked:
    whole, _, differs = _truncated(a, b)
    fault = FALSE if a.dtype == FLOAT else b.eq(0) | (a.eq(_LOWEST) & b.eq(-1))
    return select(differs, whole - 1, whole), fault


def modulo(a: Node, b: Node) -> Checked:
    _, rest, differs = _truncated(a, b)
    return select(differs, rest + b, rest), FALSE if a.dtype == FLOAT else b.eq(0)


def whole_power(a: Node, exponent: int) -> Checked:
    """By squaring, for an exponent of 0 or more."""
    if exponent <= 1:
        return (a if exponent else const(1, a.dtype)), FALSE
    half, fault = whole_power(a, exponent // 2)
    result, overflow = multiply(half, half)
    if exponent % 2:
        result, last = multiply(result, a)
        overflow = overflow | last
    return result, fault | overflow


def minimum(a: Node, b: Node) -> Node:
    return select(is_nan(b), b, at_most(a, b))


def maximum(a: Node, b: Node) -> Node:
    return select(is_nan(b), b, at_least(a, b))


def to_integer(a: Node) -> Checked:
    if a.dtype != FLOAT:
        return convert(a, INT), FALSE
    fits = (a >= float(_LOWEST)) & (a < -float(_LOWEST))
    return convert(select(fits, a, 0), INT), ~fits
