"""The causality engine: where each rule fires, and which of its deeds take effect in this tick."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from cwsrkit.expr.graph import FALSE, TICK, TRUE, Node, apply, at_least, at_most, convert, gather, select
from cwsrkit.expr.types import BOOL, INT, MOST_ENTITIES
from cwsrkit.fields.layout import Layout, finest
from cwsrkit.fields.reach import Reach, touching
from cwsrkit.model.actions import AnyAction
from cwsrkit.model.memory import Memory, remembered
from cwsrkit.model.reader import Reader
from cwsrkit.model.rules import Birth, Body, Claim, Destination, Operand, Rule, Write
from cwsrkit.program import delays
from cwsrkit.program.delays import Landing
from cwsrkit.program.failures import Check, unusable


@dataclass(frozen=True)
class Deed:
    """One write that takes effect now, at each member of `reach` where `fired`.

    `key` stays the same when other rules are edited. `halved` is where a deviation damps it.
    """

    rule: Rule
    write: Write
    key: str
    reach: Reach
    fired: Node
    value: Node
    step: Node | None
    strength: Node
    ids: Node
    is_otherwise: bool = False
    halved: Node = FALSE


@dataclass(frozen=True)
class Brood:
    """One rule's newborns: `count` for each entity of `parents`, with the values that it gives them."""

    rule: str
    parents: Layout
    count: Node
    values: Mapping[str, Node]


@dataclass(frozen=True)
class DueClaim:
    """Each side is an account, and the reach to it. The account of a pointer holds its targets' free
    places.
    """

    action: AnyAction
    amount: Node
    source: tuple[str, Reach]
    target: tuple[str, Reach]


def _keyed(body: Body) -> Iterator[tuple[str, Write]]:
    """Names each write by what it does, so that its pending work outlives an edit of its rule."""
    alike = Counter[str]()
    for write in body.writes:
        what = f"{write.action.verb} {write.to.field}"
        yield f"{what} {alike[what]}", write
        alike[what] += 1


def _claim_key(claim: Claim, place: int) -> str:
    return f"transfer {claim.source.field} to {claim.target.field} {place}"


def _named(what: str, operand: Operand) -> str:
    """A category's codes mean something else once its values are edited."""
    return " ".join([what, *operand.value.kind.values]).replace("#", "%23")


