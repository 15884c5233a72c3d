"""A bridge falls, carts go the long way round, and then the price rises."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cwsrkit import Model


def bridge(side: int = 12, carts: int = 2_000, falls_at: int = 150) -> Model:
    """Carts carry grain across a square of towns, from a farm in the north-west to a city in the north-east.

    A river runs from north to south, with a bridge at each end. The northern one is destroyed in the step
    from tick `falls_at`, and the way round is three times as long. A cart takes a tick for each road. The
    city sets its price from the loads that came, once in the time of a long round trip.
    """
    import cwsrkit as ck

    west_bank = side // 2 - 1
    towns = range(side * side)
    streets = [(town, town + side) for town in towns[:-side]]
    streets += [(town, town + 1) for town in towns if town % side not in (west_bank, side - 1)]
    bridges = [(town, town + 1) for town in (west_bank, west_bank + side * (side - 1))]

    m = ck.Model("bridge")
    town = m.meso("towns", len(towns))
    roads = town.network("roads", bridges + streets)
    standing = roads.field("standing", True)
    falls = (ck.tick == m.param("falls_at", falls_at, bounds=(0, None))) & (roads.id == 0)
    m.when("destroy", falls, standing.set(False), ck.emit("bridge down"))

    farm, city = 0, side - 1
    cost = ck.where(standing, 1.0, math.inf)
    to_farm = town.derived("to_farm", roads.next_hop(to=farm, cost=cost))
    to_city = town.derived("to_city", roads.next_hop(to=city, cost=cost))

    country = m.macro("country")
    cart = m.micro("carts", carts, within=country)
    at = cart.ref("at", town, ck.integers(1, side))
    loaded = cart.field("loaded", ck.chance(0.5) | (at == city))
    loads = country.field("loads", 0)
    m.when("drive out", loaded & (at != city), at.set(to_city[at]))
    m.when("unload", loaded & (at == city), loaded.set(False), loads.add(1), at.set(to_farm[at]))
    m.when("drive back", ~loaded & (at != farm), at.set(to_farm[at]))
    m.when("load", ~loaded & (at == farm), loaded.set(True), at.set(to_city[at]))
    town.derived("traffic", ck.count(cart, by=at))

    # The city always spends the same, so the price is 1 while each cart comes three times a period.
    price = country.field("price", 1.0)
    m.when("settle", loads > 0, price.set(3 * carts / loads), loads.set(0), every=6 * (side - 1))
    return m
