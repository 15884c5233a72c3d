import contextlib

import numpy as np

import cwsrkit as ck
from tests.random_models.builder import cases, random_model
from tests.random_models.outcome import outcome
from tests.random_models.recipe import CATEGORIES, TOP
from tests.worlds import bits

SIZES = [1, 5, 300, 9]


def first_of(scale):
    return {} if scale == TOP else {scale: 0}


@cases(basic=16, all=5)
def test_contributions_add_up_to_the_change_of_each_total(family, seed):
    recipe, model = random_model(seed, SIZES, family)
    run = outcome(recipe, model)
    for field in (field for field in recipe.fields() if not field.target):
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


@cases(basic=8, all=1)
def test_asking_between_steps_changes_nothing_and_agrees_with_the_records(family, seed):
    recipe, model = random_model(seed, SIZES, family)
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
    for name in recipe.watches:
        assert name in repr(asked.deviation_trace(name, depth=2))
    for table in ("deviations", "alarms", "events"):
        assert getattr(asked, table).equals(getattr(quiet.world, table)), table
    assert asked.digest() == quiet.world.digest()


@cases(basic=2, all=4)
def test_a_branch_repeats_its_parent(family, seed):
    recipe, model = random_model(seed, SIZES, family)
    parent = ck.World(model, recipe.seed, route="numpy")
    with contextlib.suppress(ck.TickError):
        parent.run(2, record=[])
        parent.set("float_param", 0.75)
        parent.update(model)
        parent.run(recipe.ticks - 2, record=[])
    for tick in {parent.tick // 8, parent.tick // 2}:
        branch = parent.branch(tick=tick)
        branch.run(parent.tick - tick, record=[])
        assert branch.digest() == parent.digest()
    assert ck.compare(parent, branch).same
