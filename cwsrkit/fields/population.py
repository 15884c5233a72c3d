"""The hidden columns of a scale whose entities come and go. A row keeps its entity for life."""

from __future__ import annotations

from typing import Protocol

from cwsrkit.expr.types import Array

SMALLEST_CAPACITY = 16


class Columns(Protocol):
    def column(self, name: str) -> Array: ...


def alive_name(scale: str) -> str:
    return f"#{scale}#alive"


def id_name(scale: str) -> str:
    return f"#{scale}#id"


def next_id_name(scale: str) -> str:
    return f"#{scale}#next id"


def parent_name(scale: str) -> str:
    """The stored pointer that a scale has if its entities can change their place."""
    return f"{scale}.parent"
