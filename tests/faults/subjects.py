"""Models that between them reach every host stage and engine, and how long the campaigns are."""

import os

import cwsrkit as ck

# CWSRKIT_FAULTS=20 makes each random campaign twenty times as long, and adds the slow cases.
SCALE = int(os.environ.get("CWSRKIT_FAULTS", "1"))
IS_LONG = SCALE > 1


def bank(people=200):
    """It has a transfer and a queue, which are host stages, and a ring, a timer and some floats."""
    m = ck.Model("bank")
    towns = m.meso("towns", 3)
    savers = m.micro("savers", people, within=towns)
    cash, vault = savers.field("cash", ck.integers(5, 50)), towns.field("vault", 0)
    mood = savers.field("mood", ck.uniform(0, 1), range=(0, 1))
    recent = m.track("recent", mood, window=4)
    m.when("deposit", ck.chance(mood), ck.transfer(m.param("fee", 2), cash, vault))
    m.when("earn", cash < 10, cash.add(3), after=ck.integers(9, 30), overlap=True)
    m.when("brood", mood > 0.2, mood.set(ck.exp(-3 * recent.mean)), cooldown=3)
    m.when("cheer", mood <= 0.2, mood.add(ck.mean(mood, by=towns)))
    return m


def plain(cells=200):
    """It needs no host stage."""
    m = ck.Model("plain")
    heat = m.micro("cells", cells).field("heat", ck.uniform(0, 1))
    m.always("stir", heat.set(ck.sin(heat * m.param("fee", 2) + ck.mean(heat)) + ck.normal(0, 0.1)))
    return m


def digest_at(model, tick, route="numpy"):
    world = ck.World(model, 1, route=route)
    world.run(tick, record=[])
    return world.digest()
