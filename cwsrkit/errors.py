"""The exceptions. Each message says what went wrong, where, and what to do."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Mapping
from typing import Any


class Error(Exception):
    """The base of every error that the kit raises on purpose."""


class ModelError(Error):
    """A declaration, or a request made of a world, that cannot be given a meaning.

    One that comes from WorldScript also has the `file`, `line` and `column` of the mistake.
    """


class TickError(Error):
    """A tick that could not be completed. The world is still whole, and can be repaired and run on.

    Attributes:
        tick: The tick that the world is still at.
        rule: The rule or procedure that failed, or None.
        field: The field that it was to write, or None.
        entity: Where it failed, as keywords for `World.why`.
        partial: What the interrupted `run` had recorded.
    """

    def __init__(
        self,
        message: str,
        tick: int | None = None,
        rule: str | None = None,
        field: str | None = None,
        entity: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(message)
        self.tick = tick
        self.rule = rule
        self.field = field
        self.entity = dict(entity or {})
        self.partial: Any = None


class RouteError(Error):
    """No permitted route can run the work. `reasons` maps each route to why it was refused."""

    def __init__(self, message: str, reasons: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.reasons = dict(reasons or {})


class StoreError(Error):
    """A store that cannot be written or read: damaged, newer than this release, or not one of ours."""


def suggest(name: object, known: Iterable[object]) -> str:
    """A sentence that points from a mistyped name to the ones that exist."""
    names = {str(item): item for item in known}
    wanted = str(name).casefold()
    close = [text for text in names if wanted in (text.casefold(), text.casefold().rpartition(".")[2])]
    close = close or difflib.get_close_matches(str(name), names, n=1)
    if close:
        return f"Did you mean {' or '.join(repr(names[text]) for text in close[:4])}?"
    if not names:
        return "There are none yet."
    listed = ", ".join(repr(item) for item in list(names.values())[:12])
    return f"Choose from {listed}{', ...' if len(names) > 12 else '.'}"
