"""Collects the values of some nodes at evenly spaced ticks."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cwsrkit.expr.graph import Node
from cwsrkit.expr.types import Array
from cwsrkit.numpy_kernels.evaluation import evaluate
from cwsrkit.program.program import Records, State, nbytes


def recorded_bytes(nodes: Sequence[Node], ticks: range) -> int:
    return len(ticks) * sum(map(nbytes, set(nodes)))


class Recorder:
    """A kernel fills in a tick's row as it steps from that tick, and `finish` fills in the last."""

    def __init__(self, nodes: Sequence[Node], ticks: range) -> None:
        self.probes = tuple(dict.fromkeys(nodes))
        self.ticks = ticks
        self._arrays = [np.empty((len(ticks), *node.domain.shape), node.dtype) for node in self.probes]

    def records(self, tick: int) -> Records:
        """Where the rows of a batch that starts at `tick` go."""
        every = self.ticks.step
        row = -((self.ticks.start - tick) // every)
        return Records(self._arrays, row, self.ticks.start + row * every - tick, every)

    def finish(self, state: State) -> dict[Node, Array]:
        """The rows up to this state. `ticks` is cut to match."""
        self.ticks = ticks = range(self.ticks.start, min(self.ticks.stop, state.tick + 1), self.ticks.step)
        if self.probes and state.tick in ticks:
            for array, value in zip(self._arrays, evaluate(self.probes, state), strict=True):
                array[len(ticks) - 1] = value
        return {node: array[: len(ticks)] for node, array in zip(self.probes, self._arrays, strict=True)}
