"""Refuses units that certainly clash. Nothing is ever converted.

Whatever has no certain unit matches every unit: a bare number, a field without `unit=`, an operation that
is not listed here, and any product with one of these, since it may be a conversion.
"""

from __future__ import annotations

from collections.abc import Iterable
from fractions import Fraction

from cwsrkit.errors import ModelError
from cwsrkit.model.actions import Action, Transfer
from cwsrkit.model.declarations import Catalogue, Declaration, TrackDeclaration, WatchDeclaration, located
from cwsrkit.model.expression import Expr, subexpressions
from cwsrkit.model.unit_text import LARGEST_EXPONENT, Unit, clash, parsed, product, unit_text

Units = dict[Expr, Unit | None]

_COMPARING = ("<", "<=", ">", ">=", "==", "!=", "between")
_JOINING = {"+": "adds", "-": "subtracts", "minimum": "compares", "maximum": "compares"}
_KEEPING = ("negative", "abs", "floor", "ceil", "round", "%")
_KEEPING_AGGREGATES = ("sum", "mean", "min", "max", "std", "quantile")


def _declared(found: object) -> Unit | None:
    text = getattr(found, "unit", None)
    return parsed(text) if isinstance(text, str) else None


def _time_unit(catalogue: Catalogue) -> Unit | None:
    return None if catalogue.clock.length is None else parsed("day")


def _require(
    doing: str, target: object, wanted: Unit | None, value: Expr, given: Unit | None, advice: str = ""
) -> None:
    found = clash(wanted, given)
    if found is None:
        return
    assert wanted is not None and given is not None
    if found.factor is None:
        fix = advice or (
            f"They measure different things. Correct a unit=, or multiply `{value}` by the number that "
            f"turns it into {unit_text(wanted)}."
        )
    else:
        fix = f"Convert it: `{value * float(f'{found.factor:.10g}')}`"
        if found.offset:
            shift = f"{'add' if found.offset > 0 else 'subtract'} {abs(found.offset):.10g}"
            fix += f", and then {shift} unless it is a difference"
        fix += "."
    raise ModelError(
        f"{doing}, but the units clash: `{target}` is in {unit_text(wanted)} and `{value}` is in "
        f"{unit_text(given)}.\n{fix}"
    )


def _shared(expr: Expr, verb: str, operands: Iterable[Expr], units: Units) -> Unit | None:
    known = [operand for operand in operands if units[operand] is not None]
    for operand in known[1:]:
        # Spelling out an expression takes as long as it is, so that waits for a clash.
        if clash(units[known[0]], units[operand]):
            _require(f"`{expr}` {verb} two values", known[0], units[known[0]], operand, units[operand])
    return units[known[0]] if known else None


def _power(base: Unit | None, exponent: Expr) -> Unit | None:
    if exponent.op != "value" or isinstance(exponent.attr, str) or not abs(exponent.attr) <= LARGEST_EXPONENT:
        return None
    power = Fraction(exponent.attr).limit_denominator(LARGEST_EXPONENT)
    return product([(base, power)]) if float(power) == exponent.attr else None


def _unit_of(catalogue: Catalogue, expr: Expr, units: Units) -> Unit | None:
    op, args = expr.op, expr.args
    if op in _JOINING:
        return _shared(expr, _JOINING[op], args, units)
    if op in _COMPARING:
        _shared(expr, "compares", args, units)
        return None
    if op in _KEEPING or (op == "astype" and expr.attr != "bool"):
        return units[args[0]]
    match op:
        case "name":
            return _declared(catalogue.declarations.get(expr.attr))
        case "clock" if expr.attr in ("dt", "time"):
            return _time_unit(catalogue)
        case "*" | "/" | "//":
            return product([(units[args[0]], 1), (units[args[1]], 1 if op == "*" else -1)])
        case "**":
            return _power(units[args[0]], args[1])
        case "sqrt":
            return product([(units[args[0]], Fraction(1, 2))])
        case "index":
            return units[args[0]]
        case "trend" if expr.attr.statistic not in ("slope", "full"):
            track = catalogue.find(expr.attr.of, TrackDeclaration)
            return _inferred(catalogue, [track.formula])[track.formula]
        case "where":
            return _shared(expr, "chooses between", args[1:], units)
        case "aggregate" if expr.attr.function in _KEEPING_AGGREGATES:
            return units[args[0]]
    return None


def _inferred(catalogue: Catalogue, roots: Iterable[Expr]) -> Units:
    units: Units = {}
    for expr in subexpressions(roots):
        units[expr] = _unit_of(catalogue, expr, units)
    return units


def _check_write(catalogue: Catalogue, action: Action, given: Unit | None) -> None:
    wanted, days = _declared(catalogue.declarations.get(action.field)), _time_unit(catalogue)
    if action.verb == "flow":
        rate = product([(wanted, 1), (days, -1)])
        is_amount = wanted is not None and wanted == given
        advice = "A flow takes a rate. Use .add(...) for an amount in each tick." if is_amount else ""
        _require(f"it lets {action.field} flow", f"{action.field} / dt", rate, action.value, given, advice)
    elif action.verb in ("set", "add", "ramp_to"):
        is_rate = action.verb == "add" and wanted is not None and wanted == product([(given, 1), (days, 1)])
        advice = "Use .flow(...) for a rate: it multiplies by ck.dt." if is_rate else ""
        doing = f"it {'adds to' if action.adds else 'sets'} {action.field}"
        _require(doing, action.field, wanted, action.value, given, advice)


def require_same(catalogue: Catalogue, a: Expr, b: Expr, doing: str) -> None:
    """Refuse `b` if it cannot be in the unit of `a`. `doing` opens the message: "it moves x to y"."""
    units = _inferred(catalogue, [a, b])
    _require(doing, a, units[a], b, units[b])


def _check(catalogue: Catalogue, declaration: Declaration) -> None:
    """Refuse a clash within a declaration's expressions, or between one and the field that it fills."""
    own = {name: value for name, value in vars(declaration).items() if isinstance(value, Expr)}
    units = _inferred(catalogue, declaration.expressions())
    for part, doing in (("formula", "it follows a formula"), ("first", "it is given a first value")):
        if part in own:
            _require(doing, declaration.name, _declared(declaration), own[part], units[own[part]])
    if isinstance(declaration, WatchDeclaration):
        for other in declaration.measured[1:]:
            require_same(catalogue, declaration.value, other, "it measures one value against another")
    for action in declaration.every_action():
        if isinstance(action, Action):
            _check_write(catalogue, action, units[action.value])
            if action.step is not None:
                require_same(
                    catalogue, Expr("name", attr=action.field), action.step, f"it ramps {action.field}"
                )
        elif isinstance(action, Transfer):
            source, target = (Expr("name", attr=place.field) for place in (action.source, action.target))
            for a, b in ((source, target), (source, action.amount), (target, action.amount)):
                require_same(catalogue, a, b, f"it transfers from {source} to {target}")


def check_units(catalogue: Catalogue, declaration: Declaration) -> None:
    with located(declaration.title):
        _check(catalogue, declaration)
