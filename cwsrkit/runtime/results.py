"""Fields as users get them: chosen, read or recorded, and labelled."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cwsrkit.errors import ModelError, suggest
from cwsrkit.expr.graph import FALSE, Node, gather, select, spread
from cwsrkit.expr.types import Array
from cwsrkit.fields.kinds import FLOAT, Kind
from cwsrkit.fields.labelled import ABSENT, ScaleTree, by_entity, scale_dataset, tick_coordinates, with_gaps
from cwsrkit.model.declarations import Quantity, ScaleDeclaration
from cwsrkit.model.reader import Reader
from cwsrkit.model.values import Value
from cwsrkit.numpy_kernels.evaluation import evaluate
from cwsrkit.program.lowering import Lowered
from cwsrkit.route import gates
from cwsrkit.route.memory import free_memory
from cwsrkit.runtime.moment import Moment
from cwsrkit.runtime.recorder import Probes, Segment, recorded_bytes

MICRO_RECORD_BYTES = 16_000_000
_SPARE_ROOM = 32
# Copying an empty Dataset is ten times faster than making one.
_NO_DATA = xr.Dataset()


def probes_of(reader: Reader, value: Value) -> list[Node]:
    """The nodes from which `shown` makes a value: itself, and where it is missing if it has no NaN."""
    node = value.node
    if value.kind.target:
        target = reader.layout(value.kind.target)
        node = select(node < 0, -1, gather(target.ids, node)) if target.is_dynamic else node
        return [select(value.fault, -1, node)]
    if value.fault is FALSE or value.kind is FLOAT:
        return [select(value.fault, math.nan, node) if value.kind is FLOAT else node]
    return [node, value.fault]


def shown(reader: Reader, kind: Kind, values: Array, missing: Array | None = None) -> Array:
    if missing is None or not missing.any():
        return reader.shown(kind, values)
    known = reader.shown(kind, np.where(missing, 0, values))
    return np.where(missing, np.nan, known.astype(with_gaps(known)))


def labelled_columns(
    reader: Reader, ids: Array | None, kinds: Sequence[Kind], probed: Sequence[Sequence[Array]]
) -> tuple[Array | None, list[Array]]:
    """What probes found, as users know it. With `ids`, it has a column for each entity that was ever
    there.
    """
    if ids is None:
        return None, [shown(reader, kind, *found) for kind, found in zip(kinds, probed, strict=True)]
    # A spare row must not turn a whole column into floats, so it takes the place of a row that is in use.
    flat, first = ids.reshape(-1) >= 0, int((ids >= 0).argmax()) if ids.size else 0
    filled = [
        [np.where(flat.reshape(ids.shape), array, array.flat[first] if array.size else 0) for array in found]
        for found in probed
    ]
    return by_entity(ids, [shown(reader, kind, *found) for kind, found in zip(kinds, filled, strict=True)])


def field_probes(lowered: Lowered, names: Iterable[str]) -> dict[tuple[str, int], Node]:
    """Of those fields that this model has. A scale whose entities come and go has their ids under its own
    name.
    """
    reader, probes = lowered.reader, dict[tuple[str, int], Node]()
    for name in names:
        if name in lowered.quantities:
            scale = reader.layout(lowered.quantities[name].scale)
            probes |= {
                (name, place): spread(node, scale.domain)
                for place, node in enumerate(probes_of(reader, reader.named(name)))
            }
            probes |= {(scale.name, 0): select(scale.alive, scale.ids, -1)} if scale.is_dynamic else {}
    return probes


def micro_fields(lowered: Lowered) -> list[str]:
    return [
        name
        for name, item in lowered.quantities.items()
        if lowered.reader.layout(item.scale).level == "micro"
    ]


def chosen_fields(lowered: Lowered, record: Any, ticks: range, is_streamed: bool = False) -> Probes:
    """What a run records. A scale stands for its fields. What a stream has begun, it keeps as populations
    grow.
    """
    quantities, decided = lowered.quantities, dict[Any, bool]()
    if record is None:

        def everything(now: Lowered) -> Mapping[Any, Node]:
            micro = micro_fields(now)
            # Spare rows must not decide what users get, so a population is judged later, by those who lived.
            nodes = set(field_probes(now, micro).values())
            size = sum(
                recorded_bytes([node], ticks) // (_SPARE_ROOM if node.domain in now.turning else 1)
                for node in nodes
            )
            fits = size <= MICRO_RECORD_BYTES
            fits = decided.setdefault(now.catalogue, fits) if is_streamed else fits
            left_out = () if fits else set(micro)
            return field_probes(now, [name for name in now.quantities if name not in left_out])

        return everything
    chosen: list[str] = []
    for name in record if isinstance(record, list | tuple | set) else [record]:
        found = lowered.catalogue.find(name, Quantity, ScaleDeclaration, noun="field or scale")
        if isinstance(found, Quantity):
            chosen.append(found.name)
        else:
            chosen += [item.name for item in quantities.values() if item.scale == found.name]
    return lambda now: field_probes(now, chosen)


def attributes(quantity: Quantity) -> dict[str, Any]:
    return {} if quantity.unit is None else {"units": quantity.unit}


def scale_datasets(
    lowered: Lowered, values: Mapping[Any, Array], ticks: range | int, runs: xr.Coordinates | None = None
) -> dict[str, xr.Dataset]:
    """What `field_probes` found. With `runs`, each array has that dimension before its ticks."""
    reader, scales = lowered.reader, defaultdict[str, list[Quantity]](list)
    for name, quantity in lowered.quantities.items():
        if (name, 0) in values:
            scales[quantity.scale].append(quantity)
    when = tick_coordinates(lowered.clock, ticks) if scales else None
    when = when if runs is None or when is None else runs.assign(when)
    datasets, used = {}, set()
    for scale, quantities in scales.items():
        probed = [
            [values[item.name, place] for place in (0, 1) if (item.name, place) in values]
            for item in quantities
        ]
        ids, arrays = labelled_columns(
            reader, values.get((scale, 0)), [reader.named(item.name).kind for item in quantities], probed
        )
        fields = {}
        for quantity, array in zip(quantities, arrays, strict=True):
            if isinstance(ticks, int):
                array = array.view()
                array.flags.writeable = False
            elif array.base is not None and id(array.base) in used:
                # Two fields that are always equal share one record.
                array = array.copy()
            used.add(id(array.base))
            fields[quantity.short_name] = array, attributes(quantity)
        assert when is not None
        datasets[scale] = scale_dataset(reader.layout(scale), when, fields, ids)
    return datasets


def _padded_bytes(segments: Sequence[Segment], names: Iterable[str]) -> int:
    """What these fields take once there is a column for every entity that was ever there."""
    ticks, total = sum(len(segment.ticks) for segment in segments), 0
    for scale, count in Counter(name.partition(".")[0] for name in names).items():
        found = [
            ids for segment in segments if (ids := segment.values.get((scale, 0))) is not None and ids.size
        ]
        total += (
            8 * count * ticks * len(np.unique(np.concatenate([ids.reshape(-1) for ids in found])))
            if found
            else 0
        )
    return total


def _over[Labelled: (xr.Dataset, xr.DataArray)](
    part: Labelled, dim: Any, labels: Array, missing: Any
) -> Labelled:
    """With all these labels. Bools with gaps are floats, as they are within one part."""
    if part.sizes[dim] < len(labels):
        if isinstance(part, xr.DataArray):
            part = part.astype(float) if part.dtype == bool else part
        else:
            part = part.assign({name: x.astype(float) for name, x in part.items() if x.dtype == bool})
    return part.reindex({dim: labels}, fill_value=missing)


def joined[Labelled: (xr.Dataset, xr.DataArray)](
    parts: Sequence[Labelled], missing: Any = np.nan
) -> Labelled:
    """Along `tick`, with `missing` for what an earlier or later model did not have."""
    if len(parts) == 1:
        return parts[0]
    for dim in dict.fromkeys(dim for part in parts for dim in part.dims if dim != "tick"):
        indexes = [part.indexes[dim] for part in parts if dim in part.indexes]
        if not all(index.equals(indexes[0]) for index in indexes):
            # An outer join would sort the labels. As they first appear, they are in the order of their ids.
            labels = pd.unique(np.concatenate([index.to_numpy() for index in indexes if len(index)]))
            parts = [_over(part, dim, labels, missing) if dim in part.indexes else part for part in parts]
    return xr.concat(parts, "tick", coords="minimal", compat="override", join="outer", fill_value=missing)


def _tree(datasets: Mapping[str, xr.Dataset], attrs: Mapping[str, Any]) -> xr.DataTree:
    tree = ScaleTree(_NO_DATA, children={name: ScaleTree(dataset) for name, dataset in datasets.items()})
    tree.attrs = dict(attrs)
    return tree


def state_tree(moment: Moment, attrs: Mapping[str, Any]) -> xr.DataTree:
    probes = field_probes(moment.lowered, moment.lowered.quantities)
    values = dict(zip(probes, evaluate(list(probes.values()), moment.state), strict=True))
    return _tree(scale_datasets(moment.lowered, values, moment.tick), attrs)


def _left_out(segments: Sequence[Segment], is_streamed: bool) -> list[str]:
    """By default, micro fields are shown whole or not at all."""
    found = [
        (name, (name, 0) in segment.values) for segment in segments for name in micro_fields(segment.lowered)
    ]
    micro = list(dict(found))
    is_large = not is_streamed and _padded_bytes(segments, micro) > MICRO_RECORD_BYTES
    return micro if is_large or not all(is_recorded for _, is_recorded in found) else []


def memory_refusal(needed: int) -> str | None:
    """Why results of this many bytes cannot be held, if they cannot."""
    refusal = needed > MICRO_RECORD_BYTES and gates.memory(needed, free_memory())
    return str(refusal) if refusal else None


def record_tree(
    segments: Sequence[Segment], attrs: Mapping[str, Any], is_default: bool, is_streamed: bool = False
) -> xr.DataTree:
    """One Dataset for each scale that has something to show."""
    if not is_default and not any(segment.values for segment in segments):
        return _tree({}, attrs)
    if is_default and (left_out := _left_out(segments, is_streamed)):
        note = f"Large micro fields were not recorded. Get them with world.history({left_out[0]!r})."
        attrs = {**attrs, "left_out": left_out, "note": note}
        dropped = set(left_out)
        kept = [
            {key: found for key, found in segment.values.items() if key[0] not in dropped}
            for segment in segments
        ]
        segments = [segment._replace(values=values) for segment, values in zip(segments, kept, strict=True)]
    needed = _padded_bytes(
        segments, {name for segment in segments for name, _ in segment.values if "." in name}
    )
    if refusal := memory_refusal(needed):
        raise ModelError(
            f"the run is done, but a record with every entity that ever lived is refused by the {refusal}. "
            f"Ask world.history for fewer ticks."
        )
    parts = [scale_datasets(segment.lowered, segment.values, segment.ticks) for segment in segments]
    scales = dict.fromkeys(name for part in parts for name in part)
    return _tree({name: joined([part[name] for part in parts if name in part]) for name in scales}, attrs)


def to_frame(results: xr.DataTree, scale: Any) -> pd.DataFrame:
    """One scale of a run, a sweep or a state, as a tidy table.

    It has a column for each field, and a row for each tick and entity that was there.
    """
    name = getattr(scale, "name", scale)
    if not isinstance(results, xr.DataTree):
        raise ModelError("ck.to_frame takes what world.run returned, or world.state, and then a scale.")
    if name not in results.children:
        raise ModelError(f"the results have no scale {name!r}. {suggest(name, results.children)}")
    data = results.children[name].to_dataset()
    frame = (data if data.dims else data.expand_dims("tick")).to_dataframe().reset_index()
    # A sweep pads with NaN wherever a run has failed, ended, or lacks an entity that another has.
    if ABSENT in data.attrs or "batching" in results.attrs:
        frame = frame.dropna(how="all", subset=list(data.data_vars))
    return frame[
        [*sorted(data.coords, key=lambda name: (name != "tick", name != "time")), *data.data_vars]
    ].reset_index(drop=True)
