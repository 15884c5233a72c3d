"""`ck.calibrate`: the parameters at which a model comes closest to observed series."""

from __future__ import annotations

import numbers
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cwsrkit.errors import ModelError, suggest
from cwsrkit.experiment.design import seed_list
from cwsrkit.experiment.extras import imported
from cwsrkit.experiment.fit import GRADIENT, SEARCH, Fit
from cwsrkit.experiment.losses import losses_of
from cwsrkit.experiment.measures import measure
from cwsrkit.experiment.objective import Objective
from cwsrkit.experiment.observations import series_of
from cwsrkit.experiment.progress import progress_bar
from cwsrkit.experiment.smoothness import Path, path_to, roughness
from cwsrkit.experiment.space import Space, fixed_values
from cwsrkit.expr.types import Array
from cwsrkit.model.declarations import ParamDeclaration
from cwsrkit.model.model import Model
from cwsrkit.program.lowering import Lowered, lower
from cwsrkit.runtime.changes import parameter_change

if TYPE_CHECKING:
    from cwsrkit.experiment.spread import Spread

_METHODS = ("auto", GRADIENT, SEARCH)
_USUAL_SEEDS, _TRIALS_EACH = 20, 1500
_SMOOTH = "the way from each parameter to the loss is smooth"


def _why_search(lowered: Lowered, path: Path, objective: Objective, method: str) -> str | None:
    rough = roughness(lowered, path, list(objective.space.places)) or next(
        (f"the loss {loss.name} may not be smooth" for loss in objective.measures if loss.total), None
    )
    if rough and method == GRADIENT:
        raise ModelError(f"a gradient would mislead, since {rough}. Use method='auto' or 'search'.")
    return rough or ("it was asked for" if method == SEARCH else None)


def _optimise(
    objective: Objective, path: Path, reason: str | None, budget: int
) -> tuple[str | None, bool, Any]:
    """Gives why it searched if it did, whether it settled, and otherwise the gradients at the best point."""
    from cwsrkit.experiment import optimisers

    if reason is None:
        from cwsrkit.experiment.gradients import Gradients

        gradients = Gradients(objective, path)
        try:
            return None, optimisers.descend(objective, gradients, budget), gradients(objective.best[0])
        except optimisers.Flat as fault:
            reason = str(fault)
    return reason, optimisers.search(objective, budget, path.has_luck), None


def _doubts(space: Space, spread: Spread, has_settled: bool, trials: int) -> list[str]:
    idle = [title for title, is_idle in zip(space.titles, spread.is_idle, strict=True) if is_idle]
    loose = [title for title, error in zip(space.titles, spread.error, strict=True) if np.isinf(error)]
    if idle:
        return [
            f"nothing observed changes with {', '.join(idle)}, so any value fits as well. Check the bounds"
        ]
    if loose:
        return [f"the data does not determine {', '.join(loose)}. Fit fewer parameters, or observe more"]
    return (
        []
        if has_settled
        else [f"it had not settled after {trials:,} trials. Raise trials=, or narrow the bounds"]
    )


def _fitted(objective: Objective, runs: Array) -> pd.DataFrame:
    clock, frames = objective.task.catalogue.clock, []
    low, high = np.quantile(runs, [0.05, 0.95], axis=0)
    for series, part in zip(objective.series, objective.parts, strict=True):
        columns: dict[str, Any] = {"series": series.title}
        if series.scale.size > 1:
            columns["entity"] = series.rows if series.scale.grid else series.scale.labels_of(series.rows)
        columns |= {"tick": series.ticks} | (
            {} if clock.start is None else {"time": clock.dates(series.ticks)}
        )
        columns |= {"observed": series.values, "fitted": runs[:, part].mean(axis=0)}
        frames.append(
            pd.DataFrame(columns | {"low": low[part], "high": high[part]}).sort_values("tick", kind="stable")
        )
    return pd.concat(frames, ignore_index=True)


