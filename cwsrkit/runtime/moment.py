"""A moment: a state, with the lowered model that gives it meaning."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cwsrkit.expr.types import Array
from cwsrkit.fields.population import alive_name
from cwsrkit.model.declarations import (
    EvolveDeclaration,
    FieldDeclaration,
    TrackDeclaration,
)
from cwsrkit.model.memory import memory_name
from cwsrkit.program.lowering import Lowered
from cwsrkit.program.program import State

# Whether evolution has a change that an alarm would roll back.
ARMED = memory_name("evolution", "armed")


class Moment(NamedTuple):
    lowered: Lowered
    state: State

    @property
    def tick(self) -> int:
        return self.state.tick


class Tuning(NamedTuple):
    """What evolution remembers of one parameter. `changed_at` is -1 if there is nothing to roll back."""

    step: float
    changed_at: float = -1
    old: float = 0
    new: float = 0
    objective_before: float = 0
    is_on_trial: float = 0


def tuning_name(evolution: EvolveDeclaration) -> str:
    return memory_name(evolution.name, "tuning")


def column_of(values: Array, size: int) -> Array:
    """One value for all, or some for the first rows. Spare rows repeat a value, which keeps them in range."""
    if values.ndim and len(values) < size:
        return np.pad(values, (0, size - len(values)), "edge")
    return values.reshape(()) if size == 1 else np.broadcast_to(values, size)


def meaningful_columns(moment: Moment) -> dict[str, Array]:
    """Every column, without the room that nothing uses, and with a ring's spent slot cleared."""
    lowered, state = moment
    columns = {**state.fixed, **state.moving}
    for queue in lowered.queues:
        columns |= {name: columns[name][: int(columns[queue.counter])] for name in queue.columns}
    for name, memory in lowered.memories.items():
        if memory.now.op == "ring":
            columns[name] = np.array(columns[name])
            columns[name][state.tick % memory.now.attr.slots] = 0
    for scale in lowered.turning.values():
        rows = np.flatnonzero(scale.present(state))
        owned = [name for name, node in lowered.plain.updates.items() if node.domain == scale.domain]
        owned += [item.name for item in lowered.catalogue.all(FieldDeclaration) if item.scale == scale.name]
        # Rows decide the order in which floats are summed.
        columns |= {name: columns[name][..., rows] for name in owned} | (
            {alive_name(scale.name): rows} if scale.is_dynamic else {}
        )
        for track in lowered.catalogue.all(TrackDeclaration):
            trend = lowered.reader.trend(track.name)
            if trend.scale is scale:
                columns[trend.memories[0].name] = trend.remembered(state, rows, state.tick)
    return columns
