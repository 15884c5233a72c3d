import numpy as np
import pytest
import xarray as xr

import cwsrkit as ck
from tests.worlds import after, now, world_of

NAN = np.nan


def relay(lifetime=3):
    """One is born each tick, and lives for `lifetime` ticks, so every row passes through many hands."""
    m = ck.Model()
    people = m.micro("people", 1)
    age = people.field("age", 0)
    m.always("grow", age.add(1))
    m.always("bear", people.spawn())
    m.when("die", age == lifetime - 1, people.remove())
    return m, people, age


def test_ids_are_never_reused_and_records_pad_the_absent():
    world = world_of(relay()[0])
    ages = world.run(40)["people"]["age"]
    expected = np.subtract.outer(np.arange(41), np.arange(41))
    np.testing.assert_equal(ages.values, np.where((expected >= 0) & (expected < 3), expected, NAN))
    assert world.state["people"]["age"].to_series().to_dict() == {38: 2, 39: 1, 40: 0}
    xr.testing.assert_identical(world.history("people.age"), ages)
    xr.testing.assert_identical(world.history("people.age", people=[9, 2]), ages.sel(people=[9, 2]))


MEMORIES = {
    "cooldown": lambda m, x, age: m.always("r", x.add(1), cooldown=9),
    "rising": lambda m, x, age: m.when("r", age >= 0, x.add(1), rising=True),
    "wait": lambda m, x, age: m.always("r", x.add(age + 1), after=3, overlap=False),
    "ring": lambda m, x, age: m.always("r", x.add(age + 1), after=4, overlap=True),
    "queue": lambda m, x, age: m.always("r", x.add(age + 1), after=age * 2 + 2, overlap=True),
    "ramp": lambda m, x, age: m.when("r", age == 2, x.ramp_to(100.0, step=1.0)),
    "short track": lambda m, x, age: m.always("r", x.set(m.track("t", age + 1, window=4).sum)),
    "long track": lambda m, x, age: m.always("r", x.set(m.track("t", age + 1, window=40).mean)),
    "lag": lambda m, x, age: m.always("r", x.set(m.track("t", age + 1, window=4).lag(2))),
    "watch": lambda m, x, age: m.always("r", x.set(m.watch("w", ck.where(age == 3, 9, 1), 1).intensity)),
    "event": lambda m, x, age: (
        m.when("e", age >= 0, ck.emit("e")),
        m.when("r", ck.happened("e", per=m["people"]), x.add(1)),
    ),
}


@pytest.mark.parametrize("memory", MEMORIES)
def test_a_newborn_in_a_used_row_lives_the_life_of_a_lone_entity(memory):
    m, people, age = relay(5)
    MEMORIES[memory](m, people.field("x", 0.0), age)
    lives = world_of(m).run(30)["people"]["x"].values
    del m["bear"], m["die"]
    alone = world_of(m).run(4)["people"]["x"].values[:, 0].tolist()
    assert any(alone)
    assert [lives[born : born + 5, born].tolist() for born in range(27)] == [alone] * 27


def test_a_birth_or_a_death_changes_no_draw_of_the_others():
    m = ck.Model()
    people = m.micro("people", 10)
    x = people.field("x", ck.uniform())
    m.always("wander", x.add(ck.normal(0, 1)))
    fixed = world_of(m).run(8)["people"]["x"]
    m.when("bear", ck.chance(0.5), people.spawn(), people.field("kids", 0).add(1))
    m.when("die", people.id < 3, people.remove())
    changing = world_of(m).run(8)["people"]["x"]
    assert changing.sizes["people"] > 64
    assert changing.values[:, 3:10].tolist() == fixed.values[:, 3:].tolist()


def test_newborns_take_given_values_their_parent_s_town_and_fresh_first_values():
    m = ck.Model()
    towns = m.meso("towns", ["Ayr", "Bude"])
    people = m.micro("people", ["Bo", "Al"], within=towns)
    gift, luck = people.field("gift", [1, 2]), people.field("luck", ck.uniform())
    people.field("double", gift * 2 + towns.field("bonus", [100, 200]))
    m.always("bear", people.spawn(gift, gift=gift * 10))
    world = world_of(m)
    world.step()
    assert now(world, "people.people") == ["Bo", "Al", "#2", "#3", "#4"]
    assert now(world, "people.parent") == ["Ayr", "Bude", "Ayr", "Bude", "Bude"]
    assert now(world, "people.double") == [102, 204, 120, 240, 240]
    assert len(set(now(world, luck.name))) == 5


