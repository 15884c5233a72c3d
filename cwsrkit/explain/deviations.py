"""Deviations as users read them: the table of the present ones, and the trace of one."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cwsrkit.explain.blame import source_of
from cwsrkit.explain.chains import CausalChain, chain_behind, checked_depth
from cwsrkit.explain.evolution_log import notes
from cwsrkit.explain.history import history
from cwsrkit.explain.moments import past_tick
from cwsrkit.explain.tallies import OUTSIDE
from cwsrkit.explain.viewpoint import Viewpoint, one_row
from cwsrkit.expr.graph import Node, gather, literal
from cwsrkit.expr.substitution import columns_read
from cwsrkit.expr.types import INT, Array
from cwsrkit.fields.layout import Layout
from cwsrkit.model import dependencies
from cwsrkit.model.declarations import STRATEGIES, WatchDeclaration
from cwsrkit.model.deviations import ALARM_AFTER, CONVERGED_BELOW, LEVEL_WIDTH, LEVELS, USUAL_DECAY
from cwsrkit.model.handles import Watch
from cwsrkit.model.page import Page, Shown, Table
from cwsrkit.model.wording import number_text
from cwsrkit.numpy_kernels.evaluation import evaluate
from cwsrkit.program.lowering import Lowered
from cwsrkit.program.program import State
from cwsrkit.runtime.moment import Moment
from cwsrkit.runtime.recorder import series
from cwsrkit.runtime.timeline import Timeline

_DEVIATION_COLUMNS = [
    *("name", "entity", "status", "level", "priority", "intensity", "error", "value", "target"),
    *("streak", "strategy", "spread", "root_cause"),
]


def _status(intensity: Array, streak: Array) -> Array:
    tests = [streak >= ALARM_AFTER, streak > 0, intensity >= CONVERGED_BELOW, intensity > 0]
    return np.select(tests, ["alarm", "active", "converging", "converged"], "none")


def _graded(intensity: Array, streak: Array) -> dict[str, Array]:
    """The priority is the level, from 1 to 4. An alarm makes it 5, and convergence 0."""
    level, status = np.minimum(intensity / LEVEL_WIDTH, 3).astype(int), _status(intensity, streak)
    priority = np.select([status == "alarm", np.isin(status, ["converged", "none"])], [5, 0], level + 1)
    return {
        "status": status,
        "level": np.array(LEVELS)[level],
        "priority": priority,
        "intensity": intensity,
        "streak": streak,
    }


def _names(scale: Layout, state: State) -> Array | None:
    return None if scale.labels is None else scale.labels_of(scale.ids_at(np.arange(scale.size), state))


def _readings(moment: Moment, name: str) -> pd.DataFrame:
    """A row for each entity."""
    deviation = moment.lowered.deviations[name]
    nodes = [
        getattr(deviation, what) for what in ("intensity", "streak", "error", "value", "target", "strategy")
    ]
    intensity, streak, error, value, target, strategy = (
        np.broadcast_to(array, deviation.scale.size) for array in evaluate(nodes, moment.state)
    )
    measured = {"error": error, "value": value, "target": target, "strategy": np.array(STRATEGIES)[strategy]}
    return pd.DataFrame(
        {
            "name": name,
            "entity": _names(deviation.scale, moment.state),
            **_graded(intensity, streak),
            **measured,
        }
    )


def _spread(lowered: Lowered, name: str) -> list[str]:
    return dependencies.downstream(
        lowered.catalogue, columns_read([lowered.deviations[name].value]) & lowered.quantities.keys()
    )


def _last_rise(timeline: Timeline, name: str, row: int, tick: int, streak: int) -> tuple[int, int]:
    """The first and last tick of the latest stretch over tolerance, up to its alarm."""

    def streaks(lowered: Lowered) -> dict[str, Node]:
        deviation = lowered.deviations.get(name)
        return {"streak": gather(deviation.streak, literal(row, INT))} if deviation else {}

    length = 128
    while not streak and tick > 0:
        ticks = range(max(0, tick - length), tick)
        found = series(timeline.observe(streaks, ticks), "streak")
        over = np.flatnonzero(found)
        tick, streak, length = (
            (ticks[over[-1]], int(found[over[-1]]), 0) if len(over) else (ticks[0], 0, length * 8)
        )
    first = tick - streak + 1
    return first, min(tick, first + ALARM_AFTER - 1)


def _oscillations(timeline: Timeline) -> pd.DataFrame:
    latest = {note["target"]: note for note in notes(timeline) if "oscillation" in note}
    faded = [
        note["oscillation"] * (1 - USUAL_DECAY) ** (timeline.now.tick - note["tick"])
        for note in latest.values()
    ]
    return pd.DataFrame(
        {
            "name": [f"oscillation of {target}" for target in latest],
            **_graded(np.array(faded, float), np.zeros(len(faded), int)),
            "error": [note["oscillation"] for note in latest.values()],
            "spread": [dependencies.downstream(timeline.lowered.catalogue, {target}) for target in latest],
            "root_cause": [f"evolve {target}" for target in latest],
        }
    )


def deviations(timeline: Timeline) -> pd.DataFrame:
    """Those that have not converged, and of each watch at least its most intense, if it ever deviated."""
    now, frames = timeline.now, []
    for name in now.lowered.deviations:
        readings = _readings(now, name)
        worst = int(readings["intensity"].argmax())
        if readings["status"][worst] != "none":
            rise = _last_rise(timeline, name, worst, now.tick, int(readings["streak"][worst]))
            kept = readings[(readings["priority"] > 0) | (readings.index == worst)]
            cause = pd.Series({worst: source_of(timeline, name, worst, *rise)}, dtype=object)
            frames.append(kept.assign(spread=[_spread(now.lowered, name)] * len(kept), root_cause=cause))
    frames = [frame for frame in (*frames, _oscillations(timeline)) if len(frame)]
    table = (pd.concat(frames) if frames else pd.DataFrame()).reindex(columns=_DEVIATION_COLUMNS)
    return table.sort_values(["priority", "intensity"], ascending=False, kind="stable", ignore_index=True)


@dataclass(frozen=True, repr=False)
class DeviationTrace(Shown):
    """What `World.deviation_trace` returns: one deviation at one entity.

    Attributes:
        name: The watch's name.
        tick: The tick that was asked about.
        entity: The entity's label, by dimension.
        status: "none", "active", "alarm", "converging" or "converged".
        level: "low", "medium", "high" or "critical".
        priority: The level, from 1 to 4. An alarm makes it 5, and convergence 0.
        intensity: Its history.
        spread: The fields downstream of the watched value.
        source: The cause that raised it, or None.
        root_cause: A `CausalChain` that leads back from there.
        summary: The finding, in a sentence.
    """

    name: str
    tick: int
    entity: dict[str, Any]
    status: str
    level: str
    priority: int
    intensity: xr.DataArray
    spread: list[str]
    source: str | None
    root_cause: CausalChain
    summary: str

    def page(self) -> Page:
        facts = [("source", self.source or "no rule raised it"), ("spread", ", ".join(self.spread) or "none")]
        return Page(self.summary, [Table(("", ""), list(facts)), self.root_cause.table()])


def deviation_trace(
    timeline: Timeline, name: Any, moment: Any, depth: int, selection: Mapping[str, Any]
) -> DeviationTrace:
    tick = timeline.now.tick
    tick = tick if moment is None else past_tick(timeline.lowered.clock, moment, tick)
    then = timeline.moment_at(tick)
    watch = then.lowered.catalogue.find(name, WatchDeclaration)
    scale, readings = then.lowered.deviations[watch.name].scale, _readings(then, watch.name)
    row = one_row(then, scale, selection, watch.title) if selection else int(readings["intensity"].argmax())
    view, found = Viewpoint(*then, scale, row), readings.iloc[row]
    source, links, depth = None, [], checked_depth(depth)
    if found["status"] != "none":
        first, last = _last_rise(timeline, watch.name, row, tick, int(found["streak"]))
        source, risen = source_of(timeline, watch.name, row, first, last), timeline.moment_at(last)
        at = Viewpoint(*risen, risen.lowered.deviations[watch.name].scale, row)
        exprs = risen.lowered.deviations[watch.name].watch.measured
        links = chain_behind(timeline, at, exprs, depth, None if source == OUTSIDE else source)
    summary = (
        f"Deviation {watch.name!r}{view.place}: "
        f"{found['status']}, {found['level']} (intensity {found['intensity']:.3g}). "
        f"{watch.value} is {number_text(float(found['value']))} against "
        f"{number_text(float(found['target']))}."
    )
    return DeviationTrace(
        *(watch.name, tick, view.entity, found["status"], found["level"], int(found["priority"])),
        history(timeline, Watch(watch.name), slice(0, tick), view.entity),
        *(
            _spread(then.lowered, watch.name),
            source,
            CausalChain(f"deviation {watch.name!r}", links),
            summary,
        ),
    )
