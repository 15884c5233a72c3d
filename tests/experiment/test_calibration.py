import numpy as np
import pandas as pd
import pytest
from scipy import integrate, optimize, stats

import cwsrkit as ck
from tests.experiment.cases import decay, decayed, outbreak
from tests.worlds import box, world_of

# Boys in bed on each day from 22 January 1978, of 763 (British Medical Journal, 1978).
IN_BED = [3, 8, 26, 76, 225, 298, 258, 233, 189, 128, 68, 29, 14, 4]


def school():
    m = ck.Model("school", dt=0.01)
    boys = m.macro("school")
    well, sick = boys.field("well", 762.0), boys.field("sick", 1.0)
    cases = m.param("beta", 1.0, bounds=(0, 5)) * well * sick / 763
    m.always("infect", well.flow(-cases), sick.flow(cases))
    m.always("recover", sick.flow(-m.param("gamma", 0.2, bounds=(0, 2)) * sick))
    return m


def test_the_boarding_school_influenza_fit_is_the_published_one():
    days = np.arange(1, 15)
    fit = ck.calibrate(
        school(), {"school.sick": pd.Series(IN_BED, pd.Index(days, name="time"))}, ["beta", "gamma"]
    )
    assert (fit.method, fit.converged) == ("gradient", True)
    assert fit.params["beta"] == pytest.approx(1.66, abs=0.02)
    assert 1 / fit.params["gamma"] == pytest.approx(2.2, abs=0.06)

    def solved(days, beta, gamma):
        def rates(state, _):
            return [-beta * state[0] * state[1] / 763, (beta * state[0] / 763 - gamma) * state[1]]

        return integrate.odeint(rates, [762, 1], [0, *days])[1:, 1]

    best, covariance = optimize.curve_fit(solved, days, IN_BED, [1.5, 0.5])
    assert fit.spread["estimate"].values == pytest.approx(best, rel=0.01)
    assert fit.spread["error"].values == pytest.approx(np.sqrt(np.diag(covariance)), rel=0.05)


def test_known_parameters_are_recovered_from_agents_who_fall_ill_by_chance():
    m, truth = outbreak(1000), {"beta": 0.5, "gamma": 0.15}
    seen = world_of(m, seed=1234, params=truth).run(40)["town"]["sick"]
    fit = ck.calibrate(m, {"town.sick": seen}, list(truth))
    assert (fit.method, fit.converged) == ("search", True)
    assert fit.reason == "beta passes through a draw in rule 'infect'"
    for name, value in truth.items():
        error = fit.spread.loc[name, "error"]
        assert 0.02 * value < error < 0.1 * value
        assert fit.params[name] == pytest.approx(value, abs=3 * error)


def line(**slope):
    m, node = box()
    node.derived("y", m.param("intercept", 0.0) + m.param("slope", 0.0, **slope) * ck.tick)
    return m


@pytest.mark.parametrize("method", ["gradient", "search"])
def test_the_spread_of_a_straight_line_is_that_of_linear_regression(method):
    ticks = np.arange(12)
    data = 3 + 0.5 * ticks + np.random.default_rng(0).normal(0, 0.4, 12)
    fit = ck.calibrate(line(), {"box.y": data}, ["intercept", "slope"], method=method, route="numpy")
    known = stats.linregress(ticks, data)
    errors = np.array([known.intercept_stderr, known.stderr])
    assert fit.spread["estimate"].values == pytest.approx([known.intercept, known.slope], rel=1e-3)
    assert fit.spread["error"].values == pytest.approx(errors, rel=1e-3)
    assert (fit.spread["high"] - fit.spread["estimate"]).values == pytest.approx(2.228 * errors, rel=1e-3)
    assert fit.correlation.loc["intercept", "slope"] == pytest.approx(-5.5 / np.sqrt(np.mean(ticks**2)))
    assert fit.loss == pytest.approx(np.square(fit.fitted["observed"] - fit.fitted["fitted"]).sum())
    assert fit.loss == fit.trials["loss"].min()


def level():
    m, node = box()
    node.derived("y", m.param("level", 1.0, bounds=(0, 200)) + 0 * ck.tick)
    return m


@pytest.mark.parametrize(
    ("loss", "best", "method"),
    [
        ("squares", 22, "gradient"),
        ("poisson", 22, "gradient"),
        ("absolute", 3, "search"),
        (lambda simulated, observed: np.abs(simulated - observed).max(), 50, "search"),
    ],
)
def test_each_loss_finds_its_own_kind_of_middle(loss, best, method):
    fit = ck.calibrate(level(), {"box.y": [0, 2, 3, 5, 100]}, ["level"], loss=loss, route="numpy")
    assert (fit.params["level"], fit.method) == (pytest.approx(best, rel=1e-4), method)


def test_a_fit_stays_within_its_bounds_and_fixed_parameters_are_used():
    data = {"box.x": decayed(range(6))}
    assert ck.calibrate(decay(), data, "rate", fixed={"first": 40}).params == {"rate": pytest.approx(0.2)}
    fit = ck.calibrate(decay(), data, {"rate": (0.3, 0.9)}, fixed={"first": 40})
    assert fit.params == {"rate": pytest.approx(0.3)}
    assert fit.trials["rate"].between(0.3, 0.9).all()


