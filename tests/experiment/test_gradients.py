"""Gradients are right where they are used, and are not used where they would mislead."""

import numpy as np
import pytest

import cwsrkit as ck
from cwsrkit.experiment import optimisers
from tests.worlds import box, world_of


@pytest.fixture
def slopes_of(monkeypatch):
    """The gradients that a calibration is about to follow, at the declared values."""

    class Taken(Exception):
        pass

    def descend(objective, gradients, budget):
        raise Taken(gradients(objective.space.vector("start")))

    def slopes(*arguments, **options):
        with pytest.raises(Taken) as taken:
            ck.calibrate(*arguments, method="gradient", **options)
        return taken.value.args[0]

    monkeypatch.setattr(optimisers, "descend", descend)
    return slopes


def finite_differences(model, what, ticks, names, seeds=(0,)):
    def at(name, step):
        worlds = [world_of(model, seed=seed) for seed in seeds]
        worlds = [world_of(model, seed=w.seed, params={name: w.params[name] + step}) for w in worlds]
        for world in worlds:
            world.run(ticks, record=[])
        return np.mean([world.history(what).values.ravel() for world in worlds], axis=0)

    return np.array([(at(name, 1e-6) - at(name, -1e-6)) / 2e-6 for name in names]).T


def three_scales():
    m = ck.Model()
    country = m.macro("country")
    towns = m.meso("towns", 3, within=country)
    people = m.micro("people", 10, within=towns)
    a, b, c = m.param("a", 0.3), m.param("b", 1.2), m.param("c", 0.7)
    wealth = people.field("wealth", c + ck.uniform(0, 1) * a)
    price, stock = towns.field("price", [1.0, 2.0, 3.0]), towns.field("stock", 0.0)
    shop = people.ref("shop", towns, [2, 0, 1, 1, 2, 0, 0, 0, 1, 2])
    total = country.derived("total", ck.sum(ck.log(price) + stock**2, by=country))
    m.always("earn", wealth.add(ck.exp(-a * price) * wealth**c + 0.01 * ck.tanh(b / (1 + total))))
    m.always("trade", price.set(b * ck.log(1 + ck.sum(wealth, by=towns)) + ck.mean(wealth, by=shop)))
    m.always(
        "deliver", stock[shop].add(0.01 * ck.sin(a * price[shop]) * ck.sqrt(wealth)), after=2, overlap=True
    )
    return m


@pytest.mark.parametrize(("what", "shape"), [("country.total", (7,)), ("towns.price", (7, 3))])
def test_gradients_agree_with_finite_differences_through_exp_log_and_sums_across_scales(
    slopes_of, what, shape
):
    m = three_scales()
    expected = finite_differences(m, what, 6, "abc", seeds=(0, 1))
    assert np.abs(expected[-1]).min() > 0.01
    found = slopes_of(m, {what: np.ones(shape)}, list("abc"), seeds=2)
    assert found == pytest.approx(expected, rel=1e-6, abs=1e-8)


def test_gradients_agree_with_finite_differences_through_neighbours_tracks_and_other_thresholds(slopes_of):
    m = ck.Model()
    land = m.meso("land", ck.Grid(3, 3))
    heat = land.field("heat", np.arange(9.0).reshape(3, 3), range=(0, 50))
    m.always("spread", heat.add(m.param("a", 0.2) * (land.neighbors().mean(heat) - heat)))
    m.when("sun", (ck.tick % 2 == 0) & (land.x > 0), heat.add(m.param("b", 0.5) * ck.cos(heat)))
    m.macro("box").derived("y", m.track("trend", ck.mean(heat * heat), window=3).mean + ck.max(heat))
    found = slopes_of(m, {"box.y": [np.nan, np.nan, 1, np.nan, 1, np.nan, 1]}, list("ab"))
    assert found == pytest.approx(finite_differences(m, "box.y", 6, "ab")[2::2], rel=1e-6)


def threshold(m, x):
    m.when("fill", x < m.param("p", 1.0, bounds=(0, 20)), x.add(1))


def threshold_at_a_later_tick(m, x):
    store = m["box"].field("store", 0.0)
    m.always("gather", store.add(1 / m.param("p", 1.0, bounds=(0.5, 20))))
    m.when("fill", store < 0.99, x.add(1))


def threshold_beside_a_smooth_way(m, x):
    p = m.param("p", 1.0, bounds=(0, 20))
    m.always("fill", x.add(ck.where(ck.tick < p, 1, 0) + 1e-9 * p))


def rounding(m, x):
    m.always("fill", x.set(ck.minimum(x + 1, ck.floor(m.param("p", 1.0, bounds=(0, 20))))))


def integer(m, x):
    m.always("fill", x.set(ck.minimum(x + 1, m.param("p", 1, bounds=(0, 20)))))


def procedure(m, x):
    p = m.param("p", 1.0, bounds=(0, 20))

    @m.procedure(m["box"], compiled=False)
    def fill(me):
        if me.x < p:
            me.x += 1


def filling(declare):
    """It rises by one a tick, until `p` stops it. In the data, that is at 7."""
    m, node = box()
    declare(m, node.field("x", 0.0))
    return m, {"box.x": np.minimum(np.arange(12), 7)}


@pytest.mark.parametrize(
    ("declare", "reason"),
    [
        (threshold, "p passes through a threshold in rule 'fill'"),
        (threshold_at_a_later_tick, "p passes through a threshold in rule 'fill'"),
        (threshold_beside_a_smooth_way, "p passes through a threshold in rule 'fill'"),
        (rounding, "p passes through a rounding to an integer in rule 'fill'"),
        (integer, "p is an integer"),
        (procedure, "p passes through procedure 'fill'"),
    ],
)
def test_where_the_way_has_a_jump_it_searches_says_why_and_finds_the_answer(declare, reason):
    m, data = filling(declare)
    fit = ck.calibrate(m, data, "p", seeds=1, route="numpy")
    assert (fit.method, fit.reason, fit.converged) == ("search", reason, True)
    assert reason in str(fit)
    assert fit.loss < 1e-6
    assert abs(fit.params["p"] - 7) <= 1
    with pytest.raises(ck.ModelError, match=f"would mislead, since {reason}"):
        ck.calibrate(m, data, "p", method="gradient")


def test_the_spread_covers_a_plateau_on_which_every_value_fits_as_well():
    low, high = ck.calibrate(*filling(threshold), "p", route="numpy").spread.loc["p", ["low", "high"]]
    assert 5 <= low < 6.2
    assert 6.8 < high <= 8


def test_a_gradient_that_a_clamp_makes_zero_does_not_pass_for_convergence():
    m, node = box()
    p = m.param("p", 0.0, bounds=(0, 100))
    node.derived("y", ck.maximum(0, p - 97) * ck.tick)
    fit = ck.calibrate(m, {"box.y": [0, 2, 4]}, p, route="numpy")
    assert (fit.method, fit.converged) == ("search", True)
    assert fit.reason.startswith("the gradient for p is zero")
    assert fit.params["p"] == pytest.approx(99, abs=1e-3)


def test_a_threshold_that_is_never_crossed_does_not_pass_for_convergence():
    m, data = filling(threshold)
    with pytest.warns(UserWarning, match="nothing observed changes with p"):
        fit = ck.calibrate(m, data, {"p": (15, 20)}, trials=100, route="numpy")
    assert not fit.converged
    assert fit.spread.loc["p", ["low", "high"]].tolist() == [15, 20]
