"""Several ticks for each tile, while it is in cache, for programs in which a row reads only rows near it.

The tiles are cut into bands, which workers take. In a first pass each band goes as far as it can by itself,
narrowing with each tick. A second pass fills in the wedges between the bands. The two states are written
in turn, so neither is whole until the last tick, and a failed check means starting again from the commit.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cwsrkit.expr.graph import TICK
from cwsrkit.expr.types import ONE, Array
from cwsrkit.native_kernels.loops import Loop
from cwsrkit.native_kernels.tiles import SWAPPED, Tiling
from cwsrkit.program.program import Program

_FEWEST_ROWS = 32_768
_CACHE_BYTES = 700_000
_DEEPEST, _MOST_BANDS = 15, 64


class Wavefront(NamedTuple):
    """`passes` take `depth` ticks, an odd number."""

    depth: int
    passes: list[Tiling]


def is_local(program: Program, loops: list[Loop]) -> bool:
    """One pass makes the whole next state, from that state's own neighbourhoods and what never changes."""
    if not loops or program.probes or loops[-1].domain.size < _FEWEST_ROWS:
        return False
    *before, main = loops
    is_plain = all(loop.domain is ONE and not loop.updates for loop in before) and not (
        main.kept or main.reductions or main.stages
    )
    reads_far = any(
        node.op == "gather" and node.args[0].op == "column" and node.args[0].attr in program.updates
        for node in program.nodes
    )
    return is_plain and not reads_far and not any(node is TICK for node in program.nodes)


def _in_order(tiles: Array, spans: list[range], halo: int) -> Array:
    """A tile follows the tiles of the tick before that it reads, as closely as it can."""
    places = np.concatenate([np.arange(span.start, span.stop) for span in spans])
    ticks = np.repeat(np.arange(len(spans)), [len(span) for span in spans])
    order = np.lexsort((ticks, places + ticks * halo))
    chosen = tiles[places[order] % len(tiles)]
    chosen[:, SWAPPED] = ticks[order] % 2
    return chosen


def _pass(cut: Tiling, chunks: list[Array]) -> Tiling:
    """Chunks have one length. A short one takes its last tile again, which changes nothing."""
    length = max(map(len, chunks))
    padded = [np.pad(chunk, ((0, length - len(chunk)), (0, 0)), "edge") for chunk in chunks]
    return Tiling(np.concatenate(padded), cut.slot_bytes, length)


def wavefront(program: Program, cut: Tiling) -> Wavefront | None:
    tiles, shifts = cut.tiles, [node.attr for node in program.nodes if node.op == "shift"]
    rows, size = int(tiles[0, 1]), int(tiles[0, 4])
    reach = max((by.reach for by in shifts), default=0)
    halo = -(-reach // rows) + bool(reach and size % rows)
    tile_bytes = 2 * program.size.written_bytes // len(tiles)
    depth = min(_DEEPEST, _CACHE_BYTES // max(halo * tile_bytes, 1), len(tiles) // max(8 * halo, 1))
    depth -= 1 - depth % 2
    if depth < 3:
        return None
    # Long bands keep the wedges, which are read from memory a second time, a small part of the work.
    count = max(2, min(_MOST_BANDS, len(tiles) // max(16 * halo * depth, 1)) // 2 * 2)
    edges = [len(tiles) * band // count for band in range(count + 1)]
    steps = [tick * halo for tick in range(depth)]
    bands = [
        [range(low + step, high - step) for step in steps]
        for low, high in zip(edges, edges[1:], strict=False)
    ]
    wedges = [[range(edge - step, edge + step) for step in steps] for edge in edges[1:] if halo]
    return Wavefront(
        depth,
        [
            _pass(cut, [_in_order(tiles, spans, halo) for spans in group])
            for group in (bands, wedges)
            if group
        ],
    )
