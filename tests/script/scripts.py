"""Scripts and checks that the tests of the text form share."""

from pathlib import Path

import pytest

import cwsrkit as ck

EXAMPLES = Path(__file__).parents[2] / "examples"

# Every statement, and most kinds of expression.
EVERYTHING = """\
Model valley dt=1D start=2012-01-01
Scale country level=macro
Scale towns level=meso size=["Ayr", "Bude"] within=country
Scale people level=micro size=6 within=(towns, ["Bude", "Ayr", "Ayr", "Bude", "Bude", "Ayr"])
Scale land level=meso size=grid(3, 4, wrap=true)
Param appetite = 0.05 bounds=0..0.2
Param cost = {well: 1, "ill": 2} unit=coins
Input country.rain = [0.5, 0, 2, 1, 0, 0, 3, 1, 0, 2, 2, 0, 1] range=0.. unit=mm/day
Field country.mood = 0.8 range=0..1
Field land.grass = uniform(0, 1) range=0..1 max_step=0.2
Field people.hunger = uniform(0, 1, name="luck") range=0..1 reference=0.5
Field people.money = 50 unit=coins
Field people.health = "well" values=[well, ill]
Field towns.till = 0 range=-inf.. unit=coins
Field towns.price = [1.0, 2.0] range=0.1..10
Ref people.home to=land capacity=1
Ref people.friend = none to=people optional=true
Network ties = [(0, 1), (1, 2), (4, 5)] nodes=people
Field ties.weight = 1.5
Link people.hunger -> towns.demand
Link people.money -> country.wealth method=sum
Link country.mood -> towns.price mode=bias strength=0.5
Derived people.ease = fuse(people.hunger↓, country.mood↑, weights=[2, 1])
Derived people.crowd = people.near(people.hunger, 0, 0.3).count() + ties.sum(ties.weight * own(people.ease))
Derived people.far = minimum(ties.distance(0), 9) + interp(country.rain, [0, 3], [1, 0])
Track [recent] towns.demand window=3D
Watch [fed] towns.demand target=0.3 tolerance=0.5 tags=[food]
Converge [calm] country.mood target=0.5 strategy=protect:
    country.mood -= 0.01
Evolve appetite minimize=fed step=0.1 window=4
Invariant [solvent] people.money >= 0
Let unlucky = chance(0.3)
Always [starve]: people.hunger += appetite * 2 ** -1
When [eat] people.hunger > 0.6 (weight=0.7) and towns.price < 5 (weight=0.3) threshold=0.2 priority=1:
    people.hunger -= 0.4
    transfer(cost[people.health], people.money, towns.till)
Otherwise:
    people.friend = people.random()
When [sicken] unlucky and not people.health == "ill" cooldown=2:
    people.health = "ill"; emit("sickness")
When [recover] people.health.isin(["ill"]) or happened(sickness) after=integers(2, 4):
    people.health = choice(["well", "ill"], p=[3, 1])
When [scarcity] recent.slope > 0 and 0.2 <= towns.demand <= 0.9 every=2 rising=true:
    towns.price.ramp_to(3.0, step=0.1)
Always [grow]:
    land.grass.flow(land.neighbors(diagonal=false).mean(land.grass) - land.grass.shift(x=1))
When [walk] not unlucky:
    people.home = land.neighbors().random(of=people.home)
When [meet] (tick % 4).astype(bool) xor month == 1:
    ties.spawn(source=people.id, target=people.random(), weight=2.0)
"""


def digest(model, ticks=3):
    world = ck.World(model, seed=1, route="numpy")
    world.run(ticks, record=[])
    return world.digest()


def refusal(text, **options):
    with pytest.raises(ck.ModelError) as caught:
        ck.parse(text, **options)
    return caught.value
