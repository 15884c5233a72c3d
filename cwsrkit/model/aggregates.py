"""What sums, counts, means and extremes across scales mean, in primitives."""

from __future__ import annotations

import math

from cwsrkit.errors import ModelError
from cwsrkit.expr import bounds
from cwsrkit.expr.arithmetic import Checked
from cwsrkit.expr.blocks import identity
from cwsrkit.expr.graph import FALSE, TRUE, Node, convert, is_nan, literal, select
from cwsrkit.fields.kinds import BOOL, FLOAT, INT
from cwsrkit.fields.layout import WHOLE, Layout, finest
from cwsrkit.model.expression import Expr
from cwsrkit.model.values import Value, alike, choose, missing_where, numeric, truth


def count_up(condition: Node, scale: Layout, by: Layout) -> Node:
    if condition is TRUE:
        return literal(1, INT.dtype) if by is scale else scale.grouping(by).counts
    return scale.up("add", convert(condition, INT.dtype), by)


def any_up(condition: Node, scale: Layout, by: Layout) -> Node:
    return condition if condition is FALSE or by is scale else count_up(condition, scale, by) > 0


def sum_up(x: Node, scale: Layout, by: Layout) -> Checked:
    """The total, and where a total of integers does not fit."""
    widest = bounds.multiply(x.bounds, bounds.Bounds(0, scale.size))
    if x.dtype == FLOAT.dtype or by is scale or bounds.fits(widest, INT.dtype):
        return scale.up("add", x, by), FALSE
    # Neither half can overflow, since a scale has fewer than 2**31 entities.
    low, high = scale.up("add", x & (2**32 - 1), by), scale.up("add", x >> 32, by)
    carried = high + (low >> 32)
    return (high << 32) + low, (carried < -(2**31)) | (carried >= 2**31)


def aggregate(expr: Expr, operands: list[Value], by: Layout | None) -> Value:
    function = expr.attr.function
    options = dict(zip(expr.attr.options, operands[2:], strict=True))
    members = [*operands[:2], *([options["weights"]] if "weights" in options else [])]
    scale, groups = finest([value.scale for value in members]), by or WHOLE
    if scale is None or not scale.lies_within(groups):
        raise ModelError(
            f"in `{expr}`, the value {f'belongs to {scale.name}' if scale else 'belongs to no scale'}, "
            f"which does not lie within {groups.name}. Aggregate a field of a finer scale (a draw needs "
            f"per= to say whose it is), or declare the scale with within=."
        )
    x, where, *weights = [value.at(scale) for value in members]
    included = truth(expr.args[1], where).node
    if function in ("count", "density"):
        truth(expr.args[0], x)
    x, *weights = numeric(expr, [x, *weights], FLOAT if function in ("mean", "density") else INT)
    fault = any_up(
        where.fault | (included & (x.fault | (weights[0].fault if weights else FALSE))), scale, groups
    )

    def total(term: Node) -> Checked:
        return sum_up(select(included, term, 0), scale, groups)

    if function in ("sum", "count"):
        node, overflow = total(x.node)
        return Value(node, x.kind, by, fault | overflow)
    size = total(weights[0].node)[0] if weights else convert(count_up(included, scale, groups), FLOAT.dtype)
    if function in ("mean", "density"):
        node = total(x.node * weights[0].node if weights else x.node)[0] / size
    else:
        nan = included & is_nan(x.node)
        node = scale.up(function, select(included & ~nan, x.node, identity(function, x.node.dtype)), groups)
        node = node if nan is FALSE else select(any_up(nan, scale, groups), math.nan, node)
    result, is_empty = Value(node, x.kind, by, fault), size.eq(0)
    if "empty" not in options:
        return missing_where(is_empty, result)
    empty = options["empty"]
    if empty.scale is not None and not groups.lies_within(empty.scale):
        raise ModelError(f"in `{expr}`, empty= must be one value for each of {groups.name}.")
    return choose(Value(is_empty, BOOL, by, fault), *alike(expr, empty.at(by), result))
