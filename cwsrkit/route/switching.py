"""When to leave a route: the gain must cover the switch, a margin and the doubt."""

from __future__ import annotations

from collections.abc import Sequence

from cwsrkit.program.backend import Failure, Refused
from cwsrkit.route.costs import MEASURED, PREDICTED
from cwsrkit.route.policy import POLICIES, best, cost_of
from cwsrkit.route.proposal import Candidate

MARGIN = 0.06
_DWELL_BATCHES = 3
_MOST_CHURN = 3
# A trial may cost this share of the work ahead.
_TRIAL_SHARE, _TRIAL_TICKS = 0.05, 6

CHEAPEST = "the cheapest for the work ahead"
TRIAL = "a trial, to measure it"
GAIN = "it saves more than the switch costs"


def _doubts(other: Candidate, held: Candidate) -> tuple[float, float]:
    """What put one route's prediction out, such as a busy machine or narrow types, may do so for another."""
    return 1.0, held.lateness if other.timing.source == PREDICTED else 1.0


class Switching:
    """It remembers how earlier switches went, for as long as the work stays the same."""

    def __init__(self) -> None:
        self.current: str | None = None
        self.forget()

    def forget(self) -> None:
        self.churn = self.dwell = 0
        # The route that was left for a promised gain.
        self._former: str | None = None
        self._is_taken_back = False

    def move_to(self, route: str, reason: str) -> None:
        if self.current not in (None, route):
            self._former, self.dwell = self.current if reason == GAIN else None, _DWELL_BATCHES
        self.current, self._is_taken_back = route, False

    def take_back(self) -> None:
        if self._former is not None:
            self.current, self._former, self._is_taken_back = self._former, None, True
            self.churn += 1

    def choose(
        self, candidates: Sequence[Candidate], horizon: int, policy: str, may_leave: bool
    ) -> tuple[Candidate, str]:
        held = next((candidate for candidate in candidates if candidate.route == self.current), None)
        if held is None:
            reason = CHEAPEST if self.current is None else f"{self.current} is no longer admitted"
            return best(candidates, horizon, policy), reason
        if not may_leave:
            return held, "switching is off"
        if self._is_taken_back:
            return held, "the last switch gained nothing"
        if self.churn >= _MOST_CHURN:
            return held, "it is pinned, since switching gained nothing"
        if self.dwell:
            return held, "it is still being measured"
        score, rival = POLICIES[policy], best(candidates, horizon, policy)
        staying = score(cost_of(held, horizon))
        bar = staying * (1 - MARGIN * 2**self.churn)
        # Two guesses are compared as they are. A measured route is left only for one that wins in any case.
        is_known = held.timing.source == MEASURED
        high_s = max(_doubts(rival, held)) * rival.timing.high_s
        at_worst = score(cost_of(rival, horizon, high_s if is_known else None))
        if rival is not held and at_worst < bar:
            if rival.route == self._former:
                raise Refused(Failure.SWITCH_UNPROVEN, f"{held.route} has proved worse than {rival.route}")
            return rival, GAIN
        for other in sorted(candidates, key=lambda candidate: candidate.seconds(horizon)):
            could_win = score(cost_of(other, horizon, min(_doubts(other, held)) * other.timing.low_s)) < bar
            is_cheap = other.seconds(_TRIAL_TICKS) < _TRIAL_SHARE * held.seconds(horizon)
            if is_known and other.timing.source != MEASURED and could_win and is_cheap:
                return other, TRIAL
        return held, CHEAPEST if rival is held else "no other route is sure to gain more than the margin"