def test_a_first_guess_that_is_exactly_right_has_converged():
    fit = ck.calibrate(decay(), {"box.x": [10, 5, 2.5, 1.25]}, ["first", "rate"])
    assert (fit.params, fit.loss, fit.converged) == ({"first": 10, "rate": 0.5}, 0, True)
    assert len(fit.trials) < 200


def test_series_count_alike_whatever_their_units_unless_they_are_weighted():
    m = level()
    m["box"].derived("thousands", 1000 * m["box.y"])
    data = {"box.y": [9, 11], "box.thousands": [19_000, 21_000]}
    assert ck.calibrate(m, data, "level").params["level"] == pytest.approx(15)
    weights = {"box.y": 3, "box.thousands": 1e-6}
    assert ck.calibrate(m, data, "level", weights=weights).params["level"] == pytest.approx(12.5)


def test_each_element_of_an_array_is_fitted_and_the_result_is_ready_for_a_world():
    m = ck.Model()
    towns = m.meso("towns", ["Ayr", "Bude"])
    size = towns.field("size", 0.0)
    m.always("grow", size.add(m.param("growth", [1.0, 1.0])[towns.id]))
    seen = pd.DataFrame({"Bude": [0, 5, np.nan, 15], "Ayr": [0, np.nan, 4, 6]})
    fit = ck.calibrate(m, {size: seen}, "growth")
    assert world_of(m, params=fit.params).run(1)["towns"]["size"][-1].values == pytest.approx([2, 5])
    assert fit.fitted.groupby("entity")["observed"].sum().to_dict() == {"Ayr": 10, "Bude": 20}


def test_points_at_which_a_run_fails_are_passed_over():
    m, node = box()
    x = node.field("x", 0.0)
    m.always("root", x.set(ck.sqrt(m.param("a", -1.0, bounds=(-20, 20)))))
    fit = ck.calibrate(m, {x: [0, 3, 3]}, "a")
    assert fit.params["a"] == pytest.approx(9)
    assert np.isinf(fit.trials["loss"][fit.trials["a"] < 0]).all()
    with pytest.raises(ck.TickError, match="(?s)none of the .* rule 'root'"):
        ck.calibrate(m, {x: [0, 3, 3]}, {"a": (-20, -1)}, trials=40, route="numpy")


def test_a_search_goes_far_beyond_the_first_guess_where_a_bound_is_open():
    fit = ck.calibrate(line(), {"box.y": [0, 700, 1400]}, "slope", method="search", route="numpy")
    assert fit.converged
    assert fit.params["slope"] == pytest.approx(700, rel=1e-4)


def test_parameters_that_the_data_cannot_tell_apart_do_not_converge():
    m, node = box()
    node.derived("y", m.param("a", 1.0, bounds=(0.1, 9)) * m.param("b", 1.0, bounds=(0.1, 9)) * ck.tick)
    with pytest.warns(UserWarning, match="does not determine a, b"):
        fit = ck.calibrate(m, {"box.y": [0, 6.1, 11.9, 18.2]}, ["a", "b"])
    assert not fit.converged
    assert "NOT CONVERGED" in str(fit)
    assert fit.spread[["low", "high"]].values.tolist() == [[0.1, 9]] * 2


def test_a_search_that_runs_out_of_trials_says_so():
    data = {"box.x": decayed(range(6))}
    with pytest.warns(UserWarning, match="not settled after 40 trials"):
        fit = ck.calibrate(decay(), data, ["first", "rate"], method="search", trials=40, route="numpy")
    assert not fit.converged


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"params": ["rat"]}, "Did you mean 'rate'"),
        ({"params": []}, "list of different parameters"),
        ({"params": {"rate": (0, 2)}}, "outside its declared"),
        ({"params": {"rate": (0.5, 0.5)}}, "can only be 0.5"),
        ({"params": ["spare"]}, "nothing that is observed depends on 'spare'"),
        ({"fixed": {"rate": 0.1}}, "both in params= and in fixed="),
        ({"loss": "square"}, "Did you mean 'squares'"),
        ({"loss": lambda simulated, observed: simulated}, "must give one number"),
        ({"loss": "poisson", "observed": {"box.x": [1, -1]}}, "is for counts"),
        ({"weights": {"box.x": 0}}, "numbers over 0"),
        ({"weights": {"box.y": 1}}, "not observed"),
        ({"method": "newton"}, "no method 'newton'"),
        ({"trials": 3}, "20 or more"),
        ({"model": decay}, "needs a ck.Model"),
        ({"route": "fast"}, "fast"),
    ],
)
def test_a_call_that_makes_no_sense_is_refused_with_its_cause(options, message):
    m = decay()
    m.param("spare", 1.0)
    with pytest.raises(ck.Error, match=message):
        ck.calibrate(**{"model": m, "observed": {"box.x": [4, 2, 1]}, "params": ["rate"]} | options)
