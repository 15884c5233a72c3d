"""A world's committed state, its past, and the outside changes that it has met or will meet."""

from __future__ import annotations

import bisect
import threading
from collections.abc import Callable, Sequence

from cwsrkit.errors import ModelError
from cwsrkit.expr.graph import FALSE, Node
from cwsrkit.expr.random import SEED
from cwsrkit.expr.types import Array
from cwsrkit.model.declarations import ParamDeclaration
from cwsrkit.program.lowering import Lowered
from cwsrkit.program.program import Records, State
from cwsrkit.route import gates
from cwsrkit.route.proposal import Work
from cwsrkit.route.router import Router
from cwsrkit.runtime.changes import Change
from cwsrkit.runtime.checkpoints import Checkpoints
from cwsrkit.runtime.first_state import first_state
from cwsrkit.runtime.recorder import Recorder, recorded_bytes

_NO_RECORDS = Records()
# Asking the system for its free memory takes longer than a small run.
_SMALL_BYTES = 1 << 20

Logged = tuple[int, Change]


def _tick(entry: Logged) -> int:
    return entry[0]


class Timeline:
    """A branch and a replay are both a Timeline that starts from a checkpoint, with later changes due."""

    def __init__(
        self, lowered: Lowered, router: Router, checkpoints: Checkpoints, changes: list[Logged]
    ) -> None:
        self.lowered, self.router = lowered, router
        self.checkpoints, self.changes = checkpoints, changes
        self.state = self._with_changes(checkpoints.states[-1])
        # A batch holds `_batch`. An outside change waits for it while holding `_door`, which the run must
        # pass before its next batch: Python's locks are not fair, and one lock would starve the change.
        self._door, self._batch = threading.Lock(), threading.Lock()
        self._replay_router: Router | None = None
        self._last_visit: State | None = None

    def changes_at(self, tick: int) -> list[Change]:
        changes = self.changes
        first = bisect.bisect_left(changes, tick, key=_tick)
        return [change for _, change in changes[first : bisect.bisect_right(changes, tick, key=_tick)]]

    def _with_changes(self, state: State) -> State:
        if self.changes and state.tick <= self.changes[-1][0]:
            for change in self.changes_at(state.tick):
                state = change.applied(state)
        return state

    def commit(self, state: State, seconds: float) -> None:
        # One assignment, so an interrupt leaves either the old tick or the new.
        self.state = self._with_changes(state)
        self.checkpoints.offer(state, seconds)

    def advance(
        self,
        end: int,
        recorder: Recorder | None = None,
        stop: Node = FALSE,
        longest: int | None = None,
        between: Callable[[], bool] | None = None,
    ) -> bool:
        """Run to tick `end`. False if a check or `stop` held it at an earlier one.

        `between` is called before each batch, of at most `longest` ticks, and ends the run by returning True.
        """
        program = self.lowered.program(recorder.probes if recorder else (), stop)
        while self.state.tick < end and not (between and between()):
            with self._door:
                pass
            with self._batch:
                state, changes, pause = self.state, self.changes, end
                if changes and state.tick < changes[-1][0]:
                    pause = min(end, changes[bisect.bisect_right(changes, state.tick, key=_tick)][0])
                ticks = min(pause - state.tick, longest or pause)
                records = recorder.records(state.tick) if recorder else _NO_RECORDS
                work = Work(program, state, ticks, end - state.tick, records)
                if ticks > 0 and not self.router.run_batch(work, self):
                    return False
        return True

    def change(self, changes: Sequence[Change]) -> None:
        """Make outside changes, now."""
        with self._door, self._batch:
            lowered, state = self.lowered, self.state
            settings = {
                change.name: change.values for change in changes if change.name not in lowered.quantities
            }
            if state.tick == 0 and settings:
                self._restart(settings)
                changes, state = [change for change in changes if change.name not in settings], self.state
            for change in changes:
                if change.name in lowered.read_only_at_first:
                    raise ModelError(
                        f"parameter {change.name!r} is read only by first values, so changing it at tick "
                        f"{state.tick} would do nothing. Use world.branch(tick=0, params=...) or a new World."
                    )
                state = change.applied(state)
            place = bisect.bisect_right(self.changes, state.tick, key=_tick)
            self.changes[place:place], self.state = [(state.tick, change) for change in changes], state

    def _restart(self, settings: dict[str, Array]) -> None:
        origin = self.checkpoints.states[0]
        if self.lowered.read_at_first.isdisjoint(settings):
            origin = origin._replace(fixed={**origin.fixed, **settings})
        else:
            names = [SEED.attr, *(item.name for item in self.lowered.catalogue.all(ParamDeclaration))]
            origin = first_state(self.lowered, {name: origin.fixed[name] for name in names} | settings)
        self.checkpoints, self.state = self.checkpoints.restarted(origin), self._with_changes(origin)

    def fork(self, tick: int, router: Router | None = None) -> Timeline:
        """An independent timeline at `tick`. Without a router it is a replay, which logs no decisions."""
        with self._door, self._batch:
            if self._replay_router is None:
                self._replay_router = self.router.fresh({})
            other = Timeline(
                self.lowered, self._replay_router, self.checkpoints.until(tick), list(self.changes)
            )
            for known in (self._last_visit, self.state):
                if known is not None and other.state.tick < known.tick <= tick:
                    other.state = known
            is_past = tick < self.state.tick
            # The replay's router is lent, since two threads must not run one kernel.
            self._replay_router = None
        other._replay(tick)
        if is_past:
            self._last_visit = other.state
        if router is not None:
            self._replay_router, other.router = other.router, router
        return other

    def _replay(self, end: int, recorder: Recorder | None = None) -> None:
        reached = self.advance(end, recorder)
        assert reached, "a replay met a tick that could not be taken"

    def state_at(self, tick: int) -> State:
        state = self.state
        if tick == state.tick:
            return state
        other = self.fork(tick)
        self._replay_router = other.router
        return other.state

    def recorder(self, nodes: Sequence[Node], ticks: range) -> Recorder:
        needed = recorded_bytes(nodes, ticks)
        refusal = needed > _SMALL_BYTES and gates.memory(needed, self.router.memory())
        if refusal:
            raise ModelError(
                f"the records of {len(ticks):,} ticks are refused by the {refusal}. "
                f"Ask for fewer fields or fewer ticks (record=, every=, tick=)."
            )
        return Recorder(nodes, ticks)

    def observe(self, nodes: Sequence[Node], ticks: range) -> dict[Node, Array]:
        """The values that nodes had at past ticks."""
        recorder = self.recorder(nodes, ticks)
        if not ticks:
            return recorder.finish(self.state)
        other = self.fork(ticks[0])
        other._replay(ticks[-1], recorder)
        self._replay_router = other.router
        return recorder.finish(other.state)
