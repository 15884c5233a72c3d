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
from cwsrkit.expr.irregular import scatter
from cwsrkit.expr.types import INDEX, Domain, domain_of
from cwsrkit.fields.labelled import scale_dataset, tick_coordinates
from cwsrkit.fields.layout import WHOLE, Layout
from cwsrkit.model.declarations import Quantity
from cwsrkit.model.expression import Expr
from cwsrkit.model.handles import Watch
from cwsrkit.program.lowering import Lowered
from cwsrkit.runtime.moment import Moment
from cwsrkit.runtime.recorder import Segment
from cwsrkit.runtime.results import attributes, joined, labelled_columns, probes_of
from cwsrkit.runtime.timeline import Timeline


def _expression(lowered: Lowered, subject: Any) -> Expr:
    if isinstance(subject, Watch) or (isinstance(subject, str) and subject in lowered.deviations):
        return Watch(subject if isinstance(subject, str) else subject.name).intensity
    return subject if isinstance(subject, Expr) else Expr("name", attr=lowered.reader.source(subject).name)


class _Question:
    """Only the chosen entities are recorded, if they are the same at every tick."""

    def __init__(self, expr: Expr, selection: Mapping[str, Any], now: Moment) -> None:
        self._expr, self._selection, self._now = expr, selection, now
        self.scale = scale = now.lowered.asked(expr).scale or WHOLE
        if scale.doubled:
            raise ModelError(
                f"`{expr}` has a value for each edge both ways. Make it a derived field of the edges."
            )
        chosen = scale.selected_ids(selection, now.state)
        self._lines = (
            scale.cell_lines(selection) if scale.grid and scale.name not in selection and chosen else None
        )
        self._comes_and_goes = not scale.grid and (
            scale.is_dynamic or not all(scale.is_fixed_in(other) for other in chosen)
        )
        if scale.grid and chosen and (len(chosen) > 1 or scale not in chosen or self._lines is None):
            raise ModelError(
                f"the history of a grid is selected by {' and '.join(scale.dims)}. "
                "Pick other cells from it with .where."
            )
        is_listed = scale in chosen and (self._comes_and_goes or scale.grid)
        self._ids = (
            chosen[scale]
            if is_listed
            else scale.select(selection, now.state)
            if chosen and not self._comes_and_goes
            else None
        )

    def _rows(self, scale: Layout) -> Node:
        """Of each chosen entity, or -1. Row 0 stands in for an empty choice."""
        assert self._ids is not None
        chosen = domain_of("(chosen)", max(len(self._ids), 1))
        if not scale.is_dynamic:
            return graph.table(
                np.resize(self._ids, chosen.size).clip(0, scale.size - 1).astype(INDEX), chosen
            )
        places = np.full(int(self._ids.max(initial=0)) + 2, -1, INDEX)
        places[self._ids] = np.arange(len(self._ids))
        place = graph.gather(graph.table(places, Domain("(ids)", len(places))), scale.ids)
        return graph.at_least(
            scatter(
                "max", graph.row(scale.domain), graph.select(scale.alive, place, -1), scale.domain, chosen
            ),
            -1,
        )

    def probes(self, lowered: Lowered) -> dict[int | str, Node]:
        try:
            value = lowered.asked(self._expr)
        except ModelError:
            # An earlier model did not have it.
            return {}
        scale, nodes = (
            value.scale or WHOLE,
            dict[int | str, Node](enumerate(probes_of(lowered.reader, value))),
        )
        if self._comes_and_goes:
            nodes["ids"] = graph.select(
                scale.chosen(self._selection, self._now.state, self._now.lowered.reader.layout(scale.name)),
                scale.ids,
                -1,
            )
        if self._ids is None:
            return {key: graph.spread(node, scale.domain) for key, node in nodes.items()}
        rows = self._rows(scale)
        nodes = {key: graph.spread(graph.gather(node, rows), rows.domain) for key, node in nodes.items()}
        return nodes | ({"ids": graph.select(rows < 0, -1, nodes["ids"])} if self._comes_and_goes else {})

    def answer(self, segment: Segment) -> xr.DataArray:
        lowered, ticks = segment.lowered if segment.values else self._now.lowered, segment.ticks
        value, ids = lowered.asked(self._expr), self._ids
        scale = value.scale or WHOLE
        count = (
            len(ids) if ids is not None else 0 if self._comes_and_goes and not segment.values else scale.size
        )
        found = {
            key: array.reshape(len(ticks), max(count, 1))[:, :count] for key, array in segment.values.items()
        }
        if found:
            living, (values,) = labelled_columns(
                lowered.reader, found.pop("ids", None), [value.kind], [list(found.values())]
            )
            ids = ids if living is None else living
        else:
            values, ids = (
                np.full((len(ticks), count), np.nan, object if value.kind.values else float),
                ids if count else np.arange(0),
            )
        source = lowered.quantities.get(self._expr.attr) if self._expr.op == "name" else None
        name, attrs = (
            (source.short_name, attributes(source)) if isinstance(source, Quantity) else (str(self._expr), {})
        )
        answer = scale_dataset(
            scale, tick_coordinates(lowered.clock, ticks), {name: (values, attrs)}, ids, self._lines
        )[name]
        is_named = self._comes_and_goes and self._ids is not None
        return (
            answer.reindex({scale.name: scale.labels_of(self._ids)})
            if is_named and self._ids is not None
            else answer
        )


def history(timeline: Timeline, subject: Any, moments: Any, selection: Mapping[str, Any]) -> xr.DataArray:
    now = timeline.now
    question = _Question(_expression(now.lowered, subject), selection, now)
    segments = timeline.observe(question.probes, past_ticks(now.lowered.clock, moments, now.tick))
    answer, scale = joined([question.answer(segment) for segment in segments]), question.scale
    if len(segments) > 1 and selection and scale.name in answer.dims and scale.name not in selection:
        # Those who move into the chosen groups appear out of turn.
        answer = answer.isel({scale.name: np.argsort(scale.ids_of(answer.indexes[scale.name], now.state))})
    labels = (
        {scale.dims[axis]: label for axis, label in scale.axes_named(selection).items()}
        if scale.grid
        else selection
    )
    single = [
        dim
        for dim in scale.dims
        if dim in labels and not isinstance(labels[dim], slice) and np.ndim(labels[dim]) == 0
    ]
    return as_asked(answer.isel({dim: 0 for dim in single if answer.sizes[dim]}), moments)
