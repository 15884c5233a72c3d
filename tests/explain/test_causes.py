import pytest

import cwsrkit as ck
from tests.worlds import box, counter, valley, world_of


def ran(model, ticks, **options):
    world = world_of(model, **options)
    world.run(ticks, record=[])
    return world


@pytest.mark.parametrize(
    ("condition", "options", "reason"),
    [
        (ck.tick < 1, {}, "the condition is false"),
        (True, {}, "its claim was refused: `transfer(3, box.a, box.b)` asked for 3, and box.a had 2 left"),
        (True, {"cooldown": 2}, "cooldown"),
        (True, {"after": 3, "overlap": False}, "a delay is pending"),
        (True, {"every": 2}, "off its clock"),
        (True, {"rising": True}, "not rising"),
    ],
)
def test_why_tells_apart_the_reasons_for_not_firing(condition, options, reason):
    m, scale = box()
    m.when("pay", condition, ck.transfer(3, scale.field("a", 5), scale.field("b", 0)), **options)
    world = ran(m, 2)
    assert (world.why("pay", tick=0).fired, world.why("pay").fired) == (True, False)
    assert reason in world.why("pay").reason


@pytest.mark.parametrize("options", [{"cooldown": 2}, {"every": 2}, {"after": 3, "overlap": False}])
def test_why_gives_a_false_condition_even_if_the_rule_could_not_have_fired(options):
    m, scale = box()
    m.when("first", ck.tick == 0, scale.field("a", 0).add(1), **options)
    assert "the condition is false" in ran(m, 2).why("first").reason


@pytest.mark.parametrize("after", [4, ck.minimum(ck.tick + 4, 4)])
def test_a_causal_chain_follows_a_delay_and_a_pointer_back_to_an_outside_change(after):
    m = ck.Model()
    firms, people = m.meso("firms", ["mill", "mine"]), m.micro("people", 2)
    ore, wage = firms.field("ore", 0), firms.field("wage", 0)
    work, money = people.ref("work", firms, ["mine", "mill"]), people.field("money", 0)
    m.when("boom", ore > 0, wage.set(5), rising=True)
    m.when("pay", wage[work] > 0, money.add(wage[work]), after=after, overlap=True)
    world = ran(m, 2)
    world.set(ore, 1, firms="mine")
    world.run(5)
    assert list(world.causal_chain(money, people=0)) == [
        (6, "pay", "people.money", {"people": 0}, 0, 5),
        (2, "boom", "firms.wage", {"firms": "mine"}, 0, 5),
        (1, "(outside)", "firms.ore", {"firms": "mine"}, 0, 1),
    ]
    assert len(world.causal_chain(money, people=1)) == 0


def test_a_causal_chain_goes_to_the_firing_that_landed_and_not_to_a_later_one():
    m, scale = box()
    source, sink = scale.field("source", 0), scale.field("sink", 0)
    m.always("grow", source.add(1))
    m.always("seep", sink.add(source), after=m.param("lag", 4, bounds=(1, 9)), overlap=True)
    assert [(link.tick, link.cause) for link in ran(m, 9).causal_chain(sink, depth=2)] == [
        (8, "seep"),
        (4, "grow"),
    ]


@pytest.mark.parametrize("as_otherwise", [False, True])
def test_a_causal_chain_goes_to_the_firing_that_started_a_ramp(as_otherwise):
    m, scale = box()
    source, sink = scale.field("source", 0), scale.field("sink", 0)
    m.always("grow", source.add(1))
    if as_otherwise:
        m.when("climb", source != 2, otherwise=sink.ramp_to(99, step=1))
    else:
        m.when("climb", source % 5 == 2, sink.ramp_to(99, step=1), after=3)
    chain = ran(m, 9).causal_chain(sink, depth=2)
    assert [(link.tick, link.cause) for link in chain] == [(8, "climb"), (1, "grow")]


def test_a_causal_chain_goes_strictly_back_through_feedback():
    m, scale = box()
    a, b = scale.field("a", 1), scale.field("b", 1)
    m.always("feed a", a.add(b))
    m.always("feed b", b.add(a))
    chain = ran(m, 3).causal_chain(a)
    assert [(link.tick, link.cause) for link in chain] == [(2, "feed a"), (1, "feed b"), (0, "feed a")]


def test_compare_finds_the_tick_and_rule_at_which_worlds_part():
    world = ran(counter(), 100)
    other = world.branch(tick=70, params={"step": 3})
    assert ck.compare(world, other).same
    other.run(5)
    found = ck.compare(world, other)
    assert (found.tick, found.rule, found.field, found.values) == (71, "count", "box.n", (71, 73))


def test_compare_tells_first_values_and_outside_changes_from_rules():
    world = ran(valley(), 4)
    other = world.branch(tick=2)
    other.set("towns.price", 9.0, towns="Bude")
    found = ck.compare(world, other)
    assert (found.tick, found.rule, found.entity) == (2, "(outside)", {"towns": "Bude"})
    assert ck.compare(world, ran(valley(), 1, seed=2)).rule == "(first values)"


def test_readers_and_writers_see_through_derived_fields_tracks_and_transfers():
    m = valley()
    hunger, money, price = m["people.hunger"], m["people.money"], m["towns.price"]
    m.when("tax", m.track("t", price, 3).slope > 0, ck.transfer(1, money, m["country"].field("purse", 0)))
    m.constrain(hunger, price, name="worry")
    assert (m.readers(hunger), m.writers(hunger)) == (["eat", "scarcity"], ["starve", "eat", "worry"])
    assert (m.readers(money), m.writers(money)) == (["eat", "tax"], ["eat", "tax"])
    assert (m.readers(price), m.readers("appetite")) == (["tax", "worry"], ["starve"])
