"""Declares a recipe as a Model."""

from __future__ import annotations

import functools
import operator

import numpy as np

import cwsrkit as ck
from cwsrkit.model.expression import as_expr
from tests.random_models.generator import AGGREGATES, ALL_SIZES, DRAWS, generate
from tests.random_models.recipe import CATEGORIES, TOP, Term

OPERATORS = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv,
    "//": operator.floordiv, "%": operator.mod, "**": operator.pow, "negative": operator.neg,
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
    "==": operator.eq, "!=": operator.ne,
    "&": operator.and_, "|": operator.or_, "^": operator.xor, "~": operator.invert,
    "between": lambda x, low, high: x.between(low, high),
}  # fmt: skip
TYPES = {"float": float, "int": int, "bool": bool}


def random_model(seed, sizes=ALL_SIZES):
    recipe = generate(seed, sizes)
    return recipe, build(recipe)


def build(recipe):
    """A graded rule that the ranges can never fire is refused, and is then taken out of the recipe too."""
    m = ck.Model(f"random {recipe.seed}", dt=recipe.dt, start=recipe.start)
    expression = _translator(m)
    for scale in recipe.scales.values():
        within = scale.parent if scale.places is None else (scale.parent, scale.places)
        m.macro(TOP) if scale.name == TOP else m.meso(scale.name, scale.size, within=within)
    for param in recipe.params.values():
        m.param(param.name, param.value)
    for item in recipe.quantities.values():
        options = {"range": None if item.range == (None, None) else item.range, "reference": item.reference}
        source = expression(item.source) if isinstance(item.source, Term) else np.array(item.source)
        if item.role == "field":
            options |= {"max_step": item.max_step, "values": CATEGORIES if item.kind == "category" else None}
        getattr(m[item.scale], item.role)(item.name.partition(".")[2], source, **options)
    for rule in list(recipe.rules):
        actions = [
            getattr(m[a.field], a.verb)(expression(a.value), **({"per": a.per} if a.per else {}))
            for a in rule.actions
        ]
        try:
            m.when(
                rule.name,
                expression(rule.condition),
                *actions,
                priority=rule.priority,
                threshold=rule.threshold,
            )
        except ck.ModelError as error:
            if "can never fire" not in str(error):
                raise
            recipe.rules.remove(rule)
    return m


def _translator(m):
    # One term is one object, so a draw that the recipe uses twice is one draw.
    @functools.cache
    def expression(term):
        op, args = term.op, [expression(arg) for arg in term.args]
        options = {k: expression(v) if isinstance(v, Term) else v for k, v in term.options.items()}
        match op:
            case "value":
                # As an expression, or Python itself would do the arithmetic between two numbers.
                return as_expr(options["value"])
            case "name":
                return m[options["name"]]
            case "id":
                return m[options["scale"]].id
            case "astype":
                return args[0].astype(TYPES[term.kind])
            case "weight":
                return args[0].weight(options["weight"])
        if op in AGGREGATES or op in DRAWS:
            options.pop("over", None)
            return getattr(ck, op)(*args, **options)
        return (OPERATORS.get(op) or getattr(ck, op))(*args) if args else getattr(ck, op)

    return expression
