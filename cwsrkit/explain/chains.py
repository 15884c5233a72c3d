"""Causal chains: the strongest contributor to a value, then to what that rule read, and so on into
the past.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from cwsrkit.errors import ModelError
from cwsrkit.explain.moments import past_tick
from cwsrkit.explain.tallies import OUTSIDE, as_number, moves
from cwsrkit.explain.viewpoint import Viewpoint, one_row
from cwsrkit.expr.graph import Node, convert, gather, is_number, literal, select
from cwsrkit.expr.types import FLOAT, INT
from cwsrkit.fields.layout import Layout, describe_entity
from cwsrkit.model import actions
from cwsrkit.model.actions import AnyAction, Transfer
from cwsrkit.model.aggregates import roles
from cwsrkit.model.declarations import DerivedDeclaration, FieldDeclaration, ProcedureDeclaration, Quantity
from cwsrkit.model.expression import Expr, subexpressions
from cwsrkit.model.grading import reference_of
from cwsrkit.model.neighbours import SETTINGS
from cwsrkit.model.page import Page, Shown, Table
from cwsrkit.model.spaces import Neighbours
from cwsrkit.model.wording import number_text
from cwsrkit.numpy_kernels.evaluation import evaluate
from cwsrkit.program.lowering import Lowered
from cwsrkit.program.state_engine import Effect
from cwsrkit.runtime.changes import Change
from cwsrkit.runtime.culprits import members_of
from cwsrkit.runtime.recorder import series
from cwsrkit.runtime.timeline import Timeline

_FIRST_LOOK, _LONGEST = 64, 1000


class Link(NamedTuple):
    """In the step from `tick`, `cause` helped to take `field` at `entity` from `before` to `after`."""

    tick: int
    cause: str
    field: str
    entity: dict[str, Any]
    before: Any
    after: Any


@dataclass(frozen=True, repr=False)
class CausalChain(Shown, Sequence[Link]):
    """What `World.causal_chain` returns: a sequence of `Link`s, each strictly earlier than the one before.

    Attributes:
        subject: The value that it explains, in words.
        links: The links, the latest first.
    """

    subject: str
    links: list[Link]

    def __getitem__(self, place: Any) -> Any:
        return self.links[place]

    def __len__(self) -> int:
        return len(self.links)

    @property
    def causes(self) -> list[str]:
        """The `cause` of each link, the latest first."""
        return [link.cause for link in self.links]

    def to_frame(self) -> pd.DataFrame:
        """The links as a table, with a row for each."""
        return pd.DataFrame(self.links, columns=Link._fields)

    def table(self) -> Table:
        rows: list[tuple[str, ...]] = [
            (str(tick), cause, field + describe_entity(entity), number_text(before), number_text(after))
            for tick, cause, field, entity, before, after in self.links
        ]
        return Table(("tick", "cause", "changed", "from", "to"), rows)

    def page(self) -> Page:
        return Page(
            f"What led to {self.subject}{'' if self.links else ': nothing has changed it.'}", [self.table()]
        )


class _Spot(NamedTuple):
    """`entity` is the id of the one that has the row."""

    field: str
    row: int
    entity: int


def _outstanding_member(view: Viewpoint, aggregate: Expr) -> Viewpoint | None:
    """The member that is largest in size, or for `min` the least."""
    reader = view.lowered.reader
    members, inside = members_of(reader, view.state, aggregate, view.scale, view.row)
    nodes = [reader.value(arg).at(members).node for arg in aggregate.args[:2]]
    values, included = evaluate([convert(nodes[0], FLOAT), nodes[1]], view.state)
    sizes = {"min": -values, "max": values}.get(aggregate.attr.function, np.abs(values))
    if not inside.any():
        return None
    return view.moved(members, int(np.where(inside, np.where(included, sizes, -1e308), -np.inf).argmax()))


def _neighbour_read(view: Viewpoint, expr: Expr) -> list[tuple[Expr, Viewpoint]]:
    """The fields that an aggregate over neighbours reads, at the neighbour for which they are largest."""
    reader = view.lowered.reader
    if expr.op != "around" or expr.attr.function == "random":
        return []
    scale, parts = reader.layout(expr.attr.of), roles(expr)
    plain = [
        part
        for part in _conjuncts(parts["value"])
        if not any(e.op in ("draw", "own") for e in subexpressions([part]))
    ]
    plain = (
        [part for part in plain if scale.lies_within(reader.mentioned_scale([part]) or scale)]
        if not expr.attr.by
        else [
            part
            for part in plain
            if not any(
                str(e.attr).startswith(f"{expr.attr.by}.") for e in subexpressions([part]) if e.op == "name"
            )
        ]
    )
    settings = {role: parts[role] for role in SETTINGS if role in parts}
    found = []
    for part in plain:
        space = Neighbours(expr.attr._replace(options=()), **settings)
        (row,) = view.at(scale).read(view.lowered.asked(space.argmax(abs(part))).node)
        found += [(part, view.moved(scale, row))] if row >= 0 else []
    return found


def _conjuncts(expr: Expr) -> list[Expr]:
    return [part for arg in expr.args for part in _conjuncts(arg)] if expr.op in ("&", "*") else [expr]


def spots_read(view: Viewpoint, exprs: Sequence[Expr]) -> list[_Spot]:
    """The stored fields behind some expressions, each at the entity that matters to this one."""
    reader, spots, seen = view.lowered.reader, [], set()
    pending = [(expr, view) for expr in exprs]
    for expr, at in pending:
        if (expr, at.scale, at.row) in seen:
            continue
        seen.add((expr, at.scale, at.row))
        source = reader.source(expr.attr) if expr.op == "name" else None
        if isinstance(source, FieldDeclaration):
            owner = at.at(reader.layout(source.scale))
            spots.append(_Spot(source.name, owner.row, owner.read(owner.scale.ids)[0]))
        elif isinstance(source, DerivedDeclaration):
            pending.append((source.formula, at))
        elif expr.op == "aggregate":
            member = _outstanding_member(at, expr)
            pending += [(arg, member) for arg in expr.args[:2] if member]
        elif expr.op == "index" and not reader.is_array(expr.args[0]):
            index = reader.value(expr.args[1])
            target = (
                reader.layout(index.kind.target) if index.kind.target else reader.value(expr.args[0]).scale
            )
            (row,) = at.at(index.scale or at.scale).read(index.node)
            pending.append((expr.args[1], at))
            pending += [(expr.args[0], at.moved(target, row))] if target and 0 <= row < target.size else []
        elif expr.op in ("around", "path", "shift", "end"):
            pending += _neighbour_read(at, expr)
        elif expr.op in ("trend", "deviation"):
            pending += [(part, at) for part in reader.catalogue.declarations[expr.attr.of].expressions()[:2]]
        else:
            pending += [(arg, at) for arg in expr.args]
    return list(dict.fromkeys(spots))


def _looks_back(tick: int) -> Iterator[range]:
    """Ever longer stretches of the steps before a tick."""
    length = _FIRST_LOOK
    while tick > 0:
        yield range(max(0, tick - length), tick)
        tick, length = tick - length, min(length * 8, 1 << 18)


def _pushes(lowered: Lowered, spots: Sequence[_Spot]) -> dict[tuple[_Spot, str], Node]:
    """How hard each cause pushed, against the field's reference, in a step that changed the value."""
    found = {}
    for spot in spots:
        field = lowered.quantities.get(spot.field)
        if not isinstance(field, FieldDeclaration):
            continue
        merge, scale, row = (
            lowered.merge_of(field.name),
            lowered.reader.layout(field.scale),
            literal(spot.row, INT),
        )
        pushes = {cause: select(merge.new.eq(merge.old), 0, moved) for cause, moved in moves(merge).items()}
        for step in lowered.commit.steps[field.name]:
            if step.cause in lowered.procedures:
                pushes[step.cause] = as_number(step.after) - as_number(step.before)
        is_its = gather(scale.alive & scale.ids.eq(literal(spot.entity, INT)), row)
        for cause, moved in pushes.items():
            size = (
                abs(convert(moved, FLOAT)) / reference_of(lowered.reader, field)
                if field.kind.name in ("float", "int")
                else convert(~moved.eq(0), FLOAT)
            )
            found[spot, cause] = select(is_its, gather(size, row), 0)
    return found


