"""SciPy's two ways to lower a loss: least squares on exact gradients, and differential evolution."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize
from scipy.stats import qmc

from cwsrkit.experiment.objective import Objective
from cwsrkit.experiment.space import Space
from cwsrkit.expr.types import Array

# Where a bound is open, a search reaches this many times the parameter's size, and further if need be.
_REACH, _RESTARTS, _EDGE = 10.0, 12, 0.02
_SCANNED, _STARTS = 16, 3
_MEMBERS, _FEWEST_MEMBERS = 8, 20


class Box(NamedTuple):
    """Where points are looked for. Unlike the bounds, it is finite."""

    low: Array
    high: Array

    @staticmethod
    def around(space: Space, centre: Array) -> Box:
        low, high = space.vector("low"), space.vector("high")
        reach = _REACH * np.where(centre == 0, 1, np.abs(centre))
        return Box(
            np.where(np.isinf(low), centre - reach, low), np.where(np.isinf(high), centre + reach, high)
        )

    @property
    def width(self) -> Array:
        return self.high - self.low

    def presses(self, space: Space, point: Any) -> Array:
        """In which parameters a point lies at an edge that is not a bound."""
        margin = _EDGE * self.width
        return (np.isinf(space.vector("low")) & (point < self.low + margin)) | (
            np.isinf(space.vector("high")) & (point > self.high - margin)
        )

    def sample(self, count: int) -> Array:
        return self.low + self.width * qmc.Halton(len(self.low), seed=1).random(count)


class Flat(Exception):
    """Says why the gradient cannot be followed."""


def descend(objective: Objective, gradients: Callable[[Array], Array], budget: int) -> bool:
    """From the best few of the declared values and a scan of the box. Gives whether the best one settled."""
    space = objective.space
    start, box = space.vector("start"), Box.around(space, space.vector("start"))
    points = np.vstack([start, box.sample(min(_SCANNED * len(space), budget // 4))])
    losses = objective(points)
    starts = [
        place for place in dict.fromkeys([0, *np.argsort(losses)[:_STARTS]]) if np.isfinite(losses[place])
    ]
    mean_at = functools.lru_cache(1)(lambda *point: objective.means(np.array([point]))[0])

    def jacobian(point: Array) -> Array:
        slopes = objective.residual_slopes(mean_at(*point))[:, None] * gradients(point)
        if not np.isfinite(slopes).all():
            raise Flat(f"the gradient is not finite at {_spelt(space, point)}")
        return slopes

    fits, faults = [], []
    for done, place in enumerate(starts):
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Setting `gtol` below")
                fits.append(
                    optimize.least_squares(
                        lambda point: objective.residuals(mean_at(*point)),
                        points[place],
                        jacobian,
                        (space.vector("low"), space.vector("high")),
                        x_scale=np.minimum(box.width, np.where(start == 0, np.inf, _REACH * np.abs(start))),
                        # Its test of the gradient is in the data's units. It only has to stop at a zero.
                        gtol=np.finfo(float).tiny,
                        ftol=1e-12,
                        xtol=1e-10,
                        max_nfev=max(1, (budget - len(objective.losses)) // (len(starts) - done + 1)),
                    )
                )
        except (Flat, ValueError) as fault:
            faults.append(fault)
    best = min(fits, key=lambda fit: fit.cost, default=None)
    if best is None or (faults and 2 * best.cost > 1.001 * objective.best[1]):
        raise Flat(str(faults[0]) if faults else "no first guess could be run")
    if (is_flat := ~best.jac.any(axis=0)).any():
        raise Flat(f"the gradient for {space.titles[is_flat.argmax()]} is zero at {_spelt(space, best.x)}")
    return bool(best.success)


def _spelt(space: Space, point: Array) -> str:
    return ", ".join(f"{title}={value:.4g}" for title, value in zip(space.titles, point, strict=True))


def _members(space: Space) -> int:
    return max(_FEWEST_MEMBERS, _MEMBERS * len(space))


def _evolve(objective: Objective, box: Box, start: Array, budget: int, is_noisy: bool) -> bool:
    """Gives whether it settled. It leaves off early to start again, in a wider box or from a find."""
    is_whole = objective.space.vector("is_whole")
    members = _members(objective.space)
    closeness, likeness = (2e-3, 2e-2) if is_noisy else (1e-6, 1e-6)
    has_settled = False

    def enough(intermediate_result: Any) -> bool:
        nonlocal has_settled
        points, losses = intermediate_result.population, intermediate_result.population_energies
        is_tight = (np.ptp(points, axis=0) <= closeness * box.width).all()
        # Equal losses prove nothing while they are all that was seen: the population may be on a plateau.
        has_fallen = max(objective.losses) > losses.min()
        has_settled = bool(is_tight or (has_fallen and np.ptp(losses) <= likeness * losses.min()))
        if not has_fallen and objective(box.low + box.width * rng.random(points.shape)).min() < losses.min():
            has_settled = False
            return True
        is_cramped = (
            box.presses(objective.space, [np.median(points, axis=0), points[losses.argmin()]]).all(0).any()
        )
        return has_settled or bool(is_cramped) or len(objective.losses) + members > budget

    def losses_at(points: Array) -> Array:
        return objective(np.clip(points.T, box.low, box.high))

    rng = np.random.default_rng(1)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        optimize.differential_evolution(
            losses_at,
            list(zip(*box, strict=True)),
            strategy="randtobest1bin",
            init=np.vstack([start, box.sample(members - 1)]),
            maxiter=budget,
            # Its own test of convergence is met on any plateau.
            tol=0,
            atol=-1,
            seed=1,
            polish=False,
            updating="deferred",
            vectorized=True,
            integrality=is_whole,
            callback=enough,
        )
    return has_settled


def search(objective: Objective, budget: int, is_noisy: bool) -> bool:
    """Gives whether it settled, away from any edge that is not a bound."""
    space = objective.space
    centre = objective.best[0] if np.isfinite(objective.losses).any() else space.vector("start")
    box = Box.around(space, space.vector("start"))
    for _ in range(_RESTARTS):
        has_settled = _evolve(objective, box, np.clip(centre, *box), budget, is_noisy)
        centre = objective.best[0]
        is_cramped = box.presses(space, centre)
        if has_settled and not is_cramped.any():
            return True
        if len(objective.losses) + _members(space) > budget:
            break
        wider = Box.around(space, centre)
        box = Box(*(np.where(is_cramped, new, old) for new, old in zip(wider, box, strict=True)))
    return False
