"""Many rules on many nodes, few rules on few, and an edit."""

import functools
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait

import jax
import numpy as np
import psutil

import cwsrkit as ck
from benchmarks import rule_sets
from benchmarks.harness import Row, agree, duration, limit, race, seconds, speedup


def _against_peers(title, nodes, fields, count, graded, ticks, numpy_ticks=0):
    first, rules = rule_sets.problem(nodes, fields, count)
    world = ck.World(rule_sets.model(first, rules, graded), seed=0)
    by_hand, on_device = rule_sets.jax_run(rules, graded, ticks), jax.device_put(first)
    world.run(ticks, record=[])
    for ours, theirs in zip(rule_sets.columns(world), by_hand(on_device), strict=True):
        agree(ours, theirs, share=0.9999)
    contenders = [lambda: world.run(ticks, record=[]), lambda: by_hand(on_device)]
    if numpy_ticks:
        contenders.append(lambda: rule_sets.numpy_run(rules, graded, first, numpy_ticks))
    times = race(*contenders)
    title = f"{title}, {'graded' if graded else 'crisp'}, a tick"
    yield speedup(title, times[0] / ticks, "JAX", times[1] / ticks, 2)
    if numpy_ticks:
        yield speedup(title, times[0] / ticks, "NumPy", times[2] / numpy_ticks, 30)


def rules():
    for graded in (False, True):
        yield from _against_peers("100,000 nodes, 16 fields, 100 rules", 100_000, 16, 100, graded, 300, 10)


def large():
    for graded in (False, True):
        yield from _against_peers("1,000,000 nodes, 64 fields, 1,000 rules", 1_000_000, 64, 1000, graded, 5)


def _with_coarser_fields(nodes, fields, count, in_all):
    """The other fields are on 100 regions and one country, and a rule moves each of them in every tick."""
    first, rules = rule_sets.problem(nodes, fields, count)
    m = ck.Model("many fields")
    country = m.macro("country")
    regions = m.meso("regions", 100, within=country)
    node = m.micro("nodes", nodes, within=regions)
    handles = [node.field(f"f{place}", values, range=(0, 1)) for place, values in enumerate(first)]
    for place, rule in enumerate(rules):
        rule_sets.declare(m, f"r{place}", rule, handles)
    for scale in (country, regions):
        own = [scale.field(f"g{place}", 0.5, range=(0, 1)) for place in range((in_all - fields) // 2)]
        above = [ck.mean(handles[0], by=scale), *own]
        m.always(
            f"{scale.name} moves", *(x.add(0.1 * (goal - x)) for x, goal in zip(own, above, strict=False))
        )
    return m


def many_fields():
    for nodes, fields, count, in_all, ticks, goal_s in (
        (100_000, 16, 100, 1_000, 300, 0.005),
        (1_000_000, 64, 1000, 10_000, 10, 0.3),
    ):
        m = _with_coarser_fields(nodes, fields, count, in_all)
        began = time.perf_counter()
        run = functools.partial(ck.World(m, seed=0).run, ticks, record=[])
        run()
        first_s = time.perf_counter() - began
        race(run, repeats=3)
        tick_s = race(run)[0] / ticks
        yield Row(
            f"{nodes:,} nodes, {count:,} rules, {in_all:,} fields in all, a tick",
            duration(tick_s),
            "",
            f"a new World and {ticks} ticks: {duration(first_s)}",
            f"{duration(goal_s)}{'' if tick_s < goal_s else ', **missed**'}",
        )


def other_sizes():
    """Sizes that nothing was tuned to."""
    for nodes, fields, count, ticks in ((7_001, 5, 23, 5000), (333_333, 37, 211, 30), (10_000_000, 8, 40, 5)):
        title = f"{nodes:,} nodes, {fields} fields, {count} rules"
        yield from _against_peers(title, nodes, fields, count, False, ticks)


def _run(m):
    world = ck.World(m, seed=0)
    world.run(30, record=[])
    return world


def _peak_growth():
    """In a process of its own: the peak bytes that making and running the large world adds to its model."""
    m = ck.Model("rules")
    nodes = m.micro("nodes", 1_000_000)
    handles = [nodes.field(f"f{place}", ck.uniform(0, 1), range=(0, 1)) for place in range(64)]
    for place, rule in enumerate(rule_sets.problem(1, 64, 1000)[1]):
        rule_sets.declare(m, f"r{place}", rule, handles)
    process = psutil.Process()
    before = peak = process.memory_info().rss
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(_run, m)
        while wait([running], timeout=0.005).not_done:
            peak = max(peak, process.memory_info().rss)
    print(peak - before, len(running.result()._timeline.checkpoints.moments))


def memory():
    code = "from benchmarks.rules import _peak_growth; _peak_growth()"
    peak, checkpoints = map(int, subprocess.check_output([sys.executable, "-c", code]).split())
    state = 64 * 8 * 1_000_000
    ours = f"{peak / 1e9:.2f} GB with {checkpoints} checkpoints"
    yield limit(
        "Peak memory at 1,000,000 nodes, checkpoints aside",
        ours,
        "the state, 0.51 GB",
        peak / state - checkpoints,
        5,
    )


def small():
    for title, nodes, count in (("1,000 nodes, 10 rules", 1000, 10), ("one node, 200 rules", 1, 200)):
        first, rules = rule_sets.problem(nodes, 16, count)
        m, ticks, worlds, finals = rule_sets.model(first, rules), 10_000, [], []
        first = [np.float64(values) for values in first]

        def ours(m=m, ticks=ticks, worlds=worlds):
            worlds.append(ck.World(m, seed=0))
            worlds[-1].run(ticks, record=[])

        def theirs(rules=rules, first=first, ticks=ticks, finals=finals):
            finals.append(rule_sets.numpy_run(rules, False, first, ticks))

        cold = seconds(ours)
        warm, by_hand = race(ours, theirs, repeats=3)
        agree(rule_sets.columns(worlds[-1]), finals[-1])
        taken = ", ".join(f"`{route}`" for route in worlds[-1].router.log["route"].unique())
        yield speedup(f"{title}: a new World and 10,000 ticks, on {taken}", warm, "NumPy", by_hand, 20)
        yield speedup(f"{title}: the same, the first time, with compiling", cold, "NumPy", by_hand)


def edit():
    first, rules = rule_sets.problem(100_000, 16, 100, seed=1)
    m, rng, on_device = rule_sets.model(first, rules), np.random.default_rng(2), jax.device_put(first)
    handles, results = [m[f"nodes.f{place}"] for place in range(16)], {}
    ck.World(m, seed=0).run(10, record=[])

    def ours():
        place = int(rng.integers(len(rules)))
        rules[place] = rule_sets.random_rule(rng, 16)
        rule_sets.declare(m, f"r{place}", rules[place], handles)
        results["ours"] = ck.World(m, seed=0)
        results["ours"].run(10, record=[])

    def theirs():
        results["theirs"] = rule_sets.jax_run(rules, False, 10)(on_device)

    times = race(ours, theirs, repeats=9)
    agree(rule_sets.columns(results["ours"]), results["theirs"])
    yield speedup("Replace one of 100 rules, then 10 ticks on 100,000 nodes", times[0], "JAX", times[1], 2)
