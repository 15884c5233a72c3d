import numpy as np
import pandas as pd
import pytest
import xarray as xr

import cwsrkit as ck
from tests.worlds import now, world_of

DAYS = pd.date_range("2012-01-01", periods=4)


@pytest.fixture
def towns():
    return ck.Model(dt="1D", start="2012-01-02").meso("towns", ["Ayr", "Bude"])


@pytest.mark.parametrize(
    "data", [pd.Series({"Bude": 2, "Ayr": 1}), xr.DataArray([2, 1], {"towns": ["Bude", "Ayr"]}), [1, 2]]
)
def test_first_values_go_by_label_if_they_have_labels(towns, data):
    towns.field("x", data)
    assert now(world_of(towns.model), "towns.x") == [1, 2]


@pytest.mark.parametrize("form", [lambda frame: frame, lambda frame: xr.DataArray(frame).T])
def test_an_input_goes_by_date_and_label_and_not_by_position(towns, form):
    frame = pd.DataFrame({"Bude": [0.0, 10, 20, 30], "Ayr": [0.0, 1, 2, 3]}, DAYS)
    towns.input("rain", form(frame.rename_axis(columns="towns").iloc[[2, 0, 3, 1]]))
    rain = world_of(towns.model).run()["towns"]["rain"]
    np.testing.assert_array_equal(rain, [[1, 10], [2, 20], [3, 30], [np.nan, np.nan]])


def test_places_go_by_label_and_results_carry_them(towns):
    people = towns.model.micro(
        "people", ["a", "b", "c"], within=(towns, pd.Series({"c": "Ayr", "a": "Bude", "b": "Ayr"}))
    )
    people.derived("town", towns.id)
    state = world_of(towns.model).state["people"]
    assert state["town"].values.tolist() == [1, 0, 0]
    assert state["towns"].values.tolist() == ["Bude", "Ayr", "Ayr"]


def test_data_is_copied_when_it_is_declared(towns):
    data = np.array([1.0, 2.0])
    towns.field("x", data)
    data[0] = 9
    assert now(world_of(towns.model), "towns.x") == [1, 2]


@pytest.mark.parametrize(
    ("index", "message"),
    [
        (DAYS.delete(2), "no row for tick 1 .2012-01-03.*interpolate"),
        (DAYS[2:], "no row for tick 0 .2012-01-02"),
        (DAYS[[1, 2, 2]], "2012-01-03 twice"),
        (pd.date_range("2012-01-02", periods=4, freq="12h"), "finer than dt, resample"),
        (DAYS.tz_localize("UTC"), "tz_convert"),
    ],
)
def test_dates_that_do_not_fit_the_calendar_are_refused_by_name(towns, index, message):
    with pytest.raises(ck.ModelError, match=f"towns.rain.*{message}"):
        towns.input("rain", pd.Series(1.0, index))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pd.Series({"Ayr": 1}), "no value for towns='Bude'"),
        (pd.Series({"Ayr": 1, "Bued": 2}), "Did you mean 'Bude'"),
        (pd.Series(1, ["Ayr", "Ayr", "Bude"]), "'Ayr' twice"),
        ([1, 2, 3], "one for each"),
        ([1.0, np.nan], "finite"),
        (np.array([1, 2**63], np.uint64), "64-bit integers"),
    ],
)
def test_first_values_that_do_not_fit_the_scale_are_refused_by_name(towns, data, message):
    with pytest.raises(ck.ModelError, match=message):
        towns.field("x", data)


def test_dated_data_without_a_calendar_shows_the_calendar_to_declare():
    with pytest.raises(ck.ModelError, match="start='2012-01-01'"):
        ck.Model().macro("sky").input("rain", pd.Series(1.0, DAYS))
