"""Reynolds' flock of birds."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cwsrkit import Model


def flocking(size: float = 100, birds: int = 200, vision: float = 5) -> Model:
    """Birds on a periodic square fly towards those within `vision`, match their heading and keep clear."""
    # Imported here because cwsrkit imports the gallery.
    import cwsrkit as ck

    m = ck.Model("flocking")
    flock = m.micro("birds", birds)
    sight = m.param("vision", float(vision), bounds=(0, None))
    cohere, match, separate = m.param("cohere", 0.03), m.param("match", 0.05), m.param("separate", 0.015)
    x, y = flock.field("x", ck.uniform(0, size)), flock.field("y", ck.uniform(0, size))
    flock.field("vx", ck.uniform(-1, 1))
    flock.field("vy", ck.uniform(-1, 1))

    @m.procedure(flock, order="random")
    def fly(me: Any) -> None:
        seen = me.offsets(x, y, sight, wrap=size)
        steer_x = steer_y = 0.0
        for other, dx, dy in seen:
            pull = cohere - separate if dx * dx + dy * dy < 1 else cohere
            steer_x += pull * dx + match * other.vx
            steer_y += pull * dy + match * other.vy
        vx, vy = me.vx + steer_x / max(len(seen), 1), me.vy + steer_y / max(len(seen), 1)
        speed = math.hypot(vx, vy)
        me.vx, me.vy = vx / speed, vy / speed
        me.x, me.y = (me.x + me.vx) % size, (me.y + me.vy) % size

    return m
