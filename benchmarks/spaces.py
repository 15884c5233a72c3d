"""Grids against hand-written JAX, and an epidemic on a network against Starsim."""

import functools
import gc
import math

import jax
import jax.numpy as jnp
import numpy as np

import cwsrkit as ck
from benchmarks.harness import agree, race, seconds, speedup

SIZE, RATE = 2048, 0.2
DEGREE, BETA, GAMMA, INFECTED = 10, 0.5, 0.2, 0.01


def conduct(wide):
    heat = wide[1:-1, 1:-1]
    return heat + RATE * (wide[:-2, 1:-1] + wide[2:, 1:-1] + wide[1:-1, :-2] + wide[1:-1, 2:] - 4 * heat)


def live(wide):
    rows, columns = wide.shape
    around = sum(
        wide[y : rows - 2 + y, x : columns - 2 + x] for y in range(3) for x in range(3) if (y, x) != (1, 1)
    )
    return ((around | wide[1:-1, 1:-1]) == 3).astype(wide.dtype)


def live_packed(wide):
    """64 cells to a word, counted by adders made of bit operations."""

    def added(a, b, c):
        return a ^ b ^ c, (a & b) | (c & (a ^ b))

    def row(words):
        own = words[:, 1:-1]
        return (own << 1) | (words[:, :-2] >> 63), own, (own >> 1) | (words[:, 2:] << 63)

    above, below, (left, alive, right) = added(*row(wide[:-2])), added(*row(wide[2:])), row(wide[1:-1])
    ones, carried = added(above[0], below[0], left ^ right)
    twos, fours = added(above[1], below[1], left & right)
    return (twos ^ carried) & ~fours & (ones | alive)


def by_hand(inside, ticks):
    """Ways to run a stencil on a wrapped grid. Which is fastest depends on the stencil and the processor.

    `inside` gives the next tick of all but the rim. Both ways are several times faster than `jnp.roll`.
    """

    def shrinking(grid, depth):
        """Wrap once, with a halo as deep as the ticks that it lasts."""

        def several(_, grid):
            return functools.reduce(lambda wide, _: inside(wide), range(depth), jnp.pad(grid, depth, "wrap"))

        return jax.lax.fori_loop(0, ticks // depth, several, grid)

    def in_place(grid):
        """Two buffers with a halo take turns, so nothing is allocated or copied but the rim."""

        def tick(old, new):
            new = new.at[1:-1, 1:-1].set(inside(old))
            new = new.at[0].set(new[-2])
            new = new.at[-1].set(new[1])
            new = new.at[:, 0].set(new[:, -2])
            return new.at[:, -1].set(new[:, 1])

        def two(_, buffers):
            odd = tick(*buffers)
            return tick(odd, buffers[0]), odd

        wide = jnp.pad(grid, 1, "wrap")
        return jax.lax.fori_loop(0, ticks // 2, two, (wide, wide))[0][1:-1, 1:-1]

    halos = {f"halo of {depth}": functools.partial(shrinking, depth=depth) for depth in (10, 50)}
    return {**halos, "in place": in_place}


def against_jax(title, model, field, first, forms, ticks, unpacked=np.asarray, target=2):
    world, first = ck.World(model, seed=0), jnp.asarray(first)
    world.run(ticks, record=[])
    runs = {
        name: functools.partial(lambda run: run(first).block_until_ready(), jax.jit(form))
        for name, form in forms.items()
    }
    for run in runs.values():
        agree(world.state[field], unpacked(run()))
    best = min(runs, key=lambda name: race(runs[name], repeats=2)[0])
    ours, theirs = race(lambda: world.run(ticks, record=[]), runs[best]) / ticks
    return speedup(f"{title} on {SIZE:,} by {SIZE:,}, a tick", ours, f"JAX ({best})", theirs, target)


def diffusion(ticks=100):
    first = np.random.default_rng(0).random((SIZE, SIZE))
    forms = by_hand(conduct, ticks)
    yield against_jax("Diffusion", ck.models.diffusion(SIZE, RATE, first), "plate/heat", first, forms, ticks)


def life(ticks=200):
    first = np.random.default_rng(0).random((SIZE, SIZE)) < 0.3
    forms = by_hand(live, ticks)
    model = ck.models.life(SIZE, first=first)
    yield against_jax("Life", model, "cells/alive", first.astype(np.uint8), forms, ticks)

    def unpacked(words):
        return np.unpackbits(np.asarray(words).view(np.uint8), axis=1, bitorder="little")

    words = np.packbits(first, axis=1, bitorder="little").view(np.uint64)
    forms = by_hand(live_packed, ticks)
    yield against_jax(
        "Life, against 64 cells to a word,", model, "cells/alive", words, forms, ticks, unpacked, None
    )


def random_edges(people):
    """Distinct pairs, in the order in which networkx would list them."""
    pairs = np.sort(np.random.default_rng(0).integers(people, size=(people * DEGREE // 2, 2)), axis=1)
    keys = np.unique((pairs @ [people, 1])[pairs[:, 0] != pairs[:, 1]])
    return np.column_stack(np.divmod(keys, people))


def as_graph(people, edges):
    import networkx as nx

    graph = nx.empty_graph(people)
    graph.add_edges_from(edges.tolist())
    return graph


def in_starsim(graph, ticks, seed):
    """The same epidemic on the same edges, ready to run."""
    import starsim as ss
    import starsim.library as ssl
    from scipy import stats

    disease = ss.SIR(
        # A rate for each edge. A step is a year by default.
        beta=ss.peryear(BETA / DEGREE),
        init_prev=ss.bernoulli(INFECTED),
        dur_inf=ss.Dist(dist=stats.geom, p=GAMMA),
        p_death=ss.bernoulli(0),
    )
    network = ssl.StaticNet(graph)
    sim = ss.Sim(
        n_agents=len(graph), networks=network, diseases=disease, dur=ticks - 1, rand_seed=seed, verbose=0
    )
    return sim.init()


def sir(people=1_000_000, ticks=100, repeats=3):
    """Whole epidemics, with the three counts at each tick. Setting up is timed on neither side."""
    edges = random_edges(people)
    model = ck.models.sir(people, DEGREE, BETA, GAMMA, INFECTED, edges=edges)
    ck.World(model, seed=0).run(ticks, record=["town"])
    in_starsim(as_graph(1_000, random_edges(1_000)), ticks, 0).run()
    graph, times = as_graph(people, edges), []
    # Otherwise each collection would walk the graph's millions of dicts, in either side's time.
    gc.freeze()
    for seed in range(1, repeats + 1):
        world, sim = ck.World(model, seed=seed), in_starsim(graph, ticks, seed)
        times.append([seconds(functools.partial(world.run, ticks, record=["town"])), seconds(sim.run)])
        spared = float(world.state["town"]["susceptible"]), sim.results.sir.S[-1]
        # A final size has a standard deviation of about the root of the population.
        np.testing.assert_allclose(*spared, atol=6 * math.sqrt(people))
    gc.unfreeze()
    ours, theirs = np.median(times, axis=0) / ticks
    yield speedup(f"SIR on {people:,} nodes of degree {DEGREE}, a tick", ours, "Starsim", theirs, 10)
