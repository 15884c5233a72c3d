"""A row for each scale, from macro to micro: a field through time, and across its entities."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import panel as pn

from cwsrkit.fields.layout import Layout
from cwsrkit.numpy_kernels.evaluation import evaluate
from cwsrkit.program.lowering import Lowered
from cwsrkit.runtime.moment import Moment
from cwsrkit.widgets import markup, subjects
from cwsrkit.widgets.bar_chart import BarChart
from cwsrkit.widgets.markup import SERIES, WIDE, Markup
from cwsrkit.widgets.measures import Headcounts, Levels, Measure, has_a_line_each
from cwsrkit.widgets.readings import (
    NO_BARS,
    Bars,
    bars_of,
    categories_of,
    row_in_bar,
    scale_of,
    selection_for,
)
from cwsrkit.widgets.session import Sight, within_text
from cwsrkit.widgets.time_chart import Area, Line, nearest
from cwsrkit.widgets.traces import Table
from cwsrkit.widgets.view import View

# Of a chart. A few share the room beside a map.
_LOWEST, _TALLEST, _ROOM = 150, 300, 380
_MOST_SCALES = 12
_MOST_MONITORS = 24


def _lines(tables: Sequence[Table], colours: Mapping[str, str], is_original: bool) -> list[Line]:
    return [
        Line(f"{name}{' (original)' * is_original}", colours[name], table.ticks, values, is_original)
        for table in tables
        for name, values in (table.of("line") | table.of("count")).items()
    ]


class _Lines:
    """A chart of some measures, in the world and dashed in its original, under a legend."""

    def __init__(self, view: View, lowered: Lowered, height: int, on_click: Any = None) -> None:
        self.view, self.legend = view, markup.text_pane()
        self.chart = view.time_chart(lowered, on_click, height=height)
        self.tables: list[Table] = []

    def plot(
        self, sight: Sight, measures: Sequence[Measure], colours: Mapping[str, str], *notes: str
    ) -> None:
        worlds = [[trace[measure] for measure in measures] for trace in self.view.stage.traces]
        self.tables = tables = worlds[0]
        names = dict.fromkeys(
            name
            for world in worlds
            for table in world
            for role, name in table.columns
            if role in ("line", "count")
        )
        colours = markup.colours_of(names, SERIES, colours)
        bands = [
            Area(
                "least to most",
                SERIES[0],
                table.ticks,
                table.columns["least", ""],
                table.columns["most", ""],
                0.15,
            )
            for table in tables
            if ("least", "") in table.columns
        ]
        lines = [line for place, world in enumerate(worlds) for line in _lines(world, colours, place > 0)]
        self.chart.plot(sight.last, lines, bands)
        keys = colours | {band.name: f"{band.colour}40" for band in bands}
        self.legend.object = markup.html(markup.legend(keys), markup.note(*notes, tables[0].note))


def _monitors(moment: Moment, names: Sequence[str]) -> dict[str, str]:
    reader, names = moment.lowered.reader, [name for name in names if name in moment.lowered.quantities]
    values = [reader.named(name) for name in names]
    found = evaluate([node for value in values for node in (value.node, value.fault)], moment.state)
    texts = {}
    for name, stored, is_missing in zip(names, found[::2], found[1::2], strict=True):
        words = categories_of(moment.lowered, name)
        is_none = bool(is_missing or (words and stored < 0))
        texts[name] = "none" if is_none else words[int(stored)] if words else markup.number(stored.item())
    return texts


class _Row:
    def __init__(self, view: View, lowered: Lowered, scale: Layout, fields: list[str], height: int) -> None:
        self.view, self.name, self.fields, self.is_single = view, scale.name, fields, scale.labels is None
        options, stage = view.stage.options, view.stage
        places = subjects.coordinates_of(lowered, scale.name, options.positions) or ()
        first = subjects.most_telling(lowered, fields, options.field, places)
        self.field = view.chooser({lowered.quantities[name].short_name: name for name in fields}, first, 150)
        self.lines = _Lines(view, lowered, height, self._click_line)
        self.heading = markup.text_pane(height=24, styles={"overflow": "hidden"})
        self.side: Any = (
            markup.text_pane()
            if self.is_single
            else view.adopt(BarChart(stage.acting(self._click_bar), height))
        )
        self.painted: tuple[Moment, str, Any, Bars] | None = None
        self.drills = subjects.has_members(lowered, scale) and not scale.grid
        self.noun = "cells" if scale.grid else scale.name
        size = scale.grid or ("" if self.is_single or scale.is_dynamic else f"{scale.size:,} of them")
        self.layout = pn.Column(
            markup.heading(markup.caption(scale.name, scale.level, str(size)), self.field),
            markup.wrapping(
                pn.Column(self.lines.legend, self.lines.chart, **markup.flexible(3, 300)),
                pn.Column(*[self.heading] * (not self.is_single), self.side, **markup.flexible(2, 200)),
            ),
            **WIDE,
        )

    def measures(self, sight: Sight) -> list[Levels]:
        lowered = sight.now.lowered
        within = tuple(selection_for(lowered.reader.layout(self.name), sight.within).items())
        return [Levels(name, within) for name in subjects.companions(lowered, self.field.value)]

    def _colours(self, lowered: Lowered, field: str) -> dict[str, str]:
        names, chosen = categories_of(lowered, field), self.view.stage.options.colours
        if lowered.reader.named(field).kind.target:
            return markup.colours_of(names, SERIES, chosen)
        return markup.category_colours(names, chosen)

    def plot(self, sight: Sight) -> None:
        lowered, field = sight.now.lowered, self.field.value
        colours, unit = self._colours(lowered, field), lowered.quantities[field].unit
        what = f"number of {self.noun}" if colours and not self.is_single else f"in {unit}" if unit else ""
        measures = self.measures(sight)
        where = f"where {within_text(measures[0].within)}" if measures[0].within else ""
        self.lines.plot(sight, measures, colours, what, where)

    def read(self, sight: Sight) -> Any:
        moments, field = sight.moments, self.field.value
        if self.is_single:
            return self._table(sight, [_monitors(item, self.fields[:_MOST_MONITORS]) for item in moments])
        return moments[0], field, sight.within, bars_of(moments, field, sight.within, self.drills)

    def _table(self, sight: Sight, worlds: list[dict[str, str]]) -> Markup:
        items = [sight.now.lowered.quantities[name] for name in worlds[0]]
        rows = [
            [
                markup.shortened(item.short_name, 24),
                *(f"{texts.get(item.name, '')} {item.unit or ''}" for texts in worlds),
            ]
            for item in items
        ]
        if len(worlds) > 1:
            return markup.table(("", "branch", "original"), rows)
        half = (len(rows) + 1) // 2 if len(rows) > 7 else len(rows)
        tables = [markup.table(("", ""), part) for part in (rows[:half], rows[half:])]
        return markup.tag("div", *tables, style="display:flex;flex-wrap:wrap;gap:0 10px;align-items:start")

    def present(self, reading: Any) -> None:
        if self.is_single:
            self.side.object = reading
            return
        moment, field, within, worlds = reading
        if not worlds:
            self.painted, self.heading.object = None, markup.note(f"it did not exist at tick {moment.tick:,}")
            self.side.plot(NO_BARS, [])
            return
        bars, short = worlds[0], moment.lowered.quantities[field].short_name
        self.painted, is_of_each = (moment, field, within, bars), bars.of == "entities"
        named, chosen = self._colours(moment.lowered, field), str(dict(within).get(self.name))
        keys = {name: colour for name, colour in named.items() if name in bars.categories}
        if is_of_each and not named and has_a_line_each(scale_of(moment.lowered, field), within):
            named = markup.colours_of(bars.names, SERIES, self.view.stage.options.colours)
        colours = [named.get(name, SERIES[name == chosen]) for name in bars.categories or bars.names]
        self.side.plot(bars, colours or [SERIES[0]] * len(bars.heights), *worlds[1:])
        told = f"{short} of each" if is_of_each else f"number of {self.noun}, by {short}"
        hint = "click one to look inside" * (self.drills and is_of_each)
        self.heading.object = markup.html(markup.legend(keys), markup.note(told, hint))

    def _click_bar(self, x: float, _: float) -> None:
        if self.painted is None or (row := row_in_bar(*self.painted, x)) is None:
            return
        (moment, field), stage = self.painted[:2], self.view.stage
        scale = moment.lowered.reader.layout(self.name)
        if self.drills:
            stage.session.narrow(scale, scale.entity(row, moment.state)[self.name])
        stage.ask_why(moment, scale, row, field, reveal=not self.drills)

    def _click_line(self, tick: float, y: float) -> None:
        """A line that is one entity's opens `why`."""
        stage, lowered = self.view.stage, self.view.stage.sight.now.lowered
        scale, field = lowered.reader.layout(self.name), self.field.value
        values = {
            name: value
            for table in self.lines.tables
            for name, value in nearest(table.ticks, table.of("line"), tick).items()
        }
        name = min(values, key=lambda name: np.nan_to_num(abs(values[name] - y), nan=np.inf), default=None)
        stage.session.seek(round(tick))
        if self.is_single:
            stage.explain(scale.name, {}, field if name is None else f"{scale.name}.{name}")
        elif self.name in dict(stage.sight.within):
            stage.explain(scale.name, {scale.name: dict(stage.sight.within)[self.name]}, field)
        elif name is not None and not any(table.of("least") for table in self.lines.tables):
            stage.explain(scale.name, scale.entity(list(values).index(name)), field)


