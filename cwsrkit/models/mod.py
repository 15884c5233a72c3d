"""One behaviour written as a rule or as a procedure, to swap in a running world."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cwsrkit import Model


def mod(procedure: bool = False, residents: int = 10_000) -> Model:
    """Residents tire at random, and eat when their energy is under 20.

    "eat" is a rule, or with `procedure` a script that does the same. So `world.update(mod(procedure=True))`
    changes what has to be compiled and where it can run, and leaves every field's future as it was.
    """
    import cwsrkit as ck

    m = ck.Model("mod")
    person = m.micro("residents", residents)
    meal = m.param("meal", 50.0, bounds=(0, 100))
    energy, meals = person.field("energy", ck.uniform(20, 70)), person.field("meals", 0)
    # A procedure reads a derived field as it was when the tick began, as a rule does.
    hungry = person.derived("hungry", energy < 20)
    m.always("tire", energy.add(-ck.uniform(0, 4)))

    if procedure:

        @m.procedure(person, order="id")
        def eat(me: Any) -> None:
            if me.hungry:
                me.energy += meal
                me.meals += 1

    else:
        m.when("eat", hungry, energy.add(meal), meals.add(1))

    m.macro("town").derived("mean_energy", ck.mean(energy))
    return m
