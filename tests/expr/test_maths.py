import math

import numpy as np
import pytest

import cwsrkit as ck
from tests.routes import ROUTES, on_every_route
from tests.worlds import all_computed, bits, computed

_random = np.random.default_rng(0)
SMALL = np.concatenate([_random.uniform(-2, 2, 3000), 10 ** _random.uniform(-300, 0, 500)])
ANGLES = np.concatenate(
    [SMALL, np.arange(-500, 500) * (math.pi / 2), 10 ** _random.uniform(0, 14, 3000), [1e14, 355, 5419351]]
)
ARGUMENTS = {
    "exp": np.concatenate([SMALL, _random.uniform(-708, 709.7, 3000)]),
    "log": np.concatenate([abs(SMALL), 1 + SMALL / 1e6, 10 ** _random.uniform(-307, 308, 3000)]),
    "sin": ANGLES,
    "cos": ANGLES,
    "tanh": np.concatenate([SMALL, -SMALL / 1e4, _random.uniform(-25, 25, 3000)]),
}


@pytest.mark.parametrize("name", ARGUMENTS)
def test_a_function_is_within_4_ulp_of_the_c_library(name):
    expected = np.array([getattr(math, name)(x) for x in ARGUMENTS[name]])
    found = computed(getattr(ck, name), ARGUMENTS[name])
    assert (abs(found - expected) / np.spacing(abs(expected))).max() <= 4


@pytest.mark.parametrize("route", ROUTES[1:])
def test_the_functions_give_the_same_bits_on_every_route(route):
    x = np.concatenate(list(ARGUMENTS.values()))
    functions = {name: getattr(ck, name) for name in ARGUMENTS}
    expected, found = all_computed(functions, x), all_computed(functions, x, route=route)
    assert [name for name in functions if bits(found[name]) != bits(expected[name])] == []


@pytest.mark.parametrize(
    ("name", "answers"),
    [
        ("exp", {0.0: 1, 710.0: math.inf, -750.0: 0, -math.inf: 0, math.inf: math.inf}),
        ("log", {1.0: 0, 0.0: -math.inf, -1.0: math.nan, math.inf: math.inf}),
        ("sqrt", {4.0: 2, -1.0: math.nan, math.inf: math.inf}),
        ("sin", {0.0: 0, 2e14: math.nan, math.inf: math.nan}),
        ("cos", {0.0: 1, -math.inf: math.nan}),
        ("tanh", {0.0: 0, 1e300: 1, -math.inf: -1}),
        ("round", {0.5: 0, 1.5: 2, 2.5: 2, -0.5: 0, 1e300: 1e300}),
        ("ceil", {-1.5: -1, 0.1: 1}),
    ],
)
def test_special_arguments_give_the_usual_answers(name, answers):
    found = computed(getattr(ck, name), [*answers, math.nan])
    np.testing.assert_array_equal(found, [*answers.values(), math.nan])


def test_a_power_follows_pythons_signs():
    pairs = [(2.0, 10.0), (-2.0, 3.0), (-2.0, -2.0), (0.0, 0.0), (0.0, 2.5), (9.0, 0.5), (1.0, 1e300)]
    found = computed(lambda x, y: x**y, *zip(*pairs, (-8.0, 1 / 3), strict=True))
    np.testing.assert_allclose(found, [*(x**y for x, y in pairs), math.nan], rtol=1e-14)


@on_every_route
def test_minimum_and_maximum_pass_nan_on_from_either_side(route):
    found = all_computed(
        {"min": ck.minimum, "max": ck.maximum}, [math.nan, 1.0, 1.0], [2.0, math.nan, 2.0], route=route
    )
    np.testing.assert_array_equal(found["min"], [math.nan, math.nan, 1])
    np.testing.assert_array_equal(found["max"], [math.nan, math.nan, 2])
