"""What searches find while entities move, come and go, against plain loops."""

import itertools

import numpy as np
import pytest

import cwsrkit as ck


def after_a_tick(m, scale):
    world = ck.World(m, seed=1)
    world.step()
    return world.state[scale]


def gap(a, b, size, wrap):
    return min(abs(a - b), size - abs(a - b)) if wrap else abs(a - b)


@pytest.mark.parametrize("wrap", [False, True])
@pytest.mark.parametrize(("rows", "columns", "crowded"), [(9, 11, False), (9, 11, True), (2, 3, False)])
def test_grid_neighbours_follow_earlier_moves(rows, columns, crowded, wrap):
    rng, count = np.random.default_rng(1), rows * columns // 2
    places = rng.choice(rows * columns, 2 * count, replace=crowded)
    m = ck.Model()
    land, people = m.meso("land", ck.Grid(rows, columns, wrap=wrap)), m.micro("people", count)
    home = people.ref("home", land, people.field("start", places[:count]))
    people.field("goal", places[count:])
    people.field("seen", 0)
    people.field("cells", 0)

    @m.procedure(people, order="id")
    def look(me):
        radius, diagonal = me.id % 5, me.id % 2 == 0
        me.seen = sum(2**other.id for other in me.neighbors(home, radius=radius, diagonal=diagonal))
        me.cells = sum(
            1000 + cell.y * columns + cell.x for cell in me.home.neighbors(radius=radius, diagonal=diagonal)
        )
        me.home = land.at(me.goal)

    homes, seen, cells = list(places[:count]), [], []
    for me in range(count):
        (y, x), around = divmod(homes[me], columns), []
        for cell, (other_y, other_x) in enumerate(itertools.product(range(rows), range(columns))):
            gaps = gap(y, other_y, rows, wrap), gap(x, other_x, columns, wrap)
            around += [cell] * bool((sum(gaps) if me % 2 else max(gaps)) <= me % 5)
        seen.append(sum(2**other for other in range(count) if other != me and homes[other] in around))
        cells.append(sum(1000 + cell for cell in around if cell != homes[me]))
        homes[me] = places[count + me]
    state = after_a_tick(m, "people")
    assert (state["seen"].values.tolist(), state["cells"].values.tolist()) == (seen, cells)


@pytest.mark.parametrize("wrap", [None, (50.0, 30.0)])
@pytest.mark.parametrize("count", [5, 37, 3000])
def test_those_near_follow_earlier_moves_and_removals(count, wrap):
    rng, radius = np.random.default_rng(2), 1.5 if count > 1000 else 12.0
    points, moves = rng.uniform(0, (50, 30), (count, 2)), rng.normal(0, 20, (count, 2))
    m = ck.Model()
    birds = m.micro("birds", count)
    x, y, reach = birds.field("x", points[:, 0]), birds.field("y", points[:, 1]), m.param("reach", radius)
    birds.field("dx", moves[:, 0])
    birds.field("dy", moves[:, 1])
    birds.field("pull", 0.0)

    @m.procedure(birds, order="id")
    def look(me):
        for other, dx, dy in me.offsets(x, y, reach, wrap=wrap):
            me.pull = me.pull / 2 + other.id * dx + dy
        me.x, me.y = me.x + me.dx, me.y + me.dy
        if me.id % 7 == 3:
            me.remove()

    alive, pulls = np.ones(count, bool), np.zeros(count)
    for me in range(count):
        offsets = points - points[me]
        offsets = offsets - np.round(offsets / wrap) * wrap if wrap else offsets
        for other in np.flatnonzero(alive & (np.hypot(*offsets.T) <= radius) & (np.arange(count) != me)):
            pulls[me] = pulls[me] / 2 + other * offsets[other, 0] + offsets[other, 1]
        points[me] += moves[me]
        alive[me] = me % 7 != 3
    np.testing.assert_allclose(after_a_tick(m, "birds")["pull"], pulls[alive], atol=1e-8)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("may_change", [False, True])
def test_network_neighbours_and_edges(directed, may_change):
    edges = [(0, 1), (0, 2), (2, 1), (3, 0)]
    m = ck.Model()
    people = m.micro("people", 5)
    knows = people.network("knows", edges, directed=directed)
    weight = knows.field("weight", [1, 10, 100, 1000])
    if may_change:
        m.when("part", weight < 0, knows.remove())
    people.field("friends", 0)
    people.field("weights", 0)

    @m.procedure(people)
    def look(me):
        me.friends = sum(2**other.id for other in me.neighbors(knows))
        me.weights = sum(edge.weight for edge in me.edges(knows, incoming=True))

    arcs = [
        (a, b, 10**n) for n, edge in enumerate(edges) for a, b in ([edge] if directed else [edge, edge[::-1]])
    ]
    state = after_a_tick(m, "people")
    assert state["friends"].values.tolist() == [sum(2**b for a, b, _ in arcs if a == me) for me in range(5)]
    assert state["weights"].values.tolist() == [sum(w for _, b, w in arcs if b == me) for me in range(5)]


def test_on_a_full_grid_everyone_stays():
    world = ck.World(ck.models.schelling(4, 16, 1, 8), seed=1)
    before = world.state["people"]["home"].values
    world.run(3)
    assert (world.state["people"]["home"].values == before).all()


def test_masked_cells_are_never_found():
    mask = np.array([[True, False, True], [False, True, False]])
    m = ck.Model()
    land, people = m.meso("land", ck.Grid(2, 3, mask=mask)), m.micro("people", 1)
    home = people.ref("home", land, capacity=1)
    open_cell = land.field("open", True)
    people.field("found", 0)

    @m.procedure(people)
    def roam(me):
        me.home = me.random_empty(home)
        me.found += len(me.home.neighbors(radius=2)) + open_cell[land.random()]
        assert me.home.y == me.home.x % 2

    world = ck.World(m, seed=1)
    world.run(20)
    assert world.state["people"]["found"].item() == 3 * 20


def test_places_count_their_members_as_they_move():
    m = ck.Model()
    firms, people = m.meso("firms", ["mill", "mine"]), m.micro("people", 5)
    work = people.ref("work", firms, [None] * 5, capacity=firms.field("jobs", [1, 2]), optional=True)
    people.field("colleagues", -1)

    @m.procedure(people, order="id")
    def apply(me):
        best = None
        for firm in firms:
            if firm.has_room(work) and (best is None or firm.jobs > best.jobs):
                best = firm
        me.work = best
        if best:
            me.colleagues = len(best.members(work)) + best.count(work) - 2

    assert after_a_tick(m, "people")["colleagues"].values.tolist() == [0, 2, 0, -1, -1]
