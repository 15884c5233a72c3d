"""A series in time from a table: an input, or observations."""

from __future__ import annotations

import difflib
import os
from typing import Any

import pandas as pd
import xarray as xr

from cwsrkit.errors import ModelError, suggest
from cwsrkit.tables.positions import by_position
from cwsrkit.tables.reading import as_table
from cwsrkit.tables.table import Table, chosen, matching

_MOST_LABELS_COMPARED = 10_000


def only_column(names: list[Any], column: object, name: str, source: str) -> Any:
    """`column`, or else the only one, or else the one that is called `name`."""
    if column is not None:
        return chosen(column, names, source)
    found = names[0] if len(names) == 1 else matching(name, names)
    if found is None:
        raise ModelError(f"say which column of {source} it is, with column=. {suggest(name, names)}")
    return found


def _as_labelled(names: Any, labels: pd.Index) -> list[Any]:
    """A file's header is text, even where the entities are numbered."""
    by_text = dict(zip(labels.astype(str), labels, strict=True))
    return [by_text.get(str(name), name) for name in names]


def _refuse_near_label(names: list[Any], labels: pd.Index, scale: str, source: str) -> None:
    """A lone column is for every entity, unless it looks meant for one."""
    if len(names) == 1 and labels.inferred_type == "string" and len(labels) <= _MOST_LABELS_COMPARED:
        spelt = {label.casefold(): label for label in labels}
        if near := difflib.get_close_matches(str(names[0]).casefold(), spelt, 1, 0.8):
            raise ModelError(
                f"the column {names[0]!r} of {source} may be meant for {scale}={spelt[near[0]]!r}. "
                f"Give a column for each, or pass column={names[0]!r} if it is for all of them."
            )


def _entity_column(table: Table, names: list[Any], scale: str, labels: pd.Index, times: pd.Index) -> Any:
    """In a long table, the column that says whose row it is."""
    found = matching(scale, names)
    if found is not None or not times.has_duplicates or labels.dtype.kind in "iuf":
        return found
    return next((name for name in names if table.cells[name].iloc[0] in labels), None)


def series_from(
    data: Any,
    column: object = None,
    *,
    name: str = "",
    scale: str = "",
    labels: pd.Index | None = None,
    is_dated: bool = False,
    is_observed: bool = False,
) -> Any:
    """From a path, a DataFrame or a Dataset: values indexed by date or tick. Other data is left as it is.

    The result is one column, or one for each of a `scale`'s `labels`. These may head the table's columns,
    or stand in a column of their own. `is_dated` says that the model has a calendar. What `is_observed` need
    not start at tick 0, nor have a row for every tick.
    """
    source = os.path.basename(data) if isinstance(data, str | os.PathLike) else "the data"
    table = as_table(data)
    source = table.source if isinstance(table, Table) else source
    if isinstance(table, xr.Dataset):
        return table[only_column(list(table.data_vars), column, name, source)]
    if not isinstance(table, Table):
        if column is not None:
            raise ModelError("column= picks from a file, a DataFrame or a Dataset. Leave it out here.")
        return data
    if table.cells.empty:
        raise ModelError(f"{source} has no rows of data.")
    times, used = table.times()
    names = [item for item in table.names if item not in (*used, "") or item == column]
    if column is None and used and len(names) > 1:
        names = [item for item in names if item != "tick"]

    def index_of(read: list[Any]) -> pd.Index:
        others = [item for item in table.names if item not in read]
        return by_position(table, others, is_dated, is_observed) if times is None else times

    if labels is not None and column is None and matching(name, names) is None:
        headed = _as_labelled(names, labels)
        if labels.isin(headed).any():
            return table.frame(names).set_axis(headed, axis=1).set_axis(index_of(names))
        _refuse_near_label(names, labels, scale, source)
    entity = None if labels is None or times is None else _entity_column(table, names, scale, labels, times)
    found = only_column([item for item in names if item != entity], column, name, source)
    index = index_of([found])
    values = table.column(found).set_axis(index)
    if entity is None or labels is None:
        return values
    owners = table.column(entity)
    values.index = pd.MultiIndex.from_arrays([index, owners])
    if values.index.has_duplicates:
        when, owner = values.index[values.index.duplicated()][0]
        raise ModelError(f"{source} has two rows for {owner!r} at {when}. Keep one, or combine them.")
    if len(values) < index.nunique() * owners.nunique():
        when, owner = pd.MultiIndex.from_product(values.index.levels).difference(values.index)[0]
        raise ModelError(f"{source} has no row for {owner!r} at {when}. Add one, with NaN if it is unknown.")
    wide = values.unstack()
    return wide.set_axis(_as_labelled(wide.columns, labels), axis=1)
