"""Delays, a ramp, constraints, a track and a watch in one model, and the memory that they need."""

import jax
import jax.numpy as jnp
import numpy as np

import cwsrkit as ck
from benchmarks.harness import Row, agree, limit, race, speedup

WINDOW, RUNOFF, REPAIR = 8, 4, 6


def model(first):
    m = ck.Model("plant")
    site = m.macro("site")
    units = m.micro("units", len(first), within=site)
    demand = site.derived("demand", 0.5 + 0.4 * ck.sin(ck.tick * 0.05), range=(0, 1))
    load = units.field("load", first, range=(0, 1))
    heat = units.field("heat", first[::-1], range=(0, 1))
    broken = units.field("broken", False)
    trend = m.track("trend", heat, window=WINDOW)
    m.constrain(load, demand, mode="bias", strength=0.3)
    m.constrain(load, demand, mode="limit", strength=0.2)
    m.when("warm", ~broken, heat.add(0.06 * load), after=RUNOFF, overlap=True)
    m.always("cool", heat.add(-0.04 * heat))
    m.when("throttle", (trend.slope > 0.004) & (heat > 0.6), load.ramp_to(0.2, step=0.03))
    m.when("fail", ~broken & (trend.mean > 0.8), broken.set(True))
    m.when("repair", broken, broken.set(False), after=REPAIR)
    m.watch("heat", heat, 0.5, tolerance=0.3)
    return m


def by_hand(first, ticks):
    def tick(state, t):
        load, heat, broken, past, runoff, due, ramping, intensity, streak = state
        demand = 0.5 + 0.4 * jnp.sin(t * 0.05)
        past = past.at[t % WINDOW].set(heat)
        count, age = jnp.minimum(t + 1, WINDOW), (t - jnp.arange(WINDOW)) % WINDOW
        weights = (
            jnp.where(age < count, (count - 1) / 2 - age, 0) * 12 / jnp.maximum(count * (count**2 - 1), 1)
        )
        # Written out, these sums fuse with the rest, and are several times faster than a matrix product.
        slope = sum(weights[slot] * past[slot] for slot in range(WINDOW))
        mean = sum(past[slot] for slot in range(WINDOW)) / count
        runoff = runoff.at[t % RUNOFF].set(jnp.where(broken, 0, 0.06 * load))
        warmed = jnp.clip(heat + runoff[(t + 1) % RUNOFF] - 0.04 * heat, 0, 1)
        ramping = ramping | ((slope > 0.004) & (heat > 0.6))
        moved = jnp.where(ramping, jnp.clip(0.2, load - 0.03, load + 0.03), load)
        wanted, reach = moved + (demand - 0.5) * 0.03, (0.8 + 0.2 * demand) / 2
        loaded = jnp.clip(wanted, 0.5 - reach, 0.5 + reach)
        ramping = ramping & ~((moved == 0.2) & (loaded == wanted))
        still_broken = (broken | (mean > 0.8)) & ((due != t) | ~broken)
        due = jnp.where(broken & (due < t), t + REPAIR - 1, due)
        error = jnp.abs(heat - 0.5) / 0.5
        intensity = jnp.maximum(jnp.where(error > 0.3, jnp.minimum(error, 1), 0), 0.95 * intensity)
        streak = jnp.where(error > 0.3, streak + 1, 0)
        return (loaded, warmed, still_broken, past, runoff, due, ramping, intensity, streak), None

    size = len(first)
    no, zeros = jnp.zeros(size, bool), jnp.zeros(size)
    rings = jnp.zeros((WINDOW, size)), jnp.zeros((RUNOFF, size))
    start = (
        jnp.array(first),
        jnp.array(first[::-1]),
        no,
        *rings,
        jnp.full(size, -1),
        no,
        zeros,
        jnp.zeros(size, jnp.int32),
    )
    run = jax.jit(lambda state: jax.lax.scan(tick, state, jnp.arange(ticks))[0])
    return lambda: jax.block_until_ready(run(start))


def engines():
    for size, ticks in ((1_000, 20_000), (1_000_000, 100)):
        first = np.random.default_rng(0).random(size)
        world, theirs = ck.World(model(first), seed=0), by_hand(first, ticks)
        # Rounding differences grow over a long run, so agreement is checked on a short one.
        world.run(100, record=[])
        for name, values in zip(("load", "heat", "broken"), by_hand(first, 100)(), strict=False):
            agree(world.state["units"][name], values, share=0.999)
        runs = lambda world=world, ticks=ticks: world.run(ticks, record=[]), theirs
        race(*runs, repeats=1)
        times = race(*runs) / ticks
        title = f"Delays, a ramp, constraints, a track and a watch on {size:,} nodes, a tick"
        yield speedup(title, times[0], "JAX", times[1], 2)


def _state_bytes(world):
    return world._lowered.plain.size.written_bytes


def pending():
    for share, overlap in ((0.5, False), (1e-5, True)):
        m = ck.Model()
        x = m.micro("nodes", 1_000_000).field("x", 0.0)
        m.when("late", ck.chance(share), x.add(ck.tick * 0.5), after=1000, overlap=overlap)
        world = ck.World(m, seed=0)
        world.run(1200, record=[])
        title = f"State of 1,000,000 nodes with after=1000, overlap={overlap}, firing at {share:g} of them"
        yield Row(title, f"{_state_bytes(world) / 1e6:.1f} MB", "a slot for each tick, 8,000 MB", "")
    world = ck.World(model(np.random.default_rng(0).random(1000)), seed=0, history_mb=1)
    world.run(1_000_000, record=[])
    kept = (len(world._timeline.checkpoints.moments) - 1) * _state_bytes(world) / 1e6
    yield limit("Checkpoints after 1,000,000 ticks of 1,000 nodes", f"{kept:.2f} MB", "history_mb=1", kept, 1)
