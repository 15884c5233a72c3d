"""A number that an experiment follows through a run: a field, an expression, or how often a rule fires."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from cwsrkit.errors import ModelError
from cwsrkit.expr.graph import FALSE, Node, convert, select, spread
from cwsrkit.expr.types import FLOAT, INT
from cwsrkit.fields.layout import WHOLE, Layout
from cwsrkit.fields.reach import Reach
from cwsrkit.model.declarations import Quantity, RuleDeclaration
from cwsrkit.model.expression import Expr, Handle
from cwsrkit.program.lowering import Lowered


class Measure(NamedTuple):
    """A rule's firings belong to the step from each tick, so a run's last tick has none."""

    node: Node
    scale: Layout
    is_of_steps: bool = False


def title_of(what: Any) -> str:
    return str(getattr(what, "name", what))


def measure(lowered: Lowered, what: Any) -> Measure:
    if not isinstance(what, Expr):
        found = lowered.catalogue.find(what, Quantity, RuleDeclaration, noun="field or rule")
        if isinstance(found, RuleDeclaration):
            firing = lowered.firings[found.name]
            scale = firing.rule.scale
            return Measure(
                Reach(scale, WHOLE).count(firing.at(firing.fires, scale) & scale.alive), WHOLE, True
            )
        what = Handle(found.name)
    value = lowered.asked(what)
    scale = value.scale or WHOLE
    if value.kind.values or value.kind.target:
        raise ModelError(
            f"`{what}` holds {value.kind.plural}, and a number is needed. Count them, with ck.count."
        )
    if scale.is_dynamic:
        raise ModelError(f"`{what}` is of {scale.name}, who come and go. Take ck.mean or ck.sum of it.")
    node = convert(value.node, FLOAT if value.node.dtype == FLOAT or value.fault is not FALSE else INT)
    return Measure(
        spread(select(value.fault, math.nan, node) if node.dtype == FLOAT else node, scale.domain), scale
    )
