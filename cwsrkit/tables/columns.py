"""What a column of text holds: numbers, bools, dates or text."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cwsrkit.errors import ModelError
from cwsrkit.tables.dates import holds_dates, parsed_dates

# Among numbers these can only be gaps. Among text they may be labels: NA is also Namibia.
_GAPS = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null")
_SPACES = " '’\u00a0\u202f"
_SAMPLE = 1_000


def _number(decimal: str) -> str:
    point, groups = re.escape(decimal), f"[{',.'.replace(decimal, '')}{_SPACES}]"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{groups}\d{{3}})+)"
    return rf"[-+−]?(?:(?:{whole}(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?|[iI]nf(?:inity)?)"


def _fits(text: pd.Series, decimal: str) -> pd.Series:
    return text.str.fullmatch(_number(decimal)).astype(bool)


def decimal_mark(cells: pd.DataFrame) -> str | None:
    """The mark of the columns that read as numbers in one way only, if they agree."""
    marks = set()
    for _, column in cells.head(_SAMPLE).items():
        text = column[~column.isin(["", *_GAPS])]
        fitting = [decimal for decimal in ".," if _fits(text, decimal).all()]
        marks |= set(fitting) if len(fitting) == 1 else set()
    return marks.pop() if len(marks) == 1 else None


@dataclass(frozen=True)
class Spelling:
    """How a file writes its values. `decimal` and `dates` settle what a column leaves open."""

    separator: str | None
    decimal: str | None
    dates: str | None
    missing: Collection[str] | None


def _decimal(text: pd.Series, fitting: list[str], spelling: Spelling) -> str:
    if len(fitting) == 1:
        return fitting[0]
    marked = text[text.str.contains("[.,]")]
    if spelling.decimal or marked.empty:
        return spelling.decimal or "."
    example = marked.iloc[0]
    if spelling.separator != ";" and not marked.str.contains(",").any():
        return "."
    raise ModelError(
        f"{example!r} in row {marked.index[0]} could be {example.replace(',', '.')} or "
        f"{re.sub('[.,]', '', example)}. Pass decimal=',' or decimal='.', or save it with no thousands marks."
    )


def _numbers(text: pd.Series, decimal: str) -> pd.Series | None:
    """None for codes, which would lose a leading zero or their last digits."""
    if text.str.contains("[^0-9.e-]").any() or decimal == ",":
        text = text.str.replace(f"[{',.'.replace(decimal, '')}{_SPACES}]|^\\+", "", regex=True)
        text = text.str.replace(decimal, ".", regex=False).str.replace("−", "-", regex=False)
    if not text.str.fullmatch(r"-?\d+").all():
        return text.astype("float64[pyarrow]").astype(float)
    if text.str.fullmatch(r"0\d+|-?\d{19,}").any():
        return None
    return text.astype("int64[pyarrow]").astype(np.int64)


def _values(text: pd.Series, spelling: Spelling) -> pd.Series | None:
    """None if it is text."""
    if holds_dates(text):
        return parsed_dates(text, spelling.dates)
    if text.iloc[0].lower() in ("true", "false") and text.str.lower().isin(["true", "false"]).all():
        return (text.str.lower() == "true").astype(bool)
    fits = {decimal: _fits(text, decimal) for decimal in ".,"}
    if fitting := [decimal for decimal, found in fits.items() if found.all()]:
        return _numbers(text, _decimal(text, fitting, spelling))
    best = max(fits.values(), key=pd.Series.sum)
    if 2 * (fits["."] | fits[","]).sum() <= len(text):
        return None
    row = best.idxmin()
    as_header = f" header={row} if it is the header," if row - 1 not in text.index else ""
    raise ModelError(
        f"row {row} has {text[row]!r} among numbers such as {text[best.idxmax()]!r}. Correct it, or pass"
        f"{as_header} missing=[{text[row]!r}] if it is a gap, or text=[{text.name!r}] if all are labels."
    )


def as_labels(text: pd.Series, spelling: Spelling) -> pd.Series:
    return text.astype(object).mask(text.isin(["", *(spelling.missing or ())]), np.nan)


def typed(text: pd.Series, spelling: Spelling) -> tuple[pd.Series, str | None]:
    """The values, with NaN in gaps, and what the user should know of how they were read."""
    blank = text.isin(["", *(spelling.missing or ())]).to_numpy(bool)
    doubtful = text.isin(_GAPS).to_numpy(bool) & ~blank
    known = text[~(blank | doubtful)]
    if blank.all() or (known.empty and spelling.missing is None):
        return pd.Series(np.nan, text.index), None
    if len(known) and (values := _values(known, spelling)) is not None:
        return values.reindex(text.index), None
    if spelling.missing is not None or not doubtful.any():
        return as_labels(text, spelling), None
    word = text[doubtful].iloc[0]
    return as_labels(text, spelling), (
        f"{word!r} is kept as a label, in {(text == word).sum():,} rows from row {text.index[doubtful][0]} "
        f"on. Use read_table with missing=[{word!r}] if it is a gap, or missing=[] if it is a label."
    )
