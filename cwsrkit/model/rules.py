"""A rule, read: the scale that it runs at, where its condition holds, and what it would do."""

from __future__ import annotations

import functools
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from cwsrkit.errors import ModelError
from cwsrkit.expr.graph import FALSE, TRUE, Node, any_of, const, convert, literal
from cwsrkit.fields.kinds import BOOL, FLOAT, INT
from cwsrkit.fields.layout import WHOLE, Layout
from cwsrkit.fields.population import parent_name
from cwsrkit.fields.reach import Reach
from cwsrkit.model import actions, functions
from cwsrkit.model.actions import Action, AnyAction, Place, Signal, Spawn, Transfer
from cwsrkit.model.chance import uniform
from cwsrkit.model.declarations import FieldDeclaration, RuleDeclaration, WatchDeclaration
from cwsrkit.model.expression import Expr, as_expr
from cwsrkit.model.grading import grade, refuse_if_unreachable
from cwsrkit.model.handles import Related
from cwsrkit.model.lookups import as_pointer
from cwsrkit.model.reader import Reader
from cwsrkit.model.values import Value, truth

CRISP_STRENGTH = const(1, FLOAT.dtype)


@dataclass(frozen=True)
class Operand:
    """Something that a firing needs, which fails the tick if it has no usable value."""

    expr: Expr
    value: Value


@dataclass(frozen=True)
class Destination:
    """A field, and how the writer reaches it."""

    field: str
    reach: Reach
    via: Operand | None


@dataclass(frozen=True)
class Write:
    """`amount` has the field's kind. It is written once for each member of the destination's reach."""

    action: Action
    to: Destination
    amount: Operand
    step: Operand | None
    takes_a_place: bool = False


@dataclass(frozen=True)
class Claim:
    action: Transfer
    amount: Operand
    source: Destination
    target: Destination


@dataclass(frozen=True)
class Birth:
    """`places` names those of its pointers that have a capacity."""

    action: Spawn
    count: Operand
    values: dict[str, Operand]
    places: tuple[str, ...]


@dataclass(frozen=True)
class Body:
    writes: tuple[Write, ...]
    claims: tuple[Claim, ...]
    signals: tuple[Signal, ...]
    births: tuple[Birth, ...]
    # Where a pointer that it needs is empty, over the rule's scale.
    skipped: Node = FALSE

    @functools.cached_property
    def has_claims(self) -> bool:
        return (
            bool(self.claims)
            or any(write.takes_a_place for write in self.writes)
            or any(birth.places for birth in self.births)
        )


@dataclass(frozen=True)
class Rule:
    """The guard (`holds`, `strength`) is kept apart from the actions. It cannot decide where
    `holds.fault`.
    """

    declaration: RuleDeclaration
    scale: Layout
    holds: Value
    strength: Value
    body: Body
    otherwise: Body
    after: Operand | None
    every: Node | None
    cooldown: Node | None

    @property
    def name(self) -> str:
        return self.declaration.name


def fit(
    reader: Reader, expr: Expr, value: Value, field: FieldDeclaration, doing: str = "writes {} to"
) -> Value:
    """A value in the kind of the field that it is written to."""
    given, kind = value.kind, field.kind
    if kind.target and expr.op == "none" and not field.optional:
        raise ModelError(
            f"it {doing.format(expr)} {field.name}, which must point to something. "
            "Declare it with optional=True."
        )
    if kind.target:
        return as_pointer(expr, value, reader.layout(kind.target))
    if given is FLOAT and kind is INT:
        raise ModelError(
            f"it {doing.format(expr)} {field.name}, which holds integers.\n"
            f"Start the field from a float, as in {field.scale}.field({field.short_name!r}, 1.0), "
            f"or convert the value with .astype(int)."
        )
    if given.values and not kind.values:
        words = [
            text for text in given.values if pd.isna(pd.to_numeric(text, errors="coerce"))
        ] or given.values
        raise ModelError(
            f"it {doing.format(expr)} {field.name}, which holds {kind.plural}, and `{expr}` is text, such "
            f"as {words[0]!r}. "
            f"If it came from a column of numbers, replace such entries first, or use pd.to_numeric."
        )
    if given.target or bool(given.values) != bool(kind.values) or (kind is BOOL and given is not BOOL):
        raise ModelError(
            f"it {doing.format(expr)} {field.name}, which holds {kind.plural}. Give it one of those."
        )
    return value.to(kind)


