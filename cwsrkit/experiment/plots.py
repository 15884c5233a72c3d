"""The pictures of experiments. Users' names are never titles, which HoloViews reads as format strings."""

from __future__ import annotations

import itertools
import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import holoviews as hv
import hvplot.pandas  # noqa: F401 (it loads Bokeh's plots, and has a notebook show them)
import numpy as np
import pandas as pd
import xarray as xr

from cwsrkit.errors import ModelError, suggest
from cwsrkit.experiment.design import SEEDS
from cwsrkit.experiment.labelling import FAILED, SUMMARY
from cwsrkit.experiment.measures import title_of
from cwsrkit.widgets.markup import INK, SERIES, colours_of

_MOST_COLOURS, _MOST_CHARTS, _MOST_LISTED = len(SERIES), 9, 12
_LOOK = {"frame_width": 560, "frame_height": 260, "show_grid": True, "title": "", "shared_axes": False}


def _chart(layers: Sequence[Any], across: str, up: str, **options: Any) -> Any:
    # Bokeh reads a label between dollar signs as TeX.
    xlabel, ylabel = (f"\u200b{text}" if text[:1] in "$\\" else text for text in (across, up))
    return hv.Overlay(list(layers)).opts(
        **_LOOK | options, xlabel=xlabel, ylabel=ylabel, legend_position="right"
    )


def _stacked(charts: Sequence[Any]) -> Any:
    return charts[0] if len(charts) == 1 else hv.Layout(list(charts)).cols(1).opts(shared_axes=False)


def _band(x: Any, low: Any, high: Any, colour: str, label: str) -> Any:
    area = hv.Area((x, low, high), "x", ["y", "high"], label=label)
    return area.opts(fill_color=colour, fill_alpha=0.18, line_alpha=0)


def _rounded(labels: Any) -> Any:
    """So that 0.3 stands for the 0.30000000000000004 of `np.linspace`."""
    if isinstance(labels, slice):
        return slice(_rounded(labels.start), _rounded(labels.stop), labels.step)
    if np.ndim(labels):
        return [_rounded(label) for label in labels]
    return float(f"{labels:.12g}") if isinstance(labels, float) else labels


def _selected(data: xr.DataArray, selection: Mapping[str, Any]) -> xr.DataArray:
    for dim, labels in selection.items():
        if dim not in data.coords:
            continue
        if dim in data.dims and data[dim].dtype.kind == "f":
            rounded = pd.Index(_rounded(data[dim].values))
            if rounded.is_unique:
                data, labels = data.assign_coords({dim: rounded}), _rounded(labels)
        try:
            found = data.sel({dim: labels})
        except (KeyError, ValueError, TypeError):
            found = None
        if found is None or not found.size:
            known = data[dim].values
            listed = ", ".join(map(str, known[:_MOST_LISTED])) + ", ..." * (len(known) > _MOST_LISTED)
            raise ModelError(f"the results have no {dim} = {labels!r}. Choose from {listed}.")
        data = found
    return data


def _label_texts(labels: xr.DataArray) -> list[str]:
    """Numbers have as few digits as tell them apart."""
    values = labels.values.tolist()
    for digits in range(6, 17) if labels.dtype.kind == "f" else ():
        if len(set(rounded := [float(f"{value:.{digits}g}") for value in values])) == len(values):
            values = rounded
            break
    return list(map(str, values))


def _banded(data: xr.DataArray, across: str, title: str, bands: Sequence[float]) -> Any:
    others = [dim for dim in data.dims if dim not in (across, SEEDS)]
    varied = [dim for dim in others if data.sizes[dim] > 1]
    if (count := math.prod(data.sizes[dim] for dim in others)) > _MOST_COLOURS:
        dim = max(others, key=lambda dim: data.sizes[dim])
        raise ModelError(
            f"{title} would be {count:,} lines. Choose some, as "
            f"plot({title!r}, {dim}={_rounded(data[dim].values[:2].tolist())})."
        )
    shown = "time" if across == "tick" and "time" in data.coords else across
    x, layers = data[shown].values, []
    is_ordered = x.dtype.kind in "iufM" and len(x) > 1
    parts = [
        data.isel(dict(zip(others, place, strict=True)))
        for place in np.ndindex(*(data.sizes[dim] for dim in others))
    ]
    texts = ([f"{dim} = {text}" for text in _label_texts(data[dim])] for dim in varied)
    labels = [", ".join(settings) for settings in itertools.product(*texts)]
    for part, (label, colour) in zip(parts, colours_of(labels).items(), strict=True):
        runs = pd.DataFrame(part.transpose(..., across).values.reshape(-1, len(x)).astype(float))
        order = np.argsort(x) if is_ordered else np.arange(len(x))
        runs, at = runs[order], x[order] if is_ordered else x.astype(str)
        for share in sorted(bands, reverse=True) if len(runs) > 1 else ():
            low, high = runs.quantile([(1 - share) / 2, (1 + share) / 2]).to_numpy()
            if is_ordered:
                layers.append(_band(at, low, high, colour, label))
            else:
                bars = hv.Segments((at, low, at, high), ["x", "y", "x1", "y1"], label=label)
                layers.append(bars.opts(color=colour, alpha=0.25, line_width=14))
        middle = (hv.Curve if is_ordered else hv.Scatter)(
            (at, runs.median().to_numpy()), "x", "y", label=label
        )
        layers.append(middle.opts(color=colour, **({"line_width": 2} if is_ordered else {"size": 8})))
    return _chart(layers, shown, title)


