"""How a pass is cut into tiles, which fit in a core's first cache, and chunks, which workers take."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cwsrkit.expr.types import ONE, Array
from cwsrkit.native_kernels.loops import Loop
from cwsrkit.native_kernels.memory import SCRATCH, STRIDE
from cwsrkit.native_kernels.pieces import Piece

_CACHE_BYTES = 32_768
_FEWEST_ROWS, _MOST_ROWS, _MOST_BYTE_ROWS = 2 * STRIDE, 1024, 4096
SWAPPED, STEPS = 5, slice(6, 8)
# In operations on one row each: a few microseconds, against a fraction of one to take a chunk.
_CHUNK_WORK = 100_000


class Tiling(NamedTuple):
    """A scratch slot of `slot_bytes` holds any of the `tiles`.

    A tile is eight words: its first row, its end, its first block, its end block, the domain's size, whether
    it swaps the two states, its steps, and their count.
    """

    tiles: Array
    slot_bytes: int
    chunk: int

    @property
    def chunks(self) -> int:
        return -(-len(self.tiles) // self.chunk)


def tiling(loop: Loop, pieces: list[Piece], slots: int) -> Tiling:
    size = loop.domain.size
    if loop.domain is ONE or loop.stages:
        return Tiling(np.array([[0, 1, 0, 0, 1, 0, 0, 0]]), 8, 1)
    code = [item for piece in pieces for item in piece.shape.instructions]
    arrays = {
        operand
        for piece in pieces
        for operand in piece.operands
        if isinstance(operand, tuple) and operand[0] != SCRATCH
    }
    widest = max(item.dtype.itemsize for item in code)
    rows = 2 * _CACHE_BYTES // (widest * max(len(arrays) + 2 * slots, 1))
    # A piece that has only bytes takes two strides at once, so that is the unit of a tile.
    rows = min(max(rows // _FEWEST_ROWS, 1) * _FEWEST_ROWS, _MOST_ROWS if widest > 1 else _MOST_BYTE_ROWS)
    edges = np.append(np.arange(0, size, rows), size) if loop.blocks is None else loop.blocks.edges
    firsts = np.append(np.flatnonzero(np.diff(edges[:-1] // rows, prepend=-1)), len(edges) - 1)
    # Neighbouring tiles may overlap by part of a stride. Both then write the same values there.
    starts = edges[firsts[:-1]] // STRIDE * STRIDE
    stops = np.maximum(-(-edges[firsts[1:]] // STRIDE) * STRIDE, starts + STRIDE)
    tiles = np.stack([starts, stops, firsts[:-1], firsts[1:], np.full(len(starts), size)], axis=1)
    tiles = np.pad(tiles, ((0, 0), (0, 3)))
    work = sum(item.attr.length if item.op == "call" else 1 for item in code)
    return Tiling(tiles, 8 * (int((stops - starts).max()) + 8), max(1, _CHUNK_WORK // (work * rows)))
