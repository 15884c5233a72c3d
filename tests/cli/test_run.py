import csv
from pathlib import Path

import openpyxl
import pytest
import xarray as xr

import cwsrkit as ck


def column(text, name):
    return [row[name] for row in csv.DictReader(text.splitlines())]


@pytest.mark.parametrize("file", ["thermostat.ws", "thermostat-zh.ws"])
def test_the_thermostat_settles_and_explains_itself(kit, file):
    code, out, err = kit(f"run {file} --explain")
    lines = out.splitlines()
    assert (code, err, lines[0]) == (0, "", "tick 0")
    assert lines[1].endswith(": strength 0.800, threshold 0.400, fired")
    assert lines[2].startswith(f"    {'█' * 16}{'░' * 4} 0.800")
    assert lines[28].endswith(": strength 0.350, threshold 0.400, did not fire")
    assert lines[30] == "  ... and the same up to tick 99"
    assert lines[34].split()[2] == "16.5"


def test_each_condition_has_a_bar_for_its_contribution(kit):
    out = kit("run drought -p farms=20 -s 1 -t 183 --route numpy --explain-at 2012-07-01 -e farms=17").out
    world = ck.World(ck.models.drought(20), seed=1, route="numpy")
    world.run(183, record=[])
    found = world.why("irrigate", farms=17, tick=182)
    assert f"irrigate at farms=17: strength {found.strength:.3f}, threshold 0.600" in out
    for condition in found.conditions[:2]:
        filled = round(20 * condition.contribution)
        assert f"{'█' * filled}{'░' * (20 - filled)} {condition.contribution:.3f}  {condition.text}" in out


def test_it_explains_the_entity_that_is_named_or_else_the_first(kit):
    assert "grow at towns='=1+1': strength 0.000, no threshold, did not fire (it fired at 1 in all)" in (
        kit("run towns.ws -t 1 --explain").out
    )
    assert "grow at towns='17': strength 1.000" in kit("run towns.ws -t 1 --explain -e towns=17").out


def test_a_long_explanation_says_how_to_get_the_rest(kit):
    assert "--explain-at 100..149" in kit("run thermostat.ws -t 150 --explain").out


def test_the_digest_is_that_of_the_same_run_in_python(kit):
    world = ck.World(ck.models.drought(20, 2), seed=4, params={"dose": 9.5}, route="numpy")
    world.run(30)
    line = "run drought -s 4 -p farms=20 -p districts=2 -p dose=9.5 --ticks 30D --route numpy"
    assert kit(line).digest == world.digest()


def test_a_seed_that_was_picked_is_shown_and_repeats_the_run(kit):
    first = kit("run towns.ws -t 3")
    seed = first.out.partition("with seed ")[2].partition(",")[0]
    assert kit(f"run towns.ws -t 3 --seed {seed}").digest == first.digest != kit("run towns.ws -t 3").digest


def test_csv_has_stdout_to_itself(kit):
    code, out, err = kit("run tank.ws -p share=2 -r tank.level -o - --progress --explain")
    assert (code, out.splitlines()[0]) == (0, "tick,time,level")
    assert column(out, "level") == ["0.0", "2.0", "6.0", "14.0"]
    assert all(word in err for word in ("3/3", "strength", "Digest"))


def test_an_input_comes_from_the_users_file(kit):
    Path("mine.csv").write_text("Regen\nTag;Wind;Regen\n02.01.2024;9;0,25\n01.01.2024;9;0,5\n")
    assert "as NAME=FILE:COLUMN" in kit("run tank.ws -i rain=mine.csv --dates day-first").err
    assert "--dates 'day-first' or --dates 'month-first'" in kit("run tank.ws -i rain=mine.csv:regen").err
    out = kit("run tank.ws -i rain=mine.csv:regen --dates day-first -o -").out
    assert column(out, "level") == ["0.0", "0.5", "0.75"]


def test_text_does_not_replace_an_input_of_numbers(kit):
    Path("sky.csv").write_text("date,sky\n2012-01-01,fog\n")
    assert "numbers, and column 'sky' in sky.csv" in kit("run drought -p farms=20 -i rain=sky.csv:sky").err


def test_a_run_and_its_resumption_stop_at_a_date(kit):
    assert column(kit("run tank.ws -t 2024-01-02 --save t.zarr -o -").out, "level") == ["0.0", "1.0"]
    assert column(kit("resume t.zarr -t 2024-01-03 -o -").out, "level") == ["1.0", "3.0"]
    assert "a later date" in kit("resume t.zarr -t 2024-01-01").err


def test_a_warning_is_one_line_on_stderr(kit):
    Path("places.csv").write_text("name,state\na,WA\nb,NA\n")
    Path("places.ws").write_text(
        'Scale places level=meso size="places.csv"\nScale again level=meso size="places.csv"'
    )
    code, _, err = kit("run places.ws -t 0")
    assert code == 0
    assert (
        err.startswith("cwsrkit: warning: places.csv, column 'state': 'NA' is kept") and err.count("\n") == 1
    )


