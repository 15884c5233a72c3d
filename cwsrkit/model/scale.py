"""The handle of a scale, through which its fields are declared."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from cwsrkit.errors import ModelError
from cwsrkit.fields.alignment import per_entity, per_tick
from cwsrkit.fields.kinds import Kind, as_array, category, kind_of, pointer
from cwsrkit.fields.layout import MOST_ENTITIES, Layout
from cwsrkit.model.chance import uniform
from cwsrkit.model.declarations import (
    NO_RANGE,
    DerivedDeclaration,
    FieldDeclaration,
    InputDeclaration,
    ScaleDeclaration,
    located,
)
from cwsrkit.model.engines import optional
from cwsrkit.model.expression import Expr, Handle, as_expr, scale_name
from cwsrkit.model.limits import admitted, as_range

if TYPE_CHECKING:
    from cwsrkit.model.model import Model

# Results use these as dimensions and coordinates.
RESERVED = ("tick", "time")


def checked_name(name: Any, forbidden: str = "./") -> str:
    if not isinstance(name, str) or not name.strip() or name[0] in "#(" or set(forbidden) & set(name):
        rule = f", and contains no {' or '.join(map(repr, forbidden))}" if forbidden else ""
        raise ModelError(
            f"{name!r} cannot be a name. A name is text that starts with neither '#' nor '('{rule}."
        )
    return name


def _labels(size: Any) -> pd.Index | None:
    if size is None:
        return None
    if isinstance(size, numbers.Real) and not isinstance(size, bool):
        if size % 1 or size < 1 or not size <= MOST_ENTITIES:
            raise ModelError(f"its size must be a whole number from 1 to {MOST_ENTITIES:,}, not {size!r}.")
        return pd.RangeIndex(int(size))  # type: ignore[call-overload]
    if not isinstance(size, list | tuple | range | np.ndarray | pd.Index | pd.Series | xr.DataArray):
        raise ModelError(f"its size must be a count or a list of labels, not {repr(size)[:60]}.")
    values = as_array(size)
    if values.ndim != 1 or not values.size:
        raise ModelError("its labels must be a flat list with at least one in it.")
    labels = pd.Index(values.tolist())
    if labels.has_duplicates or labels.hasnans:
        bad = labels[labels.duplicated() | labels.isna()].tolist()[0]
        raise ModelError(f"its label {bad!r} is missing or repeated. Give each entity a label of its own.")
    return labels


def scale_declaration(name: str, level: str, size: Any, within: Any) -> ScaleDeclaration:
    if name in (*RESERVED, "cause", "rule"):
        raise ModelError(f"results use {name!r} as a dimension. Choose another name.")
    labels, places = _labels(size), None
    if isinstance(within, tuple | list) and len(within) == 2:
        within, given = within
        layout = Layout(name, level, labels)
        places = np.broadcast_to(per_entity(given, layout), layout.size).copy()
    return ScaleDeclaration(name, level, labels, scale_name(within, "within"), places)


def _category(values: Sequence[str]) -> Kind:
    strings = () if isinstance(values, str) else tuple(values)
    if (
        not strings
        or not all(isinstance(value, str) for value in strings)
        or len(set(strings)) < len(strings)
    ):
        raise ModelError(f"values= must be a list of different strings, not {values!r}.")
    return category(tuple(map(str, strings)))


class Related(NamedTuple):
    of: str
    parent: str = ""


class Scale:
    """A set of entities. It follows its name, so it stays good when the scale is declared again."""

    def __init__(self, model: Model, name: str) -> None:
        self.model = model
        self.name = name

    @property
    def _layout(self) -> Layout:
        return self.model._reader.layout(self.name)

    @property
    def level(self) -> str:
        return self._layout.level

    @property
    def size(self) -> int:
        return self._layout.size

    @property
    def labels(self) -> pd.Index | None:
        return self._layout.labels

    @property
    def id(self) -> Expr:
        """Each entity's number, from 0."""
        return Expr("id", attr=self.name)

    @property
    def parent(self) -> Expr:
        """A pointer to the entity that each one lies within."""
        parent = self._layout.parent
        if parent is None:
            raise ModelError(f"{self.name} lies within no scale. Declare it with within=.")
        return Expr("parent", attr=Related(self.name, parent.name))

    def random(self, *, per: Any = None, name: str | None = None) -> Expr:
        """A pointer to one of these entities, drawn evenly. See `ck.chance` for `per` and `name`."""
        return Expr("random", uniform(per=per, name=name), attr=Related(self.name))

    def __getitem__(self, name: str) -> Handle:
        return Handle(self.model._reader.source(f"{self.name}.{name}").name)

    def __repr__(self) -> str:
        return f"<{self.level} scale {self.name!r} of {self.size:,}>"

    def _full_name(self, name: str) -> str:
        if checked_name(name) in (*RESERVED, self.name):
            raise ModelError(
                f"results use {name!r} as a coordinate of {self.name}. Name the field otherwise."
            )
        return f"{self.name}.{name}"

    def field(
        self,
        name: str,
        first: Any,
        *,
        range: tuple[float | None, float | None] | None = None,
        unit: str | None = None,
        max_step: Any = None,
        reference: Any = None,
        values: Sequence[str] | None = None,
    ) -> Handle:
        """A stored field, which rules can change.

        `first` is its value at tick 0: a number, bool, string, array, Series, DataArray or expression.
        It also decides the type, so start from 500.0, not 500, for a field that holds fractions.
        Each tick's change is clamped to `max_step`, and the result to `range`. `reference` is the
        margin at which a graded comparison is fully satisfied. `values` makes it a category.
        """
        name, layout = self._full_name(name), self._layout
        with located(f"field {name!r}"):
            labels = None
            if isinstance(first, Expr):
                reader = self.model._reader.fork()
                reader.claim_draws(name, [first], layout)
                kind = reader.within(first, layout).kind
            else:
                first = per_entity(first, layout)
                kind, labels = kind_of(first), layout.labels if first.ndim else None
                if kind.values and values is None and not first.ndim:
                    raise ModelError(f"say which strings it can hold: values=[{kind.values[0]!r}, ...].")
            kind = kind if values is None else _category(values)
            limits = as_range(range, kind, "range")
            debt = range is not None and range[0] == -math.inf
            first = first if isinstance(first, Expr) else admitted(first, kind, limits)
            self.model._declare(
                FieldDeclaration(
                    name, limits, optional(reference), unit, kind, first, labels, optional(max_step), debt
                )
            )
        return Handle(name)

    def ref(self, name: str, to: Scale | str, first: Any = None) -> Handle:
        """A pointer from each entity to one of `to`.

        `first` is a label, one for each entity, or an expression that gives ids. Without it the targets are
        drawn at random. `field[pointer]` reads and writes through it, and `pointer.set(...)` moves it.
        """
        name, layout = self._full_name(name), self._layout
        with located(f"field {name!r}"):
            target = Scale(self.model, self.model._reader.layout(scale_name(to, "to") or "").name)
            first = target.random() if first is None else first
            first = first if isinstance(first, Expr) else np.array(per_entity(first, layout))
            labels = None if isinstance(first, Expr) or not first.ndim else layout.labels
            self.model._declare(
                FieldDeclaration(name, NO_RANGE, None, None, pointer(target.name), first, labels, None)
            )
        return Handle(name)

    def derived(
        self,
        name: str,
        formula: Any,
        *,
        range: tuple[float | None, float | None] | None = None,
        unit: str | None = None,
        reference: Any = None,
    ) -> Handle:
        """A field that always equals `formula` of the present state, clamped to `range`."""
        name = self._full_name(name)
        with located(f"derived field {name!r}"):
            limits = as_range(range, None, "range")
            self.model._declare(DerivedDeclaration(name, limits, optional(reference), unit, as_expr(formula)))
        return Handle(name)

    def input(
        self,
        name: str,
        data: Any,
        *,
        range: tuple[float | None, float | None] | None = None,
        unit: str | None = None,
        reference: Any = None,
    ) -> Handle:
        """Outside data with a row for each tick: a Series, DataFrame, DataArray, array or list.

        Dates are aligned to the model's calendar and column labels to the scale's. A single column is
        seen by every entity.
        """
        name, layout = self._full_name(name), self._layout
        with located(f"input {name!r}"):
            rows = per_tick(data, layout, self.model.clock)
            kind = kind_of(rows)
            limits = as_range(range, kind, "range")
            rows, labels = admitted(rows, kind, limits, gaps=True), layout.labels if rows.ndim == 2 else None
            self.model._declare(InputDeclaration(name, limits, optional(reference), unit, kind, rows, labels))
        return Handle(name)
