"""A world's committed state, its past, and the outside changes that it has met or will meet."""

from __future__ import annotations

import bisect
import functools
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, cast

from cwsrkit.errors import ModelError
from cwsrkit.expr.graph import FALSE, Node
from cwsrkit.expr.random import SEED
from cwsrkit.expr.types import Array
from cwsrkit.model.declarations import Catalogue, ParamDeclaration
from cwsrkit.process import in_each_process
from cwsrkit.program.backend import Replica
from cwsrkit.program.lowering import Lowered
from cwsrkit.program.program import Records, State
from cwsrkit.route import gates
from cwsrkit.route.proposal import Work
from cwsrkit.route.router import Router
from cwsrkit.runtime.carrying import carried_over
from cwsrkit.runtime.changes import Change, Logged, Update
from cwsrkit.runtime.checkpoints import Checkpoints, Detour
from cwsrkit.runtime.diagnosis import broken_invariant, failure, refuse_broken_start
from cwsrkit.runtime.first_values import completed
from cwsrkit.runtime.growth import grown
from cwsrkit.runtime.moment import Moment, meaningful_columns
from cwsrkit.runtime.recorder import Probes, Recorder, Segment, recorded_bytes

_NO_RECORDS = Records()
# Asking the system for its free memory takes longer than a small run.
_SMALL_BYTES = 1 << 20


def _tick(entry: Logged) -> int:
    return entry[0]


def _rebuilt(
    router: Router, checkpoints: Checkpoints, changes: list[Logged], tick: int
) -> Mapping[str, Array]:
    """The columns that the rules left at a tick, worked out again on the host."""
    earlier = [entry for entry in changes if entry[0] < tick]
    replay = Timeline(router.for_replay(on_host=True), checkpoints.until(tick), earlier)
    replay._replay(tick)
    return replay.state.moving


class Tuner(Protocol):
    """Evolution. A replay has none, since what evolution did is in the log."""

    def next_pause(self, moment: Moment) -> int: ...

    def attention(self, lowered: Lowered) -> Node: ...

    def react(self, timeline: Timeline, moment: Moment, has_arrived: bool) -> list[Change]: ...


def _params_alike(a: Catalogue, b: Catalogue) -> set[str]:
    """Those for which a value that suits one model suits the other."""
    first, second = (
        {(item.name, item.kind, item.value.shape, item.range) for item in model.all(ParamDeclaration)}
        for model in (a, b)
    )
    return {name for name, *_ in first & second}


