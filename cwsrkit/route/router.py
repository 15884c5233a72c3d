"""The Router: propose, admit, execute, commit."""

from __future__ import annotations

import copy
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pandas as pd

from cwsrkit.errors import RouteError, suggest
from cwsrkit.program.program import Backend
from cwsrkit.route import costs, gates
from cwsrkit.route.log import Log
from cwsrkit.route.planner import Planner
from cwsrkit.route.proposal import Authority, Work


class Words(str):
    """Text that a notebook shows as it is, without quotes."""

    def __repr__(self) -> str:
        return str(self)


class Router:
    """Settings for how a World runs. Each World makes its own copy, which is `world.router`.

    `route` is "auto" or the name of one route. `workers` is the size of the `threads` route (by default
    every core that the process may use), and the first of `devices` is the JAX device of the `jax` route.
    A batch of ticks lasts about `batch_s` seconds, which is how long an interrupt may wait.

    `clock` (seconds), `memory` (free bytes) and `backends` (by name) stand in for the real ones.
    """

    def __init__(
        self,
        route: str = "auto",
        *,
        workers: int | None = None,
        devices: Sequence[Any] = (),
        batch_s: float = 0.1,
        clock: Callable[[], float] = time.perf_counter,
        memory: Callable[[], int] = gates.free_memory,
        backends: Mapping[str, Backend] | None = None,
    ) -> None:
        if workers is not None and not (isinstance(workers, int) and 1 <= workers <= 1024):
            raise RouteError(f"workers= must be a whole number from 1 to 1,024, not {workers!r}.")
        if not (isinstance(batch_s, int | float) and 0 < batch_s <= 3600):
            raise RouteError(f"batch_s= must be more than 0 and at most 3,600 seconds, not {batch_s!r}.")
        self.route, self.workers, self.devices, self.batch_s = route, workers, tuple(devices), batch_s
        self.clock, self.memory, self.backends = clock, memory, backends
        # Costs that were not measured on the real machine must not steer other worlds.
        is_usual = clock is time.perf_counter and backends is None and workers is None and not devices
        self._costs = costs.SHARED if is_usual else costs.no_costs()
        self._log = Log()

    def fresh(self, backends: Mapping[str, Backend]) -> Router:
        """A router with these settings and no past, for one world."""
        other = copy.copy(self)
        other.backends = backends = self.backends or backends
        if self.route != "auto" and self.route not in backends:
            advice = suggest(self.route, ["auto", *backends])
            raise RouteError(f"there is no route {self.route!r}. {advice}", {self.route: "no such route"})
        other._log, other._planner = (
            Log(),
            Planner(backends, self.route, self.batch_s, self.memory, self._costs),
        )
        return other

    _planner: Planner

    def run_batch(self, work: Work, authority: Authority) -> bool:
        """Take some of the ticks that are due. False if the first of them cannot be taken."""
        clock, planner = self.clock, self._planner
        began = clock()
        proposal = planner.propose(work)
        plan, route = proposal.plan, proposal.plan.choice.route
        if gates.stale(proposal, work.program, authority.state):
            return True
        entry, kernels = self._log.entry(plan, work.state.tick), planner.kernels(work.program)
        admitted = ready = clock()
        if route not in kernels:
            assert self.backends is not None
            kernels[route] = self.backends[route].prepare(work.program)
            ready = clock()
            entry.switch_cost_s += ready - admitted
        result = kernels[route].run(work.state, proposal.ticks, work.records)
        finished = clock()
        if gates.stale(proposal, work.program, authority.state):
            return True
        taken = result.tick - work.state.tick
        if taken:
            authority.commit(result, finished - ready)
            planner.observe(plan, taken, finished - ready, finished)
        entry.ticks += taken
        entry.predicted_s += taken * plan.choice.tick_s
        entry.actual_s += finished - ready
        entry.overhead_s += admitted - began + clock() - finished
        return taken > 0

    @property
    def log(self) -> pd.DataFrame:
        """A row for each decision, with like ones merged."""
        return self._log.frame()

    def explain(self) -> str:
        """The log, in words."""
        return Words(self._log.text())

    def __repr__(self) -> str:
        return f"Router({self.route!r})\n{self._log.text()}"
