"""The cells of a CSV file or a worksheet, as text."""

from __future__ import annotations

import csv
import datetime
import itertools
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from cwsrkit.errors import ModelError, suggest

TEXT = "string[pyarrow]"
# The comma comes last, because decimal commas also cut every row into equally many pieces.
_SEPARATORS = "\t;|,"
ROWS_SAMPLED = 200
# What a spreadsheet would take for a formula, behind any apostrophes that already keep it text.
FORMULA = "'*[-=+@\t\r]"
NUMBER = re.compile(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?")


def _separator(lines: Sequence[str]) -> str:
    """The one that gives the most rows the same width."""
    if declared := re.fullmatch(r"sep=(.)\s*", lines[0]):
        return declared[1]
    filled = [line.strip() for line in lines if line.strip()]
    if not set(filled[0]) & set(_SEPARATORS) and all(map(NUMBER.fullmatch, filled[1:])):
        return ";"

    def agreement(separator: str) -> int:
        widths = Counter(len(row) for row in csv.reader(lines, delimiter=separator) if len(row) > 1)
        return max(widths.values(), default=0)

    best = max(_SEPARATORS, key=agreement)
    return best if agreement(best) else ","


def _unguarded(column: pd.Series) -> pd.Series:
    is_guarded = column.str.startswith("'").any()
    return column.str.replace(f"^'({FORMULA})", r"\1", regex=True) if is_guarded else column


def csv_cells(path: Path, separator: str | None, encoding: str) -> tuple[pd.DataFrame, str]:
    """Every row of the file, and its separator."""
    with path.open(encoding=encoding, newline="") as file:
        lines = list(itertools.islice(file, ROWS_SAMPLED))
        if not any(line.strip() for line in lines):
            raise ModelError("it is empty.")
        if any("\0" in line for line in lines):
            raise ModelError("it is not UTF-8 text. Save it as 'CSV UTF-8', or pass encoding='utf-16'.")
        separator = separator or _separator(lines)
        width = max(map(len, csv.reader(lines, delimiter=separator)))
        file.seek(0)
        try:
            cells = pd.read_csv(
                file, sep=separator, names=range(width), dtype=TEXT, na_filter=False, skip_blank_lines=False
            )
        except pd.errors.ParserError as error:
            raise ModelError(
                f"{str(error).rpartition('error: ')[2].strip()}. Put text that holds {separator!r} in "
                "double quotes, and close every quote."
            ) from None
    return cells.apply(_unguarded), separator


def _as_text(value: Any) -> str:
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ")
    return "" if value is None else str(value)


def worksheet_cells(path: Path, sheet: str | None) -> pd.DataFrame:
    """Of the sheet with this name, or else of the first that has any."""
    with pd.ExcelFile(path, engine="openpyxl") as book:
        if sheet is not None and sheet not in book.sheet_names:
            raise ModelError(f"it has no sheet {sheet!r}. {suggest(sheet, book.sheet_names)}")
        for name in book.sheet_names if sheet is None else [sheet]:
            cells = pd.read_excel(book, name, header=None, dtype=object, na_filter=False)
            if cells.size:
                return cells.map(_as_text).astype(TEXT)
    raise ModelError("it is empty.")
