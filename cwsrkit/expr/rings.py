"""Rings: columns that remember a value's last few ticks, at the cost of writing one slot a tick.

The step from tick t writes slot `t % slots` and never reads it, so a backend may write in place.
"""

from __future__ import annotations

from typing import NamedTuple

from cwsrkit.expr.bounds import Bounds
from cwsrkit.expr.graph import TICK, Node, make, spread
from cwsrkit.expr.types import Domain, DType


class Ring(NamedTuple):
    name: str
    slots: int


def ring(name: str, slots: int, dtype: DType, domain: Domain, bounds: Bounds) -> Node:
    return make("ring", (), Ring(name, slots), dtype, domain, bounds)


def past(store: Node, age: int) -> Node:
    """What was pushed `age` ticks ago."""
    assert 0 < age < store.attr.slots
    return make("slot", (store, TICK), age, store.dtype, store.domain, store.bounds)


def pushed(store: Node, value: Node) -> Node:
    """The ring's next state. It can only be an update."""
    args = store, TICK, spread(value, store.domain)
    return make("push", args, store.attr, store.dtype, store.domain, store.bounds)


def shape_of(node: Node) -> tuple[int, ...]:
    return (node.attr.slots, *node.domain.shape) if node.op in ("ring", "push") else node.domain.shape
