"""What the controls do to a world, and what the panels are looking at. Nothing here draws."""

from __future__ import annotations

import contextlib
import math
import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from cwsrkit.errors import Error, ModelError
from cwsrkit.fields.layout import Layout
from cwsrkit.runtime import running
from cwsrkit.runtime.changes import parameter_change
from cwsrkit.runtime.moment import Moment
from cwsrkit.runtime.timeline import Timeline
from cwsrkit.widgets.lanes import Lane, wording
from cwsrkit.widgets.markup import shortened

if TYPE_CHECKING:
    from cwsrkit.world import World

# A world that the dashboard plays stops this long after the browser last asked for a frame.
LEASE_S = 5.0
# The scales and labels that the panels are narrowed to, coarsest first.
Within = tuple[tuple[str, Any], ...]


def within_text(within: Within) -> str:
    return ", ".join(f"{name} = {shortened(str(label))}" for name, label in within)


@dataclass(frozen=True, eq=False)
class Sight:
    """What one frame shows: `world` at `tick`, and beside it the `original` if the world is a branch."""

    world: World
    original: World | None
    now: Moment
    tick: int
    within: Within
    is_moving: bool
    is_flat_out: bool
    _moments: dict[int, Moment] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def _at(self, world: World, tick: int) -> Moment:
        # Several panels ask at once, and the past is replayed for the first alone.
        with self._lock:
            if id(world) not in self._moments:
                self._moments[id(world)] = world._timeline.moment_at(min(tick, world.tick))
            return self._moments[id(world)]

    @property
    def moment(self) -> Moment:
        return self.now if self.tick == self.now.tick else self._at(self.world, self.tick)

    @property
    def moments(self) -> list[Moment]:
        """The world's, and then the original's."""
        return [self.moment, *([] if self.original is None else [self._at(self.original, self.tick)])]

    @property
    def timelines(self) -> list[Timeline]:
        return [world._timeline for world in (self.world, self.original) if world]

    @property
    def last(self) -> int:
        return max(world.tick for world in (self.world, self.original) if world)


