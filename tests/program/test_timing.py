import pandas as pd
import pytest

import cwsrkit as ck
from tests.routes import on_every_route
from tests.worlds import box, now, path, world_of


def tally(condition=True, ticks=8, **options):
    m, scale = box()
    n = scale.field("n", 0)
    m.when("count", condition, n.add(1), **options)
    return path(m, ticks, n)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"after": 1}, [0, 1, 2, 3, 4, 5, 6, 7, 8]),
        ({"after": 3, "overlap": False}, [0, 0, 0, 1, 1, 1, 2, 2, 2]),
        ({"after": 3, "overlap": True}, [0, 0, 0, 1, 2, 3, 4, 5, 6]),
        ({"after": 3 - ck.tick % 3, "overlap": True}, [0, 0, 0, 3, 3, 3, 6, 6, 6]),
        ({"after": 2**63 - 1, "overlap": True}, [0, 0, 0, 0, 0, 0, 0, 0, 0]),
        ({"every": 3}, [0, 1, 1, 1, 2, 2, 2, 3, 3]),
        ({"cooldown": 1}, [0, 1, 1, 2, 2, 3, 3, 4, 4]),
        ({"cooldown": 2**63 - 1}, [0, 1, 1, 1, 1, 1, 1, 1, 1]),
        ({"condition": ck.tick % 4 != 2, "rising": True}, [0, 1, 1, 1, 2, 2, 2, 2, 3]),
    ],
)
def test_a_rule_shows_at_the_ticks_that_its_options_say(options, expected):
    assert tally(**options) == expected


@pytest.mark.parametrize("after", [3, ck.minimum(ck.tick + 3, 3)])
def test_a_delayed_value_is_the_one_computed_at_firing(after):
    m, scale = box()
    x = scale.field("x", -1)
    m.always("stamp", x.set(ck.tick * 10), after=after, overlap=True)
    assert path(m, 5, x) == [-1, -1, -1, 0, 10, 20]


def test_recovering_after_five_days_is_five_sick_days_and_one_recovery():
    m, scale = box(dt="1D", start="2020-01-01")
    health = scale.field("health", "I", values=["I", "R"])
    m.when("recover", health == "I", health.set("R"), after="5D")
    world = world_of(m)
    world.run(8)
    assert "".join(world.history(health).values) == "IIIIIRRRR"
    assert world.firings().sum() == 1


def test_a_flow_multiplies_by_dt_and_by_every():
    m, scale = box(dt=0.25)
    x = scale.field("x", 0.0)
    m.always("fill", x.flow(2.0), every=3)
    assert path(m, 4, x) == [0, 1.5, 1.5, 1.5, 3]


@pytest.mark.parametrize(
    ("after", "overlap", "cancellable", "expected"),
    [
        (3, False, True, [0, 0, 0, 0, 0, 0, 1]),
        (3, True, True, [0, 0, 0, 0, 0, 1, 2]),
        (ck.minimum(ck.tick + 3, 3), True, True, [0, 0, 0, 0, 0, 1, 2]),
        (3, True, False, [0, 0, 0, 1, 2, 3, 4]),
    ],
)
def test_a_cancel_drops_what_is_pending_or_due_but_not_its_own_ticks_firing(
    after, overlap, cancellable, expected
):
    m, scale = box()
    n = scale.field("n", 0)
    m.always("slow", n.add(1), after=after, overlap=overlap, cancellable=cancellable)
    m.when("stop", ck.tick == 2, ck.cancel("slow"))
    assert path(m, 6, n) == expected


def test_a_delayed_cancel_is_too_late_for_what_is_due_in_its_step():
    m, scale = box()
    n = scale.field("n", 0)
    m.when("slow", ck.tick < 2, n.add(1), after=3, overlap=True)
    m.when("stop", ck.tick == 1, ck.cancel("slow"), after=2, overlap=False)
    assert path(m, 5, n) == [0, 0, 0, 1, 1, 1]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [0, 0, 1, 2, 3, 4]),
        ({"every": 2}, [0, 0, 0, 1, 1, 2]),
        ({"cooldown": 2}, [0, 0, 1, 2, 3, 4]),
        ({"after": 3, "overlap": False}, [0, 0, 1, 2, 3, 4]),
        ({"after": 3, "overlap": True}, [0, 0, 1, 2, 3, 4]),
    ],
)
def test_otherwise_acts_at_once_wherever_the_condition_fails_on_the_rules_clock(options, expected):
    m, scale = box()
    hits, misses = scale.field("hits", 0), scale.field("misses", 0)
    m.when("first", ck.tick == 0, hits.add(1), otherwise=misses.add(1), **options)
    assert path(m, 5, misses) == expected


