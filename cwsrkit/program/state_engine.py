"""How the writes of all rules become a field's next value: the winning set, the adds, then the clamps."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

from cwsrkit.expr import arithmetic
from cwsrkit.expr.graph import FALSE, Node, at_least, at_most, const, gather, not_finite, select
from cwsrkit.expr.types import FLOAT, INT
from cwsrkit.fields.layout import Layout
from cwsrkit.model.aggregates import any_up, sum_up
from cwsrkit.model.checks import max_step_of
from cwsrkit.model.declarations import FieldDeclaration
from cwsrkit.model.reader import Reader, clamped
from cwsrkit.model.rules import CRISP_STRENGTH, Rule, Write


class Check(NamedTuple):
    """The tick fails where `broken`, over `scale`.

    The problem is "decide" (the rule's condition), "value" (what `write` would write) or "total"
    (the field's sum after `write`, or after all writes).
    """

    broken: Node
    scale: Layout
    problem: str
    rule: Rule | None = None
    write: Write | None = None
    field: str | None = None


class Effect(NamedTuple):
    """One write, at the field's scale: where it was `attempted`, and where it took `before` to `after`.

    `fired` is over the writer's scale. `writer` is the id of the entity whose set was put forward.
    """

    rule: Rule
    write: Write
    fired: Node
    attempted: Node
    applied: Node
    before: Node
    after: Node
    writer: Node


@dataclass(frozen=True)
class Merge:
    old: Node
    effects: list[Effect]
    unclamped: Node
    new: Node
    checks: list[Check]


def decision_checks(rule: Rule) -> list[Check]:
    """A write with a coarser `per=` also asks the guard about groups that have no members."""
    guard = rule.fires.scale
    askers = [w.writer if guard is None or w.writer.lies_within(guard) else guard for w in rule.writes]
    return [
        Check(rule.fires.at(scale).fault, scale, "decide", rule)
        for scale in dict.fromkeys([rule.scale, *askers])
        if rule.fires.fault is not FALSE
    ]


def _fired(rule: Rule, writer: Layout) -> Node:
    """Where a write happens. One that is coarser than the guard happens if any member fired."""
    guard = rule.fires.scale
    if guard is None or writer.lies_within(guard):
        return rule.fires.at(writer).node
    return any_up(rule.fires.node, guard, writer)


class _Bid(NamedTuple):
    made: Node
    strength: Node
    value: Node
    writer: Node


def _bid(rule: Rule, write: Write, fired: Node, scale: Layout) -> _Bid:
    """The set that one rule puts forward at each entity: its strongest writer's, then its lowest id's."""
    writer, strength = write.writer, rule.strength.at(write.writer).node
    if writer is scale:
        return _Bid(fired, strength, write.value.node, scale.ids)
    if strength is not CRISP_STRENGTH:
        own = select(fired, strength, -math.inf)
        strength = writer.up("max", own, scale)
        fired = fired & own.eq(writer.down(strength, scale))
    first = writer.up("min", select(fired, writer.ids, writer.size), scale)
    return _Bid(first < writer.size, strength, gather(write.value.node, first), first)


def _apply_sets(sets: list[tuple[Rule, Write, Node]], old: Node, scale: Layout) -> tuple[Node, list[Effect]]:
    bids = [_bid(rule, write, fired, scale) for rule, write, fired in sets]
    value, winner = old, const(-1, INT)
    # From the weakest claim to the strongest, so that each one that is made overrides those before it.
    order = sorted(range(len(sets)), key=lambda place: (sets[place][0].declaration.priority, -place))
    for _, group in itertools.groupby(order, key=lambda place: sets[place][0].declaration.priority):
        places = list(group)
        graded = any(bids[place].strength is not CRISP_STRENGTH for place in places)
        strongest = const(-math.inf, FLOAT)
        for place in places:
            bid = bids[place]
            wins = bid.made
            if graded:
                wins = wins & (bid.strength >= strongest)
                strongest = select(wins, bid.strength, strongest)
            value, winner = select(wins, bid.value, value), select(wins, place, winner)
    return value, [
        Effect(rule, write, fired, bid.made, winner.eq(place), old, bid.value, bid.writer)
        for place, ((rule, write, fired), bid) in enumerate(zip(sets, bids, strict=True))
    ]


def _within_step(value: Node, old: Node, step: Node) -> Node:
    (low, below), (high, above) = arithmetic.subtract(old, step), arithmetic.add(old, step)
    value = select(below, value, at_least(value, low))
    return select(above, value, at_most(value, high))


def merge(reader: Reader, field: FieldDeclaration, writes: list[tuple[Rule, Write]]) -> Merge:
    scale, old = reader.layout(field.scale), reader.named(field.name).node
    fired = [(rule, write, _fired(rule, write.writer)) for rule, write in writes]
    value, effects = _apply_sets([item for item in fired if item[1].action.verb == "set"], old, scale)
    checks = []
    for rule, write, fires in fired:
        amount = write.value
        is_set = write.action.verb == "set"
        # A NaN that is added shows in the total, but a set that loses would hide one.
        unusable = amount.fault | (not_finite(amount.node) if is_set else FALSE)
        checks.append(Check(fires & unusable, write.writer, "value", rule, write, field.name))
        if is_set:
            continue
        if write.writer is scale:
            total, overflow = arithmetic.add(value, amount.node)
            total, overflow = select(fires, total, value), fires & overflow
        else:
            subtotal, too_large = sum_up(select(fires, amount.node, 0), write.writer, scale)
            total, overflow = arithmetic.add(value, subtotal)
            overflow = overflow | too_large
        checks.append(Check(overflow, scale, "total", rule, write, field.name))
        attempted = any_up(fires, write.writer, scale)
        effects.append(Effect(rule, write, fires, attempted, attempted, value, total, scale.ids))
        value = total
    checks.append(Check(not_finite(value), scale, "total", field=field.name))
    new = value if field.max_step is None else _within_step(value, old, max_step_of(reader, field))
    return Merge(old, effects, value, clamped(new, field.range), checks)
