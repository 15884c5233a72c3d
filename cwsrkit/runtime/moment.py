"""A state with the lowering that it belongs to, and how one is first made, grown, and carried to a new model."""

from __future__ import annotations

import warnings
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from cwsrkit.errors import ModelError
from cwsrkit.expr.graph import postorder, spread
from cwsrkit.expr.random import SEED
from cwsrkit.expr.rings import shape_of
from cwsrkit.expr.types import Array
from cwsrkit.fields.kinds import FLOAT, INT
from cwsrkit.fields.layout import describe_entity
from cwsrkit.model.checks import first_value, stored_data
from cwsrkit.model.declarations import (
    Catalogue,
    EvolveDeclaration,
    FieldDeclaration,
    ParamDeclaration,
    located,
)
from cwsrkit.model.expression import Expr
from cwsrkit.model.memory import memory_name, owner_of
from cwsrkit.model.sources import clamped
from cwsrkit.numpy_kernels.evaluation import evaluate
from cwsrkit.program.failures import unusable
from cwsrkit.program.lowering import Lowered, lower
from cwsrkit.program.program import State
from cwsrkit.runtime.culprits import culprit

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
    return values.reshape(()) if size == 1 else np.broadcast_to(values, size)


def _first_column(lowered: Lowered, field: FieldDeclaration, state: State) -> Array:
    scale = lowered.reader.layout(field.scale)
    if not isinstance(field.first, Expr):
        return column_of(
            stored_data(lowered.reader, field, field.first) if field.kind.target else field.first, scale.size
        )
    value = first_value(lowered.reader, field)
    column, missing = evaluate(
        [spread(clamped(value.node, field.range), scale.domain), unusable(value)], state
    )
    if missing.any():
        row = int(missing.argmax())
        raise ModelError(
            f"{field.title} has no first value{describe_entity(scale.entity(row))}: "
            f"{culprit(lowered.reader, state, field.first, scale, row)}"
        )
    return column


def completed(lowered: Lowered, known: Mapping[str, Array], tick: int = 0) -> Moment:
    """A state in which whatever is not `known` has its first value. The seed must be known."""
    catalogue = lowered.catalogue
    columns = {item.name: column_of(item.value, item.value.size) for item in catalogue.all(ParamDeclaration)}
    for name, memory in lowered.memories.items():
        columns[name] = np.broadcast_to(np.array(memory.first, memory.now.dtype), shape_of(memory.now))
    for evolution in lowered.evolutions:
        columns |= {tuning_name(evolution): np.array(Tuning(evolution.step), float), ARMED: np.array(False)}
    columns |= known
    fields = [field for field in catalogue.all(FieldDeclaration) if field.name not in known]
    for item in postorder(fields, lambda item: [catalogue.declarations[name] for name in item.rests_on()]):  # type: ignore[misc]
        if isinstance(item, FieldDeclaration) and item.name not in known:
            columns[item.name] = _first_column(lowered, item, State(tick, {}, columns))
    return Moment(lowered, State(tick, {name: columns.pop(name) for name in lowered.plain.updates}, columns))


def grown(moment: Moment) -> Moment | None:
    """The same moment with room for what its next tick queues, if it lacks that."""
    lowered, state = moment
    needs = evaluate([queue.needed for queue in lowered.queues], state)
    full = {
        queue: max(int(need), 2 * queue.capacity)
        for queue, need in zip(lowered.queues, needs, strict=True)
        if need > queue.capacity
    }
    if not full:
        return None
    moving = dict(state.moving)
    for queue, capacity in full.items():
        moving |= {name: np.pad(moving[name], (0, capacity - queue.capacity)) for name in queue.columns}
    capacities = lowered.capacities | {queue.owner: capacity for queue, capacity in full.items()}
    return Moment(lowered.reading.lowered(capacities), state._replace(moving=moving))


def meaningful_columns(moment: Moment) -> dict[str, Array]:
    """Every column, without the room that a queue does not use, and with a ring's spent slot cleared."""
    lowered, state = moment
    columns = {**state.fixed, **state.moving}
    for queue in lowered.queues:
        columns |= {name: columns[name][: int(columns[queue.counter])] for name in queue.columns}
    for name, memory in lowered.memories.items():
        if memory.now.op == "ring":
            columns[name] = np.array(columns[name])
            columns[name][state.tick % memory.now.attr.slots] = 0
    return columns


def _kept_field(old: Moment, new: Lowered, field: FieldDeclaration, before: FieldDeclaration) -> Array:
    labels = [lowered.reader.layout(field.scale).labels for lowered in (old.lowered, new)]
    if labels[0] is not labels[1] and (labels[0] is None or not labels[0].equals(labels[1])):
        raise ModelError(
            f"{field.scale} now has other entities, so its state cannot be kept. Make a new World."
        )
    values = old.state.column(field.name)
    if field.kind == before.kind and field.range == before.range and not field.kind.target:
        return values
    values = old.lowered.reader.shown(before.kind, values)
    if before.kind in (INT, FLOAT) and field.kind in (INT, FLOAT):
        values = np.asarray(np.clip(values, *field.range))
    return stored_data(new.reader, field, values)


def _kept_memories(old: Moment, new: Lowered, warn: bool) -> dict[str, Array]:
    def by_owner(lowered: Lowered) -> dict[str, set[tuple[str, object, object]]]:
        owners = defaultdict[str, set[tuple[str, object, object]]](set)
        for name, memory in lowered.memories.items():
            owners[owner_of(name)].add((name, memory.now.dtype, shape_of(memory.now)))
        return owners

    kept, now = dict[str, Array](), by_owner(new)
    for owner, columns in by_owner(old.lowered).items():
        values = {name: old.state.column(name) for name, _, _ in columns}
        if now.get(owner) == columns:
            kept |= values
        elif (
            warn
            and owner in now
            and any((v != old.lowered.memories[n].first).any() for n, v in values.items())
        ):
            warnings.warn(
                f"the {owner} has changed in kind, so it starts afresh, with nothing pending.", stacklevel=6
            )
    return kept


def carried_over(old: Moment, catalogue: Catalogue, warn: bool = False) -> Moment:
    """The state under an edited model. A parameter keeps its value unless the edit gave it another."""
    if catalogue.clock != old.lowered.clock:
        raise ModelError(
            "the edited model has another dt or start, so the state cannot be kept. Make a new World."
        )
    new, fixed = lower(catalogue, old.lowered.capacities), old.state.fixed
    known = {SEED.attr: fixed[SEED.attr], **_kept_memories(old, new, warn)}
    for name, item in catalogue.declarations.items():
        before = old.lowered.catalogue.declarations.get(name)
        if isinstance(item, FieldDeclaration) and isinstance(before, FieldDeclaration):
            with located(item.title):
                known[name] = _kept_field(old, new, item, before)
        elif isinstance(item, ParamDeclaration) and isinstance(before, ParamDeclaration):
            if (
                item.kind == before.kind
                and item.labels == before.labels
                and np.array_equal(item.value, before.value)
            ):
                known[name] = (
                    fixed[name]
                    if item.range == before.range
                    else np.asarray(np.clip(fixed[name], *item.range))
                )
        elif (
            isinstance(item, EvolveDeclaration)
            and isinstance(before, EvolveDeclaration)
            and item.step == before.step
        ):
            known |= {column: fixed[column] for column in (tuning_name(item), ARMED)}
    return completed(new, known, old.tick)
