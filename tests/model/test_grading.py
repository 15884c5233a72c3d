import math

import pytest

import cwsrkit as ck
from tests.worlds import after, world_of


def graded(condition, threshold=0.0):
    """x is 6 of 0..10, y is 0.25 with no range, z is 3 with a reference of 4, and n is 2."""
    m = ck.Model()
    box = m.macro("box")
    box.field("x", 6.0, range=(0, 10)), box.field("y", 0.25), box.field("z", 3.0, range=(0, 99), reference=4)
    box.field("n", 2), box.field("yes", True), box.field("no", False), box.field("c", "S", values=["S", "I"])
    m.when("rule", condition(box), box.field("seen", -1.0).set(ck.strength), threshold=threshold)
    return m


FORMULAS = {
    "above": (lambda b: b["x"] > 2, 0.4),
    "below": (lambda b: b["x"] <= 9, 0.3),
    "unmet": (lambda b: b["x"] > 7, 0),
    "no range": (lambda b: b["y"] >= 0, 0.25),
    "saturated": (lambda b: b["y"] > -5, 1),
    "reference": (lambda b: b["z"] > 1, 0.5),
    "first field's reference": (lambda b: b["x"] > b["z"], 0.3),
    "first field inside a formula": (lambda b: b["x"] - 1 > b["z"], 0.2),
    "equal floats": (lambda b: b["x"] == 5, 1 / (1 + 1 / 0.5)),
    "equal integers": (lambda b: b["n"] == 2, 1),
    "unequal integers": (lambda b: b["n"] == 3, 0),
    "inside": (lambda b: b["x"].between(6, 7), 1),
    "outside": (lambda b: b["x"].between(1, 5), math.exp(-1 / 0.5)),
    "whole chain": (lambda b: (b["x"] > 2) & (b["y"] > 0) & (b["z"] > 1), (0.4 + 0.25 + 0.5) / 3),
    "weights": (lambda b: (b["x"] > 2).weight(3) & (b["y"] > 0), (3 * 0.4 + 0.25) / 4),
    "or": (lambda b: (b["x"] > 2) | (b["z"] > 1), 0.5),
    "not": (lambda b: ~(b["x"] > 2), 0.6),
    "open gates": (lambda b: b["yes"] & (b["x"] > 2) & (b["c"] == "S") & ck.chance(1), 0.4),
    "weighted bool": (lambda b: b["no"].weight(1) & (b["x"] > 2), 0.2),
    "nested": (lambda b: ((b["x"] > 2) | b["no"]) & ~(b["y"] > 0), (0.4 + 0.75) / 2),
}


@pytest.mark.parametrize("case", FORMULAS)
def test_strength_follows_the_formula(case):
    condition, strength = FORMULAS[case]
    assert after(graded(condition), 1, "box.seen") == pytest.approx(strength, rel=1e-14)
    assert world_of(graded(condition)).why("rule").strength == pytest.approx(strength, rel=1e-14)


@pytest.mark.parametrize("gate", [lambda b: b["no"], lambda b: b["c"] == "I", lambda b: ck.chance(0)])
def test_a_closed_gate_vetoes_whatever_the_threshold(gate):
    assert after(graded(lambda b: gate(b) & (b["y"] > -5)), 1, "box.seen") == -1


@pytest.mark.parametrize(("threshold", "seen"), [(0.4, 0.4), (math.nextafter(0.4, 1), -1)])
def test_a_rule_fires_exactly_from_its_threshold(threshold, seen):
    assert after(graded(lambda b: b["x"] > 2, threshold), 1, "box.seen") == seen


@pytest.mark.parametrize(("is_graded", "fired"), [(False, [0, 1, 1]), (True, [0, 0, 1])])
def test_rules_are_crisp_unless_the_model_grades_them_at_six_tenths(is_graded, fired):
    m = ck.Model(graded=is_graded)
    cells = m.meso("cells", 3)
    m.when("rule", cells.field("x", [0, 0.59, 0.6], range=(0, 1)) > 0, cells.field("fired", 0).add(1))
    assert after(m, 1, "cells.fired") == fired


def test_a_rule_that_can_never_fire_is_refused_with_the_value_that_it_would_need():
    with pytest.raises(ck.ModelError, match="never fire.*box.x would need to be 11.*threshold="):
        graded(lambda b: b["x"] > 5, 0.6)