class Firing:
    """A rule in one tick. It is built in three steps: the guard, then `land`, then `settle` for its claims.

    `ready` is where the guard passes, over `scale`, which is coarser than the rule's if the guard is.
    `acts` is where a firing takes effect, over the members of `origin`.
    """

    def __init__(self, reader: Reader, rule: Rule) -> None:
        self._reader = reader
        self.rule, declared, holds = rule, rule.declaration, rule.holds
        self.on_clock = TRUE if rule.every is None else apply("rem", TICK, rule.every).eq(0)
        has_memory = (
            declared.rising or rule.cooldown is not None or rule.after is not None or rule.body.has_claims
        )
        self.is_asleep = reader.asleep(rule.scale)
        empty = FALSE if holds.fault is FALSE else reader.emptiness([declared.condition], rule.scale)
        self.is_skipped = empty if empty is FALSE else empty & holds.at(rule.scale).fault
        self._takes_part = takes_part = rule.scale.alive & ~self.is_asleep & ~self.is_skipped
        is_uniform = takes_part is TRUE and rule.body.skipped is FALSE and rule.otherwise.skipped is FALSE
        self.scale = holds.scale if is_uniform and not has_memory else rule.scale
        self.holds = holds = holds.at(self.scale)
        self._held = remembered(f"edge of {rule.name!r}", "held", BOOL, rule.scale.domain)
        self._rested_at = remembered(f"cooldown of {rule.name!r}", "rested", INT, rule.scale.domain)
        self.has_risen = ~self._held if declared.rising else TRUE
        self.is_rested = TRUE if rule.cooldown is None else self._rested_at <= TICK
        self.is_pending = delays.is_pending(rule)
        self._may_fire = takes_part & self.on_clock & self.is_rested & ~self.is_pending
        self.ready = self.fires = self.acts = (
            holds.node & self.has_risen & self._may_fire & ~rule.body.skipped
        )
        self.origin = Reach(rule.scale, rule.scale)
        self.landing: Landing | None = None
        self.refused = FALSE
        self.unstored: dict[str, Node] = {}

    @property
    def is_immediate(self) -> bool:
        return self.rule.after is None and not self.rule.body.has_claims

    def at(self, condition: Node, scale: Layout) -> Node:
        """A condition over `self.scale`, at a scale that is finer, or coarser, where any member will do."""
        return touching(condition, self.scale, scale)

    def _writer_value(self, node: Node, writer: Layout) -> Node:
        return self.rule.scale.down(node, writer)

    def _lone_amount(self, write: Write) -> Node:
        """A delayed add that is made once for each group is carried by the group's first member to fire."""
        scale, writer, amount = self.rule.scale, write.to.reach.members, write.amount.value.node
        if writer is scale:
            return amount
        first = scale.up("min", select(self.ready, scale.ids, 2**62), writer)
        return select(scale.ids.eq(scale.down(first, writer)), scale.down(amount, writer), 0)

    def _rows(self, to: Destination) -> Node:
        return self._writer_value(to.reach.rows, to.reach.members)

    def _computed(self) -> Iterator[tuple[str, Node, Layout | None]]:
        """What a firing works out, by name, with the scale that it is a row of if it is one."""

        def value(what: str, operand: Operand, node: Node | None = None) -> tuple[str, Node, Layout | None]:
            target = operand.value.kind.target
            return (
                _named(what, operand),
                node or operand.value.node,
                self._reader.layout(target) if target else None,
            )

        body = self.rule.body
        for key, write in _keyed(body):
            yield value(key, write.amount, self._lone_amount(write))
            if not write.action.adds:
                yield "strength", self.rule.strength.at(self.rule.scale).node, None
            if write.step is not None:
                yield value(f"{key} step", write.step)
            if write.to.via is not None:
                yield f"{key} rows", self._rows(write.to), write.to.reach.groups
        for place, claim in enumerate(body.claims):
            key = _claim_key(claim, place)
            yield value(key, claim.amount)
            for side, to in (("source", claim.source), ("target", claim.target)):
                if to.via is not None:
                    yield f"{key} {side}", self._rows(to), to.reach.groups
        for place, birth in enumerate(body.births):
            for what, operand in {"count": birth.count, **birth.values}.items():
                yield value(f"spawn {place} {what}", operand)

    def land(self, cancelled: Node | None, capacities: Mapping[str, int]) -> None:
        found = list(self._computed())
        # An entity that is pointed at may be gone when the delay is due, and another may have its row.
        targets = {what: (rows, scale) for what, rows, scale in found if scale and scale.is_dynamic}
        computed = [(what, node) for what, node, _ in found]
        computed += [(f"{what} id", gather(scale.ids, rows)) for what, (rows, scale) in targets.items()]
        self.landing = delays.land(self.rule, self.ready, computed, cancelled, capacities)
        self.unstored = delays.unstored(self.rule, computed)
        self.origin = self.landing.origin
        self.acts = self.landing.due & self.origin.down(self.rule.scale.alive)
        for what, (rows, scale) in targets.items():
            kept = self._landed(what, rows)
            is_there = gather(scale.alive, kept) & gather(scale.ids, kept).eq(
                self.landing.values[f"{what} id"]
            )
            self.acts = self.acts & ((kept < 0) | is_there)

    def _landed(self, what: str, node: Node) -> Node:
        return self.landing.values.get(what, node) if self.landing else node

    def _landed_value(self, what: str, operand: Operand) -> Node:
        return self._landed(_named(what, operand), operand.value.node)

    def _landed_reach(self, what: str, to: Destination) -> Reach:
        if self.landing is None:
            return to.reach
        if to.via is not None:
            return Reach(self.origin.members, to.reach.groups, self._landed(what, self._rows(to)))
        return self.origin.then(to.reach.groups)

    @property
    def ids(self) -> Node:
        return self.origin.down(self.rule.scale.ids)

    def _place_claim(self, action: AnyAction, field: str, rows: Node, amount: Node) -> DueClaim:
        target = self._reader.layout(self._reader.named(field).kind.target)
        side = field, Reach(self.origin.members, target, at_least(rows, 0))
        return DueClaim(action, select(rows >= 0, amount, 0), side, side)

    def claims(self) -> list[DueClaim]:
        body, claims = self.rule.body, []
        for place, claim in enumerate(body.claims):
            key = _claim_key(claim, place)
            source = claim.source.field, self._landed_reach(f"{key} source", claim.source)
            target = claim.target.field, self._landed_reach(f"{key} target", claim.target)
            claims.append(DueClaim(claim.action, self._landed_value(key, claim.amount), source, target))
        for key, write in _keyed(body):
            if write.takes_a_place:
                field = write.to.field
                rows = self._landed_value(key, write.amount)
                held = self._landed_reach(f"{key} rows", write.to).down(self._reader.named(field).node)
                claims.append(self._place_claim(write.action, field, rows, convert(~rows.eq(held), INT)))
        for place, birth in enumerate(body.births):
            count = self._landed_value(f"spawn {place} count", birth.count)
            for name in birth.places:
                rows = self._landed_value(f"spawn {place} {name}", birth.values[name])
                claims.append(self._place_claim(birth.action, name, rows, count))
        return claims

    def settle(self, granted: Node) -> None:
        self.refused = self.origin.any(self.acts & ~granted)
        self.acts = granted
        self.fires = self.ready if self.landing else granted

    @property
    def acted(self) -> Node:
        """Over `self.scale`."""
        return self.origin.any(self.acts)

    @property
    def failed(self) -> Node:
        """Where `otherwise` applies, over `self.scale`."""
        return (
            (self._takes_part & self.on_clock & ~self.holds.node) | self.refused
        ) & ~self.rule.otherwise.skipped

    def _deed_now(self, write: Write, key: str, fired: Node, is_otherwise: bool) -> Deed:
        writer, step = write.to.reach.members, write.step.value.node if write.step else None
        strength = self.rule.strength if write.action.adds else self.rule.strength.at(writer)
        return Deed(
            *(self.rule, write, key, write.to.reach, self.at(fired, writer), write.amount.value.node),
            *(step, strength.node, writer.ids, is_otherwise),
        )

    def deeds(self) -> list[Deed]:
        rule, deeds = self.rule, []
        for key, write in _keyed(rule.body):
            deed = self._deed_now(write, key, self.ready if self.landing else self.acts, False)
            if self.landing:
                deed = replace(
                    deed,
                    reach=self._landed_reach(f"{key} rows", write.to),
                    fired=self.acts,
                    value=self._landed(_named(key, write.amount), self._lone_amount(write)),
                    step=deed.step and self._landed(f"{key} step", deed.step),
                    strength=self._landed("strength", deed.strength),
                    ids=self.ids,
                )
            deeds.append(deed)
        for key, write in _keyed(rule.otherwise):
            deeds.append(self._deed_now(write, f"otherwise {key}", self.failed, True))
        return deeds

    def _brood(self, birth: Birth, key: str, parents: Layout, fired: Node) -> tuple[str, Brood]:
        count = at_most(self._landed_value(f"{key} count", birth.count), MOST_ENTITIES)
        values = {name: self._landed_value(f"{key} {name}", item) for name, item in birth.values.items()}
        return birth.action.scale, Brood(self.rule.name, parents, select(fired, count, 0), values)

    def broods(self) -> Iterator[tuple[str, Brood]]:
        """With the scale that each is born into."""
        rule = self.rule
        for place, birth in enumerate(rule.body.births):
            acts = self.acts if self.landing else self.at(self.acts, rule.scale)
            yield self._brood(birth, f"spawn {place}", self.origin.members, acts)
        for birth in rule.otherwise.births:
            yield self._brood(birth, "otherwise", rule.scale, self.at(self.failed, rule.scale))

    def signals(self, verb: str) -> Iterator[tuple[str, Node, bool]]:
        """Each one's name, where it is given over the rule's scale, and whether the guard alone
        decides that.
        """
        has_claims = self.rule.body.has_claims
        for signal in self.rule.body.signals:
            if signal.verb == verb:
                yield signal.name, self.at(self.acted, self.rule.scale), self.is_immediate
        for signal in self.rule.otherwise.signals:
            if signal.verb == verb:
                yield signal.name, self.at(self.failed, self.rule.scale), not has_claims

    def memories(self, cancelled_late: Node) -> list[Memory]:
        rule, memories = self.rule, self.landing.remember(cancelled_late) if self.landing else []
        if rule.declaration.rising:
            memories = [*memories, Memory(self._held, self.holds.node)]
        if rule.cooldown is not None:
            rested_at = TICK + at_most(rule.cooldown, 2**61) + 1
            memories = [*memories, Memory(self._rested_at, select(self.fires, rested_at, self._rested_at))]
        return memories

    def _operand_checks(self, body: Body, fired: Node) -> Iterator[Check]:
        def check(operand: Operand, problem: str, field: str, broken: Node) -> Check:
            scale = operand.value.scale or self.rule.scale
            where = self.at(fired, scale) & broken if broken is not FALSE else FALSE
            return Check(
                where, scale, problem, self.rule.name, field, operand.expr, operand.value, self.rule.strength
            )

        for write in body.writes:
            amount, field = write.amount, write.to.field
            # A NaN that is added at once shows in the total. One that is kept, or that loses, would not.
            shows = write.action.adds and self.is_immediate
            yield check(amount, "value", field, amount.value.fault if shows else unusable(amount.value))
            if write.step is not None:
                yield check(
                    write.step, "step", field, unusable(write.step.value) | (write.step.value.node < 0)
                )
        for birth in body.births:
            yield check(
                birth.count,
                "count",
                birth.action.scale,
                birth.count.value.fault | (birth.count.value.node < 0),
            )
            for name, operand in birth.values.items():
                yield check(operand, "value", name, unusable(operand.value))
        for claim in body.claims:
            amount = claim.amount
            yield check(
                amount, "amount", claim.source.field, unusable(amount.value) | (amount.value.node < 0)
            )
        for to in [
            *(write.to for write in body.writes),
            *(to for claim in body.claims for to in (claim.source, claim.target)),
        ]:
            if to.via is not None:
                yield check(to.via, "pointer", to.field, to.via.value.fault)

    def checks(self) -> list[Check]:
        rule, checks = self.rule, []
        if rule.holds.fault is not FALSE:
            asked = self._takes_part & self.on_clock if rule.declaration.otherwise else self._may_fire
            asked = self._takes_part if rule.declaration.rising else asked
            # A write with a coarser `per=` also asks the guard about groups that have no members.
            writers = [write.to.reach.members for write in (*rule.body.writes, *rule.otherwise.writes)]
            for scale in dict.fromkeys(
                [rule.scale, *(finest([writer, self.scale]) or writer for writer in writers)]
            ):
                broken = self.at(self.holds.fault & asked, scale)
                checks.append(Check(broken, scale, "decide", rule.name, expr=rule.declaration.condition))
        if rule.after is not None:
            expr, value = rule.after.expr, rule.after.value
            broken = self.ready & (value.fault | (value.node < 1))
            checks.append(Check(broken, rule.scale, "delay", rule.name, expr=expr, value=value))
        return [
            *checks,
            *self._operand_checks(rule.body, self.ready),
            *self._operand_checks(rule.otherwise, self.failed),
        ]
