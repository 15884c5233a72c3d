"""How far a condition is satisfied, from 0 to 1."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from cwsrkit.errors import ModelError
from cwsrkit.expr import arithmetic, maths
from cwsrkit.expr.graph import (
    FALSE,
    TRUE,
    Node,
    any_of,
    at_least,
    at_most,
    const,
    convert,
    is_nan,
    is_number,
    literal,
    postorder,
    select,
)
from cwsrkit.fields.kinds import FLOAT, INT
from cwsrkit.fields.layout import Layout
from cwsrkit.model.declarations import Quantity
from cwsrkit.model.expression import Expr
from cwsrkit.model.reader import Reader
from cwsrkit.model.values import aligned, is_comparison, numeric

# Sensitivity and decay are the reference divided by this.
_SHARPNESS = 20
_ONE = const(1, FLOAT.dtype)


@dataclass(frozen=True)
class Grade:
    """A condition, at the scale of its rule. Its satisfaction is `points / out_of` unless it is vetoed.

    `weight` is its own, among the parts of the chain above it. A gate has none.
    """

    expr: Expr
    points: Node
    fault: Node
    out_of: Node = _ONE
    allowed: Node = TRUE
    weight: Node | None = _ONE
    parts: tuple[Grade, ...] = ()

    @property
    def satisfaction(self) -> Node:
        return select(self.allowed, _over(self.points, self.out_of), 0)

    def reaches(self, threshold: Node) -> Node:
        if not (is_number(threshold) and is_number(self.out_of)):
            return self.allowed & (self.satisfaction >= threshold)
        # Division is slow and monotonic, so find the fewest points whose quotient is enough.
        needed, out_of = float(threshold.attr), float(self.out_of.attr)
        fewest = needed * out_of
        while fewest > 0 and fewest / out_of >= needed:
            fewest = math.nextafter(fewest, 0)
        while fewest / out_of < needed:
            fewest = math.nextafter(fewest, math.inf)
        return self.allowed & (self.points >= literal(fewest, FLOAT.dtype))


def _over(x: Node, divisor: Node) -> Node:
    if not is_number(divisor) or math.frexp(divisor.attr)[0] != 0.5:
        return x / divisor
    # Dividing by a power of two is a multiplication, to the bit.
    return x if divisor.attr == 1 else x * literal(1 / divisor.attr, FLOAT.dtype)


def reference_of(reader: Reader, quantity: Quantity) -> Node:
    if quantity.reference is not None:
        setting = reader.setting(quantity.reference, "reference=", lambda x: x > 0, "more than 0")
        return convert(setting, FLOAT.dtype)
    low, high = quantity.range
    return _ONE if low is None or high is None or low == high else literal(high - low, FLOAT.dtype)


def _reference(reader: Reader, comparison: Expr) -> Node:
    # What is already a share of a range has a reference of 1.
    for expr in postorder([comparison], lambda expr: () if expr.op in ("fuse", "down") else expr.args):
        if expr.op == "name" and isinstance(source := reader.source(expr.attr), Quantity):
            return reference_of(reader, source)
        if expr.op == "trend":
            return _reference(reader, reader.trend(expr.attr.of).track.formula)
        if expr.op in ("fuse", "down"):
            break
    return _ONE


def _compare(reader: Reader, expr: Expr, scale: Layout) -> Grade:
    operands = aligned([reader.value(arg) for arg in expr.args])
    crisp = reader.value(expr)
    x, *others = [value.node for value in numeric(expr, operands, FLOAT)]
    reference = _reference(reader, expr)
    if expr.op == "between":
        distance = arithmetic.maximum(others[0] - x, x - others[1])
        points = select(crisp.node, 1, at_most(maths.exp(-distance / (reference / _SHARPNESS)), 1))
    elif expr.op in ("==", "!=") and not any(value.kind is FLOAT for value in operands):
        points = convert(crisp.node, FLOAT.dtype)
    elif expr.op in ("==", "!="):
        points = 1.0 / (abs(x - others[0]) / (reference / _SHARPNESS) + 1.0)
        points = points if expr.op == "==" else 1.0 - points
    else:
        margin = x - others[0] if expr.op in (">", ">=") else others[0] - x
        points = at_most(at_least(_over(margin, reference), 0), 1)
    return Grade(expr, scale.down(points, crisp.scale), scale.down(crisp.fault | is_nan(points), crisp.scale))


def links(expr: Expr) -> list[Expr]:
    """The operands of a whole chain of one operator."""
    if expr.op not in ("&", "|"):
        return [expr]
    found, pending = [], [expr]
    while pending:
        item = pending.pop()
        if item.op == expr.op:
            pending.extend(reversed(item.args))
        else:
            found.append(item)
    return found


def _chain(expr: Expr, parts: tuple[Grade, ...]) -> Grade:
    gates = [part for part in parts if part.weight is None]
    closed = [~gate.allowed for gate in gates]
    vetoed = any_of(shut & ~gate.fault for shut, gate in zip(closed, gates, strict=True))
    fault = any_of(part.fault for part in parts) & ~vetoed
    weighed = [(part.weight, part.satisfaction) for part in parts if part.weight is not None]
    terms = [satisfaction if weight is _ONE else weight * satisfaction for weight, satisfaction in weighed]
    points, out_of = terms[0], weighed[0][0]
    for term, (weight, _) in zip(terms[1:], weighed[1:], strict=True):
        points = points + term
        known = is_number(out_of) and is_number(weight)
        out_of = literal(out_of.attr + weight.attr, FLOAT.dtype) if known else out_of + weight
    weightless = ~(out_of > 0)
    if weightless is TRUE:
        raise ModelError(f"every weight in `{expr}` is 0. Give at least one condition some weight.")
    return Grade(expr, points, fault | weightless, out_of, ~any_of(closed), parts=parts)


def grade(reader: Reader, expr: Expr, scale: Layout) -> Grade:
    """The caller has checked that `expr` is a condition."""
    if expr.op == "weight":
        weight = reader.setting(expr.args[1], "a weight", lambda x: x >= 0, "0 or more")
        return replace(grade(reader, expr.args[0], scale), weight=convert(weight, FLOAT.dtype))
    kinds = [reader.value(arg).kind for arg in expr.args] if is_comparison(expr) else []
    if any(kind in (INT, FLOAT) for kind in kinds) and not any(kind.target for kind in kinds):
        return _compare(reader, expr, scale)
    crisp = reader.value(expr).at(scale)
    if expr.op not in ("&", "|", "~"):
        return Grade(expr, _ONE, crisp.fault, allowed=crisp.node, weight=None)
    parts = tuple(grade(reader, link, scale) for link in (expr.args if expr.op == "~" else links(expr)))
    if all(part.weight is None for part in parts):
        return Grade(expr, _ONE, crisp.fault, allowed=crisp.node, weight=None, parts=parts)
    if expr.op == "&":
        return _chain(expr, parts)
    points = 1.0 - parts[0].satisfaction if expr.op == "~" else parts[0].satisfaction
    for part in parts[1:]:
        points = at_least(points, part.satisfaction)
    return Grade(expr, points, any_of(part.fault for part in parts), parts=parts)


def refuse_if_unreachable(reader: Reader, whole: Grade, threshold: Node) -> None:
    if whole.allowed is FALSE or whole.reaches(threshold) is not FALSE:
        return
    best, needed = whole.satisfaction.bounds.high, threshold.bounds.low
    message = (
        f"it can never fire: the declared ranges allow a strength of {best:.6g}, and it needs {needed:.6g}."
    )
    pending = [whole]
    for part in pending:
        pending.extend(part.parts)
        expr = part.expr
        if expr.op in ("<", "<=", ">", ">=") and part.satisfaction.bounds.high < needed:
            limits, reference = reader.value(expr.args[1]).node.bounds, _reference(reader, expr).bounds.low
            value = limits.low + needed * reference if ">" in expr.op else limits.high - needed * reference
            message += f" For `{expr}` to reach that, {expr.args[0]} would need to be {value:.6g}."
    raise ModelError(
        f"{message} Lower threshold=, give the field a smaller reference=, or leave threshold= out "
        f"for a crisp rule."
    )
