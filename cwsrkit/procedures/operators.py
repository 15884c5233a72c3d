"""Python's operators on numbers, strings and entities, with a fault wherever Python would raise."""

from __future__ import annotations

import ast
import contextlib
import operator
from collections.abc import Callable
from typing import Any

from cwsrkit.errors import ModelError
from cwsrkit.expr.arithmetic import MOST_SQUARED
from cwsrkit.fields.kinds import BOOL, FLOAT, INT
from cwsrkit.procedures.storage import Storage
from cwsrkit.procedures.values import (
    NOTHING,
    NUMBERS,
    Group,
    Known,
    Scalar,
    Series,
    Value,
    code_as,
    joined,
)

_Table = dict[type, tuple[str, Callable[[Any, Any], Any]]]
_BINARY: _Table = {
    ast.Add: ("+", operator.add),
    ast.Sub: ("-", operator.sub),
    ast.Mult: ("*", operator.mul),
    ast.Div: ("/", operator.truediv),
    ast.FloorDiv: ("//", operator.floordiv),
    ast.Mod: ("%", operator.mod),
    ast.BitAnd: ("&", operator.and_),
    ast.BitOr: ("|", operator.or_),
    ast.BitXor: ("^", operator.xor),
}
_COMPARISONS: _Table = {
    ast.Lt: ("<", operator.lt),
    ast.LtE: ("<=", operator.le),
    ast.Gt: (">", operator.gt),
    ast.GtE: (">=", operator.ge),
    ast.Eq: ("==", operator.eq),
    ast.NotEq: ("!=", operator.ne),
    ast.Is: ("==", operator.eq),
    ast.IsNot: ("!=", operator.ne),
}
_OVERFLOW_TESTS = {"+": "sum_overflows", "-": "difference_overflows", "*": "product_overflows"}
OVERFLOW = "the result overflows 64-bit integers. Use floats."
_UNDECIDED = "it would decide by NaN. Test with math.isnan first."


def is_literal(value: Value, kinds: Any = int | float | str | None) -> bool:
    return isinstance(value, Known) and isinstance(value.value, kinds)


