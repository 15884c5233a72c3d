"""Reads expressions against a model's declarations, giving their kind, scale and primitives."""

from __future__ import annotations

import copy
import math
from collections import ChainMap
from collections.abc import Callable, Iterable, MutableMapping
from dataclasses import replace

import numpy as np

from cwsrkit.errors import ModelError
from cwsrkit.expr import bounds, graph
from cwsrkit.expr.graph import TICK, Node, postorder
from cwsrkit.expr.random import Luck
from cwsrkit.expr.types import INDEX, ONE, domain_of
from cwsrkit.fields.kinds import FLOAT, INT, Kind
from cwsrkit.fields.layout import WHOLE, Layout, finest
from cwsrkit.model.aggregates import aggregate
from cwsrkit.model.declarations import (
    Catalogue,
    Declaration,
    DerivedDeclaration,
    FieldDeclaration,
    InputDeclaration,
    ParamDeclaration,
    Quantity,
    Range,
    ScaleDeclaration,
    located,
)
from cwsrkit.model.draws import draw
from cwsrkit.model.expression import Expr
from cwsrkit.model.values import Value, constant, elementwise, missing_where


def range_bounds(kind: Kind, limits: Range) -> bounds.Bounds:
    if kind.values:
        return bounds.Bounds(0, len(kind.values) - 1)
    low, high, _ = bounds.storable(kind.dtype)
    number = type(low)
    return bounds.Bounds(
        low if limits[0] is None else number(limits[0]), high if limits[1] is None else number(limits[1])
    )


def clamped(node: Node, limits: Range) -> Node:
    low, high = limits
    node = node if low is None else graph.at_least(node, graph.literal(low, node.dtype))
    return node if high is None else graph.at_most(node, graph.literal(high, node.dtype))


