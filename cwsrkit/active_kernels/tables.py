"""The tables that describe a program to the engine. Every field is an int64, and many are addresses."""

from __future__ import annotations

import numpy as np


def _table(*fields: str) -> np.dtype:
    return np.dtype([(name, np.int64) for name in fields])


# A pass over listed rows, a pass over scalars, a fold of blocks, and a primitive that takes whole arrays.
LIST, SCALARS, BLOCKS, WHOLE = range(4)
# Whom a change disturbs: all rows, those at some offsets, those in a list for each row, or one for each row.
TO_ALL, TO_OFFSETS, TO_LISTS, TO_ONE = range(4)

# `marks` has a bit for each disturbed row, and `summary` one for each word of those. `wakes` has the wake of
# each listed row, and `alarm` is one wake for all rows, which is copied to `due`.
STEP = _table(
    *("kind", "rows", "pieces", "piece_count", "first_output", "end_output"),
    *("marks", "summary", "is_all_marked", "wakes", "alarm", "due"),
    *("wheel", "chunks", "chunk_count", "chunks_used", "free_chunk", "waiting"),
)
# `values` are compared with `home`. A column's changes wait in a journal until the commit. A ring has `slots`
# of `slot_bytes`. `lines` has a bit for each cache line that has changed, counted from `origin`.
OUTPUT = _table(
    *("values", "is_listed", "itemsize", "home", "rows", "first_edge", "end_edge"),
    *("journal_rows", "journal_values", "journalled", "slots", "slot_bytes", "lines", "origin"),
)
# A change is added to `totals`, if there are any, as well as marked.
EDGE = _table("kind", "step", "starts", "targets", "count", "totals")
RECORD = _table("values", "row_bytes", "array")
CONTROL = _table(
    *("bases", "tile", "scratch", "listed", "changed", "differences", "local"),
    *("tick", "end", "row", "record_at", "every", "most_work", "dense_work", "work", "is_busy"),
)

# Of timers further off than the wheel reaches, only the first is kept. It makes every row set its own again.
WHEEL = 1 << 14
# A chunk of the wheel is one cache line: the next chunk, a count, and rows.
CHUNK = 16
