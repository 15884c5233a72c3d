"""The `gpu` route against hand-written JAX on the same GPU, and against `threads`. It needs a GPU."""

import functools
import sys

import jax
import jax.numpy as jnp
import numpy as np

import cwsrkit as ck
from benchmarks import rule_sets, scales, spaces
from benchmarks.harness import agree, race, speedup
from benchmarks.routing import can_run, tick_seconds

_TICKS = 1000


def _rules(*size):
    first, rules = rule_sets.problem(*size)
    by_hand = functools.partial(rule_sets.jax_run(rules, False, _TICKS), jax.device_put(first))
    return rule_sets.model(first, rules), by_hand, rule_sets.columns


def _diffusion(size):
    first = np.random.default_rng(0).random((size, size))

    def rolled(heat):
        return jax.lax.fori_loop(0, _TICKS, lambda _, now: spaces.conduct(jnp.pad(now, 1, "wrap")), heat)

    forms = [rolled, spaces.by_hand(spaces.conduct, _TICKS)["in place"]]
    runs = [
        functools.partial(lambda f, x: f(x).block_until_ready(), jax.jit(f), jnp.asarray(first))
        for f in forms
    ]
    by_hand = min(runs, key=lambda run: race(run, repeats=3)[0])
    return ck.models.diffusion(size, spaces.RATE, first), by_hand, lambda world: world.state["plate/heat"]


def _scales(people):
    return scales.model(people, 100), scales.by_hand(people, 100, _TICKS), None


def gpu():
    if not can_run("gpu"):
        print("The group `gpu` is skipped: there is none.", file=sys.stderr)
        return
    workloads = {
        "100,000 nodes, 100 rules": lambda: _rules(100_000, 16, 100),
        "4,000,000 nodes, 100 rules": lambda: _rules(4_000_000, 16, 100),
        "Three scales, 10,000,000 people": lambda: _scales(10_000_000),
        "Diffusion on 4,096 by 4,096": lambda: _diffusion(4096),
    }
    for title, workload in workloads.items():
        with jax.default_device(jax.devices("gpu")[0]):
            m, by_hand, result = workload()
            world, expected = ck.World(m, 0, route="gpu"), by_hand()
            world.run(_TICKS, record=[])
            if result:
                agree(result(world), expected, share=0.999)
            ours, theirs = race(functools.partial(world.run, _TICKS, record=[]), by_hand) / _TICKS
        on_cpu, again = ck.World(m, 0, route="threads"), ck.World(m, 0, route="gpu")
        threads_s = tick_seconds(on_cpu)
        again.run(on_cpu.tick, record=[])
        assert again.digest() == on_cpu.digest()
        yield speedup(f"{title}, a tick on `gpu`", ours, "JAX on the GPU", theirs)
        yield speedup(f"{title}, a tick on `gpu`", ours, "`threads`", threads_s)
