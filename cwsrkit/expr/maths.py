"""exp, log, sin, cos and tanh from exact primitives, within 4 ulp.

Each library rounds these functions its own way, so none of theirs can be used.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

from cwsrkit.expr.bounds import LARGEST, Bounds
from cwsrkit.expr.graph import (
    Node,
    Routine,
    apply,
    at_least,
    at_most,
    bitcast,
    const,
    convert,
    is_nan,
    routine,
    select,
)
from cwsrkit.expr.types import FLOAT, INT

# ln 2 in two parts. The first has trailing zeros, so its product with an exponent is exact.
_LN2_HEAD = float.fromhex("0x1.62e42fee00000p-1")
_LN2_TAIL = float.fromhex("0x1.a39ef35793c76p-33")
_HALF_PI = (
    float.fromhex("0x1.921fb54442d18p+0"),
    float.fromhex("0x1.1a62633145c07p-54"),
    float.fromhex("-0x1.f1976b7ed8fbcp-110"),
)
# Added to a whole number, this leaves the number in the low bits of the float.
_SHIFTER = 1.5 * 2.0**52
LARGEST_ANGLE = 1e14


def _polynomial(x: Node, coefficients: Sequence[float]) -> Node:
    result = const(coefficients[-1], FLOAT)
    for coefficient in reversed(coefficients[:-1]):
        result = result * x + coefficient
    return result


def _two_to(whole: Node) -> Node:
    return bitcast(bitcast(whole + (_SHIFTER + 1023), INT) << 52, FLOAT)


def _split_exponential(x: Node) -> tuple[Node, Node]:
    """k and m with exp(x) = 2**k * (1 + m)."""
    k = apply("round", x * (1 / math.log(2)))
    r = (x - k * _LN2_HEAD) - k * _LN2_TAIL
    return k, r + r * r * _polynomial(r, [1 / math.factorial(n) for n in range(2, 14)])


def _exp(x: Node) -> Node:
    k, m = _split_exponential(at_most(at_least(x, -750.0), 710.0))
    # Scaling in two steps keeps both factors normal at the ends of the range.
    half = apply("floor", k * 0.5)
    return select(is_nan(x), x, (m + 1.0) * _two_to(half) * _two_to(k - half))


def _log(x: Node) -> Node:
    bits = bitcast(x, INT)
    # Subtracting the bits of sqrt(1/2) centres the fraction on 1.
    exponent = (bits - 0x3FE6A09E667F3BCD) >> 52
    f = bitcast(bits - (exponent << 52), FLOAT) - 1.0
    k = convert(exponent, FLOAT)
    s = f / (f + 2.0)
    series = s * s * _polynomial(s * s, [2 / n for n in range(3, 25, 2)])
    result = k * _LN2_HEAD + (f - (s * (f - series) - k * _LN2_TAIL))
    special = select(x.eq(0.0), -math.inf, select(x < 0.0, math.nan, x))
    return select((x > 0.0) & (x <= LARGEST), result, special)


def _tanh(x: Node) -> Node:
    k, m = _split_exponential(at_most(abs(x), 20.0) * 2.0)
    scale = _two_to(k)
    grown = m * scale + (scale - 1.0)
    size = grown / (grown + 2.0)
    return select(abs(x) > 1e-9, select(x < 0.0, -size, size), x)


def _halves(x: Node) -> tuple[Node, Node]:
    scaled = x * (2.0**27 + 1)
    head = scaled - (scaled - x)
    return head, x - head


def _exact_product(x: Node, factor: float) -> tuple[Node, Node]:
    """Dekker's product: the rounded result, and what rounding lost."""
    scaled = factor * (2.0**27 + 1)
    head = scaled - (scaled - factor)
    tail = factor - head
    x_head, x_tail = _halves(x)
    product = x * factor
    return product, ((x_head * head - product) + x_head * tail + x_tail * head) + x_tail * tail


def _sine(x: Node, quarter_turns: int) -> Node:
    k = apply("round", x * (2 / math.pi))
    first, first_error = _exact_product(k, _HALF_PI[0])
    second, second_error = _exact_product(k, _HALF_PI[1])
    r = ((x - first) - first_error - second) - (second_error + k * _HALF_PI[2])
    square = r * r
    odd = [(-1) ** n / math.factorial(2 * n + 1) for n in range(1, 9)]
    even = [(-1) ** n / math.factorial(2 * n) for n in range(1, 10)]
    sine = r + r * square * _polynomial(square, odd)
    cosine = square * _polynomial(square, even) + 1.0
    quadrant = bitcast(k + _SHIFTER, INT) + quarter_turns
    size = select((quadrant & 1).eq(0), sine, cosine)
    return select(abs(x) <= LARGEST_ANGLE, select((quadrant & 2).eq(0), size, -size), math.nan)


_DEFINITIONS = {
    "exp": (_exp, lambda x, y: y),
    "log": (_log, lambda x, y: 1.0 / x),
    "tanh": (_tanh, lambda x, y: 1.0 - y * y),
    "sin": (lambda x: _sine(x, 0), lambda x, y: _sine(x, 1)),
    "cos": (lambda x: _sine(x, 1), lambda x, y: _sine(x, 2)),
}


@functools.cache
def _routine(name: str) -> Routine:
    return routine(name, [FLOAT], *_DEFINITIONS[name])


def is_transcendental(node: Node) -> bool:
    return node.op == "call" and node.attr.name in _DEFINITIONS


def exp(x: Node) -> Node:
    high = math.exp(max(x.bounds.high, -700)) * (1 + 1e-14) if x.bounds.high < 709 else math.inf
    return _routine("exp")(x, bounds=Bounds(0.0, high, x.bounds.nan))


def log(x: Node) -> Node:
    low, high, nan = x.bounds
    ends = [math.log(end) if end > 0 else -math.inf for end in (low, high)]
    return _routine("log")(x, bounds=Bounds(ends[0] - 1e-12, ends[1] + 1e-12, nan or low < 0))


def tanh(x: Node) -> Node:
    return _routine("tanh")(x, bounds=Bounds(-1.0, 1.0, x.bounds.nan))


def _wave(name: str, x: Node) -> Node:
    low, high, nan = x.bounds
    return _routine(name)(x, bounds=Bounds(-1.0, 1.0, nan or max(-low, high) > LARGEST_ANGLE))


def sin(x: Node) -> Node:
    return _wave("sin", x)


def cos(x: Node) -> Node:
    return _wave("cos", x)


def power(x: Node, y: Node) -> Node:
    """exp(y log x), with Python's signs and special cases. The error grows with |y log x|."""
    size = select(y.eq(0.0) | abs(x).eq(1.0), 1.0, exp(y * log(abs(x))))
    is_even = apply("floor", y * 0.5).eq(y * 0.5)
    negative = select(apply("floor", y).eq(y), select(is_even, size, -size), math.nan)
    return select(is_nan(x) | is_nan(y), math.nan, select(x < 0.0, negative, size))
