"""The handles of neighbourhoods: on a grid, in a network and in continuous space."""

from __future__ import annotations

from typing import Any, NamedTuple

from cwsrkit.model.chance import uniform
from cwsrkit.model.expression import Expr


class Around(NamedTuple):
    """An aggregate over the neighbours of each entity of `of`. `space` is "grid", "near", "out" or "in".

    Its operands are the value, the `where` condition, and then the options named here.
    """

    function: str
    of: str
    space: str
    by: str | None = None
    radius: int = 1
    diagonal: bool = True
    options: tuple[str, ...] = ()


def own(x: Any) -> Expr:
    """Inside an aggregate over neighbours: `x` at the entity whose neighbours they are.

    `beside.count(height > ck.own(height))` counts the neighbours that lie higher.
    """
    return Expr("own", x)


class Neighbours:
    """Each entity's neighbours, as `Scale.neighbors`, `near` and `network` return them.

    An entity is never its own neighbour. What is aggregated is read at the neighbour, and `where` leaves out
    those at which it is false. `ck.own(x)` reads at the entity, and a draw is made for each pair.
    """

    def __init__(self, space: Around, **settings: Any) -> None:
        self._space, self._settings = space, settings

    def _aggregate(self, function: str, x: Any, where: Any, **options: Any) -> Expr:
        given = {name: value for name, value in options.items() if value is not None} | self._settings
        attr = self._space._replace(function=function, options=tuple(given))
        return Expr("around", x, True if where is None else where, *given.values(), attr=attr)

    def sum(self, x: Any, where: Any = None) -> Expr:
        """The total of `x` over the neighbours, or 0 if there are none."""
        return self._aggregate("sum", x, where)

    def count(self, condition: Any = True) -> Expr:
        """How many neighbours meet `condition`: by default, all of them."""
        return self._aggregate("count", condition, None)

    def mean(self, x: Any, where: Any = None, weights: Any = None, empty: Any = None) -> Expr:
        """The mean of `x` over the neighbours, by `weights`. With no weight it is `empty`, or else NaN."""
        return self._aggregate("mean", x, where, weights=weights, empty=empty)

    def min(self, x: Any, where: Any = None, empty: Any = None) -> Expr:
        """The least `x` among the neighbours. With none it is `empty`, or else NaN."""
        return self._aggregate("min", x, where, empty=empty)

    def max(self, x: Any, where: Any = None, empty: Any = None) -> Expr:
        """The greatest `x` among the neighbours. With none it is `empty`, or else NaN."""
        return self._aggregate("max", x, where, empty=empty)

    def argmin(self, x: Any, where: Any = None) -> Expr:
        """A pointer to the neighbour with the least `x`, or None. Ties break by a draw."""
        return self._aggregate("argmin", x, where, luck=uniform())

    def argmax(self, x: Any, where: Any = None) -> Expr:
        """A pointer to the neighbour with the greatest `x`, or None. Ties break by a draw."""
        return self._aggregate("argmax", x, where, luck=uniform())

    def random(self, where: Any = None, *, of: Any = None, name: str | None = None) -> Expr:
        """A pointer to a neighbour, drawn evenly, or None.

        With `of`, a pointer, it is a neighbour of where that leads, drawn for each owner of the pointer.
        """
        return self._aggregate("random", True, where, turn=uniform(name=name), centre=of)

    def __repr__(self) -> str:
        return (
            f"<the neighbours of each of {self._space.of}: "
            ".sum .mean .min .max .argmin .argmax .count .random>"
        )
