"""Compiles generated source with numba, and caches the result on disk under a hash of that source."""

from __future__ import annotations

import functools
import hashlib
import inspect
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from numba.extending import register_jitable

from cwsrkit import expr
from cwsrkit.cache import cache_folder, write_atomically
from cwsrkit.host_kernels.compiling import c_function
from cwsrkit.procedures import stage, support
from cwsrkit.procedures.support import intrinsics

# Generated code allocates nothing and cannot raise.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}


@functools.cache
def _support() -> bytes:
    """Makes the support functions callable from numba. Gives a hash of all that is compiled in with them."""
    for module in stage.SUPPORT:
        for function in vars(module).values():
            if inspect.isfunction(function) and function.__module__ == module.__name__:
                register_jitable(forceinline=True, **_OPTIONS)(function)
    files = [file for package in (support, expr) for file in sorted(Path(package.__path__[0]).glob("*.py"))]
    return hashlib.sha256(b"".join(file.read_bytes() for file in [*files, Path(__file__)])).digest()


def _cached_file(name: str, text: str) -> Path | None:
    """Numba caches only a function that has a file. There is none if the folder cannot be written to."""
    try:
        file = cache_folder("procedures") / f"{name}.py"
        if not file.exists():
            write_atomically(file, text)
    except (OSError, RuntimeError):
        return None
    return file


@functools.cache
def compiled(text: str, formula_names: Sequence[str]) -> Any:
    name = f"cwsrkit_procedure_{hashlib.sha256(_support() + text.encode()).hexdigest()[:32]}"
    for formula in formula_names:
        intrinsics.define_formula(formula)
    file = _cached_file(name, text)
    # Numba imports a cached function's module by name.
    module = sys.modules[name] = ModuleType(name)
    vars(module).update(stage.namespace(formula_names))
    exec(compile(text, str(file or name), "exec"), vars(module))
    return c_function(vars(module)[stage.ENTRY], _OPTIONS)
