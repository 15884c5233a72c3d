"""A watch, read: how far a value is from its target, how intense that is, and what was learnt from it."""

from __future__ import annotations

import functools
import math

from cwsrkit.errors import ModelError
from cwsrkit.expr.bounds import Bounds, storable
from cwsrkit.expr.graph import (
    TICK,
    TRUE,
    Node,
    apply,
    at_least,
    at_most,
    column,
    const,
    convert,
    literal,
    select,
)
from cwsrkit.expr.substitution import columns_read
from cwsrkit.expr.types import INDEX, ONE
from cwsrkit.fields import kinds
from cwsrkit.fields.kinds import BOOL, FLOAT, INT
from cwsrkit.fields.layout import WHOLE
from cwsrkit.model.declarations import STRATEGIES, WatchDeclaration
from cwsrkit.model.memory import Memory, memory_name, remembered
from cwsrkit.model.values import Value, aligned, numeric

LEVELS = ("low", "medium", "high", "critical")
LEVEL_WIDTH = 0.25
CONVERGED_BELOW = 0.05
ALARM_AFTER = 15
USUAL_DECAY = 0.05
OBSERVE, LOCAL, GLOBAL, PROTECT = range(4)
_WEAK_BELOW, _FORGOTTEN_AFTER = 0.3, 100
_LONGEST_STREAK = 2**30
_UNIT = Bounds(0.0, 1.0)
# What is kept of an experience, and its value while there is none.
EXPERIENCE = {"effectiveness": -1.0, "strategy": 0, "peak": 0.0, "uses": 0, "last_used": 0}


def _level(intensity: Node) -> Node:
    return at_most(convert(intensity * (1 / LEVEL_WIDTH), INT.dtype), PROTECT)


def library_column(watch: str, what: str) -> str:
    return memory_name(f"experience of {watch!r}", what)


class Deviation:
    """Everything here is a function of the committed state, so it is right at the tick that it is read."""

    def __init__(self, watch: WatchDeclaration, operands: list[Value], tolerance: Node, decay: Node) -> None:
        self.watch = watch
        operands = numeric(watch.value, aligned(operands), FLOAT)
        self.value, self.target, *size = [select(item.fault, math.nan, item.node) for item in operands]
        self.upstream = columns_read([self.value])
        self.scale = scale = operands[0].scale or WHOLE
        divisor = abs(size[0] if size else self.target)
        if divisor.eq(0) is TRUE:
            raise ModelError(
                "its error is measured against a size of 0. Say what a large miss is, with scale=."
            )
        self.miss = (self.value - self.target) / divisor
        self.error = abs(self.miss)
        self.over = (self.error > tolerance) & scale.alive
        earlier = remembered(watch.title, "intensity", FLOAT.dtype, scale.domain, _UNIT)
        streak = remembered(watch.title, "streak", INDEX, scale.domain, Bounds(0, _LONGEST_STREAK))
        # In this order, the primitives never give NaN.
        fresh = apply("min", select(self.over, self.error, 0), const(1, FLOAT.dtype))
        self.intensity = at_least(earlier * (1.0 - decay), fresh)
        self.streak = select(self.over, at_most(streak + 1, _LONGEST_STREAK), 0)
        self.is_open = self.over | (self.intensity >= CONVERGED_BELOW)
        self.raises_alarm = self.streak.eq(ALARM_AFTER)
        self._worst = scale.up("max", self.intensity, WHOLE)
        self.longest_streak = scale.up("max", convert(self.streak, INT.dtype), WHOLE)
        self._recalled = self._scalar("recalled", 0)
        self.memories = [Memory(earlier, self.intensity), Memory(streak, self.streak)]
        self._learn()

    def _scalar(self, what: str, like: float) -> Node:
        dtype = (FLOAT if isinstance(like, float) else INT).dtype
        return column(library_column(self.watch.name, what), dtype, ONE, storable(dtype))

    def _strategy(self, intensity: Node, is_open: Node) -> Node:
        chosen = self.watch.strategy
        if chosen is None:
            return const(OBSERVE, INT.dtype)
        own = (
            _level(intensity)
            if chosen == "by level"
            else select(is_open, const(STRATEGIES.index(chosen), INT.dtype), 0)
        )
        return at_least(own, self._recalled)

    @functools.cached_property
    def strategy(self) -> Node:
        """At each entity, as a place in `STRATEGIES`."""
        return self._strategy(self.intensity, self.is_open)

    @functools.cached_property
    def strongest_strategy(self) -> Node:
        return self._strategy(self._worst, (self._worst >= CONVERGED_BELOW) | (self.longest_streak > 0))

    def _learn(self) -> None:
        """An episode lasts while any entity deviates. Its effectiveness is the share of it within
        tolerance.
        """
        is_over = self.longest_streak > 0
        is_open = is_over | (self._worst >= CONVERGED_BELOW)
        ticks, over = self._scalar("episode ticks", 0.0), self._scalar("episode ticks over", 0.0)
        peak, strategy = self._scalar("episode peak", 0.0), self._scalar("episode strategy", 0)
        grown = (
            ticks + 1.0,
            over + convert(is_over, FLOAT.dtype),
            at_least(peak, self._worst),
            at_least(strategy, self.strongest_strategy),
        )
        self.memories += [
            Memory(now, select(is_open, later, 0))
            for now, later in zip((ticks, over, peak, strategy), grown, strict=True)
        ]
        kept = self._kept = {what: self._scalar(what, first) for what, first in EXPERIENCE.items()}
        lesson = {
            "effectiveness": 1.0 - over / (ticks + 1.0),
            "strategy": strategy,
            "peak": peak,
            "last_used": TICK,
        }
        ended = ~is_open & (ticks > 0)
        known = {what: select(ended, lesson.get(what, node), node) for what, node in kept.items()}
        is_stale = (known["effectiveness"] < _WEAK_BELOW) & (TICK - known["last_used"] >= _FORGOTTEN_AFTER)
        self.experience = {what: select(is_stale, EXPERIENCE[what], node) for what, node in known.items()}

    def after_use(self, wanted: Node) -> list[Memory]:
        """The library's next state. A strategy that a rule asks for applies in the next tick."""
        known = self.experience
        used = wanted & (known["effectiveness"] >= 0)
        later = known | {
            "uses": known["uses"] + convert(used, INT.dtype),
            "last_used": select(used, TICK, known["last_used"]),
        }
        library = [Memory(self._kept[what], later[what], first) for what, first in EXPERIENCE.items()]
        return [*library, Memory(self._recalled, select(used, known["strategy"], 0))]

    def read(self, statistic: str) -> Value:
        match statistic:
            case "experience":
                return Value(at_least(self.experience["effectiveness"], 0), FLOAT)
            case "level":
                kind = kinds.category(LEVELS)
                return Value(convert(_level(self.intensity), kind.dtype), kind, self.scale)
            case "streak":
                return Value(convert(self.streak, INT.dtype), INT, self.scale)
            case "alarm":
                return Value(self.streak >= literal(ALARM_AFTER, INDEX), BOOL, self.scale)
            case "protecting":
                return Value(self.strategy.eq(PROTECT), BOOL, self.scale)
            case "over":
                return Value(self.over, BOOL, self.scale)
        return Value(self.error if statistic == "error" else self.intensity, FLOAT, self.scale)
