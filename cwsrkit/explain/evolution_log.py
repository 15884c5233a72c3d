"""Evolution's log, which is read from the notes on the changes that it made."""

from __future__ import annotations

from typing import Any

import pandas as pd

from cwsrkit.explain.moments import with_dates
from cwsrkit.runtime.timeline import Timeline

_COLUMNS = {
    "tick": int,
    "target": str,
    "old": float,
    "new": float,
    "reason": str,
    "objective": float,
    "shadow": float,
    "applied": bool,
    "rolled_back": bool,
    "rolled_back_at": float,
}


def notes(timeline: Timeline) -> list[dict[str, Any]]:
    return [
        {"tick": tick, **change.note}
        for tick, change in timeline.changes_between(0, timeline.now.tick)
        if change.note
    ]


def evolution_log(timeline: Timeline) -> pd.DataFrame:
    proposals: dict[tuple[int, str], dict[str, Any]] = {}
    for note in notes(timeline):
        if "undoes" in note:
            undone = proposals[note["undoes"], note["target"]]
            undone |= {"rolled_back": True, "rolled_back_at": note["tick"]}
            undone["reason"] += f"; rolled back because {note['because']}"
        else:
            proposals[note["tick"], note["target"]] = note | {"rolled_back": False}
    frame = pd.DataFrame(list(proposals.values()), columns=list(_COLUMNS)).astype(_COLUMNS)
    return with_dates(frame, timeline.lowered.clock)
