"""A script's text, its limits, and mistakes that point into it."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from cwsrkit.errors import ModelError
from cwsrkit.model.page import display_width

MOST_CHARACTERS = 64_000_000
MOST_TOKENS = 200_000
MOST_STATEMENTS = 10_000
DEEPEST_BRACKETS = 64
DEEPEST_OPERATIONS = 128
# Grading reads a shared condition once for each use, so a few lines could ask for years of work.
MOST_CONDITIONS = 10_000
# Of a long line, this much is shown on each side of the mistake.
_SHOWN = 70


class ScriptError(ModelError):
    """A mistake at a `line` and `column` of a `file`, both counted from 1."""

    file: str
    line: int
    column: int


class Mistake(Exception):
    """What is wrong at an offset in the text. `Source.error` puts it in the user's terms."""

    def __init__(self, at: int, message: str) -> None:
        super().__init__(message)
        self.at = at


def _printable(text: str) -> str:
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "\ufffd", text)


@dataclass(frozen=True)
class Source:
    """`folder` is where the paths of tables start from."""

    text: str
    file: str
    folder: Path

    def line_of(self, at: int) -> int:
        return self.text.count("\n", 0, at) + 1

    def quoted_by(self, mistake: Mistake) -> int:
        """Where the rest of its line holds the expression or the text that a mistake quotes."""
        quoted = re.search(r"`([^`]+)`|: '([^']+)' is ", str(mistake))
        line = self.text[mistake.at : mistake.at + 1000].partition("\n")[0]
        found = quoted and re.search(rf"(?<![\w.]){re.escape(quoted[1] or quoted[2])}(?![\w.])", line)
        return mistake.at + (found.start() if found else 0)

    def error(self, at: int, message: str) -> ScriptError:
        start, end = self.text.rfind("\n", 0, at) + 1, self.text.find("\n", at)
        end = len(self.text) if end < 0 else end
        before = "..." * (at - start > _SHOWN) + self.text[max(start, at - _SHOWN) : at]
        after = self.text[at : min(end, at + _SHOWN)] + "..." * (end - at > _SHOWN)
        before, after = (part.replace("\t", "    ") for part in (before, after))
        line, column = self.line_of(at), at - start + 1
        shown = f"    {before}{after}\n    {' ' * display_width(before)}^"
        error = ScriptError(_printable(f"{self.file}, line {line}, column {column}: {message}\n{shown}"))
        error.file, error.line, error.column = self.file, line, column
        return error
