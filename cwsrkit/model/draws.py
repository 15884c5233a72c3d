"""What each distribution means, in primitives."""

from __future__ import annotations

from cwsrkit.errors import ModelError
from cwsrkit.expr.graph import FALSE, TRUE, Node, any_of, is_number
from cwsrkit.expr.random import Luck
from cwsrkit.fields.kinds import BOOL, FLOAT, INT
from cwsrkit.fields.layout import Layout
from cwsrkit.model.expression import Expr
from cwsrkit.model.values import Value, numeric

REQUIREMENTS = {
    "chance": "a probability from 0 to 1",
    "uniform": "low <= high",
    "normal": "a standard deviation of 0 or more",
    "integers": "integers with low < high, at most 2**52 apart (high is excluded)",
}


def draw(expr: Expr, parameters: list[Value], luck: Luck, scale: Layout | None) -> Value:
    distribution = expr.attr.distribution
    parameters = numeric(expr, parameters, INT if distribution == "integers" else FLOAT)
    a, b = parameters[0].node, parameters[-1].node
    kind = FLOAT
    invalid: Node
    if distribution == "chance":
        # A computed probability may stray past 0 or 1 and then saturates. A typed one is a mistake.
        node, kind, invalid = luck.unit() < a, BOOL, (a < 0) | (a > 1) if is_number(a) else FALSE
    elif distribution == "uniform":
        node, invalid = luck.uniform(a, b), b < a
    elif distribution == "normal":
        node, invalid = a + b * luck.standard_normal(), b < 0
    else:
        kind = INT
        node, invalid = luck.integers(a, b) if parameters[0].kind is INT else (a, TRUE)
    if invalid is TRUE:
        raise ModelError(f"`{expr}` needs {REQUIREMENTS[distribution]}.")
    return Value(node, kind, scale, invalid | any_of(value.unknown for value in parameters))
