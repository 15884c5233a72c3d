"""Draws. Each is keyed on the seed, the procedure's name, the tick, the visited entity's id and a count."""

from __future__ import annotations

from cwsrkit.errors import ModelError
from cwsrkit.expr import types
from cwsrkit.expr.distributions import LARGEST_MEAN, MOST_TRIALS
from cwsrkit.expr.graph import TICK, literal
from cwsrkit.expr.random import SEED, hashed, mixed
from cwsrkit.fields.kinds import BOOL, FLOAT, INT
from cwsrkit.procedures.script import DETAIL
from cwsrkit.procedures.storage import Storage
from cwsrkit.procedures.support.formulas import STREAMS
from cwsrkit.procedures.values import Known, Scalar, Value

TURN, DRAWN, MY_ID = "_turn", "_drawn", "_my_id"
# A vector of Threefries takes no longer than one, so each visit's first draws are made ahead.
_MOST_AHEAD = 4
_ZERO, _ONE, _NONE = Known(0.0), Known(1.0), Known(None)


class Draws:
    def __init__(self, storage: Storage, procedure: str) -> None:
        self._storage, self._script, self._columns = storage, storage.script, storage.columns
        self._procedure, self._scale = procedure, storage.entities.me.kind.target
        self._room = self._columns.reader.layout(self._scale).size
        self._sites = 0
        self._ahead: tuple[str, str, int] | None = None

    def key(self, purpose: str) -> str:
        name = literal(hashed(f"{purpose}:{self._procedure}"), types.INT)
        return self._columns.number(mixed(SEED ^ name, TICK))

    def shuffle(self, rows: str, count: str) -> None:
        """Each entity draws its own turn, so a birth does not change the order of the others."""
        script, keys, place = (
            self._script,
            self._script.scratch(self._room, types.INT),
            self._script.name("i"),
        )
        with script.block(f"for {place} in _range({self._columns.size(self._scale)})"):
            luck = script.formula("mixed", self.key("order"), self._columns.id_of(self._scale, place))
            script.write(f"{keys}[{place}] = {luck} & {2**63 - 1}")
        script.write(
            f"_rosters.sort_by_luck({rows}, {script.scratch(self._room)}, {count}, {keys}, "
            f"{self._columns.bins()})"
        )

    def draw_ahead(self, rows: str, count: str) -> None:
        script, ahead = self._script, self._script.lessons.facts.get("draws ahead", 0)
        if ahead:
            units, ids = (
                script.scratch(ahead * self._room, types.FLOAT),
                script.scratch(self._room, types.INT),
            )
            self._ahead, place, number = (units, count, ahead), script.name("i"), script.name("i")
            with script.block(f"for {place} in _range({count})"):
                script.write(f"{ids}[{place}] = {self._columns.id_of(self._scale, f'{rows}[{place}]')}")
            with (
                script.block(f"for {number} in _range({ahead})"),
                script.block(f"for {place} in _range({count})"),
            ):
                unit = script.formula(
                    "unit", f"{self.key('draws')} ^ {number} * {STREAMS}", f"{ids}[{place}]"
                )
                script.write(f"{units}[{number} * {count} + {place}] = {unit}")

    def _formula(self, name: str, *args: str) -> str:
        return self._script.formula(name, f"{self.key('draws')} ^ {DRAWN} * {STREAMS}", MY_ID, *args)

    def _next(self, code: str) -> str:
        value = self._script.let(code)
        self._script.write(f"{DRAWN} += 1")
        return value

    def unit(self) -> str:
        self._sites += 1
        lessons, code = self._script.lessons, self._formula("unit")
        lessons.learn("draws ahead", max(lessons.facts.get("draws ahead", 0), min(self._sites, _MOST_AHEAD)))
        if self._ahead:
            units, count, ahead = self._ahead
            code = f"{units}[{DRAWN} * {count} + {TURN}] if {DRAWN} < {ahead} else {code}"
        return self._next(code)

    def below(self, count: str) -> str:
        """For a count from 1 to 2**52. The largest uniform times the count still rounds to less than it."""
        return self._script.let(f"_int({self.unit()} * _float({count}))")

    def _within(self, value: Value, what: str, high: float | None = None) -> str:
        x = self._script.let(self._storage.real(value))
        limit, rule = ("< _inf", "0 or more") if high is None else (f"<= {high!r}", f"from 0 to {high:g}")
        self._script.fail_if(f"not 0.0 <= {x} {limit}", f"{what} must be {rule}, and is {DETAIL}.", x)
        return x

    def random(self) -> Value:
        return Scalar(self.unit(), FLOAT)

    def chance(self, p: Value) -> Value:
        chance = self._script.let(self._storage.real(p))
        self._script.fail_if(f"{chance} != {chance}", "the chance is NaN.")
        return self._script.scalar(f"{self.unit()} < {chance}", BOOL)

    def uniform(self, low: Value = _ZERO, high: Value = _ONE) -> Value:
        a, b = self._storage.real(low), self._storage.real(high)
        return self._script.scalar(f"{a} + ({b} - {a}) * {self.unit()}", FLOAT)

    def normal(self, mean: Value = _ZERO, sd: Value = _ONE) -> Value:
        centre, spread = self._storage.real(mean), self._within(sd, "a standard deviation")
        return self._script.scalar(f"{centre} + {spread} * {self._next(self._formula('normal'))}", FLOAT)

    def lognormal(self, mean: Value = _ZERO, sd: Value = _ONE) -> Value:
        logarithm = self._storage.real(self.normal(mean, sd))
        return self._script.scalar(self._script.formula("exp", logarithm), FLOAT)

    def integers(self, low: Value, high: Value = _NONE) -> Value:
        a, b = map(self._storage.whole, (Known(0), low) if high is _NONE else (low, high))
        self._script.fail_if(
            f"_primitives.difference_overflows({b}, {a}) or not 0 < {b} - {a} <= {2**52}",
            "integers(low, high) needs high to be over low, by at most 2**52.",
        )
        return self._script.scalar(f"{a} + {self.below(f'{b} - {a}')}", INT)

    def exponential(self, mean: Value = _ONE) -> Value:
        return Scalar(self._next(self._formula("exponential", self._within(mean, "the mean"))), FLOAT)

    def gamma(self, shape: Value, scale: Value = _ONE) -> Value:
        settings = self._within(shape, "the shape"), self._within(scale, "the scale")
        return Scalar(self._next(self._formula("gamma", *settings)), FLOAT)

    def poisson(self, mean: Value) -> Value:
        return Scalar(self._next(self._formula("poisson", self._within(mean, "the mean", LARGEST_MEAN))), INT)

    def binomial(self, n: Value, p: Value) -> Value:
        trials = self._storage.scalar(n)
        self._within(trials, "the number of trials", MOST_TRIALS)
        return Scalar(
            self._next(self._formula("binomial", self._storage.whole(trials), self._within(p, "p", 1.0))), INT
        )

    def _weighted_place(self, count: str, weights: Value) -> str:
        script, items = self._script, self._storage.series(weights, 1)
        script.fail_if(f"{items.count} != {count}", "p= must have one weight for each value.")
        total, chosen = script.let("0.0"), script.let("0")
        self._storage.loop(
            items, lambda place: script.write(f"{total} += {self._within(items.item(place), 'a weight')}")
        )
        script.fail_if(f"not 0.0 < {total} < _inf", f"the weights add up to {DETAIL}.", total)
        target, running = script.let(f"{self.unit()} * {total}"), script.let("0.0")

        def weigh(place: str) -> None:
            script.write(
                f"{running} += {self._storage.real(items.item(place))}", f"{chosen} += {running} <= {target}"
            )

        self._storage.loop(items, weigh)
        return script.let(f"_min({chosen}, {count} - 1)")

    def choice(self, values: Value, p: Value = _NONE) -> Value:
        """Of no entities, it is None."""
        script, storage, key = self._script, self._storage, (self._storage.site, "choice")
        items = storage.series(values)
        if items.length == 0:
            raise ModelError("there is nothing to choose from.")
        with script.block(f"if {items.count} > 0"):
            item = storage.plain(
                items.item(self.below(items.count) if p is _NONE else self._weighted_place(items.count, p))
            )
            storage.put(key, item)
        with script.block("else"):
            if isinstance(item, Scalar) and item.kind.target:
                storage.put(key, _NONE)
            else:
                script.fail_if("True", "there is nothing to choose from.")
        return storage.get(key)


DISTRIBUTIONS = (
    "chance",
    "uniform",
    "normal",
    "lognormal",
    "integers",
    "exponential",
    "gamma",
    "poisson",
    "binomial",
    "choice",
)
