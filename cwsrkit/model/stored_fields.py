"""What a stored field's settings mean: its first values, its capacity and its largest step."""

from __future__ import annotations

import numpy as np
import pandas as pd

from cwsrkit.errors import ModelError
from cwsrkit.expr.graph import TRUE, Node, select
from cwsrkit.expr.types import Array
from cwsrkit.fields.kinds import BOOL, FLOAT, INT
from cwsrkit.fields.population import Columns
from cwsrkit.fields.reach import Reach
from cwsrkit.host_kernels.seating import seated
from cwsrkit.model.declarations import (
    FieldDeclaration,
)
from cwsrkit.model.expression import Expr
from cwsrkit.model.limits import admitted
from cwsrkit.model.reader import Reader
from cwsrkit.model.rules import fit
from cwsrkit.model.values import Value


def first_value(reader: Reader, field: FieldDeclaration) -> Value:
    assert isinstance(field.first, Expr)
    scale = reader.layout(field.scale)
    reader.claim_draws(field.name, [field.first], scale)
    if field.capacity is not None and field.first.op == "random":
        luck, target = reader.within(field.first.args[0], scale).node, reader.layout(field.first.attr.of)
        if target.name == field.kind.target:
            return Value(
                seated(scale.domain, scale.alive, luck, target.domain, places_in(reader, field)),
                field.kind,
                scale,
            )
    return fit(reader, field.first, reader.within(field.first, scale), field).at(scale)


def places_in(reader: Reader, field: FieldDeclaration) -> Node:
    """How many places of a pointer with a capacity each target has."""
    assert field.capacity is not None
    target = reader.layout(field.kind.target)
    reader.claim_draws(field.name, [field.capacity], target)
    value = reader.within(field.capacity, target)
    if value.kind not in (INT, BOOL) or (value.to(INT).node < 0) is TRUE:
        raise ModelError(
            f"capacity= counts places, so it must be a whole number, 0 or more, not `{field.capacity}`."
        )
    return select(target.alive & ~value.fault, value.to(INT).node, 0)


def vacancies(reader: Reader, field: FieldDeclaration) -> Node:
    owners = reader.layout(field.scale)
    taken = Reach(owners, reader.layout(field.kind.target), reader.named(field.name).node).count(owners.alive)
    return places_in(reader, field) - taken


def stored_data(
    reader: Reader, field: FieldDeclaration, values: Array, state: Columns | None = None
) -> Array:
    """Users' values for a field, as its column holds them."""
    if not field.kind.target:
        return admitted(values, field.kind, field.range)
    flat = values.reshape(-1)
    rows, is_empty = np.full(len(flat), -1, field.kind.dtype), pd.isna(flat)
    if is_empty.any() and not field.optional:
        raise ModelError(
            f"value number {int(is_empty.argmax())} is missing. Fill it in, or declare it with optional=True."
        )
    rows[~is_empty] = reader.layout(field.kind.target).rows_of(flat[~is_empty], state)
    return rows.reshape(values.shape)


def max_step_of(reader: Reader, field: FieldDeclaration) -> Node:
    assert field.max_step is not None
    if field.kind not in (INT, FLOAT):
        raise ModelError("max_step= is for numbers. Leave it out.")
    reader.setting(field.max_step, "max_step=", lambda x: x >= 0, "0 or more")
    return fit(reader, field.max_step, reader.value(field.max_step), field, "sets max_step={} on").node
