import csv
import random

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xarray as xr

import cwsrkit as ck
from cwsrkit.tables.writing import write_table

LABELS = ["=1+1", "+cmd", "-a", "@b", "'=kept", "#REF!", "plain, with a comma", "雨"]


@pytest.fixture
def read(tmp_path):
    def read_text(text, /, **options):
        (tmp_path / "t.csv").write_text(text, encoding="utf-8")
        return ck.read_table(tmp_path / "t.csv", **options).to_dict("list")

    return read_text


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("a;b\n1.234,5;1.000\n2,25;12", {}, {"a": [1234.5, 2.25], "b": [1000, 12]}),
        ('a,b\n"1,234",0.5\n7,1e3', {}, {"a": [1234, 7], "b": [0.5, 1000.0]}),
        ("a;b\n1 234,5;−2\n1;+3", {}, {"a": [1234.5, 1.0], "b": [-2, 3]}),
        ("a,b\n1.234,x\n2.500,y", {}, {"a": [1.234, 2.5], "b": ["x", "y"]}),
        ("a;b\n1,234;x", {"decimal": ","}, {"a": [1.234], "b": ["x"]}),
        ("rain\n0,5\n12,25", {}, {"rain": [0.5, 12.25]}),
        ("zip,on\n01234,TRUE\n99501,false", {}, {"zip": ["01234", "99501"], "on": [True, False]}),
        ("n\n9007199254740993\n1", {}, {"n": [9007199254740993, 1]}),
        ("n\n12345678901234567890123", {}, {"n": ["12345678901234567890123"]}),
        ("house\n1\n2\n2a", {"text": ["house"]}, {"house": ["1", "2", "2a"]}),
        ('a,b\n"x;y\nz",1\n"u;v",2', {}, {"a": ["x;y\nz", "u;v"], "b": [1, 2]}),
        ("0 1\n1 2", {"header": ["a", "b"], "separator": " "}, {"a": [0, 1], "b": [1, 2]}),
        ("1,2\n3,4", {"header": 1}, {"1": [3], "2": [4]}),
        ("Towns, 2024\n\ntown,n\nAyr,1\nBude,2", {}, {"town": ["Ayr", "Bude"], "n": [1, 2]}),
        ("Towns, 2024\ntown,n\nAyr,1\nBude,2", {}, {"town": ["Ayr", "Bude"], "n": [1, 2]}),
        ("Rain at Ayr\nrain\n1\n2", {"header": 2}, {"rain": [1, 2]}),
        ("town,2012,2013\nAyr,1,2", {}, {"town": ["Ayr"], "2012": [1], "2013": [2]}),
        ("name,day\nAnn,3\nBob,3", {}, {"name": ["Ann", "Bob"], "day": [3, 3]}),
    ],
)
def test_values_are_read_as_they_were_meant(read, text, options, expected):
    assert repr(read(text, **options)) == repr(expected)


@pytest.mark.filterwarnings("error")
def test_gaps_among_numbers_are_nan(read):
    found = read("a,b\n1,NA\n,#N/A\n-999,4", missing=[-999])
    np.testing.assert_array_equal(list(found.values()), [[1, np.nan, np.nan], [np.nan, np.nan, 4]])


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a;b\n1,234;x", {}, "could be 1.234 or 1234.*decimal="),
        ("a;b\n1.234;x", {}, "could be 1.234 or 1234"),
        ("a;b\n1,5;x\n2.5;y\n3,5;z", {}, "row 3 has '2.5' among numbers such as '1,5'"),
        ("a;b\n1,5;x\n2.5;y", {}, "among numbers"),
        ("Ayr,1\nBude,2", {}, "no header"),
        ("town,x\nAyr,1,5\nBude,2,5", {}, "row 2 has '5' in a column with no name"),
        ("Rain at Ayr\nrain\n1\n2", {}, "header=2 if it is the header"),
        ("Station,Ayr\nLat,55.5\n\ntown,n\nAyr,1\nBude,2", {}, "header=4 if it is the header"),
        ("a,a\n1,2", {}, "two columns are called 'a'"),
        ('a,b\n1,"x\n2,y', {}, "close every quote"),
        ("\n\n", {}, "empty"),
        (",,\n,,", {}, "empty"),
        ("a\n1", {"columns": ["b"]}, "no column 'b'"),
        ("a\n1", {"header": 9}, "row 9 is empty"),
        ("a\n1", {"dates": "european"}, "day-first"),
        ("a\n1", {"encoding": "latin-99"}, "encoding"),
    ],
)
def test_doubt_is_refused_with_its_cause(read, text, options, message):
    with pytest.raises(ck.ModelError, match=message):
        read(text, **options)


