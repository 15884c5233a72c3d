"""Schelling, flocking, and wolf and sheep."""

import itertools

import numpy as np
import pytest

import cwsrkit as ck
from tests.routes import ROUTES


@pytest.mark.parametrize("model", [ck.models.schelling, ck.models.flocking, ck.models.wolf_sheep])
def test_every_route_gives_the_same_bits(model):
    m = model()
    worlds = [ck.World(m, seed=4, route=route) for route in ROUTES]
    for world in worlds:
        world.run(30, record=[])
    assert len({world.digest() for world in worlds}) == 1


def test_schelling_settles_with_everyone_among_their_own_and_alone_in_a_cell():
    world = ck.World(ck.models.schelling(), seed=1)
    world.run(200, record=[])
    people = world.state["people"]
    groups = {
        divmod(int(cell), 40): group
        for cell, group in zip(people["home"].values, people["group"].values, strict=True)
    }
    assert len(groups) == 1000 and people["happy"].all()
    for (y, x), group in groups.items():
        assert sum(groups.get((y + dy, x + dx)) == group for dy in (-1, 0, 1) for dx in (-1, 0, 1)) - 1 >= 3


def flown(birds, order, size, vision):
    position, velocity = birds[:, :2].copy(), birds[:, 2:].copy()
    for me in order:
        offsets = (position - position[me] + size / 2) % size - size / 2
        distances = np.hypot(*offsets.T)
        seen = (distances <= vision) & (np.arange(len(birds)) != me)
        steer = (
            0.03 * offsets[seen].sum(0)
            + 0.05 * velocity[seen].sum(0)
            - 0.015 * offsets[seen & (distances < 1)].sum(0)
        )
        velocity[me] += steer / max(seen.sum(), 1)
        velocity[me] /= np.hypot(*velocity[me])
        position[me] = (position[me] + velocity[me]) % size
    return np.hstack([position, velocity])


def test_each_tick_of_a_flock_is_the_rule_applied_in_some_order():
    out = ck.World(ck.models.flocking(4, 4, 1.8), seed=2).run(10)["birds"]
    birds = np.stack([out[name].values for name in ("x", "y", "vx", "vy")], axis=-1)
    for before, after in itertools.pairwise(birds):
        assert any(
            np.allclose(flown(before, order, 4, 1.8), after) for order in itertools.permutations(range(4))
        )


def test_eaten_grass_is_back_after_the_regrowth_time():
    out = ck.World(ck.models.wolf_sheep(10, 30, 0, 0.1, 0.0, 6), seed=1).run(
        40, record=["land.countdown", "land.grown"]
    )["land"]
    left, grown = out["countdown"].values, out["grown"].values
    assert (grown == (left == 0)).all()
    assert ((left[1:] == np.maximum(left[:-1] - 1, 0)) | ((left[1:] == 6) & (left[:-1] <= 1))).all()
    assert (left[1:] == 6).any()


def test_wolves_without_sheep_starve_when_their_energy_runs_out():
    world = ck.World(ck.models.wolf_sheep(10, 0, 50, 0.0, 0.0, 5), seed=1)
    first = world.state["wolves"]["energy"].values
    assert first.min() >= 1 and first.max() <= 26
    world.run(12)
    assert world.state["wolves"]["energy"].values.tolist() == [
        energy - 12 for energy in first if energy >= 12
    ]
    world.run(20)
    assert world.state["wolves"]["energy"].size == 0


def test_a_wolf_gains_13_for_each_sheep_that_goes():
    world = ck.World(ck.models.wolf_sheep(5, 40, 10, 0.0, 0.5, 5), seed=1)
    before = world.state["wolves"]["energy"].sum().item()
    world.step()
    eaten = 40 - world.state["sheep"]["energy"].size
    assert 0 < eaten <= 10
    assert world.state["wolves"]["energy"].sum().item() == before - 10 + 13 * eaten
