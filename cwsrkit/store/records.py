"""Opens the records that a run streamed to a store."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import xarray as xr

from cwsrkit.errors import StoreError
from cwsrkit.fields.labelled import ScaleTree
from cwsrkit.process import uninterrupted
from cwsrkit.store.manifest import RECORDS, damaged, existing, store_path, unreadable, verify
from cwsrkit.store.names import TRUE_NAME
from cwsrkit.store.tree_writer import COMPRESSOR, CONSOLIDATED, ZARR_FORMAT


def lazy_tree(path: Path) -> xr.DataTree:
    """With the names that the model gave."""
    with uninterrupted():
        from zarr.storage import LocalStore

    store: Any = LocalStore(path, read_only=True)
    # A unit such as "days" must not turn a field into times. Dates are stored as such.
    opened = xr.open_datatree(
        store, engine="zarr", zarr_format=ZARR_FORMAT, consolidated=True, decode_times=False
    )
    scales = {}
    for folder, child in opened.children.items():
        dataset = child.to_dataset().copy()
        names = {name: variable.attrs.pop(TRUE_NAME, name) for name, variable in dataset.variables.items()}
        # The encoding describes this store, and would get in the way of writing the result elsewhere.
        dataset = dataset.rename({old: new for old, new in names.items() if old != new}).drop_encoding()
        name = dataset.attrs.pop(TRUE_NAME, folder)
        scales[name] = ScaleTree(dataset)
    return ScaleTree(xr.Dataset(attrs=opened.attrs), scales)


def _refuse_other_codecs(path: Path) -> None:
    """Zarr runs whichever codec the metadata names, and one of those is pickle."""
    for name, entry in json.loads((path / CONSOLIDATED).read_bytes())["metadata"].items():
        if name.endswith(".zarray") and (entry["filters"] or entry["compressor"]["id"] != COMPRESSOR["id"]):
            raise damaged(path, f"{name} names a codec that cwsrkit does not write")


def open_records(path: Any) -> xr.DataTree:
    """The records that `World.run` or `ck.sweep` wrote with `store=path`.

    Every file is checked now, and read again on demand. A store that is unfinished or damaged raises
    `StoreError`.
    """
    path = store_path(path)
    try:
        manifest = existing(path)
        if manifest.holds != RECORDS:
            raise StoreError(f"the store {path} holds a world, not records. Use ck.load.")
        if manifest.files is None:
            raise StoreError(
                f"the store {path} is unfinished: its run is still going, or was cut short. "
                f"xarray.open_datatree(path, engine='zarr') shows the pieces that were written, unchecked."
            )
        verify(path, manifest, [CONSOLIDATED])
        _refuse_other_codecs(path)
        return lazy_tree(path)
    except OSError as error:
        raise unreadable(path, error) from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise damaged(path, f"it does not describe records ({error!r})") from error
