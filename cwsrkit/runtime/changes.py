"""Outside changes: what `world.set` and a branch's overrides leave in the log."""

from __future__ import annotations

import numbers
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from cwsrkit.errors import ModelError
from cwsrkit.expr.random import SEED, hashed
from cwsrkit.expr.types import INT, Array
from cwsrkit.fields.alignment import per_entity
from cwsrkit.fields.kinds import as_array
from cwsrkit.model.declarations import FieldDeclaration, ParamDeclaration, located
from cwsrkit.model.limits import admitted
from cwsrkit.program.lowering import Lowered
from cwsrkit.program.program import State


class Change(NamedTuple):
    """New values for a column: for `rows`, or for all."""

    name: str
    values: Array
    rows: Array | None = None

    def applied(self, state: State) -> State:
        column = np.array(state.column(self.name))
        column.reshape(-1)[slice(None) if self.rows is None else self.rows] = self.values
        if self.name in state.fixed:
            return state._replace(fixed={**state.fixed, self.name: column})
        return state._replace(moving={**state.moving, self.name: column})


def seed_change(seed: Any) -> Change:
    if isinstance(seed, bool) or not isinstance(seed, numbers.Integral):
        raise ModelError(f"seed= must be a whole number, not {seed!r}.")
    return Change(SEED.attr, np.array(hashed(str(int(seed))), INT))


def parameter_change(lowered: Lowered, name: Any, value: Any) -> Change:
    parameter = lowered.catalogue.find(name, ParamDeclaration)
    with located(parameter.title):
        given = as_array(value)
        if given.ndim:
            raise ModelError(f"its value must be one number or bool, not {repr(value)[:60]}.")
        return Change(parameter.name, admitted(given, parameter.kind, parameter.range))


def requested_change(lowered: Lowered, name: Any, value: Any, selection: Mapping[str, Any]) -> Change:
    target = lowered.reader.source(name)
    if isinstance(target, ParamDeclaration):
        if selection:
            raise ModelError(
                f"{target.title} is one number for the whole world. Leave {next(iter(selection))}= out."
            )
        return parameter_change(lowered, name, value)
    with located(target.title):
        if not isinstance(target, FieldDeclaration):
            raise ModelError("only stored fields and parameters can be set. Set what it is made from.")
        scale = lowered.reader.layout(target.scale)
        rows = scale.select(selection) if selection else None
        return Change(target.name, admitted(per_entity(value, scale, rows), target.kind, target.range), rows)