def _strongest(
    timeline: Timeline, spots: Sequence[_Spot], tick: int, only: str | None
) -> tuple[_Spot, str, int] | None:
    """Of each spot's latest change before `tick`, the strongest push."""
    for steps in _looks_back(tick):
        segments = timeline.observe(lambda lowered: _pushes(lowered, spots), steps)
        keys = dict.fromkeys(key for segment in segments for key in segment.values if only in (None, key[1]))
        pushes = {key: series(segments, key) for key in keys}
        latest: dict[_Spot, tuple[int, float, str]] = {}
        for (spot, cause), sizes in pushes.items():
            for place in np.flatnonzero(sizes)[-1:]:
                latest[spot] = max(
                    latest.get(spot, (-1, 0.0, "")), (steps[place], sizes[place], cause), key=lambda x: x[:2]
                )
        for when, change in timeline.changes_between(steps[0] + 1, steps[-1] + 1) if only is None else ():
            for spot in spots:
                is_hit = (
                    isinstance(change, Change)
                    and change.name == spot.field
                    and (change.rows is None or spot.entity in change.rows)
                )
                if is_hit and when - 1 >= latest.get(spot, (-1,))[0]:
                    latest[spot] = when - 1, np.inf, OUTSIDE
        if latest:
            spot = max(latest, key=lambda spot: latest[spot][1])
            return spot, latest[spot][2], latest[spot][0]
    return None


