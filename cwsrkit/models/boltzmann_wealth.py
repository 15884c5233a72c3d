"""Random gifts make equal people unequal."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cwsrkit import Model


def boltzmann_wealth(people: int = 1_000, coins: int = 1) -> Model:
    """Everyone starts with `coins`. Each tick, whoever has one gives it to someone drawn at random.

    The total never changes, and wealth settles into a distribution with an exponential tail.
    """
    import cwsrkit as ck

    m = ck.Model("boltzmann wealth")
    person = m.micro("people", people)
    wealth = person.field("wealth", coins, unit="coins")

    m.when("give", wealth > 0, ck.transfer(1, wealth, wealth[person.random()]))

    society = m.macro("society")
    total = society.derived("total", ck.sum(wealth))
    society.derived("gini", ck.sum((2 * ck.rank(wealth) + 1 - people) * wealth) / (people * total))
    return m
