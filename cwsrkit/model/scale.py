"""The handle of a scale, through which its fields are declared."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from cwsrkit.errors import ModelError
from cwsrkit.expr.types import MOST_ENTITIES
from cwsrkit.fields.alignment import per_entity, per_tick
from cwsrkit.fields.grid import WIDEST_RADIUS, Grid
from cwsrkit.fields.kinds import Kind, as_array, category, kind_of, pointer
from cwsrkit.fields.layout import Layout
from cwsrkit.model import functions
from cwsrkit.model.actions import Signal, Spawn
from cwsrkit.model.chance import uniform
from cwsrkit.model.declarations import (
    NO_RANGE,
    DerivedDeclaration,
    FieldDeclaration,
    InputDeclaration,
    ScaleDeclaration,
    located,
)
from cwsrkit.model.engines import flag
from cwsrkit.model.engines import optional as setting
from cwsrkit.model.expression import Expr, Handle, as_expr, scale_name
from cwsrkit.model.handles import Related, Statistic
from cwsrkit.model.limits import admitted, as_range
from cwsrkit.model.normalising import declared_range
from cwsrkit.model.spaces import Around, Neighbours
from cwsrkit.model.tables import category_values, first_values
from cwsrkit.tables.reading import is_path
from cwsrkit.tables.series import series_from

if TYPE_CHECKING:
    from cwsrkit.model.model import Model
    from cwsrkit.model.networks import Network

# Results use these as dimensions and coordinates.
RESERVED = ("tick", "time")
AT_RANDOM: Any = object()
_LISTS = (list, tuple, range, np.ndarray, pd.Index, pd.Series, pd.api.extensions.ExtensionArray, xr.DataArray)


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
        if size % 1 or size < 0 or not size <= MOST_ENTITIES:
            raise ModelError(f"its size must be a whole number from 0 to {MOST_ENTITIES:,}, not {size!r}.")
        return pd.RangeIndex(int(size))  # type: ignore[call-overload]
    if not isinstance(size, _LISTS):
        raise ModelError(
            f"its size must be a count, a list of labels, a ck.Grid, a table or the path of one, "
            f"not {repr(size)[:60]}."
        )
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
    grid = size if isinstance(size, Grid) else None
    labels, places = pd.RangeIndex(grid.rows * grid.columns) if grid else _labels(size), None
    if isinstance(within, tuple | list) and len(within) == 2:
        within, given = within
        layout = Layout(name, level, labels, grid=grid)
        places = np.broadcast_to(per_entity(given, layout), 1 if labels is None else len(labels)).copy()
    return ScaleDeclaration(name, level, labels, scale_name(within, "within"), places, grid)


def _category(values: Sequence[str]) -> Kind:
    strings = tuple(values) if isinstance(values, Iterable) and not isinstance(values, str) else ()
    if (
        not strings
        or not all(isinstance(value, str) for value in strings)
        or len(set(strings)) < len(strings)
    ):
        raise ModelError(f"values= must be a list of different strings, not {values!r}.")
    return category(tuple(map(str, strings)))


class Scale:
    """A set of entities, as `Model.macro`, `meso` and `micro` return it.

    It follows its name, so it stays good when the scale is declared again. `scale["water"]` is the handle of
    one of its fields.
    """

    def __init__(self, model: Model, name: str) -> None:
        self.model = model
        self.name = name

    @property
    def _layout(self) -> Layout:
        return self.model._reader.layout(self.name)

    @property
    def level(self) -> str:
        """Which of "macro", "meso" and "micro" it was declared as."""
        return self._layout.level

    @property
    def size(self) -> int:
        """How many entities it starts with."""
        return len(self._layout.known_labels())

    @property
    def labels(self) -> pd.Index | None:
        """The labels of the entities that it starts with, or None for a single node."""
        return self._layout.labels

    @property
    def id(self) -> Expr:
        """Each entity's number, from 0. Newborns count on, and a number is never used again."""
        return Expr("id", attr=self.name)

    @property
    def parent(self) -> Expr:
        """A pointer to the entity that each one lies within. `scale.parent.set(...)` moves it to another."""
        parent = self._layout.parent
        if parent is None:
            raise ModelError(f"{self.name} lies within no scale. Declare it with within=.")
        return Expr("parent", attr=Related(self.name, parent.name))

    def random(self, *, per: Any = None, name: str | None = None) -> Expr:
        """A pointer to one of these entities, drawn evenly. See `ck.chance` for `per` and `name`."""
        return Expr("random", uniform(per=per, name=name), attr=Related(self.name))

    @property
    def y(self) -> Expr:
        """On a grid: each cell's row, or its coordinate if the grid came from data."""
        return Expr("axis", attr=Statistic(self.name, "y"))

    @property
    def x(self) -> Expr:
        """On a grid: each cell's column, or its coordinate if the grid came from data."""
        return Expr("axis", attr=Statistic(self.name, "x"))

    def sample(self, n: Any, where: Any = None, *, by: Any = None, name: str | None = None) -> Expr:
        """True at `n` entities drawn afresh each tick from those `where`, or at all if there are fewer.

        With `by`, that many are drawn from each group.
        """
        chosen = functions.rank(uniform(per=self, name=name), by=by, where=where) < n
        return chosen if where is None else as_expr(where) & chosen

    def neighbors(self, radius: int = 1, diagonal: bool = True) -> Neighbours:
        """On a grid: the cells within `radius` steps, which is at most 10.

        By default those are the 8 around a cell. With `diagonal=False` a step goes only along a row or a
        column, which leaves 4.
        """
        if self._layout.grid is None:
            raise ModelError(
                f"{self.name} is not a grid. Declare it with ck.Grid, or use .network(...) or .near(...)."
            )
        if not isinstance(radius, numbers.Integral) or not 1 <= radius <= WIDEST_RADIUS:
            raise ModelError(
                f"radius= must be a whole number from 1 to {WIDEST_RADIUS}, not {radius!r}. "
                "For more, use .near(...)."
            )
        return Neighbours(
            Around("", self.name, "grid", radius=int(radius), diagonal=flag(diagonal, "diagonal="))
        )

    def near(self, x: Any, y: Any, radius: Any, wrap: Any = None) -> Neighbours:
        """In continuous space: the others within `radius`, found afresh at each tick.

        `x` and `y` are any expressions, and `radius` is a number or a parameter. `wrap` is the side of a
        periodic square, `(width, height)`, or True to take both from the ranges of `x` and `y`. Memory grows
        with the number of pairs.
        """
        width, height = wrap if isinstance(wrap, tuple | list) and len(wrap) == 2 else (wrap, wrap)
        if wrap is True:
            reader, places = self.model._reader.fork(), [as_expr(x), as_expr(y)]
            reader.claim_draws("(wrap)", places, reader.layout(self.name))
            sides = [declared_range(reader, place) for place in places]
            if any(low is None or high is None for low, high in sides):
                raise ModelError(
                    "wrap=True takes its size from the ranges of x and y. Declare them, or give wrap=side."
                )
            width, height = (high - low for low, high in sides)  # type: ignore[operator]
        sizes = {
            "width": 0 if width is None or width is False else width,
            "height": 0 if height is None or height is False else height,
        }
        settings = {
            what: as_expr(value) for what, value in {"x": x, "y": y, "radius": radius, **sizes}.items()
        }
        return Neighbours(Around("", self.name, "near"), **settings)

    def network(self, name: str, edges: Any = (), directed: bool | None = None) -> Network:
        """Edges between these entities: pairs of labels, a file's path, a DataFrame or a networkx graph.

        Other columns, or the graph's edge attributes, become fields of the edges. It is undirected unless
        `directed` is given, or the graph is a directed one.
        """
        from cwsrkit.model.networks import declare_network

        with located(f"network {checked_name(name)!r}"), self.model._all_or_nothing():
            return declare_network(self, name, edges, directed)

    def spawn(self, count: Any = 1, /, **fields: Any) -> Spawn:
        """An action: each firing makes `count` new entities, which first act in the next tick.

        `count` and the values in `fields` are read where the rule fires. A field that is left out takes its
        first value, drawn afresh.
        """
        return Spawn(
            self.name,
            as_expr(count),
            tuple(f"{self.name}.{field}" for field in fields),
            tuple(map(as_expr, fields.values())),
        )

    def remove(self) -> Signal:
        """An action: the entity at which the rule fires is gone from the next tick on."""
        return Signal("remove", self.name)

    def __getitem__(self, name: str) -> Handle:
        return Handle(self.model._reader.source(f"{self.name}.{name}").name)

    def __repr__(self) -> str:
        return f"<{self.level} scale {self.name!r} of {self.size:,}>"

    def _full_name(self, name: str) -> str:
        if checked_name(name) in (*RESERVED, self.name, "parent", *self._layout.dims):
            raise ModelError(
                f"results use {name!r} for where each of {self.name} lies. Name the field otherwise."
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
        column: str | None = None,
    ) -> Handle:
        """A stored field, which rules can change.

        `first` is its value at tick 0: a number, bool, string, array, Series, DataArray or expression, or
        a file or table, of which it takes the `column`.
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
                if column is not None or (is_path(first) and first not in (values or ())):
                    first = first_values(first, column, name.partition(".")[2], self.name, layout.labels)
                values = category_values(first) if values is None else values
                first = per_entity(first, layout)
                kind, labels = kind_of(first), layout.labels if first.ndim else None
                if kind.values and values is None and not first.ndim:
                    raise ModelError(f"say which strings it can hold: values=[{kind.values[0]!r}, ...].")
                if kind.name == "category" and values is None and not first.size:
                    raise ModelError(
                        "it has no rows to take its type from. Give it a dtype, or values=[...]."
                    )
            kind = kind if values is None else _category(values)
            limits = as_range(range, kind, "range")
            debt = range is not None and range[0] == -math.inf
            first = first if isinstance(first, Expr) else admitted(first, kind, limits)
            self.model._declare(
                FieldDeclaration(
                    name, limits, setting(reference), unit, kind, first, labels, setting(max_step), debt
                )
            )
        return Handle(name)

    def ref(
        self,
        name: str,
        to: Scale | str,
        first: Any = AT_RANDOM,
        *,
        capacity: Any = None,
        optional: bool = False,
    ) -> Handle:
        """A pointer from each entity to one of `to`.

        `first` is a label, one for each entity, or an expression that gives ids. Without it the targets are
        drawn at random. `field[pointer]` reads and writes through it, and `pointer.set(...)` moves it.
        A target has room for `capacity` of them (a number, or a value of the target), and a place is then a
        claim. An `optional` pointer may be None, and empties when its target is removed.
        """
        name, layout = self._full_name(name), self._layout
        with located(f"field {name!r}"):
            target = Scale(self.model, self.model._reader.layout(scale_name(to, "to") or "").name)
            first = target.random() if first is AT_RANDOM or (first is None and not optional) else first
            first = as_expr(None) if first is None else first
            first = first if isinstance(first, Expr) else np.array(per_entity(first, layout, gaps=True))
            labels = None if isinstance(first, Expr) or not first.ndim else layout.labels
            self.model._declare(
                FieldDeclaration(
                    name,
                    NO_RANGE,
                    None,
                    None,
                    pointer(target.name),
                    first,
                    labels,
                    None,
                    optional=flag(optional, "optional="),
                    capacity=setting(capacity),
                )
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
        """A field that always equals `formula` of the present state, clamped to `range`.

        Rules can read it, and cannot write to it. Derived fields cannot form a cycle. `unit` and `reference`
        are those of `field`.
        """
        name = self._full_name(name)
        with located(f"derived field {name!r}"):
            limits = as_range(range, None, "range")
            self.model._declare(DerivedDeclaration(name, limits, setting(reference), unit, as_expr(formula)))
        return Handle(name)

    def input(
        self,
        name: str,
        data: Any,
        *,
        column: str | None = None,
        range: tuple[float | None, float | None] | None = None,
        unit: str | None = None,
        reference: Any = None,
    ) -> Handle:
        """Outside data with a row for each tick: a path, a pandas or xarray object, an array or a list.

        Dates are aligned to the model's calendar and column labels to the scale's. A single column is seen by
        every entity. Of several, it takes `column`, or else the one that has the input's name.

        A NaN is allowed, and fails the tick of a rule that uses it. A run cannot go beyond the last row.
        `range`, `unit` and `reference` are those of `field`.
        """
        name, layout = self._full_name(name), self._layout
        with located(f"input {name!r}"):
            data = series_from(
                data,
                column,
                name=name.partition(".")[2],
                scale=self.name,
                labels=None if layout.grid else layout.labels,
                is_dated=self.model.clock.start is not None,
            )
            rows = per_tick(data, layout, self.model.clock)
            kind = kind_of(rows)
            limits = as_range(range, kind, "range")
            rows, labels = admitted(rows, kind, limits, gaps=True), layout.labels if rows.ndim == 2 else None
            self.model._declare(InputDeclaration(name, limits, setting(reference), unit, kind, rows, labels))
        return Handle(name)
