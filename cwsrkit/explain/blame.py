"""Which cause did most to raise a watch's error."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from cwsrkit.explain.tallies import OUTSIDE, moves
from cwsrkit.expr import graph
from cwsrkit.expr.graph import Node, gather, literal
from cwsrkit.expr.substitution import columns_read
from cwsrkit.expr.types import INT
from cwsrkit.model.deviations import ALARM_AFTER
from cwsrkit.program.deviation_engine import growth_of
from cwsrkit.program.lowering import Lowered
from cwsrkit.runtime.recorder import series
from cwsrkit.runtime.timeline import Timeline

# How far before a deviation to look for a time when the error was not growing.
_CALM_WITHIN = 256


def _blame(lowered: Lowered, name: str, row: int) -> dict[str, Node]:
    """How much each cause, by itself, moves a watch's signed error in one step."""
    deviation, changes = lowered.deviations.get(name), defaultdict[str, dict[str, Node]](dict)
    if deviation is None:
        return {}
    for field in columns_read([deviation.error]) & lowered.merges.keys():
        merge = lowered.merges[field]
        for cause, moved in moves(merge).items():
            changes[cause][field] = graph.convert(
                moved + graph.convert(merge.old, moved.dtype), merge.old.dtype
            )
    return {
        cause: gather(growth_of(lowered.reader, deviation.miss, values), literal(row, INT))
        for cause, values in sorted(changes.items())
    }


def source_of(timeline: Timeline, name: str, row: int, first: int, last: int) -> str | None:
    """What did most to raise the error on the way to the states of ticks `first` to `last`.

    Flows that used to balance are not to blame, so each cause is measured against what it did while the
    error last held still or fell, if it ever did.
    """
    start = max(first - 1, 0)
    earliest = max(start - _CALM_WITHIN, 0)

    def probes(lowered: Lowered) -> dict[str | None, Node]:
        watched = lowered.deviations.get(name)
        miss: dict[str | None, Node] = {None: gather(watched.miss, literal(row, INT))} if watched else {}
        return miss | _blame(lowered, name, row)

    # One replay serves for both. A second, to `last`, would pass the tick where the next alarm's begins.
    segments = timeline.observe(probes, range(earliest, last + 1))
    deviation, outwards = segments[-1].lowered.deviations[name], np.sign(series(segments, None)[-1])
    causes = list(dict.fromkeys(cause for segment in segments for cause in segment.values if cause))
    pushes = outwards * np.array([series(segments, cause)[:-1] for cause in causes]).reshape(
        len(causes), last - earliest
    )
    before, during = pushes[:, : start - earliest], pushes[:, start - earliest :]
    calm = np.flatnonzero(before.sum(axis=0) <= 1e-9 * np.abs(before).sum(axis=0))[-ALARM_AFTER:]
    usual = before[:, calm].mean(axis=1, keepdims=True) if len(calm) else 0
    # Where no cause has changed, the target moved or the value was set.
    for excess in ((during - usual).sum(axis=1), during.sum(axis=1) * (during.sum() > 0)):
        if causes and excess.max() > 1e-9 * np.abs(during).sum():
            return causes[int(excess.argmax())]
    read = columns_read([deviation.error])
    return (
        OUTSIDE if any(change.name in read for _, change in timeline.changes_between(first, last)) else None
    )
