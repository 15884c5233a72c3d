"""The weather file, saved in the ways that people save it, gives one run or names the cause."""

import csv
import datetime
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest

import cwsrkit as ck

CLEAN = files("cwsrkit.models") / "data" / "seattle-weather.csv"
HEADER, *_ROWS = csv.reader(CLEAN.read_text().splitlines())
DAYS = [datetime.date(*map(int, row[0].split("/"))) for row in _ROWS]
RAIN = [float(row[1]) for row in _ROWS]
FRAME = pd.DataFrame({"precipitation": RAIN, "wind": 1.5}, pd.DatetimeIndex(DAYS, name="date"))


def lines(spelling="%Y-%m-%d", separator=",", decimal=".", count=None):
    spell = spelling if callable(spelling) else lambda day: day.strftime(spelling)
    rows = [
        [spell(day), *(cell.replace(".", decimal) for cell in row[1:])]
        for day, row in zip(DAYS, _ROWS, strict=True)
    ]
    quoted = [[f'"{cell}"' if separator in cell else cell for cell in row] for row in [HEADER, *rows[:count]]]
    return [separator.join(row) for row in quoted]


def saved(tmp_path, rows, ending="\n", encoding="utf-8"):
    path = tmp_path / "weather.csv"
    path.write_bytes((ending.join(rows) + ending).encode(encoding))
    return path


def model(data, column="precipitation"):
    m = ck.Model(dt="1D", start="2012-01-01")
    basin = m.macro("basin")
    m.always("fill", basin.field("total", 0.0).add(basin.input("rain", data, column=column)))
    return m


def assert_is_the_clean_rain(data):
    assert ck.World(model(data), seed=1).digest() == ck.World(model(RAIN, None), seed=1).digest()


def test_the_clean_file_adds_up():
    total = ck.World(model(str(CLEAN)), route="numpy").run()["basin"]["total"]
    np.testing.assert_array_equal(total[1:], np.cumsum(RAIN))


def test_the_digest_that_these_tests_compare_tells_data_apart():
    with pytest.raises(AssertionError):
        assert_is_the_clean_rain(FRAME.assign(precipitation=RAIN[::-1]))


SEMICOLONS = lines("%d.%m.%Y", ";", ",")
WAYS = {
    "semicolons and decimal commas": SEMICOLONS,
    "quoted decimal commas": lines(decimal=","),
    "tabs": lines(separator="\t"),
    "spaces after commas": lines(separator=", "),
    "a title": ["Seattle weather", *lines()],
    "a title with a comma": ["Seattle, 2012 to 2015", "", *lines()],
    "a title padded by a spreadsheet": ["Seattle weather;;;;;", ";;;;;", *SEMICOLONS],
    "comments": ["# NOAA, Seattle, daily, mm, °C, m/s", "# 2016", *lines()],
    "a separator line": ["sep=;", *SEMICOLONS],
    "empty rows": [*lines()[:9], "", ",,,,,", "  ", *lines()[9:], "", ",,,,,"],
    "double spacing": [line for row in lines() for line in (row, "")],
    "empty columns": [f",{row},," for row in lines()],
    "reversed": [lines()[0], *lines()[:0:-1]],
    "capitals": [lines()[0].upper(), *lines()[1:]],
    "dates last": [",".join(row.split(",")[::-1]) for row in lines()],
    "another word for date": [lines()[0].replace("date", "Tag"), *lines()[:0:-1]],
    "row numbers": [f"{n or ''},{row}" for n, row in enumerate(lines())],
    "a flaw in another column": [*lines()[:-1], lines()[-1].replace("3.5", "calm")],
    "year, month and day": [lines()[0].replace("date", "Year,Month,Day")]
    + [row.replace('"', "") for row in lines("%Y,%m,%d")[1:]],
    "no padding": lines(lambda day: f"{day.month}/{day.day}/{day.year}"),
    "Chinese": lines(lambda day: f"{day.year}年{day.month}月{day.day}日"),
    **{
        spelling: lines(spelling)
        for spelling in (
            *("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%y-%m-%d", "%Y%m%d", "%Y.%m.%d", "%d-%b-%y"),
            *("%d %B %Y", "%b %d, %Y", "%A, %B %d, %Y", "%d%b%Y", "%Y-%m-%dT00:00:00Z", "%d/%m/%Y 00:00"),
            "%m/%d/%Y 12:00:00 AM",
        )
    },
}


@pytest.mark.parametrize("way", WAYS)
def test_it_gives_the_clean_run(tmp_path, way):
    assert_is_the_clean_rain(saved(tmp_path, WAYS[way]))


@pytest.mark.parametrize(("ending", "encoding"), [("\r\n", "utf-8-sig"), ("\r", "utf-8"), ("\r\n", "utf-16")])
def test_line_endings_and_a_byte_order_mark_do_not_matter(tmp_path, ending, encoding):
    assert_is_the_clean_rain(saved(tmp_path, SEMICOLONS, ending, encoding))


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("w.XLSX", lambda path: FRAME.to_excel(path, startrow=2, startcol=1, engine="openpyxl")),
        ("w.parquet", FRAME.to_parquet),
        ("w.parquet", lambda path: FRAME[::-1].reset_index().to_parquet(path)),
        ("w.nc", lambda path: FRAME.to_xarray().to_netcdf(path)),
    ],
)
def test_other_formats_give_the_clean_run(tmp_path, name, write):
    write(tmp_path / name)
    assert_is_the_clean_rain(tmp_path / name)


