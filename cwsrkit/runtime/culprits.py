"""Finds the innermost part of an expression that has no usable value, and says what to do about it."""

from __future__ import annotations

from typing import Any

import numpy as np

from cwsrkit.expr.graph import TRUE, Node
from cwsrkit.expr.types import Array
from cwsrkit.fields.kinds import FLOAT
from cwsrkit.fields.layout import WHOLE, Layout, finest
from cwsrkit.model.aggregates import roles
from cwsrkit.model.declarations import DerivedDeclaration, InputDeclaration
from cwsrkit.model.draws import REQUIREMENTS
from cwsrkit.model.expression import Expr
from cwsrkit.model.lookups import as_pointer
from cwsrkit.model.reader import Reader
from cwsrkit.model.values import Value
from cwsrkit.model.wording import number_text
from cwsrkit.numpy_kernels.evaluation import evaluate
from cwsrkit.program.failures import unusable
from cwsrkit.program.program import State


def at_row(nodes: list[Node], state: State, row: int) -> list[Any]:
    """Python values. A node that is the same for all entities may be a scalar."""
    return [(values[row] if values.ndim else values).item() for values in evaluate(nodes, state)]


def members_of(
    reader: Reader, state: State, aggregate: Expr, scale: Layout, row: int
) -> tuple[Layout, Array]:
    """The scale that an aggregate runs over, and which of its entities are in the group that `row` sees."""
    by, groups = reader.grouped_by(aggregate), reader.groups(aggregate)
    parts = [arg for role, arg in roles(aggregate).items() if role != "empty"]
    members = finest([by.scale if by else None, *(reader.value(part).scale for part in parts)]) or WHOLE
    places = np.broadcast_to(
        evaluate([by.at(members).node], state)[0] if by else members.rows_in(groups, state), members.size
    )
    is_own = aggregate.attr.function == "rank" or (by and by.kind.values)
    group = places[scale.rows_in(members, state)[row]] if is_own else scale.rows_in(groups, state)[row]
    return members, (places == group) & members.present(state)


def _bad_member(
    reader: Reader, state: State, expr: Expr, scale: Layout, row: int
) -> tuple[Expr, Layout, int] | None:
    """The operand and the member that spoil an aggregate."""
    parts = roles(expr)
    parts.pop("empty", None)
    members, inside = members_of(reader, state, expr, scale, row)
    included = reader.value(parts["where"]).at(members)
    for part in parts.values():
        counted = included.node | included.fault
        (bad,) = evaluate([unusable(reader.value(part).at(members)) & counted], state)
        if (bad & inside).any():
            return part, members, int((bad & inside).argmax())
    return None


def _origin(reader: Reader, expr: Expr, state: State, operands: list[Any], is_float: bool) -> str:
    if expr.op == "name":
        source = reader.source(expr.attr)
        assert isinstance(source, InputDeclaration)
        if state.tick >= len(source.rows):
            return f"{source.title} has run out, after {len(source.rows):,} rows. Give it more."
        return (
            f"{source.title} has no finite value at this tick. Fill the gap, or step around it with ck.isnan."
        )
    if (
        expr.op == "aggregate"
        and expr.attr.function not in ("sum", "count")
        and "empty" not in expr.attr.options
        and not np.isinf(operands[0])
    ):
        members = "members with any weight" if "weights" in expr.attr.options else "members"
        return f"`{expr}` has no {members} there. Pass empty= to ck.{expr.attr.function}."
    if expr.op == "index" and operands[-1] == -1:
        return f"`{expr.args[1]}` is empty. Guard it with ck.where({expr.args[1]} != None, ...)."
    if expr.op == "index":
        return f"`{expr}` has no entry {operands[-1]}. Keep the index in range with ck.clip, or guard it."
    if expr.op == "interp":
        return f"the xs of `{expr}` do not rise. Set them in order."
    if expr.op in ("trend", "deviation"):
        return f"`{expr}` has a missing or overflowing value behind it. Step around it with ck.isnan."
    if expr.op == "value":
        return f"{expr} is not a finite number. Use one that is."
    given = f" (from {' and '.join(map(number_text, operands))})" if expr.op != "aggregate" else ""
    if expr.op == "draw":
        return f"`{expr}`{given} needs {REQUIREMENTS[expr.attr.distribution]}. Keep it so with ck.clip."
    if expr.op in ("/", "//", "%") and operands[1] == 0:
        return f"`{expr}` divides by zero. Guard it with ck.where, or in the rule's condition."
    if is_float:
        return f"`{expr}`{given} is not a finite number. Keep its operands in range with ck.clip or ck.where."
    return f"`{expr}`{given} overflows 64-bit integers. Work in floats, with .astype(float)."


def _spatial(expr: Expr) -> str:
    if expr.op == "path":
        return f"`{expr}` finds no way from there. Guard it, as in distance < math.inf."
    if (
        expr.op == "around"
        and expr.attr.function in ("mean", "min", "max")
        and "empty" not in expr.attr.options
    ):
        return (
            f"`{expr}` has no neighbours there, or one has no value. "
            "Pass empty=, and where= to leave some out."
        )
    return f"`{expr}` reads a neighbour that has no usable value, or overflows. Leave it out with where=."


def culprit(
    reader: Reader, state: State, expr: Expr, scale: Layout, row: int, strength: Value | None = None
) -> str:
    """A sentence about the innermost part of `expr` that has no usable value at an entity."""
    while True:
        if expr.op == "name" and isinstance(source := reader.source(expr.attr), DerivedDeclaration):
            expr = source.formula
            continue
        if expr.op in ("around", "path", "shift"):
            return _spatial(expr)
        if expr.op == "aggregate" and expr.attr.function == "rank":
            return (
                f"`{expr}` leaves this entity out, or its value is missing. "
                "Put its where= in the condition too."
            )
        if expr.op == "aggregate":
            member = _bad_member(reader, state, expr, scale, row)
            if member is None:
                value = reader.value(expr).at(scale)
                return _origin(reader, expr, state, at_row([value.node], state, row), value.kind is FLOAT)
            expr, scale, row = member
            continue
        args = reader.operands(expr)[-1:] if expr.op == "index" else reader.operands(expr)
        values = [reader.value(arg, strength).at(scale) for arg in args]
        found = at_row([node for value in values for node in (value.node, unusable(value))], state, row)
        operands, bad = found[::2], found[1::2]
        if expr.op == "where":
            bad[2 if operands[0] else 1] = False
        if expr.op == "index" and not any(bad) and not reader.is_array(expr.args[0]):
            target = (
                reader.layout(values[0].kind.target)
                if values[0].kind.target
                else reader.value(expr.args[0]).scale
            )
            if target is not None and not values[0].kind.target:
                pointer = as_pointer(args[0], reader.value(args[0], strength), target).at(scale)
                place, is_absent = at_row([pointer.node, pointer.fault], state, row)
                if is_absent and (target.alive is not TRUE or args[0].op == "value"):
                    return (
                        f"`{expr}` reads one of {target.name} that is not there. "
                        "Keep it in an optional pointer, or guard it."
                    )
                operands = operands if is_absent else [place]
            if target is not None and 0 <= operands[0] < target.size:
                expr, scale, row = expr.args[0], target, operands[0]
                continue
        if not any(bad) and expr.op == "where" and (named := reader.value(expr, strength).kind.target):
            return (
                f"`{expr}` picks one of {named} that is not there. "
                "Keep it in an optional pointer, or guard it."
            )
        if not any(bad):
            return _origin(reader, expr, state, operands, reader.value(expr, strength).kind is FLOAT)
        expr = args[bad.index(True)]
