"""What the rules did at each step: their contributions to a field, and their firings."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from cwsrkit.errors import ModelError
from cwsrkit.explain.moments import as_asked, past_ticks
from cwsrkit.expr import graph
from cwsrkit.expr.graph import FALSE, TRUE, Node, convert, select
from cwsrkit.expr.types import BOOL, FLOAT, INT, Array
from cwsrkit.fields.labelled import tick_coordinates
from cwsrkit.fields.layout import WHOLE, Layout
from cwsrkit.model.aggregates import count_up
from cwsrkit.model.declarations import FieldDeclaration
from cwsrkit.program.lowering import Lowered
from cwsrkit.program.state_engine import Merge
from cwsrkit.runtime.results import attributes
from cwsrkit.runtime.timeline import Timeline

CLAMP, OUTSIDE = "(clamp)", "(outside)"
_STEPS = "steps have started from"


def _chosen(scale: Layout, selection: Mapping[str, Any]) -> Node:
    if not selection:
        return TRUE
    mask = np.zeros(scale.size, BOOL)
    mask[scale.select(selection)] = True
    return graph.table(mask, scale.domain)


def stored_field(lowered: Lowered, name: Any) -> FieldDeclaration:
    source = lowered.reader.source(name)
    if not isinstance(source, FieldDeclaration):
        made_from = sorted(used for used in source.uses() if used in lowered.quantities)
        advice = (
            f"Ask about what it is made from: {', '.join(made_from)}." if made_from else "See world.history."
        )
        raise ModelError(f"no rule writes to the {source.title}. {advice}")
    return source


def _causes(merge: Merge, measure: Callable[[Node], Node]) -> dict[str, Node]:
    """At each entity, how far each cause moved the measure of a field."""
    causes: dict[str, Node] = {}
    for effect in merge.effects:
        moved, name = (
            select(effect.applied, measure(effect.after) - measure(effect.before), 0),
            effect.rule.name,
        )
        causes[name] = causes[name] + moved if name in causes else moved
    if merge.new is not merge.unclamped:
        causes[CLAMP] = measure(merge.new) - measure(merge.unclamped)
    return causes


def _measures(field: FieldDeclaration) -> list[Callable[[Node], Node]]:
    """What is totalled: a number itself, or the count of True, or of each value of a category."""
    if field.kind.values:
        return [lambda x, code=code: convert(x.eq(code), INT) for code in range(len(field.kind.values))]  # type: ignore[misc]
    return [lambda x: x if x.dtype == FLOAT else convert(x, INT)]


def contributions(timeline: Timeline, name: Any, moments: Any, selection: Mapping[str, Any]) -> xr.DataArray:
    lowered = timeline.lowered
    field = stored_field(lowered, name)
    scale, merge = lowered.reader.layout(field.scale), lowered.merge_of(field.name)
    steps = past_ticks(lowered.clock, moments, timeline.state.tick - 1, _STEPS)
    chosen = _chosen(scale, selection)
    is_changed = any(
        change.name == field.name and 0 < tick <= timeline.state.tick for tick, change in timeline.changes
    )

    def total(x: Node) -> Node:
        return scale.up("add", select(chosen, x, 0), WHOLE)

    tallies = [
        {cause: total(x) for cause, x in _causes(merge, measure).items()} for measure in _measures(field)
    ]
    ends = [
        (total(measure(merge.old)), total(measure(merge.new))) for measure in _measures(field) if is_changed
    ]
    nodes = [
        *(node for tally in tallies for node in tally.values()),
        *(node for pair in ends for node in pair),
    ]
    found = timeline.observe(nodes, range(steps[0], steps[-1] + 2) if steps else range(0))
    columns: list[list[Array]] = [[found[node][:-1] for node in tally.values()] for tally in tallies]
    for column, (old, new) in zip(columns, ends, strict=False):
        # The next tick starts from what the rules left, unless something else stepped in.
        column.append(found[old][1:] - found[new][:-1])
    causes = [*tallies[0], *[OUTSIDE] * is_changed]
    length = steps[-1] + 1 - steps[0] if steps else 0
    values: Array = np.array(columns).reshape(len(columns), len(causes), length).T[:: steps.step]
    answer = xr.DataArray(values, dims=("tick", "cause", "value"), name=field.name, attrs=attributes(field))
    answer = answer.assign_coords(tick_coordinates(lowered.clock, steps)).assign_coords(
        cause=np.array(causes, str)
    )
    answer = (
        answer.assign_coords(value=list(field.kind.values)) if field.kind.values else answer.isel(value=0)
    )
    return as_asked(answer, moments)


def _changed_something(lowered: Lowered) -> dict[str, Node]:
    """For each rule, where one of its writes moved a value that did not end where it began."""
    changed = dict.fromkeys(lowered.rules, FALSE)
    for name, merge in lowered.merges.items():
        target = lowered.reader.named(name).scale
        for effect in merge.effects:
            rule = effect.rule
            moved = rule.scale.down(
                effect.applied & ~effect.after.eq(effect.before) & ~merge.new.eq(merge.old), target
            )
            if effect.write.action.verb == "set" and rule.scale is not target:
                moved = moved & rule.scale.down(effect.writer, target).eq(rule.scale.ids)
            changed[rule.name] = changed[rule.name] | moved
    return changed


def firings(timeline: Timeline, moments: Any, selection: Mapping[str, Any]) -> xr.DataArray:
    lowered = timeline.lowered
    steps = past_ticks(lowered.clock, moments, timeline.state.tick - 1, _STEPS)
    for scale in selection:
        lowered.reader.layout(scale)
    changed, counts = _changed_something(lowered), {}
    masks: dict[Layout, Node] = {}
    for rule in lowered.rules.values():
        if set(selection) <= {scale.name for scale in rule.scale.lineage}:
            if rule.scale not in masks:
                masks[rule.scale] = _chosen(rule.scale, selection)
            fired = rule.fires.at(rule.scale).node & masks[rule.scale]
            counts[rule.name] = [count_up(x, rule.scale, WHOLE) for x in (fired, fired & changed[rule.name])]
    found = timeline.observe([node for pair in counts.values() for node in pair], steps)
    both = np.array([[found[node] for node in pair] for pair in counts.values()], INT)
    fired_counts, effective = both.reshape(len(counts), 2, len(steps)).transpose(1, 2, 0)
    totals = fired_counts.sum(axis=0)
    last = np.where(fired_counts > 0, np.array(steps)[:, None], -1).max(axis=0, initial=-1)
    answer = xr.DataArray(fired_counts, dims=("tick", "rule"), name="firings")
    answer = answer.assign_coords(tick_coordinates(lowered.clock, steps)).assign_coords(
        rule=np.array(list(counts), str),
        last_firing=("rule", np.where(totals > 0, last, np.nan)),
        effectiveness=("rule", np.where(totals > 0, effective.sum(axis=0) / np.maximum(totals, 1), np.nan)),
    )
    return as_asked(answer, moments)
