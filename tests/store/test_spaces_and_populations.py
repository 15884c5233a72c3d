import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import cwsrkit as ck
from cwsrkit.runtime import results
from cwsrkit.store import streaming
from tests.store.stored_worlds import edit_json, lively, printed, reseal
from tests.store.test_damage import change, column, instance, replace_array
from tests.worlds import now, world_of

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "world.zarr"


def reloaded(world, path):
    world.save(path)
    return ck.load(path, route="numpy")


@pytest.fixture(scope="module")
def model():
    return lively()


def test_a_new_process_runs_on_through_births_deaths_moves_and_edge_changes(model, path):
    whole, half = world_of(model), world_of(model)
    whole.run(20, record=[])
    half.run(8, record=[])
    half.save(path)
    assert (whole.firings(tick=slice(8, 19)).sum("tick") > 0).all()
    code = "import sys, cwsrkit as ck; w = ck.load(sys.argv[1], route='numpy'); w.run(12); print(w.digest())"
    assert printed(code, path) == [whole.digest()]


def test_every_reload_stays_on_course_and_xarray_shows_the_living(model, path):
    whole, world = world_of(model), world_of(model)
    for ticks in (0, 5, 9):
        whole.run(ticks, record=[])
        world.run(ticks, record=[])
        world = reloaded(world, path)
        assert world.digest() == whole.digest()
        assert xr.open_datatree(path, engine="zarr").identical(whole.state)


def herd():
    m = ck.Model()
    cows = m.micro("cows", 2)
    age = cows.field("age", 0)
    cows.ref("leader", cows, None, optional=True)
    m.always("grow", age.add(1))
    m.when("calve", age == 0, cows.spawn())
    m.when("die", age == 1, cows.remove())
    return m


@pytest.mark.parametrize("stops_breeding", [False, True])
def test_changes_to_entities_whose_ids_exceed_the_rows_are_met_again(stops_breeding, path):
    m = herd()
    world = world_of(m)
    world.run(30, record=[])
    if stops_breeding:
        del m["calve"], m["die"]
        world.update(m)
    world.set("cows.leader", 61, cows=[58, 60])
    world.set("cows.leader", None, cows=58)
    world.set("cows.age", 7, cows=61)
    world.set("cows.age", 9, cows=[])
    world.step()
    again = reloaded(world.branch(tick=3), path)
    again.run(28, record=[])
    assert again.digest() == world.digest()
    assert again.state["cows"].sel(cows=60)["leader"] == 61


def test_empty_scales_and_networks_come_back(path):
    m = ck.Model()
    nobody, towns = m.micro("nobody", 0), m.meso("towns", ["Ayr", "Bude"])
    nobody.field("mood", "calm", values=["calm", "cross"])
    nobody.ref("town", towns)
    towns.ref("mayor", nobody, None, optional=True)
    towns.network("roads", pd.DataFrame(columns=["source", "target"]))
    m.when("arrive", ck.tick == 2, nobody.spawn(2))
    world = reloaded(world_of(m), path)
    assert dict(xr.open_datatree(path, engine="zarr")["nobody"].sizes) == {"nobody": 0}
    assert world.branch().run(4, store=path.with_name("records")).identical(world.run(4))
    assert now(world, "nobody.mood") == ["calm", "calm"]


@pytest.mark.parametrize("rows", [["b", "a"], pd.date_range("2020", periods=2), np.float32([0.1, 0.2])])
def test_a_grid_keeps_its_coordinates(rows, path):
    m, data = ck.Model(), xr.DataArray([[1.0, np.nan], [3, 4]], coords={"row": rows, "band": [7, 5]})
    m.meso("land", ck.Grid.like(data)).field("height", data)
    world = world_of(m)
    loaded = reloaded(world, path)
    assert loaded.digest() == world.digest()
    for tree in (loaded.state, xr.open_datatree(path, engine="zarr")):
        xr.testing.assert_equal(tree["land"]["height"].drop_vars("tick"), data)


@pytest.mark.parametrize(("piece_bytes", "every"), [(1, 4), (32_000_000, 1)])
def test_streamed_grids_and_populations_equal_those_in_memory(piece_bytes, every, model, path, monkeypatch):
    monkeypatch.setattr(streaming, "PIECE_BYTES", piece_bytes)
    out, expected = world_of(model).run(14, every=every, store=path), world_of(model).run(14, every=every)
    xr.testing.assert_identical(out, expected)
    assert xr.open_datatree(path, engine="zarr").identical(expected)


def doubling():
    m = ck.Model()
    cells = m.micro("cells", 1)
    cells.field("born", ck.tick)
    m.when("divide", cells.id >= 0, cells.spawn())
    return m


