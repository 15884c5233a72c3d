"""Measured costs on disk: a small file for each program size, machine and set of versions.

They are only ever advice. One that cannot be read or written is as if it were not there.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import importlib.metadata
import json
import os
import platform
import time
from collections.abc import Hashable, Mapping
from pathlib import Path

from cwsrkit.cache import cache_folder, write_atomically

_FORMAT = 1
_OLDEST_S = 30 * 24 * 3600
_FILES_KEPT = 1000
_SHORTEST_S, _LONGEST_S = 1e-15, 1e5


@functools.cache
def _machine() -> str:
    versions = []
    for package in ("cwsrkit", "numpy", "llvmlite", "numba", "jaxlib"):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions.append(importlib.metadata.version(package))
    return repr(
        (_FORMAT, platform.node(), platform.machine(), os.cpu_count(), platform.python_version(), versions)
    )


def _file(key: Hashable) -> Path:
    return cache_folder("costs") / f"{hashlib.sha256(f'{_machine()}{key!r}'.encode()).hexdigest()[:32]}.json"


def read(key: Hashable) -> dict[str, float]:
    """Seconds for a tick, by bucket."""
    try:
        file = _file(key)
        found = json.loads(file.read_bytes()) if time.time() - file.stat().st_mtime < _OLDEST_S else {}
        return {
            bucket: float(tick_s) for bucket, tick_s in found.items() if _SHORTEST_S < tick_s < _LONGEST_S
        }
    except (OSError, ValueError, TypeError, AttributeError, RuntimeError):
        return {}


def write(key: Hashable, timings: Mapping[str, float]) -> None:
    with contextlib.suppress(OSError, RuntimeError):
        file = _file(key)
        is_new = not file.exists()
        write_atomically(file, json.dumps(timings))
        if is_new and len(files := list(file.parent.iterdir())) > _FILES_KEPT:
            for old in sorted(files, key=os.path.getmtime)[: _FILES_KEPT // 2]:
                old.unlink(missing_ok=True)
