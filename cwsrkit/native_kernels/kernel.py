"""A Program, laid out in memory and linked to its pieces."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cwsrkit.expr.graph import TICK, Node
from cwsrkit.expr.subnormals import FlushToZero
from cwsrkit.expr.types import INT, Array, Domain
from cwsrkit.native_kernels.compiler import compiled, host
from cwsrkit.native_kernels.driver import HEADER, WORDS, WORDS_PER_WORKER
from cwsrkit.native_kernels.helpers import HELPERS
from cwsrkit.native_kernels.loops import loops_of
from cwsrkit.native_kernels.memory import (
    LINE,
    LOCAL,
    RINGS,
    SCRATCH,
    SOURCE,
    TARGET,
    Arrangement,
    SlabColumns,
    StateLayout,
    aligned,
)
from cwsrkit.native_kernels.pieces import Address, Piece, Places, pieces_of
from cwsrkit.native_kernels.tiles import tiling
from cwsrkit.program.program import Program, Records, State, nbytes

_HEADER = struct.Struct(f"{len(HEADER)}q")


def _words(piece: Piece, slot_bytes: int) -> list[int]:
    return [
        operand if isinstance(operand, int) else operand[1] * (slot_bytes if operand[0] == SCRATCH else 1)
        for operand in piece.operands
    ]


class Linked:
    """The part of a kernel that never changes, which all worlds of a model share."""

    def __init__(self, program: Program) -> None:
        layout = StateLayout(program.updates)
        self._state, self._rings = layout.columns, layout.rings
        self.local = Arrangement()
        self.constants: dict[Any, Array] = {}
        # The driver writes the tick at the start of the local block.
        self._of_node(TICK)
        places = Places(
            self._of_node, lambda name: (TARGET, self._state.places[name][0]), self._of_edges, self._of_output
        )
        written = [(loop, *pieces_of(loop, places)) for loop in loops_of(program)]
        self._code = compiled(piece.shape for _, pieces, _ in written for piece in pieces)
        self._tables: list[Array] = []
        self.scratch_bytes, self.most_chunks, passes = LINE, 1, []
        for loop, pieces, slots in written:
            cut = tiling(loop, pieces, slots)
            operands = [_words(piece, cut.slot_bytes) for piece in pieces]
            address = self._keep([word for words in operands for word in words])
            steps = []
            for piece, words in zip(pieces, operands, strict=True):
                steps.append((self._code[piece.shape].address, address))
                address += 8 * len(words)
            passes.append(
                (self._keep(steps), len(steps), self._keep(cut.tiles), len(cut.tiles), cut.chunk, cut.chunks)
            )
            self.scratch_bytes = max(self.scratch_bytes, (slots * cut.slot_bytes // LINE + 2) * LINE)
            self.most_chunks = max(self.most_chunks, cut.chunks)
        self.passes, self.pass_count = self._keep(passes), len(passes)
        self.records = np.array(
            [(*self._of_node(node), nbytes(node), 0) for node in program.probes], INT
        ).reshape(-1, 4)
        self.fixed = program.fixed_columns

    def _keep(self, words: Any) -> int:
        self._tables.append(np.ascontiguousarray(words, INT))
        return self._tables[-1].ctypes.data

    def _of_node(self, node: Node) -> Address:
        if node.op == "column" and node.attr in self._state.places:
            return SOURCE, self._state.places[node.attr][0]
        if node.op == "ring":
            return RINGS, self._rings.places[node.attr.name][0]
        if node.op == "part":
            return self._of_output(node.args[0], node.attr)
        if node.op == "scatter":
            # Even a single total needs the padding, where dropped rows land.
            return LOCAL, self.local.place(node, node.dtype, Domain("padded", node.domain.size))
        if node.op in ("table", "const", "literal"):
            self.constants[node] = node.attr.values if node.op == "table" else node.attr
        return LOCAL, self.local.place(node, node.dtype, node.domain)

    def _of_output(self, stage: Node, place: int) -> Address:
        output = stage.attr.outputs[place]
        return LOCAL, self.local.place((stage, place), output.dtype, output.domain)

    def _of_edges(self, reduction: Node) -> Address:
        blocks = reduction.attr[1]
        self.constants[blocks] = blocks.edges
        return LOCAL, self.local.place(blocks, INT, Domain("edges", len(blocks.edges)))


class Workspace:
    """The memory in which one world runs a program, on any number of workers up to `workers`."""

    def __init__(self, linked: Linked, layout: StateLayout, workers: int) -> None:
        self._linked, self._layout = linked, layout
        self._local, self._scratch = aligned(linked.local.size), aligned(workers * linked.scratch_bytes)
        for key, values in linked.constants.items():
            linked.local.view(self._local, key)[...] = values
        self._records = linked.records.copy()
        self._addresses = self._local.ctypes.data, self._scratch.ctypes.data, self._records.ctypes.data
        self._fixed: Mapping[str, Array] = {}
        self._control_type = ctypes.c_int64 * (WORDS["LEFT"] + WORDS_PER_WORKER * workers)

    def _load_fixed(self, fixed: Mapping[str, Array]) -> None:
        # If this is interrupted, what has been loaded is unknown.
        loaded, self._fixed = self._fixed, {}
        for node in self._linked.fixed:
            if fixed[node.attr] is not loaded.get(node.attr):
                self._linked.local.view(self._local, node)[...] = fixed[node.attr]
        self._fixed = fixed

    def _aim_records(self, arrays: Sequence[Array]) -> None:
        self._records[:, 3] = [array.ctypes.data for array in arrays]

    def run(self, state: State, ticks: int, records: Records, workers: int) -> State:
        linked, layout, moving = self._linked, self._layout, state.moving
        if state.fixed is not self._fixed:
            self._load_fixed(state.fixed)
        if records.arrays:
            self._aim_records(records.arrays)
        target = layout.slab()
        rings = layout.ring_slab() if layout.rings.size else target
        if type(moving) is SlabColumns and moving.layout.updates is layout.updates:
            source, spare = moving.slab, layout.slab() if ticks > 1 else target
            old_rings = moving.rings
        else:
            source = spare = layout.slab()
            old_rings = rings
            for name, column in SlabColumns(layout, source, rings).items():
                column[...] = moving[name]
        workers = min(workers, linked.most_chunks)
        # A helper may come after the batch has ended, so each batch has a control block of its own.
        control, (local, scratch, table) = self._control_type(), self._addresses
        _HEADER.pack_into(
            *(
                control,
                0,
                source.address,
                target.address,
                local,
                rings.address,
                old_rings.address,
                spare.address,
                state.tick,
                ticks,
                workers,
            ),
            *(linked.passes, linked.pass_count, scratch, linked.scratch_bytes),
            *(table, len(records.arrays), records.row, records.skip, records.every),
        )
        try:
            if workers > 1:
                HELPERS.invite(host().help, control, workers)
            with FlushToZero():
                taken = host().lead(control)
        finally:
            control[WORDS["ENDED"]] = 1
        if not taken:
            return state
        if layout.rings.size and old_rings is not rings:
            layout.copy_older_slots(old_rings, rings, state.tick, taken)
        result = target if taken % 2 else spare
        return State(
            state.tick + taken,
            SlabColumns(layout, result, rings if layout.rings.size else result),
            state.fixed,
        )
