"""Why a tick could not be taken. Kernels only say that it could not; NumPy then finds where."""

from __future__ import annotations

from typing import Any

import numpy as np

from cwsrkit.errors import TickError
from cwsrkit.expr.graph import not_finite
from cwsrkit.fields.kinds import FLOAT
from cwsrkit.fields.layout import describe_entity
from cwsrkit.model.wording import number_text
from cwsrkit.numpy_kernels.evaluation import evaluate
from cwsrkit.program.failures import Check, unusable
from cwsrkit.program.procedure_engine import PROCEDURE
from cwsrkit.runtime.culprits import at_row, culprit
from cwsrkit.runtime.moment import Moment
from cwsrkit.runtime.procedure_faults import procedure_error

# What a check that has a value says if the value is there, and is wrong.
_WRONG_VALUES = {
    "amount": (
        "would transfer {value} from {field}{where}, and an amount cannot be negative. "
        "Use ck.maximum({expr}, 0)."
    ),
    "step": (
        "would ramp {field} by steps of {value}{where}, and a step cannot be negative. Use ck.abs({expr})."
    ),
    "count": (
        "would spawn {value} of {field}{where}, and a count cannot be negative. Use ck.maximum({expr}, 0)."
    ),
    "delay": "would show after {value} ticks{where}, and the least is 1. Use ck.maximum({expr}, 1).",
}


def _entity(moment: Moment, check: Check, row: int) -> dict[str, Any]:
    """A newborn has no name yet."""
    return check.scale.entity(row, moment.state) if check.scale.present(moment.state)[row] else {}


def _blame_field(moment: Moment, check: Check, row: int) -> tuple[Check, int]:
    """The cause after which a field stopped being finite, and if its own value was at fault, whose it was."""
    (lowered, state), field = moment, check.field or ""
    effects = lowered.merges[field].effects
    transfers = [effect for effect in effects if effect.verb == "transfer"]
    for effect in effects if check.problem == "total" else ():
        if at_row([effect.applied & not_finite(effect.after)], state, row)[0]:
            blamed, deed = check._replace(cause=effect.cause), effect.deed
            if deed is None or deed.value is not deed.write.amount.value.node:
                return blamed, row
            bad, rows = evaluate([deed.fired & not_finite(deed.value), deed.reach.rows], state)
            if not (bad & (rows == row)).any():
                return blamed, row
            amount = deed.write.amount
            blamed = blamed._replace(
                scale=deed.reach.members, problem="value", expr=amount.expr, value=amount.value
            )
            return blamed._replace(strength=deed.rule.strength), int((bad & (rows == row)).argmax())
    made = at_row([effect.applied for effect in transfers], state, row)
    return check._replace(
        cause=next((e.cause for e, m in zip(transfers, made, strict=True) if m), effects[0].cause)
    ), row


def _missing_value(moment: Moment, check: Check, row: int, where: str) -> str:
    assert check.expr is not None
    reader, value = moment.lowered.reader, check.value
    number, is_missing = at_row([value.node, unusable(value)], moment.state, row) if value else (0, True)
    if not is_missing:
        return _WRONG_VALUES[check.problem].format(
            value=number_text(number), field=check.field, where=where, expr=check.expr
        )
    if (
        value
        and value.kind.target
        and not at_row(
            [unusable(reader.value(check.expr, check.strength).at(check.scale))], moment.state, row
        )[0]
    ):
        (index,) = at_row([reader.value(check.expr, check.strength).at(check.scale).node], moment.state, row)
        return (
            f"would point {check.field}{where} to {index}, and {value.kind.target} has no such entity. "
            f"Keep `{check.expr}` among its ids."
        )
    outcomes = {"decide": "could not decide", "delay": "has no delay", "track": "has no value to remember"}
    outcome = (
        outcomes.get(check.problem)
        or f"gave {check.field} {'no value' if np.isfinite(number) else f'= {number}'}"
    )
    return f"{outcome}{where}:\n{culprit(reader, moment.state, check.expr, check.scale, row, check.strength)}"


def _account(moment: Moment, check: Check, row: int) -> str:
    lowered, field, where = moment.lowered, check.field or "", describe_entity(_entity(moment, check, row))
    if check.problem == "invariant":
        return (
            f"would be broken{where}: `{check.expr}` would not hold after this tick. "
            "Ask world.why about the rules that write to it."
        )
    if check.problem == "hanging":
        target = lowered.reader.named(field).kind.target
        advice = (
            "Remove or move its members in the same tick"
            if field.endswith(".parent")
            else "Declare it with optional=True, or move it first"
        )
        return f"would be left{where} pointing to an entity of {target} that this tick removes. {advice}."
    if check.problem == "first":
        return "has no first value for a newborn. Give it one in spawn(...)."
    if check.problem == "stored":
        return f"gave {field} a value that is not a finite number{where}. Keep what it computes in range."
    if check.problem == "clamp":
        before, after = at_row(
            [lowered.merges[field].unclamped, lowered.merges[field].new], moment.state, row
        )
        return (
            f"made a transfer, and {field}{where} would then be clamped from {number_text(before)} to "
            f"{number_text(after)}, "
            "which would mint or destroy some of it. "
            "Widen its range or max_step, or make its other changes transfers too."
        )
    if check.problem == "total":
        is_float = lowered.reader.named(field).kind is FLOAT
        problem = (
            "is too large for a float. Give the field a range=."
            if is_float
            else "overflows 64-bit integers. Give the field a range=, or make it a float."
        )
        return f"added to {field}{where}, and the total {problem}"
    return _missing_value(moment, check, row, where)


def _first_broken(moment: Moment, checks: list[Check]) -> tuple[Check, int] | None:
    found = zip(checks, evaluate([check.broken for check in checks], moment.state), strict=True)
    return next(((check, int(broken.argmax())) for check, broken in found if broken.any()), None)


def failure(moment: Moment) -> TickError | None:
    """The error of the first check that the next tick breaks."""
    (lowered, state), found = moment, _first_broken(moment, moment.lowered.checks)
    if found is None:
        return None
    if found[0].problem == PROCEDURE:
        return procedure_error(moment, found[0].cause or "")
    check, row = found if found[0].cause else _blame_field(moment, *found)
    declared = lowered.catalogue.declarations.get(check.cause or "")
    cause = declared.title if declared else "a birth"
    message = (
        f"at {lowered.clock.describe(state.tick)}, {cause} {_account(moment, check, row)} The world is "
        f"still at tick {state.tick}."
    )
    return TickError(message, state.tick, check.cause, check.field, _entity(moment, check, row))


def broken_invariant(moment: Moment) -> str | None:
    found = _first_broken(moment, moment.lowered.invariants) if moment.lowered.invariants else None
    return found[0].cause if found else None


def refuse_broken_start(moment: Moment) -> None:
    found = _first_broken(moment, moment.lowered.invariants) if moment.lowered.invariants else None
    if found is not None:
        check, entity = found[0], found[0].scale.entity(found[1], moment.state)
        message = (
            f"invariant {check.cause!r} is broken from the start{describe_entity(entity)}: "
            f"`{check.expr}` does not hold. Change it, or the first values."
        )
        raise TickError(message, moment.tick, check.cause, entity=entity)
