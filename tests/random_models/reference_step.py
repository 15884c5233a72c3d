"""What one tick does, in plain Python, one firing at a time. It imports nothing from the kit."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from typing import Any, NamedTuple

from tests.random_models import luck
from tests.random_models.plain_maths import stored
from tests.random_models.recipe import Action, Rule, Term
from tests.random_models.reference import Past, Snapshot, TickFails, clamp


class Write(NamedTuple):
    rule: Rule
    action: Action
    writer: int
    to: tuple
    strength: float
    value: Any
    step: Any


class Firing(NamedTuple):
    """All that was computed at `tick`. A claim is an amount, and two pairs of a field and an id."""

    rule: Rule
    entity: tuple
    tick: int
    due: int
    writes: list[Write]
    claims: list[tuple]


def usable(value, rule):
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        raise TickFails(f"{rule.name} has no value")
    return value


def half(x):
    return stored(x / 2) if isinstance(x, float) else (x + (x < 0)) // 2


def safe_rules(recipe):
    for watch in recipe.watches.values():
        if watch.safe:
            options = {"of": watch.name, "scale": watch.scale, "statistic": "protecting"}
            scale = recipe.quantities[watch.upstream].scale
            yield Rule(watch.name, scale, Term("deviation", "bool", (), options), watch.safe, math.inf)


class Step:
    """Gives the next `state`, its `past` and each rule's count of `firings`, or raises TickFails."""

    def __init__(self, now: Snapshot):
        self.now, self.recipe, self.tick, self.maths = now, now.recipe, now.tick, now.maths
        self.rules = [*safe_rules(self.recipe), *self.recipe.rules]
        self.held, self.ramps, self.writes = {}, {}, []
        self.halved = self.halved_rules()

        fresh = [firing for rule in self.rules for firing in self.decide(rule)]
        waiting = self.surviving(now.past.pending, [f for f in fresh if self.is_immediate(f.rule)])
        due = [firing for firing in (*waiting, *fresh) if firing.due == self.tick]
        self.writes += [write for firing in due if not firing.claims for write in firing.writes]
        acted = [firing for firing in due if not firing.claims]
        refused = self.trade([firing for firing in due if firing.claims], acted)
        fired = [f for f in fresh if f.rule.after or not any(f is other for other in refused)]

        self.state = {field.name: self.column(field) for field in self.recipe.fields()}
        counts = Counter(firing.rule.name for firing in fired)
        self.firings = {rule.name: counts[rule.name] for rule in self.rules}
        pending = [f for f in (*self.surviving(waiting, acted), *fresh) if f.due > self.tick]
        self.past = self.remembered(fired, acted, pending)
        self.check_invariants()

    @staticmethod
    def is_immediate(rule):
        return not rule.after and not rule.transfers

    def halved_rules(self):
        now = self.now
        upstream = {
            watch.upstream
            for watch in self.recipe.watches.values()
            for entity in now.entities(watch.scale)
            if now.deviation(watch, entity)["strategy"] in ("global", "protect")
        }
        return {r for r in self.recipe.rules if any(a.field in upstream for a in r.actions + r.otherwise)}

    def may_fire(self, rule, entity):
        past = self.now.past
        waits = not rule.overlap and any(f.rule is rule and f.entity == entity for f in past.pending)
        rests = self.tick - past.fired_at.get((rule.name, entity), -math.inf) <= rule.cooldown
        return self.tick % rule.every == 0 and not waits and not rests

    def guard(self, rule, entity):
        """The strength with which it fires, and whether `otherwise` applies."""
        may, is_asked = self.may_fire(rule, entity), bool(rule.otherwise) and self.tick % rule.every == 0
        strength = self.now.firing(rule, entity) if may or is_asked or rule.rising else 0
        self.held[rule.name, entity] = bool(strength)
        is_stale = rule.rising and self.now.past.held.get((rule.name, entity))
        return strength if may and not is_stale else 0, is_asked and not strength

    def write(self, rule, action, writer, strength):
        now, field = self.now, self.recipe.quantities[action.field]
        value, step = usable(now.value(action.value, writer, strength), rule), None
        if rule.threshold and not strength and action.verb in ("set", "ramp_to"):
            # Under `otherwise`, a set competes with the strength that fell short.
            strength = now.grade(rule.condition, writer)[0]
        if field.kind == "float":
            rate = self.recipe.dt * rule.every if action.verb == "flow" else 1
            value = usable(stored(float(value) * rate), rule)
        if field.target and value not in range(self.recipe.scales[field.target].size):
            raise TickFails(f"{rule.name} points to nothing")
        if action.step:
            step = usable(now.value(action.step, writer), rule)
        elif action.verb == "ramp_to":
            low, high = field.range
            step = field.max_step or ((high - low) / 10 if field.kind == "float" else (high - low) // 10)
        return Write(
            rule, action, writer[1], now.reached(writer, action.field, action.via), strength, value, step
        )

    def claim(self, rule, transfer, entity):
        amount = usable(self.now.value(transfer.amount, entity), rule)
        if amount < 0:
            raise TickFails(f"{rule.name} transfers a negative amount")
        amount = float(amount) if self.recipe.quantities[transfer.source[0]].kind == "float" else amount
        return amount, *(
            (at[0], self.now.reached(entity, *at)[1]) for at in (transfer.source, transfer.target)
        )

    def decide(self, rule):
        now, firings, written = self.now, [], set()
        has_memory = rule.rising or rule.cooldown or not self.is_immediate(rule)
        deciders = rule.scale if has_memory else now.scale_of(rule.condition, rule.scale)

        def writes(actions, entity, strength):
            """An add that is made once per group is made by the first member that can."""
            for action in actions:
                scale = action.per or rule.scale
                if scale in self.recipe.lineage(entity[0]):
                    writer = now.holder(entity, scale)
                    if (action, writer) not in written:
                        written.add((action, writer))
                        yield self.write(rule, action, writer, strength)

        for entity in now.entities(rule.scale):
            strength, failed = self.guard(rule, entity)
            self.writes += writes(rule.otherwise if failed else (), entity, strength)
            if strength:
                after = usable(now.value(rule.after, entity), rule) if rule.after else 1
                claims = [self.claim(rule, transfer, entity) for transfer in rule.transfers]
                own = list(writes(rule.actions, entity, strength))
                firings.append(Firing(rule, entity, self.tick, self.tick + after - 1, own, claims))
        # A condition of a coarser scale is also asked where the rule's own scale has no members.
        for scale in {action.per for action in rule.actions + rule.otherwise} - {None}:
            for group in now.entities(scale if deciders in self.recipe.lineage(scale) else deciders):
                strength, failed = self.guard(rule, group)
                actions = rule.actions if strength else rule.otherwise if failed else ()
                self.writes += writes([a for a in actions if a.per == scale], group, strength)
        return firings

    def surviving(self, pending, cancellers):
        def is_cancelled(f):
            return any(
                f.rule.name in c.rule.cancels and self.now.related(f.entity, c.entity) for c in cancellers
            )

        return [firing for firing in pending if not (firing.rule.cancellable and is_cancelled(firing))]

    def trade(self, firings, acted):
        """Judges every claim by priority and then by luck. Gives the firings that were refused."""
        places = {place for firing in firings for claim in firing.claims for place in claim[1:]}
        bases = {name: self.merged(self.recipe.quantities[name])[0] for name, _ in places}
        base = {(name, id): bases[name][id] for name, id in places}
        books, refused = (base, base, {}), []

        def turn(f):
            return -f.rule.priority, luck.unit(
                self.recipe.seed, f"{f.rule.name}#turn", self.tick, f.entity[1]
            )

        for firing in sorted(firings, key=turn):
            tried = [dict(book) for book in books]
            if all(self.move(firing.rule, *claim, *tried) for claim in firing.claims):
                books = tried
                acted.append(firing)
                self.writes += firing.writes
            else:
                refused.append(firing)
        for rule, entity in dict.fromkeys((firing.rule, firing.entity) for firing in refused):
            self.writes += [self.write(rule, action, entity, 0) for action in rule.otherwise]
        self.balances = {place: (books[0][place], size) for place, size in books[2].items()}
        return refused

    def move(self, rule, amount, source, target, balances, spendable, turnover):
        amount = half(amount) if rule in self.halved else amount
        if amount == 0:
            return True
        low, high = self.recipe.quantities[source[0]].range[0], self.recipe.quantities[target[0]].range[1]
        low, high = low or 0, math.inf if high is None else high
        has, holds = spendable[source], balances[target]
        if has - amount < low or holds + amount > high:
            amount = min(amount, has - low, high - holds)
            if not rule.transfers[0].partial or amount <= 0:
                return False
        spendable[source], balances[source] = max(has - amount, low), max(balances[source] - amount, low)
        balances[target] = min(balances[target] + amount, high)
        turnover |= {place: turnover.get(place, 0) + amount for place in (source, target)}
        return True

    def without_harm(self, field, adds):
        """The local strategy: one action's adds are dropped where, by themselves, they would worsen it."""
        now = self.now
        for watch in self.recipe.watches.values():
            if watch.upstream == field.name and watch.strategy in ("local", "by level"):
                column = [
                    clamp(x + self.maths.total([w.value for w in adds if w.to[1] == id]), *field.range)
                    for id, x in enumerate(now.state[field.name])
                ]
                then = Snapshot(self.recipe, self.tick, now.state | {field.name: column}, self.maths.variant)
                harmed = [
                    entity
                    for entity in now.entities(watch.scale)
                    if now.deviation(watch, entity)["strategy"] == "local"
                    and then.error(watch, entity) > now.error(watch, entity)
                ]
                adds = [write for write in adds if now.holder(write.to, watch.scale) not in harmed]
        return adds

    def merged(self, field):
        """The column after the sets and adds so far, and the set or ramp that won at each id."""
        old = self.now.state[field.name]
        values, by_action = list(old), defaultdict(list)
        for write in self.writes:
            if write.action.field == field.name:
                by_action[write.action].append(write)
        actions = [a for rule in self.rules for a in rule.actions + rule.otherwise if a in by_action]
        bids = [
            (
                write.rule.priority,
                write.strength if write.rule.threshold else 1,
                -place,
                -write.writer,
                n,
                write,
            )
            for place, action in enumerate(actions)
            for n, write in enumerate(by_action[action])
            if action.verb in ("set", "ramp_to")
        ]
        winners = {write.to[1]: write for *_, write in sorted(bids)}
        for id, write in winners.items():
            if write.action.verb == "set":
                values[id] = write.value
                if write.rule in self.halved and field.kind == "int":
                    values[id] = old[id] + half(write.value - old[id])
                elif write.rule in self.halved and field.kind == "float":
                    values[id] = half(old[id]) + half(write.value)
        for action in (action for action in actions if action.verb in ("add", "flow")):
            amounts = defaultdict(list)
            for write in self.without_harm(field, by_action[action]):
                amounts[write.to[1]].append(half(write.value) if write.rule in self.halved else write.value)
            for id, terms in amounts.items():
                total = usable(self.maths.total(terms), field)
                values[id] = usable(stored(values[id] + total), field)
        return values, winners

    def drafted(self, field):
        """The column after transfers, ramps and bias, and the ramps that moved it."""
        values, winners = self.merged(field)
        ramps = {}
        for id, entity in enumerate(self.now.entities(field.scale)):
            if (field.name, id) in self.balances:
                balance, turnover = self.balances[field.name, id]
                values[id] = balance
                if field.kind == "float" and clamp(balance, *field.range) == balance:
                    values[id] = clamp(self.maths.about(balance, abs(balance) + turnover), *field.range)
            ramp = winners.get(id) or self.now.past.ramps.get((field.name, id))
            if ramp and ramp.action.verb == "ramp_to":
                step = half(ramp.step) if ramp.rule in self.halved else ramp.step
                values[id] = clamp(ramp.value, values[id] - step, values[id] + step)
                ramps[id] = ramp, values[id] == ramp.value
            for c in self.constraints("bias", field):
                drift = (self.now.share(c.sources[0], entity) - 0.5) * c.strength * 0.1
                values[id] += drift * (field.range[1] - field.range[0])
        return values, ramps

    def constraints(self, mode, field):
        return [c for c in self.recipe.constraints if c.mode == mode and field.name in c.targets]

    def redirected(self, field, values):
        constraints = self.constraints("redirect", field)
        if not constraints:
            return values
        fields = [self.recipe.quantities[name] for name in constraints[0].targets]
        rows = zip(*(self.drafted(other)[0] for other in fields), strict=True)
        result = []
        for entity, row in zip(self.now.entities(field.scale), rows, strict=True):
            for c in constraints:
                pulled = [
                    max(
                        (x - f.range[0]) / (f.range[1] - f.range[0])
                        + self.now.share(source, entity) * c.strength,
                        0,
                    )
                    for x, f, source in zip(row, fields, c.sources, strict=True)
                ]
                shares = [x / sum(pulled) if sum(pulled) else 1 / len(pulled) for x in pulled]
                row = [
                    x * (f.range[1] - f.range[0]) + f.range[0] for x, f in zip(shares, fields, strict=True)
                ]
            result.append(row[fields.index(field)])
        return result

    def column(self, field):
        values, ramps = self.drafted(field)
        column = []
        for id, value in enumerate(self.redirected(field, values)):
            old, new = self.now.state[field.name][id], value
            if field.max_step is not None:
                new = clamp(new, old - field.max_step, old + field.max_step)
            for c in self.constraints("limit", field):
                low, high = field.range
                reach = (1 - c.strength + c.strength * self.now.share(c.sources[0], (field.scale, id))) / 2
                new = clamp(new, *(share * (high - low) + low for share in (0.5 - reach, 0.5 + reach)))
            new = clamp(new, *field.range)
            if new != value and (field.name, id) in self.balances:
                raise TickFails(f"a clamp on {field.name} would mint or destroy what was transferred")
            if id in ramps:
                ramp, reached = ramps[id]
                if not (reached and new in (value, ramp.value)):
                    self.ramps[field.name, id] = ramp
            column.append(stored(new))
        return column

    def remembered(self, fired, acted, pending):
        now, recipe = self.now, self.recipe
        points = {
            (t.name, e): now.window(t, e) for t in recipe.tracks.values() for e in now.entities(t.scale)
        }
        if any(None in window for window in points.values()):
            raise TickFails("a track has no value")
        seen = {
            (w.name, e): now.deviation(w, e) for w in recipe.watches.values() for e in now.entities(w.scale)
        }
        return Past(
            points,
            {key: found["intensity"] for key, found in seen.items()},
            {key: found["streak"] for key, found in seen.items()},
            self.held,
            now.past.fired_at | {(firing.rule.name, firing.entity): self.tick for firing in fired},
            self.ramps,
            tuple(pending),
            tuple((name, firing.entity) for firing in acted for name in firing.rule.emits),
        )

    def check_invariants(self):
        later = Snapshot(self.recipe, self.tick + 1, self.state, self.maths.variant, self.past)
        for scale, condition in self.recipe.invariants:
            if any(later.value(condition, entity) is False for entity in later.entities(scale)):
                raise TickFails("an invariant is broken")
