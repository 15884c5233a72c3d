"""Where a table starts among a file's cells. Rows keep their numbers in the file."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Sequence

import pandas as pd

from cwsrkit.errors import ModelError
from cwsrkit.tables.cells import NUMBER, ROWS_SAMPLED
from cwsrkit.tables.dates import looks_like_date


def _is_value(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell.strip())) or looks_like_date(cell.strip())


def has_values(row: list[str]) -> bool:
    return any(map(_is_value, row))


def _is_prose(row: list[str]) -> bool:
    return row[0].startswith("#") or any(cell.startswith(" ") and cell.strip() for cell in row[1:])


def _header_row(top: pd.DataFrame) -> int:
    """The first row that fills the table's width. A title or note is narrower, set apart, or prose."""
    rows = dict(zip(top.index, top.fillna("").to_numpy().tolist(), strict=True))
    # A row's width counts from the left edge, because pandas leaves the corner above its index empty.
    widths = {n: max(place for place, cell in enumerate(row, 1) if cell.strip()) for n, row in rows.items()}
    usual = Counter(reversed(widths.values())).most_common(1)[0][0]
    wide = [number for number, width in widths.items() if width >= usual]
    above = wide[0] - 1
    if has_values(rows[wide[0]]) and sum(map(bool, rows.get(above, ()))) > 1 and not _is_prose(rows[above]):
        return above
    for number, following in itertools.pairwise(wide):
        is_set_apart = following > number + 1 and has_values(rows.get(following + 1, []))
        is_note = rows[number][0].startswith("#") or (
            _is_prose(rows[number]) and not _is_prose(rows[following])
        )
        if has_values(rows[following]) or not (is_set_apart or is_note):
            return number
    return wide[-1]


def _are_years(cells: list[str]) -> bool:
    return len(cells) > 1 and all(
        looks_like_date(cell) or (cell.isdecimal() and 1800 < float(cell) < 2200) for cell in cells
    )


def _names(cells: pd.DataFrame) -> list[str]:
    """A header may hold numbers, such as ids or years. It is then told from a row of data by its words."""
    names, *below = cells.head(2).to_numpy().tolist()
    values = [name for name in names if _is_value(name)]
    heads_values = any(
        not _is_value(name) and _is_value(cell)
        for row in below
        for name, cell in zip(names, row, strict=True)
    )
    if values and (_is_value(names[0]) or not (heads_values or _are_years(values))):
        raise ModelError(
            f"row {cells.index[0]} has the value {values[0]!r}, so the table seems to have no header. Add a "
            f"row of names, or pass header=['a', 'b', ...]; if this is the header, header={cells.index[0]}."
        )
    return names


def under_header(written: pd.DataFrame, header: int | Sequence[str] | None) -> pd.DataFrame:
    """The rows below the header that hold anything. Only the first column may have no name."""
    written = written.set_axis(pd.RangeIndex(1, len(written) + 1))
    cells = pd.DataFrame({place: column.fillna("").str.strip() for place, column in written.items()})
    filled = (cells != "").astype(bool)
    cells = cells.loc[filled.any(axis=1), filled.any(axis=0)]
    if cells.empty:
        raise ModelError("it is empty.")
    if header is None:
        number = _header_row(written.loc[cells.index[:ROWS_SAMPLED], cells.columns])
        # A title may stand in a column that the table leaves empty.
        cells = cells.loc[number:, filled.loc[number:].any(axis=0)]
        names, body = _names(cells), cells.iloc[1:]
    elif isinstance(header, int):
        if header not in cells.index:
            raise ModelError(f"row {header} is empty, so it is not the header. Rows count from 1.")
        names, body = cells.loc[header].tolist(), cells.loc[header + 1 :]
    else:
        names, body = list(header), cells
        if len(names) != cells.shape[1]:
            raise ModelError(f"header= has {len(names)} names, and the table has {cells.shape[1]} columns.")
    kept = []
    for place, name in enumerate(names):
        column = body.iloc[:, place]
        if name or (place == 0 and (column != "").any()):
            kept.append(place)
        elif len(stray := column[column != ""]):
            raise ModelError(
                f"row {stray.index[0]} has {stray.iloc[0]!r} in a column with no name. Name the column, or "
                "put a value that holds the separator in double quotes."
            )
    body = body.iloc[:, kept].set_axis([names[place] for place in kept], axis=1)
    if body.columns.has_duplicates:
        raise ModelError(
            f"two columns are called {body.columns[body.columns.duplicated()][0]!r}. Rename one."
        )
    return body
