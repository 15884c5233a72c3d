"""What a value would be in another state."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from cwsrkit.expr.graph import TICK, Node, make, ordered, spread
from cwsrkit.expr.rings import past


def columns_read(nodes: Iterable[Node]) -> set[str]:
    return {node.attr for node in ordered(nodes) if node.op == "column"}


def substituted(roots: Sequence[Node], columns: Mapping[str, Node], next_tick: bool = False) -> list[Node]:
    """`roots`, reading other values for some columns. Each must keep within its column's bounds.

    With `next_tick`, `columns` are a tick's updates, and the result is about the state that they make.
    """
    new: dict[Node, Node] = {}
    for node in ordered(roots):
        if node.op == "column" and node.attr in columns:
            new[node] = spread(columns[node.attr], node.domain)
        elif next_tick and node is TICK:
            new[node] = TICK + 1
        elif next_tick and node.op == "slot":
            ring = node.args[0]
            new[node] = past(ring, node.attr - 1) if node.attr > 1 else columns[ring.attr.name].args[2]
        elif any(arg in new for arg in node.args):
            args = tuple(new.get(arg, arg) for arg in node.args)
            new[node] = make(node.op, args, node.attr, node.dtype, node.domain, node.bounds)
    return [new.get(root, root) for root in roots]
