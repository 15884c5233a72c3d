"""Seeded random recipes. A new feature is a method that writes it, and an entry in one of the lists."""

from __future__ import annotations

import datetime
import math
import os
import random

from tests.random_models.recipe import CATEGORIES, TOP, Action, Param, Quantity, Recipe, Rule, Scale, Term

KINDS = ["float", "float", "int", "bool", "category"]
COMPARISONS = ["<", "<=", ">", ">=", "==", "!="]
OPERATIONS = {
    "float": [
        *["+", "-", "*"] * 3,
        *["/", "//", "%", "**", "negative", "abs", "minimum", "maximum", "clip", "where", "astype"],
        *["floor", "ceil", "round", "sqrt", "exp", "log", "sin", "cos", "tanh"],
        *["sum", "mean", "mean", "min", "max", "density", "uniform", "normal"],
    ],
    "int": [
        *["+", "-", "*", "//", "%", "**", "negative", "abs", "minimum", "maximum", "clip", "where"],
        *["astype", "sum", "count", "min", "max", "integers"],
    ],
    "bool": [
        *COMPARISONS,
        *["<", ">", "between", "&", "&", "|", "^", "~", "where", "astype", "isnan", "chance", "is"],
    ],
    "category": ["where"],
}
AGGREGATES = ("sum", "count", "density", "mean", "min", "max")
DRAWS = ("chance", "uniform", "normal", "integers")

# Around the widths of vectors, the 256 rows of a block, and the sizes at which work is tiled or shared out.
SMALL_SIZES = [1, 2, 3, 5, 7, 8, 9, 13]
ALL_SIZES = [1, 3, 17, 4099, 257, 63, 1000, 20_011, 8, 513, 2500, 33]
EXTREMES = {
    "float": [0.0, -0.0, 1e-160, 3e-308, -1e-310, 1e155, -1.7e308, 2.0**63],
    "int": [2**63 - 1, -(2**63), 2**62, 2**32, -(2**31), 2**53 + 1],
}


def seeds(usual):
    """CWSRKIT_MODELS sets how many models each property is tried on, from CWSRKIT_FIRST_MODEL on."""
    first = int(os.environ.get("CWSRKIT_FIRST_MODEL", 0))
    return range(first, first + int(os.environ.get("CWSRKIT_MODELS", usual)))


def constant(value):
    kind = "category" if isinstance(value, str) else type(value).__name__
    return Term("value", kind, options={"value": value})


def named(item):
    return Term("name", item.kind, options={"name": item.name})


