"""Schelling's model of segregation."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cwsrkit import Model


def schelling(size: int = 40, agents: int = 1000, radius: int = 1, alike: int = 3) -> Model:
    """Two equal groups on a bounded grid, one agent to a cell.

    An agent with at least `alike` of its group within `radius` cells is happy. Any other moves.
    """
    # Imported here because cwsrkit imports the gallery.
    import cwsrkit as ck

    m = ck.Model("schelling")
    land = m.meso("land", ck.Grid(size, size))
    people = m.micro("people", agents)
    wanted = m.param("alike", alike, bounds=(0, None))
    home = people.ref("home", land, capacity=1)
    people.field("group", people.id % 2)
    people.field("happy", False)

    @m.procedure(people, order="random")
    def relocate(me: Any) -> None:
        same = 0
        for other in me.neighbors(home, radius=radius):
            same += other.group == me.group
        me.happy = same >= wanted
        if not me.happy:
            me.home = me.random_empty(home)

    return m
