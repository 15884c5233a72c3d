import numpy as np
import pytest

import cwsrkit as ck


def after(model, ticks, seed=1, **options):
    world = ck.World(model, seed=seed, **options)
    world.run(ticks, record=[])
    return world.state


def board(size, *rows):
    cells, middle = np.zeros((size, size), bool), size // 2
    cells[middle : middle + 3, middle : middle + 3] = [[mark == "#" for mark in row] for row in rows]
    return cells


def test_the_r_pentomino_settles_at_116_cells_in_generation_1103():
    model = ck.models.life(700, first=board(700, ".##", "##.", ".#."), wrap=False)
    population = ck.World(model, seed=1).run(1110, record=["board"])["board"]["population"]
    assert population.sel(tick=1102) != 116
    assert (population.sel(tick=slice(1103, None)) == 116).all()


def test_a_glider_moves_one_cell_each_way_in_four_ticks_and_crosses_the_edges():
    glider = board(8, ".#.", "..#", "###")
    state = after(ck.models.life(8, first=glider), 4 * 5, route="numpy")
    np.testing.assert_array_equal(state["cells"]["alive"], np.roll(glider, (5, 5), (0, 1)))


@pytest.mark.parametrize("wrap", [True, False])
def test_diffusion_conserves_heat_and_evens_it_out(wrap):
    first = np.random.default_rng(0).random((12, 12))
    heat = after(ck.models.diffusion(12, first=first, wrap=wrap), 800, route="numpy")["plate"]["heat"]
    assert float(heat.sum()) == pytest.approx(first.sum(), rel=1e-12)
    np.testing.assert_allclose(heat, first.mean(), atol=1e-5)


def test_a_point_of_heat_gains_a_variance_of_twice_the_rate_each_tick():
    point = np.zeros((41, 41))
    point[20, 20] = 1
    heat = after(ck.models.diffusion(41, 0.15, point), 20, route="numpy")["plate"]["heat"]
    assert float((heat * (heat.x - 20) ** 2).sum()) == pytest.approx(2 * 0.15 * 20)


@pytest.mark.parametrize(("density", "least", "most"), [(0.5527, 0, 3), (0.5927, 12, 28), (0.6327, 37, 40)])
def test_fire_crosses_half_of_the_forests_at_the_percolation_threshold(density, least, most):
    model, crossed = ck.models.forest_fire(100, density), 0
    for seed in range(40):
        world = ck.World(model, seed=seed, route="simd")
        world.run(10_000, record=[], until=model["forest.burning"] == 0)
        crossed += bool(world.state["forest"]["crossed"])
    assert least <= crossed <= most


def test_foragers_never_share_a_cell_and_the_frugal_survive():
    out = ck.World(ck.models.sugarscape(), seed=1, route="numpy").run(60, record=["foragers", "society"])
    homes, society = out["foragers"]["home"].to_pandas(), out["society"]
    np.testing.assert_array_equal(homes.nunique(axis=1), society["population"])
    assert 50 < society["population"][-1] < 300
    assert society["metabolism"][-1] < society["metabolism"][0] - 0.5
    assert out["foragers"]["wealth"].min() > 0


def test_sugar_stays_within_the_fertility_and_foragers_within_their_vision():
    out = ck.World(ck.models.sugarscape(20, 60, vision=2), seed=1, route="numpy").run(20)
    assert ((out["land"]["sugar"] >= 0) & (out["land"]["sugar"] <= out["land"]["fertility"])).all()
    y, x = np.divmod(out["foragers"]["home"].values.astype(float), 20)
    assert np.nanmax(abs(np.diff(y, axis=0)) + abs(np.diff(x, axis=0))) == 2
