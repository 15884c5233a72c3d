"""How fast WorldScript is read, written and refused, and whether a model runs as fast after the trip."""

import contextlib

import numpy as np

import cwsrkit as ck
from benchmarks.harness import Row, duration, limit, race, seconds
from cwsrkit.model.declarations import ProcedureDeclaration
from cwsrkit.script import source

TICKS = 20


def _rules(count):
    m = ck.Model()
    nodes = m.micro("nodes", 1000)
    fields = [nodes.field(f"f{place}", 0.5, range=(0, 1)) for place in range(20)]
    for place in range(count):
        a, b, c = (fields[place * stride % 20] for stride in (1, 3, 7))
        m.when(f"r{place}", (a > place / count) & (b < 0.7), c.add(0.01), threshold=0.1)
    return m


def _numbers(count):
    m = ck.Model()
    m.micro("nodes", count).field("x", np.random.default_rng(1).random(count))
    return m


def _both_ways(workload, declare, size):
    model = declare(size)
    text = model.to_ws()
    reading, declaring, writing = race(lambda: ck.parse(text), lambda: declare(size), model.to_ws, repeats=3)
    yield Row(
        f"Read {size:,} {workload}",
        duration(reading),
        f"declared in Python {duration(declaring)}",
        f"{len(text) / reading / 1e6:.2g} MB/s",
    )
    yield Row(f"Write {size:,} {workload}", duration(writing), "", f"{len(text) / writing / 1e6:.2g} MB/s")


def text():
    ck.parse("Scale first")
    for size in (300, 3000):
        yield from _both_ways("rules", _rules, size)
    for size in (100_000, 1_000_000):
        yield from _both_ways("numbers", _numbers, size)


def _refuse(script):
    with contextlib.suppress(ck.ModelError):
        ck.parse(script)
        raise AssertionError("a script past a limit was read")


def refusals():
    ck.parse("Scale first")
    scripts = {
        "characters": "#" * (source.MOST_CHARACTERS + 1),
        "words": "Let a = 1" + " + 1" * 1_000_000,
        "statements": "Let a = 1\n" * 1_000_000,
        "brackets": "Let a = " + "(" * 1_000_000,
    }
    for what, script in scripts.items():
        taken = np.median([seconds(lambda script=script: _refuse(script)) for _ in range(3)])
        yield Row(f"Refuse a script of too many {what}", duration(taken), "", "")


def _trip(model):
    worlds = [ck.World(each, seed=1, route="numpy") for each in (ck.parse(model.to_ws()), model)]
    runs = [lambda world=world: world.run(TICKS, record=[]) for world in worlds]
    race(*runs, repeats=1)
    times = race(*runs)
    if worlds[0].digest() != worlds[1].digest():
        raise AssertionError(f"{model.name} changed on the trip to WorldScript and back")
    return times


def round_trip():
    """Every declarative gallery model at its usual size, on NumPy, in turns with its copy."""
    models = [getattr(ck.models, name)() for name in ck.models.__all__]
    times = {model.name: _trip(model) for model in models if not model.snapshot().all(ProcedureDeclaration)}
    slowest = max(times, key=lambda name: times[name][0] / times[name][1])
    for workload, (ours, theirs) in (
        (f"{TICKS} ticks of each of {len(times)} gallery models, read back from text", sum(times.values())),
        (f"The same for the one that lost most, {slowest}", times[slowest]),
    ):
        yield limit(workload, duration(ours), f"the original {duration(theirs)}", ours / theirs, 1.1)
