"""What sums, counts, means, spreads, extremes and ranks of groups mean, in primitives."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

from cwsrkit.errors import ModelError
from cwsrkit.expr import arithmetic, graph
from cwsrkit.expr.arithmetic import Checked
from cwsrkit.expr.blocks import identity
from cwsrkit.expr.graph import FALSE, Node, any_of, apply, convert, is_nan, select
from cwsrkit.expr.types import BYTE, INDEX
from cwsrkit.fields.kinds import BOOL, FLOAT, INT, pointer
from cwsrkit.fields.layout import WHOLE, Layout, finest
from cwsrkit.fields.reach import Reach
from cwsrkit.host_kernels.sorting import line_up
from cwsrkit.model.expression import Expr
from cwsrkit.model.values import Value, alike, choose, missing_where, numeric, truth


class Members(NamedTuple):
    """One batch of the members of all groups. A grid has a batch for each direction, and others have one.

    `parts` has the aggregate's "value" and "where", and its "weights" and "luck" if it has them. `rows` is
    where each member lies in its own scale.
    """

    parts: dict[str, Value]
    present: Node
    rows: Callable[[], Node]


def roles(expr: Expr) -> dict[str, Expr]:
    return dict(zip(("value", "where", *expr.attr.options), expr.args, strict=True))


def _only(included: Node, term: Node) -> Node:
    if term.op == included.op == "shift" and term.attr == included.attr and included.args[0].bounds.low:
        # It is zero beyond the edge already.
        return term
    return included & term if term.dtype == BOOL.dtype else select(included, term, 0)


class _Groups:
    def __init__(self, expr: Expr, batches: Sequence[Members], reach: Reach) -> None:
        self.reach, self.batches = reach, batches
        self.included = [batch.present & truth(expr.args[1], batch.parts["where"]).node for batch in batches]

    def count(self, conditions: Sequence[Node]) -> Node:
        # Bytes take an eighth of the work of whole integers.
        if self.reach.is_self:
            dtype = BYTE if len(conditions) <= 127 else INDEX
            return convert(functools.reduce(operator.add, [convert(x, dtype) for x in conditions]), INT.dtype)
        return functools.reduce(operator.add, map(self.reach.count, conditions))

    def any(self, conditions: Sequence[Node]) -> Node:
        return self.reach.any(any_of(conditions))

    def total(self, terms: Sequence[Node]) -> Checked:
        terms = [_only(included, term) for included, term in zip(self.included, terms, strict=True)]
        if terms[0].dtype == BOOL.dtype:
            return self.count(terms), FALSE
        total, overflow = self.reach.total(terms[0])
        for term in terms[1:]:
            total, wrapped = arithmetic.add(total, term)
            overflow = overflow | wrapped
        return total, overflow

    def extreme(self, fold: str, terms: Sequence[Node], among: Sequence[Node]) -> Node:
        chosen = [
            select(where, term, identity(fold, term.dtype)) for where, term in zip(among, terms, strict=True)
        ]
        return self.reach.up(fold, functools.reduce(functools.partial(apply, fold), chosen))

    def equal(self, terms: Sequence[Node], among: Sequence[Node], value: Node) -> list[Node]:
        return [where & term.eq(self.reach.down(value)) for where, term in zip(among, terms, strict=True)]


def _quantile(x: Node, included: Node, share: Node, reach: Reach) -> Node:
    members, groups = reach.members.domain, reach.groups.domain
    line = line_up(members, select(included, reach.rows, -1), groups.size, [x])
    here = convert(graph.row(groups), INDEX)
    first, end = graph.gather(line.starts, here), graph.gather(line.starts, here + 1)
    place = share * convert(graph.at_least(end - first - 1, 0), FLOAT.dtype)
    below = apply("floor", place)
    part, lower = place - below, first + convert(below, INDEX)
    low, high = (
        graph.gather(x, graph.gather(line.order, at)) for at in (lower, lower + convert(part > 0, INDEX))
    )
    return select(low.eq(high), low, low + part * (high - low))


def folded(
    expr: Expr, batches: Sequence[Members], reach: Reach, members: Layout, empty: Value | None
) -> Value:
    """An aggregate of entities of `members`, at each group of `reach`."""
    function, groups = expr.attr.function, _Groups(expr, batches, reach)
    by, included = None if reach.groups is WHOLE else reach.groups, groups.included
    xs, weights = (
        [batch.parts["value"] for batch in batches],
        [batch.parts.get("weights") for batch in batches],
    )
    if function in ("count", "density"):
        truth(expr.args[0], xs[0])
    faults = [
        (batch.present & batch.parts["where"].fault)
        | (counted & (x.fault | (weight.fault if weight else FALSE)))
        for batch, counted, x, weight in zip(batches, included, xs, weights, strict=True)
    ]
    fault = groups.any(faults)
    is_mean = function in ("mean", "density", "std")
    if not (xs[0].kind is BOOL and function in ("sum", "count", "mean", "density") and weights[0] is None):
        xs = [numeric(expr, [x], FLOAT if is_mean or function == "quantile" else INT)[0] for x in xs]
    terms, kind = [x.node for x in xs], INT if xs[0].kind is BOOL else xs[0].kind
    if function in ("sum", "count"):
        node, overflow = groups.total(terms)
        return Value(node, kind, by, fault | overflow)
    size = convert(groups.count(included), FLOAT.dtype)
    shares = [numeric(expr, [weight], FLOAT)[0].node for weight in weights if weight]
    size = groups.total(shares)[0] if shares else size

    def mean(of: Sequence[Node]) -> Node:
        weighted = [term * share for term, share in zip(of, shares, strict=True)] if shares else of
        return convert(groups.total(weighted)[0], FLOAT.dtype) / size

    if is_mean:
        node, kind = mean(terms), FLOAT
        if function == "std":
            # About the mean: the difference of two mean squares would lose a small spread of large values.
            gaps = [term - reach.down(node) for term in terms]
            node = apply("sqrt", mean([gap * gap for gap in gaps]))
    else:
        known = [counted & ~is_nan(term) for counted, term in zip(included, terms, strict=True)]
        has_nan = groups.any([counted & is_nan(term) for counted, term in zip(included, terms, strict=True)])
        if function == "quantile":
            node = _quantile(terms[0], known[0], batches[0].parts["q"].to(FLOAT).node, reach)
        else:
            node = groups.extreme(function.removeprefix("arg"), terms, known)
        if function.startswith("arg"):
            best, lucks = groups.equal(terms, known, node), [batch.parts["luck"].node for batch in batches]
            best = groups.equal(lucks, best, groups.extreme("max", lucks, best))
            row = groups.extreme("max", [convert(batch.rows(), INT.dtype) for batch in batches], best)
            return Value(convert(graph.at_least(row, -1), INDEX), pointer(members.name), by, fault | has_nan)
        node = node if has_nan is FALSE else select(has_nan, math.nan, node)
    result, is_empty = Value(node, kind, by, fault), size.eq(0)
    if empty is None:
        return missing_where(is_empty, result)
    if empty.scale is not None and not reach.groups.lies_within(empty.scale):
        raise ModelError(f"in `{expr}`, empty= must be one value for each of {reach.groups.name}.")
    return choose(Value(is_empty, BOOL, by, fault), *alike(expr, empty.at(by), result))


def _rank(expr: Expr, batch: Members, reach: Reach) -> Value:
    scale, (x,) = reach.members, numeric(expr, [batch.parts["value"]])
    where = truth(expr.args[1], batch.parts["where"])
    included = batch.present & where.node & ~x.unknown & ~where.fault
    keys = [x.node, scale.ids] if scale.is_dynamic else [x.node]
    ranks = line_up(scale.domain, select(included, reach.rows, -1), reach.groups.size, keys).ranks
    return Value(convert(ranks, INT.dtype), INT, scale, ranks < 0)


def aggregate(
    expr: Expr, operands: list[Value], groups: Layout, by: Value | None, skipped: Callable[[Layout], Node]
) -> Value:
    """The groups are the entities that the members lie within, or those that `by` gives each of them.

    Grouped by a category, each member sees its own group's result. One whose `by` has no value is in none.
    """
    parts = dict(zip(roles(expr), operands, strict=True))
    empty, _ = parts.pop("empty", None), parts.pop("group", None)
    scale = finest([value.scale for value in [*parts.values(), *([by] if by else [])]])
    if scale is None or not (by or scale.lies_within(groups)):
        raise ModelError(
            f"in `{expr}`, the value {f'belongs to {scale.name}' if scale else 'belongs to no scale'}, "
            f"which does not lie within {groups.name}. Aggregate a field of a finer scale (a draw needs "
            f"per= to say whose it is), or declare the scale with within=."
        )
    is_lost = by.at(scale).fault if by else FALSE
    reach = Reach(scale, groups, select(is_lost, -1, convert(by.at(scale).node, INDEX)) if by else None)
    parts = {role: value if role == "q" else value.at(scale) for role, value in parts.items()}
    unknown = any_of(value.unknown for value in parts.values())
    present = scale.alive & ~(skipped(scale) & unknown) & ~is_lost
    batch = Members(parts, present, lambda: graph.row(scale.domain))
    if expr.attr.function == "rank":
        return _rank(expr, batch, reach)
    result = folded(expr, [batch], reach, scale, empty)
    if by and by.kind.values:
        return Value(reach.down(result.node), result.kind, scale, reach.down(result.fault) | is_lost)
    return result
