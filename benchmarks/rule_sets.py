"""Random rules of three comparisons and an add, in the kit, in NumPy and in hand-written JAX."""

import functools
import operator
from typing import NamedTuple

import numpy as np

import cwsrkit as ck

THRESHOLD = 0.15


class Rule(NamedTuple):
    tests: list  # (field, is_above, limit)
    target: int
    amount: float


def random_rule(rng, fields):
    tests = [
        (int(field), bool(rng.random() < 0.5), float(rng.uniform(0.2, 0.8)))
        for field in rng.choice(fields, 3, replace=False)
    ]
    return Rule(tests, int(rng.integers(fields)), float(rng.uniform(-0.02, 0.02)))


def problem(nodes, fields, rules, seed=0):
    rng = np.random.default_rng(seed)
    first = [rng.random(nodes) if nodes > 1 else float(rng.random()) for _ in range(fields)]
    return first, [random_rule(rng, fields) for _ in range(rules)]


def declare(m, name, rule, handles, graded=False):
    tests = [handles[f] > limit if is_above else handles[f] < limit for f, is_above, limit in rule.tests]
    action = handles[rule.target].add(rule.amount)
    m.when(name, functools.reduce(operator.and_, tests), action, threshold=THRESHOLD if graded else None)


def model(first, rules, graded=False):
    m = ck.Model("rules")
    nodes = m.micro("nodes", np.size(first[0]))
    handles = [nodes.field(f"f{place}", values, range=(0, 1)) for place, values in enumerate(first)]
    for place, rule in enumerate(rules):
        declare(m, f"r{place}", rule, handles, graded)
    return m


def columns(world):
    return [values.values.squeeze() for values in world.state["nodes"].data_vars.values()]


def tick(xp, rules, graded, state):
    new = list(state)
    for tests, target, amount in rules:
        if graded:
            a, b, c = (xp.clip(state[f] - at if above else at - state[f], 0, 1) for f, above, at in tests)
            fires = (a + b + c) / 3 >= THRESHOLD
        else:
            a, b, c = (state[f] > at if above else state[f] < at for f, above, at in tests)
            fires = a & b & c
        # Multiplying by the mask is several times faster in NumPy than `where` or boolean indexing.
        new[target] = new[target] + (fires * amount if xp is np else xp.where(fires, amount, 0.0))
    return [xp.clip(values, 0, 1) for values in new]


def numpy_run(rules, graded, state, ticks):
    for _ in range(ticks):
        state = tick(np, rules, graded, state)
    return state


def jax_run(rules, graded, ticks):
    """A function from the first state to the last. It compiles on its first call."""
    import jax

    def run(state):
        return jax.lax.scan(lambda now, _: (tick(jax.numpy, rules, graded, now), None), state, length=ticks)[
            0
        ]

    compiled = jax.jit(run)
    return lambda state: jax.block_until_ready(compiled(state))
