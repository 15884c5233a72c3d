"""Dates in text. A column has one spelling, and the order of day and month is never guessed."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from cwsrkit.errors import ModelError

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAY = (
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?:(?:\d{{4}}|\d\d?)(?:-\d\d?-|/\d\d?/|\.\d\d?\.|\. \d\d?\. )(?:\d{{4}}|\d\d?)|\d{{4}}年\d\d?月\d\d?日"
    rf"|(?:\d{{4}}|\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?{_MONTH}[-/., ]*\d{{1,4}}"
    rf"|{_MONTH}[-/. ]+\d\d?(?:st|nd|rd|th)?[-/, ]+\d{{2,4}})"
)
_CLOCK = r"(?:t|,? +)(\d\d?:\d\d.*)"
_ORDERS = {"year-first": "{y} {m} %d", "day-first": "%d {m} {y}", "month-first": "{m} %d {y}"}
_CLOCKS = {
    "%H:%M": r"\d+:\d+",
    "%H:%M:%S": r"\d+:\d+:\d+",
    "%H:%M:%S.%f": r"\d+:\d+:\d+\.\d+",
    "%I:%M %p": r"\d+:\d+ [ap]m",
    "%I:%M:%S %p": r"\d+:\d+:\d+ [ap]m",
}
_ZONE = r"(:\d\d(?:\.\d+)?) ?(z|utc|[-+]\d\d:?\d\d)$"
_YEAR_FIRST = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d)?)?"
# So many days are evenly spaced in two readings only if the readings are the same.
_ENOUGH_TO_TELL = 32
_SAMPLE = 50


def check_spelling(spelling: str | None) -> None:
    if spelling is not None and spelling not in _ORDERS and "%" not in str(spelling):
        raise ModelError(
            f"dates= is one of {', '.join(_ORDERS)} or a format like '%d.%m.%Y', not {spelling!r}."
        )


def looks_like_date(cell: str) -> bool:
    return re.fullmatch(f"{_DAY}(?:{_CLOCK})?", cell.lower()) is not None


def holds_dates(text: pd.Series) -> bool:
    sample = text.head(_SAMPLE).tolist()
    return 2 * sum(map(looks_like_date, sample)) > len(sample)


def _on_every_row(found: pd.Series, text: pd.Series) -> pd.Series:
    """`found` was worked out for only the first row that has each text."""
    return pd.Series(found.to_numpy()[pd.factorize(text)[0]], text.index)


def times_of_day(clocks: pd.Series) -> pd.Series:
    """NaT where it is not one. It may be left out, as at midnight."""
    distinct = clocks.drop_duplicates()
    local = distinct.str.replace(_ZONE, r"\1", regex=True)
    if distinct[local != distinct].str.replace(f"^.*{_ZONE}", r"\2", regex=True).nunique() > 1:
        raise ModelError("its times have several time zones. Save them all in one, such as UTC.")
    local = local.replace("", "0:00").str.replace("[ \u00a0\u202f]?([ap]m)$", r" \1", regex=True)
    times = pd.Series(pd.NaT, local.index, "timedelta64[us]")
    for spelling, shape in _CLOCKS.items():
        if (fitting := local.str.fullmatch(shape).to_numpy(bool)).any():
            moments = pd.to_datetime(local[fitting], format=spelling, errors="coerce").dt.as_unit("us")
            times[fitting] = moments - moments.dt.normalize()
    return _on_every_row(times, clocks)


def _plain(text: pd.Series) -> pd.Series:
    """With spaces between the parts, and no weekday."""
    for pattern, replacement in (
        (r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ", ""),
        (r"(\d)(st|nd|rd|th)\b", r"\1"),
        (r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3"),
        (r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*", r" \1 "),
        (r"^ ?([0-9a-z]+)[-/.,年 ]+([0-9a-z]+)[-/.,月 ]+(\d+)[日,]?", r"\1 \2 \3"),
    ):
        text = text.str.replace(pattern, replacement, regex=True)
    return text


def _read(plain: pd.Series, order: str) -> pd.Series:
    """NaT where a date cannot be in this order."""
    first = plain.iloc[0]
    month = "%b" if re.match(r"(\d+ )?[a-z]{3} ", first) else "%m"
    year = "%Y" if re.match(r"(\w+ \w+ )?\d{4}\b", first) else "%y"
    spelling = _ORDERS[order].format(y=year, m=month)
    shaped = plain.where(plain.str.fullmatch(r"\w+ \w+ \d+"))
    return pd.to_datetime(shaped, format=spelling, errors="coerce").dt.as_unit("us")


def _is_even(dates: pd.Series) -> bool:
    steps = np.diff(np.unique(dates))
    return len(steps) >= _ENOUGH_TO_TELL and bool((steps == steps[0]).all())


def _orders(plain: pd.Series, order: str | None) -> list[str]:
    if re.match(r"\d{4}", plain.iloc[0]):
        return ["year-first"]
    if order is not None:
        return [order]
    is_named = re.match(r"(\d+ )?[a-z]{3} ", plain.iloc[0])
    # Spreadsheets write 01-Feb-12 with the day first in every country.
    return ["day-first", "month-first"] + ([] if is_named else ["year-first"])


def _refuse(text: pd.Series, unread: pd.Series) -> ModelError:
    row = unread.idxmax()
    like = "" if row == text.index[0] else f" spelt like {text.iloc[0]!r} above it"
    return ModelError(
        f"row {row} has {text[row]!r}, which is not a date{like}. Write every date in one way, best as "
        "2012-01-31, and remove any row that is not data."
    )


def _days(days: pd.Series, text: pd.Series, spelling: str | None) -> pd.Series:
    """In the one order that fits. `text` is what the rows have, for messages."""
    plain = _plain(days)
    readings = {order: _read(plain, order) for order in _orders(plain, spelling)}
    whole = {order: dates for order, dates in readings.items() if not dates.hasnans}
    if not whole:
        raise _refuse(text, min((dates.isna() for dates in readings.values()), key=pd.Series.sum))
    whole = {order: dates for order, dates in whole.items() if _is_even(dates)} or whole
    (order, dates), *others = whole.items()
    for other_order, other in others:
        if (differs := dates != other).any():
            row = differs.idxmax()
            raise ModelError(
                f"{text[row]!r} in row {row} could be {dates[row]:%d %B %Y} or {other[row]:%d %B %Y}, "
                f"and no other row settles it. Write dates as 2012-01-31, or pass dates={order!r} or "
                f"dates={other_order!r}."
            )
    return dates


def parsed_dates(text: pd.Series, spelling: str | None = None) -> pd.Series:
    """`spelling` is an order, such as "day-first", or a `strftime` format."""
    is_format = "%" in (spelling or "")
    if is_format or text.str.fullmatch(_YEAR_FIRST).all():
        try:
            dates = pd.to_datetime(text, format=spelling if is_format else "ISO8601", errors="coerce")
        except ValueError as error:
            raise ModelError(f"its dates cannot be read as {spelling!r}: {error}.") from None
        if dates.hasnans:
            raise _refuse(text, dates.isna())
        return dates
    # Days and times of day each repeat, so they are read apart, and once each.
    lower = text.str.lower()
    days = lower.str.replace(_CLOCK, "", regex=True)
    times = times_of_day(lower.str.replace(f"^.*?(?:{_CLOCK})?$", r"\1", regex=True))
    if times.hasnans:
        raise _refuse(text, times.isna())
    return _on_every_row(_days(days.drop_duplicates(), text, spelling), days) + times
