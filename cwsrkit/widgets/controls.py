"""The controls: play, pause, step, reset, speed, the scrubber, branching, and the parameters."""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import param
from panel.custom import JSComponent

from cwsrkit.fields.kinds import BOOL, INT
from cwsrkit.model.declarations import ParamDeclaration
from cwsrkit.model.limits import range_text
from cwsrkit.program.lowering import Lowered
from cwsrkit.widgets import markup
from cwsrkit.widgets.markup import WIDE
from cwsrkit.widgets.session import Sight, within_text
from cwsrkit.widgets.stage import Stage, script
from cwsrkit.widgets.view import View

SPEEDS = (1, 2, 5, 10, 20, 50, 100, 1_000, math.inf)
_MOST_ENTRIES = 12
_RATE_FRAMES = 12


class Inputs(JSComponent):
    """`heard` is the serial number of the last message from the browser."""

    state = param.Dict(default={})
    _esm = script("controls.js")
    _stylesheets = [script("controls.css")]

    def __init__(
        self, stage: Stage, actions: dict[str, Callable[..., object]], state: dict[str, Any]
    ) -> None:
        super().__init__(state={**state, "heard": 0}, margin=(2, 8), **WIDE)
        self._stage, self._actions, self.heard = stage, actions, 0

    def _handle_msg(self, message: Sequence[Any]) -> None:
        self.heard, action, *arguments = message
        self._stage.acting(self._actions[action])(*arguments)

    def update(self, **state: Any) -> None:
        self.state = self.state | state


class Transport(View):
    """Play, pause, step, reset, speed, the scrubber and "branch here", with the message of a failed tick."""

    is_control, gap_s = True, 0.0

    def build(self, lowered: Lowered) -> Sequence[Any]:
        session = self.session
        actions: dict[str, Callable[..., object]] = {
            "play": session.play,
            "pause": session.pause,
            "step": session.step,
            "reset": session.reset,
            "speed": lambda text: session.set_speed(float(text)),
            "seek": session.seek,
            "now": lambda: setattr(session, "viewed", None),
            "branch": session.branch_here,
            "drop": session.drop_branch,
            "widen": lambda: setattr(session, "within", ()),
        }
        self._times: deque[tuple[float, int]] = deque(maxlen=_RATE_FRAMES)
        self.inputs = Inputs(self.stage, actions, self._state(self.stage.sight))
        return [self.inputs]

    def _status(self, sight: Sight) -> str:
        parts = [f"seed {sight.world.seed}"]
        if sight.original:
            parts.insert(0, f"branch from tick {self.session.branched_at:,}; the original is dashed")
        if not sight.is_moving:
            self._times.clear()
        elif sight.tick == sight.now.tick:
            self._times.append((time.monotonic(), sight.tick))
            (began, first), (ended, last) = self._times[0], self._times[-1]
            if ended - began > 0.5:
                parts.insert(0, f"{markup.number(float(f'{(last - first) / (ended - began):.2g}'))} ticks/s")
        return "; ".join(parts)

    def _state(self, sight: Sight) -> dict[str, Any]:
        session, clock = self.session, sight.now.lowered.clock
        speed = float(
            f"{sight.world.speed / clock.dt if sight.world.playing else session.ticks_per_second:g}"
        )
        speeds = sorted({*SPEEDS, speed})
        latest = f" of {sight.now.tick:,}" * (sight.tick < sight.now.tick)
        return {
            "playing": session.is_playing,
            "speed": f"{speed:g}",
            "speeds": [
                [f"{n:g}", "fastest" if n == math.inf else f"{n:,g} tick{'s' * (n != 1)}/s"] for n in speeds
            ],
            "tick": sight.tick,
            "last": sight.now.tick,
            "moment": clock.describe(sight.tick).replace(str(sight.tick), f"{sight.tick:,}{latest}", 1),
            "branched": sight.original is not None,
            "within": within_text(sight.within),
            "status": self._status(sight),
            "message": session.message,
        }

    def plot(self, sight: Sight) -> None:
        self.inputs.update(**self._state(sight), heard=self.inputs.heard)


