"""Any field, parameter or expression at any past tick, whether or not it was recorded."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from cwsrkit.errors import ModelError
from cwsrkit.explain.moments import as_asked, past_ticks
from cwsrkit.expr import graph
from cwsrkit.expr.graph import Node
from cwsrkit.expr.types import INDEX, Array, domain_of
from cwsrkit.fields.labelled import scale_dataset, tick_coordinates
from cwsrkit.fields.layout import WHOLE, Layout
from cwsrkit.model.declarations import Quantity
from cwsrkit.model.expression import Expr
from cwsrkit.model.handles import Watch
from cwsrkit.model.values import Value
from cwsrkit.program.lowering import Lowered
from cwsrkit.runtime.recorder import Segment
from cwsrkit.runtime.results import attributes, joined, probes_of, shown
from cwsrkit.runtime.timeline import Timeline


def _expression(lowered: Lowered, subject: Any) -> Expr:
    if isinstance(subject, Watch) or (isinstance(subject, str) and subject in lowered.deviations):
        return Watch(subject if isinstance(subject, str) else subject.name).intensity
    return subject if isinstance(subject, Expr) else Expr("name", attr=lowered.reader.source(subject).name)


class _Question:
    def __init__(self, expr: Expr, selection: Mapping[str, Any]) -> None:
        self._expr, self._selection = expr, selection

    def read(self, lowered: Lowered) -> tuple[Value, Layout, Array | None]:
        value = lowered.asked(self._expr)
        scale = value.scale or WHOLE
        return value, scale, scale.select(self._selection) if self._selection else None

    def probes(self, lowered: Lowered) -> dict[int, Node]:
        try:
            value, scale, rows = self.read(lowered)
        except ModelError:
            # An earlier model did not have it.
            return {}
        nodes = [graph.spread(node, scale.domain) for node in probes_of(value)]
        if rows is not None:
            # Only the chosen entities are recorded. Row 0 stands in for an empty choice.
            chosen = domain_of("(chosen)", max(len(rows), 1))
            index = graph.table(np.resize(rows, chosen.size).astype(INDEX), chosen)
            nodes = [graph.spread(graph.gather(node, index), chosen) for node in nodes]
        return dict(enumerate(nodes))

    def answer(self, segment: Segment, latest: Lowered) -> xr.DataArray:
        lowered, ticks = segment.lowered if segment.values else latest, segment.ticks
        value, scale, rows = self.read(lowered)
        count = scale.size if rows is None else len(rows)
        if segment.values:
            values = shown(lowered.reader, value.kind, *segment.values.values())
            values = values.reshape(len(ticks), max(count, 1))[:, :count]
        else:
            values = np.full((len(ticks), count), np.nan, object if value.kind.values else float)
        source = lowered.quantities.get(self._expr.attr) if self._expr.op == "name" else None
        name, attrs = (
            (source.short_name, attributes(source)) if isinstance(source, Quantity) else (str(self._expr), {})
        )
        return scale_dataset(scale, tick_coordinates(lowered.clock, ticks), {name: (values, attrs)}, rows)[
            name
        ]


def history(timeline: Timeline, subject: Any, moments: Any, selection: Mapping[str, Any]) -> xr.DataArray:
    lowered, now = timeline.now
    question = _Question(_expression(lowered, subject), selection)
    scale = question.read(lowered)[1]
    segments = timeline.observe(question.probes, past_ticks(lowered.clock, moments, now.tick))
    answer = joined([question.answer(segment, lowered) for segment in segments])
    label = selection.get(scale.name, slice(None))
    if not isinstance(label, slice) and np.ndim(label) == 0 and answer.sizes[scale.name]:
        answer = answer.isel({scale.name: 0})
    return as_asked(answer, moments)
