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
from cwsrkit.expr.graph import Node
from cwsrkit.expr.types import INDEX, INT, ONE, Array, Domain, domain_of

MOST_ENTITIES = 2**31 - 1024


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

    def down(self, x: Node) -> Node:
        return x if x.domain is ONE else graph.gather(x, self.index)

    def up(self, fold: str, x: Node) -> Node:
        if self.members is ONE:
            return graph.select(self.counts > 0, x, blocks.identity(fold, x.dtype))
        return blocks.reduce(fold, x if self._ascending else graph.gather(x, self._order), self._levels)


@dataclass(frozen=True, eq=False)
class Layout:
    """One scale. `labels` is None for a single node without a dimension.

    Scales with one node contain everything, whether or not anything is declared `within` them.
    """

    name: str
    level: str
    labels: pd.Index | None
    parent: Layout | None = None
    parent_rows: Array | None = None

    @property
    def size(self) -> int:
        return 1 if self.labels is None else len(self.labels)

    @property
    def dims(self) -> tuple[str, ...]:
        return () if self.labels is None else (self.name,)

    @property
    def shape(self) -> tuple[int, ...]:
        return () if self.labels is None else (self.size,)

    @functools.cached_property
    def domain(self) -> Domain:
        return domain_of(self.name, self.size)

    @functools.cached_property
    def ids(self) -> Node:
        """What draws and ties go by. While a population is fixed, an entity's id is its row."""
        return graph.row(self.domain)

    @functools.cached_property
    def lineage(self) -> tuple[Layout, ...]:
        """This scale and those that it lies within, finest first."""
        return (self, *(self.parent.lineage if self.parent else ()))

    def lies_within(self, other: Layout) -> bool:
        if other in self.lineage:
            return True
        return other.labels is None and self not in other.lineage

    def rows_in(self, coarser: Layout) -> Array:
        """For each entity, the row of `coarser` that holds it."""
        if coarser is self:
            return np.arange(self.size, dtype=INDEX)
        if coarser.size == 1:
            return np.zeros(self.size, INDEX)
        assert self.parent is not None and self.parent_rows is not None
        return self.parent_rows if coarser is self.parent else self.parent.rows_in(coarser)[self.parent_rows]

    @functools.cached_property
    def _groupings(self) -> dict[Domain, Grouping]:
        return {}

    def grouping(self, coarser: Layout) -> Grouping:
        if coarser.domain not in self._groupings:
            self._groupings[coarser.domain] = Grouping(self.domain, coarser.domain, self.rows_in(coarser))
        return self._groupings[coarser.domain]

    def down(self, x: Node, coarser: Layout | None) -> Node:
        """A value of `coarser`, as each entity of this scale sees it."""
        if coarser is None or coarser is self or x.domain is ONE:
            return x
        return self.grouping(coarser).down(x)

    def up(self, fold: str, x: Node, coarser: Layout) -> Node:
        """Fold a value over the entities within each of `coarser`.

        It climbs one scale at a time, so that all of a scale's sums share one pass over its rows.
        """
        if coarser is self:
            return x
        step = self.parent if self.parent and coarser in self.lineage else coarser
        return step.up(fold, self.grouping(step).up(fold, x), coarser)

    def entity(self, row: int) -> dict[str, Any]:
        """The selection that picks this row."""
        return {} if self.labels is None else {self.name: self.labels[row : row + 1].tolist()[0]}

    def rows_of(self, labels: Any) -> Array:
        """The rows of a label, a list of labels or a slice, as xarray's `sel` reads them."""
        if self.labels is None:
            raise ModelError(f"{self.name} is a single node, so there is nothing to select. Leave it out.")
        if isinstance(labels, slice):
            if not isinstance(self.labels, pd.RangeIndex):
                self.rows_of([end for end in (labels.start, labels.stop) if end is not None])
            return np.arange(self.size)[self.labels.slice_indexer(labels.start, labels.stop, labels.step)]
        wanted = pd.Index(np.atleast_1d(labels) if np.ndim(labels) == 0 else labels)
        rows = self.labels.get_indexer(wanted)
        if (rows < 0).any():
            unknown = wanted[rows < 0].tolist()[0]
            if isinstance(self.labels, pd.RangeIndex):
                raise ModelError(f"{self.name} has no entity {unknown!r}. Its ids are 0 to {self.size - 1}.")
            raise ModelError(
                f"{self.name} has no entity {unknown!r}. {suggest(unknown, self.labels[:10_000])}"
            )
        return rows

    def select(self, selection: Mapping[str, Any]) -> Array:
        """The rows picked by labels of this scale, or of scales that it lies within."""
        rows = self.rows_of(selection[self.name]) if self.name in selection else np.arange(self.size)
        scales = {layout.name: layout for layout in self.lineage}
        for name, labels in selection.items():
            if name not in scales:
                raise ModelError(f"{self.name} cannot be selected by {name}=. {suggest(name, scales)}")
            if name != self.name:
                rows = rows[np.isin(self.rows_in(scales[name])[rows], scales[name].rows_of(labels))]
        return rows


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
    return "".join(f" at {name}={label!r}" for name, label in entity.items())
