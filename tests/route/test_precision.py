"""The looser contracts."""

import math

import numpy as np
import pytest

import cwsrkit as ck
from cwsrkit.program.backend import Traits
from tests.route.scripted import routes_taken, shifted
from tests.worlds import now, world_of


def swinging(is_decided=False):
    m = ck.Model()
    nodes = m.micro("nodes", 50)
    x, n = nodes.field("x", np.linspace(0.1, 1, 50)), nodes.field("n", 0)
    m.always("swing", x.set(ck.sin(x) + 0.1 * ck.exp(-x)))
    m.when("count", x > 0.5 if is_decided else n < 1000, n.add(1))
    return m


@pytest.mark.parametrize(
    ("precision", "is_decided", "words"),
    [("bitwise", False, "no certificate"), ("bounded", True, "an inexact float would decide nodes.n")],
)
def test_xla_may_not_use_its_own_maths_where_the_contract_forbids(precision, is_decided, words):
    with pytest.raises(ck.RouteError, match=words):
        world_of(swinging(is_decided), ck.Router("jax-fast", precision=precision)).step()


@pytest.mark.parametrize(("precision", "is_decided"), [("bounded", False), ("statistical", True)])
def test_its_own_maths_stays_close(precision, is_decided):
    world = world_of(swinging(is_decided), ck.Router("jax-fast", precision=precision))
    world.run(20, record=[])
    expected = np.linspace(0.1, 1, 50).tolist()
    for _ in range(20):
        expected = [math.sin(x) + 0.1 * math.exp(-x) for x in expected]
    np.testing.assert_allclose(now(world, "nodes.x"), expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("column", "by", "route"), [("nodes.x", 1e-13, "fast"), ("nodes.x", 1e-6, "slow"), ("nodes.n", 1, "slow")]
)
def test_a_bounded_route_may_round_floats_another_way_and_no_more(machine, column, by, route):
    machine.add("fast", 1e-4, traits=Traits(contract="bounded", needs_audit=True), tamper=shifted(column, by))
    world = machine.world(model=swinging(), precision="bounded")
    world.run(5)
    assert routes_taken(world) == [route]


def test_the_routes_taken_are_logged_so_that_replay_is_exact(machine, tmp_path):
    machine.add("fast", 1e-4, traits=Traits(contract="bounded"), tamper=shifted("nodes.x", 1e-13))
    # A batch is one tick, since this route's error comes once in a batch.
    world, seen = machine.world(model=swinging(), precision="bounded", batch_s=1e-9), []
    for route in ("slow", "fast", "slow", "fast"):
        world.router.use(route)
        for _ in range(3):
            seen.append(world.digest())
            world.step()
    exact = world_of(world.model)
    exact.run(12)
    assert world.digest() != exact.digest()
    world.save(tmp_path / "world")
    loaded = ck.load(tmp_path / "world", route=ck.Router(backends=machine.backends, batch_s=1e-9))
    for one in (world, loaded):
        assert [one.branch(tick).digest() for tick in range(12)] == seen

    branch = world.branch(4)
    branch.router.use("slow"), branch.run(8)
    assert routes_taken(branch) == ["slow"]
