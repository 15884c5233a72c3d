"""Proposes batches. A settled plan is made again only when something triggers it."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from cwsrkit.errors import RouteError
from cwsrkit.program.program import Backend, Kernel, Program
from cwsrkit.route import gates, policy
from cwsrkit.route.costs import Costs, Experience
from cwsrkit.route.proposal import Candidate, Plan, Proposal, Work

_PROGRAMS_KEPT = 8
_DWELL_BATCHES = 2
# Of a full batch, while the cost of a tick is only predicted.
_CAUTIOUS_SHARE = 0.03
_REVIEW_S = 1.0


class Planner:
    def __init__(
        self,
        backends: Mapping[str, Backend],
        route: str,
        batch_s: float,
        memory: Callable[[], int],
        costs: Costs,
    ) -> None:
        self._backends, self._route, self._batch_s = backends, route, batch_s
        self._memory, self._costs = memory, costs
        self._kernels: dict[Program, dict[str, Kernel]] = {}
        self._experience = Experience()
        self._dwell = 0
        self._review_in = 0.0
        self._review_at = 0
        self.plan: Plan | None = None

    def kernels(self, program: Program) -> dict[str, Kernel]:
        """Those that are ready for a program, by route."""
        if program not in self._kernels:
            if len(self._kernels) == _PROGRAMS_KEPT:
                del self._kernels[next(iter(self._kernels))]
            self._kernels[program] = {}
        return self._kernels[program]

    def propose(self, work: Work) -> Proposal:
        plan = self.plan
        if (
            plan is None
            or plan.program is not work.program
            or work.horizon > 2 * plan.horizon
            or self._experience.ticks >= self._review_at
            or self._review_in <= 0
        ):
            plan = self.plan = self._replan(work)
        if work.ticks == 1:
            return Proposal(plan, work.state, 1)
        seen = self._experience.tick_s(plan.choice.route)
        affordable = self._batch_s / seen if seen else _CAUTIOUS_SHARE * self._batch_s / plan.choice.tick_s
        if not plan.choice.measured and self._route == "auto":
            affordable = min(affordable, work.horizon * _CAUTIOUS_SHARE + 1)
        return Proposal(plan, work.state, max(1, min(work.ticks, int(affordable))))

    def observe(self, plan: Plan, ticks: int, seconds: float, now: float) -> None:
        self._experience.add(plan.choice.route, ticks, seconds, now)
        self._review_in -= seconds
        if self._dwell:
            self._dwell -= 1
            self._review_in *= bool(self._dwell)
        if not plan.choice.measured and self._experience.is_measured(plan.choice.route):
            self._review_in = 0

    def _survey(self, program: Program) -> tuple[list[Candidate], dict[str, str]]:
        candidates, rejections = [], {}
        ready, free = self.kernels(program), None
        for route in self._backends if self._route == "auto" else [self._route]:
            backend = self._backends[route]
            refusal = gates.backend(backend, program)
            if refusal is None:
                estimate = backend.estimate(program)
                # A kernel that is ready already holds its memory.
                if route not in ready:
                    free = self._memory() if free is None else free
                    refusal = gates.memory(estimate.memory, free)
            if refusal is not None:
                rejections[route] = refusal
                continue
            measured = self._experience.is_measured(route)
            tick_s = (self._experience.tick_s(route) if measured else None) or estimate.tick_s
            prepare_s = 0.0 if route in ready else estimate.prepare_s
            candidates.append(Candidate(route, prepare_s, tick_s, measured, estimate.memory))
        return candidates, rejections

    def _replan(self, work: Work) -> Plan:
        self._experience = self._costs(work.program.size)
        candidates, rejections = self._survey(work.program)
        if not candidates:
            reasons = "".join(f"\n  {route}: {why}" for route, why in rejections.items())
            advice = (
                "Free some memory, or make the model smaller" if self._route == "auto" else "Try route='auto'"
            )
            raise RouteError(
                f"no permitted route can run this model:{reasons}\n{advice}. "
                f"The world is still at tick {work.state.tick}.",
                rejections,
            )
        # With little known to be due, expect as much again as has been run. A switch then comes when the
        # time lost by staying has reached its cost.
        horizon = max(work.horizon, self._experience.ticks)
        current = self.plan.choice.route if self.plan else None
        if self._route == "auto":
            choice, reason = policy.choose(candidates, current, horizon, may_leave=not self._dwell)
        else:
            choice, reason = candidates[0], "it was asked for by name"
        if current not in (None, choice.route):
            self._dwell = _DWELL_BATCHES
        self._review_in, self._review_at = _REVIEW_S, self._experience.ticks + max(horizon // 2, 8)
        return Plan(work.program, choice, reason, horizon, tuple(candidates), rejections)
