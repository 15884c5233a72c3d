"""When a value can next change by the passing of time alone.

A node's wake is a tick, worked out row by row like any other value. Before that tick the node keeps its
value, unless something that it reads from memory changes. Waking too early is harmless.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable

from cwsrkit.expr.bounds import widest
from cwsrkit.expr.graph import TICK, Node, apply, at_least, at_most, column, const, select
from cwsrkit.expr.types import BOOL, INT, ONE

_LARGEST = 2**63 - 1
NEVER = const(_LARGEST, INT)
SOON = TICK + 1
# These are read from memory, so their readers are told when they change.
FROM_MEMORY = ("reduce", "scatter", "host", "part")


def earliest(wakes: Iterable[Node]) -> Node:
    distinct = [wake for wake in dict.fromkeys(wakes) if wake is not NEVER]
    if SOON in distinct:
        return SOON
    return functools.reduce(functools.partial(apply, "min"), distinct) if distinct else NEVER


def _latest(a: Node, b: Node) -> Node:
    if a is SOON or b is NEVER or a is b:
        return b
    return a if b is SOON or a is NEVER else apply("max", a, b)


def calm_column(ring: Node) -> Node:
    """For each row of a ring, the tick after which all its slots are equal, unless a new value comes."""
    return column(f"#calm#{ring.attr.name}", INT, ring.domain, widest(INT))


class Wakes:
    """Of `nodes`, which list operands first.

    With `watch_scalars`, a scalar test whose turning cannot be foreseen, such as a draw for the whole world,
    counts as read from memory: the rows that use it then sleep until it does turn.
    """

    def __init__(self, nodes: Iterable[Node], watch_scalars: bool) -> None:
        self._wakes: dict[Node, Node] = {}
        # The integers that grow by one with each tick, and the tick at which each may stop doing so.
        self._ticking: dict[Node, Node] = {TICK: NEVER}
        self.timers = set[Node]()
        for node in nodes:
            wake = self._of(node)
            is_watched = watch_scalars and node.domain is ONE and node.dtype == BOOL and wake is SOON
            self._wakes[node] = NEVER if is_watched else wake

    def __getitem__(self, node: Node) -> Node:
        return self._wakes[node]

    def __contains__(self, node: Node) -> bool:
        return node in self._wakes

    def _of(self, node: Node) -> Node:
        wakes, args = self._wakes, node.args
        if node is TICK:
            return SOON
        if not args or node.op in FROM_MEMORY or node.op == "shift":
            return NEVER
        if node.op in ("slot", "push"):
            restless = select(calm_column(args[0]) >= TICK, SOON, NEVER)
            return earliest([restless, *(wakes[value] for value in args[2:])])
        if node.op == "gather":
            return wakes[args[1]]
        if node.op == "select":
            return earliest([wakes[args[0]], select(args[0], wakes[args[1]], wakes[args[2]])])
        if node.op in ("and", "or") and node.dtype == BOOL:
            return self._of_logic(node)
        timed = self._of_clockwork(node) if any(arg in self._ticking for arg in args) else None
        return timed or earliest(wakes[arg] for arg in args)

    def _of_logic(self, node: Node) -> Node:
        """An operand that decides the result hides the other for as long as it stays."""
        a, b = node.args
        wakes = self._wakes

        def if_decides(operand: Node, then: Node, otherwise: Node) -> Node:
            return select(operand, then, otherwise) if node.op == "or" else select(operand, otherwise, then)

        if wakes[a] is NEVER or wakes[b] is NEVER:
            steady, other = (a, b) if wakes[a] is NEVER else (b, a)
            return if_decides(steady, NEVER, wakes[other])
        hidden = _latest(if_decides(a, wakes[a], SOON), if_decides(b, wakes[b], SOON))
        return _latest(hidden, earliest([wakes[a], wakes[b]]))

    def _of_clockwork(self, node: Node) -> Node | None:
        ticking, (a, b) = self._ticking, (node.args[0], node.args[-1])
        regular = earliest(ticking.get(arg) or self._wakes[arg] for arg in node.args)
        if node.op in ("lt", "le", "eq"):
            if a in ticking and b in ticking:
                return regular
            hand, mark = (a, b) if a in ticking else (b, a)
            if node.domain is not ONE:
                self.timers.add(node)
            return earliest([regular, select(hand <= mark, TICK + at_least(mark - hand, 1), NEVER)])
        if node.op == "spread":
            ticking[node] = regular
        elif node.op == "add" and (a in ticking) != (b in ticking) or node.op == "sub" and b not in ticking:
            may_wrap = node.bounds.high == _LARGEST
            wraps = TICK + at_most(_LARGEST - at_least(node, 0), 2**61) if may_wrap else NEVER
            ticking[node] = earliest([regular, wraps])
        elif node.op in ("rem", "quot") and b not in ticking and a.bounds.low >= 0 and b.bounds.low >= 1:
            turn = earliest([regular, TICK + at_most(b - apply("rem", a, b), 2**61)])
            if node.op == "quot":
                return turn
            ticking[node] = turn
        return None
