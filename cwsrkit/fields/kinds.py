"""The kinds of value that a field can hold, and how they are stored."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cwsrkit.errors import ModelError, suggest
from cwsrkit.expr import types
from cwsrkit.expr.subnormals import flushed
from cwsrkit.expr.types import Array, DType


@dataclass(frozen=True)
class Kind:
    """A category is stored as the place of its string in `values`, and a pointer as a row of `target`."""

    name: str
    dtype: DType
    values: tuple[str, ...] = ()
    target: str = ""

    @property
    def plural(self) -> str:
        if self.target:
            return f"pointers to {self.target}"
        return {"float": "floats", "int": "integers", "bool": "True or False"}.get(self.name) or (
            f"one of {', '.join(map(repr, self.values))}"
        )

    def shown(self, stored: Array) -> Array:
        return np.asarray(np.array(self.values)[stored]) if self.values else stored


FLOAT = Kind("float", types.FLOAT)
INT = Kind("int", types.INT)
BOOL = Kind("bool", types.BOOL)


def category(values: tuple[str, ...]) -> Kind:
    return Kind("category", types.BYTE if len(values) <= 127 else types.INDEX, values)


def pointer(target: str) -> Kind:
    return Kind("pointer", types.INDEX, target=target)


def as_array(data: Any, gaps: bool = False) -> Array:
    """Users' data as an array of numbers, bools or strings. With `gaps`, text may be missing in places."""
    try:
        values = np.asarray(data)
    except ValueError:
        raise ModelError("its rows differ in length. Give one value for each entity.") from None
    if values.dtype.kind in "OT":
        if not values.size:
            return np.zeros(values.shape, str)
        flat = values.astype(object).ravel()
        missing = pd.isna(flat)
        found = pd.api.types.infer_dtype(flat[~missing])
        if found in ("floating", "mixed-integer-float", "decimal") or (found == "integer" and missing.any()):
            return np.where(missing, np.nan, flat).astype(float).reshape(values.shape)
        if missing.any() and gaps:
            return flat.reshape(values.shape)
        if missing.any():
            raise ModelError(f"value number {int(missing.argmax())} is missing. Fill it in, or drop its row.")
        if found in ("string", "boolean", "integer"):
            values = np.array(flat.tolist()).reshape(values.shape)
    if values.dtype.kind not in "biufU":
        example = values.ravel()[:1].tolist()
        raise ModelError(f"it is given {example}, and can hold only 64-bit numbers, bools or strings.")
    return values


def kind_of(values: Array) -> Kind:
    if values.dtype.kind == "U":
        return category(tuple(pd.unique(values.ravel()).tolist()))
    return {"b": BOOL, "f": FLOAT}.get(values.dtype.kind, INT)


def stored(values: Array, kind: Kind) -> Array:
    """A read-only copy in the kind's own type. Nothing is rounded or wrapped to make it fit."""
    given = values.dtype.kind
    example = values.ravel()[:1].tolist()[0] if values.size else None
    if kind.values and given == "U":
        codes = pd.Index(kind.values).get_indexer(values.ravel())
        if (codes < 0).any():
            unknown = str(values.ravel()[codes.argmin()])
            raise ModelError(f"{unknown!r} is not one of its values. {suggest(unknown, kind.values)}")
        values = codes.reshape(values.shape)
    elif kind.values or given == "U" or (kind is BOOL and given != "b"):
        raise ModelError(f"it holds {kind.plural}, and is given {example!r}.")
    elif kind is INT and given in "uf":
        unfit = (values != np.floor(values)) | (np.abs(values) >= 2**63)
        if unfit.any():
            raise ModelError(
                f"it holds 64-bit integers, and is given {values[unfit].tolist()[0]!r}. "
                f"Declare it with a float, such as 1.0, if it should hold any number."
            )
    result = flushed(np.array(values, kind.dtype))
    result.flags.writeable = False
    return result
