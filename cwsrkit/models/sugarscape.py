"""Foragers on two hills of sugar, after Epstein and Axtell's Sugarscape."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from cwsrkit import Model


def sugarscape(size: int = 50, foragers: int = 400, vision: int = 3, regrowth: int = 1) -> Model:
    """A forager eats the sugar of its cell, burns its `metabolism`, and starves when it has none left.

    It moves to the richest free cell within `vision` steps, unless that is poorer than its own. All choose
    at once: where several want one cell, a draw lets one in and the rest stay. Sugar grows back by
    `regrowth` a tick, up to the cell's `fertility`.
    """
    import cwsrkit as ck

    y, x = np.indices((size, size)) / size
    from_peak = np.minimum(np.hypot(y - 0.3, x - 0.7), np.hypot(y - 0.7, x - 0.3))

    m = ck.Model("sugarscape")
    land = m.meso("land", ck.Grid(size, size))
    fertility = land.field("fertility", np.clip(5 - 10 * from_peak, 0, 4).astype(int))
    sugar = land.field("sugar", fertility)
    m.always("grow", sugar.add(ck.minimum(m.param("regrowth", regrowth), fertility - sugar)))

    forager = m.micro("foragers", foragers)
    home = forager.ref("home", land, capacity=1)
    metabolism = forager.field("metabolism", ck.integers(1, 5))
    wealth = forager.field("wealth", ck.integers(5, 26))

    is_free = ck.count(forager, by=home) == 0
    best = land.neighbors(vision, diagonal=False).argmax(sugar, where=is_free)
    goal = best[home]
    m.when("move", sugar[goal] >= sugar[home], home.set(goal))
    m.always("harvest", ck.transfer(sugar[home], sugar[home], wealth))
    m.always("burn", wealth.add(-metabolism))
    m.when("starve", wealth + sugar[home] <= metabolism, forager.remove())

    society = m.macro("society")
    society.derived("population", ck.count(forager))
    society.derived("metabolism", ck.mean(metabolism))
    return m
