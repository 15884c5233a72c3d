"""The file that makes a folder one of our stores: its format version, what it holds, and checksums."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from cwsrkit.errors import StoreError
from cwsrkit.store.disk import flush, write_whole

FORMAT, VERSION = "cwsrkit", 1
MANIFEST = "cwsrkit.json"
WORLD, RECORDS = "world", "records"


class Manifest(NamedTuple):
    """`files` gives each file's SHA-256. It is None until a run has finished its records."""

    holds: str
    files: dict[str, str] | None


def store_path(given: Any) -> Path:
    text = os.fspath(given) if isinstance(given, os.PathLike) else given
    if not isinstance(text, str) or not text or "\0" in text or "://" in text:
        raise StoreError(f"a store is a local folder, such as 'valley.zarr', not {repr(given)[:60]}.")
    return Path(os.path.realpath(os.path.expanduser(text)))


def damaged(path: Path, problem: str) -> StoreError:
    return StoreError(
        f"the store {path} is damaged: {problem}. Copy it again from its source, or use a backup."
    )


def newer(path: Path, problem: str) -> StoreError:
    return StoreError(f"the store {path} is newer than this cwsrkit: {problem}. Upgrade cwsrkit to use it.")


def unreadable(path: Path, error: OSError) -> StoreError:
    return StoreError(
        f"the store {path} could not be read: {error.strerror or error}. Check its permissions."
    )


def is_vacant(path: Path) -> bool:
    return not path.exists() or (path.is_dir() and not any(path.iterdir()))


def entries(folder: Path) -> dict[str, Path]:
    """Everything under a folder, parents first. Links are not followed."""

    def fail(error: OSError) -> None:
        raise error

    found = (
        Path(root, name) for root, folders, files in os.walk(folder, onerror=fail) for name in folders + files
    )
    return {entry.relative_to(folder).as_posix(): entry for entry in found}


def _checksum(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def write_manifest(folder: Path, manifest: Manifest) -> None:
    write_whole(folder / MANIFEST, json.dumps({"format": FORMAT, "version": VERSION, **manifest._asdict()}))


def seal(folder: Path, holds: str, names: Iterable[str]) -> None:
    """Bring these files and folders to the disk, and only then vouch for them."""
    files = {}
    for name in names:
        flush(folder / name)
        if (folder / name).is_file():
            files[name] = _checksum(folder / name)
    write_manifest(folder, Manifest(holds, files))


def read_manifest(path: Path, advice: str) -> Manifest:
    """`advice` is what to do about a path that is not one of our stores."""
    content: Any = None
    if (path / MANIFEST).is_file():
        try:
            content = json.loads((path / MANIFEST).read_bytes())
        except (ValueError, RecursionError):
            raise damaged(path, f"{MANIFEST} is truncated or altered") from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        what = f"it has no {MANIFEST} of ours" if path.is_dir() else "it is a file, and a store is a folder"
        raise StoreError(f"{path} is not a cwsrkit store: {what}. {advice}")
    match content:
        case {"version": int(version)} if version > VERSION:
            raise newer(path, f"its format is version {version}, and this reads up to {VERSION}")
        case {"version": 1, "holds": "world" | "records" as holds, "files": dict() | None as files}:
            return Manifest(holds, files)
    raise damaged(path, f"{MANIFEST} is altered")


def verify(path: Path, manifest: Manifest, needed: Iterable[str]) -> None:
    """Zarr reads a missing chunk as empty, so every file is checked."""
    present, files = entries(path), manifest.files or {}
    for name in dict.fromkeys([*needed, *files]):
        if name not in files or name not in present or not present[name].is_file():
            raise damaged(path, f"{name} is missing")
        if _checksum(present[name]) != files[name]:
            raise damaged(path, f"{name} is truncated or altered")


def existing(path: Path) -> Manifest:
    if not path.exists():
        raise StoreError(f"there is no store at {path}. Check the path.")
    return read_manifest(path, "Give the folder that world.save or world.run(store=) wrote.")
