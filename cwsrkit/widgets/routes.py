"""The router: which route took which ticks, what that cost, and what else was weighed."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cwsrkit.program.lowering import Lowered
from cwsrkit.route.memory import size_text
from cwsrkit.widgets import markup
from cwsrkit.widgets.markup import INK, SERIES, Markup
from cwsrkit.widgets.session import Sight
from cwsrkit.widgets.time_chart import Line, Mark, ridge
from cwsrkit.widgets.view import View

_MOST_DECISIONS = 200
_RAN, _SWITCH, _REPAID = "#a9c4e0", SERIES[1], SERIES[2]
_UNITS = (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9))


def _unit(seconds: float) -> tuple[str, float]:
    return next((unit for unit in _UNITS if seconds >= unit[1]), _UNITS[-1])


def _duration(seconds: float) -> str:
    name, size = _unit(seconds)
    return (
        ""
        if math.isnan(seconds)
        else f"{markup.number(float(f'{seconds / size:.3g}'))} {name}"
        if seconds
        else "0"
    )


class _Reading(NamedTuple):
    last: int
    log: pd.DataFrame
    tables: Markup


def _per_tick(log: pd.DataFrame) -> pd.DataFrame:
    """A decision whose only batch went on preparing has no time for a tick."""
    ticks = log["ticks"].where(log["actual_s"] > 0)
    return log.assign(
        predicted=log["predicted_s"].where(log["predicted_s"] > 0) / ticks, actual=log["actual_s"] / ticks
    )


def _decisions(log: pd.DataFrame) -> Markup:
    told = pd.DataFrame(
        {
            "ticks": [f"{row.tick:,} to {row.tick + row.ticks:,}" for row in log.itertuples()],
            "route": log["route"].to_numpy(),
            "policy": log["policy"].to_numpy(),
            "predicted a tick": [_duration(seconds) for seconds in log["predicted"]],
            "actual": [_duration(seconds) for seconds in log["actual"]],
            "cost of switching": [_duration(seconds) for seconds in log["switch_cost_s"]],
            "breaks even at tick": np.ceil(log["break_even_tick"].to_numpy()),
            "reason": log["reason"].to_numpy(),
        }
    )
    return markup.listed("Decisions", "the latest", told[::-1])


def _candidates(found: pd.DataFrame) -> Markup:
    told = found.assign(
        chosen=np.where(found["chosen"], "chosen", ""),
        a_tick=found["tick_s"].map(_duration),
        to_prepare=found["prepare_s"].map(_duration),
        memory=found["memory_bytes"].map(size_text, na_action="ignore"),
    )
    columns = ["route", "chosen", "a_tick", "to_prepare", "memory", "evidence", "gate", "refusal"]
    return markup.listed("Candidates at the last decision", "the first", told[columns], most=len(told))


class Routes(View):
    """A new route or policy holds from the next batch. No route changes a result."""

    gap_s = 1.0

    def build(self, lowered: Lowered) -> Sequence[Any]:
        router = self.session.active.router
        self.route = markup.chooser({f"route: {name}": name for name in router.routes}, router.route, 150)
        self.policy = markup.chooser({f"policy: {name}": name for name in router.policies}, router.policy)
        for name, select in (("route", self.route), ("policy", self.policy)):
            select.param.watch(lambda event, name=name: self._choose(name, event.new), "value")
        self.lanes, self.costs = (
            self.time_chart(lowered, has_lanes=True),
            self.time_chart(lowered, is_indented=True),
        )
        self.unit, self.tables = markup.text_pane(), markup.text_pane()
        keys = markup.legend(
            {"ran on it": _RAN, "switch": _SWITCH, "the switch has paid for itself": _REPAID}
        )
        self.history = markup.stacked(markup.text_pane(keys), self.lanes, self.unit, self.costs)
        hint = markup.text_pane(markup.note("The policy says what the auto route saves."))
        return [markup.heading("Router", self.route, self.policy, hint), self.history, self.tables]

    def _choose(self, name: str, value: str) -> None:
        if value != getattr(self.session.active.router, name):
            self.stage.acting(self.session.set_routing)(name, value)

    def choices(self) -> Any:
        router = self.session.active.router
        return router.route, router.policy

    def read(self, sight: Sight) -> _Reading:
        router = sight.world.router
        log, failures = _per_tick(router.log), router.failures
        parts = (
            [_decisions(log), _candidates(router.candidates)]
            if len(log)
            else [markup.note("Nothing has run yet, so no route has been chosen.")]
        )
        if len(failures):
            columns = ["tick", "route", "failure", "why", "recovery"]
            parts.append(markup.listed("Failures", "the latest", failures[columns][::-1]))
        return _Reading(sight.now.tick, log.tail(_MOST_DECISIONS), markup.html(*parts))

    def present(self, reading: _Reading) -> None:
        last, log, self.tables.object = reading
        self.history.visible = bool(len(log))
        lanes, areas, marks = list(dict.fromkeys(log["route"])), [], []
        spans = np.column_stack([log["tick"], log["tick"] + log["ticks"]])
        for row, span in zip(log.itertuples(), spans, strict=True):
            lane = lanes.index(row.route)
            areas.append(ridge(f"{row.route}: {row.reason}", _RAN, lane, span, np.ones(2)))
            if row.switched:
                told = f"switched to {row.route}, which cost {_duration(row.switch_cost_s)}"
                marks.append(Mark(told, _SWITCH, row.tick, lane, "diamond"))
            if row.break_even_tick <= span[1]:
                told = f"the switch broke even at tick {math.ceil(row.break_even_tick):,}"
                marks.append(Mark(told, _REPAID, row.break_even_tick, lane, "circle"))
        self.lanes.plot(last, areas=areas, marks=marks, lanes=lanes)
        unit, size = _unit(np.nanmax(log[["predicted", "actual"]].to_numpy(), initial=0))
        colours = {"actual": INK, "predicted": SERIES[4]}
        self.costs.plot(
            last,
            [
                Line(name, colour, spans.ravel(), log[name].to_numpy().repeat(2) / size)
                for name, colour in colours.items()
            ],
        )
        self.unit.object = markup.html(
            markup.legend(colours), markup.note(f"{unit} for a tick, on average while a decision held")
        )

    def plot(self, sight: Sight) -> None:
        if self.session.commands.is_idle:
            self.route.value, self.policy.value = self.choices()