def test_any_text_gives_a_table_or_a_model_error(read):
    draw = random.Random(1)
    pieces = [
        *',,,;;\n\n\n\t"a1 .-',
        "date",
        "tick",
        "2012-01-01",
        "1/2/12",
        "NA",
        "1,5",
        "true",
        "\r",
        "1e999",
    ]
    outcomes = set()
    for _ in range(120):
        try:
            outcomes.add(type(read("".join(draw.choices(pieces, k=draw.randrange(25))), missing=[])))
        except ck.ModelError as error:
            outcomes.add(type(error))
    assert outcomes == {dict, ck.ModelError}


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet", ".nc", ".xls"])
def test_a_file_that_is_not_what_it_is_called_is_refused(tmp_path, suffix):
    (tmp_path / f"t{suffix}").write_text("a,b\n1,2")
    with pytest.raises(ck.ModelError, match=f"t{suffix}.*Save it"):
        ck.read_table(tmp_path / f"t{suffix}")


def test_only_local_files_are_read(tmp_path):
    (tmp_path / "rain.csv").write_text("a\n1")
    with pytest.raises(ck.ModelError, match="is a URL"):
        ck.read_table((tmp_path / "rain.csv").as_uri())
    with pytest.raises(ck.ModelError, match="no file.*Did you mean 'rain.csv'"):
        ck.Model().macro("sky").input("rain", str(tmp_path / "rian.csv"))


def test_sheets_and_groups_are_chosen_by_name(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx", engine="openpyxl") as book:
        for name, values in {"empty": {}, "one": {"x": [1]}, "two": {"x": [1.234]}}.items():
            pd.DataFrame(values).to_excel(book, sheet_name=name, index=False)
    groups = {"one": xr.Dataset({"x": ("n", [1])}), "two": xr.Dataset({"x": ("n", [1.234])})}
    xr.DataTree.from_dict(groups).to_netcdf(tmp_path / "t.nc")
    assert ck.read_table(tmp_path / "t.xlsx")["x"].tolist() == [1]
    for name in ("t.xlsx", "t.nc"):
        assert ck.read_table(tmp_path / name, sheet="two")["x"].tolist() == [1.234]
        with pytest.raises(ck.ModelError, match="Did you mean 'two'"):
            ck.read_table(tmp_path / name, sheet="Two")


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_first_sheet_of_notes_is_not_taken_for_the_data(tmp_path):
    path = workbook(tmp_path / "t.xlsx", Notes=[["Read me"], ["from sales"]], Sales=[["n"], [3]])
    with pytest.raises(ck.ModelError, match="t.xlsx: its first sheet, 'Notes'.*sheet=.*'Sales'"):
        ck.read_table(path)
    with pytest.raises(ck.ModelError, match=r"t.xlsx \(sheet 'Sales'\) has no column 'm'"):
        ck.read_table(path, sheet="Sales", columns=["m"])


@pytest.mark.parametrize(
    ("cell", "message"), [("=B2+1", "a formula with no saved value"), ("#REF!", "'#REF!'")]
)
def test_a_formula_without_a_value_is_no_gap(tmp_path, cell, message):
    path = workbook(tmp_path / "t.xlsx", Sales=[["a", "b"], [1, 2], [None, cell], [5, 6]])
    with pytest.raises(ck.ModelError, match=f"column 'b': row 3 has {message}"):
        ck.read_table(path)
    np.testing.assert_array_equal(ck.read_table(path, columns=["a"])["a"], [1, np.nan, 5])


@pytest.fixture
def results():
    towns = ck.Model().meso("towns", LABELS)
    towns.field("=size", ck.uniform(-1, 0))
    return ck.to_frame(ck.World(towns.model, seed=1, route="numpy").run(1), towns)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet"])
def test_a_written_table_reads_back(tmp_path, results, suffix):
    write_table(results, tmp_path / f"t{suffix}")
    back = ck.read_table(tmp_path / f"t{suffix}", index=False)
    # A worksheet keeps 16 digits.
    pd.testing.assert_frame_equal(back, results, check_exact=suffix != ".xlsx", check_dtype=False)


def test_a_label_is_never_a_formula(tmp_path, results):
    write_table(results, tmp_path / "t.csv")
    header, *rows = csv.reader((tmp_path / "t.csv").read_text(encoding="utf-8").splitlines())
    assert header == ["tick", "towns", "'=size"]
    assert [row[1] for row in rows[:5]] == ["'=1+1", "'+cmd", "'-a", "'@b", "''=kept"]
    assert all(float(row[2]) < 0 for row in rows)
    write_table(results, tmp_path / "t.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "t.xlsx").active
    assert (sheet["B2"].value, sheet["C1"].value) == ("=1+1", "=size")
    assert {cell.data_type for row in sheet.iter_rows() for cell in row} == {"s", "n"}


def test_a_line_break_in_a_label_does_not_start_a_row(tmp_path):
    write_table(pd.DataFrame({"label": ["a\r=1", "b\n=2"], "n": 1}), tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(newline="") as file:
        assert [row[0] for row in csv.reader(file)] == ["label", "a\r=1", "b\n=2"]


def test_a_file_is_replaced_only_when_asked_and_only_by_a_whole_one(tmp_path, results):
    path = tmp_path / "t.xlsx"
    path.write_text("mine")
    with pytest.raises(ck.ModelError, match="exists"):
        write_table(results, path)
    with pytest.raises(ck.ModelError, match="control characters"):
        write_table(results.assign(towns="\x01"), path, overwrite=True)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("mine", [path])
    write_table(results, path, overwrite=True)
    assert len(ck.read_table(path)) == len(results)
