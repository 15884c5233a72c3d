"""The cells of a worksheet, as text."""

from __future__ import annotations

import contextlib
import datetime
from pathlib import Path
from typing import Any

import pandas as pd

from cwsrkit.errors import ModelError, suggest
from cwsrkit.tables.cells import ROWS_SAMPLED, TEXT
from cwsrkit.tables.header import has_values

# Stands in a cell until its column is used, since a flaw in another column stops nobody.
UNSAVED = "=(a formula with no saved value)"


def _opened(path: Path, with_formulas: bool) -> contextlib.closing[Any]:
    import openpyxl

    return contextlib.closing(
        openpyxl.load_workbook(path, read_only=True, data_only=not with_formulas, keep_links=False)
    )


def _rows(sheet: Any) -> Any:
    # Some programs save a wrong size.
    sheet.reset_dimensions()
    return sheet.rows


def _as_text(value: Any) -> str:
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ")
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)


def _texts(path: Path, sheet: Any) -> list[list[str]]:
    from openpyxl.cell.read_only import EMPTY_CELL

    texts, valueless = [], []
    for row in _rows(sheet):
        texts.append([_as_text(cell.value) for cell in row])
        # A formula that gave empty text is saved with the type of text.
        valueless += [c for c in row if c is not EMPTY_CELL and c.value is None and c.data_type == "n"]
    if valueless:
        places = {(cell.row, cell.column) for cell in valueless}
        with _opened(path, with_formulas=True) as book:
            for cell in (cell for row in _rows(book[sheet.title]) for cell in row):
                if cell.data_type == "f" and (cell.row, cell.column) in places:
                    texts[cell.row - 1][cell.column - 1] = UNSAVED
    return texts


def _has_cells(sheet: Any) -> bool:
    return any(cell.value is not None for row in _rows(sheet) for cell in row)


def worksheet_cells(path: Path, sheet: str | None) -> tuple[pd.DataFrame, str | None]:
    """Of the sheet with this name, or else of the first that has any. Also its name, if there are others."""
    with _opened(path, with_formulas=False) as book:
        names = [item.title for item in book.worksheets]
        if sheet is not None and sheet not in names:
            raise ModelError(f"it has no sheet {sheet!r}. {suggest(sheet, names)}")
        filled = [name for name in names if _has_cells(book[name])]
        if not filled or sheet not in (None, *filled):
            raise ModelError("it is empty.")
        texts = _texts(path, book[name := sheet or filled[0]])
    if sheet is None and len(filled) > 1 and not any(map(has_values, texts[:ROWS_SAMPLED])):
        raise ModelError(
            f"its first sheet, {name!r}, has only text, and may be notes. Say which to read with sheet=. "
            f"Choose from {', '.join(map(repr, filled))}."
        )
    width = max(map(len, texts))
    cells = pd.DataFrame([row + [""] * (width - len(row)) for row in texts], dtype=TEXT)
    return cells, name if len(filled) > 1 else None
