"""News passes from node to node, and keeps a chosen share of them busy."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from cwsrkit import Model


def cascade(nodes: int = 100_000, active_share: float = 0.01, grid: bool = False) -> Model:
    """Numbered bulletins go round a ring, a node in each tick. Only a node that hears a new one changes.

    There are enough of them on the way for that to be the share `active_share` of the nodes, in every tick.
    Nothing is drawn. The ring is a network in a shuffled order, so the busy nodes are scattered. With `grid`
    it is the rows of a square torus, so they lie together, and the share is rounded to whole rows.
    """
    import cwsrkit as ck

    if not 0 <= active_share <= 1:
        raise ck.ModelError(f"active_share is {active_share}, but a share of the nodes is from 0 to 1.")

    m = ck.Model("cascade")
    length = math.isqrt(nodes) if grid else nodes
    node = m.micro("nodes", ck.Grid(length, length, wrap=True) if grid else nodes)
    order = np.random.default_rng(0).permutation(length)
    place = node.y if grid else node.field("place", np.argsort(order))
    bulletins = round(active_share * length)
    latest, heard = node.field("latest", -(place * bulletins // length)), node.field("heard", 0)

    if grid:
        upstream = latest.shift(y=1)
    else:
        ring = node.network("ring", np.column_stack([order, np.roll(order, -1)]), directed=True)
        upstream = ring.incoming.sum(latest)
    # A bulletin that has been all the way round starts again under a new number.
    news = upstream + ck.where(place == 0, bulletins, 0)
    m.when("hear", news > latest, latest.set(news), heard.add(1))
    return m
