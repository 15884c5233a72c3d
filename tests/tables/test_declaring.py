"""Files in place of a scale's size, a field's first values, an input or a network's edges."""

import csv
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import cwsrkit as ck
from tests.worlds import now, world_of

AIRPORTS = Path(__file__).parent / "data" / "airports.csv"
ROWS = list(csv.DictReader(AIRPORTS.read_text().splitlines()))


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "table.csv").write_text(text, encoding="utf-8")
        return str(tmp_path / "table.csv")

    return write


@pytest.fixture
def towns():
    return ck.Model(dt="1D", start="2024-01-01").meso("towns", ["Ayr", "Bude"])


def test_airports_lie_within_states_and_those_with_na_are_kept_and_told():
    m = ck.Model()
    with pytest.warns(UserWarning, match="'state': 'NA' is kept as a label, in 12 rows from row 1138"):
        states = m.meso("states", AIRPORTS, label="state", columns=[])
        airports = m.micro("airports", AIRPORTS, within=(states, "state"), columns=["latitude"])
    states.derived("count", ck.count(airports, by=states))
    state = world_of(m).state
    assert state["states"]["count"].to_series().to_dict() == Counter(row["state"] for row in ROWS)
    # 0E0 and 0E8 are codes, and no way to write zero.
    latitudes = {row["iata"]: float(row["latitude"]) for row in ROWS}
    assert state["airports"]["latitude"].to_series().to_dict() == latitudes


@pytest.mark.filterwarnings("error")
def test_na_is_a_label_or_a_gap_as_the_user_says():
    m, table = ck.Model(), ck.read_table(AIRPORTS, index="iata", missing=[])
    states = m.meso("states", table["state"].unique())
    assert m.micro("airports", table, within=(states, "state")).size == 3376
    with pytest.raises(ck.ModelError, match="airports.state is missing.*'CLD' and 11 more"):
        gappy = ck.read_table(AIRPORTS, index="iata", columns=["state"], missing=["NA"])
        m.micro("airports", gappy, within=(states, "state"))


@pytest.mark.filterwarnings("ignore:.*kept as a label")
def test_airports_in_a_state_that_is_not_there_are_refused():
    m = ck.Model()
    states = m.meso("states", sorted({row["state"] for row in ROWS} - {"NA"}))
    with pytest.raises(ck.ModelError, match="no entity 'NA'"):
        m.micro("airports", AIRPORTS, within=(states, "state"))


@pytest.mark.parametrize(
    ("text", "options", "labels", "fields"),
    [
        ("name,age\nAnn,3\nBob,4", {}, ["Ann", "Bob"], ["age"]),
        ("name,age\nAnn,3\nBob,4", {"label": False}, [0, 1], ["name", "age"]),
        ("age,ID\n3,7\n4,5", {}, [7, 5], ["age"]),
        (",age\n007,3\n012,4", {}, ["007", "012"], ["age"]),
        ("job,age\npick,3\n\npick,4", {}, [0, 1], ["job", "age"]),
        ("age,Name,x\n3,Ann,\n4,Bob,", {"label": "name", "columns": ["AGE"]}, ["Ann", "Bob"], ["age"]),
    ],
)
def test_a_file_labels_its_entities(file, text, options, labels, fields):
    people = ck.Model().micro("people", file(text), **options)
    assert people.labels.tolist() == labels
    assert list(world_of(people.model).state["people"].data_vars) == fields


def test_the_column_that_places_entities_does_not_label_them(file, towns):
    people = towns.model.micro("people", file("Town,age\nBude,3\nAyr,4"), within=(towns, "town"))
    assert people.labels.tolist() == [0, 1]
    assert world_of(towns.model).state["people"]["towns"].values.tolist() == ["Bude", "Ayr"]


