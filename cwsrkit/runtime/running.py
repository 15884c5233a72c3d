"""A run as users ask for it: how far, what to record, when to stop, and a progress bar."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Mapping
from typing import Any, Protocol

import numpy as np
import xarray as xr

from cwsrkit.errors import ModelError, TickError
from cwsrkit.expr.graph import Node
from cwsrkit.fields.layout import WHOLE
from cwsrkit.model.declarations import located
from cwsrkit.model.expression import Expr
from cwsrkit.model.values import Value, truth
from cwsrkit.numpy_kernels.evaluation import evaluate
from cwsrkit.process import uninterrupted
from cwsrkit.program.backend import Refused
from cwsrkit.program.lowering import Lowered, kept_with_lowering
from cwsrkit.runtime import results
from cwsrkit.runtime.culprits import culprit
from cwsrkit.runtime.diagnosis import failure
from cwsrkit.runtime.recorder import Probes, Segment, recorded_bytes
from cwsrkit.runtime.timeline import Timeline

_PATIENCE_S = 2.0
MOST_TICKS = 2**53
_DAY_US = 86_400_000_000


class Stream(Protocol):
    """Takes a run's records in pieces, and so decides where the run pauses."""

    def advance(self, end: int, *options: Any) -> bool: ...

    def finish(self) -> xr.DataTree: ...


OpenStream = Callable[[Timeline, Probes, range, Callable[[list[Segment]], xr.DataTree]], Stream]


