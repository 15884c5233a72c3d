"""The tables that a script names: files beside it, or columns written out."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from cwsrkit.errors import ModelError, suggest
from cwsrkit.tables.reading import read_table


def local_path(folder: Path, path: str) -> Path:
    if re.match(r"\s*(\w[\w+.-]+:(//|:)|[\\/]{2})", path):
        raise ModelError(f"{path!r} is an address, and a script reads only files. Save it beside the script.")
    return folder / path


def table_function(folder: Path) -> Callable[..., Any]:
    def table(path: Any = None, /, **options: Any) -> Any:
        if path is None and options and all(pd.api.types.is_list_like(item) for item in options.values()):
            if len(set(map(len, options.values()))) > 1:
                raise ModelError("the table's columns differ in length. Give each a value for every row.")
            return pd.DataFrame(options)
        if not isinstance(path, str):
            raise ModelError('write table("file.csv"), or give columns, as in table(age=[31, 8]).')
        return read_table(local_path(folder, path), **options)

    return table


def column_of(table: Any, name: Any) -> Any:
    if not isinstance(name, str) or name not in table:
        raise ModelError(f"the table has no column {name!r}. {suggest(name, list(table))}")
    return table[name]
