"""Writes results as Zarr groups that xarray opens, all at once or piece by piece along `tick`."""

from __future__ import annotations

import json
import math
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cwsrkit.process import uninterrupted
from cwsrkit.runtime.results import joined
from cwsrkit.store.cells import Cell, cell_for
from cwsrkit.store.disk import write_whole
from cwsrkit.store.names import FolderNames

# Version 3 has no standard yet for fixed-width text, dates or consolidated metadata, and warns of each.
ZARR_FORMAT: Any = 2
COMPRESSOR: dict[str, Any] = {"id": "zstd", "level": 1}
CONSOLIDATED = ".zmetadata"
_CHUNK_BYTES, _CHUNK_TICKS, _WIDE_CHUNK = 1_000_000, 16_384, 4096


def _group(folder: Path, attrs: dict[str, Any]) -> None:
    # Every store starts with a group, and an import that is cut off cannot be taken up again.
    with uninterrupted():
        import zarr

    zarr.create_group(folder, zarr_format=ZARR_FORMAT, attributes=attrs)


def _plain_attrs(node: xr.DataTree) -> dict[str, Any]:
    return {str(k): v.item() if isinstance(v, np.generic) else v for k, v in node.attrs.items()}


class _ScaleWriter:
    """Later pieces can have wider types, other fields or other entities, as `joined` allows."""

    def __init__(self, folder: Path, attrs: dict[str, Any], most_ticks: int) -> None:
        _group(folder, attrs)
        self._folder, self._attrs, self._most_ticks = folder, attrs, most_ticks
        self._names = FolderNames()
        self._arrays: dict[Any, tuple[Any, Cell]] = {}
        self._last_row: xr.Dataset | None = None
        self._ticks = 0

    def _create(self, folder: Path, name: Any, variable: xr.Variable, cell: Cell) -> Any:
        import zarr

        sizes = {dim: self._ticks if dim == "tick" else size for dim, size in variable.sizes.items()}
        room, chunks = max(1, _CHUNK_BYTES // cell.dtype.itemsize), list[int]()
        for dim, size in reversed(sizes.items()):
            most = min(self._most_ticks, _CHUNK_TICKS) if dim == "tick" else size
            chunks.insert(0, max(1, min(most, room // math.prod(chunks))))
        dims = [self._names.of(str(dim)) for dim in sizes]
        return zarr.create_array(
            folder,
            shape=tuple(sizes.values()),
            chunks=tuple(chunks),
            dtype=cell.dtype,
            fill_value=cell.fill_value,
            compressors=COMPRESSOR,
            filters=None,
            zarr_format=ZARR_FORMAT,
            attributes={**variable.attrs, **self._names.attributes(name), "_ARRAY_DIMENSIONS": dims},
            overwrite=True,
            config={"write_empty_chunks": True},
        )

    def _rewritten(self, name: Any, variable: xr.Variable, cell: Cell, places: tuple[Any, ...]) -> Any:
        """The ticks so far, in a wider type, and with each entity moved to its place."""
        import zarr

        folder = self._folder / self._names.of(name)
        # Until the piece is complete, the consolidated metadata would describe the old type.
        (self._folder.parent / CONSOLIDATED).unlink(missing_ok=True)
        narrow = folder.rename(folder.with_name(f"{folder.name}.narrow"))
        old = zarr.open_array(narrow, mode="r", zarr_format=ZARR_FORMAT)
        new = self._create(folder, name, variable, cell)
        for first in range(0, self._ticks, new.chunks[0]):
            rows = slice(first, first + new.chunks[0])
            values = cell.stored(np.asarray(old[rows]))
            block = np.full((len(values), *new.shape[1:]), cell.fill_value or 0, cell.dtype)
            block[np.ix_(np.arange(len(values)), *places)] = values
            new[rows] = block
        shutil.rmtree(narrow)
        return new

    def _extend(self, name: Any, whole: xr.Dataset, earlier: xr.Dataset) -> None:
        variable, (array, cell) = whole.variables[name], self._arrays[name]
        wider = cell.widened(cell_for(variable.values))
        places = tuple(whole.indexes[dim].get_indexer(earlier.indexes[dim]) for dim in variable.dims[1:])
        has_moved = not all(pd.RangeIndex(len(rows)).equals(pd.Index(rows)) for rows in places)
        # Chunks that were cut for a few entities would make a file for each few that are born.
        is_outgrown = variable.shape[1:] != array.shape[1:] and (
            array.chunks[-1] < min(variable.shape[-1] // 4, _WIDE_CHUNK)
        )
        if wider != cell or has_moved or is_outgrown:
            array = self._rewritten(name, variable, wider, places)
        self._arrays[name] = array, wider

    @property
    def row_bytes(self) -> int:
        """Of one more tick, with every entity so far."""
        variables = () if self._last_row is None else self._last_row.variables.values()
        return sum(variable.nbytes for variable in variables if "tick" in variable.dims)

    def append(self, piece: xr.Dataset) -> None:
        import zarr

        earlier = self._last_row
        whole = piece if earlier is None else joined([earlier, piece])
        added = piece.sizes.get("tick", 0)
        # xarray finds coordinates that are not dimensions in a list, with spaces between them.
        listed = [
            self._names.of(str(name), spaces=name in whole.dims)
            for name in sorted(whole.coords, key=lambda name: name not in ("tick", "time"))
        ]
        listed = [name for name in listed if name not in map(self._names.of, map(str, whole.dims))]
        if listed and self._attrs.get("coordinates") != " ".join(listed):
            self._attrs["coordinates"] = " ".join(listed)
            zarr.open_group(self._folder, mode="r+", zarr_format=ZARR_FORMAT).attrs.update(self._attrs)
        for name, variable in whole.variables.items():
            has_ticks, is_known = "tick" in variable.dims, name in self._arrays
            if earlier is not None and is_known and has_ticks:
                self._extend(name, whole, earlier)
            elif earlier is not None and is_known and variable.equals(earlier.variables[name]):
                continue
            else:
                cell, folder = cell_for(variable.values), self._folder / self._names.of(str(name))
                self._arrays[name] = self._create(folder, name, variable, cell), cell
            array, cell = self._arrays[name]
            if has_ticks:
                array.resize((self._ticks + added, *variable.shape[1:]))
                array[self._ticks :] = cell.stored(variable.values[-added:])
            else:
                array[...] = cell.stored(variable.values)
        if added:
            self._ticks, self._last_row = self._ticks + added, whole.isel(tick=[-1])


class TreeWriter:
    """After each piece, the folder is a store that xarray opens."""

    def __init__(self, folder: Path, most_ticks: int = 1) -> None:
        self._folder, self._most_ticks = folder, most_ticks
        self._names = FolderNames()
        self._scales: dict[str, _ScaleWriter] = {}
        self._is_begun = False

    @property
    def top_names(self) -> list[str]:
        """What it has put directly in the folder."""
        return [".zgroup", ".zattrs", CONSOLIDATED, *map(self._names.of, self._scales)]

    @property
    def row_bytes(self) -> int:
        return sum(scale.row_bytes for scale in self._scales.values())

    def append(self, tree: xr.DataTree) -> None:
        if not self._is_begun:
            _group(self._folder, _plain_attrs(tree))
            self._is_begun = True
        for name, child in tree.children.items():
            if name not in self._scales:
                folder = self._folder / self._names.of(name)
                attrs = _plain_attrs(child) | self._names.attributes(name)
                self._scales[name] = _ScaleWriter(folder, attrs, self._most_ticks)
            self._scales[name].append(child.to_dataset())
        self._consolidate()

    def _consolidate(self) -> None:
        """`zarr.consolidate_metadata` would warn of each of our own files beside the groups."""
        groups = [self._folder / self._names.of(name) for name in self._scales]
        nodes = [self._folder, *groups, *(array for group in groups for array in group.iterdir())]
        files = [node / name for node in nodes for name in (".zgroup", ".zarray", ".zattrs")]
        metadata = {
            file.relative_to(self._folder).as_posix(): json.loads(file.read_bytes())
            for file in files
            if file.is_file()
        }
        text = json.dumps({"zarr_consolidated_format": 1, "metadata": metadata})
        write_whole(self._folder / CONSOLIDATED, text)
