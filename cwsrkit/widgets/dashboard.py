"""The dashboard: its controls, and how its charts are laid out."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from html import escape
from typing import TYPE_CHECKING, Any

import holoviews as hv
import numpy as np
import pandas as pd
import panel as pn

from cwsrkit.errors import ModelError
from cwsrkit.explain.moments import past_tick, past_ticks
from cwsrkit.model.declarations import FieldDeclaration, Quantity
from cwsrkit.model.page import Table
from cwsrkit.widgets import charts
from cwsrkit.widgets.frames import field_frames, summed_contributions, thinned, with_last

if TYPE_CHECKING:
    from cwsrkit.world import World

_WIDE = {"sizing_mode": "stretch_width"}
_CARD = {"background": "white", "color": "#22272e", "border": "1px solid #dfe3e8", "border-radius": "8px"}
_FIELDS_KEPT = 8
_DECISIONS_SHOWN = 8


def _caption(title: str, note: str = "", size: int = 15) -> str:
    return (
        f'<b style="font-size:{size}px">{escape(title)}</b> '
        f'<span style="color:#59626c;margin-left:8px">{escape(note)}</span>'
    )


def _legend(names: Iterable[str]) -> str:
    return " ".join(
        f'<span style="margin-left:14px;color:{colour}">&#9632;</span>&nbsp;{escape(name)}'
        for name, colour in charts.colours_of(names).items()
    )


def _html(markup: str, **layout: Any) -> pn.pane.HTML:
    # Jupyter would typeset anything between two dollar signs.
    untypeset = ["tex2jax_ignore", "mathjax_ignore"]
    return pn.pane.HTML(markup, disable_math=True, css_classes=untypeset, **_WIDE, **layout)


def _card(*parts: Any) -> pn.Column:
    return pn.Column(*parts, styles={**_CARD, "padding": "6px"}, margin=(4, 0), **_WIDE)


def _side_by_side(wide: charts.Chart, narrow: charts.Chart) -> pn.Row:
    panes = [
        pn.pane.HoloViews(
            chart, linked_axes=False, styles={"flex": f"{share} 1 0", "min-width": "0"}, **_WIDE
        )
        for chart, share in ((wide, 2), (narrow, 1))
    ]
    return pn.Row(*panes, **_WIDE)


def _routes(log: pd.DataFrame) -> list[Any]:
    if log.empty:
        return [_html(_caption("Routes", "This world has taken no ticks of its own, so it has chosen none."))]
    switching_s = log.loc[log["switched"], "switch_cost_s"].sum()
    note = f"switches: {log['switched'].sum():,}, costing {switching_s:.3g} s"
    if len(log) > _DECISIONS_SHOWN:
        note += f"; the table has the last {_DECISIONS_SHOWN} of {len(log):,} decisions in world.router.log"
    rows: list[tuple[str, ...]] = [
        (
            f"{row.tick:,} to {row.tick + row.ticks:,}",
            row.route,
            f"{row.switch_cost_s:.3f} s",
            f"{row.actual_s:.3f} s",
            row.reason,
        )
        for row in log.tail(_DECISIONS_SHOWN).itertuples()
    ]
    table = Table(("ticks", "route", "preparing", "running", "reason"), rows)
    return [_html(_caption("Routes", note)), _side_by_side(*charts.route_charts(log)), _html(table.html())]


class _Dashboard:
    def __init__(self, world: World, ticks: range, field: str | None, most_entities: int) -> None:
        lowered = world._lowered
        self.lowered, self.clock, self.ticks = lowered, lowered.clock, with_last(ticks)
        self.frames = functools.lru_cache(_FIELDS_KEPT)(
            lambda name: field_frames(world, name, ticks, most_entities)
        )
        self.sums = functools.lru_cache(_FIELDS_KEPT)(
            lambda name, value: summed_contributions(world, name, ticks, value)
        )
        first, last = ticks.start, ticks.stop - 1
        self.slider = pn.widgets.IntSlider(
            start=first,
            # Bokeh refuses a slider of no length, and one stops at the last whole step before its end.
            end=first + max(len(self.ticks) - 1, 1) * ticks.step,
            step=ticks.step,
            value=first + (len(self.ticks) - 1) * ticks.step,
            show_value=False,
            tooltips=False,
            disabled=first == last,
            **_WIDE,
        )
        self.field = pn.widgets.Select(
            label="Field", options=list(lowered.quantities), value=field, width=240
        )
        self.counted = pn.widgets.Select(label="Count of", visible=False, width=160)
        self.moment = _html("", margin=(5, 10, 0, 10))
        self.field_card, self.cause_card = _card(), _card()
        self.pipes: dict[str, Any] = {}
        # A widget holds its watchers, and through them this object.
        self.slider.param.watch(lambda _: self._show_moment(), "value")
        self.field.param.watch(lambda _: self._show_field(), "value")
        self.counted.param.watch(lambda _: self._show_causes(), "value")
        self._show_moment()
        if field is None:
            self.field_card[:] = [_html(_caption("Fields", "The model has none."))]
            self.cause_card.visible = self.field.visible = False
        else:
            self._show_field()

    @property
    def frame(self) -> int:
        return min(int(np.searchsorted(self.ticks, self.slider.value)), len(self.ticks) - 1)

    def _new_pipe(self, card: str) -> Any:
        """Charts that have been replaced go with their pipe, and so are not redrawn."""
        self.pipes[card] = hv.streams.Pipe(data=self.frame)
        return self.pipes[card]

    def _show_moment(self) -> None:
        with pn.io.hold():
            self.moment.object = _caption(self.clock.describe(self.ticks[self.frame]), size=13)
            for pipe in self.pipes.values():
                pipe.send(self.frame)

    def _show_field(self) -> None:
        quantity = self.lowered.quantities[self.field.value]
        frames = self.frames(quantity.name)
        notes, pipe = "; ".join(filter(None, [quantity.unit, frames.note])), self._new_pipe("field")
        legend = _legend(frames.shares().columns) if frames.axes and frames.categories else ""
        parts = [
            _html(_caption(quantity.name, notes) + legend),
            _side_by_side(*charts.field_charts(frames, self.clock, pipe)),
        ]
        if frames.living is not None:
            chart = charts.population_chart(frames, self.clock, pipe)
            parts.append(pn.pane.HoloViews(chart, linked_axes=False, **_WIDE))
        self.field_card[:] = parts
        values = list(quantity.kind.values) if isinstance(quantity, FieldDeclaration) else []
        before = self.counted.value
        self.counted.param.update(options=values, value=values[0] if values else None, visible=bool(values))
        # Otherwise its watcher has drawn them.
        if self.counted.value == before:
            self._show_causes()

    def _show_causes(self) -> None:
        quantity, pipe = self.lowered.quantities[self.field.value], self._new_pipe("causes")
        is_stored = isinstance(quantity, FieldDeclaration)
        has_total = isinstance(quantity, FieldDeclaration) and not quantity.kind.target
        sums = self.sums(quantity.name, self.counted.value) if has_total else pd.DataFrame()
        if not sums.to_numpy().any():
            sources = sorted(quantity.uses() & set(self.lowered.quantities))
            note = f"Nothing changed {quantity.name} in these ticks."
            if not is_stored:
                note = f"No rule writes to the {quantity.title}."
                note += f" It is made from {', '.join(sources)}." if sources else ""
            elif not has_total:
                note = f"{quantity.name} is a pointer, and has no total. Ask world.why what moved one."
            self.cause_card[:] = [_html(_caption("Contributions", note))]
            return
        counted = "" if self.counted.value is None else f", counting {self.counted.value!r}"
        self.cause_card[:] = [
            _html(
                _caption("Contributions", f"to {quantity.name}, over all entities{counted}")
                + _legend(sums.columns)
            ),
            _side_by_side(*charts.cause_charts(sums, self.ticks, self.clock, pipe)),
        ]


def _first_field(world: World) -> str | None:
    """The field with the most to show: a total that rules write to, at the scale with the most entities."""
    lowered = world._lowered

    def interest(name: str) -> tuple[bool, int]:
        has_causes = name in lowered.merges and not lowered.reader.named(name).kind.target
        return has_causes, lowered.reader.layout(lowered.quantities[name].scale).size

    return max(lowered.quantities, key=interest, default=None)


def _shown_ticks(world: World, tick: Any, most_frames: int) -> range:
    clock = world._lowered.clock
    if not (tick is None or isinstance(tick, slice)):
        past_tick(clock, tick, world.tick)
        tick = None
    ticks = past_ticks(clock, tick, world.tick)
    if not ticks:
        raise ModelError(f"tick={tick!r} holds none of the world's ticks, which are 0 to {world.tick:,}.")
    return thinned(ticks, most_frames)


def dashboard(
    world: World, *, field: Any = None, tick: Any = None, most_frames: int = 1_500, most_entities: int = 1_000
) -> pn.Column:
    """A view of the run so far: a field at any tick, what the rules added to it, and the routes taken.

    It opens on `field`. `tick` is the tick or date to open at, or a slice of them to show alone.
    A longer run is thinned to `most_frames` evenly spaced ticks, and a larger scale to a random
    `most_entities`; contributions still count every step and entity. A grid is shown as an image, of every
    few rows and columns if it is large. Choosing a field replays the run.

    A notebook displays the result. Elsewhere, call its `.show()`, or `.servable()` under `panel serve`.
    """
    for option, count, least in (("most_frames", most_frames, 2), ("most_entities", most_entities, 1)):
        if not isinstance(count, int | np.integer) or count < least:
            raise ModelError(f"{option}= must be a whole number, {least} or more, not {count!r}.")
    # A branch keeps the view whole while the world runs on.
    log, world = world.router.log, world.branch()
    catalogue, ticks = world._lowered.catalogue, _shown_ticks(world, tick, most_frames)
    name = _first_field(world) if field is None else catalogue.find(field, Quantity, noun="field").name
    # Every time, since running a cell again clears the output that loaded Panel's scripts.
    pn.extension()
    view = _Dashboard(world, ticks, name, most_entities)
    if not (tick is None or isinstance(tick, slice)):
        view.slider.value = catalogue.clock.tick_at(tick)
    note = f"ticks {ticks.start:,} to {ticks.stop - 1:,}"
    note += f", one frame in {ticks.step:,}" if ticks.step > 1 else ""
    note += f"; seed {world.seed}; route {world.router.route!r}"
    controls = pn.Row(view.field, view.counted, pn.Column(view.moment, view.slider, **_WIDE), **_WIDE)
    return pn.Column(
        _card(_html(_caption(catalogue.name, note, size=20)), controls),
        view.field_card,
        view.cause_card,
        _card(*_routes(log)),
        max_width=1200,
        **_WIDE,
    )
