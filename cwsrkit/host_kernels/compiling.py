"""Stages as C functions of one pointer, cached on disk."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numba
from numba import types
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


def _cached(compiler: Callable[..., Any], function: Callable[..., Any]) -> Any:
    """Numba refuses to cache when it finds no folder that it can write to."""
    try:
        return compiler(cache=True, **OPTIONS)(function)
    except RuntimeError:
        return compiler(**OPTIONS)(function)


# A helper is compiled as part of its caller, and cached with it.
helper = register_jitable(_nrt=False, **OPTIONS)


def cached_jit(function: Callable[..., Any]) -> Any:
    """For a function that allocates nothing. It runs without the GIL."""
    return _cached(functools.partial(numba.njit, nogil=True, _nrt=False), function)


@functools.cache
def compiled(function: Callable[[Any], None]) -> Any:
    _with_helpers(function)
    return _cached(functools.partial(numba.cfunc, types.void(types.CPointer(types.int64))), function)
