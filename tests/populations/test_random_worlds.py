"""Random models of spaces and populations. CWSRKIT_MODELS sets how many."""

import numpy as np
import pytest

import cwsrkit as ck
from tests.random_models.generator import seeds
from tests.worlds import bits, world_of

TICKS = 8


def random_world(seed, rules=5):
    rng, m = np.random.default_rng(seed), ck.Model()

    def pick(*options):
        return options[rng.integers(len(options))]

    shape = pick((1, 9), (2, 2), (5, 7), (9, 37))
    mask = pick(None, (rng.random(shape) < 0.7) | (np.indices(shape).sum(0) == 0))
    land = m.meso("land", ck.Grid(*shape, wrap=pick(False, True), mask=mask))
    towns, count = m.meso("towns", 3), pick(1, 13, 40)
    people = m.micro("people", count, within=towns)
    grass = land.field("grass", ck.uniform(), range=(0, 9))
    x, y = (people.field(name, ck.uniform(0, 5), range=(-9, 9)) for name in "xy")
    coins, kind = people.field("coins", 3), people.field("kind", ck.choice(["a", "b"]), values=["a", "b"])
    home = people.ref("home", land, capacity=pick(None, 1, 2), optional=True)
    friend = people.ref("friend", people, optional=True)
    ties = people.network("ties", rng.integers(0, count, (pick(0, 2 * count), 2)), directed=pick(False, True))
    weight, cells = ties.field("weight", ck.uniform()), land.neighbors(pick(1, 2), pick(False, True))

    def around():
        return pick(ties, ties.incoming, people.near(x, y, 1.5, wrap=pick(None, 5)))

    def number():
        return pick(
            lambda: around().mean(x - ck.own(y), empty=0),
            lambda: around().count(ck.chance(0.5)),
            lambda: ties.sum(x * weight),
            lambda: ck.minimum(ties.distance(to=kind == "a", cost=weight), 5),
            lambda: ck.mean(x, by=pick(kind, towns), empty=0),
            lambda: ck.rank(y, by=towns),
            lambda: grass[home],
            lambda: y[friend],
        )()

    def someone():
        return pick(people.random(), around().random(), around().argmax(coins))

    def condition():
        return pick(ck.chance(0.3), people.sample(2), (number() > 1) & ck.chance(0.5))

    actions = [
        lambda: pick(x, y).add(0.1 * number()),
        lambda: x[friend].add(0.1 * number()),
        lambda: grass[home].add(-0.1),
        lambda: home.set(pick(cells.random(of=home), land.random(), None)),
        lambda: friend.set(someone()),
        lambda: people.parent.set(towns.random()),
        lambda: ck.transfer(1, coins, coins[friend]),
        lambda: ties.spawn(source=people.id, target=someone()),
    ]
    m.always(
        "grow", grass.add(pick(cells.mean(grass, empty=0), grass.shift(x=1), cells.max(grass, empty=0)) / 9)
    )
    for place in range(rules):
        timing = pick(
            {}, {}, {"cooldown": 2}, {"after": pick(2, ck.integers(1, 4)), "overlap": pick(False, True)}
        )
        m.when(f"rule {place}", condition(), pick(*actions)(), **timing)
    if pick(False, True, True, True):
        m.when("bear", ck.chance(0.3), people.spawn(pick(1, 2), home=land.random(), x=x, friend=people.id))
        m.when("die", ck.chance(0.2), people.remove())
    if pick(False, True):
        m.when("cut", weight < 0.3, ties.remove())
    return m


def outcome(world, ticks=TICKS):
    out = world.run(ticks)
    records = {
        (name, key): bits(item) for name, node in out.children.items() for key, item in node.variables.items()
    }
    return records, world.digest()


CASES = [(seed, route) for route, count in [("simd", 3), ("threads", 2), ("jax", 1)] for seed in seeds(count)]


@pytest.mark.parametrize(("seed", "route"), CASES)
def test_every_route_gives_the_same_bits(seed, route):
    m = random_world(seed + 100 * (route == "threads"))
    expected = outcome(world_of(m))
    assert outcome(world_of(m, ck.Router(route, workers=3))) == expected


@pytest.mark.parametrize("seed", seeds(6))
def test_branches_and_loaded_worlds_run_on_to_the_same_bits(seed, tmp_path):
    world = world_of(random_world(seed))
    world.run(3)
    world.set("people.x", 1.0, towns=1)
    world.save(tmp_path / "world.zarr")
    expected = outcome(world)
    assert outcome(ck.load(tmp_path / "world.zarr", route="numpy")) == expected
    branch = world.branch(tick=1)
    branch.run(2)
    assert outcome(branch) == expected
    totals = world.history("people.x").sum("people").values
    np.testing.assert_allclose(world.contributions("people.x").sum("cause"), np.diff(totals), atol=1e-9)
