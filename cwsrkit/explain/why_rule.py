"""Why a rule did or did not fire at one entity."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from cwsrkit.explain.tallies import stored_field
from cwsrkit.explain.viewpoint import Viewpoint
from cwsrkit.explain.why_field import Cause, causes_of, causes_table, leaves
from cwsrkit.expr.graph import FALSE
from cwsrkit.model.actions import Transfer
from cwsrkit.model.declarations import DerivedDeclaration, ProcedureDeclaration
from cwsrkit.model.expression import Expr
from cwsrkit.model.grading import Grade, grade, links
from cwsrkit.model.page import Page, Shown, Table
from cwsrkit.model.rules import Body, Rule
from cwsrkit.model.wording import number_text
from cwsrkit.program.causality import Firing
from cwsrkit.program.population_engine import CLAMP


@dataclass(frozen=True)
class Condition:
    """A part of a rule's condition.

    Attributes:
        text: The part as it was written.
        holds: What Python would say of it, or None if a value was missing.
        satisfaction: How well it is met, from 0 to 1.
        weight: Its share of the strength. A gate has none: it vetoes the rule when it fails.
        contribution: `satisfaction` times `weight`, or None for a gate.
        values: What it read, by name.
        parts: The conditions inside it.
    """

    text: str
    holds: bool | None
    satisfaction: float
    weight: float | None
    contribution: float | None
    values: dict[str, Any]
    parts: tuple[Condition, ...] = ()

    def __str__(self) -> str:
        if self.text in self.values and self.parts:
            reasons = [
                f"{part} is {str(part.holds).lower()}" for part in self.parts if part.holds is self.holds
            ]
            return f"{self.text}, since {' and '.join(reasons)}"
        return f"{self.text} ({self.reading})" if self.reading else self.text

    @property
    def reading(self) -> str:
        return ", ".join(
            f"{name} = {number_text(value)}" for name, value in self.values.items() if name != self.text
        )

    def rows(self, depth: int = 0) -> Iterator[tuple[str, ...]]:
        weighed = ("gate", "") if self.weight is None else (f"{self.weight:.3g}", f"{self.contribution:.3g}")
        holds = {True: "yes", False: "no", None: "unknown"}[self.holds]
        yield "  " * depth + self.text, holds, f"{self.satisfaction:.3g}", *weighed, self.reading
        for part in self.parts:
            yield from part.rows(depth + 1)


@dataclass(frozen=True, repr=False)
class RuleExplanation(Shown):
    """What `World.why` says of a rule. Print it for a table.

    Attributes:
        rule: The rule's name.
        tick: The tick that the step started from.
        entity: The entity's label, by dimension.
        fired: Whether the rule fired there.
        strength: From 0 to 1. For a crisp rule, 1 or 0.
        threshold: The strength that it needs, or None for a crisp rule.
        conditions: A `Condition` for each part of its condition.
        effects: A `Cause` for what each action did, and for any clamp on those fields.
        reason: Why it fired or not, in a sentence.
        place: The tick and the entity, in words.
    """

    rule: str
    tick: int
    entity: dict[str, Any]
    fired: bool
    strength: float
    threshold: float | None
    conditions: list[Condition]
    effects: list[Cause]
    reason: str
    place: str

    def page(self) -> Page:
        header = ("condition", "holds", "satisfaction", "weight", "contribution", "values")
        rows = [row for condition in self.conditions for row in condition.rows()]
        heading = (
            f"Rule {self.rule!r} {'fired' if self.fired else 'did not fire'}{self.place}: {self.reason}."
        )
        return Page(heading, [Table(header, rows), causes_table(self.effects)])


def _crisp(view: Viewpoint, expr: Expr) -> Condition:
    """A part of a derived field's formula, which is never graded."""
    reader = view.lowered.reader
    holds = view.value(reader.value(expr))
    values = {text: view.value(reader.value(leaf)) for text, leaf in leaves(view, expr).items()}
    return Condition(str(expr), holds if holds == holds else None, float(holds is True), None, None, values)


def _condition(view: Viewpoint, graded: Grade, out_of: float) -> Condition:
    reader, expr = view.lowered.reader, graded.expr
    satisfaction, inner_total, weight = view.read(
        graded.satisfaction, graded.out_of, graded.weight or graded.out_of
    )
    share = None if graded.weight is None else weight / out_of if out_of else 0.0
    read = {} if graded.parts else leaves(view, expr)
    values = {text: view.value(reader.value(leaf)) for text, leaf in read.items()}
    holds = view.value(reader.value(expr))
    parts = tuple(_condition(view, part, inner_total) for part in graded.parts)
    if expr.op == "name" and isinstance(source := reader.source(expr.attr), DerivedDeclaration):
        parts = tuple(_crisp(view, link) for link in links(source.formula))
    contribution = None if share is None else share * satisfaction
    return Condition(
        str(expr), holds if holds == holds else None, satisfaction, share, contribution, values, parts
    )


def _reason(fired: bool, strength: float, threshold: float | None, conditions: list[Condition]) -> str:
    if not conditions:
        return "it has no condition"
    failed = [
        item for item in conditions if item.holds is False and (threshold is None or item.weight is None)
    ]
    if failed and not fired:
        return f"the condition is false: {' and '.join(map(str, failed))}"
    if threshold is not None and strength == strength:
        verdict = "reaches" if fired else "is under"
        return f"its strength, {strength:.6g}, {verdict} the threshold of {threshold:.6g}"
    return "its condition holds" if fired else "a value that it reads is missing"


