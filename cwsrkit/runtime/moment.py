"""A state with the lowering that it belongs to, and how one is first made and grown."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cwsrkit.errors import ModelError, TickError
from cwsrkit.expr.graph import FALSE, Node, literal, postorder, select, spread
from cwsrkit.expr.rings import shape_of
from cwsrkit.expr.types import Array
from cwsrkit.fields.layout import MOST_ENTITIES, describe_entity
from cwsrkit.fields.population import alive_name, id_name, next_id_name
from cwsrkit.model.checks import first_value, stored_data, vacancies
from cwsrkit.model.declarations import (
    NO_RANGE,
    Declaration,
    EvolveDeclaration,
    FieldDeclaration,
    ParamDeclaration,
    TrackDeclaration,
    located,
)
from cwsrkit.model.expression import Expr
from cwsrkit.model.memory import Need, memory_name
from cwsrkit.model.sources import clamped
from cwsrkit.numpy_kernels.evaluation import evaluate
from cwsrkit.program.failures import unusable
from cwsrkit.program.lowering import Lowered, kept_with_lowering, lower
from cwsrkit.program.program import State, nbytes
from cwsrkit.route.memory import free_memory, size_text
from cwsrkit.runtime.culprits import culprit
from cwsrkit.runtime.repeated import Repeated

# Whether evolution has a change that an alarm would roll back.
ARMED = memory_name("evolution", "armed")

# What a row costs while a tick runs: copies of its columns, and the values worked out beside them.
_COPIES, _WORKING_BYTES, _SMALL_ROWS = 8, 96, 1 << 16
_FIRST_WORKING_BYTES = 32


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


def _spare_value(field: FieldDeclaration) -> Array:
    return np.array(np.clip(0, *field.range) if field.range != NO_RANGE else 0, field.kind.dtype)


@kept_with_lowering
def _first_nodes(lowered: Lowered, field: FieldDeclaration) -> tuple[Node, Node]:
    """The column, and where it has no value."""
    scale, value = lowered.reader.layout(field.scale), first_value(lowered.reader, field)
    missing = unusable(value) | (value.node < 0 if field.kind.target and not field.optional else FALSE)
    column = select(
        missing, literal(_spare_value(field).item(), field.kind.dtype), clamped(value.node, field.range)
    )
    return spread(column, scale.domain), missing & scale.alive


@kept_with_lowering
def _first_values(lowered: Lowered, field: FieldDeclaration) -> Repeated:
    return Repeated(_first_nodes(lowered, field))


def first_nodes(lowered: Lowered) -> dict[str, Node]:
    """Of the fields that start from expressions, each after those that it reads."""
    fields = [field for field in _blank(lowered)[1] if isinstance(field.first, Expr)]
    return {field.name: _first_nodes(lowered, field)[0] for field in fields}


def _first_column(lowered: Lowered, field: FieldDeclaration, state: State) -> Array:
    scale = lowered.reader.layout(field.scale)
    if not isinstance(field.first, Expr):
        with located(field.title):
            values = (
                stored_data(lowered.reader, field, field.first, state) if field.kind.target else field.first
            )
            if (
                values.ndim
                and scale.is_dynamic
                and not np.array_equal(scale.present(state), scale.present(None))
            ):
                raise ModelError(
                    f"its data is for the first of {scale.name}, which have since changed. "
                    "Start it from a number or an expression."
                )
        return column_of(values if values.size else _spare_value(field), scale.size)
    column, missing = _first_values(lowered, field)(state)
    if missing.any():
        if field.capacity is not None and field.first.op == "random":
            wanted = int(scale.present(state).sum())
            raise ModelError(
                f"{field.title}: {wanted:,} of {scale.name} need a place, and {field.kind.target} has "
                f"{wanted - int(missing.sum()):,}. Make more room, or use optional=True."
            )
        row = int(missing.argmax())
        cause = (
            f"`{field.first}` points to none of {field.kind.target}."
            if field.kind.target
            else culprit(lowered.reader, state, field.first, scale, row)
        )
        raise ModelError(
            f"{field.title} has no first value{describe_entity(scale.entity(row, state))}: {cause}"
        )
    return column


def refuse_crowding(moment: Moment, field: FieldDeclaration) -> None:
    """For a pointer that was filled in from outside."""
    if field.capacity is not None:
        reader = moment.lowered.reader
        (free,) = evaluate([vacancies(reader, field)], moment.state)
        if (free < 0).any():
            where = describe_entity(reader.layout(field.kind.target).entity(int(free.argmin()), moment.state))
            raise ModelError(
                f"{field.title} would be {-free.min()} over its capacity{where}. "
                "Spread them out, or raise capacity=."
            )


@kept_with_lowering
def _blank(lowered: Lowered) -> tuple[dict[str, Array], list[FieldDeclaration]]:
    """The columns that are the same in every new world, and the fields in an order in which they can
    be made.
    """
    catalogue = lowered.catalogue
    columns = {item.name: column_of(item.value, item.value.size) for item in catalogue.all(ParamDeclaration)}
    for name, memory in lowered.memories.items():
        columns[name] = np.broadcast_to(np.array(memory.first, memory.now.dtype), shape_of(memory.now))
    for evolution in lowered.evolutions:
        columns |= {tuning_name(evolution): np.array(Tuning(evolution.step), float), ARMED: np.array(False)}
    for scale in lowered.commit.populations:
        counted = {
            id_name(scale.name): np.arange(scale.size),
            next_id_name(scale.name): np.array(len(scale.known_labels())),
        }
        columns |= counted | {alive_name(scale.name): scale.present(None)}
    # A value that is read across scales rests on where entities lie.
    fields: list[Declaration] = sorted(
        catalogue.all(FieldDeclaration), key=lambda field: not field.name.endswith(".parent")
    )
    ordered = postorder(
        fields, lambda item: [catalogue.declarations[name] for name in sorted(item.rests_on())]
    )
    return columns, [item for item in ordered if isinstance(item, FieldDeclaration)]


def _refuse_without_room(lowered: Lowered, fields: Sequence[FieldDeclaration]) -> None:
    """Otherwise the system would kill the process as it filled them in."""
    columns = [_first_nodes(lowered, field)[0] for field in fields if isinstance(field.first, Expr)]
    sizes = [node.domain.size for node in columns]
    needed = sum(map(nbytes, columns)) + max(sizes, default=0) * _FIRST_WORKING_BYTES
    if sum(sizes) > _SMALL_ROWS and needed > (free := free_memory()):
        largest = max(columns, key=nbytes).domain
        raise ModelError(
            f"the first values of its fields need {size_text(needed)}, and {size_text(free)} is free. Make "
            f"{largest.name} smaller than {largest.size:,}, declare fewer fields, or free some memory."
        )


def completed(lowered: Lowered, known: Mapping[str, Array], tick: int = 0) -> Moment:
    """A state in which whatever is not `known` has its first value. The seed must be known."""
    blank, fields = _blank(lowered)
    columns, fresh = {**blank, **known}, [field for field in fields if field.name not in known]
    _refuse_without_room(lowered, fresh)
    for field in fresh:
        columns[field.name] = _first_column(lowered, field, State(tick, {}, columns))
    moment = Moment(
        lowered, State(tick, {name: columns.pop(name) for name in lowered.plain.updates}, columns)
    )
    if larger := grown(moment, list(lowered.reader.needs.values())):
        return completed(larger.lowered, {name: larger.state.column(name) for name in known}, tick)
    for field in fresh:
        if not isinstance(field.first, Expr) or field.first.op != "random":
            refuse_crowding(moment, field)
    return moment


def widened(values: Array, shape: tuple[int, ...], is_field: bool) -> Array:
    if values.shape == shape:
        return values
    return np.pad(
        values,
        [(0, new - old) for old, new in zip(values.shape, shape, strict=True)],
        "edge" if is_field else "constant",
    )


def grown(
    moment: Moment, needs: Sequence[Need], free_bytes: Callable[[], int] = free_memory
) -> Moment | None:
    """The same moment with more room, if one of these needs is not met."""
    lowered, state = moment
    if not needs:
        return None
    wanted = [
        (need, int(rows))
        for need, rows in zip(needs, evaluate([need.rows for need in needs], state), strict=True)
        if rows > need.capacity
    ]
    if not wanted:
        return None
    capacities = dict(lowered.capacities)
    for need, rows in wanted:
        # Powers of two, so that worlds which grow differently still share their kernels.
        capacities[need.owner] = room = max(
            min(1 << (rows * 5 // 4).bit_length(), MOST_ENTITIES), capacities.get(need.owner, 0)
        )
        row_bytes = sum(
            node.dtype.itemsize for node in lowered.plain.updates.values() if node.domain.name == need.owner
        )
        if rows > MOST_ENTITIES or (
            room > _SMALL_ROWS and room * (row_bytes * _COPIES + _WORKING_BYTES) > free_bytes()
        ):
            raise TickError(
                f"at {lowered.clock.describe(state.tick)}, {need.owner} would grow to {rows:,} rows, and "
                "there is no "
                f"memory for that. Limit what makes it grow. The world is still at tick {state.tick}.",
                state.tick,
            )
    larger, columns = lower(lowered.catalogue, capacities), {**state.fixed, **state.moving}
    shapes = {name: shape_of(node) for name, node in larger.plain.updates.items()}
    shapes |= {
        item.name: larger.reader.layout(item.scale).domain.shape
        for item in larger.catalogue.all(FieldDeclaration)
    }
    columns |= {
        name: widened(columns[name], shape, name in larger.quantities) for name, shape in shapes.items()
    }
    return Moment(
        larger, State(state.tick, {name: columns.pop(name) for name in larger.plain.updates}, columns)
    )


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
