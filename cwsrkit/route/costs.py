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
_SAMPLES_KEPT = 5
# First batches pay for cold caches and fresh pages, so a pace is known only once it has stopped improving.
_IMPROVING = 0.6
# A route that lost, perhaps while the machine was busy, may be tried again after this many times what has
# been spent on it, within these seconds. Each new trial is waited for four times as long.
_PATIENCE, _SHELF_LIFE = 20, (0.3, 30.0)
SURPRISE = 3
_FIRST_SAVE_S, _LONGEST_SAVE_S = 0.2, 10.0


class Timing(NamedTuple):
    """Seconds for a tick: the likeliest, an interval around it, and the worst to plan for."""

    tick_s: float
    low_s: float
    high_s: float
    worst_s: float
    source: str


class _Samples:
    """Of one bucket: the seconds for a tick in its latest batches, and the length of the last."""

    __slots__ = ("is_steady", "paces", "seen", "spent_s", "ticks", "trials")

    def __init__(self) -> None:
        self.paces: deque[float] = deque(maxlen=_SAMPLES_KEPT)
        self.is_steady, self.ticks, self.trials, self.seen, self.spent_s = False, 0, 0, 0.0, 0.0


class Experience:
    """Of one size of program, in any world. A `bucket` is a route, with the activity if that matters to it.

    With a `key`, it is also kept on disk.
    """

    def __init__(self, key: Hashable | None = None) -> None:
        self.ticks = self.worlds = 0
        self.entry_s: dict[str, float] = {}
        self._key, self._remembered = key, dict[str, float]()
        self._samples: dict[str, _Samples] = {}
        self._is_recalled = False
        self._save_in = self._save_every = _FIRST_SAVE_S
        # It moves only while such a program runs, so a pause makes nothing stale.
        self._age_s = 0.0

    def recall(self) -> None:
        if self._key is not None and not self._is_recalled:
            self._remembered, self._is_recalled = cost_files.read(self._key), True

    def add(self, bucket: str, ticks: int, seconds: float) -> None:
        samples = self._samples.get(bucket) or self._samples.setdefault(bucket, _Samples())
        tick_s, paces = seconds / ticks, samples.paces
        if samples.seen != self._age_s and self._is_stale(samples):
            samples.is_steady, samples.trials, paces = False, samples.trials + 1, deque(maxlen=_SAMPLES_KEPT)
        if not samples.is_steady:
            samples.is_steady = bool(paces) and tick_s >= _IMPROVING * min(paces)
        # Twice running is a change in the work, and not noise.
        elif tick_s > SURPRISE * paces[-2] < paces[-1]:
            paces = deque([paces[-1]], _SAMPLES_KEPT)
        paces.append(tick_s)
        self._age_s += seconds
        samples.paces, samples.ticks, samples.seen = paces, ticks, self._age_s
        samples.spent_s += seconds
        self._save_in -= seconds
        if self._save_in < 0:
            self._save()

    def _save(self) -> None:
        self._save_in = self._save_every = min(2 * self._save_every, _LONGEST_SAVE_S)
        if self._key is not None:
            found = {
                bucket: min(item.paces) for bucket, item in list(self._samples.items()) if item.is_steady
            }
            cost_files.write(self._key, cost_files.read(self._key) | found)

    def _is_stale(self, samples: _Samples) -> bool:
        shelf_s = min(max(_PATIENCE * samples.spent_s, _SHELF_LIFE[0]), _SHELF_LIFE[1])
        return self._age_s - samples.seen > shelf_s * 4 ** min(samples.trials, 3)

    def latest(self, bucket: str) -> tuple[float, int] | None:
        """The pace and the length of the last batch."""
        samples = self._samples.get(bucket)
        return (samples.paces[-1], samples.ticks) if samples and samples.paces else None

    def is_measured(self, bucket: str) -> bool:
        samples = self._samples.get(bucket)
        return samples is not None and samples.is_steady and not self._is_stale(samples)

    def timing(self, bucket: str, predicted_s: float) -> Timing:
        if self.is_measured(bucket):
            # Noise only ever adds time, so the best recent batch is the truest.
            best, second, *_ = ranked = sorted(self._samples[bucket].paces)
            return Timing(best, best, second, ranked[-1], MEASURED)
        # A file may be wrong, so no deadline rests on one.
        worst_s = _WORST_CASE * predicted_s
        if (tick_s := self._remembered.get(bucket)) and bucket not in self._samples:
            return Timing(tick_s, tick_s / _REMEMBERED_DOUBT, tick_s * _REMEMBERED_DOUBT, worst_s, REMEMBERED)
        return Timing(predicted_s, predicted_s / _DOUBT, predicted_s * _DOUBT, worst_s, PREDICTED)


Costs = Callable[[Hashable], Experience]


def private_costs() -> Costs:
    """For costs that were not measured on the real machine, which must steer no other world."""
    return functools.lru_cache(1024)(lambda key: Experience())


SHARED: Costs = functools.lru_cache(1024)(Experience)
