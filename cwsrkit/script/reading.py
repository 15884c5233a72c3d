"""WorldScript to a Model."""

from __future__ import annotations

import os
import re
from pathlib import Path

from cwsrkit.errors import ModelError, suggest
from cwsrkit.model.model import Model
from cwsrkit.script.source import MOST_CHARACTERS, Mistake, Source


def model_of(text: str, file: str, folder: Path = Path(), name: str = "model") -> Model:
    """`file` is what errors call the text."""
    # Imported here because lark is slow to load.
    from cwsrkit.script.building import built

    source = Source(re.sub("\r\n?", "\n", text.removeprefix("\ufeff")), file, folder)
    try:
        return built(source, name)
    except Mistake as mistake:
        raise source.error(mistake.at, str(mistake)) from mistake.__cause__


def parse(text: str, *, folder: str | os.PathLike[str] = ".") -> Model:
    """The Model that some WorldScript declares. The paths of its tables start from `folder`.

    A mistake raises `ModelError`, with its `line` and `column`.
    """
    if not isinstance(text, str):
        raise ModelError(f"ck.parse takes text, not {type(text).__name__}. For a file, use ck.read(path).")
    return model_of(text, "<text>", Path(folder))


def read(path: str | os.PathLike[str]) -> Model:
    """The Model in a `.ws` file, which is UTF-8. The paths of its tables start from the file's folder.

    A script can declare a model and read tables, and nothing else: it cannot run Python.
    """
    file = Path(path)
    if "\n" in str(file):
        raise ModelError("ck.read takes the path of a file. For text, use ck.parse(text).")
    try:
        with file.open(encoding="utf-8") as opened:
            text = opened.read(MOST_CHARACTERS + 2)
    except UnicodeDecodeError:
        raise ModelError(f"{file} is not UTF-8 text. Save it with the encoding UTF-8.") from None
    except OSError as error:
        beside = sorted(item.name for item in file.parent.glob("*.ws"))
        advice = suggest(file.name, beside) if beside and isinstance(error, FileNotFoundError) else ""
        raise ModelError(f"cannot read {file}: {error.strerror}. {advice}".rstrip()) from None
    return model_of(text, str(file), file.parent, file.stem)
