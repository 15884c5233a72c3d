import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import cwsrkit as ck
from tests.experiment.cases import decay, draining, outbreak
from tests.worlds import valley

ROOT = Path(__file__).parents[2]
VALLEYS = {"ticks": 6, "params": {"size": [3, 9, 6], "appetite": [0.1, 0.3]}, "seeds": 2, "route": "numpy"}
KILLED_AT_THE_LAST_MODEL = f"""
import os, sys
import cwsrkit as ck
from cwsrkit.experiment.job import Maker
from tests.worlds import valley

piece = Maker.piece
Maker.piece = lambda self, runs, seconds: os._exit(9) if runs.start >= 8 else piece(self, runs, seconds)
ck.sweep(valley, store=sys.argv[1], **{VALLEYS})
"""


@pytest.fixture
def made(monkeypatch):
    """The numbers of the runs that are made. It interrupts the sweep once it holds `stop` of them."""
    from cwsrkit.experiment.job import Maker

    class Made(list):
        stop = None

    found, make = Made(), Maker.piece

    def piece(self, runs, seconds):
        if len(found) == found.stop:
            found.stop = None
            raise KeyboardInterrupt
        result = make(self, runs, seconds)
        found.extend(result.runs)
        return result

    monkeypatch.setattr(Maker, "piece", piece)
    return found


def test_a_store_holds_what_memory_would_and_xarray_opens_it(tmp_path):
    options = {"scenarios": {"wet": {}, "dry": {"beta": 0.9}}, "seeds": 2, "route": "numpy"}
    options |= {"record": ["people", "town"], "summary": {"peak": ("town.sick", "max")}}
    held, stored = (ck.sweep(outbreak(50), 4, store=path, **options) for path in (None, tmp_path / "s"))
    xr.testing.assert_equal(stored, held)
    for opened in (ck.open_records(tmp_path / "s"), xr.open_datatree(tmp_path / "s", engine="zarr")):
        xr.testing.assert_equal(opened["town"]["sick"], held["town"]["sick"])


def test_a_sweep_that_was_killed_resumes_and_repeats_no_run(tmp_path, made):
    store = tmp_path / "valleys.zarr"
    assert subprocess.run([sys.executable, "-c", KILLED_AT_THE_LAST_MODEL, store], cwd=ROOT).returncode == 9
    with pytest.raises(ck.StoreError, match="finished"):
        ck.open_records(store)
    resumed = ck.sweep(valley, store=store, **VALLEYS)
    again = ck.sweep(valley, store=store, **VALLEYS)
    assert made == [8, 9, 10, 11]
    xr.testing.assert_equal(resumed, ck.sweep(valley, **VALLEYS))
    xr.testing.assert_identical(again, resumed)


def test_a_damaged_piece_is_named_and_is_made_again_once_deleted(tmp_path, made):
    made.stop = 4
    with pytest.raises(KeyboardInterrupt):
        ck.sweep(valley, store=tmp_path, **VALLEYS)
    (piece,) = tmp_path.rglob("0-4.npz")
    piece.write_bytes(piece.read_bytes()[:100])
    with pytest.raises(ck.StoreError, match="0-4.npz is damaged"):
        ck.sweep(valley, store=tmp_path, **VALLEYS)
    piece.unlink()
    resumed = ck.sweep(valley, store=tmp_path, **VALLEYS)
    assert made == [*range(12), *range(4)]
    xr.testing.assert_equal(resumed, ck.sweep(valley, **VALLEYS))


def test_failures_are_stored_with_the_rest(tmp_path):
    for _ in range(2):
        with pytest.warns(UserWarning, match="1 of 2 runs failed"):
            out = ck.sweep(draining(), 6, params={"drain": [0, 1]}, store=tmp_path, route="numpy")
        assert out.failures["drain"].tolist() == [1]
        assert out["box"]["x"].sel(seed=0, tick=0).values == pytest.approx([3.5, np.nan], nan_ok=True)


def scaled(factor):
    return lambda run: factor * run["box"]["x"][-1]


def test_a_store_is_resumed_only_by_the_sweep_that_began_it(tmp_path):
    edited = decay()
    edited.param("first", 11.0, bounds=(0, 100))
    call = {"model": decay(), "ticks": 3, "params": {"rate": [0.1, 0.2]}, "summary": scaled(2)}
    first = ck.sweep(**call, store=tmp_path, route="numpy").load()
    for change, part in (
        ({"model": edited}, "model"),
        ({"ticks": 4}, "ticks"),
        ({"params": {"rate": [0.1, 0.3]}}, "params"),
        ({"seeds": [1]}, "params, scenarios or seeds"),
        ({"summary": scaled(3)}, "summary"),
    ):
        with pytest.raises(ck.StoreError, match=f"differs in its {part}"):
            ck.sweep(**call | change, store=tmp_path)
    xr.testing.assert_identical(ck.sweep(**call | {"summary": scaled(2)}, store=tmp_path), first)


def test_a_folder_that_holds_anything_else_is_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("keep")
    with pytest.raises(ck.StoreError, match="new path"):
        ck.sweep(decay(), 3, store=tmp_path)
    assert [file.name for file in tmp_path.iterdir()] == ["notes.txt"]
    ck.World(decay(), 1).save(tmp_path / "world")
    with pytest.raises(ck.StoreError, match="a saved world"):
        ck.sweep(decay(), 3, store=tmp_path / "world")
    assert ck.load(tmp_path / "world").tick == 0


def test_a_summary_keeps_no_records_in_memory():
    def peak_bytes(runs):
        tracemalloc.start()
        ck.sweep(m, 4000, params={"rate": np.linspace(0, 1, runs)}, summary=("box.x", "max"), route="simd")
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak

    m = decay()
    ck.sweep(m, 1, summary=("box.x", "max"), route="simd")
    # The records of each thousand runs take 32 MB.
    assert peak_bytes(4000) < peak_bytes(1000) + 8_000_000
