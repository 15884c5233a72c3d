"""Each step is read from the kit's own state, so a last bit that is left open cannot grow over the ticks."""

import math

import numpy as np
import pytest

from tests.random_models.builder import random_model
from tests.random_models.generator import OPERATIONS, SMALL_SIZES, generate, seeds
from tests.random_models.outcome import outcome
from tests.random_models.plain_maths import unknown
from tests.random_models.reference import Snapshot, TickFails

VARIANTS = 24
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


def step(snapshot):
    try:
        return {"failed": [False], **snapshot.next_state(), **{k: [n] for k, n in snapshot.firings().items()}}
    except TickFails:
        return FAILED


@pytest.mark.parametrize("seed", seeds(60))
def test_a_small_model_does_what_plain_python_says(seed):
    recipe, model = random_model(seed, SMALL_SIZES)
    run = outcome(recipe, model)
    columns = {name: run.column(name) for name in recipe.quantities}
    shown = [
        {name: np.atleast_1d(column[tick]).tolist() for name, column in columns.items()}
        for tick in range(run.world.tick + 1)
    ]
    states = [{field.name: row[field.name] for field in recipe.fields()} for row in shown]
    firings = run.world.firings().to_pandas()

    assert disagreements(states[0], lambda v: Snapshot(recipe, 0, {}, v).first_state()) == {}
    for tick, state in enumerate(states):

        def snapshot(variant, tick=tick, state=state):
            return Snapshot(recipe, tick, state, variant)

        assert disagreements(shown[tick], lambda v: snapshot(v).readings()) == {}, f"at tick {tick}"
        if tick < run.world.tick:
            found = {"failed": [False], **states[tick + 1], **{k: [n] for k, n in firings.loc[tick].items()}}
            assert disagreements(found, lambda v: step(snapshot(v))) == {}, f"from tick {tick}"
        elif run.failure:
            assert disagreements(FAILED, lambda v: step(snapshot(v))) == {}, run.failure


def test_the_usual_models_use_every_operation():
    used = {(term.kind, term.op) for seed in range(60) for term in generate(seed, SMALL_SIZES).terms()}
    offered = {(kind, op) for kind, ops in OPERATIONS.items() for op in ops if op != "is"}
    assert offered - used == set()


def test_most_random_models_run_to_their_end_and_some_fail():
    failures = sum(outcome(*random_model(seed, SMALL_SIZES)).failure is not None for seed in range(30))
    assert 1 <= failures <= 12
