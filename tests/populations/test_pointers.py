import numpy as np
import pytest

import cwsrkit as ck
from tests.worlds import after, now, world_of

NAN = np.nan


def seating(first, seats=3, **options):
    m = ck.Model()
    chairs, guests = m.meso("chairs", seats), m.micro("guests", len(first))
    return m, guests, guests.ref("seat", chairs, first, **{"capacity": 1, **options})


def test_of_two_claims_on_one_place_either_may_win_and_only_the_winner_acts():
    m, guests, seat = seating([0, 1])
    mood = guests.field("mood", 0)
    m.always("grab", seat.set(2), mood.add(1), otherwise=mood.add(-1))
    worlds = [world_of(m, seed=seed) for seed in range(12)]
    for world in worlds:
        world.step()
    outcomes = {(*now(world, "guests.seat"), *now(world, "guests.mood")) for world in worlds}
    assert outcomes == {(2, 1, 1, -1), (0, 2, -1, 1)}
    assert sorted(worlds[0].why("grab", guests=guest).fired for guest in (0, 1)) == [False, True]


def test_a_vacated_place_is_free_from_the_next_tick():
    m, guests, seat = seating([0, 1])
    m.always("shuffle", seat.set(guests.id + 1))
    assert world_of(m).run(2)["guests"]["seat"].values.tolist() == [[0, 1], [0, 2], [1, 2]]


def test_nobody_moves_or_is_born_on_a_full_grid():
    m = ck.Model()
    land, people = m.meso("land", ck.Grid(3, 3, mask=~np.eye(3, dtype=bool))), m.micro("people", 6)
    home = people.ref("home", land, capacity=1)
    m.always("move", home.set(land.random()))
    m.when("bear", people.id >= 0, people.spawn(home=land.random()))
    homes = world_of(m).run(10)["people"]["home"].values
    assert sorted(homes[0]) == [1, 2, 3, 5, 6, 7] and (homes == homes[0]).all()


def test_moves_and_births_fill_each_target_to_its_own_capacity_and_no_further():
    m = ck.Model()
    firms, people = m.meso("firms", 4), m.micro("people", 3)
    work = people.ref("work", firms, capacity=firms.field("desks", [0, 1, 4, 20]))
    firms.derived("staff", ck.count(people, by=work))
    m.when("switch", ck.chance(0.5), work.set(firms.random()), after=2)
    m.when("hire", people.id >= 0, people.spawn(work=firms.random()))
    staff = world_of(m).run(40)["firms"]["staff"].values
    assert staff.max(0).tolist() == staff[-1].tolist() == [0, 1, 4, 20]


def test_those_who_hold_a_place_in_a_target_that_shrank_may_stay_or_leave():
    m, guests, seat = seating([0, 0, 0], optional=True, capacity=3)
    room = m["chairs"].field("room", 3)
    guests.ref("seat", "chairs", [0, 0, 0], optional=True, capacity=room)
    m.always("shrink", room.set(1))
    m.when("leave", (ck.tick == 1) & (guests.id == 0), seat.set(None))
    m.when("stay", (ck.tick == 1) & (guests.id == 1), seat.set(0), guests.field("stayed", 0).add(1))
    np.testing.assert_equal(after(m, 2, "guests.seat"), [NAN, 0, 0])
    assert after(m, 2, "guests.stayed") == [0, 1, 0]


def test_an_entity_whose_needed_pointer_is_empty_is_skipped():
    m, guests, seat = seating([2, None, 0], optional=True)
    height, wear = m["chairs"].field("height", [10, 20, 30]), m["chairs"].field("wear", 0)
    n = guests.field("n", 0)
    m["chairs"].derived("taken", ck.count(guests, by=seat))
    m.macro("room").derived("mean", ck.mean(height[seat]))
    m.always("read", n.add(height[seat]), n.add(1))
    m.always("write", wear[seat].add(1), n.add(100))
    m.when("test", height[seat] > 20, n.add(1000), otherwise=n.add(2000))
    m.when("stand", seat == None, n.add(-5))  # noqa: E711
    world = world_of(m)
    world.step()
    assert (now(world, "guests.n"), now(world, "room.mean")) == ([1131, -5, 2111], 20)
    assert now(world, "chairs.wear") == now(world, "chairs.taken") == [1, 0, 1]
    assert not any(world.why(rule, guests=1).fired for rule in ("read", "write", "test"))


def test_an_optional_pointer_empties_and_never_meets_the_next_owner_of_the_row():
    m, _, _ = seating([0, 1], optional=True)
    m.when("break", m["chairs"].id == 0, m["chairs"].remove())
    m.always("buy", m["chairs"].spawn())
    np.testing.assert_equal(world_of(m).run(3)["guests"]["seat"].values, [[0, 1]] + [[NAN, 1]] * 3)


def test_a_required_pointer_to_someone_removed_fails_the_tick():
    m, _, _ = seating([0, 1])
    m.when("break", (ck.tick == 2) & (m["chairs"].id == 1), m["chairs"].remove())
    world = world_of(m)
    with pytest.raises(ck.TickError, match="guests=1.*optional=True"):
        world.run(5)
    assert (world.tick, world.history(ck.count(m["chairs"]), tick=2)) == (2, 3)


