"""The dashboard's charts.

Users' names appear only as data: HoloViews reads a title as a format string, and Bokeh reads one as TeX.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import holoviews as hv
import hvplot.pandas  # noqa: F401
import numpy as np
import pandas as pd

from cwsrkit.expr.types import Array
from cwsrkit.fields.clock import Clock
from cwsrkit.widgets.frames import OTHERS, Frames

Chart = Any
# Draws the frame with this number.
Painter = Callable[[int], Chart]

_PALETTE = (
    *("#3b75af", "#e8883a", "#4f9d69", "#c8524f", "#8d6bb8"),
    *("#4fb0c0", "#d9b13b", "#d47fb0", "#8a6a55", "#8b939c"),
)
_HEIGHT = 250
_IMAGE_HEIGHT = 340
_MOST_BARS = 20
_BINS = 30
_PERIODS = 150


def _quiet(plot: Any, _: Chart) -> None:
    figure = plot.state
    figure.toolbar.logo, figure.toolbar.autohide, figure.outline_line_color = None, True, None
    # Charts above one another then start at one place, whatever the width of their labels.
    figure.min_border_left = 85
    figure.grid.grid_line_color = "#eceff2"
    for axis in figure.axis:
        axis.update(axis_line_color="#c5cbd2", major_tick_line_color="#c5cbd2", minor_tick_line_color=None)
        axis.update(axis_label_text_font_style="normal", major_label_text_color="#59626c")
        if hasattr(axis.formatter, "power_limit_high"):
            # "1.000e+6" is longer than the number that it stands for.
            axis.formatter.power_limit_high = 9


def _narrow_margin(plot: Any, _: Chart) -> None:
    plot.state.min_border_left = 40


def _look(height: int = _HEIGHT, **options: Any) -> dict[str, Any]:
    usual = {"show_grid": True, "show_legend": False, "shared_axes": False, "active_tools": [], "title": ""}
    return {"responsive": True, "height": height, "hooks": [_quiet], **usual, **options}


def colours_of(names: Iterable[str]) -> dict[str, str]:
    return {name: _PALETTE[place % len(_PALETTE)] for place, name in enumerate(names)}


def _when(clock: Clock, ticks: Any) -> Array:
    return np.asarray(ticks) if clock.start is None else clock.dates(np.asarray(ticks))


def _through_time(
    chart: Chart, clock: Clock, ticks: Array, pipe: Any, ylabel: str, height: int = _HEIGHT
) -> Chart:
    when = _when(clock, ticks)
    cursor = hv.DynamicMap(
        lambda data: hv.VLine(when[data]).opts(color="#22272e", line_width=1.5), streams=[pipe]
    )
    xlim = tuple(_when(clock, [ticks[0], max(ticks[-1], ticks[0] + 1)]))
    xlabel = "tick" if clock.start is None else ""
    return (chart * cursor).opts(hv.opts.Overlay(**_look(height, xlabel=xlabel, ylabel=ylabel, xlim=xlim)))


def _limits(values: Array, from_zero: bool = False) -> tuple[float, float]:
    known = np.append(values[~np.isnan(values)], [0.0] * from_zero)
    low, high = (known.min(), known.max()) if known.size else (0.0, 1.0)
    margin = 0.0 if high - low > abs(high) * 1e-9 else max(abs(high) * 0.05, 0.5)
    return float(low - margin), float(high + margin)


def _bars(
    values: pd.Series, colours: Any, label: str, limits: Any = (None, None), height: int = _HEIGHT
) -> Chart:
    table = pd.DataFrame({"name": values.index, "value": values.to_numpy(), "colour": colours})
    bars = hv.Bars(table, "name", ["value", "colour"]).opts(
        color="colour",
        line_color=None,
        bar_width=min(0.7, 0.25 * len(table)),
        hover_tooltips=["name", "value"],
    )
    sideways = {"invert_axes": True, "invert_yaxis": True, "xlabel": "", "ylabel": label, "ylim": limits}
    return bars.opts(**_look(height, framewise=True, toolbar=None, **sideways))


def _stacked(table: pd.DataFrame, edges: Array) -> Chart:
    """A bar for each row, between its edges, with gains above the axis and losses below."""
    values = table.to_numpy()
    far = np.where(values > 0, values.clip(min=0).cumsum(axis=1), values.clip(max=0).cumsum(axis=1))
    row, column = np.nonzero(values)
    amount, names = values[row, column], table.columns[column]
    boxes = {
        "x0": edges[row],
        "y0": far[row, column] - amount,
        "x1": edges[row + 1],
        "y1": far[row, column],
        "name": names,
        "value": amount,
        "colour": names.map(colours_of(table.columns)),
    }
    return hv.Rectangles(pd.DataFrame(boxes), vdims=["name", "value", "colour"]).opts(
        color="colour", line_color=None, hover_tooltips=["name", "value"]
    )


def _periods(table: pd.DataFrame) -> Any:
    return table.groupby(np.arange(len(table)) // math.ceil(len(table) / _PERIODS))


def _edges(table: pd.DataFrame, end: int) -> Array:
    return np.append(table.index[:: math.ceil(len(table) / _PERIODS)], end)


def _spread(frames: Frames, clock: Clock) -> Chart:
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        # A tick at which every value is missing is a gap in the line.
        values = frames.values if frames.values.size else np.full((len(frames.ticks), 1), np.nan)
        low, high = np.nanpercentile(values, [5, 95], axis=1)
        mean = np.nanmean(values, axis=1)
    table = pd.DataFrame({"when": _when(clock, frames.ticks), "mean": mean, "low": low, "high": high})
    plot, look = table.hvplot, {"x": "when", "color": _PALETTE[0], "responsive": True, "height": _HEIGHT}
    line = plot.line(y="mean", line_width=1.5, **look) if len(table) > 1 else plot.scatter(y="mean", **look)
    if frames.population == 1:
        return line
    known = table.dropna().hvplot
    return known.area(y="low", y2="high", alpha=0.22, line_alpha=0, hover=False, **look) * line


def _histogram(frames: Frames) -> Painter:
    low, high = _limits(frames.values)
    edges = np.linspace(low, high, _BINS + 1)
    if frames.is_whole and max(-low, high) < 2**50:
        # Bins that held unequal numbers of integers would show a comb that is not in the data.
        width = math.ceil((high - low + 1) / _BINS)
        edges = np.arange(math.floor(low) - 0.5, high + width, width)

    def paint(frame: int) -> Chart:
        shares = np.histogram(frames.values[frame], edges)[0] / max(frames.present[frame], 1)
        chart = hv.Histogram((edges, shares), kdims="value", vdims="share").opts(
            color=_PALETTE[0], line_color="white"
        )
        return chart.opts(**_look(framewise=True, toolbar=None, xlabel="", ylabel="share of entities"))

    return paint


def _centres(axis: pd.Index) -> Array:
    """An image needs even steps. Other coordinates give way to positions."""
    if axis.dtype.kind in "if" and len(axis) > 1 and np.allclose(np.diff(axis), axis[1] - axis[0], 1e-4, 0):
        return axis.to_numpy(float)
    return np.arange(len(axis), dtype=float)


def _image(frames: Frames) -> Painter:
    """The first row is at the top, as in a printed array, and a missing cell is left blank."""
    ys, xs = map(_centres, frames.axes)
    (top, bottom), (left, right) = (
        (line[0] - half, line[-1] + half)
        for line in (ys, xs)
        for half in [(line[1] - line[0]) / 2 if len(line) > 1 else 0.5]
    )
    bounds = min(left, right), min(top, bottom), max(left, right), max(top, bottom)
    colouring = {"cmap": "viridis", "clim": _limits(frames.values), "colorbar": True, "clabel": ""}
    if frames.categories:
        shown = colours_of(frames.shares().columns)
        cmap = [shown.get(name) or shown[OTHERS] for name in frames.categories]
        colouring = {"cmap": cmap, "clim": (-0.5, len(cmap) - 0.5)}
    turned = {"invert_yaxis": bool(top < bottom), "invert_xaxis": bool(left > right)}
    look = _look(
        _IMAGE_HEIGHT, show_grid=False, toolbar=None, xlabel="", ylabel="", hooks=[_quiet, _narrow_margin]
    )

    def paint(frame: int) -> Chart:
        cells = (
            frames.values[frame].reshape(len(ys), len(xs)).astype(np.float32 if frames.categories else float)
        )
        cells = cells[:: -1 if top < bottom else 1, :: -1 if left > right else 1]
        return hv.Image(cells, bounds=bounds).opts(**look, **colouring, **turned)

    return paint


def _following(paint: Painter, pipe: Any) -> Chart:
    return hv.DynamicMap(lambda data: paint(data), streams=[pipe])


def field_charts(frames: Frames, clock: Clock, pipe: Any) -> tuple[Chart, Chart]:
    """A field through time, and at the frame whose number `pipe` carries."""
    if frames.categories:
        shares = frames.shares()
        colours = list(colours_of(shares.columns).values())
        past = _stacked(_periods(shares).mean(), _when(clock, _edges(shares, frames.ticks[-1] + 1)))
        ylabel = "share"

        def bars(frame: int) -> Chart:
            return _bars(shares.iloc[frame], colours, "share", (0, 1))

    else:
        past, limits = _spread(frames, clock), _limits(frames.values, from_zero=True)
        ylabel = "" if frames.population == 1 else "mean, and 5% to 95%"

        def bars(frame: int) -> Chart:
            return _bars(pd.Series(frames.values[frame], frames.labels), _PALETTE[0], "", limits)

    has_bars = frames.categories or 0 < len(frames.labels) <= _MOST_BARS
    paint = _image(frames) if frames.axes else bars if has_bars else _histogram(frames)
    height = _IMAGE_HEIGHT if frames.axes else _HEIGHT
    return _through_time(past, clock, frames.ticks, pipe, ylabel, height), _following(paint, pipe)


def population_chart(frames: Frames, clock: Clock, pipe: Any) -> Chart:
    line = hv.Curve((_when(clock, frames.ticks), frames.living), "when", "alive").opts(color=_PALETTE[2])
    return _through_time(line, clock, frames.ticks, pipe, "alive", 150)


def cause_charts(sums: pd.DataFrame, ticks: Array, clock: Clock, pipe: Any) -> tuple[Chart, Chart]:
    """Contributions through time, and those that led to the frame whose number `pipe` carries."""
    edges = _edges(sums, ticks[-1])
    past = _stacked(_periods(sums).sum().div(np.diff(edges), axis=0), _when(clock, edges))
    colours = list(colours_of(sums.columns).values())

    label = "added by the step to this tick" if ticks[1] - ticks[0] == 1 else "added since the frame before"

    def bars(frame: int) -> Chart:
        added = sums.iloc[frame - 1] if frame else pd.Series(0.0, sums.columns)
        reach = 1.05 * (added.abs().max() or 1.0)
        return _bars(added, colours, label, (-reach, reach))

    return _through_time(past, clock, ticks, pipe, "added to the total, per tick"), _following(bars, pipe)


def route_charts(log: pd.DataFrame) -> tuple[Chart, Chart]:
    """Which route took which ticks, and the seconds spent preparing each route and running on it."""
    colours = colours_of(log["route"].unique())
    height = 90 + 45 * len(colours)
    spans = log.assign(end=log["tick"] + log["ticks"], colour=log["route"].map(colours))
    told = ["tick", "ticks", "reason", "switch_cost_s", "actual_s"]
    spans = spans.assign(lane=spans["route"], first=spans["tick"])
    lanes = hv.Segments(spans, ["first", "route", "end", "lane"], [*told, "colour"]).opts(
        color="colour", line_width=18, hover_tooltips=["route", *told]
    )
    seconds = log.groupby("route", sort=False)[["switch_cost_s", "actual_s"]].sum()
    costs = seconds.set_axis(["preparing", "running"], axis=1).stack()
    shades = [colours[route] if part == "running" else _PALETTE[-1] for route, part in costs.index]
    return (
        lanes.opts(**_look(height, xlabel="tick", ylabel="", invert_yaxis=True)),
        _bars(costs.set_axis([", ".join(pair) for pair in costs.index]), shades, "seconds", height=height),
    )
