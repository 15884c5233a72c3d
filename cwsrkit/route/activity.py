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
_LONGEST_BURST, _SHORT_READINGS = 2, 3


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
    """`share` moves in steps, so that sampling noise does not unsettle a plan.

    A rise must last a few ticks, so that a burst passes unheeded. A fall must be seen again and again, the
    more often the more falls have been short.
    """

    def __init__(self) -> None:
        self.share: float | None = None
        self._readings = self._sparse = self._fell_at = 0
        self._high, self._lows, self._lows_needed = list[float](), 0, 1

    @property
    def sparse_share(self) -> float:
        """Of the readings so far."""
        return self._sparse / max(self._readings, 1)

    @property
    def wants_next_tick(self) -> bool:
        return bool(self._high)

    def read(self, share: float) -> bool:
        """Whether the activity has moved."""
        share, known = max(share, _LEAST), self.share or _LEAST
        if share > known * _STEP and len(self._high) < _LONGEST_BURST:
            self._high.append(share)
            return False
        share, self._high = min([share, *self._high]), []
        self._readings, self._sparse = self._readings + 1, self._sparse + (share < SPARSE)
        self._lows = self._lows + 1 if share < known / _STEP else 0
        if self._lows == self._lows_needed:
            self._fell_at = self._readings
        elif share > known * _STEP and self._fell_at:
            is_short = self._readings - self._fell_at <= _SHORT_READINGS
            self._lows_needed = self._lows_needed * 3 if is_short else 1
        elif self.share is not None and share <= known * _STEP:
            return False
        self.share, self._lows = float(_STEP ** round(math.log(share, _STEP))), 0
        return True
