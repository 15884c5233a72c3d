"""The first state of a world, and the first values of the fields that an update adds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from cwsrkit.errors import ModelError
from cwsrkit.expr.graph import FALSE, Node, literal, postorder, select, spread
from cwsrkit.expr.rings import shape_of
from cwsrkit.expr.types import Array
from cwsrkit.fields.layout import describe_entity
from cwsrkit.fields.population import alive_name, id_name, next_id_name
from cwsrkit.model.declarations import (
    NO_RANGE,
    Declaration,
    FieldDeclaration,
    ParamDeclaration,
    located,
)
from cwsrkit.model.expression import Expr
from cwsrkit.model.sources import clamped
from cwsrkit.model.stored_fields import first_value, stored_data, vacancies
from cwsrkit.numpy_kernels.evaluation import evaluate
from cwsrkit.program.failures import unusable
from cwsrkit.program.lowering import Lowered, kept_with_lowering
from cwsrkit.program.program import State, nbytes
from cwsrkit.route.memory import free_memory, size_text
from cwsrkit.runtime.culprits import culprit
from cwsrkit.runtime.growth import SMALL_ROWS, grown
from cwsrkit.runtime.moment import ARMED, Moment, Tuning, column_of, tuning_name
from cwsrkit.runtime.repeated import Repeated

_FIRST_WORKING_BYTES = 32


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
    if sum(sizes) > SMALL_ROWS and needed > (free := free_memory()):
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
