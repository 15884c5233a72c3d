"""The checks on a whole declaration, made when it is declared and again when a World is made."""

from __future__ import annotations

import math

from cwsrkit.errors import ModelError
from cwsrkit.fields.kinds import FLOAT, INT
from cwsrkit.model.constraints import Constraint, read_constraint
from cwsrkit.model.declarations import (
    NO_RANGE,
    Catalogue,
    ConstraintDeclaration,
    Declaration,
    EvolveDeclaration,
    FieldDeclaration,
    InvariantDeclaration,
    ParamDeclaration,
    Quantity,
    RuleDeclaration,
    ScaleDeclaration,
    SleepDeclaration,
    TrackDeclaration,
    WatchDeclaration,
    located,
)
from cwsrkit.model.expression import Expr
from cwsrkit.model.grading import reference_of
from cwsrkit.model.handles import Statistic
from cwsrkit.model.reader import Reader
from cwsrkit.model.rules import Rule, read_rule
from cwsrkit.model.stored_fields import first_value, max_step_of, places_in, stored_data
from cwsrkit.model.units import check_units
from cwsrkit.model.values import numeric, truth


def refuse_cycle(catalogue: Catalogue, start: Declaration) -> None:
    """Follow formulas, first values and `within` from a declaration that was just replaced."""
    reached_from = {start.name: ""}
    pending = [start]
    for declaration in pending:
        for name in sorted(declaration.rests_on()):
            if name == start.name:
                path = [name, declaration.name]
                while reached_from[path[-1]]:
                    path.append(reached_from[path[-1]])
                advice = (
                    "Take one within= away."
                    if isinstance(start, ScaleDeclaration)
                    else "Feedback needs time: make one of them a stored field, and change it with a rule."
                )
                raise ModelError(
                    f"it would depend on itself, in a cycle: {' -> '.join(path[::-1])}. {advice}"
                )
            if name not in reached_from and name in catalogue.declarations:
                reached_from[name] = declaration.name
                pending.append(catalogue.declarations[name])


def _check_quantity(reader: Reader, quantity: Quantity) -> None:
    kind = reader.named(quantity.name).kind
    if quantity.range != NO_RANGE and kind not in (INT, FLOAT):
        raise ModelError("range= is for numbers. Leave it out.")
    reference_of(reader, quantity)
    if isinstance(quantity, FieldDeclaration):
        if isinstance(quantity.first, Expr):
            first_value(reader, quantity)
        elif kind.target:
            stored_data(reader, quantity, quantity.first)
        if quantity.capacity is not None:
            places_in(reader, quantity)
        if quantity.max_step is not None:
            max_step_of(reader, quantity)


def _safe_rule(reader: Reader, watch: WatchDeclaration) -> Rule | None:
    """The actions of the protect strategy are a rule that outranks all others."""
    reader.deviation(watch.name)
    if not watch.safe:
        return None
    protecting = Expr("deviation", attr=Statistic(watch.name, "protecting"))
    return read_rule(reader, RuleDeclaration(watch.name, protecting, watch.safe, priority=math.inf))


def _check_evolution(reader: Reader, evolution: EvolveDeclaration) -> None:
    param = reader.catalogue.find(evolution.param, ParamDeclaration)
    low, high = param.range
    if param.value.ndim or low is None or high is None or low == high:
        raise ModelError(
            f"a step is a share of the bounds, so {param.title} must be one number with bounds=(low, high)."
        )
    numeric(evolution.objective, [reader.free_value(evolution.name, evolution.objective)])


def check(reader: Reader, declaration: Declaration) -> Rule | Constraint | None:
    """Read all of a declaration. A reading that is worth keeping is returned."""
    with located(declaration.title):
        try:
            reading = _read(reader, declaration)
        except RecursionError:
            raise ModelError(
                "it is nested too deeply to be read. Give some of its parts names, with scale.derived(...)."
            ) from None
    check_units(reader.catalogue, declaration)
    return reading


def _read(reader: Reader, declaration: Declaration) -> Rule | Constraint | None:
    match declaration:
        case RuleDeclaration():
            return read_rule(reader, declaration)
        case ConstraintDeclaration():
            return read_constraint(reader, declaration)
        case WatchDeclaration():
            return _safe_rule(reader, declaration)
        case ScaleDeclaration():
            layout = reader.layout(declaration.name)
            if layout.labels is None and layout.parent and layout.parent.labels is not None:
                raise ModelError(
                    f"it needs a size to lie within {layout.parent.name}. Give a count or labels."
                )
        case Quantity():
            _check_quantity(reader, declaration)
        case SleepDeclaration():
            truth(declaration.condition, reader.free_value(declaration.name, declaration.condition))
            reader.asleep(reader.layout(declaration.members))
        case TrackDeclaration():
            reader.trend(declaration.name)
        case InvariantDeclaration():
            truth(declaration.condition, reader.free_value(declaration.name, declaration.condition))
        case EvolveDeclaration():
            _check_evolution(reader, declaration)
    return None