def test_a_stream_keeps_its_micro_fields_as_a_population_grows(path, monkeypatch):
    monkeypatch.setattr(results, "MICRO_RECORD_BYTES", 10_000)
    out = world_of(doubling()).run(11, store=path)
    assert out["cells"]["born"].count("cells").values.tolist() == [2**tick for tick in range(12)]
    assert len(list((path / "cells" / "born").iterdir())) < 20


def test_a_stream_holds_only_small_pieces_of_a_population_that_turns_over(path, monkeypatch):
    monkeypatch.setattr(streaming, "PIECE_BYTES", 30_000)
    sizes, append = [], streaming.TreeWriter.append
    monkeypatch.setattr(
        streaming.TreeWriter, "append", lambda self, tree: (sizes.append(tree.nbytes), append(self, tree))
    )
    out = world_of(herd()).run(120, record="cows.age", store=path)
    assert out["cows"]["age"].count("cows").values.tolist() == [2] + [4] * 120
    assert max(sizes) < 4 * 30_000 < out.nbytes


@pytest.fixture(scope="module")
def original(model, tmp_path_factory):
    world, path = world_of(model), tmp_path_factory.mktemp("original") / "world.zarr"
    world.run(12, record=[])
    world.set("people.parent", "Ayr")
    world.save(path)
    return path


@pytest.mark.parametrize(
    ("find", "edit", "message"),
    [
        (column("#people#id"), lambda x: x * 0, "share an id"),
        (column("#people#next id"), lambda x: x * 0 + 10, "yet to be given"),
        (column("#people#alive"), lambda x: x & (np.arange(len(x)) % 2 == 0), "not there"),
        (column("#ghosts#alive"), lambda x: x.astype(int), "has type int64"),
        (column("people.home"), lambda x: x * 0 + 3, "land that is not there"),
        (column("people.home"), lambda x: x * 0 - 1, "holds -1"),
        (column("people.friend"), lambda x: x * 0 - 2, "holds -2"),
        (change("values"), lambda x: x + 2, "outside 0 to 1"),
        (change("rows"), lambda x: -1 - x, "selection"),
    ],
)
def test_entities_that_do_not_add_up_are_refused(original, path, find, edit, message):
    replace_array(shutil.copytree(original, path), find, edit)
    with pytest.raises(ck.StoreError, match=f"damaged: .*{message}"):
        ck.load(path)


def room(start, rows):
    def edit(document):
        next(pair for pair in document["now"]["capacities"]["dict"] if pair[0].startswith(start))[1] = rows

    return edit


def grid(document):
    return document["objects"][instance(document, "ScaleDeclaration", "land")["grid"]["object"]]["instance"][
        1
    ]


def edges(document):
    return instance(document, "ScaleDeclaration", "ties")["network"]["instance"][1]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (room("people", 2**30), "people has room for"),
        (room("people", 17), "has shape"),
        (room("the pairs", 2), "no room for the pairs"),
        (lambda d: grid(d).update(rows=9, mask=None), "80 cells in a grid of 9 by 10"),
        (lambda d: grid(d).update(rows=10, columns=8, mask=None), "coordinates"),
        (lambda d: grid(d).update(rows=10, columns=8), "mask"),
        (lambda d: edges(d).update(nodes="towns"), "does not point to towns"),
    ],
)
def test_room_grids_and_networks_that_do_not_fit_are_refused(original, path, edit, message):
    edit_json(shutil.copytree(original, path) / "world.json", edit)
    reseal(path)
    with pytest.raises(ck.StoreError, match=f"damaged: .*{message}"):
        ck.load(path)


def test_a_store_of_format_1_with_spaces_and_populations_still_loads(path):
    """The world in the archive is a warren, saved at tick 4.

    `land` is 1 by 4 and wrapped, and a `wave` moves one cell to the right each tick, from x=0. There is one
    rabbit at first, whose `burrow` is cell 0. At `age` 0 each has a kit, in the next cell; at age 2 it
    dies, and its kit's `mother` empties. Rabbit 4's `carrots` were set to 9.
    The directed network `paths` starts empty, and gains an edge from each kit to its mother at age 0.
    """
    with zipfile.ZipFile(Path(__file__).with_name("format-1-spaces.zip")) as archive:
        archive.extractall(path)
    assert xr.open_datatree(path, engine="zarr")["rabbits"]["rabbits"].values.tolist() == [2, 3, 4]
    world = ck.load(path, route="numpy")
    np.testing.assert_equal(world.history("rabbits.age", rabbits=1).values, [np.nan, 0, 1, 2, np.nan])
    world.run(2)
    assert now(world, "land.wave") == [[False, False, True, False]]
    assert (now(world, "rabbits.age"), now(world, "rabbits.carrots")) == ([2, 1, 0], [9, 0, 0])
    assert now(world, "rabbits.burrow") == [0, 1, 2]
    np.testing.assert_equal(now(world, "rabbits.mother"), [np.nan, 4, 5])
    assert (now(world, "paths.source"), now(world, "paths.target")) == ([5], [4])
