"""A village in which nothing happens between the hours, so that days of minutes can be skipped."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cwsrkit import Model


def time_skip(people: int = 10_000, names: Sequence[str] = ("Ada", "Bo", "Cyrus", "Dara")) -> Model:
    """A tick is a minute, from midnight. People go to work, to the inn and home, always on the hour.

    A shift earns `wage` for each hour, and an evening at the inn costs 20. Whoever comes home with 500 buys
    a house, once. In the other minutes no field changes, and only the first values are drawn. The first
    people have `names`, by which `world.history` tells their days.
    """
    import cwsrkit as ck

    m = ck.Model("time skip", dt="1min", start="2030-01-01")
    labels = [*names, *(f"villager {number}" for number in range(len(names), people))]
    person = m.micro("people", labels[:people])
    place = person.field("place", "home", values=["home", "work", "inn"])
    shift, wage = person.field("shift", ck.integers(7, 10)), person.field("wage", ck.integers(8, 15))
    rest = person.field("rest", ck.integers(6, 9))  # hours at home
    savings, owner = person.field("savings", 0), person.field("owner", False)

    m.when("go to work", place == "home", place.set("work"), rest.set(22 - shift), after=60 * rest)
    paid = savings.add(wage * shift)
    m.when("knock off", place == "work", place.set("inn"), paid, after=60 * shift, overlap=False)
    m.when("go home", place == "inn", place.set("home"), savings.add(-20), after=120, overlap=False)
    can_buy = (place == "home") & ~owner & (savings >= 500)
    m.when("buy a house", can_buy, owner.set(True), savings.add(-500), after=60, overlap=False)

    village = m.macro("village")
    village.derived("at_work", ck.count(place == "work"))
    village.derived("owners", ck.count(owner))
    return m
