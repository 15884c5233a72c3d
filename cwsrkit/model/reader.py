"""Reads expressions against a model's declarations, giving their kind, scale and primitives."""

from __future__ import annotations

import copy
import functools
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cwsrkit.errors import ModelError
from cwsrkit.expr import graph
from cwsrkit.expr.graph import TICK, Node, postorder
from cwsrkit.expr.random import Luck
from cwsrkit.expr.subnormals import flushed
from cwsrkit.expr.types import INDEX, Array, domain_of
from cwsrkit.fields.kinds import BOOL, FLOAT, INT, Kind, category, pointer
from cwsrkit.fields.layout import WHOLE, Layout, finest
from cwsrkit.fields.population import Columns
from cwsrkit.model.aggregates import aggregate, roles
from cwsrkit.model.declarations import (
    Catalogue,
    Declaration,
    DerivedDeclaration,
    FieldDeclaration,
    InputDeclaration,
    ParamDeclaration,
    Quantity,
    ScaleDeclaration,
    SleepDeclaration,
    TrackDeclaration,
    WatchDeclaration,
    located,
)
from cwsrkit.model.deviations import Deviation
from cwsrkit.model.draws import draw
from cwsrkit.model.expression import Expr, as_expr, subexpressions
from cwsrkit.model.layouts import both_ways, laid_out
from cwsrkit.model.lookups import (
    NOBODY,
    Entries,
    as_comparable,
    as_pointer,
    drawn,
    interpolate,
    look_up,
    through,
)
from cwsrkit.model.memory import Need, remembered
from cwsrkit.model.neighbours import AT_PAIRS, PAIR, around, coordinate, path, shift
from cwsrkit.model.normalising import fused
from cwsrkit.model.pairs import Pairs, end_of
from cwsrkit.model.sources import clamped, parameter_column, read_clock, read_data
from cwsrkit.model.trends import Trend
from cwsrkit.model.values import Value, constant, elementwise
from cwsrkit.model.verbs import Event


