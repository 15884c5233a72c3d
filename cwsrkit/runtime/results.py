"""Fields as users get them: chosen, read or recorded, and labelled."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from cwsrkit.expr.graph import FALSE, Node, select, spread
from cwsrkit.expr.types import Array
from cwsrkit.fields.kinds import FLOAT, Kind
from cwsrkit.fields.labelled import ScaleTree, scale_dataset, tick_coordinates
from cwsrkit.model.declarations import Quantity, ScaleDeclaration
from cwsrkit.model.values import Value
from cwsrkit.program.lowering import Lowered
from cwsrkit.runtime.recorder import recorded_bytes

MICRO_RECORD_BYTES = 16_000_000


def probes_of(value: Value) -> list[Node]:
    """The nodes from which `shown` makes a value: itself, and where it is missing if it has no NaN."""
    if value.fault is FALSE or value.kind is FLOAT:
        return [select(value.fault, math.nan, value.node) if value.kind is FLOAT else value.node]
    return [value.node, value.fault]


def shown(kind: Kind, values: Array, missing: Array | None = None) -> Array:
    if missing is None or not missing.any():
        return kind.shown(values)
    known = kind.shown(np.where(missing, 0, values))
    return np.where(missing, np.nan, known.astype(object if kind.values else float))


def field_probes(lowered: Lowered, quantities: Iterable[Quantity]) -> dict[str, list[Node]]:
    reader = lowered.reader
    return {
        item.name: [
            spread(node, reader.layout(item.scale).domain) for node in probes_of(reader.named(item.name))
        ]
        for item in quantities
    }


def flat(probes: Mapping[str, list[Node]]) -> list[Node]:
    return [node for nodes in probes.values() for node in nodes]


def chosen_fields(lowered: Lowered, record: Any, ticks: range) -> tuple[list[Quantity], list[Quantity]]:
    """The fields that a run records, and those that it leaves out unasked. A scale stands for its fields."""
    catalogue, everything = lowered.catalogue, list(lowered.quantities.values())
    if record is None:
        micro = [item for item in everything if lowered.reader.layout(item.scale).level == "micro"]
        if recorded_bytes(flat(field_probes(lowered, micro)), ticks) <= MICRO_RECORD_BYTES:
            return everything, []
        left_out = set(micro)
        return [item for item in everything if item not in left_out], micro
    chosen: list[Quantity] = []
    for name in record if isinstance(record, list | tuple | set) else [record]:
        found = catalogue.find(name, Quantity, ScaleDeclaration, noun="field or scale")
        chosen += [found] if isinstance(found, Quantity) else [q for q in everything if q.scale == found.name]
    return chosen, []


def attributes(quantity: Quantity) -> dict[str, Any]:
    return {} if quantity.unit is None else {"units": quantity.unit}


def tree(
    lowered: Lowered,
    probes: Mapping[str, list[Node]],
    values: Mapping[Node, Array],
    ticks: range | int,
    attrs: Mapping[str, Any],
    left_out: Sequence[Quantity] = (),
) -> xr.DataTree:
    """One Dataset for each scale that has something to show."""
    scales: dict[str, dict[str, tuple[Array, Mapping[str, Any]]]] = defaultdict(dict)
    used: set[Node] = set()
    for name, nodes in probes.items():
        quantity = lowered.quantities[name]
        array = shown(lowered.reader.named(name).kind, *[values[node] for node in nodes])
        if isinstance(ticks, int):
            array = array.view()
            array.flags.writeable = False
        elif nodes[0] in used:
            array = array.copy()
        used.add(nodes[0])
        scales[quantity.scale][quantity.short_name] = array, attributes(quantity)
    attrs = dict(attrs)
    if left_out:
        attrs["left_out"] = [item.name for item in left_out]
        attrs["note"] = (
            f"Large micro fields were not recorded. Get them with world.history({left_out[0].name!r})."
        )
    if not scales:
        return ScaleTree(xr.Dataset(attrs=attrs))
    when = tick_coordinates(lowered.clock, ticks)
    children = {
        name: ScaleTree(scale_dataset(lowered.reader.layout(name), when, fields))
        for name, fields in scales.items()
    }
    return ScaleTree(xr.Dataset(attrs=attrs), children)
