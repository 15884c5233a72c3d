"""Procedures within a tick: their order, their draws, births, and what the world can say about them."""

import numpy as np
import pytest

import cwsrkit as ck
from tests.routes import on_every_route


def queue(count=6, order="id", **options):
    m = ck.Model()
    desk, people = m.macro("desk"), m.micro("people", count)
    desk.field("served", 0)
    people.field("turn", -1)

    @m.procedure(people, order, **options)
    def serve(me):
        me.turn = desk.served
        desk.served += 1

    return m


def turns(m, seed=1, ticks=1):
    world = ck.World(m, seed=seed)
    world.run(ticks)
    return world.state["people"]["turn"].values


def test_visits_see_the_rules_and_the_earlier_visits():
    m = queue()
    m.always("open", m["desk.served"].add(100))
    assert turns(m).tolist() == [100, 101, 102, 103, 104, 105]


def test_a_random_order_is_even_and_does_not_depend_on_who_else_there_is():
    out = ck.World(queue(3, "random"), seed=1).run(6000)["people"]["turn"].values[1:] % 3
    _, counts = np.unique(out, axis=0, return_counts=True)
    assert len(counts) == 6 and np.abs(counts - 1000).max() < 130
    few, many = turns(queue(50, "random")), turns(queue(5000, "random"))
    assert sorted(many) == list(range(5000))
    assert (few.argsort() == many[:50].argsort()).all()


def test_it_reads_coarser_scales_parameters_inputs_and_the_tick():
    m = ck.Model()
    towns = m.meso("towns", ["Ayr", "Bath"])
    people = m.micro("people", 4, within=towns)
    price, rates = towns.field("price", [1.0, 10.0]), m.param("rates", {"b": 7.0, "a": 3.0})
    rain = m.macro("sky").input("rain", [100.0, 200.0])
    towns.field("visits", 0)
    people.field("kind", ["a", "b", "a", "b"], values=["a", "b"])
    people.field("bill", 0.0, range=(0, 1220))

    @m.procedure(people)
    def pay(me):
        me.bill = price + me.parent.price * rates[me.kind] + rain + 1000 * ck.tick
        me.parent.visits += me.parent.count(people.parent)

    world = ck.World(m, seed=1)
    world.run(2)
    assert world.state["people"]["bill"].values.tolist() == [1204, 1208, 1220, 1220]
    assert world.state["towns"]["visits"].values.tolist() == [8, 8]


def test_moving_to_another_parent_moves_the_aggregates():
    m = ck.Model()
    towns = m.meso("towns", ["Ayr", "Bath"])
    people = m.micro("people", 4, within=towns)
    towns.derived("size", ck.count(people, by=towns))

    @m.procedure(people)
    def move(me):
        if me.id:
            me.parent = towns.at("Bath")

    world = ck.World(m, seed=1)
    world.step()
    assert world.state["towns"]["size"].values.tolist() == [1, 3]


def drawing(count, compiled=True):
    m = ck.Model()
    people = m.micro("people", count)
    for name in "abcdefghijk":
        people.field(name, 0.0)

    @m.procedure(people, compiled=compiled)
    def draw(me):
        me.a, me.b, me.c, me.d = me.random(), me.chance(0.3), ck.uniform(2, 4), me.integers(1, 7)
        me.e, me.f, me.g = me.normal(1, 2), me.exponential(3), me.gamma(2, 1.5)
        me.h, me.i, me.j = me.poisson(4), me.binomial(100, 0.5), me.choice([1, 2, 10], p=[1, 0, 3])
        me.k = ck.lognormal(0, 0.5)

    world = ck.World(m, seed=3)
    world.step()
    return np.array([world.state["people"][name] for name in "abcdefghijk"])


def test_draws_follow_their_distributions_and_depend_only_on_the_id():
    draws = drawing(20_000)
    means = [0.5, 0.3, 3, 3.5, 1, 3, 3, 4, 50, 7.75, np.exp(0.125)]
    variances = np.array(
        [1 / 12, 0.21, 1 / 3, 35 / 12, 4, 9, 4.5, 4, 25, 81 * 3 / 16, np.exp(0.5) - np.exp(0.25)]
    )
    assert (np.abs(draws.mean(axis=1) - means) < 4 * np.sqrt(variances / 20_000)).all()
    np.testing.assert_allclose(draws.var(axis=1), variances, rtol=0.08)
    assert np.abs(np.corrcoef(draws) - np.eye(11)).max() < 0.03
    assert drawing(20, compiled=False).tobytes() == draws[:, :20].tobytes()


def dividing(compiled=True):
    m = ck.Model()
    cells = m.micro("cells", 3)
    cells.field("age", 0)
    cells.field("mass", 64.0)
    cells.field("tag", cells.id * 10)
    cells.field("luck", ck.uniform(0, 1))
    cells.ref("mother", cells, optional=True)

    @m.procedure(cells, order="id", compiled=compiled)
    def divide(me):
        me.age += 1
        me.mass /= 2
        cells.spawn(mass=me.mass).mother = me
        if me.age == 3:
            me.remove()

    return m


@on_every_route
def test_births_take_the_next_ids_and_storage_grows(route):
    world = ck.World(dividing(), seed=1, route=route)
    world.run(6)
    cells, next_id = {number: [0, 64.0] for number in range(3)}, 3
    for _ in range(6):
        for number, cell in list(cells.items()):
            cell[:] = cell[0] + 1, cell[1] / 2
            cells[next_id], next_id = [0, cell[1]], next_id + 1
            if cell[0] == 3:
                del cells[number]
    state = world.state["cells"]
    assert state["cells"].values.tolist() == list(cells)
    assert [[age, mass] for age, mass in zip(state["age"].values, state["mass"].values, strict=True)] == list(
        cells.values()
    )
    assert state["tag"].values.tolist() == [10 * number for number in cells]
    assert len(set(state["luck"].values)) == len(cells)
    plain = ck.World(dividing(compiled=False), seed=1)
    plain.run(6)
    again = world.branch(tick=2)
    again.run(4)
    assert world.digest() == plain.digest() == again.digest()


def test_explanations_and_the_page_name_it():
    m = queue()
    m.always("open", m["desk.served"].add(100))
    world = ck.World(m, seed=1)
    world.run(2)
    assert [(item.cause, item.change) for item in world.why("desk.served").changes] == [
        ("open", 100),
        ("serve", 6),
    ]
    assert world.contributions("desk.served").sel(cause="serve").values.tolist() == [6, 6]
    assert m.writers("desk.served") == ["serve", "open"]
    assert "serve" in m.readers("desk.served")
    assert "visits people in id order" in repr(m)
    assert "serve" in repr(world.causal_chain("desk.served"))


def test_declaring_it_again_replaces_it_and_what_it_uses_cannot_be_deleted():
    m = queue()
    before = ck.World(m, seed=1).digest()
    assert ck.World(queue(), seed=1).digest() == before

    @m.procedure(m["people"], "id")
    def serve(me):
        me.turn = 7

    assert turns(m).tolist() == [7] * 6
    assert ck.World(m, seed=1).digest() != before
    with pytest.raises(ck.ModelError, match="used by procedure 'serve'"):
        del m["people.turn"]
    del m["serve"], m["people.turn"]
