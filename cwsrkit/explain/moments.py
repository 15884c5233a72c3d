"""Which past ticks a question is about."""

from __future__ import annotations

from typing import Any

import pandas as pd
import xarray as xr

from cwsrkit.errors import ModelError
from cwsrkit.fields.clock import Clock

STEPS = "steps have started from"


def past_tick(clock: Clock, moment: Any, last: int, what: str = "the world has") -> int:
    tick = clock.tick_at(moment)
    if not 0 <= tick <= last:
        has = f"ticks 0 to {last:,}" if last >= 0 else "none yet"
        raise ModelError(
            f"there is no {clock.describe(tick)}: {what} {has}. Choose one of those, or run further."
        )
    return tick


def past_ticks(clock: Clock, moments: Any, last: int, what: str = "the world has") -> range:
    """None is all of them, and a slice includes both its ends. "2015-08" is all of that month, as in
    `sel`.
    """
    if (
        isinstance(moments, str)
        and clock.start is not None
        and len(period := clock.span(slice(moments, moments), last)) > 0
    ):
        return period
    if moments is None or isinstance(moments, slice):
        return clock.span(moments or slice(None), last)
    tick = past_tick(clock, moments, last, what)
    return range(tick, tick + 1)


def as_asked(answer: xr.DataArray, moments: Any) -> xr.DataArray:
    """One tick drops the dimension, as in `sel`."""
    is_one = not (moments is None or isinstance(moments, slice)) and answer.sizes["tick"] == 1
    return answer.isel(tick=0) if is_one else answer


def with_dates(frame: pd.DataFrame, clock: Clock) -> pd.DataFrame:
    if clock.start is not None:
        frame.insert(1, "time", clock.dates(frame["tick"].to_numpy()))
    return frame
