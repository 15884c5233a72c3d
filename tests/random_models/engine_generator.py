"""Random recipes that also remember, wait, trade, constrain and watch."""

from __future__ import annotations

import math
from dataclasses import replace

from tests.random_models.generator import EXTREMES, Generator, constant, named
from tests.random_models.recipe import TOP, Action, Constraint, Rule, Term, Track, Transfer, Watch

TRENDS = ("slope", "sum", "mean", "min", "max", "lag", "full")
DEVIATIONS = {"error": "float", "intensity": "float", "over": "bool", "streak": "int", "alarm": "bool"}
DISTRIBUTIONS = ("exponential", "gamma", "poisson", "binomial")
EVENT = "bell"


class EngineGenerator(Generator):
    """Accounts are kept from most rules, since a clamp on one would end the run."""

    LENGTHS = (12, 12, 18, 38)
    DARING = (0, 0, 0, 0.03)

    def __init__(self, seed, size):
        self.statistics, self.pointers = [], []
        super().__init__(seed, size)

    def some_scale(self):
        return self.pick([*self.recipe.scales, "people", "people"])

    def add_behaviour(self):
        recipe = self.recipe
        recipe.arrays["table"] = [self.random.uniform(-2, 3) for _ in range(self.pick([2, 5, 14]))]
        for scale in ("people", self.some_scale()):
            self.add_pointer(scale)
        self.add_constraints(self.some_scale())
        for add in (self.add_input, self.add_track, self.add_watch, self.add_derived):
            add(self.some_scale())
        for _ in range(self.pick([3, 5])):
            self.add_rule(self.some_scale())
        self.add_converge()
        self.add_trade()
        # A crisp rule is never refused, so the event always has an emitter.
        recipe.rules.append(
            Rule("ring", "people", self.test("people"), (), emits=(EVENT,), rising=self.maybe(0.5))
        )
        self.add_cancels()
        if self.maybe(0.3):
            scale, late = self.some_scale(), constant(recipe.ticks - 3)
            early = Term("<", "bool", (Term("tick", "int"), late))
            recipe.invariants.append((scale, Term("|", "bool", (early, self.test(scale, owned=True)))))

    def test(self, scale, owned=False):
        return Term(self.pick("<>"), "bool", (self.anchor(scale), self.term("float", scale, 1, owned)))

    def stored_field(self, scale, kind, limits, first):
        values = [first() for _ in range(self.recipe.scales[scale].size)]
        return self.declare("field", scale, kind, values, range=limits)

    def add_pointer(self, scale):
        target = self.pick([name for name in self.recipe.scales if name != TOP])
        size = self.recipe.scales[target].size
        first = [self.random.randrange(size) for _ in range(self.recipe.scales[scale].size)]
        first = self.somewhere(target, scale) if self.maybe(0.3) else first
        self.pointers.append(self.declare("field", scale, "pointer", first, target=target))

    def somewhere(self, target, scale):
        name = f"place{self.random.getrandbits(32)}"
        return Term("random", "pointer", options={"target": target, "per": scale, "name": name})

    def ranged(self, scale):
        lineage = self.recipe.lineage(scale)
        return [f for f in self.recipe.fields() if f.scale in lineage and None not in f.range]

    def add_constraints(self, scale):
        ranges = [(0.0, 1.0), self.pick([(0.0, 1.0), (-1.0, 3.0)])]
        shares = [self.stored_field(scale, "float", limits, self.random.random).name for limits in ranges]
        for _ in range(self.pick([0, 1, 3])):
            mode = self.pick(["bias", "limit", "redirect"])
            targets = tuple(shares) if mode == "redirect" else (self.pick(shares),)
            sources = tuple(self.pick(self.ranged(scale)).name for _ in targets)
            self.recipe.constraints.append(Constraint(mode, targets, sources, self.pick([0.3, 0.5, 1.0])))

    def varying(self, kind, scale):
        """A bounded term that belongs to `scale` itself."""
        own = self.anchor(scale) if kind == "float" else Term("id", "int", options={"scale": scale})
        limits = map(constant, (-50.0, 50.0) if kind == "float" else (-50, 50))
        return Term("clip", kind, (Term("+", kind, (own, self.term(kind, scale, 1))), *limits))

    def show(self, op, of, scale, kinds, **options):
        """Offer some statistics to later terms, and give a few a derived field, where they can be seen."""
        terms = [
            Term(op, kind, options={"of": of, "scale": scale, "statistic": statistic, **options})
            for statistic, kind in kinds.items()
        ]
        self.statistics += terms
        for term in self.random.sample(terms, 2):
            self.declare("derived", scale, term.kind, term)

    def add_track(self, scale):
        kind, window = self.numeric(), self.pick([2, 3, 5, 33, 35])
        self.recipe.tracks["recent"] = Track("recent", scale, self.varying(kind, scale), window)
        kinds = dict.fromkeys(TRENDS, kind) | {"slope": "float", "mean": "float", "full": "bool"}
        self.show("trend", "recent", scale, kinds, lag=self.pick([0, 1, window - 1]))

    def settings(self):
        return self.pick([None, 4.0]), self.pick([0.15, 0.02, 0.5]), self.pick([0.05, 0.5])

    def add_watch(self, scale):
        target = Term("+", "float", (Term("abs", "float", (self.leaf("float", scale),)), constant(0.5)))
        value = self.varying(self.numeric(), scale)
        self.recipe.watches["drift"] = Watch("drift", scale, value, target, *self.settings())
        self.show("deviation", "drift", scale, DEVIATIONS)

    def add_converge(self):
        recipe = self.recipe
        written = [recipe.quantities[a.field] for rule in recipe.rules for a in rule.actions]
        numbers = [field for field in written if field.kind in EXTREMES]
        if not numbers or self.maybe(0.3):
            return
        field = self.pick(numbers)
        scale, value = self.pick([field.scale, *recipe.lineage(field.scale)]), named(field)
        if scale != field.scale:
            value = Term("mean", "float", (value,), {"over": field.scale, "by": scale})
        strategy = self.pick(["by level", "by level", "observe", "local", "local", "global", "protect"])
        safe = (Action("set", field.name, constant(1)),) if self.maybe(0.4) else ()
        measured = value, constant(self.pick([1.0, -2.5])), *self.settings()
        recipe.watches["balance"] = Watch("balance", scale, *measured, strategy, field.name, safe)

    def leaf(self, kind, scale):
        recipe, lineage = self.recipe, self.recipe.lineage(scale)
        if not self.pointers or self.maybe(0.7):
            return super().leaf(kind, scale)
        options = [term for term in self.statistics if term.kind == kind and term.options["scale"] in lineage]
        options = self.random.sample(options, min(len(options), 2))
        for pointer in self.pointers:
            there = [
                f for f in recipe.fields() if f.kind == kind and f.scale in recipe.lineage(pointer.target)
            ]
            if pointer.scale in lineage and there:
                options.append(Term("through", kind, (named(self.pick(there)), named(pointer))))
            if pointer.target in lineage and pointer.scale != TOP and kind == "float":
                x = Term("*", kind, (self.anchor(pointer.scale), constant(0.125)))
                op = self.pick(["sum", "mean", "max"])
                empty = {} if op == "sum" else {"empty": constant(0.5)}
                options.append(Term(op, kind, (x,), {"over": pointer.scale, "by": pointer.name, **empty}))
        if kind == "bool":
            per = self.pick([None, *(name for name in lineage if name in recipe.lineage("people"))])
            options.append(Term("happened", kind, options={"event": EVENT, "per": per}))
        if kind == "float":
            options.append(self.pick([self.entry, self.curve, self.fusion])(scale))
        return self.pick(options) if options else super().leaf(kind, scale)

    def below(self, size, scale):
        x = Term("+", "int", (Term("tick", "int"), super().leaf("int", scale)))
        return Term("%", "int", (x, constant(size + self.dares())))

    def entry(self, scale):
        index = self.below(len(self.recipe.arrays["table"]), scale)
        return Term("entry", "float", (index,), {"array": "table"})

    def curve(self, scale):
        xs = [n / 4 for n in sorted(self.random.sample(range(-8, 13), len(self.recipe.arrays["table"])))]
        return Term("interp", "float", (super().leaf("float", scale),), {"xs": xs, "array": "table"})

    def fusion(self, scale):
        fields = [named(field) for field in self.ranged(scale)[:3]]
        parts = tuple(Term("down", "float", (x,)) if self.maybe(0.4) else x for x in fields)
        weights = [self.pick([1, 0.5, 3]) for _ in parts]
        return Term("fuse", "float", parts, {"weights": weights}) if parts else self.entry(scale)

    def action(self, target, scale, graded, anchored):
        recipe = self.recipe
        if target.target:
            size = recipe.scales[target.target].size
            value = self.somewhere(target.target, scale) if self.maybe(0.5) else self.below(size, scale)
            return Action("set", target.name, value)
        pointers = [pointer for pointer in self.pointers if pointer.scale == scale]
        via = self.pick(pointers) if pointers and self.maybe(0.3) else None
        if via:
            there = [f for f in recipe.fields() if f.scale in recipe.lineage(via.target) and not f.target]
            target = self.pick(there)
            verb = self.pick(["set", "add"] if target.kind in EXTREMES else ["set"])
            action = Action(verb, target.name, self.term(target.kind, scale, 1), via=via.name)
        else:
            action = super().action(target, scale, graded, anchored)
        if action.verb != "set" or target.kind not in EXTREMES or self.maybe(0.5):
            return action
        steps = [
            constant(0.25 if target.kind == "float" else 1),
            self.positive(self.leaf(target.kind, scale)),
        ]
        has_default = target.max_step is not None or None not in target.range
        return replace(action, verb="ramp_to", step=self.pick([*steps, *[None] * has_default]))

    def timing(self, scale, only_sets):
        options = {"every": self.pick([1, 1, 1, 2, 3]), "rising": self.maybe(0.15)}
        options["cooldown"] = self.pick([0, 0, 0, 1, 3])
        if self.maybe(0.5):
            return options
        name = f"wait{len(self.recipe.rules)}"
        drawn = Term("integers", "int", (constant(1), constant(5)), {"per": None, "name": name})
        overlap = self.pick([True, True, False, *[None] * only_sets])
        after = self.pick([constant(2), constant(3), constant(10), drawn, drawn])
        return options | {"after": after, "overlap": overlap, "cancellable": self.maybe(0.85)}

    def fallback(self, scale):
        target = self.pick([f for f in self.recipe.fields() if f.scale in self.recipe.lineage(scale)])
        return (self.action(target, scale, False, False),) if self.maybe(0.3) else ()

    def add_rule(self, scale):
        super().add_rule(scale)
        rule = self.recipe.rules.pop()
        emits = (EVENT,) if scale in self.recipe.lineage("people") and self.maybe(0.2) else ()
        timing = self.timing(scale, not emits and all(a.verb in ("set", "ramp_to") for a in rule.actions))
        self.recipe.rules.append(replace(rule, otherwise=self.fallback(scale), emits=emits, **timing))

    def add_trade(self):
        recipe, ordinary = self.recipe, [f for f in self.recipe.fields() if f.scale == "people"]
        pointer, places = self.pointers[0], {"int": [], "float": []}
        coarser = self.pick(recipe.lineage("people")[1:])
        for kind, number in (("int", int), ("float", float)):
            for scale, via in [("people", None), (coarser, None), (pointer.target, pointer.name)]:
                limits = self.pick(
                    [(None, None), (number(0), number(9)), (-math.inf, None), (number(1), None)]
                )
                account = self.stored_field(
                    scale, kind, limits, lambda n=number: n(self.random.uniform(1, 9))
                )
                places[kind] += [(account.name, via), *[(account.name, None)] * (scale == "people")]
        income = self.pick([recipe.quantities[name] for name, _ in places[self.numeric()]])
        if income.range[1] is None or self.dares():
            recipe.rules.append(
                Rule("earn", income.scale, constant(True), (Action("add", income.name, constant(2)),))
            )
        for place in range(self.pick([1, 2, 3])):
            kinds = [self.numeric() for _ in range(self.pick([1, 1, 2]))]
            transfers = tuple(
                Transfer(
                    self.amount(kind),
                    *self.random.choices(places[kind], k=2),
                    len(kinds) == 1 and self.maybe(0.5),
                )
                for kind in kinds
            )
            known = [Action("set", f.name, constant(self.number(f.kind))) for f in ordinary if not f.target]
            actions, otherwise = (tuple(self.random.sample(known, self.pick([0, 1]))) for _ in range(2))
            condition = self.test("people") if self.maybe(0.5) else constant(True)
            rule = Rule(
                f"deal{place}", "people", condition, actions, self.pick([0, 0, 1]), None, otherwise, transfers
            )
            recipe.rules.append(replace(rule, **self.timing("people", False)))

    def amount(self, kind):
        least = -1 if self.dares() else self.pick([0, 1])
        return self.clipped(self.varying(kind, "people"), least, 4) if self.maybe(0.7) else constant(2)

    def add_cancels(self):
        rules, lineage = self.recipe.rules, self.recipe.lineage
        for target in [rule for rule in rules if rule.after and rule.threshold is None and self.maybe(0.6)]:
            related = [
                place
                for place, rule in enumerate(rules)
                if rule.scale in lineage(target.scale) or target.scale in lineage(rule.scale)
            ]
            rule = rules[place := self.pick(related)]
            overlap = bool(rule.overlap) if rule.after else None
            rules[place] = replace(rule, cancels=(*rule.cancels, target.name), overlap=overlap)


class DistributionGenerator(EngineGenerator):
    """Adds the draws for which there is no reference in plain Python."""

    def add_behaviour(self):
        for op in self.random.sample([*DISTRIBUTIONS, "choice"], 2):
            scale = self.some_scale()
            x = self.clipped(self.varying("float", scale), 0, self.pick([1, 50]))
            args = {
                "binomial": (constant(self.pick([5, 200])), Term("tanh", "float", (x,))),
                "choice": (x, constant(1.5)),
            }
            options = {"per": scale, "name": op} | ({"p": [1, 3]} if op == "choice" else {})
            kind = "int" if op in ("poisson", "binomial") else "float"
            self.declare("derived", scale, kind, Term(op, kind, args.get(op, (x,)), options))
        super().add_behaviour()
