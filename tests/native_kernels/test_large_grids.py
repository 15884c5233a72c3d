"""Large grids take paths of their own in native code: shifts read in place, and several ticks to a tile."""

import numpy as np
import pytest

import cwsrkit as ck

SHAPES = [(300, 128), (257, 131), (1400, 203), (40, 1500)]


def moved(values, y, x, wrap):
    if wrap:
        return np.roll(values, (y, x), (0, 1))
    wide = np.pad(values, 3)
    return wide[3 - y : 3 - y + values.shape[0], 3 - x : 3 - x + values.shape[1]]


@pytest.mark.parametrize("route", ["simd", "threads"])
@pytest.mark.parametrize("wrap", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_life_follows_numpy(shape, wrap, route):
    expected = np.random.default_rng(0).random(shape) < 0.4
    m = ck.Model()
    land = m.micro("land", ck.Grid(*shape, wrap=wrap))
    alive = land.field("alive", expected)
    around = land.neighbors().count(alive)
    m.always("live", alive.set((around == 3) | (alive & (around == 2))))
    world = ck.World(m, seed=0, route=route)
    for ticks in (3, 37):
        world.run(ticks, record=[])
    for _ in range(40):
        count = (
            sum(moved(expected, y, x, wrap).astype(np.int8) for y in (-1, 0, 1) for x in (-1, 0, 1))
            - expected
        )
        expected = (count == 3) | (expected & (count == 2))
    np.testing.assert_array_equal(world.state["land"]["alive"], expected)


@pytest.mark.parametrize("wrap", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_uneven_shifts_of_floats_follow_numpy_to_the_bit(shape, wrap):
    expected = np.random.default_rng(1).random(shape)
    m = ck.Model()
    heat = m.micro("land", ck.Grid(*shape, wrap=wrap)).field("heat", expected)
    m.always("mix", heat.set(0.3 * heat.shift(y=2, x=-3) + 0.5 * heat.shift(x=2) + 0.2 * heat.shift(y=-1)))
    world = ck.World(m, seed=0, route="threads")
    for ticks in (3, 37):
        world.run(ticks, record=[])
    for _ in range(40):
        expected = (
            0.3 * moved(expected, 2, -3, wrap)
            + 0.5 * moved(expected, 0, 2, wrap)
            + 0.2 * moved(expected, -1, 0, wrap)
        )
    np.testing.assert_array_equal(world.state["land"]["heat"], expected)


@pytest.mark.parametrize("route", ["simd", "threads"])
def test_an_overflow_among_several_ticks_of_a_tile_leaves_the_last_good_tick(route):
    first = np.ones(50_000, int)
    first[31_415] = 2**20
    m = ck.Model()
    count = m.micro("cells", len(first)).field("count", first)
    m.always("double", count.add(count))
    world = ck.World(m, seed=0, route=route)
    world.run(3, record=[])
    with pytest.raises(ck.TickError):
        world.run(60, record=[])
    assert world.tick == 42
    np.testing.assert_array_equal(world.state["cells"]["count"], first * 2**42)
