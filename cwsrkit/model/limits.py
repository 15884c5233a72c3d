"""Ranges and bounds as users give them, and the values that must lie within them."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from cwsrkit.errors import ModelError
from cwsrkit.expr.bounds import SMALLEST
from cwsrkit.expr.types import Array
from cwsrkit.fields.kinds import FLOAT, INT, Kind, as_array, stored
from cwsrkit.model.declarations import NO_RANGE, Range


def as_range(given: Any, kind: Kind | None, argument: str) -> Range:
    if given is None:
        return NO_RANGE
    ends = list(given) if isinstance(given, tuple | list | np.ndarray) else []
    if len(ends) != 2 or not all(
        end is None or (isinstance(end, numbers.Real) and end == end) for end in ends
    ):
        raise ModelError(f"{argument}= must be (low, high), where either may be None, not {given!r}.")
    if kind not in (None, INT, FLOAT):
        raise ModelError(f"{argument}= is for numbers. Leave it out.")
    low, high = -math.inf if ends[0] is None else ends[0], math.inf if ends[1] is None else ends[1]
    if low > high or low == math.inf or high == -math.inf:
        raise ModelError(f"{argument}={given!r} is empty. Put the lower end first.")

    def end(value: Any) -> float | None:
        if abs(value) >= (2**63 if kind is INT else math.inf):
            return None
        if kind is INT and value % 1:
            raise ModelError(f"it holds integers, and {argument}= ends at {value}. Start it from a float.")
        if kind is INT or (kind is None and isinstance(value, numbers.Integral)):
            return int(value)
        return float(value) if abs(value) >= SMALLEST else 0.0

    return end(low), end(high)


def range_text(limits: Range) -> str:
    return "..".join("" if end is None else f"{end:g}" for end in limits) if limits != NO_RANGE else ""


def admitted(values: Array, kind: Kind, limits: Range, gaps: bool = False) -> Array:
    """Users' values, ready to be stored. Only an input may have `gaps`."""
    result = stored(values, kind)
    low, high = limits
    bad = np.zeros(result.shape, bool) if gaps or kind is not FLOAT else ~np.isfinite(result)
    problem = "and only finite numbers can be stored. Fill it in"
    if not bad.any() and limits != NO_RANGE:
        bad = (result < (-math.inf if low is None else low)) | (result > (math.inf if high is None else high))
        problem = f"outside the declared {range_text(limits)}. Change the value, or widen that"
    if bad.any():
        place = f" (value number {int(bad.argmax())})" if bad.ndim else ""
        raise ModelError(f"it is given {result[bad].tolist()[0]!r}{place}, {problem}.")
    return result


def parameter_values(value: Any) -> tuple[Array, tuple[str, ...]]:
    """A parameter's number or numbers, and their labels if they have any."""
    labelled = isinstance(value, Mapping | pd.Series) and all(isinstance(key, str) for key in dict(value))
    labels = tuple(value.keys()) if labelled else ()
    given = as_array(list(dict(value).values()) if labelled else value)
    if given.ndim > 1 or not given.size or given.dtype.kind == "U" or given.size < len(labels):
        raise ModelError(
            f"its value must be a number, a bool, or a flat list or dict of them, not {repr(value)[:60]}."
        )
    return given, labels
