"""Each step is read from the kit's own state, so a last bit that is left open cannot grow over the ticks."""

import functools
import math

import numpy as np

from tests.random_models.builder import cases, generate, random_model
from tests.random_models.engine_generator import DEVIATIONS, TRENDS
from tests.random_models.generator import OPERATIONS, SMALL_SIZES
from tests.random_models.outcome import outcome
from tests.random_models.plain_maths import unknown
from tests.random_models.reference import Snapshot, TickFails
from tests.random_models.reference_step import Step

VARIANTS = 24
ENGINE_MODELS = 30
FAILED = {"failed": [True]}


def same(found, expected):
    if unknown(found) or unknown(expected):
        return unknown(found) and unknown(expected)
    # An integer column with a missing value is shown as floats.
    return found == (float(expected) if isinstance(found, float) else expected)


def is_among(found, readings):
    if any(same(found, reading) for reading in readings):
        return True
    known = [x for x in readings if isinstance(x, int | float) and math.isfinite(x)]
    return bool(known) and not unknown(found) and min(known) <= found <= max(known)


def disagreements(found, read):
    """What lies outside all that the meaning allows. Most values match the first reading to the bit."""
    doubts = {(name, id): [] for name, values in found.items() for id in range(len(values))}
    for variant in range(VARIANTS):
        expected = read(variant)
        for (name, id), readings in list(doubts.items()):
            readings += expected[name][id : id + 1] if name in expected else []
            if is_among(found[name][id], readings):
                del doubts[name, id]
        if not doubts:
            break
    return {key: (found[key[0]][key[1]], readings[:1]) for key, readings in doubts.items()}


def follower(recipe, states):
    """Snapshots of the kit's states, each with the past that the reference itself kept, and their steps."""

    @functools.cache
    def snapshot(tick, variant):
        pasts = (taken(tick - 1, other)[1] for other in (variant, *range(VARIANTS)))
        return Snapshot(recipe, tick, states[tick], variant, next(filter(None, pasts)) if tick else None)

    @functools.cache
    def taken(tick, variant):
        try:
            step = Step(snapshot(tick, variant))
        except TickFails:
            return FAILED, None
        return {"failed": [False], **step.state, **{k: [n] for k, n in step.firings.items()}}, step.past

    return snapshot, lambda tick, variant: taken(tick, variant)[0]


@cases(basic=60, engines=ENGINE_MODELS)
def test_a_small_model_does_what_plain_python_says(family, seed):
    recipe, model = random_model(seed, SMALL_SIZES, family)
    run = outcome(recipe, model)
    columns = {name: run.column(name) for name in recipe.quantities}
    shown = [
        {name: np.atleast_1d(column[tick]).tolist() for name, column in columns.items()}
        for tick in range(run.world.tick + 1)
    ]
    states = [{field.name: row[field.name] for field in recipe.fields()} for row in shown]
    firings = run.world.firings().to_pandas()

    assert disagreements(states[0], lambda v: Snapshot(recipe, 0, {}, v).first_state()) == {}
    snapshot, step = follower(recipe, states)
    for tick, row in enumerate(shown):
        assert disagreements(row, lambda v, t=tick: snapshot(t, v).readings()) == {}, f"at tick {tick}"
        if tick < run.world.tick:
            found = {"failed": [False], **states[tick + 1], **{k: [n] for k, n in firings.loc[tick].items()}}
            assert disagreements(found, functools.partial(step, tick)) == {}, f"from tick {tick}"
        elif run.failure:
            assert disagreements(FAILED, functools.partial(step, tick)) == {}, run.failure


def test_the_usual_models_use_every_operation():
    used = {(term.kind, term.op) for seed in range(60) for term in generate(seed, SMALL_SIZES).terms()}
    offered = {(kind, op) for kind, ops in OPERATIONS.items() for op in ops if op != "is"}
    assert offered - used == set()


def test_the_usual_models_use_every_engine():
    recipes = [generate(seed, SMALL_SIZES, "engines") for seed in range(ENGINE_MODELS)]
    rules = [rule for recipe in recipes for rule in recipe.rules]
    terms = [term for recipe in recipes for term in recipe.terms()]
    assert {term.op for term in terms} >= {"through", "entry", "interp", "fuse", "down", "happened", "random"}
    assert {term.options.get("statistic") for term in terms} >= {*TRENDS, *DEVIATIONS}
    for option in ("otherwise", "emits", "cancels", "rising", "cooldown"):
        assert any(getattr(rule, option) for rule in rules), option
    delays = {(rule.after.op == "value", bool(rule.overlap)) for rule in rules if rule.after}
    deals = {(len(rule.transfers), rule.transfers[0].partial) for rule in rules if rule.transfers}
    assert len(delays) == 4
    assert deals == {(1, False), (1, True), (2, False)}
    assert {c.mode for recipe in recipes for c in recipe.constraints} == {"bias", "limit", "redirect"}
    assert len({watch.strategy for recipe in recipes for watch in recipe.watches.values()}) == 6
    assert any(32 < track.window < recipe.ticks for recipe in recipes for track in recipe.tracks.values())


def test_most_random_models_run_to_their_end_and_some_fail():
    failures = sum(outcome(*random_model(seed, SMALL_SIZES)).failure is not None for seed in range(30))
    assert 1 <= failures <= 12
