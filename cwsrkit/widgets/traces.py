"""Measures through a world's whole past, in a fixed amount of memory.

They are taken by replay, so the world runs the same kernels whether or not it is watched. While it runs flat
out, only a step here and there is replayed, and the rest are filled in once it pauses.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cwsrkit.expr.graph import Node
from cwsrkit.expr.types import Array
from cwsrkit.numpy_kernels.evaluation import evaluate
from cwsrkit.program.lowering import Lowered
from cwsrkit.runtime import running
from cwsrkit.runtime.checkpoints import Checkpoints
from cwsrkit.runtime.moment import Moment
from cwsrkit.runtime.recorder import Recorder
from cwsrkit.runtime.timeline import Timeline
from cwsrkit.widgets.lanes import Lane
from cwsrkit.widgets.measures import Key, Measure

MOST_POINTS = 400
_MOST_VALUES = 1_000_000
# Of those that are no longer on show. Each holds on to a state.
_MEASURES_KEPT = 4
_SLICE_S = 0.1
# A past that would take longer than this to replay stays sampled. The first seconds include compiling.
_PATIENCE_S, _TRIAL_S = 30.0, 3.0
_MOST_CHECKPOINTS = 40
_SHARE_OF_A_CORE = 0.04


@dataclass(frozen=True)
class Table:
    """Each point is the mean over up to `width` ticks. If `is_sampled`, some ticks were not measured."""

    ticks: Array
    columns: dict[Key, Array]
    width: int = 1
    is_sampled: bool = False

    def of(self, role: str) -> dict[str, Array]:
        return {name: values for (kind, name), values in self.columns.items() if kind == role}

    @property
    def note(self) -> str:
        averaged = f"each point is the mean of {self.width:,} ticks" if self.width > 1 else ""
        return "only some ticks are measured" if self.is_sampled else averaged


_NOTHING = Table(np.zeros(0), {})
_TICK = ("#", "tick")


class _Buckets:
    """Sums and counts over equal stretches of ticks, which double in width as the run grows."""

    def __init__(self) -> None:
        self.width, self._places = 1, {_TICK: 0}
        self._totals = np.zeros((2, MOST_POINTS, 1))

    def add(self, ticks: range, values: Mapping[Key, Array]) -> None:
        while ticks[-1] >= self.width * MOST_POINTS:
            halved = self._totals[:, ::2] + self._totals[:, 1::2]
            self._totals, self.width = np.concatenate([halved, np.zeros_like(halved)], axis=1), self.width * 2
        columns = {_TICK: np.array(ticks), **values}
        places = [self._places.setdefault(key, len(self._places)) for key in columns]
        if more := len(self._places) - self._totals.shape[2]:
            self._totals = np.pad(self._totals, [(0, 0), (0, 0), (0, more)])
        found = np.array(list(columns.values()), float).T
        known = np.isfinite(found)
        buckets, starts = np.unique(columns[_TICK] // self.width, return_index=True)
        for totals, part in zip(self._totals, (np.where(known, found, 0), known.astype(float)), strict=True):
            totals[np.ix_(buckets, places)] += np.add.reduceat(part, starts)

    def means(self) -> dict[Key, Array]:
        sums, counts = self._totals[:, self._totals[1, :, 0] > 0]
        return dict(zip(self._places, (sums / np.where(counts > 0, counts, np.nan)).T, strict=True))


class _Start(NamedTuple):
    """A moment to replay from, and how many of its tick's outside changes it has met."""

    moment: Moment
    changes: int = 0

    @property
    def tick(self) -> int:
        return self.moment.tick


def _present_of(timeline: Timeline) -> _Start:
    now = timeline.now
    return _Start(now, len(timeline.changes_between(now.tick, now.tick)))


