"""Smooth weather on a grid, and the floods that it causes."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cwsrkit import Model


def weather(size: int = 256, wind: float = 0.4, flood_level: float = 9.0) -> Model:
    """A tick is an hour on a torus. Vapour drifts east, and rains out on hills and in a passing cold front.

    Water only moves between the air and the ground, so its total is constant. A cell with more than
    `flood_level` on the ground floods and loses its crop. It reopens 48 hours after it is back under.
    """
    import cwsrkit as ck

    m = ck.Model("weather", dt="1h")
    land = m.micro("land", ck.Grid(size, size, wrap=True))
    drift = m.param("wind", float(wind), bounds=(0, 0.6))  # cells in an hour
    level = m.param("flood_level", float(flood_level), bounds=(0, None))

    east, south = land.x * (math.tau / size), land.y * (math.tau / size)
    height = land.field("height", ck.sin(2 * east) * ck.sin(3 * south) + ck.uniform(-0.2, 0.2))
    vapour, water = land.field("vapour", ck.uniform(8, 12)), land.field("water", 3.0)
    saturation = 11 - 2 * height + 4 * ck.sin(east + south - ck.tick * (math.tau / 120))
    rain = land.derived("rain", 0.2 * ck.maximum(vapour - saturation, 0))

    m.always("blow", vapour.add(drift * (vapour.shift(x=1) - vapour)))
    m.always("mix", vapour.add(0.2 * (land.neighbors(diagonal=False).mean(vapour) - vapour)))
    m.always("rain", vapour.add(-rain), water.add(rain))
    m.always("evaporate", vapour.add(0.02 * water), water.add(-0.02 * water))

    flooded, crop = land.field("flooded", False), land.field("crop", 0.5, range=(0, 1))
    m.when("flood", ~flooded & (water > level), flooded.set(True), crop.set(0), ck.emit("flood"))
    m.when("reopen", flooded & (water <= level), flooded.set(False), after=48)
    m.when("grow", ~flooded & (water <= level), crop.add(0.001))

    country = m.macro("country")
    country.derived("under_water", ck.density(flooded))
    country.derived("crops", ck.mean(crop))
    return m
