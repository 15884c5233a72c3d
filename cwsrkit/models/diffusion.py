"""Heat spreads over a plate."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cwsrkit import Model


def diffusion(size: int = 100, rate: float = 0.2, first: Any = None, wrap: bool = True) -> Model:
    """Each tick, a cell takes `rate` of its difference from each of the four beside it. Heat is conserved.

    `first` is a `size` by `size` array of floats. Without it, a disc in the middle starts at 1 and the rest
    at 0. Without `wrap` the edges are insulated. The scheme is unstable at rates above 0.25.
    """
    import cwsrkit as ck

    m = ck.Model("diffusion")
    plate = m.micro("plate", ck.Grid(size, size, wrap=wrap))
    share = m.param("rate", float(rate), bounds=(0, 0.25))
    disc = (plate.y - size // 2) ** 2 + (plate.x - size // 2) ** 2 <= (size // 8) ** 2
    heat = plate.field("heat", disc.astype(float) if first is None else first)
    beside = plate.neighbors(diagonal=False)

    m.always("conduct", heat.add(share * (beside.sum(heat) - beside.count() * heat)))
    return m