class _Series:
    """One measure. Every tick before `head` is in `exact`."""

    def __init__(self, measure: Measure, origin: Moment) -> None:
        self.measure, self.head = measure, _Start(origin)
        self.exact, self.samples = _Buckets(), _Buckets()
        self.tip: tuple[Moment, dict[Key, Array]] | None = None
        self.has_checkpoints = False
        self._probes: tuple[Lowered, dict[Key, Node]] | None = None

    def probes(self, lowered: Lowered, now: Moment) -> dict[Key, Node]:
        """The same nodes each time, so that their kernel is compiled once."""
        if self._probes is None or self._probes[0] is not lowered:
            self._probes = lowered, self.measure.probes(lowered, now)
        return self._probes[1]

    def table(self, now: Moment, is_sampled: bool) -> Table:
        samples = self.samples.means()
        later = samples[_TICK] >= self.head.tick
        parts = [self.exact.means(), {key: values[later] for key, values in samples.items()}]
        if self.tip and self.tip[0] is now:
            parts.append({_TICK: np.array([now.tick]), **self.tip[1]})
        columns = {
            key: np.concatenate([part.get(key, np.full(len(part[_TICK]), np.nan)) for part in parts])
            for key in dict.fromkeys(key for part in parts for key in part)
        }
        return Table(columns.pop(_TICK), columns, self.exact.width, is_sampled and self.head.tick < now.tick)


@dataclass(frozen=True, eq=False)
class Past:
    """A reset, or a change to a parameter at tick 0, gives a world another."""

    timeline: Timeline
    origin: Moment

    @staticmethod
    def of(timeline: Timeline) -> Past:
        return Past(timeline, timeline.checkpoints.moments[0])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Past) and self.timeline is other.timeline and self.origin is other.origin


