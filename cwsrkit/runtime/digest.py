"""A hash of everything in a world that decides its future."""

from __future__ import annotations

import functools
import hashlib
from typing import Any

import numpy as np
import pandas as pd

from cwsrkit.fields.grid import Grid
from cwsrkit.model.actions import AnyAction, Place
from cwsrkit.model.declarations import Catalogue, FieldDeclaration, ParamDeclaration
from cwsrkit.model.expression import Expr, subexpressions
from cwsrkit.runtime.moment import Moment, meaningful_columns

# They say how a world began, or how it is shown, and not what it will do.
_IGNORED = ("first", "unit", "level", "tags", "has_changed", "was_edited", "compiled", "source")


def _hash(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _of_array(values: Any) -> str:
    values = np.asarray(values)
    if values.dtype.kind not in "biuf":
        return _hash(values.tolist())
    if values.dtype.kind == "f" and np.isnan(values).any():
        values = np.where(np.isnan(values), np.nan, values)
    return f"{values.dtype}{hashlib.sha256(np.ascontiguousarray(values).data).hexdigest()}"


@functools.lru_cache(4)
def _of_model(catalogue: Catalogue) -> str:
    hashes: dict[Expr, str] = {}
    draws: dict[Expr, int] = {}

    def of(item: Any) -> Any:
        if isinstance(item, Expr):
            for expr in subexpressions([item]):
                if expr not in hashes:
                    # Two draws that read alike are still two draws.
                    place = draws.setdefault(expr, len(draws)) if expr.op == "draw" else None
                    hashes[expr] = _hash(expr.op, expr.attr, place, [hashes[arg] for arg in expr.args])
            return hashes[item]
        if isinstance(item, AnyAction | Place | Grid):
            return [of(part) for part in vars(item).values()]
        if isinstance(item, np.ndarray | pd.Index):
            return _of_array(item)
        return [of(part) for part in item] if isinstance(item, tuple) else item

    parts, populations = [], catalogue.populations
    for declaration in catalogue.declarations.values():
        # A parameter's present value is in the state.
        ignored = ("value", "unit") if isinstance(declaration, ParamDeclaration) else _IGNORED
        own = {key: value for key, value in vars(declaration).items() if key not in ignored}
        if isinstance(declaration, FieldDeclaration):
            del own["labels"]
            # Newborns take a first value that is a formula or one for all.
            first = declaration.first
            if declaration.scale in populations and (isinstance(first, Expr) or not first.ndim):
                own["first"] = first
        parts.append([of(value) for value in own.values()])
    return _hash(catalogue.clock, parts)


def digest(moment: Moment) -> str:
    columns = sorted((name, _of_array(values)) for name, values in meaningful_columns(moment).items())
    return _hash(_of_model(moment.lowered.catalogue), moment.tick, columns)


def is_same_model(a: Catalogue, b: Catalogue) -> bool:
    """In all that decides what a state becomes."""
    return _of_model(a) == _of_model(b)
