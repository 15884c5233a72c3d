"""Scales from data: a file, a DataFrame or a Dataset gives the entities, and a field for each column."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import pandas as pd
import xarray as xr

from cwsrkit.errors import ModelError
from cwsrkit.fields.grid import Grid
from cwsrkit.tables.reading import as_table, is_path
from cwsrkit.tables.series import only_column
from cwsrkit.tables.table import Table, chosen, folded, matching


def is_table(size: Any) -> bool:
    return is_path(size) or isinstance(size, pd.DataFrame | xr.Dataset)


def _grid(data: xr.Dataset, wanted: list[Any] | None) -> tuple[Grid, dict[str, Any]]:
    if len(data.sizes) != 2:
        raise ModelError(f"the Dataset has dimensions {tuple(data.sizes)}. It needs one, or two for a grid.")
    full = [values for values in data.data_vars.values() if values.ndim == 2]
    if not full:
        raise ModelError(
            "the Dataset has no variable over both its dimensions. Give one, or use one dimension."
        )
    exists = xr.concat([values.notnull() for values in full], "variable", coords="minimal").any("variable")
    names = data.data_vars if wanted is None else [chosen(name, data, "the data") for name in wanted]
    return Grid.like(full[0], mask=exists), {str(name): data[name] for name in names}


def _label_column(table: Table, scale: str, spared: list[Any]) -> Any:
    """Of a file: the column called as the scale or `id`, or a first one of text that never repeats."""
    names = [name for name in table.names if name not in spared]
    for name in (scale, "id", ""):
        if (found := matching(name, names)) is not None:
            return found
    if table.has_index or names[:1] != table.names[:1] or not table.cells[names[0]].is_unique:
        return None
    return names[0] if pd.api.types.infer_dtype(table.column(names[0]), skipna=False) == "string" else None


def _without_blank_rows(frame: pd.DataFrame) -> pd.DataFrame:
    """A blank line in a file is nobody. A row with a label is somebody whose values are missing."""
    if isinstance(frame.index, pd.MultiIndex):
        raise ModelError("the table's index must have one level. Use reset_index().")
    is_unlabelled = frame.index.equals(pd.RangeIndex(len(frame))) or pd.isna(frame.index.to_numpy())
    return frame[~(frame.isna().all(axis=1).to_numpy() & is_unlabelled)] if len(frame.columns) else frame


def _entities(table: Table, label: Any, names: list[Any]) -> pd.DataFrame:
    frame = table.frame(names)
    if label is not None:
        frame = frame.set_axis(pd.Index(table.column(label)))
    elif table.spelling is not None:
        frame = frame.reset_index(drop=True)
    return _without_blank_rows(frame)


def labelled_frame(table: Table | xr.Dataset, noun: str) -> pd.DataFrame:
    """A file's rows, labelled as the entities of a scale called `noun` would be."""
    if not isinstance(table, Table):
        raise ModelError(f"each {noun} needs a row of a flat table, and this one has several dimensions.")
    label = _label_column(table, noun, [])
    return _entities(table, label, [name for name in table.names if name != label])


def _refuse_unfit(frame: pd.DataFrame, scale: str, source: str) -> None:
    for name, column in frame.items():
        if column.dtype.kind == "M":
            raise ModelError(
                f"{scale}.{name} would hold dates, and a field holds numbers, bools or strings. Leave the "
                "column out with columns=[...]."
            )
        if column.hasnans:
            gaps = frame.index[column.isna()].tolist()
            more = f" and {len(gaps) - 1:,} more" if len(gaps) > 1 else ""
            raise ModelError(
                f"{scale}.{name} is missing in {source} for {scale}={gaps[0]!r}{more}. Fill those in or drop "
                "their rows, or leave the column out with columns=[...]."
            )


def unpacked(
    data: Any, scale: str, within: Any, label: Any = None, columns: Sequence[str] | None = None
) -> tuple[Any, Any, dict[str, Any]]:
    """A size, a `within` and the fields. The columns that label and place the entities are not fields."""
    table = as_table(data)
    is_placed = isinstance(within, tuple | list) and len(within) == 2 and isinstance(within[1], str)
    places = [within[1]] if is_placed else []
    listed = None if columns is None else [columns] if isinstance(columns, str) else list(columns)
    wanted = None if listed is None else [*listed, *places]
    size: Any
    if isinstance(table, xr.Dataset):
        size, fields = _grid(table, wanted)
        places = [chosen(place, fields, "the data") for place in places]
    else:
        places = [table.find(place) for place in places]
        if label is None and is_path(data):
            label = _label_column(table, scale, [*places, *map(table.find, listed or ())])
        label = None if label is None or label is False else table.find(label)
        others = [name for name in table.names if name != label or name in places]
        frame = _entities(table, label, others if wanted is None else wanted)
        if listed == [] and label is not None:
            frame = frame[~frame.assign(**{"(label)": frame.index}).duplicated().to_numpy()]
        _refuse_unfit(frame, scale, table.source)
        size = len(frame) if frame.index.equals(pd.RangeIndex(len(frame))) else frame.index
        fields = dict(frame.items())
    within = (within[0], fields.pop(places[0])) if places else within
    return size, within, {str(name): values for name, values in fields.items()}


def first_values(data: Any, column: Any, name: str, scale: str, labels: pd.Index | None) -> Any:
    """One column of a table, by the entities' labels if another column holds them."""
    table = as_table(data)
    if isinstance(table, xr.Dataset):
        source = os.path.basename(data) if is_path(data) else "the data"
        return table[only_column(list(table.data_vars), column, name, source)]
    if not isinstance(table, Table):
        raise ModelError("column= picks from a file, a DataFrame or a Dataset. Leave it out here.")
    spared = [item for item in table.names if folded(item) == folded(name if column is None else column)]
    label = _label_column(table, scale, spared) if is_path(data) else None
    if label is None and not table.has_index and labels is not None and labels.dtype.kind not in "iu":
        label = next((item for item in table.names if table.cells[item].isin(labels).all()), None)
    found = only_column([item for item in table.names if item != label], column, name, table.source)
    values = _entities(table, label, [found])[found]
    return values.to_numpy() if label is None and is_path(data) and not table.has_index else values


def category_values(column: Any) -> list[str] | None:
    """A Categorical keeps its order, and the values that nobody has yet."""
    dtype = getattr(column, "dtype", None)
    is_text = isinstance(dtype, pd.CategoricalDtype) and all(
        isinstance(value, str) for value in dtype.categories
    )
    return list(dtype.categories) if is_text and dtype is not None else None
