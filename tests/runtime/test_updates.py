import math

import pytest

import cwsrkit as ck
from tests.worlds import box, counter, now, world_of


def test_an_update_keeps_the_state_and_the_past_keeps_its_rules():
    m = counter()
    world = world_of(m)
    world.run(2)
    m.always("count", m["box.n"].add(10))
    m["box"].field("seen", m["box.n"] * 7)
    world.update(m)
    world.run(2)
    assert world.history("box.n").values.tolist() == [0, 1, 2, 12, 22]
    assert world.contributions("box.n").sel(cause="count").values.tolist() == [1, 1, 10, 10]
    assert now(world, "box.seen") == 14
    assert world.why("box.n", tick=0).after == 1


def test_an_update_keeps_pending_delays_ramps_and_tracks():
    m, scale = box()
    x, y = scale.field("x", 0), scale.field("y", 0)
    m.when("slow", ck.tick == 1, x.set(ck.tick + 6), after=4)
    m.when("climb", ck.tick == 0, y.ramp_to(9, step=1))
    scale.derived("total", m.track("t", y, 5).sum)
    world = world_of(m)
    world.run(3)
    m.always("more", scale.field("z", 0).add(1))
    world.update()
    world.run(2)
    assert [now(world, f"box.{name}") for name in ("x", "y", "z", "total")] == [7, 5, 2, 15]


def test_a_pending_category_is_dropped_with_a_warning_when_its_values_are_edited():
    m, scale = box()
    x = scale.field("x", "a", values=["a", "b", "c"])
    m.when("slow", ck.tick == 0, x.set(ck.where(ck.tick == 0, "c", "a")), after=3)
    world = world_of(m)
    world.step()
    scale.field("x", "a", values=["c", "a", "b"])
    with pytest.warns(UserWarning, match="starts afresh"):
        world.update()
    world.run(3)
    assert now(world, "box.x") == "a"


def test_a_causal_chain_ends_at_a_set_of_a_field_that_an_update_had_just_added():
    m = counter()
    world = world_of(m)
    world.run(2)
    new = m["box"].field("new", 1)
    world.update()
    world.set(new, 4)
    assert [(link.cause, link.after) for link in world.causal_chain(new)] == [("(outside)", 4)]


def test_a_refused_update_leaves_the_world_as_it_was():
    world = world_of(counter())
    world.run(2)
    before = world.digest()
    with pytest.raises(ck.ModelError, match="another dt"):
        world.update(ck.Model(dt=2.0))
    assert world.digest() == before


def changed_twice():
    m = counter()
    world = world_of(m)
    world.run(2)
    world.set("step", 10)
    world.run(2)
    m.always("bonus", m["box.n"].add(100))
    world.update(m)
    world.run(1)
    return world


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [1, 2, 12, 22, 132]),
        ({"params": {"step": 2}}, [1, 3, 5, 7, 109]),
        ({"replay": False}, [1, 2, 3, 4, 5]),
    ],
)
def test_a_branch_meets_later_changes_except_to_what_it_overrides(options, expected):
    assert changed_twice().branch(tick=1, **options).run(4)["box"]["n"].values.tolist() == expected


def test_reset_forgets_all_that_came_after_tick_0():
    world = changed_twice()
    world.reset()
    assert world.digest() == world_of(counter()).digest()
    assert world.run(5)["box"]["n"].values.tolist() == [0, 1, 2, 3, 4, 5]


def test_playing_takes_the_same_ticks_as_running():
    played, run = world_of(counter()), world_of(counter())
    played.play(math.inf, ticks=50)
    played.wait()
    run.run(50)
    assert (played.playing, played.digest()) == (False, run.digest())


def test_resume_takes_the_ticks_that_a_pause_left():
    world = world_of(counter())
    world.play(1e-9, ticks=7)
    assert world.playing
    world.pause()
    assert (world.playing, world.tick) == (False, 0)
    world.speed = math.inf
    world.resume()
    world.wait()
    assert world.tick == 7


def test_playing_stops_at_the_end_of_the_inputs():
    m = counter()
    m["box"].input("rain", [1.0, 2.0, 3.0])
    world = world_of(m)
    world.play(math.inf)
    world.wait()
    assert world.tick == 3


def test_a_tick_that_fails_while_playing_is_raised_by_wait():
    m = counter()
    m.invariant("small", m["box.n"] < 4)
    world = world_of(m)
    world.play(math.inf)
    with pytest.raises(ck.TickError, match="'small'"):
        world.wait()
    assert (world.playing, world.tick) == (False, 3)


@pytest.mark.parametrize("speed", [0, -1, math.nan, "fast"])
def test_a_speed_must_be_a_positive_number(speed):
    with pytest.raises(ck.ModelError, match="speed= must be more than 0"):
        world_of(counter()).play(speed)