def _entries(lowered: Lowered) -> Iterator[tuple[ParamDeclaration, int, str]]:
    """A parameter, a place in it and a label. A short list has an input for each of its numbers."""
    for item in lowered.catalogue.all(ParamDeclaration):
        if not item.value.ndim:
            yield item, 0, item.name
        elif item.value.ndim == 1 and item.value.size <= _MOST_ENTRIES:
            for place in range(item.value.size):
                yield item, place, f"{item.name}[{item.labels[place] if item.labels else place}]"


def _described(key: int, item: ParamDeclaration, label: str) -> dict[str, Any]:
    low, high = (None if end is None or math.isinf(end) or item.kind is BOOL else end for end in item.range)
    span = 1 if low is None or high is None or low == high else high - low
    return {
        "key": key,
        "label": f"{label} ({item.unit})" if item.unit else label,
        "hint": f"{label} {range_text(item.range)}".strip(),
        "low": low,
        "high": high,
        "step": 1 if item.kind is INT else 10.0 ** math.floor(math.log10(span) - 2),
        "isBool": item.kind is BOOL,
        "isWhole": item.kind is INT,
    }


class Parameters(View):
    """A slider for each parameter with two bounds, and a box for any other. They show the tick in view."""

    is_control, share, gap_s = True, 1.0, 0.0

    def build(self, lowered: Lowered) -> Sequence[Any]:
        self._entries = list(_entries(lowered))
        items = [_described(key, item, label) for key, (item, _, label) in enumerate(self._entries)]
        state = {"items": items, "values": self._values(self.stage.sight, self.stage.sight.now.state.fixed)}
        self.inputs = Inputs(self.stage, {"set": self._set}, state)
        self.body.visible = bool(items)
        return [self.inputs]

    def _set(self, key: int, given: Any) -> None:
        item, place, label = self._entries[key]
        try:
            value: Any = given if item.kind is BOOL else float(given)
        except ValueError:
            self.session.report(f"{label} needs a number.")
            return
        if item.value.ndim:
            now = self.session.active._timeline.now
            values = np.ravel(self._wanted(now.lowered, now.state.fixed, item)).tolist()
            value = [*values[:place], value, *values[place + 1 :]]
        self.session.set_parameter(item.name, value)

    def _wanted(self, lowered: Lowered, fixed: Any, item: ParamDeclaration) -> Any:
        """Its value, or the one that is waiting for a reset."""
        value = fixed.get(item.name, item.value)
        return (
            self.session.settings.get(item.name, value) if item.name in lowered.read_only_at_first else value
        )

    def _values(self, sight: Sight, fixed: Any) -> list[Any]:
        values = []
        for item, place, _ in self._entries:
            value = np.ravel(fixed.get(item.name, item.value))[place].item()
            remark = ""
            if item.name in sight.now.lowered.read_only_at_first and sight.now.tick:
                wanted = np.ravel(self._wanted(sight.now.lowered, fixed, item))[place].item()
                value, remark = wanted, "at reset" if wanted == value else "press Reset"
            values.append([value if item.kind is BOOL else f"{value:.12g}", remark])
        return values

    def choices(self) -> Any:
        # Until a change has been made, the input keeps what the user put in it.
        return self.inputs.heard, self.session.commands.is_idle

    def read(self, sight: Sight) -> Any:
        heard, is_made = self.choices()
        is_current = is_made and (sight.is_moving or sight.now is sight.world._timeline.now)
        fixed = (
            sight.world._timeline.state.fixed if sight.tick == sight.now.tick else sight.moment.state.fixed
        )
        return {"values": self._values(sight, fixed)} | ({"heard": heard} if is_current else {})

    def present(self, reading: Any) -> None:
        self.inputs.update(**reading)
