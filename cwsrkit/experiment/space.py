"""The parameters that are fitted or ranked, as a vector of numbers with bounds."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cwsrkit.errors import ModelError
from cwsrkit.expr.types import Array
from cwsrkit.fields.kinds import BOOL, FLOAT
from cwsrkit.model.declarations import Catalogue, ParamDeclaration, located
from cwsrkit.model.limits import as_range, range_text


class Entry(NamedTuple):
    """One number: a parameter, or the element at `place` of an array. An open end is infinite."""

    title: str
    name: str
    place: int | None
    start: float
    low: float
    high: float
    is_whole: bool


def asked_bounds(params: Any) -> dict[str, Any]:
    """By name, with None where the declared ones stand."""
    if isinstance(params, Mapping):
        asked = list(params.items())
    else:
        asked = [(key, None) for key in (params if isinstance(params, list | tuple) else [params])]
    names: list[Any] = [getattr(key, "name", key) for key, _ in asked]
    if not names or not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        raise ModelError(
            f"params= takes a list of different parameters, or a dict from each to its (low, high), "
            f"not {repr(params)[:60]}."
        )
    return dict(zip(names, (bounds for _, bounds in asked), strict=True))


def limits_of(given: Any, declared: tuple[Any, Any] = (None, None)) -> tuple[float, float]:
    ends = [
        old if new is None else new
        for new, old in zip(as_range(given, None, "params"), declared, strict=True)
    ]
    (low, high), (least, most) = (
        (-math.inf if a is None else a, math.inf if b is None else b) for a, b in (ends, declared)
    )
    if low < least or high > most:
        raise ModelError(
            f"{given!r} reaches outside its declared {range_text(declared)}. Narrow it, or widen that."
        )
    if not low < high:
        raise ModelError(f"it can only be {low:g}. Give it room, or set it with fixed=.")
    return low, high


def entries_of(parameter: ParamDeclaration, given: Any) -> list[Entry]:
    is_whole = parameter.kind is not FLOAT
    with located(parameter.title):
        low, high = limits_of(given, (0, 1) if parameter.kind is BOOL else parameter.range)
        if is_whole and any(math.isfinite(end) and end % 1 for end in (low, high)):
            raise ModelError(
                f"it holds integers, and is given {given!r}. Declare it with a float, such as 1.0."
            )
    name, values = parameter.name, np.clip(parameter.value.astype(float), low, high)
    if not values.ndim:
        return [Entry(name, name, None, float(values), low, high, is_whole)]
    return [
        Entry(f"{name}[{label}]", name, place, float(values[place]), low, high, is_whole)
        for place, label in enumerate(parameter.labels or range(len(values)))
    ]


@dataclass(frozen=True, eq=False)
class Space:
    entries: Sequence[Entry]

    @staticmethod
    def of(catalogue: Catalogue, params: Any) -> Space:
        asked = asked_bounds(params).items()
        return Space(
            [e for name, given in asked for e in entries_of(catalogue.find(name, ParamDeclaration), given)]
        )

    def __len__(self) -> int:
        return len(self.entries)

    def vector(self, part: str) -> Array:
        """One attribute of every entry."""
        return np.array(
            [getattr(entry, part) for entry in self.entries], bool if part == "is_whole" else float
        )

    @property
    def titles(self) -> list[str]:
        return [entry.title for entry in self.entries]

    @property
    def places(self) -> dict[str, int | slice]:
        """Where each parameter lies in the vector."""
        found: dict[str, int | slice] = {}
        for at, entry in enumerate(self.entries):
            found[entry.name] = at if entry.place is None else slice(at - entry.place, at + 1)
        return found


def fixed_values(fixed: Any, varied: Collection[str]) -> dict[str, Any]:
    if not isinstance(fixed, Mapping | None):
        raise ModelError(f"fixed= takes a dict from names to values, not {repr(fixed)[:60]}.")
    named: dict[Any, Any] = {getattr(key, "name", key): value for key, value in (fixed or {}).items()}
    for name in (name for name in named if name in varied):
        raise ModelError(f"{name!r} is both in params= and in fixed=. Keep it in one of them.")
    return named
