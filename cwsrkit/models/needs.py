"""Residents whose needs come by timers, so that few of them change in any one tick."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cwsrkit import Model


def needs(residents: int = 10_000, districts: int = 10) -> Model:
    """A tick is a minute. Each resident grows hungry, eats, tires and sleeps, to a rhythm of their own.

    Hunger comes `appetite` minutes after a meal, which takes 30 and cannot start in sleep. A night lasts
    `night` minutes, and waking takes up the rest of the day. Only the first values are drawn.
    """
    import cwsrkit as ck

    m = ck.Model("needs", dt="1min")
    district = m.meso("districts", districts)
    person = m.micro("residents", residents, within=district)

    # The first wait of each kind is a random part of a whole one, so that residents are out of step.
    appetite = person.field("appetite", ck.integers(240, 361))
    fast = person.field("fast", ck.integers(1, appetite + 1))
    hungry, meals = person.field("hungry", False), person.field("meals", 0)
    night = person.field("night", ck.integers(420, 541))
    day = person.field("day", ck.integers(1, 1441 - night))
    asleep = person.field("asleep", False)

    m.when("grow hungry", ~hungry, hungry.set(True), fast.set(appetite), after=fast)
    m.when("eat", hungry & ~asleep, hungry.set(False), meals.add(1), after=30, overlap=False)
    m.when("fall asleep", ~asleep, asleep.set(True), day.set(1440 - night), after=day)
    m.when("wake", asleep, asleep.set(False), after=night)

    district.derived("diners", ck.count(hungry & ~asleep, by=district))
    district.derived("sleepers", ck.count(asleep, by=district))
    return m
