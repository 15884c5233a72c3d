"""What each operator means on Python's own numbers. None is a missing value: the NaN of ints and bools."""

from __future__ import annotations

import math
import operator
import random
import sys

COMPARISONS = {
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
    "==": operator.eq, "!=": operator.ne, "between": lambda x, low, high: low <= x <= high,
}  # fmt: skip
EXACT = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "//": operator.floordiv, "%": operator.mod,
    "negative": operator.neg, "abs": abs, "minimum": min, "maximum": max,
    "clip": lambda x, low, high: min(max(x, low), high), "sqrt": math.sqrt,
}  # fmt: skip
ROUNDING = {"floor": math.floor, "ceil": math.ceil, "round": round}


def unknown(x):
    return x is None or x != x


def stored(x):
    """As 64 bits hold it: an integer that does not fit is missing, and a subnormal float is zero."""
    if isinstance(x, float):
        return math.copysign(0.0, x) if abs(x) < sys.float_info.min else x
    return None if isinstance(x, int) and not -(2**63) <= x < 2**63 else x


class Maths:
    """The meaning leaves some last bits open: library functions, the order of a sum, the sign of a zero.

    Variant 0 takes Python's answers. Each other variant moves them a little, in its own repeatable way.
    """

    def __init__(self, variant=0):
        self.variant = variant

    def _wobble(self, *key):
        return random.Random(repr((self.variant, key))).uniform(-1, 1) if self.variant else 0.0

    def about(self, value, size=None):
        if not math.isfinite(value):
            return value
        return stored(value + 1e-12 * self._wobble(value) * (abs(value) if size is None else size))

    def total(self, terms):
        if not any(isinstance(term, float) for term in terms):
            return stored(sum(terms))
        if sum(term != 0 for term in terms) <= 2:
            return stored(sum(terms))
        # Near the largest float, the order also decides whether a sum overflows.
        terms = sorted(terms, key=self._wobble)
        return self.about(sum(terms), min(sum(map(abs, terms)), sys.float_info.max))

    def divide(self, a, b):
        if b:
            return stored(a / b)
        return a * math.copysign(math.inf, self._wobble(a, b) or b)

    def power(self, x, y):
        if x == 0 and y < 0:
            return self.divide(1.0, x)
        if x < 0 and y % 1:
            return math.nan
        try:
            return self.about(x**y)
        except OverflowError:
            return -math.inf if x < 0 and y % 2 else math.inf

    def function(self, name, x):
        if name == "log" and x <= 0:
            return math.nan if x else -math.inf
        if name in ("sin", "cos") and abs(x) > 1e14:
            return math.nan
        try:
            return self.about(stored(getattr(math, name)(x)))
        except OverflowError:
            return math.inf

    def connect(self, op, a, b=None):
        """An operand that is known can settle the answer alone."""
        if op == "~":
            return None if a is None else not a
        settling = {"&": False, "|": True}.get(op)
        if settling is not None and settling in (a, b):
            return settling
        return None if None in (a, b) else a != b if op == "^" else not settling

    def apply(self, op, kind, args):
        if op in ("&", "|", "^", "~"):
            return self.connect(op, *args)
        if op == "isnan":
            return unknown(args[0])
        if op == "where":
            chosen = None if args[0] is None else args[1 if args[0] else 2]
            return float(chosen) if kind == "float" and chosen is not None else chosen
        if any(map(unknown, args)):
            return math.nan if kind == "float" and None not in args else None
        if kind == "float" or any(isinstance(x, float) for x in args):
            args = [float(x) for x in args]
        if op in COMPARISONS:
            return COMPARISONS[op](*args)
        if op == "astype":
            if kind == "int":
                return stored(int(args[0])) if math.isfinite(args[0]) else None
            return bool(args[0]) if kind == "bool" else args[0]
        if op in ROUNDING:
            return float(ROUNDING[op](args[0])) if math.isfinite(args[0]) else args[0]
        if op == "/":
            return self.divide(*args)
        if op == "**":
            return self.power(*args) if kind == "float" else stored(args[0] ** args[1])
        if op not in EXACT:
            return self.function(op, *args)
        try:
            result = stored(EXACT[op](*args))
        except (ZeroDivisionError, ValueError):
            return math.nan if kind == "float" else None
        return self.about(result) if op == "//" and kind == "float" and abs(result) > 2**50 else result
