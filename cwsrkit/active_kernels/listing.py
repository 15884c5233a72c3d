"""Rewrites a pass so that it works on a list of rows, with the same pieces as any native kernel."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from cwsrkit.expr.bounds import widest
from cwsrkit.expr.graph import (
    TICK,
    Node,
    apply,
    column,
    convert,
    gather,
    literal,
    make,
    postorder,
    select,
    spread,
)
from cwsrkit.expr.types import INDEX, INT, ONE, Domain
from cwsrkit.native_kernels.loops import is_computed
from cwsrkit.native_kernels.memory import padded_bytes

LISTED = Domain("#listed", 512)
ROWS = column("#rows", INDEX, LISTED, widest(INDEX))
_number = functools.partial(literal, dtype=INT)


def _operands(node: Node) -> Sequence[Node]:
    if node.domain is ONE or not is_computed(node) or node.op in ("shift", "slot"):
        return ()
    return node.args[-1:] if node.op in ("gather", "push") else node.args


def _shifted(node: Node) -> Node:
    by, row = node.attr, convert(ROWS, INT)
    top = apply("quot", row, _number(by.columns))
    y, x = top - _number(by.down), row - top * _number(by.columns) - _number(by.right)
    if by.wrap:
        y, x = select(y < 0, y + _number(by.rows), y), select(x < 0, x + _number(by.columns), x)
    found = gather(node.args[0], y * _number(by.columns) + x)
    inside = (y >= 0) & (y < _number(by.rows)) & (x >= 0) & (x < _number(by.columns))
    return found if by.wrap else select(inside, found, 0)


def _remembered(node: Node) -> Node:
    ring = node.args[0]
    slots, length = ring.attr.slots, padded_bytes(ring.dtype, ring.domain) // ring.dtype.itemsize
    end_to_end = make("ring", (), ring.attr, ring.dtype, Domain("#slots", slots * length), ring.bounds)
    first = apply("rem", TICK + _number(slots - node.attr), _number(slots)) * _number(length)
    return gather(end_to_end, first + convert(ROWS, INT))


def at_listed_rows(roots: Sequence[Node]) -> list[Node]:
    """The values of `roots` at `ROWS`. For a push, it is the value that is pushed."""
    new: dict[Node, Node] = {}
    for node in postorder(roots, _operands):
        args = tuple(new[arg] for arg in _operands(node))
        match node.op:
            case _ if node.domain is ONE:
                new[node] = node
            case "row":
                new[node] = convert(ROWS, INT)
            case _ if not is_computed(node):
                new[node] = gather(node, ROWS)
            case "gather":
                new[node] = gather(node.args[0], args[0])
            case "shift":
                new[node] = _shifted(node)
            case "slot":
                new[node] = _remembered(node)
            case "push":
                new[node] = args[0]
            case _:
                new[node] = make(node.op, args, node.attr, node.dtype, LISTED, node.bounds)
    return [spread(new[root], LISTED) for root in roots]
