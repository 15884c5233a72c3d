"""The alarms that watches have raised, as a table."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from cwsrkit.explain.blame import source_of
from cwsrkit.explain.moments import with_dates
from cwsrkit.expr import graph
from cwsrkit.expr.graph import Node, gather, select
from cwsrkit.fields.layout import WHOLE
from cwsrkit.fields.reach import Reach
from cwsrkit.model.deviations import ALARM_AFTER
from cwsrkit.program.lowering import Lowered
from cwsrkit.runtime.changes import Update
from cwsrkit.runtime.timeline import Timeline

_ALARM_COLUMNS = ["tick", "name", "entity", "count", "source", "error", "value", "target"]


def _alarm_probes(lowered: Lowered) -> dict[tuple[str, str], Node]:
    """How many entities raise an alarm, and the worst of them."""
    found: dict[tuple[str, str], Node] = {}
    for name, item in lowered.deviations.items():
        everyone, error = Reach(item.scale, WHOLE), select(item.raises_alarm, item.error, -1)
        is_worst = error.eq(everyone.up("max", error))
        row = everyone.up("min", select(is_worst, graph.row(item.scale.domain), item.scale.size))
        found |= {
            (name, "count"): everyone.count(item.raises_alarm),
            (name, "row"): row,
            (name, "id"): gather(item.scale.ids, row),
        }
        found |= {(name, what): gather(getattr(item, what), row) for what in _ALARM_COLUMNS[-3:]}
    return found


def _alarms_in(timeline: Timeline, ticks: range) -> list[tuple[Any, ...]]:
    rows = []
    for lowered, span, values in timeline.observe(_alarm_probes, ticks):
        raised = [
            (place, name) for name in lowered.deviations for place in np.flatnonzero(values[name, "count"])
        ]
        for place, name in sorted(raised, key=lambda item: item[0]):
            tick, row = span[place], int(values[name, "row"][place])
            scale = lowered.deviations[name].scale
            entity = (
                None
                if scale.labels is None
                else scale.labels_of(values[name, "id"][place : place + 1]).tolist()[0]
            )
            source = source_of(timeline, name, row, tick - ALARM_AFTER + 1, tick)
            measured = [values[name, what][place] for what in _ALARM_COLUMNS[-3:]]
            rows.append((tick, name, entity, int(values[name, "count"][place]), source, *measured))
    return rows


def alarms(timeline: Timeline) -> pd.DataFrame:
    now = timeline.now.tick
    known, rows = timeline.answers.get("alarms", (0, []))
    if timeline.lowered.deviations or any(isinstance(change, Update) for _, change in timeline.changes):
        rows = rows + _alarms_in(timeline, range(known, now + 1))
    # An outside change can still alter the present tick.
    timeline.answers["alarms"] = now, [row for row in rows if row[0] < now]
    frame = pd.DataFrame(rows, columns=_ALARM_COLUMNS, dtype=object).astype(
        {"tick": int, "count": int, "name": str, **dict.fromkeys(_ALARM_COLUMNS[-3:], float)}
    )
    return with_dates(frame, timeline.lowered.clock)
