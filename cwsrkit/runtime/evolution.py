"""Evolution: parameters are tuned by replaying the recent past with other values."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cwsrkit.expr import bounds
from cwsrkit.expr.graph import Node, any_of, column, convert, is_nan, select
from cwsrkit.expr.types import BOOL, FLOAT, ONE
from cwsrkit.fields.kinds import INT
from cwsrkit.fields.layout import WHOLE
from cwsrkit.fields.reach import Reach
from cwsrkit.model.declarations import EvolveDeclaration, ParamDeclaration
from cwsrkit.model.deviations import ALARM_AFTER, PROTECT
from cwsrkit.numpy_kernels.evaluation import evaluate
from cwsrkit.program.lowering import Lowered, kept_with_lowering
from cwsrkit.runtime.changes import Change, Update
from cwsrkit.runtime.checkpoints import Checkpoints
from cwsrkit.runtime.moment import ARMED, Moment, Tuning, tuning_name
from cwsrkit.runtime.recorder import Recorder, series
from cwsrkit.runtime.timeline import Timeline

ROLL_BACK_OVER = 1.2


def _scaled(objective: float, factor: float) -> float:
    """An objective made `factor` times as bad, whatever its sign."""
    return objective + (factor - 1) * abs(objective) if math.isfinite(objective) else objective


@kept_with_lowering
def _objective(lowered: Lowered, evolution: EvolveDeclaration) -> dict[str, Node]:
    """Its total and count over the entities at which it has a value."""
    value = lowered.reader.value(evolution.objective)
    everyone = Reach(value.scale or WHOLE, WHOLE)
    known = ~value.fault & ~is_nan(value.node) & everyone.members.alive
    return {
        "total": everyone.up("add", select(known, convert(value.node, FLOAT), 0)),
        "count": everyone.count(known),
    }


@kept_with_lowering
def _signs(lowered: Lowered) -> tuple[Node, Node]:
    """Where an alarm has something to roll back, and where evolution is paused."""
    deviations = lowered.deviations.values()
    raised = any_of(Reach(item.scale, WHOLE).any(item.raises_alarm) for item in deviations)
    paused = any_of(
        (item.longest_streak >= ALARM_AFTER) | item.strongest_strategy.eq(PROTECT) for item in deviations
    )
    return column(ARMED, BOOL, ONE, bounds.widest(BOOL)) & raised, paused


class _Subject:
    """One parameter at one moment."""

    def __init__(self, evolution: EvolveDeclaration, moment: Moment) -> None:
        self.evolution, self.moment = evolution, moment
        self.param = moment.lowered.catalogue.find(evolution.param, ParamDeclaration)
        self.value = moment.state.fixed[self.param.name].item()
        self.tuning = Tuning(*moment.state.fixed[tuning_name(evolution)].tolist())

    @property
    def can_roll_back(self) -> bool:
        """Not if the user has since set it."""
        return self.tuning.changed_at >= 0 and self.value == self.tuning.new

    def setting(self, value: float) -> Change:
        return Change(self.param.name, np.array(value, self.param.kind.dtype), note={})

    def noted(self, tuning: Tuning, **note: Any) -> Change:
        return Change(
            tuning_name(self.evolution),
            np.array(tuning, float),
            note=note and {"target": self.param.name, **note},
        )

    def rolled_back(self, step: float, **note: Any) -> list[Change]:
        # An update may have narrowed the bounds since the change.
        return [
            self.setting(float(np.clip(self.tuning.old, *self.param.range))),
            self.noted(Tuning(step), undoes=int(self.tuning.changed_at), **note),
        ]

    def neighbours(self) -> list[float]:
        low, high = self.param.range
        assert low is not None and high is not None
        step = self.tuning.step * (high - low)
        step = max(1, round(step)) if self.param.kind is INT else step
        return [
            value
            for value in (max(self.value - step, low), min(self.value + step, high))
            if value != self.value
        ]


class Evolution:
    def __init__(self) -> None:
        # Where windows start, so that a shadow need not go back to a checkpoint.
        self._starts: dict[int, Moment] = {}

    def next_pause(self, moment: Moment) -> int:
        tick = moment.tick
        return tick + min(
            e.every - (tick + ahead) % e.every for e in moment.lowered.evolutions for ahead in (0, e.window)
        )

    def attention(self, lowered: Lowered) -> Node:
        return _signs(lowered)[0]

    def react(self, timeline: Timeline, moment: Moment, has_arrived: bool) -> list[Change]:
        """What to change at this tick. Reviews are held on arrival, before the tick's outside changes."""
        tick, evolutions = moment.tick, moment.lowered.evolutions
        if has_arrived and any((tick + item.window) % item.every == 0 for item in evolutions):
            oldest = tick - max(item.window for item in evolutions)
            self._starts = {start: kept for start, kept in self._starts.items() if start >= oldest} | {
                tick: moment
            }
        due = [item for item in evolutions if has_arrived and tick % item.every == 0 and tick >= item.window]
        if not due and not moment.state.fixed[ARMED]:
            return []
        is_alarmed, is_paused = evaluate(_signs(moment.lowered), moment.state)
        if is_alarmed:
            return self._answer_alarm([_Subject(item, moment) for item in evolutions])
        changes: list[Change] = []
        for item in () if is_paused else due:
            changes += self._review(timeline, _Subject(item, moment), changes)
        return changes

    def _answer_alarm(self, subjects: list[_Subject]) -> list[Change]:
        changed = [subject for subject in reversed(subjects) if subject.can_roll_back]
        changes = [Change(ARMED, np.array(False), note={})]
        if changed:
            latest = max(changed, key=lambda subject: subject.tuning.changed_at)
            changes += latest.rolled_back(latest.tuning.step, because="an alarm was raised")
        return changes

    def _shadow(self, timeline: Timeline, subject: _Subject, settings: list[Change]) -> float:
        """The mean objective of the last window, had these settings held throughout. Infinite if a tick
        fails.
        """
        tick = subject.moment.tick
        start = tick - subject.evolution.window
        known = self._starts.get(start)
        checkpoints = Checkpoints([known], 0) if known else timeline.checkpoints.until(start)
        held = {change.name for change in settings}
        logged = timeline.changes_between(checkpoints.moments[-1].tick, tick - 1)
        changes = [entry for entry in logged if entry[0] <= start] + [(start, change) for change in settings]
        changes += [(when, change) for when, change in logged if when > start and change.name not in held]
        shadow = timeline.sandbox(checkpoints, changes)
        shadow.advance(start)
        recorder = Recorder(
            lambda now: _objective(now, subject.evolution), range(start + 1, tick + 1), shadow.lowered
        )
        reached = shadow.advance(tick, recorder)
        timeline.release(shadow)
        if not reached:
            return math.inf
        segments = recorder.finish(shadow.now)
        count = series(segments, "count").sum()
        return float(series(segments, "total").sum() / count) if count else math.nan

    def _review(self, timeline: Timeline, subject: _Subject, earlier: list[Change]) -> list[Change]:
        evolution, tuning, tick = subject.evolution, subject.tuning, subject.moment.tick
        is_on_trial = tuning.is_on_trial and subject.can_roll_back
        recent = timeline.changes_between(tick - evolution.window + 1, tick - 1)
        if (is_on_trial and tick < tuning.changed_at + evolution.window) or any(
            isinstance(c, Update) for _, c in recent
        ):
            return []
        # What was decided for other parameters at this tick holds in these shadows too.
        others = [change for change in earlier if not change.name.startswith("#")]
        present = self._shadow(timeline, subject, [subject.setting(subject.value)])
        if is_on_trial and present > _scaled(tuning.objective_before, ROLL_BACK_OVER):
            because = f"the next window was worse: {present:.6g} against {tuning.objective_before:.6g}"
            growth = (present - tuning.objective_before) / (abs(tuning.objective_before) or math.ulp(0))
            return subject.rolled_back(tuning.step / 2, because=because, oscillation=min(growth, 1.0))
        if others:
            present = self._shadow(timeline, subject, [*others, subject.setting(subject.value)])
        tried = {
            new: self._shadow(timeline, subject, [*others, subject.setting(new)])
            for new in subject.neighbours()
        }
        if not tried:
            return []
        new = min(tried, key=lambda value: math.inf if math.isnan(tried[value]) else tried[value])
        applied = tried[new] < _scaled(present, evolution.accept)
        verdict = "gives" if applied else "is not enough: it gives"
        reason = (
            f"a step {'up' if new > subject.value else 'down'} {verdict} {tried[new]:.6g} against "
            f"{present:.6g}"
        )
        note = {
            "old": subject.value,
            "new": new,
            "reason": reason,
            "objective": present,
            "shadow": tried[new],
            "applied": applied,
        }
        if not applied:
            return [subject.noted(tuning._replace(is_on_trial=0), **note)]
        trial = Tuning(tuning.step, tick, subject.value, new, present, is_on_trial=1)
        return [subject.setting(new), subject.noted(trial, **note), Change(ARMED, np.array(True), note={})]
