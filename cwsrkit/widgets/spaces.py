"""A map of each grid, plane and network."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import panel as pn

from cwsrkit.errors import ModelError
from cwsrkit.program.lowering import Lowered
from cwsrkit.runtime.moment import Moment
from cwsrkit.widgets import markup, subjects
from cwsrkit.widgets.map_chart import SIDE, MapChart, Picture
from cwsrkit.widgets.pictures import Painter
from cwsrkit.widgets.session import Sight
from cwsrkit.widgets.subjects import Space, spaces_of
from cwsrkit.widgets.traces import Past
from cwsrkit.widgets.view import View

WIDTH = SIDE + 66
# How near a click must be to a dot, in pixels beyond its edge.
_REACH = 1.5


class _Map:
    def __init__(self, view: View, lowered: Lowered, space: Space) -> None:
        self.view, self.space, options = view, space, view.stage.options
        self.painter, self._pasts = Painter(space, options.colours), list[Past]()
        grounds = subjects.fields_of(lowered, space.name) if space.kind == "grid" else []
        marks = [name for scale, _ in space.agents for name in subjects.fields_of(lowered, scale)]
        marks = [name for name in marks if name not in (space.coordinates or ())]
        self.ground = view.chooser(
            {f"cells: {lowered.quantities[name].short_name}": name for name in grounds},
            subjects.most_telling(lowered, grounds, options.field) if grounds else None,
        )
        # Several kinds of agent are first told apart by kind.
        first = marks[0] if marks and len(space.agents) == 1 else ""
        if options.field in marks or (marks and space.kind == "network"):
            first = subjects.most_telling(lowered, marks, options.field)
        self.dots = view.chooser({"dots: plain": ""} | {f"dots: {name}": name for name in marks}, first, 190)
        self.charts = [
            view.adopt(MapChart(view.stage.acting(self._click), css_classes=["map"])),
            view.adopt(MapChart()),
        ]
        self.legend, self.painted = markup.text_pane(margin=(8, 8, 2, 8)), None
        self.original = pn.Column(
            markup.text_pane(markup.caption("The original")), width=WIDTH, visible=False
        )
        choosers = [
            select
            for select, count in ((self.ground, len(grounds) - 1), (self.dots, len(marks)))
            if count > 0
        ]
        kind = {
            "grid": f"{lowered.reader.layout(space.name).grid}",
            "network": f"a network of {space.agents[0][0] if space.agents else ''}",
        }
        told = kind.get(space.kind) or " and ".join(
            name.partition(".")[2] for name in space.coordinates or ()
        )
        self.layout = pn.Column(
            markup.text_pane(markup.caption(space.name, told), margin=(8, 8, 4, 8)),
            *[pn.Row(*choosers, margin=(0, 0, 4, 0))] * bool(choosers),
            self.charts[0],
            self.legend,
            self.original,
            width=WIDTH,
        )

    def _marked(self, moment: Moment) -> tuple[str, int] | None:
        entity = self.view.stage.entity
        if entity is None or entity.scale not in (self.space.name, *dict(self.space.agents)):
            return None
        try:
            rows = moment.lowered.reader.layout(entity.scale).select(entity.selection, moment.state)
        except ModelError:
            return None
        return (entity.scale, int(rows[0])) if len(rows) == 1 else None

    def read(self, sight: Sight) -> tuple[Moment, list[Picture]]:
        moments, pasts = sight.moments, list(map(Past.of, sight.timelines))
        if not all(past in pasts for past in self._pasts):
            self.painter.shading.forget_ranges()
        self._pasts = pasts
        marked = [self._marked(moment) for moment in moments]
        return moments[0], self.painter.pictures(moments, self.ground.value, self.dots.value or None, marked)

    def present(self, reading: Any) -> None:
        self.painted, pictures = reading, reading[1]
        for chart, picture in zip(self.charts, pictures, strict=False):
            chart.plot(picture)
        self.legend.object = markup.html(
            pictures[0].legend, markup.tag("div", markup.note(*pictures[0].notes))
        )
        self.original.visible = len(pictures) > 1
        if self.original.visible and self.charts[1] not in self.original:
            self.original.append(self.charts[1])

    def _click(self, x: float, y: float) -> None:
        if self.painted is None:
            return
        (moment, (picture, *_)), stage = self.painted, self.view.stage
        (left, right, bottom, top), (width, height) = picture.box, picture.frame
        apart = picture.dots - complex(x, y)
        pixels = np.nan_to_num(
            np.hypot(apart.real * width / (right - left), apart.imag * height / (top - bottom)), nan=np.inf
        )
        has_cells = self.ground.value is not None
        if len(pixels) and (pixels.min() <= picture.dot_size / 2 + _REACH or not has_cells):
            place, row = picture.owners[pixels.argmin()]
            scale = moment.lowered.reader.layout(picture.scales[place])
            stage.ask_why(moment, scale, int(row), None)
        elif has_cells:
            scale = moment.lowered.reader.layout(self.space.name)
            cell = int(np.ravel_multi_index((round(y), round(x)), scale.shape, mode="clip"))
            if scale.present(moment.state)[cell]:
                stage.ask_why(moment, scale, cell, self.ground.value)


class Spaces(View):
    """A click on a cell, an agent or a node asks `why`."""

    share, gap_s = 0.15, 0.0

    def build(self, lowered: Lowered) -> Sequence[Any]:
        self.maps = [_Map(self, lowered, space) for space in spaces_of(lowered, self.stage.options.positions)]
        self.body.visible = bool(self.maps)
        return [item.layout for item in self.maps]

    def choices(self) -> Any:
        return tuple((item.ground.value, item.dots.value) for item in self.maps), repr(self.stage.entity)

    def read(self, sight: Sight) -> Any:
        return [item.read(sight) for item in self.maps]

    def present(self, reading: Any) -> None:
        for item, part in zip(self.maps, reading, strict=True):
            item.present(part)
