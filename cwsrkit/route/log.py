"""The record of the router's decisions."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass

import pandas as pd

from cwsrkit.route.proposal import Plan

_DECISIONS_KEPT = 10_000
_DECISIONS_TOLD = 12
_COLUMNS = {
    "tick": int,
    "ticks": int,
    "route": str,
    "reason": str,
    "switched": bool,
    **dict.fromkeys(["switch_cost_s", "predicted_s", "actual_s", "overhead_s"], float),
    "evidence": str,
    "memory_bytes": int,
    "candidates": object,
    "rejections": object,
}


@dataclass(slots=True)
class Decision:
    """Consecutive batches that took one route for one reason."""

    plan: Plan
    tick: int
    switched: bool
    ticks: int = 0
    switch_cost_s: float = 0.0
    predicted_s: float = 0.0
    actual_s: float = 0.0
    overhead_s: float = 0.0

    def row(self) -> tuple[object, ...]:
        plan, choice = self.plan, self.plan.choice
        return (
            *(self.tick, self.ticks, choice.route, plan.reason, self.switched),
            *(self.switch_cost_s, self.predicted_s, self.actual_s, self.overhead_s),
            *("measured" if choice.measured else "predicted", choice.memory),
            *([str(candidate) for candidate in plan.candidates], dict(plan.rejections)),
        )

    def __str__(self) -> str:
        verb = "switched to" if self.switched else "ran on"
        return (
            f"Ticks {self.tick:,} to {self.tick + self.ticks:,} {verb} {self.plan.choice.route}: "
            f"{self.plan.reason}. Preparing took {self.switch_cost_s:.3g} s and running "
            f"{self.actual_s:.3g} s ({self.predicted_s:.3g} s predicted)."
        )


class Log:
    def __init__(self) -> None:
        self._decisions: deque[Decision] = deque(maxlen=_DECISIONS_KEPT)

    def entry(self, plan: Plan, tick: int) -> Decision:
        """The row that a batch under this plan counts towards."""
        last = self._decisions[-1] if self._decisions else None
        if last is not None and last.plan is plan:
            return last
        switched = last is not None and last.plan.choice.route != plan.choice.route
        if last is None or switched or last.plan.reason != plan.reason:
            last = Decision(plan, tick, switched)
            self._decisions.append(last)
        # A merged row shows its latest evidence.
        last.plan = plan
        return last

    def frame(self) -> pd.DataFrame:
        rows = [decision.row() for decision in list(self._decisions)]
        return pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)

    def text(self) -> str:
        decisions = list(self._decisions)
        if not decisions:
            return "Nothing has run yet, so no route has been chosen."
        earlier = len(decisions) - _DECISIONS_TOLD
        plan = decisions[-1].plan
        return "\n".join(
            [
                *([f"{earlier:,} earlier decisions are in router.log."] if earlier > 0 else []),
                *map(str, decisions[-_DECISIONS_TOLD:]),
                f"The last decision looked {plan.horizon:,} ticks ahead, and weighed:",
                *(f"  {candidate}" for candidate in plan.candidates),
                *(f"  {route}: refused by the {why}" for route, why in plan.rejections.items()),
            ]
        )
