"""What a model means, in plain Python, one entity at a time. It imports nothing from the kit.

A state maps each stored field's name to a list. An entity is a pair of a scale's name and an id.
"""

from __future__ import annotations

import datetime
import math

from tests.random_models import luck
from tests.random_models.generator import AGGREGATES, DRAWS
from tests.random_models.plain_maths import COMPARISONS, Maths, stored, unknown
from tests.random_models.recipe import TOP, Term

GATE = None


class TickFails(Exception):
    pass


def clamp(x, low, high):
    if unknown(x):
        return x
    x = x if low is None else max(x, low)
    return x if high is None else min(x, high)


class Snapshot:
    """Everything that can be read from one committed state."""

    def __init__(self, recipe, tick, state, variant=0):
        self.recipe, self.tick, self.state = recipe, tick, state
        self.maths = Maths(variant)
        self._known = {}

    def entities(self, scale):
        return [(scale, id) for id in range(self.recipe.scales[scale].size)]

    def holder(self, entity, coarser):
        name, id = entity
        if coarser in (name, TOP):
            return coarser, 0 if coarser == TOP else id
        scale = self.recipe.scales[name]
        evenly = id * self.recipe.scales[scale.parent].size // scale.size
        return self.holder((scale.parent, scale.places[id] if scale.places else evenly), coarser)

    def members(self, group, scale):
        return [entity for entity in self.entities(scale) if self.holder(entity, group[0]) == group]

    def _once(self, read, subject, entity):
        if (subject, entity) not in self._known:
            self._known[subject, entity] = read(subject, entity)
        return self._known[subject, entity]

    def named(self, name, entity):
        if name in self.recipe.params:
            return stored(self.recipe.params[name].value)
        return self._once(self._quantity, name, self.holder(entity, self.recipe.quantities[name].scale))

    def _quantity(self, name, entity):
        item = self.recipe.quantities[name]
        if item.role == "field":
            return self.state[name][entity[1]]
        if item.role == "derived":
            return clamp(self.value(item.source, entity), *item.range)
        if self.tick >= len(item.source):
            return math.nan if item.kind == "float" else None
        row = item.source[self.tick]
        return stored(row[entity[1]] if isinstance(row, list) else row)

    def value(self, term, entity, strength=None):
        op, options, recipe = term.op, term.options, self.recipe
        if op in AGGREGATES:
            return self._once(self._aggregate, term, self.holder(entity, options["by"] or TOP))
        args = [self.value(arg, entity, strength) for arg in term.args]
        if op in DRAWS:
            return self._draw(term, self.holder(entity, options["per"] or entity[0]), args)
        match op:
            case "value":
                return stored(options["value"])
            case "name":
                return self.named(options["name"], entity)
            case "id":
                return self.holder(entity, options["scale"])[1]
            case "strength":
                return strength
            case "weight":
                return args[0]
            case "tick" | "dt" | "time":
                return {"tick": self.tick, "dt": recipe.dt, "time": self.tick * recipe.dt}[op]
            case "year" | "month" | "day_of_year":
                date = recipe.start + datetime.timedelta(days=self.tick * recipe.dt)
                return date.timetuple().tm_yday if op == "day_of_year" else getattr(date, op)
        return self.maths.apply(op, term.kind, args)

    def _draw(self, term, owner, args):
        if any(map(unknown, args)):
            return None
        u, v = (luck.unit(self.recipe.seed, term.options["name"], self.tick, owner[1], s) for s in (0, 1))
        a, b = args[0], args[-1]
        match term.op:
            case "chance":
                return u < a
            case "uniform":
                return stored(a + stored(b - a) * u)
            case "normal":
                return stored(
                    a + b * self.maths.about(math.sqrt(-2 * math.log(1 - u)) * math.cos(math.tau * v))
                )
        return a + int(u * (b - a))

    def _aggregate(self, term, group):
        options, values, weights = term.options, [], []
        for member in self.members(group, options["over"]):
            included = self.value(options["where"], member) if "where" in options else True
            if included is None:
                return None
            if included:
                values.append(self.value(term.args[0], member))
                weights.append(self.value(options["weights"], member) if "weights" in options else 1)
        if None in values or None in weights:
            return None
        total = self.maths.total
        if term.op in ("sum", "count"):
            return total(values) if term.kind == "int" else float(total(values))
        if total(weights) == 0:
            missing = math.nan if term.kind == "float" else None
            return self.value(options["empty"], group) if "empty" in options else missing
        if term.op in ("min", "max"):
            return math.nan if any(map(unknown, values)) else {"min": min, "max": max}[term.op](values)
        products = [stored(float(x) * weight) for x, weight in zip(values, weights, strict=True)]
        return self.maths.divide(total(products), total(weights))

    def _first_reference(self, comparison):
        for term in comparison.walk():
            item = self.recipe.quantities.get(term.options.get("name")) if term.op == "name" else None
            if item:
                low, high = item.range
                return item.reference or (1 if None in item.range else high - low)
        return 1

    def _closeness(self, term, entity):
        holds = self.value(term, entity)
        if holds is None:
            return None
        x, *others = [float(self.value(arg, entity)) for arg in term.args]
        r = self._first_reference(term)
        if term.op == "between":
            distance = max(others[0] - x, x - others[1])
            return 1.0 if holds else min(self.maths.function("exp", -distance / (r / 20)), 1.0)
        if term.op in ("==", "!="):
            if all(arg.kind != "float" for arg in term.args):
                return float(holds)
            near = stored(1 / (1 + abs(x - others[0]) / (r / 20)))
            return near if term.op == "==" else 1 - near
        return clamp(stored(stored(x - others[0] if ">" in term.op else others[0] - x) / r), 0.0, 1.0)

    def grade(self, term, entity):
        """A condition's satisfaction, which is None if it cannot be known, and its weight in a chain."""
        if term.op == "weight":
            return self.grade(term.args[0], entity)[0], term.options["weight"]
        if term.op in COMPARISONS and term.args[0].kind != "category":
            closeness = self._closeness(term, entity)
            return None if unknown(closeness) else closeness, 1
        links = term.args if term.op == "~" else _chain(term) if term.op in ("&", "|") else []
        parts = [self.grade(link, entity) for link in links]
        if all(weight is GATE for _, weight in parts):
            holds = self.value(term, entity)
            return None if holds is None else float(holds), GATE
        satisfactions = [satisfaction for satisfaction, _ in parts]
        if term.op == "&" and (0, GATE) in parts:
            return 0.0, 1
        if None in satisfactions:
            return None, 1
        if term.op != "&":
            return 1 - satisfactions[0] if term.op == "~" else max(satisfactions), 1
        points = out_of = 0
        for satisfaction, weight in parts:
            if weight is not GATE:
                points, out_of = points + satisfaction * weight, out_of + weight
        return stored(points / out_of), 1

    def firing(self, rule, entity):
        """The strength with which a rule fires, or 0 if it does not."""
        if rule.threshold is None:
            strength = self.value(rule.condition, entity)
        else:
            strength = self.grade(rule.condition, entity)[0]
        if strength is None:
            raise TickFails(f"{rule.name} cannot decide at {entity}")
        return float(strength) if strength >= (rule.threshold or 1) else 0

    def _scale_of(self, term, user):
        """The finest scale that a term varies over."""
        options = term.options
        if term.op in AGGREGATES:
            return options["by"] or TOP
        scales = [TOP, *(self._scale_of(arg, user) for arg in term.args)]
        if term.op in DRAWS:
            scales.append(options["per"] or user)
        elif term.op == "id":
            scales.append(options["scale"])
        elif term.op == "name" and options["name"] in self.recipe.quantities:
            scales.append(self.recipe.quantities[options["name"]].scale)
        return max(scales, key=lambda scale: len(self.recipe.lineage(scale)))

    def writes(self, rule, action):
        """Each writer's id, the entity that it writes to, its strength and its value."""
        target = self.recipe.quantities[action.field]
        writers, deciders = action.per or rule.scale, self._scale_of(rule.condition, rule.scale)
        for writer in self.entities(writers):
            # An add that is made once per group happens if the condition holds for any member.
            asked = [writer] if deciders in self.recipe.lineage(writers) else self.members(writer, deciders)
            strength = max([self.firing(rule, entity) for entity in asked], default=0)
            if strength:
                value = self.value(action.value, writer, strength)
                if value is not None and target.kind == "float":
                    value = stored(float(value) * (self.recipe.dt if action.verb == "flow" else 1))
                if value is None or (isinstance(value, float) and not math.isfinite(value)):
                    raise TickFails(f"{rule.name} has no value for {action.field} at {writer}")
                yield writer[1], self.holder(writer, target.scale)[1], strength, value

    def next_column(self, field):
        old = self.state[field.name]
        bids, adds = [[] for _ in old], [{} for _ in old]
        actions = [(rule, a) for rule in self.recipe.rules for a in rule.actions if a.field == field.name]
        for place, (rule, action) in enumerate(actions):
            for writer, id, strength, value in self.writes(rule, action):
                if action.verb == "set":
                    bids[id].append(((rule.priority, strength, -place, -writer), value))
                else:
                    adds[id].setdefault(place, []).append(value)
        return [self._next_value(field, *each) for each in zip(old, bids, adds, strict=True)]

    def _next_value(self, field, old, bids, adds):
        value = max(bids)[1] if bids else old
        for amounts in adds.values():
            amount = self.maths.total(amounts)
            value = None if amount is None else stored(value + amount)
            if value is None or not math.isfinite(value):
                raise TickFails(f"{field.name} overflows")
        if field.max_step is not None:
            value = clamp(value, old - field.max_step, old + field.max_step)
        return clamp(value, *field.range)

    def firings(self):
        return {
            rule.name: sum(self.firing(rule, entity) > 0 for entity in self.entities(rule.scale))
            for rule in self.recipe.rules
        }

    def next_state(self):
        self.firings()
        return {field.name: self.next_column(field) for field in self.recipe.fields()}

    def first_state(self):
        for field in self.recipe.fields():
            first = field.source
            if isinstance(first, Term):
                first = [clamp(self.value(first, e), *field.range) for e in self.entities(field.scale)]
            self.state[field.name] = [stored(value) for value in first]
        return self.state

    def readings(self):
        """Every field, input and derived field."""
        return {
            name: [self.named(name, entity) for entity in self.entities(item.scale)]
            for name, item in self.recipe.quantities.items()
        }


def _chain(term):
    return [link for arg in term.args for link in (_chain(arg) if arg.op == term.op else [arg])]
