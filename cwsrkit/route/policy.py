"""Which of the admitted routes to take: the soonest to finish, unless the gain is within the doubt."""

from __future__ import annotations

from collections.abc import Sequence

from cwsrkit.route.proposal import Candidate

MARGIN = 0.08
# A prediction may be this many times too high.
_DOUBT = 1.6
# A trial may cost this share of the work ahead.
_TRIAL_SHARE = 0.05
_TRIAL_TICKS = 2

CHEAPEST = "the cheapest for the work ahead"
TRIAL = "a trial, to measure it"
GAIN = "it saves more than the switch costs"


def choose(
    candidates: Sequence[Candidate], current: str | None, horizon: int, may_leave: bool
) -> tuple[Candidate, str]:
    best = min(candidates, key=lambda candidate: candidate.seconds(horizon))
    held = next((candidate for candidate in candidates if candidate.route == current), None)
    if held is None:
        return best, CHEAPEST if current is None else f"{current} is no longer admitted"
    if not may_leave:
        return held, "it is still being measured"
    staying = held.seconds(horizon)
    if staying - best.seconds(horizon) > MARGIN * staying:
        return best, GAIN
    for other in candidates:
        promising = held.measured and not other.measured and other.tick_s < _DOUBT * held.tick_s
        if promising and other.seconds(_TRIAL_TICKS) < _TRIAL_SHARE * staying:
            return other, TRIAL
    return held, CHEAPEST if best is held else "no other route gains more than the margin"
