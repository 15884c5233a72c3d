"""A folder for records that were asked for in memory, and do not fit there. It goes with the process."""

from __future__ import annotations

import atexit
import os
import platform
import shutil
import tempfile
import warnings
from pathlib import Path

from cwsrkit.cache import cache_folder
from cwsrkit.route.memory import size_text

_MOST_OF_THE_DISK = 0.5


def _remove(folder: Path, owner: int) -> None:
    """A forked child inherits this call, and must leave the folder to its parent."""
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)


def _remove_those_of_killed_processes(parent: Path) -> None:
    import psutil

    for folder in parent.glob("[0-9]*-*"):
        if not psutil.pid_exists(int(folder.name.partition("-")[0])):
            shutil.rmtree(folder, ignore_errors=True)


def spare_folder(needed: int) -> Path | None:
    """None if the disk has no room to spare either."""
    parent = cache_folder("records") / platform.node()
    try:
        parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        _remove_those_of_killed_processes(parent)
        if needed > _MOST_OF_THE_DISK * shutil.disk_usage(parent).free:
            return None
        folder = Path(tempfile.mkdtemp(prefix=f"{os.getpid()}-", dir=parent))
    except OSError:
        return None
    atexit.register(_remove, folder, os.getpid())
    warnings.warn(
        f"the records need {size_text(needed)}, which is more than the free memory, so they go to {folder} "
        f"until Python exits. Keep them with store=, or ask for less with record= and every=.",
        stacklevel=5,
    )
    return folder
