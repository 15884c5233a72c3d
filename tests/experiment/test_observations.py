"""However the same observations are given, they land on the same ticks."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import cwsrkit as ck
from tests.experiment.cases import decay, decayed
from tests.worlds import box

TICKS = [1, 2, 5, 9]
VALUES = decayed(TICKS)
DATES = pd.to_datetime(["2020-03-12", "2020-03-13", "2020-03-16", "2020-03-20"])
WITH_GAPS = pd.Series(VALUES, TICKS).reindex(range(12))


def assert_fits(observed):
    fit = ck.calibrate(decay(dt="1D", start="2020-03-11"), observed, ["first", "rate"])
    assert fit.params == pytest.approx({"first": 40, "rate": 0.2})
    assert fit.fitted["tick"].tolist() == TICKS
    assert fit.fitted["time"].tolist() == DATES.tolist()


@pytest.mark.parametrize(
    "data",
    [
        pd.Series(VALUES, TICKS),
        pd.Series(VALUES, DATES)[::-1],
        pd.Series(VALUES, DATES.strftime("%Y-%m-%d")),
        pd.Series(VALUES, DATES.to_period("D")),
        pd.Series(VALUES, pd.to_timedelta(TICKS, "D")),
        dict(zip(TICKS, VALUES, strict=True)),
        WITH_GAPS.to_numpy(),
        [None if np.isnan(value) else value for value in WITH_GAPS],
        WITH_GAPS.astype("Float64"),
        xr.DataArray(VALUES, {"time": DATES}),
    ],
    ids=lambda data: type(data).__name__,
)
def test_observations_go_by_tick_or_date_and_may_have_gaps(data):
    assert_fits({"box.x": data})


def test_a_table_or_a_file_names_what_it_measures_in_its_header(tmp_path):
    assert_fits(pd.DataFrame({"date": DATES, "x": VALUES}))
    rows = [
        f"{date:%d.%m.%Y};{str(value).replace('.', ',')}" for date, value in zip(DATES, VALUES, strict=True)
    ]
    file = tmp_path / "counts.csv"
    file.write_text("\n".join(["Counts in March", "", "Date;X", *rows[:2], "", "14.03.2020;", *rows[2:]]))
    assert_fits(file)
    assert_fits({"box.x": str(file)})


def test_the_records_of_a_run_are_observations_as_they_stand():
    m = decay(dt=0.5)
    world = ck.World(m, 1, params={"first": 40, "rate": 0.2}, route="numpy")
    world.run(3)
    fit = ck.calibrate(m, {"box.x": world.run(8, every=2)["box"]["x"]}, ["first", "rate"])
    assert fit.params == pytest.approx({"first": 40, "rate": 0.2})


def queue():
    """One person is served at each of the first `open` ticks, and two at each tick after."""
    m = ck.Model()
    people = m.micro("people", 2)
    served = people.field("served", 0)
    m.when("serve", (people.id == 0) | (ck.tick >= m.param("open", 0, bounds=(0, 12))), served.add(1))
    return m


def test_a_rule_stands_for_its_firings_in_each_tick_or_period():
    daily = ck.calibrate(queue(), {"serve": [1, 1, 1, 1, 1, 2, 2, 2, 2]}, "open", route="numpy")
    assert (daily.params, daily.loss) == ({"open": 5}, 0)
    totals = {"serve": {0: 3, 3: 4, 6: 6}}
    with pytest.raises(ck.ModelError, match="Pass period=3"):
        ck.calibrate(queue(), totals, "open")
    by_period = ck.calibrate(queue(), totals, "open", period=3, route="numpy")
    assert (by_period.params, by_period.loss) == ({"open": 5}, 0)


def test_an_expression_can_be_observed():
    m = decay()
    fit = ck.calibrate(m, {ck.log(m["box.x"]): np.log(decayed(range(5)))}, ["first", "rate"])
    assert fit.params == pytest.approx({"first": 40, "rate": 0.2})


@pytest.mark.parametrize(
    ("observed", "message"),
    [
        ({"box.y": [1, 2]}, "Did you mean 'box.x'"),
        ({"box.x": [np.nan]}, "has no values"),
        ({"box.x": [1, np.inf]}, "infinite"),
        ({"box.x": pd.Series(["1", "many"])}, "must hold numbers"),
        ({"box.x": {"2020-03-01": 1}}, "2020-03-01.*before the model starts"),
        ({"box.x": {"2020-03-12 12:00": 1}}, "between two ticks"),
        ({"box.x": pd.Series([1, 2], [3, 3])}, "3"),
        ({"box.x": np.ones((3, 2))}, "2 column"),
        (pd.DataFrame({"cases": [1, 2]}), "column 'cases' names no one field"),
        ([1, 2], "by what they measure"),
    ],
)
def test_observations_that_cannot_be_placed_are_refused(observed, message):
    with pytest.raises(ck.ModelError, match=message):
        ck.calibrate(decay(dt="1D", start="2020-03-11"), observed, "rate")


def test_days_are_not_taken_for_ticks_where_a_tick_is_shorter():
    with pytest.raises(ck.ModelError, match="could be ticks or model time"):
        ck.calibrate(decay(dt=0.1), {"box.x": pd.Series([4, 2], pd.Index([1, 2], name="day"))}, "rate")


def test_dates_need_a_calendar():
    m, node = box()
    node.derived("y", m.param("a", 1.0) * ck.tick)
    with pytest.raises(ck.ModelError, match="start="):
        ck.calibrate(m, {"box.y": pd.Series(VALUES, DATES)}, "a")


@pytest.mark.parametrize(
    ("name", "times"),
    [("week", [0, 3, 6, 9]), ("t", [1, 2, 3, 4]), ("Woche", [9, 0, 6, 3]), ("when", ["a", "b", "c", "d"])],
)
def test_a_column_that_may_hold_times_is_never_passed_over(tmp_path, name, times):
    frame = pd.DataFrame({"x": VALUES, name: times})
    frame.to_csv(tmp_path / "seen.csv", index=False)
    for data in (frame, frame[1:], tmp_path / "seen.csv"):
        with pytest.raises(ck.ModelError, match=f"may go by '{name}'"):
            ck.calibrate(decay(), {"box.x": data}, "rate")


def test_the_unnamed_index_that_pandas_saves_is_not_passed_over(tmp_path):
    pd.Series(VALUES, TICKS, name="x").to_csv(tmp_path / "seen.csv")
    with pytest.raises(ck.ModelError, match="no column of dates or ticks"):
        ck.calibrate(decay(), tmp_path / "seen.csv", "rate")


@pytest.mark.parametrize(
    ("dt", "data"),
    [
        ("1D", pd.DataFrame({"week": [0, 1], "x": [4, 2]})),
        (1, pd.Series([4, 2], pd.Index([1990, 1991], name="year"))),
    ],
)
def test_weeks_are_not_taken_for_days_nor_a_year_for_a_tick(dt, data):
    with pytest.raises(ck.ModelError, match="need not be the model's ticks"):
        ck.calibrate(decay(dt=dt), {"box.x": data}, "rate")


@pytest.mark.parametrize(
    ("dt", "column", "ticks"), [(1, {"week": [0, 1, 2]}, [0, 1, 2]), (0.5, {"time": [0.5, 2, 3]}, [1, 4, 6])]
)
def test_a_column_may_count_the_rows_from_0_or_hold_model_time(dt, column, ticks):
    m = ck.Model(dt=dt)
    m.macro("box").derived("x", m.param("r", 1.0) * ck.tick)
    seen = pd.DataFrame({**column, "x": [2.0 * tick for tick in ticks]})
    assert ck.calibrate(m, {"box.x": seen}, "r").params == pytest.approx({"r": 2})
