"""A run as users ask for it: how far, what to record, when to stop, and a progress bar."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Mapping
from typing import Any

import xarray as xr

from cwsrkit.errors import ModelError, TickError
from cwsrkit.expr.graph import FALSE
from cwsrkit.fields.layout import WHOLE
from cwsrkit.model.declarations import located
from cwsrkit.model.expression import Expr
from cwsrkit.model.values import truth
from cwsrkit.numpy_kernels.evaluation import evaluate
from cwsrkit.program.lowering import Lowered
from cwsrkit.runtime import results
from cwsrkit.runtime.diagnosis import culprit, failure
from cwsrkit.runtime.timeline import Timeline

_PATIENCE_S = 2.0
MOST_TICKS = 2**53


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
            from tqdm.auto import tqdm

            self._bar = tqdm(total=self._ticks, initial=done, unit="tick")

    def close(self) -> None:
        if self._bar is not None:
            self.update()
            self._bar.close()


def refuse_past_inputs(lowered: Lowered, tick: int, ticks: int) -> None:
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
    error = failure(timeline.lowered, timeline.state)
    assert error is not None, "a kernel stopped at a tick that passes every check"
    return error


class _Until:
    """A condition on the whole world, which kernels test before each tick."""

    def __init__(self, lowered: Lowered, condition: Expr) -> None:
        self._reader, self._condition = lowered.reader.fork(), condition
        with located("until="):
            self._reader.claim_draws("until", [condition], None)
            value = truth(condition, self._reader.value(condition))
            if value.scale is not None and value.scale.size > 1:
                raise ModelError(
                    f"`{condition}` has a value for each of {value.scale.name}, and one is needed for the "
                    f"whole world. Count them, as in ck.count({condition}) > 0."
                )
        self._value, self.stop = value, value.node | value.fault

    def holds(self, timeline: Timeline) -> bool:
        state = timeline.state
        holds, fault = evaluate([self._value.node, self._value.fault], state)
        if fault:
            cause = culprit(self._reader, state, self._condition, self._value.scale or WHOLE, 0)
            message = f"at tick {state.tick}, until= could not decide:\n{cause}"
            raise TickError(f"{message} The world is still at tick {state.tick}.", state.tick)
        return bool(holds)


def run(
    timeline: Timeline,
    ticks: Any,
    record: Any,
    every: Any,
    until: Expr | Callable[[], Any] | None,
    progress: bool | None,
    attrs: Mapping[str, Any],
) -> xr.DataTree:
    lowered, start = timeline.lowered, timeline.state.tick
    if ticks is None and lowered.shortest_input is None:
        raise ModelError(
            "say how many ticks to run, as in world.run(100). With until=, that is the most it runs."
        )
    if ticks is None and lowered.shortest_input is not None:
        ticks = len(lowered.shortest_input.rows) - start
    ticks = lowered.clock.ticks(ticks, "the length of a run")
    if start + ticks > MOST_TICKS:
        raise ModelError(f"a world can run for at most 2**53 ticks, and {ticks:,} were asked for.")
    refuse_past_inputs(lowered, start, ticks)
    span = range(start, start + ticks + 1, min(lowered.clock.ticks(every, "every=", 1), MOST_TICKS))
    fields, left_out = results.chosen_fields(lowered, record, span)
    probes = results.field_probes(lowered, fields)
    recorder = timeline.recorder(results.flat(probes), span)
    condition = _Until(lowered, until) if isinstance(until, Expr) else None
    callback = None if isinstance(until, Expr) else until
    bar = _Progress(timeline, ticks, progress)

    def between() -> bool:
        bar.update()
        return bool(callback and callback())

    def result() -> xr.DataTree:
        values = recorder.finish(timeline.state)
        return results.tree(lowered, probes, values, recorder.ticks, attrs, left_out)

    try:
        stop = condition.stop if condition else FALSE
        finished = timeline.advance(start + ticks, recorder, stop, 1 if callback else None, between)
        if not finished and not (condition and condition.holds(timeline)):
            raise halt_error(timeline)
    except (TickError, KeyboardInterrupt) as error:
        error.partial = result()  # type: ignore[union-attr]
        raise
    finally:
        bar.close()
    return result()
