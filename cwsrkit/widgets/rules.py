"""What the rules did: their contributions to a field's total, stacked, and their firings."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import panel as pn

from cwsrkit.expr.types import Array
from cwsrkit.model.declarations import ProcedureDeclaration
from cwsrkit.program.lowering import Lowered
from cwsrkit.widgets import markup, subjects
from cwsrkit.widgets.markup import INK, SERIES
from cwsrkit.widgets.measures import MOST_LINES, OTHERS, Contributions, Firings, Measure
from cwsrkit.widgets.readings import scale_of
from cwsrkit.widgets.session import Sight
from cwsrkit.widgets.time_chart import Area, Line, as_steps, nearest, ridge
from cwsrkit.widgets.traces import Table
from cwsrkit.widgets.view import View

_MOST_LANES = 20


def _busiest(columns: Mapping[str, Array], most: int) -> list[str]:
    """In their own order."""
    kept = set(sorted(columns, key=lambda name: -np.nansum(np.abs(columns[name])))[:most])
    return [name for name in columns if name in kept]


def _causes(table: Table) -> dict[str, Array]:
    """As many as colours can tell apart, with the rest summed into one."""
    causes = {name: np.nan_to_num(values) for name, values in table.of("cause").items()}
    if len(causes) <= MOST_LINES:
        return causes
    kept = {name: causes.pop(name) for name in _busiest(causes, MOST_LINES - 1)}
    return kept | {OTHERS: np.sum(list(causes.values()), axis=0)}


def stacked(table: Table, causes: Mapping[str, Array], colours: Mapping[str, str]) -> list[Area]:
    """Gains pile up above the axis, and losses below."""
    areas = []
    for clip in (np.maximum, np.minimum):
        floor = np.zeros(len(table.ticks))
        for name, values in causes.items():
            ceiling = floor + clip(values, 0)
            ticks, low, high = as_steps(table.ticks, table.width, floor, ceiling)
            areas.append(Area(name, colours[name], ticks, low, high))
            floor = ceiling
    return areas


def _step_note(sight: Sight, table: Table) -> str:
    step = max(sight.tick - 1, 0)
    return f"into tick {step + 1:,}" if table.width == 1 and not table.is_sampled else f"near tick {step:,}"


class ContributionsView(View):
    """What each cause added to a field's total at each step, with the sum of them as a line."""

    def build(self, lowered: Lowered) -> Sequence[Any]:
        fields = subjects.totalled_fields(lowered)
        self.targets = {
            f"{name} = {value}" if value else name: (name, value)
            for name in fields
            for value in lowered.reader.named(name).kind.values or [""]
        }
        if not fields:
            return [
                markup.text_pane(
                    markup.caption("Contributions", "No rule writes to a field that has a total.")
                )
            ]
        largest_first = sorted(fields, key=lambda name: -scale_of(lowered, name).size)
        field = subjects.most_telling(lowered, largest_first, self.stage.options.field)
        # A field's second category is usually the one to watch: the fire, or the infected.
        first = [label for label, (name, _) in self.targets.items() if name == field][:2][-1]
        self.field = self.chooser(list(self.targets), first, 230)
        self.chart = self.time_chart(lowered, self._click, height=250, is_indented=True)
        self.notes, self.legend = markup.text_pane(), markup.text_pane(width=270)
        return [
            markup.heading("Contributions to", self.field, self.notes),
            markup.wrapping(pn.Column(self.chart, **markup.flexible(1, 320)), self.legend),
        ]

    def measures(self, sight: Sight) -> Sequence[Measure]:
        return [Contributions(*self.targets[self.field.value], sight.within)] if self.targets else []

    def _click(self, tick: float, _: float) -> None:
        self.session.seek(int(tick) + 1)
        self.stage.explain_any(self.targets[self.field.value][0])

    def plot(self, sight: Sight) -> None:
        for measure in self.measures(sight):
            tables = [trace[measure] for trace in self.stage.traces]
            causes = _causes(tables[0])
            colours = markup.colours_of(causes)
            nets = []
            for name, table in zip(("net", "net (original)"), tables, strict=False):
                if found := _causes(table):
                    ticks, net = as_steps(table.ticks, table.width, np.sum([*found.values()], axis=0))
                    nets.append(Line(name, INK, ticks, net, name != "net"))
            self.chart.plot(sight.last, nets, stacked(tables[0], causes, colours))
            values = nearest(tables[0].ticks, causes, sight.tick - 1)
            rows = [(markup.key(name, colours[name]), markup.number(value)) for name, value in values.items()]
            rows += [(markup.key("net", INK), markup.number(sum(values.values())))] * bool(values)
            self.legend.object = markup.table(("cause", _step_note(sight, tables[0])), rows) or markup.note(
                "No step has been taken yet."
            )
            name, value = self.targets[self.field.value]
            lowered = sight.now.lowered
            is_counted = value or lowered.reader.named(name).kind.name == "bool"
            unit = lowered.quantities[name].unit
            what = f"added to the {'count' if is_counted else 'total'} in each tick"
            what += f", in {unit}" if unit else ""
            self.notes.object = markup.note(what, tables[0].note)


