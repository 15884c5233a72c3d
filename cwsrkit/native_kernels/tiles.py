"""How a pass is cut into tiles, which fit in a core's first cache, and chunks, which workers take."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cwsrkit.expr.types import ONE, Array
from cwsrkit.native_kernels.loops import Loop
from cwsrkit.native_kernels.memory import SCRATCH, STRIDE
from cwsrkit.native_kernels.pieces import Piece

_CACHE_BYTES = 32_768
_FEWEST_ROWS, _MOST_ROWS = 64, 1024
# In operations on one row each: a few microseconds, against a fraction of one to take a chunk.
_CHUNK_WORK = 200_000


class Tiling(NamedTuple):
    """`tiles` has the five words of each. A scratch slot of `slot_bytes` holds any of them."""

    tiles: Array
    slot_bytes: int
    chunk: int

    @property
    def chunks(self) -> int:
        return -(-len(self.tiles) // self.chunk)


def tiling(loop: Loop, pieces: list[Piece], slots: int) -> Tiling:
    size = loop.domain.size
    if loop.domain is ONE or loop.stages:
        return Tiling(np.array([[0, 1, 0, 0, 1]]), 8, 1)
    code = [item for piece in pieces for item in piece.shape.instructions]
    arrays = {
        operand
        for piece in pieces
        for operand in piece.operands
        if isinstance(operand, tuple) and operand[0] != SCRATCH
    }
    rows = _CACHE_BYTES // (4 * len(arrays) + 8 * slots) // STRIDE * STRIDE if arrays else _MOST_ROWS
    rows = min(max(rows, _FEWEST_ROWS), _MOST_ROWS)
    edges = np.append(np.arange(0, size, rows), size) if loop.blocks is None else loop.blocks.edges
    firsts = np.append(np.flatnonzero(np.diff(edges[:-1] // rows, prepend=-1)), len(edges) - 1)
    # Neighbouring tiles may overlap by part of a stride. Both then write the same values there.
    starts = edges[firsts[:-1]] // STRIDE * STRIDE
    stops = np.maximum(-(-edges[firsts[1:]] // STRIDE) * STRIDE, starts + STRIDE)
    tiles = np.stack([starts, stops, firsts[:-1], firsts[1:], np.full(len(starts), size)], axis=1)
    work = sum(item.attr.length if item.op == "call" else 1 for item in code)
    return Tiling(tiles, 8 * (int((stops - starts).max()) + 8), max(1, _CHUNK_WORK // (work * rows)))