def ensemble_plot(tree: xr.DataTree, field: Any, bands: Any, selection: Mapping[str, Any]) -> Any:
    if not isinstance(bands, list | tuple) or not all(
        isinstance(x, numbers.Real) and 0 < float(x) <= 1 for x in bands
    ):
        raise ModelError(f"bands= takes shares of the runs, such as (0.5, 0.9), not {bands!r}.")
    known = {
        str(name) if node == SUMMARY else f"{node}.{name}": data
        for node, child in tree.children.items()
        for name, data in child.to_dataset().data_vars.items()
        if node != FAILED
    }
    drawable = {title: data for title, data in known.items() if data.dtype.kind in "biuf"}
    if field is None:
        small = [
            title for title, data in drawable.items() if set(data.dims) <= {*tree.dims, "tick", *selection}
        ]
        titles = (small or list(drawable))[:_MOST_CHARTS]
    else:
        titles = [title_of(field)]
    if not titles or titles[0] not in drawable:
        raise ModelError(
            f"the results have no numbers under {title_of(field)!r}. {suggest(title_of(field), drawable)}"
        )
    for dim in selection.keys() - {dim for title in titles for dim in known[title].coords}:
        raise ModelError(f"there is no dimension {dim!r} to select. {suggest(dim, known[titles[0]].dims)}")
    charts = []
    for title in titles:
        data = _selected(known[title], selection)
        data = data if data.dims else data.expand_dims(SEEDS)
        longer = [dim for dim in data.dims if dim != SEEDS and data.sizes[dim] > 1]
        numeric = [dim for dim in longer if data[dim].dtype.kind in "iuf"]
        across = "tick" if "tick" in data.dims else next(itertools.chain(numeric, longer, data.dims))
        charts.append(_banded(data, str(across), title, bands))
    return _stacked(charts)


def fit_plot(fitted: pd.DataFrame) -> Any:
    across, charts = "time" if "time" in fitted else "tick", []
    for title, series in fitted.groupby("series", sort=False):
        is_split = "entity" in series and series["entity"].notna().any()
        parts = list(series.groupby("entity", sort=False))[:_MOST_COLOURS] if is_split else [("", series)]
        layers = []
        for (entity, part), colour in zip(
            parts, colours_of(str(name) for name, _ in parts).values(), strict=True
        ):
            x, model, data = part[across].to_numpy(), str(entity) or "model", str(entity) or "observed"
            if (part["high"] > part["low"]).any():
                layers.append(_band(x, part["low"].to_numpy(), part["high"].to_numpy(), colour, model))
            layers.append(
                hv.Curve((x, part["fitted"].to_numpy()), "x", "y", label=model).opts(
                    color=colour, line_width=2
                )
            )
            points = hv.Scatter((x, part["observed"].to_numpy()), "x", "y", label=data)
            layers.append(points.opts(color=colour if is_split else INK, size=6))
        charts.append(_chart(layers, across, str(title)))
    return _stacked(charts)


def ranking_plot(indices: pd.DataFrame, output: str) -> Any:
    is_sobol, charts = "ST" in indices, []
    shown = {"ST": "total", "S1": "alone"} if is_sobol else {"mu_star": "mean size of effect"}
    groups = indices.groupby(level=0, sort=False) if indices.index.nlevels > 1 else [(output, indices)]
    for title, frame in list(groups)[:_MOST_CHARTS]:
        rows, layers, thickness = -np.arange(len(frame)), [], 0.8 / len(shown)
        for place, ((column, label), colour) in enumerate(
            zip(shown.items(), colours_of(shown).values(), strict=True)
        ):
            y, size, doubt = (
                rows + 0.4 - thickness * (place + 0.5),
                frame[column].to_numpy(),
                frame[f"{column}_conf"].to_numpy(),
            )
            bars = hv.Rectangles(
                (np.minimum(size, 0), y - thickness / 2, np.maximum(size, 0), y + thickness / 2), label=label
            )
            layers.append(bars.opts(color=colour, line_alpha=0, show_legend=True))
            layers.append(hv.Segments((size - doubt, y, size + doubt, y)).opts(color=INK))
        names = list(zip(rows.tolist(), frame.index.get_level_values(-1), strict=True))
        across = f"share of the variance of {title}" if is_sobol else f"change in {title} across the range"
        charts.append(_chart(layers, across, "parameter", yticks=names, frame_height=60 + 36 * len(frame)))
    return _stacked(charts)
