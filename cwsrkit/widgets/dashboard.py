"""The dashboard: its panels, and how they are laid out."""

from __future__ import annotations

import numbers
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import panel as pn
from bokeh.core.properties import Color

from cwsrkit.errors import ModelError
from cwsrkit.explain.moments import past_tick
from cwsrkit.fields.kinds import FLOAT, INT
from cwsrkit.model.declarations import Quantity, ScaleDeclaration
from cwsrkit.program.lowering import Lowered
from cwsrkit.widgets import markup
from cwsrkit.widgets.controls import Parameters, Transport
from cwsrkit.widgets.diagram import Diagram
from cwsrkit.widgets.export import check_path, export
from cwsrkit.widgets.markup import WIDE
from cwsrkit.widgets.notebooks import Displayed
from cwsrkit.widgets.routes import Routes
from cwsrkit.widgets.rules import ContributionsView, FiringsView
from cwsrkit.widgets.scales import Scales
from cwsrkit.widgets.session import Session
from cwsrkit.widgets.spaces import WIDTH, Spaces
from cwsrkit.widgets.stage import Options, Stage
from cwsrkit.widgets.timeline import DeviationsView, TimelineView
from cwsrkit.widgets.view import CARD, FIRST_FRAME_S, View
from cwsrkit.widgets.why import Why

if TYPE_CHECKING:
    from cwsrkit.world import World

_MOST_FRAMES = 500
_TURN_S = 0.05
_TABS = ".bk-tab { font-size: 13px; padding: 5px 14px }"


class Dashboard(Displayed):
    """A live view of a world, as `World.dashboard` returns it. It is a Panel `Viewer`.

    Each panel is an attribute, which can be shown by itself, in a Panel layout, or through its `ipywidget()`.

    Attributes:
        controls: Play, step, the scrubber, reset and branch.
        parameters: A control for each parameter.
        timeline: Watches, alarms, events, evolution's proposals and outside changes.
        spaces: Grids, agents in a plane, and networks.
        scales: For each scale, a field through time and across its entities.
        contributions: What each cause added to a field's total.
        firings: At how many entities each rule fired.
        deviations: The present deviations, the alarms, and evolution's log.
        diagram: Which rules read and write which fields.
        router: The route of each tick, its cost, and the candidates.
        why: The step that led to the tick in view, at one entity.
    """

    def __init__(self, session: Session, options: Options) -> None:
        super().__init__()
        self.session, self.stage = session, (stage := Stage(session, options))
        self.controls, self.parameters = Transport(stage), Parameters(stage)
        self.spaces = Spaces(stage, width=WIDTH, sizing_mode=None)
        self.scales = Scales(stage, **markup.flexible(1, 520))
        self.contributions, self.firings = ContributionsView(stage), FiringsView(stage)
        self.timeline, self.deviations = TimelineView(stage), DeviationsView(stage)
        self.why, self.diagram, self.router = Why(stage), Diagram(stage), Routes(stage)

    @property
    def world(self) -> World:
        """The world that it shows. The controls act on it, or on `branch` while there is one."""
        return self.session.world

    @property
    def branch(self) -> World | None:
        """The world that "Branch here" made, until it is dropped."""
        return self.session.branch

    @property
    def title(self) -> str:
        return self.world._lowered.catalogue.name

    def _pages(self) -> dict[str, list[View]]:
        lowered = self.session.active._lowered
        return {
            "World": [self.spaces, self.scales],
            "Rules": [self.contributions, self.firings],
            **({"Deviations": [self.deviations]} if lowered.deviations or lowered.evolutions else {}),
            "Diagram": [self.diagram],
            "Router": [self.router],
        }

    def _tabs(self, is_live: bool) -> list[Any]:
        pages = self._pages()
        sheets = {
            name: (markup.wrapping if name == "World" else markup.stacked)(*(view.body for view in views))
            for name, views in pages.items()
        }
        if not is_live:
            return [pn.Tabs(*sheets.items(), stylesheets=[_TABS], **WIDE)]
        # Panel's tabs search all that they hold at every change, so these are empty and the sheet lies below.
        tabs = pn.Tabs(*((name, pn.Spacer(height=0)) for name in pages), stylesheets=[_TABS], **WIDE)
        shown = markup.stacked(sheets["World"])

        def turn(event: Any) -> None:
            name = list(pages)[event.new]
            self.stage.settle(pages[name], _TURN_S)
            shown[:] = [sheets[name]]
            self.stage.wake()

        tabs.param.watch(turn, "active")
        return [tabs, shown]

    def _layout(self, header: list[Any], is_live: bool) -> pn.Column:
        title = markup.text_pane(markup.tag("b", self.title, style="font-size:18px"))
        cards = [
            [title, *header, self.timeline.body],
            self._tabs(is_live),
            *[[self.why.body]] * bool(is_live or self.stage.entity),
        ]
        return pn.Column(
            *(pn.Column(*parts, styles=CARD, margin=(3, 0), **WIDE) for parts in cards),
            max_width=1400,
            **WIDE,
        )

    def laid_out(self) -> pn.Column:
        always = [self.controls, self.parameters, self.timeline, self.why]
        self.stage.settle([*always, *self._pages()["World"]], FIRST_FRAME_S)
        layout = self._layout([self.controls.body, self.parameters.body], is_live=True)
        layout.append(self.stage.new_pulse())
        return layout

    def export(self, path: str | os.PathLike[str], frames: int = 25) -> None:
        """Write the run so far as one HTML file, with the fields that are chosen now.

        Its scrubber has `frames` evenly spaced ticks. An earlier export at `path` is replaced, and any other
        file is refused.
        """
        if not isinstance(frames, numbers.Integral) or not 1 <= frames <= _MOST_FRAMES:
            raise ModelError(f"frames= must be a whole number from 1 to {_MOST_FRAMES}, not {frames!r}.")
        check_path(path)
        session = Session(self.world, self.session.ticks_per_second)
        self.session.pause()
        self.stage.settle([])
        for name in ("branch", "branched_at", "viewed", "within"):
            setattr(session, name, getattr(self.session, name))
        # A copy is taken through the frames, so that this one's page is left alone.
        still = Dashboard(session, self.stage.options)
        still.stage.entity, still.stage.subject = self.stage.entity, self.stage.subject
        for view, copy in zip(self.stage.views, still.stage.views, strict=True):
            copy.prepare(still.stage.sight)
            for chosen, chooser in zip(view.choosers, copy.choosers, strict=False):
                chooser.value = chosen.value
        export(still.stage, lambda header: still._layout([header], is_live=False), path, frames)

    def __repr__(self) -> str:
        return f"Dashboard of {self.title!r} at {self.world._lowered.clock.describe(self.session.tick)}"


