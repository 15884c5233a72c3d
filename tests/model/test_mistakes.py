import math

import numpy as np
import pytest

import cwsrkit as ck
from tests.worlds import valley, world_of


def cycle(m):
    first = m["towns"].derived("first", m["towns.price"])
    second = m["towns"].derived("second", first + 1)
    m["towns"].derived("first", second)


def shared_draw(m):
    draw = ck.chance(0.5)
    m.when("fine", draw, m["people.money"].add(1))
    m.when("coarse", draw, m["towns.price"].add(1))


def rule(make):
    """`make` is given hunger, money and price, and returns the condition and the actions."""
    return lambda m: m.when("r", *make(m["people.hunger"], m["people.money"], m["towns.price"]))


MISTAKES = {
    "and": (rule(lambda h, c, p: (h > 0 and c > 0,)), r"\(a > 1\) & \(b < 2\)"),
    "or": (rule(lambda h, c, p: (h > 0 or c > 0,)), r"\| for `or`"),
    "if": (rule(lambda h, c, p: (True, c.add(1 if h > 0 else 2))), r"ck\.where"),
    "chained comparison": (rule(lambda h, c, p: (0 < h < 1,)), r"x\.between"),
    "missing brackets": (rule(lambda h, c, p: (h > 0 & c > 0,)), "with the brackets"),
    "math module": (rule(lambda h, c, p: (math.exp(h) > 1,)), r"ck\.exp"),
    "number as condition": (rule(lambda h, c, p: (h, c.add(1))), "Compare it"),
    "no condition": (rule(lambda h, c, p: (c.add(1),)), r"m\.always"),
    "no action": (rule(lambda h, c, p: (True, c + 1)), r"field\.set"),
    "array in expression": (rule(lambda h, c, p: (h > np.ones(12),)), r"scale\.field"),
    "float added to int": (
        rule(lambda h, c, p: (True, c.add(-0.5))),
        r"-0.5 to people.money.*people.field\(",
    ),
    "float set on int": (rule(lambda h, c, p: (True, c.set(c / 2))), r"holds integers.*astype\(int\)"),
    "flow into int": (rule(lambda h, c, p: (True, c.flow(1))), "holds integers"),
    "unclear add": (rule(lambda h, c, p: (p > 1, c.add(1), p.add(1))), "per=people.*per=towns"),
    "strength in condition": (rule(lambda h, c, p: (ck.strength > 0, c.add(1))), "only in a rule's actions"),
    "month without calendar": (rule(lambda h, c, p: (ck.month == 1, c.add(1))), "start="),
    "impossible chance": (rule(lambda h, c, p: (ck.chance(30), c.add(1))), "from 0 to 1"),
    "cycle": (cycle, "towns.first -> towns.second -> towns.first.*stored field"),
    "cycle of scales": (lambda m: m.meso("towns", 3, within="people"), "cycle.*within="),
    "unknown field": (lambda m: m["people"]["hungr"], "Did you mean 'people.hunger'"),
    "name without scale": (lambda m: m["hunger"], "Did you mean 'people.hunger'"),
    "unknown parameter": (lambda m: world_of(m, params={"apetite": 0}), "Did you mean 'appetite'"),
    "unknown record": (lambda m: world_of(m).run(1, record=["towns.prise"]), "Did you mean 'towns.price'"),
    "unknown rule": (lambda m: world_of(m).why("eats"), "Did you mean 'eat'"),
    "unknown label": (lambda m: world_of(m).history("towns.price", towns="Air"), "Did you mean 'Ayr'"),
    "unknown category": (
        lambda m: m.when("r", m["people"].field("s", "ill", values=["ill", "well"]) == "wel"),
        "Did you mean 'well'",
    ),
    "unrelated scales": (
        lambda m: m.when("r", m.meso("firms", 4).field("stock", 1) > 0, m["people.money"].add(1)),
        "mixes people and firms.*within=",
    ),
    "finer formula": (lambda m: m["towns"].derived("x", m["people.money"]), r"ck\.mean\(\.\.\., by=towns\)"),
    "aggregate downward": (
        lambda m: m["people"].derived("x", ck.sum(m["towns.price"], by="people")),
        "does not lie within people",
    ),
    "write to derived": (lambda m: m.always("r", m["towns.demand"].set(1)), "only stored fields"),
    "draw at two scales": (shared_draw, "two scales.*per="),
    "first value out of range": (lambda m: m["towns"].field("x", 2.0, range=(0, 1)), "outside the declared"),
    "first value missing": (
        lambda m: m["towns"].field("x", ck.log(m["towns.price"] - 1)).name and world_of(m),
        "no first value at towns='Ayr'",
    ),
    "parameter out of bounds": (lambda m: world_of(m, params={"appetite": 2}), r"0\.\.0\.5"),
    "fewer than no entities": (lambda m: m.meso("firms", -1), "whole number from 0"),
}


@pytest.mark.parametrize("case", MISTAKES)
def test_a_mistake_raises_an_error_that_shows_the_fix(case):
    mistake, fix = MISTAKES[case]
    with pytest.raises(ck.ModelError, match=f"(?s){fix}"):
        mistake(valley())