class Scales(View):
    """A click on an entity's bar narrows the finer scales to those within it, and asks `why`."""

    def build(self, lowered: Lowered) -> Sequence[Any]:
        listed = [(scale, subjects.fields_of(lowered, scale.name)) for scale in subjects.scales_of(lowered)]
        listed = [(scale, fields) for scale, fields in listed if fields]
        # That of the field to open on stays. Charts for hundreds of scales would take many seconds to build.
        opening, hidden = str(self.stage.options.field).partition(".")[0], len(listed)
        listed = [
            item for place, item in enumerate(listed) if place < _MOST_SCALES or item[0].name == opening
        ]
        hidden -= len(listed)
        count = len(listed) + bool(lowered.commit.populations)
        height = min(max(_ROOM // max(count, 1), _LOWEST), _TALLEST)
        self.rows = [_Row(self, lowered, scale, fields, height) for scale, fields in listed]
        self.counts = _Lines(self, lowered, height) if lowered.commit.populations else None
        parts = [row.layout for row in self.rows]
        if self.counts:
            title = markup.text_pane(markup.caption("Populations", "how many are alive"), margin=(8, 8, 2, 8))
            parts.insert(0, pn.Column(title, self.counts.legend, self.counts.chart, **WIDE))
        if hidden:
            parts.append(markup.text_pane(markup.note(f"{hidden} more scales: name one's field in field=")))
        return parts or [markup.text_pane(markup.caption("Fields", "The model has none."))]

    def choices(self) -> Any:
        return tuple(row.field.value for row in self.rows)

    def measures(self, sight: Sight) -> Sequence[Measure]:
        counts: list[Measure] = [Headcounts(sight.within)] if self.counts else []
        return [*counts, *(measure for row in self.rows for measure in row.measures(sight))]

    def read(self, sight: Sight) -> Any:
        return [row.read(sight) for row in self.rows]

    def present(self, reading: Any) -> None:
        for row, part in zip(self.rows, reading, strict=True):
            row.present(part)

    def plot(self, sight: Sight) -> None:
        for row in self.rows:
            row.plot(sight)
        if self.counts:
            names = [scale.name for scale in sight.now.lowered.commit.populations]
            colours = markup.colours_of(names, markup.CROWDS, self.stage.options.colours)
            self.counts.plot(sight, [Headcounts(sight.within)], colours)
