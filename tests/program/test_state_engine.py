import math

import pytest

import cwsrkit as ck
from tests.worlds import after, now, world_of


@pytest.fixture
def m():
    m = ck.Model()
    m.micro("people", 4, within=m.meso("towns", 2))
    return m


def test_all_rules_read_the_same_snapshot(m):
    a, b = m["towns"].field("a", 1), m["towns"].field("b", 2)
    m.always("one", a.set(b))
    m.always("other", b.set(a))
    assert (after(m, 1, "towns.a"), after(m, 1, "towns.b")) == ([2, 2], [1, 1])


@pytest.mark.parametrize(
    ("first", "second", "winner"),
    [
        ((0, None), (0, None), 1),
        ((0, None), (1, None), 2),
        ((0, 0.25), (0, 0.5), 2),
        ((0, 0.5), (0, 0.5), 1),
        ((0, 0.5), (0, None), 2),
        ((0, 1.0), (0, None), 1),
        ((0, None), (0.5, 0.25), 2),
        ((-1, None), (0, 0.25), 2),
    ],
)
def test_a_set_wins_by_priority_then_strength_then_order(m, first, second, winner):
    x = m["towns"].field("x", 0)
    for value, (priority, strength) in enumerate([first, second], 1):
        condition = m.param(f"margin{value}", strength or 1.0) > 0
        m.when(f"rule{value}", condition, x.set(value), priority=priority, threshold=strength and 0.1)
    assert after(m, 1, "towns.x") == [winner] * 2


@pytest.mark.parametrize(("threshold", "winners"), [(None, [0, 2]), (0.1, [1, 2])])
def test_among_many_writers_the_strongest_and_then_the_lowest_id_wins(m, threshold, winners):
    keen = m["people"].field("keen", [0.2, 0.9, 0.5, 0.5])
    m.when("stand", keen > 0, m["towns"].field("mayor", -1).set(m["people"].id), threshold=threshold)
    assert after(m, 1, "towns.mayor") == winners


def test_adds_follow_the_set_in_declaration_order(m):
    x = m["towns"].field("x", 5.0)
    m.always("large", x.add(1e16))
    m.always("back", x.add(-1e16))
    m.always("small", x.add(0.25))
    m.always("reset", x.set(0.5))
    assert after(m, 1, "towns.x") == [0.5 + 1e16 - 1e16 + 0.25] * 2


@pytest.mark.parametrize(("per", "total"), [("people", 2), ("towns", 1)])
def test_per_says_how_often_an_add_happens(m, per, total):
    m.always("tax", m["people"].field("paid", 0).add(1), m["towns"].field("purse", 0).add(1, per=per))
    assert after(m, 1, "towns.purse") == [total] * 2


def test_the_whole_change_is_clamped_to_max_step_and_then_to_the_range(m):
    x = m["people"].field("x", [0.0, 9.0, 5.0, 5.0], range=(0, 10), max_step=2)
    m.always("up", x.add(100))
    m.always("down", x.add(m["people"].field("down", [0, 0, -99, -200])))
    assert after(m, 1, "people.x") == [2, 10, 6, 3]


def test_max_step_holds_at_the_ends_of_the_integers(m):
    x = m["towns"].field("x", [2**63 - 1, -(2**63)], max_step=3)
    m.always("zero", x.set(0))
    assert after(m, 1, "towns.x") == [2**63 - 4, 3 - 2**63]


def test_a_fault_is_harmless_where_the_rule_does_not_fire(m):
    n, x = m["towns"].field("n", [0, 2]), m["towns"].field("x", 1.0)
    m.when("share", (n != 0) & (6 // n > 1), n.set(6 // n), x.add(1 / n))
    m.always("guarded", x.add(ck.where(n > 0, 1 / n, 0)))
    world = world_of(m)
    world.step()
    assert (now(world, "towns.n"), now(world, "towns.x")) == ([0, 3], [1, 2])


def test_a_clamp_does_not_hide_an_infinity(m):
    m.always("burst", m["towns"].field("x", 0.0, range=(0, 1)).add(math.inf))
    with pytest.raises(ck.TickError, match="towns.x = inf"):
        world_of(m).step()


def test_a_set_that_loses_does_not_hide_a_nan(m):
    x = m["towns"].field("x", 0.0)
    m.always("winner", x.set(1), priority=1)
    m.always("loser", x.set(x / x))
    with pytest.raises(ck.TickError, match="'loser'"):
        world_of(m).step()


def test_an_add_for_each_town_cannot_be_decided_by_nan_in_a_town_without_people():
    m = ck.Model()
    towns = m.meso("towns", 2)
    age = m.micro("people", 2, within=(towns, [0, 0])).field("age", 1)
    m.when("fund", ~(ck.mean(age, by=towns) > 60), age.add(1), towns.field("purse", 0).add(1, per=towns))
    with pytest.raises(ck.TickError, match="could not decide at towns=1"):
        world_of(m).step()


def test_a_chain_of_thousands_of_terms_needs_no_recursion(m):
    x = m["towns"].field("x", 1.0)
    m.always("long", x.set(sum([x] * 3000)))
    assert after(m, 1, "towns.x") == [3000, 3000]
