"""A table whose columns are judged only when they are used, so that a flaw in another one stops nobody."""

from __future__ import annotations

import inspect
import traceback
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from cwsrkit.errors import ModelError, suggest
from cwsrkit.tables.cells import TEXT
from cwsrkit.tables.columns import Spelling, as_labels, typed
from cwsrkit.tables.dates import holds_dates, parsed_dates, times_of_day
from cwsrkit.tables.worksheets import UNSAVED

_DATE_NAMES = ("date", "time", "datetime", "timestamp", "day", "datum", "fecha", "日期", "时间")
_TICK_NAMES = ("tick", "step")
_CLOCK_NAMES = ("time", "hour", "zeit", "uhrzeit", "hora", "时间")
_DATE_PARTS = ("year", "month", "day")
_WHOLE = r"-?\d{1,7}"
_SPREADSHEET_DAYS = range(10_000, 80_000)


def folded(name: object) -> str:
    return str(name).strip().casefold()


def matching(name: object, known: Iterable[Any]) -> Any:
    """The one that is called `name`, if need be in another letter case, or else None."""
    known = list(known)
    alike = [item for item in known if item == name] or [
        item for item in known if folded(item) == folded(name)
    ]
    return alike[0] if len(alike) == 1 else None


def chosen(name: object, known: Iterable[Any], source: str) -> Any:
    known = list(known)
    if (found := matching(name, known)) is None:
        raise ModelError(f"{source} has no column {name!r}. {suggest(name, known)}")
    return found


def _depth_of_caller() -> int:
    """So that a warning points at the user's own line."""
    modules = [
        frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(inspect.currentframe())
    ]
    return next((depth for depth, name in enumerate(modules) if not name.startswith("cwsrkit.")), 1)


def _refuse_unsaved(text: pd.Series) -> None:
    if len(unsaved := text[text == UNSAVED]):
        raise ModelError(
            f"row {unsaved.index[0]} has a formula with no saved value. Open the file in a spreadsheet and "
            "save it, which works the formulas out."
        )


@dataclass(frozen=True)
class Table:
    """With a `spelling`, the `cells` are still text and are indexed by their rows in the file."""

    cells: pd.DataFrame
    source: str = "the data"
    spelling: Spelling | None = None
    text: tuple[str, ...] = ()
    _read: dict[Any, pd.Series] = field(default_factory=dict)

    @property
    def names(self) -> list[Any]:
        return list(self.cells.columns)

    @property
    def has_index(self) -> bool:
        """Whether its rows came with labels or times of their own."""
        index = self.cells.index
        return self.spelling is None and not (index.name is None and index.dtype.kind == "i")

    def find(self, name: object) -> Any:
        return chosen(name, self.names, self.source)

    def _located(self, name: object, message: object) -> str:
        return f"{self.source}, column {name!r}: {message}"

    def column(self, name: object) -> pd.Series:
        name = self.find(name)
        if self.spelling is None:
            return self.cells[name]
        if name not in self._read:
            try:
                _refuse_unsaved(self.cells[name])
                values, note = (
                    (as_labels(self.cells[name], self.spelling), None)
                    if name in map(self.find, self.text)
                    else typed(self.cells[name], self.spelling)
                )
            except ModelError as error:
                raise ModelError(self._located(name, error)) from None
            if note:
                warnings.warn(self._located(name, note), stacklevel=_depth_of_caller())
            self._read[name] = values.infer_objects().rename(name)
        return self._read[name]

    def frame(self, names: Iterable[object]) -> pd.DataFrame:
        columns: Mapping[Any, pd.Series] = {self.find(name): self.column(name) for name in names}
        return pd.DataFrame(columns, self.cells.index)

    def _written(self, name: Any) -> pd.Series:
        text = self.cells[name].dropna().astype(TEXT)
        return text[text != ""]

    def _holds_dates(self, name: Any) -> bool:
        cells = self.cells[name]
        return cells.dtype.kind == "M" or holds_dates(cells.head(100).dropna().astype(TEXT))

    def _times(self, name: Any) -> pd.Series:
        """Dates, or else numbers."""
        if self.cells[name].dtype.kind == "M":
            return self.cells[name]
        text = self._written(name)
        _refuse_unsaved(text)
        if len(text) < len(self.cells):
            row = self.cells.index.difference(text.index)[0]
            raise ModelError(f"row {row} has no date or tick. Give it one, or remove the row.")
        spelling = self.spelling.dates if self.spelling else None
        is_whole = text.str.fullmatch(_WHOLE).all()
        # Model time, unlike ticks, may have a fraction.
        is_time = folded(name) == "time" and text.str.fullmatch(rf"{_WHOLE}([.,]\d+)?").all()
        if "%" not in (spelling or "") and (is_whole or is_time):
            ticks = text.astype("int64") if is_whole else text.str.replace(",", ".").astype(float)
            if int(ticks.min()) in _SPREADSHEET_DAYS and folded(name) not in _TICK_NAMES:
                raise ModelError(
                    f"{ticks.iloc[0]} looks like a spreadsheet's number for a day. Format the column as "
                    "dates and save it again, or call it 'tick' if it counts ticks."
                )
            return ticks
        return parsed_dates(text, spelling)

    def _time_columns(self) -> list[Any]:
        named = {folded(name): name for name in self.names}
        if set(_DATE_PARTS) <= set(named) and "date" not in named:
            return [named[part] for part in _DATE_PARTS]
        by_name = [named[name] for name in (*_DATE_NAMES, *_TICK_NAMES) if name in named]
        dated = [name for name in (*by_name, *self.names[:1]) if self._holds_dates(name)]
        return (dated or by_name)[:1]

    def _with_clock(self, days: pd.Index, used: list[Any]) -> tuple[pd.Index, list[Any]]:
        """Rows that share a day may be told apart by a column of times or hours."""
        names = [name for name in self.names if folded(name) in _CLOCK_NAMES and name not in used]
        if not names or days.dtype.kind != "M" or days.is_unique or not days.is_normalized:
            return days, used
        clocks = self.cells[names[0]].astype(TEXT).fillna("").str.lower()
        times = times_of_day(clocks.str.replace(r"^(\d\d?)$", r"\1:00", regex=True))
        if times.hasnans:
            return days, used
        return (days + pd.Index(times)).rename(days.name), [*used, names[0]]

    def times(self) -> tuple[pd.Index | None, list[Any]]:
        """The date or tick of each row, if there is one, and the columns that say it."""
        if self.has_index:
            return self.cells.index, []
        names = self._time_columns()
        if not names or self.cells.empty:
            return None, []
        try:
            if len(names) == 1:
                return self._with_clock(pd.Index(self._times(names[0]), name=names[0]), names)
            year, month, day = (self.cells[part].astype(TEXT) for part in names)
            days = parsed_dates(year + "-" + month + "-" + day, "year-first")
            return self._with_clock(pd.Index(days, name="date"), names)
        except ModelError as error:
            raise ModelError(self._located(names[0], error)) from None

    def is_indexed_by_time(self) -> bool:
        """Whether it surely is a series. A table of people may have a column called `time` or `day`, too."""
        names = self._time_columns()
        return bool(names) and (
            len(names) > 1 or self._holds_dates(names[0]) or folded(names[0]) in ("date", "tick")
        )
