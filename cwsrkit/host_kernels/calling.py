"""Calls a stage on NumPy arrays."""

from __future__ import annotations

import ctypes
import sys
import warnings
import weakref
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cwsrkit.expr.irregular import Generated, Stage
from cwsrkit.expr.subnormals import FlushToZero
from cwsrkit.expr.types import Array
from cwsrkit.process import using_numba

# A stage runs uncompiled until that has cost about as much as loading numba would.
_UNCOMPILED_ROWS = 30_000
_ROWS_A_CALL = 20
_LOADING_S = 0.7

_rows_run: Counter[Callable[..., None]] = Counter()
# Each stage's address, or why it has none.
_outcomes: weakref.WeakKeyDictionary[Callable[..., None], int | str] = weakref.WeakKeyDictionary()
_warned: set[str] = set()


class CannotCompile(RuntimeError):
    """Numba does not load, or does not work."""


def loading_s() -> float:
    """What the first compiled stage still costs."""
    return 0.0 if "numba" in sys.modules else _LOADING_S


def _built(function: Callable[..., None]) -> int:
    if isinstance(function, Generated):
        return function.address()
    from cwsrkit.host_kernels.compiling import compiled

    return int(compiled(function).address)


def address_of(stage: Stage) -> int:
    """A stage is compiled once. If that failed, so does this."""
    function = stage.function
    if function not in _outcomes:
        with using_numba():
            try:
                _outcomes[function] = _built(function)
            except Exception as error:
                _outcomes[function] = repr(error)
    if isinstance(outcome := _outcomes[function], str):
        raise CannotCompile(f"numba cannot compile here: {outcome}")
    return outcome


def _address_if_it_pays(stage: Stage, rows: int) -> int | None:
    function = stage.function
    if isinstance(function, Generated):
        if not function.is_compiled:
            return None
    elif function not in _outcomes:
        _rows_run[function] += _ROWS_A_CALL + rows
        if _rows_run[function] < _UNCOMPILED_ROWS:
            return None
    try:
        return address_of(stage)
    except CannotCompile as error:
        if str(error) not in _warned:
            _warned.add(str(error))
            warnings.warn(f"{error}. Plain Python gives the same results, far more slowly.", stacklevel=1)
        return None


def call(stage: Stage, args: Sequence[Any]) -> list[Array]:
    outputs = [np.empty(output.domain.shape, output.dtype) for output in stage.outputs]
    arrays = [np.ascontiguousarray(array).reshape(-1) for array in (*args, *outputs)]
    address = _address_if_it_pays(stage, max(map(len, arrays)))
    if address is None:
        with FlushToZero(), np.errstate(all="ignore"):
            stage.function(arrays)
    else:
        function = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(address)
        table = np.array([(array.ctypes.data, len(array)) for array in arrays], np.int64)
        with FlushToZero():
            function(table.ctypes.data)
    return outputs
