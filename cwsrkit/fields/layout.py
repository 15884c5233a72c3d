"""Where a scale's entities lie, and how values move between a scale and those around it."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cwsrkit.errors import ModelError, suggest
from cwsrkit.expr import blocks, graph
from cwsrkit.expr.bounds import Bounds
from cwsrkit.expr.graph import Node
from cwsrkit.expr.irregular import scatter
from cwsrkit.expr.types import BOOL, INDEX, INT, ONE, Array, Domain, domain_of
from cwsrkit.fields.grid import Grid
from cwsrkit.fields.population import Columns, alive_name, id_name, next_id_name, parent_name


class Grouping:
    """A fixed assignment of the rows of `members` to the rows of `groups`."""

    def __init__(self, members: Domain, groups: Domain, group_of: Array) -> None:
        self.members, self.groups, self.group_of = members, groups, group_of
        self.sizes = np.bincount(group_of, minlength=groups.size)
        self._ascending = bool((group_of[1:] >= group_of[:-1]).all())

    @functools.cached_property
    def index(self) -> Node:
        return graph.table(self.group_of, self.members, self._ascending)

    @functools.cached_property
    def _order(self) -> Node:
        lined_up = Domain(f"{self.members.name} by {self.groups.name}", self.members.size)
        return graph.table(np.argsort(self.group_of, kind="stable").astype(INDEX), lined_up)

    @functools.cached_property
    def _levels(self) -> list[blocks.Blocks]:
        source = self.members if self._ascending else self._order.domain
        return blocks.cut_into_blocks(source, self.groups, self.sizes)

    @functools.cached_property
    def counts(self) -> Node:
        return graph.table(self.sizes.astype(INT), self.groups)

    def up(self, fold: str, x: Node) -> Node:
        if self.members is ONE:
            return graph.select(self.counts > 0, x, blocks.identity(fold, x.dtype))
        return blocks.reduce(fold, x if self._ascending else graph.gather(x, self._order), self._levels)


def _positions(index: pd.Index, labels: Any, name: str) -> Array:
    """Of a label, a list of labels or a slice, as xarray's `sel` reads them."""
    if isinstance(labels, slice):
        if not isinstance(index, pd.RangeIndex) and index.dtype.kind not in "if":
            _positions(index, [end for end in (labels.start, labels.stop) if end is not None], name)
        return np.arange(len(index))[index.slice_indexer(labels.start, labels.stop, labels.step)]
    wanted = pd.Index(np.atleast_1d(labels) if np.ndim(labels) == 0 else labels)
    rows = index.get_indexer(wanted)
    if (rows < 0).any():
        unknown = wanted[rows < 0].tolist()[0]
        if isinstance(index, pd.RangeIndex):
            known = f"Its ids are 0 to {len(index) - 1}." if len(index) else "It has had none yet."
            raise ModelError(f"{name} has no entity {unknown!r}. {known}")
        raise ModelError(f"{name} has no entity {unknown!r}. {suggest(unknown, index[:10_000])}")
    return rows


