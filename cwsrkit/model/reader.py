"""Reads expressions against a model's declarations, giving their kind, scale and primitives."""

from __future__ import annotations

import copy
from collections import ChainMap
from collections.abc import Callable, Iterable, MutableMapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cwsrkit.errors import ModelError
from cwsrkit.expr import graph
from cwsrkit.expr.graph import TICK, Node, postorder
from cwsrkit.expr.random import Luck
from cwsrkit.expr.subnormals import flushed
from cwsrkit.expr.types import INDEX, Array, domain_of
from cwsrkit.fields.kinds import BOOL, FLOAT, INT, Kind, pointer
from cwsrkit.fields.layout import WHOLE, Layout, finest
from cwsrkit.fields.reach import Reach
from cwsrkit.model.aggregates import aggregate
from cwsrkit.model.declarations import (
    Catalogue,
    Declaration,
    DerivedDeclaration,
    FieldDeclaration,
    InputDeclaration,
    ParamDeclaration,
    Quantity,
    ScaleDeclaration,
    TrackDeclaration,
    WatchDeclaration,
    located,
)
from cwsrkit.model.deviations import Deviation
from cwsrkit.model.draws import draw
from cwsrkit.model.expression import Expr
from cwsrkit.model.lookups import Entries, as_pointer, interpolate, look_up, through
from cwsrkit.model.memory import remembered
from cwsrkit.model.normalising import fused
from cwsrkit.model.sources import clamped, parameter_column, read_clock, read_data
from cwsrkit.model.trends import Trend
from cwsrkit.model.values import Value, constant, elementwise
from cwsrkit.model.verbs import Event


def _own_operands(expr: Expr) -> Sequence[Expr]:
    """Those that are at the expression's own scale, or a coarser one."""
    return () if expr.op == "aggregate" else expr.args[1:] if expr.op == "index" else expr.args


