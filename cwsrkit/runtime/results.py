"""Fields as users get them: chosen, read or recorded, and labelled."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import xarray as xr

from cwsrkit.expr.graph import FALSE, Node, select, spread
from cwsrkit.expr.types import Array
from cwsrkit.fields.kinds import FLOAT, Kind
from cwsrkit.fields.labelled import ScaleTree, scale_dataset, tick_coordinates
from cwsrkit.model.declarations import Quantity, ScaleDeclaration
from cwsrkit.model.reader import Reader
from cwsrkit.model.values import Value
from cwsrkit.numpy_kernels.evaluation import evaluate
from cwsrkit.program.lowering import Lowered
from cwsrkit.runtime.moment import Moment
from cwsrkit.runtime.recorder import Probes, Segment, recorded_bytes

MICRO_RECORD_BYTES = 16_000_000
Labelled = TypeVar("Labelled", xr.Dataset, xr.DataArray)


def probes_of(value: Value) -> list[Node]:
    """The nodes from which `shown` makes a value: itself, and where it is missing if it has no NaN."""
    if value.fault is FALSE or value.kind is FLOAT:
        return [select(value.fault, math.nan, value.node) if value.kind is FLOAT else value.node]
    return [value.node, value.fault]


def shown(reader: Reader, kind: Kind, values: Array, missing: Array | None = None) -> Array:
    if missing is None or not missing.any():
        return reader.shown(kind, values)
    known = reader.shown(kind, np.where(missing, 0, values))
    return np.where(missing, np.nan, known.astype(float if known.dtype.kind in "biuf" else object))


def field_probes(lowered: Lowered, names: Iterable[str]) -> dict[tuple[str, int], Node]:
    """Of those fields that this model has."""
    reader = lowered.reader
    return {
        (name, place): spread(node, reader.layout(lowered.quantities[name].scale).domain)
        for name in names
        if name in lowered.quantities
        for place, node in enumerate(probes_of(reader.named(name)))
    }


def chosen_fields(lowered: Lowered, record: Any, ticks: range) -> tuple[Probes, list[str]]:
    """What a run records, and the fields that it leaves out unasked. A scale stands for its fields."""
    quantities = lowered.quantities
    if record is None:
        micro = [
            name for name, item in quantities.items() if lowered.reader.layout(item.scale).level == "micro"
        ]
        fits = recorded_bytes(field_probes(lowered, micro).values(), ticks) <= MICRO_RECORD_BYTES

        def everything(now: Lowered) -> Mapping[Any, Node]:
            levels = {name: now.reader.layout(item.scale).level for name, item in now.quantities.items()}
            return field_probes(now, [name for name, level in levels.items() if fits or level != "micro"])

        return everything, [] if fits else micro
    chosen: list[str] = []
    for name in record if isinstance(record, list | tuple | set) else [record]:
        found = lowered.catalogue.find(name, Quantity, ScaleDeclaration, noun="field or scale")
        chosen += [item.name for item in quantities.values() if found.name in (item.name, item.scale)]
    return lambda now: field_probes(now, chosen), []


def attributes(quantity: Quantity) -> dict[str, Any]:
    return {} if quantity.unit is None else {"units": quantity.unit}


def _datasets(lowered: Lowered, values: Mapping[Any, Array], ticks: range | int) -> dict[str, xr.Dataset]:
    scales: dict[str, dict[str, tuple[Array, Mapping[str, Any]]]] = defaultdict(dict)
    used: set[int] = set()
    for name, quantity in lowered.quantities.items():
        if (name, 0) not in values:
            continue
        array = shown(lowered.reader, lowered.reader.named(name).kind, values[name, 0], values.get((name, 1)))
        if isinstance(ticks, int):
            array = array.view()
            array.flags.writeable = False
        elif id(array.base) in used:
            # Two fields that are always equal share one record.
            array = array.copy()
        used.add(id(values[name, 0].base))
        scales[quantity.scale][quantity.short_name] = array, attributes(quantity)
    when = tick_coordinates(lowered.clock, ticks) if scales else xr.Coordinates()
    return {name: scale_dataset(lowered.reader.layout(name), when, fields) for name, fields in scales.items()}


def joined(parts: Sequence[Labelled], missing: Any = np.nan) -> Labelled:
    """Along `tick`, with `missing` for what an earlier or later model did not have."""
    if len(parts) == 1:
        return parts[0]
    return xr.concat(parts, "tick", coords="minimal", compat="override", join="outer", fill_value=missing)


def _tree(datasets: Mapping[str, xr.Dataset], attrs: Mapping[str, Any]) -> xr.DataTree:
    return ScaleTree(
        xr.Dataset(attrs=attrs), {name: ScaleTree(dataset) for name, dataset in datasets.items()}
    )


def state_tree(moment: Moment, attrs: Mapping[str, Any]) -> xr.DataTree:
    probes = field_probes(moment.lowered, moment.lowered.quantities)
    values = dict(zip(probes, evaluate(list(probes.values()), moment.state), strict=True))
    return _tree(_datasets(moment.lowered, values, moment.tick), attrs)


def record_tree(
    segments: Sequence[Segment], attrs: Mapping[str, Any], left_out: Sequence[str]
) -> xr.DataTree:
    """One Dataset for each scale that has something to show."""
    if left_out:
        note = f"Large micro fields were not recorded. Get them with world.history({left_out[0]!r})."
        attrs = {**attrs, "left_out": list(left_out), "note": note}
    parts = [_datasets(segment.lowered, segment.values, segment.ticks) for segment in segments]
    scales = dict.fromkeys(name for part in parts for name in part)
    return _tree({name: joined([part[name] for part in parts if name in part]) for name in scales}, attrs)