class _Progress:
    """A bar that appears once a run has proved long. By default it shows only to a person."""

    def __init__(self, timeline: Timeline, ticks: int, wanted: bool | None) -> None:
        self._timeline, self._start, self._ticks = timeline, timeline.state.tick, ticks
        watched = wanted is None and (
            "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        )
        self._due = time.monotonic() + (0 if wanted else _PATIENCE_S if watched else float("inf"))
        self._bar: Any = None

    def update(self) -> None:
        done = self._timeline.state.tick - self._start
        if self._bar is not None:
            self._bar.update(done - self._bar.n)
        elif time.monotonic() >= self._due:
            with uninterrupted():
                from tqdm.auto import tqdm

            self._bar = tqdm(total=self._ticks, initial=done, unit="tick")

    def close(self) -> None:
        if self._bar is not None:
            self.update()
            self._bar.close()


@kept_with_lowering
def _last_tick(lowered: Lowered) -> int:
    """A date is a count of microseconds since 1970, in 64 bits."""
    start, length = lowered.clock.start, lowered.clock.length
    if start is None or length is None:
        return MOST_TICKS
    first, each = int(np.datetime64(start, "us").astype(int)), int(np.timedelta64(length, "us").astype(int))
    return min(MOST_TICKS, (2**63 - 1 - max(first, 0) - _DAY_US) // max(each, 1))


def refuse_past_inputs(lowered: Lowered, tick: int, ticks: int) -> None:
    """Nor past the last tick that there can be."""
    last = MOST_TICKS if lowered.clock.start is None else _last_tick(lowered)
    if tick + ticks > last:
        most = "2**53 ticks" if last == MOST_TICKS else f"{last:,} ticks before its calendar ends"
        raise ModelError(f"a world can run for at most {most}, and this would take it to {tick + ticks:,}.")
    shortest = lowered.shortest_input
    if shortest is not None and tick + ticks > len(shortest.rows):
        left = len(shortest.rows) - tick
        raise TickError(
            f"{shortest.title} has rows for {left:,} more ticks, and {ticks:,} were asked for. "
            f"Its last row is {lowered.clock.describe(len(shortest.rows) - 1)}. "
            f"Run fewer ticks, or give it more data. The world is still at tick {tick}.",
            tick,
            field=shortest.name,
        )


def halt_error(timeline: Timeline) -> TickError:
    error = failure(timeline.now)
    assert error is not None, "a kernel stopped at a tick that passes every check"
    return error


class Until:
    """A condition on the whole world, which kernels test before each tick."""

    def __init__(self, condition: Expr) -> None:
        self._condition, self._values = condition, dict[Lowered, Value]()

    def _value(self, lowered: Lowered) -> Value:
        if lowered not in self._values:
            with located("until="):
                value = truth(self._condition, lowered.asked(self._condition))
                if value.scale is not None and value.scale.size > 1:
                    raise ModelError(
                        f"`{self._condition}` has a value for each of {value.scale.name}, and one is needed "
                        "for "
                        f"the whole world. Count them, as in ck.count({self._condition}) > 0."
                    )
            self._values[lowered] = value
        return self._values[lowered]

    def stop(self, lowered: Lowered) -> Node:
        return self._value(lowered).node | self._value(lowered).fault

    def holds(self, timeline: Timeline) -> bool:
        (lowered, state), value = timeline.now, self._value(timeline.lowered)
        holds, fault = evaluate([value.node, value.fault], state)
        if fault:
            reader = lowered.reader.fork()
            reader.free_value("(asked)", self._condition)
            cause = culprit(reader, state, self._condition, value.scale or WHOLE, 0)
            message = (
                f"at tick {state.tick}, until= could not decide:\n{cause} The world is still at tick "
                f"{state.tick}."
            )
            raise TickError(message, state.tick)
        return bool(holds)


def take_batch(timeline: Timeline, most: int) -> int:
    """Run one batch of at most `most` ticks, and none past the end of the inputs. Gives how many it ran."""
    start, shortest = timeline.state.tick, timeline.lowered.shortest_input
    end = min(start + most, _last_tick(timeline.lowered) if shortest is None else len(shortest.rows))
    if not timeline.advance(end, between=lambda: timeline.state.tick > start):
        raise halt_error(timeline)
    return timeline.state.tick - start


def run(
    timeline: Timeline,
    ticks: Any,
    record: Any,
    every: Any,
    until: Expr | Callable[[], Any] | None,
    progress: bool | None,
    attrs: Mapping[str, Any],
    open_stream: OpenStream | None = None,
    spill: Callable[[int], OpenStream | None] = lambda needed: None,
) -> xr.DataTree:
    """`spill` is asked for a stream if there is none, and the records do not fit in memory."""
    lowered, start = timeline.lowered, timeline.state.tick
    if ticks is None and lowered.shortest_input is None:
        raise ModelError(
            "say how many ticks to run, as in world.run(100). With until=, that is the most it runs."
        )
    if ticks is None and lowered.shortest_input is not None:
        ticks = len(lowered.shortest_input.rows) - start
    ticks = lowered.clock.ticks(ticks, "the length of a run")
    refuse_past_inputs(lowered, start, ticks)
    span = range(start, start + ticks + 1, min(lowered.clock.ticks(every, "every=", 1), MOST_TICKS))
    probes = results.chosen_fields(lowered, record, span, open_stream is not None)
    try:
        recorder = timeline.recorder(probes, span[:0] if open_stream else span, lowered)
    except ModelError as error:
        is_too_large = isinstance(error.__cause__, Refused)
        open_stream = spill(recorded_bytes(probes(lowered).values(), span)) if is_too_large else None
        if open_stream is None:
            raise
    condition = Until(until) if isinstance(until, Expr) else None
    if condition:
        condition.stop(lowered)
    callback = None if isinstance(until, Expr) else until
    bar = _Progress(timeline, ticks, progress)

    def between() -> bool:
        bar.update()
        return bool(callback and callback())

    def labelled(segments: list[Segment]) -> xr.DataTree:
        return results.record_tree(segments, attrs, record is None, open_stream is not None)

    stream = open_stream(timeline, probes, span, labelled) if open_stream else None

    def result() -> xr.DataTree:
        return stream.finish() if stream else labelled(recorder.finish(timeline.now))

    records = None
    try:
        stop = condition.stop if condition else None
        end, options = start + ticks, (stop, 1 if callback else None, between)
        finished = stream.advance(end, *options) if stream else timeline.advance(end, recorder, *options)
        if not finished and not (condition and condition.holds(timeline)):
            raise halt_error(timeline)
        # The ticks have been taken, so an interrupt must not lose their records.
        with uninterrupted():
            records = result()
    except (TickError, KeyboardInterrupt) as error:
        error.partial = result() if records is None else records  # type: ignore[union-attr]
        raise
    finally:
        bar.close()
    return records
