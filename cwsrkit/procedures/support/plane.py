"""Who is near a point. A small population is scanned in vectors, and a large one is kept in cell lists.

`space` is the chains, each row's cell, the mesh, the positions and the box. The mesh is the origin, the
cells to a unit of length and the number of cells, along x and then along y. The box is the width, the
height and their reciprocals, with zeros where space does not wrap.
"""

from __future__ import annotations

from typing import Any

from cwsrkit.procedures.support.chains import clear, link, unlink
from cwsrkit.procedures.support.primitives import POINT_LANES, floor, keep_close, nearest, root

MESH_WORDS = 6
_MOST_SCANNED = 1024
_POINTS_A_CELL = 2.0
# Walking a cell's list costs about as much as scanning this many rows.
_ROWS_A_CELL = 64
# Widens a search by more than rounding can move a point.
_MARGIN = 1e-9
_FARTHEST_CELL = 2.0**52


def offset(distance: float, length: float, per_length: float) -> float:
    """The shortest way round."""
    return distance - length * nearest(distance * per_length)


def _step(position: float, mesh: Any, axis: int, wraps: bool) -> int:
    """Along an axis that does not wrap, the outermost cells take all that lies beyond them."""
    step = floor((position - mesh[axis]) * mesh[axis + 1])
    low, high = (-_FARTHEST_CELL, _FARTHEST_CELL) if wraps else (0.0, mesh[axis + 2] - 1.0)
    return int(high if step > high else step if step > low else low)


def _cell(space: Any, row: int) -> int:
    _, _, mesh, xs, ys, box = space
    columns, lines = int(mesh[2]), int(mesh[5])
    column, line = _step(xs[row], mesh, 0, box[0] > 0.0), _step(ys[row], mesh, 3, box[1] > 0.0)
    return line % lines * columns + column % columns


def enter(space: Any, row: int) -> None:
    chains, cells, mesh, _, _, _ = space
    if mesh[2] > 0.0:
        cells[row] = _cell(space, row)
        link(chains, row, cells[row])


def leave(space: Any, row: int) -> None:
    chains, cells, mesh, _, _, _ = space
    if mesh[2] > 0.0:
        unlink(chains, row, cells[row])


def _extent(positions: Any, length: float, rows: Any, count: int) -> tuple[float, float]:
    if length > 0.0:
        return 0.0, length
    low = high = positions[rows[0]]
    for place in range(count):
        low, high = min(low, positions[rows[place]]), max(high, positions[rows[place]])
    return low, high - low if 1e-100 < high - low < 1e100 else 1.0


def _cells_along(wanted: float, most: float) -> float:
    return floor(most if wanted > most else wanted if wanted > 1.0 else 1.0)


def build(space: Any, rows: Any, count: int) -> None:
    chains, _, mesh, xs, ys, box = space
    mesh[2] = 0.0
    if count > _MOST_SCANNED:
        left, width = _extent(xs, box[0], rows, count)
        top, height = _extent(ys, box[1], rows, count)
        cells = count / _POINTS_A_CELL
        columns = _cells_along(root(cells * width / height), cells)
        lines = _cells_along(cells / columns, cells)
        mesh[0], mesh[1], mesh[2] = left, columns / width, columns
        mesh[3], mesh[4], mesh[5] = top, lines / height, lines
        clear(chains, int(columns * lines))
        for place in range(count):
            enter(space, rows[place])


def _is_close(xs: Any, ys: Any, row: int, disc: Any) -> bool:
    x, y, squared_radius, width, height, per_width, per_height = disc
    dx, dy = offset(xs[row] - x, width, per_width), offset(ys[row] - y, height, per_height)
    return bool(dx * dx + dy * dy <= squared_radius)


def _scan(found: Any, xs: Any, ys: Any, size: int, skipped: int, disc: Any) -> int:
    count = 0
    if size < POINT_LANES:
        for row in range(size):
            found[count] = row
            count += row != skipped and _is_close(xs, ys, row, disc)
        return count
    first = 0
    while first < size:
        # The last vector overlaps the one before, so that it reads nothing past the end.
        count = keep_close(found, count, xs, ys, min(first, size - POINT_LANES), first, skipped, disc)
        first += POINT_LANES
    return count


def _span(centre: float, radius: float, mesh: Any, axis: int, length: float) -> tuple[int, int]:
    """The first cell, and how many there are."""
    radius += _MARGIN * (radius + abs(centre) + length)
    first = _step(centre - radius, mesh, axis, length > 0.0)
    return first, min(_step(centre + radius, mesh, axis, length > 0.0) - first + 1, int(mesh[axis + 2]))


def near(
    found: Any, space: Any, size: int, x: float, y: float, radius: float, skipped: int
) -> tuple[int, bool]:
    """How many were found, and whether they are in row order. Those in row order may include the removed."""
    chains, _, mesh, xs, ys, box = space
    disc = (x, y, radius * radius, box[0], box[1], box[2], box[3])
    if mesh[2] > 0.0:
        left, across = _span(x, radius, mesh, 0, box[0])
        top, down = _span(y, radius, mesh, 3, box[1])
        if across * down * _ROWS_A_CELL < size:
            heads, nexts, count = chains[0], chains[1], 0
            columns, lines = int(mesh[2]), int(mesh[5])
            for line in range(top, top + down):
                start, column = line % lines * columns, left % columns
                for _ in range(across):
                    row = heads[start + column]
                    while row >= 0:
                        found[count] = row
                        count += _is_close(xs, ys, row, disc) & (row != skipped)
                        row = nexts[row]
                    column = column + 1 if column + 1 < columns else 0
            return count, False
    return _scan(found, xs, ys, size, skipped, disc), True
