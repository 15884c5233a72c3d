import pytest

import cwsrkit as ck
from tests.worlds import box, world_of


def tuned(goals, first=4.0, **options):
    """The objective is the distance of `gain` from the goal, and a step is 1."""
    m, scale = box()
    gain = m.param("gain", first, bounds=(0, 16))
    miss = scale.derived("miss", abs(gain - scale.input("goal", goals)))
    m.evolve(gain, miss, **{"step": 1 / 16, "window": 4} | options)
    return m


def ran(model, ticks, **options):
    world = world_of(model, **options)
    world.run(ticks, record=[])
    return world


def log(world, *columns):
    return [tuple(row) for row in world.evolution_log[["tick", *columns]].values.tolist()]


def alarming(m, start):
    """An alarm is raised at tick `start + 14`, and is over 30 ticks after `start`."""
    m.watch(f"from {start}", ck.tick.between(start, start + 29) + 1, 1)
    return m


def test_a_proposal_is_applied_only_if_its_shadow_is_better():
    world = ran(tuned([6.25] * 13), 12)
    assert log(world, "old", "new", "objective", "shadow", "applied") == [
        (4, 4, 5, 2.25, 1.25, True),
        (8, 5, 6, 1.25, 0.25, True),
        (12, 6, 7, 0.25, 0.75, False),
    ]
    assert world.history("gain").values.tolist() == [4] * 4 + [5] * 4 + [6] * 5


def test_the_usual_step_is_a_twentieth_of_the_bounds_and_stays_within_them():
    m, _ = box()
    gain = m.param("gain", 11.5, bounds=(10, 30))
    m.evolve(gain, m.watch("w", gain, 5, tolerance=9))
    assert log(ran(m, 60), "new", "applied") == [(20, 10.5, True), (40, 10, True), (60, 11, False)]


def test_a_shadow_replays_the_same_draws_from_the_start_of_the_window():
    m, scale = box()
    gain, x = m.param("gain", 1.0, bounds=(0, 2)), scale.field("x", 0.0)
    m.always("grow", x.add(gain * ck.uniform(0, 1, name="luck")))
    plain = ran(m, 4).history(x).values
    m.evolve(gain, x, 0.25, window=4)
    mean = plain[1:].mean()
    assert log(ran(m, 4), "new", "objective", "shadow") == [
        (4, 0.5, pytest.approx(mean), pytest.approx(mean / 2))
    ]


@pytest.mark.parametrize(("accept", "applied"), [(1.0, False), (1.2, True)])
def test_accept_allows_a_change_that_is_a_little_worse(accept, applied):
    assert log(ran(tuned([4.46] * 5, accept=accept), 4), "new", "applied") == [(4, 5, applied)]


def test_a_value_whose_shadow_fails_is_not_taken():
    m = tuned([9.0] * 5)
    m.invariant("safe", m["gain"] < 4.5)
    assert log(ran(m, 4), "new", "applied") == [(4, 3, False)]


@pytest.mark.parametrize(("later_goal", "rolled_back"), [(7.39, False), (7.41, True)])
def test_a_change_is_rolled_back_if_the_next_window_is_over_a_fifth_worse(later_goal, rolled_back):
    assert log(ran(tuned([6.0] * 5 + [later_goal] * 4), 8), "rolled_back")[0] == (4, rolled_back)


def test_a_rollback_halves_the_step_and_raises_an_oscillation():
    world = ran(tuned([6.0] * 5 + [0] * 8), 8)
    assert world.params == {"gain": 4}
    assert world.deviations[["name", "root_cause"]].values.tolist() == [
        ["oscillation of gain", "evolve gain"]
    ]
    world.run(4)
    assert log(world, "new", "rolled_back") == [(4, 5, True), (12, 3.5, False)]


def test_an_alarm_rolls_back_the_latest_change_once_and_pauses_evolution():
    world = ran(alarming(alarming(tuned([16.0] * 41), 0), 3), 40)
    assert log(world, "new", "rolled_back") == [
        (4, 5, False),
        (8, 6, False),
        (12, 7, True),
        (36, 7, False),
        (40, 8, False),
    ]
    assert world.history("gain").values[12:37].tolist() == [7, 7] + [6] * 22 + [7]


def test_a_rollback_leaves_a_value_that_was_set_from_outside():
    world = ran(alarming(tuned([16.0] * 41), 0), 13)
    world.set("gain", 1.0)
    world.run(5)
    assert world.params == {"gain": 1}


def test_a_rollback_stays_within_bounds_that_an_update_has_narrowed():
    m = alarming(tuned([16.0] * 41, window=12), 0)
    world = ran(m, 13)
    m.param("gain", 5.0, bounds=(4.5, 16))
    world.update(m)
    world.run(2)
    assert world.params == {"gain": 4.5}


def test_protect_freezes_evolution():
    m = tuned([16.0] * 13)
    m.converge("w", ck.tick.between(3, 9) + 1, 1, decay=1)
    assert log(ran(m, 12), "new") == [(12, 5)]


def busy():
    m, scale = box()
    gain, lag = m.param("gain", 4.0, bounds=(0, 16)), m.param("lag", 3, bounds=(1, 9))
    x = scale.field("x", 0.0)
    m.always("feed", x.add(gain * ck.uniform(0, 1)), after=lag, overlap=True)
    m.always("leak", x.add(x * -0.25))
    watch = m.watch("w", x, ck.where(ck.tick < 12, 10, 40))
    m.evolve(gain, watch, window=4, every=3)
    m.evolve(lag, watch, window=2, every=5)
    return m


@pytest.mark.parametrize("route", ["numpy", "simd"])
def test_evolution_depends_on_neither_batches_nor_routes_nor_questions(route):
    whole, stepped = ran(busy(), 32, route=route), world_of(busy(), history_mb=0)
    for tick in range(32):
        stepped.step()
        stepped.history("box.x", tick=tick // 2)
    assert whole.evolution_log["applied"].any() and whole.evolution_log["rolled_back"].any()
    assert stepped.evolution_log.equals(whole.evolution_log)
    assert stepped.digest() == whole.digest()


@pytest.mark.parametrize("tick", [0, 6, 7, 26])
def test_a_branch_of_an_evolving_world_repeats_it(tick):
    parent = ran(busy(), 9)
    parent.set("gain", 6.0)
    parent.run(21)
    branch = parent.branch(tick=tick)
    branch.run(30 - tick)
    assert branch.evolution_log.equals(parent.evolution_log)
    assert branch.digest() == parent.digest()


def test_until_sees_what_evolution_changed():
    m = tuned([16.0] * 41)
    world = world_of(m)
    world.run(40, until=m["gain"] > 5.5)
    assert world.tick == 8
