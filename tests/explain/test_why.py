import pytest

import cwsrkit as ck
from tests.worlds import counter, valley, world_of


@pytest.fixture
def world():
    m = ck.Model()
    towns = m.meso("towns", ["Ayr", "Bude"])
    people = m.micro("people", 4, within=towns)
    hunger, alive = (
        people.field("hunger", [0.25, 0.75, 1.0, 1.0], range=(0, 1)),
        people.field("alive", people.id < 3),
    )
    price = towns.field("price", 1.0, range=(0, 4))
    towns.derived("need", ck.sum(hunger, by=towns))
    m.when("eat", (hunger > 0.5) & alive, hunger.add(-0.5))
    m.when("riot", alive & (hunger > 0).weight(3) & (price > 0), price.add(2), threshold=0.5)
    m.always("decree", price.set(2), priority=1)
    m.always("custom", price.set(3))
    world = world_of(m)
    world.run(2)
    return world


def test_a_crisp_rule_names_the_condition_that_failed(world):
    answer = world.why("eat", people=0, tick=0)
    assert (answer.fired, answer.strength) == (False, 0)
    assert [condition.holds for condition in answer.conditions] == [False, True]
    assert answer.reason == "the condition is false: people.hunger > 0.5 (people.hunger = 0.25)"


def test_by_default_the_latest_step_is_explained(world):
    assert world.why("eat", people=1, tick=0).fired
    assert (world.why("eat", people=1).tick, world.why("eat", people=1).fired) == (1, False)


def test_a_graded_rule_shows_satisfaction_weight_and_contribution(world):
    answer = world.why("riot", people=1, tick=0)
    parts = [(part.satisfaction, part.weight, part.contribution) for part in answer.conditions]
    assert parts == [(1, None, None), (0.75, 0.75, 0.5625), (0.25, 0.25, 0.0625)]
    assert (answer.fired, answer.strength, answer.threshold) == (True, 0.625, 0.5)


def test_a_weak_condition_is_told_from_a_closed_gate(world):
    assert "0.25, is under the threshold of 0.5" in world.why("riot", people=0, tick=0).reason
    assert "false: people.alive" in world.why("riot", people=3, tick=0).reason


def test_a_field_lists_the_winner_the_loser_the_adds_and_the_clamp(world):
    world.set("towns.price", 0, towns="Ayr")
    world.set("people.hunger", 1, people=[0, 1])
    world.step()
    answer = world.why("towns.price", towns="Ayr")
    assert (answer.before, answer.after) == (0, 4)
    changes = [(item.cause, item.change, item.applied) for item in answer.changes]
    assert changes == [("decree", 2, True), ("custom", 0, False), ("riot", 4, True), ("(clamp)", -2, True)]
    assert "lost to 'decree'" in repr(answer)


def test_a_derived_field_is_explained_by_its_parts(world):
    answer = world.why("towns.need", towns="Bude", tick=0)
    assert (answer.before, answer.after, answer.changes[0].change) == (2, 1.5, -0.5)


def test_an_outside_change_is_a_cause():
    world = world_of(counter())
    world.step(), world.set("box.n", 10)
    assert [(item.cause, item.change) for item in world.why("box.n").changes] == [
        ("count", 1),
        ("(outside)", 9),
    ]


def test_a_question_about_many_entities_shows_how_to_name_one():
    with pytest.raises(ck.ModelError, match="Name one: people=4"):
        world_of(valley()).why("eat", towns="Bude")
