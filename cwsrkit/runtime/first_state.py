"""Tick 0."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from cwsrkit.errors import ModelError
from cwsrkit.expr.graph import not_finite, postorder, spread
from cwsrkit.expr.types import Array
from cwsrkit.fields.layout import describe_entity
from cwsrkit.model.checks import first_value
from cwsrkit.model.declarations import FieldDeclaration
from cwsrkit.model.expression import Expr
from cwsrkit.model.reader import clamped
from cwsrkit.numpy_kernels.evaluation import evaluate
from cwsrkit.program.lowering import Lowered
from cwsrkit.program.program import State
from cwsrkit.runtime.diagnosis import culprit


def _first_column(lowered: Lowered, field: FieldDeclaration, state: State) -> Array:
    scale = lowered.reader.layout(field.scale)
    if not isinstance(field.first, Expr):
        return field.first.reshape(()) if scale.size == 1 else np.broadcast_to(field.first, scale.size)
    value = first_value(lowered.reader, field)
    nodes = [spread(clamped(value.node, field.range), scale.domain), value.fault | not_finite(value.node)]
    column, unusable = evaluate(nodes, state)
    if unusable.any():
        row = int(unusable.argmax())
        raise ModelError(
            f"{field.title} has no first value{describe_entity(scale.entity(row))}: "
            f"{culprit(lowered.reader, state, field.first, scale, row)}"
        )
    return column


def first_state(lowered: Lowered, settings: Mapping[str, Array]) -> State:
    """`settings` holds the parameters and the seed."""
    declarations, columns = lowered.catalogue.declarations, dict(settings)
    fields = lowered.catalogue.all(FieldDeclaration)
    for item in postorder(fields, lambda item: [declarations[name] for name in item.uses()]):  # type: ignore[misc]
        if isinstance(item, FieldDeclaration):
            columns[item.name] = _first_column(lowered, item, State(0, {}, columns))
    return State(0, {name: columns.pop(name) for name in lowered.plain.updates}, columns)
