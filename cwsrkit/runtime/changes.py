"""Outside changes: what `world.set`, `world.update`, a branch's overrides and evolution leave in the log."""

from __future__ import annotations

import numbers
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from cwsrkit.errors import ModelError, suggest
from cwsrkit.expr.graph import TRUE
from cwsrkit.expr.random import SEED, hashed
from cwsrkit.expr.types import INT, Array
from cwsrkit.fields.alignment import per_entity
from cwsrkit.model.declarations import (
    Catalogue,
    FieldDeclaration,
    ParamDeclaration,
    ScaleDeclaration,
    located,
)
from cwsrkit.model.expression import Expr, place_of
from cwsrkit.model.limits import admitted, parameter_values
from cwsrkit.model.networks import ENDS
from cwsrkit.model.stored_fields import stored_data
from cwsrkit.program.lowering import Lowered
from cwsrkit.runtime.carrying import carried_over
from cwsrkit.runtime.first_values import refuse_crowding
from cwsrkit.runtime.moment import Moment, column_of


class Change(NamedTuple):
    """New values for a column: for all, or for the entities whose ids are `rows`. A pointer's values are ids
    too.

    Those that evolution makes have a `note` for its log.
    """

    name: str
    values: Array
    rows: Array | None = None
    note: Mapping[str, Any] | None = None

    def _landing(self, moment: Moment) -> tuple[Array | slice, Array]:
        """Its rows and values. A branch may lack some of the entities that it was made for."""
        (lowered, state), rows, values = moment, self.rows, self.values
        field = lowered.quantities.get(self.name)
        if rows is None or not isinstance(field, FieldDeclaration):
            return slice(None), values
        values = np.broadcast_to(values, rows.shape)
        rows = lowered.reader.layout(field.scale).rows_with(rows, state)
        found = rows >= 0
        if field.kind.target:
            targets = lowered.reader.layout(field.kind.target).rows_with(values, state)
            values, found = targets, found & ((targets >= 0) | (values < 0))
        return rows[found], values[found]

    def applied(self, moment: Moment) -> Moment:
        lowered, state = moment
        column, (rows, values) = np.array(state.column(self.name)), self._landing(moment)
        column.reshape(-1)[rows] = values
        if self.name in state.fixed:
            return Moment(lowered, state._replace(fixed={**state.fixed, self.name: column}))
        return Moment(lowered, state._replace(moving={**state.moving, self.name: column}))


class Update(NamedTuple):
    """Another model, for the same state."""

    catalogue: Catalogue
    name: str = "#model"
    note: None = None

    def applied(self, moment: Moment) -> Moment:
        return carried_over(moment, self.catalogue)


Logged = tuple[int, Change | Update]


def seed_change(seed: Any) -> Change:
    if isinstance(seed, bool) or not isinstance(seed, numbers.Integral):
        raise ModelError(f"seed= must be a whole number, not {seed!r}.")
    return Change(SEED.attr, np.array(hashed(str(int(seed))), INT))


def parameter_change(lowered: Lowered, name: Any, value: Any) -> Change:
    parameter = lowered.catalogue.find(name, ParamDeclaration)
    with located(parameter.title):
        given, labels = parameter_values(value)
        if labels:
            for label in {*labels} ^ {*parameter.labels}:
                problem = "has no value for" if label in parameter.labels else "has the unknown entry"
                raise ModelError(f"the dict {problem} {label!r}. {suggest('', parameter.labels)}")
            given = given[[labels.index(label) for label in parameter.labels]]
        if given.shape != parameter.value.shape:
            needed = f"{parameter.value.size} numbers" if parameter.value.ndim else "one number or bool"
            raise ModelError(f"its value must be {needed}, not {repr(value)[:60]}.")
        return Change(parameter.name, column_of(admitted(given, parameter.kind, parameter.range), given.size))


def requested_change(moment: Moment, name: Any, value: Any, selection: Mapping[str, Any]) -> Change:
    lowered, state = moment
    name = place_of(name).field if isinstance(name, Expr) else name
    if isinstance(name, str) and name.endswith(".parent") and name not in lowered.quantities:
        fixed = lowered.reader.layout(name.removesuffix(".parent"))
        if fixed.parent is not None and fixed.parent.labels is not None:
            raise ModelError(
                f"no rule moves {fixed.name}, so they are laid out once. "
                f"Declare one that sets {name}, even one that never fires."
            )
    target = lowered.reader.source(name)
    if isinstance(target, ParamDeclaration):
        if selection:
            raise ModelError(
                f"{target.title} is one value for the whole world. Leave {next(iter(selection))}= out."
            )
        return parameter_change(lowered, name, value)
    with located(target.title):
        if not isinstance(target, FieldDeclaration):
            raise ModelError("only stored fields and parameters can be set. Set what it is made from.")
        scale = lowered.reader.layout(target.scale)
        edges = lowered.catalogue.find(scale.name, ScaleDeclaration).network
        if edges and target.short_name in ENDS and target.name not in lowered.plain.updates:
            raise ModelError(
                "no rule changes this network, so it is laid out once. "
                "Declare one that does, or a new network."
            )
        rows = (
            scale.select(selection, state)
            if selection or scale.alive is not TRUE or target.kind.target
            else None
        )
        named = scale.axes_named(selection).values()
        if rows is not None and not len(rows) and len(named) == 2 and all(map(np.isscalar, named)):
            raise ModelError(
                "that cell is masked out, or outside the rest of the selection. Choose one that is there."
            )
        given = per_entity(
            np.nan if value is None and target.kind.target else value,
            scale,
            rows,
            state,
            gaps=bool(target.kind.target),
        )
        values = stored_data(lowered.reader, target, given, state)
        if target.kind.target:
            values = np.where(values < 0, -1, lowered.reader.layout(target.kind.target).ids_at(values, state))
        change = Change(target.name, values, None if rows is None else scale.ids_at(rows, state))
        if target.capacity is not None:
            refuse_crowding(change.applied(moment), target)
        return change
