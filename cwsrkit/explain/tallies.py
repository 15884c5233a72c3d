"""What the rules did at each step: their contributions to a field, their firings and their events."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cwsrkit.errors import ModelError
from cwsrkit.explain.moments import STEPS, as_asked, past_ticks, with_dates
from cwsrkit.expr.graph import FALSE, TRUE, Node, convert, select
from cwsrkit.expr.substitution import substituted
from cwsrkit.expr.types import FLOAT, INT, Array
from cwsrkit.fields.labelled import tick_coordinates
from cwsrkit.fields.layout import WHOLE, Layout
from cwsrkit.fields.reach import Reach
from cwsrkit.model.declarations import FieldDeclaration, ScaleDeclaration
from cwsrkit.program.lowering import Lowered
from cwsrkit.program.population_engine import BIRTHS, CLAMP, REMOVALS, Step
from cwsrkit.program.state_engine import Merge
from cwsrkit.runtime.changes import Update
from cwsrkit.runtime.moment import Moment
from cwsrkit.runtime.recorder import series
from cwsrkit.runtime.results import attributes
from cwsrkit.runtime.timeline import Timeline

OUTSIDE, MOVES = "(outside)", "(moves)"
Measure = Callable[[Node], Node]


def _chosen(scale: Layout, selection: Mapping[str, Any], now: Moment) -> Node:
    if scale.doubled and scale.parent:
        return scale.down(_chosen(scale.parent, selection, now), scale.parent)
    if not selection or scale.name not in now.lowered.catalogue.declarations:
        return scale.alive
    return scale.chosen(selection, now.state, now.lowered.reader.layout(scale.name))


def _selectors(scale: Layout) -> set[str]:
    return {
        name for other in scale.lineage for name in (other.name, *other.dims, *("yx" if other.grid else ()))
    }


def stored_field(lowered: Lowered, name: Any) -> FieldDeclaration:
    source = lowered.reader.source(name)
    if not isinstance(source, FieldDeclaration):
        made_from = sorted(used for used in source.uses() if used in lowered.quantities)
        advice = (
            f"Ask about what it is made from: {', '.join(made_from)}." if made_from else "See world.history."
        )
        raise ModelError(f"no rule writes to the {source.title}. {advice}")
    return source


def as_number(x: Node) -> Node:
    return x if x.dtype == FLOAT else convert(x, INT)


def moves(merge: Merge, measure: Measure = as_number) -> dict[str, Node]:
    """At each entity, how far each rule and constraint moved the measure of a field."""
    causes: dict[str, Node] = {}
    for effect in merge.effects:
        moved = select(effect.applied, measure(effect.after) - measure(effect.before), 0)
        causes[effect.cause] = causes[effect.cause] + moved if effect.cause in causes else moved
    return causes


def _later_moves(steps: list[Step], measure: Measure) -> Iterator[tuple[str, Node]]:
    """Of what came after the rules."""
    for cause, before, after, was, is_alive in steps:
        if cause not in (BIRTHS, REMOVALS) and after is not before:
            yield cause, select(was & is_alive, measure(after) - measure(before), 0)
        if was is not is_alive and cause != REMOVALS:
            yield BIRTHS, select(is_alive & ~was, measure(after), 0)
        if was is not is_alive and cause != BIRTHS:
            yield REMOVALS, select(was & ~is_alive, -measure(before), 0)


def _is(code: int, x: Node) -> Node:
    return convert(x.eq(code), INT)


def _measures(field: FieldDeclaration) -> dict[str, Measure]:
    """What is totalled: a number itself, or the count of True, or of each value of a category."""
    if not field.kind.values:
        return {"": as_number}
    return {value: functools.partial(_is, code) for code, value in enumerate(field.kind.values)}


def contribution_probes(
    lowered: Lowered, name: str, selection: Mapping[str, Any], now: Moment, with_totals: bool = False
) -> dict[tuple[str, str], Node]:
    """What one step adds to a field's total, by the value that is counted and the cause."""
    declared = lowered.quantities.get(name)
    if not isinstance(declared, FieldDeclaration):
        return {}
    scale, merge, found = (
        lowered.reader.layout(declared.scale),
        lowered.merge_of(name),
        dict[tuple[str, str], Node](),
    )
    chosen, final = _chosen(scale, selection, now), lowered.commit[name]
    (later,) = substituted([chosen], lowered.plain.updates, next_tick=True)
    for value, measure in _measures(declared).items():
        causes = moves(merge, measure)
        if merge.new is not merge.unclamped:
            causes[CLAMP] = measure(merge.new) - measure(merge.unclamped)
        for cause, moved in _later_moves(lowered.commit.steps[name], measure):
            causes[cause] = causes[cause] + moved if cause in causes else moved
        # A newborn counts if it is chosen once it is there.
        causes = {cause: select(select(scale.alive, chosen, later), x, 0) for cause, x in causes.items()}
        if later is not chosen and not all(
            scale.is_fixed_in(other) for other in scale.lineage if other.name in selection or other.grid
        ):
            stays, amount = scale.alive & lowered.commit.alive(scale), measure(final)
            causes[MOVES] = select(stays & later, amount, 0) - select(stays & chosen, amount, 0)
        if with_totals:
            causes |= {
                "#old": select(chosen, measure(merge.old), 0),
                "#new": select(later, measure(final), 0),
            }
        found |= {(value, cause): scale.up("add", x, WHOLE) for cause, x in causes.items()}
    return found


