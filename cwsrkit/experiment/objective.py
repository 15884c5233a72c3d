"""The loss at any parameters, from runs that are made as a sweep makes them."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from cwsrkit.errors import TickError
from cwsrkit.experiment.design import seed_column
from cwsrkit.experiment.losses import Loss
from cwsrkit.experiment.observations import Series
from cwsrkit.experiment.runner import Runner
from cwsrkit.experiment.space import Space
from cwsrkit.experiment.task import Columns, Task, span_of
from cwsrkit.expr.random import SEED
from cwsrkit.expr.subnormals import flushed
from cwsrkit.expr.types import Array
from cwsrkit.model.declarations import ParamDeclaration
from cwsrkit.program.lowering import Lowered

_EXPECTED_POINTS, _POINTS_AT_ONCE = 200, 16


class Objective:
    """The mean over the seeds is compared with the data. Every point meets the same luck.

    A point at which any run fails has an infinite loss. `points` and `losses` remember each that was tried.
    """

    def __init__(
        self,
        lowered: Lowered,
        series: Sequence[Series],
        losses: Sequence[Loss],
        space: Space,
        seeds: Array,
        fixed: Mapping[str, Array],
        route: Any,
    ) -> None:
        self.series, self.measures, self.space, self.seeds, self.fixed = series, losses, space, seeds, fixed
        counts_steps = any(item.period for item in series)
        every = 1 if counts_steps else math.gcd(*(int(np.gcd.reduce(item.ticks)) for item in series))
        span = span_of(lowered, max(item.end for item in series), max(1, every))
        self.task = Task(lowered.catalogue, span, measured=[item.what for item in series])
        size = len(seeds) * len(space)
        self._runner = Runner(self.task, route, _EXPECTED_POINTS * size, at_once=_POINTS_AT_ONCE * size)
        self.observed = np.concatenate([item.values for item in series])
        ends = np.cumsum([0, *(len(item.values) for item in series)])
        self.parts = [slice(*pair) for pair in zip(ends, ends[1:], strict=False)]
        self.points, self.losses = list[Array](), list[float]()
        self.first_error: Exception | None = None
        self.on_trials: Callable[[int], object] = lambda count: None

    def columns(self, points: Array) -> Columns:
        """For each point, a run for each seed."""
        lowered, count, found = self.task.now.lowered, len(points) * len(self.seeds), {}
        for name, place in self.space.places.items():
            parameter = lowered.catalogue.find(name, ParamDeclaration)
            values = flushed(points[:, place].astype(parameter.kind.dtype))
            found[name] = np.repeat(
                values[:, 0] if values.shape[1:] == (1,) else values, len(self.seeds), axis=0
            )
        found |= {name: np.broadcast_to(value, (count, *value.shape)) for name, value in self.fixed.items()}
        return found | {SEED.attr: np.tile(seed_column(self.seeds), len(points))}

    def picked(self, recorded: Sequence[Array]) -> Array:
        """From each series' (run, tick, ...), the values that were observed, as (run, observation)."""
        pairs = zip(self.series, recorded, strict=True)
        return np.concatenate(
            [item.simulated(x, self.task.span.step) for item, x in pairs], axis=1, dtype=float
        )

    def runs(self, points: Array) -> Array:
        """As (point, seed, observation), with NaN for a run that failed."""
        columns, done = self.columns(points), 0
        found = np.empty((len(points) * len(self.seeds), len(self.observed)))
        while done < len(found):
            block = self._runner.run({name: values[done:] for name, values in columns.items()})
            values = block.values()
            part = self.picked([values[place] for place in range(len(self.series))])
            found[done : done + block.done] = np.where(block.rows[: block.done, None] > 0, part, np.nan)
            done += block.done
            self.first_error = self.first_error or next(iter(block.errors.values()), None)
        return found.reshape(len(points), len(self.seeds), -1)

    def loss_of(self, simulated: Array) -> float:
        if not np.isfinite(simulated).all():
            return math.inf
        pairs = zip(self.measures, self.parts, strict=True)
        with np.errstate(over="ignore"):
            total = sum(loss(simulated[part], self.observed[part]) for loss, part in pairs)
        return total if math.isfinite(total) else math.inf

    def means(self, points: Array) -> Array:
        """As (point, observation). Each point counts as a trial."""
        found = np.concatenate(
            [
                self.runs(points[at : at + self._at_once]).mean(axis=1)
                for at in range(0, len(points), self._at_once)
            ]
        )
        self.points += list(np.array(points))
        self.losses += map(self.loss_of, found)
        self.on_trials(len(points))
        return found

    @property
    def _at_once(self) -> int:
        return max(1, 4_000_000 // (len(self.seeds) * len(self.observed)))

    def __call__(self, points: Array) -> Array:
        self.means(points)
        return np.array(self.losses[-len(points) :])

    def _by_series(self, which: str, simulated: Array, observed: Array | None) -> Array:
        observed = self.observed if observed is None else observed
        parts = [
            math.sqrt(loss.weight)
            * getattr(loss, which)(*np.broadcast_arrays(simulated[..., part], observed[..., part]))
            for loss, part in zip(self.measures, self.parts, strict=True)
        ]
        return np.concatenate(parts, axis=-1)

    def residuals(self, simulated: Array, observed: Array | None = None) -> Array:
        return self._by_series("residual", simulated, observed)

    def residual_slopes(self, simulated: Array, observed: Array | None = None) -> Array:
        return self._by_series("slope", simulated, observed)

    @property
    def best(self) -> tuple[Array, float]:
        place = int(np.argmin(self.losses))
        if math.isinf(self.losses[place]):
            cause = (
                self.first_error or "what is observed has no value, or no finite loss, at some observed tick."
            )
            raise TickError(
                f"none of the {len(self.losses):,} settings tried gave a loss. Narrow the bounds in "
                f"params=. The first fault was:\n{cause}"
            ) from self.first_error
        return self.points[place], self.losses[place]
