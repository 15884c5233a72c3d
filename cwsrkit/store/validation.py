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
from cwsrkit.expr.types import BOOL, FLOAT, INT, MOST_ENTITIES, Array, DType
from cwsrkit.fields import kinds
from cwsrkit.fields.layout import Layout
from cwsrkit.fields.population import id_name, next_id_name
from cwsrkit.model.declarations import (
    Catalogue,
    EvolveDeclaration,
    FieldDeclaration,
    InputDeclaration,
    ParamDeclaration,
    ScaleDeclaration,
)
from cwsrkit.model.memory import memory_name
from cwsrkit.model.networks import ENDS
from cwsrkit.model.sources import parameter_column, range_bounds
from cwsrkit.numpy_kernels.evaluation import evaluate
from cwsrkit.program.lowering import Lowered
from cwsrkit.runtime.carrying import adapted
from cwsrkit.runtime.changes import Change, Logged, Update
from cwsrkit.runtime.moment import ARMED, Moment, Tuning, tuning_name
from cwsrkit.runtime.running import MOST_TICKS

_LAST_ID = 2**61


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


def _check_scale(catalogue: Catalogue, item: ScaleDeclaration) -> None:
    size, grid = 1 if item.labels is None else len(item.labels), item.grid
    require(is_count(size, 0, MOST_ENTITIES), f"{item.title} has {size} entities")
    require(item.labels is None or item.labels.is_unique, f"{item.title} repeats a label")
    require(item.places is None or item.places.shape == (size,), f"{item.title} lacks some places")
    if grid is not None:
        require(
            item.labels is not None and size == grid.rows * grid.columns,
            f"{item.title} has {size} cells in a grid of {grid}",
        )
        require(
            len(set(grid.dims)) == 2
            and [len(axis.unique()) for axis in grid.axes] == [len(axis) for axis in grid.axes]
            and [len(axis) for axis in grid.axes] == [grid.rows, grid.columns],
            f"{item.title} has coordinates that do not fit its grid",
        )
    if item.network is not None:
        for end in ENDS:
            field = catalogue.declarations.get(f"{item.name}.{end}")
            require(
                field is None
                or (isinstance(field, FieldDeclaration) and field.kind.target == item.network.nodes),
                f"the {end} of {item.title} does not point to {item.network.nodes}",
            )


def check_catalogue(catalogue: Catalogue) -> None:
    """The data in a model, which is checked as it is declared and not again when it is read."""
    for name, item in catalogue.declarations.items():
        require(name == item.name, f"{item.title} is listed as {name!r}")
        if isinstance(item, ScaleDeclaration):
            _check_scale(catalogue, item)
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
    for scale in lowered.commit.populations:
        forms |= {node.attr: _form_of(node) for node in (scale.alive, scale.ids)}
        forms[next_id_name(scale.name)] = Form(INT, (), Bounds(len(scale.known_labels()), _LAST_ID))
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
            Bounds(-1 if field.optional else 0, reader.layout(kind.target).size - 1)
            if kind.target
            else range_bounds(kind, field.range)
        )
        forms[field.name] = Form(kind.dtype, reader.layout(field.scale).domain.shape, limits)
    for evolution in lowered.evolutions:
        forms[tuning_name(evolution)] = Form(FLOAT, (len(Tuning._fields),), bounds.ANYTHING)
        forms[ARMED] = Form(BOOL, (), bounds.widest(BOOL))
    return forms


def _check_entities(moment: Moment) -> None:
    (lowered, state), at = moment, f"at tick {moment.tick}"
    for scale in lowered.commit.populations:
        ids = state.column(id_name(scale.name))[scale.present(state)]
        require(len(np.unique(ids)) == len(ids), f"two of {scale.name} share an id {at}")
        require(
            (ids < state.column(next_id_name(scale.name))).all(),
            f"one of {scale.name} has an id that is yet to be given {at}",
        )
    for field in lowered.catalogue.all(FieldDeclaration):
        if field.kind.target:
            owners, target = (lowered.reader.layout(name) for name in (field.scale, field.kind.target))
            rows = state.column(field.name).reshape(-1)[owners.present(state)]
            require(
                target.present(state)[rows[rows >= 0]].all(),
                f"{field.name} {at} points to one of {target.name} that is not there",
            )
    for need in lowered.reader.needs.values():
        require(evaluate([need.rows], state)[0] <= need.capacity, f"there is no room for {need.owner} {at}")


def _check_moment(moment: Moment) -> None:
    (lowered, state), at = moment, f"at tick {moment.tick}"
    require(is_count(state.tick, 0, MOST_TICKS), f"it has a state {at}")
    forms, names = column_forms(lowered), {*state.fixed, *state.moving}
    for name in forms.keys() ^ names:
        raise ValueError(f"the state {at} {'lacks' if name in forms else 'has the unknown column'} {name}")
    for name, form in forms.items():
        _check_array(f"{name} {at}", np.asarray(state.column(name)), form)
    _check_entities(moment)


def _last_id(scale: Layout) -> int:
    """A branch may meet a change that was made for entities that it never had."""
    return _LAST_ID if scale.is_dynamic else scale.size - 1


def _check_change(tick: int, change: Change, lowered: Lowered, forms: dict[str, Form]) -> None:
    name, values, rows = f"the change to {change.name} at tick {tick}", np.asarray(change.values), change.rows
    require(change.name in forms, f"{name} is to no column")
    form, field = forms[change.name], lowered.quantities.get(change.name)
    size = int(np.prod(form.shape))
    last = size - 1
    if isinstance(field, FieldDeclaration):
        last = _last_id(lowered.reader.layout(field.scale))
        if field.kind.target:
            require(rows is not None, f"{name} does not say whose pointers it sets")
            limits = Bounds(form.limits.low, _last_id(lowered.reader.layout(field.kind.target)))
            form = form._replace(dtype=INT, limits=limits)
    if rows is not None:
        require(rows.dtype.kind in "iu", f"{name} has rows of type {rows.dtype}")
        _check_array(f"the selection of {name}", rows, Form(rows.dtype, (rows.size,), Bounds(0, last)))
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
            catalogue, forms = adapted(change.catalogue, catalogue), {}
        else:
            forms = forms or column_forms(lowering(catalogue))
            _check_change(tick, change, lowering(catalogue), forms)
