"""Agents that act one at a time, against Mesa: the models of JuliaDynamics' ABMFrameworksComparison."""

import gc
import time

import numpy as np

import cwsrkit as ck
from benchmarks.harness import speedup

MESA_SEEDS = 8
OURS_A_TURN = 10
WARMING_S = 1.0
# With so few runs of Mesa, a smaller bound would often reject two models that are the same.
MOST_ERRORS = 4.5


def _timed(make, run):
    began = time.perf_counter()
    world = make()
    made = time.perf_counter()
    run(world)
    return (made - began, time.perf_counter() - made), world


def _agree(name, ours, theirs):
    """Means over seeds, within a few standard errors."""
    ours, theirs = np.array(ours, float), np.array(theirs, float)
    spread = np.maximum(ours.std(axis=0, ddof=1), theirs.std(axis=0, ddof=1))
    error = spread * np.sqrt(1 / len(ours) + 1 / len(theirs))
    if (np.abs(ours.mean(axis=0) - theirs.mean(axis=0)) > MOST_ERRORS * error + 1e-12).any():
        raise AssertionError(f"{name}: the means are {ours.mean(axis=0)}, and Mesa's {theirs.mean(axis=0)}")


def _compare(name, gallery, peer, settings, ticks, summary, target):
    # Mesa is optional.
    from benchmarks import mesa_models

    def run_mesa(model):
        for _ in range(ticks):
            model.step()

    def run_ours(seed):
        return _timed(lambda: ck.World(model, seed), lambda world: world.run(ticks, record=[]))

    model, times, results = gallery(*settings), ([], []), ([], [])
    run_ours(10**6)
    # The router leaves NumPy once the runs have cost about what a native kernel would.
    warm = time.perf_counter() + WARMING_S
    while time.perf_counter() < warm:
        run_ours(10**6)
    for turn in range(MESA_SEEDS):
        gc.collect()
        seconds, theirs = _timed(lambda turn=turn: getattr(mesa_models, peer)(*settings, turn), run_mesa)
        times[1].append(seconds)
        results[1].append(theirs.summary())
        del theirs
        gc.collect()
        runs = [run_ours(turn * OURS_A_TURN + seed) for seed in range(OURS_A_TURN)]
        times[0].extend(seconds for seconds, _ in runs)
        results[0].extend(summary(world.state, *settings) for _, world in runs)
    _agree(name, *results)
    totals, parts = [np.median(np.sum(own, axis=1)) for own in times], np.median(times[0], axis=0)
    yield speedup(f"{name}, {ticks} ticks", totals[0], "Mesa", totals[1], target)
    for part, ours, theirs in zip(
        ("making the world", "running"), parts, np.median(times[1], axis=0), strict=True
    ):
        yield speedup(f"{name}: {part}", ours, "Mesa", theirs)


def _happiness(state, *_):
    return [state["people"]["happy"].values.mean()]


def _order_and_crowding(state, size, _, vision):
    x, y, vx, vy = (state["birds"][name].values for name in ("x", "y", "vx", "vy"))
    dx, dy = (np.abs(along[:, None] - along) for along in (x, y))
    seen = np.hypot(np.minimum(dx, size - dx), np.minimum(dy, size - dy)) <= vision
    return [np.hypot(vx.mean(), vy.mean()), seen.sum(axis=1).mean() - 1]


def _populations(state, *_):
    return [
        state["sheep"]["energy"].size,
        state["wolves"]["energy"].size,
        state["land"]["grown"].values.mean(),
    ]


def schelling():
    for size, settings, target in (("small", (40, 1000, 1, 3), 100), ("large", (100, 8000, 2, 8), 90)):
        yield from _compare(
            f"Schelling, {size}", ck.models.schelling, "Schelling", settings, 20, _happiness, target
        )


def flocking():
    for size, settings, target in (("small", (100, 200, 5), 220), ("large", (150, 400, 15), 165)):
        yield from _compare(
            f"Flocking, {size}", ck.models.flocking, "Flocking", settings, 100, _order_and_crowding, target
        )


def wolf_sheep():
    small, large = (25, 60, 40, 0.2, 0.1, 20), (100, 1000, 500, 0.4, 0.2, 10)
    for size, settings, target in (("small", small, 56), ("large", large, 46)):
        yield from _compare(
            f"Wolf and sheep, {size}", ck.models.wolf_sheep, "WolfSheep", settings, 100, _populations, target
        )
