"""Calls a stage on NumPy arrays."""

from __future__ import annotations

import ctypes
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cwsrkit.expr.irregular import Generated, Stage
from cwsrkit.expr.subnormals import FlushToZero
from cwsrkit.expr.types import Array

# A stage runs uncompiled until that has cost about as much as loading numba would.
_UNCOMPILED_ROWS = 30_000
_ROWS_A_CALL = 20
_LOADING_S = 0.7

_rows_run: Counter[Callable[..., None]] = Counter()


def loading_s() -> float:
    """What the first compiled stage still costs."""
    return 0.0 if "numba" in sys.modules else _LOADING_S


def address_of(stage: Stage) -> int:
    if isinstance(stage.function, Generated):
        return stage.function.address()
    from cwsrkit.host_kernels.compiling import compiled

    _rows_run[stage.function] += _UNCOMPILED_ROWS
    return int(compiled(stage.function).address)


def _runs_uncompiled(function: Callable[..., None], rows: int) -> bool:
    if isinstance(function, Generated):
        return not function.is_compiled
    _rows_run[function] += _ROWS_A_CALL + rows
    return _rows_run[function] < _UNCOMPILED_ROWS


def call(stage: Stage, args: Sequence[Any]) -> list[Array]:
    outputs = [np.empty(output.domain.shape, output.dtype) for output in stage.outputs]
    arrays = [np.ascontiguousarray(array).reshape(-1) for array in (*args, *outputs)]
    if _runs_uncompiled(stage.function, max(map(len, arrays))):
        with FlushToZero(), np.errstate(all="ignore"):
            stage.function(arrays)
    else:
        function = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(address_of(stage))
        table = np.array([(array.ctypes.data, len(array)) for array in arrays], np.int64)
        with FlushToZero():
            function(table.ctypes.data)
    return outputs
