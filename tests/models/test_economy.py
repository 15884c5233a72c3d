import numpy as np
import pytest

import cwsrkit as ck

HOUSEHOLDS, PRICE, BENEFIT = 2_000, 100, 80
# With 2% quitting and 20% of the jobless hired each day, flows balance at this share out of work.
BETWEEN_JOBS = 0.02 / (0.02 + 0.2)
BREAK_EVEN_LEVY = BENEFIT * BETWEEN_JOBS / (1 - BETWEEN_JOBS)


def world_of(evolve=False, seed=1, **params):
    return ck.World(ck.models.economy(evolve=evolve), seed=seed, params=params, route="numpy")


def days_of(world, ticks):
    return world.run(ticks, record=["country"])["country"].to_dataset().to_dataframe()


@pytest.fixture(scope="module")
def untuned():
    world = world_of()
    return world, world.run(100)


@pytest.fixture(scope="module", params=[1, 2])
def tuned(request):
    world = world_of(evolve=True, seed=request.param)
    return world, days_of(world, 360)


def test_not_one_coin_is_made_or_lost(untuned):
    _, out = untuned
    purses = [
        out["households"]["cash"].values,
        out["firms"]["till"].values,
        out["country"]["treasury"].values,
    ]
    totals = sum(purse.reshape(101, -1).sum(axis=1) for purse in purses)
    assert set(totals) == {purses[0][0].sum() + 400 * HOUSEHOLDS}
    assert min(purse.min() for purse in purses) == 0


def test_a_rule_that_mints_coins_breaks_the_invariant():
    m = ck.models.economy(50, 2)
    m.when("forge", ck.tick == 3, m["households.cash"].add(1))
    with pytest.raises(ck.TickError, match="money is conserved"):
        ck.World(m, seed=1, route="numpy").run(10)


def test_every_loaf_sold_is_paid_for(untuned):
    world, out = untuned
    paid, got = (world.contributions(f"households.{f}").sel(cause="buy") for f in ("cash", "pantry"))
    np.testing.assert_array_equal(paid, -PRICE * got)
    wanted = (out["households"]["pantry"].values[:-1] < 2).sum(axis=1)
    assert (got.values < wanted).any()


def test_bread_arrives_three_days_after_the_work(untuned):
    world, out = untuned
    baked = np.diff(out["firms"]["stock"].values.sum(axis=1))
    baked -= world.contributions("firms.stock").sel(cause=["buy", "go stale"]).sum("cause").values
    workers = out["households"]["employed"].values.sum(axis=1)
    np.testing.assert_array_equal(baked, [0, 0, *(2 * workers[:98])])


def test_an_alarm_blames_the_tax_for_the_drift(untuned):
    world, _ = untuned
    # The treasury gains 0.9 * 30 - 0.1 * 80 = 19 coins a day from each household's 800. That passes 4% on
    # day 2, and the alarm comes on the 15th day over.
    assert world.alarms[["tick", "name", "source"]].values.tolist() == [[16, "circulation", "tax"]]


def test_left_alone_it_settles_in_a_slump(untuned):
    # Lay-offs go on until benefits match the tax: 80 u = 30 (1 - u). Some cannot pay it, so u is a bit less.
    jobless = untuned[1]["country"]["jobless"].sel(tick=slice(60, None)).mean().item()
    assert jobless == pytest.approx(30 / (30 + BENEFIT), abs=0.03)


def test_a_levy_that_balances_the_budget_raises_no_alarm():
    world = world_of(levy=round(BREAK_EVEN_LEVY))
    assert days_of(world, 100)["jobless"].mean() == pytest.approx(BETWEEN_JOBS, abs=0.015)
    assert world.alarms.empty


def test_evolution_ends_near_the_balanced_budget_with_little_hunger(tuned):
    world, days = tuned
    assert world.params["levy"] == pytest.approx(BREAK_EVEN_LEVY, abs=3)
    assert days["hungry"][40:60].mean() > 0.15
    assert days["hungry"][-30:].mean() < 0.02


def test_abolishing_the_tax_looks_good_and_is_rolled_back(tuned):
    world, _ = tuned
    log = world.evolution_log
    bad = log[log["rolled_back"]].iloc[0]
    assert (bad["old"], bad["new"]) == (5, 0)
    assert bad["shadow"] < bad["objective"]
    undone = int(bad["rolled_back_at"])
    # Welfare goes on as before. What changed is that the tax stopped.
    assert world.alarms.set_index("tick")["source"][undone] == "tax"
    assert world.history("levy", tick=slice(undone - 1, undone)).values.tolist() == [0, 5]


def test_a_small_uneven_economy_is_the_same_on_native_code():
    worlds = [ck.World(ck.models.economy(7, 3), seed=1, route=route) for route in ("numpy", "simd")]
    for world in worlds:
        world.run(65, record=[])
    assert worlds[0].digest() == worlds[1].digest()
