import errno
import os
import platform
import signal
import tracemalloc

import numpy as np
import pytest
import xarray as xr

import cwsrkit as ck
from cwsrkit.store import streaming
from cwsrkit.store.tree_writer import TreeWriter
from tests.routes import on_every_route
from tests.store.stored_worlds import busy, contents
from tests.worlds import counter, valley, world_of

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def path(tmp_path, monkeypatch):
    # Seven rows of `counter`, with their ticks.
    monkeypatch.setattr(streaming, "PIECE_BYTES", 7 * 16)
    return tmp_path / "records.zarr"


@on_every_route
def test_streamed_records_equal_those_in_memory(route, path, monkeypatch):
    monkeypatch.setattr(streaming, "PIECE_BYTES", 3000)
    expected, world = world_of(valley()), world_of(valley(), route)
    out = world.run(40, every=3, store=path)
    assert out.identical(expected.run(40, every=3)) and world.digest() == expected.digest()
    assert ck.open_records(path).identical(out)
    assert xr.open_datatree(path, engine="zarr").identical(out)


def test_dates_categories_pointers_and_evolution_stream_too(path, monkeypatch):
    monkeypatch.setattr(streaming, "PIECE_BYTES", 8000)
    out, expected = world_of(busy()).run(60, store=path), world_of(busy()).run(60)
    assert out.identical(expected)
    assert out.sel(time="2012-02-01").identical(expected.sel(time="2012-02-01"))


@pytest.mark.parametrize("every", [1, 2, 50])
@pytest.mark.parametrize("last", [0, 1, 7, 8, 9, 16])
def test_a_run_can_end_anywhere_in_a_piece(last, every, path):
    m = counter()
    ends = [{"ticks": last}, {"until": m["box.n"] == last}, {"until": lambda world: world.tick == last}]
    for number, end in enumerate(ends):
        world = world_of(m)
        out = world.run(**{"ticks": 30} | end, every=every, store=path / str(number))["box"]
        assert out["n"].values.tolist() == out["tick"].values.tolist() == list(range(0, last + 1, every))
        assert world.tick == last


def test_nothing_need_be_recorded(path):
    assert (
        world_of(counter()).run(1000, record=[], store=path).identical(world_of(counter()).run(1, record=[]))
    )


def test_gaps_that_come_late_widen_what_was_written(path):
    m = ck.Model()
    cells = m.meso("cells", ["a", "bb"])
    cells.input("count", np.arange(10).reshape(5, 2), unit="days")
    cells.input("flag", [True, False, True, True, False])
    cells.input("word", ["", "yes", "no", "yes", "no"])
    out = world_of(m).run(5, store=path)
    assert out.identical(world_of(m).run(5))
    assert out["cells"].to_dataset().isel(tick=-1).to_dataarray().isnull().all()


def test_a_model_can_change_while_records_stream(path):
    def run(**options):
        m = counter()
        m["box"].field("word", "a", values=["a"])
        m.meso("rows", ["b", "d"]).derived("id", m["rows"].id)

        def edit(world):
            if world.tick == 4:
                del m["box.word"]
                m["box"].field("flag", True)
                m["box"].field("late", "x", values=["x"])
                m.meso("new", 2).field("x", 1)
                m.meso("rows", ["b", "d", "e"])
            if world.tick == 8:
                m.meso("rows", ["a", "d"])
            if world.tick in (4, 8):
                world.update(m)
                world.set("box.n", -1)

        return world_of(m).run(12, until=edit, **options)

    assert run(store=path).identical(run())


@pytest.mark.parametrize("last", [0, 8, 11])
def test_a_failed_tick_leaves_the_records_so_far(last, path):
    m = counter()
    m.invariant("small", m["box.n"] <= last)
    with pytest.raises(ck.TickError) as caught:
        world_of(m).run(30, store=path)
    assert caught.value.partial["box"]["n"].values.tolist() == list(range(last + 1))
    assert ck.open_records(path).identical(caught.value.partial)


