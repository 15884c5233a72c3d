"""Names, numbers and data as text that reads back exactly."""

from __future__ import annotations

import json
import numbers
import re
from typing import Any

import numpy as np
import pandas as pd

from cwsrkit.model.declarations import NO_RANGE, Range
from cwsrkit.script import words
from cwsrkit.script.scanning import NAME, narrowed

_WIDTH = 100
_INDENT = "    "


def literal(value: Any) -> str:
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    if value is None or isinstance(value, bool | np.bool_):
        return str(value).lower()
    return repr(int(value) if isinstance(value, numbers.Integral) else float(value))


def name_text(name: str) -> str:
    is_word = name.casefold() in words.OPERATORS or name.casefold() in words.CONSTANTS
    if re.fullmatch(NAME, name) and narrowed(name) == name and not is_word:
        return name
    return "`" + literal(name)[1:-1].replace("`", "\\`") + "`"


def label_text(name: str) -> str:
    is_plain = re.fullmatch(r"\w([^\]]*[^\]\s])?", narrowed(name)) and name.isprintable()
    return f"[{name if is_plain else literal(name)}]"


def unit_text(unit: str | None) -> str | None:
    return (
        None
        if unit is None
        else unit
        if re.fullmatch(r"[\w°/%]+", unit) and narrowed(unit) == unit
        else literal(str(unit))
    )


def span_text(limits: Range, debt: bool = False) -> str | None:
    low, high = ("" if end is None else literal(end) for end in limits)
    return None if limits == NO_RANGE and not debt else f"{'-inf' if debt else low}..{high}"


def _lines(items: list[Any]) -> list[str]:
    # A line break in a string is escaped, so these are only between items.
    whole = json.dumps(items, ensure_ascii=False, separators=("\n", ":"))[1:-1]
    texts = whole.split("\n")
    each = max(1, _WIDTH * len(texts) // (len(whole) + len(texts)))
    return [", ".join(texts[at : at + each]) for at in range(0, len(texts), each)]


def _bracketed(lines: list[str]) -> str:
    if len(lines) == 1:
        return f"[{lines[0]}]"
    return "[\n" + _INDENT + ",\n".join(lines).replace("\n", "\n" + _INDENT) + "\n]"


def data_text(data: Any, keep_dtype: bool = False) -> str:
    """One value, a list, or a list of rows. With `keep_dtype`, even the width of its numbers is kept."""
    values = np.asarray(data)
    is_date, is_text = values.dtype.kind == "M", values.dtype.kind in "OU"
    plain = values.astype(str) if is_date else np.where(pd.isna(values), None, values) if is_text else values  # type: ignore[call-overload]
    if not values.ndim:
        return literal(plain.item())
    rows = plain.tolist()
    text = _bracketed(_lines(rows) if values.ndim == 1 else [_bracketed(_lines(row)) for row in rows])
    is_narrow = keep_dtype and not is_text and values.dtype.name not in ("int64", "float64", "bool")
    if is_narrow or not values.size:
        return f"array({text}, dtype={literal('str' if is_text else values.dtype.name)})"
    return text


def with_options(*parts: str | None, separator: str = " ", **options: str | None) -> str:
    """Whatever is None is left out."""
    named = (f"{name}={text}" for name, text in options.items() if text is not None)
    return separator.join([*(part for part in parts if part is not None), *named])


def call_text(function: str, /, *arguments: str | None, **options: Any) -> str:
    return f"{function}({with_options(*arguments, separator=', ', **options)})"
