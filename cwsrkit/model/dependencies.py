"""Which declarations read and write which, from their text alone."""

from __future__ import annotations

from cwsrkit.model import actions
from cwsrkit.model.actions import Signal, Transfer
from cwsrkit.model.declarations import (
    Catalogue,
    ConstraintDeclaration,
    Declaration,
    DerivedDeclaration,
    ProcedureDeclaration,
    Quantity,
    RuleDeclaration,
    TrackDeclaration,
    WatchDeclaration,
    names_in,
)
from cwsrkit.model.expression import subexpressions

_FORMULAS = (DerivedDeclaration, TrackDeclaration, WatchDeclaration)


def _written(item: Declaration) -> set[str]:
    events = {f"#{a.name}" for a in item.every_action() if isinstance(a, Signal) and a.verb == "emit"}
    return events | item.written()


def _read(item: Declaration) -> set[str]:
    """Events count as names that start with '#'. A transfer reads its fields, to see if it can be granted."""
    if isinstance(item, ProcedureDeclaration):
        return item.uses()
    if not isinstance(item, (RuleDeclaration, ConstraintDeclaration, *_FORMULAS)):
        return set()
    transfers = [action for action in item.every_action() if isinstance(action, Transfer)]
    events = {f"#{expr.attr.event}" for expr in subexpressions(item.expressions()) if expr.op == "happened"}
    return names_in(item.expressions()) | events | {p.field for t in transfers for p in actions.places(t)}


def _reached(catalogue: Catalogue, start: set[str], through_rules: bool) -> set[str]:
    users: dict[str, list[Declaration]] = {}
    for item in catalogue.declarations.values():
        for name in _read(item):
            users.setdefault(name, []).append(item)
    reached, pending = set(), list(start)
    while pending:
        for item in users.pop(pending.pop(), []):
            onward = {item.name} if isinstance(item, _FORMULAS) else set()
            onward |= _written(item) if through_rules else set()
            reached |= onward | {item.name}
            pending += onward
    return reached


def readers(catalogue: Catalogue, name: str) -> list[str]:
    reached = _reached(catalogue, {name}, through_rules=False)
    acting = (RuleDeclaration, ConstraintDeclaration, ProcedureDeclaration)
    return [
        item.name
        for item in catalogue.declarations.values()
        if item.name in reached and isinstance(item, acting)
    ]


def writers(catalogue: Catalogue, name: str) -> list[str]:
    return [item.name for item in catalogue.declarations.values() if name in _written(item)]


def downstream(catalogue: Catalogue, names: set[str]) -> list[str]:
    """The other fields that these can change, in any number of ticks."""
    reached = _reached(catalogue, names, through_rules=True) - names
    return [item.name for item in catalogue.all(Quantity) if item.name in reached]
