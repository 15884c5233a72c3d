"""Values as shares of their declared ranges, for `fuse` and for constraints."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cwsrkit.errors import ModelError
from cwsrkit.expr.graph import convert, literal
from cwsrkit.fields.kinds import BOOL, FLOAT
from cwsrkit.model.declarations import NO_RANGE, DerivedDeclaration, Range, TrackDeclaration
from cwsrkit.model.expression import Expr
from cwsrkit.model.values import Value, aligned, numeric

if TYPE_CHECKING:
    from cwsrkit.model.reader import Reader

_WITHIN_THEIR_MEMBERS = ("mean", "min", "max", "quantile")


def declared_range(reader: Reader, expr: Expr) -> Range:
    """A mean, an extreme, a pointer and a track keep the range of what they read."""
    while True:
        value = reader.value(expr)
        if (
            value.kind is BOOL
            or expr.op in ("fuse", "down")
            or getattr(expr.attr, "function", "") == "density"
        ):
            return 0, 1
        if expr.op == "name":
            source = reader.source(expr.attr)
            if source.range != NO_RANGE or not isinstance(source, DerivedDeclaration):
                return source.range
            expr = source.formula
        elif expr.op == "index" and reader.is_array(expr.args[0]):
            return reader.source(expr.args[0].attr).range
        elif expr.op == "index" or (expr.op == "aggregate" and expr.attr.function in _WITHIN_THEIR_MEMBERS):
            expr = expr.args[0]
        elif expr.op == "trend" and expr.attr.statistic in ("mean", "min", "max", "lag"):
            expr = reader.catalogue.find(expr.attr.of, TrackDeclaration).formula
        else:
            return (0, 1) if value.node.bounds.low >= 0 and value.node.bounds.high <= 1 else NO_RANGE


def extent(reader: Reader, expr: Expr, default: tuple[float, float] | None = None) -> tuple[float, float]:
    """The lower end of a range, and its width."""
    low, high = declared_range(reader, expr)
    if low is not None and high is not None and low < high:
        return low, high - low
    if default is not None:
        return default
    raise ModelError(
        f"`{expr}` is used as a share of its range, and has no range with two ends. "
        f"Give it range=(low, high), as a derived field if it is a formula."
    )


def normalised(reader: Reader, expr: Expr, default: tuple[float, float] | None = None) -> Value:
    (value,), (low, width) = numeric(expr, [reader.value(expr)], FLOAT), extent(reader, expr, default)
    node = (
        value.node
        if (low, width) == (0, 1)
        else (value.node - literal(low, FLOAT.dtype)) / literal(width, FLOAT.dtype)
    )
    return Value(node, FLOAT, value.scale, value.fault)


def fused(reader: Reader, expr: Expr) -> Value:
    """Its operands are the parts, and then as many weights."""
    if expr.op == "down":
        share = normalised(reader, expr.args[0])
        return Value(1.0 - share.node, FLOAT, share.scale, share.fault)
    count = len(expr.args) // 2
    parts = aligned([normalised(reader, part) for part in expr.args[:count]])
    settings = [
        reader.setting(weight, "a weight", lambda x: x >= 0, "0 or more") for weight in expr.args[count:]
    ]
    weights = [convert(setting, FLOAT.dtype) for setting in settings]
    total, out_of, fault = weights[0] * parts[0].node, weights[0], parts[0].fault
    for weight, part in zip(weights[1:], parts[1:], strict=True):
        total, out_of, fault = total + weight * part.node, out_of + weight, fault | part.fault
    if out_of.bounds.high == 0:
        raise ModelError(f"every weight in `{expr}` is 0. Give at least one part some weight.")
    return Value(total / out_of, FLOAT, parts[0].scale, fault)