def test_netcdf_gives_a_grid_and_an_input_over_it(tmp_path):
    axes = {"lat": [1.0, 2.0], "lon": [5.0, 6.0]}
    xr.Dataset({"height": (list(axes), [[1.0, 2], [3, np.nan]])}, axes).to_netcdf(tmp_path / "land.nc")
    rain = np.arange(8.0).reshape(2, 2, 2)
    days = {"time": pd.to_datetime(["2024-01-02", "2024-01-01"])}
    xr.Dataset({"pr": (["time", *axes], rain)}, days | axes).to_netcdf(tmp_path / "rain.nc")
    land = ck.Model(dt="1D", start="2024-01-01").meso("land", tmp_path / "land.nc")
    land.derived("both", land["height"] + land.input("rain", tmp_path / "rain.nc"))
    np.testing.assert_array_equal(world_of(land.model).state["land"]["both"], [[5, 7], [9, np.nan]])


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ("town,size\nBude,2\nAyr,1", None),
        ("other,people,place\n0,2,Bude\n0,1,Ayr", "people"),
        ("size\n1\n2", None),
    ],
)
def test_first_values_come_from_a_file(file, towns, text, column):
    towns.field("size", file(text), column=column)
    assert now(world_of(towns.model), "towns.size") == [1, 2]


def test_a_category_may_look_like_a_file(towns):
    towns.field("format", "a.csv", values=["a.csv", "b.csv"])
    assert now(world_of(towns.model), "towns.format") == ["a.csv", "a.csv"]


@pytest.mark.parametrize(
    "text",
    [
        "date,Bude,Ayr\n2024-01-02,4,3\n2024-01-01,2,1",
        "Bude,Ayr\n2,1\n4,3",
        "date,town,mm\n2024-01-02,Bude,4\n2024-01-01,Bude,2\n2024-01-01,Ayr,1\n2024-01-02,Ayr,3",
        "tick,towns,wind,rain\n0,Ayr,9,1\n0,Bude,9,2\n1,Ayr,9,3\n1,Bude,9,4",
    ],
)
def test_an_input_for_each_entity_may_be_wide_or_long(file, towns, text):
    towns.input("rain", file(text))
    assert world_of(towns.model).run(1)["towns"]["rain"].values.tolist() == [[1, 2], [3, 4]]


def test_numbered_entities_head_columns(file):
    wells = ck.Model().meso("wells", 2)
    wells.input("flow", file("tick,1,0\n0,2,1"))
    assert now(world_of(wells.model), "wells.flow") == [1, 2]


@pytest.mark.parametrize(
    ("text", "column", "message"),
    [
        ("tick,mm,wind\n0,1,2", None, "say which column of table.csv.*column=.*'mm', 'wind'"),
        ("tick,precipitation\n0,1", "precipitaton", "Did you mean 'precipitation'"),
        ("tick,town,mm\n0,Ayr,1\n0,Bude,2\n1,Ayr,3", None, "no row for 'Bude' at 1"),
        ("tick,town,mm\n0,Ayr,1\n0,Ayr,2", None, "two rows for 'Ayr'"),
        ("tick,Ayr,Bued\n0,1,2", None, "Did you mean 'Bude'"),
        ("rain\n1\n\n3", None, "row 3 of table.csv is empty"),
        ("tick,rain\n", None, "no rows"),
    ],
)
def test_an_input_that_is_unclear_is_refused(file, towns, text, column, message):
    with pytest.raises(ck.ModelError, match=message):
        towns.input("rain", file(text), column=column)


def rain_of(path, **calendar):
    sky = ck.Model(**calendar).macro("sky")
    sky.input("rain", path)
    return world_of(sky.model).run(2)["sky"]["rain"].values.tolist()


@pytest.mark.parametrize(
    ("header", "periods"),
    [
        ("year", ["2011", "2012", "2013"]),
        ("Jahr", ["2011", "2012", "2013"]),
        ("t", ["0", "1", "2"]),
        ("Month,Year", ["12,2011", "1,2012", "2,2012"]),
        ("year,month", ["2011,Dec", "2012,Jan", "2012,Feb"]),
        ("when", ["2011-12", "2012-01", "2012-02"]),
        ("when", ["Mar 2012", "Apr 2012", "May 2012"]),
        ("when", ["2011Q4", "2012Q1", "2012Q2"]),
    ],
)
def test_years_and_months_in_reverse_are_not_read_by_position(file, header, periods):
    rows = [f"{period},{rain}\n" for period, rain in zip(periods, [5, 7, 6], strict=True)]
    assert rain_of(file("".join([f"{header},rain\n", *rows]))) == [5, 7, 6]
    with pytest.raises(ck.ModelError, match="table.csv goes back in .* at row [34]"):
        rain_of(file("".join([f"{header},rain\n", *rows[::-1]])))


