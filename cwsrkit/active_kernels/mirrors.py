"""Committed copies of a state that is changed in place, at the cost of the cache lines that changed."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from cwsrkit.active_kernels.engine import copy_lines
from cwsrkit.expr.types import Array
from cwsrkit.native_kernels.memory import LINE, Slab, aligned

# The committed state, the one before it, and one that a checkpoint may just have taken.
_FOLLOWED = 3


class Mirrors:
    """`working` is the engine's block, and `lines` has a bit for each line of it that the engine wrote."""

    def __init__(self, size: int, new_slab: Callable[[], Slab]) -> None:
        self.working, self._new_slab = aligned(size), new_slab
        self.address = self.working.ctypes.data
        self.lines = np.zeros(size // LINE // 64 + 1, np.int64)
        # By each slab's address: its memory, which is held so that the address is not used again, and the
        # lines in which it is behind.
        self._behind: dict[int, tuple[Array, Array]] = {}

    def forget(self) -> None:
        self._behind.clear()

    def publish(self) -> Slab:
        slab = self._new_slab()
        for _, behind in self._behind.values():
            behind |= self.lines
        self.lines.fill(0)
        known = self._behind.pop(slab.address, None)
        if known is None:
            known = slab.memory, np.zeros_like(self.lines)
            slab.memory[:] = self.working
        else:
            copy_lines(known[1], self.address, slab.address)
        self._behind[slab.address] = known
        if len(self._behind) > _FOLLOWED:
            del self._behind[next(iter(self._behind))]
        return slab
