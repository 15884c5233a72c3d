"""The tables that a script names: files beside it, or columns written out."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from cwsrkit.errors import ModelError
from cwsrkit.tables.reading import local_path, read_table
from cwsrkit.tables.table import chosen


def path_from(folder: Path, path: str) -> Path:
    # Windows would sign in to the host of such a path.
    if isinstance(path, str) and re.match(r"[\\/]{2}", path):
        raise ModelError(f"{path!r} is on another machine, and only local files are used. Copy it first.")
    return folder / local_path(path)


def table_reader(folder: Path) -> Callable[..., Any]:
    @functools.wraps(read_table)
    def read(path: str, **options: Any) -> Any:
        return read_table(path_from(folder, path), **options)

    return read


def table(*path: Any, **columns: Any) -> pd.DataFrame:
    if path or not all(map(pd.api.types.is_list_like, columns.values())):
        raise ModelError('table takes columns, as in table(age=[31, 8]). A file is read_table("file.csv").')
    if len(set(map(len, columns.values()))) > 1:
        raise ModelError("the table's columns differ in length. Give each a value for every row.")
    return pd.DataFrame(columns)


def column_of(data: Any, name: Any) -> Any:
    return data[chosen(str(name), list(data), "the table")]