@dataclass(frozen=True, eq=False)
class Layout:
    """One scale. `labels` are those of its first entities, and None for a single node without a dimension.

    Scales with one node contain everything, whether or not anything is declared `within` them. A scale with
    a `capacity` has that many rows, of which some are alive; one that `moves` has its parents in a column.
    A scale that is `doubled` has each entity of its parent twice, as an undirected edge is seen both ways.

    Methods that take a `state` need it only for such scales.
    """

    name: str
    level: str
    labels: pd.Index | None
    parent: Layout | None = None
    parent_rows: Array | None = None
    grid: Grid | None = None
    capacity: int | None = None
    moves: bool = False
    doubled: bool = False

    @property
    def is_dynamic(self) -> bool:
        return self.capacity is not None

    @property
    def has_turnover(self) -> bool:
        """Whether a row can pass from one entity to another."""
        return self.is_dynamic or (self.doubled and self.lineage[1].is_dynamic)

    @property
    def size(self) -> int:
        return self.capacity or (1 if self.labels is None else len(self.labels))

    @property
    def dims(self) -> tuple[str, ...]:
        return self.grid.dims if self.grid else () if self.labels is None else (self.name,)

    @property
    def shape(self) -> tuple[int, ...]:
        return (
            (self.grid.rows, self.grid.columns) if self.grid else () if self.labels is None else (self.size,)
        )

    @functools.cached_property
    def domain(self) -> Domain:
        return domain_of(self.name, self.size)

    @functools.cached_property
    def ids(self) -> Node:
        """What draws and ties go by. While a population is fixed, an entity's id is its row."""
        if self.doubled and self.parent and self.has_turnover:
            return self.down(self.parent.ids, self.parent) * 2 + (graph.row(self.domain) & 1)
        if self.is_dynamic:
            return graph.column(id_name(self.name), INT, self.domain, Bounds(0, 2**61))
        return graph.row(self.domain)

    @functools.cached_property
    def alive(self) -> Node:
        """Which rows hold an entity."""
        if self.doubled and self.parent:
            return self.down(self.parent.alive, self.parent)
        if self.is_dynamic:
            return graph.column(alive_name(self.name), BOOL, self.domain, Bounds(0, 1))
        return (
            graph.TRUE
            if self.grid is None or self.grid.mask is None
            else graph.table(self.grid.mask, self.domain)
        )

    @functools.cached_property
    def lineage(self) -> tuple[Layout, ...]:
        """This scale and those that it lies within, finest first."""
        return (self, *(self.parent.lineage if self.parent else ()))

    def lies_within(self, other: Layout) -> bool:
        if other in self.lineage:
            return True
        return other.labels is None and self not in other.lineage

    def is_fixed_in(self, coarser: Layout) -> bool:
        """Whether each row always lies in the same row of `coarser`."""
        return coarser.size == 1 or not any(
            scale.moves for scale in self.lineage[: self.lineage.index(coarser)]
        )

    @functools.cached_property
    def _groupings(self) -> dict[Domain, Grouping]:
        return {}

    def grouping(self, coarser: Layout) -> Grouping:
        if coarser.domain not in self._groupings:
            self._groupings[coarser.domain] = Grouping(self.domain, coarser.domain, self.rows_in(coarser))
        return self._groupings[coarser.domain]

    @property
    def _parent_column(self) -> Node:
        assert self.parent is not None
        return graph.column(parent_name(self.name), INDEX, self.domain, Bounds(0, self.parent.size - 1))

    def index_in(self, coarser: Layout) -> Node:
        """For each entity, the row of `coarser` that holds it."""
        if coarser is self or coarser.size == 1:
            return graph.convert(graph.row(coarser.domain), INDEX)
        if self.is_fixed_in(coarser):
            return self.grouping(coarser).index
        assert self.parent is not None
        return (
            self._parent_column
            if coarser is self.parent
            else self.down(self.parent.index_in(coarser), self.parent)
        )

    def down(self, x: Node, coarser: Layout | None) -> Node:
        """A value of `coarser`, as each entity of this scale sees it."""
        if coarser is None or coarser is self or x.domain is ONE:
            return x
        return graph.gather(x, self.index_in(coarser))

    def up(self, fold: str, x: Node, coarser: Layout) -> Node:
        """Fold a value over the rows within each of `coarser`. The caller leaves out those that are not
        alive.

        It climbs one scale at a time, so that all of a scale's sums share one pass over its rows.
        """
        if coarser is self:
            return x
        step = self.parent if self.parent and coarser in self.lineage else coarser
        if self.is_fixed_in(step):
            return step.up(fold, self.grouping(step).up(fold, x), coarser)
        return step.up(fold, scatter(fold, x, self._parent_column, self.domain, step.domain), coarser)

    def rows_in(self, coarser: Layout, state: Columns | None = None) -> Array:
        """As `index_in`, on the host. Without a state, it is where they start."""
        if coarser is self:
            return np.arange(self.size, dtype=INDEX)
        if coarser.size == 1:
            return np.zeros(self.size, INDEX)
        assert self.parent is not None and self.parent_rows is not None
        rows = state.column(parent_name(self.name)).reshape(-1) if self.moves and state else self.parent_rows
        return rows if coarser is self.parent else self.parent.rows_in(coarser, state)[rows]

    def present(self, state: Columns | None) -> Array:
        """As `alive`, on the host."""
        if self.doubled and self.parent:
            return np.repeat(self.parent.present(state), 2)
        if self.is_dynamic:
            return (
                state.column(alive_name(self.name))
                if state
                else np.arange(self.size) < len(self.known_labels())
            )
        return (
            np.ones(self.size, bool)
            if self.grid is None or self.grid.mask is None
            else self.grid.mask.reshape(-1)
        )

    def ids_at(self, rows: Array, state: Columns | None) -> Array:
        return state.column(id_name(self.name))[rows] if self.is_dynamic and state else rows

    def known_labels(self, count: int = 0) -> pd.Index:
        """The labels of the first entities and of those born since, up to id `count`."""
        first = pd.RangeIndex(1) if self.labels is None else self.labels
        born = range(len(first), count)
        if not born or isinstance(first, pd.RangeIndex):
            return pd.RangeIndex(count) if born else first
        if first.dtype.kind in "if":
            return first.append(pd.Index(first.max() + 1 + np.arange(len(born))))
        return first.append(pd.Index([f"#{number}" for number in born]))

    def labels_of(self, ids: Array) -> Array:
        if self.labels is None or isinstance(self.labels, pd.RangeIndex):
            return ids.astype(INT)
        return np.asarray(np.asarray(self.known_labels(int(ids.max(initial=0)) + 1))[ids])

    def entity(self, row: int, state: Columns | None = None) -> dict[str, Any]:
        """The selection that picks this row."""
        if self.doubled and self.parent:
            return self.parent.entity(row // 2, state)
        if self.grid:
            places = zip(self.grid.dims, self.grid.axes, divmod(row, self.grid.columns), strict=True)
            return {dim: axis[place : place + 1].tolist()[0] for dim, axis, place in places}
        return (
            {}
            if self.labels is None
            else {self.name: self.labels_of(self.ids_at(np.array([row]), state)).tolist()[0]}
        )

    def ids_of(self, labels: Any, state: Columns | None = None) -> Array:
        """Of any entities that have ever lived."""
        if self.labels is None:
            raise ModelError(f"{self.name} is a single node, so there is nothing to select. Leave it out.")
        count = int(state.column(next_id_name(self.name))) if self.is_dynamic and state else 0
        return _positions(self.known_labels(count), labels, self.name)

    def rows_with(self, ids: Array, state: Columns | None) -> Array:
        """-1 for an entity that is not there."""
        if self.alive is graph.TRUE:
            return ids
        living = np.flatnonzero(self.present(state))
        return np.append(living, -1)[pd.Index(self.ids_at(living, state)).get_indexer(ids)]

    def rows_of(self, labels: Any, state: Columns | None = None) -> Array:
        """Of entities that are there now. A slice passes over those that are not."""
        ids = rows = self.ids_of(labels, state)
        if self.alive is graph.TRUE:
            return rows
        places = self.rows_with(ids, state)
        if (places < 0).any() and not isinstance(labels, slice):
            label = self.labels_of(ids[places < 0][:1]).tolist()[0]
            raise ModelError(
                f"{self.name} {label!r} is {'masked out' if self.grid else 'not alive at this tick'}. "
                "Choose one that is there."
            )
        return places[places >= 0]

    def axes_named(self, selection: Mapping[str, Any]) -> dict[int, Any]:
        """The parts of a selection that pick a grid's rows (0) and columns (1)."""
        names = (
            {**dict(zip("yx", (0, 1), strict=True)), **dict(zip(self.dims, (0, 1), strict=False))}
            if self.grid
            else {}
        )
        return {names[name]: labels for name, labels in selection.items() if name in names}

    def cell_lines(self, selection: Mapping[str, Any]) -> list[Array]:
        assert self.grid is not None
        named = self.axes_named(selection)
        axes = enumerate(zip(self.grid.axes, self.grid.dims, strict=True))
        return [
            _positions(axis, named.get(n, slice(None)), f"{self.name}'s {dim}") for n, (axis, dim) in axes
        ]

    def selected_ids(self, selection: Mapping[str, Any], state: Columns | None) -> dict[Layout, Array]:
        """For each scale that a selection names, this one or one that it lies within, the ids that it
        picks.
        """
        found, used = {}, set()
        for scale in self.lineage:
            if scale.name in selection:
                found[scale] = scale.ids_of(selection[scale.name], state)
            elif scale.grid and scale.axes_named(selection):
                ys, xs = scale.cell_lines(selection)
                found[scale] = (ys[:, None] * scale.grid.columns + xs).reshape(-1)
            used |= {name for name in selection if name == scale.name or scale.axes_named({name: None})}
        for name in selection.keys() - used:
            known = [dim for scale in self.lineage for dim in (scale.dims or (scale.name,))]
            raise ModelError(f"{self.name} cannot be selected by {name}=. {suggest(name, known)}")
        return found

    def select(self, selection: Mapping[str, Any], state: Columns | None = None) -> Array:
        """The rows that a selection picks, of those that are there now."""
        chosen = self.selected_ids(selection, state)
        if self.name in selection:
            rows = self.rows_of(selection[self.name], state)
        else:
            rows = chosen.get(self, np.arange(self.size))
            rows = rows if self.alive is graph.TRUE else rows[self.present(state)[rows]]
        for scale, ids in chosen.items():
            if scale is not self:
                rows = rows[np.isin(scale.ids_at(self.rows_in(scale, state)[rows], state), ids)]
        return rows

    def chosen(self, selection: Mapping[str, Any], latest: Columns, as_latest: Layout) -> Node:
        """As `select`, at any tick up to the `latest`, when this scale is laid out `as_latest`."""
        result, own = self.alive, {scale.name: scale for scale in self.lineage}
        for named, ids in as_latest.selected_ids(selection, latest).items():
            scale = own[named.name]
            ids = ids if scale.is_dynamic else ids[ids < scale.size]
            wanted = np.zeros(int(ids.max(initial=0)) + 2 if scale.is_dynamic else scale.size, BOOL)
            wanted[ids] = True
            listed = graph.table(
                wanted, Domain("(chosen)", len(wanted)) if scale.is_dynamic else scale.domain
            )
            result = result & self.down(
                graph.gather(listed, scale.ids) if scale.is_dynamic else listed, scale
            )
        return result


# What a value that belongs to no scale is summed into.
WHOLE = Layout("the world", "macro", None)


def finest(scales: list[Layout | None]) -> Layout | None:
    """The scale that lies within all the others."""
    best = None
    for scale in scales:
        if scale is None or scale is best or (best is not None and best.lies_within(scale)):
            continue
        if best is not None and not scale.lies_within(best):
            raise ModelError(
                f"it mixes {best.name} and {scale.name}, and neither lies within the other. Declare one "
                f"within= the other, or bring one up to a scale that they share with ck.mean(..., by=)."
            )
        best = scale
    return best


def describe_entity(entity: Mapping[str, Any]) -> str:
    return f" at {', '.join(f'{name}={label!r}' for name, label in entity.items())}" if entity else ""
