"""Operators, which are Python's own on expressions. Between two numbers they give a number."""

from __future__ import annotations

import math
import operator
from typing import Any

from cwsrkit.errors import ModelError
from cwsrkit.model.expression import Expr, as_expr

ARITHMETIC = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
}
COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_ALL: dict[str, Any] = (
    ARITHMETIC | COMPARISONS | {"and": operator.and_, "or": operator.or_, "xor": operator.xor}
)


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _worked_out(symbol: str, left: float, right: float) -> float:
    try:
        # In floats first, or a power of integers could take for ever.
        rough = ARITHMETIC[symbol](float(left), float(right))
    except ArithmeticError:
        rough = None
    if not isinstance(rough, float) or math.isnan(rough):
        raise ModelError(f"{left} {symbol} {right} has no value. Change one of them.")
    if isinstance(left, int) and isinstance(right, int) and abs(rough) > 2**64:
        raise ModelError(f"{left} {symbol} {right} does not fit in 64 bits. Write one of them as a float.")
    return ARITHMETIC[symbol](left, right)


def binary(symbol: str, left: Any, right: Any) -> Any:
    if symbol == "xor" and (is_number(left) or is_number(right)):
        raise ModelError("^ joins two conditions, of which just one holds. For a power, write **.")
    if symbol in ARITHMETIC and is_number(left) and is_number(right):
        return _worked_out(symbol, left, right)
    first, second = as_expr(left), as_expr(right)
    # Python reads 1 < x as x > 1, and which side comes first decides how a comparison is graded.
    is_turned = symbol in COMPARISONS and isinstance(right, Expr)
    return _ALL[symbol](left if is_turned else first, second)


def negated(value: Any) -> Any:
    return -value if is_number(value) else -as_expr(value)
