"""`auto` against the fixed routes, and `active` against `threads`."""

import functools

import numpy as np
import pandas as pd

import cwsrkit as ck
from benchmarks import rule_sets, scales
from benchmarks.harness import Row, duration, limit, race, seconds, speedup

_SAMPLE_S, _SETTLING_S = 0.2, 3.0


def can_run(route):
    try:
        ck.World(ck.models.life(8), 0, route=route).step()
    except ck.RouteError:
        return False
    return True


@functools.cache
def fixed_routes():
    return [route for route in ("simd", "threads", "active", "jax", "gpu") if can_run(route)]


def tick_seconds(world, least_s=_SAMPLE_S):
    """Of a prepared route, over a run that is long enough to time. A world at rest never takes that long."""
    world.run(2, record=[])
    ticks = 2
    while (taken := seconds(functools.partial(world.run, ticks, record=[]))) < least_s / 2 and ticks < 10**6:
        ticks = max(2 * ticks, min(30 * ticks, int(ticks * least_s / taken)))
    return taken / ticks


def _branch_on(route, world):
    branch = world.branch()
    branch.router.use(route)
    return branch


def tides(nodes, busy_share, storm):
    """A share of the nodes is always restless, and all are in ticks where `storm` holds."""
    m = ck.Model("tides")
    node = m.micro("nodes", nodes)
    rng = np.random.default_rng(0)
    restless = node.field("restless", rng.permutation(nodes) < round(busy_share * nodes)) | storm
    stock, debt = node.field("stock", rng.random(nodes)), node.field("debt", rng.random(nodes))
    m.when("gather", restless & (stock < 1), stock.add(0.13), debt.add(0.01))
    m.when("repay", restless & (stock >= 1), stock.add(-0.9), debt.set(debt * 0.5))
    return m


def sparse(nodes=1_000_000):
    workloads = {
        "scattered nodes, two rules": tides(nodes, 0.001, False),
        "news along a shuffled ring": ck.models.cascade(nodes, 0.001),
        "news across a grid": ck.models.cascade(nodes, 0.001, grid=True),
    }
    for title, m in workloads.items():
        worlds = [ck.World(m, 0, route=route) for route in ("active", "threads")]
        runs = [functools.partial(world.run, 300, record=[]) for world in worlds]
        race(*runs, repeats=1)
        ours, theirs = race(*runs) / 300
        assert worlds[0].digest() == worlds[1].digest()
        yield speedup(f"`active`, 0.1% of {nodes:,} active: {title}, a tick", ours, "`threads`", theirs, 10)


def phases(nodes=1_000_000, calm=30_000, stormy=1_500):
    """Hindsight takes each phase on its best fixed route, and switches on the very tick."""
    m = tides(nodes, 0.001, (ck.tick >= calm) & (ck.tick < calm + stormy))
    forever = tides(nodes, 0.001, True)
    paces = pd.DataFrame(
        {
            route: [tick_seconds(ck.World(each, 0, route=route)) for each in (m, forever)]
            for route in fixed_routes()
        }
    )
    (in_calm, in_storm), digests = paces.idxmin(axis=1), set()

    def run(*schedule):
        world = ck.World(m, 0)
        for route, ticks in schedule:
            world.router.use(route)
            world.run(ticks, record=[])
        digests.add(world.digest())

    automatic = functools.partial(run, ("auto", 2 * calm + stormy))
    first = seconds(automatic)
    settled, hindsight = race(automatic, lambda: run((in_calm, calm), (in_storm, stormy), (in_calm, calm)))
    assert len(digests) == 1
    for title, taken in (("the first time", first), ("settled", settled)):
        share = hindsight / taken
        verdict = f"90%{'' if share >= 0.9 else ', **missed**'}"
        title = f"`auto` on {nodes:,} nodes that turn sparse, dense and sparse, {title}"
        yield Row(title, duration(taken), f"hindsight {duration(hindsight)}", f"{share:.0%}", verdict)
    fixed = paces.T @ [2 * calm, stormy]
    title = "The same, against the best fixed route at its pace in each phase"
    yield speedup(title, settled, f"`{fixed.idxmin()}`", fixed.min(), 1)


def _settled(title, m):
    """Activity drifts, so the fixed routes start from where `auto` has settled."""
    ours = ck.World(m, 0)
    ours.run(int(_SETTLING_S / tick_seconds(_branch_on("threads", ours))), record=[])
    paces = {route: tick_seconds(_branch_on(route, ours)) for route in fixed_routes()}
    best = min(paces, key=paces.get)
    worlds, ticks = [ours, _branch_on(best, ours)], min(max(5, int(_SAMPLE_S / paces[best])), 10**6)
    runs = [functools.partial(world.run, ticks, record=[]) for world in worlds]
    race(*runs, repeats=2)
    before = ours.router.log["overhead_s"].sum()
    auto_s, fixed_s = race(*runs, repeats=7)
    overhead_s = ours.router.log["overhead_s"].sum() - before
    assert ours.digest() == worlds[1].digest()
    route, share = ours.router.log["route"].iloc[-1], overhead_s / (7 * auto_s)
    taken = f"{duration(auto_s / ticks)} on `{route}`, {share:.1%} planning"
    return limit(f"`auto` on {title}", taken, f"`{best}` {duration(fixed_s / ticks)}", auto_s / fixed_s, 1.1)


def _short(title, m, ticks=10_000):
    """These come to rest, after which `active` has nothing to do, so each run is of a new world."""

    def run(route):
        ck.World(m, 0, route=route).run(ticks, record=[])

    runs = {route: functools.partial(run, route) for route in ("auto", *fixed_routes())}
    race(*runs.values(), repeats=3)
    ours, *fixed = race(*runs.values(), repeats=15)
    best = f"`{fixed_routes()[np.argmin(fixed)]}` {duration(min(fixed))}"
    return limit(
        f"`auto` on {title}: a new World and {ticks:,} ticks", duration(ours), best, ours / min(fixed), 1.1
    )


def auto():
    def rules(*size):
        return lambda: rule_sets.model(*rule_sets.problem(*size))

    yield _short("one node, 200 rules", rules(1, 16, 200)())
    yield _short("1,000 nodes, 10 rules", rules(1000, 16, 10)())
    workloads = {
        "100,000 nodes, 100 rules": rules(100_000, 16, 100),
        "three scales, 1,000,000 people": lambda: scales.model(1_000_000, 100),
        "diffusion on 2,048 by 2,048": lambda: ck.models.diffusion(2048),
        "Life on 2,048 by 2,048": lambda: ck.models.life(2048),
        "0.1% of 1,000,000 nodes active": lambda: ck.models.cascade(1_000_000, 0.001),
    }
    for title, model in workloads.items():
        yield _settled(title, model())


def planning(calls=20_000):
    world = ck.World(rule_sets.model(*rule_sets.problem(1000, 16, 10)), seed=0)
    race(lambda: [world.step() for _ in range(calls)], repeats=1)
    before = world.router.log["overhead_s"].sum()
    (each,) = race(lambda: [world.step() for _ in range(calls)], repeats=5) / calls
    planned = (world.router.log["overhead_s"].sum() - before) / (5 * calls)
    verdict = f"under 5 µs{'' if planned < 5e-6 else ', **missed**'}"
    yield Row(
        "`step()` on 1,000 nodes, 10 rules", duration(each), "", f"{duration(planned)} planning", verdict
    )
