"""The `shift` primitive: a domain read as a grid, row after row, and moved by whole cells."""

from __future__ import annotations

from typing import Any, NamedTuple

from cwsrkit.expr.bounds import Bounds, either
from cwsrkit.expr.graph import FALSE, Node, make, spread
from cwsrkit.expr.types import ONE, Domain


class Shift(NamedTuple):
    """The result at (y, x) is the value at (y - down, x - right). From beyond the edge it is zero, or
    wraps.
    """

    rows: int
    columns: int
    down: int
    right: int
    wrap: bool

    @property
    def shortest(self) -> tuple[int, int]:
        """`down` and `right`, the short way round."""
        if not self.wrap:
            return self.down, self.right
        return (self.down + self.rows // 2) % self.rows - self.rows // 2, (
            self.right + self.columns // 2
        ) % self.columns - self.columns // 2

    @property
    def reach(self) -> int:
        """How far along the domain, taken as a circle, a row's source can be."""
        down, right = self.shortest
        return abs(down) * self.columns + (self.columns if right and self.wrap else abs(right))


def shifted(x: Node, domain: Domain, by: Shift) -> Node:
    if by.wrap:
        by = by._replace(down=by.down % by.rows, right=by.right % by.columns)
    zero = x.dtype.type(0).item()
    if x is FALSE or not (by.down or by.right) or (by.wrap and x.domain is ONE):
        return x
    if abs(by.down) >= by.rows or abs(by.right) >= by.columns:
        return x._peer(0)
    bounds = x.bounds if by.wrap else either(x.bounds, Bounds(zero, zero))
    return make("shift", (spread(x, domain),), by, x.dtype, domain, bounds)


def shift_array(xp: Any, by: Shift, values: Any) -> Any:
    """The meaning of `shift`, in an array namespace."""
    grid = values.reshape(by.rows, by.columns)
    if by.wrap:
        return xp.roll(grid, (by.down, by.right), (0, 1)).reshape(-1)
    padded = xp.pad(grid, [(max(step, 0), max(-step, 0)) for step in (by.down, by.right)])
    top, left = max(-by.down, 0), max(-by.right, 0)
    return padded[top : top + by.rows, left : left + by.columns].reshape(-1)
