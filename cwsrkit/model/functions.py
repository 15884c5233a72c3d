"""The functions that users call inside expressions."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cwsrkit.errors import ModelError
from cwsrkit.fields.kinds import as_array
from cwsrkit.model.chance import uniform
from cwsrkit.model.expression import Expr, as_expr, scale_name

tick = Expr("clock", attr="tick")
dt = Expr("clock", attr="dt")
time = Expr("clock", attr="time")
year = Expr("clock", attr="year")
month = Expr("clock", attr="month")
day_of_year = Expr("clock", attr="day_of_year")
strength = Expr("strength")


def where(condition: Any, then: Any, otherwise: Any) -> Expr:
    """`then` where the condition holds, else `otherwise`. A fault on the side not taken is harmless."""
    return Expr("where", condition, then, otherwise)


def minimum(a: Any, b: Any, *more: Any) -> Expr:
    """The least of several values at each entity. NaN is passed on."""
    return functools.reduce(lambda x, y: Expr("minimum", x, y), more, Expr("minimum", a, b))


def maximum(a: Any, b: Any, *more: Any) -> Expr:
    """The greatest of several values at each entity. NaN is passed on."""
    return functools.reduce(lambda x, y: Expr("maximum", x, y), more, Expr("maximum", a, b))


def clip(x: Any, low: Any = None, high: Any = None) -> Expr:
    """`x`, kept from `low` to `high`. Either may be None."""
    x = x if low is None else maximum(x, low)
    return x if high is None else minimum(x, high)


def _unary(op: str, doc: str) -> Any:
    def function(x: Any) -> Expr:
        return Expr(op, x)

    function.__name__ = function.__qualname__ = op
    function.__doc__ = doc
    return function


abs = _unary("abs", "The size of `x`.")
floor = _unary("floor", "Round down. A float stays a float: follow with `.astype(int)`.")
ceil = _unary("ceil", "Round up. A float stays a float: follow with `.astype(int)`.")
round = _unary(
    "round", "Round to the nearest whole number, and halves to the even one. A float stays a float."
)
sqrt = _unary("sqrt", "The square root; NaN below 0.")
exp = _unary("exp", "e to the power `x`.")
log = _unary("log", "The natural logarithm; NaN below 0.")
sin = _unary("sin", "The sine of `x` radians; NaN beyond 1e14.")
cos = _unary("cos", "The cosine of `x` radians; NaN beyond 1e14.")
tanh = _unary("tanh", "The hyperbolic tangent.")
isnan = _unary("isnan", "True where `x` has no value, so that a rule can step around a gap in its data.")


def hypot(x: Any, y: Any) -> Expr:
    """The length of the vector (`x`, `y`), as `sqrt(x * x + y * y)`."""
    return sqrt(as_expr(x) * x + as_expr(y) * y)


def _numbers(given: Any, what: str) -> Expr:
    if isinstance(given, Expr):
        return given
    values = as_array(given)
    if values.ndim != 1 or values.dtype.kind not in "iuf" or not np.isfinite(values).all():
        raise ModelError(f"ck.interp takes its {what} as a list of finite numbers, or an array parameter.")
    if what == "xs" and (values[1:] <= values[:-1]).any():
        raise ModelError(
            f"ck.interp needs xs that rise, and is given {values.tolist()[:12]}. Sort the points."
        )
    return Expr("numbers", attr=tuple(values.astype(float).tolist()))


def interp(x: Any, xs: Any, ys: Any) -> Expr:
    """The curve through the points (xs, ys), straight between them and level beyond the ends."""
    return Expr("interp", x, _numbers(xs, "xs"), _numbers(ys, "ys"))


def fuse(*parts: Any, weights: Sequence[Any] | None = None) -> Expr:
    """The weighted mean of `parts`, each as a share of its range. Weights are equal by default."""
    weights = [1] * len(parts) if weights is None else weights
    if not parts or not isinstance(weights, Sequence | np.ndarray) or len(weights) != len(parts):
        raise ModelError(
            f"ck.fuse is given {len(parts)} parts and weights={weights!r}. Give one weight for each."
        )
    return Expr("fuse", *parts, *weights)


down = _unary("down", "1 minus `x`'s share of its range: a part of `fuse` for which less is more.")


class Aggregate(NamedTuple):
    """The operands are the value, the `where` condition, and then the options named here."""

    function: str
    by: str | None
    options: tuple[str, ...] = ()


def _aggregate(function: str, x: Any, by: Any, where: Any, **options: Any) -> Expr:
    given = {name: value for name, value in options.items() if value is not None}
    if isinstance(by, Expr) and by.op == "parent":
        by = by.attr.parent
    if isinstance(by, Expr) and by.op != "name":
        given["group"], by = by, None
    attr = Aggregate(
        function, by.attr if isinstance(by, Expr) and by.op == "name" else scale_name(by, "by"), tuple(given)
    )
    return Expr("aggregate", x, True if where is None else where, *given.values(), attr=attr)


def _everyone(x: Any) -> Any:
    return x.id >= 0 if hasattr(x, "spawn") else x


def sum(x: Any, by: Any = None, where: Any = None) -> Expr:
    """The total of `x` within each entity of `by`, or over the whole scale. An empty group gives 0.

    As in every aggregate, `by` is a coarser scale, a pointer or a category, and the condition `where` leaves
    out the members that fail it.
    """
    return _aggregate("sum", x, by, where)


def count(x: Any, by: Any = None, where: Any = None) -> Expr:
    """How many entities meet a condition within each entity of `by`. Given a scale, it counts them all."""
    return _aggregate("count", _everyone(x), by, where)


def density(x: Any, by: Any = None, where: Any = None, empty: Any = None) -> Expr:
    """The share of entities that meet a condition. An empty group gives `empty`, or else NaN."""
    return _aggregate("density", x, by, where, empty=empty)


def mean(x: Any, by: Any = None, where: Any = None, weights: Any = None, empty: Any = None) -> Expr:
    """The mean of `x` within each entity of `by`. A group with no weight gives `empty`, or else NaN."""
    return _aggregate("mean", x, by, where, weights=weights, empty=empty)


def min(x: Any, by: Any = None, where: Any = None, empty: Any = None) -> Expr:
    """The least `x` within each entity of `by`. An empty group gives `empty`, or else NaN."""
    return _aggregate("min", x, by, where, empty=empty)


def max(x: Any, by: Any = None, where: Any = None, empty: Any = None) -> Expr:
    """The greatest `x` within each entity of `by`. An empty group gives `empty`, or else NaN."""
    return _aggregate("max", x, by, where, empty=empty)


def std(x: Any, by: Any = None, where: Any = None, weights: Any = None, empty: Any = None) -> Expr:
    """The standard deviation of `x` within each entity of `by`. It divides by the count, as NumPy's does.

    A group with no weight gives `empty`, or else NaN.
    """
    return _aggregate("std", x, by, where, weights=weights, empty=empty)


def quantile(x: Any, q: Any, by: Any = None, where: Any = None, empty: Any = None) -> Expr:
    """The value below which a share `q` of each group lies, on the line between its two nearest members.

    `q` is a number from 0 to 1, or a parameter bounded so. An empty group gives `empty`, or else NaN.
    """
    return _aggregate("quantile", x, by, where, q=as_expr(q), empty=empty)


def median(x: Any, by: Any = None, where: Any = None, empty: Any = None) -> Expr:
    """The middle `x` within each entity of `by`, or the mean of the two in the middle. See `quantile`."""
    return quantile(x, 0.5, by, where, empty)


def argmin(x: Any, by: Any = None, where: Any = None) -> Expr:
    """A pointer to the member of each group with the least `x`, or None. Ties break by a draw."""
    return _aggregate("argmin", x, by, where, luck=uniform())


def argmax(x: Any, by: Any = None, where: Any = None) -> Expr:
    """A pointer to the member of each group with the greatest `x`, or None. Ties break by a draw."""
    return _aggregate("argmax", x, by, where, luck=uniform())


def rank(x: Any, by: Any = None, where: Any = None) -> Expr:
    """Each member's place in its group, from 0 for the least `x`. Ties go by id. One that is left out has
    none.
    """
    return _aggregate("rank", x, by, where)