def _writer(view: Viewpoint, effect: Effect) -> tuple[Layout, int]:
    """The entity, of the scale that wrote, which did most to the one in view."""
    firing = view.lowered.firings[effect.cause]
    size = (
        abs(convert(effect.deed.value, FLOAT)) if effect.deed and effect.verb == "add" else literal(0, FLOAT)
    )
    fired = effect.fired
    if effect.deed and effect.verb == "set" and effect.writer is not None:
        fired = fired & effect.deed.ids.eq(effect.reach.down(effect.writer))
    made, rows, sizes = evaluate([fired, effect.reach.rows, size], view.state)
    row = int(np.where(rows == view.row, np.where(made, sizes, -1), -2).argmax())
    if effect.reach.members is not firing.origin.members:
        return effect.reach.members, row
    return firing.rule.scale, view.moved(firing.origin.members, row).read(firing.origin.rows)[0]


def _fired_at(timeline: Timeline, view: Viewpoint, effect: Effect) -> int:
    """The tick whose state the rule read."""
    after, tick = view.lowered.rules[effect.cause].after, view.state.tick
    is_otherwise = bool(effect.deed and effect.deed.is_otherwise)
    if is_otherwise and effect.verb != "ramp":
        return tick
    if effect.verb != "ramp" and (after is None or is_number(after.value.node)):
        return tick if after is None else max(0, tick + 1 - int(after.value.node.attr))

    def delay(lowered: Lowered) -> dict[str, Node]:
        """Of a firing, or 0 if there is none."""
        firing = lowered.firings.get(effect.cause)
        if firing is None:
            return {}
        where = firing.at(
            firing.failed if is_otherwise else firing.fires, lowered.reader.layout(view.scale.name)
        )
        ticks = literal(1, INT) if is_otherwise or firing.rule.after is None else firing.rule.after.value.node
        return {"delay": gather(select(where, ticks, 0), literal(view.row, INT))}

    for steps in _looks_back(tick + 1):
        delays, ages = series(timeline.observe(delay, steps), "delay"), tick + 1 - np.array(steps)
        # A ramp may have landed long before this step.
        landed = (delays > 0) & (delays <= ages) if effect.verb == "ramp" else delays == ages
        for place in np.flatnonzero(landed)[-1:]:
            return steps[place]
    return tick


