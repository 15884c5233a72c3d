"""A fire crosses a random forest, or dies out: site percolation."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cwsrkit import Model


def forest_fire(size: int = 100, density: float = 0.6) -> Model:
    """Each cell holds a tree with chance `density`, and the trees of the left edge start alight.

    A tree burns for one tick and lights the four beside it. In a large forest the fire reaches the right
    edge when the density is over 0.5927.
    """
    import cwsrkit as ck

    m = ck.Model("forest fire")
    land = m.micro("land", ck.Grid(size, size))
    wooded = ck.chance(m.param("density", float(density), bounds=(0, 1)))
    first = ck.where(wooded, ck.where(land.x == 0, "fire", "tree"), "bare")
    cover = land.field("cover", first, values=["bare", "fire", "tree", "ash"])
    fires_beside = land.neighbors(diagonal=False).count(cover == "fire")

    m.when("catch", (cover == "tree") & (fires_beside > 0), cover.set("fire"))
    m.when("burn out", cover == "fire", cover.set("ash"))

    forest = m.macro("forest")
    forest.derived("burning", ck.count(cover == "fire"))
    forest.derived("burnt", ck.density(cover == "ash", where=cover != "bare", empty=0.0))
    forest.derived("crossed", ck.count((cover == "ash") & (land.x == size - 1)) > 0)
    return m
