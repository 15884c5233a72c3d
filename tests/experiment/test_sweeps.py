import numpy as np
import pandas as pd
import pytest

import cwsrkit as ck
from tests.experiment.cases import (
    APPETITES,
    assert_equals_single_runs,
    assert_holds,
    decay,
    decayed,
    draining,
    outbreak,
)
from tests.worlds import box, valley, world_of


def test_replicates_differ_and_scenarios_share_their_luck_seed_by_seed():
    m, node = box()
    draw, hits = node.field("draw", 0.0), node.field("hits", 0)
    m.always("draw", draw.set(ck.normal(0, 1) + m.param("shift", 0.0)))
    m.when("hit", ck.chance(m.param("p", 0.3)), hits.add(1))
    scenarios = {"usual": {}, "more": {"p": 0.4, "shift": 10}}
    out = ck.sweep(m, 30, scenarios=scenarios, seeds=20)["box"].sel(tick=slice(1, None))
    usual, more = (out.sel(scenario=name) for name in scenarios)
    assert len(np.unique(usual["draw"])) == 20 * 30
    assert (more["draw"] == usual["draw"] + 10).all()
    extra = (more["hits"] - usual["hits"]).diff("tick")
    assert extra.min() == 0
    assert extra.mean() == pytest.approx(0.1, abs=0.04)


def test_it_is_an_error_if_every_run_fails():
    with pytest.raises(ck.TickError, match="every run failed. The first was with drain=1, seed=0"):
        ck.sweep(draining(), 6, params={"drain": [1, 2]}, route="numpy")
    assert ck.sweep(draining(), 6, route="numpy").failures.empty


def test_a_function_makes_a_model_for_each_structure_once_and_other_names_are_parameters():
    sizes = []

    def make(size):
        sizes.append(size)
        return valley(size)

    out = ck.sweep(make, 5, params={**APPETITES, "size": [6, 9]}, seeds=2, route="numpy")
    assert sizes == [6, 9]
    for size in (6, 9):
        assert_equals_single_runs(out.sel(size=size), valley(size), 5, APPETITES, [0, 1])


def test_a_structure_that_cannot_be_made_fails_only_its_own_runs():
    with pytest.warns(UserWarning, match="2 of 6 runs failed"):
        out = ck.sweep(outbreak, 2, params={"people": [50, -1, 100]}, seeds=2, route="numpy")
    assert out.failures["people_param"].tolist() == [-1, -1]
    assert out["town"]["sick"].isel(seed=0, tick=0).values == pytest.approx([1, np.nan, 2], nan_ok=True)


def test_a_table_of_scenarios_is_crossed_with_the_grid_and_its_gaps_keep_the_declared_value():
    table = pd.DataFrame({"rate": [0.2, None]}, ["slow", "usual"])
    out = ck.sweep(decay(), 2, scenarios=table, params={"first": [40, 80]}, route="numpy")
    assert out["box"]["x"].sel(seed=0, tick=2).values == pytest.approx(np.array([[25.6, 51.2], [10, 20]]))


def test_an_array_parameter_takes_named_arrays():
    m = ck.Model()
    towns = m.meso("towns", 2)
    m.always("grow", towns.field("size", 0).add(m.param("growth", [1, 1])[towns.id]))
    out = ck.sweep(m, 3, params={"growth": {"east": [0, 2], "west": [2, 0]}}, route="numpy")
    assert out["towns"]["size"].sel(growth="east", seed=0, tick=3).values.tolist() == [0, 6]


def test_a_dated_model_keeps_its_dates_and_takes_durations():
    m = decay(dt="1D", start="2020-02-27")
    out = ck.sweep(m, "4D", every="2D", route="numpy")
    assert out["box"]["time"].dt.day.values.tolist() == [27, 29, 2]
    assert_holds(out.sel(seed=0), world_of(m, seed=0).run(4, every=2))


@pytest.mark.parametrize("route", ["numpy", "simd"])
def test_summaries_are_those_of_the_records(route):
    m, options = outbreak(50), {"params": {"beta": [0.4, 0.9]}, "seeds": 3, "route": route}
    full = ck.sweep(m, 12, **options)
    sick, health = full["town"]["sick"], full["people"]["health"]
    names = ["max", "min", "mean", "sum", "std"]
    summary = {name: ("town.sick", name) for name in names} | {
        "end": "town.sick",
        "when": ("town.sick", "argmax"),
        "cases": ("infect", "sum"),
        "median": ("town.sick", np.median),
        "days ill": (m["people.health"] == "I", "sum"),
    }
    out = ck.sweep(m, 12, summary=summary, **options)
    assert list(out.children) == ["summary"]
    expected = {name: getattr(sick, name)("tick") for name in [*names, "median"]} | {
        "end": sick.sel(tick=12),
        "when": sick.idxmax("tick"),
        "cases": (health.sel(tick=12) != "S").sum("people") - 1,
        "days ill": (health == "I").sum("tick"),
    }
    for name, values in expected.items():
        assert out["summary"][name].values == pytest.approx(values.values), name