class Reader:
    """What it has read is remembered, so it is good only while declarations are added, not changed."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self._layouts: dict[str, Layout] = {}
        self._named: dict[str, Value] = {}
        self._values: MutableMapping[Expr, Value] = {}
        self._draws: MutableMapping[Expr, tuple[str, Layout | None]] = {}

    def fork(self) -> Reader:
        """For a passing question, which should leave nothing behind."""
        other = copy.copy(self)
        other._values, other._draws = ChainMap({}, self._values), ChainMap({}, self._draws)
        return other

    def without(self, replaced: Declaration) -> Reader:
        """A reader that has forgotten whatever may rest on a declaration."""
        other = Reader(self.catalogue)
        if not isinstance(replaced, ScaleDeclaration):
            other._layouts = self._layouts
        return other

    def layout(self, name: str) -> Layout:
        if name not in self._layouts:
            declared = self.catalogue.find(name, ScaleDeclaration)
            parent = rows = None
            if declared.parent is not None:
                parent = self.layout(declared.parent)
                size = 1 if declared.labels is None else len(declared.labels)
                with located(declared.title):
                    even = declared.places is None
                    rows = np.arange(size) * parent.size // size if even else parent.rows_of(declared.places)
                rows = rows.astype(INDEX)
            self._layouts[name] = Layout(name, declared.level, declared.labels, parent, rows)
        return self._layouts[name]

    def _optional_layout(self, name: str | None) -> Layout | None:
        return None if name is None else self.layout(name)

    def source(self, name: str) -> Quantity | ParamDeclaration:
        return self.catalogue.find(name, Quantity, ParamDeclaration, noun="field or parameter")  # type: ignore[return-value]

    def mentioned_scale(self, exprs: Iterable[Expr]) -> Layout | None:
        """The finest scale that these mention. An aggregate counts as its `by=`."""
        scales: list[Layout | None] = []
        for expr in postorder(exprs, lambda expr: () if expr.op == "aggregate" else expr.args):
            if expr.op == "name":
                source = self.source(expr.attr)
                scales.append(self.layout(source.scale) if isinstance(source, Quantity) else None)
            elif expr.op in ("id", "aggregate", "draw"):
                name = expr.attr if expr.op == "id" else expr.attr.per if expr.op == "draw" else expr.attr.by
                scales.append(self._optional_layout(name))
        # Finest first, or two unrelated scales could be compared before the one that joins them.
        return finest(sorted(scales, key=lambda scale: -len(scale.lineage) if scale else 0))

    def claim_draws(self, owner: str, exprs: Iterable[Expr], scale: Layout | None) -> None:
        """Name the draws that `owner` is the first to use, and fix whose they are."""
        places: dict[Expr, int] = {}
        pending = [(list(exprs), scale)]
        for roots, user in pending:
            for expr in postorder(roots, lambda expr: () if expr.op == "aggregate" else expr.args):
                if expr.op == "aggregate":
                    parts = dict(zip(("value", "where", *expr.attr.options), expr.args, strict=True))
                    empty = [parts.pop("empty")] if "empty" in parts else []
                    pending.append((list(parts.values()), self.mentioned_scale(parts.values())))
                    pending.append((empty, self._optional_layout(expr.attr.by)))
                elif expr.op == "draw":
                    name = expr.attr.name or f"{owner}#{places.setdefault(expr, len(places))}"
                    per = self._optional_layout(expr.attr.per) or user
                    _, earlier = self._draws.setdefault(expr, (name, per))
                    if earlier is not per:
                        raise ModelError(
                            f"the draw `{expr}` is used at two scales, {(earlier or WHOLE).name} and "
                            f"{(per or WHOLE).name}. Say whose it is with per=, or make a second draw."
                        )

    def value(self, root: Expr, strength: Value | None = None) -> Value:
        """`strength` is what ck.strength stands for."""
        of_rule: dict[Expr, Value] = {}

        def unread(expr: Expr) -> Iterable[Expr]:
            if expr in self._values:
                return ()
            if expr.op == "name" and expr.attr not in self._named:
                source = self.source(expr.attr)
                if isinstance(source, DerivedDeclaration):
                    self.claim_draws(source.name, [source.formula], self.layout(source.scale))
                    return (source.formula,)
            return expr.args

        for expr in postorder([root], unread):
            if expr.op == "strength":
                if strength is None:
                    raise ModelError("ck.strength can be used only in a rule's actions.")
                of_rule[expr] = strength
            elif expr not in self._values:
                value = self._read(expr, [of_rule.get(arg) or self._values[arg] for arg in expr.args])
                varies = of_rule and any(arg in of_rule for arg in expr.args)
                (of_rule if varies else self._values)[expr] = value
        return of_rule.get(root) or self._values[root]

    def named(self, name: str) -> Value:
        return self._named.get(name) or self.value(Expr("name", attr=name))

    def within(self, expr: Expr, scale: Layout) -> Value:
        """An expression that must have one value at each entity of `scale`."""
        value = self.value(expr)
        if value.scale is not None and not scale.lies_within(value.scale):
            advice = (
                f"Bring it up with ck.mean(..., by={scale.name}) or ck.sum."
                if value.scale.lies_within(scale)
                else "Neither lies within the other: bring it up to a scale that they share."
            )
            raise ModelError(f"`{expr}` belongs to {value.scale.name}, not to {scale.name}. {advice}")
        return value.at(scale)

    def setting(self, expr: Expr, what: str, allowed: Callable[[Node], Node], rule: str) -> Node:
        """A number or a parameter that tunes a declaration, such as a threshold. It is always valid."""
        is_param = expr.op == "name" and isinstance(self.source(expr.attr), ParamDeclaration)
        value = self.value(expr) if is_param or expr.op == "value" else None
        if value is None or value.kind not in (INT, FLOAT):
            raise ModelError(f"{what} must be a number or a parameter, not `{expr}`.")
        if allowed(value.to(FLOAT).node) is not graph.TRUE:
            advice = f" Give parameter {expr.attr!r} bounds= that keep it so." if is_param else ""
            raise ModelError(f"{what} must be {rule}, and is `{expr}`.{advice}")
        return value.node

    def _read(self, expr: Expr, operands: list[Value]) -> Value:
        match expr.op:
            case "value":
                return constant(expr.attr)
            case "name":
                if expr.attr not in self._named:
                    self._named[expr.attr] = self._read_name(self.source(expr.attr))
                return self._named[expr.attr]
            case "id":
                return Value(self.layout(expr.attr).ids, INT, self.layout(expr.attr))
            case "clock":
                return self._read_clock(expr.attr)
            case "aggregate":
                return aggregate(expr, operands, self._optional_layout(expr.attr.by))
            case "draw":
                name, per = self._draws[expr]
                scale = finest([per, *(value.scale for value in operands)])
                luck = Luck(name, TICK, (scale or WHOLE).down((per or WHOLE).ids, per))
                return draw(expr, [value.at(scale) for value in operands], luck, scale)
        return elementwise(expr, operands)

    def _read_clock(self, name: str) -> Value:
        clock = self.catalogue.clock
        if name == "tick":
            return Value(TICK, INT)
        if name in ("dt", "time"):
            dt = graph.literal(clock.dt, FLOAT.dtype)
            return Value(dt if name == "dt" else graph.convert(TICK, FLOAT.dtype) * dt, FLOAT)
        if clock.start is None:
            raise ModelError(f"ck.{name} needs a calendar: ck.Model(..., dt='1D', start='2012-01-01').")
        return Value(clock.civil(TICK)[name], INT)

    def _read_name(self, source: Quantity | ParamDeclaration) -> Value:
        if isinstance(source, ParamDeclaration):
            limits = range_bounds(source.kind, source.range)
            return Value(graph.column(source.name, source.kind.dtype, ONE, limits), source.kind)
        scale = self.layout(source.scale)
        if isinstance(source, DerivedDeclaration):
            with located(source.title):
                value = self.within(source.formula, scale)
            if value.kind is INT and any(end is not None and end % 1 for end in source.range):
                value = value.to(FLOAT)
            return replace(value, node=clamped(value.node, source.range))
        assert isinstance(source, FieldDeclaration | InputDeclaration)
        if source.labels is not None and not source.labels.equals(scale.labels):
            raise ModelError(
                f"{source.title} was given data for other entities than {scale.name} has now. "
                f"Declare it again."
            )
        limits = range_bounds(source.kind, source.range)
        if isinstance(source, FieldDeclaration):
            return Value(
                graph.column(source.name, source.kind.dtype, scale.domain, limits), source.kind, scale
            )
        rows = source.rows
        if source.kind is FLOAT:
            found = bounds.of_array(rows)
            limits = bounds.Bounds(-math.inf, math.inf) if found.unbounded else limits
            limits = limits._replace(nan=found.nan)
        table = graph.table(rows.ravel(), domain_of(source.name, rows.size), bounds=limits)
        now = graph.at_most(TICK, graph.literal(len(rows) - 1, INT.dtype))
        index = (
            now if rows.ndim == 1 else now * graph.literal(scale.size, INT.dtype) + graph.row(scale.domain)
        )
        ended = graph.literal(len(rows), INT.dtype) <= TICK
        return missing_where(ended, Value(graph.gather(table, index), source.kind, scale))
