"""Deviations, alarms, events, evolution and outside changes: along the timeline, and as tables."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from cwsrkit.explain.evolution_log import notes
from cwsrkit.explain.tallies import emission_probes
from cwsrkit.expr.random import SEED
from cwsrkit.program.lowering import Lowered
from cwsrkit.runtime.changes import Change
from cwsrkit.runtime.timeline import Timeline
from cwsrkit.widgets import markup
from cwsrkit.widgets.markup import ALARM, SERIES
from cwsrkit.widgets.measures import Deviations, Events, Measure
from cwsrkit.widgets.session import Sight
from cwsrkit.widgets.time_chart import Area, Mark, as_steps, ridge
from cwsrkit.widgets.traces import Table
from cwsrkit.widgets.view import View

_MOST_LANES, _MOST_MARKS = 8, 200
_DEVIATION, _EVENT, _APPLIED, _DECLINED, _OUTSIDE = SERIES[6], SERIES[5], SERIES[2], "#b9c0c8", SERIES[4]
_ROLLED_BACK = SERIES[1]


def _evolution(timeline: Timeline) -> Iterator[tuple[int, str, str]]:
    for note in notes(timeline):
        if "undoes" in note:
            yield note["tick"], _ROLLED_BACK, f"{note['target']} rolled back: {note['because']}"
        else:
            step = f"{note['target']} from {markup.number(note['old'])} to {markup.number(note['new'])}"
            yield note["tick"], _APPLIED if note["applied"] else _DECLINED, f"{step}: {note['reason']}"


def _outside(timeline: Timeline) -> Iterator[tuple[int, str, str]]:
    for tick, change in timeline.changes_between(0, timeline.now.tick):
        if not isinstance(change, Change):
            yield tick, _OUTSIDE, "the model was updated"
        elif change.name == SEED.attr:
            yield tick, _OUTSIDE, "the seed was changed"
        elif change.note is None:
            is_parameter = change.values.size == 1 and change.name not in timeline.lowered.quantities
            yield (
                tick,
                _OUTSIDE,
                f"{change.name} was set{f' to {change.values.item()}' if is_parameter else ''}",
            )


def _thinned(happenings: Iterator[tuple[int, str, str]], last: int) -> list[tuple[int, str, str]]:
    """Of those that would be drawn on top of one another, the latest of each colour."""
    return list({(item[0] * _MOST_MARKS // (last + 1), item[1]): item for item in happenings}.values())


class TimelineView(View):
    """A click goes to that tick. It is hidden while there is nothing to put on it."""

    def build(self, lowered: Lowered) -> Sequence[Any]:
        self._measures: list[Measure] = [Deviations()] if lowered.deviations else []
        self._measures += [Events()] if emission_probes(lowered) else []
        self.chart, self.legend = self.time_chart(lowered, has_lanes=True), markup.text_pane()
        self._happenings: list[Any] = [[], []]
        return [self.legend, self.chart]

    def measures(self, sight: Sight) -> Sequence[Measure]:
        return self._measures

    def read(self, sight: Sight) -> Any:
        return [_thinned(find(sight.world._timeline), sight.now.tick) for find in (_evolution, _outside)]

    def present(self, reading: Any) -> None:
        self._happenings = reading

    def plot(self, sight: Sight) -> None:
        lowered, lanes, areas, marks = sight.now.lowered, list[str](), list[Area](), list[Mark]()
        watched: Table = self.stage.traces[0][Deviations()]
        for name in list(lowered.deviations)[:_MOST_LANES]:
            intensity, alarms = (
                watched.of(role).get(name, np.zeros(len(watched.ticks))) for role in ("intensity", "alarms")
            )
            most = np.nanmax(intensity, initial=0)
            told = f"{name}: intensity, at most {markup.number(most)}"
            areas.append(ridge(told, _DEVIATION, len(lanes), watched.ticks, intensity / (most or 1)))
            marks += [
                Mark(f"alarm: {name}", ALARM, tick, len(lanes), "triangle")
                for tick in watched.ticks[alarms > 0]
            ]
            lanes.append(name)
        events = self.stage.traces[0][Events()]
        for name, counts in list(events.of("event").items())[:_MOST_LANES]:
            shares = counts / (np.nanmax(counts, initial=0) or 1)
            areas.append(
                ridge(f"event {name}", _EVENT, len(lanes), *as_steps(events.ticks, events.width, shares))
            )
            lanes.append(name)
        evolved, outside = self._happenings
        for name, shape, found in (("evolution", "diamond", evolved), ("outside changes", "circle", outside)):
            if found or (name == "evolution" and lowered.evolutions):
                marks += [
                    Mark(f"tick {tick:,}: {text}", colour, tick, len(lanes), shape)
                    for tick, colour, text in found
                ]
                lanes.append(name)
        self.body.visible = bool(lanes)
        if lanes:
            keys = {"deviation": _DEVIATION, "alarm": ALARM} if lowered.deviations else {}
            keys |= {"event": _EVENT} if events.columns else {}
            keys |= (
                {"applied": _APPLIED, "declined": _DECLINED, "rolled back": _ROLLED_BACK}
                if lowered.evolutions
                else {}
            )
            sampled = "only some ticks are measured" * (watched.is_sampled or events.is_sampled)
            self.legend.object = markup.html(
                markup.caption("Timeline"),
                markup.legend(keys),
                markup.note("point at a mark to read it" * bool(marks), sampled),
            )
            self.chart.plot(sight.last, areas=areas, marks=marks, lanes=lanes)


class DeviationsView(View):
    """The present deviations with their root causes, every alarm with its source, and evolution's log."""

    gap_s = 2.0

    def build(self, lowered: Lowered) -> Sequence[Any]:
        self.text = markup.text_pane(markup.note("Looking for the causes…"))
        return [self.text]

    def read(self, sight: Sight) -> Any:
        world, parts = sight.world, []
        if world._lowered.deviations:
            columns = ["name", "entity", "status", "level", "intensity", "value", "target", "root_cause"]
            title = f"Deviations at tick {world.tick:,}"
            parts.append(markup.listed(title, "the most urgent", world.deviations[columns]))
            columns = ["tick", "name", "entity", "count", "source", "error", "value", "target"]
            parts.append(markup.listed("Alarms", "the latest", world.alarms[columns][::-1]))
        if world._lowered.evolutions:
            columns = ["tick", "target", "old", "new", "applied", "rolled_back", "reason"]
            parts.append(markup.listed("Evolution", "the latest", world.evolution_log[columns][::-1]))
        return markup.html(*parts) or markup.note("The model watches nothing, and nothing in it evolves.")

    def present(self, reading: Any) -> None:
        self.text.object = reading
