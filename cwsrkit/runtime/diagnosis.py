"""Why a tick could not be taken. Kernels only say that it could not; NumPy then finds where."""

from __future__ import annotations

from typing import Any

import numpy as np

from cwsrkit.errors import TickError
from cwsrkit.expr.graph import Node, not_finite
from cwsrkit.fields.kinds import FLOAT
from cwsrkit.fields.layout import WHOLE, Layout, describe_entity, finest
from cwsrkit.model.declarations import DerivedDeclaration, InputDeclaration
from cwsrkit.model.draws import REQUIREMENTS
from cwsrkit.model.expression import Expr
from cwsrkit.model.reader import Reader
from cwsrkit.model.values import Value
from cwsrkit.model.wording import number_text
from cwsrkit.numpy_kernels.evaluation import evaluate
from cwsrkit.program.lowering import Lowered
from cwsrkit.program.program import State
from cwsrkit.program.state_engine import Check

_OVERFLOW = "overflows 64-bit integers. Give the field a range=, or make it a float."


def at_row(nodes: list[Node], state: State, row: int) -> list[Any]:
    """Python values. A node that is the same for all entities may be a scalar."""
    return [(values[row] if values.ndim else values).item() for values in evaluate(nodes, state)]


def _unusable(value: Value) -> Node:
    return value.fault | not_finite(value.node)


def _bad_member(
    reader: Reader, state: State, expr: Expr, scale: Layout, row: int
) -> tuple[Expr, Layout, int] | None:
    """The operand and the member that spoil an aggregate."""
    parts = dict(zip(("value", "where", *expr.attr.options), expr.args, strict=True))
    parts.pop("empty", None)
    members = finest([reader.value(part).scale for part in parts.values()]) or WHOLE
    by = reader.value(expr).scale or WHOLE
    inside = members.rows_in(by) == scale.rows_in(by)[row]
    included = reader.value(parts["where"]).at(members)
    for part in parts.values():
        counted = included.node | included.fault
        (bad,) = evaluate([_unusable(reader.value(part).at(members)) & counted], state)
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


def culprit(
    reader: Reader, state: State, expr: Expr, scale: Layout, row: int, strength: Value | None = None
) -> str:
    """A sentence about the innermost part of `expr` that has no usable value at an entity."""
    while True:
        if expr.op == "name" and isinstance(source := reader.source(expr.attr), DerivedDeclaration):
            expr = source.formula
            continue
        if expr.op == "aggregate":
            member = _bad_member(reader, state, expr, scale, row)
            if member is None:
                value = reader.value(expr).at(scale)
                return _origin(reader, expr, state, at_row([value.node], state, row), value.kind is FLOAT)
            expr, scale, row = member
            continue
        values = [reader.value(arg, strength).at(scale) for arg in expr.args]
        found = at_row([node for value in values for node in (value.node, _unusable(value))], state, row)
        operands, bad = found[::2], found[1::2]
        if expr.op == "where":
            bad[2 if operands[0] else 1] = False
        if not any(bad):
            return _origin(reader, expr, state, operands, reader.value(expr, strength).kind is FLOAT)
        expr = expr.args[bad.index(True)]


def _blame_total(lowered: Lowered, state: State, check: Check, row: int) -> tuple[Check, int]:
    """The write after which a field stopped being finite, and if its own value was at fault, whose it was."""
    assert check.field is not None
    for effect in lowered.merges[check.field].effects:
        if at_row([effect.applied & not_finite(effect.after)], state, row)[0]:
            writer = effect.write.writer
            (bad,) = evaluate([effect.fired & not_finite(effect.write.value.node)], state)
            bad = bad & (writer.rows_in(check.scale) == row)
            blamed = check._replace(rule=effect.rule, write=effect.write)
            return (
                (blamed._replace(scale=writer, problem="value"), int(bad.argmax()))
                if bad.any()
                else (blamed, row)
            )
    return check, row


def _account(lowered: Lowered, state: State, check: Check, row: int) -> str:
    rule, write, scale = check.rule, check.write, check.scale
    assert rule is not None
    where = describe_entity(scale.entity(row))
    if write is None:
        cause = culprit(lowered.reader, state, rule.declaration.condition, scale, row)
        return f"could not decide{where}:\n{cause}"
    is_float = write.value.kind is FLOAT
    if check.problem == "total":
        problem = "is too large for a float. Give the field a range=." if is_float else _OVERFLOW
        return f"added to {check.field}{where}, and the total {problem}"
    value, fault = at_row([write.value.node, write.value.fault], state, row)
    outcome = (
        f"gave {check.field} no value" if fault or np.isfinite(value) else f"gave {check.field} = {value}"
    )
    return f"{outcome}{where}:\n{culprit(lowered.reader, state, write.amount, scale, row, rule.strength)}"


def failure(lowered: Lowered, state: State) -> TickError | None:
    """The error of the first check that this state breaks."""
    for check, broken in zip(
        lowered.checks, evaluate([c.broken for c in lowered.checks], state), strict=True
    ):
        if broken.any():
            row = int(broken.argmax())
            if check.rule is None:
                check, row = _blame_total(lowered, state, check, row)
            assert check.rule is not None
            message = (
                f"at {lowered.clock.describe(state.tick)}, rule {check.rule.name!r} "
                f"{_account(lowered, state, check, row)} The world is still at tick {state.tick}."
            )
            return TickError(message, state.tick, check.rule.name, check.field, check.scale.entity(row))
    return None