class Operators:
    def __init__(self, storage: Storage) -> None:
        self._storage, self._script = storage, storage.script

    def _checked(self, symbol: str, a: str, b: str) -> Scalar:
        self._script.fail_if(f"_primitives.{_OVERFLOW_TESTS[symbol]}({a}, {b})", OVERFLOW)
        return self._script.scalar(f"{a} {symbol} {b}", INT)

    def binary(self, op: ast.operator, left: Value, right: Value) -> Value:
        if isinstance(op, ast.Pow):
            return self.power(left, right)
        if type(op) not in _BINARY:
            raise ModelError("this operator cannot be compiled. Use * and // in its place.")
        (symbol, function), script = _BINARY[type(op)], self._script
        if isinstance(left, Known) and isinstance(right, Known):
            with contextlib.suppress(ArithmeticError, TypeError):
                if is_literal(left, int | float) and is_literal(right, int | float):
                    return Known(function(left.value, right.value))
        x, y = self._storage.number(left), self._storage.number(right)
        if symbol in "&|^":
            if x.kind is BOOL and y.kind is BOOL:
                return script.scalar(f"{x.code} {symbol} {y.code}", BOOL)
            return script.scalar(f"{self._storage.whole(x)} {symbol} {self._storage.whole(y)}", INT)
        kind = FLOAT if symbol == "/" or FLOAT in (x.kind, y.kind) else INT
        a, b = code_as(x, kind), code_as(y, kind)
        if symbol in _OVERFLOW_TESTS:
            return script.scalar(f"{a} {symbol} {b}", FLOAT) if kind is FLOAT else self._checked(symbol, a, b)
        script.fail_if(f"{b} == 0", "it divides by zero.")
        if kind is FLOAT and symbol != "/":
            return script.scalar(f"_numbers.{'modulo' if symbol == '%' else 'floor_divide'}({a}, {b})", FLOAT)
        if symbol == "//":
            script.fail_if(f"{b} == -1 and _primitives.difference_overflows(0, {a})", OVERFLOW)
        return script.scalar(f"{a} {symbol} {b}", kind)

    def power(self, base: Value, exponent: Value) -> Value:
        script, fixed = self._script, exponent.value if isinstance(exponent, Known) else None
        x, y = self._storage.number(base), self._storage.number(exponent)
        is_whole = FLOAT not in (x.kind, y.kind) and not (isinstance(fixed, int) and fixed < 0)
        if is_whole:
            script.fail_if(
                f"{y.code} < 0", "an integer is raised to a negative power. Make one of them a float."
            )
            both = script.let(f"_numbers.whole_power({code_as(x, INT)}, {code_as(y, INT)})")
            script.fail_if(f"{both}[1]", OVERFLOW)
            return script.scalar(f"{both}[0]", INT)
        real = script.scalar(code_as(x, FLOAT), FLOAT)
        if isinstance(fixed, int | float) and fixed % 1 == 0 and abs(fixed) <= MOST_SQUARED:
            result = self._squared(real, int(abs(fixed)))
            return self.binary(ast.Div(), Known(1.0), result) if fixed < 0 else result
        if isinstance(fixed, float) and fixed == 0.5:
            return self.root(real)
        return script.scalar(script.formula("power", real.code, code_as(y, FLOAT)), FLOAT)

    def _squared(self, x: Scalar, exponent: int) -> Scalar:
        """In the order of the kit's own whole powers."""
        if exponent <= 1:
            return x if exponent else Scalar("1.0", FLOAT)
        half = self._squared(x, exponent // 2).code
        return self._script.scalar(f"{half} * {half}" + f" * {x.code}" * (exponent % 2), FLOAT)

    def root(self, value: Value) -> Scalar:
        x = self._storage.real(value)
        self._script.fail_if(f"{x} < 0.0", "it takes the square root of a negative number.")
        return self._script.scalar(f"_primitives.root({x})", FLOAT)

    def unary(self, op: ast.unaryop, operand: Value) -> Value:
        if isinstance(operand, Known) and is_literal(operand, int | float) and isinstance(op, ast.USub):
            return Known(-operand.value)
        x = self._storage.number(operand)
        if isinstance(op, ast.Invert):
            raise ModelError("`~` is for the conditions of rules. In a procedure, write `not`.")
        if isinstance(op, ast.UAdd):
            return x
        return (
            self._script.scalar(f"-{x.code}", FLOAT)
            if x.kind is FLOAT
            else self._checked("-", "0", code_as(x, INT))
        )

    def negation(self, truth: Value) -> Value:
        if isinstance(truth, Known):
            return Known(not truth.value)
        return self._script.scalar(f"not {self._storage.scalar(truth).code}", BOOL)

    def decidable(self, *numbers: Scalar) -> None:
        tests = [f"({x.code} != {x.code})" for x in numbers if x.kind is FLOAT]
        if tests:
            self._script.fail_if(" | ".join(tests), _UNDECIDED)

    def truth(self, value: Value) -> Value:
        """A bool, which is `Known` if it can be."""
        if isinstance(value, Known) and is_literal(value, int | float | str | tuple | None):
            return Known(bool(value.value))
        if isinstance(value, Series):
            return self._script.scalar(f"{value.count} > 0", BOOL)
        x = self._storage.scalar(value)
        if x.kind.values:
            raise ModelError(f"a category is not a condition. Compare it, as in == {x.kind.values[0]!r}.")
        self.decidable(x)
        return (
            x
            if x.kind is BOOL
            else self._script.scalar(f"{x.code} {'!=' if x.kind in NUMBERS else '>='} 0", BOOL)
        )

    def test(self, value: Value) -> str:
        return self._storage.scalar(self.truth(value)).code

    def _contains(self, container: Value, item: Value) -> Value:
        if (
            isinstance(container, Known)
            and isinstance(container.value, tuple | dict)
            and len(container.value) <= 16
        ):
            container = Group(tuple(map(Known, container.value)))
        script, found = self._script, self._script.name("found")
        script.write(f"{found} = False")

        def note(other: Value) -> None:
            script.write(f"{found} = {found} | {self.test(self.compare(ast.Eq(), item, other))}")

        if isinstance(container, Group):
            for other in container.items:
                note(other)
        else:
            self._storage.each(container, note, found)
        return script.scalar(found, BOOL)

    def _compare_groups(self, op: ast.cmpop, left: Group, right: Group) -> Value:
        if len(left.items) != len(right.items):
            raise ModelError("these tuples differ in length, and cannot be compared.")
        if len(left.items) == 1:
            return self.compare(op, left.items[0], right.items[0])
        tie = self.test(self.compare(ast.Eq(), left.items[0], right.items[0]))
        first = self.test(self.compare(op, left.items[0], right.items[0]))
        rest = self.test(self._compare_groups(op, Group(left.items[1:]), Group(right.items[1:])))
        return self._script.scalar(f"{rest} if {tie} else {first}", BOOL)

    def compare(self, op: ast.cmpop, left: Value, right: Value) -> Value:
        if isinstance(op, ast.In | ast.NotIn):
            found = self._contains(right, left)
            return found if isinstance(op, ast.In) else self.negation(found)
        symbol, function = _COMPARISONS[type(op)]
        is_equality = symbol in ("==", "!=")
        if isinstance(left, Known) and isinstance(right, Known):
            with contextlib.suppress(TypeError):
                if is_literal(left) and is_literal(right):
                    return Known(function(left.value, right.value))
        a, b = self._storage.plain(left), self._storage.plain(right)
        if isinstance(a, Group) and isinstance(b, Group):
            return self._compare_groups(op, a, b)
        x, y = self._storage.scalar(a), self._storage.scalar(b)
        if is_equality and NOTHING in (x.kind, y.kind) and not (x.kind.target or y.kind.target):
            return Known(function(x.kind, y.kind))
        if not is_equality:
            x, y = self._storage.number(x), self._storage.number(y)
        if x.kind.values and y.kind.values and (is_literal(left) or is_literal(right)):
            # A string that the category cannot hold is a typing mistake.
            kind = y.kind if is_literal(left) else x.kind
        else:
            try:
                kind = joined(x.kind, y.kind)  # type: ignore[assignment]
            except ModelError:
                raise ModelError(f"{x.noun} cannot be compared with {y.noun}.") from None
        self.decidable(
            *(z for z, given in ((x, left), (y, right)) if not (is_literal(given) and z.code != "(_nan)"))
        )
        return self._script.scalar(f"{code_as(x, kind)} {symbol} {code_as(y, kind)}", BOOL)
