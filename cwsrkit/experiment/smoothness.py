"""Whether the way from some parameters to what is observed is smooth, and if not, what breaks it.

Only a jump counts. A clamp, `abs` or `minimum` has a corner, on each side of which the gradient is right.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from cwsrkit.expr import maths
from cwsrkit.expr.bounds import LARGEST
from cwsrkit.expr.graph import Node, is_number, ordered, postorder
from cwsrkit.expr.irregular import Generated
from cwsrkit.expr.random import SEED
from cwsrkit.expr.substitution import columns_read
from cwsrkit.expr.types import FLOAT
from cwsrkit.fields import kinds
from cwsrkit.model.declarations import ParamDeclaration
from cwsrkit.program.lowering import Lowered
from cwsrkit.runtime.first_values import first_nodes

PROCEDURE, DRAW, STAGE, INTEGER, THRESHOLD = (
    "a procedure",
    "a draw",
    "a transfer, a ranking or a search",
    "a rounding to an integer",
    "a threshold",
)


def column_name(node: Node) -> str | None:
    return node.attr if node.op == "column" else node.attr.name if node.op == "ring" else None


class Path(NamedTuple):
    """All that some nodes rest on, through any number of ticks and back to the first values."""

    nodes: list[Node]
    operands: Mapping[Node, Sequence[Node]]

    @property
    def columns(self) -> set[str]:
        return {name for node in self.nodes if (name := column_name(node))}

    @property
    def has_luck(self) -> bool:
        return SEED.attr in self.columns


def _powers(nodes: Sequence[Node]) -> Iterator[tuple[Node, tuple[Node, Node]]]:
    """A power tests its operands only for special cases. Nodes are interned, so making one again finds it."""
    for node in nodes:
        if node.op == "call" and node.attr.name == "exp" and node.args[0].op == "mul":
            exponent, logarithm = node.args[0].args
            if logarithm.op == "call" and logarithm.attr.name == "log" and logarithm.args[0].op == "abs":
                base = logarithm.args[0].args[0]
                yield maths.power(base, exponent), (base, exponent)


def path_to(lowered: Lowered, roots: Sequence[Node]) -> Path:
    updates, firsts = lowered.plain.updates, first_nodes(lowered)
    powers = dict(_powers(ordered([*roots, *updates.values(), *firsts.values()])))
    operands: dict[Node, Sequence[Node]] = {}

    def sources(node: Node) -> Sequence[Node]:
        name = column_name(node)
        earlier = [made[name] for made in (updates, firsts) if name in made] if name else ()
        return operands.setdefault(node, powers.get(node, earlier or node.args))

    return Path(postorder(roots, sources), operands)


def _tests_for_a_gap(node: Node) -> bool:
    """Whether it asks if a value is NaN or infinite, which no run that succeeds depends on."""
    if node.op == "eq":
        return node.args[0] is node.args[1]
    return node.op == "le" and is_number(node.args[1]) and node.args[1].attr == LARGEST


def _is_continuous(node: Node) -> bool:
    if node.op == "call":
        return node.attr.slope is not None
    return node.dtype == FLOAT and node.op not in ("floor", "round", "rem", "quot", "host", "bitcast")


def reached_from(path: Path, names: Collection[str]) -> tuple[set[Node], list[Node]]:
    """The nodes that follow these parameters smoothly, and those at which that ends in a jump."""
    users: dict[Node, list[Node]] = {}
    for node in path.nodes:
        for operand in path.operands[node]:
            users.setdefault(operand, []).append(node)

    def onward(node: Node) -> list[Node]:
        return (
            [user for user in users.get(node, ()) if not _tests_for_a_gap(user)]
            if _is_continuous(node)
            else []
        )

    reached = set(postorder([node for node in path.nodes if column_name(node) in names], onward))
    return set(filter(_is_continuous, reached)), [
        n for n in path.nodes if n in reached and not _is_continuous(n)
    ]


def _kind_of_jump(node: Node) -> str:
    if node.op == "host":
        return PROCEDURE if isinstance(node.attr.function, Generated) else STAGE
    if SEED.attr in columns_read([node]):
        return DRAW
    return THRESHOLD if node.op in ("lt", "le", "eq") else INTEGER


def _place_of(lowered: Lowered, node: Node) -> str:
    """The first declaration that is made from a node."""
    declared = lowered.catalogue.declarations
    owners: dict[str, list[Node]] = {name: [report.fault] for name, report in lowered.procedures.items()}
    owners |= {name: [lowered.reader.named(name).node] for name in lowered.quantities}
    for name, firing in lowered.firings.items():
        owners[name] = [firing.fires, *(part for deed in firing.deeds() for part in (deed.fired, deed.value))]
    owners = dict(sorted(owners.items(), key=lambda item: item[0] in lowered.procedures))
    for name, first in first_nodes(lowered).items():
        owners[name].append(first)
    return next(
        (f" in {declared[name].title}" for name, roots in owners.items() if node in ordered(roots)), ""
    )


def roughness(lowered: Lowered, path: Path, names: Sequence[str]) -> str | None:
    """Why a gradient would mislead, if it would."""
    for name in names:
        parameter = lowered.catalogue.find(name, ParamDeclaration)
        if parameter.kind is not kinds.FLOAT:
            return f"{name} is {'an integer' if parameter.kind is kinds.INT else 'True or False'}"
    for name in names:
        # The earliest few say enough, and each costs a walk of the graph.
        jumps = {_kind_of_jump(node): node for node in reversed(reached_from(path, [name])[1][:200])}
        for kind in (PROCEDURE, DRAW, STAGE, INTEGER, THRESHOLD):
            if kind in jumps:
                place = _place_of(lowered, jumps[kind])
                return f"{name} passes through {kind}{place}".replace(
                    f"{PROCEDURE} in procedure", "procedure"
                )
    if lowered.evolutions:
        return "evolution changes the parameters by steps during a run"
    if lowered.needs:
        return f"{lowered.needs[0].owner} can grow during a run"
    return None
