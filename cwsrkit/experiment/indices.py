"""Sobol's and Morris's methods, through SALib: the points that they need, and the indices that they give."""

from __future__ import annotations

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from cwsrkit.errors import ModelError
from cwsrkit.experiment.design import MOST_RUNS
from cwsrkit.expr.types import Array

METHODS = ("sobol", "morris")
_USUAL_SAMPLES = {"sobol": 1024, "morris": 64}
_COLUMNS = {"sobol": ["S1", "S1_conf", "ST", "ST_conf"], "morris": ["mu_star", "mu_star_conf", "mu", "sigma"]}
_RANKED_BY = {"sobol": "ST", "morris": "mu_star"}
_LEVELS, _FEWEST_FOR_SOBOL = 4, 64
# The share by which the design alone may distort a parameter's total index.
_MOST_DISTORTION = 0.1


def _problem(titles: list[str]) -> dict[str, Any]:
    return {"num_vars": len(titles), "names": titles, "bounds": [[0.0, 1.0]] * len(titles)}


def _analysed(method: str, problem: Any, unit: Array, values: Array, second_order: bool) -> Mapping[str, Any]:
    from SALib.analyze import morris, sobol

    if method == "morris":
        return morris.analyze(problem, unit, values, num_levels=_LEVELS, seed=1)
    count = problem["num_vars"]
    if np.ptp(values) == 0:
        return {
            name: np.full((count, count)[: 1 + ("2" in name)], np.nan)
            for name in (*_COLUMNS[method], "S2", "S2_conf")
        }
    return sobol.analyze(problem, values, calc_second_order=second_order, seed=1)


def _is_balanced(unit: Array, count: int) -> bool:
    """A total index comes from moving one parameter between two points. In a short stretch of Sobol's
    sequence those may lie close together every time, and the index is then far too low, yet looks sure.
    """
    points = unit.reshape(count, -1, unit.shape[1])
    # Independent shares of a range differ by 1/6 in the mean square.
    distortion = 6 * np.square(points[:, 0] - points[:, -1]).mean(axis=0) - 1
    return count >= _FEWEST_FOR_SOBOL and np.abs(distortion).max() <= _MOST_DISTORTION


def _sobol_design(problem: Any, count: int, second_order: bool) -> Array:
    from SALib.sample import sobol

    enough = count
    while not _is_balanced(
        unit := sobol.sample(problem, enough, calc_second_order=second_order, seed=1), enough
    ):
        enough *= 2
    if enough > count:
        raise ModelError(
            f"samples={count} is too few for Sobol indices of {problem['num_vars']} parameter(s), which "
            f"could come out far from the truth. Use samples={enough} or more, or method='morris' to rank "
            "with few runs."
        )
    return unit


def unit_points(method: str, titles: list[str], samples: Any, second_order: bool) -> Array:
    """Where to run the model, in the unit cube."""
    from SALib.sample import morris

    problem, count = _problem(titles), _USUAL_SAMPLES[method] if samples is None else samples
    is_count = isinstance(count, numbers.Integral) and 2 <= int(count) <= MOST_RUNS // (
        2 * problem["num_vars"] + 2
    )
    if not is_count or (method == "sobol" and count & (count - 1)):
        wanted = "a power of two, such as 1024" if method == "sobol" else "2 or more"
        raise ModelError(f"samples= must be {wanted}, and make at most {MOST_RUNS:,} runs, not {count!r}.")
    if method == "sobol":
        return _sobol_design(problem, count, second_order)
    if second_order:
        raise ModelError("second_order= is for method='sobol'. Morris shows interactions in its sigma.")
    return morris.sample(problem, count, num_levels=_LEVELS, seed=1)


def _pairs(found: Mapping[str, Any], titles: list[str]) -> pd.DataFrame:
    first, second = np.triu_indices(len(titles), 1)
    index = pd.MultiIndex.from_arrays(
        [np.array(titles)[first], np.array(titles)[second]], names=["first", "second"]
    )
    frame = pd.DataFrame({name: found[name][first, second] for name in ("S2", "S2_conf")}, index)
    return frame.sort_values("S2", ascending=False)


def indices_of(
    method: str, titles: list[str], unit: Array, values: Array, second_order: bool
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """Of each parameter, the most influential first, and with `second_order` of each pair."""
    found = _analysed(method, _problem(titles), unit, values, second_order)
    columns = {key: np.asarray(found[key]) for key in _COLUMNS[method]}
    frame = pd.DataFrame(columns, pd.Index(titles, name="parameter"))
    ranked = frame.sort_values(_RANKED_BY[method], ascending=False, kind="stable")
    return ranked, _pairs(found, titles) if second_order else None