class Session:
    """Each method returns at once. What may take time is done in order, by `commands`."""

    def __init__(self, world: World, ticks_per_second: float) -> None:
        self.world, self.ticks_per_second = world, ticks_per_second
        self.branch: World | None = None
        self.branched_at = 0
        # None follows the present.
        self.viewed: float | None = None
        self.within: Within = ()
        # Parameters as the user left them, which a reset keeps.
        self.settings: dict[str, Any] = {}
        self.commands, self.catching_up = Lane(self.report), Lane(self._report_original)
        self._message: tuple[str, Moment | None] = ("", None)
        self._wants_play = self._has_started = False
        self._original_failed_at: Moment | None = None
        self._last_beat, self._last_now = time.monotonic(), world._timeline.now

    @property
    def active(self) -> World:
        return self.branch or self.world

    @property
    def tick(self) -> int:
        return self._tick_in_view(self.active.tick)

    def _tick_in_view(self, now: int) -> int:
        viewed = self.viewed
        return now if viewed is None else min(int(viewed), now)

    @property
    def is_playing(self) -> bool:
        clock = self.active._clock
        return self._wants_play or (clock.is_playing and not clock.is_stopping)

    @property
    def is_busy(self) -> bool:
        is_working = not (self.commands.is_idle and self.catching_up.is_idle)
        return self._wants_play or self.active.playing or is_working

    @property
    def message(self) -> str:
        """It lasts until the world moves on or is changed."""
        (text, about), error = self._message, self.active._clock.error
        return wording(error) if error else text if about is self.active._timeline.now else ""

    def report(self, text: str) -> None:
        self._message = text, self.active._timeline.now

    def _report_original(self, text: str) -> None:
        self._original_failed_at = self.world._timeline.now
        self.pause()
        self.active._clock.wait(LEASE_S)
        self.report(f"In the original world: {text}")

    def _command(self, job: Callable[[], object], key: Hashable = None) -> None:
        self._message = "", None
        self.commands.submit(job, key)

    def _halt(self) -> None:
        # A failure that is still to be raised has been on show.
        with contextlib.suppress(Error):
            self.active.pause()

    def play(self) -> None:
        self._wants_play, self._has_started, self._last_beat = True, False, time.monotonic()

    def pause(self) -> None:
        self._wants_play = False
        self.active._clock.stop()
        self.commands.submit(lambda: self.active._clock.stop(), "clock")

    def stop_own_play(self) -> None:
        """A world that was set playing from Python plays on."""
        if self._wants_play:
            self.pause()

    def _start(self) -> None:
        self._halt()
        self.set_speed(self.ticks_per_second)
        self.active._clock.play(math.inf, LEASE_S)

    def set_speed(self, ticks_per_second: float) -> None:
        self.active.speed = ticks_per_second * self.active._lowered.clock.dt
        self.ticks_per_second = ticks_per_second

    def seek(self, tick: float) -> None:
        # A batch that is under way will carry the world past the tick that was asked for.
        is_present = tick >= self.active.tick and not self.active.playing
        self.pause()
        self.viewed = None if is_present else min(max(int(tick), 0), self.active.tick)

    def step(self) -> None:
        if self.tick < self.active.tick and self.viewed is not None:
            self.seek(self.tick + 1)
            return

        def take() -> None:
            self._halt()
            self.active.step()

        self.pause()
        self.viewed = None
        self._command(take)

    def reset(self) -> None:
        def restart() -> None:
            self._halt()
            self.branch = None
            self._halt()
            self.world.reset()
            for name, value in self.settings.items():
                if name in self.world.params:
                    self.world.set(name, value)

        self.pause()
        self.viewed, self.within = None, ()
        self._command(restart)

    def set_parameter(self, name: str, value: Any) -> None:
        """In the present. One that only first values read waits for a reset."""

        def change() -> None:
            world = self.active
            if world.tick and name in world._lowered.read_only_at_first:
                parameter_change(world._lowered, name, value)
            elif world is self.branch and any(
                due.name == name for _, due in world._timeline.changes_between(world.tick + 1, 2**62)
            ):
                # Otherwise the original's later change would undo this one.
                self._halt()
                self.branch, self._has_started = world.branch(params={name: value}), False
            else:
                world.set(name, value)
            self.settings = self.settings | {name: value}

        self.viewed = None
        self._command(change, ("set", name))

    def set_routing(self, setting: str, name: str) -> None:
        """`setting` is "route" or "policy"."""
        self._command(lambda: self.active.router.use(**{setting: name}), setting)

    def branch_here(self) -> None:
        tick = None if self.viewed is None else self.tick

        def fork() -> None:
            self._halt()
            branch = self.active.branch(tick)
            self.branch, self.branched_at, self.viewed = branch, branch.tick, None

        self.pause()
        self._command(fork, "branch")

    def drop_branch(self) -> None:
        def drop() -> None:
            self._halt()
            params = self.world.params
            self.settings = {
                name: value for name, value in self.settings.items() if params.get(name) == value
            }
            self.branch, self.viewed = None, None

        self.pause()
        self._command(drop, "branch")

    def narrow(self, scale: Layout, label: Any) -> None:
        coarser = {other.name for other in scale.lineage[1:]}
        self.within = (*(pair for pair in self.within if pair[0] in coarser), (scale.name, label))

    def _keep_playing(self, elapsed_s: float) -> None:
        clock = self.active._clock
        if self.viewed is not None:
            later = self.viewed + self.ticks_per_second * max(elapsed_s, 1e-9)
            self.viewed = later if later < self.active.tick else None
        elif not self.commands.is_idle:
            clock.renew(LEASE_S)
        elif not self._has_started or clock.has_lapsed:
            self._has_started = True
            self._command(self._start, "clock")
        elif clock.is_playing:
            clock.renew(LEASE_S)
        else:
            self._wants_play = False
            try:
                clock.wait()
                running.refuse_past_inputs(self.active._lowered, self.active.tick, 1)
            except Exception as error:
                self.report(wording(error))

    def _catch_up(self, end: int) -> None:
        with self.world._running:
            running.refuse_past_inputs(self.world._lowered, self.world.tick, 1)
            running.take_batch(self.world._timeline, end - self.world.tick)

    def beat(self) -> Sight:
        """Move on to the next frame."""
        elapsed_s, self._last_beat = time.monotonic() - self._last_beat, time.monotonic()
        if self._wants_play:
            self._keep_playing(min(elapsed_s, 1.0))
        branch = self.branch
        world = branch or self.world
        now, last = world._timeline.now, self._last_now
        self._last_now = now
        is_behind = self.world.tick < now.tick and self._original_failed_at is not self.world._timeline.now
        if branch and is_behind and self.catching_up.is_idle:
            self.catching_up.submit(lambda: self._catch_up(branch.tick))
        try:
            for name, label in self.within:
                now.lowered.reader.layout(name).ids_of(label, now.state)
        except ModelError:
            self.within = ()
        tick = self._tick_in_view(now.tick)
        # A cell or a script may be running it, with no clock.
        is_driven = now.tick > last.tick + 1 and not world.playing
        is_flat_out = is_driven or (world.playing and world._clock.is_flat_out)
        return Sight(
            world, branch and self.world, now, tick, self.within, self.is_playing or is_driven, is_flat_out
        )
