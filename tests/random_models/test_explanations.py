import numpy as np
import pytest

import cwsrkit as ck
from tests.random_models.builder import random_model
from tests.random_models.generator import seeds
from tests.random_models.outcome import outcome
from tests.random_models.recipe import CATEGORIES, TOP
from tests.worlds import bits

SIZES = [1, 5, 300, 9]


def first_of(scale):
    return {} if scale == TOP else {scale: 0}


@pytest.mark.parametrize("seed", seeds(16))
def test_contributions_add_up_to_the_change_of_each_total(seed):
    recipe, model = random_model(seed, SIZES)
    run = outcome(recipe, model)
    for field in recipe.fields():
        column = run.column(field.name).reshape(run.world.tick + 1, -1)
        causes = run.world.contributions(field.name).values
        if field.kind == "category":
            change = np.diff((column[..., None] == np.array(CATEGORIES)).sum(axis=1), axis=0)
        else:
            change = np.diff(column.astype(float if field.kind == "float" else int), axis=0).sum(axis=1)
        if field.kind != "float":
            assert causes.sum(axis=1).tolist() == change.tolist(), field.name
        elif (size := max(abs(column).max(), abs(causes).max(initial=1))) < 1e300:
            np.testing.assert_allclose(causes.sum(axis=1), change, atol=1e-10 * size, err_msg=field.name)


@pytest.mark.parametrize("seed", seeds(8))
def test_asking_between_steps_changes_nothing_and_agrees_with_the_records(seed):
    recipe, model = random_model(seed, SIZES)
    quiet = outcome(recipe, model)
    asked = ck.World(model, recipe.seed, route="numpy")
    for tick in range(quiet.world.tick):
        asked.step()
        if tick in (0, 2):
            firings = asked.firings(tick=tick)
            for rule in recipe.rules:
                answer = asked.why(rule.name, **first_of(rule.scale))
                assert rule.name in repr(answer)
                assert answer.fired <= firings.sel(rule=rule.name)
            asked.branch(tick=0, seed=seed + 1).digest()
    for name, item in recipe.quantities.items():
        assert bits(asked.history(name)) == bits(quiet.column(name)), name
        if asked.tick:
            assert name in repr(asked.why(name, tick=0, **first_of(item.scale)))
    assert asked.digest() == quiet.world.digest()
