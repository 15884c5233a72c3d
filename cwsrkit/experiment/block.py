"""The raw records of some runs of one model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from cwsrkit.experiment.task import Setup
from cwsrkit.expr.types import Array
from cwsrkit.runtime.growth import widened
from cwsrkit.runtime.recorder import Segment


class Block:
    """Each array is (run, tick, ...). `rows` says how many ticks of each run are real, and none if it failed.

    Kernels write into `arrays`, which follow the setup's nodes. Only the first `done` runs have been made.
    """

    def __init__(self, setup: Setup, runs: int) -> None:
        self.setup, self.lowered = setup, setup.lowered
        shape = runs, len(setup.task.span)
        self.arrays = [np.zeros((*shape, *node.domain.shape), node.dtype) for node in setup.nodes]
        self.rows, self.done = np.zeros(runs, int), 0
        self.errors: dict[int, Exception] = {}
        self._apart: dict[int, Sequence[Segment]] = {}

    def finish(self, runs: Any, tick: Any) -> None:
        """Say at which tick some runs ended."""
        self.rows[runs] = tick // self.setup.task.span.step + 1

    def keep(self, run: int, segments: Sequence[Segment], tick: int) -> None:
        """The records of a run that was made by itself, and may have outgrown the arrays."""
        self._apart[run] = segments
        self.finish(run, tick)

    def fail(self, run: int, error: Exception) -> None:
        # A traceback would keep the run's whole state alive.
        self.rows[run], self.errors[run] = 0, error.with_traceback(None)

    def values(self) -> dict[Any, Array]:
        """By the probes' keys. What is not a real row is 0, or -1 among ids, which stands for nobody."""
        arrays = dict(zip(self.setup.nodes, self.arrays, strict=True))
        values = {key: arrays[node][: self.done] for key, node in self.setup.probes.items()}
        populations = {(scale.name, 0) for scale in self.lowered.commit.populations}
        for run, segments in self._apart.items():
            row = 0
            for lowered, ticks, found in segments:
                for key, part in found.items():
                    self._make_room(values, key, part, key in populations)
                    rows = values[key][run, row : row + len(ticks)]
                    rows[...] = -(key in populations)
                    rows[tuple(map(slice, part.shape))] = part
                row += len(ticks)
                if sum(lowered.capacities.values()) > sum(self.lowered.capacities.values()):
                    self.lowered = lowered
        unreal = np.arange(len(self.setup.task.span)) >= self.rows[: self.done, None]
        for key, array in values.items() if unreal.any() else ():
            array[unreal] = -(key in populations)
        return values

    def _make_room(self, values: dict[Any, Array], key: Any, part: Array, is_ids: bool) -> None:
        shape = self.done, len(self.setup.task.span), *part.shape[1:]
        if key not in values:
            values[key] = np.zeros(shape, part.dtype)
        elif values[key].shape < shape:
            values[key] = (
                widened(values[key] + 1, shape, False) - 1 if is_ids else widened(values[key], shape, False)
            )
