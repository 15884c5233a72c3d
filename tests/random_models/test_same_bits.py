import pytest

import cwsrkit as ck
from tests.random_models.builder import random_model
from tests.random_models.generator import seeds
from tests.random_models.outcome import differences, outcome
from tests.routes import ROUTES


@pytest.mark.parametrize("route", ROUTES[1:])
@pytest.mark.parametrize("seed", seeds(12))
def test_every_route_gives_the_same_records_digest_and_failure(seed, route):
    recipe, model = random_model(seed)
    every = 1 + seed % 5 // 3
    # Three workers share most sizes unevenly, however many cores there are.
    router = ck.Router(route, workers=3)
    expected = outcome(recipe, model, ROUTES[0], every=every)
    assert differences(outcome(recipe, model, router, every=every), expected) == []
