"""Outside changes: what `world.set`, `world.update`, a branch's overrides and evolution leave in the log."""

from __future__ import annotations

import numbers
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from cwsrkit.errors import ModelError, suggest
from cwsrkit.expr.random import SEED, hashed
from cwsrkit.expr.types import INT, Array
from cwsrkit.fields.alignment import per_entity
from cwsrkit.model.checks import stored_data
from cwsrkit.model.declarations import Catalogue, FieldDeclaration, ParamDeclaration, located
from cwsrkit.model.limits import admitted, parameter_values
from cwsrkit.program.lowering import Lowered
from cwsrkit.runtime.moment import Moment, carried_over, column_of


class Change(NamedTuple):
    """New values for a column: for `rows`, or for all. Those that evolution makes have a `note` for its log."""

    name: str
    values: Array
    rows: Array | None = None
    note: Mapping[str, Any] | None = None

    def applied(self, moment: Moment) -> Moment:
        lowered, state = moment
        column = np.array(state.column(self.name))
        column.reshape(-1)[slice(None) if self.rows is None else self.rows] = self.values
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


def requested_change(lowered: Lowered, name: Any, value: Any, selection: Mapping[str, Any]) -> Change:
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
        rows = scale.select(selection) if selection else None
        return Change(target.name, stored_data(lowered.reader, target, per_entity(value, scale, rows)), rows)
