"""A picture of a space: cells, edges and agents."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from bokeh.models import BoxZoomTool, LinearColorMapper, Plot, Range1d
from bokeh.plotting import figure as new_figure

from cwsrkit.expr.types import Array
from cwsrkit.widgets.chart import Chart, Parts, labels, source
from cwsrkit.widgets.markup import INK, RULE, Markup

SIDE = 340
# A colour travels as one byte. The last is kept for what is missing.
SHADES = BLANK = 255
_THINNEST = 60


def _no_points() -> Array:
    return np.zeros(0, complex)


@dataclass(frozen=True)
class Picture:
    """Points are complex numbers. `box` is left, right, bottom and top, as they lie on the screen."""

    box: tuple[float, float, float, float]
    legend: Markup = Markup()
    notes: tuple[str, ...] = ()
    has_axes: bool = True
    image: Array | None = None
    # The side of a pixel, in cells.
    pixel: int = 1
    image_palette: tuple[str, ...] = (INK,)
    dots: Array = field(default_factory=_no_points)
    dot_codes: Array = field(default_factory=lambda: np.zeros(0, np.uint8))
    dot_palette: tuple[str, ...] = (INK,)
    dot_size: float = 6
    # For each dot, its place in `scales` and its row.
    scales: tuple[str, ...] = ()
    owners: Array = field(default_factory=lambda: np.zeros((0, 2), int))
    edges: tuple[Array, Array] = field(default_factory=lambda: (_no_points(), _no_points()))
    ring: Array = field(default_factory=_no_points)

    @property
    def frame(self) -> tuple[int, int]:
        """Its width and height in pixels."""
        width, height = abs(self.box[1] - self.box[0]), abs(self.box[3] - self.box[2])
        return max(round(SIDE * min(width / height, 1)), _THINNEST), max(
            round(SIDE * min(height / width, 1)), _THINNEST
        )


def _mapper() -> LinearColorMapper:
    return LinearColorMapper(palette=[INK], low=-0.5, high=BLANK + 0.5, syncable=False)


def _palette(colours: tuple[str, ...]) -> dict[str, list[str]]:
    return {"palette": [*colours, *colours[-1:] * (SHADES - len(colours)), "#00000000"]}


def _xy(points: Array, suffix: str = "") -> dict[str, Array]:
    return {f"x{suffix}": np.ascontiguousarray(points.real), f"y{suffix}": np.ascontiguousarray(points.imag)}


class MapChart(Chart):
    def _figure(self) -> tuple[Plot, Parts]:
        parts: Parts = {
            "image": source("image", "dw", "dh"),
            "edges": source("x0", "y0", "x1", "y1"),
            "dots": source("x", "y", "code"),
            "ring": source("x", "y"),
            "image_palette": _mapper(),
            "dot_palette": _mapper(),
            "x": Range1d(syncable=False),
            "y": Range1d(syncable=False),
        }
        figure: Any = new_figure(
            frame_width=SIDE,
            frame_height=SIDE,
            tools=[BoxZoomTool(match_aspect=True)],
            x_range=parts["x"],
            y_range=parts["y"],
            min_border_left=42,
            min_border_right=14,
        )
        figure.grid.visible = False
        figure.axis.formatter = labels()
        figure.image(
            "image", -0.5, -0.5, "dw", "dh", source=parts["image"], color_mapper=parts["image_palette"]
        )
        figure.segment("x0", "y0", "x1", "y1", source=parts["edges"], color="#8b939c", alpha=0.45)
        colour = {"field": "code", "transform": parts["dot_palette"]}
        dots = figure.scatter("x", "y", source=parts["dots"], fill_color=colour, line_color=None)
        for look in ({"line_color": "white", "line_width": 5}, {"line_color": INK, "line_width": 2}):
            figure.scatter("x", "y", source=parts["ring"], size=17, fill_color=None, **look)
        frame = figure.quad(0, 0, 0, 0, fill_color=None, line_color=RULE)
        return figure, parts | {
            "dot": dots.glyph,
            "x_axis": figure.xaxis[0],
            "y_axis": figure.yaxis[0],
            "frame": frame.glyph,
        }

    def plot(self, picture: Picture) -> None:
        image: dict[str, Any] = {"image": [], "dw": [], "dh": []}
        if picture.image is not None:
            height, width = (length * picture.pixel for length in picture.image.shape)
            image = {"image": [picture.image], "dw": [width], "dh": [height]}
        (left, right, bottom, top), (starts, ends) = picture.box, picture.edges
        self.draw(
            figure=dict(zip(("frame_width", "frame_height"), picture.frame, strict=True)),
            x={"start": left, "end": right, "reset_start": left, "reset_end": right},
            y={"start": bottom, "end": top, "reset_start": bottom, "reset_end": top},
            frame={"left": left, "right": right, "bottom": bottom, "top": top},
            x_axis={"visible": picture.has_axes},
            y_axis={"visible": picture.has_axes},
            image_palette=_palette(picture.image_palette),
            dot_palette=_palette(picture.dot_palette),
            dot={"size": picture.dot_size},
            image={"data": image},
            edges={"data": _xy(starts, "0") | _xy(ends, "1")},
            dots={"data": _xy(picture.dots) | {"code": picture.dot_codes}},
            ring={"data": _xy(picture.ring)},
        )