def _what_it_read(
    timeline: Timeline, view: Viewpoint, field: str, cause: str
) -> tuple[Viewpoint, list[Expr]]:
    declared = view.lowered.catalogue.declarations[cause]
    if isinstance(declared, ProcedureDeclaration):
        # Which other entities a visit read is not kept, so the chain follows this one's own fields.
        fields = [
            view.lowered.quantities[name] for name in declared.mentions if name in view.lowered.quantities
        ]
        return view, [
            Expr("name", attr=item.name)
            for item in fields
            if view.scale.lies_within(view.lowered.reader.layout(item.scale))
        ]
    if cause not in view.lowered.rules:
        return view, declared.expressions()
    effects = [effect for effect in view.lowered.merges[field].effects if effect.cause == cause]
    effect = effects[view.read(*[effect.applied for effect in effects]).index(True)]
    rule, (scale, row) = view.lowered.rules[cause], _writer(view, effect)
    inside = np.flatnonzero(rule.scale.rows_in(scale, view.state) == row)
    writer = view.moved(rule.scale, int(inside[0]) if len(inside) else 0)
    tick = _fired_at(timeline, writer, effect)
    then = timeline.moment_at(tick)
    if then.lowered.catalogue is not view.lowered.catalogue:
        return writer, []
    read = [rule.declaration.condition, *actions.operands(cast(AnyAction, effect.action))]
    if isinstance(effect.action, Transfer) and effect.action.source.field != field:
        # What was received had first to be there.
        source = effect.action.source
        read.append(
            Expr("name", attr=source.field)
            if source.via is None
            else Expr("name", attr=source.field)[source.via]
        )
    return Viewpoint(*then, then.lowered.rules[cause].scale, writer.row), read


def chain_behind(
    timeline: Timeline, view: Viewpoint, exprs: list[Expr], depth: int, first: str | None = None
) -> list[Link]:
    """`first` names the cause to start from, if it is known."""
    links: list[Link] = []
    last = None
    while len(links) < depth:
        spots = spots_read(view, exprs)
        # A rule that reads what it writes explains more by what else it reads.
        others = [spot for spot in spots if spot != last]
        only, tick = None if links else first, view.state.tick
        found = _strongest(timeline, others, tick, only) if others else None
        found = found or (_strongest(timeline, spots, tick, only) if others != spots else None)
        if found is None:
            break
        last, cause, tick = found
        then, later = timeline.moment_at(tick), timeline.moment_at(tick + 1)
        scale = (later if cause == OUTSIDE else then).lowered.reader.named(last.field).scale
        assert scale is not None
        view = Viewpoint(*then, scale, last.row)
        ends = [Viewpoint(*moment, scale, last.row).field(last.field) for moment in (then, later)]
        links.append(Link(tick, cause, last.field, view.entity, *ends))
        if cause == OUTSIDE:
            break
        view, exprs = _what_it_read(timeline, view, last.field, cause)
    return links


def checked_depth(depth: Any) -> int:
    if not isinstance(depth, int) or not 1 <= depth <= _LONGEST:
        raise ModelError(f"depth= must be a whole number from 1 to {_LONGEST:,}, not {depth!r}.")
    return depth


def causal_chain(
    timeline: Timeline, name: Any, moment: Any, depth: int, selection: Mapping[str, Any]
) -> CausalChain:
    now = timeline.now.tick
    then = timeline.moment_at(now if moment is None else past_tick(timeline.lowered.clock, moment, now))
    quantity = then.lowered.catalogue.find(name, Quantity, noun="field")
    scale = then.lowered.reader.layout(quantity.scale)
    view = Viewpoint(*then, scale, one_row(then, scale, selection, quantity.title))
    links = chain_behind(timeline, view, [Expr("name", attr=quantity.name)], checked_depth(depth))
    return CausalChain(f"{quantity.name} = {number_text(view.field(quantity.name))}{view.place}", links)
