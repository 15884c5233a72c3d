"""Which rules read and write which fields."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any, NamedTuple

from cwsrkit.expr.graph import postorder
from cwsrkit.model.declarations import (
    Catalogue,
    ConstraintDeclaration,
    DerivedDeclaration,
    FieldDeclaration,
    InputDeclaration,
    ParamDeclaration,
    ProcedureDeclaration,
    RuleDeclaration,
    TrackDeclaration,
    WatchDeclaration,
)
from cwsrkit.model.dependencies import _read
from cwsrkit.program.lowering import Lowered
from cwsrkit.widgets import markup
from cwsrkit.widgets.markup import INK, Markup
from cwsrkit.widgets.session import Sight
from cwsrkit.widgets.view import View

MOST_RULES = 40
_ROW, _BOX, _GAP, _LETTERS = 26, 190, 150, 27
_FILLS = {
    "field": "#e3edf7",
    "input": "#e2f2e7",
    "parameter": "#f4eedb",
    "rule": "#f6f8fa",
    "population": "#f3e7f1",
}
_CSS = f"""
svg {{ max-width: 100%; font-size: 12px }}
svg path {{ fill: none; stroke-width: 1.2; opacity: 0.5 }}
svg rect {{ stroke: #b9c0c8 }}
svg text {{ fill: {INK}; text-anchor: middle; dominant-baseline: central }}
svg:has(g:hover) g:not(:hover) path {{ opacity: 0.08 }}
svg g:hover path {{ opacity: 1; stroke-width: 2.2 }}
svg g:hover rect {{ stroke: {INK} }}
"""


class Actor(NamedTuple):
    name: str
    reads: list[str]
    writes: list[str]


def actors_of(catalogue: Catalogue) -> list[Actor]:
    """A derived field, a track or a watch counts as what it is made from."""
    items = catalogue.declarations
    order = {name: place for place, name in enumerate(items)}

    def made_from(name: str) -> Iterable[str]:
        is_formula = isinstance(items.get(name), DerivedDeclaration | TrackDeclaration | WatchDeclaration)
        return sorted(_read(items[name])) if is_formula else ()

    def stored(names: Iterable[str]) -> list[str]:
        kinds = FieldDeclaration | InputDeclaration | ParamDeclaration
        return sorted(
            (name for name in postorder(names, made_from) if isinstance(items.get(name), kinds)),
            key=order.__getitem__,
        )

    return [
        Actor(
            item.name, stored(sorted(_read(item))), [*stored(sorted(item.written())), *sorted(item.resized())]
        )
        for item in items.values()
        if isinstance(item, RuleDeclaration | ProcedureDeclaration | ConstraintDeclaration)
    ]


def _placed(lists: Sequence[Sequence[str]]) -> list[str]:
    """Each name near the rules that it is joined to, so that few lines cross."""
    rows: dict[str, list[int]] = {}
    for row, names in enumerate(lists):
        for name in names:
            rows.setdefault(name, []).append(row)
    return sorted(rows, key=lambda name: sum(rows[name]) / len(rows[name]))


def drawing(catalogue: Catalogue, actors: Sequence[Actor]) -> Markup:
    columns = [
        _placed([a.reads for a in actors]),
        [a.name for a in actors],
        _placed([a.writes for a in actors]),
    ]
    height = _ROW * (max(map(len, columns)) + 1)
    ys = [
        {name: _ROW + (height - _ROW) * (row + 0.5) / len(names) for row, name in enumerate(names)}
        for names in columns
    ]
    xs = [1 + column * (_BOX + _GAP) for column in range(3)]

    def link(column: int, start: str, end: str) -> str:
        x, y, to = xs[column] + _BOX, ys[column][start], ys[column + 1][end]
        colour = ("#3b75af", "#d9731e")[column]
        curve = f"M{x},{y:.0f} C{x + 70},{y:.0f} {x + _GAP - 70},{to:.0f} {x + _GAP},{to:.0f}"
        return f'<path stroke="{colour}" d="{curve}"/>'

    def node(column: int, name: str, links: Iterable[str]) -> str:
        noun = "rule" if column == 1 else catalogue.declarations[name].noun.replace("scale", "population")
        x, y = xs[column], ys[column][name]
        return (
            f"<g>{''.join(links)}<title>{escape(name)}</title>"
            f'<rect x="{x}" y="{y - 10:.0f}" width="{_BOX}" height="20" '
            f'rx="{10 if column == 1 else 3}" fill="{_FILLS[noun]}"/>'
            f'<text x="{x + _BOX / 2}" y="{y:.0f}">{escape(markup.shortened(name, _LETTERS))}</text></g>'
        )

    parts = [
        f'<text x="{x + _BOX / 2}" y="12" font-weight="bold">{title}</text>'
        for x, title in zip(xs, ("what is read", "rule", "what is written"), strict=True)
    ]
    parts += [
        node(0, name, (link(0, name, a.name) for a in actors if name in a.reads)) for name in columns[0]
    ]
    parts += [
        node(2, name, (link(1, a.name, name) for a in actors if name in a.writes)) for name in columns[2]
    ]
    parts += [
        node(
            1,
            a.name,
            [*(link(0, name, a.name) for name in a.reads), *(link(1, a.name, name) for name in a.writes)],
        )
        for a in actors
    ]
    width = xs[-1] + _BOX + 1
    return Markup(f'<svg viewBox="0 0 {width} {height}" width="{width}" role="img">{"".join(parts)}</svg>')


class Diagram(View):
    def build(self, lowered: Lowered) -> Sequence[Any]:
        self._catalogue_drawn, self._actors, self._drawn = (
            lowered.catalogue,
            actors_of(lowered.catalogue),
            None,
        )
        names = sorted({name for actor in self._actors for name in (*actor.reads, *actor.writes)})
        self.around = self.chooser({"all rules": ""} | {f"around {name}": name for name in names}, "", 230)
        self.notes, self.picture = markup.text_pane(), markup.text_pane(stylesheets=[_CSS])
        return [markup.heading("Reads and writes", self.around, self.notes), self.picture]

    def plot(self, sight: Sight) -> None:
        if self._drawn == self.around.value:
            return
        self._drawn = name = self.around.value
        actors = [actor for actor in self._actors if not name or name in (*actor.reads, *actor.writes)]
        cut = f"the first {MOST_RULES} of {len(actors):,} rules" * (len(actors) > MOST_RULES)
        keys = markup.legend({noun: fill for noun, fill in _FILLS.items() if noun != "rule"})
        self.notes.object = markup.note(cut, "point at a box to follow its lines")
        told = markup.tag("div", keys, markup.note("A derived field counts as what it is made from."))
        self.picture.object = (
            markup.html(drawing(self._catalogue_drawn, actors[:MOST_RULES]), told)
            if actors
            else markup.note("The model has no rules.")
        )
