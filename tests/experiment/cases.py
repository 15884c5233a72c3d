"""Small models for experiments, and the single runs that a sweep must equal."""

import itertools

import numpy as np

import cwsrkit as ck
from tests.worlds import bits, world_of

APPETITES = {"appetite": [0.05, 0.125, 0.3]}


def decay(**calendar):
    """`box.x` is `first * (1 - rate) ** tick`."""
    m = ck.Model("decay", **calendar)
    x = m.macro("box").field("x", m.param("first", 10.0, bounds=(0, 100)))
    m.always("fade", x.add(-m.param("rate", 0.5, bounds=(0, 1)) * x))
    return m


def decayed(ticks, first=40.0, rate=0.2):
    return first * (1 - rate) ** np.asarray(ticks, float)


def outbreak(people=200):
    """People who meet at random, and fall ill and recover by chance."""
    m = ck.Model("outbreak")
    person, town = m.micro("people", people), m.macro("town")
    health = person.field("health", ck.where(person.id < people // 50, "I", "S"), values=["S", "I", "R"])
    sick = town.derived("sick", ck.count(health == "I"))
    beta, gamma = m.param("beta", 0.2, bounds=(0.05, 1)), m.param("gamma", 0.3, bounds=(0.02, 0.5))
    m.when("infect", (health == "S") & ck.chance(beta * sick / people), health.set("I"))
    m.when("recover", (health == "I") & ck.chance(gamma), health.set("R"))
    return m


def colony():
    m = ck.Model()
    mice = m.micro("mice", 3)
    age = mice.field("age", ck.integers(0, 3))
    m.always("age", age.add(1))
    m.when("breed", ck.chance(m.param("births", 0.1), per=mice), mice.spawn(age=0))
    m.when("die", age > 4, mice.remove())
    m.macro("box").derived("count", ck.count(age >= 0))
    return m


def draining():
    """It fails once `box.x` has fallen below zero, which it does at tick 4 with a `drain` of 1."""
    m = ck.Model("draining")
    box = m.macro("box")
    x, root = box.field("x", 3.5), box.field("root", 0.0)
    m.always("fall", x.add(-m.param("drain", 0.0)), root.set(ck.sqrt(x) + ck.uniform(0, 1)))
    return m


def assert_holds(swept, single):
    """One run of a sweep has every record of a single run, to the bit, and nothing else but gaps."""
    assert single.children
    for scale, own in single.children.items():
        for name, expected in own.data_vars.items():
            found = swept[scale][name]
            part = found.sel({dim: expected[dim] for dim in expected.dims})
            assert bits(part.values.astype(expected.dtype)) == bits(expected.values), f"{scale}.{name}"
            assert found.count() == expected.count(), f"{scale}.{name}"


def assert_equals_single_runs(out, model, ticks, params, seeds, **options):
    for *values, seed in itertools.product(*params.values(), seeds):
        point = dict(zip(params, values, strict=True))
        single = world_of(model, seed=seed, params=point).run(ticks, **options)
        assert_holds(out.sel(**point, seed=seed), single)
