"""Conway's Game of Life."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cwsrkit import Model


def life(size: int = 100, density: float = 0.3, first: Any = None, wrap: bool = True) -> Model:
    """A cell is born with three living neighbours, and lives on with two or three.

    `first` is a `size` by `size` array of bools. Without it, each cell starts alive with chance `density`.
    """
    import cwsrkit as ck

    m = ck.Model("life")
    cells = m.micro("cells", ck.Grid(size, size, wrap=wrap))
    alive = cells.field("alive", ck.chance(density) if first is None else first)
    around = cells.neighbors().count(alive)

    m.when("birth", ~alive & (around == 3), alive.set(True))
    m.when("death", alive & ((around < 2) | (around > 3)), alive.set(False))
    m.macro("board").derived("population", ck.count(alive))
    return m
