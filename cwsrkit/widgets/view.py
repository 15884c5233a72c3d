"""What every panel has in common."""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable, Sequence
from typing import Any, ClassVar

import panel as pn

from cwsrkit.program.lowering import Lowered
from cwsrkit.widgets import markup
from cwsrkit.widgets.chart import Chart
from cwsrkit.widgets.lanes import Lane, wording
from cwsrkit.widgets.markup import INK, RULE, WIDE
from cwsrkit.widgets.measures import Measure
from cwsrkit.widgets.notebooks import Displayed
from cwsrkit.widgets.session import Sight
from cwsrkit.widgets.stage import Stage
from cwsrkit.widgets.time_chart import TimeChart

FIRST_FRAME_S = 1.5
_GAPS_WHEN_FLAT_OUT = 3
CARD = {
    "background": "white",
    "color": INK,
    # Otherwise a dark notebook theme would put its pale text on this white.
    **dict.fromkeys(["--design-background-color", "--design-surface-color"], "white"),
    **dict.fromkeys(["--design-background-text-color", "--design-surface-text-color"], INK),
    "border": f"1px solid {RULE}",
    "border-radius": "8px",
    "padding": "6px",
}


class View(Displayed):
    """A panel. `build` lays it out for a model. `read` runs on another thread, and `present` paints what it
    gave. `plot` paints the `measures` through time.

    While the world runs, reading takes at most `share` of a processor, and frames are `gap_s` apart, or more
    while it runs flat out.
    """

    is_control: ClassVar[bool] = False
    share: ClassVar[float] = 0.03
    gap_s: ClassVar[float] = 0.33

    def __init__(self, stage: Stage, **layout: Any) -> None:
        super().__init__()
        self.stage, self.session = stage, stage.session
        self.body = pn.Column(**{**WIDE, **layout})
        self.lane = Lane(self._fail, self.share)
        self.charts: list[Chart] = []
        self.choosers: list[pn.widgets.Select] = []
        self._problem = markup.text_pane(visible=False)
        self._catalogue: object = None
        self._asked: tuple[Any, Hashable] | None = None
        self._result: tuple[Any, str] | None = None
        self._painted: tuple[Any, str] | None = None
        self._asked_at = self._plotted_at = 0.0
        stage.views.append(self)

    def build(self, lowered: Lowered) -> Sequence[Any]:
        raise NotImplementedError

    def choices(self) -> Hashable:
        """What the user has chosen that its readings depend on."""
        return None

    def measures(self, sight: Sight) -> Sequence[Measure]:
        return ()

    def read(self, sight: Sight) -> Any:
        return None

    def present(self, reading: Any) -> None:
        pass

    def plot(self, sight: Sight) -> None:
        pass

    @property
    def is_shown(self) -> bool:
        return bool(self.body._models)

    def chooser(self, options: Any, value: Any, width: int = 170) -> pn.widgets.Select:
        select = markup.chooser(options, value, width)
        select.param.watch(self.stage.wake, "value")
        self.choosers.append(select)
        return select

    def adopt[AnyChart: Chart](self, chart: AnyChart) -> AnyChart:
        self.charts.append(chart)
        return chart

    def time_chart(
        self, lowered: Lowered, on_click: Callable[[float, float], object] | None = None, **options: Any
    ) -> TimeChart:
        """By default, a click on it goes to that tick."""
        action = on_click or (lambda tick, _: self.session.seek(round(tick)))
        return self.adopt(TimeChart(lowered.clock, self.stage.acting(action), **options))

    def _fail(self, text: str) -> None:
        self._result = None, text

    def _question(self, sight: Sight) -> Hashable:
        original = sight.original and min(sight.original.tick, sight.tick)
        return id(sight.world), sight.tick, sight.within, sight.is_moving, original, self.choices()

    def _has_asked(self, sight: Sight) -> bool:
        return (
            self._asked is not None
            and self._asked[0] is sight.now
            and self._asked[1] == self._question(sight)
        )

    def _has_waited(self, sight: Sight, since: float) -> bool:
        return time.monotonic() >= since + self.gap_s * (_GAPS_WHEN_FLAT_OUT if sight.is_flat_out else 1)

    def is_up_to_date(self, sight: Sight) -> bool:
        return self._has_asked(sight) and self.lane.is_idle

    def prepare(self, sight: Sight) -> None:
        if sight.now.lowered.catalogue is not self._catalogue:
            # A reading of the earlier model must not land in the new layout.
            self.lane.wait(float("inf"))
            self._catalogue, self._result, self._asked, self.charts = (
                sight.now.lowered.catalogue,
                None,
                None,
                [],
            )
            self.choosers = []
            self.body[:] = [*self.build(sight.now.lowered), self._problem]
        is_due = self.lane.is_rested and self._has_waited(sight, self._asked_at)
        if not self._has_asked(sight) and (is_due or not sight.is_moving):
            self._asked, self._asked_at = (sight.now, self._question(sight)), time.monotonic()
            self.lane.submit(lambda: setattr(self, "_result", (self.read(sight), "")), "read")

    def _report(self, problem: str) -> None:
        self._problem.param.update(object=markup.error(problem), visible=bool(problem))

    def paint(self, sight: Sight) -> None:
        try:
            self._paint(sight)
        except Exception as error:
            # Otherwise the frame would never be answered, and every panel would freeze in silence.
            self._report(wording(error))

    def _paint(self, sight: Sight) -> None:
        result = self._result
        if result is not self._painted and result is not None:
            self._painted, (reading, problem) = result, result
            self._report(problem)
            if not problem:
                self.present(reading)
        if not sight.is_moving or self._has_waited(sight, self._plotted_at):
            self._plotted_at = time.monotonic()
            self.plot(sight)
            for chart in self.charts if self.body.visible else ():
                if isinstance(chart, TimeChart):
                    chart.point_at(sight.tick, self.session.branched_at if sight.original else None)
        # A browser that repainted them all at once would keep the controls waiting, so they take turns.
        most = None if not (sight.is_moving and self.gap_s) else 1 if sight.is_flat_out else 2
        for chart in [chart for chart in self.charts if chart.is_unsent][:most]:
            chart.send()
            self.charts.remove(chart)
            self.charts.append(chart)

    def laid_out(self) -> pn.Column:
        self.stage.settle([self], FIRST_FRAME_S)
        return pn.Column(self.body, self.stage.new_pulse(), styles=CARD, **WIDE)
