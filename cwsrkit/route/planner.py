"""Proposes batches. A settled plan is made again only when something triggers it."""

from __future__ import annotations

import math

from cwsrkit.program.backend import EVENTS, Failure, Refused
from cwsrkit.program.program import State
from cwsrkit.route import policy
from cwsrkit.route.activity import Gauge, changed_share
from cwsrkit.route.admission import Admission, Outlook, bucket_of
from cwsrkit.route.costs import MEASURED, SURPRISE, Costs, Experience
from cwsrkit.route.executor import Executor
from cwsrkit.route.proposal import Candidate, Plan, Proposal, Survey, Work
from cwsrkit.route.switching import TRIAL, Switching

# Of a full batch, while the cost of a tick is only predicted, and of the work ahead, while it is tried.
_CAUTIOUS_SHARE = 0.03
_FEW_TICKS = 64
_REVIEW_S = 1.0
# Activity is gauged this often at most, and for at most this share of the time.
_GAUGE_S, _GAUGE_SHARE = 0.02, 0.005
# It cuts a batch short, so it waits for this share of the time that the activity has been steady.
_STEADY_SHARE = 0.1
# A shorter wait is not worth a thread.
_BACKGROUND_S = 0.3
# After memory ran out, so many plans go by without a failure before batches may grow again.
_CRAMPED_PLANS = 8


class NoRoute(Refused):
    def __init__(self, survey: Survey) -> None:
        super().__init__(Failure.NO_ADMISSIBLE_ROUTE, "no route passes the gates")
        self.reasons = dict(survey.rejections)


