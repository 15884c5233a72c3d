"""Past states, from which any tick can be reached by replay."""

from __future__ import annotations

import bisect

from cwsrkit.runtime.moment import Moment

# Seconds of work between checkpoints, until the budget thins them. It bounds the wait for a past tick.
_SPACING_S = 0.15
# A state that is kept must be replaced by fresh pages, which is slow. This holds that to about a tenth.
_SECONDS_FOR_EACH_BYTE = 1e-8
_OVERHEAD_BYTES = 4096
_FEWEST = 3


class Checkpoints:
    """Each is a state as the rules left it, before the outside changes of its tick.

    The first is always kept, and with it as many others as fit in `budget` bytes, and at least two.
    """

    def __init__(self, moments: list[Moment], budget: int) -> None:
        self.moments, self.budget = moments, budget
        self._spacing_s = _SPACING_S
        self._since_s = 0.0

    def offer(self, moment: Moment, seconds: float) -> None:
        """`seconds` is the work that it took to reach this state from the last one offered."""
        self._since_s += seconds
        size = moment.lowered.plain.size.written_bytes
        if self._since_s < max(self._spacing_s, size * _SECONDS_FOR_EACH_BYTE):
            return
        moments = self.moments
        room = 1 + self.budget // (size + _OVERHEAD_BYTES)
        while len(moments) >= max(room, _FEWEST):
            moments, self._spacing_s = moments[::2], self._spacing_s * 2
        self.moments, self._since_s = [*moments, moment], 0.0

    def until(self, tick: int) -> Checkpoints:
        return Checkpoints(
            self.moments[: bisect.bisect_right(self.moments, tick, key=lambda m: m.tick)], self.budget
        )
