"""Past states, from which any tick can be reached by replay."""

from __future__ import annotations

import bisect
from typing import NamedTuple

from cwsrkit.program.backend import Replica
from cwsrkit.runtime.moment import Moment

# Seconds of work between checkpoints, until the budget thins them. It bounds the wait for a past tick.
_SPACING_S = 0.15
# A state that is kept must be replaced by fresh pages, which is slow. This holds that to about a tenth.
_SECONDS_FOR_EACH_BYTE = 1e-8
_OVERHEAD_BYTES = 4096
_FEWEST = 3


class Detour(NamedTuple):
    """Ticks that were taken with a backend's own maths, which only the same route can replay."""

    start: int
    end: int
    route: str


class Checkpoints:
    """Each is a state as the rules left it, before the outside changes of its tick.

    The first is always kept, and with it as many others as fit in `budget` bytes, and at least two.
    """

    def __init__(self, moments: list[Moment], budget: int, detours: tuple[Detour, ...] = ()) -> None:
        self.moments, self.budget, self.detours = moments, budget, detours
        self._spacing_s = _SPACING_S
        self._since_s = 0.0

    def offer(self, moment: Moment, seconds: float) -> None:
        """`seconds` is the work that it took to reach this state from the last one offered."""
        self._since_s += seconds
        size = moment.lowered.plain.size.written_bytes
        if self._since_s < max(self._spacing_s, size * _SECONDS_FOR_EACH_BYTE):
            return
        moments, earlier = self.moments, self.moments[-1].state.fixed
        # A column that was set from outside is kept too.
        size += sum(item.nbytes for name, item in moment.state.fixed.items() if item is not earlier.get(name))
        room = 1 + self.budget // (size + _OVERHEAD_BYTES)
        while len(moments) >= max(room, _FEWEST):
            moments, self._spacing_s = moments[::2], self._spacing_s * 2
        if isinstance(moment.state.moving, Replica):
            # A checkpoint must outlive the device.
            moment = Moment(moment.lowered, moment.state._replace(moving=dict(moment.state.moving)))
        self.moments, self._since_s = [*moments, moment], 0.0

    def until(self, tick: int) -> Checkpoints:
        kept = bisect.bisect_right(self.moments, tick, key=lambda moment: moment.tick)
        return Checkpoints(self.moments[:kept], self.budget, self.detours)

    def note(self, detour: Detour) -> None:
        """A replay takes a detour again, which changes nothing."""
        last = self.detours[-1] if self.detours else None
        if (
            last is None
            or detour.start > last.end
            or (detour.start == last.end and detour.route != last.route)
        ):
            self.detours += (detour,)
        elif detour.end > last.end:
            self.detours = (*self.detours[:-1], last._replace(end=detour.end))

    def route_from(self, tick: int, pause: int) -> tuple[str | None, int]:
        """The route that the next ticks must take, if any, and the tick at which to pause for another."""
        later = self.detours[bisect.bisect_right(self.detours, tick, key=lambda detour: detour.end) :]
        if not later:
            return None, pause
        start, end, route = later[0]
        return (route, min(pause, end)) if start <= tick else (None, min(pause, start))

    def forget_detours(self, after: int) -> None:
        self.detours = tuple(
            item._replace(end=min(item.end, after)) for item in self.detours if item.start < after
        )
