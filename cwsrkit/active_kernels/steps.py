"""Cuts a tick into steps, and says which rows of each a change in memory disturbs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from cwsrkit.expr.graph import FALSE, TICK, Node, bitcast, postorder, select
from cwsrkit.expr.rings import past
from cwsrkit.expr.shifts import Shift
from cwsrkit.expr.types import BOOL, BYTE, FLOAT, INDEX, INT, ONE, Domain
from cwsrkit.native_kernels.loops import is_computed
from cwsrkit.program.program import Program
from cwsrkit.program.waking import FROM_MEMORY, NEVER, SOON, Wakes, calm_column, earliest


class Read(NamedTuple):
    """A change at one row of `source` disturbs the rows at `offsets` from it, or those whose `pointer` names
    it. With neither, it disturbs them all.
    """

    source: Node
    offsets: tuple[int, ...] = ()
    pointer: Node | None = None


@dataclass(eq=False)
class Step:
    """A pass over some rows of a domain, or else one `primitive` that works across rows.

    `watched` are kept in memory and compared with their last values. `updates` pair a column or a ring with
    its next value. A primitive with a `member` is a sum of integers, which is patched and never taken again.
    """

    domain: Domain
    primitive: Node | None = None
    member: Node | None = None
    watched: list[Node] = field(default_factory=list)
    updates: list[tuple[Node, Node]] = field(default_factory=list)
    halts: list[Node] = field(default_factory=list)
    wake: Node = NEVER
    reads: list[Read] = field(default_factory=list)

    @property
    def roots(self) -> list[Node]:
        return [*self.watched, *(value for _, value in self.updates), *self.halts]


def _offsets(by: Shift) -> tuple[int, ...]:
    """Along the domain taken as a circle. Some name a row that reads nothing there, which is harmless."""
    down, right = by.shortest
    straight = down * by.columns + right
    return (straight, straight - by.columns * (1 if right > 0 else -1)) if by.wrap and right else (straight,)


def _is_made_in_a_pass(node: Node) -> bool:
    return is_computed(node) or node.op == "row"


def _narrow(member: Node) -> Node:
    """A count keeps a byte for each member. What is patched must be worked out, so that it starts from 0."""
    if member.op == "convert" and member.args[0].dtype in (BOOL, BYTE, INDEX):
        return member.args[0] if member.args[0].args else member
    return member if member.args else member + 0


def _differs(a: Node, b: Node) -> Node:
    return ~(bitcast(a, INT).eq(bitcast(b, INT)) if a.dtype == FLOAT else a.eq(b))


class Steps:
    """`ordered` is the order in which a tick takes them."""

    def __init__(self, program: Program, columns: dict[str, Node]) -> None:
        self._levels: dict[Node, int] = {}
        self._steps: dict[tuple[int, bool, Domain, Node | None], Step] = {}
        self._placed: set[Node] = set()
        self._moving = {TICK}
        for node in program.nodes:
            is_written = node.op == "ring" or (node.op == "column" and node.attr in program.updates)
            if is_written or not self._moving.isdisjoint(node.args):
                self._moving.add(node)
        self._exact, self._seen = Wakes(program.nodes, False), Wakes(program.nodes, True)

        for node in program.nodes:
            if node.op in ("gather", "shift"):
                self._watch(node.args[0])
            elif node.op == "part":
                self._of_primitive(node.args[0]).watched.append(node)
            elif node.op in FROM_MEMORY:
                self._add_primitive(node)
        for node in program.probes:
            self._watch(node)
        self._add_outputs(program, columns)
        for step in list(self._steps.values()):
            if step.primitive is None and step.domain is not ONE:
                self._trace(step)
        for step in self._steps.values():
            if step.primitive is None and step.domain is ONE:
                step.wake = earliest(self._exact[node] for node in step.roots if node in self._exact)

    @property
    def ordered(self) -> list[Step]:
        """Scalars go first in their level, since the other steps of that level may read them."""
        return [self._steps[key] for key in sorted(self._steps, key=lambda key: key[:2])]

    def level(self, root: Node) -> int:
        levels = self._levels
        for node in postorder([root], lambda node: () if node in levels else node.args):
            if node not in levels:
                is_across = node.op in FROM_MEMORY and node.op != "part"
                stored = node.args if is_across else node.args[:1] if node.op in ("gather", "shift") else ()
                after = [
                    levels[arg] + (arg in stored or (arg.op in FROM_MEMORY and node.op != "part"))
                    for arg in node.args
                    if arg.args or arg.op == "row" or is_across
                ]
                levels[node] = max(after, default=0)
        return levels[root]

    def pass_for(self, node: Node, level: int = 0) -> Step:
        level = max(level, self.level(node) + (node.op in FROM_MEMORY))
        return self._steps.setdefault((level, node.domain is not ONE, node.domain, None), Step(node.domain))

    def _of_primitive(self, node: Node) -> Step:
        return self._steps.setdefault((self.level(node), True, node.domain, node), Step(node.domain, node))

    def _watch(self, node: Node) -> None:
        if _is_made_in_a_pass(node) and node not in self._placed:
            self._placed.add(node)
            self.pass_for(node).watched.append(node)

    def _add_primitive(self, node: Node) -> None:
        step = self._of_primitive(node)
        step.watched += [node] * (node.op != "host")
        fold = node.attr[0] if node.op == "reduce" else node.attr
        has_fixed_groups = node.op == "reduce" or (node.op == "scatter" and node.args[1] not in self._moving)
        if has_fixed_groups and fold == "add" and node.dtype == INT and node.args[0].domain is not ONE:
            step.member = _narrow(node.args[0])
            self._watch(step.member)
            return
        for arg in node.args:
            self._watch(arg)
        step.reads = [Read(arg) for arg in node.args if arg in self._moving and arg is not TICK]
        step.wake = SOON if TICK in node.args else NEVER

    def _add_outputs(self, program: Program, columns: dict[str, Node]) -> None:
        """Nothing waits for them, so each domain's share one pass, and a disturbed row is visited once."""
        updates = []
        for name, node in program.updates.items():
            updates.append((columns[name], node))
            if node.op == "push":
                ring, _, value = node.args
                calm = calm_column(ring)
                self._moving.add(calm)
                updates.append((calm, select(_differs(value, past(ring, 1)), TICK + ring.attr.slots, calm)))
        halts = [node for node in (*program.checks, program.stop) if node is not FALSE]
        last: dict[Domain, int] = {}
        for node in (*(value for _, value in updates), *halts):
            last[node.domain] = max(last.get(node.domain, 0), self.level(node) + (node.op in FROM_MEMORY))
        for update in updates:
            self.pass_for(update[1], last[update[1].domain]).updates.append(update)
        for node in halts:
            self.pass_for(node, last[node.domain]).halts.append(node)

    def _is_read_from_memory(self, node: Node) -> bool:
        return not is_computed(node) or (node.domain is ONE and self._seen[node] is NEVER)

    def _worked_out_with(self, node: Node) -> Sequence[Node]:
        if self._is_read_from_memory(node) or node.op == "shift":
            return ()
        return node.args[1:] if node.op in ("gather", "slot", "push") else node.args

    def _reads(self, roots: list[Node], domain: Domain) -> Iterator[Read]:
        for node in postorder(roots, self._worked_out_with):
            same_row = (0,) if node.domain == domain else ()
            if node not in self._moving or node is TICK:
                continue
            if self._is_read_from_memory(node):
                yield Read(node, same_row)
            elif node.op in ("slot", "push"):
                yield Read(calm_column(node.args[0]), same_row)
            elif node.op == "shift":
                yield Read(node.args[0], _offsets(node.attr))
            elif node.op == "gather" and node.args[0] in self._moving:
                source, index = node.args
                yield Read(source, (), index if same_row and index not in self._moving else None)

    def _trace(self, step: Step) -> None:
        # A calm column's update wakes with its ring, and a patched member may be a copy that was made here.
        roots = [node if node in self._seen else node.args[0] for node in step.watched]
        roots += [node for node in step.roots if node in self._seen]
        step.wake = earliest(self._seen[node] for node in roots)
        offsets: dict[Node, set[int]] = {}
        for read in dict.fromkeys(self._reads(roots, step.domain)):
            self._watch(read.source)
            if read.offsets:
                offsets.setdefault(read.source, set()).update(read.offsets)
            else:
                step.reads.append(read)
        step.reads += [Read(source, tuple(sorted(found))) for source, found in offsets.items()]
