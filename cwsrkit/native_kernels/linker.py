"""Gives each array of a program its place in memory, and lists pieces in the form that is called."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np

from cwsrkit.expr.graph import TICK, Node
from cwsrkit.expr.types import INT, Array, Domain
from cwsrkit.native_kernels.compiler import Compiled, compiled
from cwsrkit.native_kernels.memory import (
    LOCAL,
    RINGS,
    SCRATCH,
    SOURCE,
    TARGET,
    Arrangement,
    StateLayout,
    aligned,
)
from cwsrkit.native_kernels.pieces import Address, Piece, Places, Shape
from cwsrkit.program.program import Program


def _words(piece: Piece, slot_bytes: int) -> list[int]:
    return [
        operand if isinstance(operand, int) else operand[1] * (slot_bytes if operand[0] == SCRATCH else 1)
        for operand in piece.operands
    ]


class Linker:
    def __init__(self, program: Program) -> None:
        layout = StateLayout(program.updates)
        self._state, self._rings = layout.columns, layout.rings
        self.local = Arrangement()
        self._constants: dict[Any, Array] = {}
        self._code: dict[Shape, Compiled] = {}
        self._tables: list[Array] = []
        # The tick is written at the start of the local block.
        self.of_node(TICK)

    @property
    def places(self) -> Places:
        return Places(
            self.of_node, lambda name: (TARGET, self._state.places[name][0]), self._of_edges, self._of_output
        )

    def compile(self, pieces: Iterable[Piece]) -> None:
        self._code = compiled(piece.shape for piece in pieces)

    def local_block(self) -> Array:
        """For one world, with the constants filled in."""
        block = aligned(self.local.size)
        for key, values in self._constants.items():
            self.local.view(block, key)[...] = values
        return block

    def steps(self, pieces: list[Piece], slot_bytes: int) -> tuple[int, int]:
        operands = [_words(piece, slot_bytes) for piece in pieces]
        first = self.keep([word for words in operands for word in words])
        addresses = itertools.accumulate((8 * len(words) for words in operands), initial=first)
        steps = [
            (self._code[piece.shape].address, address)
            for piece, address in zip(pieces, addresses, strict=False)
        ]
        return self.keep(steps), len(steps)

    def keep(self, words: Any) -> int:
        self._tables.append(np.ascontiguousarray(words, INT))
        return self._tables[-1].ctypes.data

    def of_node(self, node: Node) -> Address:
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
            self._constants[node] = node.attr.values if node.op == "table" else node.attr
        return LOCAL, self.local.place(node, node.dtype, node.domain)

    def _of_output(self, stage: Node, place: int) -> Address:
        output = stage.attr.outputs[place]
        return LOCAL, self.local.place((stage, place), output.dtype, output.domain)

    def _of_edges(self, reduction: Node) -> Address:
        blocks = reduction.attr[1]
        self._constants[blocks] = blocks.edges
        return LOCAL, self.local.place(blocks, INT, Domain("edges", len(blocks.edges)))
