import itertools

import numpy as np
import pytest
import xarray as xr

import cwsrkit as ck
from tests.worlds import after, now, world_of


def neighbours(mask, y, x, wrap, radius, diagonal):
    def gap(a, b, length):
        return min(abs(a - b), length - abs(a - b)) if wrap else abs(a - b)

    combine, (rows, columns) = max if diagonal else sum, mask.shape
    return [
        (j, i)
        for j, i in np.argwhere(mask).tolist()
        if 0 < combine([gap(j, y, rows), gap(i, x, columns)]) <= radius
    ]


@pytest.mark.parametrize("wrap", [False, True])
@pytest.mark.parametrize(("radius", "diagonal"), [(1, True), (2, False)])
@pytest.mark.parametrize(
    ("shape", "share"), [((1, 1), 1), ((1, 5), 1), ((4, 1), 1), ((2, 2), 1), ((5, 6), 1), ((5, 6), 0.4)]
)
def test_aggregates_match_a_loop_over_cells(shape, share, radius, diagonal, wrap):
    rng, m = np.random.default_rng(1), ck.Model()
    mask, values = rng.random(shape) < share, rng.permutation(shape[0] * shape[1]).reshape(shape) - 7
    land = m.meso("land", ck.Grid(*shape, wrap=wrap, mask=mask))
    h, around = land.field("h", values), land.neighbors(radius, diagonal)
    formulas = {
        "sum": (around.sum(h), lambda xs, own: sum(xs)),
        "size": (around.count(), lambda xs, own: len(xs)),
        "higher": (around.count(h > ck.own(h)), lambda xs, own: sum(x > own for x in xs)),
        "mean": (around.mean(h), lambda xs, own: np.mean(xs) if xs else np.nan),
        "min": (around.min(h), lambda xs, own: min(xs, default=np.nan)),
        "max": (around.max(h, h < 3, empty=99), lambda xs, own: max((x for x in xs if x < 3), default=99)),
        "best": (h[around.argmax(h)], lambda xs, own: max(xs, default=np.nan)),
        "worst": (h[around.argmin(h)], lambda xs, own: min(xs, default=np.nan)),
    }
    for name, (formula, _) in formulas.items():
        land.derived(name, formula)
    state = world_of(m).state["land"]
    for name, (_, plain) in formulas.items():
        expected = np.full(shape, np.nan)
        for y, x in np.argwhere(mask).tolist():
            found = neighbours(mask, y, x, wrap, radius, diagonal)
            expected[y, x] = plain([values[cell] for cell in found], values[y, x])
        np.testing.assert_allclose(state[name].values, expected, err_msg=name)


@pytest.mark.parametrize("wrap", [False, True])
@pytest.mark.parametrize("shape", [(1, 1), (1, 4), (3, 4)])
def test_shift_has_the_sign_of_xarray(shape, wrap):
    data, m = xr.DataArray(np.arange(1.0, 1 + np.prod(shape)).reshape(shape), dims=("y", "x")), ck.Model()
    land = m.meso("land", ck.Grid(*shape, wrap=wrap))
    h, cases = land.field("h", data), list(itertools.product([0, 1, -2], [0, -1, 5], [0, -1.5]))
    for place, (y, x, fill) in enumerate(cases):
        land.derived(f"s{place}", (h + 1).shift(y=y, x=x, fill=fill))
    state = world_of(m).state["land"]
    for place, (y, x, fill) in enumerate(cases):
        expected = (data + 1).roll(y=y, x=x) if wrap else (data + 1).shift(y=y, x=x, fill_value=fill)
        assert state[f"s{place}"].values.tolist() == expected.values.tolist(), (y, x, fill)


def relief():
    return xr.DataArray([[1, 2, np.nan], [4, 5, 6]], coords={"lat": [52.5, 51.5], "lon": [10, 20, 30]})


def test_a_grid_from_data_is_aligned_selected_and_masked_by_its_coordinates():
    m = ck.Model()
    land = m.meso("land", ck.Grid.like(relief()))
    h = land.field("h", relief().sortby("lat").T)
    land.derived("around", land.neighbors().sum(h))
    land.derived("east", h.shift(x=-1, fill=-1))
    m.when("rise", land.y > 52, h.add(land.x))
    world = world_of(m)
    np.testing.assert_equal(now(world, "land.around"), [[11, 16, np.nan], [8, 13, 7]])
    np.testing.assert_equal(now(world, "land.east"), [[2, -1, np.nan], [5, 6, -1]])
    world.step()
    world.set(h, 0.0, lat=51.5, lon=[10, 30])
    np.testing.assert_equal(now(world, "land.h"), [[11, 22, np.nan], [0, 5, 0]])
    assert world.history(h, lat=52.5, lon=20).values.tolist() == [2, 22]
    assert world.contributions(h).to_pandas().loc[0].to_dict() == {"rise": 30, "(outside)": -10}
    assert world.why("rise", lat=52.5, lon=10).fired and not world.why("rise", lat=51.5, lon=10).fired


