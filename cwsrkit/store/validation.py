"""Kernels trust the shapes, types and bounds that a model declares, so stored data is held to them first.

Each check raises a ValueError, which its caller explains.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from cwsrkit.expr import bounds
from cwsrkit.expr.bounds import Bounds
from cwsrkit.expr.graph import Node
from cwsrkit.expr.random import SEED
from cwsrkit.expr.rings import shape_of
from cwsrkit.expr.types import BOOL, FLOAT, Array, DType
from cwsrkit.fields import kinds
from cwsrkit.fields.layout import MOST_ENTITIES
from cwsrkit.model.declarations import (
    Catalogue,
    EvolveDeclaration,
    FieldDeclaration,
    InputDeclaration,
    ParamDeclaration,
    ScaleDeclaration,
)
from cwsrkit.model.memory import memory_name
from cwsrkit.model.sources import parameter_column, range_bounds
from cwsrkit.program.lowering import Lowered
from cwsrkit.runtime.changes import Change, Logged, Update
from cwsrkit.runtime.moment import ARMED, Moment, Tuning, tuning_name
from cwsrkit.runtime.running import MOST_TICKS


class Form(NamedTuple):
    dtype: DType
    shape: tuple[int, ...]
    limits: Bounds


def require(condition: Any, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def is_count(value: Any, least: int, most: int) -> bool:
    return isinstance(value, int | np.integer) and least <= int(value) <= most


def _check_array(name: str, values: Array, form: Form) -> None:
    require(values.dtype == form.dtype, f"{name} has type {values.dtype}, and needs {form.dtype}")
    require(values.shape == form.shape, f"{name} has shape {values.shape}, and needs {form.shape}")
    # NumPy reads any byte but 0 as True. Native code does not.
    values = values.view(np.uint8) if values.dtype == BOOL else values
    low, high, nan = form.limits
    bad = (values < low) | (values > high) | ((values != values) & (not nan))
    if bad.any():
        raise ValueError(f"{name} holds {values[bad].tolist()[0]!r}, outside {low:g} to {high:g}")


def _check_data(catalogue: Catalogue, item: ParamDeclaration | FieldDeclaration | InputDeclaration) -> None:
    kind, limits = item.kind, range_bounds(item.kind, item.range)
    dtypes = (kinds.FLOAT.dtype, kinds.INT.dtype, BOOL, kinds.category(kind.values).dtype, np.int32)
    require(kind.dtype in dtypes, f"{item.title} has the type {kind.dtype}")
    if isinstance(item, ParamDeclaration):
        _check_array(item.title, item.value, Form(kind.dtype, item.value.shape[:1], limits))
        return
    labels = catalogue.find(item.scale, ScaleDeclaration).labels
    each = (1 if labels is None else len(labels),)
    if isinstance(item, InputDeclaration):
        require(len(item.rows), f"{item.title} has no rows")
        if kind is kinds.FLOAT:
            low, high = item.range
            limits = Bounds(-np.inf if low is None else low, np.inf if high is None else high, nan=True)
        shape = (len(item.rows), *each)[: item.rows.ndim]
        _check_array(item.title, item.rows, Form(kind.dtype, shape, limits))
    elif isinstance(item.first, np.ndarray | np.generic):
        first, shape = np.asarray(item.first), each[: item.first.ndim]
        # A pointer's first values are labels, which are looked up when the model is read.
        require(first.shape == shape, f"{item.title} starts with shape {first.shape}, and needs {shape}")
        if not kind.target:
            _check_array(item.title, first, Form(kind.dtype, shape, limits))


def check_catalogue(catalogue: Catalogue) -> None:
    """The data in a model, which is checked as it is declared and not again when it is read."""
    for name, item in catalogue.declarations.items():
        require(name == item.name, f"{item.title} is listed as {name!r}")
        if isinstance(item, ScaleDeclaration):
            size = 1 if item.labels is None else len(item.labels)
            require(is_count(size, 1, MOST_ENTITIES), f"{item.title} has {size} entities")
            require(item.labels is None or item.labels.is_unique, f"{item.title} repeats a label")
            require(item.places is None or item.places.shape == (size,), f"{item.title} lacks some places")
        elif isinstance(item, ParamDeclaration | FieldDeclaration | InputDeclaration):
            _check_data(catalogue, item)
        elif isinstance(item, EvolveDeclaration):
            require(item.every >= 1 and item.window >= 1, f"{item.title} has an empty window")


def _form_of(node: Node) -> Form:
    return Form(node.dtype, shape_of(node), node.bounds)


def column_forms(lowered: Lowered) -> dict[str, Form]:
    """Every column that a state of this model has."""
    reader, catalogue = lowered.reader, lowered.catalogue
    forms = {node.attr: _form_of(node) for node in (SEED, *lowered.plain.fixed_columns)}
    for name, memory in lowered.memories.items():
        form = _form_of(memory.now)
        # A delay keeps whatever a firing computed, used or not.
        is_free = form.limits == bounds.storable(form.dtype)
        forms[name] = form._replace(limits=bounds.widest(form.dtype)) if is_free else form
    for firing in lowered.firings.values():
        if firing.landing and firing.landing.queue:
            name = memory_name(firing.landing.queue.need.owner, "row")
            forms[name] = forms[name]._replace(limits=Bounds(0, firing.rule.scale.size - 1))
    for param in catalogue.all(ParamDeclaration):
        forms[param.name] = _form_of(parameter_column(param))
    for field in catalogue.all(FieldDeclaration):
        kind = field.kind
        limits = (
            Bounds(0, reader.layout(kind.target).size - 1) if kind.target else range_bounds(kind, field.range)
        )
        forms[field.name] = Form(kind.dtype, reader.layout(field.scale).domain.shape, limits)
    for evolution in lowered.evolutions:
        forms[tuning_name(evolution)] = Form(FLOAT, (len(Tuning._fields),), bounds.ANYTHING)
        forms[ARMED] = Form(BOOL, (), bounds.widest(BOOL))
    return forms


def _check_moment(moment: Moment) -> None:
    (lowered, state), at = moment, f"at tick {moment.tick}"
    require(is_count(state.tick, 0, MOST_TICKS), f"it has a state {at}")
    forms, names = column_forms(lowered), {*state.fixed, *state.moving}
    for name in forms.keys() ^ names:
        raise ValueError(f"the state {at} {'lacks' if name in forms else 'has the unknown column'} {name}")
    for name, form in forms.items():
        _check_array(f"{name} {at}", np.asarray(state.column(name)), form)


def _check_change(tick: int, change: Change, forms: dict[str, Form]) -> None:
    name, values, rows = f"the change to {change.name} at tick {tick}", np.asarray(change.values), change.rows
    require(change.name in forms, f"{name} is to no column")
    form = forms[change.name]
    size = int(np.prod(form.shape))
    if rows is not None:
        require(rows.dtype.kind in "iu", f"{name} has rows of type {rows.dtype}")
        _check_array(f"the selection of {name}", rows, Form(rows.dtype, (rows.size,), Bounds(0, size - 1)))
    require(np.can_cast(values.dtype, form.dtype), f"{name} has type {values.dtype}, and needs {form.dtype}")
    shape = values.shape if values.size == 1 else (size if rows is None else rows.size,)
    _check_array(name, values, Form(values.dtype, shape, form.limits))


def check_timeline(
    now: Moment,
    checkpoints: Sequence[Moment],
    changes: Sequence[Logged],
    lowering: Callable[[Catalogue], Lowered],
) -> None:
    """Each state against its model, and each change against the model that it meets."""
    for moment in (*checkpoints, now):
        _check_moment(moment)
    ticks = [moment.tick for moment in (*checkpoints, now)]
    require(checkpoints and ticks[0] == 0 and ticks == sorted(ticks), "its checkpoints are out of order")
    catalogue, forms, previous = checkpoints[0].lowered.catalogue, column_forms(checkpoints[0].lowered), 0
    for tick, change in changes:
        require(is_count(tick, previous, MOST_TICKS), "its changes are out of order")
        previous = tick
        if isinstance(change, Update):
            catalogue, forms = change.catalogue, {}
        else:
            forms = forms or column_forms(lowering(catalogue))
            _check_change(tick, change, forms)