def _values(lowered: Lowered, space: Space, point: Array) -> dict[str, Any]:
    found = {}
    for name, place in space.places.items():
        parameter = lowered.catalogue.find(name, ParamDeclaration)
        value = np.asarray(point[place]).astype(parameter.kind.dtype).tolist()
        found[name] = dict(zip(parameter.labels, value, strict=True)) if parameter.labels else value
    return found


def _fit(objective: Objective, reason: str | None, has_settled: bool, gradients: Array | None) -> Fit:
    from cwsrkit.experiment.spread import spread_of

    (point, loss), space = objective.best, objective.space
    runs, titles = objective.runs(point[None])[0], pd.Index(space.titles, name="parameter")
    spread = spread_of(objective, runs, gradients)
    trials = pd.DataFrame(objective.points, columns=space.titles).rename_axis("trial")
    trials.insert(len(space), "loss", objective.losses, allow_duplicates=True)
    return Fit(
        _values(objective.task.now.lowered, space, point),
        loss,
        GRADIENT if reason is None else SEARCH,
        reason or _SMOOTH,
        _doubts(space, spread, has_settled, len(trials)),
        pd.DataFrame(
            {"estimate": point, "error": spread.error, "low": spread.low, "high": spread.high}, titles
        ),
        pd.DataFrame(spread.correlation, titles, space.titles),
        trials,
        _fitted(objective, runs),
        len(objective.seeds),
    )


def calibrate(
    model: Model,
    observed: Any,
    params: Any,
    *,
    loss: Any = "squares",
    weights: Mapping[Any, float] | None = None,
    seeds: Any = None,
    period: Any = None,
    fixed: Mapping[Any, Any] | None = None,
    method: str = "auto",
    trials: int | None = None,
    route: Any = "auto",
    progress: bool | None = None,
) -> Fit:
    """Find the `params` at which the model comes closest to what was `observed`, and how sure that is.

    `observed` maps a field, an expression or a rule to its data: a Series, list, DataFrame, DataArray or
    file, by date or tick, with any gaps. A rule stands for its firings, each count over `period` ticks.
    `params` is a list of names, or a dict from names to (low, high), and `fixed` sets others.

    `loss` is "squares", "absolute", "poisson" or a function of (simulated, observed), for all series or by
    name. With chance in the model, the mean of `seeds` runs (20 by default) is compared with the data.

    It follows JAX gradients if the way from the parameters to the loss is smooth, and otherwise searches
    without them, for at most about `trials` points. `method` can insist on "gradient" or "search".
    """
    if not isinstance(model, Model):
        raise ModelError(
            f"ck.calibrate needs a ck.Model, not {repr(model)[:60]}. Call a gallery model: sir()."
        )
    if method not in _METHODS:
        raise ModelError(f"there is no method {method!r}. {suggest(method, _METHODS)}")
    if not (trials is None or (isinstance(trials, numbers.Integral) and trials >= 20)):
        raise ModelError(f"trials= must be a whole number, 20 or more, not {trials!r}.")
    imported("scipy.optimize", "fit", "ck.calibrate")
    lowered = lower(model.snapshot())
    series, space = series_of(lowered, observed, period), Space.of(lowered.catalogue, params)
    changes = [parameter_change(lowered, *item) for item in fixed_values(fixed, space.places).items()]
    path = path_to(lowered, [measure(lowered, item.what).node for item in series])
    for name in (name for name in space.places if name not in path.columns and not lowered.evolutions):
        raise ModelError(
            f"nothing that is observed depends on {name!r}. Leave it out, or observe what it affects."
        )
    chosen = seed_list(_USUAL_SEEDS if seeds is None else seeds)
    settings = chosen if path.has_luck else chosen[:1], {item.name: item.values for item in changes}, route
    objective = Objective(lowered, series, losses_of(series, loss, weights), space, *settings)
    reason = _why_search(lowered, path, objective, method)
    with progress_bar(progress, None, "trial") as objective.on_trials:
        fit = _fit(objective, *_optimise(objective, path, reason, int(trials or _TRIALS_EACH * len(space))))
    if not fit.converged:
        warnings.warn(f"the fit has not converged: {fit.doubts[0]}.", stacklevel=2)
    return fit
