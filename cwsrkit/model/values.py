"""What operators and elementwise functions mean, in primitives."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from cwsrkit.errors import ModelError, suggest
from cwsrkit.expr import arithmetic, graph, maths
from cwsrkit.expr.graph import FALSE, Node, any_of, apply, convert, is_nan, select
from cwsrkit.fields.kinds import BOOL, FLOAT, INT, Kind, category
from cwsrkit.fields.layout import Layout, finest
from cwsrkit.model.expression import Expr


@dataclass(frozen=True)
class Value:
    """An expression, lowered. Where `fault` is true, `node` is meaningless and must not be used.

    A fault is the NaN of the types that have none: an overflow, say, or a comparison with NaN.
    """

    node: Node
    kind: Kind
    scale: Layout | None = None
    fault: Node = FALSE

    @property
    def unknown(self) -> Node:
        return self.fault | is_nan(self.node)

    def at(self, scale: Layout | None) -> Value:
        """As the entities of a finer scale see it."""
        if scale is self.scale or scale is None:
            return self
        return Value(scale.down(self.node, self.scale), self.kind, scale, scale.down(self.fault, self.scale))

    def to(self, kind: Kind) -> Value:
        """Widen: bool to int to float, or a category to one that has all its values."""
        if kind == self.kind:
            return self
        if not kind.values:
            return Value(convert(self.node, kind.dtype), kind, self.scale, self.fault)
        for value in self.kind.values:
            if value not in kind.values:
                raise ModelError(f"{value!r} is not one of the field's values. {suggest(value, kind.values)}")
        codes = [graph.literal(kind.values.index(value), kind.dtype) for value in self.kind.values]
        node = codes[0]
        for place, code in enumerate(codes[1:], 1):
            node = select(self.node.eq(place), code, node)
        return Value(node, kind, self.scale, self.fault)


def constant(value: bool | float | str) -> Value:
    if isinstance(value, str):
        kind = category((value,))
        return Value(graph.const(0, kind.dtype), kind)
    kind = BOOL if isinstance(value, bool) else INT if isinstance(value, int) else FLOAT
    if kind is INT and not -(2**63) <= value < 2**63:
        raise ModelError(f"{value} does not fit in 64 bits. Write it as a float.")
    return Value(graph.literal(value, kind.dtype), kind)


def aligned(values: list[Value]) -> list[Value]:
    scale = finest([value.scale for value in values])
    return [value.at(scale) for value in values]


def numeric(expr: Expr, values: list[Value], least: Kind = INT) -> list[Value]:
    """The operands in one numeric kind. True counts as 1."""
    for value in values:
        if value.kind.target == "nothing":
            raise ModelError(f"`{expr}` uses None, which only a pointer can hold. Give a number.")
        if value.kind.target:
            raise ModelError(
                f"`{expr}` does arithmetic on a pointer. Read a field through it, as in field[pointer], "
                f"or take {value.kind.target}.id[pointer]."
            )
        if value.kind.values:
            raise ModelError(
                f"`{expr}` does arithmetic on a category or on text. Test it instead, "
                f"as in field == {value.kind.values[0]!r}."
            )
    kind = FLOAT if least is FLOAT or any(value.kind is FLOAT for value in values) else INT
    return [value.to(kind) for value in values]


def truth(expr: Expr, value: Value) -> Value:
    if value.kind is not BOOL:
        raise ModelError(
            f"`{expr}` holds {value.kind.plural}, and here a condition is needed. Compare it with "
            f"something, and put brackets around each comparison: (a > 1) & (b < 2)."
        )
    return value


def alike(expr: Expr, a: Value, b: Value) -> list[Value]:
    """Two values in a kind that can hold both."""
    if a.kind.values and b.kind.values:
        larger, smaller = sorted([a.kind.values, b.kind.values], key=len, reverse=True)
        kind = category(tuple(dict.fromkeys([*larger, *smaller])))
        return [a.to(kind), b.to(kind)]
    return [a, b] if a.kind == b.kind else numeric(expr, [a, b])


def _result(node: Node, kind: Kind, operands: list[Value], fault: Node = FALSE) -> Value:
    return Value(node, kind, operands[0].scale, any_of(value.fault for value in operands) | fault)


def _rounding(function: Callable[[Node], Node]) -> Callable[[Node], arithmetic.Checked]:
    return lambda x: (function(x) if x.dtype == FLOAT.dtype else x, FALSE)


_ARITHMETIC: dict[str, Callable[..., arithmetic.Checked]] = {
    "+": arithmetic.add,
    "-": arithmetic.subtract,
    "*": arithmetic.multiply,
    "//": arithmetic.floor_divide,
    "%": arithmetic.modulo,
    "negative": arithmetic.negate,
    "abs": arithmetic.absolute,
    "minimum": lambda a, b: (arithmetic.minimum(a, b), FALSE),
    "maximum": lambda a, b: (arithmetic.maximum(a, b), FALSE),
    "floor": _rounding(lambda x: apply("floor", x)),
    "ceil": _rounding(lambda x: -apply("floor", -x)),
    "round": _rounding(lambda x: apply("round", x)),
}
_FLOAT_FUNCTIONS: dict[str, Callable[..., Node]] = {
    "/": lambda a, b: a / b,
    "sqrt": lambda x: apply("sqrt", x),
    "exp": maths.exp,
    "log": maths.log,
    "sin": maths.sin,
    "cos": maths.cos,
    "tanh": maths.tanh,
}
_COMPARISONS: dict[str, Callable[..., Node]] = {
    "<": lambda a, b: a < b,
    "<=": lambda a, b: a <= b,
    ">": lambda a, b: a > b,
    ">=": lambda a, b: a >= b,
    "==": lambda a, b: a.eq(b),
    "!=": lambda a, b: ~a.eq(b),
    "between": lambda x, low, high: (x >= low) & (x <= high),
}


def is_comparison(expr: Expr) -> bool:
    return expr.op in _COMPARISONS


def _compare(expr: Expr, values: list[Value]) -> Value:
    if expr.op in ("==", "!=") and all(value.kind.values or value.kind.target for value in values):
        for place, arg in enumerate(expr.args):
            if arg.op == "value":
                values[place].to(values[1 - place].kind)
        values = alike(expr, *values)
    else:
        values = numeric(expr, values)
    node = _COMPARISONS[expr.op](*[value.node for value in values])
    return _result(node, BOOL, values, any_of(is_nan(value.node) for value in values))


def _connect(expr: Expr, values: list[Value]) -> Value:
    """An operand that is known can settle the answer alone: False & unknown is False."""
    a, *rest = [truth(arg, value) for arg, value in zip(expr.args, values, strict=True)]
    if expr.op == "~":
        return replace(a, node=~a.node)
    b = rest[0]
    if expr.op == "^":
        return _result(a.node ^ b.node, BOOL, values)
    fault = a.fault | b.fault
    if fault is not FALSE:
        a_open, b_open = (a.node, b.node) if expr.op == "&" else (~a.node, ~b.node)
        fault = (a.fault & (b.fault | b_open)) | (b.fault & a_open)
    return Value(a.node & b.node if expr.op == "&" else a.node | b.node, BOOL, a.scale, fault)


def _power(expr: Expr, values: list[Value]) -> Value:
    exponent = expr.args[1].attr if expr.args[1].op == "value" else None
    base, _ = values = numeric(expr, values, INT if isinstance(exponent, int) and exponent >= 0 else FLOAT)
    if exponent == 0.5:
        return _result(apply("sqrt", base.node), FLOAT, values)
    if isinstance(exponent, int | float) and exponent % 1 == 0 and abs(exponent) <= arithmetic.MOST_SQUARED:
        node, fault = arithmetic.whole_power(base.node, int(abs(exponent)))
        return _result(1.0 / node if exponent < 0 else node, base.kind, values, fault)
    base, power = numeric(expr, values, FLOAT)
    return _result(maths.power(base.node, power.node), FLOAT, values)


def _cast(expr: Expr, x: Value) -> Value:
    (x,) = numeric(expr, [x])
    if expr.attr == "float":
        return x.to(FLOAT)
    if expr.attr == "bool":
        return Value(convert(x.node, BOOL.dtype), BOOL, x.scale, x.unknown)
    node, fault = arithmetic.to_integer(x.node)
    return _result(node, INT, [x], fault)


def choose(condition: Value, a: Value, b: Value) -> Value:
    """Between two aligned values of one kind."""
    fault = condition.fault | select(condition.node, a.fault, b.fault)
    return Value(select(condition.node, a.node, b.node), a.kind, a.scale, fault)


def elementwise(expr: Expr, operands: list[Value]) -> Value:
    op, values = expr.op, aligned(operands)
    if op in _COMPARISONS:
        return _compare(expr, values)
    if op in ("&", "|", "^", "~"):
        return _connect(expr, values)
    if op in _ARITHMETIC:
        values = numeric(expr, values)
        node, fault = _ARITHMETIC[op](*[value.node for value in values])
        return _result(node, values[0].kind, values, fault)
    if op in _FLOAT_FUNCTIONS:
        values = numeric(expr, values, FLOAT)
        return _result(_FLOAT_FUNCTIONS[op](*[value.node for value in values]), FLOAT, values)
    match op:
        case "**":
            return _power(expr, values)
        case "astype":
            return _cast(expr, values[0])
        case "isnan":
            return Value(values[0].unknown, BOOL, values[0].scale)
        case "weight":
            return truth(expr.args[0], values[0])
    assert op == "where"
    return choose(truth(expr.args[0], values[0]), *alike(expr, values[1], values[2]))


def missing_where(condition: Node, value: Value) -> Value:
    if value.kind is FLOAT:
        return replace(value, node=select(condition, math.nan, value.node))
    return replace(value, fault=value.fault | condition)
