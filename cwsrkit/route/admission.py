"""The plan gate, which finds the candidates, and the dispatch gate, which admits a batch."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

from cwsrkit.program.backend import EVENTS, SERIAL, Backend, Estimate, Refused, Traits
from cwsrkit.program.program import Program
from cwsrkit.route import gates
from cwsrkit.route.costs import Experience
from cwsrkit.route.executor import Executor
from cwsrkit.route.forms import families_of
from cwsrkit.route.memory import leased
from cwsrkit.route.proposal import Candidate, Proposal, Survey, Work
from cwsrkit.route.settings import Settings

# Asking the system for its free memory takes longer than a small run.
_SMALL_BYTES = 1 << 18
# With less work ahead than this, weighing more routes, or reading costs from disk, would not pay.
_LITTLE_WORK_S, _WORTH_RECALLING_S = 2e-3, 0.5
# A survey may take this long, and this share of the work ahead.
_BUDGET_S, _BUDGET_SHARE = 0.05, 0.01
# Classifying takes this long for each node, and may take this share of the work ahead.
_CLASSIFYING_S, _CLASSIFYING_SHARE = 1e-5, 0.02
_NOT_PROPOSED = {
    "forms": "no stage has a form that suits it",
    "workload family": "the run is too short to find out whether the model mostly rests",
}


def bucket_of(route: str, traits: Traits, activity: float | None) -> str:
    return f"{route} at {activity}" if traits.family == EVENTS else route


class Outlook(NamedTuple):
    """`horizon` ticks are expected. They are spread over as many `worlds` as this one, which each enter."""

    horizon: int
    worlds: float
    current: str | None
    experience: Experience
    activity: float | None


class Admission:
    """`barred` has the routes that have failed, with why: for one program, or under None for all."""

    def __init__(self, settings: Settings, backends: Mapping[str, Backend], executor: Executor) -> None:
        self.settings, self.backends, self._executor = settings, backends, executor
        self.barred: dict[tuple[str, Program | None], str] = {}
        self.is_cramped = False
        self._entered_cramped = set[str]()

    def free_bytes(self) -> float:
        return self.settings.memory() - self.settings.reserve_mb * 1e6 - leased()

    def _room(self, route: str, estimate: Estimate, is_ready: bool, is_cramped: bool) -> Refused | None:
        """A kernel that has run holds its memory already, except what it has been spared."""
        needed = (
            estimate.spared * (route in self._entered_cramped)
            if is_ready
            else estimate.memory - estimate.held
        )
        needed -= estimate.spared * is_cramped
        is_small = needed < _SMALL_BYTES and self.settings.backends is None and not self.settings.reserve_mb
        refusal = None if is_small else gates.memory(needed, self.free_bytes())
        return refusal or (None if is_ready else self._room_on_device(estimate, self.backends[route].traits))

    def _room_on_device(self, estimate: Estimate, traits: Traits) -> Refused | None:
        if traits.device is None:
            return None
        free = traits.device.free_bytes() - self.settings.reserve_mb * 1e6
        return gates.memory(estimate.device_memory, free, f" on the {traits.place}")

    def _candidate(self, route: str, work: Work, outlook: Outlook) -> Candidate | Refused | str:
        backend, settings = self.backends.get(route), self.settings
        if backend is None:
            return "backend gate: there is no such route"
        if why := self.barred.get((route, None)) or self.barred.get((route, work.program)):
            return why
        if refusal := gates.unfit(backend, work.program, None if work.route else settings.precision):
            return refusal
        traits, estimate = backend.traits, backend.estimate(work.program)
        is_ready, experience = self._executor.is_ready(route, work.program), outlook.experience
        is_cramped = self.is_cramped or self._room(route, estimate, is_ready, False) is not None
        predicted_s = estimate.tick_s + estimate.activity_s * (outlook.activity or 1.0)
        timing = experience.timing(bucket_of(route, traits, outlook.activity), predicted_s)
        refusal = self._room(route, estimate, is_ready, True) if is_cramped else None
        budget_s = settings.deadline_s and settings.deadline_s - settings.reserve_s
        if refusal := refusal or gates.deadline(timing.worst_s, budget_s):
            return refusal
        switch_s = 0.0 if is_ready or self._executor.has_finished(route, work.program) else estimate.prepare_s
        if route != outlook.current or not is_ready:
            switch_s += outlook.worlds * experience.entry_s.get(route, estimate.enter_s)
        return Candidate(
            route, traits, estimate, timing, switch_s, is_ready, is_cramped, timing.tick_s / predicted_s
        )

    def _routes(self, work: Work, current: str | None) -> list[str]:
        """The present route comes first, so that it is known whatever the budget. A name has its variants."""
        if work.route:
            return [work.route]
        asked = self.settings.route
        routes = [route for route in self.backends if asked in ("auto", route, route.partition("-")[0])]
        return sorted(routes, key=lambda route: route != current) if current else routes

    def _proposal_of(self, family: str, program: Program, ahead_s: float) -> tuple[bool, str]:
        """Whether a family is worth a candidate, and what says so. Short of time for forms, the size does."""
        if not self.settings.forms:
            return True, "backend features"
        if family != SERIAL and _CLASSIFYING_S * len(program.nodes) < _CLASSIFYING_SHARE * ahead_s:
            return family in families_of(program), "forms"
        return family != EVENTS, "workload family"

    def survey(self, work: Work, outlook: Outlook) -> Survey:
        settings, candidates, rejections = self.settings, list[Candidate](), dict[str, str]()
        is_free = settings.route == "auto" and not work.route
        ahead_s, basis, began = math.inf, "the fixed route", settings.clock()
        for route in self._routes(work, outlook.current):
            if candidates and is_free:
                is_little = len(candidates) > 1 and ahead_s < _LITTLE_WORK_S and settings.policy == "latency"
                if is_little or settings.clock() - began > _BUDGET_S + _BUDGET_SHARE * ahead_s:
                    rejections[route] = "not weighed: that would take longer than it could save"
                    continue
                if ahead_s > _WORTH_RECALLING_S:
                    outlook.experience.recall()
                is_proposed, basis = self._proposal_of(
                    self.backends[route].traits.family, work.program, ahead_s
                )
                if not is_proposed:
                    rejections[route] = f"not weighed: {_NOT_PROPOSED[basis]}"
                    continue
            found = self._candidate(route, work, outlook)
            if isinstance(found, Candidate):
                candidates.append(found)
                ahead_s = min(ahead_s, found.seconds(outlook.horizon))
            else:
                rejections[route] = str(found)
        free_bytes = math.nan if ahead_s < _LITTLE_WORK_S else self.free_bytes()
        return Survey(tuple(candidates), rejections, basis, free_bytes)

    def admit(self, proposal: Proposal) -> int:
        """Gives the bytes to lease. What can have changed since the plan is asked again."""
        choice, program = proposal.plan.choice, proposal.plan.program
        if not proposal.is_entry:
            return 0
        is_ready = self._executor.is_ready(choice.route, program)
        if refusal := self._room(choice.route, choice.estimate, is_ready, choice.is_cramped):
            raise refusal
        self._entered_cramped |= {choice.route} if choice.is_cramped else set()
        return 0 if is_ready else choice.estimate.memory - choice.estimate.held

    def admit_to_device(self, proposal: Proposal, generation: int) -> None:
        """A device says how much memory it has only once a kernel has been prepared for it."""
        traits, estimate = proposal.plan.choice.traits, proposal.plan.choice.estimate
        is_new = proposal.is_entry and not proposal.plan.choice.is_ready
        if refusal := gates.stale_replica(traits, generation) or (
            is_new and self._room_on_device(estimate, traits)
        ):
            raise refusal
