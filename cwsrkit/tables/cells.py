"""The cells of a CSV file, as text."""

from __future__ import annotations

import codecs
import csv
import itertools
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from cwsrkit.errors import ModelError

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


def _marked_encoding(path: Path) -> str | None:
    """The one that a byte-order mark declares, as in Excel's "Unicode Text"."""
    with path.open("rb") as file:
        start = file.read(4)
    if start in (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE):
        return "utf-32"
    return "utf-16" if start[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else None


def csv_cells(path: Path, separator: str | None, encoding: str) -> tuple[pd.DataFrame, str]:
    """Every row of the file, and its separator."""
    with path.open(encoding=_marked_encoding(path) or encoding, newline="") as file:
        lines = list(itertools.islice(file, ROWS_SAMPLED))
        if not any(line.strip() for line in lines):
            raise ModelError("it is empty.")
        if any("\0" in line for line in lines):
            raise ModelError("it is not UTF-8 text. Save it as 'CSV UTF-8', or pass encoding='utf-16-le'.")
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
