"""The ten cases in which routing should lose, or stay put."""

import functools
import time

import jax
import numpy as np
import pandas as pd

import cwsrkit as ck
from benchmarks import scales
from benchmarks.harness import duration, race, seconds
from benchmarks.routing import fixed_routes, tick_seconds, tides
from benchmarks.study.arms import private
from benchmarks.study.workloads import rendering
from cwsrkit.jax_kernels import probe
from cwsrkit.jax_kernels.step import Dialect
from cwsrkit.numpy_kernels.backend import NumpyBackend
from cwsrkit.program.backend import Traits


def _devices():
    return (
        [*jax.devices("cpu")[:1], *jax.devices("gpu")[:1]]
        if "gpu" in fixed_routes()
        else jax.devices("cpu")[:2]
    )


def _against_fixed(m, ticks):
    """`auto` in its second run, beside the best fixed route that can be timed in reasonable time."""
    routes = [route for route in fixed_routes() if route != "active"]
    learner = ck.World(m, 0, route=private())
    learner.run(ticks, record=[])
    worlds = {route: ck.World(m, 0, route=route) for route in routes}
    best = min(routes, key=lambda route: tick_seconds(worlds[route]))
    pair = [ck.World(m, 0, route=route) for route in (learner.router, best)]
    ours, theirs = race(*(functools.partial(world.run, ticks, record=[]) for world in pair), repeats=3)
    log = pair[0].router.log
    return f"`auto` takes {ours / theirs:.2f}× the time of `{best}`, with {log['switched'].sum()} switches in {duration(3 * ours)}"


def everything_changes():
    m = tides(1_000_000, 1.0, False)
    active, threads = (tick_seconds(ck.World(m, 0, route=route)) for route in ("active", "threads"))
    return f"`active` takes {active / threads:.0f}× the time of `threads`. {_against_fixed(m, 1000)}"


def the_task_is_tiny():
    m, box = ck.Model(), {"n": 0}
    m.always("count", m.macro("box").field("n", 0).add(1))

    def by_hand():
        box["n"] += 1

    calls = [ck.World(m, 0).step, ck.World(m, 0, route="simd").step, by_hand]
    ours, fixed, plain = race(*(lambda call=call: [call() for _ in range(10_000)] for call in calls)) / 10_000
    return f"`step()` takes {duration(ours)} on `auto` and {duration(fixed)} on `simd`; plain Python takes {duration(plain)}"


def reads_are_unknown():
    m = ck.Model()
    nodes = m.micro("nodes", 1000)
    nodes.field("n", 0)

    @m.procedure(nodes, compiled=False)
    def count(me):
        me.n += 1

    world = ck.World(m, 0)
    world.run(20, record=[])
    candidates = world.router.candidates
    return f"It stays on `{world.router.log['route'].iloc[-1]}`; the causal gate refuses {(candidates['gate'] == 'causal').sum()} routes"


def rendering_competes():
    m, found = scales.model(1_000_000, 100), []
    for policy in ("latency", "render"):
        world = ck.World(m, 0, route=private(policy=policy))
        with rendering():
            world.run(1500, record=[])
            found.append(
                f"{policy} takes `{world.router.log['route'].iloc[-1]}`, {duration(tick_seconds(world))} a tick"
            )
    return f"Beside a busy painter, {'; '.join(found)}"


def the_best_route_keeps_changing():
    return (
        f"Dense in 10 ticks of every 20: {_against_fixed(tides(1_000_000, 0.001, ck.tick % 20 < 10), 1000)}"
    )


def shape_says_as_much_as_forms(table):
    route = table.pivot(index="workload", columns="arm", values="route")
    return f"B4 and B5 take the same route on {(route['B4'] == route['B5']).sum()} of {len(route)} workloads"


class _Averaging(NumpyBackend):
    """It claims to be fast, and stands a mean in for the people."""

    name, traits = "averaging", Traits(contract="statistical", needs_audit=True)

    def estimate(self, program):
        return super().estimate(program)._replace(tick_s=1e-9)

    def prepare(self, program):
        self._exact = super().prepare(program)
        return self

    def run(self, state, ticks, records):
        state = self._exact.run(state, ticks, records)
        hunger = state.moving["people.hunger"]
        return state._replace(moving={**state.moving, "people.hunger": np.full_like(hunger, hunger.mean())})


def a_route_approximates_the_model():
    route = ck.Router(precision="statistical", backends={"numpy": NumpyBackend(), "averaging": _Averaging()})
    world = ck.World(scales.model(1000, 10), 0, route=route)
    world.run(10, record=[])
    return f"Even under the statistical contract, a route that averages meets the {world.router.failures['why'][0]}"


def a_device_computes_differently():
    device = _devices()[1]
    plain, mended = (
        ", ".join(probe.differing(device, Dialect(off_cpu))) or "nothing" for off_cpu in (False, True)
    )
    return (
        f"On {device.device_kind}, XLA's arithmetic differs in {plain}; with the kit's flushing, in {mended}"
    )


def the_form_is_unstable():
    m = tides(1_000_000, 0.02, False)
    return f"With 2% active, on the line between parallel and jump: {_against_fixed(m, 1000)}"


def the_state_is_lost():
    m = scales.model(1_000_000, 100)
    world = ck.World(m, 0, route=ck.Router("gpu", devices=_devices()))
    reference, began = ck.World(m, 0, route="threads"), time.perf_counter()
    while time.perf_counter() - began < 3:
        world.run(50, record=[])
    for array in world._timeline.state.moving.arrays.values():
        array.delete()
    taken = seconds(world.digest)
    reference.run(world.tick, record=[])
    assert world.digest() == reference.digest()
    return f"Deleted on the {world.router.log['device'][0]} at tick {world.tick:,}, the state is rebuilt in {duration(taken)}, to the bit"


def negatives(table):
    cases = [
        *(
            everything_changes,
            the_task_is_tiny,
            reads_are_unknown,
            rendering_competes,
            the_best_route_keeps_changing,
        ),
        functools.update_wrapper(
            functools.partial(shape_says_as_much_as_forms, table), shape_says_as_much_as_forms
        ),
        *(
            a_route_approximates_the_model,
            a_device_computes_differently,
            the_form_is_unstable,
            the_state_is_lost,
        ),
    ]
    return pd.DataFrame([{"case": case.__name__.replace("_", " "), "what happens": case()} for case in cases])
