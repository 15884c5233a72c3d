"""Transfers: all rules' claims are judged in one host stage, and then entered in the fields that they
move.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from cwsrkit.expr import arithmetic, bounds
from cwsrkit.expr.graph import FALSE, TICK, Node, convert, literal, select
from cwsrkit.expr.random import Luck
from cwsrkit.expr.types import FLOAT
from cwsrkit.fields.reach import Reach
from cwsrkit.host_kernels.claims import Account, Claim, Deal, judge
from cwsrkit.model.actions import Transfer
from cwsrkit.model.declarations import FieldDeclaration
from cwsrkit.model.reader import Reader
from cwsrkit.model.stored_fields import vacancies
from cwsrkit.program.causality import DueClaim, Firing
from cwsrkit.program.failures import Check
from cwsrkit.program.state_engine import Draft, Effect, half


def _account(reader: Reader, name: str, before: Callable[[str], Draft]) -> Account:
    field = reader.catalogue.find(name, FieldDeclaration)
    if field.kind.target:
        domain, base = reader.layout(field.kind.target).domain, vacancies(reader, field)
    else:
        domain, base = reader.layout(field.scale).domain, before(name).value
    (low, high), (least, most, _) = field.range, bounds.storable(base.dtype)
    low = low if low is not None else least if field.debt else 0
    return Account(
        domain, base, literal(low, base.dtype), literal(most if high is None else high, base.dtype)
    )


class Market:
    """`before` gives a field as the rules without claims leave it. Making a Market settles the firings."""

    def __init__(
        self,
        reader: Reader,
        firings: Sequence[Firing],
        before: Callable[[str], Draft],
        halved: Mapping[str, Node],
    ) -> None:
        claims = [firing.claims() for firing in firings]
        sides = [name for own in claims for item in own for name, _ in (item.source, item.target)]
        self.places = {name: place for place, name in enumerate(dict.fromkeys(sides))}
        self._accounts = [_account(reader, name, before) for name in self.places]
        deals = []
        for firing, own in zip(firings, claims, strict=True):
            rule, fired, listed = firing.rule, firing.acts, []
            for item in own:
                amount = half(
                    item.amount, halved.get(rule.name, FALSE) if isinstance(item.action, Transfer) else FALSE
                )
                source, target = self.places[item.source[0]], self.places[item.target[0]]
                # Such a firing fails the tick anyway. The stage must never see it.
                fired = fired & (amount >= 0)
                for _, reach in (item.source, item.target):
                    if reach.pointer is not None:
                        fired = (
                            fired
                            & (reach.pointer >= 0)
                            & (reach.pointer < literal(reach.groups.size, reach.pointer.dtype))
                        )
                listed.append(Claim(amount, source, item.source[1].rows, target, item.target[1].rows))
            luck = Luck(f"{rule.name}#turn", TICK, firing.ids).unit()
            partial = isinstance(own[0].action, Transfer) and own[0].action.partial
            deals.append(
                Deal(firing.origin.members.domain, fired, luck, rule.declaration.priority, listed, partial)
            )
        self._verdict = verdict = judge(self._accounts, deals)
        self._moves = defaultdict[str, list[tuple[Firing, DueClaim, Reach, Node]]](list)
        for firing, own, deal, granted, moved in zip(
            firings, claims, deals, verdict.granted, verdict.moved, strict=True
        ):
            firing.settle(granted)
            for item, claim in zip(own, deal.claims, strict=True):
                amount = select(granted, moved or claim.amount, 0)
                for (name, reach), change in ((item.source, -amount), (item.target, amount)):
                    self._moves[name].append((firing, item, reach, change))

    def standing(self, claim: DueClaim) -> tuple[Node, Node]:
        """For each claimant: what its source could still give, and its target take, once all were judged."""
        source, target = self.places[claim.source[0]], self.places[claim.target[0]]
        spare = convert(self._verdict.available[source], FLOAT) - convert(self._accounts[source].low, FLOAT)
        room = convert(self._accounts[target].high, FLOAT) - convert(self._verdict.balances[target], FLOAT)
        return claim.source[1].down(spare), claim.target[1].down(room)

    def enter(self, draft: Draft) -> None:
        name = draft.field.name
        place = self.places[name]
        base, balance, running = self._accounts[place].base, self._verdict.balances[place], draft.value
        for firing, item, reach, change in self._moves[name]:
            made, after = reach.any(firing.acts), running + reach.up("add", change)
            outcome = firing.acts, made, made, running, after
            draft.effects.append(Effect(firing.rule.name, "transfer", item.action, reach, *outcome))
            running = after
        # The stage's own balance is the one that was held within the range, to the last bit.
        draft.touched = ~balance.eq(base) | ~self._verdict.available[place].eq(base)
        if draft.value is base:
            draft.value = balance
            return
        change, too_large = arithmetic.subtract(balance, base)
        total, overflow = arithmetic.add(draft.value, change)
        draft.checks.append(Check(too_large | overflow, draft.scale, "total", field=name))
        draft.value = select(draft.value.eq(base), balance, total)