def contributions(timeline: Timeline, name: Any, moments: Any, selection: Mapping[str, Any]) -> xr.DataArray:
    latest, now = timeline.now
    field = stored_field(latest, name)
    if field.kind.target:
        raise ModelError(
            f"{field.title} is a pointer, and has no total. Ask world.why about it, or see world.firings()."
        )
    latest.reader.layout(field.scale).selected_ids(selection, now)
    steps = past_ticks(latest.clock, moments, now.tick - 1, STEPS)
    is_changed = any(
        c.name == field.name or c.name.endswith(".parent") or isinstance(c, Update)
        for _, c in timeline.changes_between(1, now.tick)
    )

    def probes(lowered: Lowered) -> dict[tuple[str, str], Node]:
        return contribution_probes(lowered, field.name, selection, Moment(latest, now), is_changed)

    segments = timeline.observe(probes, range(steps[0], steps[-1] + 2) if steps else range(0))
    met = dict.fromkeys(cause for segment in segments for _, cause in segment.values if cause[0] != "#")
    causes, measures = sorted(met, key=lambda cause: cause == CLAMP), list(_measures(field))
    columns = [[series(segments, (value, cause))[:-1] for cause in causes] for value in measures]
    for column, value in zip(columns, measures if is_changed else (), strict=False):
        # The next tick starts from what the rules left, unless something else stepped in.
        column.append(series(segments, (value, "#old"))[1:] - series(segments, (value, "#new"))[:-1])
    causes += [OUTSIDE] * is_changed
    length = steps[-1] + 1 - steps[0] if steps else 0
    values: Array = np.array(columns).reshape(len(columns), len(causes), length).T[:: steps.step]
    answer = xr.DataArray(values, dims=("tick", "cause", "value"), name=field.name, attrs=attributes(field))
    answer = answer.assign_coords(tick_coordinates(latest.clock, steps)).assign_coords(
        cause=np.array(causes, str)
    )
    return as_asked(
        answer.assign_coords(value=measures) if field.kind.values else answer.isel(value=0), moments
    )


def _changed_something(lowered: Lowered) -> dict[str, Node]:
    """For each rule's landings, where one of their actions moved a value that did not end where it began."""
    resizing = [name for name, rule in lowered.rules.items() if rule.declaration.resized()]
    changed = {name: TRUE if name in resizing else FALSE for name in lowered.rules}
    for merge in lowered.merges.values():
        for effect in merge.effects:
            if effect.cause not in changed or (effect.deed and effect.deed.is_otherwise):
                continue
            moved = effect.reach.down(
                effect.applied & ~effect.after.eq(effect.before) & ~merge.new.eq(merge.old)
            )
            if effect.writer is not None and effect.deed and not effect.reach.is_self:
                moved = moved & effect.reach.down(effect.writer).eq(effect.deed.ids)
            landings = lowered.firings[effect.cause].origin.members
            changed[effect.cause] = changed[effect.cause] | landings.down(
                moved & effect.fired, effect.reach.members
            )
    return changed


