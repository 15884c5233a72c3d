import pytest

import cwsrkit as ck
from tests.random_models.builder import random_model
from tests.random_models.generator import seeds
from tests.random_models.outcome import differences, outcome
from tests.routes import ROUTES

# JAX takes seconds to compile a model with every engine.
CASES = [
    (family, seed, route)
    for route in ROUTES[1:]
    for family, count in [("basic", 12), ("all", 1 if route == "jax" else 3)]
    for seed in seeds(count)
]


@pytest.mark.parametrize(("family", "seed", "route"), CASES)
def test_every_route_gives_the_same_records_digest_and_failure(family, seed, route):
    recipe, model = random_model(seed, family=family)
    every = 1 + seed % 5 // 3
    # Three workers share most sizes unevenly, however many cores there are.
    router = ck.Router(route, workers=3)
    expected = outcome(recipe, model, ROUTES[0], every=every)
    assert differences(outcome(recipe, model, router, every=every), expected) == []
