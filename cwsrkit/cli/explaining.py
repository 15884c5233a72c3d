"""`--explain`: each rule's strength against its threshold, tick by tick."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import cwsrkit as ck
from cwsrkit.explain.why_rule import Condition, RuleExplanation
from cwsrkit.fields.layout import Layout, describe_entity
from cwsrkit.runtime.moment import Moment

MOST_STEPS = 100
_BAR = 20


def _bar(share: float) -> str:
    filled = 0 if math.isnan(share) else round(_BAR * min(max(share, 0), 1))
    return "█" * filled + "░" * (_BAR - filled)


def _conditions(conditions: Sequence[Condition], is_graded: bool, depth: int = 0) -> Iterator[str]:
    """A part's bar is its share of the condition above it."""
    for condition in conditions:
        if condition.contribution is None or not is_graded:
            verdict = {True: "holds", False: "fails", None: "  nan"}[condition.holds]
            gauge = f"{_bar(float(condition.holds is True))} {verdict}"
        else:
            gauge = f"{_bar(condition.contribution)} {condition.contribution:.3f}"
        reading = f"  ({condition.reading})" if condition.reading else ""
        yield f"    {gauge}  {'  ' * depth}{condition.text}{reading}"
        yield from _conditions(condition.parts, is_graded, depth + 1)


def _rule(found: RuleExplanation, count: int | None) -> Iterator[str]:
    against = "no threshold" if found.threshold is None else f"threshold {found.threshold:.3f}"
    outcome = "fired" if found.fired else "did not fire"
    is_enough = found.strength >= (1 if found.threshold is None else found.threshold)
    obstacle = f": {found.reason}" if is_enough and not found.fired else ""
    overall = f" (it fired at {count:,} in all)" if found.entity and count is not None else ""
    subject = f"{found.rule}{describe_entity(found.entity)}"
    yield f"  {subject}: strength {found.strength:.3f}, {against}, {outcome}{obstacle}{overall}"
    yield from _conditions(found.conditions, found.threshold is not None)


def _example(now: Moment, scale: Layout, selection: Mapping[str, Any]) -> dict[str, Any] | None:
    """The first entity of `scale` that agrees with the selection, as far as that concerns it."""
    lowered, state = now
    scale = scale.parent if scale.doubled and scale.parent else scale
    named = [lowered.reader.layout(name) for name in selection if name in lowered.catalogue.declarations]
    finer = [other for other in named if scale in other.lineage and not other.grid]
    scale = max(finer, key=lambda other: len(other.lineage), default=scale)
    own = {
        name: label
        for name, label in selection.items()
        if any(name == other.name or other.axes_named({name: label}) for other in scale.lineage)
    }
    try:
        rows = scale.select(own, state)
    except ck.ModelError:
        # The selection was checked against all who ever lived, so this one is unborn or gone.
        return None
    return scale.entity(int(rows[0]), state) if len(rows) else None


def check_selection(world: ck.World, selection: Mapping[str, Any], has_run: bool) -> None:
    """Before the run, a population may not yet have the entity that is meant."""
    lowered, state = world._timeline.now
    for scale in {rule.scale for rule in lowered.rules.values()}:
        for other in scale.lineage:
            own = {k: v for k, v in selection.items() if k == other.name or other.axes_named({k: v})}
            if has_run or not other.is_dynamic:
                other.selected_ids(own, state)


def _step(world: ck.World, selection: Mapping[str, Any], counts: Mapping[str, int]) -> Iterator[str]:
    now = world._timeline.now
    for name, rule in now.lowered.rules.items():
        entity = _example(now, rule.scale, selection)
        if entity is None:
            yield f"  {name}: no such entity is there at this tick"
        else:
            yield from _rule(world.why(name, tick=world.tick, **entity), counts.get(name))


def explanation(world: ck.World, ticks: range, selection: Mapping[str, Any]) -> Iterator[str]:
    """Of the steps that started from `ticks`. Steps in a row that read the same are told once."""
    clock, rules = world.model.clock, world._timeline.lowered.rules
    check_selection(world, selection, has_run=True)
    if not rules or not ticks:
        yield "There is no step to explain." if rules else "The model has no rules to explain."
        return
    has_many = any(rule.scale.dims for rule in rules.values())
    firings = world.firings(slice(ticks[0], ticks[-1])).to_pandas() if has_many else None
    replay, told, since = world.branch(ticks[0]), list[str](), ticks[0]
    for tick in ticks:
        replay.run(tick - replay.tick, record=[], progress=False)
        counts = {} if firings is None else firings.loc[tick].to_dict()
        lines = list(_step(replay, selection, counts))
        if lines != told:
            yield from [f"  ... and the same up to {clock.describe(tick - 1)}"] * (tick - since > 1)
            yield clock.describe(tick)
            yield from lines
            told, since = lines, tick
    yield from [f"  ... and the same up to {clock.describe(ticks[-1])}"] * (ticks[-1] > since)
