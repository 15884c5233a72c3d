"""How deeds become a field's next value: the winning set, the adds, a ramp, drift, and then the clamps."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cwsrkit.expr import arithmetic, bounds, graph
from cwsrkit.expr.graph import (
    FALSE,
    Node,
    apply,
    at_least,
    at_most,
    const,
    gather,
    is_number,
    not_finite,
    select,
)
from cwsrkit.expr.types import BOOL, FLOAT, INT, DType
from cwsrkit.fields.reach import Reach
from cwsrkit.model.declarations import FieldDeclaration
from cwsrkit.model.memory import Memory, remembered
from cwsrkit.model.reader import Reader
from cwsrkit.model.rules import CRISP_STRENGTH
from cwsrkit.model.sources import clamped
from cwsrkit.model.stored_fields import max_step_of
from cwsrkit.program.causality import Deed
from cwsrkit.program.failures import Check


class Effect(NamedTuple):
    """One cause, at the field's scale: where it was `attempted`, and where it took `before` to `after`.

    `fired` is over the members of `reach`. `writer` is the id of the entity whose set was put forward.
    """

    cause: str
    verb: str
    action: object
    reach: Reach
    fired: Node
    attempted: Node
    applied: Node
    before: Node
    after: Node
    deed: Deed | None = None
    writer: Node | None = None


@dataclass(frozen=True)
class Merge:
    old: Node
    effects: list[Effect]
    unclamped: Node
    new: Node


class _Bid(NamedTuple):
    made: Node
    strength: Node
    value: Node
    step: Node | None
    writer: Node


def _bid(deed: Deed) -> _Bid:
    """What one deed puts forward at each entity: its strongest writer's, then its lowest id's, then the
    latest.
    """
    reach, fired, strength = deed.reach, deed.fired, deed.strength
    if reach.is_self:
        return _Bid(fired, strength, deed.value, deed.step, deed.ids)
    if strength is not CRISP_STRENGTH:
        own = select(fired, strength, -math.inf)
        strength = reach.up("max", own)
        fired = fired & own.eq(reach.down(strength))
    row = first = reach.up("min", select(fired, deed.ids, 2**62))
    rows = graph.row(reach.members.domain)
    if deed.ids is not rows:
        row = reach.up("max", select(fired & deed.ids.eq(reach.down(first)), rows, -1))
    return _Bid(first < 2**62, strength, gather(deed.value, row), deed.step and gather(deed.step, row), first)


def half(x: Node, where: Node) -> Node:
    """An integer is rounded towards zero."""
    return (
        select(where, x * 0.5 if x.dtype == FLOAT else apply("quot", x, const(2, INT)), x)
        if where is not FALSE
        else x
    )


def _within_step(value: Node, old: Node, step: Node) -> Node:
    (low, below), (high, above) = arithmetic.subtract(old, step), arithmetic.add(old, step)
    value = select(below, value, at_least(value, low))
    return select(above, value, at_most(value, high))


class _Ramp(NamedTuple):
    deed: Deed
    bid: _Bid
    starts: Node
    running: Node


class Draft:
    """A field's next value, in the making. Each engine takes it one step on, in the order of the
    semantics.
    """

    def __init__(self, reader: Reader, field: FieldDeclaration, deeds: Sequence[Deed]) -> None:
        self.field, self.scale, self._reader = field, reader.layout(field.scale), reader
        self.old = self.value = reader.named(field.name).node
        self.effects: list[Effect] = []
        self.checks: list[Check] = []
        self.memories: list[Memory] = []
        self.unstored: dict[str, Node] = {}
        # Where transfers moved something, and what limit constraints allow.
        self.touched = FALSE
        self.limits: list[tuple[Node, Node]] = []
        self._ramps: list[_Ramp] = []
        self._arrivals: list[tuple[Node, Node, Node, Node]] = []
        self._set([deed for deed in deeds if not deed.write.action.adds])
        for deed in deeds:
            if deed.write.action.adds:
                self._add(deed)

    @property
    def _is_active(self) -> Node:
        return self.scale.alive & ~self._reader.asleep(self.scale)

    def move(self, cause: str, verb: str, action: object, after: Node) -> None:
        """A change that each entity makes to its own value."""
        own, where = Reach(self.scale, self.scale), self._is_active
        after = select(where, after, self.value)
        self.effects.append(Effect(cause, verb, action, own, where, where, where, self.value, after))
        self.value = after

    def _set(self, deeds: list[Deed]) -> None:
        bids, winner = [_bid(deed) for deed in deeds], const(-1, INT)
        values = [self._damped(deed, bid.value) for deed, bid in zip(deeds, bids, strict=True)]
        # From the weakest claim to the strongest, so that each one that is made overrides those before it.
        order = sorted(range(len(deeds)), key=lambda place: (deeds[place].rule.declaration.priority, -place))
        for _, group in itertools.groupby(order, key=lambda place: deeds[place].rule.declaration.priority):
            places = list(group)
            graded = any(bids[place].strength is not CRISP_STRENGTH for place in places)
            strongest = const(-math.inf, FLOAT)
            for place in places:
                bid = bids[place]
                wins = bid.made
                if graded:
                    wins = wins & (bid.strength >= strongest)
                    strongest = select(wins, bid.strength, strongest)
                self.value, winner = select(wins, values[place], self.value), select(wins, place, winner)
        contested = graph.any_of(bid.made for bid in bids)
        for place, (deed, bid) in enumerate(zip(deeds, bids, strict=True)):
            won, action = bid.made if len(bids) == 1 else winner.eq(place), deed.write.action
            if bid.step is not None:
                was_running = self._ramp_column(deed, "running", BOOL)
                self._ramps.append(_Ramp(deed, bid, won, won | (was_running & ~contested)))
            else:
                outcome = bid.made, won, self.old, values[place], deed, bid.writer
                self.effects.append(Effect(deed.rule.name, "set", action, deed.reach, deed.fired, *outcome))

    def _damped(self, deed: Deed, value: Node) -> Node:
        """What a set leaves. Halved, it goes half the way. A ramp leaves the old value, and moves it
        later.
        """
        if deed.step is not None:
            return self.old
        if deed.halved is FALSE or self.field.kind.name not in ("float", "int"):
            return value
        halfway = (
            self.old * 0.5 + value * 0.5
            if value.dtype == FLOAT
            # The mean, without overflow, rounded towards the old value.
            else (self.old & value)
            + ((self.old ^ value) >> 1)
            + select(value < self.old, (self.old ^ value) & 1, 0)
        )
        return select(deed.halved, halfway, value)

    def _add(self, deed: Deed) -> None:
        amount, before, name = half(deed.value, deed.halved), self.value, deed.rule.name
        if deed.reach.is_self:
            total, overflow = arithmetic.add(before, amount)
            total, overflow = select(deed.fired, total, before), deed.fired & overflow
        else:
            subtotal, too_large = deed.reach.total(select(deed.fired, amount, 0))
            total, overflow = arithmetic.add(before, subtotal)
            overflow = overflow | too_large
        self.checks.append(Check(overflow, self.scale, "total", name, self.field.name))
        made = deed.reach.any(deed.fired)
        self.effects.append(
            Effect(name, "add", deed.write.action, deed.reach, deed.fired, made, made, before, total, deed)
        )
        self.value = total

    def _ramp_column(self, deed: Deed, what: str, dtype: DType) -> Node:
        return remembered(
            f"{deed.key} of {deed.rule.name!r}", what, dtype, self.scale.domain, bounds.storable(dtype)
        )

    def _kept(self, ramp: _Ramp, what: str, value: Node) -> Node:
        store = self._ramp_column(ramp.deed, what, value.dtype)
        if is_number(value) and not ramp.deed.rule.declaration.was_edited:
            self.unstored[store.attr] = value
            return value
        self.memories.append(Memory(store, select(ramp.starts, value, store)))
        return self.memories[-1].next

    def run_ramps(self) -> None:
        for ramp in self._ramps:
            deed, before = ramp.deed, self.value
            assert ramp.bid.step is not None
            target, step = self._kept(ramp, "target", ramp.bid.value), self._kept(ramp, "step", ramp.bid.step)
            moved = _within_step(target, before, half(step, deed.halved))
            # A ramp must not hide a NaN that was added before it.
            self.value = select(ramp.running & ~not_finite(before), moved, before)
            outcome = (
                ramp.running | ramp.bid.made,
                ramp.running,
                before,
                select(ramp.running, self.value, target),
                deed,
                ramp.bid.writer,
            )
            self.effects.append(
                Effect(deed.rule.name, "ramp", deed.write.action, deed.reach, deed.fired, *outcome)
            )
            self._arrivals.append((self._ramp_column(deed, "running", BOOL), ramp.running, moved, target))

    def finish(self) -> Merge:
        field, value = self.field, self.value
        self.checks.append(Check(not_finite(value), self.scale, "total", field=field.name))
        new = (
            value
            if field.max_step is None
            else _within_step(value, self.old, max_step_of(self._reader, field))
        )
        for low, high in self.limits:
            new = select(self._is_active, at_most(at_least(new, low), high), new)
        new = clamped(new, field.range)
        is_clamped = FALSE if new is value else ~new.eq(value)
        self.checks.append(Check(self.touched & is_clamped, self.scale, "clamp", field=field.name))
        for column, running, moved, target in self._arrivals:
            arrived = moved.eq(target) & (new.eq(target) | ~is_clamped)
            self.memories.append(Memory(column, running & ~arrived))
        return Merge(self.old, self.effects, value, new)
