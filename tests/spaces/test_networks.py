import numpy as np
import pandas as pd
import pytest

import cwsrkit as ck
from tests.worlds import after, now, world_of

SIZE = 12


def tangle(directed, changing):
    """The last node has no edges. Some edges are loops, and some are repeated."""
    rng, m = np.random.default_rng(3), ck.Model()
    table = pd.DataFrame(rng.integers(0, SIZE - 1, (22, 2)), columns=["source", "target"])
    nodes = m.meso("nodes", SIZE)
    x = nodes.field("v", rng.permutation(SIZE))
    net = nodes.network("net", table.assign(w=rng.integers(1, 9, 22) * 0.5), directed=directed)
    if changing:
        m.when("cut", ck.chance(0.2), net.remove())
        m.when("join", ck.chance(0.5), net.spawn(source=nodes.id, target=nodes.random(), w=x + 0.5))
    return m, nodes, x, net


def arcs(state, directed):
    listed = list(
        zip(*(state["net"][name].values.tolist() for name in ("source", "target", "w")), strict=True)
    )
    return [(a, b, w) for a, b, w in listed + [(b, a, w) for a, b, w in listed] * (not directed) if a != b]


each_kind = pytest.mark.parametrize(
    ("directed", "changing"), [(False, False), (False, True), (True, False), (True, True)]
)


@each_kind
def test_aggregates_match_a_loop_over_edges(directed, changing):
    m, nodes, x, net = tangle(directed, changing)
    nodes.derived("out", net.sum(x * net["w"] - ck.own(x)))
    nodes.derived("in", net.incoming.sum(x))
    nodes.derived("mean", net.mean(x, weights=net["w"], empty=-1))
    nodes.derived("best", x[net.argmax(x)])
    nodes.derived("any", net.random())
    world = world_of(m)
    world.run(6, record=[])
    listed, values, state = arcs(world.state, directed), now(world, "nodes.v"), world.state["nodes"]
    for node in range(SIZE):
        own, found = [(b, w) for a, b, w in listed if a == node], state.sel(nodes=node)
        assert found["out"] == sum(values[b] * w - values[node] for b, w in own)
        assert found["in"] == sum(values[a] for a, b, _ in listed if b == node)
        mean = sum(values[b] * w for b, w in own) / sum(w for _, w in own) if own else -1
        assert found["mean"].item() == pytest.approx(mean)
        np.testing.assert_equal(found["best"].item(), max((values[b] for b, _ in own), default=np.nan))
        assert found["any"].item() in dict(own) if own else found["any"].isnull()


@each_kind
def test_shortest_paths_match_floyd_warshall(directed, changing):
    m, nodes, _, net = tangle(directed, changing)
    nodes.derived("one", net.distance(to=2, cost=net["w"]))
    nodes.derived("either", net.distance(to=nodes.id < 2, cost=net["w"]))
    nodes.derived("hop", net.next_hop(to=2, cost=net["w"]))
    world = world_of(m)
    world.run(4, record=[])
    direct = np.where(np.eye(SIZE), 0, np.inf)
    for a, b, w in arcs(world.state, directed):
        direct[a, b] = min(direct[a, b], w)
    best = direct
    for via in range(SIZE):
        best = np.minimum(best, best[:, [via]] + best[[via]])
    assert now(world, "nodes.one") == best[:, 2].tolist()
    assert now(world, "nodes.either") == best[:, :2].min(1).tolist()
    for node, hop in enumerate(now(world, "nodes.hop")):
        assert np.isnan(hop) == (best[node, 2] in (0, np.inf))
        assert np.isnan(hop) or direct[node, int(hop)] + best[int(hop), 2] == best[node, 2]


def chain(directed=False):
    m = ck.Model()
    towns = m.meso("towns", list("abcd"))
    roads = towns.network("roads", [("a", "b"), ("b", "c")], directed=directed)
    towns.derived("degree", roads.count())
    return m, towns, towns.field("v", [1, 10, 100, 1000]), roads


@pytest.mark.parametrize(
    ("directed", "expected"), [(False, [11, 111, 110, 1000]), (True, [1, 11, 110, 1000])]
)
def test_a_rule_sees_an_undirected_edge_both_ways(directed, expected):
    m, _, x, roads = chain(directed)
    m.always("send", x[roads.target].add(x[roads.source]))
    assert after(m, 1, "towns.v") == expected


