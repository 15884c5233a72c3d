"""How a stage reaches its arrays. `table` is a list or, compiled, a pointer to addresses and lengths."""

from __future__ import annotations

from typing import Any


def view(table: Any, place: int, dtype: Any) -> Any:
    """The flat array at `place`."""
    return table[place].view(dtype)
