"""The cells around a cell, and who is in them. `grid` is the rows, the columns and whether it wraps."""

from __future__ import annotations

from typing import Any

from cwsrkit.procedures.support.chains import members
from cwsrkit.procedures.support.primitives import CELL_LANES, keep_present, quotient


def _reach(centre: int, radius: int, size: int, wrap: bool) -> tuple[int, int]:
    """The first and last offsets along one axis. Around a small wrapped grid no cell is met twice."""
    if wrap:
        return -min(radius, (size - 1) >> 1), min(radius, size >> 1)
    return -min(radius, centre), min(radius, size - 1 - centre)


def _wrapped(place: int, size: int) -> int:
    return place + size * (place < 0) - size * (place >= size)


def cells_around(found: Any, cell: int, grid: Any, radius: int, diagonal: bool) -> int:
    rows, columns, wrap = grid
    y = quotient(cell, columns)
    x, count = cell - y * columns, 0
    if radius <= y < rows - radius and radius <= x < columns - radius:
        # With a fixed radius these loops unroll.
        for dy in range(-radius, radius + 1):
            for dx in range(-radius, radius + 1):
                found[count] = cell + dy * columns + dx
                count += (dy != 0 or dx != 0) and (diagonal or abs(dy) + abs(dx) <= radius)
        return count
    top, bottom = _reach(y, radius, rows, wrap)
    for dy in range(top, bottom + 1):
        left, right = _reach(x, radius if diagonal else radius - abs(dy), columns, wrap)
        start = _wrapped(y + dy, rows) * columns
        for dx in range(left, right + 1):
            found[count] = start + _wrapped(x + dx, columns)
            count += dy != 0 or dx != 0
    return count


def occupants_around(
    found: Any, chains: Any, cell: int, grid: Any, radius: int, diagonal: bool, skipped: int
) -> int:
    rows, columns, wrap = grid
    heads, _, _, _, shared = chains
    y = quotient(cell, columns)
    x, count = cell - y * columns, 0
    if not shared[0] and 2 * radius < CELL_LANES and (not wrap or 2 * radius < min(rows, columns)):
        # Each row of the window is one vector. Its number of rows is fixed, so that no branch is missed.
        for dy in range(-radius, radius + 1):
            spread, line = radius if diagonal else radius - abs(dy), _wrapped(y + dy, rows)
            is_inside = wrap or line == y + dy
            start = line * columns if is_inside else 0
            left, right = max(x - spread, 0), min(x + spread + 1, columns)
            count = keep_present(found, count, heads, start + left, (right - left) * is_inside, skipped)
            if wrap and right - left <= 2 * spread:
                beyond = 2 * spread + 1 - (right - left)
                start += columns - beyond if x < spread else 0
                count = keep_present(found, count, heads, start, beyond, skipped)
        return count
    top, bottom = _reach(y, radius, rows, wrap)
    for dy in range(top, bottom + 1):
        left, right = _reach(x, radius if diagonal else radius - abs(dy), columns, wrap)
        start = _wrapped(y + dy, rows) * columns
        for dx in range(left, right + 1):
            count = members(found, count, chains, start + _wrapped(x + dx, columns), skipped)
    return count
