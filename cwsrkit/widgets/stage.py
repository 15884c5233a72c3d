"""The frame loop. The browser asks for each frame once it has painted the last, so frames never queue up
ahead of a click, and a page that has gone takes its work with it.
"""

from __future__ import annotations

import itertools
import math
import threading
import time
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import panel as pn
import param
from panel.custom import JSComponent

from cwsrkit.fields.layout import Layout
from cwsrkit.runtime.moment import Moment
from cwsrkit.widgets.readings import rows_of, selection_for
from cwsrkit.widgets.session import Session, Sight
from cwsrkit.widgets.subjects import actor_scale
from cwsrkit.widgets.traces import Past, Trace

if TYPE_CHECKING:
    from cwsrkit.widgets.view import View

FRAME_S, _IDLE_S = 0.09, 1.0
# How long a frame waits for readings before it goes with those that are ready.
_GRACE_S = 0.025
# A change waits for the end of a batch. Its frame waits too, which spares it a second round trip.
_COMMAND_S = 0.15


def script(name: str) -> str:
    return (files("cwsrkit.widgets") / name).read_text(encoding="utf-8")


class Entity(NamedTuple):
    scale: str
    selection: Mapping[str, Any]


@dataclass(frozen=True)
class Options:
    field: str | None
    positions: Mapping[str, tuple[str, str]]
    colours: Mapping[str, str]


class Pulse(JSComponent):
    """The unseen part of a page that asks for frames."""

    answer = param.List(
        default=[0, 0], doc="A serial number, and the milliseconds from one question to the next."
    )
    _esm = script("pulse.js")

    def __init__(self, stage: Stage) -> None:
        super().__init__(margin=0, width=0, height=0)
        self._stage = stage

    def _handle_msg(self, _: Any) -> None:
        self._stage.beat([self])

    def _cleanup(self, root: Any = None) -> None:
        super()._cleanup(root)
        self._stage.forget_page()


class Stage:
    def __init__(self, session: Session, options: Options) -> None:
        self.session, self.options = session, options
        self.views: list[View] = []
        # What `why` is about. `asked` counts the clicks that should bring it into view.
        self.entity: Entity | None = None
        self.subject: str | None = None
        self.asked = 0
        self.traces: list[Trace] = []
        self.sight = session.beat()
        self._pulses: weakref.WeakSet[Pulse] = weakref.WeakSet()
        self._lock, self._serial = threading.RLock(), itertools.count(1)
        self._beat_at = -math.inf

    def new_pulse(self) -> Pulse:
        self._pulses.add(pulse := Pulse(self))
        return pulse

    def forget_page(self) -> None:
        if not any(pulse._models for pulse in list(self._pulses)):
            self.session.stop_own_play()

    def _follow_traces(self, sight: Sight, views: Sequence[View]) -> list[Any]:
        self.traces = [
            next((trace for trace in self.traces if trace.past == Past.of(timeline)), None)
            or Trace(timeline, self.session.report)
            for timeline in sight.timelines
        ]
        measures = [measure for view in views for measure in view.measures(sight)]
        for trace in self.traces:
            trace.follow(measures, sight.is_moving, sight.is_flat_out)
        return measures

    def frame(self, views: Sequence[View], grace_s: float) -> bool:
        """Bring these views up to date, as far as `grace_s` allows. True if more is due."""
        with self._lock:
            self._beat_at = time.monotonic()
            until = self._beat_at + grace_s
            self.session.commands.wait(until)
            self.sight = sight = self.session.beat()
            for view in views:
                view.prepare(sight)
            measures = self._follow_traces(sight, views)
            for lane in [view.lane for view in views] + [
                trace.lane for trace in self.traces if not sight.is_moving
            ]:
                lane.wait(until)
            # Asked first, so that what finishes while the views are painted is painted next time.
            is_due = self.session.is_busy or sight.is_moving or sight.now is not sight.world._timeline.now
            is_due |= not all(trace.lane.is_idle and trace.is_finished(measures) for trace in self.traces)
            is_due |= not all(view.is_up_to_date(sight) for view in views)
            for view in views:
                view.paint(sight)
            return is_due

    def beat(self, pulses: Sequence[Pulse]) -> None:
        with self._lock, pn.io.hold():
            # Several panels may each be asking.
            is_early = time.monotonic() < self._beat_at + FRAME_S / 2 and len(pulses) < len(self._pulses)
            is_due = is_early or self.frame([view for view in self.views if view.is_shown], _GRACE_S)
            for pulse in pulses:
                pulse.answer = [next(self._serial), round(1000 * (FRAME_S if is_due else _IDLE_S))]

    def wake(self, *_: Any) -> None:
        """After something that the user did."""
        self.beat(list(self._pulses))

    def settle(self, views: Sequence[View], patience_s: float = math.inf) -> None:
        """Make frames until the views have all that they need, or the world is found to be playing."""
        until = time.monotonic() + patience_s
        while self.frame(views, min(until - time.monotonic(), 1.0)) and time.monotonic() < until:
            if self.session.is_playing:
                return
            time.sleep(0.001)

    def acting(self, action: Callable[..., object]) -> Callable[..., None]:
        """For a control: the action, and then a frame that shows it."""

        def act(*arguments: Any) -> None:
            with self._lock:
                action(*arguments)
                self.session.commands.wait(time.monotonic() + _COMMAND_S)
                # The controls answer in a message of their own, ahead of the charts.
                self.frame([view for view in self.views if view.is_control and view.is_shown], _GRACE_S)
                self.wake()

        return act

    def explain(
        self, scale: str, selection: Mapping[str, Any], subject: str | None, reveal: bool = True
    ) -> None:
        self.entity, self.subject = Entity(scale, selection), subject
        self.asked += reveal

    def ask_why(
        self, moment: Moment, scale: Layout, row: int, subject: str | None, reveal: bool = True
    ) -> None:
        """About an entity as it was painted, even if the world has since played on."""
        self.session.seek(moment.tick)
        self.explain(scale.name, scale.entity(row, moment.state), subject, reveal)

    def explain_first(self, name: str, subject: str | None) -> None:
        """At the first entity of a scale, of those that the panels are narrowed to."""
        now = self.sight.now
        scale = now.lowered.reader.layout(name)
        rows = np.arange(scale.size)[rows_of(now, scale, selection_for(scale, self.session.within))]
        self.explain(name, scale.entity(int(rows[0]) if len(rows) else 0, now.state), subject)

    def explain_any(self, subject: str) -> None:
        """A field or a rule, at the entity that `why` is about already if it can be."""
        lowered = self.sight.now.lowered
        if subject not in lowered.rules and subject not in lowered.quantities:
            return
        scale = (
            actor_scale(lowered, subject) if subject in lowered.rules else lowered.quantities[subject].scale
        )
        if self.entity and self.entity.scale == scale:
            self.explain(*self.entity, subject)
        else:
            self.explain_first(scale, subject)
