"""The folder for compiled procedures and measured costs, and for records that are too large for memory."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path


def cache_folder(name: str) -> Path:
    import platformdirs

    return Path(os.environ.get("CWSRKIT_CACHE") or platformdirs.user_cache_dir("cwsrkit")).absolute() / name


def write_atomically(file: Path, text: str) -> None:
    """Another process reads the old text or the new, and never a part."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=file.parent, delete_on_close=False) as draft:
        draft.write(text)
        draft.close()
        os.replace(draft.name, file)
