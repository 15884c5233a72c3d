"""Collects the values of some nodes at evenly spaced ticks."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from cwsrkit.expr.graph import Node
from cwsrkit.expr.types import Array
from cwsrkit.numpy_kernels.evaluation import evaluate
from cwsrkit.program.lowering import Lowered
from cwsrkit.program.program import Records, nbytes
from cwsrkit.runtime.moment import Moment

# The model may change during the ticks that are recorded, so nodes are asked for each lowering in turn.
Probes = Callable[[Lowered], Mapping[Any, Node]]


class Segment(NamedTuple):
    """Ticks that passed under one model. `values` has the keys of the probes, and a row for each tick."""

    lowered: Lowered
    ticks: range
    values: dict[Any, Array]


def recorded_bytes(nodes: Iterable[Node], ticks: range) -> int:
    return len(ticks) * sum(map(nbytes, set(nodes)))


def series(segments: list[Segment], key: Any, missing: Any = 0) -> Array:
    """A scalar probe over all segments."""
    return np.concatenate([part.values.get(key, np.full(len(part.ticks), missing)) for part in segments])


class Recorder:
    """A kernel fills in a tick's row as it steps from that tick, and `finish` fills in the last."""

    def __init__(self, probes: Probes, ticks: range, lowered: Lowered) -> None:
        self._ask, self._segments = probes, list[Segment]()
        self._open(lowered, ticks, probes(lowered))

    def _open(self, lowered: Lowered, ticks: range, asked: Mapping[Any, Node]) -> None:
        self._lowered, self._ticks, self._asked = lowered, ticks, asked
        self.nodes = tuple(dict.fromkeys(asked.values()))
        self._arrays = [np.empty((len(ticks), *node.domain.shape), node.dtype) for node in self.nodes]

    def _close(self, end: int) -> range:
        """Keep the rows before tick `end`, and give the ticks that are left."""
        count = len(range(self._ticks.start, min(self._ticks.stop, end), self._ticks.step))
        arrays = dict(zip(self.nodes, self._arrays, strict=True))
        values = {key: arrays[node][:count] for key, node in self._asked.items()}
        self._segments.append(Segment(self._lowered, self._ticks[:count], values))
        return self._ticks[count:]

    def follow(self, moment: Moment) -> None:
        if moment.lowered is not self._lowered:
            self._open(moment.lowered, self._close(moment.tick), self._ask(moment.lowered))

    def records(self, tick: int) -> Records:
        """Where the rows of a batch that starts at `tick` go."""
        start, every = self._ticks.start, self._ticks.step
        row = max(0, -((start - tick) // every))
        return Records(self._arrays, row, start + row * every - tick, every)

    def finish(self, moment: Moment) -> list[Segment]:
        """The rows up to this moment, in one segment or more."""
        self.follow(moment)
        if self.nodes and moment.tick in self._ticks:
            for array, value in zip(self._arrays, evaluate(self.nodes, moment.state), strict=True):
                array[self._ticks.index(moment.tick)] = value
        self._close(moment.tick + 1)
        return [segment for segment in self._segments if segment.ticks] or self._segments[-1:]
