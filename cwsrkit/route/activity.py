"""Gauges the share of entities that one tick changes, from a sample of rows."""

from __future__ import annotations

import functools
import math
from collections import defaultdict

import numpy as np

from cwsrkit.expr.types import Array
from cwsrkit.program.program import Program, State
from cwsrkit.route.forms import SPARSE

_RUNS, _RUN_ROWS, _MOST_COLUMNS = 256, 8, 8
# The sample cannot tell shares under this apart.
_LEAST = 1 / (_RUNS * _RUN_ROWS)
_STEP = 4


@functools.lru_cache(8)
def _sample(rows: int) -> Array:
    if rows <= _RUNS * _RUN_ROWS:
        return np.arange(rows)
    # The golden ratio keeps the runs from lining up with a grid's columns.
    starts = np.sort(np.arange(_RUNS) * 0.6180339887498949 % 1 * (rows - _RUN_ROWS)).astype(int)
    return (starts[:, None] + np.arange(_RUN_ROWS)).ravel()


def changed_share(program: Program, before: State, after: State) -> float:
    by_size = defaultdict(list)
    for name, node in program.updates.items():
        if node.op != "push":
            by_size[node.domain.size].append(name)
    rows = max(by_size, default=1)
    names, sample = by_size[rows], _sample(rows)
    changed = np.zeros(len(sample), bool)
    for name in names[:: len(names) // _MOST_COLUMNS + 1]:
        changed |= np.take(before.moving[name], sample) != np.take(after.moving[name], sample)
    return float(changed.mean())


class Gauge:
    """`share` moves in steps, so that sampling noise does not unsettle a plan."""

    def __init__(self) -> None:
        self.share: float | None = None
        self._readings = self._sparse = 0

    @property
    def sparse_share(self) -> float:
        """Of the readings so far."""
        return self._sparse / max(self._readings, 1)

    def read(self, share: float) -> bool:
        """Whether the activity has moved."""
        self._readings, self._sparse = self._readings + 1, self._sparse + (share < SPARSE)
        level = math.log(max(share, _LEAST), _STEP)
        if self.share is not None and abs(level - math.log(self.share, _STEP)) <= 1:
            return False
        self.share = float(_STEP ** math.floor(level + 0.5))
        return True
