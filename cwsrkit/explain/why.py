"""`world.why`, for a rule or a field."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from cwsrkit.errors import ModelError
from cwsrkit.explain.moments import STEPS, past_tick
from cwsrkit.explain.viewpoint import Viewpoint, one_row
from cwsrkit.explain.why_field import FieldExplanation, why_field
from cwsrkit.explain.why_rule import RuleExplanation, why_procedure, why_rule
from cwsrkit.model.declarations import ProcedureDeclaration, Quantity, RuleDeclaration
from cwsrkit.runtime.moment import Moment
from cwsrkit.runtime.timeline import Timeline


def why(
    timeline: Timeline, name: Any, moment: Any, selection: Mapping[str, Any]
) -> RuleExplanation | FieldExplanation:
    latest, now = timeline.lowered, timeline.now.tick
    # The step that has not been taken yet can be explained too, which helps when it has just failed.
    tick = past_tick(latest.clock, max(now - 1, 0) if moment is None else moment, now)
    lowered, state = timeline.moment_at(tick)
    name = getattr(name, "name", name)
    if isinstance(name, str) and name in lowered.rules:
        rule = lowered.rules[name]
        return why_rule(
            Viewpoint(
                lowered,
                state,
                rule.scale,
                one_row(Moment(lowered, state), rule.scale, selection, rule.declaration.title),
            ),
            rule,
        )
    if isinstance(procedure := lowered.catalogue.declarations.get(str(name)), ProcedureDeclaration):
        scale = lowered.reader.layout(procedure.visits)
        return why_procedure(
            Viewpoint(
                lowered, state, scale, one_row(Moment(lowered, state), scale, selection, procedure.title)
            ),
            procedure,
        )
    if (
        isinstance(name, str)
        and name in latest.catalogue.declarations
        and name not in lowered.catalogue.declarations
    ):
        raise ModelError(
            f"{name!r} came with a later update, and did not exist at tick {tick}. Ask about a later tick."
        )
    subject = lowered.catalogue.find(name, RuleDeclaration, Quantity, noun="rule or field")
    assert isinstance(subject, Quantity)
    scale = lowered.reader.layout(subject.scale)
    view = Viewpoint(lowered, state, scale, one_row(Moment(lowered, state), scale, selection, subject.title))
    return why_field(view, subject, timeline.moment_at(past_tick(latest.clock, tick, now - 1, STEPS) + 1))