class Timeline:
    """A branch and a replay are both a Timeline that starts from a checkpoint, with later changes due."""

    def __init__(
        self, router: Router, checkpoints: Checkpoints, changes: list[Logged], tuner: Tuner | None = None
    ) -> None:
        self.router, self.checkpoints, self.changes, self.tuner = router, checkpoints, changes, tuner
        self.now = self._with_changes(checkpoints.moments[-1])
        # What questions have already worked out about ticks that can no longer change.
        self.answers: dict[str, Any] = {}
        in_each_process(self, Timeline._make_locks)
        self._idle_routers: list[Router] = []
        self._last_visit: Moment | None = None

    def _make_locks(self) -> None:
        # A batch holds `_batch`. An outside change waits for it while holding `_door`, which the run must
        # pass before its next batch: Python's locks are not fair, and one lock would starve the change.
        self._door, self._batch = threading.Lock(), threading.Lock()

    @property
    def state(self) -> State:
        return self.now.state

    @property
    def lowered(self) -> Lowered:
        return self.now.lowered

    @property
    def updates(self) -> Mapping[str, Node]:
        return self.now.lowered.plain.updates

    def meaningful(self, state: State) -> Mapping[str, Array]:
        return meaningful_columns(Moment(self.lowered, state))

    def broken_invariant(self, state: State) -> str | None:
        return broken_invariant(Moment(self.lowered, state))

    def changes_between(self, first: int, last: int) -> list[Logged]:
        changes = self.changes
        return changes[
            bisect.bisect_left(changes, first, key=_tick) : bisect.bisect_right(changes, last, key=_tick)
        ]

    def _with_changes(self, moment: Moment) -> Moment:
        if self.changes and moment.tick <= self.changes[-1][0]:
            for _, change in self.changes_between(moment.tick, moment.tick):
                moment = self._with_room(change.applied(moment))
        return moment

    def _with_room(self, moment: Moment) -> Moment:
        """Derived fields rest on the lists of near pairs, so those must fit in any state that can be read."""
        needs = moment.lowered.reader.needs
        return (grown(moment, list(needs.values()), self.router.memory) if needs else None) or moment

    def commit(self, state: State, seconds: float, inexact_route: str | None = None) -> None:
        # For a Mapping, isinstance takes as long as a small tick.
        if Replica in type(state.moving).__mro__:
            cast(Replica, state.moving).rescue = functools.partial(
                _rebuilt, self.router, self.checkpoints, self.changes, state.tick
            )
        if inexact_route:
            self.checkpoints.note(Detour(self.now.tick, state.tick, inexact_route))
        moment, tick = self._with_room(Moment(self.now.lowered, state)), state.tick
        # After an interrupt, evolution's changes at this tick may be in the log already.
        if (
            self.tuner
            and moment.lowered.evolutions
            and all(c.note is None for _, c in self.changes_between(tick, tick))
        ):
            place = bisect.bisect_left(self.changes, tick, key=_tick)
            self.changes[place:place] = [(tick, change) for change in self.tuner.react(self, moment, True)]
        # One assignment, so an interrupt leaves either the old tick or the new.
        self.now = self._with_changes(moment)
        self.checkpoints.offer(moment, seconds)

    def _make_way(self) -> bool:
        """Deal with what held a tick back, unless that is a check or the caller's own `stop`."""
        larger = grown(self.now, self.lowered.needs, self.router.memory)
        made = self.tuner.react(self, self.now, False) if self.tuner and self.lowered.evolutions else []
        self.now = larger or self.now
        self._log(made)
        return bool(larger or made)

    def _run_batch(
        self, end: int, longest: int, recorder: Recorder | None, stop: Callable[[Lowered], Node] | None
    ) -> bool:
        (lowered, state), changes = self.now, self.changes
        pause, halt = min(end, state.tick + longest), stop(lowered) if stop else FALSE
        if changes and state.tick < changes[-1][0]:
            pause = min(pause, changes[bisect.bisect_right(changes, state.tick, key=_tick)][0])
        if self.tuner and lowered.evolutions:
            pause, halt = min(pause, self.tuner.next_pause(self.now)), halt | self.tuner.attention(lowered)
        if recorder is None:
            program, records = lowered.program((), halt), _NO_RECORDS
        else:
            recorder.follow(self.now)
            program, records = lowered.program(recorder.nodes, halt), recorder.records(state.tick)
        route = None
        if self.checkpoints.detours:
            route, pause = self.checkpoints.route_from(state.tick, pause)
        work = Work(program, state, pause - state.tick, end - state.tick, records, route)
        return work.ticks <= 0 or self.router.run_batch(work, self) or self._make_way()

    def advance(
        self,
        end: int,
        recorder: Recorder | None = None,
        stop: Callable[[Lowered], Node] | None = None,
        longest: int | None = None,
        between: Callable[[], bool] | None = None,
    ) -> bool:
        """Run to tick `end`. False if a check or `stop` held it at an earlier one.

        `between` is called before each batch, of at most `longest` ticks, and ends the run by returning True.
        """
        while self.now.state.tick < end and not (between and between()):
            with self._door:
                pass
            with self._batch:
                if not self._run_batch(end, longest or end, recorder, stop):
                    return False
        return True

    def _log(self, changes: Sequence[Change | Update], result: Moment | None = None) -> None:
        moment = result or self.now
        for change in () if result else changes:
            moment = self._with_room(change.applied(moment))
        place = bisect.bisect_right(self.changes, moment.tick, key=_tick)
        self.changes[place:place], self.now = [(moment.tick, change) for change in changes], moment

    def change(self, changes: Sequence[Change]) -> None:
        """Make outside changes, now."""
        with self._door, self._batch:
            lowered, tick = self.lowered, self.now.tick
            origin = self.checkpoints.moments[0].lowered.catalogue
            alike = {SEED.attr, *_params_alike(origin, lowered.catalogue)} if tick == 0 else set()
            self._restart({change.name: change.values for change in changes if change.name in alike})
            # After an update, a setting is logged as well, so that it outlasts what the update brings.
            if lowered.catalogue is origin:
                changes = [change for change in changes if change.name not in alike]
            for change in changes:
                if change.name in lowered.read_only_at_first and change.name not in alike:
                    raise ModelError(
                        f"parameter {change.name!r} is read only by first values, so changing it at tick "
                        f"{tick} would do nothing. Use world.branch(tick=0, params=...) or a new World."
                    )
            self._log(changes)

    def _restart(self, settings: dict[str, Array]) -> None:
        if not settings:
            return
        lowered, state = self.checkpoints.moments[0]
        if lowered.read_at_first.isdisjoint(settings):
            origin = self._with_room(Moment(lowered, state._replace(fixed={**state.fixed, **settings})))
        else:
            names = [SEED.attr, *(item.name for item in lowered.catalogue.all(ParamDeclaration))]
            origin = completed(lowered, {name: state.fixed[name] for name in names} | settings)
        refuse_broken_start(origin)
        self.checkpoints, self.now = (
            Checkpoints([origin], self.checkpoints.budget),
            self._with_changes(origin),
        )

    def update(self, update: Update) -> None:
        """Changes that a branch has yet to meet were made for another model, and are dropped."""
        with self._door, self._batch:
            self._log([update], carried_over(self.now, update.catalogue, warn=True))
            del self.changes[bisect.bisect_right(self.changes, self.now.tick, key=_tick) :]

    def snapshot(self) -> tuple[Moment, Checkpoints, list[Logged]]:
        """The present, the checkpoints and the log, as they stand between two batches."""
        with self._door, self._batch:
            return self.now, self.checkpoints.until(self.now.tick), list(self.changes)

    def sandbox(self, checkpoints: Checkpoints, changes: list[Logged]) -> Timeline:
        """A replay. It borrows a router, which logs nowhere: two threads must not run one kernel."""
        try:
            router = self._idle_routers.pop()
        except IndexError:
            router = self.router.for_replay()
        return Timeline(router, checkpoints, changes)

    def release(self, replay: Timeline) -> None:
        self._idle_routers.append(replay.router)

    def _replay(self, end: int, recorder: Recorder | None = None) -> None:
        """Only a procedure whose code was not loaded can fail a tick that has been taken before."""
        if not self.advance(end, recorder):
            raise failure(self.now) or AssertionError("a replay met a tick that could not be taken")

    def replay_to(self, tick: int) -> Timeline:
        now, checkpoints, changes = self.snapshot()
        other = self.sandbox(checkpoints.until(tick), changes)
        for known in (self._last_visit, now):
            if known is not None and other.now.tick < known.tick <= tick:
                other.now = known
        other._replay(tick)
        if tick < now.tick:
            self._last_visit = other.now
        return other

    def fork(self, tick: int, keep: Callable[[Change | Update], bool], tuner: Tuner) -> Timeline:
        """An independent timeline at `tick`. Evolution will decide afresh; of other later changes, some are
        kept.
        """
        other = self.replay_to(tick)
        self.release(other)
        other.changes = [
            (when, c) for when, c in other.changes if when <= tick or (c.note is None and keep(c))
        ]
        other.checkpoints.forget_detours(after=tick)
        other.router, other.tuner = self.router.fresh(), tuner
        return other

    def moment_at(self, tick: int) -> Moment:
        now = self.now
        if tick == now.tick:
            return now
        other = self.replay_to(tick)
        self.release(other)
        return other.now

    def recorder(self, probes: Probes, ticks: range, lowered: Lowered) -> Recorder:
        asked = probes(lowered)
        needed = recorded_bytes(asked.values(), ticks)
        if refusal := needed > _SMALL_BYTES and gates.memory(needed, self.router.free_bytes()):
            raise ModelError(
                f"the records of {len(ticks):,} ticks are refused by the {refusal}. "
                f"Ask for fewer fields or fewer ticks (record=, every=, tick=), "
                f"or let a run write them to disk with store=."
            ) from refusal
        return Recorder(lambda other: asked if other is lowered else probes(other), ticks, lowered)

    def observe(self, probes: Probes, ticks: range) -> list[Segment]:
        """The values that nodes had at past ticks."""
        if not ticks:
            return self.recorder(probes, ticks, self.lowered).finish(self.now)
        other = self.replay_to(ticks[0])
        recorder = self.recorder(probes, ticks, other.lowered)
        other._replay(ticks[-1], recorder)
        self.release(other)
        return recorder.finish(other.now)
