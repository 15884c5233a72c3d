"""Generated source as the function of a host stage, compiled on first use or run as it is."""

from __future__ import annotations

import ast
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cwsrkit.expr.irregular import Generated
from cwsrkit.procedures.support import chains, formulas, grids, numbers, plane, primitives, rosters

ENTRY = "_visit_all"
SUPPORT = (chains, grids, numbers, plane, rosters)
_STAGES_KEPT = 256


def namespace(formula_names: Sequence[str]) -> dict[str, Any]:
    """All that generated code can name. Underscores keep it apart from the variables shown to a debugger."""
    return {
        **{f"_{module.__name__.rpartition('.')[2]}": module for module in (*SUPPORT, primitives)},
        **{f"_{builtin.__name__}": builtin for builtin in (abs, float, int, max, min, range)},
        **{f"_{name}": formulas.function_of(name) for name in formula_names},
        "_np": np,
        "_inf": math.inf,
        "_nan": math.nan,
    }


class Compiled(Generated):
    def __init__(self, text: str, formula_names: tuple[str, ...]) -> None:
        self.text, self.formula_names = text, formula_names

    @functools.cached_property
    def _function(self) -> Any:
        from cwsrkit.procedures.compiling import compiled

        return compiled(self.text, self.formula_names)

    def address(self) -> int:
        return int(self._function.address)

    @functools.cached_property
    def _in_python(self) -> Callable[[Any], None]:
        names = namespace(self.formula_names)
        exec(self.text, names)
        return names[ENTRY]

    def __call__(self, arrays: Any) -> None:
        """For a machine on which it cannot be compiled."""
        self._in_python(arrays)


# Equal source is one stage, which worlds and JAX's cache of compilations then share.
compiled_stage = functools.lru_cache(_STAGES_KEPT)(Compiled)


class Uncompiled(Generated):
    """It claims the user's file, and each of its lines the user's line that it came from."""

    is_compiled = False

    def __init__(
        self, text: str, names: dict[str, Any], title: str, filename: str, line_numbers: Sequence[int]
    ) -> None:
        tree = ast.parse(text)
        for node in ast.walk(tree):
            if hasattr(node, "lineno"):
                line = line_numbers[node.lineno - 1]
                vars(node).update(lineno=line, end_lineno=line, col_offset=0, end_col_offset=0)
        exec(compile(tree, filename, "exec"), names)
        self._function: Callable[[Any], None] = names[ENTRY]
        self._function.__code__ = self._function.__code__.replace(co_name=title)

    def __call__(self, arrays: Any) -> None:
        self._function(arrays)
