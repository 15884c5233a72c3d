"""`ck.sweep` against a loop of worlds and Mesa's `batch_run`, its memory, and the intervals of fits."""

import subprocess
import sys
from pathlib import Path

import numpy as np

import cwsrkit as ck
from benchmarks.agents import _agree
from benchmarks.harness import Row, duration, limit, race, seconds, speedup

RUNS = 1000


def _outbreak(people=100):
    m = ck.Model("outbreak")
    person = m.micro("people", people)
    health = person.field("health", ck.where(person.id < people // 20, "I", "S"), values=["S", "I", "R"])
    sick = m.macro("town").derived("outcome", ck.count(health == "I"))
    beta, gamma = m.param("beta", 0.2, bounds=(0.05, 1)), m.param("gamma", 0.1, bounds=(0.02, 0.5))
    m.when("infect", (health == "S") & ck.chance(beta * sick / people), health.set("I"))
    m.when("recover", (health == "I") & ck.chance(gamma), health.set("R"))
    return m


def _schelling():
    m = ck.models.schelling()
    m.macro("town").derived("outcome", ck.mean(m["people.happy"]))
    return m


def _compare(title, m, peer, ticks, name, values, mesa_share):
    """Mesa makes `mesa_share` of the runs, and its time is scaled up."""
    # Mesa is optional.
    from benchmarks import mesa_batches

    seeds, found = RUNS // len(values), {}

    def swept():
        found["swept"] = ck.sweep(m, ticks, params={name: values}, seeds=seeds, record=["town"])

    def looped():
        worlds = (ck.World(m, seed, params={name: value}) for value in values for seed in range(seeds))
        found["looped"] = [world.run(ticks, record=["town"]) for world in worlds]

    def batched():
        found["mesa"] = mesa_batches.rows(peer, ticks, {name: values}, round(seeds * mesa_share))

    first = seconds(swept)
    ours, loop, mesa = race(swept, looped, batched, repeats=3)
    outcomes = found["swept"]["town"]["outcome"].values
    if outcomes.tobytes() != np.array([run["town"]["outcome"] for run in found["looped"]]).tobytes():
        raise AssertionError(f"{title}: the sweep differs from the loop")
    for own, theirs in zip(outcomes, mesa_batches.outcomes(found["mesa"], name), strict=True):
        _agree(title, own[:, [ticks // 10, ticks // 5]], theirs[:, [ticks // 10, ticks // 5]])
    title = f"{RUNS:,} runs of {title}, {ticks} ticks"
    yield speedup(title, ours, "a loop of worlds", loop, 2)
    yield speedup(title, ours, "Mesa", mesa / mesa_share, 100)
    yield speedup(f"{title}, with compiling", first, "Mesa", mesa / mesa_share)


def sweeps():
    betas = np.linspace(0.1, 1, 10).tolist()
    yield from _compare("an outbreak among 100", _outbreak(), "Outbreak", 100, "beta", betas, 1)


def schelling_sweeps():
    yield from _compare("Schelling, small", _schelling(), "Schelling", 20, "alike", [1, 2, 3, 4, 5], 0.05)


def _peak(runs):
    m, betas = _outbreak(), {"beta": np.linspace(0.1, 1, 100)}
    summary = {"peak": ("town.outcome", "max")}
    taken = seconds(lambda: ck.sweep(m, 100, params=betas, seeds=runs // 100, summary=summary))
    # Unlike ru_maxrss, this mark is not inherited from the parent process.
    print(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0], taken)


def sweep_memory():
    def measured(runs):
        code = f"from benchmarks.sweeps import _peak; _peak({runs})"
        kilobytes, taken = map(float, subprocess.check_output([sys.executable, "-c", code]).split())
        return kilobytes, f"{kilobytes * 1024 / 1e6:.0f} MB, {duration(taken)}"

    (few, baseline), (many, ours) = measured(10_000), measured(100_000)
    yield limit("Peak memory of 100,000 summarised runs", ours, f"10,000 runs: {baseline}", many / few, 1.1)


def intervals():
    m, truth, fits = _outbreak(1000), {"beta": 0.5, "gamma": 0.15}, []

    def fit():
        # These seeds are not among those of the fit.
        seen = ck.World(m, 1000 + len(fits), params=truth).run(40)["town"]["outcome"]
        fits.append(ck.calibrate(m, {"town.outcome": seen}, list(truth)).spread)

    (taken,) = race(fit, repeats=40)
    held = [row.low <= truth[row.Index] <= row.high for spread in fits for row in spread.itertuples()]
    title = "Fit of 2 parameters to an outbreak among 1,000, and intervals that hold the truth"
    yield Row(title, duration(taken), "", f"{sum(held)} of {len(held)}", "95%")
