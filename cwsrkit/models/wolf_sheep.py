"""Wolves, sheep and grass."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cwsrkit import Model

GRASS_GIVES, SHEEP_GIVES = 5, 13


def wolf_sheep(
    size: int = 25,
    sheep: int = 60,
    wolves: int = 40,
    sheep_birth: float = 0.2,
    wolf_birth: float = 0.1,
    regrowth: int = 20,
) -> Model:
    """On a bounded grid sheep act, then wolves. Grass is back `regrowth` ticks after it is eaten.

    An animal steps to one of the 8 cells around it, loses 1 energy and eats. Below 0 it dies. Otherwise it
    may split in two, which halves its energy.
    """
    # Imported here because cwsrkit imports the gallery.
    import cwsrkit as ck

    m = ck.Model("wolf_sheep")
    land = m.meso("land", ck.Grid(size, size))
    flock, pack = m.micro("sheep", sheep), m.micro("wolves", wolves)
    lambing = m.param("sheep_birth", float(sheep_birth), bounds=(0, 1))
    whelping = m.param("wolf_birth", float(wolf_birth), bounds=(0, 1))
    wait = m.param("regrowth", regrowth, bounds=(1, None))
    grown = land.field("grown", ck.chance(0.5))
    land.field("countdown", ck.where(grown, 0, ck.integers(1, wait + 1)))
    pasture = flock.ref("cell", land)
    pack.ref("cell", land)
    flock.field("energy", ck.integers(1, 2 * GRASS_GIVES + 1).astype(float))
    pack.field("energy", ck.integers(1, 2 * SHEEP_GIVES + 1).astype(float))

    def wander(me: Any) -> None:
        me.cell = me.choice(me.cell.neighbors()) or me.cell
        me.energy -= 1

    def die_or_split(me: Any, kind: Any, birth: Any) -> None:
        if me.energy < 0:
            me.remove()
        elif me.chance(birth):
            me.energy /= 2
            kind.spawn(cell=me.cell, energy=me.energy)

    @m.procedure(flock, order="random")
    def graze(me: Any) -> None:
        wander(me)
        if me.cell.grown:
            me.energy += GRASS_GIVES
            me.cell.grown, me.cell.countdown = False, wait
        die_or_split(me, flock, lambing)

    @m.procedure(pack, order="random")
    def hunt(me: Any) -> None:
        wander(me)
        prey = me.choice(me.cell.members(pasture))
        if prey is not None:
            prey.remove()
            me.energy += SHEEP_GIVES
        die_or_split(me, pack, whelping)

    # Rules act before procedures, so what grows here is there for the sheep of the same tick.
    countdown = land["countdown"]
    m.when("grow", countdown > 0, countdown.add(-1), grown.set(countdown == 1))
    return m