class FiringsView(View):
    """A lane for each rule, as tall as the most entities at which it ever fired."""

    def build(self, lowered: Lowered) -> Sequence[Any]:
        self.title = markup.text_pane(margin=(8, 8, 2, 8))
        self.legend = markup.text_pane(width=270, margin=(-21, 8, 0, 8), css_classes=["lanes"])
        self.names: list[str] = []
        self.has_rules = bool(lowered.rules)
        self.has_procedures = bool(lowered.catalogue.all(ProcedureDeclaration))
        self.chart = self.time_chart(lowered, self._click, has_lanes=True)
        charts = markup.wrapping(pn.Column(self.chart, **markup.flexible(1, 320)), self.legend)
        return [self.title, *[charts] * self.has_rules]

    def measures(self, sight: Sight) -> Sequence[Measure]:
        return [Firings(sight.within)] * self.has_rules

    def _click(self, tick: float, lane: float) -> None:
        self.session.seek(int(tick) + 1)
        if 0 <= round(lane) < len(self.names):
            self.stage.explain_any(self.names[round(lane)])

    def plot(self, sight: Sight) -> None:
        table, *others = (trace[Firings(sight.within)] for trace in self.stage.traces)
        rules = sight.now.lowered.rules
        fired = table.of("rule") or {name: np.zeros(0) for name in rules}
        self.names = names = _busiest(fired, _MOST_LANES)
        areas, lines, rows = [], [], []
        values = nearest(table.ticks, fired, sight.tick - 1)
        for lane, name in enumerate(names):
            worlds = [(item, item.of("rule")[name]) for item in (table, *others) if name in item.of("rule")]
            most = max((np.nanmax(counts, initial=0) for _, counts in worlds), default=0)
            for item, counts in worlds:
                area = ridge(name, SERIES[0], lane, *as_steps(item.ticks, item.width, counts / (most or 1)))
                areas += [area] * (item is table)
                lines += [Line(name, INK, area.ticks, area.high, True)] * (item is not table)
            rows.append(
                (markup.shortened(name, 12), markup.number(values.get(name, np.nan)), markup.number(most))
            )
        self.chart.plot(sight.last, lines, areas, lanes=names)
        self.legend.object = markup.table(("rule", _step_note(sight, table), "most"), rows if values else [])
        self.title.object = markup.caption(
            "Firings",
            "at how many entities each rule fired" * self.has_rules,
            f"the busiest {len(names)} of {len(fired):,} rules" * (len(names) < len(fired)),
            "a procedure has no condition, and so no firings" * self.has_procedures,
            table.note,
            "The model has no rules." * (not (self.has_rules or self.has_procedures)),
        )