def test_a_population_can_die_out_and_come_back():
    m = ck.Model()
    people, box = m.micro("people", 3), m.macro("box")
    x = people.field("x", 2.0)
    formulas = [ck.count(people), ck.sum(x), ck.mean(x), ck.max(x, empty=-1), ck.argmax(x), people.random()]
    fields = [box.derived(f"f{place}", formula) for place, formula in enumerate(formulas)]
    m.when("die", ck.tick == 0, people.remove())
    m.when("arrive", ck.tick == 2, people.spawn())
    world = world_of(m)
    world.step()
    np.testing.assert_equal([now(world, field.name) for field in fields], [0, 0, NAN, -1, NAN, NAN])
    assert now(world, "people.x") == [] and "people" in repr(world)
    world.set(x, 1.0)
    assert world.history(x, tick=1).shape == (0,)
    world.run(2)
    assert [now(world, field.name) for field in fields] == [1, 2, 2, 2, 3, 3]


@pytest.mark.parametrize("route", ["numpy", "simd"])
@pytest.mark.parametrize("count", [2**31, 2**62])
def test_a_population_that_explodes_ends_in_an_error_with_the_world_whole(count, route):
    m = ck.Model()
    cells = m.micro("cells", 5)
    cells.field("x", 0)
    m.when("divide", (ck.tick == 2) & (cells.id >= 0), cells.spawn(count))
    world = world_of(m, route)
    with pytest.raises(ck.TickError, match="cells would grow to .*Limit what makes it grow") as caught:
        world.run(5)
    assert (world.tick, caught.value.partial["cells"]["x"].shape) == (2, (3, 5))


def migrants(labels=8):
    m = ck.Model()
    towns = m.meso("towns", ["Ayr", "Bude", "Crail"])
    people = m.micro("people", labels, within=towns)
    money, keen = people.field("money", 5.0, range=(0, 9)), people.field("keen", False)
    job = people.field("job", "farm", values=["farm", "mill"])
    towns.derived("wealth", ck.sum(money, by=towns))
    m.always("earn", money.add(ck.uniform(-2, 4)), keen.set(ck.chance(0.5)))
    m.when("train", keen, job.set("mill"))
    m.when("move", ck.chance(0.3), people.parent.set(towns.random()))
    m.when("bear", ck.chance(m.param("fertility", 0.35)), people.spawn(money=money + 1))
    m.when("die", ck.chance(0.1), people.remove())
    return m


@pytest.mark.parametrize("labels", [8, list("zyxwvuts"), [5, 3, 9, 1, 7, 2, 8, 0]])
def test_results_depend_neither_on_the_room_that_a_world_starts_with_nor_on_batches(labels):
    m = migrants(labels)
    cramped = world_of(m)
    out = cramped.run(14)
    # A later world of the same model starts with the room that the first came to need.
    roomy, stepped = world_of(m), world_of(m)
    assert roomy._lowered.capacities["people"] > 64
    xr.testing.assert_identical(roomy.run(14), out)
    for _ in range(14):
        stepped.step()
    assert cramped.digest() == roomy.digest() == stepped.digest()
    for name in ("money", "keen", "job", "parent"):
        a, b = (world.history(f"people.{name}", towns="Bude") for world in (cramped, roomy))
        xr.testing.assert_identical(a, b)
        assert a.dtype == b.dtype == out["people"][name].dtype


@pytest.fixture(scope="module")
def lived():
    world = world_of(migrants())
    world.run(5)
    world.set("people.money", 1.0, towns="Ayr")
    world.set("people.parent", "Bude", towns="Crail")
    world.run(6)
    return world


@pytest.mark.parametrize(
    "selection", [{}, {"towns": "Bude"}, {"people": [1, 12, 30]}, {"people": slice(5, 20)}]
)
def test_contributions_add_up_to_the_change_of_the_total(lived, selection):
    for name in ("people.money", "people.keen"):
        totals = lived.history(name, **selection).sum("people").values
        np.testing.assert_allclose(
            lived.contributions(name, **selection).sum("cause"), np.diff(totals), atol=1e-9
        )
    mills = (lived.history("people.job", **selection) == "mill").sum("people").values
    moved = lived.contributions("people.job", **selection).sel(value="mill").sum("cause")
    assert moved.values.tolist() == np.diff(mills).tolist()