@pytest.mark.parametrize("where", ["running", "writing", "between"])
def test_ctrl_c_leaves_the_records_so_far(where, path, monkeypatch):
    world = world_of(counter())
    owner, name = (TreeWriter, "_consolidate") if where == "writing" else (type(world._timeline), "advance")
    original, pending = getattr(owner, name), [signal.SIGINT]

    def interrupt(_=None):
        if world.tick >= (11 if where == "running" else 8) and pending:
            signal.raise_signal(pending.pop())

    if where != "running":
        monkeypatch.setattr(owner, name, lambda *arguments: (original(*arguments), interrupt())[0])
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt) as caught:
            world.run(30, until=interrupt if where == "running" else None, store=path)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert world.tick == (11 if where == "running" else 8)
    assert caught.value.partial["box"]["n"].values.tolist() == list(range(world.tick + 1))
    assert ck.open_records(path).identical(caught.value.partial)


def test_records_that_the_memory_gate_refuses_stream_within_it(tmp_path):
    m, free = ck.Model(), 24_000_000
    m.always("count", m.meso("cells", 10_000).field("n", 0).add(1))
    world = world_of(m, ck.Router("numpy", memory=lambda: free), history_mb=0)
    with pytest.raises(ck.ModelError, match="(?s)memory gate.*store="):
        world.run(10**10)
    world.branch().run(1, store=tmp_path / "to load zarr")
    tracemalloc.start()
    try:
        out = world.run(1000, store=tmp_path / "records.zarr")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < free < out.nbytes / 3
    assert out["cells"]["n"].sel(cells=9_999).values.tolist() == list(range(1001))


def test_records_and_worlds_never_replace_one_another(path, tmp_path):
    world = world_of(counter())
    world.run(3, store=path)
    world.save(tmp_path / "world.zarr")
    before = contents(tmp_path)
    attempts = {
        "saving would destroy": lambda: world.save(path),
        "an earlier run": lambda: world.run(3, store=path),
        "a saved world": lambda: world.run(3, store=tmp_path / "world.zarr"),
        "Use ck.open_records": lambda: ck.load(path),
        "Use ck.load": lambda: ck.open_records(tmp_path / "world.zarr"),
    }
    for message, attempt in attempts.items():
        with pytest.raises(ck.StoreError, match=message):
            attempt()
    assert contents(tmp_path) == before and world.tick == 3


def test_a_run_that_is_refused_leaves_no_store(path):
    m = valley()
    with pytest.raises(ck.ModelError):
        world_of(m).run(3, until=m["people.hunger"] > 0, store=path)
    assert not path.exists()


def test_a_missing_chunk_is_noticed(path):
    world_of(counter()).run(3, store=path)
    (path / "box" / "n" / "0").unlink()
    with pytest.raises(ck.StoreError, match="damaged: box/n/0 is missing"):
        ck.open_records(path)


def test_a_full_disk_stops_the_run_and_keeps_the_pieces_before_it(path, monkeypatch):
    world = world_of(counter())

    def fsync(descriptor):
        if world.tick > 8:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(ck.StoreError, match="No space left.*at tick 15"):
        world.run(30, store=path)
    with pytest.raises(ck.StoreError, match="unfinished"):
        ck.open_records(path)
    assert xr.open_datatree(path, engine="zarr")["box"]["n"].values.tolist() == list(range(8))


def test_records_that_do_not_fit_in_memory_go_to_disk_by_themselves(tmp_path, monkeypatch):
    monkeypatch.setenv("CWSRKIT_CACHE", str(tmp_path))
    left_behind = tmp_path / "records" / platform.node() / f"{2**22 + 1}-of a killed process"
    left_behind.mkdir(parents=True)
    m = ck.Model()
    m.always("count", m.meso("cells", 10_000).field("n", 0).add(1))
    with pytest.warns(UserWarning, match="need 8.1 MB.*until Python exits") as caught:
        out = world_of(m, ck.Router("numpy", memory=lambda: 6_000_000)).run(100)
    assert out["cells"]["n"].sel(cells=77).values.tolist() == list(range(101))
    assert caught[0].filename == __file__ and not left_behind.exists()
