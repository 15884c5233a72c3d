"""Slabs: padded, aligned blocks that hold a state's columns, and the pool that recycles them."""

from __future__ import annotations

import ctypes
import weakref
from collections import deque
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np

from cwsrkit.expr.graph import Node
from cwsrkit.expr.types import ONE, Array, Domain, DType

# Kernels take whole strides of this many rows, so every array has room for them past its end.
STRIDE = 32
PADDING = 2 * STRIDE
LINE = 64
_PAGE = 4096
# Long columns start this far apart within a page, so that one row of each does not fall in one cache set.
_STAGGER = 9 * LINE
_LONG = 4 * _PAGE
_SPARE_SLABS = 2

# What an address is relative to: the state read, the state written, the kernel's own data, the rings
# (which are written in place), and a worker's tile.
SOURCE, TARGET, LOCAL, RINGS, SCRATCH = range(5)


def padded_bytes(dtype: DType, domain: Domain) -> int:
    if domain is ONE:
        return 8
    length = (domain.size + PADDING) * dtype.itemsize
    return length + ((_STAGGER - length) % _PAGE if length > _LONG else -length % LINE)


class Arrangement:
    """Offsets of arrays in one block of memory."""

    def __init__(self) -> None:
        self.size = 0
        self.places: dict[Any, tuple[int, DType, Domain, int]] = {}

    def place(self, key: Hashable, dtype: DType, domain: Domain, slots: int = 0) -> int:
        if key not in self.places:
            length = padded_bytes(dtype, domain) * max(slots, 1)
            if length > _LONG:
                self.size += (len(self.places) * _STAGGER - self.size) % _PAGE
            elif domain is not ONE:
                self.size += -self.size % LINE
            self.places[key] = self.size, dtype, domain, slots
            self.size += length
        return self.places[key][0]

    def view(self, memory: Array, key: Hashable) -> Array:
        offset, dtype, domain, slots = self.places[key]
        if not slots:
            return np.ndarray(domain.shape, dtype, memory, offset)
        strides = padded_bytes(dtype, domain), *[dtype.itemsize] * len(domain.shape)
        return np.ndarray((slots, *domain.shape), dtype, memory, offset, strides)


def aligned(size: int) -> Array:
    """Whole cache lines lie under it."""
    memory = np.zeros(size + 2 * LINE, np.uint8)
    start = -memory.ctypes.data % LINE
    return memory[start : start + size]


class _Loan(weakref.ref["Slab"]):
    __slots__ = ("block",)
    block: tuple[Array, int]


class Slab:
    """Arrays made from it keep it alive. Once nothing does, its memory goes back to the pool."""

    __slots__ = ("__weakref__", "_block", "_loan", "address")

    def __init__(self, size: int, spare: deque[_Loan]) -> None:
        try:
            self._block = spare.pop().block
        except (IndexError, AttributeError):  # An interrupt can leave a loan without its block.
            memory = aligned(size)
            self._block = memory, memory.ctypes.data
        self.address = self._block[1]
        # Python drops a Ctrl-C that comes during a `__del__`. This way back to the pool runs no Python.
        self._loan = _Loan(self, spare.append)
        self._loan.block = self._block

    @property
    def memory(self) -> Array:
        """It does not keep the slab from being recycled."""
        return self._block[0]

    @property
    def __array_interface__(self) -> dict[str, Any]:
        return self.memory.__array_interface__


class StateLayout:
    """Where the columns that a model's rules write lie: rings in one slab, and the others in another."""

    def __init__(self, updates: Mapping[str, Node]) -> None:
        self.updates = updates
        self.columns, self.rings = Arrangement(), Arrangement()
        for name, node in updates.items():
            if node.op == "push":
                self.rings.place(name, node.dtype, node.domain, node.attr.slots)
            else:
                self.columns.place(name, node.dtype, node.domain)
        self._spare = deque[_Loan](maxlen=_SPARE_SLABS)
        self._spare_rings = deque[_Loan](maxlen=_SPARE_SLABS)

    def slab(self) -> Slab:
        return Slab(self.columns.size, self._spare)

    def ring_slab(self) -> Slab:
        return Slab(self.rings.size, self._spare_rings)

    def copy_older_slots(self, old: Slab, new: Slab, first: int, taken: int) -> None:
        """Those that a batch from tick `first` did not write."""
        for offset, dtype, domain, slots in self.rings.places.values():
            length = padded_bytes(dtype, domain)
            for tick in range(first + taken + 1 - slots, first):
                start = offset + tick % slots * length
                ctypes.memmove(new.address + start, old.address + start, length)


class SlabColumns(Mapping[str, Array]):
    """The handle of a committed state. No kernel writes to its slabs again while it lives."""

    __slots__ = ("layout", "rings", "slab")

    def __init__(self, layout: StateLayout, slab: Slab, rings: Slab) -> None:
        self.layout, self.slab, self.rings = layout, slab, rings

    def __getitem__(self, name: str) -> Array:
        if name in self.layout.rings.places:
            return self.layout.rings.view(np.asarray(self.rings), name)
        return self.layout.columns.view(np.asarray(self.slab), name)

    def __iter__(self) -> Iterator[str]:
        return iter(self.layout.updates)

    def __len__(self) -> int:
        return len(self.layout.updates)
