"""Nodes that are evaluated again and again outside any tick, such as a model's first values."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cwsrkit.expr.graph import Node
from cwsrkit.expr.types import Array
from cwsrkit.native_kernels.backend import is_loaded, native_backends
from cwsrkit.numpy_kernels.evaluation import Evaluation
from cwsrkit.program.backend import Kernel
from cwsrkit.program.program import Program, Records, State

_USES_BEFORE_COMPILING = 2
_MOST_ROWS = 1 << 17


class Repeated:
    """NumPy evaluates them at first. Native code takes over, to the same bits, if a run has loaded it."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self._nodes, self._uses = tuple(nodes), 0
        self._evaluation, self._program = Evaluation(nodes), Program({}, (), self._nodes)
        # A kernel keeps a copy of all that it reads and gives, and knows only the rings that it writes.
        self._is_worth_keeping = all(
            node.domain.size <= _MOST_ROWS and node.op != "ring" for node in self._program.nodes
        )
        self._idle: list[Kernel] = []

    def __call__(self, state: State) -> list[Array]:
        self._uses += 1
        if self._uses <= _USES_BEFORE_COMPILING or not is_loaded() or not self._is_worth_keeping:
            return self._evaluation(state)
        try:
            kernel = self._idle.pop()
        except IndexError:
            try:
                kernel = native_backends(1)[0].prepare(self._program)
            except Exception:
                # That LLVM loads does not show that it can compile.
                self._is_worth_keeping = False
                return self._evaluation(state)
        arrays = [np.empty((1, *node.domain.shape), node.dtype) for node in self._nodes]
        kernel.run(State(state.tick, {}, dict(state.fixed)), 1, Records(arrays))
        self._idle.append(kernel)
        return [array.reshape(array.shape[1:]) for array in arrays]
