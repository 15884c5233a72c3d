"""Three scales: means go up, prices come down, and each person draws."""

import jax
import jax.numpy as jnp
import numpy as np

import cwsrkit as ck
from benchmarks.harness import race, speedup


def model(people_count, town_count):
    m = ck.Model("market")
    country = m.macro("country")
    towns = m.meso("towns", town_count, within=country)
    people = m.micro("people", people_count, within=towns)
    hunger = people.field("hunger", ck.uniform(0, 1), range=(0, 1))
    price = towns.field("price", 1.0, range=(0.1, 10))
    subsidy = country.field("subsidy", 0.0, range=(0, 0.5))
    demand = towns.derived("demand", ck.mean(hunger, by=towns))
    m.always("starve", hunger.add(0.05))
    m.when("eat", (hunger > 0.6) & ck.chance(0.5 / price), hunger.add(-0.4))
    m.always("pricing", price.add(0.1 * (demand - 0.55) - 0.05 * (price - 1 + subsidy)))
    m.always("relief", subsidy.set(ck.mean(demand, by=country) - 0.4))
    return m


def by_hand(people_count, town_count, ticks):
    """Towns are of one size, so people are a matrix: much faster in JAX than a segment sum and a gather."""

    def tick(state, key):
        hunger, price, subsidy = state
        demand = hunger.mean(axis=1)
        eats = (hunger > 0.6) & (jax.random.uniform(key, hunger.shape) < (0.5 / price)[:, None])
        return (
            jnp.clip(hunger + 0.05 - 0.4 * eats, 0, 1),
            jnp.clip(price + 0.1 * (demand - 0.55) - 0.05 * (price - 1 + subsidy), 0.1, 10),
            jnp.clip(demand.mean() - 0.4, 0, 0.5),
        ), None

    run = jax.jit(lambda state, key: jax.lax.scan(tick, state, jax.random.split(key, ticks))[0])
    hunger = jax.random.uniform(jax.random.key(0), (town_count, people_count // town_count))
    first = hunger, jnp.ones(town_count), jnp.zeros(())
    return lambda: jax.block_until_ready(run(first, jax.random.key(1)))


def scales():
    for people, towns, ticks in ((1_000_000, 100, 200), (1_000_000, 50_000, 200), (10_000, 20, 10_000)):
        world, theirs = ck.World(model(people, towns), seed=0), by_hand(people, towns, ticks)
        world.run(ticks, record=[])
        # The two draw different numbers, so they agree in the mean.
        hunger, price, _ = theirs()
        np.testing.assert_allclose(world.state["people"]["hunger"].mean(), hunger.mean(), rtol=0.02)
        np.testing.assert_allclose(world.state["towns"]["price"].mean(), price.mean(), rtol=0.02)
        times = race(lambda world=world, ticks=ticks: world.run(ticks, record=[]), theirs) / ticks
        yield speedup(
            f"Three scales, {people:,} people in {towns:,} towns, a tick", times[0], "JAX", times[1], 2
        )
