"""What is measured at each tick for the charts through time: a few numbers, however large the world."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

from cwsrkit.explain.tallies import contribution_probes, emission_probes, firing_probes
from cwsrkit.expr.graph import Node, convert, gather, literal, select, spread
from cwsrkit.expr.types import FLOAT, INT
from cwsrkit.fields.kinds import BOOL
from cwsrkit.fields.layout import WHOLE, Layout
from cwsrkit.fields.reach import Reach
from cwsrkit.program.lowering import Lowered
from cwsrkit.runtime.moment import Moment
from cwsrkit.widgets.readings import categories_of, selection_for
from cwsrkit.widgets.session import Within

MOST_LINES = 10
OTHERS = "(others)"
# A role, such as "line", and the name that the user knows.
Key = tuple[str, str]


class Measure(Protocol):
    """One that `is_of_steps` has no value at the present tick, whose step is still to be taken."""

    is_of_steps: ClassVar[bool]

    def probes(self, lowered: Lowered, now: Moment) -> dict[Key, Node]: ...


def _chosen(scale: Layout, within: Within, now: Moment) -> Node:
    return scale.chosen(selection_for(scale, within), now.state, now.lowered.reader.layout(scale.name))


def has_a_line_each(scale: Layout, within: Within) -> bool:
    return scale.size <= MOST_LINES and not (scale.is_dynamic or scale.grid or selection_for(scale, within))


@dataclass(frozen=True)
class Levels:
    """Of a field: its value, each entity's, their mean and extremes, or the count of each category."""

    field: str
    within: Within
    is_of_steps: ClassVar[bool] = False

    def probes(self, lowered: Lowered, now: Moment) -> dict[Key, Node]:
        if self.field not in lowered.quantities:
            return {}
        quantity, value = lowered.quantities[self.field], lowered.reader.named(self.field)
        scale = lowered.reader.layout(quantity.scale)
        everyone, known = Reach(scale, WHOLE), _chosen(scale, self.within, now) & ~value.fault
        names = categories_of(lowered, self.field)
        if names and value.kind is not BOOL:
            shown = names if len(names) <= MOST_LINES else names[: MOST_LINES - 1]
            tests = {name: value.node.eq(code) for code, name in enumerate(shown)}
            tests |= {OTHERS: value.node >= len(shown)} if len(shown) < len(names) else {}
            return {("count", name): everyone.count(known & test) for name, test in tests.items()}
        x = spread(convert(value.node, FLOAT), scale.domain)
        if scale.labels is None:
            return {("line", quantity.short_name): select(known, x, math.nan)}
        if value.kind is BOOL:
            return {("count", "True"): everyone.count(known & value.node)}
        if has_a_line_each(scale, self.within):
            x = spread(select(known, x, math.nan), scale.domain)
            return {
                ("line", str(label)): gather(x, literal(row, INT)) for row, label in enumerate(scale.labels)
            }
        known = known & x.eq(x)
        mean = everyone.up("add", select(known, x, 0)) / convert(everyone.count(known), FLOAT)
        if scale.name in dict(self.within):
            return {("line", quantity.short_name): mean}
        return {
            ("line", "mean"): mean,
            ("least", ""): everyone.up("min", select(known, x, math.inf)),
            ("most", ""): everyone.up("max", select(known, x, -math.inf)),
        }


@dataclass(frozen=True)
class Headcounts:
    within: Within
    is_of_steps: ClassVar[bool] = False

    def probes(self, lowered: Lowered, now: Moment) -> dict[Key, Node]:
        return {
            ("line", scale.name): Reach(scale, WHOLE).count(_chosen(scale, self.within, now))
            for scale in lowered.commit.populations
            if scale.name in now.lowered.catalogue.declarations
        }


@dataclass(frozen=True)
class Contributions:
    """`value` is the category that is counted, or "" for a number or a bool."""

    field: str
    value: str
    within: Within
    is_of_steps: ClassVar[bool] = True

    def probes(self, lowered: Lowered, now: Moment) -> dict[Key, Node]:
        scale = now.lowered.reader.layout(self.field.partition(".")[0])
        found = contribution_probes(lowered, self.field, selection_for(scale, self.within), now)
        return {("cause", cause): node for (value, cause), node in found.items() if value == self.value}


@dataclass(frozen=True)
class Firings:
    within: Within
    is_of_steps: ClassVar[bool] = True

    def probes(self, lowered: Lowered, now: Moment) -> dict[Key, Node]:
        found: dict[Any, Node] = {}
        # A rule is narrowed by as much of the selection as its scale lies within.
        for count in range(len(self.within) + 1):
            found |= firing_probes(lowered, dict(self.within[:count]), now)
        return {("rule", name): node for (name, what), node in found.items() if what == "fired"}


@dataclass(frozen=True)
class Deviations:
    is_of_steps: ClassVar[bool] = False

    def probes(self, lowered: Lowered, now: Moment) -> dict[Key, Node]:
        found = {}
        for name, watch in lowered.deviations.items():
            everyone = Reach(watch.scale, WHOLE)
            found["intensity", name] = everyone.up("max", select(watch.scale.alive, watch.intensity, 0))
            found["alarms", name] = everyone.count(watch.raises_alarm)
        return found


@dataclass(frozen=True)
class Events:
    is_of_steps: ClassVar[bool] = True

    def probes(self, lowered: Lowered, now: Moment) -> dict[Key, Node]:
        found: dict[Key, Node] = {}
        for (event, _), count in emission_probes(lowered).items():
            found["event", event] = found["event", event] + count if ("event", event) in found else count
        return found
