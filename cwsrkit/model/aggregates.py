"""What sums, counts, means and extremes across scales mean, in primitives."""

from __future__ import annotations

import math

from cwsrkit.errors import ModelError
from cwsrkit.expr.arithmetic import Checked
from cwsrkit.expr.blocks import identity
from cwsrkit.expr.graph import FALSE, Node, convert, is_nan, select
from cwsrkit.fields.kinds import BOOL, FLOAT, INT
from cwsrkit.fields.layout import WHOLE, Layout, finest
from cwsrkit.fields.reach import Reach
from cwsrkit.model.expression import Expr
from cwsrkit.model.values import Value, alike, choose, missing_where, numeric, truth


def aggregate(expr: Expr, operands: list[Value], by: Layout | None, pointer: Value | None = None) -> Value:
    """The groups are the entities of `by` that the members lie within, or that `pointer` leads them to."""
    function = expr.attr.function
    options = dict(zip(expr.attr.options, operands[2:], strict=True))
    members = [*operands[:2], *([options["weights"]] if "weights" in options else [])]
    scale, groups = (
        finest([value.scale for value in [*members, *([pointer] if pointer else [])]]),
        by or WHOLE,
    )
    if scale is None or not (pointer or scale.lies_within(groups)):
        raise ModelError(
            f"in `{expr}`, the value {f'belongs to {scale.name}' if scale else 'belongs to no scale'}, "
            f"which does not lie within {groups.name}. Aggregate a field of a finer scale (a draw needs "
            f"per= to say whose it is), or declare the scale with within=."
        )
    reach = Reach(scale, groups, pointer.at(scale).node if pointer else None)
    x, where, *weights = [value.at(scale) for value in members]
    included = truth(expr.args[1], where).node
    if function in ("count", "density"):
        truth(expr.args[0], x)
    x, *weights = numeric(expr, [x, *weights], FLOAT if function in ("mean", "density") else INT)
    fault = reach.any(where.fault | (included & (x.fault | (weights[0].fault if weights else FALSE))))

    def total(term: Node) -> Checked:
        return reach.total(select(included, term, 0))

    if function in ("sum", "count"):
        node, overflow = total(x.node)
        return Value(node, x.kind, by, fault | overflow)
    size = total(weights[0].node)[0] if weights else convert(reach.count(included), FLOAT.dtype)
    if function in ("mean", "density"):
        node = total(x.node * weights[0].node if weights else x.node)[0] / size
    else:
        nan = included & is_nan(x.node)
        node = reach.up(function, select(included & ~nan, x.node, identity(function, x.node.dtype)))
        node = node if nan is FALSE else select(reach.any(nan), math.nan, node)
    result, is_empty = Value(node, x.kind, by, fault), size.eq(0)
    if "empty" not in options:
        return missing_where(is_empty, result)
    empty = options["empty"]
    if empty.scale is not None and not groups.lies_within(empty.scale):
        raise ModelError(f"in `{expr}`, empty= must be one value for each of {groups.name}.")
    return choose(Value(is_empty, BOOL, by, fault), *alike(expr, empty.at(by), result))
