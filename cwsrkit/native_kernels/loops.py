"""Cuts a tick into the fewest passes over each domain.

Elementwise work stays inside a pass, and is done again by any later pass that needs it. Only what is read
across rows (a gather's source, a reduction, a scalar) is kept in memory between passes.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from cwsrkit.expr.blocks import Blocks
from cwsrkit.expr.graph import FALSE, Node
from cwsrkit.expr.types import Domain
from cwsrkit.program.program import Program

_ACROSS_ROWS = ("gather", "shift")
_STAGES = ("scatter", "host")
_ELSEWHERE = ("reduce", "part", *_STAGES)


@dataclass
class Loop:
    """One pass. If it has `reductions`, its tiles are made of whole `blocks`.

    One with `stages`, which take whole arrays, has nothing else.
    """

    domain: Domain
    blocks: Blocks | None = None
    updates: list[tuple[str, Node]] = field(default_factory=list)
    kept: list[Node] = field(default_factory=list)
    reductions: list[Node] = field(default_factory=list)
    halts: list[Node] = field(default_factory=list)
    stages: list[Node] = field(default_factory=list)


def is_computed(node: Node) -> bool:
    """False of what a pass can read straight from memory or from its own code."""
    return bool(node.args) and node.op not in _ELSEWHERE


def local_operands(node: Node) -> Sequence[Node]:
    """The operands that are computed in the same pass as this node."""
    operands = node.args[1:] if node.op in _ACROSS_ROWS else node.args
    return [arg for arg in operands if arg.domain == node.domain and is_computed(arg)]


def _home(node: Node) -> Domain:
    """The domain of the pass that makes a node."""
    if node.op == "part":
        return _home(node.args[0])
    if node.op in _STAGES:
        return Domain("\U0010ffff", max(arg.domain.size for arg in node.args))
    return node.args[0].domain if node.op == "reduce" else node.domain


def _rank(domain: Domain) -> tuple[int, str]:
    # Within a level, coarse domains go first: what they hand down then costs the fine ones no extra pass.
    return domain.size, domain.name


def loops_of(program: Program) -> list[Loop]:
    levels: dict[Node, int] = {}
    kept: dict[Node, None] = {}

    def level_after(source: Node, reader: Domain) -> int:
        if not source.args and source.op != "row":
            return 0
        if source.op not in _ELSEWHERE:
            kept[source] = None
        return levels[source] + (_rank(_home(source)) >= _rank(reader))

    def level_of(operand: Node, reader: Domain) -> int:
        is_local = operand.domain == reader and operand.op not in _ELSEWHERE
        return levels[operand] if is_local else level_after(operand, reader)

    for node in program.nodes:
        if node.op == "part":
            levels[node] = levels[node.args[0]]
            continue
        domain, level = _home(node), 0
        for place, arg in enumerate(node.args):
            after = level_after if node.op in _ACROSS_ROWS and not place else level_of
            level = max(level, after(arg, domain))
        levels[node] = level

    loops: dict[tuple[int, Domain], list[Loop]] = {}

    def loop_at(level: int, domain: Domain, blocks: Blocks | None = None) -> Loop:
        group = loops.setdefault((level, domain), [])
        for loop in group:
            if blocks is None or loop.blocks in (None, blocks):
                loop.blocks = loop.blocks or blocks
                return loop
        group.append(Loop(domain, blocks))
        return group[-1]

    for node in kept:
        loop_at(levels[node], node.domain).kept.append(node)
    for node in program.nodes:
        if node.op == "reduce":
            loop_at(levels[node], node.args[0].domain, node.attr[1]).reductions.append(node)
        elif node.op in _STAGES:
            loop_at(levels[node], _home(node)).stages.append(node)

    # Nothing waits for the outputs, so they share their domain's last pass.
    halts = [node for node in (*program.checks, program.stop) if node is not FALSE]
    probes = [
        node
        for node in program.probes
        if node not in kept and node.op not in ("column", "table", *_ELSEWHERE)
    ]
    last: dict[Domain, int] = {}
    needs = [
        (level_of(node, node.domain), node.domain) for node in (*program.updates.values(), *halts, *probes)
    ]
    for level, domain in [*loops, *needs]:
        last[domain] = max(level, last.get(domain, 0))
    for name, node in program.updates.items():
        loop_at(last[node.domain], node.domain).updates.append((name, node))
    for node in halts:
        loop_at(last[node.domain], node.domain).halts.append(node)
    for node in probes:
        loop_at(last[node.domain], node.domain).kept.append(node)
    return [loop for key in sorted(loops, key=lambda key: (key[0], _rank(key[1]))) for loop in loops[key]]
