"""Any field at any past tick, whether or not it was recorded."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from cwsrkit.explain.moments import as_asked, past_ticks
from cwsrkit.expr import graph
from cwsrkit.expr.types import INDEX, domain_of
from cwsrkit.fields.labelled import scale_dataset, tick_coordinates
from cwsrkit.fields.layout import WHOLE
from cwsrkit.model.declarations import Quantity
from cwsrkit.runtime.results import attributes, probes_of, shown
from cwsrkit.runtime.timeline import Timeline


def history(timeline: Timeline, name: Any, moments: Any, selection: Mapping[str, Any]) -> xr.DataArray:
    lowered = timeline.lowered
    source = lowered.reader.source(name)
    value = lowered.reader.named(source.name)
    scale = value.scale or WHOLE
    ticks = past_ticks(lowered.clock, moments, timeline.state.tick)
    rows = scale.select(selection) if selection else None
    nodes = [graph.spread(node, scale.domain) for node in probes_of(value)]
    if rows is not None:
        # Only the chosen entities are recorded. Row 0 stands in for an empty choice.
        chosen = domain_of("(chosen)", max(len(rows), 1))
        index = graph.table(np.resize(rows, chosen.size).astype(INDEX), chosen)
        nodes = [graph.spread(graph.gather(node, index), chosen) for node in nodes]
    found = timeline.observe(nodes, ticks)
    values = shown(value.kind, *[found[node] for node in nodes])
    if rows is not None:
        values = values.reshape(len(ticks), chosen.size)[:, : len(rows)]
    short, attrs = (
        (source.short_name, attributes(source)) if isinstance(source, Quantity) else (source.name, {})
    )
    answer = scale_dataset(scale, tick_coordinates(lowered.clock, ticks), {short: (values, attrs)}, rows)[
        short
    ]
    label = selection.get(scale.name, slice(None))
    if not isinstance(label, slice) and np.ndim(label) == 0 and answer.sizes[scale.name]:
        answer = answer.isel({scale.name: 0})
    return as_asked(answer, moments)
