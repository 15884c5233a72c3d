"""Makes runs of one model, by whichever way is measured to finish soonest."""

from __future__ import annotations

import math
from collections import Counter, deque
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from cwsrkit.experiment.block import Block
from cwsrkit.experiment.task import Columns, Setup, Task
from cwsrkit.experiment.ways import Cost, Way, ways_for
from cwsrkit.program.backend import Refused
from cwsrkit.program.lowering import Lowered, kept_with_lowering
from cwsrkit.runtime.backends import router_for

BLOCK_BYTES = 32_000_000
MOST_IN_A_BLOCK = 4096
# How long a way runs before the choice is made again: once it has been measured, and until then.
_BATCH_S, _TRIAL_S = 0.1, 0.004
# A prediction may be this many times too high, and trying it out may cost this share of the work ahead.
_DOUBT, _TRIAL_SHARE = 2.5, 0.1
_MARGIN, _FAR_MORE, _BUSY = 0.05, 4, 16


@dataclass
class _Samples:
    """Seconds for each run. The first batch pays for compiling, so it takes two to make a measurement."""

    seen: deque[float] = field(default_factory=lambda: deque(maxlen=5))
    most_runs: int = 0

    @property
    def run_s(self) -> float | None:
        return min(self.seen) if len(self.seen) > 1 else None

    def run_s_among(self, waiting: int, predicted_s: float) -> float | None:
        """A few quick runs measure mostly the cost of starting a batch, and say little of many more."""
        run_s = self.run_s or 0
        # On a busy machine, starting a batch can take longer than a trial should.
        is_slight = self.most_runs * min(run_s, max(predicted_s, run_s / _BUSY)) < _TRIAL_S
        return None if is_slight and _FAR_MORE * self.most_runs <= waiting else self.run_s


@kept_with_lowering
def _samples(lowered: Lowered, *conditions: Hashable) -> _Samples:
    """Later sweeps of the same model start from what earlier ones measured."""
    return _Samples()


class Runner:
    """A compilation is weighed against the `runs` that are expected in all, `at_once` in a call."""

    def __init__(
        self, task: Task, route: Any, runs: int, workers: int | None = None, at_once: int | None = None
    ) -> None:
        self.task, self._router = task, router_for(route)
        self._runs, self._made, self._workers = runs, 0, workers
        self._at_once = at_once or runs
        self.counts: Counter[str] = Counter()
        self._adopt(task.now)

    def _adopt(self, setup: Setup) -> None:
        ways = ways_for(setup, self._router, self._at_once, self._workers)
        self._setup, self._careful, self._ready = setup, ways[-1], set[str]()
        self._ways = [way for way in ways if not way.refusal()]
        self._way = self._ways[0]

    def _history(self, way: Way) -> _Samples:
        router, setup = self._router, self._setup
        conditions = router.clock, router.devices, router.route, setup.program, self.task.span
        return _samples(setup.lowered, way.name, way.width, *conditions)

    def _measured(self, way: Way, waiting: int) -> float | None:
        """A cluster's first tasks are small, so what counts is how many runs will soon come at once."""
        coming = max(waiting, min(self._at_once, self._runs - self._made))
        return self._history(way).run_s_among(coming, way.predicted(coming).run_s)

    def _cost(self, way: Way, runs: int, waiting: int) -> Cost:
        """Fewer runs than a way's width take as long as that many."""
        measured = self._measured(way, waiting)
        prepare_s, run_s = way.predicted(runs) if measured is None else (0.0, measured)
        return Cost(prepare_s * (way.name not in self._ready), run_s * max(1, way.width / waiting))

    def _choose(self, waiting: int) -> Way:
        if self._router.route != "auto" or (
            self._way.name in self._ready and not self._history(self._way).run_s
        ):
            return self._way
        # With no end in sight, expect as many again as have been made.
        ahead = self._runs - self._made if self._made < self._runs else self._made
        costs = {way.name: self._cost(way, ahead, waiting) for way in self._ways}
        totals = {name: cost.prepare_s + ahead * cost.run_s for name, cost in costs.items()}
        best = min(self._ways, key=lambda way: totals[way.name] * (1 - _MARGIN * (way is self._way)))
        if self._measured(best, waiting) is None:
            return best
        for way in self._ways:
            cost = costs[way.name]
            is_unknown = self._measured(way, waiting) is None
            is_promising = is_unknown and cost.run_s < _DOUBT * costs[best.name].run_s
            trial_s = cost.prepare_s + 2 * max(_TRIAL_S, way.width * cost.run_s)
            if is_promising and trial_s < _TRIAL_SHARE * totals[best.name]:
                return way
        return best

    def _batch(self, block: Block, columns: Columns, most: int) -> None:
        way = self._way = self._choose(most)
        history, clock = self._history(way), self._router.clock
        if way.name not in self._ready:
            way.prepare()
            self._ready.add(way.name)
        run_s = max(min(history.seen, default=0) or way.predicted(most).run_s, 1e-9)
        count = math.ceil((_BATCH_S if history.run_s else _TRIAL_S) / run_s / way.width) * way.width
        runs = range(block.done, min(most, block.done + count))
        began = clock()
        left = way.run(block, columns, runs)
        self._careful.run(block, columns, left)
        history.seen.append((clock() - began) / max(len(runs), way.width))
        history.most_runs = max(history.most_runs, len(runs))
        self.counts += Counter({way.name: len(runs) - len(left)}) + Counter({self._careful.name: len(left)})
        block.done, self._made = runs.stop, self._made + len(runs)

    @property
    def most_runs(self) -> int:
        """In one block."""
        return max(self._way.width, min(MOST_IN_A_BLOCK, BLOCK_BYTES // max(1, self._setup.record_bytes)))

    def run(self, columns: Columns, seconds: float = math.inf) -> Block:
        """At least the first run of `columns`, and as many more as fit in one block and in `seconds`."""
        if self.task.now is not self._setup:
            self._adopt(self.task.now)
        most = min(len(next(iter(columns.values()))), self.most_runs)
        block, clock = Block(self._setup, most), self._router.clock
        deadline = clock() + seconds
        while not block.done or (block.done < most and clock() < deadline and self.task.now is self._setup):
            try:
                self._batch(block, columns, most)
            except Refused:
                # A device was missing, full or lost. The router has its own remedies for a single run.
                if self._way is self._careful:
                    raise
                self._ways.remove(self._way)
                self._way = self._ways[0]
        return block
