"""Declares a recipe as a Model."""

from __future__ import annotations

import functools
import operator

import numpy as np
import pytest

import cwsrkit as ck
from cwsrkit.model.expression import as_expr
from tests.random_models.engine_generator import DISTRIBUTIONS, DistributionGenerator, EngineGenerator
from tests.random_models.generator import AGGREGATES, ALL_SIZES, DRAWS, Generator, seeds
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


# "engines" has all that the reference can follow, and "all" adds the distributions that it cannot.
FAMILIES = {"basic": Generator, "engines": EngineGenerator, "all": DistributionGenerator}


def cases(**usual):
    """Parametrises a test over so many seeds of each family."""
    pairs = [(family, seed) for family, count in usual.items() for seed in seeds(count)]
    return pytest.mark.parametrize(("family", "seed"), pairs)


def generate(seed, sizes=ALL_SIZES, family="basic"):
    return FAMILIES[family](seed, sizes[seed % len(sizes)]).recipe


def random_model(seed, sizes=ALL_SIZES, family="basic"):
    recipe = generate(seed, sizes, family)
    return recipe, build(recipe)


def build(recipe):
    """A graded rule that the ranges can never fire is refused, and is then taken out of the recipe too."""
    m = ck.Model(f"random {recipe.seed}", dt=recipe.dt, start=recipe.start)
    expression = _translator(m, recipe)
    for scale in recipe.scales.values():
        within = scale.parent if scale.places is None else (scale.parent, scale.places)
        m.macro(TOP) if scale.name == TOP else m.meso(scale.name, scale.size, within=within)
    for param in recipe.params.values():
        m.param(param.name, param.value)
    for name, values in recipe.arrays.items():
        m.param(name, values)
    for item in recipe.quantities.values():
        _declare_quantity(m, item, expression)
    for name in [*recipe.tracks, *recipe.watches]:
        _handle(m, recipe, name, expression)
    for rule in list(recipe.rules):
        try:
            _declare_rule(m, rule, expression)
        except ck.ModelError as error:
            if "can never fire" not in str(error):
                raise
            recipe.rules.remove(rule)
    for place, item in enumerate(recipe.constraints):
        targets, sources = ([m[name] for name in names] for names in (item.targets, item.sources))
        m.constrain(targets, sources, item.mode, item.strength, name=f"constraint{place}")
    for place, (_, condition) in enumerate(recipe.invariants):
        m.invariant(f"invariant{place}", expression(condition))
    return m


def _declare_quantity(m, item, expression):
    scale, name = m[item.scale], item.name.partition(".")[2]
    options = {"range": None if item.range == (None, None) else item.range, "reference": item.reference}
    source = expression(item.source) if isinstance(item.source, Term) else np.array(item.source)
    if item.role == "field":
        options |= {"max_step": item.max_step, "values": CATEGORIES if item.kind == "category" else None}
    if item.target:
        scale.ref(name, item.target, source)
    else:
        getattr(scale, item.role)(name, source, **options)


def _place(m, field, via):
    return m[field] if via is None else m[field][m[via]]


def _actions(m, actions, expression):
    def action(a):
        options = {"per": a.per, "step": a.step and expression(a.step)}
        given = {name: value for name, value in options.items() if value is not None}
        return getattr(_place(m, a.field, a.via), a.verb)(expression(a.value), **given)

    return [action(a) for a in actions]


def _declare_rule(m, rule, expression):
    transfers = [
        ck.transfer(
            expression(t.amount),
            _place(m, *t.source),
            _place(m, *t.target),
            partial=t.partial,
            per=rule.scale,
        )
        for t in rule.transfers
    ]
    plain = ("priority", "threshold", "overlap", "cancellable", "every", "rising", "cooldown")
    m.when(
        rule.name,
        expression(rule.condition),
        *_actions(m, rule.actions, expression),
        *transfers,
        *map(ck.emit, rule.emits),
        *map(ck.cancel, rule.cancels),
        otherwise=_actions(m, rule.otherwise, expression),
        after=rule.after and expression(rule.after),
        **{option: getattr(rule, option) for option in plain},
    )


def _handle(m, recipe, name, expression):
    """A track or a watch, which is declared when it is first needed."""
    if name in m:
        return m[name]
    if name in recipe.tracks:
        return m.track(name, expression(recipe.tracks[name].value), recipe.tracks[name].window)
    watch = recipe.watches[name]
    measured = name, expression(watch.value), expression(watch.target), watch.tolerance
    options = {"scale": watch.size, "decay": watch.decay}
    if watch.strategy is None:
        return m.watch(*measured, **options)
    strategy = None if watch.strategy == "by level" else watch.strategy
    return m.converge(*measured, **options, strategy=strategy, safe=_actions(m, watch.safe, expression))


def _translator(m, recipe):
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
            case "dt" | "time":
                # A product with a bare number has no unit, so nothing clashes with days.
                return getattr(ck, op) * 1.0
            case "through":
                return args[0][args[1]]
            case "entry":
                return m[options["array"]][args[0]]
            case "interp":
                return ck.interp(args[0], options["xs"], m[options["array"]])
            case "fuse":
                return ck.fuse(*args, weights=options["weights"])
            case "happened":
                return ck.happened(options["event"], per=options["per"])
            case "random":
                return m[options["target"]].random(per=options["per"], name=options["name"])
            case "choice":
                return ck.choice(args, **options)
            case "trend" | "deviation":
                found = getattr(_handle(m, recipe, options["of"], expression), options["statistic"])
                return found(options["lag"]) if options["statistic"] == "lag" else found
        if op in AGGREGATES and options["by"] in recipe.quantities:
            options["by"] = m[options["by"]]
        if op in (*AGGREGATES, *DRAWS, *DISTRIBUTIONS):
            options.pop("over", None)
            return getattr(ck, op)(*args, **options)
        return (OPERATORS.get(op) or getattr(ck, op))(*args) if args else getattr(ck, op)

    return expression