def test_several_scales_are_stacked_and_labels_stay_text(kit):
    out = kit("run towns.ws -t 1 -r land -r towns.size -o -").out
    assert out.splitlines() == [
        "scale,tick,towns,land.years,towns.size",
        *("land,0,,0,", "land,1,,1,"),
        *("towns,0,'=1+1,,1", "towns,0,17,,5", "towns,1,'=1+1,,1", "towns,1,17,,6"),
    ]
    kit("run towns.ws -t 1 -r towns.size -o t.xlsx")
    cell = openpyxl.load_workbook("t.xlsx").active["B2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")


READERS = {
    "out.csv": lambda path: ck.read_table(path)["level"],
    "out.parquet": lambda path: ck.read_table(path)["level"],
    "out.nc": lambda path: xr.load_datatree(path)["tank"]["level"],
    "out.zarr": lambda path: ck.open_records(path)["tank"]["level"],
}


@pytest.mark.parametrize("name", READERS)
def test_output_is_replaced_only_with_force(kit, name):
    assert kit(f"run tank.ws -o {name} -q") == (0, "", "")
    before = set(Path().iterdir())
    code, _, err = kit(f"run tank.ws -p share=2 -o {name}")
    assert code == 1 and "--force" in err
    assert READERS[name](name).values.tolist() == [0, 1, 3, 7]
    assert kit(f"run tank.ws -p share=2 --every 2 -o {name} --force").code == 0
    assert READERS[name](name).values.tolist() == [0, 6]
    assert set(Path().iterdir()) == before


@pytest.mark.parametrize("option", ["-o", "--save"])
def test_force_spares_a_folder_that_is_not_a_store(kit, option):
    Path("mine.zarr").mkdir()
    Path("mine.zarr/notes.txt").write_text("mine")
    assert kit(f"run tank.ws {option} mine.zarr --force").code == 1
    assert Path("mine.zarr/notes.txt").read_text() == "mine"


def test_force_spares_the_users_own_files_in_a_store(kit):
    kit("run tank.ws -o out.zarr")
    Path("out.zarr/notes.txt").write_text("mine")
    assert "notes.txt is not part of the store" in kit("run tank.ws -o out.zarr --force").err


def test_netcdf_takes_the_categories_of_a_population_that_changes(kit):
    Path("herd.ws").write_text(
        'Scale cows level=meso size=2\nField cows.coat = ["red", "dun"]\n'
        "When [go] cows.id == 0:\n    cows.remove()"
    )
    assert kit("run herd.ws -t 1 -o herd.nc").code == 0
    assert xr.load_datatree("herd.nc")["cows"]["coat"].values.tolist() == [["red", "dun"], ["", "dun"]]


def test_a_run_that_fails_keeps_what_it_had(kit):
    code, out, err = kit("run fuse.ws -o so-far.csv --save so-far.zarr")
    assert (code, out) == (1, "")
    assert "stopped at tick 3" in err and "rule 'burn'" in err
    assert ck.read_table("so-far.csv")["count"].tolist() == [0, 1, 2, 3]
    assert ck.load("so-far.zarr").tick == 3


def test_an_interrupted_run_keeps_what_it_had(kit, monkeypatch):
    def interrupt(world):
        if world.tick == 2:
            raise KeyboardInterrupt

    run = ck.World.run
    monkeypatch.setattr(ck.World, "run", lambda *given, **named: run(*given, **named, until=interrupt))
    assert kit("run tank.ws -o so-far.csv").code == 130
    assert ck.read_table("so-far.csv")["level"].tolist() == [0, 1, 3]


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("drougth", 1, "Did you mean 'drought'"),
        ("thermostst.ws", 1, "Did you mean 'thermostat.ws'"),
        ("tank.ws -p shares=2", 1, "Did you mean 'share'"),
        ("tank.ws -p share=0,5", 1, "one number"),
        ("tank.ws -p share=lots", 1, "parameter 'share'"),
        ("drought -p farms=many", 1, "farms must be a whole number"),
        ("drought -p weather=rain.csv", 1, "`precipitation`"),
        ("tank.ws -i rian=rain.csv", 1, "no input 'rian'"),
        ("tank.ws -t 9", 1, "rows for 3 more ticks"),
        ("tank.ws -t -1", 1, "whole number"),
        ("tank.ws --route fast", 1, "'fast'"),
        ("tank.ws -o nowhere/out.csv", 1, "no folder 'nowhere'"),
        ("tank.ws --explain-at 7", 1, "no step"),
        ("towns.ws --explain -e town=17", 1, "Did you mean 'towns'"),
        ("towns.ws --explain -e towns=Ayr", 1, "no entity 'Ayr'"),
        ("tank.ws -t 1,000", 1, "'1,000'"),
        ("tank.ws --dates day-first", 2, "read_table"),
        ("tank.ws -p share", 2, "NAME=VALUE"),
        ("tank.ws -p share=1 -p share=2", 2, "twice"),
        ("tank.ws -o out.json", 2, ".csv"),
        ("tank.ws -r tank", 2, "--output"),
        ("tank.ws -o a.zarr --save a.zarr", 2, "places of their own"),
        ("tank.ws --tick 3", 2, "unrecognized"),
    ],
)
def test_a_mistake_is_named_on_stderr(kit, line, code, message):
    outcome = kit(f"run {line}")
    assert outcome[:2] == (code, "") and message in outcome.err
