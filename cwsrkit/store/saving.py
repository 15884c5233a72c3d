"""Saves and loads a world."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from cwsrkit.errors import ModelError, StoreError
from cwsrkit.model.model import Model
from cwsrkit.runtime.results import state_tree
from cwsrkit.store import disk, document
from cwsrkit.store.decoding import Unknown
from cwsrkit.store.document import SavedWorld
from cwsrkit.store.manifest import (
    WORLD,
    damaged,
    entries,
    existing,
    newer,
    seal,
    store_path,
    unreadable,
    verify,
)
from cwsrkit.store.replacing import replacing, whereabouts
from cwsrkit.store.tree_writer import TreeWriter


def save_world(given: Any, saved: SavedWorld, attrs: Mapping[str, Any]) -> None:
    path = store_path(given)
    try:
        saved.check()
    except ValueError as error:
        raise StoreError(
            f"this world would not load again, so it was not saved: {error}. "
            f"Save a branch from before that tick."
        ) from error
    try:
        with replacing(path) as folder:
            document.write_world(folder, saved)
            TreeWriter(folder).append(state_tree(saved.now, attrs))
            seal(folder, WORLD, entries(folder))
    except OSError as error:
        raise StoreError(
            f"the world could not be saved to {path}: {error.strerror or error}. Any store that was there "
            f"is still whole. Check the free space and the permissions, or choose another path."
        ) from error


def load_world(given: Any, models: Sequence[Model] = ()) -> SavedWorld:
    path = store_path(given)
    try:
        # The lock keeps a save from swapping the folder between two reads.
        with disk.locked(path.parent, shared=True):
            folder = whereabouts(path)
            manifest = existing(folder)
            if manifest.holds != WORLD:
                raise StoreError(f"the store {path} holds records, not a world. Use ck.open_records.")
            verify(folder, manifest, (document.DOCUMENT, document.ARRAYS))
            contents = document.read_files(folder)
        return document.decoded_world(*contents, models=models)
    except (StoreError, MemoryError):
        raise
    except OSError as error:
        raise unreadable(path, error) from error
    except Unknown as error:
        raise newer(path, f"it uses {error}") from error
    except (ValueError, ModelError) as error:
        raise damaged(path, str(error).rstrip(".")) from error
    except Exception as error:
        # Data of the wrong form can fail anywhere in the reading of a model.
        raise damaged(path, f"it does not describe a world ({error!r})") from error
