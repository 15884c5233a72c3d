"""Scales from data: a DataFrame or a Dataset gives the entities, and a field for each column."""

from __future__ import annotations

from typing import Any

import pandas as pd
import xarray as xr

from cwsrkit.errors import ModelError, suggest
from cwsrkit.fields.grid import Grid


def _columns(data: pd.DataFrame | xr.Dataset) -> tuple[Any, dict[str, Any]]:
    if isinstance(data, xr.Dataset) and len(data.sizes) == 2:
        columns = {str(name): values for name, values in data.data_vars.items()}
        full = [values for values in columns.values() if values.ndim == 2]
        if not full:
            raise ModelError(
                "the Dataset has no variable over both its dimensions. Give one, or use one dimension."
            )
        exists = xr.concat([values.notnull() for values in full], "variable", coords="minimal").any(
            "variable"
        )
        return Grid.like(full[0], mask=exists), columns
    if isinstance(data, xr.Dataset):
        if len(data.sizes) != 1:
            raise ModelError(
                f"the Dataset has dimensions {tuple(data.sizes)}. It needs one, or two for a grid."
            )
        data = data.to_dataframe()
    if len(data.columns):
        # A blank line in a file is nobody. A row with a label of its own is somebody whose values are
        # missing.
        is_unlabelled = data.index.equals(pd.RangeIndex(len(data))) or pd.isna(data.index.to_numpy())
        data = data[~(data.isna().all(axis=1).to_numpy() & is_unlabelled)]
    if data.columns.has_duplicates or isinstance(data.index, pd.MultiIndex):
        raise ModelError(
            "the table's columns must have different names, and its index one level. Use reset_index()."
        )
    is_counted = data.index.equals(pd.RangeIndex(len(data)))
    return len(data) if is_counted else data.index, {str(name): data[name] for name in data.columns}


def unpacked(data: pd.DataFrame | xr.Dataset, within: Any) -> tuple[Any, Any, dict[str, Any]]:
    """A size, a `within` and the fields. The column that says where each entity lies is not a field."""
    size, columns = _columns(data)
    if isinstance(within, tuple | list) and len(within) == 2 and isinstance(within[1], str):
        if within[1] not in columns:
            raise ModelError(f"the data has no column {within[1]!r}. {suggest(within[1], columns)}")
        within = within[0], columns.pop(within[1])
    return size, within, columns


def category_values(column: Any) -> list[str] | None:
    """A Categorical keeps its order, and the values that nobody has yet."""
    dtype = getattr(column, "dtype", None)
    is_text = isinstance(dtype, pd.CategoricalDtype) and all(
        isinstance(value, str) for value in dtype.categories
    )
    return list(dtype.categories) if is_text and dtype is not None else None
