"""Stages as C functions of one pointer, cached on disk."""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
from collections.abc import Callable
from typing import Any

import numba
from numba import types
from numba.core.caching import FunctionCache
from numba.core.ccallback import CFunc
from numba.extending import intrinsic, overload, register_jitable

from cwsrkit.host_kernels.table import view

# A stage cannot raise.
OPTIONS: dict[str, Any] = {"error_model": "numpy"}


@intrinsic
def _pointer(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(types.voidptr))

    return types.voidptr(types.int64), generate


@overload(view, jit_options=OPTIONS, strict=False)
def _compiled_view(table: Any, place: Any, dtype: Any) -> Any:
    return lambda table, place, dtype: numba.carray(_pointer(table[2 * place]), table[2 * place + 1], dtype)


@functools.cache
def _with_helpers(function: Callable[..., Any]) -> None:
    for name in function.__code__.co_names:
        called = function.__globals__.get(name)
        if inspect.isfunction(called) and called is not view:
            _register(called)


@functools.cache
def _register(called: Callable[..., Any]) -> None:
    register_jitable(forceinline=True, **OPTIONS)(called)
    _with_helpers(called)


class _Cache(FunctionCache):
    """It only saves time, so a full disk or a damaged file is as if there were none."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:
            return self._forget()

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except OSError:
            # The index is written first, and may now name the code of an older source.
            self._forget()

    def _forget(self) -> None:
        with contextlib.suppress(OSError):
            os.unlink(self._cache_file._index_path)


def _cached(compiler: Any, function: Callable[..., Any]) -> Any:
    # Numba refuses to cache when the function has no file, or it finds no folder that it can write to.
    with contextlib.suppress(RuntimeError):
        compiler._cache = _Cache(function)
    return compiler


def c_function(function: Callable[[Any], None], options: dict[str, Any]) -> Any:
    made = _cached(CFunc(function, ((types.CPointer(types.int64),), types.void), {}, options), function)
    made.compile()
    return made


# A helper is compiled as part of its caller, and cached with it.
helper = register_jitable(_nrt=False, **OPTIONS)


def cached_jit(function: Callable[..., Any]) -> Any:
    """For a function that allocates nothing. It runs without the GIL."""
    if numba.config.DISABLE_JIT:
        raise RuntimeError("NUMBA_DISABLE_JIT is set")
    return _cached(numba.njit(nogil=True, _nrt=False, **OPTIONS)(function), function)


@functools.cache
def compiled(function: Callable[[Any], None]) -> Any:
    _with_helpers(function)
    return c_function(function, OPTIONS)
