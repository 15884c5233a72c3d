import datetime

import numpy as np
import pytest

import cwsrkit as ck
from tests.worlds import after, world_of


def almanac(dt, start):
    m = ck.Model(dt=dt, start=start)
    sky = m.macro("sky")
    for name in ("year", "month", "day_of_year", "tick"):
        sky.derived(f"the_{name}", getattr(ck, name))
    return m


@pytest.mark.parametrize(
    ("hours", "start", "ticks"),
    [
        (24, "1899-12-01", 500),
        (24, "1999-12-25", 450),
        (6, "2012-12-30 18:00", 20),
        (24 * 97, "1700-01-01", 1600),
    ],
)
def test_the_calendar_agrees_with_datetime(hours, start, ticks):
    step = datetime.timedelta(hours=hours)
    dates = [datetime.datetime.fromisoformat(start) + tick * step for tick in range(ticks + 1)]
    sky = world_of(almanac(step, start)).run(ticks)["sky"]
    assert sky["time"].values.astype("datetime64[us]").tolist() == dates
    assert sky["the_year"].values.tolist() == [date.year for date in dates]
    assert sky["the_month"].values.tolist() == [date.month for date in dates]
    assert sky["the_day_of_year"].values.tolist() == [date.timetuple().tm_yday for date in dates]


def test_dates_and_durations_stand_for_ticks():
    world = world_of(almanac("1D", "2012-01-30"))
    out = world.run("40D", every="10D")
    assert out["sky"]["tick"].values.tolist() == [0, 10, 20, 30, 40]
    assert out["sky"]["the_tick"].sel(time="2012-02-09").values == 10
    assert world.history("sky.the_tick", tick="2012-03-01") == 31
    february = world.history("sky.the_tick", tick=slice("2012-02", "2012-02"))
    np.testing.assert_array_equal(february, range(2, 31))
    assert world.branch(tick=datetime.date(2012, 2, 1)).tick == 2


def test_a_flow_is_per_day_under_a_calendar():
    m = ck.Model(dt="6h", start="2012-01-01")
    m.always("fill", m.macro("lake").field("level", 0.0).flow(2))
    assert after(m, "3D", "lake.level") == 6


@pytest.mark.parametrize(
    ("options", "fix"),
    [
        ({"dt": 0}, "positive"),
        ({"dt": "1MS"}, "'30D'"),
        ({"dt": "1"}, "'1D'"),
        ({"dt": "1D", "start": "01/02/2012"}, "year first"),
        ({"dt": "1D", "start": "2012-01-01T00:00Z"}, "time zone"),
    ],
)
def test_an_unclear_calendar_is_refused(options, fix):
    with pytest.raises(ck.ModelError, match=fix):
        ck.Model(**options)


def test_a_date_between_ticks_names_the_tick_before_it():
    world = world_of(almanac("7D", "2012-01-01"))
    world.run(3)
    with pytest.raises(ck.ModelError, match="starts at 2012-01-08"):
        world.history("sky.the_tick", tick="2012-01-10")
