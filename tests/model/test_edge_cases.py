"""Declarations that are unusual and valid, and slips that deserve a message."""

import math

import numpy as np
import pandas as pd
import pytest

import cwsrkit as ck
from tests.worlds import after, now, world_of


def test_a_member_whose_group_is_unknown_is_in_none():
    m = ck.Model()
    towns, firms, people = (
        m.meso("towns", ["a", "b"]),
        m.meso("firms", ["mill", "mine"]),
        m.micro("people", 3),
    )
    work = people.ref("work", firms, ["mill", "mine", None], optional=True)
    towns.derived("workers", ck.count(people, by=firms.ref("town", towns, ["a", "b"])[work]))
    people.derived("peers", ck.count(people, by=firms.field("trade", ["x", "y"])[work]))
    world = world_of(m)
    assert now(world, "towns.workers") == [1, 1]
    np.testing.assert_equal(now(world, "people.peers"), [1, 1, np.nan])


def test_two_draws_that_a_procedure_reads_are_independent():
    m = ck.Model()
    people = m.micro("people", 500)
    people.field("x", 0.0), people.field("y", 0.0)
    a, b = ck.uniform(per=people), ck.uniform(per=people)

    @m.procedure(people, compiled=False)
    def copy(me):
        me.x = a
        me.y = b

    assert abs(np.corrcoef(after(m, 1, "people.x"), after(m, 1, "people.y"))[0, 1]) < 0.15


def test_a_rule_can_group_by_a_draw():
    m = ck.Model()
    towns, people = m.meso("towns", 2), m.micro("people", 60)
    m.always("count", towns.field("n", 0).set(ck.count(people, by=towns.random(per=people))))
    counts = after(m, 1, "towns.n")
    assert sum(counts) == 60 and min(counts) > 10


def test_a_procedure_reads_a_watch_and_takes_powers_as_python_does():
    m = ck.Model()
    people = m.micro("people", 2)
    people.field("k", 2)
    watch = m.watch("low", people.field("x", 1.0), 2.0, tags=None)

    @m.procedure(people, compiled=False)
    def rise(me):
        me.x += watch.error + math.pow(2, -me.k)

    assert after(m, 1, "people.x") == [1.75, 1.75]


def test_a_graded_rule_compares_a_pointer_with_a_label():
    m = ck.Model()
    firms, people = m.meso("firms", 3), m.micro("people", 3)
    m.when("pay", people.ref("work", firms, [0, 1, 2]) == 1, people.field("x", 0).add(1), threshold=0.5)
    assert after(m, 1, "people.x") == [0, 1, 0]


@pytest.mark.parametrize("is_deleted", [True, False])
def test_without_its_spawning_rule_a_scale_is_fixed_again(is_deleted):
    m = ck.Model()
    people = m.micro("people", 4, within=m.meso("towns", 2))
    x = people.field("x", 0)
    m.always("rule", people.spawn())
    if is_deleted:
        del m["rule"]
    else:
        m.always("rule", x.add(1))
    assert world_of(m).state["people"]["towns"].values.tolist() == [0, 0, 1, 1]


def test_one_column_can_label_and_place():
    m = ck.Model()
    table = pd.DataFrame({"town": ["b", "a"], "age": [50, 60]})
    m.micro("mayors", table, label="town", within=(m.meso("towns", ["a", "b"]), "town"))
    assert world_of(m).state["mayors"]["towns"].to_series().to_dict() == {"b": "b", "a": "a"}


def test_a_stray_point_changes_nobodys_neighbours():
    m, places = ck.Model(), np.append(np.random.default_rng(0).random((2, 300)), [[1e6], [-1e6]], axis=1)
    points = m.micro("points", 301)
    points.derived("n", points.near(points.field("x", places[0]), points.field("y", places[1]), 0.1).count())
    distances = np.hypot(*(places[:, :, None] - places[:, None, :]))
    assert now(world_of(m), "points.n") == ((distances <= 0.1).sum(axis=1) - 1).tolist()


@pytest.mark.parametrize(
    ("slip", "words"),
    [
        (lambda m, p, x: world_of(m).history(x, tick="2012-01-01T00:00Z"), "time zone"),
        (lambda m, p, x: m.micro("g", ck.Grid(2, 2)).field("h", [[1, 2], [3]]), "g.h"),
        (lambda m, p, x: p.near(x + ck.normal(), x, 0.1, wrap=True), "wrap=True"),
        (lambda m, p, x: p.field("s", "a", values=3), "values="),
    ],
)
def test_a_slip_gets_a_message(slip, words):
    m = ck.Model(dt="1D", start="2012-01-01")
    people = m.micro("people", 3)
    with pytest.raises(ck.ModelError, match=words):
        slip(m, people, people.field("x", 0.5, range=(0, 1)))


def test_a_delayed_add_for_each_group_may_never_fire():
    m = ck.Model()
    country = m.macro("all")
    towns = m.meso("towns", 2, within=country)
    x, total = m.micro("people", 6, within=towns).field("x", 0, range=(0, 9)), country.field("n", 0)
    m.when("never", x > 9, total.add(towns.field("size", [1, 2]), per=towns), after=2, overlap=False)
    assert after(m, 4, "all.n") == 0