class Reader:
    """What it has read is remembered, so it is good only while declarations are added, not changed."""

    def __init__(self, catalogue: Catalogue, capacities: Mapping[str, int] | None = None) -> None:
        self.catalogue, self.capacities = catalogue, capacities or {}
        self.spaces: dict[tuple[object, ...], tuple[list[Pairs], object]] = {}
        # Of the lists of pairs, which values rest on.
        self.needs: dict[Node, Need] = {}
        self._layouts: dict[str, Layout] = {}
        self._named: dict[str, Value] = {}
        self._values: MutableMapping[Expr, Value] = {}
        self._draws: MutableMapping[Expr, tuple[str, Layout | None]] = {}
        # Each draw's place among those of an owner, which may claim them in several goes.
        self._places: dict[str, dict[Expr, int]] = {}
        self._trends: dict[str, Trend] = {}
        self._deviations: dict[str, Deviation] = {}
        self._sleeps: tuple[int, list[SleepDeclaration]] = 0, []
        self.events: dict[Event, Value] = {}

    def fork(self) -> Reader:
        """For a passing question, which should leave nothing behind."""
        other = copy.copy(self)
        other._values, other._draws = ChainMap({}, self._values), ChainMap({}, self._draws)
        other._places = {}
        other.events, other.spaces, other.needs = dict(self.events), dict(self.spaces), dict(self.needs)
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
            with located(declared.title):
                parent = None if declared.parent is None else self.layout(declared.parent)
                self._layouts[name] = laid_out(self.catalogue, declared, parent, self.capacities)
        return self._layouts[name]

    def arcs(self, name: str) -> Layout:
        """A network's edges, each both ways if it is undirected."""
        network, key = self.catalogue.find(name, ScaleDeclaration).network, f"{name}.both ways"
        if network is None or network.directed:
            return self.layout(name)
        if key not in self._layouts:
            self._layouts[key] = both_ways(self.layout(name))
        return self._layouts[key]

    def _optional_layout(self, name: str | None) -> Layout | None:
        return None if name is None else self.layout(name)

    def grouped_by(self, aggregate: Expr) -> Value | None:
        """The pointer or category that an aggregate groups by, if it is not a scale."""
        by, group = aggregate.attr.by, roles(aggregate).get("group")
        if group is None and (
            by is None or isinstance(self.catalogue.declarations.get(by), ScaleDeclaration | None)
        ):
            return None
        value = self.named(by) if group is None else self.value(group)
        if value.kind is BOOL:
            return Value(
                graph.convert(value.node, INDEX), category(("False", "True")), value.scale, value.fault
            )
        if not (value.kind.target or value.kind.values):
            raise ModelError(
                f"by= takes a scale, a pointer or a category, and {group if by is None else by} holds "
                f"{value.kind.plural}."
            )
        return value

    def groups(self, aggregate: Expr) -> Layout:
        by = self.grouped_by(aggregate)
        if by and by.kind.values:
            return Layout(f"values of {'|'.join(by.kind.values)}", "meso", pd.Index(by.kind.values))
        return self._optional_layout(by.kind.target if by else aggregate.attr.by) or WHOLE

    def source(self, name: str) -> Quantity | ParamDeclaration:
        return self.catalogue.find(name, Quantity, ParamDeclaration, noun="field or parameter")  # type: ignore[return-value]

    def own_operands(self, expr: Expr) -> Sequence[Expr]:
        """Those that are read at the expression's own scale, or a coarser one."""
        if expr.op in ("aggregate", "around", "path", "shift", "fuse", "down"):
            return expr.args if expr.op in ("fuse", "down") else ()
        return expr.args[1:] if expr.op == "index" else self.operands(expr)

    def _members(self, aggregate: Expr) -> Layout | None:
        by = aggregate.attr.by
        named = (
            []
            if by is None or isinstance(self.catalogue.declarations.get(by), ScaleDeclaration | None)
            else [Expr("name", attr=by)]
        )
        return self.mentioned_scale(
            [*(part for role, part in roles(aggregate).items() if role != "empty"), *named]
        )

    def _scale_of(self, expr: Expr) -> Layout | None:
        attr = expr.attr
        match expr.op:
            case "name":
                source = self.source(attr)
                return self.layout(source.scale) if isinstance(source, Quantity) else None
            case "aggregate":
                by = self.grouped_by(expr)
                if attr.function == "rank" or (by and by.kind.values):
                    return self._members(expr)
                return None if self.groups(expr) is WHOLE else self.groups(expr)
            case "around" if "centre" in attr.options:
                return self.mentioned_scale([roles(expr)["centre"]])
            case "shift":
                return self.mentioned_scale(expr.args)
            case "path":
                return self.layout(self.named(f"{attr.of}.source").kind.target)
            case "end":
                return self.arcs(attr.of)
            case "trend" | "deviation":
                return self.value(expr).scale
            case "id" | "parent" | "placed" | "axis" | "around":
                return self.layout(getattr(attr, "of", attr))
        return self._optional_layout(getattr(attr, "per", None))

    def mentioned_scale(self, exprs: Iterable[Expr]) -> Layout | None:
        """The finest scale that these mention. An aggregate counts as its `by=`, and x[p] as p."""
        scales = [self._scale_of(expr) for expr in postorder(exprs, self.own_operands)]
        # Finest first, or two unrelated scales could be compared before the one that joins them.
        return finest(sorted(scales, key=lambda scale: -len(scale.lineage) if scale else 0))

    def _inner(self, expr: Expr, user: Layout | None) -> Iterator[tuple[Expr, Layout | None]]:
        """The operands that are read at another scale than the expression's, each with that scale."""
        if expr.op == "aggregate":
            for role, part in roles(expr).items():
                yield part, self._scale_of(expr) if role == "empty" else self._members(expr)
        elif expr.op == "around":
            for role, part in roles(expr).items():
                own = (
                    user
                    if role in ("turn", "centre") and "centre" in expr.attr.options
                    else self.layout(expr.attr.of)
                )
                yield part, PAIR if role in AT_PAIRS else own
        elif expr.op == "path":
            yield from zip(expr.args, (self._scale_of(expr), self.layout(expr.attr.of)), strict=True)
        elif expr.op in ("index", "shift"):
            for part in expr.args[: 1 if expr.op == "index" else 2]:
                yield part, self.mentioned_scale(expr.args[:1])

    def _claim_groups(self, owner: str, exprs: Iterable[Expr]) -> None:
        """An aggregate's scale is known only once its `by=` has been read, which may draw."""
        for expr in subexpressions(exprs):
            if expr.op == "aggregate" and (group := roles(expr).get("group")) is not None:
                self.claim_draws(f"{owner}#by", [group], self.mentioned_scale([group]))

    def scale_for(self, owner: str, exprs: Sequence[Expr]) -> Layout | None:
        """`mentioned_scale`, of expressions whose draws have not been claimed."""
        self._claim_groups(owner, exprs)
        return self.mentioned_scale(exprs)

    def claim_draws(self, owner: str, exprs: Iterable[Expr], scale: Layout | None) -> None:
        """Name the draws that `owner` is the first to use, and fix whose they are."""
        exprs, places = list(exprs), self._places.setdefault(owner, {})
        self._claim_groups(owner, exprs)
        pending = [(exprs, scale)]
        for roots, user in pending:
            for expr in postorder(roots, self.own_operands):
                pending += [([part], at) for part, at in self._inner(expr, user)]
                if expr.op == "draw":
                    name = expr.attr.name or f"{owner}#{places.setdefault(expr, len(places))}"
                    per = self._optional_layout(expr.attr.per) or user
                    _, earlier = self._draws.setdefault(expr, (name, per))
                    if earlier is not per:
                        raise ModelError(
                            f"the draw `{expr}` is used at two scales, {(earlier or WHOLE).name} and "
                            f"{(per or WHOLE).name}. Say whose it is with per=, or make a second draw."
                        )

    def draw_name(self, expr: Expr) -> str:
        return self._draws[expr][0]

    def emptiness(self, exprs: Iterable[Expr], scale: Layout, strength: Value | None = None) -> Node:
        """Where a pointer that these read through is empty."""

        def unfolded(expr: Expr) -> Sequence[Expr]:
            source = self.source(expr.attr) if expr.op == "name" else None
            return [source.formula] if isinstance(source, DerivedDeclaration) else self.own_operands(expr)

        indexes = [
            self.value(expr.args[1], strength) for expr in postorder(exprs, unfolded) if expr.op == "index"
        ]
        return graph.any_of(index.at(scale).node < 0 for index in indexes if index.kind.target)

    def asleep(self, scale: Layout) -> Node:
        # Every rule asks, and looking through all the declarations each time would be quadratic.
        if self._sleeps[0] != len(self.catalogue.declarations):
            self._sleeps = len(self.catalogue.declarations), self.catalogue.all(SleepDeclaration)
        sleeps = [item for item in self._sleeps[1] if self.layout(item.members) in scale.lineage]
        values = [self.free_value(item.name, item.condition).at(scale) for item in sleeps]
        return graph.any_of(value.node & ~value.fault for value in values)

    def constant_of(self, field: FieldDeclaration) -> Node:
        """The first value of a field that starts from one number, string or label."""
        assert not isinstance(field.first, Expr)
        if not field.kind.target:
            return graph.literal(field.first.item(), field.kind.dtype)
        label = as_expr(None if pd.isna(field.first.item()) else field.first.item())
        found = as_pointer(label, self.value(label), self.layout(field.kind.target))
        return graph.select(found.fault, -1, found.node)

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
                value = self.combined(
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
        if value.scale is not None and value.scale.doubled and value.scale.parent is scale:
            # An undirected edge's own fields see it the way that it was given.
            forward = graph.row(scale.domain) * 2
            return Value(
                graph.gather(value.node, forward), value.kind, scale, graph.gather(value.fault, forward)
            )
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
        self.claim_draws(owner, [expr], self.scale_for(owner, [expr]))
        return self.value(expr)

    def trend(self, name: str) -> Trend:
        if name not in self._trends:
            track = self.catalogue.find(name, TrackDeclaration)
            self._trends[name] = Trend(track, self.free_value(name, track.formula))
        return self._trends[name]

    def deviation(self, name: str) -> Deviation:
        if name not in self._deviations:
            watch = self.catalogue.find(name, WatchDeclaration)
            self.claim_draws(name, watch.measured, self.scale_for(name, watch.measured))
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
        if expr.op in ("interp", "around", "path"):
            return expr.args[:1] if expr.op == "interp" else ()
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

    def combined(self, expr: Expr, operands: list[Value]) -> Value:
        """An expression, given the values of its operands."""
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
            case "parent" | "placed":
                scale, parent = self.layout(attr.of), self.layout(attr.parent)
                if parent is not scale.parent:
                    raise ModelError(f"{scale.name} no longer lies within {parent.name}. Take .parent again.")
                rows = (
                    scale.index_in(parent)
                    if expr.op == "parent"
                    else graph.table(scale.rows_in(parent), scale.domain)
                )
                return Value(rows, pointer(parent.name), scale)
            case "random":
                return drawn(self.layout(attr.of), operands[0])
            case "clock":
                return read_clock(self.catalogue.clock, attr)
            case "aggregate":
                if (share := roles(expr).get("q")) is not None:
                    self.setting(share, "a quantile's q", lambda x: (x >= 0) & (x <= 1), "from 0 to 1")
                skipped = functools.partial(
                    self.emptiness, [part for role, part in roles(expr).items() if role != "empty"]
                )
                return aggregate(expr, operands, self.groups(expr), self.grouped_by(expr), skipped)
            case "around":
                return around(self, expr)
            case "path":
                return path(self, expr)
            case "shift":
                return shift(expr, *operands)
            case "axis":
                return coordinate(self.layout(attr.of), "yx".index(attr.statistic))
            case "end":
                return Value(
                    end_of(self, attr.of, attr.end),
                    self.named(f"{attr.of}.{attr.end}").kind,
                    self.arcs(attr.of),
                )
            case "none":
                return NOBODY
            case "own":
                raise ModelError(
                    f"`{expr}` means something only inside an aggregate over neighbours. Leave ck.own out."
                )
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
        target = next((v.kind.target for v in operands if v.kind.target and v.kind != NOBODY.kind), None)
        if target and expr.op in ("==", "!=", "where"):
            pairs = zip(expr.args[-2:], operands[-2:], strict=True)
            read = as_pointer if expr.op == "where" else as_comparable
            operands = [*operands[:-2], *(read(*pair, self.layout(target)) for pair in pairs)]
        return elementwise(expr, operands)

    def _read_name(self, source: Quantity | ParamDeclaration) -> Value:
        if isinstance(source, ParamDeclaration):
            if source.value.ndim:
                raise ModelError(
                    f"{source.title} is an array. Take one entry, as in {source.name}[category], or use "
                    "ck.interp."
                )
            return Value(parameter_column(source), source.kind)
        scale = self.layout(source.scale)
        if not isinstance(source, DerivedDeclaration):
            assert isinstance(source, FieldDeclaration | InputDeclaration)
            return read_data(source, scale, self._optional_layout(source.kind.target or None))
        with located(source.title):
            value = self.within(source.formula, scale)
        if value.kind is INT and any(end is not None and end % 1 for end in source.range):
            value = value.to(FLOAT)
        return replace(value, node=clamped(value.node, source.range))

    def shown(self, kind: Kind, stored: Array, state: Columns | None = None) -> Array:
        """Stored values as users know them. Without a state, a pointer is given as its target's id."""
        if not kind.target:
            return kind.shown(stored)
        target, is_empty = self.layout(kind.target), stored < 0
        labels = target.labels_of(np.asarray(target.ids_at(np.maximum(stored, 0), state)))
        return (
            np.where(is_empty, np.nan, labels.astype(float if labels.dtype.kind in "if" else object))
            if is_empty.any()
            else labels
        )
