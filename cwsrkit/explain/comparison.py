"""Where two worlds first part, and through which rule."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cwsrkit.errors import ModelError
from cwsrkit.explain.tallies import OUTSIDE
from cwsrkit.explain.viewpoint import Viewpoint
from cwsrkit.explain.why_field import Cause, causes_of, causes_table
from cwsrkit.expr.graph import Node, bitcast, convert, select
from cwsrkit.expr.random import mixed
from cwsrkit.expr.types import FLOAT, INT
from cwsrkit.fields.layout import WHOLE, describe_entity
from cwsrkit.model.declarations import FieldDeclaration
from cwsrkit.model.page import Page, Shown
from cwsrkit.model.wording import number_text
from cwsrkit.program.lowering import Lowered
from cwsrkit.program.population_engine import BIRTHS, REMOVALS
from cwsrkit.runtime.moment import Moment
from cwsrkit.runtime.recorder import series
from cwsrkit.runtime.results import probes_of
from cwsrkit.runtime.timeline import Timeline

FIRST_VALUES = "(first values)"
_FIRST_LOOK, _LONGEST_LOOK = 64, 1 << 16


@dataclass(frozen=True, repr=False)
class Comparison(Shown):
    """What `ck.compare` returns. Print it for each world's writes.

    Attributes:
        reason: The finding, in a sentence.
        tick: The first at which a stored field differs, or None.
        rule: The cause through which they part.
        field: The field that differs.
        entity: Where it differs, by dimension.
        values: Its value in each of the two worlds.
        causes: For each world, the `Cause`s that made that value.
    """

    reason: str
    tick: int | None = None
    rule: str | None = None
    field: str | None = None
    entity: dict[str, Any] | None = None
    values: tuple[Any, ...] = ()
    causes: tuple[list[Cause], ...] = ()

    @property
    def same(self) -> bool:
        """True if no difference was found."""
        return self.tick is None

    def page(self) -> Page:
        return Page(self.reason, [causes_table(causes) for causes in self.causes])


def _hashes(names: list[str], lowered: Lowered) -> dict[str, Node]:
    found = {}
    for name in names:
        if isinstance(lowered.quantities.get(name), FieldDeclaration):
            value = lowered.reader.named(name)
            scale, node = value.scale or WHOLE, probes_of(lowered.reader, value)[0]
            bits = bitcast(node, INT) if node.dtype == FLOAT else convert(node, INT)
            found[name] = scale.up("add", select(scale.alive, mixed(bits, scale.ids), 0), WHOLE)
    return found


def _by_id(moment: Moment, name: str) -> pd.Series:
    (lowered, state), value = moment, moment.lowered.reader.named(name)
    scale = value.scale or WHOLE
    rows = np.flatnonzero(scale.present(state))
    return pd.Series(
        lowered.reader.shown(value.kind, state.column(name).reshape(-1)[rows], state),
        scale.ids_at(rows, state),
    )


def _first_difference(moments: list[Moment], name: str) -> int | None:
    """The id of the first entity that differs, or that only one world has."""
    if not all(isinstance(moment.lowered.quantities.get(name), FieldDeclaration) for moment in moments):
        return None
    sizes = [len((moment.lowered.reader.named(name).scale or WHOLE).known_labels()) for moment in moments]
    if sizes[0] != sizes[1]:
        raise ModelError(
            f"{name} has {sizes[0]:,} entities in one world and {sizes[1]:,} in the other. "
            "Compare like with like."
        )
    a, b = (_by_id(moment, name) for moment in moments)
    shared = a.index.intersection(b.index)
    differs = (a[shared] != b[shared]) & (a[shared].notna() | b[shared].notna())
    return min([*shared[differs][:1], *a.index.symmetric_difference(b.index)[:1]], default=None)


def _views(moments: list[Moment], name: str, entity: int) -> list[Viewpoint | None]:
    scales = [moment.lowered.reader.named(name).scale or WHOLE for moment in moments]
    rows = [
        int(scale.rows_with(np.array([entity]), moment.state)[0])
        for scale, moment in zip(scales, moments, strict=True)
    ]
    return [
        Viewpoint(*moment, scale, row) if row >= 0 else None
        for moment, scale, row in zip(moments, scales, rows, strict=True)
    ]


def _parting(
    timelines: list[Timeline], tick: int, moments: list[Moment], name: str, place: int
) -> Comparison:
    views = _views(moments, name, place)
    values, causes, rule = (
        tuple(view.field(name) if view else math.nan for view in views),
        list[list[Cause]](),
        FIRST_VALUES,
    )
    if tick:
        earlier = [timeline.moment_at(tick - 1) for timeline in timelines]
        for moment in earlier:
            declared = moment.lowered.quantities.get(name)
            view = _views([moment], name, place)[0] if isinstance(declared, FieldDeclaration) else None
            causes.append(
                causes_of(view, declared) if view and isinstance(declared, FieldDeclaration) else []
            )
        deeds = [
            [(c.cause, c.after if c.change is None else c.change) for c in own if c.applied] for own in causes
        ]
        rule = next(
            (
                deed[0]
                for own, other in (deeds, deeds[::-1])
                for deed in own
                if deed not in other and deed[0][0] != "("
            ),
            None,
        ) or (OUTSIDE if deeds[0] == deeds[1] else "(clamp)")
    entity = next(view.entity for view in views if view)
    if (
        tick
        and (None in views or not any(causes))
        and moments[0].lowered.reader.layout(name.partition(".")[0]).is_dynamic
        and rule[0] == "("
    ):
        rule = (
            REMOVALS
            if any(cause.cause == REMOVALS for own in causes for cause in own)
            else BIRTHS
            if None in views
            else rule
        )
    through = f"through rule {rule!r}" if rule[0] != "(" else f"through {rule}"
    reason = (
        f"The worlds first part at {moments[0].lowered.clock.describe(tick)}, {through}: {name}"
        f"{describe_entity(entity)} is {' against '.join(map(number_text, values))}."
    )
    return Comparison(reason, tick, rule, name, entity, values, tuple(causes))


def compare(*timelines: Timeline) -> Comparison:
    ours, theirs = (
        {item.name: item.kind.values for item in timeline.lowered.catalogue.all(FieldDeclaration)}
        for timeline in timelines
    )
    names = [name for name in ours if name in theirs]
    for name in names:
        if any(a != b for a, b in zip(ours[name], theirs[name], strict=False)):
            raise ModelError(
                f"{name} lists its values as {list(ours[name])} in one world and {list(theirs[name])} in the "
                "other. Give both the same order, with values=."
            )
    if not names:
        raise ModelError("the two worlds have no stored field in common, so there is nothing to compare.")
    last, start, length = min(timeline.now.tick for timeline in timelines), 0, _FIRST_LOOK
    while start <= last:
        ticks = range(start, min(start + length, last + 1))
        a, b = (timeline.observe(functools.partial(_hashes, names), ticks) for timeline in timelines)
        differs = np.array([series(a, name) != series(b, name) for name in names])
        for step, which in np.argwhere(differs.T):
            moments = [timeline.moment_at(ticks[step]) for timeline in timelines]
            place = _first_difference(moments, names[which])
            if place is not None:
                return _parting(list(timelines), ticks[step], moments, names[which], place)
        start, length = ticks.stop, min(length * 8, _LONGEST_LOOK)
    return Comparison(f"The worlds agree in every stored field that they share, at ticks 0 to {last:,}.")
