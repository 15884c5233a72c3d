"""Tables from local files: CSV, xlsx, Parquet and NetCDF."""

from __future__ import annotations

import csv
import os
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from cwsrkit.errors import ModelError, suggest
from cwsrkit.tables.cells import csv_cells
from cwsrkit.tables.columns import Spelling, decimal_mark
from cwsrkit.tables.dates import check_spelling
from cwsrkit.tables.header import under_header
from cwsrkit.tables.table import Table, chosen
from cwsrkit.tables.worksheets import worksheet_cells

FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), "CSV"),
    **dict.fromkeys((".xlsx", ".xlsm"), "xlsx"),
    **dict.fromkeys((".parquet", ".pq"), "Parquet"),
    **dict.fromkeys((".nc", ".nc4"), "NetCDF"),
}


def is_path(value: object) -> bool:
    """Text is a path only if it ends as a table's name does, since it may also be a label."""
    return isinstance(value, os.PathLike) or (
        isinstance(value, str) and os.path.splitext(value)[1].lower() in FORMATS
    )


def local_path(path: str | os.PathLike[str]) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise ModelError(f"a file is given by its path, not by {repr(path)[:60]}.")
    if re.match(r"[\w+]{2,}:/", os.fspath(path)):
        raise ModelError(f"{os.fspath(path)!r} is a URL, and only local files are used. Download it first.")
    return Path(path).expanduser()


def existing_file(path: str | os.PathLike[str]) -> Path:
    file = local_path(path)
    if not os.path.isfile(file):
        beside = [item.name for item in file.parent.glob(f"*{file.suffix}")] if file.suffix else []
        hint = suggest(file.name, beside) if beside else f"Paths start from {os.getcwd()!r}."
        raise ModelError(f"there is no file {str(file)!r}. {hint}")
    return file


def _netcdf(file: Path, group: str | None) -> pd.DataFrame | xr.Dataset:
    with xr.open_datatree(file.resolve(), engine="netcdf4") as tree:
        groups = {node.path.strip("/"): node for node in tree.subtree if node.data_vars}
        if group not in groups and (group is not None or (len(groups) != 1 and "" not in groups)):
            raise ModelError(f"say which group to read with sheet=. {suggest(group, groups)}")
        data = groups[next(iter(groups)) if group is None else group].to_dataset().load()
    return data.to_dataframe() if len(data.sizes) == 1 else data


def _listed(value: Any) -> tuple[str, ...]:
    return tuple(map(str, value)) if pd.api.types.is_list_like(value) else (str(value),)


def open_table(
    path: str | os.PathLike[str],
    *,
    sheet: str | None = None,
    header: int | Sequence[str] | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    missing: Sequence[str] | None = None,
    text: Sequence[str] = (),
    encoding: str = "utf-8-sig",
) -> Table | xr.Dataset:
    """See `read_table`."""
    file = existing_file(path)
    form = FORMATS.get(file.suffix.lower())
    if form is None:
        raise ModelError(f"{file.name} is not a kind of table that is read. Save it as {', '.join(FORMATS)}.")
    if decimal not in (None, ".", ",") or (separator is not None and len(separator) != 1):
        raise ModelError("decimal= is '.' or ',', and separator= is one character.")
    check_spelling(dates)
    source = file.name
    try:
        if form in ("Parquet", "NetCDF"):
            data = pd.read_parquet(file.resolve()) if form == "Parquet" else _netcdf(file, sheet)
            return Table(data, file.name) if isinstance(data, pd.DataFrame) else data
        if form == "CSV":
            cells, separator = csv_cells(file, separator, encoding)
        else:
            cells, sheet = worksheet_cells(file, sheet)
            source += f" (sheet {sheet!r})" if sheet else ""
        cells = under_header(cells, header)
    except ModelError as error:
        raise ModelError(f"{source}: {error}") from None
    except UnicodeError:
        raise ModelError(
            f"{file.name} is not {encoding.removesuffix('-sig').upper()} text. Save it as 'CSV UTF-8', or "
            "pass its encoding, such as encoding='cp1252' or encoding='gb18030'."
        ) from None
    except (OSError, ValueError, LookupError, SyntaxError, csv.Error, zipfile.BadZipFile) as error:
        raise ModelError(f"{file.name} cannot be read as {form}: {error}. Save it again.") from error
    gaps = None if missing is None else _listed(missing)
    table = Table(
        cells, source, Spelling(separator, decimal or decimal_mark(cells), dates, gaps), _listed(text)
    )
    for name in table.text:
        table.find(name)
    return table


def as_table(data: Any) -> Any:
    """A path or a DataFrame as a Table, or as a Dataset if it is not flat. Anything else is left as it is."""
    if isinstance(data, str | os.PathLike):
        return open_table(data)
    if isinstance(data, xr.Dataset) and len(data.sizes) == 1:
        data = data.to_dataframe()
    if isinstance(data, pd.DataFrame) and data.columns.has_duplicates:
        twice = data.columns[data.columns.duplicated()][0]
        raise ModelError(f"the table has the column {twice!r} twice. Its columns must have different names.")
    return Table(data) if isinstance(data, pd.DataFrame) else data


def read_table(
    path: str | os.PathLike[str],
    *,
    index: str | bool = True,
    columns: Sequence[str] | None = None,
    sheet: str | None = None,
    header: int | Sequence[str] | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    missing: Sequence[str] | None = None,
    text: Sequence[str] = (),
    encoding: str = "utf-8-sig",
) -> pd.DataFrame | xr.Dataset:
    """A local CSV, xlsx, Parquet or NetCDF file as a DataFrame; NetCDF of several dimensions as a Dataset.

    It finds the separator, the decimal mark, the header and the spelling of dates. What a file leaves open
    is refused, with the option that settles it.

    `index` is the column that labels the rows. By default it is the dates or ticks, if there are any, and
    with False there is none. `columns` are the others to read. `sheet` is a worksheet or a NetCDF group.
    `header` is the header's row, from 1, or the names for a file without one. `dates` is "day-first",
    "month-first", "year-first" or a `strftime` format. `missing` lists what stands for a gap, besides an
    empty cell, and `text` the columns that hold labels even if they look like numbers.
    """
    table = open_table(
        path,
        sheet=sheet,
        header=header,
        separator=separator,
        decimal=decimal,
        dates=dates,
        missing=missing,
        text=text,
        encoding=encoding,
    )
    wanted = None if columns is None else _listed(columns)
    if isinstance(table, xr.Dataset):
        return table if wanted is None else table[[chosen(name, table, str(path)) for name in wanted]]
    labels, used = table.cells.index if table.has_index else None, []
    if isinstance(index, str):
        labels, used = pd.Index(table.column(index)), [table.find(index)]
    elif index and not table.has_index and (table.is_indexed_by_time() or "%" in (dates or "")):
        labels, used = table.times()
    elif index and "" in table.names:
        labels, used = pd.Index(table.column("")).rename(None), [""]
    frame = table.frame([name for name in table.names if name not in used] if wanted is None else wanted)
    if labels is None or (index is False and not table.has_index):
        return frame.reset_index(drop=True)
    return frame.reset_index() if index is False else frame.set_axis(labels)
