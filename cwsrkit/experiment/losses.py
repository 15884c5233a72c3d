"""How far a simulated series is from an observed one. Each built-in loss is a sum of squared residuals."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cwsrkit.errors import ModelError, suggest
from cwsrkit.experiment.measures import title_of
from cwsrkit.experiment.observations import Series
from cwsrkit.expr.types import Array

# A count that the model rules out is very unlikely, and not impossible, so that a search can get away.
_LEAST_MEAN = 1e-6


def _difference(simulated: Array, observed: Array) -> Array:
    return simulated - observed


def _deviance(simulated: Array, observed: Array) -> Array:
    mean, count = np.maximum(simulated, _LEAST_MEAN), np.maximum(observed, 0)
    excess = (count - mean) / mean
    halved = count * np.log1p(np.where(count > 0, excess, 0)) - (count - mean)
    return np.sign(mean - count) * np.sqrt(2 * np.maximum(halved, 0))


def _deviance_slope(simulated: Array, observed: Array) -> Array:
    mean = np.maximum(simulated, _LEAST_MEAN)
    is_near = np.abs(mean - observed) < 1e-5 * mean
    far = (1 - observed / mean) / np.where(is_near, 1, _deviance(simulated, observed))
    return np.where(is_near, mean**-0.5, far) * (simulated > _LEAST_MEAN)


class Loss(NamedTuple):
    """One with its own `total` has no gradient, and its residuals serve only to judge the spread.

    `power` is that of the data's unit in which it comes out.
    """

    name: str
    residual: Callable[[Array, Array], Array] = _difference
    slope: Callable[[Array, Array], Array] = lambda simulated, observed: np.ones_like(simulated)
    total: Callable[[Array, Array], Any] | None = None
    power: int = 0
    weight: float = 1.0

    def __call__(self, simulated: Array, observed: Array) -> float:
        if self.total is None:
            return self.weight * float(np.square(self.residual(simulated, observed)).sum())
        total = np.asarray(self.total(simulated.copy(), observed.copy()))
        if total.ndim or total.dtype.kind not in "biuf":
            raise ModelError(f"the loss {self.name} must give one number, and gave {repr(total)[:60]}.")
        return self.weight * float(total)


LOSSES = {
    loss.name: loss
    for loss in (
        Loss("squares", power=2),
        Loss("absolute", total=lambda simulated, observed: np.abs(simulated - observed).sum(), power=1),
        Loss("poisson", _deviance, _deviance_slope),
    )
}


def _for_each(given: Any, series: Sequence[Series], option: str) -> list[Any]:
    if not isinstance(given, Mapping):
        return [given] * len(series)
    named, titles = {title_of(key): value for key, value in given.items()}, [item.title for item in series]
    for name in named.keys() - set(titles):
        raise ModelError(f"{option} names {name!r}, which is not observed. {suggest(name, titles)}")
    return [named.get(title) for title in titles]


def losses_of(series: Sequence[Series], loss: Any, weights: Any) -> list[Loss]:
    """Unless they are weighted, several series count alike whatever their units."""
    found = []
    choices = zip(
        series, _for_each(loss, series, "loss="), _for_each(weights, series, "weights="), strict=True
    )
    for item, given, weight in choices:
        if callable(given):
            chosen = Loss(f"`{getattr(given, '__name__', 'function')}`", total=given)
        elif given is None or (isinstance(given, str) and given in LOSSES):
            chosen = LOSSES[given or "squares"]
        else:
            raise ModelError(f"there is no loss {given!r}. {suggest(given, LOSSES)} Or give a function.")
        if chosen.name == "poisson" and (item.values < 0).any():
            raise ModelError(f"the Poisson loss is for counts, and {item.title} has {item.values.min():g}.")
        if weight is None:
            is_flat = np.ptp(item.values) == 0
            size = (abs(item.values[0]) if is_flat else item.values.std()) or 1.0
            weight = size**-chosen.power if len(series) > 1 else 1.0
        if not (isinstance(weight, numbers.Real) and 0 < float(weight) < math.inf):
            raise ModelError(f"weights= takes numbers over 0, and has {weight!r} for {item.title}.")
        found.append(chosen._replace(weight=float(weight)))
    return found
