"""The random draws that users call inside expressions."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Set
from typing import Any, NamedTuple

from cwsrkit.errors import ModelError
from cwsrkit.model.expression import Expr, scale_name


class Draw(NamedTuple):
    distribution: str
    per: str | None
    name: str | None


def _draw(distribution: str, *parameters: Any, per: Any, name: str | None) -> Expr:
    if not isinstance(name, str | None):
        raise ModelError(f"a draw's name= must be text, not {name!r}.")
    return Expr("draw", *parameters, attr=Draw(distribution, scale_name(per, "per"), name))


def chance(p: Any, *, per: Any = None, name: str | None = None) -> Expr:
    """True with probability `p`.

    One draw object is one draw per tick, wherever it is used. It is drawn for each entity of the rule
    or field that uses it, or of `per`. `name` keeps its luck the same when the model is edited.
    """
    return _draw("chance", p, per=per, name=name)


def uniform(low: Any = 0.0, high: Any = 1.0, *, per: Any = None, name: str | None = None) -> Expr:
    """A float from `low` up to `high`. See `chance` for `per` and `name`."""
    return _draw("uniform", low, high, per=per, name=name)


def normal(mean: Any = 0.0, sd: Any = 1.0, *, per: Any = None, name: str | None = None) -> Expr:
    """A normally distributed float. See `chance` for `per` and `name`."""
    return _draw("normal", mean, sd, per=per, name=name)


def lognormal(mean: Any = 0.0, sd: Any = 1.0, *, per: Any = None, name: str | None = None) -> Expr:
    """A float whose logarithm is normal, with this `mean` and `sd`. See `chance` for `per` and `name`."""
    return Expr("exp", normal(mean, sd, per=per, name=name))


def integers(low: Any, high: Any, *, per: Any = None, name: str | None = None) -> Expr:
    """An integer from `low` up to, and not including, `high`. See `chance` for `per` and `name`."""
    return _draw("integers", low, high, per=per, name=name)


def exponential(mean: Any = 1.0, *, per: Any = None, name: str | None = None) -> Expr:
    """The wait for an event that comes at the rate 1 / `mean`. See `chance` for `per` and `name`."""
    return _draw("exponential", mean, per=per, name=name)


def gamma(shape: Any, scale: Any = 1.0, *, per: Any = None, name: str | None = None) -> Expr:
    """A gamma-distributed float with the mean `shape * scale`. See `chance` for `per` and `name`."""
    return _draw("gamma", shape, scale, per=per, name=name)


def poisson(mean: Any, *, per: Any = None, name: str | None = None) -> Expr:
    """A count of independent events, `mean` of which are expected. See `chance` for `per` and `name`.

    It is cheaper where `mean` is known to stay under 32, from a `range=` or `bounds=`.
    """
    return _draw("poisson", mean, per=per, name=name)


def binomial(n: Any, p: Any, *, per: Any = None, name: str | None = None) -> Expr:
    """How many of `n` trials succeed, each with probability `p`. See `chance` for `per` and `name`.

    It is cheaper where `n * p` is known to stay under 32, from a `range=` or `bounds=`.
    """
    return _draw("binomial", n, p, per=per, name=name)


def _listed(items: Any, argument: str) -> list[Any]:
    # A set's order differs from run to run, and a mapping's values would be lost.
    is_list = isinstance(items, Iterable) and not isinstance(items, str | bytes | Set | Mapping)
    listed = list(items) if is_list and getattr(items, "ndim", 1) == 1 else []
    if not listed:
        raise ModelError(
            f"ck.choice takes {argument} as a list with at least one item, not {repr(items)[:60]}."
        )
    return listed


def choice(values: Any, p: Any = None, *, per: Any = None, name: str | None = None) -> Expr:
    """One of `values`: strings, which give a category, or numbers and expressions.

    `p` holds a weight for each, and need not add up to 1. Without it they are equally likely.
    See `chance` for `per` and `name`.
    """
    values = _listed(values, "its values")
    if p is None:
        return _draw("choice", *values, per=per, name=name)
    weights = _listed(p, "p=")
    if len(weights) != len(values):
        raise ModelError(f"ck.choice has {len(values)} values and {len(weights)} weights. Give one for each.")
    return _draw("weighted_choice", *values, *weights, per=per, name=name)