def firing_probes(lowered: Lowered, selection: Mapping[str, Any], now: Moment) -> dict[tuple[str, str], Node]:
    """For each rule that the selection can narrow: how many "fired", "landed" and were "effective"."""
    changed, found, masks = _changed_something(lowered), {}, dict[Layout, Node]()
    for name, firing in lowered.firings.items():
        scale, origin = firing.rule.scale, firing.origin
        if set(selection) <= _selectors(scale):
            chosen = masks.get(scale) or masks.setdefault(scale, _chosen(scale, selection, now))
            acts = (firing.acts if firing.landing else firing.at(firing.acts, scale)) & origin.down(chosen)
            found[name, "fired"] = Reach(scale, WHOLE).count(firing.at(firing.fires, scale) & chosen)
            found[name, "landed"] = Reach(origin.members, WHOLE).count(acts)
            found[name, "effective"] = Reach(origin.members, WHOLE).count(acts & changed[name])
    return found


def firings(timeline: Timeline, moments: Any, selection: Mapping[str, Any]) -> xr.DataArray:
    latest, now = timeline.now
    steps = past_ticks(latest.clock, moments, now.tick - 1, STEPS)
    layouts = [latest.reader.layout(item.name) for item in latest.catalogue.all(ScaleDeclaration)]
    for name in selection.keys() - {name for scale in layouts for name in _selectors(scale)}:
        latest.reader.layout(name)

    segments = timeline.observe(lambda lowered: firing_probes(lowered, selection, Moment(latest, now)), steps)
    rules = list(dict.fromkeys(name for segment in segments for name, _ in segment.values))
    fired, landed, effective = (
        np.array([series(segments, (name, what)) for name in rules], INT).reshape(len(rules), len(steps)).T
        for what in ("fired", "landed", "effective")
    )
    last, landings = (
        np.where(fired > 0, np.array(steps)[:, None], -1).max(axis=0, initial=-1),
        landed.sum(axis=0),
    )
    answer = xr.DataArray(fired, dims=("tick", "rule"), name="firings")
    answer = answer.assign_coords(tick_coordinates(latest.clock, steps)).assign_coords(
        rule=np.array(rules, str),
        last_firing=("rule", np.where(last >= 0, last, np.nan)),
        effectiveness=(
            "rule",
            np.where(landings > 0, effective.sum(axis=0) / np.maximum(landings, 1), np.nan),
        ),
    )
    return as_asked(answer, moments)


def emission_probes(lowered: Lowered) -> dict[tuple[str, str], Node]:
    found: dict[tuple[str, str], Node] = {}
    for rule, firing in lowered.firings.items():
        for event, where, _ in firing.signals("emit"):
            found[event, rule] = found.get((event, rule), FALSE) | where
    return {key: Reach(lowered.rules[key[1]].scale, WHOLE).count(where) for key, where in found.items()}


def events(timeline: Timeline) -> pd.DataFrame:
    now = timeline.now.tick
    known, rows = timeline.answers.get("events", (0, []))
    if emission_probes(timeline.lowered) or any(isinstance(change, Update) for _, change in timeline.changes):
        for _, ticks, values in timeline.observe(emission_probes, range(known, now)):
            found = [
                (ticks[row], *key, int(counts[row]))
                for key, counts in values.items()
                for row in np.flatnonzero(counts)
            ]
            rows = rows + sorted(found, key=lambda row: row[0])
    timeline.answers["events"] = now, rows
    frame = pd.DataFrame(rows, columns=["tick", "event", "rule", "count"]).astype({"tick": int, "count": int})
    return with_dates(frame, timeline.lowered.clock)
