"""`world.why`, for a rule or a field."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from cwsrkit.explain.moments import past_tick
from cwsrkit.explain.viewpoint import Viewpoint, one_row
from cwsrkit.explain.why_field import FieldExplanation, why_field
from cwsrkit.explain.why_rule import RuleExplanation, why_rule
from cwsrkit.model.declarations import Quantity, RuleDeclaration
from cwsrkit.runtime.timeline import Timeline


def why(
    timeline: Timeline, name: Any, moment: Any, selection: Mapping[str, Any]
) -> RuleExplanation | FieldExplanation:
    lowered, now = timeline.lowered, timeline.state.tick
    subject = lowered.catalogue.find(name, RuleDeclaration, Quantity, noun="rule or field")
    moment = max(now - 1, 0) if moment is None else moment
    if isinstance(subject, Quantity):
        scale = lowered.reader.layout(subject.scale)
        row = one_row(lowered, scale, selection, subject.title)
        tick = past_tick(lowered.clock, moment, now - 1, "steps have started from")
        view = Viewpoint(lowered, timeline.state_at(tick), scale, row)
        return why_field(view, subject, timeline.state_at(tick + 1))
    rule = lowered.rules[subject.name]
    row = one_row(lowered, rule.scale, selection, subject.title)
    # The step that has not been taken yet can be explained too, which helps when it has just failed.
    return why_rule(
        Viewpoint(lowered, timeline.state_at(past_tick(lowered.clock, moment, now)), rule.scale, row), rule
    )
