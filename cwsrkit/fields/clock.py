"""Model time: the length of a tick and, with a calendar, its date."""

from __future__ import annotations

import datetime
import math
import numbers
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cwsrkit.errors import ModelError
from cwsrkit.expr.arithmetic import floor_divide
from cwsrkit.expr.graph import Node, const, literal, select
from cwsrkit.expr.types import INT, Array

_DAY = pd.Timedelta(days=1)
_MICROSECOND = pd.Timedelta(microseconds=1)
_DURATIONS = (str, datetime.timedelta, np.timedelta64)


def _duration(value: Any) -> pd.Timedelta:
    # pandas would read a bare number as nanoseconds, and its name for months as milliseconds.
    misread = isinstance(value, str) and (not re.search("[A-Za-z:]", value) or value.endswith("MS"))
    try:
        length = pd.NaT if misread else pd.Timedelta(value)
    except ValueError:
        length = pd.NaT
    if pd.isna(length) or length % _MICROSECOND:
        raise ModelError(
            f"{value!r} is not a fixed length of time. Write one such as '6h', '1D' or '30D': "
            f"months and years vary in length."
        )
    return length


def as_date(value: Any) -> pd.Timestamp:
    """Text must put the year first, since 01/02/2012 is a different day in different countries."""
    try:
        clear = (
            re.match(r"\s*\d{4}", value) if isinstance(value, str) else not isinstance(value, numbers.Number)
        )
        date = pd.Timestamp(value) if clear else pd.NaT
    except (ValueError, TypeError):
        date = pd.NaT
    if pd.isna(date):
        raise ModelError(f"{value!r} is not a date. Write it with the year first, as '2012-01-31'.")
    return date


def show_date(date: pd.Timestamp) -> str:
    return str(date).removesuffix(" 00:00:00")


def _local_date(moment: Any, option: str) -> pd.Timestamp:
    if (date := as_date(moment)).tz is not None:
        raise ModelError(f"{option}={moment!r} has a time zone, and the calendar has none. Leave it out.")
    return date


@dataclass(frozen=True)
class Clock:
    """`dt` is in days if a tick has a `length`."""

    dt: float
    length: pd.Timedelta | None = None
    start: pd.Timestamp | None = None

    @staticmethod
    def declared(dt: Any, start: Any) -> Clock:
        length = _duration(dt) if isinstance(dt, _DURATIONS) else None
        days = dt if length is None else length / _DAY
        if not isinstance(days, numbers.Real) or not 0 < float(days) < math.inf:
            raise ModelError(f"dt must be a positive number or a duration such as '1D', not {dt!r}.")
        if start is None:
            return Clock(float(days), length)
        first = _local_date(start, "start")
        return Clock(float(days), (_DAY * days).round("us") if length is None else length, first)

    def ticks(self, count: Any, what: str, least: int = 0) -> int:
        """A count of ticks, given as a number or a duration."""
        given = count
        if isinstance(count, _DURATIONS):
            if self.length is None:
                raise ModelError(f"{what} is {count!r}, but ticks have no length. Pass dt='1D' to ck.Model.")
            count = _duration(count) / self.length
        if isinstance(count, bool) or not isinstance(count, numbers.Real) or count % 1 or count < least:
            raise ModelError(f"{what} must be a whole number of ticks, {least} or more, not {given!r}.")
        return int(count)  # type: ignore[call-overload]

    def tick_at(self, moment: Any, rounding: Any = None) -> int:
        """A tick, given as a number or a date. A date between ticks needs `rounding`."""
        if isinstance(moment, numbers.Number):
            return self.ticks(moment, "tick")
        if self.start is None:
            raise ModelError(f"tick={moment!r} needs a calendar. Give a number, or pass start= to ck.Model.")
        tick = (_local_date(moment, "tick") - self.start) / self.length
        if tick % 1 and rounding is None:
            before = show_date(self.date(math.floor(tick)))
            raise ModelError(f"no tick starts at {moment!r}. The one before it starts at {before}.")
        return (rounding or int)(tick)

    def span(self, moments: slice, last: int) -> range:
        """The ticks of a slice, with both ends, that lie in 0..last. '2015-08' ends with the month."""
        start = 0 if moments.start is None else self.tick_at(moments.start, math.ceil)
        end = moments.stop
        if isinstance(end, str) and self.start is not None:
            as_date(end)
            end = pd.Period(end).end_time.floor("us")
        stop = last if end is None else self.tick_at(end, math.floor)
        step = 1 if moments.step is None else self.ticks(moments.step, "the slice's step", 1)
        return range(max(start, 0), min(stop, last) + 1, step)

    def date(self, tick: int) -> pd.Timestamp:
        return pd.Timestamp(self.dates(np.array(tick))[()])

    def dates(self, ticks: Array) -> Array:
        assert self.start is not None and self.length is not None
        return np.datetime64(self.start, "us") + ticks * np.timedelta64(self.length // _MICROSECOND, "us")

    def describe(self, tick: int) -> str:
        return f"tick {tick}" + ("" if self.start is None else f" ({show_date(self.date(tick))})")

    def civil(self, tick: Node) -> dict[str, Node]:
        """The year, month and day of the year, in the Gregorian calendar."""
        assert self.start is not None and self.length is not None

        def over(x: Node, divisor: int) -> Node:
            return floor_divide(x, const(divisor, INT))[0]

        def days_before(year: Node) -> Node:
            past = year - 1
            return past * 365 + over(past, 4) - over(past, 100) + over(past, 400)

        offset = literal((self.start - self.start.normalize()) // _MICROSECOND, INT)
        elapsed = tick * literal(self.length // _MICROSECOND, INT) + offset
        day = over(elapsed, _DAY // _MICROSECOND) + literal(self.start.toordinal() - 1, INT)
        # 400 years are 146,097 days. The guess is right, or one year early.
        year = over(day * 400, 146_097) + 1
        year = select(day >= days_before(year + 1), year + 1, year)
        into_year = day - days_before(year)
        march = days_before(year + 1) - days_before(year) - 306
        # From March on, every five months have 153 days.
        month = select(into_year < march, over(into_year, 31) + 1, over((into_year - march) * 5 + 2, 153) + 3)
        return {"year": year, "month": month, "day_of_year": into_year + 1}
