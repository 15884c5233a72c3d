"""The checks on a whole declaration, made when it is declared and again when a World is made."""

from __future__ import annotations

from cwsrkit.errors import ModelError
from cwsrkit.expr.graph import Node
from cwsrkit.fields.kinds import FLOAT, INT
from cwsrkit.model.declarations import (
    NO_RANGE,
    Catalogue,
    Declaration,
    FieldDeclaration,
    Quantity,
    RuleDeclaration,
    ScaleDeclaration,
    located,
)
from cwsrkit.model.expression import Expr
from cwsrkit.model.grading import reference_of
from cwsrkit.model.reader import Reader
from cwsrkit.model.rules import Rule, fit, read_rule
from cwsrkit.model.values import Value


def refuse_cycle(catalogue: Catalogue, start: Declaration) -> None:
    """Follow formulas, first values and `within` from a declaration that was just replaced."""
    reached_from = {start.name: ""}
    pending = [start]
    for declaration in pending:
        for name in sorted(declaration.uses()):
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


def first_value(reader: Reader, field: FieldDeclaration) -> Value:
    assert isinstance(field.first, Expr)
    scale = reader.layout(field.scale)
    reader.claim_draws(field.name, [field.first], scale)
    return fit(reader.within(field.first, scale), field, f"writes {field.first} to")


def max_step_of(reader: Reader, field: FieldDeclaration) -> Node:
    assert field.max_step is not None
    if field.kind not in (INT, FLOAT):
        raise ModelError("max_step= is for numbers. Leave it out.")
    reader.setting(field.max_step, "max_step=", lambda x: x >= 0, "0 or more")
    return fit(reader.value(field.max_step), field, f"sets max_step={field.max_step} on").node


def check(reader: Reader, declaration: Declaration) -> Rule | None:
    """Read all of a declaration. A rule's reading is worth keeping, and is returned."""
    with located(declaration.title):
        if isinstance(declaration, RuleDeclaration):
            return read_rule(reader, declaration)
        if isinstance(declaration, ScaleDeclaration):
            layout = reader.layout(declaration.name)
            if layout.labels is None and layout.parent and layout.parent.labels is not None:
                raise ModelError(
                    f"it needs a size to lie within {layout.parent.name}. Give a count or labels."
                )
        if isinstance(declaration, Quantity):
            kind = reader.named(declaration.name).kind
            if declaration.range != NO_RANGE and kind not in (INT, FLOAT):
                raise ModelError("range= is for numbers. Leave it out.")
            reference_of(reader, declaration)
        if isinstance(declaration, FieldDeclaration):
            if isinstance(declaration.first, Expr):
                first_value(reader, declaration)
            if declaration.max_step is not None:
                max_step_of(reader, declaration)
    return None
