"""A program's steps as native pieces. All worlds of a model share this part of a kernel."""

from __future__ import annotations

from typing import NamedTuple

from cwsrkit.active_kernels.listing import LISTED, ROWS, at_listed_rows
from cwsrkit.active_kernels.steps import Step, Steps
from cwsrkit.active_kernels.tables import BLOCKS, LIST, SCALARS, WHOLE
from cwsrkit.expr.graph import Node, column, postorder
from cwsrkit.expr.types import ONE
from cwsrkit.native_kernels.linker import Linker
from cwsrkit.native_kernels.loops import Loop, is_computed, local_operands
from cwsrkit.native_kernels.memory import PADDING
from cwsrkit.native_kernels.pieces import Piece, pieces_of, reduction_of
from cwsrkit.program.program import Program

_SLOT_BYTES = 8 * (LISTED.size + PADDING)


class Linked(NamedTuple):
    """`values` gives the node in which the pieces leave each of the step's outputs, and its wake."""

    step: Step
    kind: int
    values: dict[Node, Node]
    pieces: tuple[int, int]


def _state_columns(program: Program) -> dict[str, Node]:
    read = {node.attr: node for node in program.nodes if node.op == "column"}
    return {
        name: node.args[0]
        if node.op == "push"
        else read.get(name) or column(name, node.dtype, node.domain, node.bounds)
        for name, node in program.updates.items()
    }


class ActiveLinker(Linker):
    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.of_node(ROWS)
        steps = Steps(program, _state_columns(program))
        listed = {step: self._listed(step) for step in steps.ordered}
        self._scalars: dict[Step, dict[Node, None]] = {}
        for step, values in listed.items():
            roots = [*values.values(), step.wake]
            inside = postorder([node for node in roots if node.domain is LISTED], local_operands)
            for node in (*roots, *(arg for user in inside for arg in user.args)):
                if node.domain is ONE and is_computed(node):
                    owner = step if step.domain is ONE and step.primitive is None else steps.pass_for(node)
                    self._scalars.setdefault(owner, {})[node] = None
        written = [
            (step, listed.get(step, {}), *self._pieces(step, listed.get(step, {}))) for step in steps.ordered
        ]
        self.compile(piece for *_, pieces, _ in written for piece in pieces)
        self.linked = [
            Linked(step, kind, values, self.steps(pieces, 8 if kind == SCALARS else _SLOT_BYTES))
            for step, values, kind, pieces, _ in written
        ]
        self.scratch_bytes = (1 + max((slots for *_, slots in written), default=0)) * _SLOT_BYTES
        for step, values, *_ in written:
            for node in (*step.watched, *(target for target, _ in step.updates), *values.values(), step.wake):
                self.of_node(node)
        for node in (*program.probes, *program.fixed_columns):
            self.of_node(node)

    def _listed(self, step: Step) -> dict[Node, Node]:
        if step.primitive is not None or step.domain is ONE:
            return {node: node.args[2] if node.op == "push" else node for node in step.roots}
        roots = step.roots + [step.wake] * (step.wake.domain is not ONE)
        return dict(zip(roots, at_listed_rows(roots), strict=True))

    def _pieces(self, step: Step, values: dict[Node, Node]) -> tuple[int, list[Piece], int]:
        node, halts = step.primitive, [values[halt] for halt in step.halts]
        if step.member is not None:
            return BLOCKS, [], 0
        if node is not None and node.op == "reduce":
            return BLOCKS, reduction_of(node, self.places), 0
        if node is not None:
            return WHOLE, *pieces_of(Loop(LISTED, stages=[node]), self.places)
        if step.domain is ONE:
            return SCALARS, *pieces_of(
                Loop(ONE, kept=list(self._scalars.get(step, ())), halts=halts), self.places
            )
        outputs = [*step.watched, *(value for _, value in step.updates), step.wake]
        kept = list(dict.fromkeys(values[node] for node in outputs if node in values))
        return LIST, *pieces_of(Loop(LISTED, kept=kept, halts=halts), self.places)