@pytest.mark.parametrize(
    ("declared", "step", "expected"),
    [
        ({}, 2.0, [0, 2, 4, 5, 5]),
        ({"range": (0, 20), "max_step": 1.5}, None, [0, 1.5, 3, 4.5, 5]),
        ({"range": (-10, 20)}, None, [0, 3, 5, 5, 5]),
        ({"max_step": 2.0}, 9.0, [0, 2, 4, 5, 5]),
    ],
)
def test_one_firing_ramps_by_the_step_or_max_step_or_a_tenth_of_the_range(declared, step, expected):
    m, scale = box()
    x = scale.field("x", 0.0, **declared)
    m.when("start", ck.tick == 0, x.ramp_to(5.0, step=step))
    assert path(m, 4, x) == expected


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        (lambda x: x.set(1), [0, 2, 1, 1, 1]),
        (lambda x: x.ramp_to(0, step=1), [0, 2, 1, 0, 0]),
        (lambda x: x.add(10), [0, 2, 10, 8, 7]),
    ],
)
def test_a_set_or_another_ramp_ends_a_ramp_and_an_add_does_not(later, expected):
    m, scale = box()
    x = scale.field("x", 0)
    m.when("start", ck.tick == 0, x.ramp_to(7, step=2))
    m.when("later", ck.tick == 1, later(x))
    assert path(m, 4, x) == expected


def test_an_event_is_read_in_the_next_tick_everywhere_or_where_it_was_emitted():
    m = ck.Model(dt="1D", start="2020-01-01")
    people = m.micro("people", 3)
    anywhere, here = people.field("anywhere", 0), people.field("here", 0)
    m.when("shout", (people.id > 0) & (ck.tick == 1), ck.emit("cry"))
    m.when("hear", ck.happened("cry"), anywhere.add(ck.tick))
    m.when("feel", ck.happened("cry", per=people), here.add(ck.tick))
    world = world_of(m)
    world.run(1)
    assert world.events.empty
    world.run(4)
    assert (now(world, "people.anywhere"), now(world, "people.here")) == ([2, 2, 2], [0, 2, 2])
    assert world.events.to_dict("records") == [
        {"tick": 1, "time": pd.Timestamp("2020-01-02"), "event": "cry", "rule": "shout", "count": 2}
    ]


@on_every_route
def test_a_queue_grows_without_losing_an_entry_or_its_past(route):
    m = ck.Model()
    n = m.micro("people", 60).field("n", 0)
    m.always("slow", n.add(ck.tick), after=m.param("wait", 7, bounds=(1, 99)), overlap=True)
    world = world_of(m, route)
    out = world.run(12, record=[n])
    expected = [0] * 7 + [0, 1, 3, 6, 10, 15]
    assert out["people"]["n"].values.T.tolist() == [expected] * 60
    assert world.history(n, people=59).values.tolist() == expected
    assert world.contributions(n).sum() == 15 * 60
    branch = world.branch(tick=2)
    branch.run(10)
    assert branch.digest() == world.digest()


def test_effectiveness_is_the_share_of_firings_that_changed_a_value():
    m, scale = box()
    x = scale.field("x", 0, range=(0, 1))
    m.when("push", ck.tick < 4, x.add(1))
    world = world_of(m)
    world.run(6)
    push = world.firings().sel(rule="push")
    assert (push.effectiveness, push.last_firing) == (0.25, 3)


def test_an_invariant_refuses_the_tick_that_would_break_it():
    m = ck.Model()
    people = m.micro("people", ["Ann", "Bo"])
    x = people.field("x", [0, 1])
    m.always("grow", x.add(1))
    m.invariant("small", x < 4)
    world = world_of(m)
    with pytest.raises(ck.TickError, match="invariant 'small' would be broken.*Bo") as caught:
        world.run(9)
    assert (world.tick, now(world, "people.x")) == (2, [2, 3])
    assert caught.value.partial["people"]["x"].shape == (3, 2)


@pytest.mark.parametrize("tick", [None, 0])
def test_a_start_that_breaks_an_invariant_is_refused(tick):
    m, scale = box()
    m.invariant("small", scale.field("x", m.param("first", 0)) < 4)
    with pytest.raises(ck.TickError, match="broken from the start"):
        world_of(m, params={"first": 4}) if tick is None else world_of(m).branch(tick, params={"first": 4})