class Trace:
    """The measures of one timeline. `tables` is replaced whole, so any thread may read it."""

    def __init__(self, timeline: Timeline, on_error: Callable[[str], None]) -> None:
        self.timeline, self.past = timeline, Past.of(timeline)
        self.tables: dict[Measure, Table] = {}
        self.lane = Lane(on_error, _SHARE_OF_A_CORE, least_gap_s=0.15)
        self._series: dict[Measure, _Series] = {}
        self._finished: tuple[Moment, set[Measure]] | None = None
        self._to_sample: _Start | None = None
        self._tick_s = self._spent_s = 0.0

    def __getitem__(self, measure: Measure) -> Table:
        return self.tables.get(measure, _NOTHING)

    def is_finished(self, measures: Sequence[Measure]) -> bool:
        done = self._finished
        return not measures or (done is not None and done[0] is self.timeline.now and done[1] >= {*measures})

    def follow(self, measures: Sequence[Measure], is_moving: bool, is_flat_out: bool) -> None:
        if not self.is_finished(measures) and (self.lane.is_rested if is_flat_out else self.lane.is_idle):
            self.lane.submit(lambda: self._work(measures, is_moving, is_flat_out))

    def _wanted(self, measures: Sequence[Measure]) -> list[_Series]:
        if not self._series.keys() >= {*measures}:
            self._spent_s = 0.0
        wanted = {
            item: self._series.pop(item) if item in self._series else _Series(item, self.past.origin)
            for item in measures
        }
        self._series = dict(list(self._series.items())[-_MEASURES_KEPT:]) | wanted
        return list(wanted.values())

    def _work(self, measures: Sequence[Measure], is_moving: bool, is_flat_out: bool) -> None:
        now, wanted = self.timeline.now, self._wanted(list(dict.fromkeys(measures)))
        # A measure that fails is not tried again until something changes.
        self._finished = now, {*measures}
        began, is_done = time.monotonic(), True
        if not is_moving:
            self._measure_tips(wanted, now)
        while not is_flat_out and self._is_worth_sweeping(wanted, now):
            if time.monotonic() > began + _SLICE_S:
                is_done = False
                break
            self._sweep(wanted, now)
        is_behind = any(series.head.tick < now.tick for series in wanted)
        if is_behind and not is_moving and self._left_s(wanted, now) > _TRIAL_S:
            self._sample_checkpoints(wanted, now)
        earlier, self._to_sample = self._to_sample, _present_of(self.timeline) if is_moving else None
        if is_behind and earlier and earlier.tick < now.tick:
            self._sample(wanted, earlier, now)
        self.tables = {item: self.tables[item] for item in self._series if item in self.tables} | {
            series.measure: series.table(now, is_behind) for series in wanted
        }
        self._finished = (now, {*measures}) if is_done and not is_moving else None

    def _measure_tips(self, wanted: list[_Series], now: Moment) -> None:
        for series in wanted:
            if not series.measure.is_of_steps and not (series.tip and series.tip[0] is now):
                probes = series.probes(now.lowered, now)
                found = np.array(evaluate(list(probes.values()), now.state), float).reshape(-1, 1)
                series.tip = now, dict(zip(probes, np.where(np.isfinite(found), found, np.nan), strict=True))

    def _left_s(self, wanted: list[_Series], now: Moment) -> float:
        return (now.tick - min(series.head.tick for series in wanted)) * self._tick_s

    def _is_worth_sweeping(self, wanted: list[_Series], now: Moment) -> bool:
        is_behind = any(series.head.tick < now.tick for series in wanted)
        return is_behind and (self._spent_s < _TRIAL_S or self._left_s(wanted, now) < _PATIENCE_S)

    def _sweep(self, wanted: list[_Series], now: Moment) -> None:
        """Bring on those that are furthest behind, until they can go on together with the next."""
        start = min((series.head for series in wanted), key=lambda head: head.tick)
        last = [series for series in wanted if series.head.tick == start.tick]
        width = sum(len(series.probes(start.moment.lowered, now)) for series in last) + 1
        ahead = [series.head.tick for series in wanted if series not in last]
        began = time.monotonic()
        head = self._replay(
            last, start, min(now.tick, start.tick + _MOST_VALUES // width + 1, *ahead), now, True
        )
        for series in last:
            series.head = head
        seconds = time.monotonic() - began
        tick_s = seconds / (head.tick - start.tick)
        # A slice that had to compile says little about the next.
        self._tick_s, self._spent_s = min(tick_s, self._tick_s * 2 or tick_s), self._spent_s + seconds

    def _sample(self, wanted: list[_Series], start: _Start, now: Moment) -> None:
        self._replay(wanted, start, start.tick + 1, now, False)

    def _sample_checkpoints(self, wanted: list[_Series], now: Moment) -> None:
        fresh = [series for series in wanted if not series.has_checkpoints]
        moments = [moment for moment in self.timeline.checkpoints.moments if moment.tick < now.tick]
        for moment in moments[:: len(moments) // _MOST_CHECKPOINTS + 1] if fresh else ():
            self._sample(fresh, _Start(moment), now)
        for series in fresh:
            series.has_checkpoints = True

    def _replay(self, group: list[_Series], start: _Start, end: int, now: Moment, is_exact: bool) -> _Start:
        """Measure the ticks from `start` towards `end`, for one slice of time. Gives the moment reached."""

        def probes(lowered: Lowered) -> dict[tuple[_Series, Key], Node]:
            return {(item, key): node for item in group for key, node in item.probes(lowered, now).items()}

        # Changes at the last tick may not be final, so the next replay applies those.
        changes = self.timeline.changes_between(start.tick, end - 1)[start.changes :]
        replay = self.timeline.sandbox(Checkpoints([start.moment], 0), changes)
        recorder = Recorder(probes, range(start.tick, end), replay.lowered)
        due = time.monotonic() + _SLICE_S
        if not replay.advance(
            end, recorder, between=lambda: replay.state.tick > start.tick and time.monotonic() > due
        ):
            raise running.halt_error(replay)
        self.timeline.release(replay)
        for _, ticks, values in recorder.finish(replay.now):
            taken = range(ticks.start, min(ticks.stop, replay.state.tick))
            for series in group if taken else ():
                own = {key: found[: len(taken)] for (owner, key), found in values.items() if owner is series}
                (series.exact if is_exact else series.samples).add(taken, own)
        return _present_of(replay)
