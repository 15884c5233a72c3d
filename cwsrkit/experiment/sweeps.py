"""`ck.sweep`: a model run at every point of a grid of parameters, scenarios and seeds."""

from __future__ import annotations

import contextlib
import os
import warnings
from collections import Counter
from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cwsrkit.errors import ModelError, TickError
from cwsrkit.experiment.design import Design, designed
from cwsrkit.experiment.ensemble import Ensemble, batching_text, in_memory
from cwsrkit.experiment.job import Job, Maker, Piece
from cwsrkit.experiment.labelling import FAILED
from cwsrkit.experiment.progress import progress_bar
from cwsrkit.experiment.sheets import Sheet
from cwsrkit.experiment.summaries import statistics_of
from cwsrkit.model.expression import Expr
from cwsrkit.model.model import Model
from cwsrkit.runtime import results
from cwsrkit.runtime.backends import router_for

# How long a piece takes, which is what an interrupt may lose.
_PIECE_S = 1.0


def _local_pieces(maker: Maker, missing: Sequence[range]) -> Generator[Piece]:
    for runs in missing:
        while runs:
            piece = maker.piece(runs, _PIECE_S)
            runs = runs[len(piece.runs) :]
            yield piece


class _Held:
    """Pieces in memory. `Journal` is the same on disk."""

    def __init__(self, job: Job) -> None:
        self._grid, self.missing = job.design.coordinates, [range(job.design.size)]
        self._sheets: list[Sheet] = []
        self._ways: Counter[str] = Counter()

    def add(self, piece: Piece) -> None:
        self._sheets += piece.sheets
        self._ways.update(piece.ways)

    def partial(self, attrs: Mapping[str, Any]) -> Ensemble | None:
        return self.finish(attrs) if self._sheets else None

    def finish(self, attrs: Mapping[str, Any]) -> Ensemble:
        return in_memory(self._sheets, self._grid, {**attrs, "batching": batching_text(self._ways)})


def _checked(job: Job, model: Model, is_stored: bool) -> dict[str, Any]:
    """Refuse now what would fail every run, and give the attributes of the results."""
    setup = job.task(model).now
    job.design.check(setup.lowered)
    router_for(job.route)
    fields = {node for key, node in setup.probes.items() if isinstance(key, tuple)}
    kept = 0 if job.function or is_stored else results.recorded_bytes(fields, setup.task.kept)
    if refusal := results.memory_refusal(setup.record_bytes + kept * job.design.size):
        raise ModelError(
            f"the records of {job.design.size:,} runs are refused by the {refusal}. Keep less of each "
            "(record=, every=, summary=), or let the sweep write them to disk with store=."
            + " With a summary, a run holds every tick until it ends."
            * (setup.task.thinning > 1)
        )
    attrs: dict[str, Any] = {"model": model.name}
    left_out = results.micro_fields(setup.lowered)
    if job.record is None and not job.function and not job.with_micro and left_out:
        attrs |= {
            "left_out": left_out,
            "note": f"Micro fields were not kept. Ask with record={left_out[:1]}.",
        }
    return attrs


def _report(design: Design, out: Ensemble, cause: Exception | None) -> None:
    if FAILED not in out.children:
        return
    errors = out.children[FAILED].dataset["error"].values.reshape(-1)
    failed = np.flatnonzero(pd.notna(errors))
    first = f"with {design.describe(int(failed[0]))}:\n{errors[failed[0]]}"
    if len(failed) == len(errors):
        error = TickError(f"every run failed. The first was {first}")
        error.partial = out
        raise error from cause
    warnings.warn(
        f"{len(failed):,} of {len(errors):,} runs failed, and are NaN in the results. "
        f"The result's .failures lists them. The first was {first}",
        stacklevel=3,
    )


def swept(
    design: Design,
    ticks: Any,
    record: Any,
    every: Any,
    until: Any,
    summary: Any,
    route: Any,
    client: Any,
    store: Any,
    progress: bool | None,
) -> tuple[Ensemble, Exception | None]:
    """The results, and the first error that a run raised in this process."""
    if not isinstance(until, Expr | None):
        raise ModelError(f"a sweep's until= takes a condition, such as level < 0.1, not {until!r}.")
    function = summary if callable(summary) and not isinstance(summary, Expr) else None
    statistics = {} if summary is None or function else statistics_of(summary)
    first, record = design.model(0), [] if statistics and record is None else record
    job = Job(design, ticks, every, until, record, statistics, function, route).settled(first)
    attrs, maker = _checked(job, first, store is not None), Maker(job, first=first)
    with contextlib.ExitStack() as stack:
        kept: Any = _Held(job)
        if store is not None:
            from cwsrkit.experiment.journal import opened

            kept = stack.enter_context(opened(store, job))
        if client is None:
            pieces = _local_pieces(maker, kept.missing)
        else:
            from cwsrkit.experiment.cluster import cluster_pieces

            pieces = cluster_pieces(client, job, kept.missing)
        done = design.size - sum(map(len, kept.missing))
        try:
            with progress_bar(progress, design.size, "run", done) as advance, contextlib.closing(pieces):
                for piece in pieces:
                    kept.add(piece)
                    advance(len(piece.runs))
        except KeyboardInterrupt as interrupt:
            interrupt.partial = kept.partial(attrs)  # type: ignore[attr-defined]
            raise
        return kept.finish(attrs), maker.first_error


def sweep(
    model: Model | Callable[..., Model],
    ticks: Any = None,
    *,
    params: Mapping[Any, Any] | None = None,
    scenarios: Mapping[Any, Mapping[Any, Any]] | pd.DataFrame | None = None,
    seeds: Any = 1,
    record: Any = None,
    every: Any = 1,
    until: Expr | None = None,
    summary: Any = None,
    route: Any = "auto",
    client: Any = None,
    store: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
) -> Ensemble:
    """Run a model for every combination of `params`, `scenarios` and `seeds`, and label the results.

    Each run is the one that `World(model, seed, params=...)` would make, to the bit. `params` gives a list
    of values for each name, or one value for all runs. `scenarios` are named settings, or the rows of a
    table. `seeds` is a list or a count. In place of a model, give a function that makes one: it receives the
    names that it takes. `record`, `every` and `until` are those of `World.run`.

    `summary` keeps a little of each run in place of its records: a dict such as
    `{"peak": ("town.sick", "max")}`, or a function of what `World.run` returns.

    With `client`, a Dask client, the runs are made on its cluster. With `store`, a folder, results go to
    disk as they come, and the same call resumes a sweep that was cut short. A run that fails is NaN in the
    results, and is listed in their `failures`.
    """
    design = designed(model, params, scenarios, seeds)
    out, cause = swept(design, ticks, record, every, until, summary, route, client, store, progress)
    _report(design, out, cause)
    return out
