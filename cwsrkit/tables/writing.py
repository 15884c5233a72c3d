"""Tables on the way out. Labels stay text in a spreadsheet, and nothing is overwritten unasked."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import pandas as pd

from cwsrkit.errors import ModelError
from cwsrkit.tables.cells import FORMULA
from cwsrkit.tables.reading import local_path

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")
_WORKSHEET_ROWS = 2**20 - 1


@contextlib.contextmanager
def whole_file(path: Path, overwrite: bool) -> Iterator[Path]:
    """A draft to write, which takes the name `path` only once it is complete."""
    try:
        with tempfile.TemporaryDirectory(prefix=".writing-", dir=path.parent) as folder:
            draft = Path(folder) / path.name
            yield draft
            if not overwrite:
                # Creating it is the one test that no other writer can slip past.
                path.open("x").close()
            draft.replace(path)
    except FileExistsError:
        raise ModelError(f"{str(path)!r} exists. Choose another name, or ask to overwrite it.") from None
    except OSError as error:
        raise ModelError(f"{str(path)!r} cannot be written: {error.strerror or error}.") from error


def _as_text(column: Any) -> Any:
    if column.dtype.kind != "O":
        return column
    codes, values = pd.factorize(column, use_na_sentinel=False)
    labels = pd.Series(values, dtype=object).replace(f"^({FORMULA})", r"'\1", regex=True)
    return labels.to_numpy()[codes]


def write_csv(frame: pd.DataFrame, file: Path | IO[str], separator: str = ",") -> None:
    """An apostrophe goes before text that a spreadsheet would run. `read_table` takes it off again."""
    safe = pd.DataFrame({place: _as_text(column) for place, (_, column) in enumerate(frame.items())})
    # Only with this ending does the csv module quote a label that holds either kind of line break.
    has_return = any(
        safe[place].astype(str).str.contains("\r").any()
        for place in safe.select_dtypes(exclude=["number", "bool", "datetime"])
    )
    header = list(_as_text(frame.columns))
    safe.to_csv(
        file, sep=separator, header=header, index=False, lineterminator="\r\n" if has_return else "\n"
    )


def _write_worksheet(frame: pd.DataFrame, file: Path) -> None:
    from openpyxl.utils.exceptions import IllegalCharacterError

    if len(frame) > _WORKSHEET_ROWS:
        raise ModelError(f"{len(frame):,} rows are too many for a worksheet. Write .csv or .parquet.")
    with pd.ExcelWriter(file, engine="openpyxl") as book:
        try:
            frame.to_excel(book, index=False)
        except IllegalCharacterError:
            raise ModelError(
                "a worksheet cannot hold a label's control characters. Write .parquet."
            ) from None
        for row in book.book.active.iter_rows():
            for cell in row:
                if cell.data_type in ("f", "e"):
                    cell.data_type, cell.quotePrefix = "s", True


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write a table, such as one from `to_frame`, as .csv, .tsv, .xlsx or .parquet.

    A label that begins as a formula does stays text in a spreadsheet. An index that is more than row numbers
    is written as the first columns.
    """
    file = local_path(path)
    suffix = file.suffix.lower()
    if not isinstance(frame, pd.DataFrame):
        raise ModelError("a table is a DataFrame. Make one from results with ck.to_frame(results, scale).")
    if suffix not in TABLE_SUFFIXES:
        raise ModelError(f"{file.name!r} must end in one of {', '.join(TABLE_SUFFIXES)}.")
    frame = frame.reset_index(drop=frame.index.names == [None] and frame.index.dtype.kind == "i")
    with whole_file(file, overwrite) as draft:
        if suffix == ".parquet":
            frame.to_parquet(draft, index=False)
        elif suffix == ".xlsx":
            _write_worksheet(frame, draft)
        else:
            write_csv(frame, draft, "\t" if suffix == ".tsv" else ",")
