"""Hidden columns: what rules, tracks and watches remember from one tick to the next."""

from __future__ import annotations

from typing import NamedTuple

from cwsrkit.expr import bounds, graph
from cwsrkit.expr.bounds import Bounds
from cwsrkit.expr.graph import Node
from cwsrkit.expr.types import Domain, DType


class Memory(NamedTuple):
    """`now` is a column or a ring, which starts out filled with `first`.

    A row whose entity comes or goes starts again from `fresh`, or else from `first`.
    """

    now: Node
    next: Node
    first: float = 0
    fresh: Node | None = None

    @property
    def name(self) -> str:
        return str(self.now.attr.name if self.now.op == "ring" else self.now.attr)


class Need(NamedTuple):
    """Storage that grows. If a tick needs more `rows` than its `capacity`, it is run again with more."""

    owner: str
    capacity: int
    rows: Node


def memory_name(owner: str, what: str) -> str:
    """An edited model keeps the columns of one owner together or not at all."""
    return f"#{owner}#{what}"


def owner_of(name: str) -> str:
    return name[1:].rpartition("#")[0]


def remembered(owner: str, what: str, dtype: DType, domain: Domain, limits: Bounds | None = None) -> Node:
    return graph.column(memory_name(owner, what), dtype, domain, limits or bounds.widest(dtype))
