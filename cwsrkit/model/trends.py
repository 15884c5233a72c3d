"""The trend engine: statistics of a value over its last few ticks, the present one included."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from cwsrkit.errors import ModelError
from cwsrkit.expr import arithmetic, blocks, bounds, graph, rings
from cwsrkit.expr.bounds import Bounds
from cwsrkit.expr.graph import FALSE, TICK, Node, apply, at_most, convert, is_nan, literal, select
from cwsrkit.expr.types import MOST_ENTITIES, ONE, Array, Domain
from cwsrkit.fields.kinds import BOOL, FLOAT, INT
from cwsrkit.fields.layout import WHOLE
from cwsrkit.fields.population import Columns
from cwsrkit.model.declarations import TrackDeclaration
from cwsrkit.model.memory import Memory, memory_name, remembered
from cwsrkit.model.values import Value, missing_where, numeric

# Up to this window each age is code of its own. Longer windows are arrays, and compile in constant time.
_UNROLLED = 32

Term = Callable[[Node, Node], Node]


class _Ring:
    """A window with one node for each age."""

    def __init__(self, name: str, x: Node, window: int, domain: Domain, limits: Bounds) -> None:
        store = rings.ring(name, window, x.dtype, domain, limits)
        self._points = [x, *(rings.past(store, age) for age in range(1, window))]
        self.memory = Memory(store, rings.pushed(store, x))

    def each(self, x: Node) -> Node:
        """A value of the entities, beside each of their points."""
        return x

    def fold(self, fold: str, term: Term) -> Node:
        terms = [term(point, literal(age, INT.dtype)) for age, point in enumerate(self._points)]
        return functools.reduce(functools.partial(apply, fold), terms)

    def at(self, age: Node, oldest: int) -> Node:
        value = self._points[oldest]
        for younger in range(oldest):
            value = select(age.eq(literal(younger, INT.dtype)), self._points[younger], value)
        return value


class _Table:
    """A window as one long column, in which each entity has a run of rows."""

    def __init__(self, name: str, x: Node, window: int, domain: Domain, limits: Bounds) -> None:
        points = Domain(name, window * domain.size)
        rows, self._window = np.arange(points.size), literal(window, INT.dtype)
        self._first_row = graph.row(domain) * self._window
        behind = self._slot(TICK) - graph.table(rows % window, points)
        self._ages = select(behind < 0, behind + self._window, behind)
        store = graph.column(name, x.dtype, points, limits)
        self._owners = graph.table((rows // window).astype(np.int32), points, ascending=True)
        self._points = select(self._ages.eq(0), self.each(x), store)
        self._levels = blocks.cut_into_blocks(points, domain, np.full(domain.size, window))
        self.memory = Memory(store, self._points)

    def each(self, x: Node) -> Node:
        return graph.gather(x, self._owners)

    def _slot(self, tick: Node) -> Node:
        return apply("rem", tick, self._window)

    def fold(self, fold: str, term: Term) -> Node:
        return blocks.reduce(fold, term(self._points, self._ages), self._levels)

    def at(self, age: Node, oldest: int) -> Node:
        return graph.gather(self._points, self._first_row + self._slot(TICK + self._window - age))


class Trend:
    def __init__(self, track: TrackDeclaration, value: Value) -> None:
        (value,) = numeric(track.formula, [value])
        self.track, self.scale = track, value.scale
        self.value = value = missing_where(value.fault, Value(value.node, value.kind, value.scale))
        window, domain, x = track.window, (value.scale or WHOLE).domain, value.node
        if window * domain.size > MOST_ENTITIES:
            raise ModelError(
                f"it would remember over {MOST_ENTITIES:,} values. Shorten window=, or track a mean."
            )
        # An edited model may read what an earlier one remembered, so the past has no tighter bounds.
        self._has_turnover = value.scale is not None and value.scale.has_turnover
        storage = _Ring if window <= _UNROLLED else _Table
        self._points = storage(memory_name(track.title, "past"), x, window, domain, bounds.widest(x.dtype))
        seen = remembered(
            track.title, "seen", INT.dtype, domain if self._has_turnover else ONE, Bounds(0, window)
        )
        self._count = at_most(seen + 1, literal(window, INT.dtype))
        self.memories = [self._points.memory, Memory(seen, self._count)]

    def remembered(self, state: Columns, rows: Array, tick: int) -> Array:
        """These entities' own past, by age, without what earlier entities left in their rows."""
        (store, seen), window = (state.column(memory.name) for memory in self.memories), self.track.window
        ages = np.arange(1, window)[:, None]
        slots = store if isinstance(self._points, _Ring) else store.reshape(-1, window).T
        return np.where(ages <= seen[rows], slots[(tick - ages) % window, rows], 0)

    def _is_past(self, age: Node) -> Node:
        return age < self._points.each(self._count)

    def _known(self, x: Node, age: Node) -> Node:
        """Slots that have not been written yet hold zero, unless an earlier entity had the row."""
        return select(self._is_past(age), x, 0) if self._has_turnover else x

    def _extreme(self, fold: str) -> Node:
        nothing = blocks.identity(fold, self.value.node.dtype)
        best = self._points.fold(fold, lambda x, age: select(self._is_past(age) & ~is_nan(x), x, nothing))
        if self.value.kind is INT:
            return best
        gaps = self._points.fold("max", lambda x, age: convert(is_nan(self._known(x, age)), INT.dtype))
        return select(gaps > 0, math.nan, best)

    def _total(self) -> Node:
        return self._points.fold("add", lambda x, age: convert(self._known(x, age), FLOAT.dtype))

    def _slope(self) -> Node:
        count, newest = (
            convert(self._count, FLOAT.dtype),
            self._points.each(convert(self.value.node, FLOAT.dtype)),
        )

        def term(x: Node, age: Node) -> Node:
            weight = select(
                self._is_past(age), self._points.each((count - 1.0) * 0.5) - convert(age, FLOAT.dtype), 0.0
            )
            # Measuring from the newest point makes the slope of a constant exactly 0.
            return weight * (convert(self._known(x, age), FLOAT.dtype) - newest)

        spread = graph.at_least(count * (count * count - 1.0), 1.0)
        return self._points.fold("add", term) * (12.0 / spread)

    def read(self, statistic: str, lag: int) -> Value:
        kind, fault = self.value.kind, self.value.fault
        match statistic:
            case "full":
                return Value(self._count >= literal(self.track.window, INT.dtype), BOOL, self.scale)
            case "lag":
                if lag >= self.track.window:
                    raise ModelError(f"lag({lag}) of {self.track.title} needs window={lag + 1} or more.")
                node = self._points.at(at_most(self._count - 1, literal(lag, INT.dtype)), lag)
            case "min" | "max":
                node = self._extreme(statistic)
            case "sum" if kind is INT:
                node = self._points.fold("add", self._known)
                fault = fault | arithmetic.has_wrapped(node, self._total())
            case "sum":
                node = self._total()
            case "mean":
                node, kind = self._total() / convert(self._count, FLOAT.dtype), FLOAT
            case _:
                node, kind = self._slope(), FLOAT
        return Value(node, kind, self.scale, fault if self.value.kind is INT else FALSE)
