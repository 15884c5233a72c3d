import itertools
import math
import operator
import sys

import numpy as np
import pytest

import cwsrkit as ck
from tests.routes import ROUTES, on_every_route
from tests.worlds import all_computed, bits, computed, world_of

INTEGERS = [0, 1, -1, 2, -2, 7, -7, 2**31, 2**32, -(2**32), 3037000499, 3037000500, 2**62, -(2**62)]
INTEGERS += [2**63 - 1, 1 - 2**63, -(2**63)]
FLOATS = [0.0, -0.0, 0.1, -0.1, 0.5, 1.0, -1.0, 2.5, -7.0, 1e-160, 3e-308, -2.5e-308, 2.0**53, -(2.0**63)]
FLOATS += [2.0**63, 1e155, sys.float_info.max, math.inf, -math.inf, math.nan]
OPERATIONS = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "floordiv", "mod")},
    "neg": lambda a, b: -a,
    "abs": lambda a, b: abs(a),
    "cube": lambda a, b: a**3,
}


def pairs(values):
    return list(zip(*itertools.product(values, repeat=2), strict=True))


def exactly(operation, a, b):
    try:
        result = operation(a, b)
    except ZeroDivisionError:
        return None
    return result if -(2**63) <= result < 2**63 else None


@on_every_route
def test_integer_arithmetic_is_pythons_or_has_no_value(route):
    formulas = {}
    for name, operation in OPERATIONS.items():
        formulas[name, "missing"] = lambda a, b, f=operation: ck.isnan(f(a, b))
        formulas[name, "value"] = lambda a, b, f=operation: ck.where(ck.isnan(f(a, b)), 0, f(a, b))
    found = all_computed(formulas, *pairs(INTEGERS), route=route)
    for name, operation in OPERATIONS.items():
        expected = [exactly(operation, a, b) for a, b in itertools.product(INTEGERS, repeat=2)]
        assert found[name, "missing"].tolist() == [x is None for x in expected], name
        assert found[name, "value"].tolist() == [x or 0 for x in expected], name


@pytest.mark.parametrize("route", ROUTES[1:])
def test_float_edge_cases_give_the_same_bits_on_every_route(route):
    formulas = {
        **OPERATIONS,
        **{name: getattr(operator, name) for name in ("truediv", "pow", "lt", "le", "eq", "ne")},
        "minimum": ck.minimum,
        "maximum": ck.maximum,
        "fused": lambda a, b: a * b + a / 3,
        **{n: lambda a, b, n=n: getattr(ck, n)(a) for n in ("floor", "ceil", "round", "sqrt", "log", "exp")},
        "int": lambda a, b: a.astype(int),
        "bool": lambda a, b: a.astype(bool),
    }
    expected, found = (all_computed(formulas, *pairs(FLOATS), route=each) for each in (ROUTES[0], route))
    assert [name for name in formulas if bits(found[name]) != bits(expected[name])] == []


@pytest.mark.parametrize("operation", [operator.floordiv, operator.mod])
def test_float_division_rounds_down_as_in_python(operation):
    a, b = pairs([0.1, -0.1, 1.0, -1.0, 2.5, -7.0, 1e6])
    assert computed(operation, a, b).tolist() == list(map(operation, a, b))


def test_a_cast_to_int_drops_the_fraction_and_has_no_value_out_of_range():
    found = computed(lambda x: x.astype(int), [2.9, -2.9, -(2.0**63), 2.0**63, math.inf, math.nan])
    np.testing.assert_array_equal(found, [2, -2, -(2**63), math.nan, math.nan, math.nan])


@on_every_route
def test_subnormal_results_and_data_become_zero_and_python_keeps_its_own(route):
    formulas = {"product": operator.mul, "difference": lambda a, b: a - 2.9e-308, "data": lambda a, b: a}
    found = all_computed(formulas, [1e-160, 3e-308, 1e-310], [1e-160, 0.5, 1e300], route=route)
    assert found["product"].tolist() == [0, 0, 0]
    assert (found["difference"][1], found["data"][2]) == (0, 0)
    assert sys.float_info.min / 2 > 0


@on_every_route
def test_an_integer_sum_is_exact_even_where_a_running_total_would_overflow(route):
    values = [2**62, 2**62, 2**62, -(2**62), -(2**62), 5]
    formulas = {"fits": ck.sum, "does not": lambda x: ck.isnan(ck.sum(x, where=x > 0))}
    found = all_computed(formulas, values, route=route)
    assert (int(found["fits"][0]), found["does not"][0]) == (sum(values), True)


@on_every_route
def test_a_zero_that_the_kit_itself_supplies_keeps_its_sign(route):
    m = ck.Model()
    box = m.macro("box")
    x = m.meso("cells", 8).field("x", -0.0)
    box.derived("product", ck.time * box.id)
    box.derived("total", ck.sum(x))
    found = world_of(m, route).run(2, record="box")["box"]
    assert bits(found["product"]) == bits(found["total"]) == bits([0.0] * 3)
