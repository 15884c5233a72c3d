"""Transfers: all rules' claims are judged in one host stage, and then entered in the fields that they move."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from cwsrkit.expr import arithmetic, bounds
from cwsrkit.expr.graph import FALSE, TICK, Node, convert, literal, select
from cwsrkit.expr.random import Luck
from cwsrkit.expr.types import FLOAT
from cwsrkit.host_kernels.claims import Account, Claim, Deal, judge
from cwsrkit.program.causality import DueClaim, Firing
from cwsrkit.program.failures import Check
from cwsrkit.program.state_engine import Draft, Effect, half


def _account(draft: Draft) -> Account:
    (low, high), dtype = draft.field.range, draft.value.dtype
    least, most, _ = bounds.storable(dtype)
    low = low if low is not None else least if draft.field.debt else 0
    return Account(
        draft.scale.domain, draft.value, literal(low, dtype), literal(most if high is None else high, dtype)
    )


class Market:
    """`before` gives a field as the rules without claims leave it. Making a Market settles the firings."""

    def __init__(
        self, firings: Sequence[Firing], before: Callable[[str], Draft], halved: Mapping[str, Node]
    ) -> None:
        claims = [firing.claims() for firing in firings]
        sides = [to.field for own in claims for item in own for to in (item.claim.source, item.claim.target)]
        self.places = {name: place for place, name in enumerate(dict.fromkeys(sides))}
        self._accounts = [_account(before(name)) for name in self.places]
        deals = []
        for firing, own in zip(firings, claims, strict=True):
            rule, fired, listed = firing.rule, firing.acts, []
            for item in own:
                amount = half(item.amount, halved.get(rule.name, FALSE))
                source, target = self.places[item.claim.source.field], self.places[item.claim.target.field]
                # Such a firing fails the tick anyway. The stage must never see it.
                fired = fired & (amount >= 0)
                for reach in (item.source, item.target):
                    if reach.pointer is not None:
                        fired = (
                            fired
                            & (reach.pointer >= 0)
                            & (reach.pointer < literal(reach.groups.size, reach.pointer.dtype))
                        )
                listed.append(Claim(amount, source, item.source.rows, target, item.target.rows))
            luck = Luck(f"{rule.name}#turn", TICK, firing.ids).unit()
            partial = own[0].claim.action.partial
            deals.append(
                Deal(firing.origin.members.domain, fired, luck, rule.declaration.priority, listed, partial)
            )
        self._verdict = verdict = judge(self._accounts, deals)
        self._moves = []
        for firing, own, deal, granted, moved in zip(
            firings, claims, deals, verdict.granted, verdict.moved, strict=True
        ):
            firing.settle(granted)
            self._moves += [
                (firing, item, select(granted, moved or claim.amount, 0))
                for item, claim in zip(own, deal.claims, strict=True)
            ]

    def standing(self, claim: DueClaim) -> tuple[Node, Node]:
        """For each claimant: what its source could still give, and its target take, once all were judged."""
        source, target = self.places[claim.claim.source.field], self.places[claim.claim.target.field]
        spare = convert(self._verdict.available[source], FLOAT) - convert(self._accounts[source].low, FLOAT)
        room = convert(self._accounts[target].high, FLOAT) - convert(self._verdict.balances[target], FLOAT)
        return claim.source.down(spare), claim.target.down(room)

    def enter(self, draft: Draft) -> None:
        name = draft.field.name
        place = self.places[name]
        base, balance, running = self._accounts[place].base, self._verdict.balances[place], draft.value
        for firing, item, moved in self._moves:
            for to, reach, amount in (
                (item.claim.source, item.source, -moved),
                (item.claim.target, item.target, moved),
            ):
                if to.field == name:
                    made, after = reach.any(firing.acts), running + reach.up("add", amount)
                    outcome = firing.acts, made, made, running, after
                    draft.effects.append(
                        Effect(firing.rule.name, "transfer", item.claim.action, reach, *outcome)
                    )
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