def _mentions(action: AnyAction) -> list[Expr]:
    own = [Expr("name", attr=place.field) for place in actions.places(action) if place.via is None]
    per = (
        action.name
        if isinstance(action, Signal) and action.verb == "remove"
        else getattr(action, "per", None)
    )
    return [*own, *actions.operands(action), *([Expr("id", attr=per)] if per else [])]


def _refuse_turned_end(action: AnyAction, place: Place, writer: Layout) -> None:
    """Seen from its far end, an edge's `target` is the stored `source`, so the wrong end would move."""
    edges, _, name = place.field.rpartition(".")
    if writer.doubled and edges == writer.lineage[1].name and name in ("source", "target"):
        kept = "source" if name == "target" else "target"
        raise ModelError(
            f"it sees each edge of {edges} both ways, so it is unclear which end `{action}` moves. "
            f"Replace the edge, with {edges}.remove() and {edges}.spawn({kept}={edges}.{kept}, {name}=...), "
            "or declare the network with directed=True."
        )


def _default_step(field: FieldDeclaration) -> Expr:
    low, high = field.range
    if field.max_step is not None:
        return field.max_step
    if low is None or high is None or abs(high - low) == float("inf"):
        raise ModelError(
            f"{field.name} has neither max_step nor a range to take a step from. Give ramp_to a step=."
        )
    return as_expr(max(1, (high - low) // 10) if field.kind is INT else (high - low) / 10)


@dataclass(frozen=True)
class _BodyReader:
    reader: Reader
    rule: RuleDeclaration
    scale: Layout
    strength: Value

    def _field(self, place: Place, needs_number: str = "") -> FieldDeclaration:
        field = self.reader.source(place.field)
        if not isinstance(field, FieldDeclaration):
            raise ModelError(
                f"it writes to the {field.title}, and rules can change only stored fields. "
                f"Declare it with scale.field(...), or change what it is made from."
            )
        if needs_number and field.kind not in (INT, FLOAT):
            raise ModelError(
                f"it {needs_number} {field.name}, which holds {field.kind.plural}. Use .set(...)."
            )
        return field

    def _writer(self, action: Action | Transfer) -> Layout:
        if self.scale.labels is None or (isinstance(action, Action) and not action.adds):
            return self.scale
        if action.per is not None:
            return self.reader.layout(action.per)
        own = self.reader.mentioned_scale([self.rule.condition, *_mentions(action)])
        if own is not self.scale:
            assert own is not None
            raise ModelError(
                f"another action makes it run for each of {self.scale.name}, so it is unclear whether "
                f"`{action}` happens once for each of them or once for each of {own.name}. "
                f"Say which: {repr(action)[:-1]}, per={self.scale.name}) or per={own.name}."
            )
        return self.scale

    def _refuse_finer(self, action: AnyAction, writer: Layout, needed: Layout | None) -> None:
        if needed is not None and not writer.lies_within(needed):
            raise ModelError(
                f"`{action}` happens once for each of {writer.name}, but varies across {needed.name}. "
                f"Use per={needed.name}, or a value of {writer.name} (a draw takes per= too)."
            )

    def _operand(
        self, action: AnyAction, expr: Expr, writer: Layout, field: FieldDeclaration, doing: str
    ) -> Operand:
        value = self.reader.value(expr, self.strength)
        self._refuse_finer(action, writer, value.scale)
        return Operand(expr, fit(self.reader, expr, value, field, doing).at(writer))

    def _destination(self, action: AnyAction, place: Place, writer: Layout) -> Destination:
        scale = self.reader.layout(self._field(place).scale)
        if place.via is None:
            self._refuse_finer(action, writer, scale)
            _refuse_turned_end(action, place, writer)
            return Destination(place.field, Reach(writer, scale), None)
        # Reading through the pointer makes every check that writing through it needs.
        self.reader.value(Expr("name", attr=place.field)[place.via], self.strength)
        via = self.reader.value(place.via, self.strength)
        via = via if via.kind.target else as_pointer(place.via, via, scale)
        self._refuse_finer(action, writer, via.scale)
        via = via.at(writer)
        reach = Reach(writer, self.reader.layout(via.kind.target), via.node).then(scale)
        return Destination(place.field, reach, Operand(place.via, via))

    def _write(self, action: Action) -> Write:
        field = self._field(action.place, {"set": "", "ramp_to": "ramps"}.get(action.verb, "adds to"))
        writer, amount, step = self._writer(action), action.value, None
        if action.verb == "flow":
            amount = amount * (functions.dt if self.rule.every is None else functions.dt * self.rule.every)
        if action.verb == "ramp_to":
            expr = _default_step(field) if action.step is None else action.step
            step = self._operand(action, expr, writer, field, "takes steps of {} in")
            if (step.value.node < 0) is TRUE or (action.step is not None and step.value.node.eq(0) is TRUE):
                raise ModelError(
                    f"in `{action}`, step= must be more than 0. The ramp finds its own direction."
                )
        doing = "adds {} to" if action.adds else "writes {} to"
        to = self._destination(action, action.place, writer)
        return Write(
            action, to, self._operand(action, amount, writer, field, doing), step, field.capacity is not None
        )

    def _claim(self, action: Transfer) -> Claim:
        source, target = (
            self._field(action.source, "transfers from"),
            self._field(action.target, "transfers to"),
        )
        if source.kind is not target.kind:
            raise ModelError(
                f"`{action}` moves {source.kind.plural} into a field of {target.kind.plural}. "
                f"Start both fields from floats, or both from integers."
            )
        if self._writer(action) is not self.scale:
            raise ModelError(
                f"`{action}` is judged for each of {self.scale.name}. "
                f"Give one per {action.per} a rule of its own."
            )
        amount = self._operand(action, action.amount, self.scale, source, "transfers {} from")
        if (amount.value.node < 0) is TRUE:
            raise ModelError(f"`{action}` moves a negative amount. Swap its source and target instead.")
        return Claim(
            action,
            amount,
            *(self._destination(action, place, self.scale) for place in actions.places(action)),
        )

    def _birth(self, action: Spawn) -> Birth:
        reader, born = self.reader, self.reader.layout(action.scale)
        given, parent = dict(zip(action.fields, action.values, strict=True)), born.parent
        if born.moves and parent and parent_name(born.name) not in given:
            # A newborn starts in the group of whatever spawned it, or else in one drawn for it.
            anywhere = Expr(
                "random", uniform(name=f"{self.rule.name}#{born.name}.parent"), attr=Related(parent.name)
            )
            reader.claim_draws(self.rule.name, [anywhere], self.scale)
            given[parent_name(born.name)] = (
                Expr("id", attr=parent.name) if self.scale.lies_within(parent) else anywhere
            )
        values = {}
        for name, expr in given.items():
            field = self._field(Place(name))
            if field.kind.target and expr.op == "id" and expr.attr == field.kind.target:
                values[name] = Operand(
                    expr, Value(self.scale.index_in(reader.layout(expr.attr)), field.kind, self.scale)
                )
            else:
                values[name] = self._operand(action, expr, self.scale, field, "gives {} to")
        refuse_unborn_fields(reader, born.name, given)
        count = reader.value(action.count, self.strength)
        if count.kind not in (INT, BOOL) or (count.to(INT).node < 0) is TRUE:
            raise ModelError(f"`{action}` needs a count that is a whole number, 0 or more. Use .astype(int).")
        places = tuple(name for name in values if self._field(Place(name)).capacity is not None)
        return Birth(action, Operand(action.count, count.to(INT).at(self.scale)), values, places)

    def _skipped(self, body: Body) -> Node:
        """An empty pointer is needed where it leaves an operand without a value, or would be stored and
        cannot.
        """
        stored = [(write.to.field, write.amount) for write in body.writes]
        stored += [item for birth in body.births for item in birth.values.items()]
        ends = [
            *(write.to for write in body.writes),
            *(to for claim in body.claims for to in (claim.source, claim.target)),
        ]
        needed = [to.via for to in ends if to.via] + [
            operand
            for name, operand in stored
            if operand.value.kind.target and not self._field(Place(name)).optional
        ]
        operands = [
            *(operand for _, operand in stored),
            *(claim.amount for claim in body.claims),
            *(birth.count for birth in body.births),
            *needed,
        ]
        operands += [write.step for write in body.writes if write.step]
        faulty = [operand for operand in operands if operand.value.fault is not FALSE]
        return any_of(
            [
                *(
                    operand.value.at(self.scale).node < 0
                    for operand in needed
                    if operand.value.node.bounds.low < 0
                ),
                *(
                    item.value.at(self.scale).fault
                    & self.reader.emptiness([item.expr], self.scale, self.strength)
                    for item in faulty
                ),
            ]
        )

    def body(self, listed: Sequence[AnyAction]) -> Body:
        claims = tuple(self._claim(action) for action in listed if isinstance(action, Transfer))
        writes = tuple(self._write(action) for action in listed if isinstance(action, Action))
        births = tuple(self._birth(action) for action in listed if isinstance(action, Spawn))
        places = sum(write.takes_a_place for write in writes) + sum(len(birth.places) for birth in births)
        if len(claims) + places > 1 and any(claim.action.partial for claim in claims):
            raise ModelError(
                "partial=True is for a rule's only transfer, since half a deal is no deal. Split the rule."
            )
        signals = tuple(action for action in listed if isinstance(action, Signal))
        for signal in signals:
            if signal.verb == "experience":
                self.reader.catalogue.find(signal.name, WatchDeclaration)
        body = Body(writes, claims, signals, births)
        return replace(body, skipped=self._skipped(body))


def _ticks(reader: Reader, expr: Expr | None, what: str, least: int) -> Node | None:
    if expr is None:
        return None
    ticks = reader.setting(expr, what, lambda x: x >= least, f"{least} or more")
    if ticks.dtype != INT.dtype:
        raise ModelError(f"{what} counts ticks, and `{expr}` holds floats. Declare it with a whole number.")
    return ticks


def _delay(reader: Reader, rule: RuleDeclaration, scale: Layout) -> Operand | None:
    if rule.after is None:
        return None
    value = reader.value(rule.after)
    if value.kind is not INT or (value.node < literal(1, INT.dtype)) is TRUE:
        raise ModelError(
            f"after= must be a whole number of ticks, 1 or more, not `{rule.after}`. Use .astype(int)."
        )
    if rule.overlap is None and not all(isinstance(a, Action) and not a.adds for a in rule.actions):
        raise ModelError(
            "it is delayed and does more than set, so say what happens while it is pending: overlap=False "
            "waits before it fires again at that entity, and overlap=True queues every firing."
        )
    return Operand(rule.after, value.at(scale))


def refuse_unborn_fields(reader: Reader, scale: str, given: Container[str]) -> None:
    for field in reader.catalogue.all(FieldDeclaration):
        has_no_first = not isinstance(field.first, Expr) and field.first.ndim > 0
        if field.scale == scale and field.name not in given and (has_no_first or field.capacity is not None):
            why = "started from data" if has_no_first else "has a capacity"
            raise ModelError(
                f"a newborn has no value for {field.name}, which {why}. Give one: "
                f"spawn({field.short_name}=...)."
            )


def read_rule(reader: Reader, rule: RuleDeclaration) -> Rule:
    mentions = [expr for action in (*rule.actions, *rule.otherwise) for expr in _mentions(action)]
    scale = (
        reader.scale_for(
            rule.name, [rule.condition, *mentions, *([] if rule.after is None else [rule.after])]
        )
        or WHOLE
    )
    reader.claim_draws(rule.name, rule.expressions(), scale)
    holds = truth(rule.condition, reader.value(rule.condition))
    strength = Value(CRISP_STRENGTH, FLOAT)
    if rule.threshold is not None:
        setting = reader.setting(rule.threshold, "threshold=", lambda x: (x >= 0) & (x <= 1), "from 0 to 1")
        threshold: Node = convert(setting, FLOAT.dtype)
        whole = grade(reader, rule.condition, holds.scale or WHOLE)
        refuse_if_unreachable(reader, whole, threshold)
        strength = Value(whole.satisfaction, FLOAT, holds.scale)
        holds = Value(whole.reaches(threshold), BOOL, holds.scale, whole.fault)
    every, cooldown = _ticks(reader, rule.every, "every=", 1), _ticks(reader, rule.cooldown, "cooldown=", 0)
    bodies = _BodyReader(reader, rule, scale, strength)
    body, otherwise = bodies.body(rule.actions), bodies.body(rule.otherwise)
    if otherwise.has_claims:
        raise ModelError(
            "otherwise= cannot transfer, or take a place. "
            "Give that a rule of its own, with a lower priority=."
        )
    return Rule(rule, scale, holds, strength, body, otherwise, _delay(reader, rule, scale), every, cooldown)
