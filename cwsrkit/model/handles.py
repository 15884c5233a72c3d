"""The handles of tracks and watches. Like a field's, each follows its name."""

from __future__ import annotations

from typing import Any, NamedTuple

from cwsrkit.fields.clock import Clock
from cwsrkit.model.expression import Expr


class Statistic(NamedTuple):
    of: str
    statistic: str
    lag: int = 0


class Related(NamedTuple):
    of: str
    parent: str = ""


def _statistic(op: str, statistic: str, doc: str) -> Any:
    return property(lambda self: Expr(op, attr=Statistic(self.name, statistic)), doc=doc)


class Track:
    """A value's recent past, as `Model.track` returns it. Each statistic is an expression.

    Until the window is full, each uses the ticks that there are.
    """

    def __init__(self, name: str, clock: Clock) -> None:
        self.name, self._clock = name, clock

    slope = _statistic("trend", "slope", "The least-squares change for each tick. One point has slope 0.")
    sum = _statistic("trend", "sum", "The total over the window.")
    mean = _statistic("trend", "mean", "The mean over the window.")
    min = _statistic("trend", "min", "The least value in the window.")
    max = _statistic("trend", "max", "The greatest value in the window.")
    full = _statistic("trend", "full", "True once the window has all its ticks.")

    def lag(self, ticks: Any = 1) -> Expr:
        """The value `ticks` ago, or else the oldest there is. `ticks` must be less than the window."""
        return Expr("trend", attr=Statistic(self.name, "lag", self._clock.ticks(ticks, "a lag")))

    def __repr__(self) -> str:
        return f"<track {self.name!r}: .slope .sum .mean .min .max .lag(k) .full>"


class Watch:
    """A value's deviation from its target, as `Model.watch` and `converge` return it.

    Each attribute is an expression, for rules, derived fields and `World.history`.
    """

    def __init__(self, name: str) -> None:
        self.name = name

    error = _statistic("deviation", "error", "The relative error; NaN where the target is missing.")
    over = _statistic("deviation", "over", "True where the error is over the tolerance.")
    intensity = _statistic("deviation", "intensity", "From 0 to 1. It jumps with the error, and then decays.")
    level = _statistic("deviation", "level", "'low', 'medium', 'high' or 'critical'.")
    streak = _statistic("deviation", "streak", "How many ticks in a row have been over the tolerance.")
    alarm = _statistic(
        "deviation", "alarm", "True from the tick of an alarm until the error is back in tolerance."
    )

    def __repr__(self) -> str:
        return f"<watch {self.name!r}: .error .over .intensity .level .streak .alarm>"
