import math

import numpy as np
import pytest

import cwsrkit as ck


def final_size(model, seeds):
    sizes = []
    for seed in range(seeds):
        world = ck.World(model, seed=seed)
        world.run(10_000, record=[], until=model["town.infected"] == 0)
        sizes.append(float(world.state["town"]["recovered"]) / model["people"].size)
    return np.mean(sizes)


def test_with_many_contacts_and_small_steps_the_final_size_is_that_of_a_mixed_population():
    model = ck.models.sir(10_000, degree=150, beta=2, gamma=1, infected=0.003, dt=0.1)
    assert final_size(model, seeds=3) == pytest.approx(0.7968, abs=0.02)


def test_with_few_contacts_the_final_size_is_that_of_bond_percolation():
    # The chance that a case infects a given contact before it recovers.
    escape = math.exp(-0.5 / 10)
    passed_on = (1 - escape) / (1 - escape * (1 - 0.2))
    size = 0.5
    for _ in range(100):
        size = 1 - 0.99 * math.exp(-10 * passed_on * size)
    model = ck.models.sir(50_000, degree=10, beta=0.5, gamma=0.2, infected=0.01)
    assert final_size(model, seeds=2) == pytest.approx(size, abs=0.01)


def test_without_edges_only_the_first_cases_fall_ill():
    town = ck.World(ck.models.sir(500, infected=0.2, edges=[]), seed=1, route="numpy").run(20)["town"]
    assert (town["susceptible"] == town["susceptible"][0]).all()
    assert (town["susceptible"] + town["infected"] + town["recovered"] == 500).all()
