"""The operations that numba lacks, as plain Python. `intrinsics` has the compiled form of each."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

# The vector operations read and write this many items at once, so their arrays are padded by as many.
CELL_LANES, POINT_LANES = 8, 16
PADDING = 16


def array(table: Any, place: int, dtype: Any) -> Any:
    """The stage's array at `place`. Compiled, it is a bare pointer, and its user checks each index."""
    return table[place].view(dtype).data


def sum_overflows(a: int, b: int) -> bool:
    return not -(2**63) <= a + b < 2**63


def difference_overflows(a: int, b: int) -> bool:
    return not -(2**63) <= a - b < 2**63


def product_overflows(a: int, b: int) -> bool:
    return not -(2**63) <= a * b < 2**63


def quotient(a: int, b: int) -> int:
    """Of two numbers from 0 to 2**31, of which `b` is not 0."""
    return a // b


def floor(x: float) -> float:
    return float(np.floor(x))


def nearest(x: float) -> float:
    return float(np.rint(x))


def root(x: float) -> float:
    return math.sqrt(x) if x >= 0 else math.nan


def truncated_remainder(a: float, b: float) -> float:
    return float(np.fmod(a, b))


def keep_present(found: Any, count: int, heads: Any, start: int, width: int, skipped: int) -> int:
    """Append those of `heads[start:start + width]` that are rows, up to `CELL_LANES`. Gives the new count."""
    for cell in range(start, start + min(width, CELL_LANES)):
        if heads[cell] >= 0 and heads[cell] != skipped:
            found[count] = heads[cell]
            count += 1
    return count


def keep_close(
    found: Any, count: int, xs: Any, ys: Any, start: int, first: int, skipped: int, disc: Any
) -> int:
    """Of `POINT_LANES` rows from `start`, append those from `first` on that lie in the disc."""
    x, y, squared_radius, width, height, per_width, per_height = disc
    for row in range(first, start + POINT_LANES):
        dx, dy = xs[row] - x, ys[row] - y
        dx, dy = dx - width * nearest(dx * per_width), dy - height * nearest(dy * per_height)
        if dx * dx + dy * dy <= squared_radius and row != skipped:
            found[count] = row
            count += 1
    return count
