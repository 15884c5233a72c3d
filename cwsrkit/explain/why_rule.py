"""Why a rule did or did not fire at one entity."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from cwsrkit.explain.tallies import CLAMP, stored_field
from cwsrkit.explain.viewpoint import Viewpoint
from cwsrkit.explain.why_field import Cause, causes_of, causes_table
from cwsrkit.expr.graph import postorder
from cwsrkit.model.declarations import DerivedDeclaration
from cwsrkit.model.grading import Grade, grade
from cwsrkit.model.page import Page, Shown, Table
from cwsrkit.model.rules import Rule
from cwsrkit.model.wording import number_text


@dataclass(frozen=True)
class Condition:
    """A part of a rule's condition. `values` holds what it read.

    `contribution` is `satisfaction` times `weight`. A gate has neither: it vetoes the rule when it fails.
    `holds` is what Python would say, and is None if a value was missing.
    """

    text: str
    holds: bool | None
    satisfaction: float
    weight: float | None
    contribution: float | None
    values: dict[str, Any]
    parts: tuple[Condition, ...] = ()

    def __str__(self) -> str:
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
    """The step from `tick` to the next. A crisp rule has no `threshold`, and a strength of 1 or 0."""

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


def _condition(view: Viewpoint, graded: Grade, out_of: float) -> Condition:
    reader, expr = view.lowered.reader, graded.expr
    satisfaction, inner_total, weight = view.read(
        graded.satisfaction, graded.out_of, graded.weight or graded.out_of
    )
    share = None if graded.weight is None else weight / out_of if out_of else 0.0
    leaves = (
        [] if graded.parts else postorder([expr], lambda e: () if e.op in ("aggregate", "draw") else e.args)
    )
    values = {
        str(e): view.value(reader.value(e))
        for e in leaves
        if e.op in ("name", "aggregate", "draw", "clock", "id")
    }
    holds = view.value(reader.value(expr))
    parts = tuple(_condition(view, part, inner_total) for part in graded.parts)
    if expr.op == "name" and isinstance(source := reader.source(expr.attr), DerivedDeclaration):
        formula = grade(reader, source.formula, view.scale)
        parts = (_condition(view, formula, view.read(formula.weight)[0] if formula.weight else 1.0),)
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


def _effects(view: Viewpoint, rule: Rule) -> list[Cause]:
    effects = []
    for name in dict.fromkeys(write.action.field for write in rule.writes):
        field = stored_field(view.lowered, name)
        causes = causes_of(view.at(view.lowered.reader.layout(field.scale)), field)
        effects += [cause for cause in causes if cause.cause in (rule.name, CLAMP)]
    return effects


def why_rule(view: Viewpoint, rule: Rule) -> RuleExplanation:
    reader, declared = view.lowered.reader, rule.declaration
    fired = view.value(rule.fires) is True
    threshold = None if declared.threshold is None else float(view.value(reader.value(declared.threshold)))
    strength = float(fired) if threshold is None else view.value(rule.strength)
    conditions = []
    if declared.condition.attr is not True:
        graded = grade(reader, declared.condition, rule.scale)
        whole = _condition(view, graded, view.read(graded.weight)[0] if graded.weight else 1.0)
        conditions = list(whole.parts) if graded.expr.op == "&" else [whole]
    reason = _reason(fired, strength, threshold, conditions)
    effects = _effects(view, rule) if fired else []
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
