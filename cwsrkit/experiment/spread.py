"""How far the fitted parameters could be from the true ones.

The fit is taken as linear near its best point, and two kinds of scatter are carried through it: the model's
own luck, as its seeds show it, and whatever else is left in the residuals, as independent noise.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import stats

from cwsrkit.experiment.objective import Objective
from cwsrkit.experiment.optimisers import Box
from cwsrkit.expr.types import Array

LEVEL = 0.95
_STEPS = 4.0 ** np.arange(-7, 1)
# A combination of parameters that moves the residuals less than this, for its size, is not determined.
_SINGULAR = 1e-7


class Spread(NamedTuple):
    """`is_idle` marks the parameters that change nothing observed, anywhere in their range."""

    low: Array
    high: Array
    error: Array
    correlation: Array
    is_idle: Array


def secants(objective: Objective, point: Array, mean: Array, noise: float) -> Array:
    """As (observation, parameter), each over the shortest step that moves the residuals by over `noise`."""
    space = objective.space
    box, is_whole, slopes = Box.around(space, point), space.vector("is_whole"), []
    for place in range(len(space)):
        steps = box.width[place] * _STEPS
        steps = np.unique(np.ceil(steps)) if is_whole[place] else steps
        slope = np.zeros_like(mean)
        for step in steps:
            ends = np.array([point, point])
            ends[:, place] = np.clip(point[place] + [-step, step], box.low[place], box.high[place])
            means = objective.runs(ends).mean(axis=1)
            has_failed = ~np.isfinite(means).all(axis=1)
            means[has_failed], ends[has_failed] = mean, point
            if (change := means[1] - means[0]).any():
                slope = change / (ends[1, place] - ends[0, place])
                if np.linalg.norm(objective.residuals(means[1], means[0])) > noise:
                    break
        slopes.append(slope)
    return np.array(slopes).T


def _covariance(objective: Objective, slopes: Array, luck: Array, residuals: Array) -> tuple[Array, Array]:
    """Also which parameters are not determined."""
    sizes = np.linalg.norm(slopes, axis=0)
    sizes[sizes == 0] = 1
    inverse = np.linalg.pinv(slopes / sizes, _SINGULAR)
    is_loose = np.abs(np.diag(inverse @ (slopes / sizes)) - 1) > 1e-6
    inverse /= sizes[:, None]
    # Each seed's run, fitted as if it were the data.
    refits = luck @ inverse.T
    seeds, unfitted = len(luck), luck - refits @ slopes.T
    inflation = (1 + 1 / seeds) / max(1, seeds - 1)
    freedom, noise = 1 - np.einsum("op,po->o", slopes, inverse), np.zeros(len(residuals))
    for part in objective.parts:
        excess = np.square(residuals[part]).sum() - inflation * np.square(unfitted[:, part]).sum()
        noise[part] = max(excess, 0) / freedom[part].sum() if freedom[part].sum() > 1e-6 else 0
    return inflation * refits.T @ refits + (inverse * noise) @ inverse.T, is_loose


def spread_of(objective: Objective, runs: Array, gradients: Array | None) -> Spread:
    """`runs` are those of the best point, as (seed, observation)."""
    (point, loss), space, mean = objective.best, objective.space, runs.mean(axis=0)
    residuals, luck = objective.residuals(mean), objective.residuals(mean, runs)
    if gradients is None:
        # A step must rise above the luck that is left in a mean of so many seeds.
        noise = np.linalg.norm(luck) / np.sqrt(len(runs)) if len(runs) > 1 else 2 * residuals.std()
        gradients = secants(objective, point, mean, float(noise))
    slopes = objective.residual_slopes(mean, mean)[:, None] * gradients
    covariance, is_loose = _covariance(objective, slopes, luck, residuals)
    freedom = len(runs) - 1 if luck.any() else len(mean) - int((~is_loose).sum())
    error = np.where(is_loose | (freedom < 1), np.inf, np.sqrt(np.diag(covariance)))
    reach = error * stats.t.ppf((1 + LEVEL) / 2, max(1, freedom))
    # On a plateau, every point that fits as well is as likely.
    ties = np.array(objective.points)[np.array(objective.losses) <= loss]
    low, high = np.minimum(point - reach, ties.min(axis=0)), np.maximum(point + reach, ties.max(axis=0))
    with np.errstate(invalid="ignore", divide="ignore"):
        correlation = (
            covariance / np.outer(error, error) * np.where(np.isinf(np.add.outer(error, error)), np.nan, 1)
        )
    bounds = space.vector("low"), space.vector("high")
    return Spread(np.clip(low, *bounds), np.clip(high, *bounds), error, correlation, ~gradients.any(axis=0))