def test_history_by_town_follows_those_who_are_there_at_each_tick(lived):
    there = lived.history("people.money").where(lived.history("people.parent") == "Bude")
    xr.testing.assert_equal(lived.history("people.money", towns="Bude"), there.dropna("people", how="all"))


def test_firings_count_the_births_and_deaths_in_the_record(lived):
    steps = lived.history("people.money").notnull().astype(int).diff("tick")
    for rule, step in (("bear", 1), ("die", -1)):
        assert lived.firings().sel(rule=rule).values.tolist() == (steps == step).sum("people").values.tolist()


def test_a_branch_repeats_its_parent_and_passes_over_changes_to_entities_that_it_lacks(lived):
    same, barren = lived.branch(tick=2), lived.branch(tick=0, params={"fertility": 0.0})
    same.run(9), barren.run(11)
    assert same.digest() == lived.digest() and ck.compare(same, lived).same
    assert barren.history("people.money")["people"].values.tolist() == list(range(8))
    parting = ck.compare(lived, barren)
    assert (parting.tick, parting.entity, parting.rule) == (1, {"people": 8}, "(births)")


def test_why_speaks_of_an_entity_by_id_at_a_tick_when_it_lived():
    world = world_of(relay()[0])
    world.run(30)
    assert [world.why("die", people=20, tick=tick).fired for tick in (20, 21, 22)] == [False, False, True]
    assert "people=20" in str(world.why("people.age", people=20, tick=21))
    assert "(removals)" in str(world.why("people.age", people=20, tick=22))
    assert "grow" in str(world.causal_chain("people.age", people=20, tick=22))
    for tick in (5, 25):
        with pytest.raises(ck.ModelError, match="people"):
            world.why("die", people=20, tick=tick)


@pytest.mark.parametrize("window", [6, 40])
def test_an_update_can_begin_and_end_births_and_keeps_what_is_pending(window):
    m = ck.Model()
    people = m.micro("people", 2)
    x = people.field("x", 0)
    people.derived("recent", m.track("t", x + 1, window=window).sum)
    m.when("post", ck.tick == 0, x.add(people.id + 1), after=4, overlap=True)
    world = world_of(m)
    world.run(2)
    m.always("bear", people.spawn(20))
    world.update(m)
    world.run(1)
    del m["bear"]
    people.field("late", people.id)
    world.update(m)
    world.run(1)
    assert now(world, "people.x") == [1, 2] + [0] * 20
    assert now(world, "people.recent") == [6, 7] + [2] * 20
    assert now(world, "people.late") == list(range(22))
    assert world.history(x).count("people").values.tolist() == [2, 2, 2, 22, 22]
    again = world.branch(tick=1)
    assert again.run(3)["people"]["x"].shape == (4, 22) and again.digest() == world.digest()


def test_a_delayed_birth_is_lost_with_its_parent():
    m = ck.Model()
    people = m.micro("people", 2)
    mother = people.field("mother", -1)
    m.when("conceive", ck.tick == 0, people.spawn(mother=people.id), after=3, overlap=False)
    m.when("die", people.id == 0, people.remove())
    assert after(m, 4, mother.name) == [-1, 1]


@pytest.mark.parametrize(
    ("mistake", "fix"),
    [
        (lambda m, world: m.always("z", m["people"].spawn(agee=1)), "people.age"),
        (lambda m, world: m.always("z", m["people"].spawn(1.5)), "astype"),
        (lambda m, world: m.always("z", m["people"].spawn(age=0.5)), "from a float"),
        (lambda m, world: (m["people"].field("z", [3]), world_of(m)), r"spawn\(z="),
        (lambda m, world: world.set("people.age", 1, people=0), "not alive"),
        (lambda m, world: world.set("people.age", [1, 2]), "one for each"),
        (lambda m, world: world.history("people.age", people=99), "ids are 0 to 5"),
    ],
)
def test_a_mistake_shows_its_fix(mistake, fix):
    m = relay()[0]
    world = world_of(m)
    world.run(5)
    with pytest.raises(ck.ModelError, match=fix):
        mistake(m, world)
