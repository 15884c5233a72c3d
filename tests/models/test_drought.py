from importlib.resources import files

import numpy as np
import pandas as pd
import pytest

import cwsrkit as ck
from cwsrkit.cli.main import main

WEATHER = pd.read_csv(
    files("cwsrkit.models") / "data/seattle-weather.csv", index_col="date", parse_dates=True
)


def world_of(farms=200, districts=20, **params):
    return ck.World(ck.models.drought(farms, districts), seed=1, params=params, route="numpy")


def basin_days(world):
    return world.run(record=["basin"])["basin"].to_dataset().swap_dims(tick="time").to_dataframe()


@pytest.fixture(scope="module")
def world():
    return world_of()


@pytest.fixture(scope="module")
def days(world):
    return basin_days(world)


def test_it_runs_through_every_day_of_the_weather(world, days):
    assert world.tick == 1461
    np.testing.assert_array_equal(days["rain"][:-1], WEATHER["precipitation"])


def test_the_basin_balances_its_water_against_the_rain_gauge(world, days):
    # A millimetre on 200 hectares is 2,000 m³.
    reservoir = world.contributions("basin.reservoir").sum("tick").to_series() / 2_000
    soil = world.contributions("farms.soil").sum("tick").to_series() / 2_000
    stored = (days["reservoir"] + days["snow"]) / 2_000
    left = soil["irrigate"] - reservoir["river"] - reservoir["spill"]
    assert stored.iloc[-1] - stored.iloc[0] == pytest.approx(WEATHER["precipitation"].sum() / 2 - left)
    assert soil["rain"] == pytest.approx(WEATHER["precipitation"].sum())


def test_each_watering_leaves_the_reservoir_and_reaches_a_farm(world, days):
    taken, given = (
        world.contributions(field).sel(cause="irrigate") for field in ("basin.reservoir", "farms.soil")
    )
    # 15 mm on a hectare.
    pumped = 150 * world.firings().sel(rule="irrigate")
    assert pumped.any()
    np.testing.assert_allclose(given, pumped)
    np.testing.assert_allclose(taken, -pumped)


def test_no_clamp_makes_water_even_when_the_reservoir_runs_dry():
    world = world_of(capacity=50, restrict_below=0, dose=30, warming=5)
    # Less than one watering is left.
    assert 0 <= basin_days(world)["reservoir"].min() < 300
    for field in ("basin.reservoir", "basin.snow", "farms.soil"):
        assert not world.contributions(field).sel(cause="(clamp)").any()


def test_the_drought_is_the_summer_of_2015(days):
    wilting = days["wilting"]
    assert pd.Timestamp("2015-07-01") < wilting.idxmax() < pd.Timestamp("2015-09-01")
    assert wilting.max() > 0.5
    assert wilting[:"2014"].max() < 0.25


def test_more_farms_tell_the_same_story(days):
    more = basin_days(world_of(4_000))
    assert (more["level"] - days["level"]).abs().mean() < 0.02
    assert more["wilting"].max() == pytest.approx(days["wilting"].max(), abs=0.15)


def test_shorter_turns_trade_the_reservoir_for_the_crops(world, days):
    other = basin_days(world.branch(tick="2015-06-01", params={"rota": 7}))
    assert other["wilting"].max() < days["wilting"].max()
    assert other["level"].min() < days["level"].min()


def test_other_weather_and_more_districts_than_farms():
    weather = WEATHER.loc["2014-07"]
    world = ck.World(ck.models.drought(3, 5, weather), seed=1, route="numpy")
    assert basin_days(world).index[[0, -1]].tolist() == list(pd.to_datetime(["2014-07-01", "2014-08-01"]))


def test_the_command_tells_the_story_and_ends_with_the_digest(world, days, capsys):
    assert main(["demo", "--farms", "200", "--route", "numpy"]) == 0
    story = capsys.readouterr().out
    assert "Rule 'irrigate' did not fire" in story
    assert story.split()[-1] == world.digest()


def test_the_command_reports_a_mistake_without_a_traceback(capsys):
    assert main(["demo", "--farms", "-1"]) == 1
    assert "error: scale 'farms'" in capsys.readouterr().err