@pytest.mark.parametrize(("record", "end"), [(None, 30), ("box", 30), ("box", 17)])
def test_every_thins_the_records_and_not_the_summaries(record, end):
    m, node = box()
    m.always("up", (x := node.field("x", 0)).add(1))
    summary = {"n": ("up", "sum"), "end": x, "when": (x, "argmax"), "rows": (x, len)}
    out = ck.sweep(m, 30, every=7, record=record, until=x >= end, summary=summary, route="numpy")
    assert [out["summary"][name].item() for name in summary] == [end, end, end, end + 1]
    if record:
        assert out["box"]["x"][0].to_series().to_dict() == {tick: tick for tick in range(0, end, 7)}


def test_a_function_summarises_what_a_single_run_returns_and_fails_only_its_own_run():
    def half_life(run):
        x = run["box"]["x"]
        return {"ticks": int(x.tick[x <= 20][0]), "ends": x[[0, -1]], "rate": run.attrs["params"]["rate"]}

    with pytest.warns(UserWarning, match="(?s)rate=0.0.*IndexError"):
        out = ck.sweep(decay(), 5, params={"first": 40, "rate": [0.2, 0.0, 0.5]}, summary=half_life)
    found = out["summary"].sel(seed=0)
    assert found["ticks"].values == pytest.approx([4, np.nan, 1], nan_ok=True)
    assert found["ends"][0].values == pytest.approx(decayed([0, 5]))


def test_large_micro_fields_are_left_out_by_default_and_the_result_says_so():
    out = ck.sweep(outbreak(2000), 60, seeds=140, route="simd")
    assert (list(out.children), out.attrs["left_out"]) == (["town"], ["people.health"])


def test_an_interrupt_keeps_the_runs_that_were_finished():
    def make(step):
        if step == 3:
            raise KeyboardInterrupt
        m, node = box()
        node.derived("n", step * ck.tick)
        return m

    with pytest.raises(KeyboardInterrupt) as interrupt:
        ck.sweep(make, 2, params={"step": [1, 2, 3]}, route="numpy")
    found = interrupt.value.partial["box"]["n"].sel(seed=0, tick=2)
    assert found.values == pytest.approx([2, 4, np.nan], nan_ok=True)


def test_progress_shows_when_asked_and_not_in_a_log(capsys):
    ck.sweep(decay(), 2, seeds=7, route="numpy")
    assert not capsys.readouterr().err
    ck.sweep(decay(), 2, seeds=7, route="numpy", progress=True)
    assert "7/7" in capsys.readouterr().err
    fit = ck.calibrate(decay(), {"box.x": [10, 4, 2]}, "rate", method="search", progress=True)
    assert f"{len(fit.trials)}trial" in capsys.readouterr().err
    ck.sensitivity(decay(), 2, "box.x", method="morris", samples=4, progress=True)
    assert "12/12" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"params": {"rat": [0.1]}}, "Did you mean 'rate'"),
        ({"params": {"rate": [0.1, 7]}}, "'rate'.*7"),
        ({"params": {"rate": [0.1, np.nan]}}, "'rate'"),
        ({"params": {"rate": []}}, "is empty"),
        ({"params": {"rate": [0.1, 0.1]}}, "0.1 twice"),
        ({"params": {"seed": [1, 2]}}, "seeds="),
        ({"params": ["rate"]}, "takes a dict"),
        ({"params": {"rate": [0.1]}, "scenarios": {"a": {"rate": 0.2}}}, "both by params= and by a scenario"),
        ({"scenarios": {"a": {}, "b": {"rat": 0.2}}}, "Did you mean 'rate'"),
        ({"scenarios": {"rate": 0.2}}, "named settings"),
        ({"seeds": 0}, "is empty"),
        ({"seeds": [1.5]}, "whole numbers"),
        ({"seeds": range(10**12)}, "the most runs"),
        ({"seeds": 10**5, "params": {"rate": np.linspace(0, 1, 10**4)}}, "at most 100,000,000"),
        ({"seeds": 10**5, "ticks": 10**6}, "summary="),
        ({"ticks": None}, "how many ticks"),
        ({"record": ["box.y"]}, "Did you mean 'box.x'"),
        ({"summary": {"top": ("box.x", "median")}}, "Choose from 'last', 'max'"),
        ({"until": lambda world: True}, "takes a condition"),
        ({"client": "cluster"}, "dask.distributed.Client"),
        ({"model": lambda: None}, "must return a ck.Model"),
        ({"model": lambda size: None}, "'size'. Give it in params="),
    ],
)
def test_a_call_that_makes_no_sense_is_refused_with_its_cause(options, message):
    with pytest.raises(ck.ModelError, match=message):
        ck.sweep(**{"model": decay(), "ticks": 3} | options)
