import math
import statistics

import numpy as np
import pytest

import cwsrkit as ck
from tests.routes import on_every_route
from tests.worlds import computed, now, world_of

X = np.random.default_rng(0).normal(size=23)
TOWN = np.array([0, 2, 2, 0, 3, *[0, 2] * 9])


def towns_and_people(values=X):
    m = ck.Model()
    towns = m.meso("towns", 4)
    people = m.micro("people", len(values), within=(towns, TOWN[: len(values)]))
    return m, towns, people, people.field("x", values)


@on_every_route
def test_spreads_and_quantiles_of_groups_are_numpys(route):
    m, towns, people, x = towns_and_people()
    home, share = people.ref("home", towns, TOWN), m.param("share", 0.3, bounds=(0, 1))
    cases = {
        "std": (ck.std(x, by=towns, empty=-1), np.std),
        "far": (ck.std(x + 1e6, by=home, empty=-1), np.std),
        "median": (ck.median(x, by=home, empty=-1), np.median),
        "low": (ck.quantile(x, share, by=towns, empty=-1), lambda own: np.quantile(own, 0.3)),
        "top": (ck.quantile(x, 1, by=towns, where=x < 1, empty=-1), lambda own: own[own < 1].max()),
    }
    m.always("measure", *(towns.field(name, 0.0).set(case[0]) for name, case in cases.items()))
    world = world_of(m, route)
    world.step()
    for name, (_, plain) in cases.items():
        expected = [plain(X[town == TOWN]) if town != 1 else -1 for town in range(4)]
        assert now(world, f"towns.{name}") == pytest.approx(expected, abs=1e-9), name
    copy = world_of(ck.parse(m.to_ws()))
    copy.step()
    assert copy.digest() == world.digest()


@pytest.mark.parametrize("values", [[4], [4, 1], [4, 1, 1, 9, 2]])
def test_whole_scales_of_any_size_and_categories_have_a_median(values):
    m, _, people, x = towns_and_people(values)
    people.derived("all", ck.median(x))
    people.derived("alike", ck.median(x, by=x > 1))
    people.derived("spread", ck.std(x, weights=x))
    world = world_of(m)
    assert np.ravel(now(world, "people.all"))[0] == statistics.median(values)
    alike = [statistics.median(b for b in values if (a > 1) == (b > 1)) for a in values]
    assert np.ravel(now(world, "people.alike")).tolist() == alike
    assert np.ravel(now(world, "people.spread"))[0] == pytest.approx(np.repeat(values, values).std())


def test_a_median_follows_births_and_deaths():
    m, _, people, x = towns_and_people()
    m.when("die", x < 0, people.remove())
    m.when("breed", x > 1, people.spawn(x=x / 2))
    m.macro("all").derived("middle", ck.median(x))
    world = world_of(m)
    world.step()
    assert now(world, "all.middle") == pytest.approx(np.median([*X[X >= 0], *X[X > 1] / 2]))


def test_an_empty_group_or_a_wrong_share_is_named():
    m, towns, _, x = towns_and_people()
    with pytest.raises(ck.ModelError, match="q must be from 0 to 1, and is `90`"):
        towns.derived("high", ck.quantile(x, 90, by=towns))
    m.always("measure", towns.field("middle", 0.0).set(ck.median(x, by=towns)))
    with pytest.raises(ck.TickError, match="has no members there. Pass empty="):
        world_of(m).step()


def test_hypot_and_lognormal():
    assert computed(ck.hypot, [3.0, 5.0], [4.0, -12.0]).tolist() == [5, 13]
    draws = computed(lambda x: ck.lognormal(x, 0.5), np.ones(20_000))
    assert draws.mean() == pytest.approx(math.exp(1 + 0.5**2 / 2), rel=0.02)