def _positions(lowered: Lowered, given: Any) -> dict[str, tuple[str, str]]:
    if not isinstance(given, Mapping):
        raise ModelError(f"positions= takes a dict such as {{'birds': ('east', 'north')}}, not {given!r}.")
    found = {}
    for name, pair in given.items():
        scale = lowered.catalogue.find(name, ScaleDeclaration).name
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise ModelError(f"positions= needs two fields for {scale}, its x and its y, not {pair!r}.")
        full = [f"{scale}.{item}" if isinstance(item, str) and "." not in item else item for item in pair]
        x, y = (lowered.catalogue.find(item, Quantity, noun="field") for item in full)
        for item in (x, y):
            if item.scale != scale or lowered.reader.named(item.name).kind not in (INT, FLOAT):
                raise ModelError(f"positions= needs numbers of {scale}, and {item.name} is not one.")
        found[scale] = x.name, y.name
    return found


def _colours(given: Any) -> dict[str, str]:
    if not isinstance(given, Mapping):
        raise ModelError(f"colours= takes a dict such as {{'fire': 'red'}}, not {given!r}.")
    for name, colour in given.items():
        if not (isinstance(colour, str) and Color().is_valid(colour)):
            raise ModelError(
                f"colours= gives {name!r} {colour!r}. Use a CSS name or a code such as '#c03020'."
            )
    return {str(name): colour for name, colour in given.items()}


def dashboard(
    world: World,
    *,
    field: Any = None,
    tick: Any = None,
    ticks_per_second: float = 20,
    positions: Mapping[Any, Any] | None = None,
    colours: Mapping[Any, str] | None = None,
) -> Dashboard:
    """`World.dashboard`, which describes the options."""
    lowered = world._lowered
    if (
        isinstance(ticks_per_second, bool)
        or not isinstance(ticks_per_second, numbers.Real)
        or not ticks_per_second > 0
    ):
        raise ModelError(
            "ticks_per_second= must be more than 0, or math.inf for as fast as possible, "
            f"not {ticks_per_second!r}."
        )
    name = None if field is None else lowered.catalogue.find(field, Quantity, noun="field").name
    options = Options(
        name,
        _positions(lowered, {} if positions is None else positions),
        _colours({} if colours is None else colours),
    )
    session = Session(world, float(ticks_per_second))
    if tick is not None and (opening := past_tick(lowered.clock, tick, world.tick)) < world.tick:
        session.viewed = opening
    return Dashboard(session, options)
