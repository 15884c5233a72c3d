"""Lines, areas and marks through time, with a cursor at the tick in view."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from bokeh.models import BasicTicker, BoxZoomTool, DataRange1d, FixedTicker, Plot
from bokeh.models.annotations.geometry import Span
from bokeh.plotting import figure as new_figure

from cwsrkit.expr.types import Array
from cwsrkit.fields.clock import Clock
from cwsrkit.widgets.chart import Chart, Parts, hover, labels, source
from cwsrkit.widgets.markup import FAINT, INK, LANE_HEIGHT, shortened

_AXIS_HEIGHT = 44
_LEFT, _LEFT_OF_LANES, _LANE_LETTERS = 56, 130, 18
_MOST_STEPS = 120
_SHORTEST = 10
_OUTLINES = "outlines"
_NO_OUTLINE = {"x": [], "y": [], "name": "", "colour": INK, "alpha": 0}


class Line(NamedTuple):
    name: str
    colour: str
    ticks: Array
    values: Array
    is_dashed: bool = False


class Area(NamedTuple):
    name: str
    colour: str
    ticks: Array
    low: Array
    high: Array
    alpha: float = 0.85


class Mark(NamedTuple):
    name: str
    colour: str
    tick: float
    y: float
    shape: str


def as_steps(ticks: Array, width: int, *series: Array) -> list[Array]:
    """What steps did, from the tick that each began at to the next. Where they are many, as plain points."""
    if width > 1 or not 0 < len(ticks) <= _MOST_STEPS:
        return [ticks + 0.5, *series]
    return [np.repeat(np.append(ticks, ticks[-1] + 1), 2)[1:-1], *(np.repeat(values, 2) for values in series)]


def ridge(name: str, colour: str, lane: int, ticks: Array, shares: Array) -> Area:
    """Shares from 0 to 1, standing on the floor of a lane. Lanes are numbered downwards."""
    floor = np.full(len(ticks), lane + 0.42)
    return Area(name, colour, ticks, floor, floor - 0.84 * np.nan_to_num(shares))


def _narrowed(values: Array) -> Array:
    """Half the bytes, unless that would lose the differences between the values."""
    known = values[np.isfinite(values)]
    size = np.abs(known).max(initial=0)
    return values.astype(np.float32) if size < 1e30 and (not size or np.ptp(known) > size * 1e-3) else values


class TimeChart(Chart):
    """With `has_lanes`, the y axis is a list of names, and one that `is_indented` lines up with such a chart.

    A click gives a tick and a y.
    """

    def __init__(
        self,
        clock: Clock,
        on_click: Callable[[float, float], None],
        height: int = 150,
        has_lanes: bool = False,
        is_indented: bool = False,
        **layout: Any,
    ) -> None:
        self._clock, self._height, self._has_lanes = clock, height, has_lanes
        self._left = _LEFT_OF_LANES if has_lanes or is_indented else _LEFT
        # Bokeh's dates are milliseconds.
        self._origin = 0.0 if clock.start is None else clock.start.timestamp() * 1e3
        self._step = (
            1.0 if clock.start is None or clock.length is None else clock.length.total_seconds() * 1e3
        )
        super().__init__(lambda x, y: on_click((x - self._origin) / self._step, y), **layout)

    def _x(self, ticks: Any) -> Any:
        return self._origin + self._step * ticks

    def _figure(self) -> tuple[Plot, Parts]:
        has_dates = self._clock.start is not None
        parts: Parts = {
            "extent": source("x", "y"),
            "areas": source("x", "y", "name", "colour", "alpha"),
            "lines": source("x", "y", "name", "colour"),
            "dashes": source("x", "y", "name", "colour"),
            "marks": source("x", "y", "name", "colour", "shape"),
            "cursor": Span(dimension="height", line_color=INK, line_width=1, syncable=False),
            "fork": Span(
                dimension="height", line_color=FAINT, line_dash="dotted", line_width=2, syncable=False
            ),
            "names": labels(),
            "ticker": FixedTicker(syncable=False) if self._has_lanes else BasicTicker(desired_num_ticks=4),
        }
        figure = new_figure(
            height=self._height,
            sizing_mode="stretch_width",
            tools=[BoxZoomTool(dimensions="width")],
            x_axis_type="datetime" if has_dates else "linear",
            x_axis_label=None if has_dates else "tick",
            x_range=DataRange1d(range_padding=0.01, syncable=False),
            y_range=DataRange1d(
                range_padding=0 if self._has_lanes else 0.08, flipped=self._has_lanes, syncable=False
            ),
            min_border_left=self._left,
            min_border_right=18,
            min_border_bottom=_AXIS_HEIGHT - 5 if self._has_lanes else None,
        )
        figure.yaxis[0].update(formatter=parts["names"], ticker=parts["ticker"])
        if not has_dates:
            figure.xaxis[0].update(formatter=labels(), ticker=BasicTicker(min_interval=1))
        figure.ygrid.visible = not self._has_lanes
        figure.vspan("x", source=parts["extent"], line_color=None)
        if self._has_lanes:
            figure.hspan("y", source=parts["extent"], line_color=None)
        for name in ("areas", "lines", "dashes"):
            parts[name].name = _OUTLINES
        areas = figure.patches("x", "y", source=parts["areas"], color="colour", alpha="alpha", line_width=0)
        lines = [
            figure.multi_line("x", "y", source=parts[name], color="colour", **look)
            for name, look in (
                ("dashes", {"line_dash": "dashed", "line_width": 1.3}),
                ("lines", {"line_width": 1.8}),
            )
        ]
        marks = figure.scatter("x", "y", source=parts["marks"], color="colour", marker="shape", size=9)
        hover(figure, areas, "@name", point_policy="follow_mouse")
        hover(figure, marks, "<div style='max-width:320px'>@name</div>")
        for renderer in () if self._has_lanes else lines:
            hover(figure, renderer, "@name: $snap_y", line_policy="nearest")
        figure.add_layout(parts["fork"])
        figure.add_layout(parts["cursor"])
        return figure, parts

    def _fitted(self, part: Any, properties: dict[str, Any]) -> dict[str, Any]:
        """Bokeh may paint between taking new data and indexing it, as when the layout changes in the same
        message. A line or an area that has gone then breaks the figure for good, so it stays as an empty one.
        """
        if part.name != _OUTLINES:
            return properties
        gone = len(part.data["x"]) - len(properties["data"]["x"])
        return {
            "data": {key: [*rows, *[_NO_OUTLINE[key]] * gone] for key, rows in properties["data"].items()}
        }

    def point_at(self, tick: int, fork: int | None) -> None:
        self.draw(cursor={"location": self._x(tick)}, fork={"location": fork and self._x(fork)})

    def plot(
        self,
        last: int,
        lines: Sequence[Line] = (),
        areas: Sequence[Area] = (),
        marks: Sequence[Mark] = (),
        lanes: Sequence[str] = (),
    ) -> None:
        # One point makes no line.
        dots = [
            Mark(item.name, item.colour, item.ticks[0], item.values[0], "circle")
            for item in lines
            if len(item.ticks) == 1
        ]
        marks = [mark for mark in (*marks, *dots) if np.isfinite(mark.y)]
        heights = [-0.5, len(lanes) - 0.5]
        scene: dict[str, Any] = {
            "extent": {"data": {"x": self._x(np.array([0.0, max(last, _SHORTEST)])), "y": np.array(heights)}},
            "areas": {"data": self._areas(areas)},
            "lines": {"data": self._lines([item for item in lines if not item.is_dashed])},
            "dashes": {"data": self._lines([item for item in lines if item.is_dashed])},
            "marks": {
                "data": _columns(marks, "name", "colour", "y", "shape")
                | {"x": [self._x(float(m.tick)) for m in marks]}
            },
        }
        if self._has_lanes:
            scene["names"] = {"args": {"names": [shortened(name, _LANE_LETTERS) for name in lanes]}}
            scene["ticker"] = {"ticks": list(range(len(lanes)))}
            scene["figure"] = {"height": _AXIS_HEIGHT + LANE_HEIGHT * len(lanes)}
        self.draw(**scene)

    def _lines(self, lines: Sequence[Line]) -> dict[str, Any]:
        return _columns(lines, "name", "colour") | {
            "x": [self._x(item.ticks.astype(float)) for item in lines],
            "y": [_narrowed(item.values) for item in lines],
        }

    def _areas(self, areas: Sequence[Area]) -> dict[str, Any]:
        known = [np.isfinite(item.low) & np.isfinite(item.high) for item in areas]
        kept = [
            (item, rows)
            for item, rows in zip(areas, known, strict=True)
            if (item.low != item.high)[rows].any()
        ]
        return _columns([item for item, _ in kept], "name", "colour", "alpha") | {
            "x": [
                self._x(np.append(item.ticks[rows], item.ticks[rows][::-1]).astype(float))
                for item, rows in kept
            ],
            "y": [_narrowed(np.append(item.low[rows], item.high[rows][::-1])) for item, rows in kept],
        }


def _columns(items: Sequence[Any], *names: str) -> dict[str, list[Any]]:
    return {name: [getattr(item, name) for item in items] for name in names}


def nearest(ticks: Array, columns: Mapping[str, Array], tick: float) -> dict[str, float]:
    """Each column's value at the point nearest to a tick."""
    return {
        name: float(values[np.abs(ticks - tick).argmin()]) for name, values in columns.items() if len(ticks)
    }
