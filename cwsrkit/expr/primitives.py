"""The table of elementwise primitives. Each is exact in IEEE 754, so every backend gives the same bits.

Besides these a backend knows leaves, casts and what moves between rows: `docs/internals.md` lists them.

No primitive traps. Integers wrap, and float results below the smallest normal number become zero.
Lowering tests for the cases that should fail a tick.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from cwsrkit.expr import bounds
from cwsrkit.expr.bounds import Bounds


class Primitive(NamedTuple):
    # The meaning, given an array namespace (NumPy's or JAX's) and the operands.
    apply: Callable[..., Any]
    bounds: Callable[..., Bounds] | None = None
    is_test: bool = False


def _safe_divisor(xp: Any, b: Any) -> Any:
    return xp.where(b > 0, b, xp.ones_like(b))


def _remainder(xp: Any, a: Any, b: Any) -> Any:
    return xp.fmod(a, b if a.dtype.kind == "f" else _safe_divisor(xp, b))


def _quotient(xp: Any, a: Any, b: Any) -> Any:
    return (a - _remainder(xp, a, b)) // _safe_divisor(xp, b)


PRIMITIVES: dict[str, Primitive] = {
    "add": Primitive(lambda xp, a, b: a + b, bounds.add),
    "sub": Primitive(lambda xp, a, b: a - b, bounds.subtract),
    "mul": Primitive(lambda xp, a, b: a * b, bounds.multiply),
    "div": Primitive(lambda xp, a, b: a / b, bounds.divide),
    # Both round toward zero. An integer divisor below 1 counts as 1.
    "quot": Primitive(_quotient, bounds.quotient),
    "rem": Primitive(_remainder, bounds.remainder),
    "neg": Primitive(lambda xp, a: -a, bounds.negate),
    "abs": Primitive(lambda xp, a: xp.abs(a), bounds.absolute),
    "floor": Primitive(lambda xp, a: xp.floor(a), bounds.whole),
    "round": Primitive(lambda xp, a: xp.rint(a), bounds.whole),
    "sqrt": Primitive(lambda xp, a: xp.sqrt(a), bounds.root),
    # A tie or a NaN gives the second operand, as one x86 instruction does.
    "min": Primitive(lambda xp, a, b: xp.where(a < b, a, b), bounds.lesser),
    "max": Primitive(lambda xp, a, b: xp.where(a > b, a, b), bounds.greater),
    "lt": Primitive(lambda xp, a, b: a < b, bounds.less, is_test=True),
    "le": Primitive(lambda xp, a, b: a <= b, bounds.at_most, is_test=True),
    "eq": Primitive(lambda xp, a, b: a == b, bounds.equal, is_test=True),
    "and": Primitive(lambda xp, a, b: a & b),
    "or": Primitive(lambda xp, a, b: a | b),
    "xor": Primitive(lambda xp, a, b: a ^ b),
    "not": Primitive(lambda xp, a: ~a),
    # The count is less than the width. `shr` keeps the sign of a signed type.
    "shl": Primitive(lambda xp, a, b: a << b),
    "shr": Primitive(lambda xp, a, b: a >> b),
    "select": Primitive(lambda xp, c, a, b: xp.where(c, a, b), lambda c, a, b: bounds.either(a, b)),
}
