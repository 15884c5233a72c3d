"""A declared scale, laid out in rows."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd

from cwsrkit.errors import ModelError
from cwsrkit.expr.types import INDEX, MOST_ENTITIES
from cwsrkit.fields.kinds import pointer
from cwsrkit.fields.layout import Layout
from cwsrkit.fields.population import SMALLEST_CAPACITY, parent_name
from cwsrkit.model.declarations import NO_RANGE, Catalogue, FieldDeclaration, ScaleDeclaration
from cwsrkit.model.expression import Expr
from cwsrkit.model.handles import Related


def laid_out(
    catalogue: Catalogue, declared: ScaleDeclaration, parent: Layout | None, capacities: Mapping[str, int]
) -> Layout:
    count, capacity, rows = 1 if declared.labels is None else len(declared.labels), None, None
    if declared.name in catalogue.populations:
        if declared.labels is None or declared.grid is not None:
            raise ModelError(
                "a single node or a grid cannot gain or lose entities. Give them a scale with a count."
            )
        capacity = max(
            capacities.get(declared.name, 0), min(count + count // 2, MOST_ENTITIES), SMALLEST_CAPACITY
        )
    if parent is not None:
        homes = np.flatnonzero(parent.present(None))
        if count and not len(homes):
            raise ModelError(f"it lies within {parent.name}, which starts empty. Start it empty too.")
        rows = (
            homes[np.arange(count) * len(homes) // max(count, 1)]
            if declared.places is None
            else parent.rows_of(declared.places)
        )
        rows = np.pad(rows.astype(INDEX), (0, (capacity or count) - count))
    moves = parent is not None and parent_name(declared.name) in catalogue.declarations
    return Layout(
        declared.name, declared.level, declared.labels, parent, rows, declared.grid, capacity, moves
    )


def both_ways(edges: Layout) -> Layout:
    rows = np.arange(2 * edges.size, dtype=INDEX) // 2
    return Layout(f"{edges.name} both ways", edges.level, pd.RangeIndex(len(rows)), edges, rows, doubled=True)


def store_parents(catalogue: Catalogue) -> None:
    """Give a stored pointer to its parent to each scale, and only to each, whose entities can change their
    place.
    """
    declarations, populations, written = catalogue.declarations, catalogue.populations, catalogue.written
    for scale in catalogue.all(ScaleDeclaration):
        name, parent = parent_name(scale.name), declarations.get(scale.parent or "")
        has_choice = isinstance(parent, ScaleDeclaration) and parent.labels is not None
        if has_choice and scale.parent and (name in written or {scale.name, scale.parent} & populations):
            first = Expr("placed", attr=Related(scale.name, scale.parent))
            declarations[name] = FieldDeclaration(
                name, NO_RANGE, None, None, pointer(scale.parent), first, None, None
            )
        else:
            declarations.pop(name, None)
