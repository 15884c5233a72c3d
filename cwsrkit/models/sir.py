"""An epidemic on a network of contacts."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from cwsrkit import Model


def sir(
    people: int = 10_000,
    degree: float = 10,
    beta: float = 0.4,
    gamma: float = 0.2,
    infected: float = 0.01,
    dt: float = 1.0,
    edges: Any = None,
) -> Model:
    """People are susceptible, infected or recovered, and a share `infected` of them start ill.

    A case infects each contact at the rate `beta / degree`, and lasts `1 / gamma` on average. With many
    contacts and a small `dt`, that is the well-mixed model with R0 = beta / gamma.

    `edges` is anything that `network` takes, between people numbered from 0. Without it, pairs are drawn
    for a mean of `degree` contacts each. They are part of the model, and the same for every seed.
    """
    import cwsrkit as ck

    if edges is None:
        edges = np.random.default_rng(0).integers(people, size=(round(people * degree / 2), 2))

    m = ck.Model("sir", dt=dt)
    person = m.micro("people", people)
    contacts = person.network("contacts", edges)
    spread = m.param("beta", float(beta), bounds=(0, None))
    recovery = m.param("gamma", float(gamma), bounds=(0, 1 / dt))
    health = person.field("health", ck.where(ck.chance(infected), "I", "S"), values=["S", "I", "R"])

    exposure = spread / degree * ck.dt * contacts.count(health == "I")
    m.when("infect", (health == "S") & ck.chance(1 - ck.exp(-exposure)), health.set("I"))
    m.when("recover", (health == "I") & ck.chance(recovery * ck.dt), health.set("R"))

    town = m.macro("town")
    for name, value in {"susceptible": "S", "infected": "I", "recovered": "R"}.items():
        town.derived(name, ck.count(health == value))
    return m
