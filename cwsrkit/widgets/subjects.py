"""What a model has to show, and what each panel opens on."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from cwsrkit.fields.kinds import FLOAT, INT
from cwsrkit.fields.layout import Layout
from cwsrkit.model.declarations import (
    DerivedDeclaration,
    FieldDeclaration,
    InputDeclaration,
    Quantity,
    ScaleDeclaration,
)
from cwsrkit.model.expression import subexpressions
from cwsrkit.model.networks import ENDS
from cwsrkit.program.lowering import Lowered
from cwsrkit.widgets.readings import categories_of, scale_of

_LEVELS = ("macro", "meso", "micro")
_COORDINATES = (("x", "y"), ("lon", "lat"), ("longitude", "latitude"))
_MOST_COMPANIONS = 6


def scales_of(lowered: Lowered) -> list[Layout]:
    """From macro to micro."""
    layouts = [lowered.reader.layout(item.name) for item in lowered.catalogue.all(ScaleDeclaration)]
    return sorted(layouts, key=lambda scale: (_LEVELS.index(scale.level), len(scale.lineage)))


def has_members(lowered: Lowered, scale: Layout) -> bool:
    return any(scale in other.lineage[1:] for other in scales_of(lowered))


def fields_of(lowered: Lowered, scale: str) -> list[str]:
    """Those that can be plotted: all but the ends of edges, and pointers to very many targets."""
    is_network = lowered.catalogue.find(scale, ScaleDeclaration).network is not None
    return [
        name
        for name, item in lowered.quantities.items()
        if item.scale == scale
        and not (is_network and item.short_name in ENDS)
        and (not lowered.reader.named(name).kind.target or categories_of(lowered, name))
    ]


def _is_number(lowered: Lowered, field: str) -> bool:
    return field in lowered.quantities and lowered.reader.named(field).kind in (INT, FLOAT)


def coordinates_of(lowered: Lowered, scale: str, given: Mapping[str, Any]) -> tuple[str, str] | None:
    """The fields that place a scale's entities in a plane: as given, as `near` reads them, or by name."""
    candidates = [given[scale]] if scale in given else []
    everything = [expr for item in lowered.catalogue.declarations.values() for expr in item.expressions()]
    for expr in subexpressions(everything):
        if expr.op == "around" and expr.attr.space == "near" and expr.attr.of == scale:
            options = dict(zip(expr.attr.options, expr.args[2:], strict=True))
            candidates.append([getattr(options[axis], "attr", None) for axis in "xy"])
    candidates += [[f"{scale}.{name}" for name in pair] for pair in _COORDINATES]
    for x, y in candidates:
        if all(isinstance(name, str) and _is_number(lowered, name) for name in (x, y)) and (
            scale_of(lowered, x).name == scale_of(lowered, y).name == scale
        ):
            return x, y
    return None


def most_telling(lowered: Lowered, fields: list[str], asked: str | None, passed_over: Any = ()) -> str:
    """The one that was asked for, or else the first that rules write, is derived, or is an input."""
    written = lowered.catalogue.written

    def interest(name: str) -> tuple[bool, ...]:
        item = lowered.quantities[name]
        is_plain = name not in passed_over and not lowered.reader.named(name).kind.target
        is_derived = isinstance(item, DerivedDeclaration)
        # A derived integer is usually a count or a conserved total, which other charts show or never moves.
        is_summary = is_derived and lowered.reader.named(name).kind is FLOAT
        return (
            name == asked,
            is_plain,
            name in written,
            is_summary,
            is_derived,
            isinstance(item, InputDeclaration),
        )

    return max(fields, key=interest)


def companions(lowered: Lowered, field: str) -> list[str]:
    """A single node's field, and those of its others that can share an axis with it."""

    def axis(item: Quantity) -> Any:
        kind = lowered.reader.named(item.name).kind
        return (item.unit or (kind, item.range)) if kind in (INT, FLOAT) else item.name

    chosen = lowered.quantities[field]
    if scale_of(lowered, field).labels is not None:
        return [field]
    alike = [
        name for name in fields_of(lowered, chosen.scale) if axis(lowered.quantities[name]) == axis(chosen)
    ]
    return alike if len(alike) <= _MOST_COMPANIONS else [field]


def totalled_fields(lowered: Lowered) -> list[str]:
    """Those that have contributions."""
    written, turning = lowered.catalogue.written, lowered.catalogue.populations
    return [
        item.name
        for item in lowered.catalogue.all(FieldDeclaration)
        if not item.kind.target and (item.name in written or item.scale in turning)
    ]


def actor_scale(lowered: Lowered, rule: str) -> str:
    """The scale at whose entities a rule acts. One that sees each edge both ways acts at the edges."""
    scale = lowered.rules[rule].scale
    return scale.lineage[scale.doubled].name


class Space(NamedTuple):
    """A "grid", "plane" or "network", named after its scale. `agents` are the scales that are drawn as dots,
    each with the pointer that puts it on the grid, or "".
    """

    kind: str
    name: str
    agents: tuple[tuple[str, str], ...]
    coordinates: tuple[str, str] | None = None


def spaces_of(lowered: Lowered, positions: Mapping[str, Any]) -> list[Space]:
    scales, spaces = scales_of(lowered), []
    for scale in scales:
        agents = {other.name: "" for other in scales if other.parent is scale and other.labels is not None}
        for item in lowered.catalogue.all(FieldDeclaration):
            is_edge = lowered.catalogue.find(item.scale, ScaleDeclaration).network
            if item.kind.target == scale.name and not (is_edge or lowered.reader.layout(item.scale).grid):
                agents.setdefault(item.scale, item.name)
        places = None if scale.grid else coordinates_of(lowered, scale.name, positions)
        networks = [
            Space("network", item.name, ((scale.name, ""),), places)
            for item in lowered.catalogue.all(ScaleDeclaration)
            if item.network and item.network.nodes == scale.name
        ]
        if scale.grid:
            spaces.append(Space("grid", scale.name, tuple(agents.items())))
        elif places and scale.labels is not None and not networks:
            spaces.append(Space("plane", scale.name, ((scale.name, ""),), places))
        spaces += networks
    return spaces
