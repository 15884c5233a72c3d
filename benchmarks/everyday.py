"""What a user waits for: starting up, single steps, the drought on each route, and questions."""

import subprocess
import sys

import cwsrkit as ck
from benchmarks import rule_sets
from benchmarks.harness import Row, duration, limit, race, seconds

_FIRST_TICK = """
import cwsrkit as ck
m = ck.Model()
x = m.micro("nodes", 100).field("x", ck.uniform(0, 1))
m.when("grow", x < 0.5, x.add(0.1))
ck.World(m).step()
"""


def cold():
    def process(code):
        return lambda: subprocess.run([sys.executable, "-c", code], check=True)

    ours, theirs = race(process(_FIRST_TICK), process("import xarray"))
    yield limit(
        "Import and first tick, cold", duration(ours), f"import xarray {duration(theirs)}", ours / theirs, 2
    )


def steps():
    world = ck.World(rule_sets.model(*rule_sets.problem(1000, 16, 10)), seed=0)
    world.run(10_000, record=[])
    (each,) = race(lambda: [world.run(10) for _ in range(100)]) / 100
    yield Row("`run(10)` on 1,000 nodes, 10 rules, recording every field", duration(each), "", "")


def drought():
    m, digests = ck.models.drought(farms=100_000), set()
    for route in ("auto", "numpy", "simd", "threads", "active", "jax"):
        world = ck.World(m, seed=1, route=route)
        taken, log = seconds(lambda world=world: world.run(1461)), world.router.log
        digests.add(world.digest())
        title = f"Drought, 100,000 farms, 1,461 days, on `{route}`"
        yield Row(
            title,
            f"{duration(taken)}, of which {duration(log.switch_cost_s.sum())} to prepare",
            "",
            f"digest {world.digest()[:8]}",
        )
    assert len(digests) == 1, "the routes disagree"


def questions():
    world = ck.World(ck.models.drought(farms=100_000), seed=1)
    world.run(1461)
    slowest = max(seconds(lambda t=t: world.why("irrigate", farms=17, tick=t)) for t in range(1460, 0, -97))
    yield Row("`why` on the same, the slowest of 16 ticks", duration(slowest), "", "", "under 1 s")
    yield Row(
        "`contributions` of all days", duration(seconds(lambda: world.contributions("farms.soil"))), "", ""
    )
    yield Row("`firings` of all days", duration(seconds(world.firings)), "", "")
