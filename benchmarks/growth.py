"""Everything that a user does with a model, at one size and at ten times that size."""

import contextlib
import gc
import sys
import tempfile
import time
from pathlib import Path

import cwsrkit as ck
from benchmarks import scales
from benchmarks.harness import Row, duration

_TICKS = 12
# Under this, a time says more about the machine's noise than about growth.
_SHORTEST_S = 0.02


def _nodes():
    m = ck.Model()
    nodes = m.micro("nodes", 101)
    return m, nodes, nodes.field("x", ck.uniform(0, 1), range=(0, 1))


def timed_rules(count):
    m, _, x = _nodes()
    options = [{}, {"cooldown": 2}, {"after": 3, "overlap": False}, {"threshold": 0.1}]
    for n in range(count):
        m.when(f"r{n}", (x > n / count / 2) & ck.chance(0.5), x.add((-1) ** n / count), **options[n % 4])
    return m


def fields(count):
    m, nodes, x = _nodes()
    m.always("follow", x.add(0.01), *(nodes.field(f"f{n}", 0.0).add(x) for n in range(count)))
    return m


def formulas(count):
    m, nodes, x = _nodes()
    last = x
    for n in range(count):
        last = nodes.derived(f"d{n}", 0.5 * last + m.param(f"p{n}", 0.1))
    m.always("close", x.set(last))
    return m


def many_scales(count):
    m, _, x = _nodes()
    for n in range(count):
        y = m.meso(f"s{n}", 7).field("y", ck.uniform(0, 1))
        m.always(f"r{n}", y.add(0.1 * (ck.mean(x) - y)))
        m.always(f"back{n}", x.add(0.001 * (ck.mean(y) - x)))
    return m


def watches(count):
    m, nodes, x = _nodes()
    for n in range(count):
        y = nodes.field(f"y{n}", 0.0)
        m.when(f"r{n}", m.track(f"t{n}", y, window=4).mean < x, y.add(0.1))
        m.watch(f"w{n}", y, 0.5)
    return m


# The model of a size, its smaller size, and a field to ask about.
MODELS = {
    "rules with draws, delays and cooldowns": (timed_rules, 200, "nodes.x"),
    "fields": (fields, 1_000, "nodes.x"),
    "formulas and parameters in a chain": (formulas, 200, "nodes.x"),
    "scales": (many_scales, 30, "nodes.x"),
    "tracks and watches": (watches, 50, "nodes.y0"),
    "people in three scales": (lambda people: scales.model(people, 1_001), 999_983, "people.hunger"),
    "farms in the drought": (lambda farms: ck.models.drought(farms=farms), 100_003, "farms.soil"),
    "nodes of a network": (ck.models.sir, 50_021, "people.health"),
    "birds": (lambda birds: ck.models.flocking(7 * birds**0.5, birds, 5), 20_011, "birds.x"),
}


def _tasks(make, size, field, folder):
    """Seconds, by task."""
    times = {}

    @contextlib.contextmanager
    def timed(task):
        gc.collect()
        began = time.perf_counter()
        yield
        times[task] = time.perf_counter() - began

    with timed("declaring"):
        m = make(size)
    with timed("a World"):
        world = ck.World(m, seed=0)
    with timed("the first run"):
        world.run(_TICKS, record=[])
    with timed("a recorded run"):
        world.run(_TICKS)
    with timed("`state` and `digest`"):
        world.state, world.digest()
    with timed("`why`"):
        str(world.why(field, **{field.partition(".")[0]: 1}, tick=3))
    with timed("`contributions`"):
        world.contributions(field) if field != "people.health" else world.firings()
    with timed("`branch` and `update`"):
        world.branch(tick=5).update(m)
    with timed("`save`"):
        world.save(folder / f"{size}.zarr")
    with timed("a dashboard"):
        world.dashboard().__panel__().get_root()
    # A procedure is neither stored nor written as text, and a script's length is limited.
    with contextlib.suppress(ck.StoreError), timed("`load`"):
        ck.load(folder / f"{size}.zarr")
    with contextlib.suppress(ck.ModelError), timed("to `.ws` and back"):
        ck.parse(m.to_ws())
    return times


def growth(names=()):
    for name, (make, size, field) in MODELS.items():
        if names and name not in names:
            continue
        with tempfile.TemporaryDirectory() as folder:
            _, small, large = (_tasks(make, n, field, Path(folder)) for n in (size // 10, size, 10 * size))
        ratios = {task: large[task] / max(small[task], _SHORTEST_S) for task in large}
        print(
            *(f"{task} {small[task]:.2f} to {large[task]:.2f} s" for task in large), sep="; ", file=sys.stderr
        )
        slowest, steepest = max(large, key=large.get), max(ratios, key=ratios.get)
        yield Row(
            f"{10 * size:,} {name}: {len(large)} tasks",
            f"{duration(sum(large.values()))}; {slowest} {duration(large[slowest])}",
            f"a tenth of the size, {duration(sum(small[task] for task in large))}",
            f"{steepest} grows most, {ratios[steepest]:.0f}×",
        )