class Reader:
    """What it has read is remembered, so it is good only while declarations are added, not changed."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self._layouts: dict[str, Layout] = {}
        self._named: dict[str, Value] = {}
        self._values: MutableMapping[Expr, Value] = {}
        self._draws: MutableMapping[Expr, tuple[str, Layout | None]] = {}
        self._trends: dict[str, Trend] = {}
        self._deviations: dict[str, Deviation] = {}
        self.events: dict[Event, Value] = {}

    def fork(self) -> Reader:
        """For a passing question, which should leave nothing behind."""
        other = copy.copy(self)
        other._values, other._draws = ChainMap({}, self._values), ChainMap({}, self._draws)
        other.events = dict(self.events)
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

    def grouping_pointer(self, by: str | None) -> Value | None:
        if by is None or isinstance(self.catalogue.declarations.get(by), ScaleDeclaration | None):
            return None
        value = self.named(by)
        if not value.kind.target:
            raise ModelError(
                f"by= takes a scale or a pointer, and {by} holds {value.kind.plural}. Use where= to pick."
            )
        return value

    def _groups(self, by: str | None) -> Layout | None:
        followed = self.grouping_pointer(by)
        return self._optional_layout(followed.kind.target if followed else by)

    def source(self, name: str) -> Quantity | ParamDeclaration:
        return self.catalogue.find(name, Quantity, ParamDeclaration, noun="field or parameter")  # type: ignore[return-value]

    def mentioned_scale(self, exprs: Iterable[Expr]) -> Layout | None:
        """The finest scale that these mention. An aggregate counts as its `by=`, and x[p] as p."""
        scales: list[Layout | None] = []
        for expr in postorder(exprs, _own_operands):
            if expr.op == "name":
                source = self.source(expr.attr)
                scales.append(self.layout(source.scale) if isinstance(source, Quantity) else None)
            elif expr.op == "aggregate":
                scales.append(self._groups(expr.attr.by))
            elif expr.op in ("trend", "deviation"):
                scales.append(self.value(expr).scale)
            elif expr.op in ("id", "parent"):
                scales.append(self.layout(getattr(expr.attr, "of", expr.attr)))
            else:
                scales.append(self._optional_layout(getattr(expr.attr, "per", None)))
        # Finest first, or two unrelated scales could be compared before the one that joins them.
        return finest(sorted(scales, key=lambda scale: -len(scale.lineage) if scale else 0))

    def claim_draws(self, owner: str, exprs: Iterable[Expr], scale: Layout | None) -> None:
        """Name the draws that `owner` is the first to use, and fix whose they are."""
        places: dict[Expr, int] = {}
        pending = [(list(exprs), scale)]
        for roots, user in pending:
            for expr in postorder(roots, _own_operands):
                if expr.op == "aggregate":
                    parts = dict(zip(("value", "where", *expr.attr.options), expr.args, strict=True))
                    empty = [parts.pop("empty")] if "empty" in parts else []
                    by = [Expr("name", attr=expr.attr.by)] if self.grouping_pointer(expr.attr.by) else []
                    pending.append((list(parts.values()), self.mentioned_scale([*parts.values(), *by])))
                    pending.append((empty, self._groups(expr.attr.by)))
                elif expr.op == "index":
                    pending.append((list(expr.args[:1]), self.mentioned_scale(expr.args[:1])))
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
            return self.operands(expr)

        for expr in postorder([root], unread):
            if expr.op == "strength":
                if strength is None:
                    raise ModelError("ck.strength can be used only in a rule's actions.")
                of_rule[expr] = strength
            elif expr not in self._values:
                value = self._read(
                    expr, [of_rule.get(arg) or self._values[arg] for arg in self.operands(expr)]
                )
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

    def free_value(self, owner: str, expr: Expr) -> Value:
        """An expression that is at whatever scale it mentions."""
        self.claim_draws(owner, [expr], self.mentioned_scale([expr]))
        return self.value(expr)

    def trend(self, name: str) -> Trend:
        if name not in self._trends:
            track = self.catalogue.find(name, TrackDeclaration)
            self._trends[name] = Trend(track, self.free_value(name, track.formula))
        return self._trends[name]

    def deviation(self, name: str) -> Deviation:
        if name not in self._deviations:
            watch = self.catalogue.find(name, WatchDeclaration)
            self.claim_draws(name, watch.measured, self.mentioned_scale(watch.measured))
            tolerance = self.setting(watch.tolerance, "tolerance=", lambda x: x >= 0, "0 or more")
            decay = self.setting(watch.decay, "decay=", lambda x: (x >= 0) & (x <= 1), "from 0 to 1")
            settings = graph.convert(tolerance, FLOAT.dtype), graph.convert(decay, FLOAT.dtype)
            self._deviations[name] = Deviation(
                watch, [self.value(expr) for expr in watch.measured], *settings
            )
        return self._deviations[name]

    def is_array(self, expr: Expr) -> bool:
        source = self.source(expr.attr) if expr.op == "name" else None
        return expr.op == "numbers" or (isinstance(source, ParamDeclaration) and source.value.ndim > 0)

    def _entries(self, expr: Expr) -> Entries:
        if expr.op == "numbers":
            return Entries(
                graph.table(flushed(np.array(expr.attr)), domain_of("numbers", len(expr.attr))), FLOAT
            )
        if not self.is_array(expr):
            raise ModelError(f"`{expr}` is not an array. Give a list of numbers, or m.param(name, [...]).")
        source = self.catalogue.find(expr.attr, ParamDeclaration)
        return Entries(parameter_column(source), source.kind, source.labels)

    def operands(self, expr: Expr) -> Sequence[Expr]:
        """Those that have a value at each entity, which a whole array has not."""
        if expr.op == "interp":
            return expr.args[:1]
        return expr.args[1:] if expr.op == "index" and self.is_array(expr.args[0]) else expr.args

    def _read_index(self, expr: Expr, operands: list[Value]) -> Value:
        index = operands[-1]
        if len(operands) == 1:
            entries, label = self._entries(expr.args[0]), expr.args[1].attr
            if expr.args[1].op == "value" and label in entries.labels:
                index = constant(entries.labels.index(label))
            return look_up(expr, entries, index)
        value = operands[0]
        if not index.kind.target and value.scale is None:
            raise ModelError(
                f"in `{expr}`, `{expr.args[0]}` is one value. Only a field or an array can be indexed."
            )
        if not index.kind.target:
            assert value.scale is not None
            index = as_pointer(expr.args[1], index, value.scale)
        return through(expr, value, index, self.layout(index.kind.target))

    def _read_event(self, event: Event) -> Value:
        if event not in self.events:
            scale = self._optional_layout(event.per)
            column = remembered(
                f"event {event.event!r} in {event.per}", "happened", BOOL.dtype, (scale or WHOLE).domain
            )
            self.events[event] = Value(column, BOOL, scale)
        return self.events[event]

    def _read(self, expr: Expr, operands: list[Value]) -> Value:
        attr = expr.attr
        match expr.op:
            case "value":
                return constant(attr)
            case "name":
                if attr not in self._named:
                    self._named[attr] = self._read_name(self.source(attr))
                return self._named[attr]
            case "id":
                return Value(self.layout(attr).ids, INT, self.layout(attr))
            case "parent":
                scale, parent = self.layout(attr.of), self.layout(attr.parent)
                if parent is not scale.parent:
                    raise ModelError(f"{scale.name} no longer lies within {parent.name}. Take .parent again.")
                return Value(Reach(scale, parent).rows, pointer(parent.name), scale)
            case "random":
                size = graph.literal(self.layout(attr.of).size, INDEX)
                row = graph.at_most(
                    graph.convert(operands[0].node * graph.convert(size, FLOAT.dtype), INDEX), size - 1
                )
                return Value(row, pointer(attr.of), operands[0].scale)
            case "clock":
                return read_clock(self.catalogue.clock, attr)
            case "aggregate":
                return aggregate(expr, operands, self._groups(attr.by), self.grouping_pointer(attr.by))
            case "draw":
                name, per = self._draws[expr]
                owner = finest([per, *(value.scale for value in operands)])
                luck = Luck(name, TICK, (owner or WHOLE).down((per or WHOLE).ids, per))
                return draw(expr, [value.at(owner) for value in operands], luck, owner)
            case "index":
                return self._read_index(expr, operands)
            case "interp":
                return interpolate(expr, operands[0], *map(self._entries, expr.args[1:]))
            case "fuse" | "down":
                return fused(self, expr)
            case "trend":
                return self.trend(attr.of).read(attr.statistic, attr.lag)
            case "deviation":
                return self.deviation(attr.of).read(attr.statistic)
            case "happened":
                return self._read_event(attr)
        target = next((value.kind.target for value in operands if value.kind.target), None)
        if target and expr.op in ("==", "!=", "where"):
            pairs = zip(expr.args[-2:], operands[-2:], strict=True)
            operands = [*operands[:-2], *(as_pointer(*pair, self.layout(target)) for pair in pairs)]
        return elementwise(expr, operands)

    def _read_name(self, source: Quantity | ParamDeclaration) -> Value:
        if isinstance(source, ParamDeclaration):
            if source.value.ndim:
                raise ModelError(
                    f"{source.title} is an array. Take one entry, as in {source.name}[category], or use ck.interp."
                )
            return Value(parameter_column(source), source.kind)
        scale = self.layout(source.scale)
        if not isinstance(source, DerivedDeclaration):
            assert isinstance(source, FieldDeclaration | InputDeclaration)
            return read_data(source, scale)
        with located(source.title):
            value = self.within(source.formula, scale)
        if value.kind is INT and any(end is not None and end % 1 for end in source.range):
            value = value.to(FLOAT)
        return replace(value, node=clamped(value.node, source.range))

    def shown(self, kind: Kind, stored: Array) -> Array:
        """Stored values as users know them."""
        if not kind.target:
            return kind.shown(stored)
        labels = self.layout(kind.target).labels
        return (
            stored.astype(INT.dtype)
            if labels is None or isinstance(labels, pd.RangeIndex)
            else np.asarray(np.asarray(labels)[stored])
        )