class Planner:
    def __init__(self, admission: Admission, executor: Executor, costs: Costs) -> None:
        self._admission, self._executor, self._costs = admission, executor, costs
        self.switching, self.gauge = Switching(), Gauge()
        self.plan: Plan | None = None
        self.replaces: int | None = None
        self._experience, self._bucket = Experience(), ""
        self._proposals = self._ticks = self._review_at = self._calm_plans = 0
        self._review_in, self._gauge_in, self._steady_s = 0.0, math.inf, 0.0
        self._entered: tuple[str, object] | None = None
        self._is_entry, self._is_stepping, self._awaits, self._is_settled = True, False, False, False

    def review(self) -> None:
        """Make the plan again before the next batch."""
        self._review_in = 0.0

    def restart(self) -> None:
        """The same, and the route takes the state over afresh, without waiting out its dwell."""
        self._review_in, self._entered, self.switching.dwell = 0.0, None, 0
        self._calm_plans = 0

    def propose(self, work: Work) -> Proposal:
        plan, preparing = self.plan, self._executor.preparing
        if (
            self._review_in <= 0
            or plan is None
            or plan.program is not work.program
            or plan.forced != work.route
            or work.horizon > 2 * plan.horizon
            or self._experience.ticks >= self._review_at
            or (self._awaits and (preparing is None or preparing.result.done()))
        ):
            plan = self.plan = self._replan(work)
        is_gauged = self._gauge_in < _GAUGE_S / 2 and not self._is_entry
        ticks = 1 if work.ticks == 1 or is_gauged else self._length(plan, work)
        self._proposals += 1
        replaces, self.replaces = self.replaces, None
        return Proposal(self._proposals, replaces, plan, work.state, ticks, self._is_entry, is_gauged)

    def _length(self, plan: Plan, work: Work) -> int:
        choice, settings = plan.choice, self._admission.settings
        if choice.is_cramped or (self._is_entry and (choice.estimate.enter_s or choice.traits.needs_audit)):
            return 1
        latest, is_known = self._experience.latest(self._bucket), choice.timing.source == MEASURED
        if latest is None:
            tick_s = (
                choice.estimate.tick_s + choice.estimate.activity_s * (plan.activity or 1.0)
            ) / _CAUTIOUS_SHARE
        else:
            tick_s = max(latest[0], choice.timing.worst_s) if settings.deadline_s else latest[0]
        affordable = min(settings.time_for_batch, self._gauge_in) / tick_s
        if not is_known and len(plan.survey.candidates) > 1:
            affordable = min(affordable, work.horizon * _CAUTIOUS_SHARE + 1)
            if latest and plan.reason == TRIAL:
                affordable = min(affordable, _GAUGE_S / tick_s)
            # Only a longer batch can tell the cost of a tick from that of a call.
            if latest and latest[1] < _FEW_TICKS and not settings.deadline_s:
                affordable = max(affordable, 3 * latest[1])
        return max(1, int(min(work.ticks, affordable)))

    def observe(self, proposal: Proposal, result: State, seconds: float, now: float) -> None:
        choice, experience, switching = proposal.plan.choice, self._experience, self.switching
        ticks = result.tick - proposal.state.tick
        experience.ticks += ticks
        experience.worlds += not self._ticks
        self._ticks += ticks
        self._review_in -= seconds
        self._gauge_in -= seconds
        self._steady_s += seconds
        if proposal.is_entry:
            self._is_entry, self._entered = False, (choice.route, proposal.plan.program)
            if choice.estimate.enter_s:
                experience.entry_s[choice.route] = seconds
                return
        if proposal.is_gauged and self._read_gauge(proposal, result, now):
            return
        # A lone tick among long batches is mostly the cost of the call.
        if proposal.is_gauged and not self._is_stepping:
            return
        experience.add(self._bucket, ticks, seconds)
        if switching.dwell:
            switching.dwell -= 1
            self._review_in *= bool(switching.dwell)
        if choice.timing.source != MEASURED:
            self._review_in *= not experience.is_measured(self._bucket)
        elif seconds > SURPRISE * ticks * choice.timing.high_s and seconds > _GAUGE_S / 20:
            self._review_in, self._gauge_in = 0.0, self._gauge_in if self._gauge_in == math.inf else 0.0

    def _read_gauge(self, proposal: Proposal, result: State, began: float) -> bool:
        has_moved = self.gauge.read(changed_share(proposal.plan.program, proposal.state, result))
        self._steady_s *= not has_moved
        affordable_s = (self._admission.settings.clock() - began) / _GAUGE_SHARE
        self._gauge_in = max(_GAUGE_S, affordable_s, min(_STEADY_SHARE * self._steady_s, _REVIEW_S))
        self._gauge_in *= not self.gauge.wants_next_tick
        if has_moved:
            self.switching.forget()
            self.review()
        return has_moved

    def _meanwhile(self, choice: Candidate, survey: Survey, work: Work, horizon: int) -> Candidate | None:
        """A route to go on with while a slow one is prepared, if there is one that will not hold it up."""
        executor, settings, wait_s = self._executor, self._admission.settings, choice.estimate.prepare_s
        if choice.is_ready or wait_s < _BACKGROUND_S or not settings.background or settings.route != "auto":
            return None
        if executor.has_finished(choice.route, work.program):
            return None
        # A route that crowds Python out would only slow the compiler, unless the caller is often idle.
        others = [
            other
            for other in survey.candidates
            if other is not choice
            and other.seconds(4) < wait_s / 2
            and (not other.traits.runs_in_sequence or horizon > work.horizon)
        ]
        if not others:
            return None
        if not executor.under_way(choice.route, work.program):
            executor.start(choice.route, work.program, choice.estimate.memory)
        return policy.best(others, min(horizon, 1 + int(wait_s / choice.timing.tick_s)), settings.policy)

    def _replan(self, work: Work) -> Plan:
        settings, switching, program = self._admission.settings, self.switching, work.program
        if self.plan is not None and self.plan.program.updates is not program.updates:
            switching.forget()
            self.gauge, self._executor.preparing = Gauge(), None
        self._calm_plans += 1
        self._admission.is_cramped &= self._calm_plans < _CRAMPED_PLANS
        self._is_stepping = work.horizon == 1
        experience = self._experience = self._costs(
            (program.size, self._is_stepping, settings.workers, repr(settings.devices))
        )
        # With little known to be due, expect as much again as has been run. A switch then comes when the
        # time lost by staying has reached its cost.
        horizon, activity = max(work.horizon, experience.ticks), self.gauge.share
        # This world is expected to last as long as others of its size did.
        own = min(horizon, max(work.horizon, self._ticks, experience.ticks // max(experience.worlds, 1)))
        outlook = Outlook(horizon, horizon / own, switching.current, experience, activity)
        survey = self._admission.survey(work, outlook)
        if not survey.candidates:
            self.plan = None
            raise NoRoute(survey)
        self._awaits = False
        if len(survey.candidates) == 1 and (work.route or settings.route != "auto"):
            choice, reason = survey.candidates[0], "it was asked for by name"
        else:
            choice, reason = switching.choose(
                survey.candidates, horizon, settings.policy, settings.switching or not self._is_settled
            )
            if other := self._meanwhile(choice, survey, work, horizon):
                choice, reason, self._awaits = other, f"{choice.route} is being prepared", True
        switching.move_to(choice.route, reason)
        self._is_entry = self._entered != (choice.route, program)
        self._bucket = bucket_of(choice.route, choice.traits, activity)
        self._review_in, self._review_at = _REVIEW_S, experience.ticks + max(own // 2, 8)
        self._plan_gauging(choice, survey, horizon)
        # Without switching, the first choice that knows the activity stands.
        self._is_settled |= not self._awaits and (activity is not None or self._gauge_in == math.inf)
        return Plan(program, choice, reason, horizon, survey, settings.policy, activity, work.route)

    def _plan_gauging(self, choice: Candidate, survey: Survey, horizon: int) -> None:
        """Activity matters only if a route that depends on it could repay its switch."""
        matters = len(survey.candidates) > 1 and any(
            other.traits.family == EVENTS
            and other.switch_s + horizon * other.estimate.tick_s < choice.seconds(horizon) + (other is choice)
            for other in survey.candidates
        )
        self._gauge_in = math.inf if not matters else 0.0 if self._gauge_in == math.inf else self._gauge_in
