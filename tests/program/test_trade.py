import math

import numpy as np
import pytest

import cwsrkit as ck
from tests.worlds import after, box, now, path, world_of


def well(water, size=4, **declared):
    m, scale = box()
    people = m.micro("people", size, within=scale)
    return m, people, scale.field("water", water, **declared), people.field("cup", water * 0)


@pytest.mark.parametrize(
    ("partial", "limits", "left", "cups"),
    [
        (False, None, 1, [0, 0, 3, 3]),
        (True, None, 0, [0, 1, 3, 3]),
        (True, (2, None), 2, [0, 0, 2, 3]),
        (False, (-math.inf, None), -5, [3, 3, 3, 3]),
    ],
)
def test_claims_are_granted_until_the_source_reaches_its_lower_end(partial, limits, left, cups):
    m, _, water, cup = well(7, range=limits)
    m.always("draw", ck.transfer(3, water, cup, partial=partial))
    world = world_of(m)
    world.step()
    assert (now(world, "box.water"), sorted(now(world, "people.cup"))) == (left, cups)


def test_claims_go_by_priority_and_a_skipped_one_does_not_stop_later_ones():
    m, people, water, cup = well(7, size=3)
    for id, (amount, priority) in enumerate([(4, 1), (5, 2), (2, 0)]):
        m.when(f"draw {id}", people.id == id, ck.transfer(amount, water, cup), priority=priority)
    assert after(m, 1, "people.cup") == [0, 5, 2]


def test_a_scarce_source_favours_nobody():
    m, _, water, cup = well(0)
    m.always("rain", water.add(1))
    m.always("draw", ck.transfer(1, water, cup))
    cups = after(m, 400, "people.cup")
    assert sum(cups) == 400
    assert all(abs(cup - 100) < 4 * math.sqrt(400 * 0.25 * 0.75) for cup in cups)


def test_what_is_received_can_be_spent_from_the_next_tick():
    m, scale = box()
    a, b, c = scale.field("a", 1), scale.field("b", 0), scale.field("c", 0)
    m.always("pay", ck.transfer(1, a, b), priority=1)
    m.always("pass on", ck.transfer(1, b, c))
    assert path(m, 2, c) == [0, 0, 1]


def test_a_deal_is_granted_whole_or_not_at_all_and_takes_its_other_actions_with_it():
    m = ck.Model()
    shops, people = m.meso("shops", ["full", "bare"]), m.micro("people", 3)
    shop = people.ref("shop", shops, ["full", "full", "bare"])
    till, stock = shops.field("till", 0), shops.field("stock", [5.0, 0.0])
    money, goods, mood = people.field("money", [9, 1, 9]), people.field("goods", 0.0), people.field("mood", 0)
    deal = ck.transfer(2, money, till[shop]), ck.transfer(1.5, stock[shop], goods)
    m.always("buy", *deal, mood.add(1), otherwise=mood.add(-1))
    world = world_of(m)
    world.step()
    assert [now(world, field.name) for field in (money, goods, mood, till, stock)] == [
        [7, 1, 9], [1.5, 0, 0], [1, -1, -1], [2, 0], [3.5, 0]
    ]  # fmt: skip
    assert world.firings().item() == 1


def test_a_refused_claim_starts_no_cooldown():
    m, _, water, cup = well(0, size=1)
    m.when("rain", ck.tick == 1, water.add(9))
    m.always("draw", ck.transfer(1, water, cup), cooldown=2)
    assert path(m, 5, water) == [0, 0, 8, 8, 8, 7]


def test_a_delayed_claim_is_judged_when_it_is_due():
    m, _, water, cup = well(0, size=1)
    m.when("rain", ck.tick == 2, water.add(9))
    m.when("draw", ck.tick < 2, ck.transfer(ck.tick + 1, water, cup), after=2, overlap=True)
    assert path(m, 4, water) == [0, 0, 0, 7, 7]


@pytest.mark.parametrize("route", ["numpy", "simd"])
@pytest.mark.parametrize(("first", "limits"), [(2**62 + 1, None), (-(2**62) - 1, (-math.inf, None))])
def test_integer_totals_stay_exact_at_the_edges_of_64_bits(first, limits, route):
    m = ck.Model()
    people = m.micro("people", 50)
    money, friend = people.field("money", first, range=limits), people.ref("friend", people)
    m.always(
        "give",
        ck.transfer(ck.integers(0, 2**52) * 1024 + 1, money, money[friend]),
        friend.set(people.random()),
    )
    held = after(m, 20, "people.money", route=route)
    assert sum(held) == 50 * first
    assert min(held) < first < max(held)


@pytest.mark.parametrize(
    ("amount", "declared", "message"),
    [
        (ck.tick - 1, {}, "an amount cannot be negative"),
        (2, {"max_step": 3}, "box.water would then be clamped from 1 to 6, which would mint or destroy"),
    ],
)
def test_a_negative_amount_or_a_clamp_on_a_transfer_fails_the_tick(amount, declared, message):
    m, _, water, cup = well(9, **declared)
    m.always("draw", ck.transfer(amount, water, cup))
    world = world_of(m)
    with pytest.raises(ck.TickError, match=message) as caught:
        world.step()
    assert (caught.value.rule, world.tick, now(world, "box.water")) == ("draw", 0, 9)


def firms():
    m = ck.Model()
    scale, people = m.meso("firms", [30, 20, 10]), m.micro("people", 4)
    return m, people, scale.field("wage", [1, 2, 3]), people.ref("work", scale, [10, 10, 30, 10])


def test_a_pointer_reads_writes_and_groups():
    m, people, wage, work = firms()
    people.derived("pay", wage[work])
    m["firms"].derived("ids", ck.sum(people.id, by=work))
    m.always("raise", wage[work].add(10))
    world = world_of(m)
    world.step()
    assert (now(world, "people.pay"), now(world, "firms.ids")) == ([33, 33, 11, 33], [2, 0, 4])


def test_of_several_sets_through_a_pointer_the_lowest_writer_wins():
    m, people, wage, work = firms()
    m.when("ask", people.id > 0, wage[work].set(people.id * 100))
    assert after(m, 1, "firms.wage") == [200, 2, 100]


@pytest.mark.parametrize(("to", "expected"), [(20, 20), (ck.tick + 2, 10)])
def test_a_written_pointer_is_a_label_and_a_computed_one_an_id(to, expected):
    m, _, _, work = firms()
    m.always("move", work.set(to))
    assert np.unique(after(m, 1, "people.work")).tolist() == [expected]


def test_pointing_to_a_missing_entity_fails_the_tick():
    m, people, _, work = firms()
    m.always("move", work.set(people.id))
    with pytest.raises(ck.TickError, match="people=3 to 3, and firms has no such entity"):
        world_of(m).step()
