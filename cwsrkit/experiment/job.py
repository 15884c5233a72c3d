"""A sweep as one value, which can be sent to a worker, and the making of any part of it."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from cwsrkit.errors import ModelError, RouteError
from cwsrkit.experiment import labelling
from cwsrkit.experiment.design import SEEDS, Design
from cwsrkit.experiment.runner import Runner
from cwsrkit.experiment.sheets import Sheet
from cwsrkit.experiment.summaries import Statistic
from cwsrkit.experiment.task import Columns, Task, span_of
from cwsrkit.model.expression import Expr
from cwsrkit.model.model import Model
from cwsrkit.program.lowering import Lowered, lower
from cwsrkit.runtime import results
from cwsrkit.runtime.recorder import recorded_bytes


class Piece(NamedTuple):
    """Some runs in a row. `ways` counts how they were made, and `seconds` is how long that took."""

    runs: range
    sheets: list[Sheet]
    ways: Mapping[str, int]
    seconds: float


@dataclass(frozen=True, eq=False)
class Job:
    """Without `record`, it keeps macro and meso fields, and micro fields too if `with_micro`."""

    design: Design
    ticks: Any
    every: Any
    until: Expr | None
    record: Any
    statistics: Mapping[str, Statistic]
    function: Callable[..., Any] | None
    route: Any
    with_micro: bool = False

    def _fields(self, lowered: Lowered, span: range) -> list[str]:
        if self.record is None:
            left_out = [] if self.with_micro else results.micro_fields(lowered)
            return [name for name in lowered.quantities if name not in left_out]
        probes = results.chosen_fields(lowered, self.record, span)(lowered)
        return [name for name in lowered.quantities if (name, 0) in probes]

    def task(self, model: Model) -> Task:
        lowered = lower(model.snapshot())
        span = span_of(lowered, self.ticks, self.every)
        fields = self._fields(lowered, span)
        for name in (labelling.FAILED, *[labelling.SUMMARY] * bool(self.statistics)):
            if self.function is None and any(field.partition(".")[0] == name for field in fields):
                raise ModelError(
                    f"a sweep's results keep the name {name!r} for themselves. Rename that scale."
                )
        if not self.statistics:
            return Task(lowered.catalogue, span, fields, until=self.until)
        # A statistic is of every tick, however few of them the records keep.
        measured = [item.what for item in self.statistics.values()]
        return Task(lowered.catalogue, range(span.stop), fields, measured, self.until, span.step)

    def settled(self, model: Model) -> Job:
        """With the default for micro fields: they are kept if they are small and nobody comes or goes."""
        lowered = lower(model.snapshot())
        nodes = results.field_probes(lowered, results.micro_fields(lowered)).values()
        size = recorded_bytes(nodes, span_of(lowered, self.ticks, self.every))
        if self.function:
            return replace(self, with_micro=size <= results.MICRO_RECORD_BYTES)
        is_steady = not any(node.domain in lowered.turning for node in nodes)
        return replace(self, with_micro=is_steady and size * self.design.size <= results.MICRO_RECORD_BYTES)


def failed_piece(runs: range, error: BaseException) -> Piece:
    return Piece(runs, labelling.failure_sheets(dict.fromkeys(range(len(runs)), error), runs), {}, 0.0)


class Maker:
    """Makes the pieces of a job in one process. It keeps the latest model, with its kernels."""

    def __init__(self, job: Job, workers: int | None = None, first: Model | None = None) -> None:
        self._job, self._workers, self._first = job, workers, first
        self._group = -1
        self.first_error: Exception | None = None

    def _runner_for(self, run: int) -> Runner:
        design = self._job.design
        if (group := run // design.runs_of_a_model) != self._group:
            model = self._first if self._first is not None and not group else design.model(run)
            self._runner = Runner(
                self._job.task(model), self._job.route, design.runs_of_a_model, self._workers
            )
            self._group = group
        return self._runner

    def _attrs(self, run: int) -> dict[str, Any]:
        settings = self._job.design.settings(run)
        return {"model": self._runner.task.catalogue.name, SEEDS: settings.pop(SEEDS), "params": settings}

    def _columns(self, runs: range) -> Columns | None:
        """None if only some of the runs may be at fault. A later model may refuse what the first took."""
        try:
            return self._job.design.columns(self._runner.task.now.lowered, runs)
        except ModelError:
            if len(runs) == 1:
                raise
            return None

    def piece(self, runs: range, seconds: float) -> Piece:
        """The first of `runs`, and as many more of the same model as fit in a block and about `seconds`."""
        job, began, together = self._job, time.perf_counter(), self._job.design.runs_of_a_model
        runs = runs[: together - runs.start % together]
        try:
            runner = self._runner_for(runs.start)
            runs = runs[: runner.most_runs]
            while (columns := self._columns(runs)) is None:
                runs = runs[: len(runs) // 2]
        except RouteError:
            raise
        except Exception as error:
            self.first_error = self.first_error or error
            return failed_piece(runs, error)
        before = Counter(runner.counts)
        # A summary's function takes far longer than a small run, and is called once the block is whole.
        block = runner.run(columns, seconds / (1 if job.function is None else 50))
        runs, values = runs[: block.done], block.values()
        if job.function is not None:
            sheets = labelling.function_sheets(block, values, runs.start, job.function, self._attrs)
        else:
            summaries = labelling.statistic_sheets(block, values, runs.start, job.statistics)
            sheets = [*labelling.field_sheets(block, values, runs.start), *summaries]
        self.first_error = self.first_error or next(iter(block.errors.values()), None)
        sheets += labelling.failure_sheets(block.errors, runs)
        return Piece(runs, sheets, dict(runner.counts - before), time.perf_counter() - began)
