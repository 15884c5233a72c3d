"""Values as a Zarr array holds them. It has no type for Python objects, which is what text with gaps is."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cwsrkit.expr.types import FLOAT, Array, DType

# Unicode keeps this code point out of all text. As an array's fill value, xarray reads it as NaN.
_NO_TEXT = "\uffff"


class Cell(NamedTuple):
    dtype: DType
    has_gaps: bool = False

    @property
    def fill_value(self) -> Any:
        """xarray hides whatever equals it, so integers and bools have none."""
        if self.dtype.kind == "f":
            return math.nan
        return _NO_TEXT if self.has_gaps else None

    def widened(self, other: Cell) -> Cell:
        dtype = np.promote_types(self.dtype, other.dtype)
        return Cell(dtype, dtype.kind == "U" and any(cell.fill_value is not None for cell in (self, other)))

    def stored(self, values: Array) -> Array:
        if self.has_gaps and values.dtype.kind != "U":
            values = np.where(pd.isna(values), _NO_TEXT, values.astype(object))
        return values.astype(self.dtype, copy=False)


def cell_for(values: Array) -> Cell:
    if values.dtype != object:
        return Cell(values.dtype)
    gaps = pd.isna(values)
    known = pd.unique(values[~gaps])
    if not any(isinstance(value, str) for value in known):
        return Cell(FLOAT)
    return Cell(known.astype(str).dtype, bool(gaps.any()))