def test_an_undirected_edge_is_removed_if_either_way_says_so():
    m, _, x, roads = chain()
    m.when("close", x[roads.source] == 100, roads.remove())
    assert after(m, 1, "towns.degree") == [1, 1, 0, 0]


def test_a_removed_node_takes_its_edges_even_those_made_in_that_tick():
    m, towns, x, roads = chain()
    m.when("flood", x == 1, towns.remove())
    m.when("build", (x == 1000) & (ck.tick == 0), roads.spawn(source=towns.id, target="a"))
    m.when("found", ck.tick == 1, towns.spawn(v=5))
    world = world_of(m)
    world.run(3)
    assert (now(world, "roads.source"), now(world, "roads.target")) == (["b"], ["c"])
    assert now(world, "towns.degree") == [1, 1, 0, 0]


def test_a_node_with_no_neighbours_has_no_mean_and_the_error_names_it():
    m, _, x, roads = chain()
    m.when("copy", roads.mean(x) > 0, x.add(1))
    with pytest.raises(ck.TickError, match=r"(?s)towns='d'.*empty="):
        world_of(m).step()


def test_each_contact_is_its_own_chance():
    m = ck.Model()
    nodes = m.micro("nodes", 1010)
    net = nodes.network("net", [(a, b) for a in range(10) for b in range(10, 1010)])
    nodes.derived("hits", net.count(ck.chance(0.3)))
    hits = np.array(now(world_of(m), "nodes.hits")[10:])
    assert (hits.mean(), hits.var()) == pytest.approx((3, 2.1), rel=0.15)


def test_rewired_edges_stay_so_when_the_rule_is_taken_away():
    m, _, _, roads = chain()
    m.when("divert", roads["target"] == "c", roads["target"].set("d"))
    world = world_of(m)
    world.step()
    del m["divert"]
    world.update(m)
    assert now(world, "towns.degree") == [1, 2, 0, 1]


def test_an_update_to_other_edges_is_refused():
    m, towns, _, _ = chain()
    world = world_of(m)
    towns.network("roads", [("a", "b"), ("b", "c")])
    world.update(m)
    towns.network("roads", [("a", "d"), ("b", "d")])
    with pytest.raises(ck.ModelError, match="new World"):
        world.update(m)


@pytest.mark.parametrize(
    ("mistake", "fix"),
    [
        (lambda m: m["towns"].network("z", [("a", "e")]), "no entity 'e'"),
        (lambda m: m["towns"].network("z", [("a", "b", 1)]), "pairs of nodes"),
        (lambda m: m["towns"].derived("z", m["roads"].distance(to=m["towns"].id)), "one node or a condition"),
        (lambda m: m.always("z", m["roads"].spawn(source="a")), r"spawn\(target="),
        (lambda m: world_of(m).set("roads.target", "d"), "no rule changes this network"),
    ],
)
def test_a_mistake_shows_its_fix(mistake, fix):
    with pytest.raises(ck.ModelError, match=fix):
        mistake(chain()[0])


@pytest.mark.parametrize("end", ["source", "target"])
def test_an_end_cannot_be_set_by_a_rule_that_sees_its_edge_both_ways(end):
    m, nodes, x, net = tangle(directed=False, changing=False)
    with pytest.raises(ck.ModelError, match=rf"both ways.*net\.spawn\(.*{end}=\.\.\.\)"):
        m.when("rewire", x[net.source] > x[net.target], getattr(net, end).set(0))


@pytest.mark.parametrize("directed", [False, True])
def test_rewiring_keeps_the_end_that_the_rule_saw_as_the_source(directed):
    m = ck.Model()
    nodes = m.meso("nodes", 4)
    x, net = nodes.field("v", [0, 1, 2, 3]), nodes.network("net", [(0, 1), (2, 0)], directed=directed)
    moved = [net.target.set(3)] if directed else [net.remove(), net.spawn(source=net.source, target=3)]
    m.when("rewire", x[net.source] > x[net.target], *moved)
    world = world_of(m)
    world.step()
    edges = world.state["net"]
    found = sorted(zip(edges["source"].values, edges["target"].values, strict=True))
    assert found == ([(0, 1), (2, 3)] if directed else [(1, 3), (2, 3)])
