"""What every run of one model has in common: its length, what it records, and how it starts."""

from __future__ import annotations

import functools
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from cwsrkit.errors import ModelError
from cwsrkit.experiment.measures import Measure, measure
from cwsrkit.expr.graph import FALSE, Node, any_of
from cwsrkit.expr.types import Array
from cwsrkit.model.declarations import Catalogue
from cwsrkit.model.expression import Expr
from cwsrkit.program.lowering import Lowered, lower
from cwsrkit.program.program import Program
from cwsrkit.runtime import results, running
from cwsrkit.runtime.diagnosis import refuse_broken_start
from cwsrkit.runtime.first_values import completed
from cwsrkit.runtime.moment import Moment
from cwsrkit.runtime.recorder import recorded_bytes

Columns = Mapping[str, Array]


def span_of(lowered: Lowered, ticks: Any, every: Any = 1) -> range:
    """The ticks that are recorded. It stops one past the run's last tick."""
    if ticks is None:
        if lowered.shortest_input is None:
            raise ModelError("say how many ticks each run takes, as in ck.sweep(m, 100).")
        ticks = len(lowered.shortest_input.rows)
    count = lowered.clock.ticks(ticks, "the length of a run")
    if count > running.MOST_TICKS:
        raise ModelError(f"a run takes at most 2**53 ticks, and {count:,} were asked for.")
    running.refuse_past_inputs(lowered, 0, count)
    return range(0, count + 1, min(lowered.clock.ticks(every, "every=", 1), running.MOST_TICKS))


class Task:
    """Probes have the keys of `field_probes`, and each measure's place in `measured`.

    They are read at the ticks of `span`, and the results keep the fields of every `thinning`-th of those.
    """

    def __init__(
        self,
        catalogue: Catalogue,
        span: range,
        fields: Sequence[str] = (),
        measured: Sequence[Any] = (),
        until: Expr | None = None,
        thinning: int = 1,
    ) -> None:
        self.catalogue, self.span, self.end = catalogue, span, span.stop - 1
        self.fields, self.measured, self.thinning = fields, measured, thinning
        self.until = None if until is None else running.Until(until)
        self.setup = functools.lru_cache(4)(functools.partial(Setup, self))

    @property
    def kept(self) -> range:
        return self.span[:: self.thinning]

    @property
    def now(self) -> Setup:
        """With the room that earlier runs came to need."""
        return self.setup(lower(self.catalogue))

    def probes(self, lowered: Lowered) -> Mapping[Any, Node]:
        return self.setup(lowered).probes


class Setup:
    """A task under one lowering."""

    def __init__(self, task: Task, lowered: Lowered) -> None:
        self.task, self.lowered = task, lowered
        self.measures: list[Measure] = [measure(lowered, what) for what in task.measured]
        self.probes: dict[Any, Node] = {
            **results.field_probes(lowered, task.fields),
            **{place: item.node for place, item in enumerate(self.measures)},
        }
        self.nodes = tuple(dict.fromkeys(self.probes.values()))
        self.program: Program = lowered.program(self.nodes, task.until.stop(lowered) if task.until else FALSE)
        # What a run's last state is asked besides its probes: whether its lists of near pairs overflow.
        self.is_cramped = any_of(need.rows > need.capacity for need in lowered.reader.needs.values())
        self.record_bytes = recorded_bytes(self.nodes, task.span)
        self._usual: Moment | None = None
        self._usual_for: Collection[str] = ()

    def varies_at_first(self, columns: Columns) -> bool:
        """Whether runs that differ in these columns can differ in their first state, or in its validity."""
        lowered = self.lowered
        return bool(
            lowered.invariants or lowered.reader.needs or not lowered.read_at_first.isdisjoint(columns)
        )

    def origin(self, columns: Columns, run: int) -> Moment:
        own = {name: np.asarray(values[run]) for name, values in columns.items()}
        if self.varies_at_first(columns):
            moment = completed(self.lowered, own)
            refuse_broken_start(moment)
            return moment
        if self._usual is None or self._usual_for != own.keys():
            self._usual, self._usual_for = completed(self.lowered, own), own.keys()
        lowered, state = self._usual
        return Moment(lowered, state._replace(fixed={**state.fixed, **own}))
