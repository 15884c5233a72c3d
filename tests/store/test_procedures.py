import numpy as np
import pytest

import cwsrkit as ck


def savers(step):
    m = ck.Model("savers")
    people = m.micro("people", 4)
    people.field("money", people.id)

    @m.procedure(people)
    def save(me):
        me.money += step

    return m


@pytest.fixture
def stored(tmp_path):
    world = ck.World(savers(3), seed=1)
    world.run(5)
    world.save(tmp_path / "world")
    return tmp_path / "world"


def test_with_its_model_a_stored_world_runs_on_and_explains_its_past(stored):
    world = ck.load(stored, model=savers(3))
    world.run(2)
    np.testing.assert_array_equal(world.state["people"]["money"], np.arange(4) + 21)
    (effect,) = world.why("save", people=1, tick=2).effects
    assert (effect.before, effect.after) == (7, 10)


def test_without_its_model_it_can_be_viewed_and_says_how_to_run_it(stored):
    world = ck.load(stored)
    np.testing.assert_array_equal(world.state["people"]["money"], np.arange(4) + 15)
    for attempt in (world.step, lambda: world.history("people.money", tick=3)):
        with pytest.raises(ck.TickError, match=r"ck\.load\(path, model=m\)"):
            attempt()


def test_a_model_whose_procedure_differs_is_refused(stored):
    with pytest.raises(ck.StoreError, match="saved with another model"):
        ck.load(stored, model=savers(4))


def test_earlier_models_replay_the_ticks_before_an_update(tmp_path):
    world = ck.World(savers(3), seed=1)
    world.run(2)
    world.update(savers(10))
    world.run(2)
    world.save(tmp_path / "world")
    loaded = ck.load(tmp_path / "world", model=[savers(3), savers(10)])
    assert loaded.history("people.money", people=0).values.tolist() == [0, 3, 6, 16, 26]


def test_births_deaths_and_moves_by_procedures_go_on_as_if_never_saved(tmp_path):
    world = ck.World(ck.models.wolf_sheep(), seed=2)
    world.run(15, record=[])
    world.save(tmp_path / "world")
    loaded = ck.load(tmp_path / "world", model=ck.models.wolf_sheep())
    for each in (world, loaded):
        each.run(15, record=[])
    assert loaded.digest() == world.digest()
