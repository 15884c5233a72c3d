import math

import numpy as np
import pytest

import cwsrkit as ck
from tests.routes import on_every_route
from tests.worlds import now, world_of


def test_entities_are_spread_evenly_and_in_order():
    m = ck.Model()
    towns = m.meso("towns", 3)
    m.micro("people", 10, within=towns).derived("town", towns.id)
    assert now(world_of(m), "people.town") == [i * 3 // 10 for i in range(10)]


@on_every_route
@pytest.mark.parametrize("shuffled", [False, True])
def test_aggregates_are_right_for_groups_of_any_size_and_order(route, shuffled):
    sizes = [0, 1, 7, 8, 9, 255, 256, 257, 0, 600, 66_000, 0]
    random = np.random.default_rng(1)
    places = np.repeat(range(len(sizes)), sizes)
    places = random.permutation(places) if shuffled else places
    values = random.uniform(1, 2, len(places))
    m = ck.Model()
    towns = m.meso("towns", len(sizes))
    x = m.micro("people", len(places), within=(towns, places)).field("x", values)
    towns.derived("total", ck.sum(x, by=towns))
    towns.derived("high", ck.count(x > 1.5, by=towns))
    towns.derived("least", ck.min(x, by=towns, empty=-1))
    found = world_of(m, route).run(1, record="towns")["towns"].sel(tick=0)
    groups = [values[places == town].tolist() for town in range(len(sizes))]
    np.testing.assert_allclose(found["total"], list(map(math.fsum, groups)), rtol=1e-14)
    assert found["high"].values.tolist() == [sum(x > 1.5 for x in group) for group in groups]
    assert found["least"].values.tolist() == [min(group, default=-1) for group in groups]


def test_the_mean_of_an_empty_group_is_nan_unless_empty_is_given():
    m = ck.Model()
    towns = m.meso("towns", 2)
    x = m.micro("people", 2, within=(towns, [1, 1])).field("x", [1, 4])
    towns.derived("bare", ck.mean(x, by=towns))
    towns.derived("filled", ck.mean(x, by=towns, weights=x, empty=0))
    world = world_of(m)
    np.testing.assert_array_equal(now(world, "towns.bare"), [np.nan, 2.5])
    assert now(world, "towns.filled") == [0, 17 / 5]
