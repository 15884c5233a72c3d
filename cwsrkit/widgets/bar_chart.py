"""A field across its entities at one tick."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from bokeh.models import BasicTicker, DataRange1d, NoOverlap, Plot
from bokeh.plotting import figure as new_figure

from cwsrkit.widgets.chart import Chart, Parts, hover, labels, source
from cwsrkit.widgets.markup import INK, number, shortened
from cwsrkit.widgets.readings import Bars

_EDGES = ("left", "right", "top")


def _boxes(bars: Bars | None) -> dict[str, Any]:
    if bars is None or not len(bars.heights):
        return {name: np.zeros(0) for name in _EDGES}
    gap = 0.1 if bars.names else 0.03 * (bars.edges[1] - bars.edges[0])
    return {"left": bars.edges[:-1] + gap, "right": bars.edges[1:] - gap, "top": bars.heights}


class BarChart(Chart):
    def __init__(self, on_click: Callable[[float, float], None], height: int, **layout: Any) -> None:
        super().__init__(on_click, **layout)
        self._height = height

    def _figure(self) -> tuple[Plot, Parts]:
        parts: Parts = {
            "bars": source(*_EDGES, "name", "colour"),
            "outlines": source(*_EDGES),
            "names": labels(),
            "ticker": BasicTicker(syncable=False),
        }
        figure: Any = new_figure(
            height=self._height,
            sizing_mode="stretch_width",
            tools="",
            x_range=DataRange1d(range_padding=0.04, syncable=False),
            y_range=DataRange1d(range_padding=0.06, syncable=False),
            min_border_left=44,
            min_border_right=14,
        )
        figure.xaxis[0].update(
            formatter=parts["names"], ticker=parts["ticker"], major_label_policy=NoOverlap()
        )
        figure.yaxis[0].update(formatter=labels(), ticker=BasicTicker(desired_num_ticks=4))
        figure.xgrid.visible = False
        edges = {name: name for name in _EDGES}
        bars = figure.quad(**edges, bottom=0, source=parts["bars"], color="colour", line_color=None)
        figure.quad(
            **edges, bottom=0, source=parts["outlines"], fill_color=None, line_color=INK, line_dash="dashed"
        )
        hover(figure, bars, "@name", mode="vline")
        return figure, parts | {"y_axis": figure.yaxis[0], "y_grid": figure.ygrid[0]}

    def plot(self, bars: Bars, colours: Sequence[str], original: Bars | None = None) -> None:
        spans = zip(bars.edges, bars.edges[1:], strict=False)
        names = bars.names or [f"{number(low)} to {number(high)}" for low, high in spans]
        values = bars.categories or map(number, bars.heights)
        told = [f"{name}: {value}" for name, value in zip(names, values, strict=False)]
        is_comparable = (
            original is not None
            and not bars.categories
            and (original.of, original.names) == (bars.of, bars.names)
        )
        is_whole = bool(bars.names) or (bars.edges % 1 == 0.5).all()
        self.draw(
            bars={"data": _boxes(bars) | {"name": told, "colour": list(colours)}},
            y_axis={"visible": not bars.categories},
            y_grid={"visible": not bars.categories},
            outlines={"data": _boxes(original if is_comparable else None)},
            names={"args": {"names": [shortened(name, 12) for name in bars.names]}},
            ticker={"min_interval": int(is_whole), "desired_num_ticks": 2 * len(bars.names) or 4},
        )
