import itertools

import pandas as pd
import pytest

import cwsrkit as ck
from tests.routes import on_every_route
from tests.worlds import counter, now, valley, world_of


def eventful(route="numpy", **options):
    """n goes 0 1 2, is set to 100 at tick 3, and from tick 5 rises by 10."""
    world = world_of(counter(), route, **options)
    world.run(3, record=[]), world.set("box.n", 100), world.run(2, record=[])
    world.set("step", 10), world.run(2, record=[])
    return world


EVENTFUL = [0, 1, 2, 100, 101, 102, 112, 122]


@on_every_route
def test_an_outside_change_belongs_to_the_tick_that_it_was_made_at(route):
    world = eventful(route)
    assert world.history("box.n").values.tolist() == EVENTFUL
    assert world.history("step").values.tolist() == [1] * 5 + [10] * 3


def test_set_selects_by_label_by_coarser_scale_and_by_aligned_data():
    world = world_of(valley(6))
    world.set("people.money", 0, towns="Bude")
    world.set("people.money", [1, 2], people=[5, 0])
    world.set("towns.price", pd.Series({"Crail": 3.0, "Ayr": 1.0, "Bude": 2.0}))
    assert now(world, "people.money") == [2, 20, 0, 0, 20, 1]
    assert now(world, "towns.price") == [1, 2, 3]
    assert now(world, "country.wealth") == 43


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("people.money", 0.5),
        ("towns.price", 11),
        ("towns.price", float("nan")),
        ("towns.demand", 0),
        ("appetite", 1),
    ],
)
def test_a_refused_set_changes_nothing(name, value):
    world = world_of(valley())
    before = world.digest()
    with pytest.raises(ck.ModelError, match=name):
        world.set(name, value)
    assert world.digest() == before


def test_history_slices_include_both_ends_and_select_entities():
    world = world_of(valley())
    hunger = world.run(8)["people"]["hunger"]
    assert world.history("people.hunger", tick=slice(2, 6, 2)).equals(hunger.sel(tick=[2, 4, 6]))
    assert world.history("people.hunger", tick=3, people=7) == hunger.sel(tick=3, people=7)
    assert world.history("people.hunger", towns="Bude").equals(hunger.sel(people=[4, 5, 6, 7]))
    assert world.history("people.hunger", tick=slice(20, 30)).shape == (0, 12)
    with pytest.raises(ck.ModelError, match="ticks 0 to 8"):
        world.history("people.hunger", tick=9)


@pytest.mark.parametrize("tick", range(8))
def test_an_unchanged_branch_repeats_its_parent(tick):
    world = eventful()
    other = world.branch(tick=tick)
    assert other.run(7 - tick)["box"]["n"].values.tolist() == EVENTFUL[tick:]
    assert other.digest() == world.digest()


@pytest.mark.parametrize(
    ("options", "expected"),
    [({"params": {"step": 2}}, [2, 100, 102, 104, 106, 108]), ({"replay": False}, [2, 3, 4, 5, 6, 7])],
)
def test_a_branch_drops_the_later_changes_that_it_overrides(options, expected):
    other = eventful().branch(tick=2, **options)
    other.run(5)
    assert other.history("box.n").values.tolist() == [0, 1, *expected]


def test_a_branch_and_its_parent_do_not_touch_each_other():
    world = eventful()
    other = world.branch(tick=3)
    other.set("box.n", -5), other.run(6)
    world.set("box.n", 0)
    assert world.history("box.n").values.tolist() == [*EVENTFUL[:-1], 0]
    assert other.history("box.n").values.tolist() == [0, 1, 2, -5, -4, -3, 7, 17, 27, 37]


def test_a_branch_at_tick_0_is_a_new_world_with_those_settings():
    m = valley()
    m["people"].field("money", m.param("grant", 5))
    world, fresh = world_of(m), world_of(m, seed=9, params={"grant": 7})
    world.run(3)
    assert world.branch(tick=0, params={"grant": 7}, seed=9).digest() == fresh.digest()
    with pytest.raises(ck.ModelError, match=r"only by first values.*branch\(tick=0"):
        world.set("grant", 7)


def test_a_reseeded_branch_keeps_the_past_and_has_its_own_future():
    world = world_of(valley(100))
    past = world.run(8)["people"]["money"]
    other = world.branch(tick=4, seed=2)
    other.run(4)
    assert other.history("people.money", tick=slice(0, 4)).equals(past.sel(tick=slice(0, 4)))
    assert not other.history("people.money", tick=8).equals(past.sel(tick=8))


def test_a_branch_from_before_a_change_of_seed_meets_it_again():
    world = world_of(valley(), seed=1)
    world.run(4)
    reseeded = world.branch(seed=2)
    reseeded.run(4)
    other = reseeded.branch(tick=2)
    assert other.seed == 1
    other.run(6)
    assert (other.seed, other.digest()) == (2, reseeded.digest())


def test_the_digest_sees_the_seed_parameters_fields_tick_and_rules():
    worlds = [world_of(counter()) for _ in range(4)] + [world_of(counter(), seed=2)]
    worlds[1].set("step", 0), worlds[2].set("box.n", 1), worlds[3].step()
    edited = counter()
    edited.always("count", edited["box.n"].add(2))
    assert len({world.digest() for world in [*worlds, world_of(edited)]}) == 6
    assert world_of(counter()).digest() == worlds[0].digest()


@pytest.mark.parametrize("history_mb", [0, 0.05])
def test_checkpoints_are_thinned_to_the_budget_and_every_tick_can_still_be_reached(history_mb):
    # On this clock every batch seems slow, and so worth a checkpoint.
    router = ck.Router("numpy", clock=itertools.count().__next__)
    world = world_of(valley(500), router, history_mb=history_mb)
    digests = []
    for tick in range(40):
        if tick % 8 == 0:
            world.set("people.money", tick, people=tick)
        digests.append(world.digest())
        world.step()
    kept = len(world._timeline.checkpoints.moments)
    assert 2 <= kept <= 1 + max(2, history_mb * 1e6 / (500 * 16))
    ticks = [39, 0, 16, 17, 8, 32, 5, 24]
    assert [world.branch(tick=tick).digest() for tick in ticks] == [digests[tick] for tick in ticks]
