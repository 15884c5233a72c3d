"""How each entity of one scale reaches an entity of another: by lying within it, or through a pointer."""

from __future__ import annotations

from dataclasses import dataclass

from cwsrkit.expr import bounds, graph
from cwsrkit.expr.arithmetic import Checked
from cwsrkit.expr.graph import FALSE, TRUE, Node, convert, literal
from cwsrkit.expr.irregular import scatter
from cwsrkit.expr.types import FLOAT, INT
from cwsrkit.fields.layout import Layout


@dataclass(frozen=True, eq=False)
class Reach:
    """Without a `pointer`, `members` lie within `groups`."""

    members: Layout
    groups: Layout
    pointer: Node | None = None

    @property
    def is_self(self) -> bool:
        return self.members is self.groups and self.pointer is None

    @property
    def rows(self) -> Node:
        """The row that each member reaches."""
        return self.pointer or self.members.index_in(self.groups)

    def then(self, coarser: Layout) -> Reach:
        """On to a scale that the groups lie within."""
        if self.pointer is None:
            return Reach(self.members, coarser)
        return (
            self
            if coarser is self.groups
            else Reach(self.members, coarser, self.down(Reach(self.groups, coarser).rows))
        )

    def down(self, x: Node) -> Node:
        return self.members.down(x, self.groups) if self.pointer is None else graph.gather(x, self.pointer)

    def up(self, fold: str, x: Node) -> Node:
        if self.pointer is None:
            return self.members.up(fold, x, self.groups)
        return scatter(fold, x, self.pointer, self.members.domain, self.groups.domain)

    def count(self, condition: Node) -> Node:
        if condition is TRUE and self.pointer is None and self.members.is_fixed_in(self.groups):
            return literal(1, INT) if self.is_self else self.members.grouping(self.groups).counts
        return convert(FALSE, INT) if condition is FALSE else self.up("add", convert(condition, INT))

    def any(self, condition: Node) -> Node:
        return condition if condition is FALSE or self.is_self else self.count(condition) > 0

    def total(self, x: Node) -> Checked:
        """The sum, and where a sum of integers does not fit."""
        widest = bounds.multiply(x.bounds, bounds.Bounds(0, self.members.size))
        if x.dtype == FLOAT or self.is_self or bounds.fits(widest, INT):
            return self.up("add", x), FALSE
        # Neither half can overflow, since a scale has fewer than 2**31 entities.
        low, high = self.up("add", x & (2**32 - 1)), self.up("add", x >> 32)
        carried = high + (low >> 32)
        return (high << 32) + low, (carried < -(2**31)) | (carried >= 2**31)


def touching(condition: Node, scale: Layout | None, other: Layout) -> Node:
    """At each entity of `other`: whether the condition holds at the one that it lies in, or any in it."""
    if scale is None or other.lies_within(scale):
        return other.down(condition, scale)
    return Reach(scale, other).any(condition)