class Generator:
    """In a `daring` model some operations go unguarded and some numbers are extreme, so ticks can fail."""

    LENGTHS = (4, 7)
    DARING = (0, 0, 0.05, 0.2)

    def __init__(self, seed, size):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.daring = self.pick(self.DARING)
        self.draws = []
        # The first state must exist, so first values take no risks.
        self.careful = False
        start = self.pick([None, datetime.datetime(2012, 2, 26), datetime.datetime(1999, 12, 29, 18)])
        self.recipe = Recipe(seed, self.pick(self.LENGTHS), self.pick([1.0, 0.25, 3.0]), start)
        self.add_scales(size)
        for kind in ("float", "int", "bool"):
            self.recipe.params[f"{kind}_param"] = Param(f"{kind}_param", kind, self.number(kind))
        for scale in self.recipe.scales:
            for kind in ["float", *self.random.sample(KINDS, 3 if scale == "people" else 1)]:
                self.add_field(scale, kind)
        self.add_behaviour()

    def add_behaviour(self):
        for add in [self.add_input, self.add_derived] * 2 + [self.add_rule] * self.pick([2, 4, 6]):
            add(self.pick([*self.recipe.scales, "people", "people"]))

    def maybe(self, probability):
        return self.random.random() < probability

    def dares(self):
        return not self.careful and self.maybe(self.daring)

    def add_scales(self, size):
        scales, parent = self.recipe.scales, self.pick([TOP, None])
        scales[TOP] = Scale(TOP, 1)
        for name, counts in [("regions", [1, 2, 3]), ("towns", [1, 2, 5, 9, size // 3 + 1])]:
            if self.maybe(0.7):
                scales[name] = self.scale(name, self.pick(counts), parent)
                parent = name
        scales["people"] = self.scale("people", size, parent)
        if self.maybe(0.3):
            scales["firms"] = self.scale("firms", self.pick([1, 4, size + 1]), parent)

    def scale(self, name, size, parent):
        if parent in (None, TOP) or self.maybe(0.3):
            return Scale(name, size, parent)
        groups = range(self.recipe.scales[parent].size)
        weights = [self.pick([0, 0.05, 1, 10]) for _ in groups]
        weights[self.pick(groups)] = 1
        places = self.random.choices(groups, weights, k=size)
        return Scale(name, size, parent, sorted(places) if self.maybe(0.5) else places)

    def number(self, kind):
        if kind in EXTREMES and self.dares() and self.maybe(0.3):
            return self.pick(EXTREMES[kind])
        if kind == "float":
            return self.random.uniform(-2, 3) if self.maybe(0.6) else self.random.randint(-4, 8) / 4
        return self.pick({"int": range(-4, 9), "bool": [True, False], "category": CATEGORIES}[kind])

    def limits(self, kind):
        low, high = (-2.0, self.pick([3.0, 6.0])) if kind == "float" else (-4, self.pick([8, 1000]))
        choices = [(low, high), (low, high), (low, None), (None, high), (None, None)]
        return self.pick(choices) if kind in EXTREMES else (None, None)

    def declare(self, role, scale, kind, source, **options):
        name = f"{scale}.{kind}{len(self.recipe.quantities)}"
        reference = self.pick([None, 0.5, 0.3]) if kind in EXTREMES else None
        self.recipe.quantities[name] = Quantity(role, name, kind, source, reference=reference, **options)
        return self.recipe.quantities[name]

    def add_field(self, scale, kind):
        limits = self.limits(kind)
        self.careful = limits != (None, None)
        first = [self.number(kind) for _ in range(self.recipe.scales[scale].size)]
        if self.maybe(0.3) and kind != "category":
            self.careful = True
            op = {"float": self.pick(["uniform", "normal"]), "int": "integers", "bool": "chance"}[kind]
            first = self.draw(op, kind, scale, -1, owned=False)
        self.careful = False
        step = {"float": self.pick([0.3, 1.0]), "int": 2}.get(kind) if self.maybe(0.3) else None
        self.declare("field", scale, kind, first, range=limits, max_step=step)

    def add_input(self, scale):
        kind, size = self.pick(["float", "float", "int", "bool"]), self.recipe.scales[scale].size

        def cell():
            gap = kind == "float" and self.dares() and self.maybe(1 / size)
            return self.pick([math.nan, math.inf]) if gap else self.number(kind)

        ticks = range(self.recipe.ticks + self.pick([0, 2]))
        wide = scale != TOP and self.maybe(0.5)
        self.declare("input", scale, kind, [[cell() for _ in range(size)] if wide else cell() for _ in ticks])

    def add_derived(self, scale):
        kind = self.pick(KINDS)
        limits = self.limits(kind) if self.maybe(0.3) else (None, None)
        self.declare("derived", scale, kind, self.term(kind, scale, 3), range=limits)

    def add_rule(self, scale):
        threshold = self.pick([0.05, 0.25, 0.5, 0.6]) if self.maybe(0.4) else None
        condition = constant(True)
        if threshold or self.maybe(0.8):
            level = self.pick([scale, *self.recipe.lineage(scale)])
            condition = self.condition(level, 2, owned=level != scale)
        actions = []
        anchored = (
            any(term.options.get("name", "").startswith(f"{scale}.") for term in (condition, *condition.args))
            and condition.op not in AGGREGATES
        )
        for place in range(self.pick([1, 1, 2, 3])):
            # Something must mention the scale, or the rule would run at a coarser one.
            scales = self.recipe.lineage(scale) if place or anchored else [scale]
            target = self.pick([item for item in self.recipe.fields() if item.scale in scales])
            actions.append(self.action(target, scale, threshold is not None, anchored))
        name = f"rule{len(self.recipe.rules)}"
        self.recipe.rules.append(
            Rule(name, scale, condition, tuple(actions), self.pick([0, 0, 1]), threshold)
        )

    def action(self, target, scale, graded, anchored):
        verbs = {"float": ["set", "add", "add", "flow"], "int": ["set", "add"]}.get(target.kind, ["set"])
        verb, per = self.pick(verbs), None
        if verb != "set" and target.scale != scale:
            between = [
                name for name in self.recipe.lineage(scale) if target.scale in self.recipe.lineage(name)
            ]
            per = self.pick([*between, scale, *[None] * anchored])
        coarser = per not in (None, scale)
        kind = self.numeric() if target.kind == "float" else target.kind
        value = self.term(kind, per or scale, self.pick([0, 2, 3]), owned=coarser)
        if graded and target.kind == "float" and not coarser and self.maybe(0.5):
            value = Term("*", "float", (value, Term("strength", "float")))
        return Action(verb, target.name, value, per)

    def condition(self, scale, depth, owned):
        """Mostly tests of the scale's own fields, so that a rule tells its entities apart."""
        op = self.pick(["&", "&", "|", "~", "test", "test", "any"] if depth else ["test", "test", "any"])
        if op == "any":
            return self.term("bool", scale, 2, owned)
        if op == "test":
            x = self.anchor(scale)
            op = self.pick([*COMPARISONS, "<", ">", "between"])
            return Term(
                op, "bool", (x, *(self.term("float", scale, 1, owned) for _ in range(1 + (op == "between"))))
            )
        parts = [self.condition(scale, depth - 1, owned) for _ in range(1 if op == "~" else 2)]
        if op == "&" and self.maybe(0.4):
            parts[0] = Term("weight", "bool", (parts[0],), {"weight": self.pick([0.7, 2, 3.0])})
        return Term(op, "bool", tuple(parts))

    def anchor(self, scale):
        return named(self.pick([f for f in self.recipe.fields() if f.scale == scale and f.kind in EXTREMES]))

    def numeric(self):
        return self.pick(["float", "float", "int"])

    def leaf(self, kind, scale):
        lineage = self.recipe.lineage(scale)
        known = [named(q) for q in self.recipe.quantities.values() if q.kind == kind and q.scale in lineage]
        others = [constant(self.number(kind))] * 2
        others += [named(param) for param in self.recipe.params.values() if param.kind == kind]
        others += [draw for draw in self.draws if draw.kind == kind and draw.options["per"] in lineage][:1]
        calendar = ["year", "month", "day_of_year"] if self.recipe.start else []
        if kind in EXTREMES:
            clock = self.pick(["dt", "time"] if kind == "float" else ["tick", "tick", *calendar])
            others.append(Term(clock, kind))
        if kind == "int":
            others.append(Term("id", kind, options={"scale": self.pick(lineage)}))
        return self.pick(known if known and self.maybe(0.65) else others)

    def term(self, kind, scale, depth, owned=False):
        """A term that `scale` can read. If `owned`, its draws say whose they are."""
        if depth <= 0 or self.maybe(0.1):
            return self.leaf(kind, scale)
        op = self.pick(OPERATIONS[kind])
        if op in AGGREGATES:
            return self.aggregate(op, kind, scale, depth - 1)
        if op in DRAWS:
            return self.draw(op, kind, scale, depth - 1, owned)
        return self.operation(op, kind, lambda kind: self.term(kind, scale, depth - 1, owned))

    def operation(self, op, kind, part):
        def other():
            return part(self.numeric() if kind == "float" else kind)

        if op == "where":
            return Term(op, kind, (part("bool"), part(kind), other()))
        if op == "astype":
            x = part(self.pick([other for other in ("float", "int", "bool") if other != kind]))
            return Term(op, kind, (self.clipped(x, -1e6, 1e6) if x.kind == "float" else x,))
        if op == "is":
            # Comparing with a string that a value cannot hold is refused, so one side can hold any.
            first, second, third = map(constant, CATEGORIES)
            x = Term("where", "category", (part("bool"), first, second))
            x = Term("where", "category", (part("bool"), x, third))
            return Term(self.pick(["==", "!="]), kind, (x, part("category")))
        if op in (*COMPARISONS, "between", "isnan"):
            count = {"between": 3, "isnan": 1}.get(op, 2)
            return Term(op, kind, tuple(part(self.numeric()) for _ in range(count)))
        if op in ("/", "//", "%"):
            divisor = self.positive(other())
            divisor = Term("negative", divisor.kind, (divisor,)) if self.maybe(0.3) else divisor
            return Term(op, kind, (part(kind), divisor))
        if op == "**" and kind == "int":
            return Term(op, kind, (self.clipped(part(kind), -9, 9), constant(self.pick([0, 2, 3]))))
        if op == "**":
            exponent = self.pick([*map(constant, [2, -1, 0.5, 1.7]), Term("tanh", kind, (part(kind),))])
            return Term(op, kind, (self.positive(part(kind)), exponent))
        if op in ("sqrt", "log"):
            return Term(op, kind, (self.positive(other()),))
        if op in ("exp", "sin", "cos", "tanh"):
            return Term(op, kind, (self.clipped(other(), -800, 4 if op == "exp" else 1e9),))
        if op in ("negative", "abs", "floor", "ceil", "round", "~"):
            return Term(op, kind, (part(kind),))
        return Term(op, kind, (part(kind), *(other() for _ in range(2 if op == "clip" else 1))))

    def clipped(self, x, low, high):
        number = int if x.kind == "int" else float
        return x if self.dares() else Term("clip", x.kind, (x, constant(number(low)), constant(number(high))))

    def positive(self, x):
        margin = constant(1 if x.kind == "int" else 0.25)
        return x if self.dares() else Term("+", x.kind, (Term("abs", x.kind, (x,)), margin))

    def aggregate(self, op, kind, scale, depth):
        recipe, by = self.recipe, self.pick(self.recipe.lineage(scale))
        finer = [name for name in recipe.scales if by in recipe.lineage(name)[1:]]
        over = self.pick(finer or [by])
        if op in ("count", "density"):
            x = Term(self.pick(["<", ">"]), "bool", (self.anchor(over), self.term("float", over, depth)))
        else:
            own = self.anchor(over) if kind == "float" else Term("id", "int", options={"scale": over})
            x = Term(self.pick("+*"), kind, (own, self.term(kind, over, depth)))
        options = {"over": over, "by": None if by == TOP and self.maybe(0.5) else by}
        if self.maybe(0.4):
            options["where"] = self.term("bool", over, depth + 1)
        if op == "mean" and self.maybe(0.4):
            options["weights"] = Term("abs", "float", (self.term("float", over, 0),))
        if op not in ("sum", "count") and not self.dares():
            options["empty"] = constant(self.number(kind))
        return Term(op, kind, (x,), options)

    def draw(self, op, kind, scale, depth, owned):
        """A negative `depth` gives constant parameters."""
        per = self.pick(self.recipe.lineage(scale)) if owned or self.maybe(0.3) else None
        operand = "int" if op == "integers" else "float"
        x = constant(self.number(operand)) if depth < 0 else self.term(operand, per or scale, depth, True)
        if op == "chance":
            args = (constant(0.5) if depth < 0 or self.maybe(0.5) else Term("tanh", "float", (x,)),)
        elif op == "normal":
            args = (x, constant(self.pick([0.0, 0.5, 2.0])))
        else:
            args = (x, Term("+", operand, (x, constant(self.pick([1, 2, 7])))))
        term = Term(op, kind, args, {"per": per, "name": f"draw{len(self.draws)}"})
        self.draws.append(term)
        return term
