"""What each route has been seen to cost, for programs of each size."""

from __future__ import annotations

import functools
from collections import defaultdict, deque
from collections.abc import Callable

from cwsrkit.program.program import Size

# A route's first batch pays for cold caches and fresh pages, so one sample is not a measurement.
_FEWEST_SAMPLES = 2
_SAMPLES_KEPT = 5
# A route that lost while the machine was busy gets another chance after this many seconds.
_SHELF_LIFE = 30.0


class Experience:
    """Of one size of program, in any world."""

    def __init__(self) -> None:
        self.ticks = 0
        self._samples: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=_SAMPLES_KEPT))
        self._seen: dict[str, float] = {}

    def add(self, route: str, ticks: int, seconds: float, now: float) -> None:
        self.ticks += ticks
        self._samples[route].append(seconds / ticks)
        self._seen[route] = now

    def tick_s(self, route: str) -> float | None:
        # Noise only ever adds time, so the best recent batch is the truest.
        return min(self._samples[route], default=None)

    def is_measured(self, route: str) -> bool:
        if len(self._samples[route]) < _FEWEST_SAMPLES:
            return False
        return max(self._seen.values()) - self._seen[route] < _SHELF_LIFE


Costs = Callable[[Size], Experience]


def no_costs() -> Costs:
    return functools.lru_cache(1024)(lambda size: Experience())


SHARED = no_costs()
