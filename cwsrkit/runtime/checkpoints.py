"""Past states, from which any tick can be reached by replay."""

from __future__ import annotations

import bisect

from cwsrkit.program.program import State

# Seconds of work between checkpoints, until the budget thins them. It bounds the wait for a past tick.
_SPACING_S = 0.15
_OVERHEAD_BYTES = 4096


class Checkpoints:
    """Each is a state as the rules left it, before the outside changes of its tick.

    Tick 0 is always kept, and with it as many others as fit in `budget` bytes, and at least two.
    """

    def __init__(self, states: list[State], budget: int, state_bytes: int) -> None:
        self.states = states
        self._budget, self._state_bytes = budget, state_bytes
        self._room = 1 + max(2, budget // (state_bytes + _OVERHEAD_BYTES))
        self._spacing_s = _SPACING_S
        self._since_s = 0.0

    def offer(self, state: State, seconds: float) -> None:
        """`seconds` is the work that it took to reach this state from the last one offered."""
        self._since_s += seconds
        if self._since_s < self._spacing_s:
            return
        states = self.states
        if len(states) >= self._room:
            states, self._spacing_s = states[::2], self._spacing_s * 2
        self.states, self._since_s = [*states, state], 0.0

    def until(self, tick: int) -> Checkpoints:
        count = bisect.bisect_right(self.states, tick, key=lambda state: state.tick)
        return Checkpoints(self.states[:count], self._budget, self._state_bytes)

    def restarted(self, origin: State) -> Checkpoints:
        return Checkpoints([origin], self._budget, self._state_bytes)
