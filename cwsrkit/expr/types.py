"""Element types, and the domains that arrays range over."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
DType = np.dtype[Any]

FLOAT: DType = np.dtype(np.float64)
INT: DType = np.dtype(np.int64)
BOOL: DType = np.dtype(np.bool_)
WORD: DType = np.dtype(np.uint32)
INDEX: DType = np.dtype(np.int32)
BYTE: DType = np.dtype(np.int8)

# A row's number is an INDEX, with room to spare for padding.
MOST_ENTITIES = 2**31 - 1024


class Domain(NamedTuple):
    """A set of rows. Elementwise operations join arrays of one domain, and scalars."""

    name: str
    size: int

    @property
    def shape(self) -> tuple[int, ...]:
        return () if self is ONE else (self.size,)


ONE = Domain("", 1)


def domain_of(name: str, size: int) -> Domain:
    """A single row is a scalar, which every backend broadcasts for free."""
    return ONE if size == 1 else Domain(name, size)
