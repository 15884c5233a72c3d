"""All that a script can call or read. No name is ever looked up anywhere else."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from cwsrkit.errors import ModelError
from cwsrkit.fields.grid import Grid
from cwsrkit.fields.kinds import as_array
from cwsrkit.model import chance, functions, spaces, verbs
from cwsrkit.model.engines import one_of
from cwsrkit.model.expression import Expr, as_expr
from cwsrkit.model.handles import Track, Watch
from cwsrkit.model.networks import Network
from cwsrkit.model.scale import Scale
from cwsrkit.script.files import table

DTYPES = (
    *("bool", "str", "float32", "float64", "datetime64[ns]", "datetime64[us]", "datetime64[s]"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
)


def condition(test: Any, weight: Any = None) -> Expr:
    return as_expr(test) if weight is None else as_expr(test).weight(weight)


def array(values: Any, dtype: str = "float64") -> np.ndarray:
    given = as_array(values)
    with np.errstate(all="ignore"):
        typed = given.astype(one_of(dtype, DTYPES, "dtype"))
    if typed.dtype.kind in "biu" and (typed != given).any():
        raise ModelError(f"{given[typed != given].tolist()[0]!r} is no {dtype}. Choose another dtype.")
    return typed


def grid(
    rows: Any,
    columns: Any = None,
    wrap: bool = False,
    mask: Any = None,
    dims: Any = ("y", "x"),
    coordinates: Any = None,
) -> Grid:
    if columns is None:
        return Grid.like(rows, wrap, mask)
    if not isinstance(dims, list | tuple) or [type(dim) for dim in dims] != [str, str] or dims[0] == dims[1]:
        raise ModelError('dims= takes two different names, such as ["lat", "lon"].')
    axes: Any = None if coordinates is None else tuple(map(pd.Index, coordinates))
    if axes is not None and [len(axis) if axis.is_unique else None for axis in axes] != [rows, columns]:
        raise ModelError("coordinates= takes two lists, with a different label for each row and column.")
    return Grid(rows, columns, wrap, mask, (dims[0], dims[1]), axes)


def astype(self: Expr, kind: str) -> Expr:
    kinds = {"int": int, "float": float, "bool": bool}
    return self.astype(kinds[one_of(str(kind).casefold(), tuple(kinds), "type")])


def _public(owner: Any, names: str) -> dict[str, Any]:
    return {name: getattr(owner, name) for name in names.split()}


VALUES: dict[str, Any] = _public(functions, "tick dt time year month day_of_year strength") | {"pi": math.pi}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **_public(functions, "where minimum maximum clip abs floor ceil round sqrt exp log sin cos tanh isnan"),
    **_public(functions, "interp fuse down sum count density mean min max argmin argmax rank"),
    **_public(functions, "hypot std median quantile"),
    **_public(chance, "chance uniform normal lognormal integers exponential gamma poisson binomial choice"),
    **_public(verbs, "transfer emit happened cancel experience"),
} | {
    "own": spaces.own,
    "condition": condition,
    "constant": as_expr,
    "array": array,
    "grid": grid,
    "table": table,
}

# These take a name first, which needs no quotes.
NAMING = ("emit", "happened", "cancel", "experience", "astype")

_AROUND = _public(spaces.Neighbours, "sum count mean min max argmin argmax random")
_OF_SCALES = _public(Scale, "id parent size x y random sample neighbors near spawn remove")

# Properties and methods, by the first class that fits.
_MEMBERS: dict[type, dict[str, Any]] = {
    Network: _OF_SCALES | _AROUND | _public(Network, "source target incoming random distance next_hop"),
    Scale: _OF_SCALES,
    spaces.Neighbours: _AROUND,
    Track: _public(Track, "slope sum mean min max full lag"),
    Watch: _public(Watch, "error over intensity level streak alarm"),
    Expr: _public(Expr, "set add flow ramp_to shift between isin weight") | {"astype": astype},
}


def members_of(owner: Any) -> dict[str, Any]:
    return next((members for kind, members in _MEMBERS.items() if isinstance(owner, kind)), {})


def is_pointer_of(scale: Scale, name: str) -> bool:
    """These are stored as fields too, yet `scale.name` is the scale's own pointer, as it is in Python."""
    return name == "parent" or (isinstance(scale, Network) and name in ("source", "target"))
