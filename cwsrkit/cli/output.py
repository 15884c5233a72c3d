"""Where records go. A place that cannot take them is refused before the run."""

from __future__ import annotations

import contextlib
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import xarray as xr

import cwsrkit as ck
from cwsrkit.cli.messages import UsageError, tell
from cwsrkit.errors import ModelError
from cwsrkit.store.manifest import MANIFEST, RECORDS, entries, is_vacant, read_manifest
from cwsrkit.tables.reading import local_path
from cwsrkit.tables.writing import TABLE_SUFFIXES, whole_file, write_csv, write_table

STDOUT = "-"
_SUFFIXES = (*TABLE_SUFFIXES, ".nc", ".zarr")


def is_store(output: str | None) -> bool:
    return output is not None and Path(output).suffix.lower() == ".zarr"


def refuse_taken(given: str, force: bool, holds: str | None = None) -> None:
    """`holds` is for a store, which replaces only another of its kind."""
    path = local_path(given)
    if not path.parent.is_dir():
        raise ModelError(f"there is no folder {str(path.parent)!r} to write {path.name!r} in. Make it first.")
    if not os.access(path.parent, os.W_OK):
        raise ModelError(f"the folder {str(path.parent)!r} cannot be written to. Choose another.")
    if not os.path.lexists(path) or (holds and is_vacant(path)):
        return
    if not force:
        raise ModelError(f"{given!r} exists. Choose another name, or replace it with --force.")
    if holds is None and path.is_dir():
        raise ModelError(f"{given!r} is a folder. Choose another name.")
    if holds is not None and (found := read_manifest(path, "Choose another name.").holds) != holds:
        raise ModelError(f"{given!r} is a store of another kind ({found}). Choose another name.")


def check_output(output: str | None, force: bool) -> None:
    if output is None or output == STDOUT:
        return
    if Path(output).suffix.lower() not in _SUFFIXES:
        raise UsageError(f"--output must end in one of {', '.join(_SUFFIXES)}, or be {STDOUT}")
    refuse_taken(output, force, RECORDS if is_store(output) else None)


@contextlib.contextmanager
def record_store(output: str | None) -> Iterator[Path | None]:
    """The folder to stream to, if the output is a store. Old records stay until the new are whole."""
    path = local_path(output).resolve() if output and is_store(output) else None
    if path is None or is_vacant(path):
        yield path
        return
    listed = read_manifest(path, "Choose another name.").files
    files = [name for name, entry in entries(path).items() if entry.is_file() and name != MANIFEST]
    # A store that was cut short has no list of its files.
    if listed is not None and (others := [name for name in files if name not in listed]):
        raise ModelError(f"{path / others[0]} is not part of the store, and would be lost. Move it out.")
    with tempfile.TemporaryDirectory(prefix=".writing-", dir=path.parent) as folder:
        yield Path(folder) / "new"
        shutil.move(path, Path(folder) / "old")
        shutil.move(Path(folder) / "new", path)


def as_frame(records: xr.DataTree) -> pd.DataFrame:
    """Several scales are stacked, with their fields' full names and a column that says which a row is of."""
    frames = {name: ck.to_frame(records, name) for name in records.children}
    if len(frames) < 2:
        return next(iter(frames.values()), pd.DataFrame({"tick": []}))
    parts, fields = [], list[str]()
    for name, frame in frames.items():
        full = {field: f"{name}.{field}" for field in records[name].data_vars}
        # Types that allow gaps keep integers and bools as they are beside the other scales' rows.
        exact = [column for column, values in frame.items() if values.dtype.kind in "iub"]
        frame = frame.astype(frame[exact].head(0).convert_dtypes().dtypes.to_dict())
        parts.append(frame.rename(columns=full))
        fields += full.values()
    stacked = pd.concat(parts, keys=list(frames))
    places = [column for column in stacked.columns if column not in fields]
    stacked = stacked[[*places, *fields]]
    stacked.insert(0, "scale" if "scale" not in places else "(scale)", stacked.index.get_level_values(0))
    return stacked.reset_index(drop=True)


def _without_gaps(data: xr.Dataset) -> xr.Dataset:
    """NetCDF's strings have no NaN."""
    gappy = [name for name, values in data.data_vars.items() if values.dtype == object]
    return data.assign({name: data[name].fillna("").astype(str) for name in gappy})


def is_netcdf(output: str) -> bool:
    return Path(output).suffix.lower() == ".nc"


def _write_netcdf(records: xr.DataTree, output: str, force: bool) -> None:
    with whole_file(local_path(output), force) as draft:
        try:
            records.map_over_datasets(_without_gaps).to_netcdf(draft.resolve(), engine="netcdf4")
        except (RuntimeError, ValueError) as error:
            raise ModelError(f"{output!r} cannot be written: {error}. Try .zarr or .parquet.") from error


def write_records(records: xr.DataTree, output: str, force: bool) -> None:
    """A store has been written during the run."""
    if left_out := records.attrs.get("left_out"):
        tell(f"micro fields were left out. Ask for them by name, as in --record {left_out[0]}")
    if output == STDOUT:
        write_csv(as_frame(records), sys.stdout)
    elif is_netcdf(output):
        _write_netcdf(records, output, force)
    elif not is_store(output):
        write_table(as_frame(records), output, overwrite=force)