def _refusal(view: Viewpoint, firing: Firing) -> str:
    market = view.lowered.market
    if market is None or not firing.origin.is_self:
        return "its claim was refused"
    for claim in firing.claims():
        amount, spare, room = view.read(claim.amount, *market.standing(claim))
        action, asked = claim.action, f"`{claim.action}` asked for {number_text(amount)}"
        if not isinstance(action, Transfer):
            if amount > spare:
                return f"its claim was refused: `{action}` needs a place, and none was left there"
            continue
        if amount > spare:
            return (
                f"its claim was refused: {asked}, and {action.source} had {number_text(max(spare, 0.0))} "
                "left to give"
            )
        if amount > room:
            return (
                f"its claim was refused: {asked}, and {action.target} had room for "
                f"{number_text(max(room, 0.0))}"
            )
    return "its claim was refused: its source or its target could not meet it when its turn came"


def _obstacle(view: Viewpoint, firing: Firing) -> str:
    """What kept a rule whose condition holds from firing."""
    declared = firing.rule.declaration
    on_clock, pending, rested, risen = view.read(
        firing.on_clock, firing.is_pending, firing.is_rested, firing.has_risen
    )
    is_asleep, is_skipped = view.read(firing.is_asleep, firing.is_skipped | firing.rule.body.skipped)
    if is_asleep:
        return "its group is asleep"
    if is_skipped:
        return "a pointer that it needs is empty"
    if not on_clock:
        return f"the tick is off its clock (every={declared.every})"
    if pending:
        return f"a delay is pending from an earlier firing (after={declared.after}, overlap=False)"
    if not rested:
        return f"it is in the cooldown that follows a firing (cooldown={declared.cooldown})"
    return _refusal(view, firing) if risen else "its condition is not rising: it held the tick before too"


def _effects(view: Viewpoint, rule: Rule, bodies: list[Body]) -> list[Cause]:
    effects = []
    written = [write.to for body in bodies for write in body.writes]
    claimed = [to for body in bodies for claim in body.claims for to in (claim.source, claim.target)]
    reached = [
        (to.field, to.reach.groups, view.at(to.reach.members).read(to.reach.rows)[0])
        for to in (*written, *claimed)
    ]
    for name, scale, row in dict.fromkeys(item for item in reached if item[2] >= 0):
        causes = causes_of(view.moved(scale, row), stored_field(view.lowered, name))
        if any(cause.cause == rule.name for cause in causes):
            effects += [cause for cause in causes if cause.cause in (rule.name, CLAMP)]
    return effects


def why_rule(view: Viewpoint, rule: Rule) -> RuleExplanation:
    reader, declared, firing = view.lowered.reader, rule.declaration, view.lowered.firings[rule.name]
    holds = view.value(rule.holds) is True
    outcomes = firing.fires, firing.acted, firing.failed if declared.otherwise else FALSE, firing.refused
    fired, acted, failed, refused = view.read(*[firing.at(node, rule.scale) for node in outcomes])
    threshold = None if declared.threshold is None else float(view.value(reader.value(declared.threshold)))
    strength = float(holds) if threshold is None else view.value(rule.strength)
    conditions = []
    if declared.condition.attr is not True:
        graded = grade(reader, declared.condition, rule.scale)
        whole = _condition(view, graded, view.read(graded.weight)[0] if graded.weight else 1.0)
        conditions = list(whole.parts) if graded.expr.op == "&" else [whole]
    fired = fired and holds
    reason = (
        _obstacle(view, firing)
        if (holds or view.read(firing.is_skipped)[0]) and not fired
        else _reason(holds, strength, threshold, conditions)
    )
    if fired and rule.after is not None:
        reason += f", and it shows at tick {view.state.tick + view.read(rule.after.value.node)[0]}"
    if refused and rule.after is not None:
        reason += f". An earlier firing fell due, and {_refusal(view, firing)}"
    bodies = [rule.body] * (acted and (holds or rule.after is not None)) + [rule.otherwise] * failed
    effects = _effects(view, rule, bodies)
    return RuleExplanation(
        rule.name,
        view.state.tick,
        view.entity,
        fired,
        strength,
        threshold,
        conditions,
        effects,
        reason,
        view.place,
    )


def why_procedure(view: Viewpoint, procedure: ProcedureDeclaration) -> RuleExplanation:
    """What it changed at one entity, in that entity's own visit or in another's."""
    lowered, effects = view.lowered, []
    for name in procedure.writes:
        field = stored_field(lowered, name)
        if field.scale == view.scale.name:
            causes = [cause for cause in causes_of(view, field) if cause.cause == procedure.name]
            effects += [cause._replace(action=f"{name} {cause.action}".strip()) for cause in causes]
    outcome = f"it changed {len(effects)} of its fields" if effects else "it changed none of its fields"
    reason = f"a procedure has no condition, and {outcome}"
    return RuleExplanation(
        procedure.name, view.state.tick, view.entity, True, 1.0, None, [], effects, reason, view.place
    )
