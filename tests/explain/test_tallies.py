import numpy as np
import pytest

import cwsrkit as ck
from tests.routes import on_every_route
from tests.worlds import counter, valley, world_of


def tanks(route="numpy"):
    m = ck.Model()
    level = m.meso("tanks", 2).field("level", [0, 3], range=(0, 4))
    m.always("fill", level.add(2))
    m.when("spill", level == 4, level.set(0))
    m.when("never", level < 0, level.add(1))
    m.when("idle", level == 0, level.add(0))
    world = world_of(m, route)
    world.run(2, record=[]), world.set("tanks.level", 3, tanks=1), world.step()
    return world


@on_every_route
def test_contributions_name_rules_clamps_and_outside_changes(route):
    found = tanks(route).contributions("tanks.level")
    assert found.dims == ("tick", "cause")
    assert found.to_pandas().to_dict("list") == {
        "spill": [0, -4, -4],
        "fill": [4, 4, 4],
        "never": [0, 0, 0],
        "idle": [0, 0, 0],
        "(clamp)": [-1, 0, -1],
        "(outside)": [0, 1, 0],
    }


def test_contributions_can_be_asked_for_some_entities_and_ticks():
    world = tanks()
    assert world.contributions("tanks.level", tanks=0).sum("cause").values.tolist() == [2, 2, -2]
    assert world.contributions("tanks.level", tick=1).sel(cause="spill") == -4
    assert world.contributions("tanks.level", tick=slice(0, 2, 2))["tick"].values.tolist() == [0, 2]


@on_every_route
def test_firings_count_entities_and_give_last_firing_and_effectiveness(route):
    found = tanks(route).firings()
    assert found.values.T.tolist() == [[2, 2, 2], [0, 1, 1], [0, 0, 0], [1, 0, 0]]
    np.testing.assert_array_equal(found["last_firing"], [2, 2, np.nan, 0])
    np.testing.assert_array_equal(found["effectiveness"], [1, 1, np.nan, 0])


def test_a_world_that_has_not_run_has_empty_tallies():
    world = world_of(counter())
    assert world.firings().shape == world.contributions("box.n").shape == (0, 1)


def test_a_field_that_no_rule_writes_has_only_outside_causes():
    m = counter()
    m["box"].field("still", 1.0)
    world = world_of(m)
    world.run(2)
    assert world.contributions("box.still").shape == (2, 0)
    world.set("box.still", 3)
    assert world.contributions("box.still").sel(cause="(outside)").values.tolist() == [0, 2]


def test_a_derived_field_points_to_what_it_is_made_from():
    with pytest.raises(ck.ModelError, match="made from: people.hunger"):
        world_of(valley()).contributions("towns.demand")


def test_asking_leaves_no_trace_in_the_routers_log():
    world = tanks()
    before = world.router.log
    (
        world.firings(),
        world.contributions("tanks.level"),
        world.why("fill", tanks=0),
        world.history("tanks.level"),
    )
    assert world.router.log.equals(before)
