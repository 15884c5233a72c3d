"""A Program as stages: what it writes at each scale, and each function that it calls on the host."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from cwsrkit.expr.graph import Node, postorder
from cwsrkit.expr.irregular import Generated
from cwsrkit.program.program import Program


class Stage(NamedTuple):
    """`results` are what it gives, and `nodes` all that it works out for them, other stages aside."""

    name: str
    rows: int
    results: tuple[Node, ...]
    nodes: tuple[Node, ...]
    writes: tuple[str, ...] = ()
    host: Node | None = None

    @property
    def reads(self) -> set[str]:
        return {
            node.attr if node.op == "column" else node.attr.name
            for node in self.nodes
            if node.op in ("column", "ring")
        }

    @property
    def work(self) -> int:
        return sum(node.domain.size for node in self.nodes if node.args) + self.rows


def _under(roots: tuple[Node, ...]) -> tuple[Node, ...]:
    return tuple(postorder(roots, lambda node: () if node.op == "part" else node.args))


def stages_of(program: Program) -> list[Stage]:
    """Host stages come first, in the order in which they run."""
    stages = []
    for node in program.nodes:
        if node.op == "host":
            function = node.attr.function
            name = (
                "a procedure" if isinstance(function, Generated) else function.__module__.rpartition(".")[2]
            )
            parts = tuple(part for part in program.nodes if part.op == "part" and part.args[0] is node)
            rows = max(arg.domain.size for arg in node.args)
            stages.append(Stage(name, rows, parts, _under(node.args), host=node))
    written = defaultdict(list)
    for name, node in program.updates.items():
        written[node.domain].append(name)
    for domain, names in written.items():
        results = tuple(program.updates[name] for name in names)
        stages.append(Stage(domain.name or "scalars", domain.size, results, _under(results), tuple(names)))
    return stages