@pytest.mark.parametrize(
    ("header", "periods", "message"),
    [
        ("year", "2011 2012 2014", "skips ahead in 'year' at row 4"),
        ("Jahr", "2011 2012 2014", "skips ahead in 'Jahr' at row 4"),
        ("year", "1990 1995 2000", "skips ahead in 'year' at row 3"),
        ("weeks", "0 3 6", "skips ahead in 'weeks' at row 3"),
        ("", "0 3 6", "skips ahead in '' at row 3"),
        ("year,month", "2011,12 2012,1 2012,3", "skips ahead in 'month' at row 4"),
        ("year,month", "2011,10 2011,11 2012,1", "goes back in 'month' at row 4"),
        ("t", "0 0.5 1", "less than a whole step in 't' at row 3"),
        ("t", "3 4 5", "starts at t = 3"),
    ],
)
def test_a_count_that_is_not_that_of_the_rows_is_refused(file, header, periods, message):
    with pytest.raises(ck.ModelError, match=message):
        rain_of(file("\n".join([f"{header},rain", *(f"{period},5" for period in periods.split())])))


@pytest.mark.parametrize("text", ["wind,rain\n9,5\n2,7\n4,6", "hour,rain\n23,5\n0,7\n1,6"])
def test_other_columns_need_not_be_in_order(file, text):
    assert rain_of(file(text)) == [5, 7, 6]


@pytest.mark.parametrize(
    "text",
    [
        "Date,Time,mm\n14/01/2024,00:00,6\n13/01/2024,12:00,7\n13/01/2024,00:00,5",
        "year,month,day,hour,mm\n2024,1,14,0,6\n2024,1,13,12,7\n2024,1,13,0,5",
    ],
)
def test_the_time_of_day_may_have_a_column_of_its_own(file, text):
    assert rain_of(file(text), dt="12h", start="2024-01-13") == [5, 7, 6]


@pytest.mark.parametrize("text", ["from;to;km\nBude;Ayr;1,5", ",km,Target,Source\n0,1.5,Ayr,Bude"])
def test_edges_come_from_a_file(file, towns, text):
    roads = towns.network("roads", file(text), directed=True)
    towns.derived("out", roads.sum(roads["km"]))
    assert now(world_of(towns.model), "towns.out") == [0, 1.5]


def test_the_first_edge_of_a_file_without_a_header_is_not_lost(file, towns):
    with pytest.raises(ck.ModelError, match="Ayr, Bude, is an edge and not a header"):
        towns.network("roads", file("Ayr,Bude\nBude,Ayr"))


def test_an_input_by_time_goes_by_model_time_and_one_by_day_is_ambiguous(tmp_path):
    m, file = ck.Model(dt=2), tmp_path / "flow.csv"
    box = m.macro("box")
    file.write_text("time,flow\n0,5\n2,6\n4,7\n")
    flow = box.input("flow", file)
    assert ck.World(m).run(2, record=[flow])["box/flow"].values.tolist() == [5, 6, 7]
    for name, cause in (("time", "1, which is not a tick"), ("day", "could be ticks or model time")):
        file.write_text(f"{name},flow\n0,5\n1,6\n2,7\n")
        with pytest.raises(ck.ModelError, match=cause):
            box.input("flow", file)


def test_a_lone_column_with_a_misspelt_label_is_not_given_to_all(tmp_path):
    towns, file = ck.Model().meso("towns", ["Ayr", "Bath"]), tmp_path / "rain.csv"
    file.write_text("tick,Bathh\n0,5\n1,6\n")
    with pytest.raises(ck.ModelError, match="may be meant for towns='Bath'"):
        towns.input("rain", file)