def test_objects_give_the_clean_run():
    for data in (FRAME, FRAME[::-1].reset_index(), FRAME.to_xarray(), pd.read_csv(CLEAN)):
        assert_is_the_clean_rain(data)


def test_the_drought_takes_a_saved_file(tmp_path):
    weather = ck.read_table(saved(tmp_path, ["Wetter", SEMICOLONS[0], *SEMICOLONS[:0:-1]]))
    worlds = [ck.World(ck.models.drought(20, 2, given), seed=1) for given in (None, weather)]
    assert worlds[0].digest() == worlds[1].digest()


FLAWS = {
    "row 3 could be 02 January 2012 or 01 February 2012": lines("%d/%m/%Y", count=12),
    "row 3 could be 01 February 2012 or 02 January 2012": lines("%m/%d/%Y", count=12),
    "row 14 has '13/01/2012', which is not a date spelt like '01/01/2012'": lines("%d/%m/%Y")[:367]
    + lines("%m/%d/%Y")[367:],
    "row 14 has '13/01/2012', which is not a date": lines()[:13] + lines("%d/%m/%Y")[13:],
    "row 1463 has 'Source: NOAA'": [*lines(), "Source: NOAA"],
    "row 2 has 'mm' among numbers": [lines()[0], "2011-12-31,mm,°C,°C,m/s,", *lines()[1:]],
    "row 2 has no date": [lines()[0], ",mm,°C,°C,m/s,", *lines()[1:]],
    r"row 3 has 'T' among numbers.*missing=\['T'\]": [row.replace("02,10.9", "02,T") for row in lines()],
    "no row for tick 4 .2012-01-05": lines()[:5] + lines()[6:],
    "the date 2012-01-04 twice": lines()[:5] + lines()[4:],
    "no header": lines()[1:],
    "no column of dates": [row.partition(",")[2] for row in lines()],
    "'1 janv 12 h', which is not a date": lines(lambda day: f"{day.day} janv 12 h"),
    "40909.*spreadsheet": lines(lambda day: str(day.toordinal() - 693594)),
    "several time zones": lines(lambda day: f"{day}T00:00+0{day.month % 2}:00"),
    "line 1463": [*lines(), "2016-01-01,1,5,2,3,4,rain"],
    "row 2 has '.*' in a column with no name": [lines()[0]] + [r.replace(".", ",") for r in lines()[1:]],
}


@pytest.mark.parametrize("cause", FLAWS)
def test_a_file_that_leaves_doubt_is_refused_with_the_cause(tmp_path, cause):
    with pytest.raises(ck.ModelError, match=f"basin.rain.*{cause}"):
        model(saved(tmp_path, FLAWS[cause]))


@pytest.mark.parametrize(
    ("spelling", "dates"), [("%d/%m/%Y", "day-first"), ("%m/%d/%y", "month-first"), ("%j of %Y", "%j of %Y")]
)
def test_dates_settles_the_order(tmp_path, spelling, dates):
    table = ck.read_table(saved(tmp_path, lines(spelling, count=12)), dates=dates)
    assert list(table.index.date) == DAYS[:12]


def test_an_order_that_the_file_contradicts_is_refused(tmp_path):
    with pytest.raises(ck.ModelError, match="row 14 has '13/01/2012'"):
        ck.read_table(saved(tmp_path, lines("%d/%m/%Y")), dates="month-first")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
def test_another_encoding_is_named_and_then_read(tmp_path, encoding):
    path = saved(tmp_path, ["Température", *SEMICOLONS], encoding=encoding)
    with pytest.raises(ck.ModelError, match="not UTF-8.*encoding="):
        ck.read_table(path)
    assert_is_the_clean_rain(ck.read_table(path, encoding=encoding))


def test_whole_days_of_hours_do_not_settle_the_order(tmp_path):
    # The first of each month, which would also make twelve unbroken days of January.
    rows = [f"{month:02}/01/2012 {hour:02}:00,1" for month in range(1, 13) for hour in range(24)]
    with pytest.raises(ck.ModelError, match="row 26 could be 02 January 2012 or 01 February 2012"):
        ck.read_table(saved(tmp_path, ["date,rain", *rows]))


@pytest.mark.parametrize("clock", [" %H:%M", " %I:%M:%S%p", " %I:%M\u202f%p", "T%H:%M:%S.%f+02:00"])
def test_times_of_day_stay_with_their_days(tmp_path, clock):
    moments = [datetime.datetime(2012, 1, 12) + datetime.timedelta(minutes=450 * n) for n in range(40)]
    rows = ["date,rain", *(f"{moment:%d.%m.%Y{clock}},1" for moment in moments)]
    assert list(ck.read_table(saved(tmp_path, rows)).index) == moments
    with pytest.raises(ck.ModelError, match="row 42 has '25.01.2012 25:00'"):
        ck.read_table(saved(tmp_path, [*rows, "25.01.2012 25:00,1"]))