def test_the_members_of_a_removed_parent_fail_the_tick_unless_they_go_too():
    m = ck.Model()
    towns = m.meso("towns", ["Ayr", "Bude"])
    people = m.micro("people", 4, within=towns)
    m.when("flood", towns.id == 0, towns.remove())
    with pytest.raises(ck.TickError, match="Remove or move its members"):
        world_of(m).step()
    m.when("flee", people.id == 0, people.parent.set("Bude"))
    m.when("drown", people.id == 1, people.remove())
    assert after(m, 2, "people.parent") == ["Bude"] * 3


@pytest.mark.parametrize("options", [{"overlap": False}, {"overlap": True}])
def test_a_delayed_gift_to_someone_removed_reaches_nobody(options):
    m, _, seat = seating([0, 1], optional=True)
    wear = m["chairs"].field("wear", 0)
    m.when("sit", ck.tick == 0, wear[seat].add(1), after=4, **options)
    m.when("break", m["chairs"].id == 0, m["chairs"].remove())
    m.when("buy", ck.tick == 1, m["chairs"].spawn())
    assert after(m, 5, "chairs.wear") == [1, 0, 0]


@pytest.mark.parametrize("first", ["label", "random"])
def test_a_newborn_whose_first_target_is_gone_has_an_empty_pointer_or_fails_the_tick(first):
    def model(optional):
        m = ck.Model()
        kings, people = m.meso("kings", ["Olaf"]), m.micro("people", 0)
        people.ref("lord", kings, "Olaf" if first == "label" else kings.random(), optional=optional)
        m.when("die", kings.id == 0, kings.remove())
        m.when("crown", ck.tick == 1, kings.spawn(int(first == "label")))
        m.when("bear", ck.tick == 2, people.spawn())
        return m

    np.testing.assert_equal(after(model(True), 3, "people.lord"), [NAN])
    with pytest.raises(ck.TickError, match=r"people.lord.*spawn\("):
        world_of(model(False)).run(3)


def test_no_pointer_equals_someone_removed():
    m, guests, seat = seating([0, 1, None], optional=True)
    guests.derived("first", seat == 0)
    guests.derived("elsewhere", seat != guests.id)
    m.when("break", m["chairs"].id == 0, m["chairs"].remove())
    out = world_of(m).run(1)["guests"]
    assert out["first"].values.tolist() == [[True, False, False], [False] * 3]
    assert out["elsewhere"].values.tolist() == [[False, False, True], [True, False, True]]


def test_a_field_is_read_and_written_by_label_or_id_while_that_entity_is_there():
    m = ck.Model()
    towns, people = m.meso("towns", ["Ayr", "Bude"]), m.micro("people", 2)
    till, seen = towns.field("till", 0), people.field("seen", 0)
    m.when("flood", (ck.tick == 1) & (towns.id == 0), towns.remove())
    m.when("grant", ck.tick < 2, till["Bude"].add(10))
    m.when("pay", ck.tick < 2, till[people.id].add(1))
    assert after(m, 3, "towns.till") == [22]
    for index in ("Ayr", people.id):
        m.always("look", seen.set(till[index]))
        with pytest.raises(ck.TickError, match="(?s)at tick 2.*towns that is not there"):
            world_of(m).run(3)
        m.always("look", till[index].add(1))
        with pytest.raises(ck.TickError, match="at tick 2, rule 'look'"):
            world_of(m).run(3)


def test_choosing_someone_removed_fails_the_tick_and_says_so():
    m, guests, seat = seating([1, 2])
    m.when("break", m["chairs"].id == 0, m["chairs"].remove())
    m.when("return", ck.tick == 1, seat.set(ck.where(guests.id == 0, 0, seat)))
    with pytest.raises(ck.TickError, match="chairs that is not there"):
        world_of(m).run(2)


@pytest.mark.parametrize(
    ("mistake", "fix"),
    [
        (lambda m: world_of(seating([0, 0])[0]), "raise capacity="),
        (lambda m: seating([0, None]), "optional=True"),
        (lambda m: seating([0, 1], capacity=1.5), "whole number"),
        (lambda m: (m["guests"].ref("z", m.meso("beds", 1), capacity=1), world_of(m)), "Make more room"),
        (lambda m: m.always("z", m["guests.seat"].set(None)), "optional=True"),
        (lambda m: m.always("z", m["guests"].spawn()), r"spawn\(seat="),
        (lambda m: m.always("z", m["guests.seat"].add(1)), r"\.set"),
        (lambda m: world_of(m).set("guests.seat", 1, guests=0), "over its capacity at chairs=1"),
        (lambda m: world_of(m).set("guests.seat", None, guests=0), "optional=True"),
    ],
)
def test_a_mistake_shows_its_fix(mistake, fix):
    with pytest.raises(ck.ModelError, match=fix):
        mistake(seating([0, 1])[0])
