"""The pairs of points that lie within a radius of each other, found with cell lists."""

from __future__ import annotations

from typing import Any

import numpy as np

from cwsrkit.expr.bounds import Bounds
from cwsrkit.expr.graph import Node, spread
from cwsrkit.expr.irregular import Output, host_stage
from cwsrkit.expr.types import INDEX, INT, ONE, Domain
from cwsrkit.host_kernels.table import view

# Of so many points, one in this many at each end may be a stray.
_SAMPLED, _STRAYS = 512, 64


def _cells(places: Any, period: float, radius: float, most: int) -> Any:
    """Each point's cell along one axis, and how many cells there are. None is narrower than the radius."""
    low = 0.0 if period > 0 else places.min()
    width = period if period > 0 else places.max() - low
    if period <= 0 and width > most * radius:
        # A few strays would put all the rest in one cell. They share the cells at the ends instead.
        sample = np.sort(places[:: len(places) // _SAMPLED + 1])
        first, last = sample[len(sample) // _STRAYS], sample[-1 - len(sample) // _STRAYS]
        if 0 < last - first < width / 4:
            low, width = first, last - first
    count = most if width >= most * radius * 1.001 else max(1, int(width / (radius * 1.001)))
    if not 0 < width < np.inf:
        return np.zeros(len(places), np.int64), 1
    return np.minimum(np.maximum((places - low) / width * count, 0), count - 1).astype(np.int64), count


def _gap(a: float, b: float, period: float) -> float:
    gap = abs(a - b)
    return min(gap, period - gap) if period > 0 else gap


def _search(arrays: Any) -> None:
    rows, radius = np.nonzero(view(arrays, 0, np.uint8))[0], view(arrays, 3, np.float64)[0]
    width, height = view(arrays, 4, np.float64)[0], view(arrays, 5, np.float64)[0]
    owners, others = view(arrays, 7, np.int32), view(arrays, 8, np.int32)
    xs, ys, count = view(arrays, 1, np.float64)[rows], view(arrays, 2, np.float64)[rows], 0
    if len(rows):
        xs, ys = xs % width if width > 0 else xs, ys % height if height > 0 else ys
        most = 2 * int(np.sqrt(len(rows))) + 1
        (across, columns), (along, lines) = _cells(xs, width, radius, most), _cells(ys, height, radius, most)
        cells = along * columns + across
        order = np.argsort(cells, kind="mergesort")
        starts = np.searchsorted(cells[order], np.arange(columns * lines + 1))
        xs, ys, across, along, rows = xs[order], ys[order], across[order], along[order], rows[order]
        for own in range(len(rows)):
            top = along[own] - 1 if lines > 2 else 0
            left = across[own] - 1 if columns > 2 else 0
            for line in range(top, top + min(lines, 3)):
                for column in range(left, left + min(columns, 3)):
                    cell = line % lines * columns + column % columns
                    for other in range(starts[cell], starts[cell + 1]):
                        dx, dy = _gap(xs[own], xs[other], width), _gap(ys[own], ys[other], height)
                        if dx * dx + dy * dy <= radius * radius and other != own:
                            if count < len(owners):
                                owners[count], others[count] = rows[own], rows[other]
                            count += 1
            # So many pairs can never be stored, and counting them all could take hours.
            if count > 1 << 31:
                break
    owners[count:], others[count:] = -1, 0
    view(arrays, 6, np.int64)[0] = count


def near_pairs(
    points: Domain, present: Node, x: Node, y: Node, settings: tuple[Node, Node, Node], pairs: Domain
) -> list[Node]:
    """`settings` are the radius, and the width and height that wrap (0 for none).

    Gives how many pairs there are, and for each that fits the row of its owner (else -1) and of the other.
    """
    outputs = [
        Output(INT, ONE, Bounds(0, 2**62)),
        Output(INDEX, pairs, Bounds(-1, points.size - 1)),
        Output(INDEX, pairs, Bounds(0, points.size - 1)),
    ]
    return host_stage(_search, [*(spread(node, points) for node in (present, x, y)), *settings], outputs)
