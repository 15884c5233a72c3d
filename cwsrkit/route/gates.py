"""The gates. Each says why it refuses, or returns None. No cost is looked at until all have passed."""

from __future__ import annotations

import functools
import time
from pathlib import Path

from cwsrkit.program.program import Backend, Program, State
from cwsrkit.route.proposal import Proposal

_CONTAINER = Path("/sys/fs/cgroup")
_FRESH_S = 0.05


def stale(proposal: Proposal, program: Program, state: State) -> str | None:
    if proposal.plan.program is program and proposal.state is state:
        return None
    return "stale gate: the world changed after the batch was planned"


def backend(candidate: Backend, program: Program) -> str | None:
    refusal = candidate.refusal(program)
    return refusal and f"backend gate: {refusal}"


def memory(needed: int, free: int) -> str | None:
    if needed <= free:
        return None
    return f"memory gate: it needs up to {size_text(needed)}, and {size_text(free)} is free"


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
