import numpy as np
import pytest

import cwsrkit as ck
from tests.worlds import now, world_of


def within(xs, ys, radius, sides=(None, None)):
    gaps = [abs(np.subtract.outer(places, places)) for places in (xs, ys)]
    dx, dy = (
        np.minimum(g % side, side - g % side) if side else g for g, side in zip(gaps, sides, strict=True)
    )
    return (dx**2 + dy**2 <= radius**2) & ~np.eye(len(xs), dtype=bool)


@pytest.mark.parametrize("sides", [(None, None), (16, 16), (16, 5), (None, 3)])
@pytest.mark.parametrize(("count", "radius"), [(1, 1), (70, 0), (70, 1.25), (70, 6), (30, 100)])
def test_near_matches_all_pairs(count, radius, sides):
    xs, ys = np.random.default_rng(2).integers(-8, 70, (2, count)) / 4
    m = ck.Model()
    birds = m.micro("birds", count)
    flock = birds.near(birds.field("x", xs), birds.field("y", ys), radius, wrap=sides)
    birds.derived("size", flock.count())
    birds.derived("ids", flock.sum(birds.id))
    world, expected = world_of(m), within(xs, ys, radius, sides)
    assert now(world, "birds.size") == expected.sum(1).tolist()
    assert now(world, "birds.ids") == (expected @ np.arange(count)).tolist()


@pytest.mark.parametrize("route", ["numpy", "simd"])
def test_no_pair_is_lost_as_a_changing_flock_closes_in(route):
    m = ck.Model()
    birds = m.micro("birds", 60)
    x, y = birds.field("x", ck.uniform(-50, 50)), birds.field("y", ck.uniform(-50, 50))
    size, seen = birds.derived("size", birds.near(x, y, 4).count()), birds.field("seen", 0)
    m.always("close", x.set(x / 2), y.set(y / 2), seen.set(size))
    m.when("hatch", ck.chance(0.15), birds.spawn())
    m.when("die", ck.chance(0.1), birds.remove())
    out = world_of(m, route).run(8)["birds"].to_dataset()
    for tick in range(9):
        here = out.sel(tick=tick).dropna("birds")
        assert here["size"].values.tolist() == within(here["x"].values, here["y"].values, 4).sum(1).tolist()
    assert out["size"].max() > 30
    assert abs(out["seen"] - out["size"].shift(tick=1)).max() == 0


def test_outside_changes_to_the_radius_and_the_places_show_at_once():
    m = ck.Model()
    birds = m.micro("birds", 40)
    x = birds.field("x", birds.id * 1.0)
    birds.derived("size", birds.near(x, 0, m.param("sight", 0.5, bounds=(0, 99))).count())
    world = world_of(m)
    world.step()
    world.set("sight", 99)
    world.step()
    world.set(x, 500.0, birds=0)
    assert world.history("birds.size", birds=1).values.tolist() == [0, 39, 38]


def test_a_birth_changes_no_draw_of_an_existing_pair():
    def hits(births):
        m = ck.Model()
        birds = m.micro("birds", 20)
        birds.derived("hits", birds.near(birds.id % 3, 0, 5).count((birds.id < 20) & ck.chance(0.5)))
        m.always("hatch", birds.spawn(births))
        return world_of(m).run(4)["birds"]["hits"].values[:, :20]

    assert hits(0).tolist() == hits(9).tolist() and hits(0).std() > 1


def test_an_invariant_sees_every_pair_of_the_state_that_a_tick_would_leave():
    m = ck.Model()
    birds = m.micro("birds", 50)
    x = birds.field("x", birds.id * 1.0)
    m.always("gather", x.set(0.0))
    m.invariant("company", birds.near(x, 0, 1).count() > 0)
    assert world_of(m).run(1)["birds"]["x"].values[1].tolist() == [0] * 50
    m.invariant("company", (birds.id < 49) | (birds.near(x, 0, 1).count() < 9))
    with pytest.raises(ck.TickError, match="at tick 0.*birds=49"):
        world_of(m).step()


@pytest.mark.parametrize(
    ("options", "fix"), [({"radius": -1}, "0 or more"), ({"radius": 1, "wrap": True}, "wrap=side")]
)
def test_a_mistake_shows_its_fix(options, fix):
    birds = ck.Model().micro("birds", 3)
    x = birds.field("x", 0.0)
    with pytest.raises(ck.ModelError, match=fix):
        birds.derived("size", birds.near(x, x, **options).count())
