"""What each route has been seen to cost, for programs of each size."""

from __future__ import annotations

import functools
from collections import deque
from collections.abc import Callable, Hashable
from typing import NamedTuple

from cwsrkit.route import cost_files

MEASURED, REMEMBERED, PREDICTED = "measured", "remembered", "predicted"
# A prediction may be out by this factor, and a figure from an earlier process by the next.
_DOUBT, _REMEMBERED_DOUBT = 1.6, 1.2
# For a deadline: how much slower than predicted a tick could be.
_WORST_CASE = 8
# A route's first batch pays for cold caches and fresh pages, so one sample is not a measurement.
_FEWEST_SAMPLES, _SAMPLES_KEPT = 2, 5
# A route that lost while the machine was busy gets another chance after this many seconds.
_SHELF_LIFE = 30.0
SURPRISE = 3
_FIRST_SAVE_S, _LONGEST_SAVE_S = 0.2, 10.0


class Timing(NamedTuple):
    """Seconds for a tick: the likeliest, an interval around it, and the worst to plan for."""

    tick_s: float
    low_s: float
    high_s: float
    worst_s: float
    source: str


class Experience:
    """Of one size of program, in any world. A `bucket` is a route, with the activity if that matters to it.

    With a `key`, it is also kept on disk.
    """

    def __init__(self, key: Hashable | None = None) -> None:
        self.ticks = 0
        self.entry_s: dict[str, float] = {}
        self._key, self._remembered = key, dict[str, float]()
        self._samples: dict[str, deque[float]] = {}
        self._seen: dict[str, float] = {}
        self._is_recalled = False
        self._save_in = self._save_every = _FIRST_SAVE_S

    def recall(self) -> None:
        if self._key is not None and not self._is_recalled:
            self._remembered, self._is_recalled = cost_files.read(self._key), True

    def add(self, bucket: str, ticks: int, seconds: float, now: float) -> None:
        samples = self._samples.get(bucket) or self._samples.setdefault(bucket, deque(maxlen=_SAMPLES_KEPT))
        tick_s = seconds / ticks
        # Twice running is a change in the work, and not noise.
        if len(samples) > 1 and min(tick_s, samples[-1]) > SURPRISE * samples[-2]:
            samples = self._samples[bucket] = deque([samples[-1]], _SAMPLES_KEPT)
        samples.append(tick_s)
        self._seen[bucket] = now
        self._save_in -= seconds
        if self._save_in < 0:
            self._save()

    def _save(self) -> None:
        self._save_in = self._save_every = min(2 * self._save_every, _LONGEST_SAVE_S)
        if self._key is not None:
            measured = {
                bucket: min(samples)
                for bucket, samples in list(self._samples.items())
                if len(samples) >= _FEWEST_SAMPLES
            }
            cost_files.write(self._key, cost_files.read(self._key) | measured)

    def latest_s(self, bucket: str) -> float | None:
        samples = self._samples.get(bucket)
        return samples[-1] if samples else None

    def is_measured(self, bucket: str) -> bool:
        if len(self._samples.get(bucket, ())) < _FEWEST_SAMPLES:
            return False
        return max(self._seen.values()) - self._seen[bucket] < _SHELF_LIFE

    def timing(self, bucket: str, predicted_s: float) -> Timing:
        if self.is_measured(bucket):
            # Noise only ever adds time, so the best recent batch is the truest.
            best, second, *_ = ranked = sorted(self._samples[bucket])
            return Timing(best, best, second, ranked[-1], MEASURED)
        # A file may be wrong, so no deadline rests on one.
        worst_s = _WORST_CASE * predicted_s
        if (tick_s := self._remembered.get(bucket)) and bucket not in self._seen:
            return Timing(tick_s, tick_s / _REMEMBERED_DOUBT, tick_s * _REMEMBERED_DOUBT, worst_s, REMEMBERED)
        return Timing(predicted_s, predicted_s / _DOUBT, predicted_s * _DOUBT, worst_s, PREDICTED)


Costs = Callable[[Hashable], Experience]


def private_costs() -> Costs:
    """For costs that were not measured on the real machine, which must steer no other world."""
    return functools.lru_cache(1024)(lambda key: Experience())


SHARED: Costs = functools.lru_cache(1024)(Experience)
