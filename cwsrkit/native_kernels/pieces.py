"""Cuts a pass into pieces of bounded size, which run in turn on a tile of rows while it is in cache.

A piece's code depends only on its shape. Addresses and users' numbers are operands, so an edited model
compiles only the pieces whose shape is new.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cwsrkit.expr.graph import Node, postorder
from cwsrkit.expr.types import INT, ONE, DType
from cwsrkit.host_kernels.calling import address_of
from cwsrkit.native_kernels.loops import Loop, is_computed, local_operands
from cwsrkit.native_kernels.memory import SCRATCH, SOURCE, STRIDE, TARGET, padded_bytes

# A piece ends at the first quiet moment after `_USUAL` nodes. Longer ones run out of registers.
_SHORTEST, _USUAL, _LONGEST = 12, 40, 72
# A pass over this many rows no longer finds them in cache, and asks for the next tile as it works.
_STREAMED_ROWS = 8192
# The processor follows this many columns by itself.
_FOLLOWED = 2
_ALONE = ("call", "gather", "shift", "reduce")

Address = tuple[int, int]


class Instruction(NamedTuple):
    """`args` are places of earlier instructions. One that reads or writes memory takes the next operand."""

    op: str
    dtype: DType
    args: tuple[int, ...] = ()
    attr: Any = None


class Shape(NamedTuple):
    """`kind` is "scalar" or "vector", or else one primitive, which its instructions only describe."""

    kind: str
    instructions: tuple[Instruction, ...]


class Piece(NamedTuple):
    """A scratch operand is a slot's number until the tile's size is known."""

    shape: Shape
    operands: list[Address | int]


class Places(NamedTuple):
    """Where things are outside a tile."""

    of_node: Callable[[Node], Address]
    of_update: Callable[[str], Address]
    of_edges: Callable[[Node], Address]
    of_output: Callable[[Node, int], Address]


def _operands(node: Node) -> list[Node]:
    if node.op == "reduce":
        return [arg for arg in node.args if is_computed(arg)]
    return sorted(local_operands(node), key=lambda arg: -arg.depth)


def _in_order(loop: Loop) -> list[Node]:
    """Updates in turn, with each other output as soon after the values that it shares as it can be."""
    main = postorder([node for _, node in loop.updates if is_computed(node)], _operands)
    due = {node: place for place, node in enumerate(main)}
    others = [*(node for node in (*loop.halts, *loop.kept) if is_computed(node)), *loop.reductions]
    for node in postorder(others, lambda node: () if node in due else _operands(node)):
        if node not in due:
            due[node] = max([due[arg] for arg in _operands(node)], default=-1)
    after: dict[int, list[Node]] = defaultdict(list)
    for node in others:
        after[due[node]].append(node)
    roots = [root for place, node in enumerate(main) for root in (node, *after.get(place, ()))]
    return postorder([*roots, *after[-1]], _operands)


def _groups(loop: Loop, order: list[Node], uses: Counter[Node], inland: bool) -> list[list[Node]]:
    groups: list[list[Node]] = []
    current: dict[Node, None] = {}
    waiting: list[list[Node]] = []
    live: set[Node] = set()
    remaining = uses.copy()
    updates = {node for _, node in loop.updates}

    def close() -> None:
        groups.extend([list(current), *waiting] if current else waiting)
        for collection in (current, waiting, live):
            collection.clear()

    for node in order:
        operands = _operands(node)
        for arg in operands:
            remaining[arg] -= 1
            if not remaining[arg]:
                live.discard(arg)
        if node.op == "reduce":
            waiting.append([node])
        elif (
            node.op in _ALONE
            and (loop.domain is not ONE or node.op == "call")
            and not (inland and node.op == "shift")
        ):
            if any(arg in current for arg in operands):
                close()
            groups.append([node])
        else:
            current[node] = None
            if remaining[node]:
                live.add(node)
            enough = _SHORTEST if node in updates else _USUAL if len(live) <= 1 else _LONGEST
            if len(current) >= enough:
                close()
    close()
    return groups


class _Writer:
    """Writes the pieces of one pass, and hands values from one to the next through scratch slots."""

    def __init__(self, loop: Loop, places: Places, uses: Counter[Node], inland: bool) -> None:
        self._inland = inland
        self._loop, self._places, self._remaining = loop, places, uses
        self._outputs: dict[Node, list[Address]] = defaultdict(list)
        for name, node in loop.updates:
            if node.op != "push":
                self._outputs[node].append(places.of_update(name))
        for node in loop.kept:
            self._outputs[node].append(places.of_node(node))
        self._halts = set(loop.halts)
        self._stored: dict[Node, Address] = {}
        self._free: list[int] = []
        self.slots = 0
        self.pieces: list[Piece] = []
        self._begin()

    def _begin(self) -> None:
        self._code: list[Instruction] = []
        self._operands: list[Address | int] = []
        self._values: dict[Node, int] = {}

    def _emit(self, op: str, dtype: DType, args: tuple[int, ...] = (), attr: Any = None) -> int:
        self._code.append(Instruction(op, dtype, args, attr))
        return len(self._code) - 1

    def _access(self, op: str, dtype: DType, address: Address, args: tuple[int, ...] = ()) -> int:
        self._operands.append(address)
        return self._emit(op, dtype, args, address[0])

    def _literal(self, value: Any) -> int:
        self._operands.append(int.from_bytes(value.tobytes().ljust(8, b"\0"), "little", signed=True))
        return self._emit("literal", value.dtype)

    def _address(self, node: Node) -> Address:
        return self._stored.get(node) or self._places.of_node(node)

    def _value(self, node: Node) -> int:
        if node not in self._values:
            if node.op == "literal":
                return self._literal(node.attr)
            if node.op in ("const", "row"):
                place = self._emit(
                    node.op, node.dtype, (), node.attr.tobytes() if node.op == "const" else None
                )
            else:
                place = self._access(
                    "scalar" if node.domain is ONE else "load", node.dtype, self._address(node)
                )
            self._values[node] = place
        return self._values[node]

    def _slot(self) -> Address:
        if not self._free:
            self._free.append(self.slots)
            self.slots += 1
        return SCRATCH, self._free.pop()

    def _finish(self, node: Node) -> None:
        for address in self._outputs.pop(node, ()):
            self._access("store", node.dtype, address, (self._value(node),))
            self._stored[node] = address
            if (
                address[0] == TARGET
                and node.domain.size >= _STREAMED_ROWS
                and len(self._loop.updates) > _FOLLOWED
            ):
                self._access("prefetch", node.dtype, (SOURCE, address[1]))
                self._access("prefetch", node.dtype, address)
        if node in self._halts:
            self._halts.remove(node)
            self._emit("halt", node.dtype, (self._value(node),))

    def _close(self, kind: str = "vector") -> None:
        if self._code:
            kind = "scalar" if self._loop.domain is ONE else kind
            self.pieces.append(Piece(Shape(kind, tuple(self._code)), self._operands))
        self._begin()

    def _in_memory(self, node: Node) -> Address:
        """For a piece that cannot make row numbers by itself."""
        if node.op == "row" and node not in self._stored:
            self._stored[node] = self._slot()
            self._access("store", node.dtype, self._stored[node], (self._value(node),))
            self._close()
        return self._address(node)

    def _gather(self, node: Node) -> None:
        source, index = node.args
        indices = self._in_memory(index)
        self._stored[node] = self._slot()
        self._access("source", node.dtype, self._places.of_node(source))
        self._access("index", index.dtype, indices)
        self._access("store", node.dtype, self._stored[node])
        self._literal(np.int64(source.domain.size - 1))
        # A table's padding is zero, so its own bounds say whether it can stray.
        is_safe = index.op == "table" and index.bounds.low >= 0 and index.bounds.high < source.domain.size
        self._emit("order", INT, (), (index.op == "table" and index.attr.ascending, is_safe))
        self._close("gather")
        self._finish(node)
        self._close()

    def _shift(self, node: Node) -> None:
        self._stored[node] = self._slot()
        self._access("source", node.dtype, self._places.of_node(node.args[0]))
        self._access("store", node.dtype, self._stored[node])
        self._operands += [int(number) for number in node.attr]
        self._close("shift")
        self._finish(node)
        self._close()

    def reduce(self, node: Node, members: Address) -> None:
        self._access("load", node.dtype, members)
        self._access("edges", INT, self._places.of_edges(node))
        self._access("store", node.dtype, self._places.of_node(node))
        self._emit("fold", node.dtype, (), node.attr[0])
        self._close("reduce")

    def _compute(self, node: Node) -> None:
        if node.op == "gather":
            source, index = node.args
            bounds = self._value(index), self._literal(np.int64(source.domain.size - 1))
            place = self._access("pick", node.dtype, self._places.of_node(source), bounds)
        elif node.op == "shift":
            (base, offset), by = self._places.of_node(node.args[0]), node.attr
            down, right = by.shortest
            place = self._access(
                "load", node.dtype, (base, offset - (down * by.columns + right) * node.dtype.itemsize)
            )
            if right:
                # Past the side of the grid a row finds the next line, where it should find nothing or its
                # own.
                wrapped = (
                    offset
                    - (down * by.columns + right - (by.columns if right > 0 else -by.columns))
                    * node.dtype.itemsize
                )
                other = [self._access("load", node.dtype, (base, wrapped))] if by.wrap else []
                self._operands.append(by.columns)
                place = self._emit("side", node.dtype, (place, *other), right)
        elif node.op in ("slot", "push"):
            ring, _, *value = node.args
            place = self._access(
                node.op, node.dtype, self._places.of_node(ring), tuple(map(self._value, value))
            )
            self._operands += [
                padded_bytes(node.dtype, node.domain),
                ring.attr.slots,
                0 if value else node.attr,
            ]
            if node.domain.size >= _STREAMED_ROWS:
                self._emit("prefetch slot", node.dtype, (), place)
        else:
            place = self._emit(node.op, node.dtype, tuple(map(self._value, node.args)), node.attr)
        self._values[node] = place
        self._finish(node)

    def write(self, group: list[Node]) -> None:
        used = Counter(arg for node in group for arg in _operands(node))
        self._remaining.subtract(used)
        if group[0].op == "reduce":
            self.reduce(group[0], self._in_memory(group[0].args[0]))
        elif group[0].op == "shift" and not self._inland:
            self._shift(group[0])
        elif group[0].op == "gather" and self._loop.domain is not ONE:
            self._gather(group[0])
        else:
            for node in group:
                self._compute(node)
                if self._remaining[node] and node not in self._stored:
                    self._stored[node] = self._slot()
                    self._access("store", node.dtype, self._stored[node], (self._values[node],))
            self._close()
        for node in used:
            if not self._remaining[node] and node in self._stored and self._stored[node][0] == SCRATCH:
                self._free.append(self._stored.pop(node)[1])

    def stage(self, node: Node) -> None:
        if node.op == "scatter":
            for array in (*node.args, node):
                self._access("array", array.dtype, self._places.of_node(array))
            self._emit("fold", node.dtype, (), node.attr)
            self._operands += [node.args[0].domain.size, node.domain.size]
        else:
            outputs = node.attr.outputs
            addresses = [
                *map(self._places.of_node, node.args),
                *(self._places.of_output(node, n) for n in range(len(outputs))),
            ]
            for address, array in zip(addresses, [*node.args, *outputs], strict=True):
                self._access("array", INT, address)
                self._literal(np.int64(array.domain.size))
            self._literal(np.int64(address_of(node.attr)))
        self._close(node.op)

    def copy_the_rest(self) -> None:
        """Outputs that need no computing."""
        for node in [*self._outputs, *self._loop.halts]:
            self._finish(node)
            if len(self._code) >= _USUAL:
                self._close()
        self._close()


def coast(loop: Loop) -> int | None:
    """For a pass over a large grid: how many rows at each end of the domain are too near its top or bottom
    for `inland` pieces, which read their shifts straight from the source."""
    shifts = (
        [node.attr for node in _in_order(loop) if node.op == "shift"]
        if loop.domain.size >= _STREAMED_ROWS
        else []
    )
    if not shifts or any(by.columns < 4 * STRIDE or abs(by.shortest[1]) >= STRIDE for by in shifts):
        return None
    return max((abs(by.shortest[0]) + 1) * by.columns for by in shifts) + 2 * STRIDE


def pieces_of(loop: Loop, places: Places, inland: bool = False) -> tuple[list[Piece], int]:
    """The pieces, and how many scratch slots they need."""
    order = _in_order(loop)
    uses = Counter(arg for node in order for arg in _operands(node))
    groups = _groups(loop, order, uses, inland)
    writer = _Writer(loop, places, uses, inland)
    for group in groups:
        writer.write(group)
    for node in loop.stages:
        writer.stage(node)
    writer.copy_the_rest()
    return writer.pieces, writer.slots


def reduction_of(node: Node, places: Places) -> list[Piece]:
    """For members that are already in memory, even if they are row numbers."""
    writer = _Writer(Loop(node.args[0].domain), places, Counter(), False)
    writer.reduce(node, places.of_node(node.args[0]))
    return writer.pieces
