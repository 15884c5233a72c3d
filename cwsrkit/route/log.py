"""The record of the router's decisions and failures."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from cwsrkit.program.backend import Refused
from cwsrkit.route import policy
from cwsrkit.route.forms import profile_of
from cwsrkit.route.proposal import Candidate, Plan, Proposal, Survey
from cwsrkit.route.switching import CHEAPEST, TRIAL

_ROWS_KEPT = 10_000
_DECISIONS_TOLD, _FAILURES_TOLD = 12, 4
_DECISIONS = {
    "tick": int,
    "ticks": int,
    "route": str,
    "reason": str,
    "switched": bool,
    **dict.fromkeys(["switch_cost_s", "predicted_s", "actual_s", "overhead_s", "break_even_tick"], float),
    "device": str,
    "evidence": str,
    "activity": float,
    "basis": str,
    "policy": str,
    "policy_version": int,
    "memory_bytes": int,
    "free_bytes": float,
    "bytes_moved": int,
    "fallback": str,
    "candidates": object,
    "rejections": object,
}
_CANDIDATES = {
    "route": str,
    "chosen": bool,
    "tick_s": float,
    "low_s": float,
    "high_s": float,
    "prepare_s": float,
    **dict.fromkeys(["processor_s", "memory_bytes", "device_bytes", "bytes_moved", "crowding"], float),
    "evidence": str,
    "gate": str,
    "refusal": str,
}
_FAILURES = {"tick": int, "proposal": "Int64", "replaces": "Int64"} | dict.fromkeys(
    ["route", "phase", "failure", "why", "recovery"], str
)


class Words(str):
    """Text that a notebook shows as it is, without quotes."""

    def __repr__(self) -> str:
        return str(self)


def _frame(rows: list[tuple[object, ...]], columns: Mapping[str, object]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=list(columns)).astype(columns)


@dataclass(slots=True)
class Decision:
    """Consecutive batches that took one route. It keeps no program, and so no model's data.

    `former_s` is the time for a tick on the route that it switched from.
    """

    tick: int
    switched: bool
    former_s: float
    reason: str
    policy: str
    choice: Candidate
    survey: Survey
    activity: float | None
    ticks: int = 0
    switch_cost_s: float = 0.0
    predicted_s: float = 0.0
    actual_s: float = 0.0
    overhead_s: float = 0.0
    bytes_moved: int = 0

    @property
    def pace_s(self) -> float:
        return self.actual_s / self.ticks if self.ticks and self.actual_s else math.nan

    def pace_under(self, plan: Plan) -> float:
        """What staying on this route would cost. A plan for a named route does not weigh the others."""
        weighed = [item.timing.tick_s for item in plan.survey.candidates if item.route == self.choice.route]
        return weighed[0] if weighed else self.pace_s

    @property
    def break_even_tick(self) -> float:
        saved_s = self.former_s - self.pace_s
        return self.tick + self.switch_cost_s / saved_s if saved_s > 0 else math.nan

    def row(self) -> tuple[object, ...]:
        choice, survey = self.choice, self.survey
        fallback = next((other.route for other in survey.candidates if other is not choice), "")
        return (
            *(self.tick, self.ticks, choice.route, self.reason, self.switched),
            *(self.switch_cost_s, self.predicted_s, self.actual_s, self.overhead_s, self.break_even_tick),
            *(
                choice.traits.place,
                choice.timing.source,
                self.activity,
                survey.basis,
                self.policy,
                policy.VERSION,
            ),
            *(choice.estimate.memory, survey.free_bytes, self.bytes_moved),
            *(fallback, [str(candidate) for candidate in survey.candidates], dict(survey.rejections)),
        )

    def __str__(self) -> str:
        place, repaid = self.choice.traits.place, self.break_even_tick
        verb = "switched to" if self.switched else "ran on"
        return (
            f"Ticks {self.tick:,} to {self.tick + self.ticks:,} {verb} "
            f"{self.choice.route}{'' if place == 'cpu' else f' ({place})'}: {self.reason}. "
            f"Preparing took {self.switch_cost_s:.3g} s and running {self.actual_s:.3g} s "
            f"({self.predicted_s:.3g} s predicted)."
            f"{'' if math.isnan(repaid) else f' The switch breaks even at tick {repaid:,.0f}.'}"
        )


class Log:
    def __init__(self) -> None:
        self._decisions: deque[Decision] = deque(maxlen=_ROWS_KEPT)
        self._failures: deque[tuple[object, ...]] = deque(maxlen=_ROWS_KEPT)
        self._plan: Plan | None = None

    def entry(self, plan: Plan, tick: int) -> Decision:
        """The row that a batch under this plan counts towards."""
        decisions = self._decisions
        if plan is self._plan:
            return decisions[-1]
        last, self._plan = decisions[-1] if decisions else None, plan
        switched = last is not None and last.choice.route != plan.choice.route
        if last is None or switched or last.policy != plan.policy:
            former_s = last.pace_under(plan) if last and switched else math.nan
            last = Decision(
                tick, switched, former_s, plan.reason, plan.policy, plan.choice, plan.survey, plan.activity
            )
            decisions.append(last)
        elif not last.switched or (last.reason == TRIAL and plan.reason == CHEAPEST):
            last.reason = plan.reason
        # A merged row shows its latest evidence.
        last.choice, last.survey, last.activity = plan.choice, plan.survey, plan.activity
        return last

    def failed(self, tick: int, proposal: Proposal | None, refusal: Refused, recovery: str) -> None:
        about = (
            (proposal.number, proposal.replaces, proposal.plan.choice.route, proposal.phase.value)
            if proposal
            else (None, None, "", "")
        )
        self._failures.append((tick, *about, refusal.failure.value, str(refusal), recovery))

    def frame(self) -> pd.DataFrame:
        return _frame([decision.row() for decision in list(self._decisions)], _DECISIONS)

    def failures(self) -> pd.DataFrame:
        return _frame(list(self._failures), _FAILURES)

    def candidates(self) -> pd.DataFrame:
        plan, rows = self._plan, list[tuple[object, ...]]()
        for item in plan.survey.candidates if plan else ():
            cost = policy.cost_of(item._replace(switch_s=0.0), 1)
            processor_s = math.nan if item.traits.cores is None else cost.processor_s
            costs = (
                item.switch_s,
                processor_s,
                cost.memory,
                cost.device_memory,
                cost.bytes_moved,
                cost.crowding,
            )
            rows.append(
                (
                    item.route,
                    plan is not None and item is plan.choice,
                    *item.timing[:3],
                    *costs,
                    item.timing.source,
                    "",
                    "",
                )
            )
        for route, why in plan.survey.rejections.items() if plan else ():
            gate, _, refusal = why.partition(": ")
            rows.append((route, False, *[math.nan] * 9, "", gate.removesuffix(" gate"), refusal))
        return _frame(rows, _CANDIDATES)

    def text(self, sparse_share: float) -> str:
        decisions, plan = list(self._decisions), self._plan
        failures = [
            f"At tick {tick:,}, {route or 'planning'} failed ({failure}): {why}. Recovery: {recovery}."
            for tick, _, _, route, _, failure, why, recovery in list(self._failures)[-_FAILURES_TOLD:]
        ]
        if plan is None:
            return "\n".join(["Nothing has run yet, so no route has been chosen.", *failures])
        earlier = len(decisions) - _DECISIONS_TOLD
        activity = (
            ""
            if plan.activity is None
            else f", with about {plan.activity:.2%} of the entities changing in a tick"
        )
        return "\n".join(
            [
                *([f"{earlier:,} earlier decisions are in router.log."] if earlier > 0 else []),
                *map(str, decisions[-_DECISIONS_TOLD:]),
                *failures,
                f"The last decision looked {plan.horizon:,} ticks ahead "
                f"under the {plan.policy} policy{activity}, and weighed:",
                *(f"  {candidate}" for candidate in plan.survey.candidates),
                *(
                    f"  {route}: {'' if why.startswith('not ') else 'refused by the '}{why}"
                    for route, why in plan.survey.rejections.items()
                ),
                str(profile_of(plan.program).with_activity(sparse_share)),
            ]
        )
