"""Puts a new store in place of an earlier one, so that one of them is whole at every instant."""

from __future__ import annotations

import contextlib
import hashlib
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from cwsrkit.errors import StoreError
from cwsrkit.store import disk
from cwsrkit.store.manifest import MANIFEST, RECORDS, entries, is_vacant, read_manifest


def _beside(path: Path, purpose: str) -> Path:
    """The store's own name may already be as long as a name can be."""
    tag = hashlib.sha256(os.fsencode(path.name)).hexdigest()[:8]
    return path.parent / f".{path.name[:32]}.{tag}.{purpose}"


def whereabouts(path: Path) -> Path:
    """Where folders cannot be exchanged, a save that is killed between two renames leaves the store aside."""
    aside = _beside(path, "earlier")
    return aside if not path.exists() and aside.exists() else path


def _replaceable(path: Path) -> set[str]:
    """The files and folders at `path` that are ours to discard."""
    if is_vacant(path):
        return set()
    manifest = read_manifest(path, "Saving would destroy it, so choose another path.")
    if manifest.holds == RECORDS:
        raise StoreError(
            f"the store {path} holds the records of a run, which saving would destroy. Choose another path."
        )
    files = {MANIFEST, *(manifest.files or ())}
    return files | {str(folder) for name in files for folder in PurePosixPath(name).parents}


def _carry_over(path: Path, ours: set[str], staging: Path) -> None:
    """Whatever else was put into the earlier store gets the same place in the new one."""
    for name, entry in entries(path).items():
        target, is_folder = staging / name, entry.is_dir() and not entry.is_symlink()
        if name in ours or (is_folder and target.is_dir()):
            continue
        if os.path.lexists(target):
            raise StoreError(f"{entry} is not part of the store, and saving would overwrite it. Move it out.")
        target.parent.mkdir(parents=True, exist_ok=True)
        if is_folder:
            target.mkdir()
        else:
            try:
                os.link(entry, target, follow_symlinks=False)
            except (OSError, NotImplementedError):
                shutil.copy2(entry, target, follow_symlinks=False)
                if not target.is_symlink():
                    disk.flush(target)
        disk.flush(target.parent)


def _tidy(path: Path) -> None:
    """Clear up after saves that were killed. One that is still at work holds the lock on its folder."""
    if whereabouts(path) != path:
        whereabouts(path).rename(path)
    prefix = _beside(path, "saving-").name
    for entry in path.parent.iterdir():
        if entry.name.startswith(prefix):
            with disk.locked(entry, wait=False) as is_abandoned:
                if is_abandoned:
                    shutil.rmtree(entry, ignore_errors=True)


def _swap(staging: Path, path: Path) -> None:
    """Afterwards `staging` holds what was replaced, if anything was."""
    if not path.exists():
        staging.rename(path)
    elif not disk.exchange(staging, path):
        aside = _beside(path, "earlier")
        shutil.rmtree(aside, ignore_errors=True)
        try:
            path.rename(aside)
            staging.rename(path)
        finally:
            if aside.exists():
                aside.rename(staging if path.exists() else path)
    disk.flush(path.parent)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """An empty folder, which takes the place of `path` if the block ends well."""
    if Path.cwd().is_relative_to(path):
        raise StoreError(f"saving replaces the folder {path}, which the process is in. Choose another path.")
    path.parent.mkdir(parents=True, exist_ok=True)
    staging = _beside(path, f"saving-{secrets.token_hex(4)}")
    with contextlib.ExitStack() as stack:
        with disk.locked(path.parent):
            _tidy(path)
            _replaceable(path)
            stack.callback(shutil.rmtree, staging, ignore_errors=True)
            staging.mkdir()
            stack.enter_context(disk.locked(staging))
        yield staging
        with disk.locked(path.parent):
            if path.exists():
                _carry_over(path, _replaceable(path), staging)
                shutil.copymode(path, staging)
            _swap(staging, path)
