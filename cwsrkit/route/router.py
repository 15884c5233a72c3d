"""The Router: propose, admit, execute, commit."""

from __future__ import annotations

import copy
import dataclasses
import time
from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from cwsrkit.errors import RouteError, suggest
from cwsrkit.program.backend import BITWISE, Backend, Failure, Refused
from cwsrkit.program.program import State
from cwsrkit.route import costs, gates
from cwsrkit.route.admission import Admission
from cwsrkit.route.committing import verify
from cwsrkit.route.executor import Executor
from cwsrkit.route.log import Decision, Log, Words
from cwsrkit.route.memory import LEASES
from cwsrkit.route.planner import NoRoute, Planner
from cwsrkit.route.policy import POLICIES
from cwsrkit.route.proposal import Authority, Phase, Proposal, Work
from cwsrkit.route.recovery import RECOVERIES, Scene
from cwsrkit.route.settings import Settings

Backends = Mapping[str, Backend]
_MOST_RETRIES = 24
_ADVICE = {
    "memory gate": "Free some memory, lower reserve_mb=, or make the model smaller",
    "deadline gate": "Raise deadline_s=, or make the model smaller",
}


class Router(Settings):
    """How a World runs. Each World makes its own copy, which is `world.router`.

    `route` is "auto" or the name of one. `policy` says what `auto` saves: "latency", "render", "energy",
    "memory", "risk" or "balanced". `precision` is "bitwise", or "bounded" or "statistical", which let XLA use
    its own `exp` and the like. `workers` is the size of `threads`. `devices` lists what JAX may use: "cpu",
    "gpu" or its own devices. Unless `resident`, the state comes back from a GPU after every batch.

    A batch lasts about `batch_s`. With `deadline_s`, a route whose tick may take longer is refused.
    `reserve_s` and `reserve_mb` are left for a notebook or a host loop. `forms`, `switching` and `background`
    (compiling) can be turned off.

    `clock`, `memory` and `backends` stand in for the real ones, and `witness` is shown each proposal at each
    phase of its life.
    """

    _make_backends: Callable[[Settings], Backends] | None = None
    _costs: costs.Costs | None = None
    backends: Any

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _SETTINGS and self._make_backends:
            raise RouteError(
                f"a world's router does not take a new {name} by assignment. "
                "Call world.router.use(route, policy), or make a World with another ck.Router."
            )
        object.__setattr__(self, name, value)

    def fresh(self, make_backends: Callable[[Settings], Backends] | None = None, **changed: Any) -> Router:
        """A router with these settings and no past, for one world. No two threads may share a kernel."""
        given = self._admission.settings if self._make_backends else self
        settings = Settings.__new__(Settings)
        vars(settings).update({name: getattr(given, name) for name in _SETTINGS}, **changed)
        other = copy.copy(self)
        vars(other).update(vars(settings), _make_backends=self._make_backends or make_backends)
        other._start(settings)
        return other

    def for_replay(self, on_host: bool = False) -> Router:
        """Ticks that have been taken must be taken again exactly, however long that takes."""
        settings, changed = self._admission.settings, dict[str, Any]()
        named = self.backends.get(settings.route)
        if named and (named.traits.device is not None or named.traits.contract != BITWISE):
            changed["route"] = "auto"
        if on_host:
            changed["backends"] = settings.backends and {
                name: backend for name, backend in settings.backends.items() if backend.traits.device is None
            }
            changed["devices"] = ("cpu",)
        return self.fresh(precision=BITWISE, deadline_s=None, witness=None, **changed)

    def _start(self, settings: Settings) -> None:
        assert self._make_backends is not None
        vars(self)["backends"] = backends = settings.backends or self._make_backends(settings)
        self._require_route(settings.route)
        is_real = settings.clock is time.perf_counter and settings.backends is None
        self._costs = self._costs or (costs.SHARED if is_real else costs.private_costs())
        self._executor = Executor(backends)
        self._admission = Admission(settings, backends, self._executor)
        self._planner = Planner(self._admission, self._executor, self._costs)
        self._log, self._retries, self._had_no_route = Log(), 0, False

    def _require_route(self, route: str) -> None:
        if route != "auto" and not (isinstance(route, str) and route in self.backends):
            raise RouteError(
                f"there is no route {route!r}. {suggest(route, self.routes)}", {str(route): "no such route"}
            )

    @property
    def routes(self) -> list[str]:
        """The names that `use` takes. One that is listed may still be refused on this machine."""
        return ["auto", *(name for name in self.backends or () if "-" not in name)]

    @property
    def policies(self) -> list[str]:
        """The names that `policy` takes."""
        return list(POLICIES)

    def use(self, route: str | None = None, policy: str | None = None) -> None:
        """Take another route, or follow another policy, from the next batch on."""
        if self._make_backends is None:
            raise RouteError("use() is for world.router. For a new World, make a ck.Router(route, policy=).")
        self._require_route(route or self.route)
        settings = dataclasses.replace(
            self._admission.settings, route=route or self.route, policy=policy or self.policy
        )
        self._admission.settings = settings
        vars(self).update(route=settings.route, policy=settings.policy)
        self._planner.switching.forget()
        self._planner.review()

    def free_bytes(self) -> float:
        """Of the host's memory, less the reserve and what batches in flight have been promised."""
        return self._admission.free_bytes()

    def _reach(self, proposal: Proposal, phase: Phase) -> None:
        proposal.phase = phase
        if self.witness is not None:
            self.witness(proposal)

    def run_batch(self, work: Work, authority: Authority) -> bool:
        """Take some of the ticks that are due, or recover. False if the first of them cannot be taken."""
        began, proposal = self.clock(), None
        try:
            proposal = self._planner.propose(work)
            return self._carry_out(proposal, work, authority, began)
        except Refused as refusal:
            self._recover(refusal, proposal, work, authority)
        except MemoryError as error:
            self._recover(gates.refusal("memory", f"it ran out ({error})"), proposal, work, authority)
        except BaseException:
            if proposal is not None and proposal.phase is not Phase.COMMITTED:
                proposal.phase = Phase.CANCELLED
            raise
        finally:
            LEASES.pop(proposal, None)
        return True

    def _carry_out(self, proposal: Proposal, work: Work, authority: Authority, began: float) -> bool:
        clock, reach, plan = self.clock, self._reach, proposal.plan
        choice = plan.choice
        reach(proposal, _PROPOSED)
        if refusal := gates.stale(proposal, authority):
            raise refusal
        lease = self._admission.admit(proposal)
        reach(proposal, _CHECKED)
        LEASES[proposal] = lease
        reach(proposal, _RESERVED)
        entry = self._log.entry(plan, work.state.tick)
        admitted = ready = clock()
        kernel, generation = self._executor.prepared(choice.route, plan.program)
        if proposal.is_entry:
            ready = clock()
            entry.switch_cost_s += ready - admitted
        reach(proposal, _DISPATCHING)
        if choice.traits.device is not None:
            self._admission.admit_to_device(proposal, generation)
        reach(proposal, _IN_FLIGHT)
        result = kernel.run(work.state, proposal.ticks, work.records)
        finished = clock()
        reach(proposal, _COMPLETED)
        verify(proposal, result, generation, authority, self._admission)
        reach(proposal, _VERIFIED)
        if result.tick == work.state.tick:
            return self._halted(proposal)
        if refusal := gates.stale(proposal, authority):
            raise refusal
        verified = clock()
        authority.commit(
            result, finished - ready, None if choice.traits.contract == BITWISE else choice.route
        )
        proposal.phase, committed = _COMMITTED, clock()
        self._account(entry, proposal, result, finished - ready, committed)
        entry.actual_s += committed - verified
        entry.overhead_s += admitted - began + verified - finished + clock() - committed
        reach(proposal, _COMMITTED)
        return True

    def _halted(self, proposal: Proposal) -> bool:
        """Only exact maths can say why a tick fails, so another route has the last word."""
        if proposal.plan.choice.traits.contract != BITWISE and not proposal.plan.forced:
            raise gates.refusal(
                "precision", "it stopped at a tick that exact maths must judge", Failure.COMMIT_REJECTED
            )
        proposal.phase = Phase.REFUSED_AT_COMMIT
        return False

    def _account(
        self, entry: Decision, proposal: Proposal, result: State, seconds: float, now: float
    ) -> None:
        choice, ticks = proposal.plan.choice, result.tick - proposal.state.tick
        self._planner.observe(proposal, result, seconds, now)
        if self._retries:
            self._retries, self._had_no_route = 0, False
        entry.ticks += ticks
        if (device := choice.traits.device) is not None:
            entry.bytes_moved, device.bytes_moved = entry.bytes_moved + device.bytes_moved, 0
        if proposal.is_entry and choice.estimate.enter_s:
            entry.switch_cost_s += seconds
        else:
            entry.predicted_s += ticks * choice.timing.tick_s
            entry.actual_s += seconds

    def _recover(self, refusal: Refused, proposal: Proposal | None, work: Work, authority: Authority) -> None:
        recovery, route = RECOVERIES[refusal.failure], proposal.plan.choice.route if proposal else None
        self._log.failed(work.state.tick, proposal, refusal, recovery.words)
        self._retries += 1
        self._planner.restart()
        if proposal is not None:
            proposal.phase = proposal.phase if proposal.phase is _COMMITTED else recovery.exit
            self._planner.replaces = proposal.number
        is_hopeless, self._had_no_route = (
            self._had_no_route and isinstance(refusal, NoRoute),
            isinstance(refusal, NoRoute),
        )
        if not is_hopeless and self._retries <= _MOST_RETRIES:
            recovery.act(
                Scene(self._planner, self._admission, self._executor, work.program, route, str(refusal))
            )
            return
        # The user may mend the cause, so the next call starts with a clean slate.
        self._admission.barred.clear()
        self._retries, self._had_no_route, self._admission.is_cramped = 0, False, False
        reasons = refusal.reasons or {route or self.route: str(refusal)}
        advice = [words for gate, words in _ADVICE.items() if any(gate in why for why in reasons.values())]
        advice += ["Try route='auto'"] * (self.route != "auto")
        listed = "".join(f"\n  {name}: {why}" for name, why in reasons.items())
        raise RouteError(
            f"no permitted route can run this model:{listed}\n{''.join(f'{words}. ' for words in advice)}"
            f"The world is still at tick {authority.state.tick}.",
            reasons,
        ) from refusal.__cause__

    @property
    def _known(self) -> Log:
        return self._log if self._make_backends else Log()

    @property
    def log(self) -> pd.DataFrame:
        """A row for each stretch of ticks on one route, with the `reason` for it and what it cost.

        It keeps the last 10,000. Replays for history and explanations are not logged.
        """
        return self._known.frame()

    @property
    def candidates(self) -> pd.DataFrame:
        """Each route as the latest decision saw it: its cost, or the gate that refused it."""
        return self._known.candidates()

    @property
    def failures(self) -> pd.DataFrame:
        """A row for each proposal that failed, with what was done about it."""
        return self._known.failures()

    def explain(self) -> str:
        """The log, the candidates and the forms of the model's stages, in words."""
        return Words(self._known.text(self._planner.gauge.sparse_share if self._make_backends else 0.0))

    def __repr__(self) -> str:
        return f"Router({self.route!r}, policy={self.policy!r})\n{self.explain()}"


_SETTINGS = frozenset(field.name for field in dataclasses.fields(Settings))
# Reaching an enum's member through its class is slow, beside a step of a few microseconds.
_PROPOSED, _CHECKED, _RESERVED, _DISPATCHING, _IN_FLIGHT, _COMPLETED, _VERIFIED, _COMMITTED = list(Phase)[:8]