def test_a_glider_crosses_the_seam_of_a_wrapped_grid():
    first, m = np.zeros((6, 7), bool), ck.Model()
    first[[0, 1, 2, 2, 2], [1, 2, 0, 1, 2]] = True
    land = m.micro("land", ck.Grid(6, 7, wrap=True))
    alive = land.field("alive", first)
    count = land.neighbors().count(alive)
    m.always("live", alive.set((count == 3) | (alive & (count == 2))))
    assert after(m, 20, "land.alive") == np.roll(first, (5, 5), (0, 1)).tolist()


def test_a_draw_in_an_aggregate_is_made_for_each_pair():
    m = ck.Model()
    land = m.micro("land", ck.Grid(60, 60, wrap=True))
    land.derived("hits", land.neighbors().count(ck.chance(0.25)))
    hits = world_of(m).state["land"]["hits"].values
    assert (hits.mean(), hits.var()) == pytest.approx((8 * 0.25, 8 * 0.25 * 0.75), rel=0.08)
    assert abs(np.corrcoef(hits.ravel(), np.roll(hits, 1, 1).ravel())[0, 1]) < 0.08


@pytest.mark.parametrize("pick", [lambda around: around.random(), lambda around: around.argmax(1)])
def test_random_neighbours_and_ties_favour_no_direction(pick):
    m = ck.Model()
    land = m.micro("land", ck.Grid(60, 60, wrap=True))
    land.derived("picked", pick(land.neighbors(diagonal=False)))
    picked, (y, x) = world_of(m).state["land"]["picked"].values, np.indices((60, 60))
    steps, counts = np.unique((picked // 60 - y) % 60 * 60 + (picked - x) % 60, return_counts=True)
    assert steps.tolist() == [1, 59, 60, 59 * 60]
    assert counts == pytest.approx(900, abs=110)


def test_walkers_on_one_cell_draw_their_own_steps_and_avoid_masked_cells():
    m = ck.Model()
    land = m.meso("land", ck.Grid.like(relief()))
    home = m.micro("ants", 200).ref("home", land, 1)
    m.always("walk", home.set(land.neighbors().random(of=home)))
    assert set(after(m, 1, "ants.home")) == {0, 3, 4, 5}


def test_an_update_that_would_undo_a_cell_s_change_of_owner_is_refused():
    m = ck.Model()
    land = m.meso("land", ck.Grid(2, 2), within=m.meso("farms", 2))
    m.when("sell", land.x == 0, land.parent.set(1))
    world = world_of(m)
    world.step()
    assert now(world, "land.parent") == [[1, 0], [1, 1]]
    m = ck.Model()
    m.meso("land", ck.Grid(2, 2), within=m.meso("farms", 2))
    with pytest.raises(ck.ModelError, match="Keep a rule that sets land.parent"):
        world.update(m)


@pytest.mark.parametrize("grid", [ck.Grid(2, 2, mask=np.eye(2, dtype=bool)), ck.Grid(1, 2)])
def test_an_update_that_takes_away_cells_that_are_pointed_at_is_refused(grid):
    def model(grid, cell):
        m = ck.Model()
        m.micro("ants", 3).ref("home", m.meso("land", grid), cell)
        return m

    with pytest.raises(ck.ModelError, match="land now has other entities"):
        world_of(model(ck.Grid(2, 2), 2)).update(model(grid, 0))


@pytest.mark.parametrize(
    ("mistake", "fix"),
    [
        (lambda m: ck.Grid(0, 3), "whole numbers of rows"),
        (lambda m: ck.Grid(2, 2, mask=np.ones((3, 2), bool)), r"mask= must be \(2, 2\)"),
        (lambda m: ck.Grid.like(relief()[0]), "two dimensions"),
        (lambda m: m["ants"].neighbors(), "ck.Grid"),
        (lambda m: m["land"].neighbors(0), "from 1 to"),
        (lambda m: m["land"].field("z", np.zeros((3, 2))), "2 by 3"),
        (lambda m: m["land"].field("z", relief().assign_coords(lon=[1, 2, 3])), "Grid.like"),
        (lambda m: m["ants"].derived("z", m["ants"].id.shift(x=1)), "ck.Grid"),
        (lambda m: m["land"].derived("z", ck.own(m["land.h"])), "Leave ck.own out"),
        (lambda m: m["land"].derived("z", m["land"].neighbors().sum(m["ants"].id)), "belongs to ants"),
        (lambda m: m["ants"].ref("z", m["land"], 2), "masked out"),
        (lambda m: m.when("z", m["land.h"] > 1, m["land"].remove()), "scale with a count"),
        (lambda m: world_of(m).set("land.h", 1.0, lat=3), "has no entity 3"),
        (lambda m: world_of(m).set("land.h", 1.0, lat=52.5, lon=30), "masked out"),
    ],
)
def test_a_mistake_shows_its_fix(mistake, fix):
    m = ck.Model()
    m.meso("land", ck.Grid.like(relief())).field("h", relief())
    m.micro("ants", 3)
    with pytest.raises(ck.ModelError, match=fix):
        mistake(m)
