"""A sweep's store. Each piece goes to a file of its own as it comes, and the last one makes them Zarr arrays.

The arrays cannot be laid out sooner: a later run may bring more entities, or a wider type.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import math
import shutil
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from cwsrkit.errors import StoreError
from cwsrkit.experiment.ensemble import (
    Ensemble,
    Grid,
    batching_text,
    ensemble_of,
    grid_coordinates,
    grid_names,
)
from cwsrkit.experiment.fingerprints import fingerprints
from cwsrkit.experiment.job import Job, Piece
from cwsrkit.experiment.sheets import Column, Field, Outline, Sheet, lay_out, outlines_of
from cwsrkit.expr.types import Array
from cwsrkit.store import disk, manifest
from cwsrkit.store.cells import Cell, cell_for
from cwsrkit.store.decoding import Decoder
from cwsrkit.store.encoding import Encoder
from cwsrkit.store.names import FolderNames
from cwsrkit.store.records import open_records
from cwsrkit.store.tree_writer import COMPRESSOR, ZARR_FORMAT

PIECES, IDENTITY = ".pieces", "sweep.json"
_CHUNK_BYTES = 1_000_000


def _write_piece(file: Path, piece: Piece) -> None:
    encoder = Encoder()
    plain = tuple(
        (node, first, *({name: tuple(column) for name, column in part.items()} for part in (fields, coords)))
        for node, first, fields, coords in piece.sheets
    )
    document = json.dumps([encoder.encoded((plain, piece.ways)), encoder.objects])
    partial = file.with_suffix(".partial")
    with partial.open("wb") as opened:
        np.savez(opened, *encoder.arrays, document=np.array(document), allow_pickle=False)
    disk.flush(partial)
    partial.replace(file)


def _read_piece(file: Path) -> tuple[list[Sheet], Mapping[str, int]]:
    try:
        with file.open("rb") as opened, np.load(opened, allow_pickle=False) as archive:
            content, objects = json.loads(archive["document"].item())
            plain, ways = Decoder(objects, [archive[f"arr_{n}"] for n in range(len(archive) - 1)]).decoded(
                content
            )
    except (zipfile.BadZipFile, ValueError, LookupError, EOFError) as error:
        raise StoreError(
            f"{file} is damaged. Delete it, and the same call will make its runs again."
        ) from error
    return [
        Sheet(node, first, *({name: Column(*column) for name, column in part.items()} for part in parts))
        for node, first, *parts in plain
    ], ways


class _Group:
    """One node of the results, as a Zarr group that xarray opens."""

    def __init__(self, folder: Path, attrs: Mapping[str, Any], outline: Outline, grid: Grid) -> None:
        import zarr

        self._names, coords = FolderNames(), grid_coordinates(grid) | outline.coords
        # xarray finds coordinates that are not dimensions in a list, with spaces between them.
        listed = [self._names.of(name, spaces=False) for name, item in coords.items() if item.dims != (name,)]
        attributes = {**attrs, **({"coordinates": " ".join(listed)} if listed else {})}
        self._group = zarr.create_group(
            folder, zarr_format=ZARR_FORMAT, attributes=attributes, overwrite=True
        )
        for name, (dims, values, _) in coords.items():
            cell = cell_for(values)
            self._array(name, dims, values.shape, cell, {})[...] = cell.stored(values)
        shape = tuple(map(len, grid.values()))
        self._cells = {item.name: outline.cell_of(item, math.prod(shape)) for item in outline.fields.values()}
        self._arrays = {
            item.name: self._array(
                item.name,
                (*grid, *item.dims),
                (*shape, *outline.shape_of(item)),
                self._cells[item.name],
                item.attrs,
            )
            for item in outline.fields.values()
        }

    def _array(
        self, name: str, dims: Any, shape: tuple[int, ...], cell: Cell, attrs: Mapping[str, Any]
    ) -> Any:
        room = _CHUNK_BYTES // max(1, cell.dtype.itemsize)
        chunks = [min(size, room // max(1, math.prod(shape[axis + 1 :]))) for axis, size in enumerate(shape)]
        described = {
            **attrs,
            **self._names.attributes(name),
            "_ARRAY_DIMENSIONS": [*map(self._names.of, dims)],
        }
        return self._group.create_array(
            self._names.of(name),
            shape=shape,
            chunks=tuple(max(1, size) for size in chunks),
            dtype=cell.dtype,
            fill_value=cell.fill_value,
            compressors=COMPRESSOR,
            attributes=described,
            config={"write_empty_chunks": True},
        )

    def write(self, item: Field, box: Any, values: Array) -> None:
        self._arrays[item.name][box] = self._cells[item.name].stored(values)


class Journal:
    """`missing` are the runs that it does not hold yet."""

    def __init__(self, path: Path, job: Job, is_finished: bool) -> None:
        self._path, self._grid, self._is_finished = path, job.design.coordinates, is_finished
        ends = [0, *(end for runs in self._held() for end in runs), job.design.size]
        gaps = itertools.starmap(range, zip(ends[::2], ends[1::2], strict=True))
        self.missing = [] if is_finished else [runs for runs in gaps if runs]

    def _held(self) -> dict[tuple[int, ...], Path]:
        files = (self._path / PIECES).glob("[0-9]*-[0-9]*.npz")
        return dict(sorted((tuple(map(int, file.stem.split("-"))), file) for file in files))

    def add(self, piece: Piece) -> None:
        with _writing(self._path):
            _write_piece(self._path / PIECES / f"{piece.runs.start}-{piece.runs.stop}.npz", piece)

    def partial(self, attrs: Mapping[str, Any]) -> None:
        """An interrupt does not wait for the arrays to be made."""

    def _write_arrays(self, attrs: Mapping[str, Any]) -> None:
        import zarr

        path, files, ways = self._path, self._held().values(), Counter[str]()

        def counted() -> Iterator[Sheet]:
            for sheets, used in map(_read_piece, files):
                ways.update(used)
                yield from sheets

        outlines, names = outlines_of(counted()), FolderNames()
        grid = grid_names(self._grid, outlines)
        root = zarr.open_group(path, mode="a", zarr_format=ZARR_FORMAT)
        root.attrs.update({**attrs, "batching": batching_text(ways), "dimensions": list(grid)})
        groups = {
            node: _Group(path / names.of(node), names.attributes(node), outline, grid)
            for node, outline in outlines.items()
        }
        for sheet in (sheet for file in files for sheet in _read_piece(file)[0]):
            lay_out(sheet, outlines[sheet.node], tuple(map(len, grid.values())), groups[sheet.node].write)
        with warnings.catch_warnings():
            # It warns of each of our own files beside the groups.
            warnings.simplefilter("ignore")
            zarr.consolidate_metadata(path, zarr_format=ZARR_FORMAT)
        ours = {".zgroup", ".zattrs", ".zmetadata", IDENTITY, *map(names.of, outlines)}
        manifest.seal(path, manifest.RECORDS, [n for n in manifest.entries(path) if n.split("/")[0] in ours])

    def finish(self, attrs: Mapping[str, Any]) -> Ensemble:
        with _writing(self._path):
            if not self._is_finished:
                self._write_arrays(attrs)
            shutil.rmtree(self._path / PIECES, ignore_errors=True)
        tree: Any = open_records(self._path)
        grid = dict(zip(tree.attrs.pop("dimensions"), self._grid.values(), strict=True))
        return ensemble_of(
            {name: child.to_dataset() for name, child in tree.children.items()}, grid, tree.attrs
        )


@contextlib.contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(
            f"the sweep could not write to {path}: {error.strerror or error}. Check the free space and the "
            f"permissions. The same call then goes on from the runs that were written."
        ) from error


def _is_finished(path: Path, identity: Mapping[str, str]) -> bool:
    """Claims the folder if it is empty, and refuses one that is not this sweep's."""
    if manifest.is_vacant(path):
        manifest.write_manifest(path, manifest.Manifest(manifest.RECORDS, None))
        disk.write_whole(path / IDENTITY, json.dumps(identity))
    found = manifest.read_manifest(path, "Give store= a new path.")
    if not (path / IDENTITY).is_file():
        what = "a saved world" if found.holds == manifest.WORLD else "the records of a single run"
        raise StoreError(f"the store {path} holds {what}. Give store= a new path, or delete it.")
    try:
        known = dict(json.loads((path / IDENTITY).read_bytes()))
    except (ValueError, TypeError):
        raise manifest.damaged(path, f"{IDENTITY} is truncated or altered") from None
    if changed := [part for part, digest in identity.items() if known.get(part) != digest]:
        raise StoreError(
            f"the store {path} holds a sweep that differs in its {changed[0]}. To resume it, make the same "
            f"call as before. For a new sweep, give store= a new path, or delete it."
        )
    return found.files is not None


@contextlib.contextmanager
def opened(given: Any, job: Job) -> Iterator[Journal]:
    path, identity = manifest.store_path(given), fingerprints(job)
    with contextlib.ExitStack() as stack:
        with _writing(path):
            if not path.exists():
                path.mkdir(parents=True, exist_ok=True)
            with disk.locked(path.parent) as has_locks:
                is_finished = _is_finished(path, identity)
            if not stack.enter_context(disk.locked(path, wait=False)) and has_locks:
                raise StoreError(
                    f"another sweep is writing to {path}. Wait for it, or give store= a new path."
                )
            if not is_finished:
                (path / PIECES).mkdir(exist_ok=True)
        yield Journal(path, job, is_finished)
