"""How much memory is free, and the leases that batches in flight hold on it."""

from __future__ import annotations

import functools
import time
from pathlib import Path

from cwsrkit.process import at_fork

_CONTAINER = Path("/sys/fs/cgroup")
_FRESH_S = 0.05

# The bytes that each holder, in any world of this process, has been promised and may not have touched yet.
LEASES: dict[object, int] = {}
at_fork(after_in_child=LEASES.clear)


def leased() -> int:
    return sum(list(LEASES.values()))


def size_text(count: float) -> str:
    unit, size = next(
        step for step in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3), ("B", 1)) if max(count, 1) >= step[1]
    )
    return f"{count / size:,.1f} {unit}"


def free_memory() -> int:
    """Bytes that can still be used, within the container's limit if there is one."""
    # Asking the system takes longer than a small run.
    return _free_memory(int(time.monotonic() / _FRESH_S))


@functools.lru_cache(1)
def _free_memory(_moment: int) -> int:
    import psutil

    free = int(psutil.virtual_memory().available)
    try:
        limit = int((_CONTAINER / "memory.max").read_text())
    except (OSError, ValueError):
        return free
    return min(free, limit - int(psutil.Process().memory_info().rss))
