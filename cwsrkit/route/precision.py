"""The looser contracts: what a backend's own maths may touch, and how near its result must be."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from cwsrkit.expr.bounds import LARGEST
from cwsrkit.expr.graph import Node, is_number
from cwsrkit.expr.maths import is_transcendental
from cwsrkit.expr.types import FLOAT, Array
from cwsrkit.program.backend import BITWISE, STATISTICAL
from cwsrkit.program.program import Program, kept_with_program
from cwsrkit.route.forms import profile_of

# After one tick: the relative error of a float, and the share of entities whose fate may differ.
TOLERANCE, STRAY_SHARE = 1e-9, 1e-3


def _tests_finiteness(node: Node) -> bool:
    return (
        node.args[0] is node.args[-1]
        and node.op == "eq"
        or any(is_number(arg) and arg.attr == LARGEST for arg in node.args)
    )


def _spread_from(program: Program, sources: set[Node]) -> set[Node]:
    """All that rests on these, in this tick or a later one."""
    reached, count = set(sources), -1
    while count < len(reached):
        count = len(reached)
        for node in program.nodes:
            name = node.attr if node.op == "column" else node.attr.name if node.op == "ring" else None
            if program.updates.get(name or "") in reached or (
                not reached.isdisjoint(node.args) and not _tests_finiteness(node)
            ):
                reached.add(node)
    return reached


@kept_with_program
def decided_by_inexact(program: Program) -> str | None:
    """A column that would jump if `exp` or its like were rounded another way."""
    inexact = _spread_from(program, {node for node in program.nodes if is_transcendental(node)})
    jumps = {node for node in inexact if node.dtype != FLOAT or node.op in ("floor", "round", "rem")}
    decided = _spread_from(program, jumps)
    return next((name for name, node in program.updates.items() if node in decided), None)


def disagreement(
    program: Program, contract: str, ours: Mapping[str, Array], reference: Mapping[str, Array]
) -> str | None:
    """The first column of a tick's result that breaks the contract. Its form says what is observed."""
    for stage, forms, _ in profile_of(program).readings:
        is_exact = contract == BITWISE or not forms or forms[0].observation == "D"
        for name in stage.writes:
            a, b = ours[name], reference[name]
            if a.shape != b.shape:
                return name
            if a.dtype != FLOAT:
                differs = a != b
            elif is_exact:
                differs = (a.view(np.int64) != b.view(np.int64)) & ~(np.isnan(a) & np.isnan(b))
            else:
                differs = ~np.isclose(a, b, TOLERANCE, TOLERANCE, equal_nan=True)
            if np.sum(differs) > STRAY_SHARE * a.size * (contract == STATISTICAL):
                return name
    return None
