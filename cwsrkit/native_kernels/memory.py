"""Slabs: padded, aligned blocks that hold a state's columns, and the pool that recycles them."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np

from cwsrkit.expr.graph import Node
from cwsrkit.expr.types import ONE, Array, Domain, DType

# Kernels take whole strides of this many rows, so every array has room for them past its end.
STRIDE = 32
LINE = 64
_PAGE = 4096
# Long columns start this far apart within a page, so that one row of each does not fall in one cache set.
_STAGGER = 9 * LINE
_SPARE_SLABS = 2

# What an address is relative to: the state read, the state written, the kernel's own data, a worker's tile.
SOURCE, TARGET, LOCAL, SCRATCH = range(4)


class Arrangement:
    """Offsets of arrays in one block of memory."""

    def __init__(self) -> None:
        self.size = 0
        self.places: dict[Any, tuple[int, DType, Domain]] = {}

    def place(self, key: Hashable, dtype: DType, domain: Domain) -> int:
        if key not in self.places:
            length = 8 if domain is ONE else (domain.size + 2 * STRIDE) * dtype.itemsize
            if length > 4 * _PAGE:
                self.size += (len(self.places) * _STAGGER - self.size) % _PAGE
            elif domain is not ONE:
                self.size += -self.size % LINE
            self.places[key] = self.size, dtype, domain
            self.size += length + -length % 8
        return self.places[key][0]

    def view(self, memory: Array, key: Hashable) -> Array:
        offset, dtype, domain = self.places[key]
        return np.ndarray(domain.shape, dtype, memory, offset)


def aligned(size: int) -> Array:
    memory = np.zeros(size + LINE, np.uint8)
    start = -memory.ctypes.data % LINE
    return memory[start : start + size]


class Slab:
    """Arrays made from it keep it alive. Once nothing does, its memory goes back to the pool."""

    __slots__ = ("_block", "_spare", "address")

    def __init__(self, size: int, spare: list[tuple[Array, int]]) -> None:
        self._spare = spare
        try:
            self._block = spare.pop()
        except IndexError:
            memory = aligned(size)
            self._block = memory, memory.ctypes.data
        self.address = self._block[1]

    @property
    def __array_interface__(self) -> dict[str, Any]:
        return self._block[0].__array_interface__

    def __del__(self) -> None:
        if len(self._spare) < _SPARE_SLABS and hasattr(self, "_block"):
            self._spare.append(self._block)


class StateLayout:
    """Where the columns that a model's rules write lie in a slab."""

    def __init__(self, updates: Mapping[str, Node]) -> None:
        self.updates = updates
        self.arrangement = Arrangement()
        for name, node in updates.items():
            self.arrangement.place(name, node.dtype, node.domain)
        self._spare: list[tuple[Array, int]] = []

    def slab(self) -> Slab:
        return Slab(self.arrangement.size, self._spare)

    def fill(self, slab: Slab, columns: Mapping[str, Array]) -> None:
        memory = np.asarray(slab)
        for name in self.updates:
            self.arrangement.view(memory, name)[...] = columns[name]


class SlabColumns(Mapping[str, Array]):
    """The handle of a committed state. No kernel writes to its slab again while it lives."""

    __slots__ = ("arrangement", "slab", "updates")

    def __init__(self, layout: StateLayout, slab: Slab) -> None:
        self.updates, self.arrangement, self.slab = layout.updates, layout.arrangement, slab

    def __getitem__(self, name: str) -> Array:
        return self.arrangement.view(np.asarray(self.slab), name)

    def __iter__(self) -> Iterator[str]:
        return iter(self.updates)

    def __len__(self) -> int:
        return len(self.updates)
