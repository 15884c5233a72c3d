"""What values and conditions mean, in plain Python, one entity at a time. It imports nothing from the kit.

A state maps each stored field's name to a list. An entity is a pair of a scale's name and an id.
"""

from __future__ import annotations

import datetime
import math
from fractions import Fraction
from typing import NamedTuple

from tests.random_models import luck
from tests.random_models.generator import AGGREGATES, DRAWS
from tests.random_models.plain_maths import COMPARISONS, Maths, stored, unknown
from tests.random_models.recipe import TOP, Term

GATE = None
STRATEGIES = ("observe", "local", "global", "protect")


class Past(NamedTuple):
    """What earlier ticks left besides the fields. Most keys are a name and an entity."""

    points: dict = {}
    intensities: dict = {}
    streaks: dict = {}
    held: dict = {}
    fired_at: dict = {}
    ramps: dict = {}
    pending: tuple = ()
    events: tuple = ()


class TickFails(Exception):
    pass


def clamp(x, low, high):
    if unknown(x):
        return x
    x = x if low is None else max(x, low)
    return x if high is None else min(x, high)


class Snapshot:
    """Everything that can be read from one committed state."""

    def __init__(self, recipe, tick, state, variant=0, past=None):
        self.recipe, self.tick, self.state, self.past = recipe, tick, state, past or Past()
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

    def related(self, a, b):
        """Whether one of two entities lies within the other."""
        return any(
            y[0] in self.recipe.lineage(x[0]) and self.holder(x, y[0]) == y for x, y in [(a, b), (b, a)]
        )

    def reached(self, entity, name, via=None):
        """The entity whose quantity `name` this one sees, directly or through a pointer."""
        if via is not None:
            entity = self.recipe.quantities[via].target, self.named(via, entity)
        return self.holder(entity, self.recipe.quantities[name].scale)

    def _groups(self, aggregate):
        by = aggregate.options["by"] or TOP
        return self.recipe.quantities[by].target if by in self.recipe.quantities else by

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
            return self._once(self._aggregate, term, self.holder(entity, self._groups(term)))
        if op == "through":
            name, via = (arg.options["name"] for arg in term.args)
            return self.named(name, self.reached(entity, name, via))
        if op in ("trend", "deviation"):
            read = self._trend if op == "trend" else self._deviation
            return self._once(read, term, self.holder(entity, options["scale"]))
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
            case "entry":
                array = recipe.arrays[options["array"]]
                return array[args[0]] if args[0] in range(len(array)) else None
            case "interp":
                return self._interpolated(args[0], options["xs"], recipe.arrays[options["array"]])
            case "down":
                return 1 - self.share(term.args[0].options["name"], entity)
            case "fuse":
                shares = [
                    x if arg.op == "down" else self.share(arg.options["name"], entity)
                    for arg, x in zip(term.args, args, strict=True)
                ]
                products = [share * weight for share, weight in zip(shares, options["weights"], strict=True)]
                return self.maths.total(products) / sum(options["weights"])
            case "happened":
                here = self.holder(entity, options["per"] or TOP)
                return any(
                    name == options["event"] and self.related(at, here) for name, at in self.past.events
                )
            case "random":
                u = luck.unit(recipe.seed, options["name"], self.tick, self.holder(entity, options["per"])[1])
                return int(u * recipe.scales[options["target"]].size)
            case "tick" | "dt" | "time":
                return {"tick": self.tick, "dt": recipe.dt, "time": self.tick * recipe.dt}[op]
            case "year" | "month" | "day_of_year":
                date = recipe.start + datetime.timedelta(days=self.tick * recipe.dt)
                return date.timetuple().tm_yday if op == "day_of_year" else getattr(date, op)
        return self.maths.apply(op, term.kind, args)

    def share(self, name, entity):
        low, high = self.recipe.quantities[name].range
        return stored((self.named(name, entity) - low) / (high - low))

    def _interpolated(self, x, xs, ys):
        if unknown(x):
            return x
        if not xs[0] < x < xs[-1]:
            return ys[0] if x <= xs[0] else ys[-1]
        n = max(n for n, start in enumerate(xs) if start <= x)
        y = ys[n] + (ys[n + 1] - ys[n]) / (xs[n + 1] - xs[n]) * (x - xs[n])
        return y if x == xs[n] else self.maths.about(y, 1)

    def window(self, track, entity):
        """The oldest point is first."""
        x = self.value(track.value, entity)
        x = math.nan if x is None and track.value.kind == "float" else x
        return [*self.past.points.get((track.name, entity), []), x][-track.window :]

    def _trend(self, term, entity):
        track, statistic = self.recipe.tracks[term.options["of"]], term.options["statistic"]
        points = self.window(track, entity)
        if statistic == "full":
            return len(points) == track.window
        if None in points:
            return None
        if statistic == "lag":
            return points[max(0, len(points) - 1 - term.options["lag"])]
        if any(map(unknown, points)):
            return math.nan
        if statistic in ("min", "max"):
            return {"min": min, "max": max}[statistic](points)
        if statistic != "slope":
            total = self.maths.total(points)
            return total if statistic == "sum" else stored(total / len(points))
        if len(set(points)) == 1:
            return 0.0
        ticks = [Fraction(2 * n + 1 - len(points), 2) for n in range(len(points))]
        slope = sum(t * Fraction(x) for t, x in zip(ticks, points, strict=True)) / sum(t * t for t in ticks)
        return self.maths.about(float(slope), max(map(abs, points)))

    def error(self, watch, entity):
        value, target = self.value(watch.value, entity), self.value(watch.target, entity)
        if unknown(value) or unknown(target):
            return math.nan
        return abs(self.maths.divide(stored(float(value) - target), watch.size or target))

    def deviation(self, watch, entity):
        error, key = self.error(watch, entity), (watch.name, entity)
        over, faded = error > watch.tolerance, stored(self.past.intensities.get(key, 0.0) * (1 - watch.decay))
        intensity = max(min(error, 1.0) if over else 0.0, faded)
        streak = self.past.streaks.get(key, 0) + 1 if over else 0
        if watch.strategy == "by level":
            strategy = STRATEGIES[sum(intensity >= edge for edge in (0.25, 0.5, 0.75))]
        else:
            strategy = watch.strategy if watch.strategy and (over or intensity >= 0.05) else "observe"
        measured = {"error": error, "over": over, "intensity": intensity, "streak": streak}
        return measured | {"alarm": streak >= 15, "strategy": strategy, "protecting": strategy == "protect"}

    def _deviation(self, term, entity):
        return self.deviation(self.recipe.watches[term.options["of"]], entity)[term.options["statistic"]]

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
        if options["by"] in self.recipe.quantities:
            members = [e for e in self.entities(options["over"]) if self.named(options["by"], e) == group[1]]
        else:
            members = self.members(group, options["over"])
        for member in members:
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
            if term.op == "fuse":
                return 1
            if term.op == "trend":
                return self._first_reference(self.recipe.tracks[term.options["of"]].value)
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

    def scale_of(self, term, user):
        """The finest scale that a term varies over."""
        options = term.options
        if term.op in AGGREGATES:
            return self._groups(term)
        if term.op == "through":
            return self.scale_of(term.args[1], user)
        if term.op == "happened":
            return options["per"] or TOP
        scales = [TOP, *(self.scale_of(arg, user) for arg in term.args)]
        if term.op in DRAWS:
            scales.append(options["per"] or user)
        elif term.op in ("id", "trend", "deviation"):
            scales.append(options["scale"])
        elif term.op == "name" and options["name"] in self.recipe.quantities:
            scales.append(self.recipe.quantities[options["name"]].scale)
        return max(scales, key=lambda scale: len(self.recipe.lineage(scale)))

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
