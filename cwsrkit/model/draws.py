"""What each distribution means, in primitives."""

from __future__ import annotations

from cwsrkit.errors import ModelError
from cwsrkit.expr import distributions
from cwsrkit.expr.graph import FALSE, TRUE, Node, any_of, is_number
from cwsrkit.expr.random import Luck
from cwsrkit.fields.kinds import BOOL, FLOAT, INT, category
from cwsrkit.fields.layout import Layout
from cwsrkit.model.expression import Expr
from cwsrkit.model.values import Value, numeric

REQUIREMENTS = {
    "chance": "a probability from 0 to 1",
    "uniform": "low <= high",
    "normal": "a standard deviation of 0 or more",
    "integers": "integers with low < high, at most 2**52 apart (high is excluded)",
    "exponential": "a mean of 0 or more",
    "gamma": "a shape and a scale of 0 or more",
    "poisson": "a mean from 0 to 1e18",
    "binomial": "a whole number of trials from 0 to below 2**53, and a probability from 0 to 1",
    "choice": "values that are finite",
    "weighted_choice": "finite weights of 0 or more, not all 0",
}


def _in_one_kind(expr: Expr, options: list[Value]) -> list[Value]:
    if all(option.kind.values for option in options):
        kind = category(tuple(dict.fromkeys(text for option in options for text in option.kind.values)))
        return [option.to(kind) for option in options]
    if any(option.kind.values for option in options):
        raise ModelError(f"`{expr}` mixes text and numbers. Give it values of one kind.")
    return options if all(option.kind is BOOL for option in options) else numeric(expr, options)


def _choice(expr: Expr, parameters: list[Value], luck: Luck, scale: Layout | None) -> Value:
    """The parameters are the values, and then any weights. A fault in a value not chosen is harmless."""
    count = len(parameters) // (1 if expr.attr.distribution == "choice" else 2)
    options, weights = _in_one_kind(expr, parameters[:count]), numeric(expr, parameters[count:], FLOAT)
    if weights:
        place, invalid = distributions.weighted_place(luck, [weight.node for weight in weights])
    else:
        place, invalid = distributions.even_place(luck, count), FALSE
    fault = _fault(expr, invalid, weights) | distributions.picked(place, [option.fault for option in options])
    return Value(
        distributions.picked(place, [option.node for option in options]), options[0].kind, scale, fault
    )


def _fault(expr: Expr, invalid: Node, parameters: list[Value]) -> Node:
    if invalid is TRUE:
        raise ModelError(f"`{expr}` needs {REQUIREMENTS[expr.attr.distribution]}.")
    return invalid | any_of(value.unknown for value in parameters)


def draw(expr: Expr, parameters: list[Value], luck: Luck, scale: Layout | None) -> Value:
    distribution = expr.attr.distribution
    if distribution in ("choice", "weighted_choice"):
        return _choice(expr, parameters, luck, scale)
    first = parameters[0]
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
    elif distribution == "exponential":
        node, invalid = distributions.exponential(luck, a)
    elif distribution == "gamma":
        node, invalid = distributions.gamma(luck, a, b)
    elif distribution == "poisson":
        kind, (node, invalid) = INT, distributions.poisson(luck, a)
    elif distribution == "binomial":
        kind, (node, invalid) = INT, distributions.binomial(luck, first.node, b)
    else:
        kind = INT
        node, invalid = luck.integers(a, b) if parameters[0].kind is INT else (a, TRUE)
    return Value(node, kind, scale, _fault(expr, invalid, parameters))
